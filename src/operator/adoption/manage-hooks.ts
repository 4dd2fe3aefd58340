/** The label `holdfast.dev/manage`, which hands new jobs to Holdfast. `managedBy` can be set only at creation. */
import { groupOf, type JobKind } from '../../api/job-kinds.ts';
import type { KubeObject, Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS, JOB_CONTROLLER, LABELS } from '../../api/names.ts';
import { MANAGED_FORMATS } from '../../formats/adoptable.ts';
import { type Cluster, optIn } from '../../formats/job/opt-in.ts';
import { JOB_SET } from '../../formats/jobset/schema.ts';
import { handOver } from '../../formats/opt-in.ts';
import { isRecord, nestedAt, unlessEmpty, valueAt } from '../../util/json.ts';
import { truncate } from '../../util/text.ts';
import type { Api } from '../../kube/api.ts';
import { JOBS } from '../../kube/resources.ts';
import type { Kinds } from '../caches/kinds.ts';
import { OptionalInformer } from '../caches/optional-informer.ts';
import type { Workloads } from '../caches/workloads.ts';
import type { Context } from '../context.ts';
import type { Answer, Hook, JsonPatchOperation } from '../webhooks/hook.ts';
import { mayUseSecrets, secretsRemedy } from './companions.ts';
import { withInherited } from './inherited.ts';

const RECHECK_AFTER = 600_000;
const MAX_REASON = 1000;
const NO_MANAGER = { 'no-manager': '!has(object.spec.managedBy)' };
const OF_A_TRAIN_JOB = {
  'of-a-trainjob':
    "has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, o.kind == 'TrainJob')",
};

interface AdmissionCheck extends KubeObject {
  spec?: { controllerName?: string };
}

/** A cluster without the feature drops `managedBy` silently, so only a dry run shows whether it is kept. */
async function keepsManagedBy({ api, namespaces }: Context): Promise<boolean> {
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'trial', image: 'trial' }] } };
  const metadata = { generateName: 'holdfast-trial-', namespace: namespaces?.[0] ?? 'default' };
  try {
    const job = await api.create(
      JOBS,
      { metadata, spec: { managedBy: JOB_CONTROLLER, template } },
      { dryRun: true },
    );
    return job.spec?.managedBy === JOB_CONTROLLER;
  } catch {
    // A policy refuses the trial, or the operator may not create Jobs.
    return Number(/^v?1\.(\d+)/.exec(await api.version())?.[1] ?? Infinity) >= 32;
  }
}

/** Sets a field, and makes the objects above it that are missing. */
function setting(object: object, path: string[], value: unknown): JsonPatchOperation {
  const depth =
    path.findIndex((_, i) => !isRecord(valueAt(object, ...path.slice(0, i + 1)))) + 1 || path.length;
  return {
    op: 'add',
    path: path
      .slice(0, depth)
      .map((step) => `/${step.replaceAll('/', '~1')}`)
      .join(''),
    value: nestedAt(path.slice(depth), value),
  };
}

function answerJob(job: Manifest, cluster: Cluster): Answer {
  const { spec = {}, warnings } = optIn(job, cluster);
  const patch = Object.entries(spec).map(([field, value]) => setting(job, ['spec', field], value));
  return { warnings, patch: unlessEmpty(patch) };
}

/** `job` has its inherited settings, and `written` is the object to patch. */
async function answerOther(
  api: Api,
  job: Manifest,
  written: Manifest,
  hasMultiKueue: boolean,
): Promise<Answer | undefined> {
  const format = MANAGED_FORMATS.find(
    ({ type }) => type.apiVersion === job.apiVersion && type.kind === job.kind,
  );
  let decision = format && handOver(format, job, hasMultiKueue);
  if (!decision || !format?.managedByField) return undefined;
  const { namespace = '' } = job.metadata;
  if (decision.to === 'Holdfast' && format.needsSecret && !(await mayUseSecrets(api, namespace)))
    decision = { to: 'Owner', reasons: [`It needs a Secret for its SSH keys. ${secretsRemedy(namespace)}`] };
  if (decision.to === 'Holdfast')
    return { warnings: decision.warnings, patch: [setting(written, format.managedByField, JOB_CONTROLLER)] };
  const why = truncate(
    `Holdfast leaves this ${job.kind} to its own controller. ${decision.reasons.join('; ')}`,
    MAX_REASON,
  );
  return {
    warnings: [why],
    patch: [setting(written, ['metadata', 'annotations', ANNOTATIONS.notManaged], why)],
  };
}

export class ManageHooks {
  readonly #context: Context;
  readonly #multiKueue: OptionalInformer<AdmissionCheck>;
  readonly #workloads: Workloads;
  /** When the cluster was last tried, and whether it kept `managedBy`. */
  #trial = { at: 0, keeps: true };

  constructor(context: Context, kinds: Kinds, workloads: Workloads) {
    this.#workloads = workloads;
    this.#context = context;
    this.#multiKueue = new OptionalInformer<AdmissionCheck>(
      context,
      kinds,
      { apiVersion: 'kueue.x-k8s.io/v1beta2', kind: 'AdmissionCheck' },
      { trim: (check) => (check.spec?.controllerName === 'kueue.x-k8s.io/multikueue' ? check : undefined) },
    );
  }

  async start(): Promise<void> {
    await Promise.all([this.#multiKueue.start(), this.#tryCluster()]);
  }

  stop(): void {
    this.#multiKueue.stop();
  }

  /** The job's own label decides if it has one, then its TrainJob's, then its namespace's. No other job is sent here. */
  get hooks(): Hook[] {
    const hook = (name: string, types: JobKind[], fallback: string | undefined): Hook => ({
      name,
      type: 'mutating',
      rules: types.map((type) => ({
        apiGroups: [groupOf(type)],
        resources: [type.plural],
        operations: ['CREATE'],
      })),
      conditions: NO_MANAGER,
      answer: ({ object }) => this.#answer(object as Manifest, fallback),
    });
    const all = MANAGED_FORMATS.map(({ type }) => type);
    const optedIn = { [LABELS.manage]: 'true' };
    const unlabelled = { matchExpressions: [{ key: LABELS.manage, operator: 'DoesNotExist' }] };
    return [
      { ...hook('managed-jobs', all, undefined), objectSelector: { matchLabels: optedIn } },
      { ...hook('managed-namespaces', all, 'true'), objectSelector: unlabelled, namespaceLabels: optedIn },
      {
        ...hook('managed-trainjobs', [JOB_SET], undefined),
        objectSelector: unlabelled,
        conditions: { ...NO_MANAGER, ...OF_A_TRAIN_JOB },
      },
    ];
  }

  /** `fallback` is the label of the job's namespace. */
  async #answer(written: Manifest, fallback: string | undefined): Promise<Answer | undefined> {
    // The cluster may have been upgraded. The answer does not wait to find out.
    if (this.#context.clock.now() > this.#trial.at + RECHECK_AFTER) this.#tryCluster().catch(() => {});
    const hasMultiKueue = Boolean(this.#multiKueue.store?.all.size);
    if (written.apiVersion === JOBS.apiVersion)
      return answerJob(written, { keepsManagedBy: this.#trial.keeps, hasMultiKueue });
    const job = await withInherited(written, this.#workloads);
    if ((job.metadata.labels?.[LABELS.manage] ?? fallback) !== 'true') return undefined;
    return answerOther(this.#context.api, job, written, hasMultiKueue);
  }

  async #tryCluster(): Promise<void> {
    this.#trial.at = this.#context.clock.now();
    this.#trial.keeps = await keepsManagedBy(this.#context);
  }
}
