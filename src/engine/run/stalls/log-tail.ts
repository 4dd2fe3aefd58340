/**
 * What the end of a container's log shows that the previous read did not. A node's clock may be wrong, or jump, so
 * its time stamps serve only to recognise a line.
 */
import { markerIn } from '../../../api/packs.ts';
import type { Pattern } from '../../../util/pattern.ts';
import { oneLine, truncate } from '../../../util/text.ts';
import { parseTime } from '../../../util/time.ts';

/** How many lines one read asks for, and how many bytes it takes. */
export const TAIL = { fewestLines: 8, mostLines: 2048, bytes: 1_048_576 } as const;
/** containerd holds an unfinished line back until it has this many bytes. */
const RUNTIME_BUFFER = 16_384;
/** The steps that a pattern may take over one read. */
const MATCH_BUDGET = 4_000_000;
const KEPT = { lines: 5, length: 200 };
const STAMPED = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+]\d\d:\d\d) /;

/** The last line of a read. If it was unfinished, the next read may find it longer. */
export interface Bookmark {
  /** Its time stamp and first bytes. Empty for an empty log. */
  head: string;
  length: number;
}

export interface Tail {
  /**
   * `Quiet`: every line since the bookmark was seen, and none is progress. `Gap`: some lines may have been missed.
   * `Unreadable`: this is not a log, since a kubelet sends some of its errors with status 200.
   */
  finding: 'Progress' | 'Quiet' | 'Gap' | 'Unreadable';
  bookmark: Bookmark;
  /** The latest sign of progress, with its time by the node's clock. */
  sign?: { line: string; at?: number };
  newLines: number;
  /** A read of more lines could close the gap. */
  hasMore: boolean;
  /** Of a gap: the log has lines that this read did not search. */
  isPartial?: boolean;
  lastLines: string[];
  /** The program draws a progress bar, whose latest steps the container runtime may be holding back. */
  heldBack: boolean;
  /** A packed pod has gone on to another index since the bookmark, or may have among lines that were not read. */
  mayHaveBegun?: boolean;
}

const textOf = (line: string): string => line.slice(line.indexOf(' ') + 1);
const decoded = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();
/** A progress bar redraws its line after a carriage return. Each drawing counts as a line. */
const framesOf = (text: string): string[] =>
  decoded(text)
    .split(/[\r\n]/)
    .filter(Boolean);
/** A copy, since a slice would keep the whole read in memory. */
const shown = (frame = ''): string =>
  Buffer.from(truncate(oneLine(frame.slice(0, 1000)), KEPT.length)).toString();

function bookmarkOf(line = ''): Bookmark {
  return { head: Buffer.from(line.slice(0, KEPT.length), 'latin1').toString('latin1'), length: line.length };
}

function isHeldBack(lines: string[]): boolean {
  const last = textOf(lines.at(-1) ?? '');
  const passesThrough = !last.endsWith('\n') && last.length % RUNTIME_BUFFER !== 0;
  return !passesThrough && lines.slice(-TAIL.fewestLines).some((line) => /\r[^\n]/.test(line));
}

/** The lines after the bookmark, led by what has been added to the marked line. Undefined if that is not there. */
function linesAfter(lines: string[], { head, length }: Bookmark): string[] | undefined {
  if (!head) return lines.length === 0 ? [] : undefined;
  const position = lines.findLastIndex((line) => line.startsWith(head));
  const marked = lines[position];
  if (marked === undefined) return undefined;
  const rest = lines.slice(position + 1);
  if (!/[^\n]/.test(marked.slice(length))) return rest;
  const stamp = marked.slice(0, marked.indexOf(' ') + 1);
  return [stamp + marked.slice(Math.max(stamp.length, marked.lastIndexOf('\r', length) + 1)), ...rest];
}

function latestSign(lines: string[], pattern: Pattern | undefined): Tail['sign'] | 'TooLong' {
  let budget = MATCH_BUDGET;
  for (const line of lines.toReversed()) {
    const at = parseTime(line.slice(0, line.indexOf(' ')));
    const frames = framesOf(textOf(line));
    if (!pattern) return { line: shown(frames.at(-1)), at };
    for (const frame of frames.toReversed()) {
      if ((budget -= frame.length * pattern.size) < 0) return 'TooLong';
      if (pattern.test(frame)) return { line: shown(frame), at };
    }
  }
  return undefined;
}

/** `body` holds the last `asked` lines with their time stamps, in Latin-1. There is no bookmark at the first read. */
export function readTail(body: string, asked: number, before: Bookmark | undefined, pattern?: Pattern): Tail {
  const lines = body.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const isCut = body.length >= TAIL.bytes;
  if (isCut && lines.length > 1) lines.pop();
  const bookmark = bookmarkOf(lines.at(-1));
  const lastLines = lines.slice(-KEPT.lines).map((line) => shown(framesOf(textOf(line)).at(-1)));
  const seen = { bookmark, lastLines: lastLines.filter(Boolean), heldBack: isHeldBack(lines) };
  if (!lines.every((line) => STAMPED.test(line)))
    return { ...seen, finding: 'Unreadable', newLines: 0, hasMore: false };

  const fresh = before && linesAfter(lines, before);
  const sign = latestSign(fresh ?? lines, pattern);
  const newLines = (fresh ?? lines).length;
  if (typeof sign === 'object')
    return {
      ...seen,
      finding: 'Progress',
      sign,
      newLines,
      hasMore: false,
      mayHaveBegun: fresh?.some(markerIn) ?? true,
    };
  if (fresh && !isCut && !sign) return { ...seen, finding: 'Quiet', newLines, hasMore: false };
  // A kubelet counts each piece of a long line as a line.
  const pieces = lines.reduce((sum, line) => sum + Math.ceil(line.length / RUNTIME_BUFFER), 0);
  const hasMore = !isCut && !sign && pieces >= asked && asked < TAIL.mostLines;
  return {
    ...seen,
    finding: 'Gap',
    newLines,
    hasMore,
    isPartial: isCut || sign !== undefined || pieces >= asked,
  };
}

/** How many lines to ask for next: at once if the read left a gap that more lines could close, or else next time. */
export function linesToAsk({ finding, hasMore, newLines }: Tail, asked: number): number {
  if (finding === 'Progress') return TAIL.fewestLines;
  return Math.min(TAIL.mostLines, hasMore ? asked * 16 : TAIL.fewestLines + 2 * newLines);
}
