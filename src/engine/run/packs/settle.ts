/** The ending of a packed pod, as the successes that it reported and the ending of one index. */
import { budgetOf, type Cause } from '../../../api/causes.ts';
import type { Pod } from '../../../api/kubernetes.ts';
import { loopContainer } from '../../../api/pack-rules.ts';
import { packOf } from '../../../api/packs.ts';
import { LIMITS } from '../../../api/limits.ts';
import type { RunSpec } from '../../../api/run-spec.ts';
import { packReportOf } from '../../../verdict/packed-pod.ts';
import { neverStarted } from '../../../verdict/rules/start-errors.ts';
import { isClosed, type Ledger, type Loss, type RoleLedger } from '../ledger.ts';
import type { Member } from '../world.ts';
import { recordsNeeded } from './assign.ts';

/** Limits that are on the pod, so that the earlier indexes used some of them up. */
const SHARED_LIMITS: Cause[] = ['DeadlineExceeded', 'StorageLimit'];
/** The loop's clock has no finer step than this, in seconds. */
const TICK = 0.01;

const isLaterIn = ({ packs }: RoleLedger, first: number, index: number): boolean =>
  index > first && index <= (packs.get(first) ?? first);

/** Records what an ended pod had finished, and returns the member whose ending is still to be counted. */
export function keepFinished(ledger: Ledger, member: Member): Member {
  const { pod, entry, index: first } = member;
  const report = packReportOf(pod);
  // A pod's user can edit its annotation, so the ledger says how far the pack goes.
  const isWithinPack =
    report && [...report.succeeded.slice(1), report.index].every((index) => isLaterIn(entry, first, index));
  if (!isWithinPack) return member;
  for (const index of report.succeeded)
    if (!isClosed(entry, index) && !entry.retried.has(index)) entry.succeeded.add(index);
  for (const marks of [entry.stopping, entry.stalled]) {
    if (marks.has(first)) marks.add(report.index);
    marks.delete(first);
  }
  entry.indexesPerSecond = Math.floor(report.succeeded.length / Math.max(TICK, report.keptSeconds));
  ledger.backoff = undefined;
  return { ...member, index: report.index };
}

/** Its loop ran and left no report, as when a program replaced the termination message and was then killed. */
function isUnreported({ pod, role }: Pick<Member, 'pod' | 'role'>): boolean {
  const { state, lastState } =
    pod.status?.containerStatuses?.find(({ name }) => name === loopContainer(role)?.name) ?? {};
  const exit = state?.terminated;
  const ran = state?.running ?? lastState?.terminated ?? (exit?.startedAt && !neverStarted(exit.reason));
  return Boolean(ran) && !packReportOf(pod);
}

export const finishedSome = (pod: Pod): boolean => Boolean(packReportOf(pod)?.succeeded.length);

/** Whether a failure may not be that of the index which it would be charged to. That index then runs alone, for free. */
export function isBlameless({ progress }: RunSpec, member: Member, { cause, ranSeconds }: Loss): boolean {
  if (budgetOf(cause) !== 'failures' || !packOf(member.pod)) return false;
  if (!finishedSome(member.pod)) return isUnreported(member);
  // The silent index finished just before the stop. Times are in whole seconds.
  if (cause === 'Stalled') return ranSeconds + 2 < (progress?.stallSeconds ?? 0);
  return SHARED_LIMITS.includes(cause);
}

/** Halves the rest of a pack that failed without saying where, so that a few more pods find the index. */
export function halveUnreported(ledger: Ledger, member: Member): void {
  const { pod, entry, index: first } = member;
  if (!isUnreported(member) || recordsNeeded(ledger, []) > LIMITS.openIndexes / 2) return;
  const rest = (packOf(pod) ?? []).filter((index) => isLaterIn(entry, first, index));
  const middle = Math.ceil(rest.length / 2);
  for (const [low, ...others] of [rest.slice(0, middle), rest.slice(middle)])
    if (low !== undefined) entry.packs.set(low, others.at(-1) ?? low);
}
