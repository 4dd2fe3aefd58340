/** Reads the daily totals, for the report and the page. */
import { DAY_LABEL } from '../../api/daily-total.ts';
import { DAY, type Day, dayNumber, readDay } from '../../engine/totals/day.ts';
import { type Api, listAll } from '../../kube/api.ts';
import { DAILY_TOTALS } from '../../kube/resources.ts';

/** The days from that of `from` to the last that begins before `until`. One that is damaged counts as not covered. */
export async function readTotals(
  api: Api,
  { from, until }: { from: number; until?: number },
): Promise<Day[]> {
  const bounds = [`${DAY_LABEL}>${dayNumber(from - DAY)}`];
  if (until !== undefined) bounds.push(`${DAY_LABEL}<${dayNumber(until - 1 + DAY)}`);
  const stored = await listAll(api, DAILY_TOTALS, { labelSelector: bounds.join() });
  return stored.flatMap((one) => readDay(one) ?? []);
}
