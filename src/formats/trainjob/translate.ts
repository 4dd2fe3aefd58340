/** A TrainJob and its runtime as a Run, by way of the JobSet that Trainer would make. */
import type { Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { type FieldPath, formatPath, type Problem } from '../../api/problems.ts';
import type { Gang } from '../../api/run-peers.ts';
import { deadlinesOf } from '../finish-job.ts';
import { JOB_SET } from '../jobset/schema.ts';
import { translateJobSet } from '../jobset/translate.ts';
import { handedDown } from '../made-job.ts';
import { leaveSchedulerToGang } from '../pod-template.ts';
import {
  type Companion,
  Diagnostics,
  finish,
  type Origin,
  parseObject,
  type Refusal,
  type Translated,
  type Translation,
} from '../translation.ts';
import { applyPolicy } from './frameworks.ts';
import {
  applyInitializers,
  applyPatches,
  applyTrainer,
  containerOf,
  entryOfStep,
  type Training,
} from './job-set.ts';
import { findRuntime, type RuntimeRef, runtimeRefOf } from './runtimes.ts';
import { type RuntimeSpec, runtimeSpecSchema, type TrainJobSpec, trainJobSpecSchema } from './schema.ts';

const REF = ['spec', 'runtimeRef'];

const refusal = (message: string): Refusal => ({ ok: false, problems: [{ path: REF, message }] });

/** The runtime may be in another file or in the cluster, so its faults are given where the TrainJob names it. */
const inRuntime = ({ kind, name }: RuntimeRef, { path, message }: Problem): Problem => ({
  path: REF,
  message: `in the ${kind} ${name}, ${formatPath(path)}: ${message}`,
});

function runtimeOf(ref: RuntimeRef, others: Manifest[]): { ok: true; spec: RuntimeSpec } | Refusal {
  const { kind, name } = ref;
  const found = findRuntime(ref, others);
  if (!found)
    return refusal(
      `the ${kind} ${name} is not in the files. Name its file with another -f. To get it from a cluster: kubectl get ${kind.toLowerCase()} ${name} -o yaml`,
    );
  const parsed = parseObject<RuntimeSpec>({ ...found, metadata: { name: 'runtime' } }, runtimeSpecSchema);
  if (!parsed.ok) return { ok: false, problems: parsed.problems.map((one) => inRuntime(ref, one)) };
  if (!parsed.spec.mlPolicy?.flux) return parsed;
  return refusal(
    `the ${kind} ${name} uses Flux, which only Trainer can set up. Apply the TrainJob with kubectl, in a namespace that has the label ${LABELS.manage}=true`,
  );
}

function gangOf({ podGroupPolicy }: RuntimeSpec, { set }: Training): Gang | undefined {
  const { volcano, coscheduling } = podGroupPolicy ?? {};
  return volcano
    ? { ...volcano, queue: set.metadata.annotations?.['scheduling.volcano.sh/queue-name'] }
    : coscheduling;
}

/** Adds what Trainer keeps outside the JobSet: the deadline, the PodGroup, and MPI's keys and host file. */
function completed(
  { run, origins, warnings, ...rest }: Translation,
  training: Training,
  gang: Gang | undefined,
  mounted: Companion[],
): Translated {
  const { job, diagnostics } = training;
  const companions = [...rest.companions, ...mounted];
  const deadlines = job.activeDeadlineSeconds
    ? { ...run.spec.deadlines, ...deadlinesOf(job.activeDeadlineSeconds) }
    : run.spec.deadlines;
  const annotations = { ...run.metadata.annotations };
  const generated = [
    annotations[ANNOTATIONS.companions] ?? [],
    mounted.map(({ manifest }) => `${manifest.kind}/${manifest.metadata.name}`),
  ].flat();
  if (generated.length > 0) annotations[ANNOTATIONS.companions] = generated.join();
  for (const { template } of gang ? run.spec.roles : []) leaveSchedulerToGang(template);
  const spec = { ...run.spec, deadlines, gang: gang ? { ...gang, ...run.spec.gang } : run.spec.gang };
  for (const { path, message } of warnings) diagnostics.warn(path, message);
  return finish({ metadata: { ...run.metadata, annotations }, spec, origins, companions }, diagnostics);
}

/** `others` are all the objects in the files, and any runtimes that were read from the cluster. */
export function translateTrainJob(manifest: Manifest, others: Manifest[]): Translated {
  const parsed = parseObject<TrainJobSpec>(manifest, trainJobSpecSchema);
  const ref = runtimeRefOf(manifest);
  if (!parsed.ok || !ref) return parsed.ok ? refusal('must name a runtime') : parsed;
  const runtime = runtimeOf(ref, others);
  if (!runtime.ok) return runtime;

  const { metadata, spec: job } = parsed;
  const { mlPolicy: policy = {}, template } = runtime.spec;
  const set = { metadata: template.metadata ?? {}, spec: { ...template.spec, suspend: job.suspend } };
  const training: Training = { metadata, job, policy, set, diagnostics: new Diagnostics(), overrides: [] };
  const { diagnostics, overrides } = training;
  if (!metadata.name)
    diagnostics.refuse(['metadata', 'name'], "is required, since the pods' addresses hold it");
  const runtimeCommand = containerOf(entryOfStep(training, 'trainer'))?.command ?? [];
  applyPatches(training);
  applyInitializers(training);
  applyTrainer(training);
  const mounted = applyPolicy(training, runtimeCommand);
  if (diagnostics.problems.length > 0) return { ok: false, problems: diagnostics.problems };
  if (job.managedBy?.includes('multikueue'))
    diagnostics.notHonoured(['spec', 'managedBy'], 'Holdfast runs the Run here');

  const made = {
    apiVersion: JOB_SET.apiVersion,
    kind: JOB_SET.kind,
    metadata: handedDown(metadata, set.metadata),
    spec: set.spec,
  };
  const translated = translateJobSet(made);
  const sourceOf = (path: FieldPath): FieldPath | undefined => {
    const [field, source] = overrides.findLast(([own]) => own.every((step, i) => step === path[i])) ?? [];
    return source ? [...source, ...path.slice(field?.length)] : path[0] === 'spec' ? undefined : path;
  };
  const place = ({ path, message }: Problem): Problem => {
    const source = sourceOf(path);
    return source
      ? { path: source, message }
      : inRuntime(ref, { path: ['spec', 'template', ...path], message });
  };
  if (!translated.ok) return { ok: false, problems: translated.problems.map(place) };
  // A role's template is its entry's, at the same position.
  const own = overrides.map(([field, source]): Origin => [
    ['spec', 'roles', field[2] ?? 0, ...field.slice(5)],
    source,
  ]);
  const traced = {
    ...translated,
    warnings: translated.warnings.map(place),
    origins: [
      ...own,
      ...translated.origins.map(([produced, source]): Origin => [
        produced,
        sourceOf(source) ?? [...REF, 'template', ...source],
      ]),
    ],
    companions: translated.companions.map((one) => ({ ...one, source: REF })),
  };
  return completed(traced, training, gangOf(runtime.spec, training), mounted);
}
