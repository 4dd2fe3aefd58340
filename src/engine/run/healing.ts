/** What all healing shares: excusing a failure, and telling the user what was decided. */
import type { HealingKind } from '../../api/healing.ts';
import { oneLine, truncate } from '../../util/text.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import type { Tally } from './tally.ts';
import type { Member } from './world.ts';

/** By kind, so that a flood of one kind does not push out the others. */
const KEPT_OF_A_KIND = 5;
const RETOLD_AFTER = 600_000;
const MAX_MESSAGE = 600;

/** Records a decision in the status. From there it reaches `run`, `status`, `why`, the page, an Event and a metric. */
export function withHealing(
  tally: Tally,
  kind: HealingKind,
  message: string,
  now: number,
  about?: Member,
): Tally {
  const earlier = tally.recentHealing ?? [];
  const dropped = earlier.filter((one) => one.kind === kind).slice(0, 1 - KEPT_OF_A_KIND);
  return {
    ...tally,
    healingByKind: { ...tally.healingByKind, [kind]: (tally.healingByKind?.[kind] ?? 0) + 1 },
    recentHealing: [
      ...earlier.filter((one) => !dropped.includes(one)),
      {
        kind,
        message: tidy(message),
        time: formatTime(now),
        ...(about && { member: `${about.role.name}/${about.index}` }),
      },
    ],
  };
}

/** For a finding that later passes will make again. */
export function withHealingOnce(tally: Tally, kind: HealingKind, message: string, now: number): Tally {
  const told = tally.recentHealing?.filter((one) => one.kind === kind) ?? [];
  // More findings than are kept would push each other out, and so be told anew, at every pass.
  const isCrowded = told.length >= KEPT_OF_A_KIND && now < (parseTime(told[0]?.time) ?? 0) + RETOLD_AFTER;
  return isCrowded || told.some((one) => one.message === tidy(message))
    ? tally
    : withHealing(tally, kind, message, now);
}

const tidy = (message: string): string => truncate(oneLine(message), MAX_MESSAGE);

export interface ChargedFailure {
  role: string;
  index: number;
  pod?: string;
}

/**
 * Excuses failures that were charged earlier, as if each had had `Loss.excused` set: they stay in `status.failures`,
 * but count against no limit and hold up no retry. The caller names each only once. An index that was given up on
 * stays so. Changes `ledger`.
 */
export function excuse(ledger: Ledger, tally: Tally, failures: readonly ChargedFailure[]): Tally {
  if (failures.length === 0) return tally;
  for (const { role, index } of failures) {
    for (const counters of [ledger.group ?? roleLedger(ledger, role).retried.get(index), ledger.backoff])
      if (counters) Object.assign(counters, { failures: Math.max(0, counters.failures - 1), notBefore: 0 });
  }
  const pods = new Set(failures.map(({ pod }) => pod));
  return {
    ...tally,
    excused: Math.min(tally.failures, (tally.excused ?? 0) + failures.length),
    recentEndings: tally.recentEndings?.map((ending) =>
      pods.has(ending.pod) && ending.chargedTo === 'failures' ? { ...ending, excused: true } : ending,
    ),
  };
}
