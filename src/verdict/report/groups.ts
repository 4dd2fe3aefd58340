/** In a job whose members depend on each other, one ending brings about the rest. */
import { JOB_KINDS } from '../../api/job-kinds.ts';
import { type Cause, CAUSES } from '../../api/causes.ts';
import { parseTime } from '../../util/time.ts';
import type { Verdict } from '../../api/verdict.ts';
import { firstCause } from '../first-cause.ts';
import { LOST_PEER } from '../last-words.ts';
import { compareTimes, isBefore, MINUTE } from '../timing.ts';
import { groupBy } from '../../util/grouping.ts';

const GROUP_KINDS = JOB_KINDS.flatMap(({ kind, isGroup }) => (isGroup ? kind : []));
/** Peers notice a death within their collective timeout, and the cluster a dead node within a minute. */
const COLLAPSE_TIME = 10 * MINUTE;

/** As much of a verdict as shows its place in its group's collapse. */
export type GroupMember = Pick<
  Verdict,
  | 'pod'
  | 'namespace'
  | 'owners'
  | 'cause'
  | 'category'
  | 'waiting'
  | 'collateralOf'
  | 'startedAt'
  | 'beganAt'
  | 'exitCode'
  | 'terminationMessage'
>;

const began = (verdict: GroupMember): number | undefined => parseTime(verdict.beganAt);

type GroupTest<V> = (owner: Verdict['owners'][number], verdict: V) => boolean;

function groupOf<V extends GroupMember>(verdict: V, isGroup: GroupTest<V>): string {
  const { owners, namespace } = verdict;
  const owner = owners.find((one) => GROUP_KINDS.includes(one.kind) || isGroup(one, verdict));
  return owner ? `${namespace}/${owner.kind}/${owner.name}` : '';
}

export const isOfGroupKind = (verdict: GroupMember): boolean => groupOf(verdict, () => false) !== '';

/** Endings belong together when they are close in time and their pods ran side by side. */
function collapses<V extends GroupMember>(members: V[]): V[][] {
  const all: V[][] = [];
  for (const member of members.toSorted((a, b) => compareTimes(began(a), began(b)))) {
    const current = all.at(-1);
    const firstAt = current?.[0] && began(current[0]);
    const isLater =
      isBefore(firstAt, began(member), COLLAPSE_TIME) || isBefore(firstAt, parseTime(member.startedAt));
    if (current && !isLater) current.push(member);
    else all.push([member]);
  }
  return all;
}

function rootOf<V extends GroupMember>(collapse: V[]): V | undefined {
  const endings = collapse.map((verdict) => {
    const cause: Cause = CAUSES.find((known) => known === verdict.cause) ?? 'Unknown';
    return {
      verdict,
      cause,
      beganAt: began(verdict),
      unresponsive: cause === 'NodeLost' && verdict.exitCode === undefined,
      lostPeer: LOST_PEER.test(verdict.terminationMessage ?? ''),
    };
  });
  return firstCause(endings)?.verdict;
}

/** The first cause of each collateral ending. `isGroup` names owners that are groups though their kind is not. */
export function firstCauses<V extends GroupMember>(verdicts: readonly V[], isGroup: GroupTest<V>): Map<V, V> {
  const roots = new Map<V, V>();
  const timedEndings = verdicts.filter(
    (verdict) => verdict.category !== 'None' && !verdict.waiting && verdict.beganAt,
  );
  for (const [group, members] of groupBy(timedEndings, (verdict) => groupOf(verdict, isGroup))) {
    for (const collapse of group ? collapses(members) : []) {
      const root = rootOf(collapse);
      const peers = collapse.filter(
        (peer) => peer !== root && (peer.cause === 'Error' || peer.cause === 'OwnerStopped'),
      );
      if (root) for (const peer of peers) roots.set(peer, root);
    }
  }
  // The operator saw the group fail, so the first cause that it recorded outranks a guess from the times.
  const byName = groupBy(verdicts, ({ namespace, pod }) => `${namespace}/${pod}`);
  for (const verdict of verdicts) {
    // A later pod, or a later job, may have had the same name.
    const distance = (other: V): number => Math.abs((began(other) ?? 0) - (began(verdict) ?? 0));
    const namesakes = byName.get(`${verdict.namespace}/${verdict.collateralOf}`) ?? [];
    const [root] = namesakes.toSorted((a, b) => distance(a) - distance(b));
    if (!root) continue;
    roots.set(verdict, root);
    roots.delete(root);
  }
  return roots;
}

/** Marks collateral endings, and sorts: bad endings in time order, each first cause ahead of its collateral. */
export function firstCauseFirst(
  verdicts: readonly Verdict[],
  isGroup: GroupTest<Verdict> = () => false,
): Verdict[] {
  const roots = firstCauses(verdicts, isGroup);
  const tier = ({ cause, category }: Verdict): number =>
    category !== 'None' ? 0 : cause === 'Completed' ? 1 : 2;
  return verdicts
    .map((verdict) => ({ verdict, root: roots.get(verdict), at: began(roots.get(verdict) ?? verdict) }))
    .sort(
      (a, b) =>
        tier(a.verdict) - tier(b.verdict) ||
        compareTimes(a.at, b.at) ||
        Number(Boolean(a.root)) - Number(Boolean(b.root)) ||
        a.verdict.pod.localeCompare(b.verdict.pod, 'en'),
    )
    .map(({ verdict, root }) =>
      root
        ? {
            ...verdict,
            collateralOf: root.pod,
            remedy: `Mend what ended ${root.pod}; this pod only followed it.`,
          }
        : verdict,
    );
}
