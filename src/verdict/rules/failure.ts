/** Who is to blame for a failed exit. The code says how a container ended; what happened around it says why. */
import { LABELS } from '../../api/names.ts';
import { factOf } from '../clues.ts';
import type { Alternative, Judgement } from '../evidence.ts';
import { LOST_PEER, RANK_KILLED, reportsError } from '../last-words.ts';
import { usesAccelerator } from '../node-health.ts';
import { CLOCK_SKEW, couldLeadTo, MINUTE, SECOND } from '../timing.ts';
import { endCondition, isSuccess } from '../workloads.ts';
import {
  type Exit,
  exitFact,
  type Exits,
  judgeFailure,
  KILLED,
  memoryLimit,
  readExits,
  TERMINATED,
} from './exits.ts';
import { gracePeriod, probeStop } from './kubelet-stop.ts';
import { judgeFaultyNode, suspectNode } from './node-fault.ts';
import { nodeOf } from './node-loss.ts';
import { outageAt } from './node-state.ts';
import { cluesNear, type RelevantEvidence } from './relevant-evidence.ts';
import { describeDeath, sidecarDeaths } from './sidecars.ts';
import { neverStarted } from './start-errors.ts';

/** How long a program may carry on before it notices that a sidecar is gone. */
const SIDECAR_REACH = 5 * MINUTE;
const KILL_REACH = 30 * SECOND;
/** A container that fails this soon after its start leaves its node no time to fail unnoticed and recover. */
const AT_ONCE = 5 * SECOND;

const SEE_PEERS = "See how the job's other pods ended. If none ended first, check the network between them.";

/** Last words by which a program says that something else ended it. */
const OTHERS_WORDS: readonly (readonly [RegExp, Alternative])[] = [
  [
    RANK_KILLED,
    { cause: 'OutOfMemory', reason: 'one of its ranks was killed, as the kernel does for memory' },
  ],
  [
    /SIGKILL|signal:? (9|killed)\b|exitcode\s{0,3}: -9\b|\bKilled\s{0,3}$/,
    { cause: 'OutOfMemory', reason: 'a process of it was killed, as the kernel does for memory' },
  ],
  [
    /SIGTERM|signal:? (15|terminated)\b/,
    { cause: 'NodeShutdown', reason: 'it says that something sent it SIGTERM' },
  ],
  [LOST_PEER, { cause: 'NodeLost', reason: 'it lost a peer, whose own ending may be the cause' }],
];

/** mpirun exits with the code of the rank that died. */
function passesOnKill({ message = '' }: Exit, { pod }: RelevantEvidence): boolean {
  return RANK_KILLED.test(message) || pod.metadata.labels?.['training.kubeflow.org/job-role'] === 'launcher';
}

/** The kubelet and the kernel name the victim's process and not its pod, so only the time ties them to this exit. */
function judgeMemoryKill(exit: Exit, own: Judgement, evidence: RelevantEvidence): Judgement | undefined {
  if (own.cause !== 'OutOfMemory' && (exit.code !== KILLED || passesOnKill(exit, evidence))) return undefined;
  const [ofNode] = cluesNear(evidence, 'systemOom', exit.at, KILL_REACH, KILL_REACH);
  const [ofCgroup] = cluesNear(evidence, 'oomKill', exit.at, KILL_REACH, KILL_REACH);
  const clue = ofNode ?? (own.cause === 'Error' ? ofCgroup : undefined);
  if (!clue) return undefined;
  const limit = memoryLimit(evidence.pod, exit.container);
  const found: Judgement = {
    cause: 'OutOfMemory',
    summary: `Container ${exit.container} was killed just as the kernel killed a process on its node for memory.`,
    beganAt: exit.at,
    confidence: 'Likely',
    facts: [factOf(clue), ...own.facts],
  };
  if (!ofNode) return found;
  return {
    ...found,
    summary: `Container ${exit.container} was killed when its ${nodeOf(evidence)} ran out of memory as a whole (SystemOOM).`,
    alternatives: limit
      ? [{ cause: 'OutOfMemory', reason: `it may have passed its own limit of ${limit}` }]
      : [],
    remedy:
      'Request as much memory as the pod uses, so that the node is not overfilled, and set limits on the pods that share it.',
  };
}

function judgeProbeKill(exit: Exit, own: Judgement, evidence: RelevantEvidence): Judgement | undefined {
  const reach = gracePeriod(evidence.pod) + KILL_REACH;
  const wasSignalled = [0, KILLED, TERMINATED].includes(exit.code);
  const clue = [
    ...cluesNear(evidence, 'probeKill', exit.at, reach, CLOCK_SKEW),
    ...(wasSignalled ? cluesNear(evidence, 'probeFailed', exit.at, reach, CLOCK_SKEW) : []),
  ].find(({ container }) => (container ?? exit.container) === exit.container);
  const stop = clue && probeStop(clue, evidence);
  return stop && { ...stop, beganAt: exit.at, facts: [...stop.facts, ...own.facts] };
}

function judgeSidecarDeath(exit: Exit, own: Judgement, evidence: RelevantEvidence): Judgement | undefined {
  const death = sidecarDeaths(evidence, exit.at).find(({ at }) => couldLeadTo(at, exit.at, SIDECAR_REACH));
  if (!death) return undefined;
  const isMemory = death.reason === 'OOMKilled';
  const limit = isMemory && memoryLimit(evidence.pod, death.container);
  return {
    cause: isMemory ? 'OutOfMemory' : 'Error',
    summary: `${describeDeath(death)}${limit ? ` (limit ${limit})` : ''} just before the work failed. ${own.summary}`,
    beganAt: exit.at,
    confidence: 'Likely',
    facts: [exitFact(death), ...own.facts],
    alternatives: [{ cause: 'Error', reason: `container ${exit.container} may have failed by itself` }],
    remedy: isMemory
      ? `Give the sidecar ${death.container} more memory.`
      : `Find out why the sidecar ${death.container} failed, since the work may depend on it.`,
  };
}

/** The blame is certain only if more than the exit code shows it: the program's words, or a failure at once on a sound node. */
function withDoubts(exit: Exit, own: Judgement, evidence: RelevantEvidence): Judgement {
  const doubted = (alternative: Alternative): Judgement => ({
    ...own,
    confidence: 'Likely',
    alternatives: [
      alternative,
      ...(own.alternatives ?? []).filter(({ cause }) => cause !== alternative.cause),
    ],
  });
  const sign = suspectNode(exit, evidence) ?? outageAt(evidence, exit.at);
  if (sign) {
    return {
      ...doubted({ cause: 'NodeFault', reason: sign.text }),
      summary: `Its ${nodeOf(evidence)} is a suspect. ${own.summary}`,
      facts: [...own.facts, sign],
      remedy: `Run it on another node. If it works there, have ${evidence.pod.spec.nodeName ?? 'this one'} checked.`,
    };
  }
  const other = OTHERS_WORDS.find(([pattern]) => pattern.test(exit.message ?? ''));
  if (other) return { ...doubted(other[1]), remedy: other[1].cause === 'NodeLost' ? SEE_PEERS : undefined };
  if (own.confidence !== 'Certain' || reportsError(exit.message)) return own;
  if (!evidence.node) return doubted({ cause: 'NodeFault', reason: 'nothing shows the state of its node' });
  if (usesAccelerator(evidence.pod.spec))
    return doubted({ cause: 'NodeFault', reason: 'a node can be Ready with a broken GPU' });
  const { startedAt, at } = exit;
  return startedAt !== undefined && at !== undefined && at - startedAt <= AT_ONCE
    ? own
    : doubted({ cause: 'NodeFault', reason: 'a node can be Ready with a failing disk or network' });
}

/** Without its Run, nothing says whether the container that failed was the pod's main one. */
function withUnknownMain(judgement: Judgement, evidence: RelevantEvidence): Judgement {
  const { pod, run, owners } = evidence;
  const isRunUnseen =
    !run && pod.metadata.labels?.[LABELS.run] && !owners.some(({ kind, object }) => kind === 'Run' && object);
  const done = isRunUnseen && readExits(evidence).all.find(({ code }) => code === 0);
  if (!done) return judgement;
  const reason = `container ${done.container} exited 0, and may be its Run's mainContainer`;
  return {
    ...judgement,
    confidence: 'Likely',
    alternatives: [{ cause: 'Completed', reason }, ...(judgement.alternatives ?? [])],
  };
}

function judgeBlame(exit: Exit, evidence: RelevantEvidence): Judgement {
  const own = judgeFailure(exit, evidence.pod);
  if (neverStarted(exit.reason)) {
    const isOpen = own.confidence !== 'Certain' && own.cause !== 'NodeFault';
    return (isOpen ? judgeFaultyNode(exit, own, evidence) : undefined) ?? own;
  }
  if (own.cause === 'OutOfMemory') return judgeMemoryKill(exit, own, evidence) ?? own;
  if (own.cause !== 'Error') return own;
  return (
    judgeFaultyNode(exit, own, evidence) ??
    judgeProbeKill(exit, own, evidence) ??
    judgeMemoryKill(exit, own, evidence) ??
    judgeSidecarDeath(exit, own, evidence) ??
    withDoubts(exit, own, evidence)
  );
}

/** Judges an exit that no request to stop the pod explains. */
export function judgeExit(exit: Exit, evidence: RelevantEvidence): Judgement {
  return withUnknownMain(judgeBlame(exit, evidence), evidence);
}

function followsAFailure({ run, owners }: RelevantEvidence): boolean {
  if (run) return run.stoppedFor === 'GroupRestart' || run.stoppedFor === 'RunFailed';
  const end = owners.map(({ object }) => endCondition(object)).find(Boolean);
  return end !== undefined && !isSuccess(end);
}

/**
 * A launcher outlives a rank that was killed for memory. Its peers fail, its job stops it, and only then does the
 * runtime tell of the kill, in the reason of an exit that is otherwise the answer to SIGTERM.
 */
export function withKilledRank(stop: Judgement, exits: Exits, evidence: RelevantEvidence): Judgement {
  const exit = exits.all.find(({ reason }) => reason === 'OOMKilled');
  const lingered = stop.cause === 'Stalled' || (stop.cause === 'OwnerStopped' && followsAFailure(evidence));
  if (!exit || !lingered) return stop;
  const limit = memoryLimit(evidence.pod, exit.container);
  return {
    cause: 'OutOfMemory',
    summary: `A process in container ${exit.container} ran out of memory${limit ? ` (limit ${limit})` : ''}, and the container lingered until its job stopped it.`,
    beganAt: stop.beganAt,
    confidence: 'Likely',
    facts: stop.facts,
    alternatives: [
      { cause: stop.cause, reason: 'it may have got over the kill, whose time is not recorded' },
    ],
  };
}
