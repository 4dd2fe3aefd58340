/** Verdicts as bars, and as sums. */
import { parseTime } from '../../util/time.ts';
import type { Verdict } from '../../api/verdict.ts';
import { endOf } from '../../verdict/account/losses.ts';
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

export function outcomeOf({ cause, category, collateralOf, startedAt, waiting }: Verdict): Outcome {
  if (waiting) return 'waiting';
  if (cause === 'Completed') return 'succeeded';
  if (cause === 'NotEnded') return startedAt ? 'running' : 'waiting';
  return collateralOf ? 'stopped' : (BY_CATEGORY.get(category) ?? 'unknown');
}

export function placeOf({ member = '' }: Verdict): { role: string; index: number } | undefined {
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

export function tallyOf(endings: readonly Verdict[]): Tally {
  const lost = { seconds: 0, cpuSeconds: 0, gpuSeconds: 0 };
  const tally = { endings: endings.length, disruptions: 0, failures: 0, lost };
  for (const verdict of endings) {
    const outcome = outcomeOf(verdict);
    if (outcome === 'failed') tally.failures++;
    if (outcome === 'disrupted' || outcome === 'unknown') tally.disruptions++;
    lost.seconds += verdict.lost?.seconds ?? 0;
    lost.cpuSeconds += verdict.lost?.cpuSeconds ?? 0;
    lost.gpuSeconds += verdict.lost?.gpuSeconds ?? 0;
  }
  return tally;
}
