/** Evidence that shows only a part of an ending: a pod as kubectl prints it for people, or what a log says of it. */
import { type Cause, CAUSE_CATEGORIES } from '../../api/causes.ts';
import { isFinished, podCondition } from '../../api/kubernetes.ts';
import { type ClueKind, type Fact, factOf, wordsOf } from '../clues.ts';
import type { Alternative, Judgement } from '../evidence.ts';
import { formOf, listedStatus, UNKNOWN_TIME } from '../read/partial.ts';
import { mainStatuses, RUNTIME_RESTART_REMEDY, UNREPORTED_KILL } from './exits.ts';
import { READ_LAST_TRY } from './not-ended.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';
import { UNSEEN_SUSPECTS } from './removal.ts';
import { NATIVE_SIDECAR_REMEDY } from './sidecars.ts';
import { judgeUnseen } from './unseen.ts';

const MAYBE_STOPPED: Alternative = {
  cause: 'Deleted',
  reason: 'it may have exited in answer to a deletion or an eviction, which this copy would not show',
};

const LISTED_ENDS: readonly (readonly [RegExp, Cause, string, remedy?: string])[] = [
  [/OOMKilled$/, 'OutOfMemory', 'A container ran out of memory.'],
  [/(StartError|ContainerCannotRun)$/, 'BadCommand', 'A container could not be started.'],
  [/^(Init:)?(Error|ExitCode:\d+|Signal:\d+)$/, 'Error', 'A container exited with an error.'],
  [
    /^(Init:)?Unknown$/,
    'NodeLost',
    'It vanished when its node or runtime restarted, or its node stopped answering.',
    RUNTIME_RESTART_REMEDY,
  ],
  [
    /CrashLoopBackOff$/,
    'NotEnded',
    'It has not ended, but a container keeps failing and being restarted.',
    READ_LAST_TRY,
  ],
  [
    / ready$/,
    'NotEnded',
    'It has not ended, and only some of its containers are ready. If its work is over, a sidecar keeps it Running.',
    NATIVE_SIDECAR_REMEDY,
  ],
];

/** A finished pod is printed alike whether it was deleted or not, so only its condition or its Events can tell. */
function hidesDeletion(evidence: RelevantEvidence): boolean {
  const { pod } = evidence;
  if (pod.metadata.deletionTimestamp || pod.status?.reason) return false;
  const target = podCondition(pod, 'DisruptionTarget');
  // A fragment has no metadata, so it hides the deletion of a running pod too.
  const mayHide = isFinished(pod) || formOf(pod) === 'fragment';
  if (target?.status === 'True') return mayHide && target.reason !== 'TerminationByKubelet';
  if (!mayHide || cluesOf(evidence, 'storageLimit', 'podDeadline').length > 0) return false;
  const mains = mainStatuses(evidence).map(({ name }) => name);
  const wasTold = cluesOf(evidence, 'stopping').some(({ container = '' }) => mains.includes(container));
  return wasTold || cluesOf(evidence, 'scaleDown', 'evicted', 'preempted', 'taintEviction').length > 0;
}

/** A plain delete sets no DisruptionTarget, and `kubectl describe` leaves out the reason of the one that is set. */
function judgeBareTarget(evidence: RelevantEvidence, judgement: Judgement): Judgement {
  const target = podCondition(evidence.pod, 'DisruptionTarget');
  if (judgement.cause !== 'Deleted' || judgement.actor || target?.status !== 'True' || target.reason)
    return judgement;
  const facts: Fact[] = [
    { source: 'pod', text: 'it has the condition DisruptionTarget' },
    ...judgement.facts,
  ];
  const wasCollected = isFinished(evidence.pod) && mainStatuses(evidence).some(({ state }) => state?.running);
  if (wasCollected) {
    const summary =
      'It was marked as failed while its containers still ran, which happens when its node is gone.';
    return { cause: 'NodeLost', summary, confidence: 'Likely', facts };
  }
  const summary = 'It was evicted or otherwise removed by the cluster, and this copy does not show how.';
  const alternatives = UNSEEN_SUSPECTS.filter(({ cause }) => cause !== 'Deleted');
  return { cause: 'Evicted', summary, confidence: 'Unknown', facts, alternatives };
}

function judgeListed(evidence: RelevantEvidence, judgement: Judgement): Judgement {
  const { pod } = evidence;
  const listed = listedStatus(pod);
  if (!listed) return judgement;
  const fact = { source: 'pod', text: `kubectl lists it as ${listed}` } as const;
  const isOpen =
    judgement.cause === 'NotEnded' || (judgement.cause === 'Unknown' && !pod.metadata.deletionTimestamp);
  const [, cause, summary, remedy] = LISTED_ENDS.find(([pattern]) => isOpen && pattern.test(listed)) ?? [];
  if (cause && summary) return { cause, summary, confidence: 'Likely', facts: [fact], remedy };
  const storage: Alternative = {
    cause: 'StorageLimit',
    reason: 'a pod that passes its own storage limit is Evicted too',
  };
  const alternatives = judgement.cause === 'NodePressure' ? [storage] : judgement.alternatives;
  const [refusal] = judgement.cause === 'NodeRejected' ? cluesOf(evidence, 'rejected') : [];
  return {
    ...judgement,
    ...(refusal && { summary: `The kubelet refused to run it: ${wordsOf(refusal)}` }),
    facts: [fact, ...judgement.facts.filter(({ source }) => source !== 'pod')],
    alternatives,
  };
}

/** A partial copy is certain only of what the kubelet or the runtime wrote in so many words. */
function judgePartialCopy(
  evidence: RelevantEvidence,
  judge: (evidence: RelevantEvidence) => Judgement,
): Judgement {
  const { pod } = evidence;
  const metadata = hidesDeletion(evidence)
    ? { ...pod.metadata, deletionTimestamp: UNKNOWN_TIME }
    : pod.metadata;
  // A table shows the container's reason in place of the pod's, so only a log or an Event tells of an eviction.
  const [pressure] = formOf(pod) === 'table' && isFinished(pod) ? cluesOf(evidence, 'pressure') : [];
  if (pressure) return judgeUnseen(evidence, undefined);
  // The watch history is dropped. It takes every exit for an unasked one, since this copy showed no deletion.
  const completed = { ...evidence, pod: { ...pod, metadata }, watchHistory: undefined };
  const judgement = judgeListed(completed, judgeBareTarget(completed, judge(completed)));
  const { cause, actor, confidence, alternatives = [] } = judgement;
  const isStated =
    actor?.kind === 'Kubelet' || cause === 'OutOfMemory' || CAUSE_CATEGORIES[cause] === 'Configuration';
  if (confidence === 'Unknown' || (isStated && formOf(pod) !== 'table' && !metadata.deletionTimestamp))
    return judgement;
  const mayHaveAnswered =
    (cause === 'Error' || cause === 'Completed') && !actor && !metadata.deletionTimestamp;
  return {
    ...judgement,
    confidence: 'Likely',
    alternatives: mayHaveAnswered ? [...alternatives, MAYBE_STOPPED] : alternatives,
  };
}

/** What a clue says of a pod of which nothing else is known. */
const TOLD_ENDS = new Map<ClueKind, readonly [Cause, string, remedy?: string]>([
  ['shutdownKill', ['NodeShutdown', 'Its node shut down']],
  ['rejected', ['NodeRejected', 'The kubelet refused to run it']],
  ['exitReported', ['Error', "Its job's controller saw it fail"]],
  ['pullFailed', ['ImageUnavailable', 'Its image could not be pulled']],
  ['oomKill', ['OutOfMemory', 'A process was killed for memory']],
  ['systemOom', ['OutOfMemory', 'A process was killed because its node ran out of memory']],
  [
    'workflowStopped',
    [
      'OwnerStopped',
      'Its workflow was told to stop',
      "Find what set the workflow's spec.shutdown: argo stop or terminate, or a CronWorkflow's concurrencyPolicy: Replace.",
    ],
  ],
  ['programError', ['Error', 'Its program reported an error']],
]);

function judgeToldEnd(evidence: RelevantEvidence): Judgement | undefined {
  // Events outlive a failed pull that a later one made good.
  const hasRun = evidence.owners[0]?.object ?? cluesOf(evidence, 'stopping', 'jobCompleted')[0];
  const clues = cluesOf(evidence, ...TOLD_ENDS.keys()).filter(
    ({ kind, about }) => about.kind !== 'Node' && (kind !== 'pullFailed' || !hasRun),
  );
  // A program may recover from an error that it logged, so any clue about how it ended counts for more.
  const hasLauncher = cluesOf(evidence, 'rankFailed', 'rankKilled', 'launcherStopped').length > 0;
  const clue =
    clues.findLast(({ kind }) => kind !== 'programError') ?? (hasLauncher ? undefined : clues.at(-1));
  const [cause, sentence, remedy] = (clue && TOLD_ENDS.get(clue.kind)) ?? [];
  if (!clue || !cause) return undefined;
  const summary = `${sentence}: ${wordsOf(clue)}`;
  const wasKilled = clue.kind === 'exitReported' && /code \(?137\b/.test(clue.text);
  const told = {
    cause,
    summary,
    remedy,
    beganAt: clue.at,
    confidence: 'Likely',
    facts: [factOf(clue)],
  } satisfies Judgement;
  return wasKilled
    ? {
        ...told,
        alternatives: [UNREPORTED_KILL],
        remedy: "It was killed, most often for memory. Look in the node's log, or try it with more.",
      }
    : told;
}

/** What only Events or torchrun's log show. A program's own words never make a disruption of its failure. */
function withLogs(evidence: RelevantEvidence, judgement: Judgement): Judgement {
  const isOpen = evidence.podUnseen === true && judgement.confidence === 'Unknown';
  const told = isOpen ? judgeToldEnd(evidence) : undefined;
  if (told) return told;
  const clue = cluesOf(evidence, 'rankFailed', 'rankKilled', 'launcherStopped').at(-1);
  if (!clue) return judgement;
  const facts = [...(isOpen ? [] : judgement.facts), factOf(clue)];
  if (clue.kind === 'launcherStopped') {
    const summary = 'It was told to stop, and nothing shows by whom.';
    return isOpen ? { ...judgement, cause: 'Deleted', summary, facts } : { ...judgement, facts };
  }
  if (!isOpen && judgement.cause !== 'Error') return { ...judgement, facts };
  const likely = {
    ...judgement,
    confidence: 'Likely',
    facts,
    beganAt: judgement.beganAt ?? clue.at,
  } as const;
  if (clue.kind === 'rankKilled') {
    const alternatives: Alternative[] = [
      { cause: 'Error', reason: 'something other than the kernel may have sent it' },
    ];
    return {
      ...likely,
      cause: 'OutOfMemory',
      summary: `It probably ran out of memory: ${clue.text}.`,
      alternatives,
    };
  }
  return isOpen
    ? { ...likely, cause: 'Error', summary: `Its program failed: ${clue.text}.`, alternatives: [] }
    : { ...judgement, facts };
}

/** Calls `judge`, which assumes a whole copy of the pod, and corrects its answer if the copy is partial or missing. */
export function judgeWhatShows(
  evidence: RelevantEvidence,
  judge: (evidence: RelevantEvidence) => Judgement,
): Judgement {
  // Anyone can annotate a pod, so a copy from the API server, which has a version, is never taken for a partial one.
  const isPartial = !evidence.pod.metadata.resourceVersion && formOf(evidence.pod) !== undefined;
  return withLogs(evidence, isPartial ? judgePartialCopy(evidence, judge) : judge(evidence));
}
