import { isRestored } from '../../api/restores.ts';
import type { Run } from '../../api/run.ts';
import type { Decision } from '../../engine/run/world.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { type Context, queueOf } from '../context.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { PodCache } from '../caches/pod-cache.ts';
import type { Recorder } from '../incidents/recorder.ts';
import { BadNodeReports } from '../monitoring/bad-node-reports.ts';
import { NamespaceMetrics } from '../monitoring/namespace-metrics.ts';
import { Recoveries } from '../monitoring/recoveries.ts';
import { RunEvents } from '../monitoring/run-events.ts';
import { RunMetrics } from '../monitoring/run-metrics.ts';
import { lanesOf } from '../progress/progress-watcher.ts';
import { CleanEndings } from './clean-endings.ts';
import { OriginRecorder } from './origin-recorder.ts';
import { RunCaches } from './run-caches.ts';
import { RunReconciler, type Sources } from './run-reconciler.ts';

const WORKERS = 32;
/** Changes that no work waits on are gathered for this long into one pass. */
const ROUTINE_DELAY = 50;
const SUCCESS_DELAY = 20;

/** Keeps a reconciler for each Run that needs one, and runs them from one work queue. */
export class RunController {
  readonly cleanEndings: CleanEndings;
  readonly #context: Context;
  readonly #sources: Sources;
  readonly #queue: WorkQueue;
  readonly #reconcilers = new Map<string, RunReconciler>();
  readonly #origins: OriginRecorder;
  readonly #events: RunEvents;
  readonly #metrics: RunMetrics;
  readonly #namespaces: NamespaceMetrics;
  readonly #badNodes: BadNodeReports;
  readonly #recoveries: Recoveries;
  #state: 'new' | 'started' | 'stopped' = 'new';

  constructor(context: Context, clusterState: ClusterState, recorder: Recorder) {
    this.#context = context;
    this.#queue = queueOf(context, 'run', WORKERS, (key) => this.#handle(key));
    const caches = new RunCaches(context, clusterState, {
      urgent: (key) => this.#queue.add(key),
      succeeded: (key) => this.#queue.addAfter(key, SUCCESS_DELAY),
      routine: (key) => this.#queue.addAfter(key, ROUTINE_DELAY),
      podLeft: (key, pod) => this.#reconcilers.get(key)?.podLeft(pod),
    });
    const runs = caches.runs.store.all;
    this.cleanEndings = new CleanEndings(context.clock);
    this.#events = new RunEvents(context, runs);
    this.#sources = {
      caches,
      clusterState,
      recorder,
      events: this.#events,
      logLanes: lanesOf(context),
      onSaved: this.#report.bind(this),
    };
    const ledRuns = (): Run[] | undefined => (this.#state === 'started' ? [...runs.values()] : undefined);
    this.#metrics = new RunMetrics(context, ledRuns);
    this.#namespaces = new NamespaceMetrics(context, ledRuns);
    this.#badNodes = new BadNodeReports(context, clusterState.nodes.all, ledRuns);
    this.#origins = new OriginRecorder(context, caches.runs);
    this.#recoveries = new Recoveries(context);
    caches.pods.changes.add(({ object }) => this.#recoveries.seen(object));
  }

  get informer(): RunCaches['runs'] {
    return this.#sources.caches.runs;
  }

  /** How many requests to create a Run's pods have had no answer yet. */
  readonly creating = (key: string): number => this.#reconcilers.get(key)?.creating ?? 0;

  get pods(): PodCache {
    return this.#sources.caches.pods;
  }

  /** The cluster's state must have synced, or every pod would look lost. */
  async start(): Promise<void> {
    await this.#sources.caches.start();
    if (this.#state === 'new') this.#state = 'started';
    this.#queue.start();
    this.#events.start();
    this.#badNodes.queue.start();
  }

  async stop(): Promise<void> {
    this.#state = 'stopped';
    this.#sources.caches.stop();
    const { asked, unasked, checkpoints } = this.#sources.logLanes;
    await Promise.all(
      [this.#queue, this.#events, this.#badNodes.queue, asked, unasked, checkpoints].map((part) =>
        part.stop(),
      ),
    );
    await Promise.all([...this.#reconcilers.values()].map((reconciler) => reconciler.stop()));
  }

  async #handle(key: string): Promise<void> {
    const old = this.#reconcilers.get(key);
    if (old && old.uid !== this.#sources.caches.runs.store.all.get(key)?.metadata.uid)
      await this.#drop(key, old);
    const reconciler =
      this.#reconcilers.get(key) ??
      new RunReconciler(key, this.#context, this.#sources, () => this.#queue.addAfter(key, ROUTINE_DELAY));
    this.#reconcilers.set(key, reconciler);

    const rest = reconciler.restUntil - this.#context.clock.now();
    if (rest > 0) return this.#queue.addAfter(key, rest);
    // Pods that were restored with a Run must go before it starts its own. A new Run's first pods need not wait.
    await this.#markOrigin(key, isRestored);
    const wakeAt = await reconciler.reconcile();
    await this.#markOrigin(key, (run) => !isRestored(run));
    if (wakeAt < Infinity) this.#queue.addAfter(key, wakeAt - this.#context.clock.now());
    else if (reconciler.isIdle) await this.#drop(key, reconciler);
  }

  async #markOrigin(key: string, applies: (run: Run) => boolean): Promise<void> {
    const run = this.#sources.caches.runs.store.all.get(key);
    const retryAt = run && applies(run) ? await this.#origins.mark(run) : Infinity;
    if (retryAt < Infinity) this.#queue.addAfter(key, retryAt - this.#context.clock.now());
  }

  #report(run: Run, decision: Decision): void {
    if (!decision.status) return;
    this.#events.saved(run, decision.status);
    this.#metrics.saved(run.status, decision.status);
    this.#namespaces.saved(run, decision.status);
    this.#badNodes.saved(decision.status);
    this.cleanEndings.saved(run, decision);
    this.#recoveries.saved(run, decision);
  }

  async #drop(key: string, reconciler: RunReconciler): Promise<void> {
    if (reconciler.uid) this.#recoveries.forget(reconciler.uid);
    await reconciler.stop();
    this.#reconcilers.delete(key);
  }
}
