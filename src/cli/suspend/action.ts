import { hasEnded } from '../../api/run.ts';
import { DISPATCHERS } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import { withRuns } from '../common/cluster.ts';
import { findDispatcher } from '../common/find-dispatcher.ts';
import { findRun, titleOf } from '../common/find-run.ts';
import type { ClusterOptions } from '../common/options.ts';
import { print } from '../common/output.ts';
import { suspendAtSource } from './at-source.ts';
import { isHalted, liftHalt } from './halted.ts';
import { resumeRestored } from './restored.ts';

export function setSuspended(name: string, suspend: boolean, options: ClusterOptions): Promise<void> {
  return withRuns(options, async (cluster) => {
    const dispatcher = await findDispatcher(cluster, name);
    if (dispatcher) {
      await cluster.api.patch(DISPATCHERS, dispatcher.metadata, { spec: { suspend } }, { type: 'merge' });
      return print(
        `Dispatcher ${dispatcher.metadata.name} ${suspend ? 'suspended. Its Runs carry on' : 'resumed'}.`,
      );
    }
    const run = await findRun(cluster, name);
    if (hasEnded(run)) {
      throw new UserError(
        `${titleOf(name)} has already ${run.status?.phase.toLowerCase()}. To run what is left, use holdfast retry.`,
      );
    }
    const restored = suspend ? undefined : await resumeRestored(cluster.api, run);
    if (restored) return print(restored);
    const lifts = !suspend && isHalted(run);
    if (lifts) await liftHalt(cluster.api, run);
    const { subject, wasSuspended } = await suspendAtSource(cluster.api, run, suspend);
    if (suspend) print(`${subject} ${wasSuspended ? 'was already suspended' : 'suspended'}.`);
    else print(`${subject} ${wasSuspended || lifts ? 'resumed' : 'was not suspended'}.`);
  });
}
