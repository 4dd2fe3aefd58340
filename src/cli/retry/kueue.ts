/** A retry waits in the same Kueue queue as the job before it, and is admitted afresh. */
import type { Metadata } from '../../api/kubernetes.ts';
import { KUEUE, KUEUE_QUEUE } from '../../api/kueue.ts';
import type { Run } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import { unlessEmpty } from '../../util/json.ts';

const ASKED_FOR = [KUEUE_QUEUE, KUEUE.priorityClass, KUEUE.maxSeconds];
/** What Kueue writes into a job's template when it admits it. */
const ADMISSION = /^kueue\.x-k8s\.io\/(workload|podset|topology|cluster-queue-name|local-queue-name)$/;

const where = (
  map: Record<string, string> = {},
  keeps: (key: string) => boolean,
): Record<string, string> | undefined =>
  unlessEmpty(Object.fromEntries(Object.entries(map).filter(([key]) => keeps(key))));

/** An adopted job has these labels, and its Run does not. */
export const queueLabelsOf = (job: Metadata | undefined): Record<string, string> | undefined =>
  where(job?.labels, (key) => ASKED_FOR.includes(key));

/** A job that its owner queued, as a TrainJob does its JobSet, shows its queue only on its templates. */
export function admittedFrom({ spec }: Run): Record<string, string> {
  const queue = spec.roles[0]?.template.metadata?.labels?.[KUEUE.localQueue];
  return queue ? { [KUEUE_QUEUE]: queue } : {};
}

export function withoutAdmission(role: Role): Role {
  const { metadata, spec } = role.template;
  const isOwn = (key: string): boolean => !ADMISSION.test(key);
  const schedulingGates = unlessEmpty(spec.schedulingGates?.filter(({ name }) => isOwn(name)) ?? []);
  const kept = metadata && {
    ...metadata,
    labels: where(metadata.labels, isOwn),
    annotations: where(metadata.annotations, isOwn),
  };
  return { ...role, template: { ...role.template, metadata: kept, spec: { ...spec, schedulingGates } } };
}
