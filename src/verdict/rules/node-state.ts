/** What a pod's node shows: an outage, its removal, a spot notice or an autoscaler's mark. */
import type { Node, Pod, Taint } from '../../api/kubernetes.ts';
import { parseTime } from '../../util/time.ts';
import type { Autoscaler } from '../actors.ts';
import { scheduledByAzure } from '../azure.ts';
import { type Fact, factOf } from '../clues.ts';
import { CLOCK_SKEW, couldLeadTo, earliest, isBefore, MINUTE, SECOND } from '../timing.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';

type NodeCondition = NonNullable<NonNullable<Node['status']>['conditions']>[number];

const OUTAGE_TAINT = /^node\.kubernetes\.io\/(unreachable|not-ready|out-of-service)$/;
const SPOT_NOTICE_TAINT = /spot-itn$|spot-interrupt/;
/** Set ahead of maintenance too, so they mean a reclaim only on a spot node. */
const SHUTDOWN_TAINT = /impending-node-termination$|^node\.cloudprovider\.kubernetes\.io\/shutdown$/;
/** Clouds differ in the case of the value. */
export const SPOT_LABELS = new Map([
  ['eks.amazonaws.com/capacityType', 'spot'],
  ['karpenter.sh/capacity-type', 'spot'],
  ['node.kubernetes.io/lifecycle', 'spot'],
  ['cloud.google.com/gke-spot', 'true'],
  ['cloud.google.com/gke-preemptible', 'true'],
  ['kubernetes.azure.com/priority', 'spot'],
  ['kubernetes.azure.com/scalesetpriority', 'spot'],
]);
const AUTOSCALER_TAINTS = new Map<string, Autoscaler>([
  ['ToBeDeletedByClusterAutoscaler', 'ClusterAutoscaler'],
  ['karpenter.sh/disrupted', 'Karpenter'],
  ['karpenter.sh/disruption', 'Karpenter'],
]);
/** Clouds give two minutes' notice at most, and the node's silence takes a while to be noticed. */
const SPOT_NOTICE_REACH = 10 * MINUTE;
/** How long after its decision an autoscaler may still be draining the node. */
export const DRAIN_REACH = 60 * MINUTE;

export function readyCondition(node: Node | undefined): NodeCondition | undefined {
  return node?.status?.conditions?.find(({ type }) => type === 'Ready');
}

function saySpot(labels: Record<string, string> | undefined): boolean {
  return [...SPOT_LABELS].some(([key, value]) => labels?.[key]?.toLowerCase() === value);
}

export function isSpot(node: Node | undefined): boolean {
  return saySpot(node?.metadata.labels);
}

/** `spot`, `on-demand` or `reserved`. Undefined if nothing is known of the node. */
export function capacityTypeOf(node: Node | undefined, pod?: Pod): string | undefined {
  if (isSpot(node) || saySpot(pod?.spec.nodeSelector)) return 'spot';
  return (
    node && (node.metadata.labels?.['karpenter.sh/capacity-type'] === 'reserved' ? 'reserved' : 'on-demand')
  );
}

/** A reclaimed node is soon gone, and then only the pod's selector shows what it was. */
export function ranOnSpot({ node, pod }: RelevantEvidence): boolean {
  return capacityTypeOf(node, pod) === 'spot';
}

/** Cluster Autoscaler and the termination handler put the time in the value. */
function taintTime({ timeAdded, value = '' }: Taint): number | undefined {
  return parseTime(timeAdded) ?? (/^\d{10}$/.test(value) ? Number(value) * SECOND : undefined);
}

/** The taints that may have been there at that time. */
function taintsAt(node: Node | undefined, at: number | undefined): Taint[] {
  return (node?.spec?.taints ?? []).filter((taint) => couldLeadTo(taintTime(taint), at, Infinity));
}

export function taintFact(taint: Taint): Fact {
  return {
    source: 'node',
    at: taintTime(taint),
    text: `the node has the taint ${taint.key}:${taint.effect}`,
  };
}

export function isOutageTaint(key: string): boolean {
  return OUTAGE_TAINT.test(key);
}

/** A taint that evicts pods, other than those that Kubernetes sets for an outage. */
export function evictingTaint(node: Node | undefined, at: number | undefined): Taint | undefined {
  return taintsAt(node, at).findLast(({ key, effect }) => effect === 'NoExecute' && !isOutageTaint(key));
}

export function autoscalerMark(
  node: Node | undefined,
  at: number | undefined,
): { by: Autoscaler; fact: Fact } | undefined {
  for (const taint of taintsAt(node, at)) {
    const by = AUTOSCALER_TAINTS.get(taint.key);
    if (by) return { by, fact: taintFact(taint) };
  }
  return undefined;
}

export function spotNotice(evidence: RelevantEvidence, at: number | undefined): Fact | undefined {
  const { node } = evidence;
  const taint = taintsAt(node, at).find(
    ({ key }) => SPOT_NOTICE_TAINT.test(key) || (SHUTDOWN_TAINT.test(key) && isSpot(node)),
  );
  if (taint) return taintFact(taint);
  const scheduled = scheduledByAzure(node, 'Preempt');
  if (scheduled && couldLeadTo(scheduled.at, at, Infinity)) {
    return { source: 'node', at: scheduled.at, text: 'the node is scheduled to be preempted by its cloud' };
  }
  const clue = cluesOf(evidence, 'spotNotice').find((notice) =>
    couldLeadTo(notice.at, at, SPOT_NOTICE_REACH),
  );
  return clue && factOf(clue);
}

/** The outage that the node's last copy shows. */
function presentOutage(node: Node | undefined): Fact | undefined {
  const ready = readyCondition(node);
  if (ready && ready.status !== 'True') {
    const state = ready.status === 'Unknown' ? 'stopped answering' : 'became not ready';
    const text = `the node ${state}${ready.message ? `: ${ready.message}` : ''}`;
    return { source: 'node', at: parseTime(ready.lastTransitionTime), text };
  }
  const taints = (node?.spec?.taints ?? []).filter(({ key }) => isOutageTaint(key));
  // The unreachable and not-ready taints linger for some seconds on a node that is Ready again.
  const taint = taints.find(({ key }) => !ready || key.endsWith('out-of-service'));
  return taint && taintFact(taint);
}

/** The outage that the node was in at that time, or is in now when no time is given. */
export function outageAt(evidence: RelevantEvidence, at: number | undefined): Fact | undefined {
  const createdAt = parseTime(evidence.pod.metadata.creationTimestamp);
  const past = evidence.nodeOutages?.find(
    ({ from, until }) =>
      at !== undefined && from <= at && !isBefore(until, at, CLOCK_SKEW) && !isBefore(until, createdAt),
  );
  const present = presentOutage(evidence.node);
  if (present && !isBefore(at, present.at)) return present;
  if (past) return { source: 'node', at: past.from, text: 'the node stopped being ready' };
  const lastEvent = cluesOf(evidence, 'nodeNotReady', 'nodeReady').findLast((clue) => !isBefore(at, clue.at));
  if (lastEvent?.kind !== 'nodeNotReady') return undefined;
  const ready = readyCondition(evidence.node);
  // The Event that ends an outage may be missing, so a node that was Ready by then overrules it.
  return ready?.status === 'True' && !isBefore(at, parseTime(ready.lastTransitionTime))
    ? undefined
    : factOf(lastEvent);
}

/** That the Node object is gone, and when it went if that is known. */
export function nodeRemoval(evidence: RelevantEvidence): Fact | undefined {
  const { node, nodeGone, pod } = evidence;
  const clue = cluesOf(evidence, 'nodeRemoved')[0];
  if (nodeGone)
    return { source: 'node', at: earliest(nodeGone.at, clue?.at), text: 'the Node object was removed' };
  const createdAt = parseTime(node?.metadata.creationTimestamp);
  if (isBefore(parseTime(pod.status?.startTime), createdAt, MINUTE)) {
    return { source: 'node', at: createdAt, text: 'the node was replaced by another of the same name' };
  }
  return node ? undefined : clue && factOf(clue);
}
