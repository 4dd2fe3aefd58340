/** Holds each write of an adopted Job's status to the API server's rules, and to what its pods really did. */
import { isDeepStrictEqual } from 'node:util';
import { brokenStatusRules } from './job-status-rules.ts';
import { below, decode, type Demand, demandsOn, holds, isFinal, type Report } from './reading.ts';
import { doneBy, type Life, type World } from './world.ts';

/** When each Node was silent, or gone for good. */
export class NodeHistory {
  readonly #world: World;
  readonly #outages: { node: string; from: number; until?: number }[] = [];
  readonly #gone = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  changed(before, after): void {
    const node = (after ?? before).metadata.name;
    const now = this.#world.clock.now();
    if (!after || after.spec?.taints?.some(({ key }) => key.endsWith('/out-of-service')))
      this.#gone.add(node);
    const open = this.#outages.find((outage) => outage.node === node && !outage.until);
    const isSilent = after?.status.conditions[0].status === 'Unknown';
    // The Node gives the time in whole seconds.
    if (isSilent && !open) this.#outages.push({ node, from: now - (now % 1000) });
    if (open && !isSilent) open.until = now;
  }

  /** A pod that has once been lost stays so, even if its node comes back. */
  hasLost(life: Life, waitSeconds: number): boolean {
    const isLong = ({ node, from, until = this.#world.clock.now() }): boolean =>
      node === life.node && until >= life.createdAt && until - from >= waitSeconds * 1000;
    return this.#gone.has(life.node) || (waitSeconds >= 0 && this.#outages.some(isLong));
  }
}

export class JobAccount {
  #job;
  #run;
  readonly #world: World;
  readonly #nodes: NodeHistory;
  readonly #demand: Demand;
  readonly #lives: Life[] = [];
  /** Every value that `completions` has had. An edit that comes as the Run ends is not applied. */
  readonly #sizes = new Set<number>();

  constructor(world: World, job, nodes: NodeHistory, report: Report) {
    this.#world = world;
    this.#job = job;
    this.#nodes = nodes;
    this.#demand = demandsOn(`Job ${job.metadata.name}`, report);
    this.#sizes.add(job.spec.completions);
  }

  runChanged(run): void {
    this.#run = run;
  }

  podCreated(life: Life): void {
    this.#lives.push(life);
  }

  changed(job): void {
    const before = this.#job.status;
    const { spec, status } = (this.#job = job);
    this.#sizes.add(spec.completions);
    if (isDeepStrictEqual(before, status)) return;
    const broken = brokenStatusRules(spec, before, status);
    this.#demand(8, broken.length === 0, `the API server would refuse its status: ${broken.join('; ')}`);
    this.#demand(4, !isFinal(before), 'its final status changed');
    this.#checkSuccesses();
    this.#checkFailures();
    this.checkStopped(this.#lives);
    if (isFinal(status)) this.#world.note(holds(status, 'Complete') ? 'Job Complete' : 'Job Failed');
    else if (status.terminating && (holds(status, 'FailureTarget') || holds(status, 'SuccessCriteriaMet')))
      this.#world.note('Job waited for its pods');
  }

  /** A pod that is deleted by force leaves nothing to wait for. */
  checkStopped(lives: Life[]): void {
    const { metadata, status } = this.#job;
    if (!isFinal(status)) return;
    const wait = Number(metadata.annotations['holdfast.dev/unreachable-node-seconds']);
    for (const life of lives) {
      if (!life.isRunning || life.left || life.erased || life.stripped) continue;
      this.#demand(4, this.#nodes.hasLost(life, wait), `it is final while ${life.name} runs on a live node`);
    }
  }

  #checkSuccesses(): void {
    const { spec, status } = this.#job;
    const finished = new Set(this.#lives.flatMap(doneBy));
    const isTrue =
      (status.succeeded ?? 0) <= finished.size &&
      decode(status.completedIndexes).every((index) => finished.has(index));
    this.#demand(2, isTrue, 'it counts a success that no pod had');
    if (!holds(status, 'SuccessCriteriaMet')) return;
    const enough = spec.successPolicy?.rules[0].succeededCount ?? Infinity;
    const isDone = (size?: number): boolean =>
      finished.size >= enough ||
      (size ? below(size).every((index) => finished.has(index)) : finished.size > 0);
    const hasSucceeded = this.#run?.status?.phase === 'Succeeded';
    this.#demand(2, hasSucceeded && [...this.#sizes].some(isDone), 'it is Complete with work left');
  }

  #checkFailures(): void {
    const { status } = this.#job;
    if (holds(status, 'FailureTarget')) {
      const hasReason =
        this.#run?.status?.phase === 'Failed' || this.#world.deleted.has(this.#run?.metadata.uid);
      // The pods that its failure stops count as failed, as they do in a built-in Job.
      return this.#demand(4, hasReason, 'it failed, and its Run did not');
    }
    const failed = this.#lives.filter(
      ({ ownFailures, tracelessReboots }) => ownFailures + tracelessReboots > 0,
    );
    this.#demand(3, (status.failed ?? 0) <= failed.length, 'status.failed counts a pod that did not fail');
  }
}
