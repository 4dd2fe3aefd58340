/** One Dispatcher's Runs and their Secrets, in the cluster. */
import { DISPATCH, type Dispatcher } from '../../api/dispatcher.ts';
import type { Content } from '../../api/dispatcher-message.ts';
import { controllerOf, type KubeObject } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { markedUid } from '../../api/restores.ts';
import { buildRun, buildSecret, contentIn, ownedBy } from '../../engine/dispatch/objects.ts';
import {
  belongsTo,
  type Closure,
  type Dispatched,
  type DispatchRecord,
  type RunSummary,
} from '../../engine/dispatch/record.ts';
import { ledgerOf } from '../../engine/dispatch/status.ts';
import { keyOf, type ObjectRef } from '../../kube/api.ts';
import { hasCode, isAlreadyExists } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informer.ts';
import { RUNS, SECRETS } from '../../kube/resources.ts';
import type { Context } from '../context.ts';

/** A merge patch that removes the Dispatcher's finalizer, and fails if the object has changed. */
export function withoutFinalizer({ metadata }: KubeObject): { metadata: object } {
  const finalizers = (metadata.finalizers ?? []).filter((name) => name !== DISPATCH.finalizer);
  return { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
}

export class DispatchedRuns {
  readonly #context: Context;
  readonly #cache: Informer<RunSummary>;
  readonly #dispatcher: () => Dispatcher;
  /** UIDs of the Runs that are known to own their Secret. */
  readonly #owning = new Set<string>();
  #serial = 0;

  constructor(context: Context, cache: Informer<RunSummary>, dispatcher: () => Dispatcher) {
    this.#context = context;
    this.#cache = cache;
    this.#dispatcher = dispatcher;
  }

  get runs(): Dispatched[] {
    const dispatcher = this.#dispatcher();
    return this.#cache.store.group(keyOf(dispatcher.metadata)).filter((run) => belongsTo(dispatcher, run));
  }

  /** False if a Run of that name is there already. It is in `runs` now, if it is this Dispatcher's. */
  async start(record: DispatchRecord, content?: Content): Promise<boolean> {
    const { api, log } = this.#context;
    const dispatcher = this.#dispatcher();
    const manifest = buildRun(dispatcher, record);
    const ref = { namespace: dispatcher.metadata.namespace, name: manifest.metadata.name ?? '' };
    // First, so that no pod ever waits for its message.
    if (content && !(await this.#writeSecret(ref, content))) return false;
    try {
      this.#cache.remember(await api.create(RUNS, manifest));
    } catch (error) {
      if (isAlreadyExists(error)) {
        await this.#refresh(ref);
        return false;
      }
      if (content && hasCode(error, 400, 403, 422)) await api.delete(SECRETS, ref);
      throw error;
    }
    log.info(
      { dispatcher: keyOf(dispatcher.metadata), run: ref.name, messageId: record.message?.id },
      'run started',
    );
    return true;
  }

  /** Makes the Run own its Secret. The label is tested, since anyone can name a Run after an unrelated Secret. */
  async handOverSecret({ metadata }: Dispatched): Promise<void> {
    if (this.#owning.has(metadata.uid)) return;
    const patch = [
      {
        op: 'test',
        path: `/metadata/labels/${DISPATCH.label.replace('/', '~1')}`,
        value: this.#dispatcher().metadata.name,
      },
      { op: 'add', path: '/metadata/ownerReferences', value: ownedBy('Run', metadata) },
    ];
    await this.#context.api.patch(SECRETS, metadata, patch, { type: 'json' }).catch((error: unknown) => {
      // A failed test is a 422 that names no field, unlike a policy's refusal.
      const isForeign = hasCode(error, 422) && !error.details?.causes?.length;
      if (!isForeign && !hasCode(error, 404)) throw error;
    });
    this.#owning.add(metadata.uid);
  }

  async contentOf({ metadata }: Dispatched): Promise<Content | undefined> {
    const secret = await this.#context.api.get(SECRETS, metadata);
    const isMessage = secret?.metadata.labels?.[DISPATCH.label] === this.#dispatcher().metadata.name;
    return isMessage ? contentIn(secret) : undefined;
  }

  /** Lets a restored Run go on. The backup may have left its Secret out. */
  async resume(run: Dispatched, record: DispatchRecord, content: Content): Promise<void> {
    await this.#writeSecret(run.metadata, content);
    await this.rewrite(run, record, { [ANNOTATIONS.resumed]: 'true' });
    this.#owning.delete(run.metadata.uid);
  }

  /** A restore from backup drops owner references, without which these Runs would outlive their Dispatcher. */
  takeBackRestored(): Promise<unknown>[] {
    const { metadata: owner } = this.#dispatcher();
    if (owner.deletionTimestamp) return [];
    return this.runs
      .filter((run) => !controllerOf(run) && markedUid(run) && run.record.owner !== owner.uid)
      .map(async ({ metadata }) => {
        const ownerReferences = [...(metadata.ownerReferences ?? []), ...ownedBy('Dispatcher', owner)];
        const patch = { metadata: { resourceVersion: metadata.resourceVersion, ownerReferences } };
        this.#cache.remember(await this.#context.api.patch(RUNS, metadata, patch, { type: 'merge' }));
      });
  }

  async rewrite(run: Dispatched, record: DispatchRecord, marks: object = {}): Promise<void> {
    const { metadata } = record.closed ? withoutFinalizer(run) : { metadata: {} };
    const annotations = { ...marks, [DISPATCH.annotation]: JSON.stringify(record) };
    const patch = { metadata: { ...metadata, resourceVersion: run.metadata.resourceVersion, annotations } };
    try {
      this.#cache.remember(await this.#context.api.patch(RUNS, run.metadata, patch, { type: 'merge' }));
    } catch (error) {
      // The write may have happened, and the status must not count past a closure that it has not seen.
      if (!hasCode(error, 404)) await this.#refresh(run.metadata);
      throw error;
    }
  }

  async close(run: Dispatched, as: Closure['as'], final: boolean): Promise<void> {
    const { clock, log } = this.#context;
    const dispatcher = this.#dispatcher();
    const { message } = run.record;
    if (message) await this.handOverSecret(run);
    this.#serial = Math.max(this.#serial, ledgerOf(dispatcher, this.runs).counted) + 1;
    await this.rewrite(run, { ...run.record, closed: { as, final, at: clock.now(), serial: this.#serial } });
    this.#owning.delete(run.metadata.uid);
    if (!message) return;
    const fields = {
      dispatcher: keyOf(dispatcher.metadata),
      run: run.metadata.name,
      messageId: message.id,
      as,
    };
    if (as === 'Dropped') log.warn(fields, 'the queue cannot be told, so the message stays in it');
    else log.info(fields, 'message settled');
  }

  /** Records that the Run's message will not be delivered again, so the Run need not be kept for it. */
  async finalise(run: Dispatched): Promise<void> {
    const { closed } = run.record;
    if (closed?.final !== false) return;
    await this.rewrite(run, {
      ...run.record,
      closed: { ...closed, final: true, at: this.#context.clock.now() },
    });
  }

  async delete({ metadata }: Dispatched): Promise<void> {
    const preconditions = { uid: metadata.uid };
    await this.#context.api.delete(RUNS, metadata, { preconditions, propagationPolicy: 'Background' });
  }

  /** Reads the Run afresh into the cache. False if it does not exist. */
  async #refresh(ref: ObjectRef): Promise<boolean> {
    const run = await this.#context.api.get(RUNS, ref);
    if (run) this.#cache.remember(run);
    return run !== undefined;
  }

  /** False if the Secret's Run turns out to exist already. */
  async #writeSecret(ref: ObjectRef, content: Content): Promise<boolean> {
    const { api } = this.#context;
    const dispatcher = this.#dispatcher();
    const secret = buildSecret(dispatcher, ref.name, content);
    try {
      await api.create(SECRETS, secret);
      return true;
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      if (await this.#refresh(ref)) return false;
      const left = await api.get(SECRETS, ref);
      if (left && controllerOf(left)?.uid === dispatcher.metadata.uid) return true;
      if (left && left.metadata.labels?.[DISPATCH.label] !== dispatcher.metadata.name) throw error;
      // The Secret is left over from a deleted Run, and the garbage collector is about to remove it.
      if (left) await api.delete(SECRETS, ref, { preconditions: { uid: left.metadata.uid } });
      await api.create(SECRETS, secret);
      return true;
    }
  }
}
