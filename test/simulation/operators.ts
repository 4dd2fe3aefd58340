/** The real operator, in processes that crash, freeze and are restarted. */
import { pino } from 'pino';
import { LEASES } from '../../src/kube/resources.ts';
import { type Operator, startOperator } from '../../src/operator/operator.ts';
import { type Caller, FaultyApi } from './faulty-api.ts';
import { NAMESPACE, type World } from './world.ts';

const LEASE_SECONDS = 15;
const log = pino({ level: 'silent' });

class OperatorProcess implements Caller {
  readonly name: string;
  isDead = false;
  readonly #world: World;
  readonly #onExit: () => void;
  #operator?: Operator;
  /** The timers that fell due while it was frozen. */
  #overdue?: (() => void)[];

  constructor(world: World, name: string, elects: boolean, gangSchedulers, onExit: () => void) {
    this.name = name;
    this.#world = world;
    this.#onExit = onExit;
    const election = elects
      ? { namespace: NAMESPACE, identity: name, leaseSeconds: LEASE_SECONDS }
      : undefined;
    startOperator({
      api: new FaultyApi(world, this),
      clock: this,
      log,
      election,
      gangSchedulers,
      reportDays: 0,
    }).then(
      (operator) => (this.#operator = operator),
      () => this.crash(),
    );
  }

  now(): number {
    return this.#world.clock.now();
  }

  after(milliseconds: number, callback: () => void): () => void {
    let isCancelled = false;
    const fire = (): void => {
      if (this.#overdue) this.#overdue.push(fire);
      else if (!this.isDead && !isCancelled) callback();
    };
    const cancel = this.#world.clock.after(milliseconds, fire);
    return () => {
      isCancelled = true;
      cancel();
    };
  }

  crash(): void {
    if (!this.isDead) this.#onExit();
    this.isDead = true;
  }

  /** As on SIGTERM, with SIGKILL to follow. */
  stop(): void {
    void this.#operator?.stop().then(() => this.crash());
    this.#operator = undefined;
    this.#world.clock.after(30_000, () => this.crash());
  }

  freeze(): void {
    if (this.#overdue) return;
    const world = this.#world;
    const holder = () => world.server.storage.all(LEASES)[0]?.spec.holderIdentity;
    const wasLeading = holder() === this.name;
    const overdue = (this.#overdue = []);
    world.soon(5000, 150_000, () => {
      world.note(wasLeading && holder() !== this.name ? 'leader woke deposed' : 'operator woke', this.name);
      this.#overdue = undefined;
      // Which of its timers and sockets a woken process attends to first is anyone's guess.
      for (const fire of overdue) world.clock.after(world.random.between(0, 3), fire);
    });
  }
}

/** One operator with no election, or two that elect a leader. Gives the current processes. */
export function startOperators(world: World, gangSchedulers: object[]): OperatorProcess[] {
  const elects = world.random.chance(0.5);
  const processes: OperatorProcess[] = [];
  let started = 0;
  const start = (slot: number): void => {
    const name = `operator-${++started}`;
    world.note('operator started', name);
    processes[slot] = new OperatorProcess(world, name, elects, gangSchedulers, () =>
      world.soon(100, 90_000, () => start(slot)),
    );
  };
  start(0);
  if (elects) start(1);
  return processes;
}
