/** Pods that were only cleared away. Nothing was lost with them, so they did not end badly. */
import { CAUSE_CATEGORIES } from '../../api/causes.ts';
import { runOf } from '../../api/ownership.ts';
import { actorOf, byActor } from '../actors.ts';
import { type Fact, factOf } from '../clues.ts';
import type { Judgement, Owner } from '../evidence.ts';
import { CLOCK_SKEW, isBefore } from '../timing.ts';
import { endCondition, isSuccess, isSuspended } from '../workloads.ts';
import { gracePeriod } from './kubelet-stop.ts';
import { cluesOf, type RelevantEvidence, requestsTo } from './relevant-evidence.ts';

function successOf(evidence: RelevantEvidence, { kind, name, object }: Owner): Fact | undefined {
  const end = endCondition(object);
  if (end)
    return isSuccess(end) ? { source: 'owner', at: end.at, text: `${kind} ${name} succeeded` } : undefined;
  const clue = cluesOf(evidence, 'jobCompleted').find(
    ({ about }) => about.kind === kind && about.name === name,
  );
  return clue && factOf(clue);
}

/** Whether the job's own controller may have been the one who removed the pod. */
function mayBeByController(evidence: RelevantEvidence, { cause, actor }: Judgement): boolean {
  if (actor) return actor.kind === 'JobController' || actor.kind === 'Holdfast';
  if (cause === 'Deleted') return runOf(evidence.pod) !== undefined;
  return cause === 'Unknown' || CAUSE_CATEGORIES[cause] === 'Owner';
}

/**
 * A controller removes pods and reports success at about the same time, in either order. Anyone else must have come
 * clearly later, since a pod that exits 0 on being deleted can be what made its job succeed.
 */
function cameAfter(success: Fact, evidence: RelevantEvidence, judgement: Judgement): boolean {
  const { beganAt } = judgement;
  if (success.at === undefined || beganAt === undefined) return false;
  if (!mayBeByController(evidence, judgement)) return isBefore(success.at, beganAt, CLOCK_SKEW);
  // A job's Event comes only when its pods have stopped.
  const isLate = success.source === 'event' && cluesOf(evidence, 'suspended').length === 0;
  const slack = CLOCK_SKEW + (isLate ? gracePeriod(evidence.pod) : 0);
  return !isBefore(beganAt, success.at, slack);
}

function afterSuccess(evidence: RelevantEvidence, judgement: Judgement): Judgement | undefined {
  for (const owner of evidence.owners.toReversed()) {
    const success = successOf(evidence, owner);
    if (!success || !cameAfter(success, evidence, judgement)) continue;
    return {
      cause: 'Completed',
      summary: `It was cleared away after its ${owner.kind} ${owner.name} had succeeded.`,
      beganAt: judgement.beganAt,
      confidence: judgement.confidence === 'Certain' && success.source === 'owner' ? 'Certain' : 'Likely',
      facts: [success, ...judgement.facts],
    };
  }
  return undefined;
}

/** Spark's driver deletes its executors, both when it needs fewer and just before it exits. */
function releasedByDriver(evidence: RelevantEvidence, judgement: Judgement): Judgement | undefined {
  const { labels, name, namespace } = evidence.pod.metadata;
  const { cause, actor, beganAt, facts } = judgement;
  const isExecutor = evidence.podUnseen ? /-exec-\d+$/.test(name) : labels?.['spark-role'] === 'executor';
  // The driver calls under an account of its own namespace.
  const mayBeDriver = !actor || actor.username?.startsWith(`system:serviceaccount:${namespace}:`);
  const wasDeleted = cause === 'Deleted' || (cause === 'Unknown' && beganAt !== undefined);
  if (!isExecutor || !mayBeDriver || !wasDeleted) return undefined;
  return {
    cause: 'Completed',
    summary: `It was deleted${byActor(actor)}, as a Spark driver deletes the executors that it no longer needs.`,
    beganAt,
    confidence: 'Likely',
    facts,
    alternatives: [{ cause: 'Deleted', reason: 'a deletion by someone else looks the same' }],
  };
}

/** KubeRay deletes the workers that Ray's autoscaler finds idle. */
function releasedByRay(
  evidence: RelevantEvidence,
  { cause, beganAt, facts }: Judgement,
): Judgement | undefined {
  const { pod, owners } = evidence;
  const request = requestsTo(evidence, 'delete', 'pods').at(-1);
  const actor = request && actorOf(request);
  const isWorker = pod.metadata.labels?.['ray.io/node-type'] === 'worker';
  const goesOn = owners.every(({ object }) => !isSuspended(object) && !endCondition(object));
  if (!isWorker || !goesOn || cause !== 'OwnerStopped' || actor?.kind !== 'JobController') return undefined;
  const summary = `It was deleted${byActor(actor)}, as KubeRay deletes the workers that a cluster no longer needs.`;
  return { cause: 'Completed', summary, beganAt, confidence: 'Likely', facts };
}

/** Turns a removal into `Completed` if the pod was no longer needed. */
export function withCleanUp(judgement: Judgement, evidence: RelevantEvidence): Judgement {
  const category = CAUSE_CATEGORIES[judgement.cause];
  const wasRemoved = category === 'Disruption' || category === 'Owner' || category === 'Unknown';
  // A Run itself knows which of its pods it still needed.
  if (!wasRemoved || evidence.run) return judgement;
  return (
    afterSuccess(evidence, judgement) ??
    releasedByDriver(evidence, judgement) ??
    releasedByRay(evidence, judgement) ??
    judgement
  );
}
