/** What a job's own object says of its size and progress, whatever its kind. It may come from a damaged dump. */
import { groupOf, kindNameOf } from '../../api/job-kinds.ts';
import { controllerOf } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import { lastProgressSchema } from '../../api/run-progress.ts';
import { LIMITS } from '../../api/limits.ts';
import { progressOf } from '../../engine/run/progress.ts';
import { IndexSet } from '../../util/index-set.ts';
import { parseTime } from '../../util/time.ts';
import type { Workload } from '../../verdict/evidence.ts';
import {
  endCondition,
  isSuccess,
  isSuspended,
  statusCount,
  trueConditions,
} from '../../verdict/workloads.ts';
import type { JobSummary } from './shapes.ts';
import { isRecord, listAt, nonEmptyAt, valueAt } from '../../util/json.ts';

export interface RoleOutline {
  /** Empty for an Indexed Job, which has no roles. */
  name: string;
  indexes: IndexSet;
  /** Absent for kinds that keep only counts. */
  succeeded?: IndexSet;
  failed?: IndexSet;
}

function count(value: unknown, ...path: string[]): number | undefined {
  const found = valueAt(value, ...path);
  return typeof found === 'number' && Number.isSafeInteger(found) && found >= 0 ? found : undefined;
}

const sum = (counts: (number | undefined)[]): number => counts.reduce<number>((a, b) => a + (b ?? 0), 0);
const entries = (value: unknown): [string, unknown][] => (isRecord(value) ? Object.entries(value) : []);

/** Kubeflow's replica types and Volcano's tasks. */
function replicaCounts({ spec }: Workload): [role: string, replicas: number][] {
  const [, types] = entries(spec).find(([key]) => key.endsWith('ReplicaSpecs')) ?? [];
  return [
    ...entries(types).map(([name, role]): [string, number] => [
      name.toLowerCase(),
      count(role, 'replicas') ?? 1,
    ]),
    ...listAt(spec, 'tasks').map((task): [string, number] => [
      nonEmptyAt(task, 'name') ?? '',
      count(task, 'replicas') ?? 0,
    ]),
  ];
}

function totalOf(job: Workload): number | undefined {
  const { spec, status } = job;
  const isPlainJob =
    groupOf(job) === 'batch' && job.kind === 'Job' && (count(spec, 'parallelism') ?? 1) === 1;
  const replicas = sum([
    ...replicaCounts(job).map(([, size]) => size),
    ...listAt(spec, 'replicatedJobs').map((part) => count(part, 'replicas') ?? 1),
  ]);
  // A TrainJob has one Job for each.
  const steps = listAt(status, 'jobsStatus').length;
  return (
    count(status, 'total') ?? count(spec, 'completions') ?? (isPlainJob ? 1 : replicas || steps || undefined)
  );
}

function stateOf(job: Workload): JobSummary['state'] {
  const end = endCondition(job);
  if (end) return isSuccess(end) ? 'Succeeded' : 'Failed';
  const phase = nonEmptyAt(job.status, 'phase') ?? nonEmptyAt(job.status, 'state', 'phase');
  if (isSuspended(job) || phase === 'Suspended') return 'Suspended';
  if (phase) return phase === 'Pending' ? 'Pending' : 'Running';
  return statusCount(job, 'active') + statusCount(job, 'succeeded') > 0 ? 'Running' : 'Pending';
}

export function summaryOf(job: Workload): JobSummary {
  const { kind = '', metadata, status } = job;
  const end = endCondition(job);
  const waiting = trueConditions(job).find(({ type }) => type === 'Waiting');
  const total = totalOf(job);
  return {
    kind,
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid || undefined,
    kindName: kindNameOf(job),
    state: stateOf(job),
    reason: isSuccess(end) ? undefined : (end ?? waiting)?.reason || undefined,
    done: total === undefined ? undefined : statusCount(job, 'succeeded'),
    total,
    startedAt: parseTime(nonEmptyAt(status, 'startTime') ?? nonEmptyAt(metadata, 'creationTimestamp')),
    endedAt: end && (parseTime(nonEmptyAt(status, 'completionTime')) ?? end.at),
  };
}

/** `job` is a Run, or a job that one of `others` was made for. */
export function lastProgressOf(job: Workload, others: Workload[]): JobSummary['lastProgress'] {
  const run =
    others.find((other) => other.kind === 'Run' && controllerOf(other)?.uid === job.metadata.uid) ?? job;
  const { time, pod = '', line } = lastProgressSchema.safeParse(run.status?.['lastProgress']).data ?? {};
  const at = parseTime(time);
  return at === undefined ? undefined : { at, pod, line };
}

const below = (size: number | undefined): IndexSet => IndexSet.below(Math.min(size ?? 1, LIMITS.indexes));

function rolesOfRun({ spec, status }: Run): RoleOutline[] {
  // A dump may hold anything.
  const roles = spec.roles.map((role) => ({
    ...role,
    name: nonEmptyAt(role, 'name') ?? '',
    replicas: Math.min(count(role, 'replicas') ?? 1, LIMITS.indexes),
  }));
  return progressOf({ spec: { ...spec, roles }, status }).roles.map(({ name, indexes, done, failed }) => ({
    name,
    indexes,
    succeeded: done,
    failed,
  }));
}

/** None for a job whose pods have no indexes. Throws if the job's record of them is unreadable. */
export function rolesOf(job: Workload): RoleOutline[] {
  if (job.kind === 'Run') return rolesOfRun(job as unknown as Run);
  if (nonEmptyAt(job.spec, 'completionMode') !== 'Indexed')
    return replicaCounts(job).map(([name, replicas]) => ({ name, indexes: below(replicas) }));
  const recorded = (key: string): IndexSet => IndexSet.decode(nonEmptyAt(job.status, key));
  const indexes = below(count(job.spec, 'completions'));
  return [{ name: '', indexes, succeeded: recorded('completedIndexes'), failed: recorded('failedIndexes') }];
}
