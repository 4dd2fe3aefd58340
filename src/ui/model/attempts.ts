/** Verdicts as bars, and as sums. */
import { parseTime } from '../../util/time.ts';
import { type Cause, CAUSE_CATEGORIES } from '../../api/causes.ts';
import type { Note, Verdict } from '../../api/verdict.ts';
import { endOf, type Loss, totalLoss } from '../../verdict/account/losses.ts';
import { type Attempt, isOpen, type Outcome, type Tally } from './shapes.ts';

export interface Judged {
  verdict: Verdict;
  attempt: Attempt;
}

const BY_CATEGORY = new Map<string, Outcome>([
  ['Application', 'failed'],
  ['Configuration', 'failed'],
  ['Disruption', 'disrupted'],
  ['Owner', 'stopped'],
]);

export const outcomeOfCause = (cause: string): Outcome =>
  BY_CATEGORY.get(CAUSE_CATEGORIES[cause as Cause]) ?? 'unknown';

function outcomeOf({ cause, category, collateralOf, startedAt, waiting }: Verdict): Outcome {
  if (waiting) return 'waiting';
  if (cause === 'Completed') return 'succeeded';
  if (cause === 'NotEnded') return startedAt ? 'running' : 'waiting';
  return collateralOf ? 'stopped' : (BY_CATEGORY.get(category) ?? 'unknown');
}

export function roleAndIndexOf({ member = '' }: Verdict): { role: string; index: number } | undefined {
  const [, role = '', index] = /^(?:(.*)\/)?(\d{1,6})$/.exec(member) ?? [];
  return index ? { role, index: Number(index) } : undefined;
}

export function attemptOf(verdict: Verdict, id: string, createdAt: number | undefined): Attempt {
  const { pod, node, cause } = verdict;
  const outcome = outcomeOf(verdict);
  const startedAt = parseTime(verdict.startedAt);
  return {
    id,
    pod,
    node,
    outcome,
    cause,
    createdAt,
    startedAt,
    endedAt: isOpen(outcome) ? undefined : endOf(verdict),
  };
}

/** A group's collapse counts once, as its first cause. */
export function tallyOf(losses: readonly Loss<Verdict>[]): Tally {
  const firsts = losses.flatMap(({ verdict, first }) =>
    first.pod === verdict.pod ? outcomeOf(verdict) : [],
  );
  return {
    endings: losses.length,
    disruptions: firsts.filter((outcome) => outcome === 'disrupted' || outcome === 'unknown').length,
    failures: firsts.filter((outcome) => outcome === 'failed').length,
    ...totalLoss(losses.map(({ verdict }) => verdict)),
  };
}

/** A job's own account also covers the endings whose Incidents have been removed. */
export function withAccount(tally: Tally, account: Note['account']): Tally {
  if (!account) return tally;
  const { lostSeconds: seconds, upTo, goodput } = account;
  return { ...tally, lost: { ...tally.lost, seconds }, upTo, goodput };
}
