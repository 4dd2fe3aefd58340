/** How far a pod is to be protected right now. */
import { doNotDisruptUntil } from '../../api/do-not-disrupt.ts';
import { isBatchPod, PER_NODE_KINDS } from '../../api/job-kinds.ts';
import { controllerOf, isFinished, type Metadata, type Pod, podCondition } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS, RELEASED_BY_AGE } from '../../api/names.ts';
import { KEPT_OFF } from '../../api/node-marks.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { nonEmptyAt } from '../../util/json.ts';
import { parseTime } from '../../util/time.ts';
import type { Owner } from '../../verdict/evidence.ts';
import { annotationsFor, markChanges, theirValue } from './marks.ts';
import type { Notice } from './notice.ts';

export type Level = RunSpec['protection'];

export const DEFAULT_MAX_PROTECTION = 7 * 86_400_000;
/** Beyond the pod's own grace period, so that its stop is over before Karpenter would force it. */
const DEADLINE_MARGIN = 60_000;

const LEVELS = new Map<string | undefined, Level>([
  ['true', 'Autoscalers'],
  ['autoscalers', 'Autoscalers'],
  ['allevictions', 'AllEvictions'],
]);

export interface Ancestors {
  owners: readonly Owner[];
  namespace?: { metadata: Metadata };
}

export interface PodInput extends Ancestors {
  notice?: Notice;
  /** Someone else's PodDisruptionBudget selects the pod. */
  hasOwnBudget: boolean;
  maxProtection: number;
  now: number;
}

export interface DesiredProtection {
  level: Level;
  /** Why protection that was asked for is not given, where that is worth noting on the pod. */
  gaveWay?: Notice['kind'];
  expired?: boolean;
  /** The time that the pod's own `do-not-disrupt` asked for is over, so Karpenter may evict it. */
  yieldsToKarpenter?: boolean;
  /** When the result will change even if nothing else does. */
  until: number;
}

/** The label's value on the object, else on its nearest owner, else on its namespace. */
export function nearestLabel(
  label: string,
  object: { metadata: Metadata },
  { owners, namespace }: Ancestors,
): string | undefined {
  return [object, ...owners.map((owner) => owner.object), namespace]
    .map((holder) => holder?.metadata.labels?.[label])
    .find((value) => value !== undefined);
}

export function levelNamed(value: string | undefined): Level {
  return LEVELS.get(value?.toLowerCase()) ?? 'None';
}

export const isRunPod = (pod: Pod): boolean => pod.metadata.labels?.[LABELS.run] !== undefined;

/** Whether the pod has an annotation or a label that Holdfast added and must remove again. */
export function isMarked({ metadata: { annotations, labels } }: Pod): boolean {
  return Boolean(annotations?.[ANNOTATIONS.added] ?? labels?.[LABELS.budget]);
}

/** Whether what Holdfast added to the pod keeps an autoscaler from evicting it. */
export function bearsProtection({ metadata }: { metadata?: Metadata }): boolean {
  const { annotations, labels } = metadata ?? {};
  return (
    /evict=false|disrupt=true/.test(annotations?.[ANNOTATIONS.added] ?? '') ||
    Boolean(labels?.[LABELS.budget])
  );
}

function askedLevel(pod: Pod, ancestors: Ancestors): Level {
  if (isRunPod(pod)) return levelNamed(nonEmptyAt(ancestors.owners[0]?.object?.spec, 'protection'));
  if (isBatchPod(pod, ancestors.owners)) return levelNamed(nearestLabel(LABELS.protect, pod, ancestors));
  if (PER_NODE_KINDS.includes(controllerOf(pod)?.kind ?? '')) return 'None';
  // A namespace's label is meant for its jobs, not for the services beside them.
  return levelNamed(nearestLabel(LABELS.protect, pod, { owners: ancestors.owners }));
}

/** When the pod got its node. Time spent unscheduled does not count towards the maximum protection. */
export function holdingSince(pod: Pod): number | undefined {
  if (!pod.spec.nodeName) return undefined;
  return parseTime(
    pod.status?.startTime ??
      podCondition(pod, 'PodScheduled')?.lastTransitionTime ??
      pod.metadata.creationTimestamp,
  );
}

export function desiredProtection(pod: Pod, input: PodInput): DesiredProtection {
  const { notice, now } = input;
  const level = askedLevel(pod, input);
  if (isFinished(pod) || (level === 'None' && !isRunPod(pod))) return { level: 'None', until: Infinity };

  const grace = (pod.spec.terminationGracePeriodSeconds ?? 30) * 1000;
  const givesWayAt = notice ? (notice.deadline ?? -Infinity) - grace - DEADLINE_MARGIN : Infinity;
  if (now >= givesWayAt) return { level: 'None', gaveWay: notice?.kind, until: Infinity };
  const released = pod.metadata.annotations?.[ANNOTATIONS.released];
  if (level === 'None' || (released !== undefined && released !== RELEASED_BY_AGE))
    return { level: 'None', until: givesWayAt };

  const expiresAt = (holdingSince(pod) ?? Infinity) + input.maxProtection;
  if (now >= expiresAt) return { level: 'None', expired: true, until: givesWayAt };
  const until = Math.min(givesWayAt, expiresAt);
  const yieldsAt = doNotDisruptUntil(pod) ?? Infinity;
  return now >= yieldsAt
    ? { level, yieldsToKarpenter: true, until }
    : { level, until: Math.min(until, yieldsAt) };
}

/** An explicit opposite value on the pod wins, for the autoscaler that reads it. */
export function optsOut(
  { metadata: { annotations } }: Pod,
  autoscaler: 'ClusterAutoscaler' | 'Karpenter',
): boolean {
  return autoscaler === 'Karpenter'
    ? theirValue(annotations, ANNOTATIONS.doNotDisrupt) === 'false'
    : theirValue(annotations, ANNOTATIONS.safeToEvict) === 'true';
}

export interface MetadataChanges {
  annotations: Record<string, string | null>;
  labels: Record<string, string | null>;
}

/** The merge patch that gives a pod the desired protection. Undefined if it has that already. */
export function podChanges(
  pod: Pod,
  desired: DesiredProtection,
  hasOwnBudget: boolean,
  autopilot = false,
): MetadataChanges | undefined {
  const { annotations, labels } = pod.metadata;
  const changes: MetadataChanges = {
    annotations: markChanges(annotations, annotationsFor(desired.level !== 'None', isRunPod(pod), autopilot)),
    labels: {},
  };
  const released = annotations?.[ANNOTATIONS.released];
  if (desired.gaveWay && !annotations?.[ANNOTATIONS.gaveWay])
    changes.annotations[ANNOTATIONS.gaveWay] = desired.gaveWay;
  if (desired.expired && !released) changes.annotations[ANNOTATIONS.released] = RELEASED_BY_AGE;
  if (desired.level !== 'None') {
    // The notice was withdrawn, or the maximum raised.
    for (const key of [ANNOTATIONS.gaveWay, ANNOTATIONS.released])
      if (annotations?.[key]) changes.annotations[key] = null;
  }
  // An unscheduled pod keeps this annotation, since the nodes that it lists are reopened if it waits too long.
  if (desired.level === 'None' && pod.spec.nodeName && annotations?.[KEPT_OFF])
    changes.annotations[KEPT_OFF] = null;
  // Two budgets on one pod make every eviction of it an error.
  const needsBudget =
    desired.level === 'AllEvictions' &&
    !hasOwnBudget &&
    !desired.yieldsToKarpenter &&
    !optsOut(pod, 'ClusterAutoscaler') &&
    !optsOut(pod, 'Karpenter');
  if (needsBudget !== (labels?.[LABELS.budget] !== undefined))
    changes.labels[LABELS.budget] = needsBudget ? 'true' : null;
  return Object.keys({ ...changes.annotations, ...changes.labels }).length > 0 ? changes : undefined;
}
