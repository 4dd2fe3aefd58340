import { isFinished } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import type { Decision } from '../../engine/run/world.ts';
import type { Clock } from '../../util/clock.ts';
import { Recent } from '../../util/recent.ts';

/**
 * The Runs that this operator saw from start to success, with every pod finished when it was released. Nothing of such
 * a Run can still be running, which spares an adopted job a list of its pods before it ends.
 */
export class CleanEndings {
  readonly #states: Recent<'CleanSoFar' | 'Clean' | 'InDoubt'>;

  constructor(clock: Clock) {
    this.#states = new Recent(clock, { age: 600_000, size: 10_000 });
  }

  saved({ metadata: { uid, generation }, status: before }: Run, { status, actions }: Decision): void {
    if (before && this.#states.get(uid) !== 'CleanSoFar') return;
    // After a retry or an edit, a pod may exist that the caches have not shown.
    const isPlain = generation === 1 && !status?.failures && !status?.disruptions;
    if (!isPlain || !actions.retirements.every(({ pod }) => isFinished(pod)))
      this.#states.set(uid, 'InDoubt');
    else this.#states.set(uid, status?.reason === 'Completed' ? 'Clean' : 'CleanSoFar');
  }

  has({ metadata }: Run): boolean {
    return this.#states.get(metadata.uid) === 'Clean';
  }
}
