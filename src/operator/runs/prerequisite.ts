import type { Run } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import type { Actions, Wait, PodPatch } from '../../engine/run/world.ts';
import { Backoff, type Clock } from '../../util/clock.ts';

/** Something that a Run's pods depend on, such as their Service. The reconciler keeps a list of these. */
export abstract class Prerequisite {
  /** While this is set, no pod starts, and the Run says that it waits for this. */
  obstacle?: Wait;
  /** Whether the obstacle also takes away the pods that run, at no cost to the Run. */
  stopsPods = false;
  readonly backoff = new Backoff(200, 10_000);

  /** Brings the cluster in line with a saved decision, before that decision's pods are created. */
  abstract reconcile(run: Run, actions: Actions): Promise<void>;

  patchOf(_run: Run, _role: Role): PodPatch {
    return {};
  }

  protected settle(obstacle?: Wait): void {
    this.obstacle = obstacle;
    this.backoff.reset();
  }

  protected backOff(clock: Clock, obstacle: Wait | undefined): void {
    this.obstacle = obstacle;
    this.backoff.fail(clock.now());
  }
}
