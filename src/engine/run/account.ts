/** Adds up a Run's useful and lost time. A group's time is kept in the ledger until its attempt is over. */
import { formatTime } from '../../util/time.ts';
import { isExact, type PodTime, podTime, unsavedSeconds } from '../../verdict/account/pod-time.ts';
import type { Ending, PodEvidence } from '../../verdict/evidence.ts';
import { SECOND } from '../../verdict/timing.ts';
import type { GroupLedger, Ledger } from './ledger.ts';
import type { Tally } from './tally.ts';
import type { Member, World } from './world.ts';

/** Past this many different seconds, a member's end is noted as the latest so far. */
const MAX_ENDS = 500;

function plusTime(tally: Tally, useful: number, lost: number, isKnown: boolean): Tally {
  const { usefulSeconds, lostSeconds, maybeSavedSeconds = 0 } = tally;
  return {
    ...tally,
    usefulSeconds: usefulSeconds === undefined ? undefined : usefulSeconds + useful,
    lostSeconds: lostSeconds + lost,
    maybeSavedSeconds: maybeSavedSeconds + (isKnown ? 0 : lost) || undefined,
  };
}

/** The member that saves for a group may do so after the others have ended, so their ends are kept. */
function noteMember(group: GroupLedger, time: PodTime, { checkpoint }: PodEvidence): void {
  const { at = 0, ends = {}, unreadSeconds = group.ranSeconds } = group.saved ?? {};
  group.ranSeconds += time.usefulSeconds + time.lostSeconds;
  if (!checkpoint && !group.saved) return;
  const known = Object.keys(ends).map(Number);
  const second = known.length < MAX_ENDS ? Math.floor(time.until / SECOND) : Math.max(...known);
  group.saved = {
    at: Math.max(at, checkpoint?.at ?? 0),
    ends: { ...ends, [second]: (ends[second] ?? 0) + 1 },
    unreadSeconds,
    isRead: isExact(checkpoint),
  };
}

/** Takes in one pod's ending. Changes `ledger`. */
export function withTime(
  { group }: Ledger,
  tally: Tally,
  { evidence, ending }: { evidence: PodEvidence; ending: Pick<Ending, 'cause' | 'beganAt'> },
  now: number,
): Tally {
  const time = podTime(evidence, ending, now);
  if (!time) return tally;
  if (!group) return plusTime(tally, time.usefulSeconds, time.lostSeconds, isExact(evidence.checkpoint));
  noteMember(group, time, evidence);
  return tally;
}

/** Takes in the attempt of a group that is over. Changes `group`. */
export function withGroupTime(group: GroupLedger, tally: Tally, succeeded = false): Tally {
  const { ranSeconds, saved } = group;
  const sinceSave = Object.entries(saved?.ends ?? {}).reduce(
    (sum, [second, members]) => sum + members * unsavedSeconds(0, Number(second) * SECOND, saved?.at),
    saved?.unreadSeconds ?? ranSeconds,
  );
  const lost = succeeded ? 0 : Math.min(ranSeconds, sinceSave);
  Object.assign(group, { ranSeconds: 0, saved: undefined });
  return plusTime(tally, ranSeconds - lost, lost, saved?.isRead === true);
}

/** Takes in the pods that the end of the Run stops. Changes `ledger`. */
export function withFinalTime(
  ledger: Ledger,
  tally: Tally,
  stopped: Member[],
  succeeded: boolean,
  world: World,
): Tally {
  const ending = { cause: succeeded ? 'Completed' : 'OwnerStopped' } as const;
  const all = stopped.reduce((sum, { pod }) => {
    const evidence = { pod, checkpoint: world.evidenceOf?.(pod).checkpoint };
    return withTime(ledger, sum, { evidence, ending }, world.now);
  }, tally);
  return ledger.group ? withGroupTime(ledger.group, all, succeeded) : all;
}

/** The mean of the running pods' starts. Their time so far follows from it, with no need to save the status again. */
export function runningSince(live: Member[]): string | undefined {
  let [sum, count] = [0, 0];
  for (const { info } of live) {
    if (!info.running || info.workingSince === undefined) continue;
    sum += info.workingSince / SECOND;
    count++;
  }
  return count > 0 ? formatTime(Math.round(sum / count) * SECOND) : undefined;
}
