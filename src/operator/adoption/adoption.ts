/** The one controller for every kind of job in `JOB_FORMATS`: each gets a Run, and that Run's progress. */
import { isMadeBy, JOB, sameKind } from '../../api/job-kinds.ts';
import { controllerOf, type KubeObject } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { runOf } from '../../api/ownership.ts';
import { JOB_FORMATS } from '../../formats/adoptable.ts';
import type { JobFormat, StoredJob } from '../../formats/adopted.ts';
import { keyOf } from '../../kube/api.ts';
import type { Informer, InformerOptions } from '../../kube/informer.ts';
import { RUNS } from '../../kube/resources.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { OptionalInformer } from '../caches/optional-informer.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import { type Context, informerOf, queueOf } from '../context.ts';
import type { RunController } from '../runs/run-controller.ts';
import type { Hook } from '../webhooks/hook.ts';
import { Commands } from './commands.ts';
import { Rivals } from './conflicts.ts';
import { type Helpers, JobReconciler } from './job-reconciler.ts';
import { ManageHooks } from './manage-hooks.ts';
import { Notices } from './notices.ts';
import { OwnedRuns } from './owned-runs.ts';
import { StoppingPods } from './stopping-pods.ts';

const WORKERS = 8;

export interface AdoptionOptions {
  /** Jobs that name Holdfast in `managedBy` are always run. */
  adopt?: readonly string[];
  /** Where `adopt` applies. Default: wherever the operator acts. */
  adoptNamespaces?: readonly string[];
}

/** The watch and the work queue of one kind of job. */
interface Lane {
  format: JobFormat;
  jobs: Informer<StoredJob> | OptionalInformer<StoredJob>;
  queue: WorkQueue;
  commands?: Commands;
}

const whyLeft = ({ metadata }: StoredJob): string | undefined =>
  metadata.annotations?.[ANNOTATIONS.notManaged];

export class Adoption {
  readonly #context: Context;
  readonly #clusterState: ClusterState;
  readonly #helpers: Helpers;
  readonly #manage: ManageHooks;
  readonly #adopt: readonly string[];
  readonly #lanes: Lane[];

  constructor(
    context: Context,
    clusterState: ClusterState,
    runController: RunController,
    options: AdoptionOptions,
  ) {
    const { adopt = [], adoptNamespaces } = options;
    const { kinds, programs, workloads } = clusterState;
    const notices = new Notices(context);
    const runs = new OwnedRuns(context, runController.informer, notices, workloads);
    this.#context = context;
    this.#clusterState = clusterState;
    const rivals = new Rivals(context, programs);
    const stopping = new StoppingPods(context, clusterState.nodes, runController, (pod) =>
      this.#wakeControllerOf(workloads.get(runOf(pod)?.uid ?? '') ?? pod),
    );
    this.#helpers = { rivals, runs, notices, stopping };
    this.#manage = new ManageHooks(context, kinds, workloads);
    this.#adopt = adopt;
    this.#lanes = JOB_FORMATS.filter(
      ({ type, managedByField }) => managedByField ?? adopt.includes(type.name),
    ).map((format) => this.#laneOf(format, adopt.includes(format.type.name) ? adoptNamespaces : []));

    workloads.changes.add(({ object }) => {
      if (sameKind(object, RUNS)) this.#wakeControllerOf(object);
      // A TrainJob's settings are its JobSet's too.
      for (const { format, queue } of this.#lanes)
        if (isMadeBy(format.type, object)) queue.add(keyOf(object.metadata));
    });
    rivals.changes.add(() => {
      for (const { jobs, queue } of this.#lanes)
        for (const key of jobs.store?.all.keys() ?? []) queue.add(key);
    });
  }

  get hooks(): Hook[] {
    return this.#manage.hooks;
  }

  /** Starts what the webhooks need. Every replica serves them, leader or not. */
  standBy(): Promise<void> {
    return this.#manage.start();
  }

  /** The Runs and the Deployments must have synced, or a job could get a second Run or a second controller. */
  async start(): Promise<void> {
    await Promise.all([
      // Without --adopt every job names its manager, so no pod need be watched for this.
      this.#adopt.length > 0 ? this.#helpers.rivals.start() : undefined,
      this.#helpers.stopping.informer.start(),
      ...this.#lanes.flatMap(({ jobs, commands }) => [commands?.informer.start(), jobs.start()]),
    ]);
    for (const { format, jobs, queue } of this.#lanes) {
      queue.start();
      if (!jobs.store && this.#adopt.includes(format.type.name))
        this.#context.log.warn(
          { kind: format.type.name },
          'this kind has no CRD yet; holdfast install --crds-only --adopt supplies one',
        );
    }
  }

  async stop(): Promise<void> {
    this.#manage.stop();
    this.#helpers.rivals.stop();
    this.#helpers.stopping.informer.stop();
    for (const watch of this.#lanes.flatMap(({ jobs, commands }) => [jobs, commands?.informer]))
      watch?.stop();
    await Promise.all(this.#lanes.map(({ queue }) => queue.stop()));
  }

  #wakeControllerOf(object: KubeObject): void {
    const owner = controllerOf(object);
    const lane = owner && this.#lanes.find(({ format }) => sameKind(format.type, owner));
    if (owner) lane?.queue.add(keyOf({ namespace: object.metadata.namespace, name: owner.name }));
  }

  /** Turns the webhook's annotation into an Event. The webhook cannot make one, since the job has no UID yet. */
  async #sayWhyLeft(format: JobFormat, job: StoredJob): Promise<void> {
    const why = whyLeft(job);
    if (why && format.endedAt(job) === undefined) await this.#helpers.notices.warn(job, 'NotManaged', why);
  }

  /** `namespaces` are those where it takes jobs that name no controller. */
  #laneOf(format: JobFormat, namespaces: readonly string[] | undefined): Lane {
    const context = this.#context;
    const { kinds } = this.#clusterState;
    const commands: Commands | undefined =
      format.commands &&
      new Commands(context, kinds, format.type, format.commands, this.#helpers, (key) => queue.add(key));
    const isTaken = (job: StoredJob): boolean => {
      const claim = format.claim(job);
      if (claim === 'Holdfast' && format.managedByField) return true;
      return claim !== 'Other' && (namespaces?.includes(job.metadata.namespace ?? '') ?? true);
    };
    const reconciler = new JobReconciler(context, format, { ...this.#helpers, commands });
    const queue = queueOf(context, format.type.name, WORKERS, async (key) => {
      const job = jobs.store?.all.get(key);
      if (job && !isTaken(job)) return this.#sayWhyLeft(format, job);
      const wakeAt = job ? await reconciler.reconcile(job) : Infinity;
      if (wakeAt < Infinity) queue.addAfter(key, wakeAt - context.clock.now());
    });
    const options: InformerOptions<StoredJob> = {
      trim: (job) => (isTaken(job) || whyLeft(job) ? job : undefined),
      onChange: ({ object }) => queue.add(keyOf(object.metadata)),
    };
    const jobs: Lane['jobs'] =
      format.type === JOB
        ? informerOf(context, format.type, options)
        : new OptionalInformer(context, kinds, format.type, options);
    return { format, jobs, queue, commands };
  }
}
