/**
 * Brings a day's totals up to date. Each day records up to when it has counted, in the same write as the totals, and
 * what is added follows from that time alone. So a repeated write, a crash or a second operator counts nothing twice.
 */
import type { Watch } from '../../api/daily-total.ts';
import type { Amount } from '../../api/verdict.ts';
import { NOTHING, plus } from '../../verdict/account/amounts.ts';
import { MINUTE, SECOND } from '../../verdict/timing.ts';
import { bounded } from './bounds.ts';
import { DAY, type Day, type Entry, type Heading, merged, OTHER } from './day.ts';

/** A verdict may improve, and its group's first cause turn up, for this long after its Incident is created. */
export const SETTLE_TIME = 15 * MINUTE;
/** An operator that is back within this time finds the pods that ran meanwhile, so the day counts as covered. */
const LONGEST_BREAK = 2 * MINUTE;
const MAX_WATCHES = 200;

/** A stretch of time in which a pod ran, or a node was held. */
export interface Span {
  heading: Heading;
  /** What one second of it amounts to. */
  rate: Amount;
  isOfRun?: boolean;
  from: number;
  /** When an operator learnt of it. */
  knownAt: number;
  /** An end can be learnt long after it came, as on a lost node. What was counted past it is then taken back. */
  end?: { at: number; knownAt: number };
}

/** What one Incident says was lost. */
export interface IncidentLoss {
  heading: Heading;
  lost: Amount;
  from: number;
  until: number;
  createdAt: number;
}

/** An operator's term as the leader. */
export type Term = Pick<Watch, 'namespaces' | 'observeOnly' | 'from'> & { labels: readonly string[] };

export interface Findings {
  term: Term;
  spans: readonly Span[];
  losses: readonly IncidentLoss[];
  now: number;
}

export const covers = ({ namespaces }: Pick<Watch, 'namespaces'>, namespace: string): boolean =>
  namespaces?.includes(namespace) ?? true;

/** Up to when a namespace's time has been counted. */
export function countedUntil(watches: readonly Watch[], namespace: string, isOfRun = false): number {
  const counting = watches.filter((watch) => covers(watch, namespace) && !(isOfRun && watch.observeOnly));
  return Math.max(0, ...counting.map(({ until }) => until));
}

function settledUntil(watches: readonly Watch[], namespace: string): number {
  return Math.max(0, ...watches.filter((one) => covers(one, namespace)).map((one) => one.settledUntil));
}

const overlap = (start: number, from: number, until: number): number =>
  Math.max(0, Math.min(until, start + DAY) - Math.max(from, start));

/** How much of the span lay in the day, by what was known at that time. */
function asKnownAt(time: number, { from, knownAt, end }: Span, start: number): number {
  return time < knownAt ? 0 : overlap(start, from, end && end.knownAt <= time ? end.at : time);
}

function ofSpan(span: Span, { start, watches }: DayMarks, now: number): Entry[] {
  const counted = countedUntil(watches, span.heading.namespace, span.isOfRun);
  const more = asKnownAt(Math.max(now, counted), span, start) - asKnownAt(counted, span, start);
  return more === 0 ? [] : [{ ...span.heading, ...plus(NOTHING, span.rate, more / SECOND), endings: 0 }];
}

/** A loss lies in the days in which the work was done, so that no day loses more than it ran. */
function ofLoss({ heading, lost, from, until }: IncidentLoss, start: number): Entry[] {
  const endings = Number(until > start && until <= start + DAY);
  const share = until > from ? overlap(start, from, until) / (until - from) : endings;
  return share > 0 ? [{ ...heading, ...plus(NOTHING, lost, share), endings }] : [];
}

type DayMarks = Pick<Day, 'start' | 'watches'>;

/** What a day lacks for good, and the losses that it holds only until they settle. */
export function newsFor(
  day: DayMarks,
  { term, spans, losses, now }: Findings,
): Pick<Day, 'settled' | 'recent'> {
  // An observer's saves do not say how far Runs' pods have been counted, so it leaves even those that it comes across.
  const settled = spans.flatMap((span) => (term.observeOnly && span.isOfRun ? [] : ofSpan(span, day, now)));
  const recent: Entry[] = [];
  for (const loss of losses) {
    if (loss.createdAt <= settledUntil(day.watches, loss.heading.namespace)) continue;
    (loss.createdAt <= now - SETTLE_TIME ? settled : recent).push(...ofLoss(loss, day.start));
  }
  return { settled, recent: merged(recent) };
}

function withWatch(watches: readonly Watch[], { term, now }: Findings): Watch[] {
  const { namespaces, observeOnly } = term;
  const isAlike = (watch: Watch): boolean =>
    watch.namespaces?.join() === namespaces?.join() && Boolean(watch.observeOnly) === Boolean(observeOnly);
  const last = watches.findLast(isAlike);
  const goesOn = last && term.from <= last.until + LONGEST_BREAK;
  const until = Math.max(now, last?.until ?? 0);
  const watch = {
    namespaces,
    observeOnly,
    from: goesOn ? last.from : term.from,
    until,
    settledUntil: until - SETTLE_TIME,
  };
  const others = watches.filter((other) => !goesOn || other !== last);
  const superseded = others.length >= MAX_WATCHES ? (others.find(isAlike) ?? others[0]) : undefined;
  return [...others.filter((other) => other !== superseded), watch];
}

export function nextDay(day: Day, findings: Findings): Day {
  const { term } = findings;
  const news = newsFor(day, findings);
  const ofOthers = day.recent.filter(({ namespace }) => namespace !== OTHER && !covers(term, namespace));
  return {
    start: day.start,
    labels: [...new Set([...day.labels, ...term.labels])],
    watches: withWatch(day.watches, findings),
    settled: bounded([...day.settled, ...news.settled]),
    recent: bounded([...ofOthers, ...news.recent]),
  };
}
