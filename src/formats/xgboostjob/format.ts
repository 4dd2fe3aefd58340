/** An XGBoostJob as a Run that restarts as a group, since its tracker takes no member back. */
import { kindNamed } from '../../api/job-kinds.ts';
import { containersOf, hostOf, portsOf } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { isLeader } from '../kubeflow/schema.ts';
import { overrideVariables } from '../pod-template.ts';

/** Linux limits a variable to 128 KiB, and an address in `WORKER_ADDRS` takes up to 128 bytes. */
const MAX_WORKERS = 1000;

export const XGBOOST_JOB = kubeflowFormat({
  type: kindNamed('XGBoostJob'),
  types: ['Master', 'Worker'],
  hasOneMaster: true,
  namesHosts: true,
  container: 'xgboost',
  port: { name: 'xgboostjob-port', containerPort: 9999 },
  check({ roles, diagnostics }) {
    if (!roles.some(isLeader)) diagnostics.refuse(['spec', 'xgbReplicaSpecs'], 'needs a Master');
    for (const { path } of roles.filter(({ replicas }) => replicas > MAX_WORKERS))
      diagnostics.refuse([...path, 'replicas'], `cannot exceed ${MAX_WORKERS}, since WORKER_ADDRS lists all`);
  },
  plan(training) {
    const ports = portsOf(training);
    const [, workers] = training.roles;
    const hosts = workers && Array.from({ length: workers.replicas }, (_, i) => hostOf(training, workers, i));
    const listed = hosts?.[0] && { WORKER_PORT: ports[1]?.port, WORKER_ADDRS: hosts.join(',') };
    const ranks = ['MASTER_ADDR', 'MASTER_PORT', 'WORLD_SIZE', 'RANK'];
    overrideVariables(containersOf(training.roles), { PYTHONUNBUFFERED: 1, ...listed }, ranks);
    return {
      restartScope: 'Group',
      // XGBoost reads the same four variables as PyTorch.
      framework: { name: 'PyTorch', roles: ports, torchrun: false },
      ofRole: (role) => ({ purpose: isLeader(role) ? 'Decide' : undefined }),
    };
  },
});
