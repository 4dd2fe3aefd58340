/** Which workloads fail outright when the cluster takes one pod away. */
import { jobKindOf } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { listAt, numberAt, textAt, valueAt } from '../util/json.ts';
import { typeOf } from './fields.ts';
import { KINDS } from './kinds.ts';
import { type OtherKind, otherKindOf } from './other-workloads.ts';
import { podSpecPath } from './pod-fields.ts';
import { isKubeflow, replicaSpecs, type Workload } from './workloads.ts';

export interface WeakSpot {
  /** The field that leaves it without a retry. */
  path: FieldPath;
  template: FieldPath;
}

function actionOnDisruption(jobSpec: unknown): string | undefined {
  const matches = (condition: unknown): boolean =>
    textAt(condition, 'type') === 'DisruptionTarget' && (textAt(condition, 'status') ?? 'True') === 'True';
  const rule = listAt(jobSpec, 'podFailurePolicy', 'rules').find((one) =>
    listAt(one, 'onPodConditions').some(matches),
  );
  return textAt(rule, 'action');
}

/** Whether it is a JobSet, or a runtime that makes them, and restarts. */
function restartsFailedJobs(object: Manifest): boolean {
  const policy =
    valueAt(object, 'spec', 'failurePolicy') ?? valueAt(object, 'spec', 'template', 'spec', 'failurePolicy');
  const free = listAt(policy, 'rules').some((rule) => textAt(rule, 'action')?.endsWith('IgnoreMaxRestarts'));
  return free || (numberAt(policy, 'maxRestarts') ?? 0) > 0;
}

/** Jobs under the built-in controller that forgive no failed pod. */
export function weakJobs({ object, jobSpecs, adopted }: Workload): WeakSpot[] {
  if (adopted) return [];
  if (restartsFailedJobs(object)) return [];
  return jobSpecs.flatMap((path) => {
    const spec = valueAt(object, ...path);
    const limit = ['backoffLimit', 'backoffLimitPerIndex'].find((field) => numberAt(spec, field) === 0);
    const byHoldfast = textAt(spec, 'managedBy')?.startsWith('holdfast.dev/');
    if (!limit || byHoldfast || actionOnDisruption(spec) === 'Ignore') return [];
    return [{ path: [...path, limit], template: [...path, 'template'] }];
  });
}

export function weakRun({ object, templates }: Workload): WeakSpot[] {
  const path = ['spec', 'retries', 'disruptions'];
  const weak = typeOf(object) === KINDS.run && numberAt(object, ...path) === 0;
  return weak ? templates.map((template) => ({ path, template })) : [];
}

/** The training operator fails a TFJob for any deleted pod, and its other kinds for one that is never restarted. */
export function weakKubeflowRoles({ object, adopted }: Workload): WeakSpot[] {
  if (adopted || !isKubeflow(object) || !object.apiVersion.endsWith('/v1')) return [];
  const fallback = jobKindOf(object)?.restartPolicy ?? 'Never';
  const tolerant = valueAt(object, 'spec', 'enableDynamicWorker') === true;
  return replicaSpecs(object)
    .filter((role) => numberAt(object, ...role, 'replicas') !== 0)
    .filter((role) => !(tolerant && String(role.at(-1)).toLowerCase() === 'worker'))
    .filter(
      (role) => object.kind === 'TFJob' || (textAt(object, ...role, 'restartPolicy') ?? fallback) === 'Never',
    )
    .map((role) => ({ path: [...role, 'restartPolicy'], template: [...role, 'template'] }));
}

export interface Weakness extends WeakSpot {
  message: string;
  fix: string;
  /** A default that cannot be seen here may cover it. */
  isUncertain?: boolean;
}

function weakRayHead({ object, templates }: Workload, spec: FieldPath): Weakness[] {
  const path = [...spec, 'backoffLimit'];
  if (numberAt(object, ...path)) return [];
  const message = 'With no backoffLimit, the RayJob fails when its head pod is evicted, preempted or lost.';
  const fix = 'Set backoffLimit to 2 or more. Each retry gets a new RayCluster.';
  return templates
    .filter((one) => one.includes('headGroupSpec'))
    .map((template) => ({ path, template, message, fix }));
}

function weakSparkDriver({ object }: Workload, spec: FieldPath): Weakness[] {
  const path = [...spec, 'restartPolicy'];
  const type = textAt(object, ...path, 'type');
  if (type === 'Always' || (type === 'OnFailure' && numberAt(object, ...path, 'onFailureRetries'))) return [];
  const message = 'With no retries, the application fails when its driver is evicted, preempted or lost.';
  const fix = 'Set restartPolicy: {type: OnFailure, onFailureRetries: 3, onFailureRetryInterval: 10}.';
  return [{ path, template: [...spec, 'driver'], message, fix }];
}

/** Argo calls a deleted pod an error, not a failure, and by default retries only failures. */
function weakSteps({ object, templates }: Workload, spec: FieldPath): Weakness[] {
  return templates.flatMap((template): Weakness[] => {
    const path = podSpecPath(object, template, 'retryStrategy');
    if (!path) {
      const message =
        'A step with no retryStrategy ends in an error when its pod is evicted, preempted or lost.';
      const fix = 'Give the workflow retryStrategy: {retryPolicy: OnError, limit: 3}.';
      return [{ path: [...spec, 'retryStrategy'], template, message, fix, isUncertain: true }];
    }
    const fallback = textAt(object, ...path, 'expression') ? 'Always' : 'OnFailure';
    if ((textAt(object, ...path, 'retryPolicy') ?? fallback) !== 'OnFailure') return [];
    const message =
      'This retryStrategy covers only failures. Argo calls a deleted pod an error, so it does not retry an evicted step.';
    return [{ path, template, message, fix: 'Set retryPolicy: Always.' }];
  });
}

const WEAKNESSES: Partial<Record<OtherKind['shape'], (workload: Workload, spec: FieldPath) => Weakness[]>> = {
  rayJob: weakRayHead,
  spark: weakSparkDriver,
  workflow: weakSteps,
};

/** Of Ray, Spark and Argo. */
export function weakOthers(workload: Workload): Weakness[] {
  const kind = otherKindOf(workload.object);
  return (kind && WEAKNESSES[kind.shape]?.(workload, kind.spec)) ?? [];
}

export function weakSpots(workload: Workload): WeakSpot[] {
  return [
    ...weakJobs(workload),
    ...weakRun(workload),
    ...weakKubeflowRoles(workload),
    ...weakOthers(workload).filter((one) => !one.isUncertain),
  ];
}
