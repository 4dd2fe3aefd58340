/** The report as data, which every format prints. */
import { coverageNote, coverageOf, type Period } from '../../engine/totals/coverage.ts';
import { type Advice, adviceOn } from '../../engine/totals/advice.ts';
import { type Day, dateOf, OTHER } from '../../engine/totals/day.ts';
import {
  type Cost,
  type PriceList,
  Pricer,
  type SpotBalance,
  type Unpriced,
} from '../../engine/totals/money.ts';
import { type Dimension, itemsOf, labelsKept, NONE, type Row, sumItems } from '../../engine/totals/sums.ts';
import { plural, someOf } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';

export type PricedRow = Row & { cost?: Cost };

export interface TimeReport {
  from: string;
  until: string;
  by: Dimension;
  namespace?: string;
  /** The share of the period in which an operator was counting. */
  coverage: number;
  /** The labels that `--by label:KEY` can use. */
  labels: string[];
  rows: PricedRow[];
  total: PricedRow;
  /** These three only with prices. */
  currency?: string;
  unpriced?: Unpriced[];
  spot?: SpotBalance[];
  advice: Advice[];
  notes: string[];
}

interface Request {
  period: Period;
  by: Dimension;
  namespace?: string;
  priceList?: PriceList;
}

function coverageNotes(
  days: readonly Day[],
  { period, namespace, by }: Request,
): { share: number; notes: string[] } {
  const coverage = coverageOf(days, period, namespace);
  const { share, onlyNamespaces } = coverage;
  const notes = [coverageNote(coverage)].filter((note) => note !== undefined);
  if (onlyNamespaces) notes.push(`Only these namespaces were counted: ${someOf(onlyNamespaces, 10)}.`);
  const [, key] = /^label:(.*)/.exec(by) ?? [];
  const lacking = days.filter(({ labels }) => key && !labels.includes(key)).map(({ start }) => dateOf(start));
  if (lacking.length > 0)
    notes.push(
      `The label ${key} was not kept on ${plural(lacking.length, 'day')} (${someOf(lacking)}), whose time is under ${NONE}.`,
    );
  return { share: Math.round(share * 10_000) / 10_000, notes };
}

function priceNotes(unpriced: Unpriced[], withoutBalance: string[]): string[] {
  const lacks = unpriced.map(({ pool, capacity, cpuSeconds, gpuSeconds }) => {
    const units = [cpuSeconds > 0 && 'CPUs', gpuSeconds > 0 && 'GPUs'].filter(Boolean).join(' and ');
    return `${units || 'time'} in the pool ${pool || NONE} (${capacity || 'capacity type unknown'})`;
  });
  const pools = withoutBalance.map((pool) => pool || NONE);
  return [
    lacks.length > 0 && `There is no price for ${someOf(lacks, 5)}. That time is in no sum of money.`,
    pools.length > 0 &&
      `Spot's saving needs both a spot and an on-demand price, which is lacking for ${someOf(pools, 5)}.`,
  ].filter((text) => text !== false);
}

export function buildReport(days: readonly Day[], request: Request): TimeReport {
  const { period, by, namespace, priceList } = request;
  const items = itemsOf(days, namespace);
  const pricer = priceList && new Pricer(priceList);
  const { rows, total } = sumItems(items, by, (own) => ({ cost: pricer?.costOf(own) }));
  const { share, notes } = coverageNotes(days, request);
  const [unpriced, spot] = [pricer?.unpriced(items), pricer?.spotBalances(items)];
  notes.push(...priceNotes(unpriced ?? [], spot?.unknown ?? []));
  if (rows.some(({ key }) => key === OTHER))
    notes.push(`${OTHER} holds the smallest values of the days that had too many to keep.`);
  return {
    from: formatTime(period.from),
    until: formatTime(period.until),
    by,
    namespace,
    coverage: share,
    labels: labelsKept(days),
    rows,
    total,
    currency: pricer?.currency,
    unpriced,
    spot: spot?.balances.sort((a, b) => a.net - b.net),
    advice: adviceOn(items, pricer),
    notes,
  };
}
