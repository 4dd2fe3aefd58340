/** The JobSet that Trainer makes of a runtime's template and a TrainJob's overrides. */
import type { Container, Metadata } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { listAt } from '../../util/json.ts';
import { mergePatch } from '../../util/merge-patch.ts';
import { someOf } from '../../util/text.ts';
import { type JobSetSpec, TRAINER_STEP } from '../jobset/schema.ts';
import { allContainers, type Variable } from '../pod-template.ts';
import type { Diagnostics } from '../translation.ts';
import type { Entry, EntryPatch, RuntimeSpec, TrainJobSpec } from './schema.ts';

/** The name of the container that trains, and under MPI of the workers' entry. */
export const NODE = 'node';

export interface Training {
  metadata: Metadata;
  job: TrainJobSpec;
  policy: NonNullable<RuntimeSpec['mlPolicy']>;
  /** The JobSet so far. */
  set: { metadata: Metadata; spec: JobSetSpec };
  diagnostics: Diagnostics;
  /** Fields of the JobSet that the TrainJob has set, each with the TrainJob's own. */
  overrides: [made: FieldPath, source: FieldPath][];
}

export const entryNamed = ({ set }: Training, name: string): Entry | undefined =>
  set.spec.replicatedJobs.find((entry) => entry.name === name);

export const entryOfStep = ({ set }: Training, step: string): Entry | undefined =>
  set.spec.replicatedJobs.find(({ template }) => template.metadata?.labels?.[TRAINER_STEP] === step);

export const containerOf = (entry: Entry | undefined, name = NODE): Container | undefined =>
  entry && allContainers(entry.template.spec.template).find((container) => container.name === name);

/** A variable that the container already has is replaced in place, since later ones may refer to it. */
export function mergeVariables(container: Container, variables: Variable[] = []): void {
  const byName = new Map([...(container.env ?? []), ...variables].map((one) => [one.name, one]));
  if (byName.size > 0) container.env = [...byName.values()];
}

export function resize(entry: Entry, pods: number): void {
  Object.assign(entry.template.spec, { parallelism: pods, completions: pods });
}

export const sizeOf = (entry: Entry): number => entry.template.spec.parallelism ?? 1;

function pathOf({ set }: Training, entry: Entry, ...below: FieldPath): FieldPath {
  return ['spec', 'replicatedJobs', set.spec.replicatedJobs.indexOf(entry), 'template', 'spec', ...below];
}

/** All forms of override as patches of one entry each, with the path of the entry's name. */
function entryPatches({
  runtimePatches = [],
  podSpecOverrides = [],
  podTemplateOverrides = [],
}: TrainJobSpec): [EntryPatch, FieldPath][] {
  const older = (field: string, overrides: typeof podTemplateOverrides): [EntryPatch, FieldPath][] =>
    overrides.flatMap(({ targetJobs, ...template }, i) =>
      targetJobs.map(({ name }, j): [EntryPatch, FieldPath] => [
        { name, template: { spec: { template } } },
        ['spec', field, i, 'targetJobs', j],
      ]),
    );
  return [
    ...older(
      'podSpecOverrides',
      podSpecOverrides.map(({ targetJobs, ...spec }) => ({ targetJobs, spec })),
    ),
    ...older('podTemplateOverrides', podTemplateOverrides),
    ...runtimePatches.flatMap(({ trainingRuntimeSpec }, i) =>
      (trainingRuntimeSpec?.template?.spec?.replicatedJobs ?? []).map((patch, j): [EntryPatch, FieldPath] => [
        patch,
        ['spec', 'runtimePatches', i, 'trainingRuntimeSpec', 'template', 'spec', 'replicatedJobs', j],
      ]),
    ),
  ];
}

export function applyPatches(training: Training): void {
  const { job, set, diagnostics, overrides } = training;
  const { labels, annotations, runtimePatches = [] } = job;
  for (const metadata of [
    { labels, annotations },
    ...runtimePatches.map((one) => one.trainingRuntimeSpec?.template?.metadata),
  ])
    set.metadata = {
      labels: { ...set.metadata.labels, ...metadata?.labels },
      annotations: { ...set.metadata.annotations, ...metadata?.annotations },
    };
  for (const [patch, path] of entryPatches(job)) {
    const entry = entryNamed(training, patch.name);
    const pod = patch.template?.spec?.template?.spec ?? {};
    const stranger = [...(pod.containers ?? []), ...(pod.initContainers ?? [])].find(
      ({ name }) => !containerOf(entry, name),
    );
    if (!entry) {
      const names = someOf(set.spec.replicatedJobs.map(({ name }) => name));
      diagnostics.refuse([...path, 'name'], `must name one of the runtime's replicated jobs: ${names}`);
    } else if (stranger) {
      diagnostics.refuse(path, `the runtime's ${entry.name} has no container named ${stranger.name}`);
    } else {
      Object.assign(entry, mergePatch(entry, patch, true));
      const source =
        path[1] === 'runtimePatches' ? [...path, 'template', 'spec', 'template', 'spec'] : path.slice(0, 3);
      for (const field of Object.keys(pod).filter((key) => !/containers$/i.test(key)))
        overrides.push([pathOf(training, entry, 'template', 'spec', field), [...source, field]]);
    }
  }
}

export function applyInitializers(training: Training): void {
  for (const which of ['dataset', 'model'] as const) {
    const asked = training.job.initializer?.[which];
    const step = `${which}-initializer`;
    const entry = entryOfStep(training, step);
    const container = containerOf(entry, step);
    if (entry) entry.replicas = 1;
    if (!asked) continue;
    if (!container) {
      const message = `needs a runtime that has a step ${step}, with a container of that name`;
      training.diagnostics.refuse(['spec', 'initializer', which], message);
      continue;
    }
    const { storageUri: value, env = [], secretRef } = asked;
    mergeVariables(container, [...(value === undefined ? [] : [{ name: 'STORAGE_URI', value }]), ...env]);
    if (secretRef) Object.assign(container, { envFrom: [...listAt(container, 'envFrom'), { secretRef }] });
  }
}

/** `spec.trainer`, but for its numbers of nodes and processes, whose meaning depends on the framework. */
export function applyTrainer(training: Training): void {
  const { job, policy, diagnostics, overrides } = training;
  const trainer = entryOfStep(training, 'trainer');
  if (trainer) trainer.replicas = 1;
  if (!job.trainer) return;
  if (!containerOf(trainer))
    return diagnostics.notHonoured(
      ['spec', 'trainer'],
      `it needs a runtime that has a replicated job with the label ${TRAINER_STEP}: trainer, and in it a container named ${NODE}`,
    );
  const { image, command, args, env, resourcesPerNode } = job.trainer;
  for (const entry of new Set([
    trainer,
    policy.mpi?.runLauncherAsNode ? entryNamed(training, NODE) : undefined,
  ])) {
    const container = containerOf(entry);
    if (!entry || !container) continue;
    const resources = resourcesPerNode && mergePatch(container.resources, resourcesPerNode);
    const own = { resources, ...(entry === trainer && { image, command, args }) };
    const position = entry.template.spec.template.spec.containers.indexOf(container);
    for (const [field, value] of Object.entries(own).filter(([, given]) => given !== undefined)) {
      Object.assign(container, { [field]: value });
      const source = ['spec', 'trainer', field === 'resources' ? 'resourcesPerNode' : field];
      overrides.push([pathOf(training, entry, 'template', 'spec', 'containers', position, field), source]);
    }
    mergeVariables(container, env);
  }
}
