/** Which runtime a TrainJob names. It may not have been validated yet. */
import { groupOf, sameKind } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { textAt } from '../../util/json.ts';
import { RUNTIME_KINDS, TRAIN_JOB } from './schema.ts';

export interface RuntimeRef {
  kind: (typeof RUNTIME_KINDS)[number];
  name: string;
  /** The TrainJob's, if it names one. */
  namespace?: string;
}

export const isRuntime = (object: Manifest): boolean =>
  groupOf(object) === groupOf(TRAIN_JOB) && RUNTIME_KINDS.some((kind) => kind === object.kind);

export function runtimeRefOf(job: Manifest): RuntimeRef | undefined {
  const field = (key: string): string | undefined => textAt(job, 'spec', 'runtimeRef', key);
  const name = field('name');
  const kind = RUNTIME_KINDS.find((one) => one === (field('kind') ?? RUNTIME_KINDS[0]));
  const namespace = textAt(job, 'metadata', 'namespace');
  return sameKind(job, TRAIN_JOB) && kind && name ? { kind, name, namespace } : undefined;
}

export function findRuntime(
  { kind, name, namespace }: RuntimeRef,
  objects: Manifest[],
): Manifest | undefined {
  const named = objects.filter((one) => isRuntime(one) && one.kind === kind && one.metadata.name === name);
  const mayServe = ({ metadata }: Manifest): boolean =>
    kind !== 'TrainingRuntime' || !namespace || !metadata.namespace;
  return named.find(({ metadata }) => metadata.namespace === namespace) ?? named.find(mayServe);
}

/** The runtimes that the TrainJobs among these objects name, and that are not among them. */
export const missingRuntimes = (objects: Manifest[]): RuntimeRef[] =>
  objects.flatMap((object) => runtimeRefOf(object) ?? []).filter((ref) => !findRuntime(ref, objects));
