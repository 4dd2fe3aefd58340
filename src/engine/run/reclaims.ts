/** How often each index, or the group, has been reclaimed, and so whether it keeps off spot nodes. */
import type { RunSpec } from '../../api/run-spec.ts';
import { plural } from '../../util/text.ts';
import { withHealing, withHealingOnce } from './healing.ts';
import { type Ledger, type Loss, roleLedger, type RoleLedger } from './ledger.ts';
import { isPinnedToSpot } from './quota/spot.ts';
import type { Tally } from './tally.ts';
import type { World } from './world.ts';

/** Where an index's reclaims are counted. A group has one count, kept as that of its first index. */
export function counterOf(
  spec: RunSpec,
  ledger: Ledger,
  role: string,
  index: number,
): { entry: RoleLedger; key: number; reclaims: number; subject: string } {
  const isGroup = ledger.scope === 'Group';
  const entry = roleLedger(ledger, isGroup ? (spec.roles[0]?.name ?? role) : role);
  const key = isGroup ? 0 : index;
  return {
    entry,
    key,
    reclaims: entry.reclaims?.get(key) ?? 0,
    subject: isGroup ? 'The group' : `Index ${index} of ${role}`,
  };
}

export function keepsOffSpot(spec: RunSpec, ledger: Ledger, role: string, index: number): boolean {
  const after = spec.retries.leaveSpotAfter;
  return after ? counterOf(spec, ledger, role, index).reclaims >= after : false;
}

/** For a loss that has been charged, and is to be retried. Changes `ledger`. */
export function countReclaim(spec: RunSpec, ledger: Ledger, tally: Tally, loss: Loss, world: World): Tally {
  const after = spec.retries.leaveSpotAfter;
  if (!after || loss.cause !== 'SpotReclaimed') return tally;
  if (isPinnedToSpot(world)) {
    const message =
      'The job stays on spot nodes after a reclaim, since Kueue has admitted it for those nodes.';
    return withHealingOnce(tally, 'SpotNotLeft', message, world.now);
  }
  const { entry, key, reclaims, subject } = counterOf(spec, ledger, loss.role, loss.index);
  (entry.reclaims ??= new Map()).set(key, reclaims + 1);
  if (reclaims + 1 !== after) return tally;
  const message = `${subject} has lost ${plural(after, 'spot node')} to reclaims, so from now on it keeps off spot nodes.`;
  return withHealing(tally, 'LeftSpot', message, world.now);
}
