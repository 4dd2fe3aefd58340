/** Days added up into the rows of a report. */
import type { Amount } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { goodput, NOTHING, plus, rounded } from '../../verdict/account/amounts.ts';
import { type Day, type Entry, labelIn, merged } from './day.ts';

export const DIMENSIONS = ['namespace', 'cause', 'actor', 'pool', 'capacity'] as const;
export type Dimension = (typeof DIMENSIONS)[number] | `label:${string}`;

/** The key of the time that has no value, such as useful time by cause. */
export const NONE = '(none)';

export interface Row {
  key: string;
  useful: Amount;
  lost: Amount;
  held: Amount;
  /** Some of the lost time may have been saved unseen. */
  upTo: boolean;
  /** Absent by cause and by actor, which useful time does not have. */
  goodput?: number;
}

/** An entry of the days, in which useful time stands in place of running time. */
export type Item = Omit<Entry, 'kind'> & { kind: 'useful' | 'lost' | 'held'; upTo: boolean };

export function itemsOf(days: readonly Day[], namespace?: string): Item[] {
  const all = ([] as Entry[]).concat(...days.flatMap(({ settled, recent }) => [settled, recent]));
  const entries = merged(namespace === undefined ? all : all.filter((one) => one.namespace === namespace));
  return entries.flatMap((entry): Item[] => {
    const { kind } = entry;
    if (kind === 'ran' || kind === 'held')
      return [{ ...entry, kind: kind === 'ran' ? 'useful' : kind, upTo: false }];
    if (kind !== 'lost' && kind !== 'lostUpTo') return [];
    return [
      { ...entry, kind: 'lost', upTo: kind === 'lostUpTo' },
      {
        ...entry,
        ...plus(NOTHING, entry, -1),
        kind: 'useful',
        upTo: false,
        cause: '',
        actor: '',
        endings: 0,
      },
    ];
  });
}

export function keyIn(item: Item, by: Dimension): string {
  const dimension = DIMENSIONS.find((known) => known === by);
  return (dimension ? item[dimension] : labelIn(item, by.slice('label:'.length))) || NONE;
}

function rowOf(key: string, items: readonly Item[], hasGoodput = true): Row {
  const sums = { useful: NOTHING, lost: NOTHING, held: NOTHING };
  for (const item of items) sums[item.kind] = plus(sums[item.kind], item);
  const [useful, lost, held] = [rounded(sums.useful), rounded(sums.lost), rounded(sums.held)];
  const upTo = items.some((item) => item.upTo);
  return {
    key,
    useful,
    lost,
    held,
    upTo,
    goodput: hasGoodput ? goodput(useful.seconds, lost.seconds) : undefined,
  };
}

/** A GPU costs so much more than a CPU that its time decides. */
const largerFirst = (a: Amount, b: Amount): number =>
  b.gpuSeconds - a.gpuSeconds || b.cpuSeconds - a.cpuSeconds || b.seconds - a.seconds;

/** The rows that lost most come first. `extend` adds to each what its items tell. */
export function sumItems<More>(
  items: readonly Item[],
  by: Dimension,
  extend: (items: readonly Item[]) => More,
): { rows: (Row & More)[]; total: Row & More } {
  const hasGoodput = by !== 'cause' && by !== 'actor';
  const rows = [...groupBy(items, (item) => keyIn(item, by))]
    .map(([key, own]) => ({ own, row: { ...rowOf(key, own, hasGoodput), ...extend(own) } }))
    // A pod that could not start lost no time, and still has a cause.
    .flatMap(({ own, row }) =>
      row.useful.seconds + row.lost.seconds + row.held.seconds > 0 || own.some(({ endings }) => endings > 0)
        ? [row]
        : [],
    )
    .sort(
      (a, b) =>
        largerFirst(a.lost, b.lost) || largerFirst(a.useful, b.useful) || a.key.localeCompare(b.key, 'en'),
    );
  return { rows, total: { ...rowOf('total', items), ...extend(items) } };
}

export const labelsKept = (days: readonly Day[]): string[] => [
  ...new Set(days.flatMap(({ labels }) => labels)),
];
