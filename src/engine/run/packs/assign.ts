/**
 * Divides a packed role's indexes among pods. A pack is saved before its pod is made, and is named after its first
 * index. So a repeated create collides, and no later decision can give the same indexes to another pod.
 */
import { isPacked, podsAtOnce } from '../../../api/packs.ts';
import { indexesOf } from '../../../api/run.ts';
import { LIMITS } from '../../../api/limits.ts';
import type { Role, RunSpec } from '../../../api/run-spec.ts';
import { IndexSet } from '../../../util/index-set.ts';
import { isClosed, type Ledger, type RoleLedger, roleLedger } from '../ledger.ts';
import { isAdmitted } from '../role-order.ts';
import type { Member, Start, World } from '../world.ts';

/** A pod takes about this long to start, so less work than that is not worth one of its own. */
const POD_SECONDS = 2;

/** The CRDs of an older release drop `indexesPerPod`, and the packs that exist by then still hold their indexes. */
export const usesPacks = (role: Role, { packs }: RoleLedger): boolean => isPacked(role) || packs.size > 0;

export const mostPods = (role: Role): number =>
  isPacked(role) ? podsAtOnce(role, indexesOf(role).size) : (role.parallelism ?? Infinity);

/** How many pods a role with so many open indexes is sure to have. Those of a packed role do not depend on each other. */
export const leastPods = (role: Role, open: number): number =>
  Math.min(open, role.parallelism ?? Infinity, isPacked(role) ? 1 : Infinity);

/** Only first attempts are packed. A retry has a pod to itself, with its own memory and nodes. */
const isUntried = (entry: RoleLedger, index: number): boolean =>
  !isClosed(entry, index) && !entry.retried.has(index);

/** The indexes of the pack that begins at `first`. */
export function indexesInPack(entry: RoleLedger, wanted: IndexSet, first: number): number[] {
  const [indexes, last] = [[] as number[], entry.packs.get(first) ?? first];
  for (let index = first; index <= last; index++)
    if (wanted.has(index) && isUntried(entry, index)) indexes.push(index);
  return indexes;
}

/** How many retry records the ledger would hold if every pod failed. A pack adds one at most. */
export function recordsNeeded(ledger: Ledger, pods: readonly Pick<Start, 'role' | 'index'>[]): number {
  let records = 0;
  for (const { retried, packs } of ledger.roles.values()) records += retried.size + packs.size;
  for (const { role, index } of pods) {
    const { retried, packs } = roleLedger(ledger, role.name);
    if (!retried.has(index) && !packs.has(index)) records++;
  }
  return records;
}

/** Every ending of a pack's pod closes or retries its first index. The indexes that it did not reach are free again. */
export function dropEndedPacks(ledger: Ledger): void {
  for (const entry of ledger.roles.values())
    for (const first of entry.packs.keys()) if (!isUntried(entry, first)) entry.packs.delete(first);
}

/** Packs shrink as the indexes run out, so that all pods end at about the same time. */
function packSize({ indexesPerPod = 1 }: Role, entry: RoleLedger, free: number, pods: number): number {
  const worthwhile = (entry.indexesPerSecond ?? 0) * POD_SECONDS;
  return Math.min(indexesPerPod, Math.max(Math.ceil(free / pods), worthwhile));
}

/** Returns how many it added. */
function addPacks(role: Role, entry: RoleLedger, most: number): number {
  const wanted = indexesOf(role);
  const pods = podsAtOnce(role, wanted.size);
  const firsts = [...entry.packs.keys()].sort((a, b) => b - a);
  const room = Math.min(most, pods - firsts.filter((first) => wanted.has(first)).length);
  if (room <= 0) return 0;
  const taken = new IndexSet();
  for (const [first, last] of entry.packs) taken.addRange(first, last);
  for (const index of entry.retried.keys()) taken.add(index);
  const free = wanted.minus(entry.succeeded).minus(entry.failed).minus(taken);
  const size = packSize(role, entry, free.size, pods);

  let [added, first, left] = [0, 0, 0];
  for (const index of free) {
    // A pack is stored as a range, so it cannot reach across another.
    for (; (firsts.at(-1) ?? Infinity) < index; firsts.pop()) left = 0;
    // The Run that this one retries may have taken some indexes off spot nodes.
    if (left === 0 || entry.reclaims?.get(index) !== entry.reclaims?.get(first)) {
      if (added === room) break;
      [added, first, left] = [added + 1, index, size];
    }
    entry.packs.set(first, index);
    left--;
  }
  return added;
}

/** Gives each packed role a pack for every pod that it may have. Returns whether there are new ones. */
export function assignPacks(
  spec: RunSpec,
  ledger: Ledger,
  live: Member[],
  { starting = [] }: World,
): boolean {
  let added = 0;
  for (const role of spec.roles) {
    const entry = roleLedger(ledger, role.name);
    if (usesPacks(role, entry) && isAdmitted(ledger, role))
      added += addPacks(role, entry, LIMITS.openIndexes - recordsNeeded(ledger, [...live, ...starting]));
  }
  return added > 0;
}
