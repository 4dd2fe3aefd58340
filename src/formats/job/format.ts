/** A batch/v1 Job, and its Run's progress as its status, within the rules that the API server holds that to. */
import { flipCondition } from '../../api/conditions.ts';
import { JOB } from '../../api/job-kinds.ts';
import { type Announcement, type Job, trueCondition } from '../../api/kubernetes.ts';
import { JOB_CONTROLLER } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { progressOf } from '../../engine/run/progress.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import { IndexSet } from '../../util/index-set.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { type JobFormat, POD_EVENT_REASONS, type StoredJob } from '../adopted.ts';
import type { JobSpec } from './schema.ts';
import { translateJob } from './translate.ts';

type Status = NonNullable<Job['status']>;
type Conditions = NonNullable<Status['conditions']>;

/** The Job must fit etcd however its indexes are scattered. The Run has them all. */
const MAX_INDEX_LIST = 400_000;

const REASONS: Record<string, string> = {
  Completed: 'CompletionsReached',
  SuccessRuleMet: 'SuccessPolicy',
  FailureLimitExceeded: 'BackoffLimitExceeded',
  RuleMatched: 'PodFailurePolicy',
  TooManyFailedIndexes: 'MaxFailedIndexesExceeded',
  IndexesFailed: 'FailedIndexes',
};

const specOf = (job: StoredJob): JobSpec => job.spec as JobSpec;

/** As the built-in controller writes it: a range only from three indexes on. */
function indexList(indexes: IndexSet): string {
  let text = '';
  for (const [first, last] of indexes.ranges()) {
    if (text.length > MAX_INDEX_LIST) break;
    text += `${text && ','}${first === last ? first : `${first}${last - first > 1 ? '-' : ','}${last}`}`;
  }
  return text;
}

function withCondition(
  conditions: Conditions,
  type: string,
  holds: boolean,
  why: Obstacle,
  now: number,
): Conditions {
  const times = { lastProbeTime: formatTime(now), lastTransitionTime: formatTime(now) };
  return flipCondition(conditions, { type, status: holds ? 'True' : 'False', ...why, ...times });
}

/** The final condition waits for the pods, so that whatever follows the Job, such as a CronJob's next, never overlaps it. */
function ended(status: Status, succeeded: boolean, why: Obstacle, now: number, stopping: number): Status {
  const types = succeeded ? ['SuccessCriteriaMet', 'Complete'] : ['FailureTarget', 'Failed'];
  const conditions = types
    .slice(0, stopping > 0 ? 1 : 2)
    .reduce((list, type) => withCondition(list, type, true, why, now), status.conditions ?? []);
  const startTime = status.startTime ?? formatTime(now);
  const completionTime =
    succeeded && stopping === 0 ? formatTime(Math.max(now, parseTime(startTime) ?? 0)) : undefined;
  return {
    ...status,
    active: undefined,
    ready: 0,
    terminating: stopping,
    startTime,
    completionTime,
    conditions,
  };
}

/** An outcome that the Job already shows is kept, even if its Run is deleted before the pods have stopped. */
function failedStatus({ status = {} }: StoredJob<Status>, why: Obstacle, now: number, stopping = 0): Status {
  const succeeded = trueCondition(status, 'SuccessCriteriaMet');
  const { reason = why.reason, message = why.message } =
    succeeded ?? trueCondition(status, 'FailureTarget') ?? {};
  return ended(status, succeeded !== undefined, { reason, message }, now, stopping);
}

/** In the built-in controller's words. */
function milestones(status: Status | undefined): Announcement[] {
  const failed = trueCondition(status, 'Failed');
  if (failed) return [{ type: 'Warning', reason: failed.reason ?? 'Failed', message: failed.message ?? '' }];
  if (trueCondition(status, 'Complete'))
    return [{ type: 'Normal', reason: 'Completed', message: 'Job completed' }];
  if (trueCondition(status, 'Suspended'))
    return [{ type: 'Normal', reason: 'Suspended', message: 'Job suspended' }];
  const resumed = status?.conditions?.some(({ type }) => type === 'Suspended');
  return resumed ? [{ type: 'Normal', reason: 'Resumed', message: 'Job resumed' }] : [];
}

function countsOf(job: StoredJob<Status>, run: Run): Status {
  const { completionMode, completions, parallelism, backoffLimitPerIndex, template } = specOf(job);
  const [role] = progressOf(run).roles;
  if (!role) return {};
  const indexed = completionMode === 'Indexed';
  // A Job may shrink just as its Run ends, and the API server refuses an index that the Job no longer has.
  const listed = (indexes: IndexSet): string =>
    indexList(indexes.intersect(IndexSet.below(Math.min(completions ?? 0, role.replicas))));
  const mayFall = indexed && completions === parallelism;
  // A restart in place is no failed pod.
  const failures =
    template.spec.restartPolicy === 'OnFailure' ? role.failed.size : (run.status?.failures ?? 0);
  const failed = failures + (run.status?.phase === 'Failed' ? role.stopped : 0);
  return {
    active: role.pending + role.running || undefined,
    ready: role.ready,
    terminating: role.terminating,
    succeeded:
      Math.max(
        indexed ? role.done.size : (run.status?.succeeded ?? 0),
        mayFall ? 0 : (job.status?.succeeded ?? 0),
      ) || undefined,
    failed: Math.max(failed, job.status?.failed ?? 0) || undefined,
    completedIndexes: (indexed && listed(role.done)) || undefined,
    failedIndexes: backoffLimitPerIndex === undefined ? undefined : listed(role.failed),
    uncountedTerminatedPods: {},
  };
}

/** A Run's message names the Run's fields, which the Job's author never wrote. */
function inJobTerms(message: string, { backoffLimit }: JobSpec): string {
  return message
    .replace(/retries\.(totalFailures|failures|restarts) is \d+/, `backoffLimit is ${backoffLimit}`)
    .replace(/retries\.rules\[\d+\] says \w+/, 'A rule of podFailurePolicy matched')
    .replace('completion.maxFailedIndexes', 'maxFailedIndexes')
    .replace('completion.succeedWhen', 'successPolicy.rules')
    .replace(/^The Run\b/, 'The Job');
}

function statusOf(job: StoredJob<Status>, run: Run, now: number, stopping = 0): Status {
  const { conditions: before = [], startTime: started } = job.status ?? {};
  const suspended = specOf(job).suspend === true;
  const why = suspended
    ? { reason: 'JobSuspended', message: 'Job suspended' }
    : { reason: 'JobResumed', message: 'Job resumed' };
  const conditions = hasEnded(run) ? before : withCondition(before, 'Suspended', suspended, why, now);
  // Kueue can edit a Job's template only while the Job has no startTime, so a suspension clears that.
  const startTime = suspended && !hasEnded(run) ? undefined : (started ?? formatTime(now));
  const status = {
    ...job.status,
    ...countsOf(job, run),
    startTime,
    conditions: conditions.length > 0 ? conditions : undefined,
  };
  if (!hasEnded(run)) return status;
  const { phase, reason = '', message = '' } = run.status ?? {};
  return ended(
    status,
    phase === 'Succeeded',
    { reason: REASONS[reason] ?? reason, message: inJobTerms(message, specOf(job)) },
    now,
    stopping,
  );
}

export const JOB_FORMAT: JobFormat<Status> = {
  type: JOB,
  translate: translateJob,
  managedByField: ['spec', 'managedBy'],
  claim: (job) => (specOf(job).managedBy === JOB_CONTROLLER ? 'Holdfast' : 'Other'),
  hasStarted: ({ status }) => status?.startTime !== undefined,
  endedAt: ({ status }) => {
    const final = trueCondition(status, 'Complete', 'Failed');
    return final && (parseTime(final.lastTransitionTime) ?? 0);
  },
  statusOf,
  failedStatus,
  waitsForPods: true,
  milestones,
  podEventReasons: POD_EVENT_REASONS,
  selectorOf: (job) => (job.spec as Job['spec'])?.selector?.matchLabels ?? {},
  suspendField: ['spec', 'suspend'],
};
