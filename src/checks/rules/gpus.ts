/** Where Cluster Autoscaler treats GPU nodes differently. */
import type { Manifest, Node } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import {
  acceleratorLabelOf,
  isGpuNode,
  isGpuResource,
  missingAcceleratorLabel,
  offeredInstead,
  samplesOf,
} from '../accelerator.ts';
import { flagOf } from '../components.ts';
import { groupBy } from '../../util/grouping.ts';
import { nameOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { KINDS } from '../kinds.ts';
import { instanceTypeOf, isKarpenterNode, nodeGroupOf } from '../node-groups.ts';
import type { Rule } from '../rule.ts';
import { containersOf } from '../pod-fields.ts';
import { listAt, mapAt } from '../../util/json.ts';
import { someOf } from '../../util/text.ts';

export const gpuNodeUnlabelled: Rule = {
  name: 'gpu-node-unlabelled',
  severity: 'warning',
  description:
    "GPU nodes lack their provider's accelerator label. A new node turns Ready before it advertises its GPUs, and without the label Cluster Autoscaler does not wait: it buys a second node for the same pods, then removes the surplus. A node counts as a GPU node by its instance type, by the other nodes of its group, or by the GPUs that it advertises.",
  reads: [KINDS.node],
  *check(inventory) {
    const kinds = groupBy(
      inventory.all(KINDS.node),
      (node) => `${nodeGroupOf(node)} ${instanceTypeOf(node)}`,
    );
    for (const alike of kinds.values()) {
      const nodes = alike as (Manifest & Node)[];
      const samples = samplesOf(nodes);
      const lacking = nodes.flatMap((node) => {
        const label = missingAcceleratorLabel(node, samples);
        return label ? [{ node, label }] : [];
      });
      if (!lacking[0]) continue;
      const { node, label } = lacking[0];
      const group = nodeGroupOf(node);
      yield {
        object: node,
        path: ['metadata', 'labels'],
        message: `GPU nodes lack the label ${label.key}: ${someOf(lacking.map((one) => nameOf(one.node)))}. Cluster Autoscaler does not wait for such a node's GPUs to appear, so it buys twice as many and then scales back.`,
        fix: `Have ${group ? `the node group ${group}` : 'their node group'} register nodes with ${label.key}=${label.value}, or run holdfast operator with --label-gpu-nodes.`,
      };
    }
  },
};

export const gpuLabelWithoutGpus: Rule = {
  name: 'gpu-label-without-gpus',
  severity: 'warning',
  description:
    'Cluster Autoscaler will count these nodes as unready for as long as they live. They have the accelerator label, but offer only MIG slices or `nvidia.com/gpu.shared`, or still no GPU after ten minutes, as with dynamic resource allocation.',
  reads: [KINDS.node],
  *check(inventory) {
    const nodes = inventory
      .all(KINDS.node)
      .filter((node) => acceleratorLabelOf(node) && !isKarpenterNode(node) && offeredInstead(node));
    for (const alike of groupBy(nodes, (node) => `${nodeGroupOf(node)} ${offeredInstead(node)}`).values()) {
      const [object] = alike;
      const label = acceleratorLabelOf(object);
      yield {
        object,
        path: ['metadata', 'labels'],
        message: `Nodes have the label ${label} but offer ${offeredInstead(object)}: ${someOf(alike.map(nameOf))}. Cluster Autoscaler counts such a node as unready, and may remove it or stop scaling its group.`,
        fix: `Take ${label} off their node group. If they should offer whole GPUs, look at their device plugin.`,
      };
    }
  },
};

function usesGpus(inventory: Inventory): boolean {
  const asks = (object: Manifest, container: FieldPath): boolean =>
    Object.entries(mapAt(object, ...container, 'resources', 'limits')).some(
      ([name, amount]) => isGpuResource(name) && Number(amount) > 0,
    );
  return (
    inventory.all(KINDS.node).some(isGpuNode) ||
    inventory.workloads.some(({ object, templates }) =>
      templates
        .flatMap((template) => containersOf(object, template))
        .some((container) => asks(object, container)),
    )
  );
}

const THRESHOLD = 'scale-down-utilization-threshold';
const GPU_THRESHOLD = 'scale-down-gpu-utilization-threshold';

export const gpuThresholdUnset: Rule = {
  name: 'gpu-threshold-unset',
  severity: 'warning',
  description: `Cluster Autoscaler has \`--${THRESHOLD}\` but not \`--${GPU_THRESHOLD}\`. Only the second applies to GPU nodes, and it stays at 0.5. It is only a note if no GPU node or workload is found.`,
  reads: [KINDS.deployment, KINDS.node],
  *check(inventory) {
    for (const component of inventory.installed('Cluster Autoscaler')) {
      const { object, container } = component;
      const threshold = flagOf(component, THRESHOLD);
      if (!threshold || Number(threshold) === 0.5 || flagOf(component, GPU_THRESHOLD)) continue;
      const [path = container] = ['command', 'args'].flatMap((list) =>
        listAt(object, ...container, list).flatMap((word, i) =>
          typeof word === 'string' && word.includes(THRESHOLD) ? [[...container, list, i]] : [],
        ),
      );
      yield {
        object,
        path,
        severity: usesGpus(inventory) ? undefined : 'note',
        message: `--${THRESHOLD}=${threshold} does not apply to GPU nodes. They are still removed when under half of their GPUs are requested.`,
        fix: `Also set --${GPU_THRESHOLD}.`,
      };
    }
  },
};
