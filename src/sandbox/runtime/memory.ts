import { existsSync } from 'node:fs';
import { signalProcess } from '../workspace.ts';
import { allProcesses, firstPidOf, readProc } from './membership.ts';

const POLL_INTERVAL = 100;

/**
 * Memory limits without cgroups, which need root. It samples each limited container's memory and, like the
 * kernel, kills the largest process of one that is over.
 */
export class MemoryLimits {
  readonly #limits = new Map<number, { bytes: number; onKill: () => void }>();
  #containerOf = new Map<number, number>();
  #timer?: NodeJS.Timeout;

  /** Takes the id of the container's first process, and returns a function that lifts the limit. */
  enforce(first: number, bytes: number, onKill: () => void): () => void {
    // Without /proc, as on macOS, memory cannot be measured.
    if (!existsSync('/proc')) return () => {};
    this.#limits.set(first, { bytes, onKill });
    this.#timer ??= setInterval(() => this.#sample(), POLL_INTERVAL).unref();
    return () => {
      this.#limits.delete(first);
      if (this.#limits.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
      this.#containerOf.clear();
    };
  }

  #sample(): void {
    const pids = allProcesses();
    this.#containerOf = new Map(pids.map((pid) => [pid, this.#containerOf.get(pid) ?? firstPidOf(pid)]));
    const members = new Map<number, number[]>();
    for (const [pid, first] of this.#containerOf)
      if (this.#limits.has(first)) members.set(first, [...(members.get(first) ?? []), pid]);

    for (const [first, { bytes, onKill }] of this.#limits) {
      const group = members.get(first) ?? [];
      if (total(group.map((pid) => readBytes(pid, 'status', 'RssAnon'))) <= bytes) continue;
      // That figure is cheap, but counts twice the pages that a parent and its child share.
      const shares = group.map((pid) => readBytes(pid, 'smaps_rollup', 'Pss_Anon'));
      const largest = group[shares.indexOf(Math.max(...shares))];
      if (total(shares) <= bytes || largest === undefined) continue;
      onKill();
      signalProcess(largest, 'SIGKILL');
    }
  }
}

function total(sizes: number[]): number {
  return sizes.reduce((sum, size) => sum + size, 0);
}

function readBytes(pid: number, file: string, field: string): number {
  return Number(new RegExp(`^${field}:\\s*(\\d+) kB`, 'm').exec(readProc(pid, file))?.[1] ?? 0) * 1024;
}
