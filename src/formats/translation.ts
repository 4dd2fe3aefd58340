/** What every translation takes and gives, and the steps that they share. */
import * as z from 'zod';
import type { Manifest, Metadata } from '../api/kubernetes.ts';
import { KUEUE_GROUP, queueOf } from '../api/kueue.ts';
import { API_VERSION } from '../api/names.ts';
import { type FieldPath, type Problem, problemsOf } from '../api/problems.ts';
import type { RunSpecInput } from '../api/run-spec.ts';
import { parseRunSpec, type RunManifest } from '../api/run.ts';
import { metadataSchema, submittable } from './metadata.ts';
import { withoutNulls } from '../util/json.ts';
import { withSuggestions } from './spelling.ts';

/** A field of the Run, and the field of the original that it and everything under it came from. */
export type Origin = [produced: FieldPath, source: FieldPath];

/** Both paths start below `spec`. */
export const origin = (made: FieldPath, from: FieldPath): Origin => [
  ['spec', ...made],
  ['spec', ...from],
];

/** An object that a job needs beside its Run, such as a Secret with SSH keys. */
export interface Companion {
  manifest: Manifest;
  /** The field that asked for it. */
  source: FieldPath;
  /** It outlives the job, so nothing owns it, and a later job uses it as it is. */
  retained?: boolean;
}

export interface Translation {
  ok: true;
  run: RunManifest;
  /** Objects that must exist beside the Run. */
  companions: Companion[];
  warnings: Problem[];
  origins: Origin[];
}

export interface Refusal {
  ok: false;
  problems: Problem[];
}

/** The paths of problems and warnings are the original's. */
export type Translated = Translation | Refusal;

export class Diagnostics {
  readonly problems: Problem[] = [];
  readonly warnings: Problem[] = [];

  refuse(path: FieldPath, message: string): void {
    this.problems.push({ path, message });
  }

  warn(path: FieldPath, message: string): void {
    const same = (other: Problem): boolean => other.message === message && other.path.join() === path.join();
    if (!this.warnings.some(same)) this.warnings.push({ path, message });
  }

  notHonoured(path: FieldPath, why: string): void {
    this.warn(path, `is not honoured: ${why}`);
  }
}

export function sourcePath(origins: Origin[], path: FieldPath): FieldPath {
  const [closest] = origins
    .filter(([produced]) => produced.every((step, i) => step === path[i]))
    .sort(([a], [b]) => b.length - a.length);
  if (closest) return [...closest[1], ...path.slice(closest[0].length)];
  return path[0] === 'spec' ? ['spec'] : path;
}

function objectSchema(spec: z.ZodType): z.ZodType {
  const anything = z.unknown().optional();
  return z.strictObject({
    apiVersion: anything,
    kind: anything,
    metadata: metadataSchema,
    spec,
    status: anything,
  });
}

/**
 * Validates an object, and gives a copy to work on that keeps the user's order of fields. Pass `stored` for an object
 * that the cluster has accepted. An unknown field then belongs to a newer release, and is only warned of in `stored`.
 */
export function parseObject<Spec>(
  manifest: Manifest,
  spec: z.ZodType,
  stored?: Diagnostics,
): { ok: true; metadata: Metadata; spec: Spec } | Refusal {
  const schema = objectSchema(spec);
  const copy = withoutNulls(manifest);
  const parsed = schema.safeParse(copy, { reportInput: true });
  const onlyNewer = stored && parsed.error?.issues.every(({ code }) => code === 'unrecognized_keys');
  for (const { path } of onlyNewer && parsed.error ? problemsOf(parsed.error) : [])
    stored?.notHonoured(path, 'Holdfast does not know this field');
  if (parsed.success || onlyNewer) return { ok: true, metadata: copy.metadata, spec: copy['spec'] as Spec };
  return { ok: false, problems: withSuggestions(problemsOf(parsed.error), schema) };
}

export interface Draft {
  metadata: Metadata;
  spec: RunSpecInput;
  origins: Origin[];
  companions?: Companion[];
}

const NOT_FOR_QUEUED_RUNS = [
  [`${KUEUE_GROUP}/job-min-parallelism`, 'a Run is admitted whole or not at all'],
  [`${KUEUE_GROUP}/elastic-job`, 'a Run that grows stops its pods, and queues again'],
] as const;

/** Holds a translation to the Run's own rules and limits. */
export function finish(
  { metadata, spec, origins, companions = [] }: Draft,
  diagnostics: Diagnostics,
): Translated {
  if (diagnostics.problems.length > 0) return { ok: false, problems: diagnostics.problems };
  for (const [key, why] of queueOf(metadata) ? NOT_FOR_QUEUED_RUNS : [])
    if (metadata.annotations?.[key]) diagnostics.notHonoured(['metadata', 'annotations', key], why);
  if (metadata.uid && metadata.ownerReferences?.length) {
    diagnostics.notHonoured(['metadata', 'ownerReferences'], 'a Run made from a stored object has no owner');
  }
  const run = withoutNulls<RunManifest>({
    apiVersion: API_VERSION,
    kind: 'Run',
    metadata: submittable(metadata),
    spec,
  });
  const parsed = parseRunSpec(run.spec);
  if (parsed.ok)
    return { ok: true, run, companions: withoutNulls(companions), warnings: diagnostics.warnings, origins };
  const problems = parsed.problems.map(({ path, message }) => ({ path: sourcePath(origins, path), message }));
  return { ok: false, problems };
}
