/** The kinds of job that Holdfast knows by name: one row each, from which every other list of them is derived. */
import { controllerOf, type Metadata, type OwnerReference, type PodSpec } from './kubernetes.ts';
import { API_VERSION, LABELS } from './names.ts';

export interface JobKind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: true;
  /** Unique, which `kind` is not: two are called Job. */
  name: string;
  /** A cluster may serve this one instead. */
  olderVersion?: string;
  /** Its Run is wired by its name, so a `generateName` cannot be left to the API server. */
  needsName?: boolean;
  /** For people. Default: `kind`. */
  title?: string;
  shortNames?: string[];
  /** The words of `--adopt` that name it, its own first. */
  adoptWords?: string[];
  /** The field of `spec` that holds its roles, each with a `template`. */
  rolesField?: string;
  /** The labels that hold the job's name on its pods. */
  nameLabels?: string[];
  /** The labels that hold a pod's role and index. */
  memberLabels?: [role: string, index: string];
  /** Of a role that names none. Default: Never. */
  restartPolicy?: 'OnFailure';
  /** Its pods work together, so one ending can cause the others. */
  isGroup?: boolean;
  /** Its controller counts progress from the pods that exist, so a finished pod that vanishes runs again. */
  recounts?: boolean;
  /** It has a scale subresource. */
  scales?: boolean;
  /** It only starts jobs, and does nothing to one when another fails. */
  startsJobs?: boolean;
  /** The kind of the one job that it makes, under its own name, and that does its work. */
  makes?: string;
  /** It keeps its pods up for as long as it exists. They are batch pods only if a job owns it. */
  serves?: boolean;
  /** It may own Jobs of any purpose, so whether it acts on their failure is not known. */
  wraps?: boolean;
}

/** The name of a kind's resource, by Kubernetes' convention. */
export const pluralOf = (kind: string): string =>
  `${kind
    .toLowerCase()
    .replace(/s$/, 'se')
    .replace(/(?<![aeiou])y$/, 'ie')}s`;

export function namespacedKind(apiVersion: string, kind: string, row?: Partial<JobKind>): JobKind {
  return { apiVersion, kind, plural: pluralOf(kind), namespaced: true, name: kind, ...row };
}

export const KUBEFLOW: Partial<JobKind> = {
  nameLabels: ['training.kubeflow.org/job-name'],
  memberLabels: ['training.kubeflow.org/replica-type', 'training.kubeflow.org/replica-index'],
  isGroup: true,
  recounts: true,
};

const kubeflow = (kind: string, rolesField: string, row?: Partial<JobKind>): JobKind =>
  namespacedKind('kubeflow.org/v1', kind, { ...KUBEFLOW, rolesField, ...row });

export const JOB_KINDS: JobKind[] = [
  namespacedKind('batch/v1', 'Job', { nameLabels: ['batch.kubernetes.io/job-name', 'job-name'] }),
  namespacedKind('batch/v1', 'CronJob', { shortNames: ['cj'], startsJobs: true }),
  namespacedKind(API_VERSION, 'Run', {
    rolesField: 'roles',
    nameLabels: [LABELS.run],
    memberLabels: [LABELS.role, LABELS.index],
  }),
  namespacedKind('jobset.x-k8s.io/v1alpha2', 'JobSet', {
    nameLabels: ['jobset.sigs.k8s.io/jobset-name'],
    memberLabels: ['jobset.sigs.k8s.io/replicatedjob-name', 'batch.kubernetes.io/job-completion-index'],
    isGroup: true,
  }),
  namespacedKind('trainer.kubeflow.org/v1alpha1', 'TrainJob', {
    isGroup: true,
    needsName: true,
    makes: 'JobSet',
  }),
  namespacedKind('keda.sh/v1alpha1', 'ScaledJob', {
    shortNames: ['sj'],
    nameLabels: ['scaledjob.keda.sh/name'],
    startsJobs: true,
  }),
  namespacedKind('batch.volcano.sh/v1alpha1', 'Job', {
    name: 'VolcanoJob',
    title: 'Volcano Job',
    shortNames: ['vcjob', 'vj'],
    adoptWords: ['volcano'],
    rolesField: 'tasks',
    nameLabels: ['volcano.sh/job-name'],
    memberLabels: ['volcano.sh/task-spec', 'volcano.sh/task-index'],
    recounts: true,
  }),
  // `--adopt kubeflow` must always mean just these two, or an upgrade would take kinds that were left to Kubeflow.
  kubeflow('TFJob', 'tfReplicaSpecs', { adoptWords: ['tfjob', 'kubeflow'] }),
  kubeflow('PyTorchJob', 'pytorchReplicaSpecs', {
    adoptWords: ['pytorchjob', 'kubeflow'],
    restartPolicy: 'OnFailure',
    scales: true,
  }),
  kubeflow('MPIJob', 'mpiReplicaSpecs', {
    apiVersion: 'kubeflow.org/v2beta1',
    olderVersion: 'kubeflow.org/v1',
    adoptWords: ['mpijob'],
    needsName: true,
  }),
  kubeflow('XGBoostJob', 'xgbReplicaSpecs', { adoptWords: ['xgboostjob'] }),
  kubeflow('PaddleJob', 'paddleReplicaSpecs', {
    adoptWords: ['paddlejob'],
    restartPolicy: 'OnFailure',
    scales: true,
  }),
  kubeflow('JAXJob', 'jaxReplicaSpecs', { adoptWords: ['jaxjob'], scales: true }),
  // Holdfast checks, protects and explains these, but does not run them.
  namespacedKind('ray.io/v1', 'RayJob', { isGroup: true, wraps: true }),
  namespacedKind('ray.io/v1', 'RayCronJob', { startsJobs: true }),
  namespacedKind('ray.io/v1', 'RayCluster', { nameLabels: ['ray.io/cluster'], serves: true }),
  namespacedKind('argoproj.io/v1alpha1', 'Workflow', {
    shortNames: ['wf'],
    nameLabels: ['workflows.argoproj.io/workflow'],
    wraps: true,
  }),
  namespacedKind('argoproj.io/v1alpha1', 'CronWorkflow', { shortNames: ['cwf', 'cronwf'], startsJobs: true }),
  namespacedKind('sparkoperator.k8s.io/v1beta2', 'SparkApplication', {
    shortNames: ['sparkapp'],
    nameLabels: ['sparkoperator.k8s.io/app-name'],
  }),
  namespacedKind('sparkoperator.k8s.io/v1beta2', 'ScheduledSparkApplication', {
    shortNames: ['scheduledsparkapp'],
    startsJobs: true,
  }),
  namespacedKind('workload.codeflare.dev/v1beta2', 'AppWrapper', { shortNames: ['aw'], wraps: true }),
];

/** One copy of the row for each API version that a cluster may serve it in. */
export const versionsOf = <Row extends Pick<JobKind, 'apiVersion' | 'olderVersion'>>(row: Row): Row[] =>
  row.olderVersion ? [row, { ...row, apiVersion: row.olderVersion }] : [row];

/** What to ask a cluster for. */
export const JOB_RESOURCES = JOB_KINDS.flatMap(versionsOf);

export function kindNamed(name: string): JobKind {
  const row = JOB_KINDS.find((known) => known.name === name);
  if (!row) throw new Error(`${name} has no row in JOB_KINDS`);
  return row;
}

export const JOB = kindNamed('Job');
export const CRON_JOB = kindNamed('CronJob');
export const SCALED_JOB = kindNamed('ScaledJob');
export const KUBEFLOW_KINDS = JOB_KINDS.filter((row) => groupOf(row) === 'kubeflow.org');

/** Each word of `--adopt`, with the names of its kinds. */
export const ADOPTION_WORDS = new Map(
  JOB_KINDS.flatMap(({ adoptWords = [] }) => adoptWords)
    .sort()
    .map((word) => [word, JOB_KINDS.filter((row) => row.adoptWords?.includes(word)).map(({ name }) => name)]),
);

export const adoptWordOf = (name: string): string => kindNamed(name).adoptWords?.[0] ?? name;

/** The controllers of pods that come and go with their node. Protecting those would hold every node. */
export const PER_NODE_KINDS = ['DaemonSet', 'Node'];

/** The controllers of pods that are meant to run for ever. */
export const SERVICE_KINDS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', ...PER_NODE_KINDS];

type Typed = { apiVersion?: string; kind?: string };

export function groupOf({ apiVersion = '' }: Typed): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

export function sameKind(a: Typed, b: Typed): boolean {
  return a.kind === b.kind && groupOf(a) === groupOf(b);
}

export const jobKindOf = (type: Typed = {}): JobKind | undefined =>
  JOB_KINDS.find((known) => sameKind(known, type));

/** The kind that does the work of this one: a TrainJob's JobSet, and otherwise itself. */
export const workingKindOf = (row: JobKind): JobKind => (row.makes ? kindNamed(row.makes) : row);

export const isMadeBy = (job: Typed, owner: Typed | undefined): boolean =>
  jobKindOf(owner)?.makes !== undefined && jobKindOf(owner)?.makes === jobKindOf(job)?.name;

export const kindNameOf = (type: Typed): string => jobKindOf(type)?.title ?? type.kind ?? '';

export const recountsProgress = (owner?: Typed): boolean => jobKindOf(owner)?.recounts === true;

/**
 * A Job's controller, if that has to see the Job fail, as a JobSet does to restart its group. A controller of an
 * unknown kind is assumed to need that, unless the Job's own label asks for Holdfast.
 */
export function ownerActingOnFailure(job: { metadata: Metadata }): OwnerReference | undefined {
  const owner = controllerOf(job);
  const row = jobKindOf(owner);
  if (!owner || row?.startsJobs) return undefined;
  return (row && !row.wraps) || job.metadata.labels?.[LABELS.manage] !== 'true' ? owner : undefined;
}

/** A bare pod, a known job's, or any other controller's that is meant to end. `owners` are those that are known. */
export function isBatchPod(
  pod: { metadata: Metadata; spec: Pick<PodSpec, 'restartPolicy'> },
  owners: readonly { object?: { metadata: Metadata } }[] = [],
): boolean {
  const owner = controllerOf(pod);
  const row = jobKindOf(owner);
  if (!owner || (row && !row.serves)) return true;
  if (row && owners[0]?.object && jobKindOf(controllerOf(owners[0].object))) return true;
  return !SERVICE_KINDS.includes(owner.kind) && (pod.spec.restartPolicy ?? 'Always') !== 'Always';
}
