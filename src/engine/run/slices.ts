/** A role's slices: runs of `members.sliceSize` indexes, which are counted as a JobSet counts its Jobs. */
import { placeInSlice } from '../../api/run-peers.ts';
import type { Role } from '../../api/run-spec.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { groupBy } from '../../util/grouping.ts';
import { IndexSet } from '../../util/index-set.ts';
import type { Member } from './world.ts';

/** The indexes of the slices that are wholly within `indexes`. */
export function wholeSlices({ members }: Role, indexes: IndexSet): IndexSet {
  const size = members?.sliceSize;
  const whole = new IndexSet();
  if (!size) return whole;
  for (const [first, last] of indexes.ranges()) {
    const [from, to] = [Math.ceil(first / size) * size, Math.floor((last + 1) / size) * size - 1];
    if (from <= to) whole.addRange(from, to);
  }
  return whole;
}

export function sliceCounts(
  role: Role,
  live: Member[],
  done: IndexSet,
): RunStatus['roles'][number]['slices'] {
  const size = role.members?.sliceSize;
  if (!size) return undefined;
  const atOnce = Math.min(size, Math.ceil(((role.parallelism ?? Infinity) * size) / role.replicas));
  const active = groupBy(
    live.filter((member) => member.role === role),
    ({ index }) => String(placeInSlice(role.members, index)[0]),
  );
  const ready = [...active].filter(([slice, members]) => {
    let finished = 0;
    for (let i = 0; i < size; i++) if (done.has(Number(slice) * size + i)) finished++;
    return finished + members.filter(({ info }) => info.ready && !info.deleting).length >= atOnce;
  });
  return { active: active.size, ready: ready.length };
}
