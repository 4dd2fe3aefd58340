/** Holds each write of a Run, and each pod that it makes, to promises 1 to 4. */
import { isDeepStrictEqual } from 'node:util';
import { ExclusionChecks } from './exclusion-checks.ts';
import { below, type Demand, demandsOn, hasEnded, type Report, slotOf, slots } from './reading.ts';
import { ResizingChecks } from './resizing.ts';
import { type Charge, isOwnFault, RuleBook } from './rule-book.ts';
import type { Life, World } from './world.ts';

/** All that is known of one Run. It outlives the Run's object. */
export class RunAccount {
  run;
  isDeleted = false;
  readonly lives: Life[] = [];
  /** The roles as they were first written, and the least that each has been resized to. */
  readonly firstRoles;
  readonly #leastSize: Record<string, number> = {};
  readonly #world: World;
  readonly #rules: RuleBook;
  readonly #resizing: ResizingChecks;
  readonly #exclusions: ExclusionChecks;
  readonly #charges: Charge[] = [];
  /** The pods that the Run itself wanted stopped, which need cost nothing. */
  readonly #unwanted = new Set<string>();
  /** False once a save has charged more endings than the status lists. */
  #knowsEveryCharge = true;
  readonly #demand: Demand;

  constructor(world: World, run, report: Report) {
    this.run = run;
    this.firstRoles = run.spec.roles;
    this.#world = world;
    this.#demand = demandsOn(run.metadata.name, report);
    this.#exclusions = new ExclusionChecks(world, this.#charges, this.#demand);
    this.#rules = new RuleBook(world, run.spec, this.lives, this.#demand);
    this.#resizing = new ResizingChecks(world, this.#demand);
  }

  get #isGroup(): boolean {
    return this.run.spec.restartScope === 'Group';
  }

  /** The user cancels one index at a time. */
  get #cancelled(): string[] {
    return (this.run.spec.cancelIndexes ?? []).map(({ role, indexes }) => slotOf({ role, index: indexes }));
  }

  podCreated(life: Life, pod): void {
    this.#resizing.podCreated(this.run, pod, life);
    const isDone = slots(this.run.status, 'succeeded').includes(slotOf(life));
    // Only the finalizer keeps a name taken against a repeated create that is already on its way.
    const wasFreed = this.lives.some(({ name, stripped, left }) => name === life.name && (stripped || left));
    this.#demand(1, !isDone || wasFreed, `${life.name} was created after its index had succeeded`);
    // A group's members are not counted one by one.
    if (this.#knowsEveryCharge && !this.#isGroup && !hasEnded(this.run.status)) this.#checkPredecessor(life);
    if (this.#knowsEveryCharge && !hasEnded(this.run.status))
      this.#exclusions.podCreated(this.run, life.pod, life);
    this.lives.push(life);
  }

  changed(run): void {
    const before = this.run.status;
    const { status } = (this.run = run);
    for (const { name, replicas } of run.spec.roles)
      this.#leastSize[name] = Math.min(replicas, this.#leastSize[name] ?? Infinity);
    if (isDeepStrictEqual(before, status)) return;
    this.#checkSuccesses(before, status);
    this.#checkCharges(before, status);
    this.#exclusions.changed(run, before, this.#knowsEveryCharge);
    if (this.#knowsEveryCharge && !hasEnded(before)) this.#rules.checkStatus(run, before);
    checkEnding(this.#demand, before, status);
    this.#resizing.changed(before, status);
    if (status?.observedGeneration === run.metadata.generation && !hasEnded(status))
      this.#checkCancelled(before, status);
    const stopping = slots(status, 'stopping');
    for (const life of this.lives)
      if (stopping.includes(slotOf(life)) && !life.wasStalled) this.#unwanted.add(life.name);
  }

  /** Not even a restart of its role reopens a cancelled index. */
  #checkCancelled(before, status): void {
    for (const slot of this.#cancelled.filter((one) => slots(before, 'failed').includes(one)))
      this.#demand(
        8,
        slots(status, 'failed').includes(slot) || !this.#isWanted(slot),
        `${slot} was cancelled, and is open again`,
      );
  }

  #isWanted(slot: string): boolean {
    return this.run.spec.roles.some(({ name, replicas }) =>
      below(replicas).some((index) => slotOf({ role: name, index }) === slot),
    );
  }

  #checkPredecessor(life: Life): void {
    const isPaidFor = ({ name, left }: Life): boolean =>
      left || this.#unwanted.has(name) || this.#charges.some((charge) => charge.life.name === name);
    const earlier = this.#sharingBudget(life);
    const predecessors = earlier.filter(({ attempt }) => attempt === life.attempt - 1);
    const lastName = life.name.replace(/\d+$/, String(life.attempt - 1));
    const skipsName =
      life.jobUid &&
      this.#world.lives.some(({ name, runUid }) => name === lastName && runUid !== life.runUid);
    if (skipsName) this.#world.note('taken name skipped', lastName);
    const followsCount =
      life.attempt === 0 || skipsName || predecessors.some(isPaidFor) || this.#rules.excusesRestart(life);
    if (predecessors.some(({ finishedWork }) => finishedWork))
      this.#demand(1, followsCount, `${life.name} repeats finished work, and no rule restarted it`);
    this.#demand(3, followsCount, `${life.name} replaces a pod whose ending was not counted`);
    const namesake = earlier.findLast(({ name }) => name === life.name);
    const wasForgotten = namesake && !namesake.stripped && !isPaidFor(namesake) && !this.isDeleted;
    this.#demand(3, !wasForgotten, `${life.name} was let go with its ending not counted, and made again`);
  }

  #sharingBudget(life: Life): Life[] {
    return this.lives.filter((other) => this.#isGroup || slotOf(other) === slotOf(life));
  }

  #checkSuccesses(before, status): void {
    const [earlier, now] = [slots(before, 'succeeded'), slots(status, 'succeeded')];
    const lost = earlier.filter((slot) => !now.includes(slot));
    this.#demand(1, lost.length === 0, `the success of ${lost.join()} was forgotten`);
    const finished = this.lives.filter(({ finishedWork }) => finishedWork);
    const isFinished = (slot: string, attempt?: number): boolean =>
      finished.some((life) => slotOf(life) === slot && life.attempt === (attempt ?? life.attempt));
    for (const slot of [...now, ...slots(status, 'finished')])
      this.#demand(2, isFinished(slot), `no pod of ${slot} finished its work`);
    if (this.#isGroup && now.length > 0) {
      const together = finished.some(({ attempt }) => now.every((slot) => isFinished(slot, attempt)));
      this.#demand(2, together && status.phase === 'Succeeded', 'the group did not succeed in one attempt');
    }
    const { roles } = this.run.spec;
    const works = (slot: string): boolean =>
      roles.some(({ name, purpose }) => slot.startsWith(`${name}/`) && purpose !== 'Serve');
    const counted = now.filter(works).length;
    this.#demand(2, status.succeeded === counted, `it says ${status.succeeded}, not ${counted}`);
    if (status.phase === 'Succeeded' && !hasEnded(before)) this.#checkAllDone(now);
  }

  #checkAllDone(done: string[]): void {
    const { roles, completion } = this.run.spec;
    if (completion.workQueue) return this.#checkQueueDrained(done);
    const slotsFor = (purpose: string): string[] =>
      roles
        .filter((role) => role.purpose === purpose)
        .flatMap(({ name, replicas }) => below(replicas).map((index) => `${name}/${index}`));
    const needed = slotsFor('Decide').length > 0 ? slotsFor('Decide') : slotsFor('Work');
    const enough = completion.succeedWhen?.[0].count ?? needed.length;
    const count = needed.filter((slot) => done.includes(slot)).length;
    this.#demand(2, count >= Math.min(enough, needed.length), 'it succeeded with work left');
    if (this.#knowsEveryCharge) this.#rules.checkRedone(needed);
  }

  /** A worker that was cut short holds an item, unless the user took the worker away. */
  #checkQueueDrained(done: string[]): void {
    this.#demand(2, done.length > 0, 'it succeeded with work left');
    for (const life of new Map(this.lives.map((each) => [each.index, each])).values()) {
      const wasTakenAway = life.left || life.stripped || life.index >= this.#leastSize[life.role];
      const isOver = life.finishedWork || life.ownFailures + life.tracelessReboots > 0 || !life.hasRun;
      const wasDone = done.includes(slotOf(life));
      this.#demand(
        2,
        wasDone || isOver || wasTakenAway,
        `it succeeded, and ${life.name} had not finished its item`,
      );
    }
  }

  #checkCharges(before, status): void {
    const rise = (budget: string): number => status[budget] - (before?.[budget] ?? 0);
    const count = rise('failures') + rise('disruptions');
    this.#demand(3, rise('failures') >= 0 && rise('disruptions') >= 0, 'a count fell');
    // The oldest of the ten may be an earlier failure, which is kept for its last words.
    const listed = count > 0 ? (status.recentEndings ?? []).slice(-Math.min(count, 9)) : [];
    this.#knowsEveryCharge &&= count <= 9;
    for (const ending of listed) this.#checkCharge(ending, status);
    if (!this.#knowsEveryCharge) return;
    const spent = (budget: string, slot?: string): number =>
      this.#charges.filter(
        (charge) =>
          charge.budget === budget &&
          (!slot || (!charge.excused && (this.#isGroup || slotOf(charge.life) === slot))),
      ).length;
    const budgets = ['failures', 'disruptions'];
    for (const budget of budgets)
      this.#demand(3, status[budget] === spent(budget), `its ${budget} are not the endings that it listed`);
    for (const slot of slots(status, 'failed')) {
      const isSpent = budgets.some((budget) => spent(budget, slot) > this.run.spec.retries[budget]);
      const mayGiveUp = isSpent || this.#cancelled.includes(slot) || this.#rules.mayGiveUp(slot);
      this.#demand(3, mayGiveUp, `${slot} was given up on with retries left`);
    }
  }

  /** Under Group one charge covers an attempt, and any of its members can justify it. */
  #checkCharge({ pod, chargedTo: budget, cause, excused }, status): void {
    // A name is used again if its first pod vanished before any operator saw it.
    const life = this.lives.findLast(({ name }) => name === pod);
    if (!life) return this.#demand(3, false, `${pod} was charged, and never existed`);
    const suspects = this.#sharingBudget(life).filter(({ attempt }) => attempt === life.attempt);
    const sum = (field: string): number => suspects.reduce((total, each) => total + each[field], 0);
    if (this.#knowsEveryCharge) {
      const earlier = this.#charges.filter((charge) => this.#sharingBudget(life).includes(charge.life));
      this.#rules.checkCharge({ life, budget, cause, excused }, earlier, status);
    }
    this.#charges.push({ life, budget, cause, excused });
    this.#resizing.charged(this.run, life, { cause, excused });
    const charges = this.#charges.filter((charge) => suspects.includes(charge.life));
    this.#demand(3, charges.length <= sum('restarts') + 1, `the ending of ${pod} was counted twice`);
    const failures = charges.filter((charge) => isOwnFault(charge.cause)).length;
    // With the first cause's pod destroyed, the peers' errors may be all that is left.
    const lacksEvidence =
      this.#isGroup && suspects.some(({ stripped, erased, left }) => stripped || erased || left);
    const isFair = isOwnFault(cause)
      ? failures <= sum('ownFailures') + sum('tracelessReboots') || lacksEvidence
      : sum('disturbed') > 0 || (this.#isGroup && suspects.some(({ left }) => left));
    this.#demand(
      3,
      isOwnFault(cause) || budget === 'disruptions',
      `${pod} was charged to ${budget} as ${cause}`,
    );
    this.#demand(3, isFair, `${pod} was charged to ${budget} as ${cause}, through no such fault`);
  }
}

export function checkEnding(demand: Demand, before, status): void {
  const final = ({ conditions, observedGeneration: _generation, ...rest }) => ({
    ...rest,
    conditions: conditions.filter(({ type }) => type !== 'CleanupBlocked'),
  });
  if (hasEnded(before))
    return demand(4, isDeepStrictEqual(final(before), final(status)), 'its ending changed');
  const verdicts = status.conditions
    .filter((condition) => hasEnded({ phase: condition.type }) && condition.status === 'True')
    .map(({ type }) => type);
  const isWhole = hasEnded(status)
    ? verdicts.join() === status.phase && status.reason && status.completionTime && status.active === 0
    : verdicts.length === 0 && !status.completionTime;
  demand(4, Boolean(isWhole), `only part of an ending was written, in phase ${status.phase}`);
}
