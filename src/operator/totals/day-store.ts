/** Writes the daily totals, each on condition that it has not changed since it was read, and removes the old ones. */
import { DAY_LABEL, type Watch } from '../../api/daily-total.ts';
import { API_VERSION } from '../../api/names.ts';
import { IDLE_SAVE_INTERVAL } from '../../engine/totals/coverage.ts';
import {
  DAY,
  dateOf,
  dayNumber,
  emptyDay,
  encode,
  readDay,
  startOfDay,
  writeDay,
} from '../../engine/totals/day.ts';
import { type Findings, newsFor, nextDay } from '../../engine/totals/next-day.ts';
import { listAll } from '../../kube/api.ts';
import { DAILY_TOTALS } from '../../kube/resources.ts';
import { digest } from '../../util/digest.ts';
import type { Context } from '../context.ts';

/** Enough of a stored day to tell that it needs no write. */
interface Known {
  watches: Watch[];
  /** Of the recent losses that this operator last saved in it. */
  recent?: string;
  savedAt?: number;
}

export class DayStore {
  readonly #context: Context;
  readonly #keptDays: number;
  /** By the days' starts. */
  readonly #known = new Map<number, Known>();

  constructor(context: Context, keptDays: number) {
    this.#context = context;
    this.#keptDays = keptDays;
  }

  /** Gives the watches of every stored day. */
  async load(): Promise<Watch[]> {
    for (const { metadata, spec } of await listAll(this.#context.api, DAILY_TOTALS)) {
      const start = Date.parse(`${metadata.name}T00:00:00Z`);
      if (start > 0) this.#known.set(start, { watches: spec.watches });
    }
    return [...this.#known.values()].flatMap(({ watches }) => watches);
  }

  /** Gives the bytes that it wrote. After a failure it is simply called again. */
  async save(findings: Findings, isLast: boolean): Promise<number> {
    const { spans, losses, now, term } = findings;
    const today = startOfDay(now);
    const oldest = today - (this.#keptDays - 1) * DAY;
    const earliest = [...spans, ...losses].reduce((first, { from }) => Math.min(first, from), now - DAY);
    let bytes = 0;
    for (let start = Math.max(oldest, startOfDay(earliest)); start <= today; start += DAY) {
      const { watches = [], recent, savedAt = 0 } = this.#known.get(start) ?? {};
      const reaches = ({ from }: { from: number }): boolean => from <= start + DAY;
      const own = { ...findings, spans: spans.filter(reaches), losses: losses.filter(reaches) };
      const news = newsFor({ start, watches }, own);
      const newRecent = news.recent.length > 0 ? digest(16, encode(news.recent)) : undefined;
      // A day also records that it was watched: now and then, at its end, and at the end of the term.
      const isUnderWay = term.from < start + DAY && savedAt < start + DAY;
      const isDue = isUnderWay && (isLast || start < today || now - savedAt >= IDLE_SAVE_INTERVAL);
      if (isDue || news.settled.length > 0 || newRecent !== recent)
        bytes += await this.#write(start, own, newRecent);
    }
    for (const start of [...this.#known.keys()].filter((one) => one < oldest)) {
      await this.#context.api.delete(DAILY_TOTALS, { name: dateOf(start) });
      this.#known.delete(start);
    }
    return bytes;
  }

  async #write(start: number, findings: Findings, recent: string | undefined): Promise<number> {
    const { api, log } = this.#context;
    const name = dateOf(start);
    const stored = await api.get(DAILY_TOTALS, { name });
    const day = stored ? readDay(stored) : emptyDay(start);
    const next = nextDay(day ?? emptyDay(start), findings);
    const spec = writeDay(next);
    if (!stored) {
      const metadata = { name, labels: { [DAY_LABEL]: String(dayNumber(start)) } };
      await api.create(DAILY_TOTALS, { apiVersion: API_VERSION, kind: DAILY_TOTALS.kind, metadata, spec });
    } else if (day) {
      const { resourceVersion } = stored.metadata;
      await api.patch(DAILY_TOTALS, { name }, { metadata: { resourceVersion }, spec }, { type: 'merge' });
    } else if (!this.#known.get(start)?.savedAt) {
      log.warn(
        { day: name },
        'this DailyTotal is damaged or of a later release; delete it to count that day again',
      );
    }
    this.#known.set(start, { watches: next.watches, recent, savedAt: findings.now });
    return spec.settled.length + spec.recent.length;
  }
}
