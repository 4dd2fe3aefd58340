/** The caches that Runs are decided from, and which Run each change concerns. */
import { isDeepStrictEqual } from 'node:util';
import { type Event, type Node, type Pod, type Service } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { runOf } from '../../api/ownership.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { faultsOf, signOf } from '../../engine/run/bad-nodes/faults.ts';
import { stateOf } from '../../engine/run/nodes.ts';
import { keyOf } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { RUNS, SERVICES } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import { GangSchedulers } from '../caches/gang-schedulers.ts';
import { KueueCaches } from '../caches/kueue.ts';
import { PodCache } from '../caches/pod-cache.ts';
import { type Context, informerOf } from '../context.ts';
import type { ClusterState } from '../caches/cluster-state.ts';

export interface CacheHooks {
  /** Work may be waiting on this change. */
  urgent(key: string): void;
  /** A pod succeeded. The next index waits on that, but successes come in bursts, so they are batched briefly. */
  succeeded(key: string): void;
  /** It can share a pass with others. */
  routine(key: string): void;
  podLeft(key: string, pod: Pod): void;
}

function runKeyOf(object: Pod | Service): string | undefined {
  const name = runOf(object)?.name ?? object.metadata.labels?.[LABELS.run];
  return name ? keyOf({ namespace: object.metadata.namespace, name }) : undefined;
}

export class RunCaches {
  readonly runs: Informer<Run>;
  /** Only the pods that some ledger is still waiting on, so memory follows what is live. */
  readonly pods: PodCache;
  readonly services: Informer<Service>;
  readonly gangs: GangSchedulers;
  readonly kueue: KueueCaches;
  readonly #hooks: CacheHooks;
  readonly #changedNodes = new Set<string>();

  constructor(context: Context, clusterState: ClusterState, hooks: CacheHooks) {
    this.#hooks = hooks;
    this.runs = informerOf(context, RUNS, {
      onChange: (change) => {
        clusterState.workloads.noteRun(change);
        const sameSpec =
          change.type === 'updated' &&
          change.previous.metadata.generation === change.object.metadata.generation;
        hooks[sameSpec ? 'routine' : 'urgent'](keyOf(change.object.metadata));
      },
    });
    this.pods = new PodCache(context, {
      labelSelector: `${LABELS.run},!${LABELS.settled}`,
      groupBy: runKeyOf,
    });
    this.pods.changes.add((change) => this.#onPod(change));
    this.services = informerOf(context, SERVICES, {
      labelSelector: LABELS.runUid,
      trim: ({ metadata }) => ({ metadata }),
      groupBy: runKeyOf,
      onChange: ({ object }) => this.#routine(runKeyOf(object)),
    });
    this.gangs = new GangSchedulers(context, clusterState, (key) => hooks.routine(key));
    const wakeAll = (): void => {
      for (const [key, run] of this.runs.store.all) if (!hasEnded(run)) hooks.routine(key);
    };
    this.kueue = new KueueCaches(context, clusterState.kinds, (key) =>
      key ? hooks.routine(key) : wakeAll(),
    );
    clusterState.programs.changes.add(wakeAll);
    clusterState.namespaceChanges.add((change) => {
      const { name, annotations = {} } = change.object.metadata;
      const before = change.type === 'updated' ? change.previous.metadata.annotations : {};
      if (isDeepStrictEqual(before, annotations)) return;
      for (const [key, run] of this.runs.store.all)
        if (run.metadata.namespace === name && !hasEnded(run)) hooks.routine(key);
    });
    clusterState.newEvents.add((event) => this.#onEvent(event));
    clusterState.nodes.changes.add((change) => this.#onBadNode(change));
    clusterState.nodes.changes.add((change) => this.#onNode(change, clusterState.nodes.all));
  }

  async start(): Promise<void> {
    await Promise.all([
      this.runs.start(),
      this.pods.informer.start(),
      this.services.start(),
      this.gangs.start(),
      this.kueue.start(),
    ]);
  }

  stop(): void {
    for (const informer of [this.runs, this.pods.informer, this.services, this.gangs, this.kueue])
      informer.stop();
  }

  #routine(key: string | undefined): void {
    if (key) this.#hooks.routine(key);
  }

  #onPod(change: Change<Pod>): void {
    const pod = change.object;
    const key = runKeyOf(pod);
    const earlierKey = change.type === 'updated' ? runKeyOf(change.previous) : key;
    if (change.type === 'updated' && earlierKey && earlierKey !== key) {
      this.#hooks.podLeft(earlierKey, change.previous);
      this.#hooks.routine(earlierKey);
    }
    if (!key) return;
    if (change.type === 'deleted') this.#hooks.podLeft(key, pod);
    const { phase, containerStatuses } = pod.status ?? {};
    const deleting = pod.metadata.deletionTimestamp !== undefined;
    if (change.type === 'deleted') this.#hooks.routine(key);
    else if (phase === 'Succeeded' && !deleting) this.#hooks.succeeded(key);
    else if (deleting || phase === 'Failed' || containerStatuses?.some(({ state }) => state?.terminated))
      this.#hooks.urgent(key);
    else this.#hooks.routine(key);
  }

  #onEvent({ involvedObject: { kind, namespace, name = '' } }: Event): void {
    const pod = kind === 'Pod' ? this.pods.store.get({ namespace, name }) : undefined;
    if (pod) this.#routine(runKeyOf(pod));
  }

  /** A fault concerns every Run, since their Pending pods could land on the node. So does a cordon that hid one. */
  #onBadNode(change: Change<Node>): void {
    const signs = (node: Node): string =>
      faultsOf(node)
        .map((fault) => `${signOf(fault)} ${fault.harmsRunningPods} ${node.spec?.unschedulable}`)
        .join();
    const changed = signs(change.object) !== (change.type === 'updated' ? signs(change.previous) : '');
    if (!changed && change.type !== 'added') return;
    for (const [key, run] of this.runs.store.all)
      if (changed ? !hasEnded(run) : run.status?.excludedNodes) this.#hooks.routine(key);
  }

  /** Whether an unreachable node's pods are held depends on all the other nodes. One sweep serves a burst. */
  #onNode(change: Change<Node>, nodes: ReadonlyMap<string, Node>): void {
    if (change.type === 'updated' && stateOf(change.previous).state === stateOf(change.object).state) return;
    if (this.#changedNodes.add(change.object.metadata.name).size > 1) return;
    queueMicrotask(() => {
      for (const pod of this.pods.store.all.values()) {
        const { nodeName } = pod.spec;
        const affected =
          nodeName && (this.#changedNodes.has(nodeName) || stateOf(nodes.get(nodeName)).state !== 'Ready');
        const key = affected ? runKeyOf(pod) : undefined;
        if (key) this.#hooks.urgent(key);
      }
      this.#changedNodes.clear();
    });
  }
}
