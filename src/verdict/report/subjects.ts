/** Which pods a report is about, among those that were seen and those that were only mentioned. */
import { formatTime } from '../../util/time.ts';
import type { Verdict } from '../../api/verdict.ts';
import type { Subject } from '../clues.ts';
import type { ApiRequest, PodEvidence } from '../evidence.ts';
import { agree } from '../rules/relevant-evidence.ts';
import { isKind, type Target } from '../target.ts';
import { isBefore, MINUTE } from '../timing.ts';
import type { Archive } from './archive.ts';
import { groupBy } from '../../util/grouping.ts';

type Identity = Omit<Subject, 'kind'>;

/** A request this long after a granted one is about a new pod of the same name. */
const NAME_REUSE = 10 * MINUTE;

export function isAbout(
  target: Target | undefined,
  pod: Pick<Verdict, 'pod' | 'namespace' | 'node' | 'owners'>,
): boolean {
  if (!target) return true;
  if (isKind(target, 'Node')) return pod.node === target.name;
  if (!agree(target.namespace, pod.namespace)) return false;
  if (isKind(target, 'Pod')) return pod.pod === target.name;
  return pod.owners.some(
    ({ kind, name, uid }) => isKind(target, kind) && name === target.name && agree(target.uid, uid),
  );
}

function mentions(archive: Archive, name: string): Identity[] {
  const inClues = archive.cluesNamed(name).flatMap(({ about, pod }): Identity[] => {
    if (pod) return [{ name, namespace: about.namespace }];
    return about.kind === 'Pod' ? [about] : [];
  });
  const inRequests = archive.requestsNamed(name).filter(({ resource }) => resource === 'pods');
  return [...inClues, ...inRequests.map(({ namespace, uid }) => ({ name, namespace, uid }))];
}

/** The distinct unknown pods in these mentions. One without a UID or namespace is merged into one that has it. */
function newIdentities(mentioned: Identity[], known: Identity[]): Identity[] {
  const detail = ({ namespace, uid }: Identity): number => (uid ? 2 : 0) + (namespace ? 1 : 0);
  const found: Identity[] = [];
  for (const mention of mentioned.toSorted((a, b) => detail(b) - detail(a))) {
    const matches = (other: Identity): boolean =>
      agree(other.namespace, mention.namespace) && agree(other.uid, mention.uid);
    if (!known.some(matches) && !found.some(matches)) found.push(mention);
  }
  return found;
}

function splitByNameReuse(requests: readonly ApiRequest[]): ApiRequest[][] {
  const all: ApiRequest[][] = [[]];
  let grantedAt: number | undefined;
  for (const request of requests) {
    if (request.outcome === 'succeeded' && isBefore(grantedAt, request.at, NAME_REUSE)) all.push([]);
    if (request.outcome === 'succeeded') grantedAt = request.at;
    all.at(-1)?.push(request);
  }
  return all;
}

function unseenEvidence(archive: Archive, { name, namespace, uid = '' }: Identity): PodEvidence[] {
  const clues = archive
    .cluesNamed(name)
    .filter(
      ({ about }) => agree(about.namespace, namespace) && (about.kind !== 'Pod' || agree(about.uid, uid)),
    );
  const nodeName =
    clues.find((clue) => clue.node)?.node ?? archive.collector.placements.get(`${namespace}/${name}`);
  const createdAt = clues.find(({ kind }) => kind === 'scheduled')?.at;
  const creationTimestamp = createdAt === undefined ? undefined : formatTime(createdAt);
  const object = {
    metadata: { name, namespace, uid, resourceVersion: '', creationTimestamp },
    spec: { nodeName, containers: [] },
  };
  const requests = archive.requestsNamed(name).filter((request) => agree(request.namespace, namespace));
  return (uid ? [requests] : splitByNameReuse(requests)).map((own) => archive.evidenceOf({ object }, own));
}

function* allEvidence(archive: Archive, target: Target | undefined): Generator<PodEvidence> {
  const { pods, requests, storedVerdicts } = archive.collector;
  const onlyName = target && isKind(target, 'Pod') ? target.name : undefined;
  const seen = groupBy(pods.values(), ({ object }) => object.metadata.name);
  const names = new Set(onlyName ? [onlyName] : seen.keys());
  if (!onlyName) {
    for (const { about, pod } of archive.clues) if (pod ?? about.kind === 'Pod') names.add(pod ?? about.name);
    for (const { resource, name } of requests) if (resource === 'pods' && name) names.add(name);
  }
  for (const name of names) {
    const histories = seen.get(name) ?? [];
    for (const history of histories) yield archive.evidenceOf(history);
    const isStored = onlyName !== undefined && storedVerdicts.some((verdict) => isAbout(target, verdict));
    const asked = onlyName && !isStored ? [{ name, namespace: target?.namespace }] : [];
    const known = histories.map(({ object }) => object.metadata);
    for (const identity of newIdentities([...mentions(archive, name), ...asked], known))
      yield* unseenEvidence(archive, identity);
  }
}

/** One at a time, since a log can mention more pods than there is room for. */
export function* evidenceAbout(archive: Archive, target: Target | undefined): Generator<PodEvidence> {
  for (const evidence of allEvidence(archive, target)) {
    const { metadata, spec } = evidence.pod;
    const owners = [...(evidence.owners ?? [])];
    if (isAbout(target, { pod: metadata.name, namespace: metadata.namespace, node: spec.nodeName, owners }))
      yield evidence;
  }
}
