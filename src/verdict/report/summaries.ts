/** The first sentence of a report. */
import type { Verdict } from '../../api/verdict.ts';
import { plural } from '../../util/text.ts';
import { endCondition, isSuccess, isSuspended } from '../workloads.ts';
import { badEndings, countByCause, type JobRecord, listed, lostCompute } from './job-notes.ts';

function hasFailed({ history }: JobRecord): boolean {
  const end = endCondition(history?.object);
  return end !== undefined && !isSuccess(end);
}

function stateOf(job: JobRecord): string | undefined {
  const { history } = job;
  const end = endCondition(history?.object);
  if (hasFailed(job)) return end?.reason ? `failed (${end.reason})` : 'failed';
  if (end) return 'succeeded';
  if (history?.gone) return 'was deleted';
  if (isSuspended(history?.object)) return 'is suspended';
  return history?.object.metadata.uid ? 'has not ended' : undefined;
}

function subjectOf(job: JobRecord, isQualified: boolean): string {
  const name = isQualified && job.namespace ? `${job.namespace}/${job.name}` : job.name;
  return [job.kind, name, stateOf(job)].filter(Boolean).join(' ');
}

function cannotStart(verdicts: readonly Verdict[]): string | undefined {
  const { length } = verdicts.filter(({ waiting }) => waiting);
  return length > 0 ? `${plural(length, 'pod')} cannot start.` : undefined;
}

function causeClause(bad: readonly Verdict[]): string {
  const first = bad.find(({ excused }) => !excused);
  const { length } = bad.filter(({ excused, collateralOf }) => excused && !collateralOf);
  const excuses = length > 0 ? `. Holdfast excused ${plural(length, 'failure')}` : '';
  if (!first) return excuses;
  return `${excuses}, and the first cause${excuses && ' of the rest'} is ${first.cause}, in ${first.pod}${first.input ? `, on the input ${first.input}` : ''}`;
}

export function jobSummary(job: JobRecord, isQualified: boolean): string {
  const bad = badEndings(job.verdicts);
  const counted = bad.filter(({ excused }) => !excused);
  const subject = subjectOf(job, isQualified);
  const wasCancelled = endCondition(job.history?.object)?.reason === 'Cancelled';
  if (hasFailed(job) && counted.length > 0 && counted.every(({ cause }) => cause === 'OwnerStopped'))
    return `${subject}, and ${plural(counted.length, 'pod was', 'pods were')} stopped.${wasCancelled ? '' : ' No pod shows why it failed.'}`;
  if (bad.length > 0)
    return `${subject}: ${plural(bad.length, 'pod')} ended badly${causeClause(bad)}.${bad.length > 1 ? lostCompute(bad) : ''}`;
  if (hasFailed(job)) return `${subject}, and no pod is at hand to say more.`;
  return `${subject}: ${cannotStart(job.verdicts) ?? 'no pod of it is known to have ended badly.'}`;
}

export function overallSummary(verdicts: readonly Verdict[], jobs: readonly JobRecord[]): string {
  const bad = badEndings(verdicts);
  if (bad.length > 0) return `${plural(bad.length, 'pod')} ended badly: ${countByCause(bad)}.`;
  const failed = jobs.filter(hasFailed).map((job) => subjectOf(job, true));
  if (failed.length > 0) return `${listed(failed)}, and no pod is at hand to say more.`;
  return cannotStart(verdicts) ?? 'No pod is known to have ended badly.';
}
