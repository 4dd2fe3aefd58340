/** A PaddleJob as a Run that restarts as a group, since its launchers meet only once. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import { containersOf, hostOf, portsOf, sizeOf } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { isLeader } from '../kubeflow/schema.ts';
import { overrideVariables } from '../pod-template.ts';

const OWN_ADDRESS = { name: 'POD_IP_DUMMY', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } };
const fields = z.object({ elasticPolicy: z.looseObject({}).optional() });

export const PADDLE_JOB = kubeflowFormat<z.output<typeof fields>>({
  type: kindNamed('PaddleJob'),
  fields,
  types: ['Master', 'Worker'],
  namesHosts: true,
  container: 'paddle',
  port: { name: 'master', containerPort: 36_543 },
  plan(training) {
    const { metadata, spec, diagnostics } = training;
    if (spec.elasticPolicy) diagnostics.notHonoured(['spec', 'elasticPolicy'], 'Kubeflow ignores it too');
    const roles = training.roles.filter(({ replicas }) => replicas > 0);
    const [lead] = roles;
    const port = portsOf({ ...training, roles })[0]?.port;
    for (const role of roles) {
      const values = {
        PYTHONUNBUFFERED: 1,
        PADDLE_JOB_ID: metadata.name ?? '$(HOLDFAST_RUN)',
        PADDLE_NNODES: sizeOf(roles),
        PADDLE_MASTER: lead && `${hostOf(training, lead, 0)}:${port}`,
        ...(roles.some(isLeader) && { [isLeader(role) ? 'PADDLE_SERVER_NUM' : 'PADDLE_TRAINER_NUM']: 1 }),
      };
      overrideVariables(containersOf([role]), values, [OWN_ADDRESS.name]);
    }
    // A launcher serves the others only if PADDLE_MASTER is its own IP address.
    for (const { env } of lead?.template.spec.containers ?? []) env?.push(OWN_ADDRESS);
    const env = [{ key: 'PADDLE_MASTER', value: `$(${OWN_ADDRESS.name}):${port}`, index: 0 }];
    return {
      restartScope: 'Group',
      ofRole: (role) =>
        role === lead ? { purpose: isLeader(role) ? 'Decide' : undefined, members: { env } } : {},
    };
  },
});
