import { hasEnded } from '../../api/run.ts';
import { Informer } from '../../kube/informer.ts';
import { RUNS } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import { withRuns } from '../common/cluster.ts';
import { findRun, titleOf } from '../common/find-run.ts';
import { type IndexOptions, isNarrowed } from '../common/index-options.ts';
import { interruption } from '../common/interrupt.ts';
import type { ClusterOptions } from '../common/options.ts';
import { print } from '../common/output.ts';
import { selectIndexes } from '../common/select-indexes.ts';
import { followLogs, type LogSelection, printLogs } from './pod-logs.ts';
import { printFailed } from './print-failed.ts';

export type LogsOptions = ClusterOptions &
  IndexOptions &
  LogSelection & { follow?: boolean; failed?: boolean };

export function logs(name: string, options: LogsOptions): Promise<void> {
  return withRuns(options, async (cluster) => {
    const { api, namespace } = cluster;
    const run = await findRun(cluster, name);
    const selection = {
      ...options,
      indexes: isNarrowed(options) ? await selectIndexes(api, run, titleOf(name), options) : undefined,
    };
    if (options.failed) return printFailed(api, run, titleOf(name), selection);
    if (!options.follow || hasEnded(run)) {
      const { pods, read } = await printLogs(api, run, selection, print);
      if (pods === 0 && run.status?.message && !hasEnded(run))
        throw new UserError(`no such pod exists. The Run is waiting: ${run.status.message}`);
      if (pods === 0)
        throw new UserError(
          'no such pod exists: it has not started yet, or it went with its node, and its log with it. --failed shows what was kept of failures.',
        );
      if (read === 0) throw new UserError('no log could be read.');
      return;
    }
    const over = new AbortController();
    const watch = new Informer(api, RUNS, {
      namespace,
      fieldSelector: `metadata.name=${run.metadata.name}`,
      from: run,
      onChange: ({ type, object }) => (type === 'deleted' || hasEnded(object)) && over.abort(),
    });
    await watch.start();
    await followLogs(api, run, { ...selection, write: print, until: over.signal, signal: interruption() });
    watch.stop();
  });
}
