/** A second look at a disruption, for an autoscaler that was taking the node whatever ran on it. */
import type { Cause } from '../../api/causes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { type Actor, byActor, isAutoscaler } from '../actors.ts';
import { factOf } from '../clues.ts';
import type { Alternative, Judgement } from '../evidence.ts';
import { couldLeadTo, isBefore, MINUTE, SECOND } from '../timing.ts';
import { type Deletion, findDeletion } from './deletion.ts';
import { judgeGivingWay } from './giving-way.ts';
import { causeOf, cutGrace, type ForcedRemoval, forcedRemoval, TRIGGER_WORDS } from './karpenter.ts';
import { gracePeriod } from './kubelet-stop.ts';
import { nodeOf, withSpotReclaim } from './node-loss.ts';
import { ranOnSpot, spotNotice } from './node-state.ts';
import { judgeRemovedUnder } from './passed-over.ts';
import type { RelevantEvidence } from './relevant-evidence.ts';

/** The causes for which the pod itself was removed. */
const OF_THE_POD = new Set<Cause>(['ScaleDown', 'Evicted', 'Deleted']);
/** What the classifier has added about an exit 0. */
const UNFINISHED = /It exited 0, .*$/;
/** The causes for which it went down with its node. */
const WITH_THE_NODE = new Set<Cause>(['NodeLost', 'NodeShutdown']);

/** Karpenter deletes a pod one grace period before the node's deadline, or at once if that time has passed. */
function fitsDeadline(evidence: RelevantEvidence, removal: ForcedRemoval, at: number | undefined): boolean {
  const { deadline, deletedPod, trigger } = removal;
  if (deletedPod) return true;
  if (at === undefined) return false;
  if (deadline === undefined) return trigger !== undefined;
  return !isBefore(at, deadline, gracePeriod(evidence.pod) + 5 * SECOND) && !isBefore(deadline, at, MINUTE);
}

function suspectsOf(evidence: RelevantEvidence, { trigger, deadline, clues }: ForcedRemoval): Alternative[] {
  if (trigger) return [];
  const leftNoTime = clues.some(
    (clue) => clue.deadline && clue.at && couldLeadTo(deadline, clue.at, Infinity),
  );
  if (leftNoTime) return [{ cause: causeOf('Repair'), reason: 'node repair leaves no time in the same way' }];
  const cause = ranOnSpot(evidence) ? 'SpotReclaimed' : 'NodeShutdown';
  return [
    { cause, reason: 'Karpenter also drains a node that the cloud is taking, though no notice was seen' },
  ];
}

function summaryOf(
  evidence: RelevantEvidence,
  removal: ForcedRemoval,
  how: string,
  atDeadline: boolean,
): string {
  const { trigger } = removal;
  const node = nodeOf(evidence);
  if (atDeadline && trigger !== 'Repair')
    return `${how} as the terminationGracePeriod of its ${node} ran out.${trigger ? ` The node ${TRIGGER_WORDS[trigger]}.` : ''}`;
  const words = trigger
    ? TRIGGER_WORDS[trigger]
    : 'was being removed, as on expiry or when its NodeClaim is deleted';
  return `${how} because its ${node} ${words}.`;
}

function judgeForced(
  first: Judgement,
  evidence: RelevantEvidence,
  removal: ForcedRemoval,
  deletion: Deletion | undefined,
): Judgement | undefined {
  const wentWithNode = WITH_THE_NODE.has(first.cause);
  const wasEvicted =
    deletion?.route === 'eviction' && (deletion.condition !== undefined || !removal.deletedPod);
  const cause = causeOf(removal.trigger);
  // Without a deadline that has come, Karpenter waits for the pod. Only the cloud does not.
  const isOverdue = removal.deadline !== undefined && couldLeadTo(removal.deadline, first.beganAt, Infinity);
  const fits = wentWithNode
    ? isOverdue || cause !== 'ScaleDown'
    : wasEvicted || fitsDeadline(evidence, removal, first.beganAt);
  if (!fits) return undefined;
  const actor: Actor = first.actor?.kind === 'Karpenter' ? first.actor : { kind: 'Karpenter' };
  const how = wentWithNode
    ? 'It went with its machine'
    : `It was ${wasEvicted ? 'evicted' : 'deleted'}${byActor(actor)}`;
  const summary = summaryOf(evidence, removal, how, wentWithNode ? isOverdue : !wasEvicted);
  const cut = wentWithNode ? undefined : cutGrace(evidence, deletion, removal.deadline);
  const isNamed = actor.username !== undefined || removal.deletedPod || wentWithNode;
  const other: Alternative = {
    cause: wasEvicted ? 'Evicted' : 'Deleted',
    reason: 'someone else may have got there first',
  };
  return {
    cause,
    summary: [summary, cut, UNFINISHED.exec(first.summary)?.[0]].filter(Boolean).join(' '),
    actor,
    beganAt: first.beganAt,
    confidence:
      first.confidence === 'Certain' && actor.username && cause === first.cause ? 'Certain' : 'Likely',
    facts: [...removal.clues.slice(-4).map(factOf), ...first.facts],
    alternatives: [...(isNamed ? [] : [other]), ...suspectsOf(evidence, removal)],
  };
}

function revised(first: Judgement, evidence: RelevantEvidence): Judgement | undefined {
  const { cause, actor, beganAt } = first;
  const wentWithNode = WITH_THE_NODE.has(cause);
  const isOthers = actor && !isAutoscaler(actor) && actor.kind !== 'Kubelet';
  if ((!wentWithNode && !OF_THE_POD.has(cause)) || isOthers || spotNotice(evidence, beganAt))
    return undefined;
  const deletion = findDeletion(evidence);
  if (deletion?.route === 'plain' && judgeGivingWay(evidence, deletion)?.cause === cause)
    return evidence.pod.metadata.annotations?.[ANNOTATIONS.gaveWay] === 'TerminationDeadline'
      ? first
      : undefined;
  const removal = actor?.kind === 'ClusterAutoscaler' ? undefined : forcedRemoval(evidence, beganAt);
  const forced = removal && judgeForced(first, evidence, removal, deletion);
  if (!wentWithNode || (forced && forced.cause !== 'ScaleDown')) return forced;
  const under = judgeRemovedUnder(first, evidence);
  return under?.cause === 'ScaleDown' ? under : (forced ?? under);
}

/** What was taking the node, where that explains the ending better than the way in which the pod went. */
export function withNodeRemoval(first: Judgement, evidence: RelevantEvidence): Judgement {
  const second = revised(first, evidence);
  if (!second) return withSpotReclaim(first, evidence);
  // An interruption of a spot node is its reclaim. Its expiry, maintenance or repair is not.
  const wasInterrupted = forcedRemoval(evidence, second.beganAt)?.trigger === 'Interruption';
  return wasInterrupted ? withSpotReclaim(second, evidence) : second;
}
