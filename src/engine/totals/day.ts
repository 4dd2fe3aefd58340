/** A day's totals, and how they are stored. */
import type { DailyTotal, Watch } from '../../api/daily-total.ts';
import type { Amount } from '../../api/verdict.ts';
import { parseJson } from '../../util/json.ts';
import { formatTime } from '../../util/time.ts';
import { UNITS } from '../../verdict/account/amounts.ts';

export const DAY = 86_400_000;
/** Stands for the values that a full day had no room for. No namespace or label can be called so. */
export const OTHER = '(other)';

/** Whose time it was, and where it was spent. A value that is not known is empty. */
export interface Place {
  namespace: string;
  /** As `key=value,…`. */
  labels: string;
  pool: string;
  capacity: string;
}

export interface Heading extends Place {
  /** `ran` includes what was lost. `lostUpTo` may have been saved unseen. */
  kind: 'ran' | 'lost' | 'lostUpTo' | 'held';
  cause: string;
  actor: string;
}

export interface Entry extends Heading, Amount {
  /** Of lost time: how many pods ended. */
  endings: number;
}

export interface Day {
  start: number;
  labels: string[];
  watches: Watch[];
  settled: Entry[];
  recent: Entry[];
}

const WORDS = ['kind', 'namespace', 'labels', 'pool', 'capacity', 'cause', 'actor'] as const;
const NUMBERS = [...UNITS, 'endings'] as const;
const VERSION = 1;

export const startOfDay = (instant: number): number => Math.floor(instant / DAY) * DAY;
export const dateOf = (instant: number): string => formatTime(instant).slice(0, 10);
export const dayNumber = (instant: number): number => Number(dateOf(instant).replaceAll('-', ''));

export const emptyDay = (start: number): Day => ({ start, labels: [], watches: [], settled: [], recent: [] });

export const labelsWord = (labels: Record<string, string>): string =>
  Object.entries(labels)
    .map((pair) => pair.join('='))
    .join();

export function labelIn({ labels }: Place, key: string): string {
  if (labels === OTHER) return OTHER;
  const pair = labels.split(',').find((one) => one.startsWith(`${key}=`));
  return pair?.slice(key.length + 1) ?? '';
}

/** One entry for each heading that has any time. */
export function merged(entries: readonly Entry[]): Entry[] {
  // A tree of the words, since joining them into keys would take most of a large report's time.
  type Branch = { sum?: Entry; next?: Map<string, Branch> };
  const [root, sums]: [Branch, Entry[]] = [{}, []];
  for (const entry of entries) {
    let branch = root;
    for (const field of WORDS) {
      const next = (branch.next ??= new Map());
      branch = next.get(entry[field]) ?? next.set(entry[field], {}).get(entry[field]);
    }
    if (branch.sum) for (const field of NUMBERS) branch.sum[field] += entry[field];
    else sums.push((branch.sum = { ...entry }));
  }
  return sums.filter(({ seconds, endings }) => Math.abs(seconds) >= 0.0005 || endings > 0);
}

/** Each word is stored once. One string costs the API server far less to serve than thousands of objects would. */
export function encode(entries: readonly Entry[]): string {
  const words = new Map<string, number>();
  const placeOf = (word: string): number => words.get(word) ?? words.set(word, words.size).size - 1;
  const rows = entries.map((entry) => [
    ...WORDS.map((field) => placeOf(entry[field])),
    ...NUMBERS.map((field) => Math.round(entry[field] * 1000) / 1000),
  ]);
  return JSON.stringify({ version: VERSION, words: [...words.keys()], rows });
}

function decode(text: string): Entry[] | undefined {
  const { version, words, rows } = (parseJson(text) ?? {}) as Record<string, unknown>;
  if (version !== VERSION || !Array.isArray(words) || !Array.isArray(rows)) return undefined;
  const entries: Entry[] = [];
  for (const row of rows as unknown[]) {
    const isWhole = Array.isArray(row) && row.length >= WORDS.length + NUMBERS.length;
    if (!isWhole || !row.every(Number.isFinite)) return undefined;
    const word = (column: number): string => String(words[row[column]] ?? '');
    entries.push({
      kind: word(0) as Entry['kind'],
      namespace: word(1),
      labels: word(2),
      pool: word(3),
      capacity: word(4),
      cause: word(5),
      actor: word(6),
      seconds: row[7],
      cpuSeconds: row[8],
      gpuSeconds: row[9],
      endings: row[10],
    });
  }
  return entries;
}

/** Undefined if it is damaged, or of a later release. */
export function readDay({ metadata, spec }: DailyTotal): Day | undefined {
  const start = Date.parse(`${metadata.name}T00:00:00Z`);
  const [settled, recent] = [decode(spec.settled), decode(spec.recent)];
  if (Number.isNaN(start) || !settled || !recent) return undefined;
  return { start, labels: spec.labels, watches: spec.watches, settled, recent };
}

export function writeDay({ labels, watches, settled, recent }: Day): DailyTotal['spec'] {
  return { labels, watches, settled: encode(settled), recent: encode(recent) };
}
