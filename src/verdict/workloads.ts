/** The state that jobs of all kinds report in nearly the same way. */
import { isMadeBy, jobKindOf } from '../api/job-kinds.ts';
import { controllerOf } from '../api/kubernetes.ts';
import { parseTime } from '../util/time.ts';
import type { Workload } from './evidence.ts';
import { isRecord, listAt, nonEmptyAt, valueAt } from '../util/json.ts';

export interface WorkloadCondition {
  type: string;
  reason: string;
  message: string;
  at?: number;
}

/** The conditions that hold. A Volcano Job's state counts as one. */
export function trueConditions(workload: Workload | undefined): WorkloadCondition[] {
  const holding = listAt(workload?.status, 'conditions').filter(
    (condition) => nonEmptyAt(condition, 'status') === 'True',
  );
  return [...holding, valueAt(workload?.status, 'state')].flatMap((condition) => {
    const type = nonEmptyAt(condition, 'type') ?? nonEmptyAt(condition, 'phase');
    if (!type) return [];
    const at = parseTime(nonEmptyAt(condition, 'lastTransitionTime'));
    return [
      {
        type,
        reason: nonEmptyAt(condition, 'reason') ?? '',
        message: nonEmptyAt(condition, 'message') ?? '',
        at,
      },
    ];
  });
}

export function isSuspended(workload: Workload | undefined): boolean {
  return (
    valueAt(workload?.spec, 'suspend') === true || valueAt(workload?.spec, 'runPolicy', 'suspend') === true
  );
}

/** A count of pods, which Kubeflow, JobSet and Trainer keep by role. */
export function statusCount({ status }: Workload, key: string): number {
  const byType = valueAt(status, 'replicaStatuses');
  const roles = [
    ...(isRecord(byType) ? Object.values(byType) : []),
    ...listAt(status, 'replicatedJobsStatus'),
    ...listAt(status, 'jobsStatus'),
  ];
  return (valueAt(status, key) === undefined ? roles : [status])
    .map((counts) => valueAt(counts, key))
    .reduce<number>((sum, n) => sum + (typeof n === 'number' && Number.isSafeInteger(n) && n > 0 ? n : 0), 0);
}

/** Of a built-in Job. */
export function restartsInPlace(job: Workload | undefined): boolean {
  return valueAt(job?.spec, 'template', 'spec', 'restartPolicy') === 'OnFailure';
}

/** Where the kinds that do not use conditions for it keep their outcome, their words on it, and its time. */
const OUTCOME_FIELDS = new Map<string | undefined, [state: string[], message: string[], time: string]>([
  ['Workflow', [['phase'], ['message'], 'finishedAt']],
  [
    'SparkApplication',
    [['applicationState', 'state'], ['applicationState', 'errorMessage'], 'terminationTime'],
  ],
  ['RayJob', [['jobDeploymentStatus'], ['message'], 'endTime']],
  ['AppWrapper', [['phase'], ['message'], 'completionTime']],
]);

/** The fields of its status from which `endCondition` reads how a job ended. */
export function outcomeStatus({ kind, status = {} }: Workload): Workload['status'] {
  const fields = OUTCOME_FIELDS.get(kind);
  const own = fields ? [fields[0][0], fields[1][0], fields[2], 'reason', 'jobStatus'] : [];
  const keys = ['conditions', 'state', 'completionTime', ...own];
  return Object.fromEntries(Object.entries(status).filter(([key]) => keys.includes(key)));
}

function outcomeInFields({ kind, status }: Workload): WorkloadCondition | undefined {
  const fields = OUTCOME_FIELDS.get(kind);
  if (!fields) return undefined;
  const state = `${nonEmptyAt(status, ...fields[0])} ${nonEmptyAt(status, 'jobStatus')}`;
  const hasFailed = /failed|error/i.test(state);
  if (!hasFailed && !/succeeded|complete/i.test(state)) return undefined;
  return {
    type: hasFailed ? 'Failed' : 'Succeeded',
    reason: nonEmptyAt(status, 'reason') ?? '',
    message: nonEmptyAt(status, ...fields[1]) ?? '',
    at: parseTime(nonEmptyAt(status, fields[2])),
  };
}

/** The condition with which a job's end began. */
export function endCondition(workload: Workload | undefined): WorkloadCondition | undefined {
  const conditions = trueConditions(workload);
  return (
    (workload && outcomeInFields(workload)) ??
    conditions.find(({ type }) => /^(FailureTarget|SuccessCriteriaMet)$/.test(type)) ??
    conditions.find(({ type }) => /^(Failed|Complete|Completed|Succeeded|Aborted|Terminated)$/.test(type))
  );
}

export function isSuccess(end: WorkloadCondition | undefined): boolean {
  return /^(Succe|Complete)/.test(end?.type ?? '');
}

/** A TrainJob's JobSet, if that is among `others`. Otherwise the job itself. */
export function workingJobOf(job: Workload, others: Workload[]): Workload {
  if (!jobKindOf(job)?.makes) return job;
  return others.find((other) => isMadeBy(other, job) && controllerOf(other)?.uid === job.metadata.uid) ?? job;
}
