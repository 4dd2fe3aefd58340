/** Takes Holdfast's finalizers, annotations and labels off one object, and nobody else's. Pure. */
import { SCALED_JOB } from '../../api/job-kinds.ts';
import { DISPATCH } from '../../api/dispatcher.ts';
import type { KubeObject, Node, Pod } from '../../api/kubernetes.ts';
import { KUEUE } from '../../api/kueue.ts';
import { ANNOTATIONS, LABELS, TRACKING_FINALIZER } from '../../api/names.ts';
import { KEPT_OFF } from '../../api/node-marks.ts';
import type { Run } from '../../api/run.ts';
import { summarise } from '../../engine/dispatch/record.ts';
import { unmarking } from '../../engine/protection/emptying.ts';
import { markChanges } from '../../engine/protection/marks.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import type { Resource } from '../../kube/api.ts';
import { NODES, PODS, RUNS } from '../../kube/resources.ts';
import { withoutFinalizer } from '../../operator/dispatchers/dispatched-runs.ts';
import { UNINSTALLED } from './endings.ts';
import { deletion, release, type Step } from './step.ts';
import type { Found } from './survey.ts';
import { nonEmptyAt } from '../../util/json.ts';
import { SETTLED } from '../../operator/runs/pod-patch.ts';

type Changes = Record<string, string | null>;

function removalsOf(present: Record<string, string> | undefined, ...keys: string[]): Changes {
  return Object.fromEntries(keys.filter((key) => present?.[key] !== undefined).map((key) => [key, null]));
}

const isEmpty = (...changes: Changes[]): boolean => changes.every((one) => Object.keys(one).length === 0);

export function releasePod(pod: Pod): Step[] {
  const { uid, finalizers, labels: ownLabels, annotations: own } = pod.metadata;
  const isTracked = finalizers?.includes(TRACKING_FINALIZER);
  const labels = removalsOf(ownLabels, LABELS.budget);
  const annotations = {
    ...markChanges(own, {}),
    ...removalsOf(own, ANNOTATIONS.released, ANNOTATIONS.gaveWay, KEPT_OFF),
  };
  if (!isTracked && isEmpty(labels, annotations)) return [];

  return [
    release(PODS, pod, { metadata: { uid, labels, annotations, ...(isTracked && SETTLED) } }, 'strategic'),
  ];
}

export function releaseNode(node: Node): Step[] {
  const { annotations, labels } = unmarking(node);
  const metadata = { uid: node.metadata.uid, annotations, labels };
  return isEmpty(annotations, labels) ? [] : [release(NODES, node, { metadata })];
}

export function releaseDispatched(resource: Resource, object: KubeObject, annotations?: Changes): Step[] {
  if (!object.metadata.finalizers?.includes(DISPATCH.finalizer)) return [];
  return [release(resource, object, { metadata: { ...withoutFinalizer(object).metadata, annotations } })];
}

/** A Run that the uninstall failed drops its message, so that no later operator dead-letters it for that. */
export function releaseRun(run: Run, now: number): Step[] {
  const { record } = summarise(run);
  if (!record || record.closed || run.status?.reason !== UNINSTALLED.reason)
    return releaseDispatched(RUNS, run);
  const closed = { as: 'Dropped', final: true, at: now, serial: 0 };
  return releaseDispatched(RUNS, run, { [DISPATCH.annotation]: JSON.stringify({ ...record, closed }) });
}

export function wasMadeGradual({ metadata, spec }: StoredJob): boolean {
  return (
    metadata.annotations?.[ANNOTATIONS.gradualSince] !== undefined &&
    nonEmptyAt(spec, 'rollout', 'strategy') === 'gradual'
  );
}

/** Taking the strategy back is itself an edit, for which KEDA would delete the Jobs that are running. */
export function releaseScaledJob(scaledJob: StoredJob, hasRunningJobs: boolean): Step[] {
  const { resourceVersion, annotations: own } = scaledJob.metadata;
  const annotations = removalsOf(own, ANNOTATIONS.gradualSince);
  if (isEmpty(annotations)) return [];
  const rollout = nonEmptyAt(scaledJob.spec, 'rollout', 'propagationPolicy') ? { strategy: null } : null;
  const spec = wasMadeGradual(scaledJob) && !hasRunningJobs ? { rollout } : undefined;
  return [release(SCALED_JOB, scaledJob, { metadata: { resourceVersion, annotations }, spec })];
}

/** With no operator to finish it, a Run's Workload would hold its quota for good. */
export function removeWorkload({ resource, object }: Found): Step[] {
  const { finalizers = [], resourceVersion, deletionTimestamp } = object.metadata;
  if (!finalizers.includes(KUEUE.finalizer)) return deletionTimestamp ? [] : [deletion(resource, object)];
  const others = finalizers.filter((name) => name !== KUEUE.finalizer);
  return [release(resource, object, { metadata: { resourceVersion, finalizers: others } })];
}
