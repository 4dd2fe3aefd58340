/** A PyTorchJob as a Run that restarts as a group, unless it is elastic. */
import * as z from 'zod';
import { kindNamed, namespacedKind } from '../../api/job-kinds.ts';
import type { Framework } from '../../api/run-peers.ts';
import { companion } from '../finish-job.ts';
import { containersOf, portsOf, type Training } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { count, isLeader, type Replicas } from '../kubeflow/schema.ts';
import { overrideVariables } from '../pod-template.ts';
import type { Companion } from '../translation.ts';

const elasticPolicy = z.strictObject({
  minReplicas: count.min(1).optional(),
  maxReplicas: count.min(1).optional(),
  maxRestarts: count.optional(),
  nProcPerNode: count.min(1).optional(),
  rdzvBackend: z.string().optional(),
  rdzvHost: z.string().optional(),
  rdzvPort: count.min(1).max(65_535).optional(),
  rdzvId: z.string().optional(),
  rdzvConf: z.array(z.strictObject({ key: z.string().optional(), value: z.string().optional() })).optional(),
  standalone: z.boolean().optional(),
  metrics: z.array(z.looseObject({})).optional(),
});
const fields = z.object({ nprocPerNode: z.string().optional(), elasticPolicy: elasticPolicy.optional() });

type ElasticPolicy = z.output<typeof elasticPolicy>;
type Rendezvous = NonNullable<Framework['rendezvous']>;

const ELASTIC = ['spec', 'elasticPolicy'];
const AUTOSCALER = namespacedKind('autoscaling/v2', 'HorizontalPodAutoscaler');

function rendezvousOf(policy: ElasticPolicy, roles: Replicas[]): Rendezvous {
  const workers = roles.find(({ name }) => name === 'worker')?.replicas || 1;
  const minMembers = policy.minReplicas ?? policy.maxReplicas ?? workers;
  const maxMembers = policy.maxReplicas ?? minMembers;
  return {
    minMembers,
    maxMembers,
    host: policy.rdzvHost,
    port: policy.rdzvPort,
    backend: policy.rdzvBackend,
  };
}

function wire(roles: Replicas[], policy: ElasticPolicy | undefined): void {
  const constants = {
    PYTHONUNBUFFERED: '1',
    PET_RDZV_ID: policy?.rdzvId,
    PET_MAX_RESTARTS: policy?.maxRestarts,
    PET_RDZV_CONF:
      policy?.rdzvConf?.map(({ key = '', value = '' }) => `${key}=${value}`).join(',') || undefined,
    PET_STANDALONE: policy?.standalone ? '' : undefined,
  };
  overrideVariables(containersOf(roles), constants, [
    'PET_NPROC_PER_NODE',
    'PET_NNODES',
    ...(policy ? ['PET_RDZV_ENDPOINT', 'PET_RDZV_BACKEND'] : []),
    ...(roles.some(isLeader) ? ['MASTER_ADDR', 'MASTER_PORT', 'WORLD_SIZE', 'RANK'] : []),
    ...(roles.some(isLeader) ? ['PET_MASTER_ADDR', 'PET_MASTER_PORT', 'PET_NODE_RANK'] : []),
  ]);
}

function autoscalerOf(training: Training, { metrics }: ElasticPolicy, rendezvous: Rendezvous): Companion[] {
  const { manifest: job, diagnostics, adopting } = training;
  const source = [...ELASTIC, 'metrics'];
  if (!metrics?.length) return [];
  if (!adopting) {
    diagnostics.notHonoured(source, "nothing scales a Run by itself. Change its worker role's replicas");
    return [];
  }
  const { name, namespace } = job.metadata;
  const spec = {
    scaleTargetRef: { apiVersion: job.apiVersion, kind: job.kind, name },
    minReplicas: rendezvous.minMembers,
    maxReplicas: rendezvous.maxMembers,
    metrics,
  };
  return [companion(AUTOSCALER, { name, namespace }, { spec }, source)];
}

export const PYTORCH_JOB = kubeflowFormat<z.output<typeof fields>>({
  type: kindNamed('PyTorchJob'),
  fields,
  types: ['Master', 'Worker'],
  hasOneMaster: true,
  container: 'pytorch',
  port: { name: 'pytorchjob-port', containerPort: 23_456 },
  companions: [AUTOSCALER],
  check({ spec: { elasticPolicy: elastic, nprocPerNode }, diagnostics }) {
    if (nprocPerNode !== undefined && elastic?.nProcPerNode !== undefined)
      diagnostics.refuse([...ELASTIC, 'nProcPerNode'], 'cannot be set together with spec.nprocPerNode');
    if ((elastic?.minReplicas ?? 0) > (elastic?.maxReplicas ?? Infinity))
      diagnostics.refuse([...ELASTIC, 'minReplicas'], 'cannot exceed maxReplicas');
  },
  plan(training) {
    const { spec, roles } = training;
    const elastic = spec.elasticPolicy;
    const rendezvous = elastic && rendezvousOf(elastic, roles);
    const processesPerMember = spec.nprocPerNode ?? elastic?.nProcPerNode?.toString() ?? 'auto';
    wire(roles, elastic);
    return {
      restartScope: elastic ? undefined : 'Group',
      framework: { name: 'PyTorch', roles: portsOf(training), processesPerMember, rendezvous },
      completion: { succeedWhen: elastic && !roles.some(isLeader) ? [{ count: 1 }] : undefined },
      ofRole: (role) => (isLeader(role) ? { purpose: 'Decide' } : { elastic: elastic && true }),
      minMembers: rendezvous?.minMembers,
      companions: elastic && rendezvous && autoscalerOf(training, elastic, rendezvous),
    };
  },
});
