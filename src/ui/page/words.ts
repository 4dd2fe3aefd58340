/** Numbers and times for people. Times are in the reader's own zone. */
import { formatCount } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { hours } from '../../verdict/account/amounts.ts';
import { type Attempt, isBad, isOpen, type Lost } from '../model/shapes.ts';
import type { Place, Rows } from './rows.ts';
import { OUTCOME_NAMES } from './symbols.ts';

const DAYS = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric' });
const ZONES = new Intl.DateTimeFormat('en-US', { timeZoneName: 'short' });

export const clock = (at: number): string => new Date(at).toTimeString().slice(0, 8);
export const moment = (at: number): string => `${DAYS.format(at)}, ${clock(at)}`;
export const zoneAt = (at: number): string =>
  ZONES.formatToParts(at).find(({ type }) => type === 'timeZoneName')?.value ?? '';

export const MEASURES = { seconds: 'Pod time', cpuSeconds: 'CPU time', gpuSeconds: 'GPU time' } as const;

export const lostTime = (seconds: number, upTo: boolean): string =>
  `${upTo && seconds > 0 ? 'up to ' : ''}${hours(seconds)}`;

export const PERIODS = { day: 'Today', week: '7 days', month: '30 days' } as const;

export function heldWords({ cpuSeconds, gpuSeconds }: Lost): string {
  return [cpuSeconds && `CPU ${hours(cpuSeconds)}`, gpuSeconds && `GPU ${hours(gpuSeconds)}`]
    .filter(Boolean)
    .join(' · ');
}

export function outcomeWords({ outcome, cause }: Attempt): string {
  return isBad(outcome) && cause !== 'Unknown'
    ? `${OUTCOME_NAMES[outcome]}: ${cause}`
    : OUTCOME_NAMES[outcome];
}

export function timeWords({ outcome, createdAt, startedAt, endedAt }: Attempt): string {
  if (isOpen(outcome)) {
    const since = startedAt ?? createdAt;
    return since === undefined ? 'no time is known' : `since ${moment(since)}`;
  }
  if (startedAt === undefined)
    return endedAt === undefined ? 'no time is known' : `at ${moment(endedAt)}; no start is known`;
  if (endedAt === undefined) return `from ${moment(startedAt)}; its end is unknown`;
  return `${moment(startedAt)} to ${clock(endedAt)} (${formatDuration(endedAt - startedAt)})`;
}

export const STATE_WORDS = {
  succeeded: 'succeeded, with no bar of its own',
  failed: 'failed for good',
  none: 'no pod seen',
} as const;

/** A place in the timeline, as a heading and a line or two. */
export function describePlace(rows: Rows, { row, attempt }: Place): string[] {
  const { band, label = '' } = rows.at(row) ?? {};
  const heading = band?.name === '' ? `Index ${label}` : label;
  if (!attempt) return [heading, band?.attempts.length ? '' : STATE_WORDS[band?.state ?? 'none']];
  const where = attempt.node ? `${attempt.pod} on ${attempt.node}` : attempt.pod;
  const shared = attempt.packed ? `, given ${formatCount(attempt.packed)} indexes` : '';
  return [`${heading} · ${outcomeWords(attempt)}`, where + shared, timeWords(attempt)];
}
