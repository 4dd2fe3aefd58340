/** Which nodes a new pod should prefer or avoid. `place` adds all of Holdfast's node affinity. */
import type { Metadata, Node, PodSpec, Taint } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import {
  type AvoidMark,
  avoidMark,
  closedLabels,
  isLabelled,
  KEPT_OFF,
  NODE_UID_LABEL,
  restartMarks,
} from '../../api/node-marks.ts';
import { isTolerated } from './node-fit.ts';
import { type NodeAffinity, notSpot, type Requirement, withoutSpotWishes } from './off-spot.ts';
import { isList } from './template-lists.ts';

type Required = NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution'];
type Preferred = NodeAffinity['preferredDuringSchedulingIgnoredDuringExecution'];
type Term = NonNullable<Required>['nodeSelectorTerms'][number];

/** Each avoided node makes every new pod larger. Those beyond this limit wait until earlier ones have gone. */
export const MAX_AVOIDED = 20;
const HOSTNAME = 'kubernetes.io/hostname';
const AUTOSCALER_TAINTS = new Set([
  'DeletionCandidateOfClusterAutoscaler',
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
]);

/** What the cluster's nodes ask of new pods. */
export interface Steering {
  /** The nodes that are waiting to empty, most urgent first. */
  avoided: string[];
  /** The labels of those among them that protected pods may not use. */
  closed: string[];
  /** The nodes that an autoscaler has tainted. That steers every pod but one that tolerates the taint. */
  tainted: { node: string; taint: Taint }[];
  /** The node that is kept for each member of a restarting Run, by `memberKey`. */
  kept: Map<string, string>;
}

export interface Placement {
  steering?: Steering;
  /** The pod is protected, so it would keep any node that it lands on from being removed. */
  isProtected: boolean;
  /** Of a Run's pod: its `memberKey`, and the node on which the last attempt failed. */
  member?: string;
  failedOn?: string;
  /** It must keep off spot nodes, whatever its template asks for. */
  offSpot?: boolean;
  autopilot?: boolean;
  /** The bad nodes that it may not use. */
  barred?: Node[];
  /** A suspect node that it is to try, in another member's place. */
  sentTo?: string;
}

/** The names of the bad nodes that a pod's affinity rules out. */
export const keptOffBy = ({ metadata }: { metadata: Metadata }): string[] =>
  metadata.annotations?.[ANNOTATIONS.excludedNodes]?.split(',') ?? [];

export const memberKey = (runUid: string, role: string, index: number): string =>
  `${runUid}/${role}/${index}`;

interface NodeHints {
  node: string;
  avoid?: AvoidMark;
  closed: string[];
  taints: Taint[];
  members: string[];
}

/** Cached by node object, which never changes, since every batch of new pods reads all nodes. */
const knownHints = new WeakMap<Node, NodeHints | null>();

function hintsOf(node: Node): NodeHints | null {
  const known = knownHints.get(node);
  if (known !== undefined) return known;
  const avoid = avoidMark(node);
  const taints = (node.spec?.taints ?? []).filter(({ key }) => AUTOSCALER_TAINTS.has(key));
  const members = restartMarks(node).flatMap(({ uid, members: its }) =>
    its.map(({ role, index }) => memberKey(uid, role, index)),
  );
  const hints =
    avoid || taints.length > 0 || members.length > 0
      ? { node: node.metadata.name, avoid, closed: closedLabels(node), taints, members }
      : null;
  knownHints.set(node, hints);
  return hints;
}

/** Undefined if no node asks anything, which is usual. */
export function steeringOf(nodes: ReadonlyMap<string, Node>): Steering | undefined {
  const hinted: NodeHints[] = [];
  for (const node of nodes.values()) {
    const hints = hintsOf(node);
    if (hints) hinted.push(hints);
  }
  if (hinted.length === 0) return undefined;
  const rank = ({ closed, avoid, node }: NodeHints): string =>
    `${closed.length > 0 ? 0 : 1}${avoid?.reason === 'Released' ? 0 : 1}${avoid?.since}${node}`;
  const avoided = hinted
    .filter(({ avoid }) => avoid)
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1))
    .slice(0, MAX_AVOIDED);
  return {
    avoided: avoided.map(({ node }) => node),
    closed: avoided.flatMap(({ closed }) => closed),
    tainted: hinted.flatMap(({ node, taints }) => taints.map((taint) => ({ node, taint }))),
    kept: new Map(hinted.flatMap(({ node, members }) => members.map((member) => [member, node] as const))),
  };
}

/** Kubernetes allows one name in each requirement on a field. */
const byName = (operator: 'In' | 'NotIn', nodes: string[]): Term => ({
  matchFields: nodes.map((node) => ({ key: 'metadata.name', operator, values: [node] })),
});

function preferencesOf(spec: PodSpec, { steering, member = '', failedOn, sentTo }: Placement): Term[] {
  if (sentTo) return [byName('In', [sentTo])];
  const tainted =
    steering?.tainted.filter(({ taint }) => isTolerated(taint, spec)).map(({ node }) => node) ?? [];
  const avoided = [...new Set([...(steering?.avoided ?? []), ...tainted.slice(0, MAX_AVOIDED)])];
  const kept = steering?.kept.get(member);
  return [
    ...(failedOn ? [byName('NotIn', [failedOn])] : []),
    ...(avoided.length > 0 ? [byName('NotIn', avoided)] : []),
    ...(kept && kept !== failedOn ? [byName('In', [kept])] : []),
  ];
}

/** Karpenter buys nodes by a pod's first heaviest preference alone, so none may come before the user's own. */
function preferring(own: Preferred, terms: Term[]): Preferred {
  if (terms.length === 0 || !isList(own)) return own;
  const weight = own?.length ? Math.max(...own.map((term) => term.weight)) : 100;
  return [...(own ?? []), ...terms.map((preference) => ({ weight, preference }))];
}

/** It can run on one node only. */
export const isPinned = ({ nodeName, nodeSelector }: PodSpec): boolean =>
  Boolean(nodeName) || nodeSelector?.[HOSTNAME] !== undefined;

/** A pod that names its nodes may have nowhere else to go. */
function mayBeKeptOff({ nodeSelector, affinity }: PodSpec): boolean {
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  if (nodeSelector?.[HOSTNAME] !== undefined) return false;
  if (!required) return true;
  const terms = required.nodeSelectorTerms;
  const isGeneral = ({ matchFields, matchExpressions: expressions }: Term): boolean =>
    !matchFields?.length &&
    isList(expressions) &&
    Boolean(expressions?.length && expressions.every(({ key }) => key !== HOSTNAME));
  return isList(terms) && terms?.length > 0 && terms.every(isGeneral);
}

export function requiring(own: Required, added: Requirement[]): Required {
  const terms: Term[] = own?.nodeSelectorTerms ?? [{}];
  return {
    ...own,
    nodeSelectorTerms: terms.map((term) => ({
      ...term,
      matchExpressions: [...(term.matchExpressions ?? []), ...added],
    })),
  };
}

/** By name, unless the node has been labelled for Karpenter's sake. An empty term matches no node, and is left so. */
function barring(own: Required, barred: Node[]): Required {
  const isSound = (term: Term): boolean => isList(term.matchExpressions) && isList(term.matchFields);
  if (
    barred.length === 0 ||
    (own && !(isList(own.nodeSelectorTerms) && own.nodeSelectorTerms?.every(isSound)))
  )
    return own;
  const names = barred.filter((node) => !isLabelled(node)).map(({ metadata }) => metadata.name);
  const uids = barred.filter(isLabelled).map(({ metadata }) => metadata.uid);
  const narrowed = (term: Term): Term => ({
    ...term,
    ...(names.length > 0 && {
      matchFields: [...(term.matchFields ?? []), ...(byName('NotIn', names).matchFields ?? [])],
    }),
    ...(uids.length > 0 && {
      matchExpressions: [
        ...(term.matchExpressions ?? []),
        { key: NODE_UID_LABEL, operator: 'NotIn', values: uids },
      ],
    }),
  });
  const isEmpty = (term: Term): boolean => !term.matchExpressions?.length && !term.matchFields?.length;
  return {
    ...own,
    nodeSelectorTerms: own?.nodeSelectorTerms.map((term) => (isEmpty(term) ? term : narrowed(term))) ?? [
      narrowed({}),
    ],
  };
}

/** The pod with its node affinity, or the same pod if there is nothing to add. */
export function place<T extends { metadata: Metadata; spec: PodSpec }>(pod: T, placement: Placement): T {
  if (pod.spec.nodeName) return pod;
  const { metadata } = pod;
  const spec = placement.offSpot ? withoutSpotWishes(pod.spec) : pod.spec;
  const terms = preferencesOf(spec, placement);
  const closed = placement.isProtected && mayBeKeptOff(pod.spec) ? (placement.steering?.closed ?? []) : [];
  const added: Requirement[] = [
    // By label, since a pod's affinity cannot be edited: removing the label opens the node to waiting pods too.
    ...closed.map((key) => ({ key, operator: 'DoesNotExist' as const })),
    ...(placement.offSpot ? notSpot(placement.autopilot) : []),
  ];
  const { barred = [] } = placement;
  if (terms.length + added.length + barred.length === 0) return pod;

  const own = spec.affinity?.nodeAffinity;
  const theirs = own?.requiredDuringSchedulingIgnoredDuringExecution;
  const required = barring(added.length > 0 ? requiring(theirs, added) : theirs, barred);
  const nodeAffinity: NodeAffinity = {
    ...own,
    preferredDuringSchedulingIgnoredDuringExecution: preferring(
      own?.preferredDuringSchedulingIgnoredDuringExecution,
      terms,
    ),
    ...(required && { requiredDuringSchedulingIgnoredDuringExecution: required }),
  };
  const annotations = {
    ...metadata.annotations,
    ...(closed.length > 0 && { [KEPT_OFF]: closed.join(',') }),
    ...(barred.length > 0 && {
      [ANNOTATIONS.excludedNodes]: barred.map((node) => node.metadata.name).join(','),
    }),
  };
  return {
    ...pod,
    metadata: closed.length + barred.length > 0 ? { ...metadata, annotations } : metadata,
    spec: { ...spec, affinity: { ...spec.affinity, nodeAffinity } },
  };
}
