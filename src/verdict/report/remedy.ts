/** What to do about an ending. It must be something that was not done already, and that can work. */
import type { Cause } from '../../api/causes.ts';
import { LABELS } from '../../api/names.ts';
import type { ActorKind } from '../actors.ts';
import type { Judgement } from '../evidence.ts';
import { hidesSettings } from '../read/partial.ts';
import type { RelevantEvidence } from '../rules/relevant-evidence.ts';
import { readStartError } from '../rules/start-errors.ts';
import { evictionRemedy, RETRY, scaleDownRemedy } from './eviction-remedies.ts';
import { FAILURE_REMEDIES, shortageRemedy } from './failure-remedies.ts';

const RETRIED = 'Its Run spends no retry on this, and a checkpoint would keep the work too.';

const REPAIR = `Have the node repaired or replaced, and cordon it until then. ${RETRY}`;

export const KEDA_REMEDY =
  'Set rollout.strategy: gradual on the ScaledJob. Otherwise KEDA deletes running Jobs on every edit, and up to 2.14.0 on every restart of its operator.';

export const KUEUE_REMEDY =
  "Raise the workload's priority or its queue's quota. Kueue resumes it when there is room.";

type Remedy = string | ((judgement: Judgement, evidence: RelevantEvidence) => string);

function forPreemption({ actor }: Judgement, { pod }: RelevantEvidence): string {
  if (actor?.kind === 'Kubelet')
    return `Leave room on the node for its critical pods, which the kubelet admits whatever the others' priority. ${RETRY}`;
  const key = 'volcano.sh/preemptable';
  const isMarked = (pod.metadata.annotations?.[key] ?? pod.metadata.labels?.[key]) === 'false';
  return actor?.kind === 'Volcano' && !isMarked
    ? `Annotate the pod template with ${key}: "false", or raise its priority.`
    : `Give the job a higher PriorityClass. ${RETRY}`;
}

function forPressure({ summary, facts }: Judgement, { pod }: RelevantEvidence): string {
  const words = [summary, ...facts.map(({ text }) => text)].join(' ');
  if (/resource: \[?(pids|inodes)|PIDPressure/i.test(words))
    return `The node ran out of processes or inodes, which no request reserves. Find the pod that used them up. ${RETRY}`;
  if (/node had condition/i.test(words) && !words.includes('low on resource'))
    return `The node was short before the pod came, so look at what else runs there. ${RETRY}`;
  const first = 'the kubelet first evicts pods that exceed their requests';
  if (/ephemeral-storage|DiskPressure/i.test(words))
    return `Request as much ephemeral-storage as the pod uses, or give the nodes larger disks: ${first}.`;
  if (hidesSettings(pod) && !/memory/i.test(words))
    return `kubectl describe pod says whether the node was short of memory or of disk. Request as much of that as the pod uses: ${first}.`;
  const { containers } = pod.spec;
  const keepsToRequest = containers.every(({ resources: { limits, requests } = {} }) => {
    const limit = limits?.['memory'];
    return limit !== undefined && limit === (requests?.['memory'] ?? limit);
  });
  return containers.length > 0 && keepsToRequest
    ? `The pod kept within its request, so reserve more of the node's memory for the system, or raise the job's priority. ${RETRY}`
    : `Request as much memory as the pod uses: ${first}.`;
}

function forRejection({ summary }: Judgement, { pod }: RelevantEvidence): string {
  const words = `${pod.status?.reason} ${summary}`;
  if (/shut(ting)? ?down/i.test(words)) return `The node was shutting down as the pod arrived. ${RETRY}`;
  if (readStartError(summary, pod)?.certain && /\bgpu\b/i.test(summary))
    return `A GPU of its node has failed. ${REPAIR}`;
  if (/UnexpectedAdmissionError|device|OutOf\S+\//i.test(words))
    return `Check the node's device plugins, which may have been restarting. ${RETRY}`;
  return `If the pod sets nodeName, let the scheduler place it. Otherwise the node changed as the pod arrived. ${RETRY}`;
}

function forOwnerStop({ summary }: Judgement): string {
  const blameless = 'The pod was not at fault.';
  if (summary.includes('suspended')) return `${blameless} Resume the job when it is to go on.`;
  if (summary.includes('was cancelled'))
    return `${blameless} To run what was cancelled after all, use holdfast retry.`;
  return `${blameless} See its job's first cause.`;
}

const REMEDIES: Record<Cause, Remedy> = {
  ...FAILURE_REMEDIES,
  ScaleDown: scaleDownRemedy,
  Evicted: evictionRemedy,
  Preempted: forPreemption,
  Tainted: 'Tolerate the taint with no tolerationSeconds, or ask whoever sets it to wait for running jobs.',
  Deleted: ({ actor }) =>
    actor
      ? `Ask the caller why, and limit who may delete pods in this namespace. ${RETRY}`
      : `Find the caller first: the remedy depends on it. ${RETRY}`,
  SpotReclaimed: `A reclaim cannot be refused; only on-demand nodes avoid it. ${RETRY}`,
  NodeLost: ({ actor }) =>
    actor && actor.kind !== 'Kubelet'
      ? `Ask why the node was removed without being drained first. ${RETRY}`
      : `Look in the cloud's activity log for what happened to the machine. ${RETRY}`,
  NodeShutdown: ({ actor }) =>
    actor?.kind === 'Karpenter'
      ? `The cloud stops the machine whatever Karpenter waits for. Its health events give the reason. ${RETRY}`
      : `Look for an upgrade or maintenance of the node at that time. ${RETRY}`,
  NodePressure: forPressure,
  NodeRejected: forRejection,
  NodeFault: ({ actor }) =>
    actor?.kind === 'Karpenter'
      ? `Karpenter replaces an unhealthy node whatever runs on it. If that recurs, look at the nodes' conditions. ${RETRY}`
      : REPAIR,
  OwnerDeleted:
    'If that was not meant, limit who may delete jobs and namespaces, and check what prunes them.',
  OwnerStopped: forOwnerStop,
  Completed: 'None is needed.',
  Unknown: 'Gather more evidence. The audit log outlasts the pod and its Events.',
};

/** Programs whose own setting is the remedy, whatever the cause is called. */
const BY_ACTOR: Partial<Record<ActorKind, string>> = {
  KEDA: KEDA_REMEDY,
  VPA: 'Set updateMode to Initial or Off in the VerticalPodAutoscaler, so that it leaves running pods alone.',
  Kueue: KUEUE_REMEDY,
  DeviceTaintController: `Find the taint in the node's ResourceSlices or in a DeviceTaintRule. If the device is still usable, tolerate the taint in the ResourceClaim. ${RETRY}`,
};

export const needsRemedy = (remedy: string): boolean => !remedy.startsWith('None is needed');

export function remedyFor(judgement: Judgement, evidence: RelevantEvidence): string {
  const { cause, actor } = judgement;
  const found =
    shortageRemedy(judgement, evidence) ??
    judgement.remedy ??
    (actor && BY_ACTOR[actor.kind]) ??
    REMEDIES[cause];
  const remedy = typeof found === 'string' ? found : found(judgement, evidence);
  return evidence.pod.metadata.labels?.[LABELS.run] ? remedy.replace(RETRY, RETRIED) : remedy;
}
