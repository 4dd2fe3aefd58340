/** Node pools and groups that take nodes away whatever runs on them. */
import type { Manifest } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { listAt, textAt, valueAt } from '../../util/json.ts';
import { groupBy } from '../../util/grouping.ts';
import { itemsAt, nameOf } from '../fields.ts';
import { KINDS } from '../kinds.ts';
import { isAutoMode, isKarpenterNode, nodeGroupOf, providerOf, zoneOf } from '../node-groups.ts';
import type { Hit, Rule } from '../rule.ts';
import { durationSeconds } from '../../util/time.ts';

const GRACE_PERIOD = ['spec', 'template', 'spec', 'terminationGracePeriod'];
const EXPIRE_AFTER = ['spec', 'template', 'spec', 'expireAfter'];
const DEFAULT_EXPIRY_HOURS = 720;

/** EKS Auto Mode gives each NodeClaim a grace period that its NodePool does not show, and bounds a node's life. */
const AUTO_MODE = { grace: '24h', expiry: '336h', limit: '21 days' };

function gracePeriodOf(pool: Manifest): string | undefined {
  return textAt(pool, ...GRACE_PERIOD) ?? (isAutoMode(pool) ? AUTO_MODE.grace : undefined);
}

function inAutoMode(object: Manifest, grace: string): Hit {
  const isWritten = textAt(object, ...GRACE_PERIOD) !== undefined;
  return {
    object,
    path: isWritten ? GRACE_PERIOD : GRACE_PERIOD.slice(0, -1),
    message: `EKS Auto Mode deletes even protected pods ${grace} after their node drifts, which is about weekly, or reaches the age of ${textAt(object, ...EXPIRE_AFTER) ?? AUTO_MODE.expiry}.${isWritten ? '' : ' The NodePool does not show this default.'}`,
    fix: `Checkpoint, or give long jobs a NodePool of your own with a longer terminationGracePeriod. No node lives longer than ${AUTO_MODE.limit}.`,
  };
}

export const nodePoolGracePeriod: Rule = {
  name: 'nodepool-grace-period',
  severity: 'warning',
  description:
    'A Karpenter NodePool has a `terminationGracePeriod`. Karpenter then drains drifted nodes despite `do-not-disrupt`, and after that period deletes their pods, whatever protects them. In EKS Auto Mode every NodePool has one, of 24 hours by default.',
  reads: [KINDS.nodePool],
  *check(inventory) {
    for (const object of inventory.all(KINDS.nodePool)) {
      const grace = gracePeriodOf(object);
      if (!grace) continue;
      if (isAutoMode(object)) {
        yield inAutoMode(object, grace);
        continue;
      }
      const expiry = textAt(object, ...EXPIRE_AFTER) ?? `${DEFAULT_EXPIRY_HOURS}h`;
      yield {
        object,
        path: GRACE_PERIOD,
        message: `Karpenter deletes even protected pods ${grace} after their node drifts${expiry === 'Never' ? '' : ` or reaches the age of ${expiry}`}.`,
        fix: 'Remove terminationGracePeriod, or make it longer than your longest job.',
      };
    }
  },
};

export const nodePoolExpiry: Rule = {
  name: 'nodepool-expiry',
  severity: 'warning',
  description:
    'A Karpenter NodePool expires nodes sooner than the default of 30 days. From Karpenter 1.0 an expired node is drained whatever runs on it. Protected pods only stall that drain, and only until any `terminationGracePeriod` ends.',
  reads: [KINDS.nodePool],
  *check(inventory) {
    for (const object of inventory.all(KINDS.nodePool)) {
      const expiry = textAt(object, ...EXPIRE_AFTER) ?? 'Never';
      if (!/^(?:\d+[hms])+$/.test(expiry) || durationSeconds(expiry) >= DEFAULT_EXPIRY_HOURS * 3600) continue;
      const grace = gracePeriodOf(object);
      const fate = grace ? `are deleted ${grace} later` : 'stall the drain, and the others are evicted';
      yield {
        object,
        path: EXPIRE_AFTER,
        message: `Karpenter drains each node at the age of ${expiry}, even one that holds protected pods. Those ${fate}.`,
        fix: `Give long jobs a NodePool with a longer expireAfter${isAutoMode(object) ? `. EKS Auto Mode allows ${AUTO_MODE.limit} at most` : ', or Never'}.`,
      };
    }
  },
};

function acrossZones(object: Manifest, path: FieldPath, group: string, zones: string[]): Hit {
  return {
    object,
    path,
    message: `The node group ${group} spans ${zones.join(', ')}. When a scale-down leaves the zones uneven, AWS terminates nodes to rebalance them, whatever runs there.`,
    fix: 'Use one group per zone, or suspend AZRebalance on its Auto Scaling group.',
  };
}

export const nodeGroupAcrossZones: Rule = {
  name: 'node-group-across-zones',
  severity: 'warning',
  description:
    'An AWS node group spans several zones, going by its nodes or by an eksctl `ClusterConfig`. AWS rebalances the zones by terminating nodes, which no annotation prevents. Nodes do not show whether you have suspended `AZRebalance`, so this is only a note unless Cluster Autoscaler is there to unbalance them.',
  reads: [KINDS.node],
  *check(inventory) {
    const nodes = inventory
      .all(KINDS.node)
      .filter((node) => providerOf(node) === 'aws' && !isKarpenterNode(node));
    const severity = inventory.installed('Cluster Autoscaler').length > 0 ? undefined : 'note';
    for (const [group, members] of groupBy(nodes, (node) => nodeGroupOf(node) ?? '')) {
      const zones = [...new Set(members.flatMap((node) => zoneOf(node) ?? []))].sort();
      if (group && zones.length > 1)
        yield { ...acrossZones(members[0], ['metadata', 'labels'], group, zones), severity };
    }
    for (const config of inventory.all('ClusterConfig.eksctl.io')) {
      for (const path of ['nodeGroups', 'managedNodeGroups'].flatMap((list) => itemsAt(config, list))) {
        const group = valueAt(config, ...path);
        const zones = listAt(group, 'availabilityZones').filter((zone) => typeof zone === 'string');
        if (zones.length < 2 || listAt(group, 'asgSuspendProcesses').includes('AZRebalance')) continue;
        yield acrossZones(
          config,
          [...path, 'availabilityZones'],
          textAt(group, 'name') ?? nameOf(config),
          zones,
        );
      }
    }
  },
};
