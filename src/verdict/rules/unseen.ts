/** Pods of which no copy was seen, only what Events, logs and requests say about them. */
import { CAUSE_CATEGORIES } from '../../api/causes.ts';
import { byActor } from '../actors.ts';
import { factOf } from '../clues.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';
import type { Alternative, Judgement } from '../evidence.ts';
import { isBefore, MINUTE } from '../timing.ts';
import { endCondition, restartsInPlace, statusCount } from '../workloads.ts';
import { judgeNodeLoss, nodeOf } from './node-loss.ts';
import { nodeRemoval } from './node-state.ts';
import { UNSEEN_SUSPECTS } from './removal.ts';
import { requestFact } from '../requests.ts';

export const KEEP_FAILED_PODS =
  'Under restartPolicy: OnFailure a Job deletes its pods and their logs when it fails; Never keeps them.';

const MAY_HAVE_FINISHED: Alternative = {
  cause: 'Completed',
  reason: 'it may have ended by itself before that',
};

/** KEDA says when it deletes a ScaledJob's Jobs, but not which. */
function judgeRollout(evidence: RelevantEvidence): Judgement | undefined {
  const createdAt = (cluesOf(evidence, 'scheduled', 'unschedulable')[0] ?? cluesOf(evidence, 'createdPod')[0])
    ?.at;
  const clue = cluesOf(evidence, 'rollout', 'ownerDeleted').find(({ at }) => isBefore(createdAt, at));
  if (!clue) return undefined;
  const found = {
    cause: 'OwnerDeleted',
    beganAt: clue.at,
    confidence: 'Likely',
    facts: [factOf(clue)],
  } satisfies Partial<Judgement>;
  return clue.kind === 'rollout'
    ? {
        ...found,
        actor: { kind: 'KEDA' },
        summary: `Its Job was deleted by KEDA in a rollout of ScaledJob ${clue.about.name}.`,
      }
    : { ...found, summary: `Its ScaledJob ${clue.about.name} was deleted.` };
}

/** Cluster Autoscaler lists the pods that it means to evict, and says so if it then gives up. */
function judgePlannedMove(evidence: RelevantEvidence): Judgement | undefined {
  const plan = cluesOf(evidence, 'toBeMoved').at(-1);
  if (!plan) return undefined;
  const refusal = cluesOf(evidence, 'nodeRemovalBlocked').find(({ at }) => isBefore(plan.at, at));
  if (refusal) {
    const summary = 'Cluster Autoscaler gave up removing its node, and nothing shows that it has ended.';
    return { cause: 'NotEnded', summary, confidence: 'Likely', facts: [plan, refusal].map(factOf) };
  }
  return {
    cause: 'ScaleDown',
    summary: `Cluster Autoscaler set out to evict it, to remove its ${nodeOf(evidence)}.`,
    beganAt: plan.at,
    confidence: 'Likely',
    actor: { kind: 'ClusterAutoscaler' },
    facts: [factOf(plan)],
  };
}

function judgeWithoutStop(evidence: RelevantEvidence): Judgement {
  const planned = judgeRollout(evidence) ?? judgePlannedMove(evidence);
  if (planned) return planned;
  // A node that an autoscaler removes in good order has no running pods left.
  const wasOrderly = cluesOf(evidence, 'nodeRemovalBegan').length > 0;
  if (nodeRemoval(evidence) && !wasOrderly) return judgeNodeLoss(evidence, undefined);
  const refusals = [
    ...evidence.requests
      .filter(({ resource, outcome }) => resource === 'pods' && outcome === 'refused')
      .map(requestFact),
    ...cluesOf(evidence, 'scaleDownFailed').map(factOf),
  ];
  if (refusals.length > 0) {
    const summary = 'An attempt to remove it failed, and nothing shows that it has ended.';
    return { cause: 'NotEnded', summary, confidence: 'Likely', facts: refusals.slice(-3) };
  }
  const facts = evidence.clues.filter(({ about }) => about.kind === 'Pod').map(factOf);
  const summary = 'Nothing shows whether or how it ended.';
  return { cause: 'Unknown', summary, confidence: 'Unknown', facts, alternatives: [...UNSEEN_SUSPECTS] };
}

/** An owner's Event that names no pod, such as a CronJob's on pruning its history, does not show that this one ran. */
function isAboutOthers(evidence: RelevantEvidence, { cause }: Judgement): boolean {
  const isMentioned =
    cluesOf(evidence, 'stopping', 'podDeleted').length > 0 ||
    cluesOf(evidence, 'deletedPod').some(({ pod }) => pod) ||
    evidence.requests.some(({ resource }) => resource === 'pods');
  return CAUSE_CATEGORIES[cause] === 'Owner' && !isMentioned;
}

/** A Job counts restarts in place against its backoffLimit, and at the limit deletes the pod that was crashing. */
function withRetriesSpent(evidence: RelevantEvidence, stop: Judgement): Judgement {
  const [job] = evidence.owners;
  const end = endCondition(job?.object);
  if (
    stop.cause !== 'OwnerStopped' ||
    end?.reason !== 'BackoffLimitExceeded' ||
    isBefore(stop.beganAt, end.at, MINUTE)
  )
    return stop;
  if (!job?.object || !restartsInPlace(job.object)) return stop;
  const isAlone = statusCount(job.object, 'failed') <= 1;
  return {
    ...stop,
    cause: 'Error',
    summary: `${isAlone ? 'It' : 'It or another pod'} kept failing until its Job ${job.name} ran out of retries and deleted it.`,
    remedy: `Look for its output in your log store. ${KEEP_FAILED_PODS}`,
    alternatives: [
      ...(isAlone
        ? []
        : [{ cause: 'OwnerStopped' as const, reason: 'the restarts may all have been in other pods' }]),
      { cause: 'OutOfMemory', reason: 'its exit codes went with it' },
    ],
  };
}

/** Without the pod's own status nothing is certain: it may have ended before it was removed, or not at all. */
export function judgeUnseen(evidence: RelevantEvidence, stop: Judgement | undefined): Judgement {
  const [pressure, ...more] = cluesOf(evidence, 'pressure');
  if (pressure) {
    const summary = 'The kubelet evicted it to relieve the node.';
    return {
      cause: 'NodePressure',
      summary,
      beganAt: pressure.at,
      confidence: 'Likely',
      actor: { kind: 'Kubelet' },
      // Only some of these clues name the resource that was short.
      facts: [pressure, ...more.slice(-2)].map(factOf),
    };
  }
  const judgement =
    stop && !isAboutOthers(evidence, stop) ? withRetriesSpent(evidence, stop) : judgeWithoutStop(evidence);
  if (judgement.cause === 'NotEnded' || judgement.confidence === 'Unknown') return judgement;
  const alternatives = [...(judgement.alternatives ?? [])];
  if (cluesOf(evidence, 'stopping', 'podDeleted').length === 0 && judgement.cause !== 'Error')
    alternatives.push(MAY_HAVE_FINISHED);
  const lastRequest = evidence.requests.findLast(({ resource }) => resource === 'pods');
  const isIntention = lastRequest ? lastRequest.outcome === 'attempted' : judgement.cause === 'ScaleDown';
  // Karpenter reports an eviction once it has been granted, and Cluster Autoscaler before it asks.
  const isBorneOut =
    cluesOf(evidence, 'stopping', 'podDeleted', 'nodeRemoved').length > 0 ||
    cluesOf(evidence, 'scaleDown').some(({ by }) => by === 'Karpenter');
  if (!isIntention || isBorneOut) return { ...judgement, confidence: 'Likely', alternatives };
  return {
    ...judgement,
    summary: `An attempt to remove it was made${byActor(judgement.actor)}, and nothing shows whether it worked.`,
    confidence: 'Likely',
    alternatives: [
      { cause: 'NotEnded', reason: 'a webhook or a budget may have refused it' },
      ...alternatives,
    ],
  };
}
