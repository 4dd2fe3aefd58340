/** Marks the nodes that new pods are to keep off, and times how long protected pods have held each. */
import { isFinished, type Node, type Pod } from '../../api/kubernetes.ts';
import { avoidMark, closedLabels, heldMark, KEPT_OFF, NODE_MARKS } from '../../api/node-marks.ts';
import { parseTime } from '../../util/time.ts';
import { emptyingOf, type Holding, holdingOf } from '../../engine/protection/emptying.ts';
import { bearsProtection } from '../../engine/protection/desired.ts';
import type { Change } from '../../kube/store.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { actsIn, type Context, queueOf } from '../context.ts';
import type { ProtectionCaches } from './protection-caches.ts';

/** Pods by their UIDs, under any number of keys. */
type PodIndex = Map<string, Map<string, Pod>>;

const heldNodes = (pod: Pod): string[] =>
  pod.spec.nodeName && !isFinished(pod) && bearsProtection(pod) ? [pod.spec.nodeName] : [];

function awaitedLabels(pod: Pod): string[] {
  const { annotations, deletionTimestamp } = pod.metadata;
  const waits = !pod.spec.nodeName && !pod.spec.schedulingGates?.length && !isFinished(pod);
  return waits && !deletionTimestamp ? (annotations?.[KEPT_OFF]?.split(',') ?? []) : [];
}

/** Applies a change to the index. Returns the keys that have gained their first pod, or lost their last. */
function reindex(index: PodIndex, change: Change<Pod>, keysOf: (pod: Pod) => string[]): string[] {
  const { uid } = change.object.metadata;
  const before = change.type === 'added' ? [] : keysOf(change.previous);
  const after = change.type === 'deleted' ? [] : keysOf(change.object);
  return [...new Set([...before, ...after])].filter((key) => {
    const wasThere = index.has(key);
    const pods = index.get(key) ?? new Map<string, Pod>();
    if (after.includes(key)) pods.set(uid, change.object);
    else pods.delete(uid);
    if (pods.size > 0) index.set(key, pods);
    else index.delete(key);
    return wasThere !== index.has(key);
  });
}

export class NodeEmptier {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #caches: ProtectionCaches;
  /** By node. */
  readonly #holders: PodIndex = new Map();
  readonly #holdings = new Map<string, Holding | undefined>();
  /** By the label of the node that they are kept off. */
  readonly #waiting: PodIndex = new Map();
  readonly #closed = new Set<string>();

  constructor(context: Context, caches: ProtectionCaches) {
    this.#context = context;
    this.#caches = caches;
    // One worker, so that the count of closed nodes is right when the next is decided.
    this.queue = queueOf(context, 'node', 1, (name) => this.#reconcile(name), 'empty-node');
    for (const { changes } of caches.podCaches)
      changes.add((change) => {
        const waitChanged = reindex(this.#waiting, change, awaitedLabels).length > 0;
        for (const name of [
          ...reindex(this.#holders, change, heldNodes),
          ...(waitChanged ? this.#closed : []),
        ])
          this.queue.add(name);
      });
    caches.claimChanges.add((name) => this.queue.add(name));
    caches.clusterState.nodes.changes.add((change) => this.#onNode(change));
  }

  #onNode({ type, object: node }: Change<Node>): void {
    const { name } = node.metadata;
    if (type === 'deleted') {
      this.#holdings.delete(name);
      this.queue.forget(name);
    } else this.queue.add(name);
    if (type !== 'deleted' && closedLabels(node).length > 0) this.#closed.add(name);
    else if (this.#closed.delete(name)) {
      // Only so many nodes may be closed at once, so another may close now.
      for (const { metadata } of this.#caches.clusterState.nodes.all.values())
        if (metadata.annotations?.[NODE_MARKS.avoid]) this.queue.add(metadata.name);
    }
  }

  #holdingOf(node: Node, now: number): Holding | undefined {
    const { name } = node.metadata;
    const mark = heldMark(node);
    const recorded = mark && { since: parseTime(mark.since) ?? now, namespace: mark.namespace };
    // Another namespace's operator recorded this hold, and only that one can see it end.
    if (recorded && !actsIn(this.#context, recorded.namespace)) return recorded;
    const before = this.#holdings.has(name) ? this.#holdings.get(name) : recorded;
    const holding = holdingOf(before, [...(this.#holders.get(name)?.values() ?? [])], now);
    this.#holdings.set(name, holding);
    return holding;
  }

  #waitingSince(node: Node): number | undefined {
    const pods = closedLabels(node).flatMap((label) => [...(this.#waiting.get(label)?.values() ?? [])]);
    const times = pods.map(({ metadata }) => parseTime(metadata.creationTimestamp) ?? 0);
    return times.length > 0 ? times.reduce((a, b) => Math.min(a, b)) : undefined;
  }

  async #reconcile(name: string): Promise<void> {
    const caches = this.#caches;
    const { nodes } = caches.clusterState;
    const node = nodes.all.get(name);
    if (!node) return;
    const now = this.#context.clock.now();
    const { avoid, changes, wakeAt } = emptyingOf({
      node,
      claim: caches.claimOf(name),
      holding: this.#holdingOf(node, now),
      waitingSince: this.#waitingSince(node),
      claims: () => caches.claims(),
      closedNodes: () => this.#closed.size,
      maxProtection: caches.maxProtection,
      now,
    });
    if (wakeAt < Infinity) this.queue.addAfter(name, wakeAt - now);
    if (!changes || !(await nodes.mark(node, changes))) return;
    const before = avoidMark(node);
    if (avoid?.reason !== before?.reason || avoid?.closedAt !== before?.closedAt)
      this.#context.log.info(
        { node: name, reason: avoid?.reason, closed: avoid?.closedAt !== undefined },
        avoid ? 'new pods keep off a node' : 'new pods may use a node again',
      );
  }
}
