/** The names that completion takes from the kubeconfig and the cluster. */
import { JOB_KINDS, versionsOf } from '../../api/job-kinds.ts';
import type { Resource } from '../../kube/api.ts';
import { DISPATCHERS, NAMESPACES, NODES, PODS, RUNS } from '../../kube/resources.ts';
import { withConnection } from '../common/cluster.ts';
import type { ClusterOptions } from '../common/options.ts';
import type { Lookup } from './expect.ts';
import { contextNames } from '../../kube/kubeconfig.ts';

/** Short, since the user's shell is blocked meanwhile. */
const TIMEOUT = 3000;
const MOST_NAMES = 2000;

/** By the word before the slash. */
const TARGETS = new Map<string, Resource>([
  ['pod', PODS],
  ['node', NODES],
  ...JOB_KINDS.map((row) => [(row.title && row.shortNames?.[0]) ?? row.kind.toLowerCase(), row] as const),
]);

function objectNames(resource: Resource, options: ClusterOptions, prefix = ''): Promise<string[]> {
  // Neither a server that stalls nor a login plugin that waits may keep the process alive.
  setTimeout(() => process.exit(), TIMEOUT).unref();
  return withConnection(options, async (cluster) => {
    const selection = { namespace: cluster.namespace, limit: MOST_NAMES };
    const { items } = await Promise.any(versionsOf(resource).map((one) => cluster.api.list(one, selection)));
    return items.map(({ metadata }) => prefix + metadata.name);
  });
}

export async function namesOf(lookup: Lookup, typed: string, options: ClusterOptions): Promise<string[]> {
  const [prefix, kind = ''] = /^([^/]*)\//.exec(typed) ?? [];
  if (lookup === 'contexts') return contextNames(options.kubeconfig);
  if (lookup === 'namespaces') return objectNames(NAMESPACES, options);
  if (lookup === 'dispatchers') return objectNames(DISPATCHERS, options, prefix);
  if (lookup === 'runs') return objectNames(kind === 'dispatcher' ? DISPATCHERS : RUNS, options, prefix);
  const resource = TARGETS.get(kind);
  return resource ? objectNames(resource, options, prefix) : [...TARGETS.keys()].map((word) => `${word}/`);
}
