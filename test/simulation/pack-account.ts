/** Holds a packed Run to the promises for each index, going by the journals of its pods. */
import { isDeepStrictEqual } from 'node:util';
import { below, decode, type Demand, demandsOn, hasEnded, type Report } from './reading.ts';
import { isOwnFault } from './rule-book.ts';
import { checkEnding } from './run-account.ts';
import { doneBy, type Life, type World } from './world.ts';

/** What a status says of the Run's one role. */
function ledgerOf(status) {
  const [{ succeeded, failed, retried } = {}] = Object.values<any>(status?.ledger.roles ?? {});
  const records = (retried?.split(' ') ?? []).map((record) => record.split(',').map(Number));
  return {
    succeeded: decode(succeeded),
    failed: decode(failed),
    retried: new Map<number, any>(
      records.map(([index, attempt, failures]) => [index, { attempt, failures }]),
    ),
  };
}

export class PackAccount {
  run;
  isDeleted = false;
  readonly lives: Life[] = [];
  readonly #world: World;
  readonly #demand: Demand;
  readonly #charged: Life[] = [];

  constructor(world: World, run, report: Report) {
    this.run = run;
    this.#world = world;
    this.#demand = demandsOn(run.metadata.name, report);
  }

  podCreated(life: Life): void {
    const isRepeat = this.lives.some(({ name, stripped, left }) => name === life.name && (stripped || left));
    if (life.pack.length > 1) this.#world.note('packed pod', life.name);
    if (!isRepeat && !hasEnded(this.run.status) && !this.isDeleted) {
      const { succeeded } = ledgerOf(this.run.status);
      const again = life.pack.filter((index) => succeeded.includes(index));
      this.#demand(1, again.length === 0, `${life.name} was given ${again.join()}, which had succeeded`);
      for (const other of this.lives.filter(({ pack }) => pack.some((index) => life.pack.includes(index)))) {
        const isApart = this.#isCounted(other)
          ? !other.isRunning || !this.#isHeard(other)
          : other.name === life.name;
        this.#demand(1, isApart, `${life.name} and ${other.name} are two live pods with one index`);
      }
    }
    this.lives.push(life);
  }

  changed(run): void {
    const before = this.run.status;
    const { status } = (this.run = run);
    if (isDeepStrictEqual(before, status)) return;
    checkEnding(this.#demand, before, status);
    if (hasEnded(before)) return;
    this.#checkSuccesses(before, status);
    this.#checkCharges(before, status);
    this.#checkIndexes(status);
    if (status.reason === 'Stopping') this.#world.note('waited for reports');
  }

  incidentSaved({ uid, member, chargedTo, cause }): void {
    const life = this.lives.find(({ pod }) => pod.metadata.uid === uid);
    if (!life || chargedTo !== 'failures' || life.isUnreported || !this.#isHeard(life)) return;
    this.#demand(
      3,
      member.endsWith(`/${life.current}`),
      `the ${cause} of ${life.name} is put down to ${member}`,
    );
  }

  /** The ledger has gone past this pod. */
  #isCounted({ index, attempt }: Life): boolean {
    const { succeeded, failed, retried } = ledgerOf(this.run.status);
    return succeeded.includes(index) || failed.includes(index) || retried.get(index)?.attempt > attempt;
  }

  /** Nothing came between the pod and the operator. */
  #isHeard({ node, erased, stripped, left, index }: Life): boolean {
    const isCancelled = this.#cancelled.includes(index);
    return !erased && !stripped && !left && !isCancelled && !this.#world.troubled.has(node);
  }

  get #cancelled(): number[] {
    return (this.run.spec.cancelIndexes ?? []).map(({ indexes }) => Number(indexes));
  }

  #checkSuccesses(before, status): void {
    const { succeeded } = ledgerOf(status);
    const lost = ledgerOf(before).succeeded.filter((index) => !succeeded.includes(index));
    this.#demand(1, lost.length === 0, `the success of ${lost.join()} was forgotten`);
    const done = this.lives.flatMap(doneBy);
    for (const index of succeeded) this.#demand(2, done.includes(index), `no pod finished index ${index}`);
    const left = below(this.run.spec.roles[0].replicas).filter((index) => !succeeded.includes(index));
    if (status.reason === 'Completed') this.#demand(2, left.length === 0, 'it succeeded with work left');

    for (const life of this.lives.filter((one) => this.#isHeard(one) && !one.isUnreported)) {
      const earlier = life.pack.filter((index) => index < life.current && !this.#cancelled.includes(index));
      if (earlier.every((index) => succeeded.includes(index))) continue;
      const isFirstOfItsName = this.lives.find(({ name }) => name === life.name) === life;
      const isOwed = isFirstOfItsName && this.#isCounted(life);
      this.#demand(8, !isOwed, `${life.name} was counted, and what it had finished was not kept`);
      const isUnasked = life.isRunning && !life.isStopping && this.#world.isSteady && !life.disturbed;
      this.#demand(8, status.phase !== 'Failed' || !isUnasked, `it failed without hearing from ${life.name}`);
    }
  }

  #checkCharges(before, status): void {
    const count = status.failures + status.disruptions - (before?.failures ?? 0) - (before?.disruptions ?? 0);
    for (const { pod, cause, chargedTo } of count > 0
      ? status.recentEndings.slice(-Math.min(count, 9))
      : []) {
      const namesakes = this.lives.filter(({ name }) => name === pod);
      const life = namesakes.at(-1);
      this.#charged.push(life);
      const times = this.#charged.filter((one) => one === life).length;
      this.#demand(3, times <= life.restarts + 1, `the ending of ${pod} was counted twice`);
      const isFair = isOwnFault(cause)
        ? namesakes.some((one) => one.ownFailures + one.tracelessReboots > 0)
        : chargedTo === 'disruptions' && namesakes.some(({ disturbed }) => disturbed);
      this.#demand(3, isFair, `${pod} was charged to ${chargedTo} as ${cause}, through no such fault`);
    }
  }

  /** No index pays for its neighbours. */
  #checkIndexes(status): void {
    const { failed, retried } = ledgerOf(status);
    const { failures: limit, rules } = this.run.spec.retries;
    const livesAt = (index: number): Life[] => this.lives.filter(({ current }) => current === index);
    const faultsOf = (index: number): number =>
      livesAt(index).reduce((sum, life) => sum + life.ownFailures + life.tracelessReboots, 0);
    for (const [index, { failures }] of retried)
      this.#demand(3, failures <= faultsOf(index), `index ${index} was charged for another's failure`);
    for (const index of failed.filter((one) => !this.#cancelled.includes(one))) {
      const byRule = rules && (faultsOf(index) > 0 || rules.some(({ exitCodes }) => !exitCodes));
      this.#demand(3, byRule || faultsOf(index) > limit, `index ${index} was given up on with retries left`);
    }
  }
}
