/** One pod's evidence as a verdict that can be stored and read long after. */
import { JOB_KINDS, pluralOf } from '../api/job-kinds.ts';
import { budgetOf, CAUSE_CATEGORIES } from '../api/causes.ts';
import { shortInput } from '../api/inputs.ts';
import { containerStatuses, type Pod } from '../api/kubernetes.ts';
import { ANNOTATIONS } from '../api/names.ts';
import { nodePoolOf } from '../api/node-pool.ts';
import { oneLine, truncate } from '../util/text.ts';
import { formatTime, parseTime } from '../util/time.ts';
import type { NextStep, Verdict } from '../api/verdict.ts';
import { amountOf, rounded } from './account/amounts.ts';
import { storedCheckpoint } from './account/group-loss.ts';
import { podTime } from './account/pod-time.ts';
import { classify } from './classify.ts';
import type { Judgement, PodEvidence } from './evidence.ts';
import { lastWords } from './last-words.ts';
import { packRemarks } from './packed-pod.ts';
import { auditQueries, eventsCommand } from './report/next-steps.ts';
import { protectionOf } from './report/protection.ts';
import { withHealingAdvice } from './report/healing-advice.ts';
import { remedyFor } from './report/remedy.ts';
import { heldResources } from './report/resources.ts';
import { laterNodeRemoval, storedFacts, timelineOf } from './report/timeline.ts';
import { type RelevantEvidence, relevantEvidence, namedRuns } from './rules/relevant-evidence.ts';
import { earlierExits, type Exit, isMadeUp, readExits } from './rules/exits.ts';
import { describeDeath, sidecarDeaths } from './rules/sidecars.ts';
import { earliest } from './timing.ts';

const MAX_SUMMARY = 400;
const MAX_SIDECAR_REMARKS = 3;

function memberOf({ metadata }: Pod): string | undefined {
  const values = { ...metadata.annotations, ...metadata.labels };
  const kind = JOB_KINDS.find(({ memberLabels }) => memberLabels && values[memberLabels[1]] !== undefined);
  const [role, index] = kind?.memberLabels ?? [];
  return role && index && [values[role], values[index]].filter(Boolean).join('/');
}

function startTime(pod: Pod): number | undefined {
  const states = containerStatuses(pod).flatMap(({ state, lastState }) => [state, lastState]);
  return earliest(...states.map((state) => parseTime((state?.running ?? state?.terminated)?.startedAt)));
}

function decidingExit(evidence: RelevantEvidence): Exit | undefined {
  const exits = evidence.run?.givenUp === 'Restarted' ? earlierExits(evidence) : readExits(evidence).all;
  const real = exits.filter((exit) => !isMadeUp(exit));
  return real.find(({ code }) => code !== 0) ?? real[0];
}

function timeOf(
  evidence: RelevantEvidence,
  judgement: Judgement,
): Pick<Verdict, 'endedAt' | 'lost' | 'checkpoint'> {
  const time = judgement.cause === 'NotEnded' ? undefined : podTime(evidence, judgement);
  if (!time) return {};
  const endedAt = formatTime(time.until);
  if (judgement.cause === 'Completed') return { endedAt };
  const { checkpoint, pod } = evidence;
  return {
    endedAt,
    lost: rounded(amountOf(time.lostSeconds, heldResources(pod))),
    checkpoint: storedCheckpoint(checkpoint),
  };
}

function remarksOn(evidence: RelevantEvidence, judgement: Judgement): string[] {
  const untold = (container: string): boolean => !judgement.summary.includes(` ${container} `);
  const remarks = [
    ...readExits(evidence)
      .all.filter(({ reason }) => reason === 'OOMKilled' && !/^(OutOfMemory|NotEnded)$/.test(judgement.cause))
      .map(({ container, code }) =>
        code === 0
          ? `A child process in container ${container} was killed for memory, so check its results.`
          : `A process in container ${container} was also killed for memory.`,
      ),
    ...sidecarDeaths(evidence, judgement.beganAt)
      .filter(({ container }) => untold(container))
      .slice(0, MAX_SIDECAR_REMARKS)
      .map((death) => `${describeDeath(death)}${death.at ? ` at ${formatTime(death.at)}` : ''}.`),
  ];
  if (judgement.cause !== 'ScaleDown' && laterNodeRemoval(evidence, judgement)) {
    remarks.push("Its node's removal began after the pod's ending did, so it is not the cause.");
  }
  return remarks;
}

function nextStepsFor(
  { pod, owners, podUnseen }: RelevantEvidence,
  { cause, confidence, actor }: Judgement,
): NextStep[] {
  const { name, namespace } = pod.metadata;
  if (actor?.username || actor?.kind === 'Kubelet') return [];
  // People act on an adopted job, not on its Run.
  const owner = owners[namedRuns(pod).length] ?? owners[0];
  if (CAUSE_CATEGORIES[cause] === 'Owner') {
    const isSettled = cause === 'OwnerStopped' && confidence === 'Certain';
    return owner && !isSettled ? auditQueries(pluralOf(owner.kind), owner.name, namespace) : [];
  }
  if (cause === 'NodeFault') return [];
  if (cause === 'Tainted' || cause === 'NodeLost') return auditQueries('nodes', pod.spec.nodeName);
  if (budgetOf(cause) !== 'disruptions' || confidence === 'Certain') return [];
  return [...auditQueries('pods', name, namespace), ...(podUnseen ? [eventsCommand(name, namespace)] : [])];
}

/** Pass the judgement if one was already made from this evidence. */
export function verdictOf(given: PodEvidence, judgement: Judgement = classify(given)): Verdict {
  const evidence = relevantEvidence(given);
  const { pod, owners } = evidence;
  const { cause, confidence, actor, beganAt } = judgement;
  const category = CAUSE_CATEGORIES[cause];
  const exit = decidingExit(evidence);
  const startedAt = startTime(pod);
  const input = pod.metadata.annotations?.[ANNOTATIONS.input];
  const remarks = remarksOn(evidence, judgement);
  if (category !== 'None') remarks.push(...packRemarks(given.pod));
  const nextSteps = nextStepsFor(evidence, judgement);
  return {
    pod: pod.metadata.name,
    namespace: pod.metadata.namespace,
    uid: pod.metadata.uid || undefined,
    node: pod.spec.nodeName,
    nodePool: nodePoolOf(evidence.node),
    owners: owners.map(({ kind, name, uid }) => ({ kind, name, uid })),
    member: memberOf(pod),
    input: input && shortInput(input),
    cause,
    category,
    confidence,
    summary: truncate(oneLine(judgement.summary), MAX_SUMMARY),
    actor,
    startedAt: startedAt === undefined ? undefined : formatTime(startedAt),
    beganAt: beganAt === undefined ? undefined : formatTime(beganAt),
    exitCode: exit?.code,
    terminationMessage: lastWords(exit?.message),
    ...timeOf(evidence, judgement),
    evidence: storedFacts(judgement.facts),
    timeline: timelineOf(evidence, judgement, startedAt),
    alternatives: judgement.alternatives ?? [],
    protection: protectionOf(evidence, judgement),
    remarks: remarks.length > 0 ? remarks : undefined,
    remedy: withHealingAdvice(remedyFor(judgement, evidence), judgement.cause, pod),
    nextSteps: nextSteps.length > 0 ? nextSteps : undefined,
  };
}

const CONFIDENCE_RANK = { Unknown: 0, Likely: 1, Certain: 2 } as const;

/** Whether a later verdict on the same pod knows more than an earlier one, and should replace it. */
export function improvesOn(later: Verdict, earlier: Verdict): boolean {
  // Nodes are repaired and Events expire, so a later verdict may only have lost the evidence for these causes.
  if (earlier.cause !== later.cause && /^(NodeFault|OutOfMemory)$/.test(earlier.cause)) return false;
  if (earlier.cause === 'Error' && later.cause === 'NodeFault')
    return later.evidence.some(({ source, time }) => source === 'node' && time);
  if (
    earlier.cause === 'Error' &&
    later.cause === 'Error' &&
    later.evidence.length !== earlier.evidence.length
  )
    return later.evidence.length > earlier.evidence.length;
  const rank = ({ cause, confidence, actor }: Verdict): number =>
    cause === 'NotEnded'
      ? 0
      : 1 + CONFIDENCE_RANK[confidence] * 3 + (actor ? 1 : 0) + (actor?.username ? 1 : 0);
  return rank(later) > rank(earlier);
}
