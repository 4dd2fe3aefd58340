/** The shell loop of a packed pod. It keeps the journal of what really ran, and words its report by itself. */
import type { Life, World } from './world.ts';

export class PackLoop {
  readonly #world: World;
  readonly #life: Life;
  readonly #startedAt: number;
  #report = '';

  constructor(world: World, life: Life) {
    this.#world = world;
    this.#life = life;
    this.#startedAt = world.clock.now();
    this.#reach(life.index);
  }

  /** The index under way has succeeded. False if it was the last. */
  advance(): boolean {
    const { pack, current } = this.#life;
    const next = pack[pack.indexOf(current) + 1];
    if (next !== undefined) this.#reach(next);
    return next !== undefined;
  }

  /** How the container ends when the index under way ends so. */
  exitFor(exit) {
    const life = this.#life;
    if (exit.reason === 'StartError') return exit;
    const isKilled = exit.exitCode === 137 || exit.exitCode === 255;
    life.isUnreported = isKilled && this.#world.strikes('report overwritten', 0.2, life.name);
    if (life.isUnreported) return { ...exit, message: "the program's own" };
    if (life.current !== life.index && !life.finishedWork) this.#world.note('ended in mid-pack', life.name);
    if (exit.exitCode !== 0) return { ...exit, message: this.#report };
    if (life.finishedWork) return { ...exit, message: `${this.#report}holdfast:done` };
    return { exitCode: 143, reason: 'Error', message: this.#report };
  }

  #reach(index: number): void {
    const milliseconds = Math.round(this.#world.clock.now() - this.#startedAt);
    this.#life.current = index;
    this.#report = `holdfast: reached index ${index} after ${milliseconds} ms\n`;
  }
}
