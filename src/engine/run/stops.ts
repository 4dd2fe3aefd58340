/** Which running pods the Run itself wants stopped. */
import type { Role, RunSpec } from '../../api/run-spec.ts';
import type { Ledger, StopReason } from './ledger.ts';
import { isRestarting } from './scopes/index.ts';
import { isDrained } from './work-queue.ts';
import type { Member } from './world.ts';

/**
 * Notes the pods to stop before they are deleted, so that their endings are known to be the Run's own doing
 * after a crash or a quick resume. A pod that someone else is already deleting is left out. Returns when to look
 * again.
 */
export function markStops(spec: RunSpec, ledger: Ledger, live: Member[], now: number): number {
  const unasked = live.filter(({ info, entry, index }) => !info.deleting && !entry.stopping.has(index));
  const reason = reasonToStop(spec, ledger);
  const { stopsAt = 0 } = ledger.group ?? {};
  if (reason === 'GroupRestart' && now < stopsAt) return stopsAt;
  // A drained work queue starts no new workers, so nobody would finish the stopped ones' items.
  if (reason === 'Resize' && isDrained(spec, ledger)) return Infinity;
  const unwanted =
    reason === 'Resize'
      ? spec.roles.flatMap((role) => surplus(role, unasked))
      : unasked.filter(({ entry }) => reason !== 'GroupRestart' || isRestarting(ledger, entry));
  for (const { entry, index } of unwanted) entry.stopping.add(index);
  if (unwanted.length > 0) ledger.stopReason = reason;
  return Infinity;
}

function reasonToStop(spec: RunSpec, ledger: Ledger): StopReason {
  if (spec.suspend) return 'Suspension';
  if (ledger.gang?.releasing) return 'GangIncomplete';
  return isRestarting(ledger) ? 'GroupRestart' : 'Resize';
}

/** Members beyond the role's size, then those beyond its parallelism that have least to lose. */
function surplus(role: Role, live: Member[]): Member[] {
  const members = live.filter((member) => member.role === role);
  const isScaledDown = ({ info }: Member): boolean => info.lastIndex >= role.replicas;
  const scaledDown = members.filter(isScaledDown);
  const excess = members.length - scaledDown.length - (role.parallelism ?? Infinity);
  if (excess <= 0) return scaledDown;
  // A pod that has not started sorts as later than any date.
  const startOf = ({ pod }: Member): string =>
    pod.status?.phase === 'Running' ? (pod.status.startTime ?? '') : '9';
  const newestFirst = members
    .filter((member) => !isScaledDown(member))
    .toSorted((a, b) => startOf(b).localeCompare(startOf(a)) || b.index - a.index);
  return [...scaledDown, ...newestFirst.slice(0, excess)];
}
