/** The root cause of a deletion. */
import type { Cause } from '../../api/causes.ts';
import { podCondition } from '../../api/kubernetes.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { type Actor, actorOf, byActor, isAutoscaler, isSharedAccount } from '../actors.ts';
import { type Clue, type ClueKind, type Fact, factOf } from '../clues.ts';
import type { Alternative, Judgement, RunContext } from '../evidence.ts';
import { requestFact } from '../requests.ts';
import { CLOCK_SKEW, couldLeadTo, isBefore, MINUTE } from '../timing.ts';
import type { Deletion } from './deletion.ts';
import { diedUnwatched, isMadeUp, mainStatuses, readExits } from './exits.ts';
import { judgeGivingWay } from './giving-way.ts';
import { judgeNodeLoss, nodeOf } from './node-loss.ts';
import {
  autoscalerMark,
  DRAIN_REACH,
  evictingTaint,
  isOutageTaint,
  nodeRemoval,
  outageAt,
  readyCondition,
  taintFact,
} from './node-state.ts';
import { judgeKueueStop, judgeOwnerStop } from './owner-stop.ts';
import { cluesOf, type RelevantEvidence, requestsTo } from './relevant-evidence.ts';

/** Autoscalers announce an eviction once, and then retry it for minutes. */
const EVICTION_REACH = 3 * MINUTE;

type StopReason = NonNullable<RunContext['stoppedFor']>;

/** The other reasons give `OwnerStopped`. */
const STOP_CAUSES: Partial<Record<StopReason, Cause>> = {
  RunDeadline: 'DeadlineExceeded',
  NodeFault: 'NodeFault',
};

const STOPPED_FOR: Record<StopReason, string> = {
  Suspension: 'It was stopped because its Run was suspended.',
  GroupRestart: 'It was stopped so that its group could restart together.',
  Resize: 'It was stopped because its Run was resized.',
  GangIncomplete: 'It was stopped because the rest of its gang found no room in time.',
  PendingLimit: "It was stopped because it was Pending for longer than its Run's rule allows.",
  MoreMemory: 'It was stopped so that its replacement could have more memory.',
  NoRoom: 'It was stopped because no node took it, so that its replacement could ask for less.',
  BadNode: 'It was replaced because the nodes that its Run keeps off had changed.',
  NodeFault: 'It was moved because its node or one of its devices reported a fatal fault.',
  IndexCancelled: 'It was stopped because an index that it held was cancelled.',
  RunCancelled: 'It was stopped because its Run was cancelled.',
  RunFailed: 'It was stopped because its Run had failed.',
  RunDeadline: 'It was stopped because its Run ran past its deadline.',
};

function lastClue(
  evidence: RelevantEvidence,
  at: number | undefined,
  reach: number,
  ...kinds: ClueKind[]
): Clue | undefined {
  return cluesOf(evidence, ...kinds).findLast(
    (clue) => couldLeadTo(clue.at, at, Infinity) && !isBefore(clue.lastAt ?? clue.at, at, reach),
  );
}

function callerOf({ request }: Deletion): Actor | undefined {
  return request && actorOf(request);
}

function grounds(
  deletion: Deletion,
  ...more: (Fact | undefined)[]
): Pick<Judgement, 'beganAt' | 'confidence' | 'facts'> {
  const facts = [...more.flatMap((fact) => (fact ? [factOf(fact)] : [])), ...deletion.facts];
  return { beganAt: deletion.at, confidence: deletion.confirmed ? 'Certain' : 'Likely', facts };
}

function judgeScaleDown(
  evidence: RelevantEvidence,
  deletion: Deletion,
  autoscaler: Actor,
  sign?: Fact,
): Judgement {
  const decision = cluesOf(evidence, 'nodeRemovalBegan', 'scaleDown').findLast(
    (clue) => clue.by === autoscaler.kind && clue.reason && couldLeadTo(clue.at, deletion.at, DRAIN_REACH),
  );
  // Karpenter drains a Node that anyone deletes.
  const order = requestsTo(evidence, 'delete', 'nodes').find((request) => isBefore(request.at, deletion.at));
  const starter = order && !isAutoscaler(actorOf(order)) ? actorOf(order) : undefined;
  const verb = deletion.route === 'eviction' ? 'evicted' : 'deleted';
  const purpose = starter
    ? `after its ${nodeOf(evidence)} was deleted${byActor(starter)}`
    : `to remove its ${nodeOf(evidence)}`;
  return {
    cause: 'ScaleDown',
    summary: `It was ${verb}${byActor(autoscaler)} ${purpose}${decision ? ` (${decision.reason})` : ''}.`,
    actor: starter ?? autoscaler,
    ...grounds(deletion, starter && order && requestFact(order), decision, sign),
    alternatives: deletion.request
      ? undefined
      : [{ cause: 'Evicted', reason: 'someone else may have got there first' }],
  };
}

function judgeEviction(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  const clue = lastClue(evidence, deletion.at, EVICTION_REACH, 'scaleDown', 'evicted');
  const mark = autoscalerMark(evidence.node, deletion.at);
  const decision = lastClue(evidence, deletion.at, EVICTION_REACH, 'nodeRemovalBegan');
  const suspect = clue?.by ?? mark?.by ?? decision?.by;
  const caller = callerOf(deletion);
  // An account that several programs share does not say which of them this was.
  const isShared = deletion.request !== undefined && isSharedAccount(deletion.request);
  const isOpen = !caller || (isShared && suspect && isAutoscaler({ kind: suspect }));
  const actor = isOpen && suspect ? { ...caller, kind: suspect } : caller;
  const sign = suspect === actor?.kind ? (clue ?? mark?.fact ?? decision) : undefined;
  if (actor && isAutoscaler(actor)) return judgeScaleDown(evidence, deletion, actor, sign);
  const cordoned = evidence.node?.spec?.unschedulable === true;
  const cordon: Fact | undefined = cordoned ? { source: 'node', text: 'the node is cordoned' } : undefined;
  return {
    cause: 'Evicted',
    summary: `It was evicted${byActor(actor)} from its ${nodeOf(evidence)}${cordoned ? ', which is being drained' : ''}.`,
    actor,
    ...grounds(deletion, sign, cordon),
    alternatives:
      actor && (!isShared || cordoned)
        ? undefined
        : [{ cause: 'ScaleDown', reason: 'autoscalers evict pods in the same way' }],
  };
}

function judgePreemption(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  const clue = lastClue(evidence, deletion.at, MINUTE, 'preempted');
  const byVolcano = clue?.by === 'Volcano' || /^volcano/i.test(deletion.condition?.message ?? '');
  const suspect = clue?.by === 'Kueue' ? 'Kueue' : 'Scheduler';
  const actor = callerOf(deletion) ?? { kind: byVolcano ? 'Volcano' : suspect };
  return {
    cause: 'Preempted',
    summary: `It was preempted${byActor(actor)} to make room for other work.`,
    actor,
    ...grounds(deletion, clue),
    confidence: deletion.condition || deletion.confirmed ? 'Certain' : 'Likely',
  };
}

/** The kubelet reported a real end, so it was alive. */
function kubeletAnswered(evidence: RelevantEvidence): boolean {
  return readExits(evidence).all.some((exit) => !isMadeUp(exit));
}

function judgeTaint(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  const { at } = deletion;
  const taint = evictingTaint(evidence.node, at);
  const requests = requestsTo(evidence, 'taint', 'nodes').filter(
    ({ at: askedAt, taints }) =>
      couldLeadTo(askedAt, at, Infinity) && (taints?.some((key) => !isOutageTaint(key)) ?? true),
  );
  // A write of a node's taints repeats those that were there, so the first to name this one set it.
  const request = requests.find(({ taints }) => taint && taints?.includes(taint.key)) ?? requests.at(-1);
  if (!taint && !request) {
    const cameBack = isBefore(at, parseTime(readyCondition(evidence.node)?.lastTransitionTime));
    const silent =
      !kubeletAnswered(evidence) && (evidence.run?.givenUp === 'NodeLost' || nodeRemoval(evidence));
    if (cameBack || silent) return { ...judgeNodeLoss(evidence, at, deletion.facts), confidence: 'Likely' };
  }
  const actor = request && actorOf(request);
  const key = taint?.key ?? request?.taints?.find((candidate) => !isOutageTaint(candidate));
  return {
    cause: 'Tainted',
    summary: `Its ${nodeOf(evidence)} was given ${key ? `the taint ${key}:NoExecute` : 'a NoExecute taint'}${byActor(actor)}.`,
    actor,
    ...grounds(deletion, request && requestFact(request), taint && taintFact(taint)),
    confidence: key && (deletion.condition || deletion.confirmed) ? 'Certain' : 'Likely',
    alternatives: key
      ? undefined
      : [{ cause: 'NodeLost', reason: 'a node that stops answering is tainted too' }],
  };
}

function judgeDeviceTaint(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  return {
    cause: 'Tainted',
    summary: `A device that it had claimed on its ${nodeOf(evidence)} was given a NoExecute taint.`,
    actor: { ...callerOf(deletion), kind: 'DeviceTaintController' },
    ...grounds(deletion),
    confidence: deletion.condition || deletion.confirmed ? 'Certain' : 'Likely',
  };
}

/** Who may have deleted a pod of which not even the last status was seen. */
export const UNSEEN_SUSPECTS: Alternative[] = [
  { cause: 'Evicted', reason: 'a drain by a person, a node upgrade or the descheduler' },
  { cause: 'Preempted', reason: 'the scheduler, Kueue or Volcano, which ignore autoscaler annotations' },
  { cause: 'NodeLost', reason: 'the taint manager, after the node stopped answering' },
  {
    cause: 'ScaleDown',
    reason: "an autoscaler; an annotation holds Karpenter off only until a node's terminationGracePeriod",
  },
  { cause: 'Deleted', reason: 'a person or a script' },
];

/** Karpenter is only a suspect, because its taint has no time and may have come after the deletion. */
function deadlineSuspect({ node }: RelevantEvidence, { at }: Deletion): Alternative[] {
  const reason = "Karpenter was removing its node, and deletes any pod at the node's terminationGracePeriod";
  return autoscalerMark(node, at)?.by === 'Karpenter' ? [{ cause: 'ScaleDown', reason }] : [];
}

function judgePlainDeletion(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  const actor = callerOf(deletion);
  if (actor && isAutoscaler(actor)) return judgeScaleDown(evidence, deletion, actor);
  const kueue = podCondition(evidence.pod, 'TerminationTarget');
  if (kueue?.status === 'True' && kueue.reason?.startsWith('WorkloadEvicted')) {
    const summary = `Kueue evicted its workload (${kueue.reason}).`;
    return { cause: 'Preempted', summary, actor: { kind: 'Kueue' }, ...grounds(deletion) };
  }
  const byOwner = judgeOwnerStop(evidence, deletion);
  if (byOwner) return byOwner;
  if (actor)
    return { cause: 'Deleted', summary: `It was deleted${byActor(actor)}.`, actor, ...grounds(deletion) };
  if (evidence.pod.metadata.deletionTimestamp) {
    const alternatives: Alternative[] = [
      { cause: 'OwnerDeleted', reason: 'deleting its job or namespace looks the same' },
    ];
    const known = evidence.run !== undefined || evidence.owners.length === 0;
    const summary = 'It was deleted, and nothing shows by whom.';
    return {
      cause: 'Deleted',
      summary,
      ...grounds(deletion),
      alternatives: [...deadlineSuspect(evidence, deletion), ...(known ? [] : alternatives)],
    };
  }
  const isKnown = evidence.run !== undefined || cluesOf(evidence, 'podDeleted').length > 0;
  return {
    cause: isKnown ? 'Deleted' : 'Unknown',
    summary: isKnown
      ? `It was deleted from outside its job${deletion.at ? ` at ${formatTime(deletion.at)}` : ''}, and nothing shows by whom.`
      : 'It is gone, and nothing shows why.',
    ...grounds(deletion, cluesOf(evidence, 'stopping').at(-1)),
    confidence: 'Unknown',
    alternatives: UNSEEN_SUSPECTS,
  };
}

/** The node was already lost when the deletion was asked for, so the caller only tidied up. */
function nodeWentFirst(evidence: RelevantEvidence, deletion: Deletion): boolean {
  const { route, at, requestedAt } = deletion;
  if (route === 'podGC') return evidence.pod.spec.nodeName !== undefined || evidence.podUnseen === true;
  const answered = kubeletAnswered(evidence);
  // The kubelet's final delete hides the time of the request, but shows that the node was alive.
  if (answered && requestedAt === undefined) return false;
  const outage = outageAt(evidence, at);
  // An outage's end is known only roughly, and a pod that the node has run since was not its victim.
  const ranSince = answered && isBefore(outage?.at, parseTime(evidence.pod.status?.startTime), CLOCK_SKEW);
  if (outage && !ranSince) return true;
  const removal = nodeRemoval(evidence);
  if (!removal || answered) return false;
  return removal.at === undefined ? route === 'plain' && !deletion.request : !isBefore(at, removal.at);
}

/** The pod's node died before it could stop: it was given up on, found dead after a reboot, or garbage-collected. */
function wentWithNode(evidence: RelevantEvidence): boolean {
  const { pod, run } = evidence;
  if (run?.givenUp === 'NodeLost' || readExits(evidence).all.some(diedUnwatched)) return true;
  if (pod.status?.phase !== 'Failed' || !pod.spec.nodeName || kubeletAnswered(evidence)) return false;
  const wasCollected = podCondition(pod, 'DisruptionTarget')?.reason === 'DeletionByPodGC';
  return wasCollected || mainStatuses(evidence).some(({ state }) => state?.running);
}

function judgeStopByRun(evidence: RelevantEvidence, deletion: Deletion, reason: StopReason): Judgement {
  if (wentWithNode(evidence)) return judgeNodeLoss(evidence, undefined, deletion.facts);
  const { kueue, cancelledBy } = evidence.run ?? {};
  if (reason === 'Suspension') {
    if (kueue) return judgeKueueStop(evidence, deletion, kueue);
    const byOwner = judgeOwnerStop(evidence, deletion);
    if (byOwner?.cause === 'OwnerStopped' && byOwner.actor) return byOwner;
  }
  const actor = cancelledBy ? actorOf({ username: cancelledBy }) : undefined;
  return {
    cause: STOP_CAUSES[reason] ?? 'OwnerStopped',
    summary: `${STOPPED_FOR[reason].slice(0, -1)}${byActor(actor)}.`,
    ...(actor && { actor }),
    ...grounds(deletion),
    confidence: 'Certain',
  };
}

export function judgeDeletion(evidence: RelevantEvidence, deletion: Deletion): Judgement {
  const { route } = deletion;
  const { stoppedFor, givenUp } = evidence.run ?? {};
  const isOwnStop = stoppedFor !== undefined && !deletion.condition;
  // A controller may act on an outage just after its end. A Run that stops a pod has its own reason.
  const nodeOutages = evidence.nodeOutages?.filter(
    ({ until }) => !isOwnStop || !isBefore(until, deletion.at),
  );
  const leftUnseen = isOwnStop && givenUp === 'Removed' && !evidence.pod.metadata.deletionTimestamp;
  if (!leftUnseen && nodeWentFirst({ ...evidence, nodeOutages }, deletion))
    return judgeNodeLoss(evidence, deletion.at, deletion.facts);
  // Events cannot overrule what the Run knows that it did.
  if (isOwnStop) return judgeStopByRun(evidence, deletion, stoppedFor);
  const gaveWay = route === 'plain' ? judgeGivingWay(evidence, deletion) : undefined;
  if (gaveWay) return gaveWay;
  if (route === 'eviction') return judgeEviction(evidence, deletion);
  if (route === 'preemption') return judgePreemption(evidence, deletion);
  if (route === 'taint') return judgeTaint(evidence, deletion);
  if (route === 'deviceTaint') return judgeDeviceTaint(evidence, deletion);
  const judgement = judgePlainDeletion(evidence, deletion);
  // The engine itself deletes a pod that it has given up for lost.
  const isOwnTidying = givenUp === 'NodeLost' && deletion.requestedAt === undefined;
  return isOwnTidying ? judgeNodeLoss(evidence, undefined, deletion.facts) : judgement;
}
