import type { Clock } from './clock.ts';

/** A map that forgets by age and by size, oldest first. */
export class Recent<T> {
  readonly #entries = new Map<string, { value: T; at: number }>();
  readonly #clock: Clock;
  readonly #limits: { age: number; size: number };

  constructor(clock: Clock, limits: { age: number; size: number }) {
    this.#clock = clock;
    this.#limits = limits;
  }

  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.at + this.#limits.age > this.#clock.now() ? entry.value : undefined;
  }

  values(): T[] {
    const oldest = this.#clock.now() - this.#limits.age;
    return [...this.#entries.values()].filter(({ at }) => at > oldest).map(({ value }) => value);
  }

  set(key: string, value: T): void {
    const now = this.#clock.now();
    this.#entries.delete(key);
    this.#entries.set(key, { value, at: now });
    for (const [oldest, { at }] of this.#entries) {
      if (this.#entries.size <= this.#limits.size && at + this.#limits.age > now) return;
      this.#entries.delete(oldest);
    }
  }
}

/** A test that holds for a key once in each `age`, so that a failure which is tried again is not logged again. */
export function firstTimeWithin(clock: Clock, age: number): (key: string) => boolean {
  const seen = new Recent<true>(clock, { age, size: 10_000 });
  return (key) => {
    if (seen.get(key)) return false;
    seen.set(key, true);
    return true;
  };
}
