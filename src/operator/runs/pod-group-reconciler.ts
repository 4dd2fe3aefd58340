import { controllerOf } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import { ownedBy } from '../../engine/run/objects.ts';
import {
  chooseGangScheduler,
  podGroupName,
  podGroupPatch,
  podGroupSpec,
} from '../../engine/run/pod-group.ts';
import type { Actions, GangNeed, GangScheduler, Wait, PodPatch } from '../../engine/run/world.ts';
import { schedulerKeys } from '../../formats/job-marks.ts';
import { isNewer } from '../../kube/store.ts';
import { messageOf } from '../../util/text.ts';
import type { GangSchedulers, PodGroup } from '../caches/gang-schedulers.ts';
import type { Context } from '../context.ts';
import { announce, withJob } from '../events.ts';
import { Prerequisite } from './prerequisite.ts';

/** Keeps one Run's PodGroup for as long as a gang scheduler is to place its pods. */
export class PodGroupReconciler extends Prerequisite {
  readonly #context: Context;
  readonly #schedulers: GangSchedulers;
  /** The last write, which the cache may not show yet. */
  #written?: { content: string; group: PodGroup; seen: boolean };
  #scheduler?: GangScheduler;
  #announced = false;

  constructor(context: Context, schedulers: GangSchedulers) {
    super();
    this.#context = context;
    this.#schedulers = schedulers;
  }

  override patchOf(run: Run, role: Role): PodPatch {
    return this.#scheduler ? podGroupPatch(run, role, this.#scheduler) : {};
  }

  async reconcile(run: Run, { gang: need }: Actions): Promise<void> {
    const scheduler = need && chooseGangScheduler(run, this.#schedulers.installed());
    this.#scheduler = scheduler;
    await this.#removeUnused(run, scheduler);
    if (!need || !scheduler) {
      this.settle();
      this.#written = undefined;
      if (need && run.spec.gang?.podGroup !== false) await this.#announceFallback(run);
      return;
    }
    const { clock } = this.#context;
    if (this.backoff.isWaiting(clock.now())) return;
    try {
      const group = await this.#apply(run, need, scheduler);
      this.settle(scheduler.kind === 'Volcano' ? queued(group) : undefined);
    } catch (error) {
      this.backOff(clock, {
        reason: 'PodGroupRefused',
        message: `The PodGroup cannot be saved: ${messageOf(error)}`,
      });
    }
  }

  async #apply(run: Run, need: GangNeed, scheduler: GangScheduler): Promise<PodGroup> {
    const spec = podGroupSpec(run, need, scheduler);
    const own = ownedBy(run, podGroupName(run));
    const { labels, annotations } = run.spec.gang ?? {};
    const metadata = { ...own, labels: { ...labels, ...own.labels }, annotations };
    const content = JSON.stringify([metadata, spec]);
    const { resource, store } = this.#schedulers.groups[scheduler.kind];
    if (!resource) throw new Error('the cluster no longer serves PodGroups');
    const cached = store?.get(metadata);
    const written = this.#written;
    if (written?.content === content && (cached || !written.seen)) {
      written.seen = cached !== undefined;
      if (!cached || !isNewer(cached.metadata.resourceVersion, written.group.metadata.resourceVersion))
        return written.group;
      // A deposed leader's last write can bring back a size that the gang will never reach again.
      if (cached.spec?.minMember === written.group.spec?.minMember) return cached;
    }
    const manifest = { apiVersion: resource.apiVersion, kind: resource.kind, metadata, spec };
    const group = await this.#context.api.patch(resource, metadata, manifest, { type: 'apply' });
    this.#written = { content, group, seen: false };
    return group;
  }

  /** A PodGroup holds its queue's quota, so it goes when the Run ends or is suspended. */
  async #removeUnused(run: Run, inUse: GangScheduler | undefined): Promise<void> {
    const ref = { namespace: run.metadata.namespace, name: podGroupName(run) };
    for (const [kind, { resource, store }] of Object.entries(this.#schedulers.groups)) {
      const group = kind === inUse?.kind ? undefined : store?.get(ref);
      if (
        resource &&
        group &&
        controllerOf(group)?.uid === run.metadata.uid &&
        !run.metadata.deletionTimestamp
      )
        await this.#context.api.delete(resource, ref);
    }
  }

  async #announceFallback(run: Run): Promise<void> {
    if (this.#announced) return;
    this.#announced = true;
    const message = fallback(run);
    for (const object of withJob(run, controllerOf(run)))
      await announce(this.#context, object, { type: 'Normal', reason: 'NoGangScheduler', message });
  }
}

function fallback({ spec: { gang = {}, deadlines } }: Run): string {
  const asked = { ...gang, queue: gang.queue === 'default' ? undefined : gang.queue };
  const fields = (['queue', 'minResources', 'networkTopology', 'scheduleTimeoutSeconds'] as const).filter(
    (field) => asked[field] !== undefined,
  );
  const unused = [...fields, ...schedulerKeys({ ...gang.labels, ...gang.annotations })];
  return [
    'No gang scheduler is installed for these pods, so they are placed one by one, by the default scheduler unless they name another.',
    ...(gang.minMembers === 1
      ? []
      : [
          `If the gang is not whole ${deadlines.startSeconds} s after its first pod got a node, it lets go and tries again.`,
        ]),
    ...(unused.length > 0 ? [`Not honoured: ${unused.join(', ')}.`] : []),
  ].join(' ');
}

/** Volcano expects no pods before its queue has room, so that no autoscaler buys nodes for them. */
function queued({ metadata, spec, status }: PodGroup): Wait | undefined {
  if (status?.phase && status.phase !== 'Pending') return undefined;
  const why = status?.conditions?.at(-1)?.message;
  return {
    reason: 'Queued',
    message: `Volcano has not admitted the PodGroup ${metadata.name} from the queue ${spec?.queue}${why ? `: ${why}` : '.'}`,
  };
}
