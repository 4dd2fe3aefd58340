/** Reads the ends of pods' logs, within a budget of its own. It takes none of the client's request slots. */
import type { Counter } from 'prom-client';
import type { Pod } from '../../api/kubernetes.ts';
import { TAIL } from '../../engine/run/stalls/log-tail.ts';
import { sleep } from '../../util/clock.ts';
import type { Context } from '../context.ts';
import { counter } from '../monitoring/instruments.ts';

const READ_TIMEOUT = 10_000;
/** Each stream takes one of its node's few inotify instances. */
const MOST_STREAMS = { all: 32, namespace: 8 };
const FOLLOWED = { tailLines: 64, limitBytes: 4 * TAIL.bytes };

export interface LogBudget {
  readsPerSecond: number;
  bytesPerSecond: number;
  streams?: typeof MOST_STREAMS;
}

export interface LogRef {
  pod: Pod;
  container: string;
}

/** A log that is being followed. */
export interface Listener {
  /** False once a byte has come, or the stream has ended. */
  isQuiet: boolean;
  close(): void;
}

export class LogReader {
  readonly budget: LogBudget;
  readonly #context: Context;
  readonly #reads: Counter;
  readonly #bytes: Counter;
  /** Of each wait, read and stream. */
  readonly #open = new Set<AbortController>();
  /** The namespace of each stream. */
  readonly #streams = new Map<object, string | undefined>();
  /** How long the next read must wait, as of `#owedAt`. */
  #owed = 0;
  #owedAt = 0;
  #stopped = false;

  constructor(context: Context, budget: LogBudget) {
    this.budget = budget;
    this.#context = context;
    this.#reads = counter(
      context,
      { name: 'holdfast_log_reads_total', help: "Reads of pods' logs for signs of progress." },
      [{ result: 'read' }, { result: 'failed' }],
    );
    this.#bytes = counter(context, {
      name: 'holdfast_log_read_bytes_total',
      help: 'The bytes of those reads.',
    });
  }

  /** The last lines with their time stamps, in Latin-1. */
  async tail({ pod, container }: LogRef, tailLines: number): Promise<string> {
    const { api, clock, readLogs = true } = this.#context;
    if (!readLogs) throw new Error('the administrator has turned off the reading of logs');
    const request = this.#begin();
    const { signal } = request;
    const wait = this.#spend(1000 / this.budget.readsPerSecond);
    if (wait > 0) await sleep(clock, wait, signal);
    const cancel = clock.after(READ_TIMEOUT, () => request.abort());
    let body = '';
    try {
      signal.throwIfAborted();
      const options = { container, tailLines, timestamps: true, limitBytes: TAIL.bytes, signal };
      for await (const chunk of api.logs(pod.metadata, options)) {
        body += Buffer.from(chunk).toString('latin1');
        if (body.length >= TAIL.bytes) break;
      }
      this.#reads.inc({ result: 'read' });
      return body;
    } catch (error) {
      this.#reads.inc({ result: 'failed' });
      throw signal.aborted ? new Error('its node did not answer in time') : error;
    } finally {
      cancel();
      this.#open.delete(request);
      this.#bytes.inc(body.length);
      this.#spend((1000 * body.length) / this.budget.bytesPerSecond);
    }
  }

  /** Charges the time that `match` takes to the budget, so that users' patterns get at most a tenth of a core. */
  timed<T>(match: () => T): T {
    const { clock } = this.#context;
    const began = clock.now();
    const result = match();
    this.#spend(Math.min(READ_TIMEOUT, 10 * Math.max(0, clock.now() - began)));
    return result;
  }

  /** Follows an empty log until its first byte. Undefined if too many are being followed. */
  listen({ pod, container }: LogRef): Listener | undefined {
    const { namespace } = pod.metadata;
    if (!this.#hasRoom(namespace)) return undefined;
    const request = this.#begin();
    const close = (): void => {
      listener.isQuiet = false;
      request.abort();
      this.#open.delete(request);
      this.#streams.delete(listener);
    };
    const listener = { isQuiet: true, close };
    this.#streams.set(listener, namespace);
    this.#spend(1000 / this.budget.readsPerSecond);
    const follow = async (): Promise<void> => {
      const options = { container, follow: true, limitBytes: 1, signal: request.signal };
      for await (const chunk of this.#context.api.logs(pod.metadata, options)) if (chunk.length > 0) return;
    };
    follow().then(close, close);
    return listener;
  }

  /**
   * Passes on a log's whole lines, from a few back, until its container ends. False if some may have been missed, as
   * when too many logs are being followed. `isFirst` lets it exceed its namespace's share.
   */
  async follow(
    { pod, container }: LogRef,
    take: (lines: string) => void,
    { signal, isFirst }: { signal: AbortSignal; isFirst: boolean },
  ): Promise<boolean> {
    if (!this.#hasRoom(isFirst ? undefined : pod.metadata.namespace)) return false;
    const request = this.#begin();
    signal.addEventListener('abort', () => request.abort());
    this.#streams.set(request, pod.metadata.namespace);
    const options = { container, follow: true, timestamps: true, ...FOLLOWED, signal: request.signal };
    let [rest, bytes] = ['', 0];
    try {
      for await (const chunk of this.#context.api.logs(pod.metadata, options)) {
        bytes += chunk.length;
        this.#bytes.inc(chunk.length);
        const text = rest + Buffer.from(chunk).toString('latin1');
        const end = text.lastIndexOf('\n') + 1;
        if (end > 0) take(text.slice(0, end));
        rest = text.slice(end);
      }
      if (rest) take(rest);
      return bytes < FOLLOWED.limitBytes;
    } catch {
      return false;
    } finally {
      this.#open.delete(request);
      this.#streams.delete(request);
    }
  }

  stop(): void {
    this.#stopped = true;
    for (const request of this.#open) request.abort();
  }

  #hasRoom(namespace: string | undefined): boolean {
    const beside = [...this.#streams.values()].filter((other) => other === namespace);
    const { streams = MOST_STREAMS } = this.budget;
    return this.#streams.size < streams.all && beside.length < streams.namespace;
  }

  #begin(): AbortController {
    const request = new AbortController();
    if (this.#stopped) request.abort();
    this.#open.add(request);
    return request;
  }

  /** Returns how long the caller must wait for its turn. */
  #spend(milliseconds: number): number {
    const now = this.#context.clock.now();
    const wait = Math.max(0, this.#owed - Math.abs(now - this.#owedAt));
    [this.#owed, this.#owedAt] = [wait + milliseconds, now];
    return wait;
  }
}
