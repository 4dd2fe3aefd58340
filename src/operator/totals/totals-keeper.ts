/** Keeps the daily totals while this operator leads. No job waits for it, and none is harmed if it fails. */
import { DEFAULT_REPORT_DAYS, type Watch } from '../../api/daily-total.ts';
import { isBatchPod } from '../../api/job-kinds.ts';
import { isFinished, type Pod } from '../../api/kubernetes.ts';
import {
  type AccountedIncident,
  incidentLosses,
  spanOfIncident,
} from '../../engine/totals/incident-losses.ts';
import { countedUntil, covers, SETTLE_TIME, type Term } from '../../engine/totals/next-day.ts';
import { isRunPod } from '../../engine/protection/desired.ts';
import { pages } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { PODS } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import { sleep } from '../../util/clock.ts';
import { firstTimeWithin } from '../../util/recent.ts';
import { messageOf } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { exitTime } from '../../verdict/account/pod-time.ts';
import { trimPod } from '../../verdict/trim.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { PodCache } from '../caches/pod-cache.ts';
import type { Context } from '../context.ts';
import type { Filer } from '../incidents/filing.ts';
import type { IncidentStore } from '../incidents/incident-store.ts';
import type { Recorder } from '../incidents/recorder.ts';
import type { OperatorOptions } from '../options.ts';
import { DayStore } from './day-store.ts';
import { HoldMeter } from './hold-meter.ts';
import { PodMeter } from './pod-meter.ts';

const LOOK_INTERVAL = 5000;
/** Every save is a new revision in etcd, so a larger day is saved less often. */
const BYTES_PER_MILLISECOND = 5;
const LONGEST_SAVE_INTERVAL = 60_000;
/** A leader that stops must hand over promptly. */
const LAST_SAVE_WAIT = 2000;
/** The most Incidents that are remembered until they have settled. */
const MAX_UNSETTLED = 50_000;

export interface Sources {
  clusterState: ClusterState;
  incidents: IncidentStore;
  recorder: Recorder;
  filer: Filer;
  pods: PodCache[];
}

export class TotalsKeeper {
  readonly #context: Context;
  readonly #sources: Sources;
  readonly #observeOnly: boolean | undefined;
  readonly #keptDays: number;
  readonly #store: DayStore;
  readonly #pods: PodMeter;
  readonly #holds: HoldMeter;
  /** By name. They stay when the Incident is deleted, as with its namespace. */
  readonly #incidents = new Map<string, AccountedIncident>();
  readonly #stopping = new AbortController();
  #term?: Term;
  #life?: Promise<void>;
  /** The watches stop with it, so nothing is known of any later time. */
  #stoppedAt = Infinity;

  constructor(context: Context, sources: Sources, options: OperatorOptions) {
    const { clusterState, filer, pods } = sources;
    this.#context = context;
    this.#sources = sources;
    this.#observeOnly = options.observeOnly || undefined;
    this.#keptDays = options.reportDays ?? DEFAULT_REPORT_DAYS;
    this.#store = new DayStore(context, this.#keptDays);
    this.#pods = new PodMeter(context.clock, clusterState, filer);
    this.#holds = new HoldMeter(context, clusterState, pods, filer);
  }

  /** Call it before the controllers start, since they release the pods that ended while nobody led. */
  watch(): void {
    if (this.#keptDays === 0) return;
    const { clock, namespaces } = this.#context;
    const { pods, incidents, recorder, filer } = this.#sources;
    const labels = filer.keptLabels;
    this.#term = {
      namespaces: namespaces?.toSorted(),
      observeOnly: this.#observeOnly,
      from: clock.now(),
      labels,
    };
    for (const { store, changes } of pods) {
      for (const object of store.all.values()) this.#see({ type: 'added', object });
      changes.add((change) => this.#see(change));
    }
    for (const incident of incidents.all) this.#take(incident);
    incidents.changes.add(({ object }) => this.#take(object, clock.now() + 1));
    recorder.judged.add((verdict) => this.#pods.end(verdict, clock.now() + 1));
  }

  /** The caches must be filled. */
  start(): void {
    if (this.#term && !this.#stopping.signal.aborted) this.#life = this.#live(this.#term);
  }

  async stop(): Promise<void> {
    this.#stoppedAt = Math.min(this.#stoppedAt, this.#context.clock.now());
    this.#stopping.abort();
    const waiting = new AbortController();
    if (this.#life)
      await Promise.race([this.#life, sleep(this.#context.clock, LAST_SAVE_WAIT, waiting.signal)]);
    waiting.abort();
  }

  #see(change: Change<Pod>): void {
    const { type, object: pod } = change;
    if (!isBatchPod(pod) || (type !== 'added' && isFinished(change.previous))) return;
    // A pod that is first seen in a list may have been there for long.
    const isListed =
      type === 'added' && (parseTime(pod.metadata.creationTimestamp) ?? 0) <= (this.#term?.from ?? 0);
    this.#pods.see(change, isListed || (type === 'added' && isFinished(pod)));
  }

  /** Without `knownAt`, an earlier leader learnt of it. */
  #take(incident: AccountedIncident, knownAt = parseTime(incident.metadata.creationTimestamp)): void {
    if (this.#incidents.size < MAX_UNSETTLED) this.#incidents.set(incident.metadata.name, incident);
    if (knownAt && incident.spec.exitCode === undefined) this.#pods.end(incident.spec, knownAt);
  }

  async #live(term: Term): Promise<void> {
    const { clock, log } = this.#context;
    const { signal } = this.#stopping;
    const isNew = firstTimeWithin(clock, 3_600_000);
    let [isCaughtUp, saveAt] = [false, 0];
    for (let isLast = false; !isLast; await sleep(clock, LOOK_INTERVAL, signal)) {
      isLast = signal.aborted;
      try {
        if (!isCaughtUp) await this.#catchUp(await this.#store.load(), term);
        isCaughtUp = true;
        if (!this.#observeOnly && !isLast) await this.#holds.look();
        if (isLast || clock.now() >= saveAt) saveAt = await this.#save(term, isLast);
      } catch (error) {
        const isRoutine = isLast || hasCode(error, 409) || !isNew(messageOf(error));
        log[isRoutine ? 'debug' : 'warn'](
          { error: messageOf(error) },
          'cannot save the daily totals; trying again',
        );
      }
    }
  }

  /** Finds the pods that ended after the last leader's last save. Those that ended badly have Incidents. */
  async #catchUp(watches: Watch[], term: Term): Promise<void> {
    const selection = { fieldSelector: 'status.phase=Succeeded' };
    for await (const { items } of watches.length > 0 ? pages(this.#context.api, PODS, selection) : []) {
      for (const pod of items) {
        const { namespace = '' } = pod.metadata;
        const counted = countedUntil(watches, namespace, isRunPod(pod));
        const isMissed = covers(term, namespace) && counted > 0 && (exitTime({ pod }) ?? 0) > counted;
        if (isMissed) this.#see({ type: 'added', object: trimPod(pod) });
      }
    }
    for (const [uid, incident] of this.#incidents) {
      const span = spanOfIncident(incident);
      if (span) this.#pods.recall(uid, span);
    }
  }

  /** Gives the time of the next save. */
  async #save(term: Term, isLast: boolean): Promise<number> {
    const now = Math.min(this.#stoppedAt, this.#context.clock.now());
    const spans = [...this.#pods.spans(), ...this.#holds.spans()];
    const losses = incidentLosses([...this.#incidents.values()]);
    const bytes = await this.#store.save({ term, spans, losses, now }, isLast);
    for (const meter of [this.#pods, this.#holds]) meter.saved(now);
    // A settled one is kept for a while, as it may be the first cause of a later one.
    for (const [name, { metadata }] of this.#incidents)
      if ((parseTime(metadata.creationTimestamp) ?? 0) < now - 2 * SETTLE_TIME) this.#incidents.delete(name);
    return now + Math.min(LONGEST_SAVE_INTERVAL, bytes / BYTES_PER_MILLISECOND);
  }
}
