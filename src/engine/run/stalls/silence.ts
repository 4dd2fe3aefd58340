/**
 * How long a pod, or a group, is known to have shown no progress. Only the waits between two whole reads count, and
 * no clock is read. So an outage, a restart of the operator or a jump of any clock can only put a stall off.
 */
import { type ProgressSpec, STARTUP_FACTOR } from '../../../api/run-progress.ts';

const MINUTE = 60_000;
const READS_PER_STALL = 4;
const LONGEST_WAIT = 5 * MINUTE;
const UNASKED_WAIT = 2 * MINUTE;
/** A silence is unusual once it is this long, and this many times as long as any before it. */
const UNUSUAL = { afterOutput: 10 * MINUTE, withoutOutput: 60 * MINUTE, factor: 5 };
/** So many rounds in a row that prove nothing are worth reporting. */
const BLIND_ROUNDS = 3;

/** One read of each of a subject's logs, or of as many as it took to find progress. */
export interface Round {
  finding: 'Progress' | 'Quiet' | 'Gap' | 'Unreadable';
  /** Since the end of the previous round, in milliseconds. */
  waited: number;
  /** A line matched the pattern, and is known to be from after the last member started. */
  endsStartup?: boolean;
  /** Another index of a packed pod has begun, and gets its own time to start up. */
  startsAnew?: boolean;
  heldBack?: boolean;
}

export interface Silence {
  /** In milliseconds, like the next two. */
  length: number;
  /** The longest earlier silence that progress ended. */
  longest: number;
  watched: number;
  /** What the last round found. */
  finding?: Round['finding'];
  hasProgressed: boolean;
  isStartingUp: boolean;
  heldBack: boolean;
  blindRounds: number;
}

export const UNWATCHED: Readonly<Silence> = {
  length: 0,
  longest: 0,
  watched: 0,
  hasProgressed: false,
  isStartingUp: true,
  heldBack: false,
  blindRounds: 0,
};

export function afterRound(
  before: Silence,
  { finding, waited, endsStartup, startsAnew, heldBack }: Round,
): Silence {
  const next = {
    ...before,
    finding,
    watched: startsAnew ? 0 : before.watched + waited,
    isStartingUp: before.isStartingUp || startsAnew === true,
    blindRounds: before.blindRounds + 1,
  };
  if (finding === 'Unreadable') return next;
  if (finding === 'Gap') return { ...next, length: 0 };
  Object.assign(next, { blindRounds: 0, heldBack: heldBack ?? false });
  if (finding === 'Quiet')
    return before.finding === 'Unreadable' ? next : { ...next, length: before.length + waited };
  const longest = Math.max(before.longest, before.length);
  return {
    ...next,
    length: 0,
    longest,
    hasProgressed: true,
    isStartingUp: next.isStartingUp && !endsStartup,
  };
}

export function waitBetweenRounds({ stallSeconds }: ProgressSpec = {}): number {
  return stallSeconds ? Math.min(LONGEST_WAIT, (stallSeconds * 1000) / READS_PER_STALL) : UNASKED_WAIT;
}

export function isStalled(silence: Silence, { stallSeconds, startupSeconds }: ProgressSpec = {}): boolean {
  if (!stallSeconds || silence.finding !== 'Quiet') return false;
  const startup = (startupSeconds || stallSeconds * STARTUP_FACTOR) * 1000;
  if (silence.isStartingUp && silence.watched < startup) return false;
  // A bar reaches the log in bursts, so its silences are far longer than its steps.
  const leeway = silence.heldBack ? startup + 3 * silence.longest : 0;
  return silence.length >= stallSeconds * 1000 + leeway;
}

export function isUnusual({ length, longest, hasProgressed }: Silence): boolean {
  return (
    length >= Math.max(hasProgressed ? UNUSUAL.afterOutput : UNUSUAL.withoutOutput, longest * UNUSUAL.factor)
  );
}

export const isBlind = ({ blindRounds }: Silence): boolean => blindRounds >= BLIND_ROUNDS;

/** A `stallSeconds` that this subject's earlier silences would have passed with room to spare. */
export function safeStallSeconds({ longest }: Silence): number {
  return Math.ceil(Math.max(UNUSUAL.afterOutput, longest * UNUSUAL.factor) / MINUTE) * 60;
}
