/** Findings about a whole job. */
import { formatCount, plural, someOf, truncate } from '../../util/text.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { healingIn } from '../../api/healing.ts';
import { queueOf } from '../../api/kueue.ts';
import type { Note, Verdict } from '../../api/verdict.ts';
import { totalLoss } from '../account/losses.ts';
import { type Clue, wordsOf } from '../clues.ts';
import type { WorkloadHistory } from '../collector.ts';
import type { Workload } from '../evidence.ts';
import { kueueRemedy } from '../rules/owner-stop.ts';
import { KEEP_FAILED_PODS } from '../rules/unseen.ts';
import { isBefore } from '../timing.ts';
import {
  endCondition,
  isSuccess,
  isSuspended,
  restartsInPlace,
  statusCount,
  trueConditions,
} from '../workloads.ts';
import { groupBy } from '../../util/grouping.ts';
import { auditQueries } from './next-steps.ts';
import { KEDA_REMEDY, KUEUE_REMEDY } from './remedy.ts';
import { nonEmptyAt } from '../../util/json.ts';

export interface JobRecord {
  kind: string;
  name: string;
  namespace?: string;
  history?: WorkloadHistory;
  /** The Run that does its work, if it is adopted. */
  run?: Workload;
  /** Sorted with the first cause at the front. */
  verdicts: readonly Verdict[];
  clues: readonly Clue[];
}

type Finding = Omit<Note, 'object' | 'namespace'>;

const MAX_LISTED = 8;

export const listed = (names: readonly string[]): string => someOf(names, MAX_LISTED);

export function badEndings(verdicts: readonly Verdict[]): Verdict[] {
  return verdicts.filter(({ category, waiting }) => category !== 'None' && !waiting);
}

/** `3 ScaleDown, 1 Error`. */
export function countByCause(verdicts: readonly Verdict[]): string {
  return [...groupBy(verdicts, ({ cause, collateralOf }) => (collateralOf ? 'collateral' : cause))]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([cause, { length }]) => `${formatCount(length)} ${cause}`)
    .join(', ');
}

export function lostCompute(bad: readonly Verdict[]): string {
  const { lost, upTo } = totalLoss(bad);
  const [cpu, gpu] = [lost.cpuSeconds, lost.gpuSeconds].map((seconds) =>
    (seconds / 3600).toLocaleString('en-US', { maximumFractionDigits: 2 }),
  );
  return cpu === '0' && gpu === '0'
    ? ''
    : ` Lost: ${upTo ? 'up to ' : ''}${cpu} CPU-hours and ${gpu} GPU-hours.`;
}

function endings({ verdicts }: JobRecord): Finding | undefined {
  const bad = badEndings(verdicts);
  if (bad.length === 0) return undefined;
  return { type: 'Endings', message: `Bad endings by cause: ${countByCause(bad)}.${lostCompute(bad)}` };
}

const ADVICE_ON_FAILURE: [RegExp, string][] = [
  [/deadline/i, 'Raise its deadline, or split the work.'],
  [/backoff/i, "Look for its pods' output where your cluster keeps logs."],
];

/** A job's own account of its failure, where no pod's can be had. */
function failedUnexplained({ history, verdicts }: JobRecord): Finding | undefined {
  const end = endCondition(history?.object);
  const isExplained = badEndings(verdicts).some(({ cause }) => cause !== 'OwnerStopped');
  if (!end || isSuccess(end) || isExplained) return undefined;
  const [, advice = ''] = ADVICE_ON_FAILURE.find(([pattern]) => pattern.test(end.reason)) ?? [];
  const said = truncate(end.message || end.reason || end.type, 500).replace(/\.?\s*$/, '.');
  const deletesPods = /backoff/i.test(end.reason) && restartsInPlace(history?.object) ? KEEP_FAILED_PODS : '';
  return {
    type: 'JobFailed',
    message: [`Its status says: ${said}`, advice, deletesPods].filter(Boolean).join(' '),
  };
}

/** Pods that the built-in Job counted as failed, and that have left no trace. */
function untraced({ kind, history, run, verdicts }: JobRecord): Finding | undefined {
  const job = history?.object;
  const known = badEndings(verdicts).length;
  const missing = job && kind === 'Job' && !run ? statusCount(job, 'failed') - known : 0;
  const end = endCondition(job);
  if (missing <= 0 || (known === 0 && end && !isSuccess(end))) return undefined;
  const message = `Its status counts ${plural(missing, known > 0 ? 'more failed pod' : 'failed pod')}, of which too little is left to say why.`;
  return { type: 'Untraced', message };
}

function ranAgain({ verdicts }: JobRecord): Finding | undefined {
  const repeated = [
    ...groupBy(verdicts, ({ member, pod, owners }) => `${owners[0]?.uid} ${member ?? pod}`).values(),
  ].flatMap((tries) => {
    const success = tries.find(({ cause }) => cause === 'Completed');
    const again = tries.some(
      (other) => other !== success && isBefore(parseTime(success?.beganAt), parseTime(other.startedAt)),
    );
    return success && again ? [success.member ?? success.pod] : [];
  });
  if (repeated.length === 0) return undefined;
  const message = `${plural(repeated.length, 'index', 'indexes')} ran again after succeeding: ${listed(repeated)}. Its controller counts only the pods that still exist, and finished pods vanish with their node. A Run keeps its successes.`;
  return { type: 'RanAgain', message };
}

function countFell({ history }: JobRecord): Finding | undefined {
  const { peak, fellTo } = history?.succeeded ?? {};
  return fellTo === undefined
    ? undefined
    : { type: 'SuccessesFell', message: `Its count of successes fell from ${peak} to ${fellTo}.` };
}

function noEndTime({ history, kind }: JobRecord): Finding | undefined {
  const workload = history?.object;
  const end = endCondition(workload);
  // The built-in Job has that time only on success, and Volcano's, JobSet, Trainer's and Ray's never do.
  const shouldHaveOne = /^(?!Train|Ray).+Job$/.test(kind);
  if (!end || !shouldHaveOne || nonEmptyAt(workload?.status, 'completionTime')) return undefined;
  const when = end.at === undefined ? '' : ` at ${formatTime(end.at)}`;
  return {
    type: 'NoEndTime',
    message: `It ended${when} but has no completionTime, so a TTL will never clean it up.`,
  };
}

function falseSuccess({ history, verdicts }: JobRecord): Finding | undefined {
  const stopped = badEndings(verdicts).filter(({ exitCode }) => exitCode === 0);
  const { kind } = history?.object ?? {};
  const succeeded = isSuccess(endCondition(history?.object));
  if (!succeeded || kind === 'Run' || stopped.length === 0) return undefined;
  const message = `It counts as a success, but its work may be unfinished: ${listed(stopped.map(({ pod }) => pod))} exited 0 on being told to stop.`;
  return { type: 'FalseSuccess', message };
}

const KUEUE_WAITS = new Set<string | undefined>(['Queued', 'WorkloadInactive']);

function waitingFor({ history, run, verdicts, clues }: JobRecord): string | undefined {
  const job = history?.object;
  const [ofJob, ofRun] = [job, run].map((one) => trueConditions(one).find(({ type }) => type === 'Waiting'));
  // An adopted job's Run says why it waits. Of a suspension it knows more than the job only if that is Kueue's.
  const runKnows = run && (!isSuspended(job) || KUEUE_WAITS.has(ofRun?.reason));
  const condition = runKnows ? ofRun : ofJob;
  if (condition) return condition.message || condition.reason;
  if (job && isSuspended(job)) {
    const queue = queueOf(job.metadata);
    return queue ? `Kueue has not admitted it from the queue ${queue}.` : 'It is suspended.';
  }
  if (run) return undefined;
  const held = verdicts.filter(
    ({ cause, startedAt, category }) => !startedAt && (cause === 'NotEnded' || category === 'Configuration'),
  );
  if (held[0] && history)
    return `${plural(held.length, 'pod has', 'pods have')} not started. ${held[0].pod}: ${held[0].summary}`;
  const refusal = clues.findLast(({ kind }) => kind === 'createFailed');
  const refusedAt = refusal?.lastAt ?? refusal?.at;
  return verdicts.some(({ startedAt }) => isBefore(refusedAt, parseTime(startedAt)))
    ? undefined
    : refusal?.text;
}

function waiting(job: JobRecord): Finding | undefined {
  const reason = endCondition(job.history?.object) || job.history?.gone ? undefined : waitingFor(job);
  return reason ? { type: 'Waiting', message: `It is waiting. ${truncate(reason, 500)}` } : undefined;
}

/** Kueue's Event is all that is left of a stop whose pods have left no trace. */
function stoppedByKueue({ history, clues, verdicts }: JobRecord): Finding | undefined {
  const clue = clues.findLast(({ kind, by }) => kind === 'suspended' && by === 'Kueue');
  if (!clue || badEndings(verdicts).length > 0 || endCondition(history?.object)) return undefined;
  const words = truncate(wordsOf(clue).replace('Stopped: ', ''), 500).replace(/\.?$/, '.');
  return { type: 'Stopped', message: `Kueue stopped it: ${words} ${kueueRemedy(clue) ?? KUEUE_REMEDY}` };
}

function countedAsFailed({ clues, verdicts }: JobRecord): Finding | undefined {
  const isCounted = clues.some(({ kind }) => kind === 'countedAsFailed');
  if (!isCounted || !verdicts.some(({ category }) => category === 'Disruption')) return undefined;
  const message =
    'The Kubeflow operator counts a pod that is being deleted as failed, but restarts only pods in phase Failed, so one deletion can fail the job with its retries unused.';
  return { type: 'CountedAsFailed', message };
}

function rollouts({ clues, name, namespace }: JobRecord): Finding | undefined {
  const found = clues.filter(({ kind }) => kind === 'rollout');
  if (found.length === 0) return undefined;
  const times = new Set(found.flatMap(({ at }) => (at === undefined ? [] : formatTime(at))));
  const message = `KEDA deleted its Jobs, running or not, in a rollout at ${listed([...times])}. Their pods' annotations do not prevent that. ${KEDA_REMEDY}`;
  const nextSteps = auditQueries('scaledjobs', name, namespace).map((step) => ({
    ...step,
    description: `${step.description}, for who edited it`,
  }));
  return { type: 'Rollout', message, nextSteps };
}

function healing({ history, run }: JobRecord): Finding[] {
  return healingIn((run ?? history?.object)?.status).map((decision) => ({ type: 'Healing', ...decision }));
}

const FINDERS = [
  endings,
  failedUnexplained,
  untraced,
  ranAgain,
  countFell,
  falseSuccess,
  noEndTime,
  countedAsFailed,
  rollouts,
  stoppedByKueue,
  waiting,
  healing,
];

export function jobNotes(job: JobRecord): Note[] {
  const about = { object: `${job.kind}/${job.name}`, namespace: job.namespace };
  return FINDERS.flatMap((find) => find(job) ?? []).map(({ type, ...rest }) => ({ type, ...about, ...rest }));
}
