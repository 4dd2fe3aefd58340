/** CustomResourceDefinitions, from zod schemas. */
import * as z from 'zod';
import type { Manifest } from './kubernetes.ts';
import { GROUP } from './names.ts';
import { LIMITS } from './limits.ts';

export interface Validation {
  rule: string;
  message: string;
}

export interface OpenApiSchema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, OpenApiSchema>;
  items?: OpenApiSchema;
  additionalProperties?: OpenApiSchema | boolean;
  'x-kubernetes-validations'?: Validation[];
  [keyword: string]: unknown;
}

export interface PrinterColumn {
  name: string;
  type: 'string' | 'integer' | 'date';
  jsonPath: string;
  /** 1 shows it only with `-o wide`. */
  priority?: number;
}

/** The API server takes only structural schemas, in which an open object is marked and a closed one is not. */
function structural(schema: OpenApiSchema): OpenApiSchema {
  const { additionalProperties: others, properties, items, propertyNames: _names, ...rest } = schema;
  const isOpen = typeof others === 'object' && Object.keys(others).length === 0;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, structural(field)] as const);
  return {
    ...rest,
    ...(fields.length > 0 && { properties: Object.fromEntries(fields) }),
    ...(items && { items: structural(items) }),
    ...(isOpen && { 'x-kubernetes-preserve-unknown-fields': true }),
    ...(!isOpen && typeof others === 'object' && { additionalProperties: structural(others) }),
  };
}

export function openApiSchema(schema: z.ZodType): OpenApiSchema {
  return structural(z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as OpenApiSchema);
}

/** A rule for each of an object's fields that is not `mutable`, so that a refusal names the field. */
export function immutability(object: OpenApiSchema, mutable: string[]): Validation[] {
  return Object.keys(object.properties ?? {})
    .filter((field) => !mutable.includes(field))
    .map((field) => ({
      rule: `has(self.${field}) ? has(oldSelf.${field}) && self.${field} == oldSelf.${field} : !has(oldSelf.${field})`,
      message: `${field} cannot be changed`,
    }));
}

/** Names are limited so that they fit in a label. */
export function objectSchema(description: string, spec: OpenApiSchema, status?: z.ZodType): OpenApiSchema {
  return {
    type: 'object',
    description,
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object', properties: { name: { type: 'string', maxLength: LIMITS.nameLength } } },
      spec,
      ...(status && { status: openApiSchema(status.describe('Progress, as recorded by the operator.')) }),
    },
  };
}

export interface KindDefinition {
  kind: string;
  plural: string;
  /** Default: Namespaced. */
  scope?: 'Cluster';
  schema: OpenApiSchema;
  columns: PrinterColumn[];
}

export function customResourceDefinition({ kind, plural, scope, schema, columns }: KindDefinition): Manifest {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}`, labels: { 'app.kubernetes.io/name': 'holdfast' } },
    spec: {
      group: GROUP,
      scope: scope ?? 'Namespaced',
      // `kubectl get holdfast` must work for one who may read only a namespace.
      names: { kind, plural, singular: kind.toLowerCase(), ...(!scope && { categories: ['holdfast'] }) },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: schema },
          additionalPrinterColumns: columns,
          ...(schema.properties?.['status'] && { subresources: { status: {} } }),
        },
      ],
    },
  };
}
