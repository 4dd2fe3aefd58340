/** The quota that a Run needs from now on. */
import { podsAtOnce } from '../../../api/packs.ts';
import { indexesOf } from '../../../api/run.ts';
import type { Role, RunSpec } from '../../../api/run-spec.ts';
import { IndexSet } from '../../../util/index-set.ts';
import { type Ledger, roleLedger } from '../ledger.ts';
import { largestMemoryFor, memoryFor, raisesOf } from '../memory-sizes.ts';
import { keepsOffSpot } from '../reclaims.ts';
import { isAdmitted } from '../role-order.ts';
import { openIndexes } from '../scopes/index.ts';
import { interruptedWorkers, isDrained } from '../work-queue.ts';
import type { Member, RoleNeed, Shape } from '../world.ts';

/** No pod waits for another, so one index can wait for more quota while the others go on. */
export function mayHoldIndexesBack({ roles, restartScope, gang, framework }: RunSpec): boolean {
  return roles.length === 1 && restartScope === 'Pod' && !gang && !framework;
}

export function shapeOf(spec: RunSpec, ledger: Ledger, { name }: Role, index = -1): Shape {
  return { memory: memoryFor(spec, ledger, name, index), offSpot: keepsOffSpot(spec, ledger, name, index) };
}

/** The open indexes whose pods differ from the rest of their role's. */
export function unusualIndexes(spec: RunSpec, ledger: Ledger, { name }: Role): IndexSet {
  const { reclaims, succeeded, failed } = roleLedger(ledger, name);
  const indexes = new IndexSet();
  for (const raise of raisesOf(ledger, name))
    for (const index of Object.keys(raise.indexes)) indexes.add(Number(index));
  for (const index of reclaims?.keys() ?? []) if (keepsOffSpot(spec, ledger, name, index)) indexes.add(index);
  return indexes.minus(succeeded).minus(failed);
}

/** `live` are the members that have not finished. */
export function needOf(spec: RunSpec, ledger: Ledger, role: Role, live: Member[]): RoleNeed {
  const own = live.filter((member) => member.role === role);
  const all = indexesOf(role);
  const atOnce = podsAtOnce(role, all.size);
  const open = openIndexes(ledger, role).size;
  const left = isDrained(spec, ledger) ? own.length + interruptedWorkers(role, ledger).size : open;
  // Quota that was returned cannot be taken back, and under the other scopes a restart reopens what is done.
  const count = spec.restartScope === 'Pod' ? Math.min(atOnce, left) : atOnce;
  const ready = own.filter(({ info }) => info.ready && !info.deleting).length + all.size - open;

  // All pods of a pod set count as the largest. So the few that need more wait while others can fill it.
  const unusual = [...unusualIndexes(spec, ledger, role)];
  const usual = shapeOf(spec, ledger, role);
  const largest = {
    memory: largestMemoryFor(spec, ledger, role.name),
    offSpot: usual.offSpot || unusual.some((index) => keepsOffSpot(spec, ledger, role.name, index)),
  };
  return {
    ...(mayHoldIndexesBack(spec) && open - unusual.length >= count ? usual : largest),
    role,
    count,
    busy: own.length,
    ready: !isAdmitted(ledger, role) || ready >= Math.min(atOnce, count + all.size - open),
  };
}
