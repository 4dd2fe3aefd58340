import { DISPATCH } from '../../api/dispatcher.ts';
import type { KubeObject } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import { listAll } from '../../kube/api.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { RUNS } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import { type Cluster, withRuns } from '../common/cluster.ts';
import { findDispatcher, listDispatchers } from '../common/find-dispatcher.ts';
import { findRunOr } from '../common/find-run.ts';
import type { ClusterOptions } from '../common/options.ts';
import { type DataFormat, note, print, printData } from '../common/output.ts';
import { lastRetryOfJob } from '../retry/chain.ts';
import { badNodesTable, findBadNodes } from './bad-nodes.ts';
import { dispatcherOverview, dispatcherSummary, healingOfRuns } from './describe-dispatcher.ts';
import { details, overview } from './describe-run.ts';
import { printFailedInputs } from './failed-inputs.ts';
import { findHolds, holdsTable } from './holds.ts';
import { lastWordsOf } from './last-words.ts';
import { lastRetryOf, retriesOf } from './retries.ts';
import { findStuck } from './stuck.ts';
import { viewOfSweep } from './sweep-view.ts';

export type StatusOptions = ClusterOptions & {
  allNamespaces?: boolean;
  failed?: boolean;
  output?: DataFormat;
};

export function status(name: string | undefined, options: StatusOptions): Promise<void> {
  const { allNamespaces = false, output } = options;
  if (name && allNamespaces)
    throw new UserError('a Run cannot be looked up by name across namespaces: use -n.');
  if (options.failed && !name) throw new UserError("--failed needs a Run's name.");
  return withRuns(options, async (cluster) => {
    if (name && options.failed)
      return printFailedInputs(cluster.api, await lastRetryOf(cluster.api, await findShown(cluster, name)));
    if (name) return statusOfOne(cluster, name, output);
    const selection = { namespace: allNamespaces ? undefined : cluster.namespace };
    const runs = await listAll(cluster.api, RUNS, selection);
    const dispatchers = await listDispatchers(cluster.api, selection);
    const items = [...runs, ...dispatchers].map(withoutManagedFields);
    const heldNodes = await findHolds(cluster.api, selection.namespace).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      note(`Held nodes are left out: ${error.message}`);
      return [];
    });
    const dispatching = dispatchers.map(({ metadata }) => metadata.namespace ?? '');
    const { stuck, absent } = await findStuck(cluster.api, runs, dispatching);
    for (const { message } of absent) note(message);
    const badNodes = await findBadNodes(cluster.api, runs);
    const tables = [
      ...(runs.length > 0 ? [overview(runs, allNamespaces, Date.now(), stuck)] : []),
      ...(dispatchers.length > 0 ? [dispatcherOverview(dispatchers, allNamespaces, Date.now())] : []),
      ...(heldNodes.length > 0 ? [holdsTable(heldNodes, allNamespaces, Date.now())] : []),
      ...(badNodes.length > 0 ? [badNodesTable(badNodes)] : []),
    ];
    if (output) printData({ apiVersion: 'v1', kind: 'List', items, heldNodes, badNodes }, output);
    else if (tables.length > 0) print(tables.join('\n\n'));
    else
      note(allNamespaces ? 'There are no Runs.' : `There are no Runs in the namespace ${cluster.namespace}.`);
  });
}

async function statusOfOne(cluster: Cluster, name: string, output: DataFormat | undefined): Promise<void> {
  const dispatcher = await findDispatcher(cluster, name);
  if (dispatcher) {
    for (const { message } of (await findStuck(cluster.api, [], [cluster.namespace])).absent) note(message);
    if (output) return printData(withoutManagedFields(dispatcher), output);
    const own = {
      namespace: cluster.namespace,
      labelSelector: `${DISPATCH.label}=${dispatcher.metadata.name}`,
    };
    const runs = (await listAll(cluster.api, RUNS, own).catch(ignoring(403))) ?? [];
    return print([dispatcherSummary(dispatcher), ...healingOfRuns(runs, Date.now())].join('\n\n'));
  }
  const run = withoutManagedFields(await findShown(cluster, name));
  for (const view of output ? [] : await retriesOf(cluster.api, run)) print(`${view}\n`);
  const blocker = (await findStuck(cluster.api, [run])).stuck.get(run.metadata.uid);
  if (!output)
    return print(
      [
        details(run, Date.now(), blocker, await viewOfSweep(cluster.api, run)),
        ...(await lastWordsOf(cluster.api, run)),
      ].join('\n\n'),
    );
  if (blocker) note(blocker.message);
  printData(run, output);
}

/** A Job that Holdfast did not run is shown by its latest retry, if it has one. */
function findShown(cluster: Cluster, reference: string): Promise<Run> {
  return findRunOr(cluster, reference, async (job) => {
    const last = await lastRetryOfJob(cluster.api, job);
    if (last) note(`Job ${job.metadata.name} has been retried as ${last.metadata.name}.`);
    return last;
  });
}

function withoutManagedFields<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
