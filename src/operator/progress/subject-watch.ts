import pMap from 'p-map';
import type { Pod } from '../../api/kubernetes.ts';
import { markerIn } from '../../api/packs.ts';
import type { ProgressSpec, StallNote } from '../../api/run-progress.ts';
import { type Observed, type Sign, stallSummary } from '../../engine/run/stalls/findings.ts';
import { afterRound, type Round, type Silence, UNWATCHED } from '../../engine/run/stalls/silence.ts';
import type { Subject } from '../../engine/run/stalls/subjects.ts';
import type { Clock } from '../../util/clock.ts';
import type { Pattern } from '../../util/pattern.ts';
import { LogCursor, type Reading } from './log-cursor.ts';
import type { LogReader } from './log-reader.ts';

const MEMBERS_AT_ONCE = 4;
const QUOTED_PEERS = 8;
/** A round finds the first of these that any of its logs shows. */
const PRECEDENCE: Round['finding'][] = ['Progress', 'Gap', 'Unreadable'];

/** The logs of one pod, or of one group. */
export class SubjectWatch implements Observed {
  readonly subject: Subject;
  silence: Silence = UNWATCHED;
  sign?: Sign;
  error?: string;
  /** The log that last showed progress comes first. */
  #cursors: LogCursor[];

  constructor(subject: Subject, reader: LogReader, clock: Clock) {
    this.subject = subject;
    this.#cursors = subject.logs.map((log) => new LogCursor(log, reader, clock));
  }

  /** While the first log shows progress, a group of any size costs one read. */
  async round(waited: number, pattern: Pattern | undefined, mustBeSure: boolean): Promise<void> {
    const read = (cursor: LogCursor): Promise<Reading> => cursor.read(pattern, mustBeSure);
    const readings = await pMap(this.#cursors.slice(0, 1), read);
    if (readings[0]?.finding !== 'Progress')
      readings.push(...(await pMap(this.#cursors.slice(1), read, { concurrency: MEMBERS_AT_ONCE })));

    const finding = PRECEDENCE.find((one) => readings.some((reading) => reading.finding === one)) ?? 'Quiet';
    // A line that is there at a group's first round may be from before its last member started.
    const isRecent = this.silence.finding !== undefined || this.#cursors.length === 1;
    const startsAnew = readings.some((reading) => reading.startsAnew);
    const isMarker = startsAnew && readings.some(({ sign }) => markerIn(sign?.line ?? ''));
    const endsStartup = pattern !== undefined && isRecent && !isMarker;
    const heldBack = readings.some((reading) => reading.heldBack);
    this.silence = afterRound(this.silence, { finding, waited, endsStartup, startsAnew, heldBack });
    this.error = readings.find(({ error }) => error)?.error;

    const latest = readings.reduce((best, one) => ((one.sign?.at ?? 0) > (best.sign?.at ?? 0) ? one : best));
    if (!latest.sign || latest.sign.at < (this.sign?.at ?? 0)) return;
    this.sign = latest.sign;
    this.#cursors.unshift(...this.#cursors.splice(readings.indexOf(latest), 1));
  }

  /** By the pods' UIDs. */
  notes(progress: ProgressSpec | undefined): [string, StallNote][] {
    const summary = stallSummary(this, progress);
    const lines = new Map<Pod, string[]>();
    for (const { log, lastLines } of this.#cursors)
      lines.set(log.pod, [...(lines.get(log.pod) ?? []), ...lastLines]);
    const quoted = [...lines].filter(([, own]) => own.length > 0).slice(0, QUOTED_PEERS);
    return [...lines].map(([pod, own]) => {
      const others = quoted.filter(([other]) => other !== pod);
      const peers = Object.fromEntries(
        others.map(([{ metadata }, its]) => [metadata.name, its.at(-1) ?? '']),
      );
      return [pod.metadata.uid, { summary, lines: own, peers }];
    });
  }

  close(): void {
    for (const cursor of this.#cursors) cursor.close();
  }
}
