/** Where the kinds that Holdfast only watches keep their pod templates. */
import type { Manifest } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { isRecord, valueAt } from '../util/json.ts';
import { itemsAt, typeOf } from './fields.ts';
import { mainContainersOf } from './pod-fields.ts';

type Templates = (object: Manifest, spec: FieldPath) => FieldPath[];

const present = (object: Manifest, paths: FieldPath[]): FieldPath[] =>
  paths.filter((path) => isRecord(valueAt(object, ...path)));

const rayCluster: Templates = (object, spec) =>
  present(
    object,
    [[...spec, 'headGroupSpec'], ...itemsAt(object, ...spec, 'workerGroupSpecs')].map((group) => [
      ...group,
      'template',
    ]),
  );

const TEMPLATES = {
  rayCluster,
  rayJob: (object, spec) => [
    ...rayCluster(object, [...spec, 'rayClusterSpec']),
    ...present(object, [[...spec, 'submitterPodTemplate']]),
  ],
  // Steps, DAGs and suspensions make no pod of their own.
  workflow: (object, spec) =>
    itemsAt(object, ...spec, 'templates').filter(
      (template) =>
        mainContainersOf(object, template).length > 0 ||
        valueAt(object, ...template, 'resource') !== undefined,
    ),
  spark: (object, spec) =>
    present(object, [
      [...spec, 'driver'],
      [...spec, 'executor'],
    ]),
  leaderWorkerSet: (object, spec) =>
    present(object, [
      [...spec, 'leaderTemplate'],
      [...spec, 'workerTemplate'],
    ]),
} satisfies Record<string, Templates>;

export interface OtherKind {
  apiVersion: string;
  kind: string;
  shape: keyof typeof TEMPLATES;
  /** Where its spec of that shape is. */
  spec: FieldPath;
  /** Its pods are meant to run for ever. */
  serves?: true;
  /** Its own labels do not reach its pods, since the operator never sees it among their owners. */
  isUnseen?: true;
  clusterWide?: true;
}

const ray = (kind: string, shape: OtherKind['shape'], ...spec: string[]): OtherKind => ({
  apiVersion: 'ray.io/v1',
  kind,
  shape,
  spec: ['spec', ...spec],
});
const argo = (kind: string, ...spec: string[]): OtherKind => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind,
  shape: 'workflow',
  spec: ['spec', ...spec],
});
const spark = (kind: string, ...spec: string[]): OtherKind => ({
  apiVersion: 'sparkoperator.k8s.io/v1beta2',
  kind,
  shape: 'spark',
  spec: ['spec', ...spec],
});

export const OTHER_KINDS: OtherKind[] = [
  ray('RayJob', 'rayJob'),
  ray('RayCronJob', 'rayJob', 'jobTemplate'),
  { ...ray('RayCluster', 'rayCluster'), serves: true },
  { ...ray('RayService', 'rayCluster', 'rayClusterConfig'), serves: true },
  argo('Workflow'),
  argo('CronWorkflow', 'workflowSpec'),
  { ...argo('WorkflowTemplate'), isUnseen: true },
  { ...argo('ClusterWorkflowTemplate'), isUnseen: true, clusterWide: true },
  spark('SparkApplication'),
  spark('ScheduledSparkApplication', 'template'),
  {
    apiVersion: 'leaderworkerset.x-k8s.io/v1',
    kind: 'LeaderWorkerSet',
    shape: 'leaderWorkerSet',
    spec: ['spec', 'leaderWorkerTemplate'],
    serves: true,
    isUnseen: true,
  },
];

const BY_TYPE = new Map(OTHER_KINDS.map((row) => [typeOf(row), row]));

export const otherKindOf = (object: Manifest): OtherKind | undefined => BY_TYPE.get(typeOf(object));

export const templatesOf = (object: Manifest, { shape, spec }: OtherKind): FieldPath[] =>
  TEMPLATES[shape](object, spec);
