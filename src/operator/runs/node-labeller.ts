/**
 * Karpenter buys no node for a pod that rules out others by name or hostname. So in a cluster that has Karpenter, a node
 * is given a label before any pod is kept off it. Elsewhere it gets none: Cluster Autoscaler would take the label to be
 * on every new node of the same group.
 */
import type { Node } from '../../api/kubernetes.ts';
import { isLabelled, NODE_UID_LABEL } from '../../api/node-marks.ts';
import type { Start } from '../../engine/run/world.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import { NODE_CLAIM } from '../caches/kinds.ts';

/** Copies of nodes that could not be labelled. Pods keep off those by name. */
const refused = new WeakSet<Node>();

/** False if the starts are out of date, since a node that they name has changed. */
export async function labelBarredNodes({ kinds, nodes }: ClusterState, starts: Start[]): Promise<boolean> {
  const barred = new Set(starts.flatMap((start) => start.barred ?? []));
  const unlabelled = [...barred].filter((node) => !isLabelled(node) && !refused.has(node));
  if (unlabelled.length === 0 || !kinds.served(NODE_CLAIM)) return true;
  const label = async (node: Node): Promise<void> => {
    const { name, uid } = node.metadata;
    if (await nodes.mark(node, { labels: { [NODE_UID_LABEL]: uid } })) return;
    // After a conflict, this brings the newer copy.
    await nodes.refresh(name);
    const current = nodes.all.get(name);
    if (current?.metadata.resourceVersion === node.metadata.resourceVersion) refused.add(current ?? node);
  };
  await Promise.all(unlabelled.map(label));
  return false;
}
