/** Deletions that the pod's job or namespace explains. */
import { pluralOf } from '../../api/job-kinds.ts';
import { parseTime } from '../../util/time.ts';
import { type ActorKind, actorOf, byActor } from '../actors.ts';
import { type Clue, type ClueKind, type Fact, factOf, wordsOf } from '../clues.ts';
import type { Judgement, Owner, RunContext } from '../evidence.ts';
import { requestFact } from '../requests.ts';
import { CLOCK_SKEW, couldLeadTo, isBefore, MINUTE, SECOND } from '../timing.ts';
import { endCondition, isSuspended, trueConditions } from '../workloads.ts';
import type { Deletion } from './deletion.ts';
import { earlierExits, type Exit, KILLED, readExits, TERMINATED } from './exits.ts';
import { judgeExit } from './failure.ts';
import { gracePeriod } from './kubelet-stop.ts';
import {
  CONTROLLER_REACH,
  findCascade,
  type Finding,
  firstOf,
  lastRequest,
  type Search,
} from './owner-deletion.ts';
import { cluesOf, type RelevantEvidence } from './relevant-evidence.ts';

/** Kueue stops a job for other reasons than preemption, which a higher priority would not mend. */
export function kueueRemedy({ text }: Pick<Clue, 'text'>): string | undefined {
  if (/PodsReady/.test(text))
    return "Find out why its pods were not all ready in time, or raise Kueue's waitForPodsReady timeout.";
  if (/maximum execution time/i.test(text))
    return 'Raise the label kueue.x-k8s.io/max-exec-time-seconds, or split the work.';
  return /deactivated|Queue is stopped|admission ?check/i.test(text)
    ? 'See the conditions of its Workload and its queues: Kueue will not resume it until they allow that.'
    : undefined;
}

/** Kueue suspends a job whose Workload is deactivated, so whoever deactivated that started the chain. */
function deactivated(search: Search, owner: Owner): Finding | undefined {
  const request = lastRequest(search, 'deactivate', pluralOf(owner.kind));
  const actor = request && actorOf(request);
  // Kueue deactivates a Workload at its own limits, and Holdfast to resize it. Each gives its reason elsewhere.
  if (!request || actor?.kind === 'Kueue' || actor?.kind === 'Holdfast') return undefined;
  return {
    cause: 'OwnerStopped',
    summary: `Its ${owner.kind} ${owner.name} was suspended${byActor(actor)}, who deactivated its Kueue Workload.`,
    actor,
    facts: [requestFact(request)],
    firm: true,
    remedy:
      'The pod was not at fault. To go on, set spec.active to true on the Workload. For an adopted job, holdfast resume does that.',
  };
}

/** A Run's pod that was stopped because its job lost its quota in Kueue, or gave that back. */
export function judgeKueueStop(
  evidence: RelevantEvidence,
  { at, requestedAt, facts }: Deletion,
  why: NonNullable<RunContext['kueue']>,
): Judgement {
  const stop = { cause: 'OwnerStopped', beganAt: at, confidence: 'Certain', facts } as const;
  if ('asksFor' in why)
    return { ...stop, summary: `It was stopped so that its job could ask Kueue for ${why.asksFor}.` };
  const asked = firstOf(evidence.owners, (owner) => deactivated({ evidence, at, requestedAt }, owner));
  if (asked && why.evicted.includes('deactivated')) {
    const { summary, actor, remedy } = asked;
    return { ...stop, summary, actor, remedy, facts: [...asked.facts, ...facts] };
  }
  return {
    ...stop,
    summary: `Kueue took back its job's quota: ${why.evicted}.`,
    actor: { kind: 'Kueue' },
    remedy: kueueRemedy({ text: why.evicted }),
  };
}

function suspended(search: Search, owner: Owner): Finding | undefined {
  const { evidence, at } = search;
  const resource = pluralOf(owner.kind);
  const request = lastRequest(search, 'suspend', resource);
  const condition = trueConditions(owner.object).find(({ type }) => type === 'Suspended');
  const times = owner.suspendedAt ?? (isSuspended(owner.object) ? [condition?.at] : []);
  const createdAt = parseTime(evidence.pod.metadata.creationTimestamp);
  // A suspension from before the pod was created cannot have stopped it.
  const seen = times.filter(
    (time) => couldLeadTo(time, at, CONTROLLER_REACH) && !isBefore(time, createdAt, CLOCK_SKEW),
  );
  const clues = cluesOf(evidence, 'suspended').filter(
    (found) =>
      found.about.kind === owner.kind &&
      [found.at, found.lastAt].some((t) => t && couldLeadTo(t, at, MINUTE)),
  );
  // The job's controller announces the suspension too, and knows nothing of the reason.
  const byKueue = clues.findLast(({ by }) => by === 'Kueue');
  const clue = byKueue ?? clues.at(-1);
  if (!request && seen.length === 0 && !clue) return undefined;
  const write = request ?? lastRequest(search, 'update', resource);
  const actor = write ? actorOf(write) : clue?.by === 'Kueue' ? { kind: clue.by } : undefined;
  const reason = actor?.kind === 'Kueue' ? byKueue : undefined;
  const facts: Fact[] = seen
    .slice(-1)
    .map((time) => ({ source: 'owner', at: time, text: `${owner.kind} ${owner.name} was suspended` }));
  return {
    cause: 'OwnerStopped',
    summary: `Its ${owner.kind} ${owner.name} was suspended${byActor(actor)}${reason ? `: ${wordsOf(reason).replace('Stopped: ', '')}` : '.'}`,
    remedy: reason && kueueRemedy(reason),
    actor,
    facts: [...(write ? [requestFact(write)] : []), ...facts, ...(clue ? [factOf(clue)] : [])],
    firm: request !== undefined || (seen.length > 0 && !write),
  };
}

/** The failure that used up the job's retries, if it was this pod's. */
function crashAtRetryLimit(evidence: RelevantEvidence): Exit | undefined {
  const last = readExits(evidence).all.filter(({ code }) => code !== KILLED && code !== TERMINATED);
  const failure = [...last, ...earlierExits(evidence)].find(({ code }) => code !== 0);
  // Under Never a job does not delete a failed pod, so this pod's exit was caused by the deletion.
  return evidence.pod.spec.restartPolicy === 'OnFailure' && failure?.restartCount ? failure : undefined;
}

function jobEnded({ evidence, at }: Search, owner: Owner): Finding | undefined {
  // A job reports its end once its pods have stopped.
  const fits = (time: number | undefined): boolean =>
    !isBefore(at, time, gracePeriod(evidence.pod) + CLOCK_SKEW) && !isBefore(time, at, CONTROLLER_REACH);
  const end = endCondition(owner.object);
  const condition = end && fits(end.at) ? end : undefined;
  const clue = cluesOf(evidence, 'jobDeadline', 'retryLimit').find(
    (c) => c.about.kind === owner.kind && fits(c.at),
  );
  if (!condition && !clue) return undefined;
  const job = `${owner.kind} ${owner.name}`;
  const facts: Fact[] = clue ? [factOf(clue)] : [];
  if (condition)
    facts.unshift({
      source: 'owner',
      at: condition.at,
      text: `${job} is ${condition.type}: ${condition.reason}`,
    });
  const base = { facts, firm: condition !== undefined };
  const says = (pattern: RegExp, kind: ClueKind): boolean =>
    condition ? pattern.test(`${condition.reason} ${condition.message}`) : clue?.kind === kind;
  if (says(/deadline/i, 'jobDeadline')) {
    return { ...base, cause: 'DeadlineExceeded', summary: `Its ${job} ran past its deadline.` };
  }
  const isOutOfRetries = says(/backoff/i, 'retryLimit');
  const failure = isOutOfRetries ? crashAtRetryLimit(evidence) : undefined;
  const [crashLoop] = cluesOf(evidence, 'crashLoop');
  if (isOutOfRetries && !failure && crashLoop) {
    const summary = `It kept failing until its ${job} ran out of retries.`;
    return { cause: 'Error', summary, facts: [factOf(crashLoop), ...facts], firm: false };
  }
  if (!failure)
    return { ...base, cause: 'OwnerStopped', summary: `It was stopped because its ${job} had ended.` };
  const own = judgeExit(failure, evidence);
  const summary = `Its ${job} ran out of retries. ${own.summary}`;
  const firm = base.firm && own.confidence === 'Certain';
  return { cause: own.cause, summary, facts: [...own.facts, ...facts], remedy: own.remedy, firm };
}

/** The job was over before anyone asked for the pod's deletion, so the deletion is not what ended it. */
function endedFirst({ requestedAt }: Search, owner: Owner): boolean {
  return isBefore(
    endCondition(owner.object)?.at,
    requestedAt === undefined ? undefined : requestedAt - (requestedAt % SECOND),
  );
}

function explain(search: Search, caller: ActorKind | undefined, byOwner: boolean): Finding | undefined {
  const { owners, run } = search.evidence;
  const cascade = (): Finding | undefined => findCascade(search, caller);
  if (caller === 'NamespaceController') return cascade();
  if (caller === 'GarbageCollector') {
    return cascade() ?? { cause: 'OwnerDeleted', summary: 'Its owner was deleted.', facts: [], firm: true };
  }
  // A Run knows which pods it stopped, so its suspension does not explain the deletion of any other.
  const suspension =
    run && !run.stoppedFor
      ? undefined
      : firstOf(owners, (owner) => deactivated(search, owner) ?? suspended(search, owner));
  // A pod that someone else deleted can fail its job, so a job's end explains only the job's own deletions.
  const end = firstOf(owners, (owner) => jobEnded(search, owner));
  if (caller === 'ControllerManager') return cascade() ?? suspension ?? end;
  const isCleanUp =
    byOwner ||
    end?.cause === 'DeadlineExceeded' ||
    (!run && owners.some((owner) => endedFirst(search, owner)));
  const found = suspension ?? (isCleanUp ? end : undefined) ?? cascade();
  if (found || !byOwner) return found;
  return { cause: 'OwnerStopped', summary: "Its job's controller stopped it.", facts: [], firm: false };
}

const ACT_FOR_OWNERS = new Set<ActorKind>([
  'GarbageCollector',
  'NamespaceController',
  'JobController',
  'ControllerManager',
  'Holdfast',
]);

/** The controller manager never acts for itself, so it is not named as the actor. */
function judgeUnknownController({ run }: RelevantEvidence, { at, facts }: Deletion): Judgement {
  return {
    // A Run that is still there to judge its pod was not deleted.
    cause: run ? 'Deleted' : 'OwnerDeleted',
    summary:
      "One of Kubernetes' own controllers deleted it, most often because its job or namespace was deleted.",
    beganAt: at,
    confidence: 'Likely',
    facts,
    alternatives: [{ cause: 'OwnerStopped', reason: 'its job may have been suspended, or have ended' }],
  };
}

export function judgeOwnerStop(evidence: RelevantEvidence, deletion: Deletion): Judgement | undefined {
  const caller = deletion.request && actorOf(deletion.request).kind;
  if (caller && !ACT_FOR_OWNERS.has(caller)) return undefined;
  const byOwner = caller !== undefined || cluesOf(evidence, 'deletedPod').length > 0;
  const found = explain({ evidence, at: deletion.at, requestedAt: deletion.requestedAt }, caller, byOwner);
  if (!found) return caller === 'ControllerManager' ? judgeUnknownController(evidence, deletion) : undefined;
  const { firm, facts, ...rest } = found;
  return {
    ...rest,
    beganAt: deletion.at,
    confidence: firm && deletion.confirmed ? 'Certain' : 'Likely',
    facts: [...facts, ...deletion.facts],
  };
}
