/** The part of a Run's world that the shared caches know: its job, its quota, its namespace and the nodes. */
import { isAdmittedByKueue } from '../../api/kueue.ts';
import { isAdopted } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { chooseGangScheduler } from '../../engine/run/pod-group.ts';
import type { World } from '../../engine/run/world.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { RunCaches } from './run-caches.ts';
import type { WorkloadReconciler } from './workload-reconciler.ts';

export function surroundingsOf(
  run: Run | undefined,
  { caches, clusterState }: { caches: RunCaches; clusterState: ClusterState },
  workload: WorkloadReconciler,
): Omit<World, 'now' | 'pods'> {
  const owners = run && isAdopted(run) ? clusterState.workloads.ownersOf(run) : [];
  const [job] = owners;
  const quota = run && workload.quotaOf(run, owners);
  return {
    gangScheduler: run && chooseGangScheduler(run, caches.gangs.installed()),
    defaults: clusterState.defaultsIn(run?.metadata.namespace),
    quota,
    admittedByKueue:
      run &&
      !quota &&
      job &&
      isAdmittedByKueue(
        owners.map(({ object }) => object?.metadata),
        run.spec.roles[0]?.template.metadata,
      ),
    autopilot: clusterState.autopilot.isOn,
    ownerGone: (job?.gone ?? job?.object?.metadata.deletionTimestamp) !== undefined,
    nodes: clusterState.nodes.all,
    eventsOf: (pod) => clusterState.eventsOf(pod),
    evidenceOf: (pod) => ({
      ...clusterState.evidenceOf(pod),
      watchHistory: caches.pods.watchHistoryOf(pod),
    }),
  };
}
