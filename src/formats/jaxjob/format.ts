/** A JAXJob as a Run that restarts as a group, since JAX stops every process when one is lost. */
import { kindNamed } from '../../api/job-kinds.ts';
import { containersOf, portsOf } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { overrideVariables } from '../pod-template.ts';

const SET_BY_RUN = ['COORDINATOR_ADDRESS', 'COORDINATOR_PORT', 'NUM_PROCESSES', 'PROCESS_ID'];

export const JAX_JOB = kubeflowFormat({
  type: kindNamed('JAXJob'),
  types: ['Worker'],
  container: 'jax',
  port: { name: 'jaxjob-port', containerPort: 6666 },
  plan(training) {
    overrideVariables(containersOf(training.roles), { PYTHONUNBUFFERED: 1 }, SET_BY_RUN);
    return { restartScope: 'Group', framework: { name: 'JAX', roles: portsOf(training) } };
  },
});
