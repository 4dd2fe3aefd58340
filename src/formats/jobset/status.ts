/** A Run's progress as its JobSet's status, in the words of JobSet's controller. */
import { flipCondition, putCondition } from '../../api/conditions.ts';
import { type Announcement, type Manifest, trueCondition } from '../../api/kubernetes.ts';
import { podName } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import type { RunCondition, RunStatus } from '../../api/run-status.ts';
import { progressOf, type RunProgress } from '../../engine/run/progress.ts';
import { wholeSlices } from '../../engine/run/slices.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import { budgetOf, type Cause } from '../../api/causes.ts';
import { formatTime } from '../../util/time.ts';
import type { StoredJob } from '../adopted.ts';
import { Diagnostics } from '../translation.ts';
import {
  casesOf,
  ignoresLimit,
  type Response,
  responseToDeadline,
  responseToLimit,
  rulesOf,
} from './failures.ts';
import type { JobSet } from './pods.ts';
import type { Entry } from './schema.ts';
import { readJobSet } from './translate.ts';

type Counts = { name: string } & Record<'ready' | 'active' | 'succeeded' | 'failed' | 'suspended', number>;
type Ending = NonNullable<RunStatus['recentEndings']>[number];

export interface Status {
  conditions?: RunCondition[];
  restarts?: number;
  restartsCountTowardsMax?: number;
  terminalState?: string;
  replicatedJobsStatus?: Counts[];
}

const RESTARTING = 'RestartingJobSet';
const COMPLETED = { reason: 'AllJobsCompleted', message: 'jobset completed successfully' };
const FAILURES = {
  FailedJobs: 'jobset failed due to one or more job failures',
  ReachedMaxRestarts: 'jobset failed due to reaching max number of restarts',
  FailJobSetFailurePolicyAction: 'applying FailJobSet failure policy action',
};

/** With `anew`, the condition gets the new reason and time even if it has not flipped. */
function withCondition(
  status: Status,
  type: string,
  holds: boolean,
  why: Obstacle,
  now: number,
  anew = false,
): Status {
  const next: RunCondition = {
    type,
    status: holds ? 'True' : 'False',
    ...why,
    lastTransitionTime: formatTime(now),
  };
  const conditions = (anew ? putCondition : flipCondition)(status.conditions ?? [], next);
  return conditions.length > 0 ? { ...status, conditions } : status;
}

function ended(status: Status, type: 'Completed' | 'Failed', why: Obstacle, now: number): Status {
  const over = { reason: `JobSet${type}`, message: `jobset ${type.toLowerCase()}` };
  const hasRestarted = status.conditions?.some((one) => one.type === RESTARTING);
  const settled = withCondition(status, RESTARTING, false, over, now, hasRestarted);
  return { ...withCondition(settled, type, true, why, now), terminalState: type };
}

export function failedStatus({ status = {} }: StoredJob<Status>, why: Obstacle, now: number): Status {
  const replicatedJobsStatus = status.replicatedJobsStatus?.map((one) => ({ ...one, active: 0, ready: 0 }));
  return ended({ restarts: 0, ...status, replicatedJobsStatus }, 'Failed', why, now);
}

/** The entry and the Job that a pod stands for. */
function jobOfPod(set: JobSet, run: Run, pod: string): { entry: Entry; job: string } | undefined {
  const [, slice = 0, index = 0, attempt = 0] = /-(\d+)-(\d+)-(\d+)$/.exec(pod)?.map(Number) ?? [];
  const entry = set.entries.find(({ size }, i) => {
    const role = run.spec.roles[i];
    return role && podName(run.metadata.name, role, slice * size + index, attempt) === pod;
  });
  return entry && { entry, job: `${set.metadata.name}-${entry.name}-${slice}` };
}

function blame(set: JobSet, run: Run, ending: Ending | undefined): string {
  const job = ending && jobOfPod(set, run, ending.pod)?.job;
  return job ? ` (first failed job: ${job})` : '';
}

/** The Run does not record which rule matched, so this goes by the budget that paid and the exit code in the message. */
function responseTo(set: JobSet, run: Run, { pod, chargedTo, message }: Ending): Response | undefined {
  const entry = jobOfPod(set, run, pod)?.entry;
  const code = Number(/code (\d+)/.exec(message)?.[1]);
  const fitting = (entry ? casesOf(set, entry) : []).filter(
    ({ response }) =>
      response &&
      response.action !== 'FailJobSet' &&
      ignoresLimit(response) === (chargedTo === 'disruptions'),
  );
  const byCode = fitting.find(
    ({ match: { exitCodes: its } }) => its?.in?.includes(code) ?? its?.notIn?.includes(code) === false,
  );
  return (byCode ?? fitting.at(-1))?.response;
}

function whyRestarting(set: JobSet, run: Run): Obstacle {
  const ending = run.status?.recentEndings?.at(-1);
  if (ending && (ending.excused || budgetOf(ending.cause as Cause) === 'disruptions'))
    return {
      reason: ending.cause,
      message: `restarting at no cost to maxRestarts. Pod ${ending.pod}: ${ending.message}`,
    };
  const { action = 'RestartJobSet', rule } = (ending && responseTo(set, run, ending)) ?? {};
  return {
    reason: rule ? `FailurePolicy_${rule}` : 'DefaultFailurePolicy',
    message: `applying ${action} failure policy action${blame(set, run, ending)}`,
  };
}

function whyFailed(set: JobSet, run: Run): Obstacle {
  const { reason = 'Failed', message = '', recentEndings } = run.status ?? {};
  if (
    !/^(RuleMatched|FailureLimitExceeded|DeadlineExceeded|IndexesFailed|TooManyFailedIndexes)$/.test(reason)
  )
    return { reason, message };
  const ending = reason === 'DeadlineExceeded' ? undefined : recentEndings?.at(-1);
  const entry = (ending && jobOfPod(set, run, ending.pod)?.entry) ?? set.entries[0];
  const position = Number(/retries\.rules\[(\d+)\]/.exec(message)?.[1]);
  const matched =
    rulesOf(set, run.spec.restartScope === 'Group').rules[position]?.[1].response ??
    (entry && (ending ? responseToLimit : responseToDeadline)(set.spec, entry));
  const byPolicy = matched?.action === 'FailJobSet' ? 'FailJobSetFailurePolicyAction' : 'ReachedMaxRestarts';
  const own = set.spec.failurePolicy ? byPolicy : 'FailedJobs';
  return { reason: own, message: `${FAILURES[own]}${ending ? blame(set, run, ending) : `. ${message}`}` };
}

function countsOf({ spec, entries }: JobSet, run: Run, progress: RunProgress): Counts[] {
  return entries.map(({ name, replicas, size, dependsOn }, i) => {
    const [role, its] = [run.spec.roles[i], progress.roles[i]];
    const { active = 0, ready = 0 } = run.status?.roles[i]?.slices ?? {};
    const done = role && its && size > 0 ? wholeSlices(role, its.done).size / size : replicas;
    const failed = new Set([...(its?.failed ?? [])].map((index) => Math.floor(index / size))).size;
    // JobSet makes no Jobs for an entry that waits for another, not even suspended ones.
    const suspended = spec.suspend && !hasEnded(run) && !dependsOn?.length ? replicas - done - failed : 0;
    return { name, ready, active, succeeded: done, failed, suspended };
  });
}

function withStartup(status: Status, started: boolean, now: number): Status {
  const progressing = {
    reason: 'InOrderStartupPolicyInProgress',
    message: 'in order startup policy is in progress',
  };
  const completed = {
    reason: 'InOrderStartupPolicyCompleted',
    message: 'in order startup policy has completed',
  };
  const next = withCondition(status, 'StartupPolicyInProgress', !started, progressing, now);
  return withCondition(next, 'StartupPolicyCompleted', started, completed, now);
}

/** In a group, every failure and disruption has restarted the set, except the one that ended it. */
function restartsOf(
  { spec, status }: Run,
  most: number,
): Pick<Status, 'restarts' | 'restartsCountTowardsMax'> {
  if (spec.restartScope !== 'Group' || !status) return { restarts: 0 };
  const { failures, disruptions, excused = 0, failed, recentEndings } = status;
  const fatal = failed > 0 ? recentEndings?.at(-1)?.chargedTo : undefined;
  const counted = failures - excused - Number(fatal === 'failures');
  return {
    restarts: failures + disruptions - Number(fatal !== undefined),
    restartsCountTowardsMax: Math.max(0, Math.min(most, counted)) || undefined,
  };
}

export function statusOf(job: StoredJob<Status>, run: Run, now: number): Status {
  const set = readJobSet(job as StoredJob & Manifest, new Diagnostics());
  if (!set.ok) return job.status ?? {};
  const { suspend = false, failurePolicy, startupPolicy } = set.spec;
  const counts = countsOf(set, run, progressOf(run));
  let status: Status = {
    ...job.status,
    ...restartsOf(run, failurePolicy?.maxRestarts ?? 0),
    replicatedJobsStatus: counts,
  };
  if ((status.restarts ?? 0) > (job.status?.restarts ?? 0))
    status = withCondition(status, RESTARTING, true, whyRestarting(set, run), now, true);
  if (run.status?.phase === 'Succeeded') return ended(status, 'Completed', COMPLETED, now);
  if (run.status?.phase === 'Failed') return ended(status, 'Failed', whyFailed(set, run), now);

  if (suspend) {
    const why = { reason: 'SuspendedJobs', message: 'jobset is suspended' };
    status = withCondition(status, RESTARTING, false, { ...why, reason: 'JobSetSuspended' }, now);
    return withCondition(status, 'Suspended', true, why, now);
  }
  status = withCondition(
    status,
    'Suspended',
    false,
    { reason: 'ResumeJobs', message: 'jobset is resumed' },
    now,
  );
  const allReady = counts.every(
    ({ ready, succeeded }, i) => ready + succeeded >= (set.entries[i]?.replicas ?? 0),
  );
  if (startupPolicy?.startupPolicyOrder === 'InOrder') status = withStartup(status, allReady, now);
  if (!allReady) return status;
  return withCondition(
    status,
    RESTARTING,
    false,
    { reason: 'JobsReady', message: 'all jobs are ready' },
    now,
  );
}

export function milestones(status: Status | undefined): Announcement[] {
  const failed = trueCondition(status, 'Failed', RESTARTING);
  return (status?.conditions ?? []).flatMap((condition) => {
    const { type, reason, message } = condition;
    const isNews = condition.status === 'True' || type === 'Suspended';
    return isNews ? { type: condition === failed ? 'Warning' : 'Normal', reason, message } : [];
  });
}
