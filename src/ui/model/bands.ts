/** Gives every index a row, and every attempt a place in one. */
import { groupBy } from '../../util/grouping.ts';
import { IndexSet } from '../../util/index-set.ts';
import { compareTimes } from '../../verdict/timing.ts';
import { type Judged, roleAndIndexOf } from './attempts.ts';
import type { RoleOutline } from './outline.ts';
import type { Attempt, Band } from './shapes.ts';

interface Placed {
  attempt: Attempt;
  name: string;
  index?: number;
}

const firstSeen = ({ createdAt, startedAt, endedAt }: Attempt): number | undefined =>
  startedAt ?? createdAt ?? endedAt;

const jobOf = ({ verdict: { namespace, owners } }: Judged): string => `${namespace}/${owners[0]?.name}`;

function placeAll(judged: readonly Judged[], roles: readonly RoleOutline[]): Placed[] {
  const isOneJob = new Set(judged.map(jobOf)).size <= 1;
  const isOneNamespace = new Set(judged.map(({ verdict }) => verdict.namespace)).size <= 1;
  // Holdfast gives a role's name to the pods of a Job that it runs, and the Job itself has none.
  const isRoleless = roles[0]?.name === '';
  return judged.map(({ attempt, verdict }) => {
    const { namespace, owners } = verdict;
    const place = roleAndIndexOf(verdict);
    const own = place ? [isOneJob ? '' : owners[0]?.name, isRoleless ? '' : place.role] : [attempt.pod];
    const name = [isOneNamespace ? '' : namespace, ...own].filter(Boolean).join('/');
    return { attempt, name, index: place?.index };
  });
}

function endState(attempts: readonly Attempt[]): Band['state'] {
  return attempts.at(-1)?.outcome === 'succeeded' ? 'succeeded' : undefined;
}

function bandsOfRole({ name, indexes, succeeded, failed }: RoleOutline, placed: readonly Placed[]): Band[] {
  const byIndex = new Map<number, Attempt[]>();
  // A role that has shrunk still had the pods beyond its size.
  const all = indexes.minus(new IndexSet());
  for (const { attempt, index = 0 } of placed) {
    if (!byIndex.has(index)) byIndex.set(index, []);
    byIndex.get(index)?.push(attempt);
    all.add(index);
  }
  const bands: Band[] = [];
  for (const [first, last] of all.ranges()) {
    let empty: Band | undefined;
    for (let index = first; index <= last; index++) {
      const attempts = byIndex.get(index);
      const state = succeeded?.has(index) ? 'succeeded' : failed?.has(index) ? 'failed' : undefined;
      if (attempts) {
        bands.push({ name, index, count: 1, state: succeeded ? state : endState(attempts), attempts });
        empty = undefined;
      } else if (empty && empty.state === state) {
        empty.count++;
      } else {
        bands.push((empty = { name, index, count: 1, state, attempts: [] }));
      }
    }
  }
  return bands;
}

/** The job's roles in their own order, then any others, then the pods that have no index. */
export function bandsOf(judged: readonly Judged[], roles: readonly RoleOutline[]): Band[] {
  const placed = placeAll(judged, roles).sort(
    ({ attempt: a }, { attempt: b }) => compareTimes(firstSeen(a), firstSeen(b)) || (a.id < b.id ? -1 : 1),
  );
  const byName = (hasIndex: boolean): Map<string, Placed[]> =>
    groupBy(
      placed.filter(({ index }) => (index !== undefined) === hasIndex),
      ({ name }) => name,
    );
  const indexed = byName(true);
  const outlines = new Map(roles.map((role) => [role.name, role]));
  for (const name of indexed.keys())
    if (!outlines.has(name)) outlines.set(name, { name, indexes: new IndexSet() });
  return [
    ...[...outlines.values()].flatMap((role) => bandsOfRole(role, indexed.get(role.name) ?? [])),
    ...[...byName(false)].map(([name, own]) => {
      const attempts = own.map(({ attempt }) => attempt);
      return { name, count: 1, state: endState(attempts), attempts };
    }),
  ];
}
