/** Releases with faults that kill protected work. */
import { isBefore, type Product, titleOf, type Version } from '../components.ts';
import { KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';

function mendedIn(name: string, product: Product, release: Version, fault: string, meanwhile: string): Rule {
  const mended = release.join('.').replace(/\.0$/, '');
  return {
    name,
    severity: 'warning',
    description: `${product} before ${mended} ${fault}.`,
    reads: [KINDS.deployment],
    *check(inventory) {
      for (const component of inventory.installed(product)) {
        if (!isBefore(component.version, release)) continue;
        yield {
          object: component.object,
          path: [...component.container, 'image'],
          message: `${titleOf(component)} ${fault}.`,
          fix: `Upgrade to ${mended} or later. Until then, ${meanwhile}.`,
        };
      }
    },
  };
}

export const oldKeda = mendedIn(
  'old-keda',
  'KEDA',
  [2, 14, 1],
  "deletes all of a ScaledJob's running Jobs at every reconcile, its own restarts included, unless the rollout strategy is gradual",
  'set rollout.strategy: gradual on every ScaledJob; the upgrade itself deletes running Jobs without it',
);

export const oldKarpenter = mendedIn(
  'old-karpenter',
  'Karpenter',
  [1, 0, 0],
  'ignores do-not-disrupt once it has begun to drain a node, so it evicts a pod that arrives just after its decision',
  'a PodDisruptionBudget closes the gap for running pods',
);

export const oldClusterAutoscaler = mendedIn(
  'old-cluster-autoscaler',
  'Cluster Autoscaler',
  [1, 26, 0],
  'does not look at a node again after choosing to remove it, so a pod that has just arrived dies with it, annotated or not',
  'let jobs retry after a disruption',
);

export const autoscalerBehindCluster: Rule = {
  name: 'autoscaler-behind-cluster',
  severity: 'warning',
  description:
    "Cluster Autoscaler's minor release is older than the cluster's, so it may misjudge what the scheduler will do. It is an error for 1.24 or older on Kubernetes 1.25 or newer, where it sees no PodDisruptionBudgets. In files, the cluster's release is read from Nodes.",
  reads: [KINDS.deployment],
  *check(inventory) {
    if (!inventory.clusterVersion) return;
    const [major, minor] = inventory.clusterVersion;
    for (const component of inventory.installed('Cluster Autoscaler')) {
      if (!isBefore(component.version, [major, minor, 0])) continue;
      const blind = isBefore(component.version, [1, 25, 0]) && minor >= 25;
      const effect = blind
        ? 'It asks for PodDisruptionBudgets through an API that is gone, and plans as if there were none'
        : 'It predicts an older scheduler, and can misjudge which nodes are needed';
      yield {
        object: component.object,
        path: [...component.container, 'image'],
        severity: blind ? 'error' : undefined,
        message: `${titleOf(component)} is older than the cluster, which runs ${major}.${minor}. ${effect}.`,
        fix: `Run Cluster Autoscaler ${major}.${minor}.x.`,
      };
    }
  },
};
