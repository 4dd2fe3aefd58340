/** The report in words, which the table and the HTML file share. */
import type { Amount } from '../../api/verdict.ts';
import type { Advice } from '../../engine/totals/advice.ts';
import { timeWords } from '../../engine/totals/coverage.ts';
import type { SpotBalance } from '../../engine/totals/money.ts';
import { NONE } from '../../engine/totals/sums.ts';
import { hours, percent } from '../../verdict/account/amounts.ts';
import type { PricedRow, TimeReport } from './build.ts';

const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const CENTS = new Intl.NumberFormat('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export function money(amount: number, currency = ''): string {
  const digits = (Math.abs(amount) < 1000 ? CENTS : WHOLE).format(amount);
  return /^\p{Sc}$/u.test(currency) ? currency + digits : `${digits} ${currency}`.trim();
}

export interface Column {
  title: string;
  cell(row: PricedRow): string;
}

const bound = ({ upTo }: PricedRow, sign: string, text: string): string => (upTo ? sign + text : text);

export function columnsOf({ by, total, unpriced, currency }: TimeReport): Column[] {
  const lost = (title: string, unit: keyof Amount): Column => ({
    title,
    cell: (row) => (row.lost[unit] > 0 ? bound(row, '≤', hours(row.lost[unit])) : '0s'),
  });
  const cost = (title: string, kind: 'useful' | 'lost' | 'held'): Column => ({
    title,
    cell: ({ cost: known }) => (known ? money(known[kind], currency) + (known.partial ? '*' : '') : '-'),
  });
  const has = (unit: keyof Amount): boolean => total.useful[unit] + total.lost[unit] > 0;
  const columns: (Column | false)[] = [
    { title: by.replace('label:', ''), cell: ({ key }) => key },
    { title: 'Useful', cell: ({ useful }) => hours(useful.seconds) },
    lost('Lost', 'seconds'),
    {
      title: 'Goodput',
      cell: (row) => (row.goodput === undefined ? '-' : bound(row, '≥', percent(row.goodput))),
    },
    has('cpuSeconds') && lost('CPU lost', 'cpuSeconds'),
    has('gpuSeconds') && lost('GPU lost', 'gpuSeconds'),
    { title: 'Held', cell: ({ held }) => hours(held.seconds) },
    ...(unpriced
      ? [cost('Useful cost', 'useful'), cost('Lost cost', 'lost'), cost('Held cost', 'held')]
      : []),
  ];
  return columns.filter((column) => column !== false);
}

export function headline({ from, until, namespace }: TimeReport): string {
  return `From ${from.slice(0, 10)} to ${timeWords(until)} UTC, in ${namespace ? `the namespace ${namespace}` : 'all namespaces'}.`;
}

/** How to read the table. */
export function legend({ total, labels }: TimeReport): string[] {
  return [
    'Useful and lost are pod time. Held is node time that protection kept an autoscaler from removing.',
    total.upTo && '≤ means "up to": no checkpoint could be seen, so some of that work may have been saved.',
    total.cost?.partial && '* means that some of the time has no price.',
    labels.length > 0 && `The labels kept are: ${labels.join(', ')}.`,
  ].filter((line) => typeof line === 'string');
}

export function spotWords({ pool, saved, thrownAway, net }: SpotBalance, currency?: string): string {
  const [gain, loss, rest] = [saved, thrownAway, Math.abs(net)].map((amount) => money(amount, currency));
  if (saved === 0) return `${pool || NONE}: reclaims threw away ${loss}.`;
  return `${pool || NONE}: spot saved ${gain} and reclaims threw away ${loss}, a ${net < 0 ? 'loss' : 'gain'} of ${rest}.`;
}

export function savingWords({ subject, saves, money: amount }: Advice, currency?: string): string {
  const { seconds, cpuSeconds, gpuSeconds } = saves;
  const parts = [
    gpuSeconds > 0 && `${hours(gpuSeconds)} of GPU time`,
    cpuSeconds > 0 && `${hours(cpuSeconds)} of CPU time`,
  ];
  const time = parts.filter(Boolean).join(' and ') || `${hours(seconds)} of pod time`;
  return amount === undefined
    ? `Up to ${time} in the ${subject}`
    : `Up to ${money(amount, currency)} (${time}) in the ${subject}`;
}
