/** The jobs that own pods, of every kind, with what is worth remembering of those that are gone. */
import { groupOf, jobKindOf, JOB_KINDS, sameKind } from '../../api/job-kinds.ts';
import { controllerOf, type Metadata, type OwnerReference } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { runsBelowController } from '../../api/ownership.ts';
import type { Resource } from '../../kube/api.ts';
import type { InformerOptions } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import { RUNS } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import type { Owner, Workload } from '../../verdict/evidence.ts';
import { trimWorkload } from '../../verdict/trim.ts';
import { isSuspended, outcomeStatus } from '../../verdict/workloads.ts';
import { type Context, informerOf } from '../context.ts';
import { Recent } from '../../util/recent.ts';
import type { Kinds } from './kinds.ts';
import { OptionalInformer } from './optional-informer.ts';
import { nonEmptyAt, valueAt } from '../../util/json.ts';

const MAX_OWNERS = 5;
const KEPT_SUSPENSIONS = 4;
const BUILT_IN: Resource<Workload>[] = JOB_KINDS.filter((kind) => groupOf(kind) === 'batch');

interface Watch {
  start(): Promise<void>;
  stop(): void;
}

/** Some kinds keep a record of every step in their status. Verdicts and protection read only this much. */
function trim(workload: Workload): Workload {
  const trimmed = trimWorkload(workload);
  const podLabel = nonEmptyAt(
    workload.spec,
    'jobTargetRef',
    'template',
    'metadata',
    'labels',
    LABELS.protect,
  );
  const spec = {
    ...trimmed.spec,
    rolloutStrategy: nonEmptyAt(workload.spec, 'rolloutStrategy'),
    rollout: valueAt(workload.spec, 'rollout'),
    jobTargetRef: podLabel && { template: { metadata: { labels: { [LABELS.protect]: podLabel } } } },
  };
  return { ...trimmed, spec, status: outcomeStatus(trimmed) };
}

export class Workloads {
  readonly changes = new Listeners<Change<Workload>>();
  readonly #context: Context;
  readonly #kinds: Kinds;
  readonly #watches = new Map<string, Watch>();
  readonly #present = new Map<string, Pick<Owner, 'object' | 'suspendedAt'>>();
  readonly #gone: Recent<Pick<Owner, 'object' | 'gone'>>;
  /** Owners that were read directly, because their watch had not shown them yet. */
  readonly #fetched: Recent<Pick<Owner, 'object' | 'gone'>>;
  readonly #options: InformerOptions<Workload> = { trim, onChange: (change) => this.#note(change) };
  #stopped = false;

  constructor(context: Context, kinds: Kinds) {
    this.#context = context;
    this.#kinds = kinds;
    this.#gone = new Recent(context.clock, { age: 900_000, size: 10_000 });
    this.#fetched = new Recent(context.clock, { age: 5000, size: 1000 });
    for (const resource of BUILT_IN)
      this.#watches.set(`batch/${resource.kind}`, informerOf(context, resource, this.#options));
  }

  async start(): Promise<void> {
    for (const kind of JOB_KINDS) this.#watchKind(kind);
    await Promise.all([...this.#watches.values()].map((watch) => watch.start()));
  }

  stop(): void {
    this.#stopped = true;
    for (const watch of this.#watches.values()) watch.stop();
  }

  /** Runs have a watch of their own, whose changes come in here. */
  noteRun(change: Change<Workload>): void {
    const object = trim(change.object);
    this.#note(
      change.type === 'added'
        ? { ...change, object }
        : { ...change, object, previous: trim(change.previous) },
    );
  }

  *all(): Generator<Workload> {
    for (const { object } of this.#present.values()) if (object) yield object;
  }

  get(uid: string): Workload | undefined {
    return this.#present.get(uid)?.object;
  }

  /** A pod's Run, its controller, then that one's, and so on, as far as they are known. */
  ownersOf(object: { metadata: Metadata }): Owner[] {
    return this.#references(object).map(({ kind, name, uid }) => ({ kind, name, uid, ...this.#known(uid) }));
  }

  /** The same, after reading any owner that the watches have not shown. */
  async resolve(object: { metadata: Metadata }): Promise<Owner[]> {
    for (let depth = 0; depth < MAX_OWNERS; depth++) {
      const reference = this.#references(object)[depth];
      if (!reference) break;
      if (!this.#known(reference.uid)) await this.#fetch(reference, object.metadata.namespace);
    }
    return this.ownersOf(object);
  }

  #known(uid: string): Pick<Owner, 'object' | 'gone' | 'suspendedAt'> | undefined {
    return this.#present.get(uid) ?? this.#gone.get(uid) ?? this.#fetched.get(uid);
  }

  #references(object: { metadata: Metadata }): OwnerReference[] {
    const references = runsBelowController(object);
    for (let next = controllerOf(object); next && references.length < MAX_OWNERS;) {
      references.push(next);
      const owner = this.#known(next.uid)?.object;
      // A Spark executor's controller is its driver's pod. It names its application as one more owner.
      const beside: OwnerReference | undefined =
        next.kind === 'Pod' ? object.metadata.ownerReferences?.find((one) => jobKindOf(one)) : undefined;
      next = owner ? controllerOf(owner) : beside;
    }
    return references;
  }

  async #fetch(reference: OwnerReference, namespace: string | undefined): Promise<void> {
    const resource = BUILT_IN.find((known) => sameKind(known, reference)) ?? this.#kinds.served(reference);
    if (!resource) return;
    void this.#watchKind(reference)?.start();
    try {
      const found = await this.#context.api.get(resource, { namespace, name: reference.name });
      this.#fetched.set(
        reference.uid,
        found?.metadata.uid === reference.uid ? { object: trim(found) } : { gone: {} },
      );
    } catch {
      // Its watch reports a kind that cannot be read. The owner is then known by name alone.
      this.#fetched.set(reference.uid, {});
    }
  }

  /** Returns the watch only if this call created it. */
  #watchKind(type: { apiVersion: string; kind: string }): Watch | undefined {
    const key = `${groupOf(type)}/${type.kind}`;
    if (this.#stopped || this.#watches.has(key) || sameKind(type, RUNS)) return undefined;
    const watch = new OptionalInformer(this.#context, this.#kinds, type, this.#options);
    this.#watches.set(key, watch);
    return watch;
  }

  #note(change: Change<Workload>): void {
    const { object } = change;
    const { uid } = object.metadata;
    const now = this.#context.clock.now();
    if (change.type === 'deleted') {
      this.#present.delete(uid);
      this.#gone.set(uid, { object, gone: { at: now } });
    } else {
      const earlier = this.#present.get(uid)?.suspendedAt;
      const justSuspended = change.type === 'updated' && isSuspended(object) && !isSuspended(change.previous);
      this.#present.set(uid, {
        object,
        suspendedAt: justSuspended ? [...(earlier ?? []), now].slice(-KEPT_SUSPENSIONS) : earlier,
      });
    }
    this.changes.tell(change);
  }
}
