/** What users have cancelled. It follows from the spec at each decision, so the ledger needs no record of its own. */
import { ANNOTATIONS } from '../../api/names.ts';
import { packOf } from '../../api/packs.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import { IndexSet, parseRanges } from '../../util/index-set.ts';
import { type Ledger, roleLedger, type Stop } from './ledger.ts';
import { doneIndexes, scopeOf } from './scopes/index.ts';
import type { Count, Member, World } from './world.ts';

/** A list that is out of order passes the CRD. It cancels nothing. */
function requestsFor({ cancelIndexes = [] }: RunSpec, role: Role): { indexes: IndexSet; by?: string }[] {
  return cancelIndexes
    .filter((request) => request.role === role.name && parseRanges(request.indexes))
    .map(({ indexes, by }) => ({ indexes: IndexSet.decode(indexes), by }));
}

export function cancelledIndexes(spec: RunSpec, role: Role): IndexSet {
  const all = new IndexSet();
  for (const { indexes } of requestsFor(spec, role))
    for (const [first, last] of indexes.ranges()) all.addRange(first, last);
  return all.size > 0 ? all.intersect(indexesOf(role)) : all;
}

const heldBy = ({ pod, index }: Member): number[] => packOf(pod) ?? [index];

/** For the verdict on a member that holds a cancelled index. */
export function indexCancellation(spec: RunSpec, member: Member): Stop | undefined {
  const held = heldBy(member);
  const request = requestsFor(spec, member.role).find(({ indexes }) => held.some((one) => indexes.has(one)));
  return request && { stoppedFor: 'IndexCancelled', cancelledBy: request.by };
}

export function runCancellation({ metadata }: Pick<Run, 'metadata'>): Stop {
  return { stoppedFor: 'RunCancelled', cancelledBy: metadata.annotations?.[ANNOTATIONS.cancelledByUser] };
}

/** For the verdict on a pod that is stopped because its Run fails for this reason. */
export function stopAtEnd(run: Pick<Run, 'metadata'>, reason: string | undefined): Stop {
  if (reason === 'Cancelled') return runCancellation(run);
  return { stoppedFor: reason === 'DeadlineExceeded' ? 'RunDeadline' : 'RunFailed' };
}

/**
 * Stops the pods of cancelled indexes, and gives up on each index once it has no pod. Until then the pod's ending is
 * judged like any other, so work that finishes first is kept.
 */
export function cancelIndexes(
  spec: RunSpec,
  ledger: Ledger,
  { live }: Count,
  { starting = [] }: World,
): void {
  for (const role of spec.cancelIndexes ? spec.roles : []) {
    const entry = roleLedger(ledger, role.name);
    const open = cancelledIndexes(spec, role).minus(doneIndexes(ledger, entry)).minus(entry.failed);
    if (open.size === 0) continue;
    const held = new IndexSet();
    for (const start of starting.filter((one) => one.role.name === role.name))
      for (const index of start.pack ?? [start.index]) held.add(index);
    for (const member of live.filter((one) => one.role.name === role.name)) {
      const cancelled = heldBy(member).filter((index) => open.has(index));
      for (const index of cancelled) held.add(index);
      // A pod that someone else is deleting already is that one's doing.
      if (cancelled.length === 0 || member.info.deleting) continue;
      entry.stopping.add(member.index);
      // Without any reason, the stop would cost a disruption if the request were withdrawn meanwhile.
      ledger.stopReason ??= 'Resize';
    }
    for (const index of open.minus(held)) {
      scopeOf(ledger).recordGivenUp(entry, index);
      entry.stopping.delete(index);
    }
  }
}
