/** Pods that an autoscaler neither evicts nor waits for, so that they die with the machine. */
import type { Pod } from '../../api/kubernetes.ts';
import { PRIORITY_CUTOFF, REMOVAL_TAINTS, toleratesRemoval } from '../../api/tolerations.ts';
import { type ActorKind, type Autoscaler, byActor, isAutoscaler } from '../actors.ts';
import { factOf } from '../clues.ts';
import type { Judgement } from '../evidence.ts';
import { couldLeadTo } from '../timing.ts';
import { nodeOf } from './node-loss.ts';
import { autoscalerMark, DRAIN_REACH } from './node-state.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';

export interface Exposure {
  /** Completes "because …". */
  because: string;
  remedy: string;
}

export function toleratesTaintOf({ spec }: Pod, autoscaler: Autoscaler): boolean {
  return spec.tolerations?.some((one) => toleratesRemoval(one, [REMOVAL_TAINTS[autoscaler]])) ?? false;
}

/** The setting of the pod that makes this autoscaler act as if it were not there. */
export function exposureTo(pod: Pod, autoscaler: ActorKind | undefined): Exposure | undefined {
  const { priority = 0 } = pod.spec;
  if (autoscaler === 'ClusterAutoscaler' && priority < PRIORITY_CUTOFF) {
    return {
      because: `its priority, ${priority}, is below Cluster Autoscaler's default cutoff of ${PRIORITY_CUTOFF}`,
      remedy: `Give the job a PriorityClass with a value of ${PRIORITY_CUTOFF} or more. Below that, nothing protects it from Cluster Autoscaler.`,
    };
  }
  if (autoscaler !== 'Karpenter' || !toleratesTaintOf(pod, autoscaler)) return undefined;
  return {
    because: `it tolerates the taint ${REMOVAL_TAINTS.Karpenter}`,
    remedy: `Remove the toleration that covers ${REMOVAL_TAINTS.Karpenter}, and tolerate only the taints that the job needs, each by its key.`,
  };
}

/** For a pod that went with its node: the autoscaler that had begun to remove that, if one had. */
export function judgeRemovedUnder(loss: Judgement, evidence: RelevantEvidence): Judgement | undefined {
  const clue = cluesOf(evidence, 'nodeRemovalBegan').find(
    ({ by, at, deadline }) =>
      by && isAutoscaler({ kind: by }) && couldLeadTo(at, loss.beganAt, deadline ? Infinity : DRAIN_REACH),
  );
  const named = isAutoscaler(loss.actor) ? loss.actor : undefined;
  const kind = named?.kind ?? clue?.by ?? autoscalerMark(evidence.node, loss.beganAt)?.by;
  if (!kind) return undefined;
  const actor = named ?? { kind };
  const removed = `Its ${nodeOf(evidence)} was removed under it${byActor(actor)}`;
  const found = {
    ...loss,
    actor,
    facts: [...(clue ? [factOf(clue)] : []), ...loss.facts],
    alternatives: undefined,
  };
  const exposure = exposureTo(evidence.pod, kind);
  if (exposure) {
    const summary = `${removed}, which did not wait for it because ${exposure.because}.`;
    return { ...found, cause: 'ScaleDown', summary, confidence: actor.username ? loss.confidence : 'Likely' };
  }
  // The loss was put down to something outside the cluster only for want of this clue.
  const hadSuspects = loss.cause === 'NodeLost' && loss.alternatives !== undefined;
  return clue && hadSuspects ? { ...found, summary: `${removed}.`, confidence: 'Likely' } : undefined;
}
