/** What a program prints, in a Run that watches for stalls. A healthy one never keeps silent for as long as is allowed. */
import { RUNS } from '../../src/kube/resources.ts';
import { KubeletLog } from '../support/kubelet-log.ts';
import type { Life, World } from './world.ts';

const DAY = 86_400_000;

/** A `progress` for some Runs. */
export function progressOf({ random, settings }: World) {
  if (!random.chance(settings.only ? Number(settings.only.includes('program hung')) : 0.3)) return undefined;
  return { stallSeconds: random.pick([12, 20]), pattern: random.pick([undefined, '^step']) };
}

export function stallAnnotations(world: World) {
  const { stallSeconds, pattern } = progressOf(world) ?? {};
  return (
    stallSeconds && {
      'holdfast.dev/stall-seconds': `${stallSeconds}`,
      'holdfast.dev/progress-pattern': pattern,
    }
  );
}

/** For one start of a container, or one index of a packed pod. */
export class Output {
  readonly #world: World;
  readonly #life: Life;
  readonly #spec;
  readonly #start: number;
  readonly #index: number;
  #hangsAt = Infinity;
  #isQuiet = false;

  constructor(world: World, life: Life) {
    this.#world = world;
    this.#life = life;
    this.#start = life.restarts;
    this.#spec = world.server.storage.all(RUNS).find(({ metadata }) => metadata.uid === life.runUid)?.spec;
    this.#index = life.current;
    if (life.current === life.index) life.log = new KubeletLog(() => world.clock.now());
    if (life.pack.length > 1) life.log.write(`holdfast: index ${life.current} begins\n`);
    life.isHung = false;
  }

  /** Calls `finish` when its work is done, which is never if it hangs. Returns a function that ends it. */
  run(finish: () => void): () => void {
    const [world, life] = [this.#world, this.#life];
    const allowed = this.#spec?.progress?.stallSeconds * 1000;
    const scale = world.settings.kind === 'Packed' ? 0.25 : 1;
    if (!allowed) return world.soon(200, 40_000 * scale, finish);
    const startup = world.strikes('slow start-up', 0.1, life.name) ? allowed * 3.8 : 0;
    const length = startup + world.random.span(5000, 150_000 * scale);
    if (world.strikes('program hung', 0.08, life.name))
      this.#hangsAt = world.clock.now() + world.random.between(0, length - 1);
    this.#isQuiet = this.#isGroup && world.strikes('quiet member', 0.15, life.name);
    life.log.write('starting\n');
    world.clock.after(startup, () => this.#step(allowed));
    return world.clock.after(length, () => this.#hasHung() || finish());
  }

  get #isGroup(): boolean {
    return this.#spec.restartScope === 'Group';
  }

  get #peers(): Life[] {
    const { runUid, attempt } = this.#life;
    const isPeer = (other: Life): boolean =>
      other !== this.#life && other.runUid === runUid && other.attempt === attempt && other.isRunning;
    return this.#isGroup ? this.#world.lives.filter(isPeer) : [];
  }

  #hasHung(): boolean {
    return (this.#life.isHung ||=
      this.#world.clock.now() >= this.#hangsAt || this.#peers.some(({ isHung }) => isHung));
  }

  #step(allowed: number): void {
    const [world, life] = [this.#world, this.#life];
    if (!life.isRunning || life.restarts !== this.#start || life.current !== this.#index) return;
    const { log } = life;
    const now = world.clock.now();
    const speaksForIt = ({ printedAt, left, stripped, erased }: Life): boolean =>
      printedAt > now - allowed * 0.4 && !left && !stripped && !erased;
    if (!this.#hasHung() && !(this.#isQuiet && this.#peers.some(speaksForIt))) {
      log.write('step\n');
      life.printedAt = now;
    }
    if (this.#spec.progress.pattern)
      log.write('chatter\n'.repeat(world.strikes('flood of output', 0.01, life.name) ? 2100 : 3));
    if (world.strikes('log rotated', 0.05, life.name)) log.rotate();
    if (world.strikes("node's clock jumped", 0.05, life.name)) log.skew = world.random.between(-DAY, DAY);
    const longest = Math.floor(allowed * (this.#isQuiet ? 0.5 : 0.95));
    world.clock.after(world.random.between(longest >> 1, longest), () => this.#step(allowed));
  }
}
