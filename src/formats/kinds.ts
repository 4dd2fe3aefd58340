/** What Holdfast makes of each kind of object in a manifest. */
import { CRON_JOB, groupOf, JOB, JOB_KINDS, jobKindOf, kindNameOf } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import { API_VERSION, LABELS } from '../api/names.ts';
import type { Problem } from '../api/problems.ts';
import { JOB_FORMATS } from './adoptable.ts';
import { translateCronJob } from './cronjob/translate.ts';
import { type DispatcherTranslated, translateDispatcher } from './dispatcher.ts';
import { translateScaledJob } from './keda/translate.ts';
import { MPI_JOB_V1 } from './mpijob/v1.ts';
import { translateRun } from './native.ts';
import { withArticle } from '../util/text.ts';
import { nearest } from './spelling.ts';
import { isRuntime } from './trainjob/runtimes.ts';
import { TRAIN_JOB } from './trainjob/schema.ts';
import { translateTrainJob } from './trainjob/translate.ts';
import type { Translated } from './translation.ts';

/** `others` are all the objects in the files. */
type Translate<Result> = (manifest: Manifest, others: Manifest[]) => Result;

const FORMATS: { apiVersion: string; kind: string; translate: Translate<Translated> }[] = [
  { apiVersion: API_VERSION, kind: 'Run', translate: translateRun },
  ...JOB_FORMATS.map(({ type, translate }) => ({ ...type, translate: (job: Manifest) => translate(job) })),
  { ...CRON_JOB, translate: translateCronJob },
  { ...TRAIN_JOB, translate: translateTrainJob },
  { ...MPI_JOB_V1, translate: (job) => MPI_JOB_V1.translate(job) },
];

const QUEUE_FORMATS = [
  { apiVersion: API_VERSION, kind: 'Dispatcher', translate: translateDispatcher },
  { apiVersion: 'keda.sh/v1alpha1', kind: 'ScaledJob', translate: translateScaledJob },
];

const TITLES = [...JOB_FORMATS.map(({ type }) => type), TRAIN_JOB, CRON_JOB].map((type) =>
  type === JOB ? 'batch/v1 Job' : kindNameOf(type),
);
export const SUPPORTED = `a Run, a Dispatcher, ${TITLES.map(withArticle).join(', ')} or a ScaledJob`;

/** In the order in which they must be created. */
export const COMPANION_KINDS = [
  'Namespace',
  'PriorityClass',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'PersistentVolumeClaim',
  'Service',
];

/** Kinds that run work, beside any whose name ends in Job. Skipping one would look like running it. */
const OTHER_JOB_KINDS = ['JobFlow', 'PipelineRun', 'TaskRun'].concat(
  JOB_KINDS.flatMap(({ kind, serves }) => (serves || kind === 'Run' ? [] : kind)),
);

export const isJobKind = (kind: string): boolean => kind.endsWith('Job') || OTHER_JOB_KINDS.includes(kind);

/** Kinds that are no jobs, but have pod templates that `check` reads. */
const TEMPLATE_KINDS = /^(?:(?:Cluster)?WorkflowTemplate|RayCluster|RayService|LeaderWorkerSet)$/;

/** What Holdfast does for a kind that it does not run. Undefined if that has nothing to do with jobs. */
export function whatWorksFor({ apiVersion, kind, metadata }: Manifest): string | undefined {
  if (isRuntime({ apiVersion, kind, metadata })) return 'A runtime needs a TrainJob that names it';
  if (!isJobKind(kind) && !TEMPLATE_KINDS.test(kind)) return undefined;
  const isKnown = jobKindOf({ apiVersion, kind }) !== undefined;
  const name = typeof metadata.name === 'string' ? metadata.name : 'NAME';
  const check =
    isKnown || !isJobKind(kind)
      ? 'holdfast check -f finds its traps'
      : 'holdfast check finds the traps of its running pods';
  const [labelled, target] = isKnown ? ['it', `${kind.toLowerCase()}/${name}`] : ['its pods', 'pod/NAME'];
  return `Holdfast does not run ${withArticle(kind)}, so start it with its own tools. ${check}, the label ${LABELS.protect}=true on ${labelled} keeps autoscalers away, and holdfast why ${target} says what ended its pods`;
}

export type Treatment =
  | { as: 'job'; translate: Translate<Translated> }
  | { as: 'dispatcher'; translate: Translate<DispatcherTranslated> }
  /** It is read by the translation of an object that names it. */
  | { as: 'consulted' }
  | { as: 'companion' }
  | { as: 'unrelated' }
  | { as: 'refused'; problem: Problem };

export function treatmentOf(manifest: Manifest): Treatment {
  const { apiVersion, kind } = manifest;
  const refused = (field: string, message: string): Treatment => ({
    as: 'refused',
    problem: { path: [field], message },
  });
  const format = FORMATS.find((one) => one.apiVersion === apiVersion && one.kind === kind);
  if (format) return { as: 'job', translate: format.translate };
  const group = groupOf({ apiVersion });
  const queued = QUEUE_FORMATS.find((one) => one.kind === kind && groupOf(one) === group);
  if (queued?.apiVersion === apiVersion) return { as: 'dispatcher', translate: queued.translate };
  if (queued) return refused('apiVersion', `must be ${queued.apiVersion} for ${withArticle(kind)}`);
  if (group === 'keda.sh' && kind.endsWith('TriggerAuthentication')) return { as: 'consulted' };
  if (isRuntime(manifest)) return { as: 'consulted' };

  const companionVersion = kind === 'PriorityClass' ? 'scheduling.k8s.io/v1' : 'v1';
  if (COMPANION_KINDS.includes(kind) && apiVersion === companionVersion) return { as: 'companion' };

  const versions = FORMATS.filter((one) => one.kind === kind).map((one) => one.apiVersion);
  const groups = versions.map((version) => groupOf({ apiVersion: version }));
  if (kind === 'Run' ? nearest(group, groups) : versions.length > 0) {
    return refused('apiVersion', `must be ${versions.join(' or ')} for ${withArticle(kind)}`);
  }
  const meant = nearest(
    kind,
    [...FORMATS, ...QUEUE_FORMATS].filter((one) => one.apiVersion === apiVersion).map((one) => one.kind),
  );
  if (meant && !JOB_KINDS.some((known) => known.kind === kind))
    return refused('kind', `${apiVersion} has no kind ${kind}. Did you mean ${meant}?`);
  const advice = isJobKind(kind) && whatWorksFor(manifest);
  return advice ? refused('kind', advice) : { as: 'unrelated' };
}
