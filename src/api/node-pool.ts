/** The labels by which clouds and autoscalers say which set of like nodes a node belongs to. */
import type { Node } from './kubernetes.ts';

export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';
export const CAPACITY_TYPE_LABEL = 'karpenter.sh/capacity-type';
export const KARPENTER_POOL_LABELS = [NODE_POOL_LABEL, 'karpenter.sh/provisioner-name'];

export const NODE_GROUP_LABELS = [
  'eks.amazonaws.com/nodegroup',
  'alpha.eksctl.io/nodegroup-name',
  'kops.k8s.io/instancegroup',
  'cloud.google.com/gke-nodepool',
  'kubernetes.azure.com/agentpool',
  'agentpool',
];

export function nodePoolOf(node: Node | undefined): string | undefined {
  const labels = node?.metadata.labels ?? {};
  return [...KARPENTER_POOL_LABELS, ...NODE_GROUP_LABELS].map((key) => labels[key]).find(Boolean);
}
