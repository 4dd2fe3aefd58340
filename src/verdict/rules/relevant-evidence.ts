/** One pod's evidence, sorted by what it is about, with all that concerns other objects left out. */
import { pluralOf } from '../../api/job-kinds.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { runsBelowController } from '../../api/ownership.ts';
import { parseTime } from '../../util/time.ts';
import { isKubelet } from '../actors.ts';
import { type Clue, clueFromEvent, type ClueKind, type Subject } from '../clues.ts';
import type { ApiRequest, Owner, PodEvidence } from '../evidence.ts';
import { unpacked } from '../packed-pod.ts';
import { CLOCK_SKEW, couldLeadTo, inTimeOrder, isBefore } from '../timing.ts';

export interface RelevantEvidence extends PodEvidence {
  owners: readonly Owner[];
  /** In time order, and none from before the pod was created. */
  clues: readonly Clue[];
  /** Also in time order, and none from before the pod was created. */
  requests: readonly ApiRequest[];
}

/** The owners that the pod itself names. */
export function namedOwners(pod: Pod): Owner[] {
  const controller = controllerOf(pod) ?? pod.metadata.ownerReferences?.[0];
  const scaledJob = pod.metadata.labels?.['scaledjob.keda.sh/name'];
  return [
    ...(controller ? [{ kind: controller.kind, name: controller.name, uid: controller.uid }] : []),
    ...(scaledJob ? [{ kind: 'ScaledJob', name: scaledJob }] : []),
  ];
}

/** The Run of an adopted job's pod, which only its labels name. */
export function namedRuns(pod: Pod): Owner[] {
  return runsBelowController(pod).map(({ kind, name, uid }) => ({ kind, name, uid }));
}

/** Equal, or one of them is unknown. */
export function agree(a: string | undefined, b: string | undefined): boolean {
  return !a || !b || a === b;
}

function concerns(about: Subject, pod: Pod, owners: readonly Owner[]): boolean {
  if (about.kind === 'Node') return about.name === pod.spec.nodeName;
  if (!agree(about.namespace, pod.metadata.namespace)) return false;
  if (about.kind === 'Pod') return about.name === pod.metadata.name && agree(about.uid, pod.metadata.uid);
  return owners.some(
    ({ kind, name, uid }) => kind === about.kind && name === about.name && agree(uid, about.uid),
  );
}

function requestConcerns(request: ApiRequest, pod: Pod, owners: readonly Owner[]): boolean {
  const { resource, name, uid } = request;
  if (resource === 'nodes') return name !== undefined && name === pod.spec.nodeName;
  if (resource === 'namespaces') return name === pod.metadata.namespace;
  if (!agree(request.namespace, pod.metadata.namespace)) return false;
  if (resource === 'pods') return agree(name, pod.metadata.name) && agree(uid, pod.metadata.uid);
  return owners.some(
    (owner) => pluralOf(owner.kind) === resource && agree(name, owner.name) && agree(uid, owner.uid),
  );
}

/** Whether the witness's record of a request repeats one from an audit log, which also has the answer. */
function isAudited(request: ApiRequest, all: readonly ApiRequest[]): boolean {
  const same = (other: ApiRequest): boolean =>
    other.username === request.username &&
    other.action === request.action &&
    other.resource === request.resource &&
    other.name === request.name &&
    couldLeadTo(other.at, request.at, CLOCK_SKEW);
  return request.outcome === 'attempted' && all.some((other) => other.outcome !== 'attempted' && same(other));
}

export function relevantEvidence(evidence: PodEvidence): RelevantEvidence {
  const { events = [], logs = [], requests = [] } = evidence;
  const pod = unpacked(evidence.pod);
  const owners = evidence.owners ?? [...namedRuns(pod), ...namedOwners(pod)];
  const createdAt = parseTime(pod.metadata.creationTimestamp);
  const clues = [...events.flatMap((event) => clueFromEvent(event) ?? []), ...logs].filter(
    (clue) =>
      // A Run knows what it did to its pods, so Events about their owners are ignored.
      concerns(clue.about, pod, evidence.run ? [] : owners) &&
      agree(clue.pod, pod.metadata.name) &&
      // A node can be doomed before a pod lands on it.
      (clue.kind === 'spotNotice' || !isBefore(clue.lastAt ?? clue.at, createdAt, CLOCK_SKEW)),
  );
  const relevant = requests.filter(
    (request) =>
      requestConcerns(request, pod, owners) &&
      !isBefore(request.at, createdAt) &&
      !isKubelet(request.username) &&
      !isAudited(request, requests),
  );
  return { ...evidence, pod, owners, clues: inTimeOrder(clues), requests: inTimeOrder(relevant) };
}

export function cluesOf(evidence: RelevantEvidence, ...kinds: ClueKind[]): Clue[] {
  return evidence.clues.filter((clue) => kinds.includes(clue.kind));
}

/** The clues that occurred at most `before` ahead of that time, or `after` it. A repeated Event has two known times. */
export function cluesNear(
  evidence: RelevantEvidence,
  kind: ClueKind,
  at: number | undefined,
  before: number,
  after: number,
): Clue[] {
  const isNear = (time: number | undefined): boolean =>
    !isBefore(time, at, before) && !isBefore(at, time, after);
  return cluesOf(evidence, kind).filter((clue) => isNear(clue.at) || isNear(clue.lastAt ?? clue.at));
}

/** The requests of one kind that are not known to have been refused. */
export function requestsTo(
  evidence: RelevantEvidence,
  action: ApiRequest['action'],
  resource: string,
): ApiRequest[] {
  return evidence.requests.filter(
    (request) => request.action === action && request.resource === resource && request.outcome !== 'refused',
  );
}
