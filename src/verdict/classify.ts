/** The one classifier. It weighs how a pod's containers ended against whatever told them to stop. */
import { budgetOf } from '../api/causes.ts';
import { restartsAfter } from '../api/container-restart.ts';
import { parseTime } from '../util/time.ts';
import { withCleanUp } from './rules/clean-up.ts';
import { type Deletion, findDeletion } from './rules/deletion.ts';
import { withMissingShell } from './rules/no-shell.ts';
import { cluesOf, type RelevantEvidence, relevantEvidence } from './rules/relevant-evidence.ts';
import type { Judgement, PodEvidence } from './evidence.ts';
import {
  earlierExits,
  type Exit,
  exitFact,
  type Exits,
  isMadeUp,
  judgeFailure,
  KILLED,
  readExits,
  saysDone,
  TERMINATED,
} from './rules/exits.ts';
import { withNodeRemoval } from './rules/forced-removal.ts';
import { findKubeletStop, type KubeletStop } from './rules/kubelet-stop.ts';
import { judgeNodeLoss } from './rules/node-loss.ts';
import { nodeRemoval, readyCondition } from './rules/node-state.ts';
import { endedBeforeDeletion, endedBeforeKubeletStop } from './rules/order.ts';
import { judgeWhatShows } from './rules/partial-evidence.ts';
import { judgeDeletion } from './rules/removal.ts';
import { judgeStall, wasStalled } from './rules/stall.ts';
import { judgeExit, withKilledRank } from './rules/failure.ts';
import { withNodeFault } from './rules/node-fault.ts';
import {
  judgeAnnouncedTrouble,
  judgePartlyEnded,
  judgeStartProblem,
  notEnded,
  withWastedWait,
} from './rules/not-ended.ts';
import { endCondition, isSuccess } from './workloads.ts';
import { couldLeadTo, isBefore, MINUTE } from './timing.ts';
import { judgeUnseen } from './rules/unseen.ts';

/** How long a node may take from stopping its containers to being Ready again. */
const REBOOT_TIME = 10 * MINUTE;

interface Stops {
  kubelet?: KubeletStop;
  deletion?: Deletion;
}

function endedUnasked(exit: Exit, { kubelet, deletion }: Stops, evidence: RelevantEvidence): boolean {
  if (kubelet && !endedBeforeKubeletStop(exit, kubelet, evidence)) return false;
  return !deletion || endedBeforeDeletion(exit, deletion, evidence);
}

function judgeSuccess(evidence: RelevantEvidence, exits: Exits, stops: Stops): Judgement | undefined {
  const asked = exits.all.filter((exit) => !endedUnasked(exit, stops, evidence));
  const wasStopped = stops.kubelet !== undefined || evidence.pod.metadata.deletionTimestamp !== undefined;
  const showsNoOrder = exits.all.length === 0 && wasStopped;
  const acceptsExitZero = evidence.run?.acceptExitZeroOnStop && !wasStalled(evidence);
  if ((showsNoOrder || !asked.every(saysDone)) && !acceptsExitZero) return undefined;
  return {
    cause: 'Completed',
    summary: asked.length > 0 ? 'It finished its work after it was told to stop.' : 'It finished its work.',
    beganAt: exits.all.at(-1)?.at,
    confidence: 'Certain',
    facts: exits.all.map(exitFact),
  };
}

/** A restarted kubelet may mark a pod as refused long after it succeeded. */
function judgeReadmitted(
  evidence: RelevantEvidence,
  exits: Exits,
  { kubelet }: Stops,
): Judgement | undefined {
  if (kubelet?.judgement.cause !== 'NodeRejected' || exits.all.length === 0) return undefined;
  // It also stops a running pod that it refuses, and a Run takes no chance of recording unfinished work as done.
  const wasTold = cluesOf(evidence, 'stopping').some((clue) =>
    exits.all.some((e) => e.container === clue.container),
  );
  if (evidence.run || wasTold) return undefined;
  const wasCounted = isSuccess(endCondition(evidence.owners[0]?.object));
  return {
    cause: 'Completed',
    summary: 'It finished its work. The kubelet marked it as refused only afterwards, on a restart.',
    beganAt: exits.all.at(-1)?.at,
    confidence: 'Likely',
    facts: [...exits.all.map(exitFact), ...kubelet.judgement.facts],
    alternatives: wasCounted
      ? []
      : [{ cause: 'NodeRejected', reason: 'it may have exited 0 on being stopped' }],
  };
}

/** The pod's own failure: an exit that came before any request to stop, or that no such request explains. */
function ownFailure(evidence: RelevantEvidence, exits: Exits, stops: Stops): Exit | undefined {
  const { kubelet, deletion } = stops;
  const wasStopped = (kubelet ?? deletion ?? evidence.run?.givenUp) !== undefined;
  const failures = exits.all.filter((exit) => {
    if (exit.code === 0 || isMadeUp(exit)) return false;
    if (wasStopped && restartsAfter(evidence.pod, exit.container, exit.code)) return false;
    if (endedUnasked(exit, stops, evidence)) return true;
    // No request to stop produces this reason, though a program can run out of memory while it shuts down.
    const ranOutOfMemory = exit.reason === 'OOMKilled' && exit.code !== TERMINATED && !kubelet;
    const isOwnStop = evidence.run?.stoppedFor !== undefined && !deletion?.condition;
    return ranOutOfMemory && (isOwnStop || !isBefore(deletion?.requestedAt, exit.at));
  });
  return failures.find((exit) => exit.reason === 'OOMKilled') ?? failures[0];
}

function judgeStop(evidence: RelevantEvidence, { kubelet, deletion }: Stops): Judgement | undefined {
  if (!kubelet) return deletion && judgeDeletion(evidence, deletion);
  // A pod can pass its deadline or fill its disk during a grace period. The deletion came first.
  const isLate =
    evidence.pod.metadata.deletionTimestamp !== undefined &&
    budgetOf(kubelet.judgement.cause) === 'failures' &&
    isBefore(deletion?.requestedAt, kubelet.notBefore);
  return deletion && isLate ? judgeDeletion(evidence, deletion) : kubelet.judgement;
}

function withExits(stop: Judgement, exits: Exits): Judgement {
  const facts = [...stop.facts, ...exits.all.filter((exit) => !isMadeUp(exit)).map(exitFact)];
  if (!exits.succeeded) return { ...stop, facts };
  const summary = `${stop.summary} It exited 0, but nothing shows that its work was finished.`;
  return { ...stop, facts, summary };
}

function judgeRestart(evidence: RelevantEvidence): Judgement {
  const exits = earlierExits(evidence);
  const exit = exits.find(({ code }) => code !== 0) ?? exits[0];
  if (!exit) return unknown('A container was restarted, and the kubelet kept no record of its end.');
  const judgement = judgeExit(exit, evidence);
  const ready = readyCondition(evidence.node);
  const changedAt = parseTime(ready?.lastTransitionTime);
  const nodeFaltered = isBefore(parseTime(evidence.pod.status?.startTime), changedAt);
  if (evidence.run?.overwritten && nodeFaltered)
    return unknown(
      `Container ${exit.container} was restarted unseen, on a node that has not been ready throughout.`,
    );
  const wasSignalled = [0, KILLED, TERMINATED].includes(exit.code) && exit.reason !== 'OOMKilled';
  const rebooted = exit.at !== undefined && nodeFaltered && couldLeadTo(exit.at, changedAt, REBOOT_TIME);
  if (!wasSignalled || !rebooted) return judgement;
  return {
    cause: 'NodeShutdown',
    summary: `Container ${exit.container} was stopped when its node restarted.`,
    beganAt: exit.at,
    confidence: 'Likely',
    facts: [...judgement.facts, { source: 'node', at: changedAt, text: "the node's readiness changed" }],
  };
}

function unknown(summary: string): Judgement {
  return { cause: 'Unknown', summary, confidence: 'Unknown', facts: [] };
}

/** The pod shows no end that can be trusted, and nobody stopped it. */
function judgeWithoutCause(evidence: RelevantEvidence, exits: Exits): Judgement {
  const { pod, run } = evidence;
  if (run?.givenUp === 'NodeLost' || nodeRemoval(evidence)?.source === 'node')
    return judgeNodeLoss(evidence, undefined);
  if (!exits.ended)
    return judgeStartProblem(evidence) ?? judgePartlyEnded(evidence, exits) ?? notEnded(evidence);
  const madeUp = exits.all.find(isMadeUp);
  if (madeUp) return judgeFailure(madeUp, pod);
  return unknown(
    `It failed, and its status does not say why${pod.status?.message ? `: ${pod.status.message}` : '.'}`,
  );
}

function judge(evidence: RelevantEvidence): Judgement {
  const { run } = evidence;
  if (run?.givenUp === 'Restarted') return judgeRestart(evidence);
  const exits = readExits(evidence);
  if (run && !run.givenUp && !exits.ended) return notEnded(evidence);
  const stops = { kubelet: findKubeletStop(evidence, exits.all), deletion: findDeletion(evidence) };
  if (evidence.podUnseen) {
    const found = judgeUnseen(evidence, judgeStop(evidence, stops));
    return (found.cause === 'Unknown' ? judgeAnnouncedTrouble(evidence) : undefined) ?? found;
  }
  const success = exits.succeeded
    ? (judgeSuccess(evidence, exits, stops) ?? judgeReadmitted(evidence, exits, stops))
    : undefined;
  if (success) return success;
  if (wasStalled(evidence))
    return withKilledRank(withExits(judgeStall(evidence, stops.deletion), exits), exits, evidence);
  const isOver = exits.ended || run?.givenUp !== undefined || stops.deletion !== undefined;
  const failure = isOver ? ownFailure(evidence, exits, stops) : undefined;
  if (failure) return judgeExit(failure, evidence);
  if (run?.givenUp === 'CannotStart') {
    const summary = 'An error in its configuration kept it from starting.';
    return judgeStartProblem(evidence) ?? { cause: 'BadConfig', summary, confidence: 'Likely', facts: [] };
  }
  const stop = judgeStop(evidence, stops);
  if (!stop) return judgeWithoutCause(evidence, exits);
  return withWastedWait(withKilledRank(withExits(stop, exits), exits, evidence), exits, evidence);
}

export function classify(given: PodEvidence): Judgement {
  const evidence = relevantEvidence(given);
  const judgement = withNodeRemoval(judgeWhatShows(evidence, judge), evidence);
  return withCleanUp(withNodeFault(withMissingShell(judgement, evidence.pod), evidence), evidence);
}
