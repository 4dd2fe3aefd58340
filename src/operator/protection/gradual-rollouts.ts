/** Gives protected ScaledJobs the rollout strategy `gradual`, without which any edit deletes their running Jobs. */
import { groupOf, sameKind, SCALED_JOB } from '../../api/job-kinds.ts';
import { controllerOf } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { levelNamed, nearestLabel } from '../../engine/protection/desired.ts';
import { SCALED_JOB_LABEL } from '../../formats/keda/schema.ts';
import { listAll, type Resource } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { JOBS } from '../../kube/resources.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import type { Workload } from '../../verdict/evidence.ts';
import { endCondition } from '../../verdict/workloads.ts';
import { type Context, queueOf } from '../context.ts';
import { announce } from '../events.ts';
import type { Answer, Hook } from '../webhooks/hook.ts';
import { changesLabel } from './pod-protector.ts';
import type { ProtectionCaches } from './protection-caches.ts';
import { isRecord, nonEmptyAt, valueAt } from '../../util/json.ts';

const ANNOUNCE_WITHIN = 600_000;
const MESSAGE =
  "Holdfast set spec.rollout.strategy to gradual, so that an edit no longer deletes this ScaledJob's running Jobs.";
const KEPT =
  'Holdfast keeps spec.rollout.strategy: gradual until no Job of this ScaledJob is running, since KEDA would delete them.';
const DROPPED =
  "This edit ends the rollout strategy gradual, so KEDA will delete this ScaledJob's running Jobs.";

const strategyOf = ({ spec }: Workload): string | undefined =>
  nonEmptyAt(spec, 'rolloutStrategy') ?? nonEmptyAt(spec, 'rollout', 'strategy');

function makeGradual({ metadata, spec }: Workload, since: string, warning: string): Answer {
  const rollout = valueAt(spec, 'rollout');
  const annotations = { ...metadata.annotations, [ANNOTATIONS.gradualSince]: since };
  return {
    warnings: [warning],
    patch: [
      { op: 'add', path: '/spec/rollout', value: { ...(isRecord(rollout) && rollout), strategy: 'gradual' } },
      { op: 'add', path: '/metadata/annotations', value: annotations },
    ],
  };
}

export class GradualRollouts {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #caches: ProtectionCaches;

  constructor(context: Context, caches: ProtectionCaches) {
    this.#context = context;
    this.#caches = caches;
    this.queue = queueOf(context, 'scaledJob', 2, (uid) => this.#reconcile(uid), 'rollout');
    const { workloads, namespaceChanges } = caches.clusterState;
    workloads.changes.add(({ type, object }) => {
      const owner = controllerOf(object);
      if (sameKind(object, SCALED_JOB)) this.queue.add(object.metadata.uid);
      else if (owner && sameKind(owner, SCALED_JOB) && (type === 'deleted' || endCondition(object)))
        this.queue.add(owner.uid);
    });
    namespaceChanges.add((change) => {
      if (!changesLabel(LABELS.protect, change)) return;
      for (const workload of workloads.all())
        if (sameKind(workload, SCALED_JOB)) this.queue.add(workload.metadata.uid);
    });
  }

  /** Also on updates, since replacing a ScaledJob with its file would drop the strategy in the very edit that needs it. */
  get hook(): Hook {
    return {
      name: 'gradual-rollouts',
      type: 'mutating',
      rules: [
        {
          apiGroups: [groupOf(SCALED_JOB)],
          resources: [SCALED_JOB.plural],
          operations: ['CREATE', 'UPDATE'],
        },
      ],
      answer: ({ object, oldObject, namespace }) => {
        const inNamespace = (given: Workload): Workload => ({
          ...given,
          metadata: { ...given.metadata, namespace },
        });
        return this.#answer(
          inNamespace(object as Workload),
          oldObject ? inNamespace(oldObject as Workload) : undefined,
        );
      },
    };
  }

  async #answer(scaledJob: Workload, old: Workload | undefined): Promise<Answer | undefined> {
    const strategy = strategyOf(scaledJob);
    if (!scaledJob.spec || strategy === 'gradual') return undefined;
    const now = formatTime(this.#context.clock.now());
    if (!strategy && this.#isProtected(scaledJob)) return makeGradual(scaledJob, now, MESSAGE);
    if (!old || strategyOf(old) !== 'gradual' || !(await this.#mayHaveRunningJobs(old))) return undefined;
    // The edit that ends the protection must not delete the Jobs that were started under it.
    const setAt = old.metadata.annotations?.[ANNOTATIONS.gradualSince];
    if (!strategy && (setAt || this.#isProtected(old))) return makeGradual(scaledJob, setAt ?? now, KEPT);
    return { warnings: [DROPPED] };
  }

  /** The cache may not show a Job that KEDA has just made, so if it shows none the API server is asked. */
  async #mayHaveRunningJobs({ metadata: { uid, namespace, name } }: Workload): Promise<boolean> {
    if (this.#hasRunningJobs(uid)) return true;
    const selection = { namespace, labelSelector: `${SCALED_JOB_LABEL}=${name}` };
    return listAll(this.#context.api, JOBS as Resource as Resource<Workload>, selection).then(
      (jobs) => jobs.some((job) => !endCondition(job)),
      () => true,
    );
  }

  #isProtected(scaledJob: Workload): boolean {
    const onPods = nonEmptyAt(
      scaledJob.spec,
      'jobTargetRef',
      'template',
      'metadata',
      'labels',
      LABELS.protect,
    );
    return (
      levelNamed(onPods ?? nearestLabel(LABELS.protect, scaledJob, this.#caches.ancestorsOf(scaledJob))) !==
      'None'
    );
  }

  #hasRunningJobs(uid: string): boolean {
    for (const job of this.#caches.clusterState.workloads.all())
      if (controllerOf(job)?.uid === uid && !endCondition(job)) return true;
    return false;
  }

  async #reconcile(uid: string): Promise<void> {
    const scaledJob = this.#caches.clusterState.workloads.get(uid);
    if (!scaledJob || scaledJob.metadata.deletionTimestamp) return;
    const now = this.#context.clock.now();
    const setAt =
      strategyOf(scaledJob) === 'gradual'
        ? scaledJob.metadata.annotations?.[ANNOTATIONS.gradualSince]
        : undefined;
    if (!this.#isProtected(scaledJob)) {
      // Taking the strategy back is itself an edit, which would delete the Jobs that are running.
      if (setAt && !(await this.#mayHaveRunningJobs(scaledJob))) await this.#patch(scaledJob, null, null);
    } else if (!strategyOf(scaledJob)) {
      await this.#patch(scaledJob, 'gradual', formatTime(now));
    } else if ((parseTime(setAt) ?? 0) > now - ANNOUNCE_WITHIN) {
      await announce(this.#context, scaledJob, {
        type: 'Normal',
        reason: 'RolloutMadeGradual',
        message: MESSAGE,
      });
    }
  }

  async #patch({ metadata, spec }: Workload, strategy: string | null, setAt: string | null): Promise<void> {
    const resource = this.#caches.clusterState.kinds.served(SCALED_JOB);
    if (!resource) return;
    const rollout = strategy || nonEmptyAt(spec, 'rollout', 'propagationPolicy') ? { strategy } : null;
    const patch = {
      metadata: {
        resourceVersion: metadata.resourceVersion,
        annotations: { [ANNOTATIONS.gradualSince]: setAt },
      },
      spec: { rollout },
    };
    await this.#context.api.patch(resource, metadata, patch, { type: 'merge' }).catch(ignoring(404, 409));
  }
}
