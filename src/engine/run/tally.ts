import type { Budget } from '../../api/causes.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { formatTime } from '../../util/time.ts';
import type { Loss } from './ledger.ts';

const RECENT_ENDINGS = 10;

/** The run-wide counters. They live in the status itself, where users read them. */
export type Tally = Pick<
  RunStatus,
  | 'failures'
  | 'excused'
  | 'disruptions'
  | 'failuresByCause'
  | 'disruptionsByCause'
  | 'lostSeconds'
  | 'maybeSavedSeconds'
  | 'usefulSeconds'
  | 'recentEndings'
  | 'healingByKind'
  | 'recentHealing'
>;

export function tallyOf(status: RunStatus | undefined): Tally {
  return {
    failures: status?.failures ?? 0,
    excused: status?.excused,
    disruptions: status?.disruptions ?? 0,
    failuresByCause: status?.failuresByCause,
    disruptionsByCause: status?.disruptionsByCause,
    lostSeconds: status?.lostSeconds ?? 0,
    maybeSavedSeconds: status?.maybeSavedSeconds,
    // An earlier release did not count it, and a part of it would give a false goodput.
    usefulSeconds: status?.usefulSeconds ?? (status?.succeeded || status?.lostSeconds ? undefined : 0),
    recentEndings: status?.recentEndings,
    healingByKind: status?.healingByKind,
    recentHealing: status?.recentHealing,
  };
}

/** From `role/index`, as an ending and a verdict have it. What an earlier release stored has none, and gives NaN. */
export function splitMember(member = ''): [role: string, index: number] {
  const [role = '', index] = member.split('/');
  return [role, Number(index)];
}

type RecentEnding = NonNullable<Tally['recentEndings']>[number];

/** `isDone` passes over the indexes that have succeeded since. */
export function lastFailureIn(
  tally: Tally | undefined,
  isDone: (role: string, index: number) => boolean = () => false,
): RecentEnding | undefined {
  return tally?.recentEndings?.findLast(
    ({ chargedTo, excused, member }) =>
      chargedTo === 'failures' && !excused && !isDone(...splitMember(member)),
  );
}

/** The last failure stays however many disruptions follow it, since the Run may yet fail for it. */
function recentWith(tally: Tally, ending: RecentEnding): RecentEnding[] {
  const all = [...(tally.recentEndings ?? []), ending];
  if (all.length <= RECENT_ENDINGS) return all;
  return all.toSpliced(all[0] === lastFailureIn({ ...tally, recentEndings: all }) ? 1 : 0, 1);
}

export function withLoss(
  tally: Tally,
  loss: Loss,
  charged: { budget?: Budget; excused?: boolean },
  now: number,
): Tally {
  const { budget: chargedTo, excused } = charged;
  if (!chargedTo) return tally;
  const { pod, node, cause, summary: message } = loss;
  const byCause = tally[`${chargedTo}ByCause`];
  return {
    ...tally,
    [chargedTo]: tally[chargedTo] + 1,
    [`${chargedTo}ByCause`]: { ...byCause, [cause]: (byCause?.[cause] ?? 0) + 1 },
    ...(excused && { excused: (tally.excused ?? 0) + 1 }),
    recentEndings: recentWith(tally, {
      pod,
      member: `${loss.role}/${loss.index}`,
      node,
      cause,
      chargedTo,
      excused,
      message,
      time: formatTime(now),
    }),
  };
}
