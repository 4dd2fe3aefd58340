/** One Run's loop: read the caches, decide, save, and only then act. */
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import type { Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { isAdopted } from '../../api/ownership.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { skipsName } from '../../engine/run/claims.ts';
import { actionsBeforeSave, decide } from '../../engine/run/decide.ts';
import { buildPod } from '../../engine/run/objects.ts';
import type { Actions, Decision, Wait, Retirement, Start, World } from '../../engine/run/world.ts';
import { refOf, statusPatch } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { PODS, RUNS } from '../../kube/resources.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { Context } from '../context.ts';
import type { Recorder } from '../incidents/recorder.ts';
import type { RunEvents } from '../monitoring/run-events.ts';
import { CheckpointWatcher } from '../progress/checkpoint-watcher.ts';
import { type Lanes, ProgressWatcher } from '../progress/progress-watcher.ts';
import { InputsReader } from './inputs-reader.ts';
import { labelBarredNodes } from './node-labeller.ts';
import { PodGroupReconciler } from './pod-group-reconciler.ts';
import { PodRetirer } from './pod-retirer.ts';
import { PodStarter } from './pod-starter.ts';
import { Prerequisite } from './prerequisite.ts';
import type { RunCaches } from './run-caches.ts';
import { RunEndings } from './run-endings.ts';
import { RunPods } from './run-pods.ts';
import { SavePacer } from './save-pacer.ts';
import { ServiceReconciler } from './service-reconciler.ts';
import { surroundingsOf } from './surroundings.ts';
import { reportUnsavedStatus } from './unsaved-status.ts';
import { WorkloadReconciler } from './workload-reconciler.ts';

const PODS_PER_MILLISECOND_OF_REST = 150;
/** A mass node loss can put thousands of a Run's pods in doubt. */
const FRESH_READS_AT_ONCE = 8;

export interface Sources {
  caches: RunCaches;
  clusterState: ClusterState;
  recorder: Recorder;
  events: RunEvents;
  logLanes: Lanes;
  /** Hears of each decision that has been saved, with the Run as it was before. */
  onSaved: (run: Run, decision: Decision) => void;
}

/** Nothing that it holds is needed for correctness: a new one picks up from the cluster alone. */
export class RunReconciler {
  /** Of the Run that this reconciler is for. A later Run of the same name gets another. */
  readonly uid: string | undefined;
  /** A pass costs time for each pod. A large Run rests between passes, which leaves room for its writes and for other Runs. */
  restUntil = 0;
  readonly #key: string;
  readonly #context: Context;
  readonly #sources: Sources;
  readonly #wake: () => void;
  readonly #starter: PodStarter;
  readonly #retirer: PodRetirer;
  readonly #prerequisites: Prerequisite[];
  readonly #workload: WorkloadReconciler;
  readonly #endings: RunEndings;
  readonly #pacer = new SavePacer();
  readonly #pods: RunPods;
  readonly #progress: ProgressWatcher;
  readonly #checkpoints: CheckpointWatcher;
  /** Attempts whose pod names are taken. They stay here until a saved decision has skipped them. */
  #takenNames: Start[] = [];
  #mustReread = false;
  #podsDeleted = false;

  constructor(key: string, context: Context, sources: Sources, wake: () => void) {
    const { caches, clusterState } = sources;
    this.uid = caches.runs.store.get(refOf(key))?.metadata.uid;
    this.#key = key;
    this.#context = context;
    this.#sources = sources;
    this.#wake = wake;
    this.#pods = new RunPods(key, context, caches);
    this.#progress = new ProgressWatcher(context, sources.logLanes, clusterState.nodes.all, wake);
    const inputs = new InputsReader(context);
    this.#checkpoints = new CheckpointWatcher(
      context,
      sources.logLanes.checkpoints,
      clusterState.checkpoints,
    );
    this.#workload = new WorkloadReconciler(context, caches.kueue, clusterState.autopilot);
    this.#prerequisites = [
      this.#workload,
      inputs,
      new ServiceReconciler(context, caches),
      new PodGroupReconciler(context, caches.gangs),
    ];
    this.#endings = new RunEndings(context, sources.recorder);
    this.#starter = new PodStarter(context, {
      changed: wake,
      podOf: (run, start) =>
        buildPod(
          run,
          { ...start, inputs: inputs.lists, logFallback: context.logFallback },
          this.#prerequisites.map((each) => each.patchOf(run, start.role)),
        ),
      exists: (pod, found) => this.#podExists(pod, found),
      leaving: (pod) => {
        this.#pods.claimer.noteLeaving(pod);
        wake();
      },
      skips: (run, start, holder) => this.#skips(run, start, holder),
    });
    this.#retirer = new PodRetirer(context, {
      changed: wake,
      annotateStalled: (pod) => this.#progress.annotate(pod),
      stopped: ({ pod, release }) => {
        const run = this.#run();
        // Clearing away a lost pod is not the job's doing, and verdicts would read the Event as if it were.
        if (run && (!release || hasEnded(run))) sources.events.podChanged(run, 'deleted', pod);
      },
      nodeExists: (name) => clusterState.nodes.refresh(name),
      mayGo: (pod) => Promise.all([this.#endings.recorded(pod), this.#starter.creationOf(pod)]),
      released: (pod) => {
        this.#endings.forget(pod);
        if (this.#pods.forget(pod)) wake();
      },
    });
  }

  /** Whether it can be dropped, and made again if the Run ever changes. */
  get isIdle(): boolean {
    const run = this.#run();
    if (!this.#pods.isEmpty || this.creating > 0) return false;
    return !run || (hasEnded(run) && !this.#podsDeleted);
  }

  get creating(): number {
    return this.#starter.starting.length;
  }

  podLeft(pod: Pod): void {
    if (!this.#retirer.isReleasing(pod)) this.#pods.leftWatch(pod);
  }

  async stop(): Promise<void> {
    this.#progress.stop();
    this.#checkpoints.stop();
    await Promise.all([this.#starter.stop(), this.#retirer.stop()]);
  }

  /** Returns the time of the next pass, or Infinity. */
  async reconcile(): Promise<number> {
    // What has not been sent yet was planned for an earlier state.
    this.#starter.hold();
    if (this.#mustReread && !(await this.#rereadRun())) return Infinity;
    const known = this.#run();
    if (known) await this.#pods.claim(known);
    await this.#workload.releaseAbandoned(this.#key, this.#sources.caches.runs.store.all.get(this.#key));
    // If this reconciler's Run has just gone, the next reconciler sees to its pods.
    const strays = known || this.uid === undefined ? await this.#pods.strays(known) : [];
    if (known && isAdopted(known) && !hasEnded(known))
      await this.#sources.clusterState.workloads.resolve(known);
    const decided = await this.#decideOnFreshReads();
    if (!decided) {
      await this.#retire(undefined, strays);
      return Infinity;
    }
    const { run, world, decision } = decided;
    this.#progress.follow(run, decision.watched);
    this.restUntil = this.#context.clock.now() + Math.floor(world.pods.length / PODS_PER_MILLISECOND_OF_REST);
    const saveAt = this.#pacer.dueAt(decision.change);
    const saving = saveAt <= world.now;
    const current = saving ? await this.#save(run, decision) : run;
    if (!current) return world.now;
    if (saving || decision.change === 'none')
      this.#takenNames = this.#takenNames.filter((start) => !world.takenNames?.includes(start));
    await this.#act(current, saving ? decision.actions : actionsBeforeSave(run, decision, world), strays);
    return Math.min(
      decision.wakeAt ?? Infinity,
      saving ? Infinity : saveAt,
      ...this.#prerequisites.map(({ backoff }) => backoff.retryAt),
      this.#pods.claimer.backoff.retryAt,
    );
  }

  #run(): Run | undefined {
    const run = this.#sources.caches.runs.store.all.get(this.#key);
    return run?.metadata.uid === this.uid ? run : undefined;
  }

  #podExists(pod: Pod, found: boolean): void {
    // Someone else made it, so the Run may have moved on too.
    this.#mustReread ||= found;
    this.#pods.remember(pod);
    const run = this.#run();
    if (run && !found) this.#sources.events.podChanged(run, 'created', pod);
    this.#wake();
  }

  #skips(run: Run, start: Start, holder: Pod): boolean {
    const world = { now: this.#context.clock.now(), nodes: this.#sources.clusterState.nodes.all };
    if (!skipsName(run, start, holder, world)) return false;
    this.#takenNames = [...this.#takenNames, start];
    this.#wake();
    return true;
  }

  /** False if the Run is gone, which its watch will report. */
  async #rereadRun(): Promise<boolean> {
    const run = await this.#context.api.get(RUNS, refOf(this.#key));
    if (run) this.#sources.caches.runs.remember(run);
    this.#mustReread = !run && this.#run() !== undefined;
    return !this.#mustReread;
  }

  #obstacles(): Wait[] {
    return this.#prerequisites.flatMap(({ obstacle }) => obstacle ?? []);
  }

  #world(): World {
    const run = this.#run();
    return {
      ...surroundingsOf(run, this.#sources, this.#workload),
      now: this.#context.clock.now(),
      pods: run ? this.#pods.countedBy(run) : [],
      vanished: this.#pods.vanished,
      takenNames: this.#takenNames,
      starting: this.#starter.starting,
      refusals: [...this.#obstacles(), ...this.#starter.refusals],
      withdrawal: this.#prerequisites.find(({ stopsPods }) => stopsPods)?.obstacle,
      cleanupRefusal: this.#retirer.refusal,
      logs: this.#progress.findings,
    };
  }

  /** Pods and nodes come on separate watches, which may disagree, so both are read afresh before a pod is lost. */
  async #decideOnFreshReads(): Promise<{ run: Run; world: World; decision: Decision } | undefined> {
    const { caches, clusterState } = this.#sources;
    const checked = new Set<string>();
    for (let run = this.#run(); run; run = this.#run()) {
      const world = this.#world();
      this.#checkpoints.follow(run, world);
      const decision = decide(run, world);
      const doubted = [...decision.lost, ...(decision.stalled ?? [])].filter(
        ({ metadata }) => !checked.has(metadata.uid),
      );
      const reread = decision.outdated && !checked.has(run.metadata.uid);
      if (doubted.length === 0 && !reread) {
        // A checkpoint in an ended pod's last lines lessens its loss.
        const reading = this.#checkpoints.readLastLines(decision.endings);
        if (!reading) return { run, world, decision };
        await reading;
        continue;
      }

      if (reread && !(await this.#rereadRun())) return undefined;
      if (reread) checked.add(run.metadata.uid);
      const nodes = new Set(doubted.flatMap(({ spec }) => spec.nodeName ?? []));
      const reads = [
        ...[...nodes].map((name) => () => clusterState.nodes.refresh(name)),
        ...doubted.map(({ metadata }) => async () => {
          const pod = await this.#context.api.get(PODS, metadata);
          if (pod?.metadata.uid === metadata.uid) caches.pods.informer.remember(pod);
          checked.add(metadata.uid);
        }),
      ];
      await pMap(reads, (read): Promise<unknown> => read(), { concurrency: FRESH_READS_AT_ONCE });
    }
    return undefined;
  }

  /** Undefined if the Run has changed meanwhile. That costs nothing: the next pass counts the same endings. */
  async #save(run: Run, decision: Decision): Promise<Run | undefined> {
    const { status, endings } = decision;
    const { api, clock, log } = this.#context;
    const patch = statusPatch(run, status);
    let saved: Run;
    try {
      saved = await api.patch(RUNS, run.metadata, patch, { type: 'json', subresource: 'status' });
      this.#pacer.saved(JSON.stringify(saved).length, clock.now());
      this.#sources.caches.runs.remember(saved);
    } catch (error) {
      // After a timeout the write may have happened, so the cache cannot be trusted either way.
      this.#mustReread = true;
      if (hasCode(error, 404, 409)) return undefined;
      await reportUnsavedStatus(this.#context, run, error);
      throw error;
    }
    if (endings.length > 0) this.#starter.retryNow();
    this.#endings.counted(run, decision);
    this.#sources.onSaved(run, decision);
    if (status?.phase !== run.status?.phase)
      log.info({ run: this.#key, phase: status?.phase, reason: status?.reason }, 'phase changed');
    return saved;
  }

  #retire(run: Run | undefined, retirements: Retirement[]): Promise<void> {
    const unrecorded = retirements.flatMap(({ pod, release }) =>
      release && !this.#retirer.isReleasing(pod) ? pod : [],
    );
    this.#endings.review(run, unrecorded, () => this.#world());
    return this.#retirer.submit(retirements);
  }

  async #act(run: Run, actions: Actions, strays: Retirement[]): Promise<void> {
    const { api } = this.#context;
    const { namespace, uid } = run.metadata;
    await this.#retire(run, [...actions.retirements, ...strays]);
    const before = this.#obstacles();
    for (const prerequisite of this.#prerequisites) await prerequisite.reconcile(run, actions);
    const isCurrent = await labelBarredNodes(this.#sources.clusterState, actions.starts);
    if (!isCurrent || !isDeepStrictEqual(this.#obstacles(), before)) this.#wake();
    this.#starter.submit(
      run,
      !isCurrent || this.#obstacles().length > 0 || !this.#run() ? [] : actions.starts,
    );

    if (actions.deletePods && actions.retirements.length === 0 && !this.#podsDeleted) {
      const fieldSelector = actions.deletePods === 'Succeeded' ? 'status.phase=Succeeded' : undefined;
      await api.deleteAll(PODS, { namespace, labelSelector: `${LABELS.runUid}=${uid}`, fieldSelector });
      this.#podsDeleted = true;
    }
    if (actions.deleteRun) {
      // Conditional, since the TTL may have been raised since this copy was read.
      const preconditions = { uid, resourceVersion: run.metadata.resourceVersion };
      await api.delete(RUNS, run.metadata, { propagationPolicy: 'Background', preconditions });
    }
  }
}
