/** JSON Schemas of the manifests that users write, for editors. */
import * as z from 'zod';
import { dispatcherSpecSchema } from './dispatcher-spec.ts';
import { stringMap } from './field-schemas.ts';
import { API_VERSION } from './names.ts';
import { LIMITS } from './limits.ts';
import { runSpecSchema } from './run-spec.ts';

export type JsonSchema = Record<string, unknown>;

const metadata = z.looseObject({
  name: z.string().max(LIMITS.nameLength).optional(),
  generateName: z.string().optional(),
  namespace: z.string().optional(),
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
});

function manifestSchema(kind: string, spec: z.ZodType): JsonSchema {
  const manifest = z.strictObject({
    apiVersion: z.literal(API_VERSION),
    kind: z.literal(kind),
    metadata,
    spec,
    status: z.looseObject({}).optional().describe('Written by the operator.'),
  });
  return z.toJSONSchema(manifest.meta({ title: kind }), { target: 'draft-7', io: 'input' });
}

/** By the name of their file. `holdfast` checks both kinds and lets any other pass, for files that hold several objects. */
export function jsonSchemas(): Record<'run' | 'dispatcher' | 'holdfast', JsonSchema> {
  const run = manifestSchema('Run', runSpecSchema);
  const dispatcher = manifestSchema('Dispatcher', dispatcherSpecSchema);
  const allOf = [run, dispatcher].map(({ $schema: _draft, ...schema }) => ({
    if: {
      properties: { apiVersion: { const: API_VERSION }, kind: { const: schema['title'] } },
      required: ['apiVersion', 'kind'],
    },
    // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
    then: schema,
  }));
  return { run, dispatcher, holdfast: { $schema: run['$schema'], title: 'Holdfast', type: 'object', allOf } };
}
