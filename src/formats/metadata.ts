/** The metadata of a submitted object: what is legal, and what a dump carries that must not be resubmitted. */
import * as z from 'zod';
import { jobKindOf } from '../api/job-kinds.ts';
import type { Manifest, Metadata } from '../api/kubernetes.ts';
import { ANNOTATIONS } from '../api/names.ts';
import { LIMITS } from '../api/limits.ts';
import { isRecord, omit, unlessEmpty } from '../util/json.ts';

const SERVER_FIELDS = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];
const BOOKKEEPING_ANNOTATIONS = [
  'kubectl.kubernetes.io/last-applied-configuration',
  'batch.kubernetes.io/job-tracking',
];

const PART = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = `${PART}(?:\\.${PART})*`;
const WORD = '[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?';
const NAME_RULE =
  'must be lowercase letters, digits, dashes and dots, and start and end with a letter or digit';
const KEY = new RegExp(`^(?:${SUBDOMAIN}/)?${WORD}$`);

export const dnsLabelSchema = z
  .string()
  .max(LIMITS.nameLength)
  .regex(new RegExp(`^${PART}$`), 'must be lowercase letters, digits and dashes');

function keyedMap(value: z.ZodString, fold: (key: string) => string): z.ZodType<Record<string, string>> {
  return z.record(z.string(), value).superRefine((map, context) => {
    for (const key of Object.keys(map).filter((name) => !KEY.test(fold(name)))) {
      const message =
        'is not a legal key: an optional domain and slash, then up to 63 letters, digits and -_.';
      context.addIssue({ code: 'custom', path: [key], message });
    }
  });
}

const labelValue = z
  .string()
  .regex(
    new RegExp(`^(?:${WORD})?$`),
    'must be up to 63 letters, digits and -_. with none of -_. at either end',
  );

export const templateMetadataSchema = z.strictObject({
  name: z.string().optional(),
  generateName: z.string().optional(),
  namespace: z.string().optional(),
  labels: keyedMap(labelValue, (key) => key).optional(),
  annotations: keyedMap(z.string(), (key) => key.toLowerCase()).optional(),
  finalizers: z.array(z.string()).optional(),
  ownerReferences: z.array(z.unknown()).optional(),
  ...Object.fromEntries(SERVER_FIELDS.map((field) => [field, z.unknown().optional()])),
});

export const metadataSchema = templateMetadataSchema
  .extend({
    name: z
      .string()
      .max(LIMITS.nameLength)
      .regex(new RegExp(`^${SUBDOMAIN}$`), NAME_RULE)
      .optional(),
    generateName: z
      .string()
      .max(253)
      .regex(new RegExp(`^${SUBDOMAIN}-*$`), NAME_RULE)
      .optional(),
    namespace: z
      .string()
      .regex(new RegExp(`^(?:${PART})?$`), 'must be lowercase letters, digits and dashes')
      .max(LIMITS.nameLength)
      .optional(),
  })
  .refine(({ name, generateName }) => name ?? generateName, { path: ['name'], error: 'is required' });

/** A copy that can be created afresh. Owners and finalizers belong to the object that was dumped. */
export function submittable(metadata: Metadata): Metadata {
  const stale = metadata.uid ? ['ownerReferences', 'finalizers'] : [];
  return {
    ...omit<unknown>({ ...metadata }, [...SERVER_FIELDS, ...stale]),
    generateName: metadata.name ? undefined : metadata.generateName,
    namespace: metadata.namespace || undefined,
    annotations: unlessEmpty(
      omit(metadata.annotations, [
        ...BOOKKEEPING_ANNOTATIONS,
        ...(metadata.uid ? [ANNOTATIONS.adopted] : []),
      ]),
    ),
  };
}

/** A job's other object, without what the cluster it was dumped from had filled in. */
export function submittableCompanion(manifest: Manifest): Manifest {
  const { kind, metadata, spec } = manifest;
  const allocated = kind === 'Service' && metadata.uid && isRecord(spec) && spec['clusterIP'] !== 'None';
  return {
    ...manifest,
    metadata: submittable(metadata),
    spec: allocated ? omit(spec, ['clusterIP', 'clusterIPs']) : spec,
    status: undefined,
  };
}

/** Completes the `generateName` of a kind that needs its name before it is submitted. */
export function withName(manifest: Manifest, suffix: string): Manifest {
  const { name, generateName, ...rest } = manifest.metadata;
  if (name || typeof generateName !== 'string' || !jobKindOf(manifest)?.needsName) return manifest;
  return {
    ...manifest,
    metadata: { name: generateName.slice(0, LIMITS.nameLength - suffix.length) + suffix, ...rest },
  };
}
