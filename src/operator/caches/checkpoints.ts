/** When each pod, or each group, last saved its work, as far as its logs have shown. A new leader reads them again. */
import type { Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import type { Clock } from '../../util/clock.ts';
import { Recent } from '../../util/recent.ts';
import type { Checkpoint } from '../../verdict/evidence.ts';

/** Whose work a line in one pod's log says has been saved. */
export type SavedFor = 'Pod' | 'Attempt' | 'Run';

function keysOf({ metadata: { uid, labels = {} } }: Pod): Record<SavedFor, string> {
  const run = `${labels[LABELS.runUid]}`;
  return { Pod: uid, Attempt: `${run}/${labels[LABELS.attempt]}`, Run: run };
}

export class Checkpoints {
  readonly #known: Recent<Checkpoint>;

  constructor(clock: Clock) {
    this.#known = new Recent(clock, { age: 86_400_000, size: 100_000 });
  }

  of(pod: Pod): Checkpoint | undefined {
    const keys = keysOf(pod);
    return this.#known.get(keys.Pod) ?? this.#known.get(keys.Attempt) ?? this.#known.get(keys.Run);
  }

  /** Takes what one read has found. A doubt lasts until a later checkpoint is seen. */
  note(pod: Pod, savedFor: SavedFor, found: Checkpoint): void {
    const key = keysOf(pod)[savedFor];
    const before = this.#known.get(key) ?? {};
    const isLater = (found.at ?? 0) > (before.at ?? 0);
    this.#known.set(key, isLater ? found : { ...before, mayBeLater: before.mayBeLater || found.mayBeLater });
  }
}
