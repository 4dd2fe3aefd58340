import { refOf } from '../../kube/api.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { messageOf } from '../../util/text.ts';
import type { Context } from '../context.ts';
import { type LogBudget, LogReader } from './log-reader.ts';

interface Entry {
  leastWait: number;
  waited: number;
  round: (waited: number) => Promise<void>;
}

/** Repeats rounds of log reads within one budget. Namespaces take turns at it. */
export class Lane {
  readonly reader: LogReader;
  readonly #queue: WorkQueue;
  readonly #entries = new Map<string, Entry>();
  readonly #sizes = new Map<string | undefined, number>();
  #joined = 0;

  constructor(context: Context, workers: number, budget: LogBudget) {
    this.reader = new LogReader(context, budget);
    this.#queue = new WorkQueue({
      clock: context.clock,
      workers,
      namespaceOf: (key) => refOf(key).namespace,
      handle: (key) => this.#run(key),
      onError: (_key, error) => context.log.error({ error: messageOf(error) }, 'cannot watch a log'),
    });
    this.#queue.start();
  }

  /** Calls `round` again and again, with the least time that has passed since its last call. Returns a function that stops that. */
  join(namespace: string | undefined, leastWait: number, round: Entry['round']): () => void {
    const key = `${namespace}/${this.#joined++}`;
    this.#entries.set(key, { leastWait, waited: 0, round });
    this.#count(namespace, 1);
    this.#queue.add(key);
    return () => {
      if (this.#entries.delete(key)) this.#count(namespace, -1);
      this.#queue.forget(key);
    };
  }

  stop(): Promise<void> {
    this.reader.stop();
    return this.#queue.stop();
  }

  #count(namespace: string | undefined, change: number): void {
    const size = (this.#sizes.get(namespace) ?? 0) + change;
    if (size > 0) this.#sizes.set(namespace, size);
    else this.#sizes.delete(namespace);
  }

  async #run(key: string): Promise<void> {
    const entry = this.#entries.get(key);
    if (!entry) return;
    const { waited } = entry;
    entry.waited = 0;
    await entry.round(waited);
    if (!this.#entries.has(key)) return;
    // A namespace with more pods than the budget covers is read less often, and the others need not wait behind it.
    const size = this.#sizes.get(refOf(key).namespace) ?? 0;
    entry.waited = Math.max(entry.leastWait, (1000 * size) / this.reader.budget.readsPerSecond);
    this.#queue.addAfter(key, entry.waited);
  }
}
