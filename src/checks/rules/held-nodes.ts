/** Where nodes go that should have stayed, or stay that should have gone, in spite of protection. */
import { parseGoDuration } from '../../api/do-not-disrupt.ts';
import { groupBy } from '../../util/grouping.ts';
import { PER_NODE_KINDS } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { type AvoidMark, avoidMark, NODE_MARKS, restartMarks } from '../../api/node-marks.ts';
import { CAPACITY_TYPE_LABEL, NODE_POOL_LABEL } from '../../api/node-pool.ts';
import { plural, someOf } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { bearsProtection, levelNamed } from '../../engine/protection/desired.ts';
import { flagOf, isBefore } from '../components.ts';
import { controllerReference, labelOf, nameOf, typeOf } from '../fields.ts';
import { type Inventory, PROTECT_LABEL } from '../inventory.ts';
import { KINDS, WORKLOAD_KINDS } from '../kinds.ts';
import { providerOf } from '../node-groups.ts';
import { podKeyPath } from '../pod-fields.ts';
import type { Hit, Rule } from '../rule.ts';
import { hasEnded, type Workload } from '../workloads.ts';
import { listAt, mapAt, numberAt, textAt } from '../../util/json.ts';

/** How long a NodePool leaves an empty node, in milliseconds. */
function emptyWait(pool: Manifest): number {
  const wait = textAt(pool, 'spec', 'disruption', 'consolidateAfter');
  return wait === 'Never' ? Infinity : (parseGoDuration(wait) ?? 0);
}

/** The field that makes its pods restart together, if Holdfast does not keep their nodes meanwhile. */
function unkeptRestart({ object, adopted }: Workload): string[] | undefined {
  if (typeOf(object) === KINDS.jobSet) {
    const path = ['spec', 'failurePolicy', 'maxRestarts'];
    return !adopted && (numberAt(object, ...path) ?? 0) > 0 ? path : undefined;
  }
  const isGroup = textAt(object, 'spec', 'restartScope') === 'Group';
  return isGroup && textAt(object, 'spec', 'protection') === 'None' ? ['spec', 'protection'] : undefined;
}

export const restartLosesNodes: Rule = {
  name: 'restart-loses-nodes',
  severity: 'warning',
  description:
    "A group can lose its nodes each time it restarts: while one member is slow to stop, Karpenter removes the others' nodes as empty. It is a JobSet that restarts, or a Run with `restartScope: Group` and `protection: None`, on a NodePool whose `consolidateAfter` is no longer than the pods' grace period.",
  reads: [KINDS.jobSet, KINDS.run, KINDS.nodePool],
  *check(inventory) {
    for (const workload of inventory.workloadsOf(KINDS.jobSet, KINDS.run)) {
      const { object, templates } = workload;
      const path = unkeptRestart(workload);
      if (!path) continue;
      const specs = templates.map((template) => mapAt(object, ...template, 'spec'));
      const grace = Math.max(...specs.map((spec) => numberAt(spec, 'terminationGracePeriodSeconds') ?? 30));
      const mayUse = (pool: Manifest): boolean =>
        specs.some(
          (spec) => (textAt(spec, 'nodeSelector', NODE_POOL_LABEL) ?? nameOf(pool)) === nameOf(pool),
        );
      const pools = inventory
        .all(KINDS.nodePool)
        .filter((pool) => emptyWait(pool) <= grace * 1000 && mayUse(pool));
      if (pools.length === 0) continue;
      const protect = typeOf(object) === KINDS.run ? 'Set protection: Autoscalers, or set' : 'Set';
      yield {
        object,
        path,
        message: `When it restarts, a member may take ${grace}s to stop. Meanwhile Karpenter removes the others' nodes in the NodePool ${someOf(pools.map(nameOf))} as empty.`,
        fix: `${protect} the NodePool's spec.disruption.consolidateAfter to a few minutes more than that.`,
      };
    }
  },
};

const WHY_TO_EMPTY: Record<AvoidMark['reason'], string> = {
  Drifted: 'has drifted',
  Released: 'was released',
  HeldTooLong: 'has been held for longer than --max-protection',
};

export const nodeCannotEmpty: Rule = {
  name: 'node-cannot-empty',
  severity: 'warning',
  description:
    'A node should empty, because it has drifted, was released or has been held too long. But newer protected pods run on it, which fit nowhere else or were not steered away.',
  reads: [KINDS.node, KINDS.pod],
  *check(inventory) {
    const holders = inventory.all(KINDS.pod).filter((pod) => bearsProtection(pod) && !hasEnded(pod));
    const byNode = groupBy(holders, (pod) => textAt(pod, 'spec', 'nodeName') ?? '');
    for (const object of inventory.all(KINDS.node)) {
      const mark = avoidMark(object);
      const since = parseTime(mark?.since) ?? Infinity;
      const late = (byNode.get(nameOf(object)) ?? []).filter(
        (pod) => (parseTime(textAt(pod, 'metadata', 'creationTimestamp')) ?? 0) > since,
      );
      if (!mark || late.length === 0) continue;
      yield {
        object,
        path: ['metadata', 'annotations', NODE_MARKS.avoid],
        message: `It ${WHY_TO_EMPTY[mark.reason]}, yet ${plural(late.length, 'newer protected pod holds', 'newer protected pods hold')} it: ${someOf(late.map(nameOf))}.`,
        fix: `Make room elsewhere, for instance by raising the NodePool's limits. To stop new pods at once: kubectl cordon ${nameOf(object)}`,
      };
    }
  },
};

/** The latest node heartbeat serves as the present, so that a dump is judged as of when it was taken. */
function lastHeartbeat(inventory: Inventory): number {
  return inventory
    .all(KINDS.node)
    .flatMap((node) => listAt(node, 'status', 'conditions'))
    .reduce<number>((last, one) => Math.max(last, parseTime(textAt(one, 'lastHeartbeatTime')) ?? 0), 0);
}

export const nodeKeptTooLong: Rule = {
  name: 'node-kept-too-long',
  severity: 'warning',
  description:
    "A node was kept for a Run's restart, and is still kept after the time ran out. That means that no operator is running, and no autoscaler will remove the node.",
  reads: [KINDS.node],
  *check(inventory) {
    const now = lastHeartbeat(inventory);
    for (const object of inventory.all(KINDS.node)) {
      const mark = restartMarks(object).find(({ until }) => (parseTime(until) ?? 0) + 60_000 < now);
      if (!mark) continue;
      yield {
        object,
        path: ['metadata', 'annotations', NODE_MARKS.restarts],
        message: `It was kept for a restart of the Run ${mark.namespace}/${mark.run} until ${mark.until}, and is kept still.`,
        fix: `Start Holdfast's operator, or run: holdfast release node/${nameOf(object)}`,
      };
    }
  },
};

type Advice = Pick<Hit, 'message' | 'fix'>;

function whyIgnored(object: Manifest, value: string): Advice | undefined {
  if (/^(?:false|none)$/i.test(value)) return undefined;
  if (levelNamed(value) === 'None')
    return {
      message: `${PROTECT_LABEL}=${value} is no level, so it protects nothing.`,
      fix: 'Use true, AllEvictions or false.',
    };
  if (!PER_NODE_KINDS.includes(textAt(controllerReference(object), 'kind') ?? object.kind)) return undefined;
  return {
    message: 'Pods that come with every node are never protected, since they would hold all nodes.',
    fix: 'Remove the label.',
  };
}

const whyUnseen = ({ kind }: Manifest): Advice => ({
  message: `The labels of a ${kind} do not reach its pods, so this one protects nothing.`,
  fix: "Move it to the labels that the pods get, or to their job's.",
});

export const protectLabelIgnored: Rule = {
  name: 'protect-label-ignored',
  severity: 'warning',
  description:
    'The label `holdfast.dev/protect` protects nothing here. Its value is not a [level](protection.md), or it is on a DaemonSet, a static pod, or a kind whose labels never reach a pod, such as a WorkflowTemplate.',
  reads: [...WORKLOAD_KINDS, KINDS.namespace],
  *check(inventory) {
    const namespaces = inventory
      .all(KINDS.namespace)
      .map((object) => ({ object, owners: [[]], templates: [], isUnseen: false }));
    for (const { object, owners, templates, isUnseen } of [...inventory.workloads, ...namespaces]) {
      for (const path of [
        ...owners.map((owner) => [...owner, 'metadata', 'labels', PROTECT_LABEL]),
        ...templates.map((template) => podKeyPath(object, template, 'labels', PROTECT_LABEL)),
      ]) {
        const value = textAt(object, ...path);
        if (value === undefined) continue;
        const isOnObject = path.length === 3;
        const advice = isUnseen && isOnObject ? whyUnseen(object) : whyIgnored(object, value);
        if (advice) yield { object, path, ...advice };
      }
    }
  },
};

export const interruptionsUnannounced: Rule = {
  name: 'interruptions-unannounced',
  severity: 'note',
  description:
    'Karpenter runs spot nodes on AWS with no interruption queue, so it gives no warning of a reclaim. Holdfast then cannot stop pods in time to checkpoint, unless the AWS node termination handler taints the node.',
  reads: [KINDS.deployment, KINDS.node],
  *check(inventory) {
    const hasSpot = inventory
      .all(KINDS.node)
      .some((node) => providerOf(node) === 'aws' && labelOf(node, CAPACITY_TYPE_LABEL) === 'spot');
    for (const karpenter of hasSpot ? inventory.installed('Karpenter') : []) {
      const { object, container, version } = karpenter;
      const isSet =
        flagOf(karpenter, 'interruption-queue') ??
        listAt(object, ...container, 'env').some((one) => textAt(one, 'name') === 'INTERRUPTION_QUEUE');
      // Older releases read it from a ConfigMap, as any may through envFrom.
      if (isSet || isBefore(version, [0, 33, 0]) || listAt(object, ...container, 'envFrom').length > 0)
        continue;
      yield {
        object,
        path: container,
        message:
          "Karpenter has no interruption queue, so it gives no notice of a spot reclaim, and a Run's pods get no time to checkpoint.",
        fix: "Set settings.interruptionQueue in Karpenter's chart, unless the AWS node termination handler taints these nodes.",
      };
    }
  },
};
