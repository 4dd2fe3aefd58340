/** A TFJob as a Run with a role for each of its replica types. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import { containersOf, portsOf, sizeOf } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { isLeader } from '../kubeflow/schema.ts';
import { overrideVariables } from '../pod-template.ts';

const fields = z.object({
  successPolicy: z.enum(['', 'AllWorkers']).optional(),
  enableDynamicWorker: z.boolean().optional(),
});

export const TF_JOB = kubeflowFormat<z.output<typeof fields>>({
  type: kindNamed('TFJob'),
  fields,
  types: ['Chief', 'Master', 'PS', 'Worker', 'Evaluator'],
  container: 'tensorflow',
  port: { name: 'tfjob-port', containerPort: 2222 },
  plan(training) {
    const { kind, spec, roles } = training;
    const mains = containersOf(roles).filter(({ name }) => name === kind.container);
    if (sizeOf(roles) > 1) overrideVariables(mains, {}, ['TF_CONFIG']);
    const workers = roles.find(({ name }) => name === 'worker')?.replicas ?? 0;
    const hasChief = roles.some((role) => isLeader(role) && role.replicas > 0);
    const dynamic = spec.enableDynamicWorker || undefined;
    const firstWorkerDecides = !hasChief && spec.successPolicy !== 'AllWorkers';
    return {
      framework: { name: 'TensorFlow', roles: portsOf(training), container: kind.container, sparse: dynamic },
      completion: { succeedWhen: firstWorkerDecides ? [{ role: 'worker', indexes: '0' }] : undefined },
      ofRole: (role) => {
        if (role.name === 'worker')
          return { elastic: dynamic, minSucceeded: dynamic && hasChief ? 0 : undefined };
        return { purpose: isLeader(role) && hasChief ? 'Decide' : 'Serve' };
      },
      tolerated: dynamic && 'worker',
      minMembers: dynamic && sizeOf(roles) - workers + Math.min(1, workers),
    };
  },
});
