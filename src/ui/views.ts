/** The page's three views, read from a cluster. */
import type { Incident } from '../api/incident.ts';
import type { InputLists } from '../api/inputs.ts';
import type { KubeObject } from '../api/kubernetes.ts';
import type { Run } from '../api/run.ts';
import type { Note, Verdict } from '../api/verdict.ts';
import { coverageNote, coverageOf } from '../engine/totals/coverage.ts';
import type { Day } from '../engine/totals/day.ts';
import { readTotals } from '../operator/totals/read.ts';
import { type Api, listAll, type Resource } from '../kube/api.ts';
import type { Clock } from '../util/clock.ts';
import { type ApiError, hasCode } from '../kube/errors.ts';
import { readInputs } from '../kube/inputs.ts';
import { INCIDENTS, PODS } from '../kube/resources.ts';
import type { Collector } from '../verdict/collector.ts';
import { buildReport } from '../verdict/report.ts';
import type { Target } from '../verdict/target.ts';
import { fleetOf, selected, startOf, teamLabelOf } from './model/fleet.ts';
import { keyOfJob, LISTED_KINDS, listJobs, lossesIn } from './model/job-list.ts';
import { drawingOf } from './model/picture.ts';
import { PictureCollector } from './model/picture-collector.ts';
import type { Drawing, Fleet, FleetPeriod, JobList, Selection } from './model/shapes.ts';

export interface ViewOptions {
  api: Api;
  clock: Clock;
  /** Default: all of them. */
  namespace?: string;
  /** How `holdfast why` gathers its evidence. Returns notes on what it could not read. */
  gather(api: Api, target: Target, collector: Collector): Promise<Note[]>;
}

interface CachedJob {
  drawing: Drawing;
  /** They never change, so they are read once for each Run. */
  inputs?: { uid: string; lists: InputLists };
  /** The verdicts on pods that were seen ended, for when those pods are gone. */
  endings: Verdict[];
}

type Listing<T> = { items: T[]; refusal?: ApiError };

const JOBS_CACHED = 8;

export class Views {
  readonly #options: ViewOptions;
  readonly #mirror: Api;
  readonly #recalled = new Map<string, CachedJob>();

  /** `mirror` answers what is worth a watch. */
  constructor(options: ViewOptions, mirror = options.api) {
    this.#options = options;
    this.#mirror = mirror;
  }

  /** Throws if the user may read no kind of job, and no Incidents. */
  async jobs(selection?: Selection): Promise<JobList> {
    const [incidents, pending, ...kinds] = await Promise.all([
      this.#list(INCIDENTS),
      this.#list(PODS, 'status.phase=Pending'),
      ...LISTED_KINDS.map(async (kind) => ({
        ...kind,
        ...(await this.#list(kind)),
      })),
    ]);
    // The API server answers 403 even for kinds that it does not serve, so only a refusal of Jobs is reported.
    const refusal = kinds.find(({ apiVersion }) => apiVersion === 'batch/v1')?.refusal;
    if (refusal && [incidents, ...kinds].every((listing) => listing.refusal)) throw refusal;
    const readKinds = new Set(kinds.filter((kind) => !kind.refusal).map(({ kind }) => kind));
    const jobs = kinds.flatMap(({ items }) => items);
    const now = this.#options.clock.now();
    let losses = lossesIn(incidents.items);
    if (selection)
      losses = selected(losses, selection, teamLabelOf((await this.#days(startOf('week', now))).days), now);
    const isSelection = selection !== undefined;
    return {
      namespace: this.#options.namespace,
      jobs: listJobs({ jobs, readKinds, losses, pendingPods: pending.items, isSelection, now }),
      gaps: [...(refusal ? [`Jobs are left out: ${refusal.message}`] : []), ...gapsOf(incidents)],
    };
  }

  async fleet(period: FleetPeriod): Promise<Fleet> {
    const { namespace, clock } = this.#options;
    const until = clock.now();
    const from = startOf(period, until);
    const [incidents, { days, gap }] = await Promise.all([this.#list(INCIDENTS), this.#days(from)]);
    const fleet = fleetOf({ days, losses: lossesIn(incidents.items), namespace }, from);
    const partly = days && coverageNote(coverageOf(days, { from, until }, namespace));
    return {
      ...fleet,
      gaps: [...[gap, partly].filter((words) => words !== undefined), ...gapsOf(incidents)],
    };
  }

  async job(target: Target): Promise<Drawing> {
    const { clock } = this.#options;
    const key = keyOfJob(target);
    const collector = new PictureCollector(target);
    const inputNotes = await this.#options.gather(this.#mirror, target, collector);
    const inputs = await this.#inputsOf(collector, this.#recalled.get(key)?.inputs);
    if (inputs) collector.inputs = inputs.lists;
    const recalled = stillUseful(this.#recalled.get(key)?.endings ?? [], collector);
    for (const verdict of recalled) collector.addVerdict(verdict);
    const { verdicts, notes } = buildReport(collector, { now: clock.now(), isLive: true });
    const drawing = drawingOf(collector, { verdicts, notes: [...notes, ...inputNotes] });
    const seen = verdicts.filter(
      ({ cause, waiting, uid = '' }) => cause !== 'NotEnded' && !waiting && collector.pods.has(uid),
    );
    this.#recalled.delete(key);
    this.#recalled.set(key, { drawing, inputs, endings: [...recalled, ...seen] });
    for (const old of [...this.#recalled.keys()].slice(0, -JOBS_CACHED)) this.#recalled.delete(old);
    return drawing;
  }

  async verdict(target: Target, attempt: string): Promise<Verdict | undefined> {
    const { verdicts } = this.#recalled.get(keyOfJob(target))?.drawing ?? (await this.job(target));
    return Object.hasOwn(verdicts, attempt) ? verdicts[attempt] : undefined;
  }

  async #days(from: number): Promise<{ days?: Day[]; gap?: string }> {
    const without = 'so these figures come from the Incidents on record, and have no goodput.';
    try {
      const days = await readTotals(this.#mirror, { from });
      return days.length > 0
        ? { days }
        : { gap: `No operator has kept daily totals in this period, ${without}` };
    } catch (error) {
      if (!hasCode(error, 403, 404)) throw error;
      return { gap: `The cluster has no daily totals that you may read, ${without}` };
    }
  }

  /** If they cannot be read, the rows that have a verdict still get their inputs from it. */
  async #inputsOf(collector: PictureCollector, known: CachedJob['inputs']): Promise<CachedJob['inputs']> {
    const { object } = [...collector.workloads.values()].find((job) => job.object.kind === 'Run') ?? {};
    if (!object || known?.uid === object.metadata.uid) return object && known;
    const { uid } = object.metadata;
    return readInputs(this.#options.api, collector.whole(object) as unknown as Run).then(
      (lists) => ({ uid, lists }),
      () => undefined,
    );
  }

  async #list<T extends KubeObject>(resource: Resource<T>, fieldSelector?: string): Promise<Listing<T>> {
    const { namespace } = this.#options;
    try {
      return { items: await listAll(this.#mirror, resource, { namespace, fieldSelector }) };
    } catch (error) {
      if (hasCode(error, 403, 404)) return { items: [], refusal: error };
      throw error;
    }
  }
}

function gapsOf({ refusal }: Listing<Incident>): string[] {
  if (!refusal) return [];
  return refusal.code === 404
    ? ['Holdfast is not installed here, so no endings are on record. A job still shows what the cluster has.']
    : [`Endings are not counted, since Incidents cannot be read: ${refusal.message}`];
}

/** Drops cached verdicts of pods that still exist or now have an Incident, and of an earlier job of the same name. */
function stillUseful(endings: readonly Verdict[], { pods, storedVerdicts, workloads }: Collector): Verdict[] {
  const stored = new Set(storedVerdicts.map(({ uid }) => uid));
  const isOfThisJob = ({ owners }: Verdict): boolean =>
    workloads.size === 0 || owners.some(({ uid = '' }) => workloads.has(uid));
  return endings.filter(
    (ending) => !pods.has(ending.uid ?? '') && !stored.has(ending.uid) && isOfThisJob(ending),
  );
}
