/** Finds, creates and edits the Run that a job owns. */
import { controllerOf, type Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS, GROUP, LABELS } from '../../api/names.ts';
import { runRefsOf } from '../../api/ownership.ts';
import { describeProblem, formatPath, type Problem } from '../../api/problems.ts';
import type { Run } from '../../api/run.ts';
import { messageOf } from '../../util/text.ts';
import type { JobFormat, StoredJob } from '../../formats/adopted.ts';
import { valueAt } from '../../util/json.ts';
import type { Translation } from '../../formats/translation.ts';
import type { ObjectRef } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informer.ts';
import { RUNS } from '../../kube/resources.ts';
import type { Workloads } from '../caches/workloads.ts';
import type { Context } from '../context.ts';
import { keepCompanion } from './companions.ts';
import { withInherited } from './inherited.ts';
import type { Notices } from './notices.ts';
import { digest } from '../../util/digest.ts';

/** On a Run: a digest of the job as it was last translated. */
const SOURCE = `${GROUP}/source`;

/** The job cannot be run as it is written. */
export class InvalidJob extends Error {}

const describe = (problems: Problem[]): string => problems.map(describeProblem).join('; ');

/** A Run is edited only when this digest changes, so a release that translates differently leaves it alone. */
function digestOf({ spec, metadata: { labels, annotations } }: StoredJob): string {
  const settings = Object.entries({ ...labels, ...annotations }).filter(
    ([key]) => key.startsWith(`${GROUP}/`) && key !== ANNOTATIONS.adopted && key !== ANNOTATIONS.resumed,
  );
  return digest(16, JSON.stringify([spec, settings]));
}

export class OwnedRuns {
  readonly #context: Context;
  readonly #runs: Informer<Run>;
  readonly #notices: Notices;
  readonly #workloads: Workloads;

  constructor(context: Context, runs: Informer<Run>, notices: Notices, workloads: Workloads) {
    this.#workloads = workloads;
    this.#context = context;
    this.#runs = runs;
    this.#notices = notices;
  }

  cached(job: StoredJob): Run | undefined {
    return runRefsOf(job)
      .map((ref) => this.#runs.store.get(ref))
      .find((run) => run && controllerOf(run)?.uid === job.metadata.uid);
  }

  named(ref: ObjectRef): Run | undefined {
    return this.#runs.store.get(ref);
  }

  /** By consistent reads: the job's Run, or else a name that is free for it. */
  async look(job: StoredJob): Promise<{ run?: Run; freeName?: string }> {
    const refs = runRefsOf(job);
    const found = await Promise.all(refs.map((ref) => this.#context.api.get(RUNS, ref)));
    const run = found.find((one) => one && controllerOf(one)?.uid === job.metadata.uid);
    if (run) this.#runs.remember(run);
    return { run, freeName: refs[found.indexOf(undefined)]?.name };
  }

  async create(format: JobFormat, written: StoredJob, name: string, marks: object = {}): Promise<Run> {
    const job = await withInherited(written, this.#workloads);
    const { run } = await this.#prepare(format, job, name);
    const selector = Object.entries(format.selectorOf?.(job) ?? {}).map(([key, value]) => `${key}=${value}`);
    const metadata = {
      ...run.metadata,
      annotations: {
        ...run.metadata.annotations,
        ...marks,
        [SOURCE]: digestOf(job),
        ...(selector.length > 0 && { [ANNOTATIONS.selector]: selector.join(',') }),
      },
    };
    return this.#keep(this.#context.api.create(RUNS, { ...run, metadata }));
  }

  /** Carries the job's edits over to its Run. One that the Run cannot take is reported, and changes nothing. */
  async follow(format: JobFormat, written: StoredJob, stored: Run): Promise<Run> {
    const job = await withInherited(written, this.#workloads);
    const edited = stored.metadata.annotations?.[SOURCE] !== digestOf(job);
    const run = edited ? await this.#edit(format, job, stored) : stored;
    const { suspendField } = format;
    // If the job has no suspend field, a rule's suspension is copied to the Run's spec, so that resuming clears it.
    const halted =
      run.status?.reason === 'Halted' && run.status.observedGeneration === run.metadata.generation;
    const suspend = suspendField ? valueAt(job, ...suspendField) === true : run.spec.suspend || halted;
    if (suspend === run.spec.suspend) return run;
    if (suspendField && !edited) {
      const message = `spec.suspend was set back, since it follows ${formatPath(suspendField)} of ${job.kind} ${job.metadata.name}. Change that, or use holdfast suspend and holdfast resume.`;
      await this.#notices.warn(run, 'FollowsOwner', message);
    }
    return this.patch(run, { spec: { suspend } });
  }

  patch({ metadata }: Run, changes: { metadata?: object; spec?: object }): Promise<Run> {
    const patch = { ...changes, metadata: { ...changes.metadata, uid: metadata.uid } };
    return this.#keep(this.#context.api.patch(RUNS, metadata, patch, { type: 'merge' }));
  }

  async #edit(format: JobFormat, job: StoredJob, run: Run): Promise<Run> {
    const { metadata, spec: old } = run;
    const annotations = { [SOURCE]: digestOf(job) };
    try {
      const { run: next } = await this.#prepare(format, job, metadata.name);
      const spec = {
        ...next.spec,
        cancel: old.cancel,
        cancelIndexes: old.cancelIndexes,
        ...(!format.suspendField && { suspend: old.suspend }),
      };
      const { [LABELS.protect]: _protect, [LABELS.keepNodes]: _keepNodes, ...labels } = metadata.labels ?? {};
      const patch = [
        // Not the resourceVersion, which every save of a busy Run's status changes.
        { op: 'test', path: '/metadata/generation', value: metadata.generation },
        { op: 'test', path: '/metadata/uid', value: metadata.uid },
        { op: 'add', path: '/metadata/annotations', value: { ...metadata.annotations, ...annotations } },
        { op: 'add', path: '/metadata/labels', value: { ...labels, ...next.metadata.labels } },
        { op: 'replace', path: '/spec', value: spec },
      ];
      return await this.#keep(this.#context.api.patch(RUNS, metadata, patch, { type: 'json' }));
    } catch (error) {
      if (!(error instanceof InvalidJob)) throw error;
      const message = `The job goes on as it was, since this edit cannot be applied while it runs: ${error.message}`;
      await this.#notices.warn(job, 'EditNotApplied', message);
      return this.patch(run, { metadata: { annotations } });
    }
  }

  /** Translates the job, and makes what its pods will need. */
  async #prepare(format: JobFormat, job: StoredJob, run: string): Promise<Translation> {
    const translated = format.translate(job as StoredJob & Manifest, { run });
    if (!translated.ok) throw new InvalidJob(describe(translated.problems));
    if (translated.warnings.length > 0)
      await this.#notices.warn(job, 'NotAllHonoured', describe(translated.warnings));
    for (const { manifest, source } of translated.companions) {
      try {
        await keepCompanion(this.#context.api, manifest);
      } catch (error) {
        const message = `${formatPath(source)}: ${messageOf(error)}`;
        throw hasCode(error, 400, 413, 422) ? new InvalidJob(message) : new Error(message, { cause: error });
      }
    }
    return translated;
  }

  async #keep(write: Promise<Run>): Promise<Run> {
    try {
      const run = await write;
      this.#runs.remember(run);
      return run;
    } catch (error) {
      // A failed test of a JSON patch is a 422 as well, but names no field.
      const invalid =
        hasCode(error, 400, 413) ||
        (hasCode(error, 422) && error.details?.causes?.some(({ field }) => field?.startsWith('spec')));
      throw invalid ? new InvalidJob(messageOf(error)) : error;
    }
  }
}
