/** One pass over a job of another kind: give it a Run, carry its edits over, and write its status back. */
import { isDeepStrictEqual } from 'node:util';
import { JOB, kindNameOf, ownerActingOnFailure } from '../../api/job-kinds.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { isResumed } from '../../api/restores.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { messageOf, truncate } from '../../util/text.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import type { JobFormat, StoredJob } from '../../formats/adopted.ts';
import { valueAt, withoutNulls } from '../../util/json.ts';
import { statusPatch } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Context } from '../context.ts';
import type { Commands } from './commands.ts';
import { type Rivals, tracesOf } from './conflicts.ts';
import type { Notices } from './notices.ts';
import { InvalidJob, type OwnedRuns } from './owned-runs.ts';
import { formerUid, RestoredJobs } from './restored-jobs.ts';
import type { StoppingPods } from './stopping-pods.ts';
import { waitingEvent } from './waiting-event.ts';

const MAX_MESSAGE = 1000;
/** A pod that stops triggers a reconcile of its job, but one on a lost node does not, so this polls. */
const RECHECK_PODS_AFTER = 3000;

export interface Helpers {
  rivals: Rivals;
  runs: OwnedRuns;
  notices: Notices;
  stopping: StoppingPods;
  commands?: Commands;
}

/** The annotation holds the job's UID, so that a copy of the job does not pass for the one that Holdfast ran. */
const isMarked = ({ metadata }: StoredJob): boolean =>
  metadata.annotations?.[ANNOTATIONS.adopted] === metadata.uid;

export class JobReconciler {
  readonly #context: Context;
  readonly #format: JobFormat;
  readonly #helpers: Helpers;
  readonly #restored: RestoredJobs;

  constructor(context: Context, format: JobFormat, helpers: Helpers) {
    this.#context = context;
    this.#format = format;
    this.#helpers = helpers;
    this.#restored = new RestoredJobs(context, format, helpers);
  }

  /** Returns the time at which it wants another pass. */
  async reconcile(job: StoredJob): Promise<number> {
    if (job.metadata.deletionTimestamp) return Infinity;
    const hasRival = formerUid(job) && this.#helpers.rivals.of(this.#format, job);
    const waitsUntil = hasRival ? undefined : await this.#restored.recover(job);
    if (waitsUntil) return waitsUntil;
    const run = this.#helpers.runs.cached(job);
    const endedAt = this.#format.endedAt(job);
    try {
      if (endedAt !== undefined) return await this.#afterEnd(job, run, endedAt);
      return (await (run ? this.#serve(job, run) : this.#take(job))) ?? Infinity;
    } catch (error) {
      // The job has changed or gone, and its watch will say so.
      if (
        !hasCode(error, 404, 409) ||
        error.reason === 'AlreadyExists' ||
        error.details?.name !== job.metadata.name
      )
        throw error;
    }
    return Infinity;
  }

  async #take(cached: StoredJob): Promise<number | void> {
    const { api } = this.#context;
    const { rivals, runs, notices } = this.#helpers;
    const conflict = (why: string, remedy = ''): Promise<void> =>
      notices.warn(
        cached,
        'ControllerConflict',
        `Holdfast leaves this job alone, since ${why}. To run a copy, use holdfast run. ${remedy}`.trimEnd(),
      );
    const rival = rivals.of(this.#format, cached);
    if (rival && !isMarked(cached))
      return conflict(`its own controller, ${rival.name}, is running`, rival.remedy);

    // A stale copy of a job that has finished since must not start it again.
    const job = await api.get<StoredJob>(this.#format.type, cached.metadata);
    if (job?.metadata.resourceVersion !== cached.metadata.resourceVersion) return;
    const { run, freeName } = await runs.look(job);
    if (run) return this.#serve(job, run);
    if (isMarked(job)) {
      const message = 'Its Run was deleted, and with it the record of what had been done.';
      const pods = await this.#helpers.stopping.stopAll(job);
      await this.#fail(job, { reason: 'RunDeleted', message }, pods);
      return this.#recheckAt(pods);
    }
    // A restored status shows that the job has started, but that was Holdfast's doing.
    const traces = !(formerUid(job) && isResumed(job)) && (await tracesOf(api, this.#format, job));
    if (traces) return conflict(traces);
    try {
      if (!freeName) throw new Error('other Runs have the names that its Run could have');
      await runs.create(this.#format, job, freeName);
    } catch (error) {
      if (error instanceof InvalidJob)
        return this.#fail(job, { reason: 'InvalidSpec', message: error.message });
      await notices.warn(job, 'CannotStart', `Holdfast will keep trying: ${messageOf(error)}`);
      // Wrapped, so that `reconcile` does not take a 404 or a 409 for a change to the job.
      throw new Error(messageOf(error), { cause: error });
    }
    await this.#mark(job);
    const owner = this.#format.type === JOB && ownerActingOnFailure(job);
    if (!owner) return;
    const message = `Holdfast replaces this Job's disrupted pods one by one, so its ${kindNameOf(owner)} ${owner.name} never sees them fail. If that must restart its other Jobs too, remove spec.managedBy from its template.`;
    await notices.warn(job, 'OwnerMissesFailures', message);
  }

  async #serve(stored: StoredJob, owned: Run): Promise<number | void> {
    const { rivals, runs, notices, commands } = this.#helpers;
    if (owned.metadata.deletionTimestamp) return;
    const job = await this.#mark(stored);
    let run = hasEnded(owned) ? owned : await runs.follow(this.#format, job, owned);
    run = (await commands?.obey(job, run)) ?? run;
    const rival = rivals.of(this.#format, job);
    if (rival && !hasEnded(run)) {
      // Two writers would overwrite each other without end.
      const message = `Holdfast is running this job, and ${rival.name} has started too. Until that stops, the progress is in the Run ${run.metadata.name}. ${rival.remedy}`;
      return notices.warn(job, 'ControllerConflict', message);
    }
    if (!hasEnded(run) && run.status?.observedGeneration !== run.metadata.generation) return;
    return this.#report(job, run);
  }

  /** Writes the Run's progress to the job's status and Events. */
  async #report(job: StoredJob, run: Run): Promise<number> {
    const { notices, stopping } = this.#helpers;
    const format = this.#format;
    const pods = hasEnded(run) && format.waitsForPods ? await stopping.of(job, run) : 0;
    const now = this.#context.clock.now();
    const saved = await this.#save(job, format.statusOf(job, run, now, pods));
    const passed = format.milestones(job.status).map(({ reason }) => reason);
    for (const milestone of format.milestones(saved.status).filter(({ reason }) => !passed.includes(reason)))
      await notices.tell(job, milestone, `${milestone.reason}.${now.toString(36)}`);
    const { due, nextAt } = waitingEvent(format, run, now);
    if (due) await notices.tell(job, due.announcement, due.id);
    return Math.min(nextAt, this.#recheckAt(pods));
  }

  #recheckAt(stopping: number): number {
    return stopping > 0 ? this.#context.clock.now() + RECHECK_PODS_AFTER : Infinity;
  }

  async #afterEnd(job: StoredJob, run: Run | undefined, endedAt: number): Promise<number> {
    const { api, clock } = this.#context;
    const { runs, notices, commands } = this.#helpers;
    if (!run && !isMarked(job) && !formerUid(job)) {
      await notices.warn(
        job,
        'ControllerConflict',
        'Holdfast leaves this job alone, since another controller has finished it.',
      );
      return Infinity;
    }
    // Someone else has ended the job, and its pods must not outlive that.
    if (run && !hasEnded(run) && !run.spec.cancel) await runs.patch(run, { spec: { cancel: true } });
    else if (run) await commands?.obey(job, run);
    const ttl = this.#format.ttlField && valueAt(job, ...this.#format.ttlField);
    const expiresAt = typeof ttl === 'number' ? endedAt + ttl * 1000 : Infinity;
    if (clock.now() < expiresAt) return expiresAt;
    // Conditional, since the TTL may have been raised since this copy was read.
    const { uid, resourceVersion } = job.metadata;
    await api.delete(this.#format.type, job.metadata, {
      propagationPolicy: 'Background',
      preconditions: { uid, resourceVersion },
    });
    return Infinity;
  }

  async #fail(job: StoredJob, { reason, message }: Obstacle, stopping = 0): Promise<void> {
    await this.#helpers.notices.warn(job, reason, message);
    const why = { reason, message: truncate(message, MAX_MESSAGE) };
    // The status first: a marked job with no Run and no ending would be taken for one whose Run was deleted.
    const failed = await this.#save(
      job,
      this.#format.failedStatus(job, why, this.#context.clock.now(), stopping),
    );
    // The cache will briefly show the job ended but unmarked, which would look like another controller's work.
    this.#helpers.notices.withhold(job, 'ControllerConflict');
    await this.#mark(failed, { uid: job.metadata.uid });
  }

  async #mark(
    job: StoredJob,
    precondition: object = { resourceVersion: job.metadata.resourceVersion },
  ): Promise<StoredJob> {
    if (isMarked(job)) return job;
    const annotations = { [ANNOTATIONS.adopted]: job.metadata.uid, [ANNOTATIONS.resumed]: null };
    const patch = { metadata: { ...precondition, annotations } };
    return this.#context.api.patch(this.#format.type, job.metadata, patch, { type: 'merge' });
  }

  async #save(job: StoredJob, status: unknown): Promise<StoredJob> {
    if (isDeepStrictEqual(withoutNulls(status), withoutNulls(job.status))) return job;
    const patch = statusPatch(job, status);
    return this.#context.api.patch(this.#format.type, job.metadata, patch, {
      type: 'json',
      subresource: 'status',
    });
  }
}
