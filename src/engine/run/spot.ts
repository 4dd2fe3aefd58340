/** `retries.leaveSpotAfter`: going back to spot nodes, and carrying a move over to a new Run. */
import { ANNOTATIONS } from '../../api/names.ts';
import type { Run } from '../../api/run.ts';
import { LIMITS } from '../../api/limits.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { attempt } from '../../util/errors.ts';
import { IndexSet } from '../../util/index-set.ts';
import { formatDuration } from '../../util/time.ts';
import { withHealing } from './healing.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { readLedger } from './ledger-codec.ts';
import { waitsOffSpotSince } from './quota/spot.ts';
import { counterOf, keepsOffSpot } from './reclaims.ts';
import { attemptsOf } from './scopes/index.ts';
import { givesUpWaitingAt, isOffSpot, patienceOf, stopUnplaced, unplaced } from './unplaced.ts';
import type { Count, World } from './world.ts';

/** Sends back to spot what finds no other node in time, or may not ask for one. Changes `ledger`. */
export function returnToSpot(spec: RunSpec, ledger: Ledger, count: Count, world: World): Count {
  let { tally, wakeAt } = count;
  const goBack = (role: string, index: number, why: string): void => {
    const { entry, key, subject } = counterOf(spec, ledger, role, index);
    if (!keepsOffSpot(spec, ledger, role, index)) return;
    entry.reclaims?.delete(key);
    tally = withHealing(tally, 'BackToSpot', `${subject} may use spot nodes again. ${why}`, world.now);
  };
  for (const { start, reason, message } of world.refusals ?? []) {
    if (!start?.offSpot || (reason !== 'AdmissionRefused' && reason !== 'InvalidTemplate')) continue;
    const isCurrent =
      attemptsOf(ledger, roleLedger(ledger, start.role.name), start.index).attempt === start.attempt;
    // A webhook that is down has refused nothing, and a LimitRange's refusal is about the size.
    if (isCurrent && !/failed calling webhook|usage per/.test(message))
      goBack(start.role.name, start.index, message);
  }
  for (const member of unplaced(count.live).filter(isOffSpot)) {
    const dueAt = givesUpWaitingAt(spec, member);
    if (world.now < dueAt) wakeAt = Math.min(wakeAt, dueAt);
    else
      goBack(
        member.role.name,
        member.index,
        `No other node took pod ${member.pod.metadata.name} within ${formatDuration(patienceOf(spec))}.`,
      );
    if (!keepsOffSpot(spec, ledger, member.role.name, member.index)) stopUnplaced(ledger, member);
  }
  const quotaDueAt = (waitsOffSpotSince(world) ?? Infinity) + patienceOf(spec);
  const noQuota = `Kueue found no quota on other nodes within ${formatDuration(patienceOf(spec))}.`;
  if (world.now < quotaDueAt) wakeAt = Math.min(wakeAt, quotaDueAt);
  else
    for (const [role, { reclaims }] of ledger.roles)
      for (const index of reclaims?.keys() ?? []) goBack(role, index, noQuota);
  forgetClosed(ledger);
  return { ...count, tally, wakeAt };
}

/** Failed indexes are remembered for `holdfast retry`, as long as there is room. */
function forgetClosed(ledger: Ledger): void {
  const entries = [...ledger.roles.values()];
  const isFull = entries.reduce((sum, { reclaims }) => sum + (reclaims?.size ?? 0), 0) > LIMITS.openIndexes;
  for (const { reclaims, succeeded, failed } of entries)
    for (const index of reclaims?.keys() ?? [])
      if (succeeded.has(index) || (isFull && failed.has(index))) reclaims?.delete(index);
}

/** What has left spot, as `role=1,3-5 …`, for the Run that retries this one. */
export function leftSpotIn(run: Run): string | undefined {
  const ledger = readLedger(run);
  const after = ledger.leaveSpotAfter;
  const lists = [...ledger.roles].flatMap(([role, { reclaims = [] }]) => {
    const indexes = new IndexSet();
    for (const [index, times] of reclaims) if (after && times >= after) indexes.add(index);
    return indexes.size > 0 ? `${role}=${indexes.toString()}` : [];
  });
  return lists.join(' ') || undefined;
}

/** A new Run takes over what the Run that it retries had learned. Changes `ledger`. */
export function inheritReclaims({ metadata, spec, status }: Run, ledger: Ledger): void {
  const after = spec.retries.leaveSpotAfter;
  ledger.leaveSpotAfter = after || undefined;
  if (status || !after) return;
  let room: number = LIMITS.openIndexes;
  for (const list of metadata.annotations?.[ANNOTATIONS.leftSpot]?.split(' ') ?? []) {
    const [name, indexes] = list.split('=');
    const role = spec.roles.find((one) => one.name === name);
    if (!role) continue;
    for (const index of attempt(() => IndexSet.decode(indexes)) ?? [])
      if (room-- > 0) (roleLedger(ledger, role.name).reclaims ??= new Map()).set(index, after);
  }
}
