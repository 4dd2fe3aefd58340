import { markerIn, packOf } from '../../api/packs.ts';
import { type Bookmark, linesToAsk, readTail, TAIL, type Tail } from '../../engine/run/stalls/log-tail.ts';
import type { Sign } from '../../engine/run/stalls/findings.ts';
import type { Clock } from '../../util/clock.ts';
import type { Pattern } from '../../util/pattern.ts';
import { messageOf } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import type { Listener, LogReader, LogRef } from './log-reader.ts';

export interface Reading extends Pick<Tail, 'finding'> {
  sign?: Sign;
  /** The sign's time by its node's clock. */
  stampedAt?: number;
  /** The log has grown by more than is searched. */
  missedLines?: boolean;
  heldBack?: boolean;
  startsAnew?: boolean;
  error?: string;
}

/** Going on to the next index is progress, whatever the pattern says. */
const withMarkers = (pattern: Pattern): Pattern => ({
  size: pattern.size,
  test: (text) => markerIn(text) !== undefined || pattern.test(text),
});

/** How far one container's log has been read. */
export class LogCursor {
  readonly log: LogRef;
  /** Kept only while the log is quiet, since only a stall's verdict needs them. */
  lastLines: string[] = [];
  readonly #reader: LogReader;
  readonly #clock: Clock;
  #bookmark?: Bookmark;
  #lines: number = TAIL.fewestLines;
  #readAt: number;
  #hadOutput = false;
  #listener?: Listener;
  #closed = false;

  constructor(log: LogRef, reader: LogReader, clock: Clock) {
    this.log = log;
    this.#reader = reader;
    this.#clock = clock;
    this.#readAt = parseTime(log.pod.metadata.creationTimestamp) ?? 0;
  }

  /** `mustBeSure`: a pod may be stopped on this evidence. */
  async read(pattern: Pattern | undefined, mustBeSure: boolean): Promise<Reading> {
    const pod = this.log.pod.metadata.name;
    const isPacked = packOf(this.log.pod) !== undefined;
    const signs = pattern && isPacked ? withMarkers(pattern) : pattern;
    let tail: Tail;
    try {
      do {
        const body = await this.#reader.tail(this.log, this.#lines);
        tail = this.#reader.timed(() => readTail(body, this.#lines, this.#bookmark, signs));
        this.#lines = linesToAsk(tail, this.#lines);
      } while (tail.hasMore);
    } catch (error) {
      return { finding: 'Unreadable', error: `the log of ${pod} cannot be read: ${messageOf(error)}` };
    }
    if (tail.finding === 'Unreadable')
      return { finding: 'Unreadable', error: `the node of ${pod} sent an error in place of its log.` };

    const now = this.#clock.now();
    const at = Math.min(now, Math.max(this.#readAt, tail.sign?.at ?? now));
    this.#readAt = now;
    this.#bookmark = tail.bookmark;
    this.#hadOutput ||= tail.bookmark.length > 0;
    if (tail.finding !== 'Quiet') this.lastLines = [];
    else if (mustBeSure) this.lastLines = tail.lastLines;
    const wasRotated = mustBeSure && this.#hadOutput && tail.bookmark.length === 0;
    const finding = wasRotated ? this.#afterRotation(tail) : tail.finding;
    const startsAnew = isPacked && (finding === 'Gap' || tail.mayHaveBegun);
    if (wasRotated) return { finding, startsAnew };
    this.#listener?.close();
    return {
      finding,
      sign: tail.sign && { at, pod, line: tail.sign.line },
      stampedAt: tail.sign?.at,
      missedLines: tail.finding === 'Gap' && tail.isPartial,
      heldBack: tail.heldBack,
      startsAnew,
    };
  }

  close(): void {
    this.#closed = true;
    this.#listener?.close();
  }

  /** A log that is empty at two reads may have been filled and rotated between them. Only a stream can tell. */
  #afterRotation({ finding }: Tail): Tail['finding'] {
    if (this.#listener?.isQuiet) return finding;
    if (!this.#closed) this.#listener = this.#reader.listen(this.log);
    return 'Gap';
  }
}
