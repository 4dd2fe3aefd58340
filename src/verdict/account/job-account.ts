/** One job's useful and lost time, its goodput, and how often it should checkpoint. */
import { budgetOf, type Cause } from '../../api/causes.ts';
import type { RunStatus } from '../../api/run-status.ts';
import type { Verdict } from '../../api/verdict.ts';
import { listAt, numberAt } from '../../util/json.ts';
import { formatDuration, parseTime } from '../../util/time.ts';
import { SECOND } from '../timing.ts';
import { goodput } from './amounts.ts';
import { endOf, lossesOf, totalLoss } from './losses.ts';

export interface CheckpointInterval {
  everySeconds: number;
  /** How long a pod runs between two interruptions, on average. */
  betweenSeconds: number;
  /** How long one save is taken to last. */
  saveSeconds: number;
}

export interface JobAccount {
  /** With the time of the pods that still run. Absent if it was not counted from the start. */
  usefulSeconds?: number;
  lostSeconds: number;
  /** Some of the lost time may have been saved unseen. */
  upTo: boolean;
  goodput?: number;
  checkpoint?: CheckpointInterval;
}

/** A single interruption gives no rate. */
export const FEWEST_INTERRUPTIONS = 2;
/** Holdfast cannot see how long a save takes. It names the longest of these that leaves most of the time for work. */
const SAVE_SECONDS = [60, 10, 1];
const LEAST_SAVES_BETWEEN = 50;

/** Young's rule: the square root of twice the time of a save, multiplied by the time between interruptions. */
export function checkpointInterval(podSeconds: number, interruptedPods: number): CheckpointInterval {
  const betweenSeconds = Math.round(podSeconds / interruptedPods);
  const saveSeconds = SAVE_SECONDS.find((save) => save * LEAST_SAVES_BETWEEN <= betweenSeconds) ?? 1;
  const exact = Math.sqrt(2 * saveSeconds * betweenSeconds);
  const everySeconds = exact < 120 ? Math.round(exact) : Math.round(exact / 60) * 60;
  return { everySeconds, betweenSeconds, saveSeconds };
}

interface Counts {
  interruptions: number;
  /** A group's interruption counts once for each member. */
  interruptedPods: number;
  pods: number;
}

function completed(account: JobAccount, { interruptions, interruptedPods, pods }: Counts): JobAccount {
  const { usefulSeconds, lostSeconds } = account;
  if (usefulSeconds === undefined) return account;
  const total = usefulSeconds + lostSeconds;
  const interval =
    interruptions >= FEWEST_INTERRUPTIONS && lostSeconds > 0
      ? checkpointInterval(total, interruptedPods)
      : undefined;
  // A pod that is over before its first checkpoint gains nothing from them.
  const checkpoint = interval && interval.everySeconds < total / pods ? interval : undefined;
  return { ...account, goodput: goodput(usefulSeconds, lostSeconds), checkpoint };
}

export function accountOfRun(
  { spec, status }: { spec?: { restartScope?: unknown; roles?: unknown }; status?: Partial<RunStatus> },
  now: number,
): JobAccount | undefined {
  if (status?.lostSeconds === undefined) return undefined;
  const { lostSeconds, usefulSeconds, maybeSavedSeconds = 0, runningSince } = status;
  const { running = 0, total = 1, succeeded = 0, failures = 0, disruptions = 0 } = status;
  const underWay = Math.round((running * Math.max(0, now - (parseTime(runningSince) ?? now))) / SECOND);
  // The total leaves out members that do not decide the outcome, such as a launcher's workers.
  const replicas = listAt(spec, 'roles').reduce<number>(
    (sum, role) => sum + (numberAt(role, 'replicas') ?? 1),
    0,
  );
  const members = spec?.restartScope === 'Group' ? replicas || total : 1;
  return completed(
    {
      usefulSeconds: usefulSeconds === undefined ? undefined : usefulSeconds + underWay,
      lostSeconds,
      upTo: (usefulSeconds === undefined ? lostSeconds : maybeSavedSeconds) > 0,
    },
    {
      interruptions: disruptions,
      interruptedPods: disruptions * members,
      pods: (failures + disruptions) * members + succeeded + running,
    },
  );
}

/** For a job that has no Run. The time of a pod that succeeded and is gone is not known. */
export function accountOfVerdicts(verdicts: readonly Verdict[], now: number): JobAccount {
  const { lost, upTo } = totalLoss(verdicts);
  let ran = 0;
  for (const verdict of verdicts) {
    const until = verdict.cause === 'NotEnded' ? now : (endOf(verdict) ?? 0);
    ran += Math.max(0, until - (parseTime(verdict.startedAt) ?? Infinity)) / SECOND;
  }
  const interrupted = lossesOf(verdicts).filter(
    ({ first }) => budgetOf(first.cause as Cause) === 'disruptions',
  );
  const interruptions = interrupted.filter(({ first, verdict }) => first.pod === verdict.pod).length;
  return completed(
    { usefulSeconds: Math.max(0, Math.round(ran) - lost.seconds), lostSeconds: lost.seconds, upTo },
    { interruptions, interruptedPods: interrupted.length, pods: verdicts.length },
  );
}

const duration = (seconds: number): string => formatDuration(seconds * SECOND);

export function lostWords({ lostSeconds, upTo }: Pick<JobAccount, 'lostSeconds' | 'upTo'>): string {
  return `${upTo ? 'up to ' : ''}${duration(lostSeconds)}`;
}

export function checkpointAdvice({ checkpoint }: Pick<JobAccount, 'checkpoint'>): string | undefined {
  if (!checkpoint) return undefined;
  const { everySeconds, betweenSeconds, saveSeconds } = checkpoint;
  return `A pod is interrupted every ${duration(betweenSeconds)} on average. If a save takes ${duration(saveSeconds)}, checkpoint about every ${duration(everySeconds)}.`;
}
