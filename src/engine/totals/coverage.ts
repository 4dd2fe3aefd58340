/** How much of a period an operator was counting. */
import { formatTime } from '../../util/time.ts';
import { percent } from '../../verdict/account/amounts.ts';
import { MINUTE } from '../../verdict/timing.ts';
import { DAY, type Day } from './day.ts';
import { covers } from './next-day.ts';

/** An operator with nothing to count saves this often, to show that it is there. */
export const IDLE_SAVE_INTERVAL = 5 * MINUTE;

export interface Period {
  from: number;
  until: number;
}

export interface Coverage {
  share: number;
  /** The first and the last moment that are covered. */
  first?: number;
  last?: number;
  /** Present if no operator covered every namespace. */
  onlyNamespaces?: string[];
}

export function coverageOf(days: readonly Day[], period: Period, namespace?: string): Coverage {
  const watches = days.flatMap(({ start, watches: all }) =>
    all
      .filter((watch) => namespace === undefined || covers(watch, namespace))
      .map(({ namespaces, from, until }) => ({
        namespaces,
        from: Math.max(from, start, period.from),
        // The next save is not due yet.
        until: Math.min(
          period.until - until < IDLE_SAVE_INTERVAL + MINUTE ? Infinity : until,
          start + DAY,
          period.until,
        ),
      }))
      .filter(({ from, until }) => from < until),
  );
  let [covered, last] = [0, 0];
  for (const { from, until } of watches.sort((a, b) => a.from - b.from)) {
    covered += Math.max(0, until - Math.max(from, last));
    last = Math.max(last, until);
  }
  const isLimited = namespace === undefined && watches.length > 0 && watches.every((one) => one.namespaces);
  return {
    share: covered / Math.max(1, period.until - period.from),
    first: watches[0]?.from,
    last: last || undefined,
    onlyNamespaces: isLimited
      ? [...new Set(watches.flatMap((one) => one.namespaces ?? []))].sort()
      : undefined,
  };
}

/** A hand-over of a few minutes is not worth a note. */
const WHOLE = 0.999;

export const timeWords = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 16)}`;

export function coverageNote({ share, first, last }: Coverage): string | undefined {
  if (first === undefined || last === undefined)
    return 'No operator kept totals in this period. They begin when one runs, and appear within a minute.';
  if (share >= WHOLE) return undefined;
  const [from, until] = [first, last].map((time) => timeWords(formatTime(time)));
  const part = share < 0.001 ? 'under 0.1%' : percent(share);
  return `The period is only partly covered: an operator was counting for ${part} of it, between ${from} and ${until} UTC.`;
}
