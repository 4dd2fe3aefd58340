/** Deletions that follow from that of the pod's job or namespace, and whoever started them. */
import { pluralOf } from '../../api/job-kinds.ts';
import { nonEmptyAt } from '../../util/json.ts';
import { parseTime } from '../../util/time.ts';
import { type Actor, type ActorKind, actorOf, byActor, CONTROLLER_MANAGER } from '../actors.ts';
import { type Fact, factOf } from '../clues.ts';
import type { ApiRequest, Judgement, Owner } from '../evidence.ts';
import { requestFact } from '../requests.ts';
import { couldLeadTo, MINUTE } from '../timing.ts';
import { endCondition } from '../workloads.ts';
import { gracePeriod } from './kubelet-stop.ts';
import { cluesOf, type RelevantEvidence, requestsTo } from './relevant-evidence.ts';

/** How long a busy controller may take to get round to a pod. */
export const CONTROLLER_REACH = 10 * MINUTE;

export type Finding = Pick<Judgement, 'cause' | 'summary' | 'actor' | 'facts' | 'remedy'> & {
  /** It rests on a request or on an object's own state, and not only on Events and logs. */
  firm: boolean;
};

export interface Search {
  evidence: RelevantEvidence;
  at: number | undefined;
  /** When the deletion was asked for, if that is known for sure. */
  requestedAt: number | undefined;
}

/** The last such request before the pod's deletion. Both are timed by the API server or the witness. */
export function lastRequest(
  { evidence, at }: Search,
  action: ApiRequest['action'],
  resource: string,
): ApiRequest | undefined {
  const fitting = requestsTo(evidence, action, resource).filter((r) =>
    couldLeadTo(r.at, at, CONTROLLER_REACH),
  );
  return fitting.find(({ outcome }) => outcome === 'succeeded' && action === 'delete') ?? fitting.at(-1);
}

function namespaceDeleted(search: Search, caller: ActorKind | undefined): Finding | undefined {
  const request = lastRequest(search, 'delete', 'namespaces');
  if (!request && caller !== 'NamespaceController') return undefined;
  const actor = request && actorOf(request);
  return {
    cause: 'OwnerDeleted',
    summary: `Its namespace was deleted${byActor(actor)}.`,
    actor,
    facts: request ? [requestFact(request)] : [],
    firm: true,
  };
}

function ownerDeleted(search: Search, owner: Owner): Finding | undefined {
  const { evidence, at } = search;
  const request = lastRequest(search, 'delete', pluralOf(owner.kind));
  const deletedAt = parseTime(owner.object?.metadata.deletionTimestamp) ?? owner.gone?.at;
  const wasGone = deletedAt !== undefined && couldLeadTo(deletedAt, at, CONTROLLER_REACH);
  const clue = cluesOf(evidence, 'ownerDeleted').find(
    (found) => found.about.kind === owner.kind && at !== undefined && couldLeadTo(found.at, at, MINUTE),
  );
  if (!request && !wasGone && !clue) return undefined;
  const actor = request && actorOf(request);
  const gone: Fact[] = wasGone
    ? [{ source: 'owner', at: deletedAt, text: `${owner.kind} ${owner.name} was deleted` }]
    : [];
  return {
    cause: 'OwnerDeleted',
    summary: `Its ${owner.kind} ${owner.name} was deleted${byActor(actor)}.`,
    actor,
    facts: [...(request ? [requestFact(request)] : []), ...gone, ...(clue ? [factOf(clue)] : [])],
    firm: request !== undefined || wasGone,
  };
}

/** KEDA deletes a ScaledJob's Jobs when its spec changes. */
function withRollout({ evidence, at }: Search, found: Finding | undefined): Finding | undefined {
  if (found?.actor && found.actor.kind !== 'KEDA') return found;
  const clue = cluesOf(evidence, 'rollout').findLast(
    (c) => at !== undefined && couldLeadTo(c.at, at, MINUTE),
  );
  if (!clue) return found;
  const actor: Actor = found?.actor ?? { kind: 'KEDA' };
  return {
    cause: 'OwnerDeleted',
    summary: `Its Job was deleted${byActor(actor)} in a rollout of ScaledJob ${clue.about.name}.`,
    actor,
    facts: [factOf(clue), ...(found?.facts ?? [])],
    firm: found?.firm ?? false,
  };
}

/** A CronJob deletes a Job that is still running only to replace it. */
function withReplace({ evidence, at }: Search, found: Finding | undefined): Finding | undefined {
  const cronJob = evidence.owners.find(({ kind }) => kind === 'CronJob');
  const job = evidence.owners.find(({ kind }) => kind === 'Job');
  const policy = nonEmptyAt(cronJob?.object?.spec, 'concurrencyPolicy');
  const hadEnded =
    endCondition(job?.object) ?? cluesOf(evidence, 'jobCompleted', 'retryLimit', 'jobDeadline')[0];
  if (!job || hadEnded || cronJob?.gone || (policy ?? 'Replace') !== 'Replace') return found;
  const clue = cluesOf(evidence, 'deletedJob').find(
    (c) =>
      c.text.endsWith(` ${job.name}`) &&
      at !== undefined &&
      couldLeadTo(c.at, at, gracePeriod(evidence.pod) + MINUTE),
  );
  const actor = found?.actor;
  const isCaller =
    actor?.username?.endsWith(':cronjob-controller') || (policy && actor?.username === CONTROLLER_MANAGER);
  if (actor ? !isCaller : !clue) return found;
  return {
    cause: 'OwnerDeleted',
    summary: `Its Job ${job.name} was still running when the next was due, so ${cronJob ? `CronJob ${cronJob.name}` : 'its CronJob'} deleted it (concurrencyPolicy: Replace).`,
    actor: { ...actor, kind: 'JobController' },
    facts: [...(clue ? [factOf(clue)] : []), ...(found?.facts ?? [])],
    firm: found?.firm ?? false,
    remedy: 'Set concurrencyPolicy to Forbid or Allow on the CronJob, or leave more time between its runs.',
  };
}

export function firstOf(
  owners: readonly Owner[],
  find: (owner: Owner) => Finding | undefined,
): Finding | undefined {
  // Outermost first: whoever acted on a JobSet started what happened to its Jobs.
  const found = owners.toReversed().flatMap((owner) => find(owner) ?? []);
  return found.find((finding) => finding.actor) ?? found[0];
}

export function findCascade(search: Search, caller: ActorKind | undefined): Finding | undefined {
  const ofOwner = firstOf(search.evidence.owners, (owner) => ownerDeleted(search, owner));
  return namespaceDeleted(search, caller) ?? withReplace(search, withRollout(search, ofOwner));
}
