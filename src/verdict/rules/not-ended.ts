/** Pods that have not ended: what holds them up, and what has already gone wrong in them. */
import { restartsAfter } from '../../api/container-restart.ts';
import { podCondition } from '../../api/kubernetes.ts';
import { plural } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { type Clue, factOf, wordsOf } from '../clues.ts';
import type { Alternative, Judgement } from '../evidence.ts';
import { formOf } from '../read/partial.ts';
import { hasSandbox, startProblem } from '../start-problem.ts';
import { isBefore, MINUTE } from '../timing.ts';
import { endCondition, isSuccess } from '../workloads.ts';
import { earlierExits, exitFact, type Exits, isMadeUp, mainStatuses } from './exits.ts';
import { judgeExit } from './failure.ts';
import { probeStop } from './kubelet-stop.ts';
import { outageAt, spotNotice } from './node-state.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';
import { looksLikeSidecar, NATIVE_SIDECAR_REMEDY } from './sidecars.ts';
import { readStartError } from './start-errors.ts';
import { waitingForNode } from './unscheduled.ts';

export function judgeStartProblem({ pod, events }: RelevantEvidence): Judgement | undefined {
  const problem = startProblem(pod, events);
  return (
    problem && {
      cause: problem.cause,
      summary: `It cannot start: ${problem.message}`,
      beganAt: parseTime(pod.status?.startTime ?? pod.metadata.creationTimestamp),
      confidence: problem.doubtful ? 'Likely' : 'Certain',
      facts: [{ source: 'pod', text: problem.message }],
      remedy: problem.remedy,
    }
  );
}

/** The Event that says why a pod on a node has got no further than ContainerCreating. */
function setupFailure(evidence: RelevantEvidence): Clue | undefined {
  const lastAt = ({ at, lastAt: last }: Clue): number => last ?? at ?? 0;
  const clues = hasSandbox(evidence.pod) ? [] : cluesOf(evidence, 'sandboxFailed', 'mountFailed');
  return clues.toSorted((a, b) => lastAt(a) - lastAt(b)).at(-1);
}

function setupRemedy({ kind, text }: Clue): string {
  if (kind === 'mountFailed') return 'Check the volume that the message names, and what it refers to.';
  return /IP address|IPs? available|address(es)? (available|exhausted)|range is full/i.test(text)
    ? 'The node or its subnet has no free address, or its network plugin is down. Add addresses, or run fewer pods on each node.'
    : "Check the node's network plugin and runtime, and any network or RuntimeClass that the pod names.";
}

type Finding = Pick<Judgement, 'summary' | 'remedy'> & Partial<Pick<Judgement, 'facts'>>;

function schedulersWords(evidence: RelevantEvidence): string | undefined {
  const clue = cluesOf(evidence, 'unschedulable', 'scheduled').at(-1);
  return clue?.kind === 'unschedulable' ? wordsOf(clue).replace('FailedScheduling: ', '') : undefined;
}

function stateOf(evidence: RelevantEvidence): Finding {
  const { pod } = evidence;
  const scheduled = podCondition(pod, 'PodScheduled');
  if (scheduled?.status === 'False')
    return waitingForNode(scheduled.message ?? schedulersWords(evidence) ?? scheduled.reason);
  if (outageAt(evidence, undefined))
    return { summary: 'It has not ended as far as the cluster knows, but its node is not ready.' };
  const clue = setupFailure(evidence);
  if (clue)
    return { summary: `It cannot start: ${wordsOf(clue)}`, facts: [factOf(clue)], remedy: setupRemedy(clue) };
  const words = pod.status?.phase === 'Pending' && !pod.spec.nodeName && schedulersWords(evidence);
  if (words) return waitingForNode(words);
  const [last] = earlierExits(evidence);
  if (!last) return { summary: `It has not ended: it is ${pod.status?.phase ?? 'Pending'}.` };
  const { summary, facts, remedy } = judgeExit(last, evidence);
  return {
    summary: `It has not ended, after ${plural(last.restartCount || 1, 'restart')}. ${summary}`,
    facts,
    remedy,
  };
}

export function notEnded(evidence: RelevantEvidence, finding: Finding = stateOf(evidence)): Judgement {
  const outage = outageAt(evidence, undefined);
  const notice = outage && spotNotice(evidence, outage.at);
  const alternatives: Alternative[] = outage
    ? [{ cause: notice ? 'SpotReclaimed' : 'NodeLost', reason: 'it may have died with its node' }]
    : [];
  const attempt = evidence.requests.findLast(
    ({ resource, outcome }) => resource === 'pods' && outcome === 'attempted',
  );
  if (attempt) {
    const cause = attempt.action === 'evict' ? 'Evicted' : 'Deleted';
    alternatives.push({ cause, reason: 'its last copy may be older than a request to remove it' });
  }
  const phase = { source: 'pod', text: `its phase is ${evidence.pod.status?.phase ?? 'Pending'}` } as const;
  return {
    ...finding,
    cause: 'NotEnded',
    confidence: alternatives.length > 0 ? 'Likely' : 'Certain',
    facts: [
      ...(notice ? [notice] : []),
      ...(outage ? [outage] : formOf(evidence.pod) === 'fragment' ? [] : [phase]),
      ...(finding.facts ?? []),
    ],
    alternatives,
  };
}

/** Some containers have ended for good, and others keep the pod Running. */
export function judgePartlyEnded(evidence: RelevantEvidence, exits: Exits): Judgement | undefined {
  const { pod } = evidence;
  const ended = exits.all.filter((exit) => !isMadeUp(exit) && !restartsAfter(pod, exit.container, exit.code));
  const living = mainStatuses(evidence).flatMap(({ name, state }) => (state?.running ? name : []));
  const work = ended.filter(({ container }) => !looksLikeSidecar(container, pod));
  const exit = work.find(({ code }) => code !== 0) ?? work[0] ?? ended.find(({ code }) => code !== 0);
  if (!exit || living.length === 0) return undefined;
  const held = `${living.join(', ')} ${living.length > 1 ? 'keep' : 'keeps'} the pod Running`;
  const isWorkOver = living.every((name) => looksLikeSidecar(name, pod));
  if (exit.code === 0) {
    return notEnded(evidence, {
      summary: `Container ${exit.container} has finished, but ${held}.`,
      facts: [exitFact(exit)],
      remedy:
        isWorkOver || exit.container === pod.spec.containers[0]?.name ? NATIVE_SIDECAR_REMEDY : undefined,
    });
  }
  const failure = judgeExit(exit, evidence);
  if (work.includes(exit)) return { ...failure, summary: `Only ${held}. ${failure.summary}` };
  const { summary, facts, remedy } = failure;
  return notEnded(evidence, { summary: `It runs on without a sidecar. ${summary}`, facts, remedy });
}

/** Says so if a pod hit its deadline only because it could not start, or because its sidecar would not stop. */
export function withWastedWait(stop: Judgement, exits: Exits, evidence: RelevantEvidence): Judgement {
  if (stop.cause !== 'DeadlineExceeded' || evidence.podUnseen) return stop;
  const clue = setupFailure(evidence);
  if (clue) {
    const summary = `${stop.summary} It had never started: ${wordsOf(clue)}`;
    return { ...stop, summary, facts: [factOf(clue), ...stop.facts], remedy: setupRemedy(clue) };
  }
  const { pod } = evidence;
  const isDone = (name: string): boolean =>
    exits.all.some(
      ({ container, code, at }) => container === name && code === 0 && isBefore(at, stop.beganAt, MINUTE),
    );
  const names = mainStatuses(evidence).map(({ name }) => name);
  const held = names.filter((name) => !isDone(name));
  if (held.length === 0 || held.length === names.length || !held.every((name) => looksLikeSidecar(name, pod)))
    return stop;
  const summary = `${stop.summary} Its work had finished, but ${held.join(', ')} kept it Running.`;
  return { ...stop, summary, remedy: NATIVE_SIDECAR_REMEDY };
}

export const READ_LAST_TRY = 'Read the log of its last try, with kubectl logs --previous.';

/** Events without a UID were pasted, so they show the pod as it stood. A cluster's may be left over from a pod that is gone. */
function judgeAsPasted(evidence: RelevantEvidence): Judgement | undefined {
  if (evidence.pod.metadata.uid || cluesOf(evidence, 'stopping', 'deletedPod').length > 0) return undefined;
  const stuck = { cause: 'NotEnded', confidence: 'Likely', facts: [] } satisfies Partial<Judgement>;
  const [[loop], [probe]] = [cluesOf(evidence, 'crashLoop'), cluesOf(evidence, 'probeFailed')];
  if (!loop) {
    const words = schedulersWords(evidence);
    return words ? { ...stuck, ...waitingForNode(words) } : undefined;
  }
  const summary = 'A container keeps failing and being restarted';
  if (!probe) return { ...stuck, summary: `${summary}.`, facts: [factOf(loop)], remedy: READ_LAST_TRY };
  return {
    ...stuck,
    summary: `${summary}, and it fails its probe: ${wordsOf(probe)}`,
    facts: [probe, loop].map(factOf),
    remedy: `${probeStop(probe, evidence).remedy} If it crashes by itself, kubectl logs --previous shows why.`,
  };
}

/** What Events alone say went wrong in a pod. The pod may have recovered, so they count only if its job failed or is unknown. */
export function judgeAnnouncedTrouble(evidence: RelevantEvidence): Judgement | undefined {
  const job = evidence.owners[0]?.object;
  const end = endCondition(job);
  if ((job && (!end || isSuccess(end))) || cluesOf(evidence, 'jobCompleted').length > 0) return undefined;
  const [probe] = cluesOf(evidence, 'probeKill');
  if (probe) return probeStop(probe, evidence);
  const start = cluesOf(evidence, 'startFailed').at(-1);
  const error = start && readStartError(start.text, evidence.pod);
  const clue = error ? start : setupFailure(evidence);
  if (!clue) return judgeAsPasted(evidence);
  return {
    cause: error?.cause ?? 'NotEnded',
    summary: `It could not start: ${wordsOf(clue)}`,
    beganAt: error && clue.at,
    confidence: 'Likely',
    facts: [factOf(clue)],
    alternatives: [{ cause: 'Completed', reason: 'it may have started later after all' }],
    remedy: error ? error.remedy : setupRemedy(clue),
  };
}
