/** Remedies for scale-downs and evictions. None advises protection that the pod had, or that would be bypassed. */
import { isAutopilotNode } from '../../api/autopilot.ts';
import { doNotDisruptUntil } from '../../api/do-not-disrupt.ts';
import { containerStatuses } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS, RELEASED_BY_AGE } from '../../api/names.ts';
import { runsBelowController } from '../../api/ownership.ts';
import type { Judgement } from '../evidence.ts';
import { type ForcedRemoval, forcedRemoval, type Trigger } from '../rules/karpenter.ts';
import { exposureTo, toleratesTaintOf } from '../rules/passed-over.ts';
import type { RelevantEvidence } from '../rules/relevant-evidence.ts';
import { isBefore } from '../timing.ts';
import { hidesSettings } from '../read/partial.ts';

export const RETRY = 'Checkpoint, and run the job as a Holdfast Run, where this costs no retry.';

const ON_AUTOPILOT = `Protect the job with Holdfast, whose webhook must be up to refuse the eviction. On GKE Autopilot ${ANNOTATIONS.safeToEvict}: "false" works too, but costs more and keeps Spot pods from starting.`;

function hadBudget({ pod, disruptionBudgets = [] }: RelevantEvidence): boolean {
  return disruptionBudgets.length > 0 || pod.metadata.labels?.[LABELS.budget] !== undefined;
}

/** What a PodDisruptionBudget can still do for this pod. */
function budgetRemedy(evidence: RelevantEvidence): string {
  const { pod, podUnseen, disruptionBudgets: [name] = [] } = evidence;
  const statuses = containerStatuses(pod);
  const neverRan = statuses.every(({ state, lastState }) => state?.waiting && !lastState?.terminated);
  if (!podUnseen && (pod.status?.phase === 'Pending' || (statuses.length > 0 && neverRan)))
    return `It had not started, and no budget covers a Pending pod. ${RETRY}`;
  if (pod.metadata.labels?.[LABELS.budget] !== undefined)
    return `Holdfast's budget lets a pod go only while it is Pending or not Ready, so check its readiness probe. ${RETRY}`;
  if (name)
    return `Its budget ${name} let it go. See that the budget has an integer minAvailable above the number of pods, and that they are Ready.`;
  if (runsBelowController(pod).length > 0)
    return `Give its job the label ${LABELS.protect}=AllEvictions, which adds a PodDisruptionBudget.`;
  if (pod.metadata.labels?.[LABELS.run])
    return 'Set protection: AllEvictions, which adds a PodDisruptionBudget.';
  return 'Cover the pods with a PodDisruptionBudget whose integer minAvailable exceeds their number. A Run does so with protection: AllEvictions.';
}

function forLifted({ pod }: RelevantEvidence): string | undefined {
  const released = pod.metadata.annotations?.[ANNOTATIONS.released];
  if (released === RELEASED_BY_AGE)
    return `Raise the operator's --max-protection, or split the work. ${RETRY}`;
  return released && `Its protection was lifted on purpose, so ask whoever ran holdfast release. ${RETRY}`;
}

const INSTEAD: Partial<Record<Trigger | 'Unknown', string>> = {
  Expiry: 'Or set expireAfter: Never.',
  Drift: 'Without one, Karpenter leaves a drifted node alone while it runs a protected pod.',
  Unknown: 'If the node had expired, expireAfter: Never works too.',
};

function forDeadline({ trigger }: ForcedRemoval): string {
  const longer =
    "Make the NodePool's terminationGracePeriod longer than the job, or remove it: no protection outlasts it.";
  return [longer, INSTEAD[trigger ?? 'Unknown'], RETRY].filter(Boolean).join(' ');
}

function annotationRemedy({ actor, beganAt }: Judgement, evidence: RelevantEvidence): string | undefined {
  const { pod, podUnseen } = evidence;
  const [key, value] =
    actor?.kind === 'ClusterAutoscaler'
      ? [ANNOTATIONS.safeToEvict, 'false']
      : [ANNOTATIONS.doNotDisrupt, 'true'];
  const own = pod.metadata.annotations?.[key];
  if (own === value) return undefined;
  const until = key === ANNOTATIONS.doNotDisrupt ? doNotDisruptUntil(pod) : undefined;
  if (until)
    return `Change ${key} to "true"${isBefore(beganAt, until) ? '' : ', or to a duration longer than the job'}.`;
  if (isAutopilotNode(pod.spec.nodeName ?? '')) return ON_AUTOPILOT;
  if (own !== undefined) return `Change ${key} to "${value}" in the pod template.`;
  if (pod.metadata.labels?.[LABELS.run])
    return 'Leave protection on: it annotates the pods against both autoscalers.';
  const annotate = `the pod template with ${key}: "${value}"`;
  const asRun = 'A Run does so by default.';
  return podUnseen || hidesSettings(pod)
    ? `Unless that is done already, annotate ${annotate}. ${asRun}`
    : `Annotate ${annotate}. ${asRun}`;
}

export function scaleDownRemedy(judgement: Judgement, evidence: RelevantEvidence): string {
  const { actor, beganAt } = judgement;
  const { pod } = evidence;
  const exposure = exposureTo(pod, actor?.kind);
  if (exposure) return exposure.remedy;
  const removal = actor?.kind === 'ClusterAutoscaler' ? undefined : forcedRemoval(evidence, beganAt);
  if (removal?.hasDeadline) return forDeadline(removal);
  if (actor?.kind !== 'Karpenter' && actor?.kind !== 'ClusterAutoscaler' && actor)
    return `Ask the caller why the node was deleted. ${annotationRemedy(judgement, evidence) ?? RETRY}`;
  const missing = forLifted(evidence) ?? annotationRemedy(judgement, evidence);
  if (missing && removal)
    return `${missing} Karpenter then waits for the pod, unless the NodePool has a terminationGracePeriod.`;
  if (missing) return missing;
  if (actor?.kind === 'ClusterAutoscaler' && toleratesTaintOf(pod, 'ClusterAutoscaler'))
    return 'Tolerate only the taints that the job needs, each by its key, so that its pods keep off nodes that are being removed.';
  const upgrade =
    actor?.kind === 'ClusterAutoscaler'
      ? ''
      : 'From v1.0 Karpenter does not evict an annotated pod, so check its version. ';
  return `${upgrade}${removal && hadBudget(evidence) ? RETRY : budgetRemedy(evidence)}`;
}

export function evictionRemedy({ actor }: Judgement, evidence: RelevantEvidence): string {
  if (actor?.kind === 'SpotHandler')
    return `The machine was going, and refusing the eviction would not have kept it. ${RETRY}`;
  if (actor?.kind === 'CloudProvider')
    return `A managed upgrade waits an hour at most for any pod. Schedule upgrades for when no jobs run. ${RETRY}`;
  const remedy = forLifted(evidence) ?? budgetRemedy(evidence);
  return actor?.kind === 'Descheduler'
    ? `Exclude the namespace in the descheduler's policy. ${remedy}`
    : remedy;
}
