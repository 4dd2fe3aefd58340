/** Gathers from the caches what a pod's protection depends on. */
import { isDeepStrictEqual } from 'node:util';
import type { Metadata, Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import type { NodeClaim } from '../../engine/protection/emptying.ts';
import { type Notice, noticeOf } from '../../engine/protection/notice.ts';
import type { Ancestors, PodInput } from '../../engine/protection/desired.ts';
import type { ObjectRef } from '../../kube/api.ts';
import { Listeners } from '../../util/listeners.ts';
import { NODE_CLAIM } from '../caches/kinds.ts';
import type { LabelledServices } from '../caches/labelled-services.ts';
import { OptionalInformer } from '../caches/optional-informer.ts';
import type { OtherPods } from '../caches/other-pods.ts';
import type { PodCache } from '../caches/pod-cache.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { Context } from '../context.ts';

const READ_CONDITIONS = new Set(['Drifted', 'Initialized']);

function trimClaim({ metadata, status }: NodeClaim): NodeClaim {
  const { name, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  const deadline = metadata.annotations?.[ANNOTATIONS.terminationTime];
  const annotations = deadline === undefined ? undefined : { [ANNOTATIONS.terminationTime]: deadline };
  const conditions = status?.conditions?.filter(({ type }) => READ_CONDITIONS.has(type));
  return {
    metadata: { name, uid, resourceVersion, creationTimestamp, deletionTimestamp, annotations },
    status: { nodeName: status?.nodeName, conditions },
  };
}

export class ProtectionCaches {
  /** Emits the name of a node whose NodeClaim has changed. */
  readonly claimChanges = new Listeners<string>();
  readonly clusterState: ClusterState;
  readonly podCaches: PodCache[];
  readonly services: LabelledServices;
  readonly maxProtection: number;
  readonly #context: Context;
  readonly #claims: OptionalInformer<NodeClaim>;

  constructor(
    context: Context,
    clusterState: ClusterState,
    pods: { own: PodCache; others: OtherPods },
    maxProtection: number,
  ) {
    this.#context = context;
    this.clusterState = clusterState;
    this.podCaches = [pods.own, pods.others.cache];
    this.services = pods.others.services;
    this.maxProtection = maxProtection;
    this.#claims = new OptionalInformer<NodeClaim>(context, clusterState.kinds, NODE_CLAIM, {
      trim: trimClaim,
      groupBy: ({ status }) => status?.nodeName,
      onChange: (change) => {
        const node = change.object.status?.nodeName;
        // Karpenter rewrites a claim's status as pods come and go.
        const state = ({ metadata, status }: NodeClaim): unknown => [
          metadata.deletionTimestamp,
          metadata.annotations,
          status,
        ];
        const isSame =
          change.type === 'updated' && isDeepStrictEqual(state(change.previous), state(change.object));
        if (node && !isSame) this.claimChanges.tell(node);
      },
    });
    clusterState.newEvents.add(({ involvedObject: { kind, name = '' } }) => {
      const node = kind === 'NodeClaim' ? this.#claims.store?.get({ name })?.status?.nodeName : undefined;
      if (node) this.claimChanges.tell(node);
    });
  }

  start(): Promise<void> {
    return this.#claims.start();
  }

  stop(): void {
    this.#claims.stop();
  }

  pod(ref: ObjectRef): Pod | undefined {
    return this.podCaches.map(({ store }) => store.get(ref)).find(Boolean);
  }

  *pods(): Generator<Pod> {
    for (const { store } of this.podCaches) yield* store.all.values();
  }

  ancestorsOf(object: { metadata: Metadata }): Ancestors {
    const { workloads, namespaces } = this.clusterState;
    return {
      owners: workloads.ownersOf(object).concat(this.services.ownerOf(object) ?? []),
      namespace: namespaces.store.get({ name: object.metadata.namespace ?? '' }),
    };
  }

  claims(): NodeClaim[] {
    return [...(this.#claims.store?.all.values() ?? [])];
  }

  claimOf(node: string): NodeClaim | undefined {
    return this.#claims.store?.group(node)[0];
  }

  noticeOn(name: string): Notice | undefined {
    const { clusterState } = this;
    const claim = this.claimOf(name);
    return noticeOf(clusterState.nodes.all.get(name), claim, [
      ...clusterState.eventsAbout('Node', { name }),
      ...(claim ? clusterState.eventsAbout('NodeClaim', claim.metadata) : []),
    ]);
  }

  inputOf(pod: Pod): PodInput {
    const { clusterState, maxProtection } = this;
    return {
      ...this.ancestorsOf(pod),
      notice: this.noticeOn(pod.spec.nodeName ?? ''),
      hasOwnBudget: clusterState.budgetsOf(pod).some(({ metadata }) => !metadata.labels?.[LABELS.budget]),
      maxProtection,
      now: this.#context.clock.now(),
    };
  }
}
