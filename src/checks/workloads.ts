/** Where each kind keeps its pod templates, so that a rule about pods need not know the kinds. */
import { groupOf, jobKindOf, KUBEFLOW } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { listAt, mapAt, textAt, valueAt } from '../util/json.ts';
import type { Workload as Job } from '../verdict/evidence.ts';
import { endCondition } from '../verdict/workloads.ts';
import { itemsAt, typeOf } from './fields.ts';
import { KINDS } from './kinds.ts';
import { otherKindOf, templatesOf } from './other-workloads.ts';
import { isArgo, isSpark, podFields } from './pod-fields.ts';

export interface Workload {
  object: Manifest;
  /** Its pods run to an end. */
  batch: boolean;
  /** Holdfast runs it in its own controller's place. */
  adopted?: boolean;
  /** `podFields` says what is under each. A bare Pod's is the empty path. */
  templates: FieldPath[];
  /** Each is the spec of a batch/v1 Job that it is, or makes. */
  jobSpecs: FieldPath[];
  /** Each has the `metadata` of the object, or of one that it makes on the way to its pods. */
  owners: FieldPath[];
  /** Its own labels do not reach its pods. */
  isUnseen?: boolean;
  /** The jobs that it makes are not all in its templates, so they are checked too. */
  isPartial?: boolean;
}

const APPS_KINDS = [KINDS.deployment, KINDS.statefulSet, 'ReplicaSet.apps', 'DaemonSet.apps'];

export function isKubeflow(object: Manifest): boolean {
  return groupOf(object) === 'kubeflow.org' && object.kind.endsWith('Job');
}

/** The path of each role of a Kubeflow job. */
export function replicaSpecs(object: Manifest): FieldPath[] {
  const field = Object.keys(mapAt(object, 'spec')).find((name) => name.endsWith('ReplicaSpecs'));
  return field ? Object.keys(mapAt(object, 'spec', field)).map((role) => ['spec', field, role]) : [];
}

const entriesOf = (object: Manifest, jobSet: FieldPath): FieldPath[] =>
  itemsAt(object, ...jobSet, 'spec', 'replicatedJobs').map((entry) => [...entry, 'template']);

/** An AppWrapper holds whole objects. */
function ofWrapped(object: Manifest): Workload {
  const all: Workload = { object, batch: false, templates: [], jobSpecs: [], owners: [[]] };
  for (const component of itemsAt(object, 'spec', 'components')) {
    const path = [...component, 'template'];
    const [apiVersion = '', kind = ''] = ['apiVersion', 'kind'].map((key) => textAt(object, ...path, key));
    const inner = { apiVersion, kind, metadata: {}, spec: valueAt(object, ...path, 'spec') };
    const isPlain = !isArgo(inner) && !isSpark(inner) && typeOf(inner) !== KINDS.appWrapper;
    const workload = isPlain ? workloadOf(inner) : undefined;
    all.batch ||= workload?.batch ?? false;
    for (const list of ['templates', 'owners'] as const)
      all[list].push(...(workload?.[list] ?? []).map((below) => [...path, ...below]));
  }
  return { ...all, isUnseen: !all.batch };
}

export function workloadOf(object: Manifest): Workload | undefined {
  const ofRoles = (roles: FieldPath[], batch = true): Workload => {
    const templates = roles.map((role) => [...role, 'template']);
    return { object, batch, templates, jobSpecs: [], owners: [[]] };
  };
  const ofJobs = (jobs: FieldPath[]): Workload => {
    const jobSpecs = jobs.map((job) => [...job, 'spec']);
    return { ...ofRoles(jobSpecs), jobSpecs, owners: [[], ...jobs.filter((job) => job.length > 0)] };
  };
  const ofJobSets = (sets: FieldPath[]): Workload => {
    const workload = ofJobs(sets.flatMap((set) => entriesOf(object, set)));
    return { ...workload, owners: [[], ...sets, ...workload.owners.slice(1)] };
  };
  const other = otherKindOf(object);
  if (other) {
    const templates = templatesOf(object, other);
    return { ...ofRoles([], !other.serves), templates, isUnseen: other.isUnseen, isPartial: isArgo(object) };
  }
  const rolesField = jobKindOf(object)?.rolesField;
  switch (typeOf(object)) {
    case KINDS.pod: {
      const batch = (textAt(object, 'spec', 'restartPolicy') ?? 'Always') !== 'Always';
      return { object, batch, templates: [[]], jobSpecs: [], owners: [] };
    }
    case KINDS.job:
      return ofJobs([[]]);
    case KINDS.cronJob:
      return ofJobs([['spec', 'jobTemplate']]);
    case KINDS.jobSet:
      return ofJobs(entriesOf(object, []));
    case KINDS.trainingRuntime:
    case KINDS.clusterTrainingRuntime:
      return { ...ofJobSets([['spec', 'template']]), isUnseen: true };
    case KINDS.trainJob: {
      const patches = itemsAt(object, 'spec', 'runtimePatches');
      const sets = patches.map((patch) => [...patch, 'trainingRuntimeSpec', 'template']);
      return { ...ofJobSets(sets), isPartial: true };
    }
    case KINDS.appWrapper:
      return ofWrapped(object);
    case KINDS.scaledJob:
      return { ...ofRoles([['spec', 'jobTargetRef']]), jobSpecs: [['spec', 'jobTargetRef']] };
    default:
      if (isKubeflow(object)) return ofRoles(replicaSpecs(object));
      if (rolesField) return ofRoles(itemsAt(object, 'spec', rolesField));
      return APPS_KINDS.includes(typeOf(object)) ? ofRoles([['spec']], false) : undefined;
  }
}

export function hasEnded(object: Manifest): boolean {
  const phase = textAt(object, 'status', 'phase') ?? textAt(object, 'status', 'state', 'phase') ?? '';
  const endings = ['Succeeded', 'Failed', 'Complete', 'Completed', 'Terminated'];
  const says = (condition: unknown): boolean =>
    endings.includes(textAt(condition, 'type') ?? '') && textAt(condition, 'status') === 'True';
  if (endings.includes(phase) || listAt(object, 'status', 'conditions').some(says)) return true;
  return otherKindOf(object) !== undefined && endCondition(object as unknown as Job) !== undefined;
}

/** Stands for a label whose value the controller makes up. */
export const ANY_VALUE = Symbol('any value');

const JOB_LABELS = /^(?:job-name|controller-uid)$|^(?:batch\.kubernetes\.io|jobset\.sigs\.k8s\.io)\//;

const OTHER_LABELS =
  /^spark-|(?:ray\.io|argoproj\.io|sparkoperator\.k8s\.io|leaderworkerset\.sigs\.k8s\.io)\//;

export interface PodLabels {
  known: Map<string, string | typeof ANY_VALUE>;
  /** The keys of further labels, whose values the controller makes up. */
  madeUp?: RegExp;
}

/** The labels that the pods of a template will have. */
export function podLabels({ object, jobSpecs }: Workload, template: FieldPath): PodLabels {
  const named = (isKubeflow(object) ? KUBEFLOW : jobKindOf(object))?.nameLabels ?? [];
  // A controller's other labels are in the domain of the one for the name.
  const domain = named[0]?.replace(/[^/]*$/, '').replaceAll('.', '\\.');
  const known: PodLabels['known'] = new Map();
  // Spark's operator hands an application's own labels down.
  const places = [...podFields(object, template).metadata, ...(isSpark(object) ? [['metadata']] : [])];
  for (const metadata of places.toReversed())
    for (const [key, value] of Object.entries(mapAt(object, ...metadata, 'labels')))
      if (typeof value === 'string') known.set(key, value);
  if (otherKindOf(object)) return { known, madeUp: OTHER_LABELS };
  for (const key of named) known.set(key, textAt(object, 'metadata', 'name') ?? ANY_VALUE);
  return { known, madeUp: jobSpecs.length > 0 ? JOB_LABELS : domain ? new RegExp(`^${domain}`) : undefined };
}

export function valueOfLabel(
  { known, madeUp }: PodLabels,
  key: string,
): string | typeof ANY_VALUE | undefined {
  return known.get(key) ?? (madeUp?.test(key) ? ANY_VALUE : undefined);
}
