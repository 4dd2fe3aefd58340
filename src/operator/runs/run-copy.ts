import type { Run } from '../../api/run.ts';
import type { Decision } from '../../engine/run/world.ts';
import { refOf, statusPatch } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informer.ts';
import { RUNS } from '../../kube/resources.ts';
import type { Context } from '../context.ts';
import { SavePacer } from './save-pacer.ts';
import { reportUnsavedStatus } from './unsaved-status.ts';

/** Reads and writes one Run, so that no decision is made from a copy that is older than the operator's last write. */
export class RunCopy {
  /** A later Run of the same name is not this one. */
  readonly uid: string | undefined;
  /** The cache may be behind, so the Run must be read again before the next decision. */
  mayBeStale = false;
  readonly #key: string;
  readonly #context: Context;
  readonly #runs: Informer<Run>;
  readonly #pacer = new SavePacer();

  constructor(key: string, context: Context, runs: Informer<Run>) {
    this.uid = runs.store.all.get(key)?.metadata.uid;
    this.#key = key;
    this.#context = context;
    this.#runs = runs;
  }

  /** Undefined once the Run is gone. */
  get(): Run | undefined {
    const run = this.#runs.store.all.get(this.#key);
    return run?.metadata.uid === this.uid ? run : undefined;
  }

  /** False if the Run is gone, and its watch has yet to report that. */
  async reread(): Promise<boolean> {
    const run = await this.#context.api.get(RUNS, refOf(this.#key));
    if (run) this.#runs.remember(run);
    this.mayBeStale = !run && this.get() !== undefined;
    return !this.mayBeStale;
  }

  saveDueAt({ change }: Decision): number {
    return this.#pacer.dueAt(change);
  }

  /** Undefined if the Run has changed meanwhile. That costs nothing: the next pass counts the same endings. */
  async save(run: Run, { status }: Decision): Promise<Run | undefined> {
    const { api, clock, log } = this.#context;
    const patch = statusPatch(run, status);
    try {
      const saved = await api.patch(RUNS, run.metadata, patch, { type: 'json', subresource: 'status' });
      this.#pacer.saved(JSON.stringify(saved).length, clock.now());
      this.#runs.remember(saved);
      if (status?.phase !== run.status?.phase)
        log.info({ run: this.#key, phase: status?.phase, reason: status?.reason }, 'phase changed');
      return saved;
    } catch (error) {
      // After a timeout the write may have happened, so the cache cannot be trusted either way.
      this.mayBeStale = true;
      if (hasCode(error, 404, 409)) return undefined;
      await reportUnsavedStatus(this.#context, run, error);
      throw error;
    }
  }

  /** Only if it is unchanged, since its TTL may have been raised since this copy was read. */
  async delete({ metadata }: Run): Promise<void> {
    const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
    await this.#context.api.delete(RUNS, metadata, { propagationPolicy: 'Background', preconditions });
  }
}
