/** Progress on standard error: redrawn in place on a terminal, and plain lines anywhere else. */
import { createLogUpdate } from 'log-update';
import { healingSince } from '../../api/healing.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { splitMember } from '../../engine/run/tally.ts';
import type { Api } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { messageOf, oneLine, truncate } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { note, paint } from '../common/output.ts';
import { elapsed, progressLine } from '../status/describe-run.ts';
import { closedIn, longestRunning, type PaceStart, timeLeft } from '../status/sweep.ts';
import type { SweepView } from '../status/sweep-view.ts';

const BAR_WIDTH = 24;
const PLAIN_INTERVAL = 5000;
/** Every pod passes through these. They are worth a plain line only if they last. */
const TRANSIENT = new Set(['Scheduling', 'PodsStarting']);

interface Outlook {
  /** The end of a line that gives the time left, or nothing. */
  left: string;
  longest?: string;
}

export class Progress {
  readonly #runs = new Map<string, Run>();
  /** By the UID of a Run that has inputs. */
  readonly sweeps = new Map<string, SweepView>();
  readonly #paces = new Map<string, PaceStart>();
  /** Lines that are not a Run's, by key. */
  readonly #others = new Map<string, string>();
  readonly #printed = new Map<string, { text: string; reason?: string; at: number }>();
  readonly #screen =
    process.stderr.isTTY && process.stderr.rows > 0 && process.env['TERM'] !== 'dumb'
      ? createLogUpdate(process.stderr)
      : undefined;
  readonly #ticker = setInterval(() => this.#draw(), 1000).unref();

  /** Runs `write` with the live lines out of its way. */
  above(write: () => void): void {
    this.#screen?.clear();
    write();
    if (this.#screen) this.#draw();
  }

  say(line: string): void {
    this.above(() => note(line));
  }

  /** An informer's `onError`. It reports a repeated failure once, and gives up only on a 403. */
  watchErrors(giveUp: (error: unknown) => void): (error: unknown) => void {
    let last = '';
    return (error) => {
      if (hasCode(error, 403)) giveUp(error);
      else if (messageOf(error) !== last) this.say(`${(last = messageOf(error))}; trying again`);
    };
  }

  update(run: Run): void {
    const before = this.#runs.get(run.metadata.uid)?.status;
    this.#runs.set(run.metadata.uid, run);
    // Time spent waiting for a queue or a first node says nothing about the pace.
    if (run.status?.phase !== 'Running') this.#paces.delete(run.metadata.uid);
    else if (!this.#paces.has(run.metadata.uid))
      this.#paces.set(run.metadata.uid, { time: Date.now(), closed: closedIn(run.status) });
    const charged = (status?: RunStatus): number => (status ? status.failures + status.disruptions : 0);
    const added = charged(run.status) - charged(before);
    const endings = added > 0 ? (run.status?.recentEndings?.slice(-added) ?? []) : [];
    for (const { pod, member, cause, chargedTo, excused, message } of endings) {
      const cost = excused ? ' (excused)' : chargedTo === 'disruptions' ? ' (free)' : '';
      this.say(`${this.#inputOf(run, member) ?? pod}: ${cause}${cost}. ${message}`);
    }
    if (added > endings.length) this.say(`${run.metadata.name}: and ${added - endings.length} more`);
    this.tellHealing(run, before);
    this.#draw();
  }

  tellHealing(run: Run, before: RunStatus | undefined): void {
    for (const { kind, count, listed } of healingSince(before, run.status)) {
      for (const { member, message } of listed)
        this.say(`${this.#inputOf(run, member) ?? run.metadata.name}: ${kind}. ${message}`);
      if (count > listed.length)
        this.say(`${run.metadata.name}: ${kind}, ${count - listed.length} more times`);
    }
  }

  #inputOf(run: Run, member: string | undefined): string | undefined {
    return this.sweeps.get(run.metadata.uid)?.names(...splitMember(member));
  }

  /** Keeps one more line up to date. */
  show(key: string, line: string): void {
    if (this.#others.get(key) === oneLine(line)) return;
    this.#others.set(key, oneLine(line));
    if (this.#screen) this.#draw();
    else note(line);
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#runs.clear();
    this.#others.clear();
    this.#screen?.clear();
    this.#screen?.done();
  }

  #draw(): void {
    const shown = [...this.#runs.values()].flatMap((run) =>
      run.status && !hasEnded(run)
        ? [{ ...run.metadata, ...run.status, ...this.#outlook(run.metadata.uid, run.status) }]
        : [],
    );
    if (!this.#screen) shown.forEach((status) => this.#printPlain(status));
    else if (shown.length + this.#others.size > 0)
      this.#screen([...shown.map((status) => liveLines(status)), ...this.#others.values()].join('\n'));
    else this.#screen.clear();
  }

  #outlook(uid: string, status: RunStatus): Outlook {
    const [pace, sweep, now] = [this.#paces.get(uid), this.sweeps.get(uid), Date.now()];
    const left = pace && timeLeft(status, pace, now);
    const longest = sweep ? longestRunning(sweep.pods, sweep.names, now, sweep.places) : [];
    return {
      left: left === undefined ? '' : `, about ${formatDuration(left)} left`,
      longest: longest.length > 0 ? `Running longest: ${longest.join(', ')}` : undefined,
    };
  }

  #printPlain(status: RunStatus & Outlook & { name: string; uid: string }): void {
    const waits = status.reason ? `. ${status.reason}: ${status.message}` : '';
    // Without the times, which change even while nothing happens.
    const text = progressLine(status) + waits;
    const last = this.#printed.get(status.uid);
    const now = Date.now();
    const isNewReason =
      status.reason !== undefined && status.reason !== last?.reason && !TRANSIENT.has(status.reason);
    if (last && (text === last.text || (!isNewReason && now < last.at + PLAIN_INTERVAL))) return;
    this.#printed.set(status.uid, { text, reason: status.reason ?? last?.reason, at: now });
    const longest = status.longest ? `. ${status.longest}` : '';
    note(`${status.name}: ${progressLine(status)}${status.left}${longest}${waits}`);
  }
}

function liveLines(status: RunStatus & Outlook & { name: string }): string {
  const widthOf = (count: number): number =>
    Math.min(BAR_WIDTH, Math.floor((BAR_WIDTH * count) / Math.max(1, status.total)));
  const [done, closed] = [widthOf(status.succeeded), widthOf(closedIn(status))];
  const bar =
    paint('green', '█'.repeat(done), process.stderr) +
    paint('red', '▓'.repeat(closed - done), process.stderr) +
    paint('dim', '░'.repeat(BAR_WIDTH - closed), process.stderr);
  const remarks = [status.longest, status.reason && `${status.reason}: ${status.message}`];
  return [
    `${status.name} ${bar} ${progressLine(status)}, ${elapsed(status, Date.now())}${status.left}`,
    ...remarks.flatMap((text) => (text ? paint('dim', truncate(oneLine(text), 300), process.stderr) : [])),
  ].join('\n');
}

/** What following a Run or a Dispatcher needs. */
export interface Session {
  api: Api;
  progress: Progress;
  signal: AbortSignal;
}
