/** Verdicts in the light of what their Runs did next. */
import { GROUP } from '../../api/names.ts';
import { memoryAdvice, memoryFlagAdvice } from '../../api/raised-memory.ts';
import type { Verdict } from '../../api/verdict.ts';
import { textAt } from '../../util/json.ts';
import type { Collector } from '../collector.ts';
import { isExcused, isFailure, raisesFor, runStatusFinder } from '../excused.ts';

function memoryRemedy(verdict: Verdict, status: unknown): string | undefined {
  const raises = raisesFor(verdict, status);
  const isShort = raises.some(({ tooLittle }) => tooLittle);
  if (raises.length === 0 || (!isShort && !isExcused(verdict, status))) return undefined;
  const [first, second] = raises;
  // `holdfast run --image` names its only container after its role.
  const isByFlags = verdict.input && first && !second && first.container === first.role;
  const allowMore = `Allow more with retries.memory.max or the annotation ${GROUP}/max-memory, or make the program use less.`;
  const forManifest = [...raises.map((raised) => memoryAdvice(raised)), ...(isShort ? [allowMore] : [])];
  return `Holdfast has raised the memory. ${(isByFlags && memoryFlagAdvice(first)) || forManifest.join(' ')}`;
}

/**
 * For sorted verdicts whose collateral is marked. Marks the excused failures, and moves the bad endings that cannot
 * have failed their Run behind those that can.
 */
export function withHealed(verdicts: readonly Verdict[], collector: Collector): Verdict[] {
  const statusOf = runStatusFinder(collector);
  const byName = new Map(verdicts.map((verdict) => [`${verdict.namespace}/${verdict.pod}`, verdict]));
  return verdicts
    .map((verdict) => {
      if (verdict.category === 'None') return { verdict, rank: 3 };
      const status = statusOf(verdict);
      const root = byName.get(`${verdict.namespace}/${verdict.collateralOf}`) ?? verdict;
      const revised = { ...verdict, remedy: memoryRemedy(verdict, status) ?? verdict.remedy };
      if (isExcused(root, status)) return { verdict: { ...revised, excused: true }, rank: 2 };
      const isBeside = textAt(status, 'reason') === 'FailureLimitExceeded' && !isFailure(root);
      return { verdict: revised, rank: isBeside ? 1 : 0 };
    })
    .sort((a, b) => a.rank - b.rank)
    .map(({ verdict }) => verdict);
}
