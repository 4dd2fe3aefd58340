import pMap from 'p-map';
import { isFinished, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { isTracked, runOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { claimsOf, countedPods, counts } from '../../engine/run/claims.ts';
import type { Actions, Retirement } from '../../engine/run/world.ts';
import { refOf } from '../../kube/api.ts';
import { PODS, RUNS } from '../../kube/resources.ts';
import { trimPod } from '../../verdict/trim.ts';
import type { Nodes } from '../caches/nodes.ts';
import type { Context } from '../context.ts';
import { PodClaimer } from './pod-claimer.ts';
import type { RunCaches } from './run-caches.ts';

/** A mass node loss can put thousands of a Run's pods in doubt. */
const FRESH_READS_AT_ONCE = 8;

/** The pods that bear one Run's name: which of them count, which have vanished, and which have no Run any more. */
export class RunPods {
  readonly claimer: PodClaimer;
  /** The clean-up at the Run's end has been done. */
  areFinishedDeleted = false;
  readonly #key: string;
  readonly #context: Context;
  readonly #caches: RunCaches;
  readonly #nodes: Nodes;
  /** The last copies of pods that left the watch before they were released. */
  readonly #departed = new Map<string, Pod>();
  /** Departed pods that may only have lost a label, since a watch with a selector reports that as a deletion. */
  readonly #unconfirmed = new Set<string>();
  /** The Runs of pods here that a fresh read has shown to be gone. */
  readonly #goneRuns = new Set<string | undefined>([undefined]);

  constructor(key: string, context: Context, caches: RunCaches, nodes: Nodes) {
    this.#key = key;
    this.#context = context;
    this.#caches = caches;
    this.#nodes = nodes;
    this.claimer = new PodClaimer(context);
  }

  get isEmpty(): boolean {
    return this.#all().length === 0 && this.claimer.backoff.retryAt === Infinity;
  }

  get vanished(): Set<string> {
    return new Set([...this.#departed.keys()].filter((uid) => !this.#unconfirmed.has(uid)));
  }

  countedBy(run: Run): Pod[] {
    return countedPods(run, this.#all());
  }

  leftWatch(pod: Pod): void {
    const { uid, deletionTimestamp } = pod.metadata;
    this.#departed.set(uid, pod);
    if (!deletionTimestamp && !isFinished(pod)) this.#unconfirmed.add(uid);
  }

  /** Caches a pod that the API server has returned, ahead of the watch. */
  remember(pod: Pod): void {
    const labels = pod.metadata.labels ?? {};
    if (labels[LABELS.run] && !labels[LABELS.settled]) this.#caches.pods.informer.remember(pod);
    else this.#departed.set(pod.metadata.uid, trimPod(pod));
  }

  /** Returns whether the pod had left the watch. */
  forget({ metadata: { uid } }: Pod): boolean {
    this.#unconfirmed.delete(uid);
    return this.#departed.delete(uid);
  }

  /** Reads these pods and their nodes afresh, into the caches. */
  async reread(pods: Pod[]): Promise<void> {
    const nodes = new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []));
    const reads = [
      ...[...nodes].map((name) => () => this.#nodes.refresh(name)),
      ...pods.map(({ metadata }) => async () => {
        const pod = await this.#context.api.get(PODS, metadata);
        if (pod?.metadata.uid === metadata.uid) this.#caches.pods.informer.remember(pod);
      }),
    ];
    await pMap(reads, (read): Promise<unknown> => read(), { concurrency: FRESH_READS_AT_ONCE });
  }

  async deleteFinished({ metadata: { namespace, uid } }: Run, which: Actions['deletePods']): Promise<void> {
    if (this.areFinishedDeleted) return;
    const labelSelector = `${LABELS.runUid}=${uid}`;
    const fieldSelector = which === 'Succeeded' ? 'status.phase=Succeeded' : undefined;
    await this.#context.api.deleteAll(PODS, { namespace, labelSelector, fieldSelector });
    this.areFinishedDeleted = true;
  }

  /** Takes back the Run's orphans, and lets go of the pods that are no longer its own. */
  async claim(run: Run): Promise<void> {
    const claimOf = claimsOf(run);
    const unconfirmed = [...this.#unconfirmed].flatMap((uid) => this.#departed.get(uid) ?? []);
    const confirm = async (last: Pod): Promise<void> => {
      const pod = await this.#context.api.get(PODS, last.metadata);
      this.#unconfirmed.delete(last.metadata.uid);
      if (pod?.metadata.uid !== last.metadata.uid) return;
      const claim = claimOf(pod);
      // Its label is back, and the watch will show it again.
      if (counts(claim) && !pod.metadata.labels?.[LABELS.settled]) this.#caches.pods.informer.remember(pod);
      else if (counts(claim)) return;
      if (claim === 'Leaving') this.claimer.noteLeaving(pod);
      this.forget(last);
    };
    await pMap(unconfirmed, confirm, { concurrency: FRESH_READS_AT_ONCE });
    const orphans: Pod[] = [];
    for (const pod of this.#caches.pods.store.group(this.#key)) {
      const claim = claimOf(pod);
      if (claim === 'Leaving') this.claimer.noteLeaving(pod);
      else if (claim === 'Orphan' && !pod.metadata.deletionTimestamp) orphans.push(pod);
    }
    await this.claimer.claim(run, orphans);
  }

  /** Pods whose Run is gone. A lingering finalizer would fail the drain of their node. */
  async strays(run: Run | undefined): Promise<Retirement[]> {
    const claimOf = run && claimsOf(run);
    const isForeign = (pod: Pod): boolean => !claimOf || claimOf(pod) === 'Foreign';
    const runUidOf = (pod: Pod): string | undefined => runOf(pod)?.uid;
    for (const pod of this.#departed.values()) {
      const isOfNoUse = claimOf?.(pod) === 'Leaving' || (isForeign(pod) && !isTracked(pod));
      if (isOfNoUse) this.forget(pod);
    }
    const strays = this.#all().filter((pod) => isForeign(pod) && isTracked(pod));
    // A copy that someone made of a member has the finalizer too.
    const isAbandoned = (pod: Pod): boolean =>
      this.#goneRuns.has(runUidOf(pod)) || runUidOf(pod) === run?.metadata.uid;
    if (!strays.every(isAbandoned)) {
      // The Run may only be missing from a cache that lags.
      const fresh = await this.#context.api.get(RUNS, refOf(this.#key));
      if (fresh) this.#caches.runs.remember(fresh);
      for (const uid of strays.map(runUidOf)) if (uid !== fresh?.metadata.uid) this.#goneRuns.add(uid);
    }
    return strays.filter(isAbandoned).map((pod) => ({ pod, detach: false, release: true }));
  }

  #all(): Pod[] {
    const cached = this.#caches.pods.store.group(this.#key);
    if (this.#departed.size === 0) return cached;
    return [
      ...this.#departed.values(),
      ...cached.filter(({ metadata }) => !this.#departed.has(metadata.uid)),
    ];
  }
}
