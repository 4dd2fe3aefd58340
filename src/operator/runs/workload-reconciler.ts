import { controllerOf, type Metadata } from '../../api/kubernetes.ts';
import { DEFAULT_QUEUE, KUEUE, KUEUE_QUEUE, queueOf, type Workload } from '../../api/kueue.ts';
import { LABELS } from '../../api/names.ts';
import { isAdopted } from '../../api/ownership.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { podSetOf } from '../../engine/run/quota/pod-sets.ts';
import {
  buildWorkload,
  jobWrite,
  ownWrite,
  workloadName,
  type WorkloadWrite,
} from '../../engine/run/quota/workload.ts';
import type { Actions, Wait, Quota, Standing } from '../../engine/run/world.ts';
import { keyOf } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { RUNS } from '../../kube/resources.ts';
import { messageOf } from '../../util/text.ts';
import type { Owner } from '../../verdict/evidence.ts';
import type { Autopilot } from '../caches/autopilot.ts';
import type { KueueCaches } from '../caches/kueue.ts';
import type { Context } from '../context.ts';
import { cannotQueue, priorityOf, probeKueue } from './kueue-lookups.ts';
import { Prerequisite } from './prerequisite.ts';

/** Kueue's cache may not show a new Run at once, so the first failed probes are not reported. */
const QUIET_FAILURES = 3;
/** The object has changed or gone, and its watch will bring another pass. */
const ignoreStale = ignoring(404, 409);

/** Keeps the Workload by which Kueue admits one Run, or resizes the one that Kueue keeps for an adopted job. */
export class WorkloadReconciler extends Prerequisite {
  readonly #context: Context;
  readonly #kueue: KueueCaches;
  readonly #autopilot: Autopilot;

  constructor(context: Context, kueue: KueueCaches, autopilot: Autopilot) {
    super();
    this.#context = context;
    this.#kueue = kueue;
    this.#autopilot = autopilot;
  }

  /** `owners` are an adopted job and its own owners. */
  quotaOf(run: Run, owners: readonly Owner[]): Quota | undefined {
    const flavors = this.#kueue.flavors.store?.all ?? new Map();
    const known = { flavors, problem: this.obstacle };
    const queue = this.#queueOf(run);
    if (queue) return { ...known, queue, workload: this.#own(run), unknown: !this.#kueue.workloads.isSynced };
    const workload = this.#ofJob(run, owners);
    return workload && { ...known, queue: workload.spec.queueName ?? '', workload, ofJob: true };
  }

  async reconcile(run: Run, { quota: standing }: Actions): Promise<void> {
    const { clock, log } = this.#context;
    const write = this.#next(run, standing);
    if (!write) return this.settle();
    if (this.backoff.isWaiting(clock.now())) return;
    try {
      const workload = standing ? standing.quota.workload : this.#own(run);
      if (workload) await this.#write(workload, write);
      const obstacle = !workload && standing && (await this.#create(run, standing));
      if (obstacle) this.backOff(clock, this.backoff.failures < QUIET_FAILURES ? undefined : obstacle);
      else this.settle();
    } catch (error) {
      const message = `Its Workload for Kueue cannot be saved: ${messageOf(error)}`;
      if (this.backoff.failures === 0) log.warn({ run: keyOf(run.metadata) }, message);
      this.backOff(clock, write.type === 'report' ? undefined : { reason: 'WorkloadRefused', message });
    }
  }

  /** A Workload outlives its Run for as long as it has the finalizer, and holds its quota all that time. */
  async releaseAbandoned(key: string, run: Run | undefined): Promise<void> {
    for (const workload of this.#kueue.workloads.store?.group(key) ?? []) {
      const { labels = {}, finalizers, deletionTimestamp } = workload.metadata;
      const uid = labels[LABELS.runUid];
      const isAbandoned = uid === run?.metadata.uid ? run?.metadata.deletionTimestamp : deletionTimestamp;
      if (uid && isAbandoned && finalizers?.includes(KUEUE.finalizer))
        await this.#write(workload, { type: 'dropFinalizer' });
    }
  }

  /** The default queue is not forced on a Run that is already running without one. */
  #queueOf(run: Run): string | undefined {
    const { metadata, status } = run;
    const mayDefault = !isAdopted(run) && (!status || status.phase === 'Suspended' || this.#own(run));
    const ref = { namespace: metadata.namespace, name: DEFAULT_QUEUE };
    return (
      queueOf(metadata) ??
      (mayDefault && this.#kueue.defaultQueues.store?.get(ref) ? DEFAULT_QUEUE : undefined)
    );
  }

  #own(run: Run): Workload | undefined {
    const workload = this.#kueue.workloads.store?.get({ ...run.metadata, name: workloadName(run) });
    return workload && controllerOf(workload)?.uid === run.metadata.uid ? workload : undefined;
  }

  /** Not one that other jobs share, nor one of an elastic job, which has several. */
  #ofJob(run: Run, owners: readonly Owner[]): Workload | undefined {
    const { namespace } = run.metadata;
    const isOurs = (workload: Workload): boolean =>
      !workload.metadata.annotations?.[KUEUE.elastic] &&
      run.spec.roles.every((role) => podSetOf(workload, role));
    return owners
      .filter(({ kind }, depth) => depth === 0 || kind === 'TrainJob')
      .flatMap(({ name, uid }) =>
        (this.#kueue.workloads.store?.group(keyOf({ namespace, name })) ?? []).filter(
          (workload) => controllerOf(workload)?.uid === uid,
        ),
      )
      .find(isOurs);
  }

  #next(run: Run, standing: Standing | undefined): WorkloadWrite | undefined {
    const { workload, ofJob } = standing?.quota ?? { workload: this.#own(run) };
    if (standing && ofJob) return workload && jobWrite(workload, standing, this.#autopilot.isOn);
    // The engine has left this Run alone, as it does one whose ledger it cannot read.
    const isLeftAlone = !standing && !hasEnded(run) && this.#queueOf(run);
    if (isLeftAlone || run.metadata.deletionTimestamp) return undefined;
    return ownWrite(run, workload, standing, this.#context.clock.now());
  }

  async #create(run: Run, standing: Standing): Promise<Wait | undefined> {
    const { api } = this.#context;
    const { workloads, kinds } = this.#kueue;
    const { resource } = workloads;
    const { queue } = standing.quota;
    if (!resource)
      return cannotQueue('KueueMissing', `It names the queue ${queue}, but Kueue is not installed.`);
    if (!workloads.isSynced)
      throw new Error("Holdfast cannot list Kueue's Workloads. The operator's log says why.");
    if (!queueOf(run.metadata)) {
      // Kueue lets the Run's pods through only if it finds the label there.
      const { resourceVersion } = run.metadata;
      const metadata: Metadata = { resourceVersion, labels: { [KUEUE_QUEUE]: queue } };
      await api.patch(RUNS, run.metadata, { metadata }, { type: 'merge' }).catch(ignoreStale);
      return undefined;
    }
    const obstacle = await probeKueue(api, run, queue);
    if (obstacle) return obstacle;
    const { metadata, spec } = buildWorkload(run, standing, this.#autopilot.isOn);
    const { apiVersion, kind } = resource;
    const priority = await priorityOf(api, kinds, run, apiVersion);
    workloads.remember(
      await api.create(resource, { apiVersion, kind, metadata, spec: { ...spec, ...priority } }),
    );
    return undefined;
  }

  async #write({ metadata }: Workload, write: WorkloadWrite): Promise<void> {
    const { api } = this.#context;
    const { workloads } = this.#kueue;
    const { resource } = workloads;
    const { uid, resourceVersion } = metadata;
    if (!resource) return;
    const send = async (): Promise<Workload | undefined> => {
      if (write.type === 'delete') {
        await api.delete(resource, metadata, { preconditions: { uid, resourceVersion } });
        return undefined;
      }
      if ('status' in write) {
        const patch = { metadata: { resourceVersion }, status: write.status };
        return api.patch(resource, metadata, patch, { type: 'merge', subresource: 'status' });
      }
      const finalizers = metadata.finalizers?.filter((name) => name !== KUEUE.finalizer);
      const operations =
        write.type === 'edit'
          ? write.operations
          : [{ op: 'add', path: '/metadata/finalizers', value: finalizers }];
      const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
      return api.patch(resource, metadata, [precondition, ...operations], { type: 'json' });
    };
    const written = await send().catch(ignoreStale);
    if (written && !written.metadata.deletionTimestamp) workloads.remember(written);
  }
}
