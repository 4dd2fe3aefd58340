/**
 * Keeps nodes that no running pod protects: those of a Run that is restarting, and those that hold finished pods
 * of a job whose controller would run them again.
 */
import { recountsProgress } from '../../api/job-kinds.ts';
import { containerStatuses, controllerOf, type Node, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { NODE_MARKS, type RestartMark, restartMarks } from '../../api/node-marks.ts';
import { parseTime } from '../../util/time.ts';
import { markChanges } from '../../engine/protection/marks.ts';
import { isWorthKeeping } from '../../engine/protection/restarts.ts';
import { nearestLabel } from '../../engine/protection/desired.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { endCondition } from '../../verdict/workloads.ts';
import type { OtherPods } from '../caches/other-pods.ts';
import { actsIn, type Context, queueOf } from '../context.ts';
import { changesLabel } from './pod-protector.ts';
import type { RestartTracker } from './restart-tracker.ts';
import type { ProtectionCaches } from './protection-caches.ts';

const KEEP = { [ANNOTATIONS.scaleDownDisabled]: 'true', [ANNOTATIONS.doNotDisrupt]: 'true' };

export class NodeProtector {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #caches: ProtectionCaches;
  readonly #pods: OtherPods;
  readonly #restarts: RestartTracker;

  constructor(context: Context, caches: ProtectionCaches, pods: OtherPods, restarts: RestartTracker) {
    this.#context = context;
    this.#caches = caches;
    this.#pods = pods;
    this.#restarts = restarts;
    this.queue = queueOf(context, 'node', 8, (name) => this.#reconcile(name), 'keep-node');
    for (const changes of [restarts.changes, caches.claimChanges])
      changes.add((name) => this.queue.add(name));
    const { nodes, workloads, namespaceChanges } = caches.clusterState;
    const everyNode = (): void => nodes.all.forEach((_, name) => this.queue.add(name));
    pods.cache.changes.add(({ object: pod }) => {
      if (pod.spec.nodeName && pod.status?.phase === 'Succeeded' && recountsProgress(controllerOf(pod)))
        this.queue.add(pod.spec.nodeName);
    });
    nodes.changes.add(({ object: { metadata } }) => this.queue.add(metadata.name));
    namespaceChanges.add((change) => changesLabel(LABELS.keepNodes, change) && everyNode());
    workloads.changes.add((change) => {
      const ended =
        change.type === 'deleted' ||
        (change.type === 'updated' && !endCondition(change.previous) && endCondition(change.object));
      if ((ended && recountsProgress(change.object)) || changesLabel(LABELS.keepNodes, change)) everyNode();
    });
  }

  /** Until when a pod keeps its node. */
  #keepsUntil(pod: Pod): number {
    const { annotations, deletionTimestamp, creationTimestamp } = pod.metadata;
    if (!this.#pods.isNeededByJob(pod) || deletionTimestamp || annotations?.[ANNOTATIONS.released])
      return -Infinity;
    if (nearestLabel(LABELS.keepNodes, pod, this.#caches.ancestorsOf(pod)) !== 'true') return -Infinity;
    const finishedAt = containerStatuses(pod).at(-1)?.state?.terminated?.finishedAt;
    return (parseTime(finishedAt ?? creationTimestamp) ?? 0) + this.#caches.maxProtection;
  }

  /** The operators of other namespaces may keep the same node, so their marks stay. */
  #restartsOn(node: Node): RestartMark[] {
    const { name } = node.metadata;
    const own = this.#restarts.marksOf(name);
    const foreign = restartMarks(node).filter(({ namespace }) => !actsIn(this.#context, namespace));
    if (own.length + foreign.length === 0 || !isWorthKeeping(node, this.#caches.noticeOn(name))) return [];
    return [...own, ...foreign]
      .filter(({ until }) => this.#context.clock.now() < (parseTime(until) ?? 0))
      .sort((a, b) => a.uid.localeCompare(b.uid));
  }

  async #reconcile(name: string): Promise<void> {
    const { clock } = this.#context;
    const { nodes } = this.#caches.clusterState;
    const node = nodes.all.get(name);
    if (!node) return;
    const holders = this.#pods.cache.store.group(name).filter((pod) => this.#keepsUntil(pod) > clock.now());
    const restarts = this.#restartsOn(node);
    const until = Math.min(
      ...holders.map((pod) => this.#keepsUntil(pod)),
      ...restarts.map((restart) => parseTime(restart.until) ?? 0),
    );
    if (until < Infinity) this.queue.addAfter(name, until - clock.now());

    const jobs = holders.map(
      (pod) => `${pod.metadata.namespace}/${controllerOf(pod)?.kind}/${controllerOf(pod)?.name}`,
    );
    const current = node.metadata.annotations;
    const others = (current?.[ANNOTATIONS.keptFor]?.split(',') ?? []).filter(
      (job) => !actsIn(this.#context, job.split('/')[0] ?? ''),
    );
    const records = {
      [ANNOTATIONS.keptFor]: [...new Set([...jobs, ...others])].toSorted().join(',') || undefined,
      [NODE_MARKS.restarts]: restarts.length > 0 ? JSON.stringify(restarts) : undefined,
    };
    const annotations = markChanges(current, Object.values(records).some(Boolean) ? KEEP : {});
    for (const [key, value] of Object.entries(records))
      if (current?.[key] !== value) annotations[key] = value ?? null;
    if (Object.keys(annotations).length > 0) await nodes.mark(node, { annotations });
  }
}
