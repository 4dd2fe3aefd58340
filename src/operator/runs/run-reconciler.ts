/** One Run's loop: read the caches, decide, save, and only then act. */
import { isDeepStrictEqual } from 'node:util';
import type { Pod } from '../../api/kubernetes.ts';
import { isAdopted } from '../../api/ownership.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { skipsName } from '../../engine/run/claims.ts';
import { actionsBeforeSave, decide } from '../../engine/run/decide.ts';
import { buildPod } from '../../engine/run/objects.ts';
import type { Actions, Decision, Wait, Retirement, World } from '../../engine/run/world.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { Context } from '../context.ts';
import type { Recorder } from '../incidents/recorder.ts';
import type { RunEvents } from '../monitoring/run-events.ts';
import { CheckpointWatcher } from '../progress/checkpoint-watcher.ts';
import { type Lanes, ProgressWatcher } from '../progress/progress-watcher.ts';
import { InputsReader } from './inputs-reader.ts';
import { labelBarredNodes } from './node-labeller.ts';
import { PodGroupReconciler } from './pod-group-reconciler.ts';
import { PodRetirer, type RetirerHooks } from './pod-retirer.ts';
import { PodStarter, type StarterHooks } from './pod-starter.ts';
import type { Prerequisite } from './prerequisite.ts';
import type { RunCaches } from './run-caches.ts';
import { RunCopy } from './run-copy.ts';
import { RunEndings } from './run-endings.ts';
import { RunPods } from './run-pods.ts';
import { ServiceReconciler } from './service-reconciler.ts';
import { surroundingsOf } from './surroundings.ts';
import { WorkloadReconciler } from './workload-reconciler.ts';

const PODS_PER_MILLISECOND_OF_REST = 150;

/** What the reconcilers of all Runs share. */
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
  /** A pass costs time for each pod. A large Run rests between passes, which leaves room for its writes and for other Runs. */
  restUntil = 0;
  readonly #key: string;
  readonly #context: Context;
  readonly #sources: Sources;
  readonly #wake: () => void;
  readonly #run: RunCopy;
  readonly #pods: RunPods;
  readonly #starter: PodStarter;
  readonly #retirer: PodRetirer;
  readonly #prerequisites: Prerequisite[];
  readonly #workload: WorkloadReconciler;
  readonly #inputs: InputsReader;
  readonly #endings: RunEndings;
  readonly #progress: ProgressWatcher;
  readonly #checkpoints: CheckpointWatcher;

  constructor(key: string, context: Context, sources: Sources, wake: () => void) {
    const { caches, clusterState, logLanes } = sources;
    this.#key = key;
    this.#context = context;
    this.#sources = sources;
    this.#wake = wake;
    this.#run = new RunCopy(key, context, caches.runs);
    this.#pods = new RunPods(key, context, caches, clusterState.nodes);
    this.#endings = new RunEndings(context, sources.recorder);
    this.#progress = new ProgressWatcher(context, logLanes, clusterState.nodes.all, wake);
    this.#checkpoints = new CheckpointWatcher(context, logLanes.checkpoints, clusterState.checkpoints);
    this.#workload = new WorkloadReconciler(context, caches.kueue, clusterState.autopilot);
    this.#inputs = new InputsReader(context);
    this.#prerequisites = [
      this.#workload,
      this.#inputs,
      new ServiceReconciler(context, caches),
      new PodGroupReconciler(context, caches.gangs),
    ];
    this.#starter = new PodStarter(context, this.#starterHooks());
    this.#retirer = new PodRetirer(context, this.#retirerHooks());
  }

  /** Of the Run that this reconciler is for. A later Run of the same name gets another. */
  get uid(): string | undefined {
    return this.#run.uid;
  }

  /** Whether it can be dropped, and made again if the Run ever changes. */
  get isIdle(): boolean {
    const run = this.#run.get();
    if (!this.#pods.isEmpty || this.creating > 0) return false;
    return !run || (hasEnded(run) && !this.#pods.areFinishedDeleted);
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
    if (this.#run.mayBeStale && !(await this.#run.reread())) return Infinity;
    const known = this.#run.get();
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
    const saveAt = this.#run.saveDueAt(decision);
    const saving = saveAt <= world.now;
    const current = saving ? await this.#save(run, decision) : run;
    if (!current) return world.now;
    if (saving || decision.change === 'none') this.#starter.skipped(world.takenNames ?? []);
    await this.#act(current, saving ? decision.actions : actionsBeforeSave(run, decision, world), strays);
    return Math.min(
      decision.wakeAt ?? Infinity,
      saving ? Infinity : saveAt,
      ...this.#prerequisites.map(({ backoff }) => backoff.retryAt),
      this.#pods.claimer.backoff.retryAt,
    );
  }

  #obstacles(): Wait[] {
    return this.#prerequisites.flatMap(({ obstacle }) => obstacle ?? []);
  }

  #world(): World {
    const run = this.#run.get();
    return {
      ...surroundingsOf(run, this.#sources, this.#workload),
      now: this.#context.clock.now(),
      pods: run ? this.#pods.countedBy(run) : [],
      vanished: this.#pods.vanished,
      takenNames: this.#starter.takenNames,
      starting: this.#starter.starting,
      refusals: [...this.#obstacles(), ...this.#starter.refusals],
      withdrawal: this.#prerequisites.find(({ stopsPods }) => stopsPods)?.obstacle,
      cleanupRefusal: this.#retirer.refusal,
      logs: this.#progress.findings,
    };
  }

  /** Pods and nodes come on separate watches, which may disagree, so both are read afresh before a pod is lost. */
  async #decideOnFreshReads(): Promise<{ run: Run; world: World; decision: Decision } | undefined> {
    const checked = new Set<string>();
    for (let run = this.#run.get(); run; run = this.#run.get()) {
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

      if (reread && !(await this.#run.reread())) return undefined;
      if (reread) checked.add(run.metadata.uid);
      await this.#pods.reread(doubted);
      for (const { metadata } of doubted) checked.add(metadata.uid);
    }
    return undefined;
  }

  /** Undefined if the Run has changed meanwhile. */
  async #save(run: Run, decision: Decision): Promise<Run | undefined> {
    const saved = await this.#run.save(run, decision);
    if (!saved) return undefined;
    if (decision.endings.length > 0) this.#starter.retryNow();
    this.#endings.counted(run, decision);
    this.#sources.onSaved(run, decision);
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
    await this.#retire(run, [...actions.retirements, ...strays]);
    const before = this.#obstacles();
    for (const prerequisite of this.#prerequisites) await prerequisite.reconcile(run, actions);
    const isCurrent = await labelBarredNodes(this.#sources.clusterState, actions.starts);
    if (!isCurrent || !isDeepStrictEqual(this.#obstacles(), before)) this.#wake();
    const mayStart = isCurrent && this.#obstacles().length === 0 && this.#run.get();
    this.#starter.submit(run, mayStart ? actions.starts : []);
    if (actions.deletePods && actions.retirements.length === 0)
      await this.#pods.deleteFinished(run, actions.deletePods);
    if (actions.deleteRun) await this.#run.delete(run);
  }

  #starterHooks(): StarterHooks {
    const { clock, logFallback } = this.#context;
    const { clusterState, events } = this.#sources;
    return {
      changed: this.#wake,
      podOf: (run, start) =>
        buildPod(
          run,
          { ...start, inputs: this.#inputs.lists, logFallback },
          this.#prerequisites.map((each) => each.patchOf(run, start.role)),
        ),
      exists: (pod, found) => {
        // Someone else made it, so the Run may have moved on too.
        this.#run.mayBeStale ||= found;
        this.#pods.remember(pod);
        const run = this.#run.get();
        if (run && !found) events.podChanged(run, 'created', pod);
        this.#wake();
      },
      leaving: (pod) => {
        this.#pods.claimer.noteLeaving(pod);
        this.#wake();
      },
      skips: (run, start, holder) =>
        skipsName(run, start, holder, { now: clock.now(), nodes: clusterState.nodes.all }),
    };
  }

  #retirerHooks(): RetirerHooks {
    const { clusterState, events } = this.#sources;
    return {
      changed: this.#wake,
      annotateStalled: (pod) => this.#progress.annotate(pod),
      stopped: ({ pod, release }) => {
        const run = this.#run.get();
        // Clearing away a lost pod is not the job's doing, and verdicts would read the Event as if it were.
        if (run && (!release || hasEnded(run))) events.podChanged(run, 'deleted', pod);
      },
      nodeExists: (name) => clusterState.nodes.refresh(name),
      mayGo: (pod) => Promise.all([this.#endings.recorded(pod), this.#starter.creationOf(pod)]),
      released: (pod) => {
        this.#endings.forget(pod);
        if (this.#pods.forget(pod)) this.#wake();
      },
    };
  }
}
