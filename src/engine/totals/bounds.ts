/** Keeps a day small, whatever its users call things. Time is never dropped: it only loses its names. */
import { groupBy } from '../../util/grouping.ts';
import { encode, type Entry, merged, OTHER } from './day.ts';

export const DAY_LIMITS = { entries: 6000, bytes: 400_000, namesOfAKind: 100 };

const weight = (entries: readonly Entry[]): number =>
  entries.reduce((sum, { seconds, cpuSeconds, gpuSeconds }) => sum + seconds + cpuSeconds + gpuSeconds, 0);

function largestFirst(entries: readonly Entry[], keyOf: (entry: Entry) => string): Entry[][] {
  const groups = [...groupBy(entries, keyOf).values()].map((group) => ({ group, size: weight(group) }));
  return groups.sort((a, b) => b.size - a.size).map(({ group }) => group);
}

/** Keeps the `most` largest values of a field. */
function keeping(
  entries: Entry[],
  field: 'namespace' | 'labels' | 'pool' | 'actor' | 'cause',
  most: number,
): Entry[] {
  const isNamed = (entry: Entry): boolean => entry[field] !== '' && entry[field] !== OTHER;
  const groups = largestFirst(entries.filter(isNamed), (entry) => entry[field]);
  if (groups.length <= most) return entries;
  const folded = groups.slice(most).flatMap((group) => group.map((entry) => ({ ...entry, [field]: OTHER })));
  return merged([...entries.filter((entry) => !isNamed(entry)), ...groups.slice(0, most).flat(), ...folded]);
}

/** Each namespace keeps equally many sets of labels, so one that has thousands takes none from the others. */
const keepingLabels = (entries: Entry[], most: number): Entry[] =>
  [...groupBy(entries, ({ namespace }) => namespace).values()].flatMap((own) => keeping(own, 'labels', most));

/** From `first` down to `last`, a quarter fewer each time. */
function* dwindling(first: number, last: number): Generator<number> {
  for (let count = first; count > last; count = Math.floor(count * 0.75)) yield count;
  yield last;
}

/** Ways to make room, from the least harmful on. */
function* steps(): Generator<(entries: Entry[]) => Entry[]> {
  for (const most of dwindling(DAY_LIMITS.entries, 10)) yield (entries) => keepingLabels(entries, most);
  for (const most of dwindling(DAY_LIMITS.namesOfAKind, 10))
    yield (entries) => keeping(keeping(entries, 'actor', most), 'pool', most);
  for (const most of dwindling(10, 1)) yield (entries) => keepingLabels(entries, most);
  for (const most of dwindling(DAY_LIMITS.entries, 0))
    yield (entries) =>
      merged(
        keeping(entries, 'namespace', most).map((one) =>
          one.namespace === OTHER ? { ...one, labels: OTHER } : one,
        ),
      );
  yield (entries) => keeping(keeping(keeping(entries, 'actor', 0), 'pool', 0), 'cause', 30);
}

export function bounded(all: readonly Entry[]): Entry[] {
  let entries = merged(all);
  for (const step of steps()) {
    if (entries.length <= DAY_LIMITS.entries && encode(entries).length <= DAY_LIMITS.bytes) break;
    entries = step(entries);
  }
  return entries;
}
