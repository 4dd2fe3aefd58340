/** The MPI Operator's MPIJob, v2beta1. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import { listAt } from '../../util/json.ts';
import type { JobFormat, OriginalController } from '../adopted.ts';
import { CONFIG_MAP } from '../finish-job.ts';
import { DEFAULT_BACKOFF_LIMIT } from '../job/translate.ts';
import type { Training } from '../kubeflow/common.ts';
import { kubeflowFormat } from '../kubeflow/format.ts';
import { count } from '../kubeflow/schema.ts';
import { checkMpi, elasticity, type Fields, planMpi } from './plan.ts';
import { IMPLEMENTATIONS } from './wiring.ts';

const TYPE = kindNamed('MPIJob');

const CONTROLLER: OriginalController = {
  project: 'the MPI Operator',
  image: /(^|\/)mpi-operator$/,
  label: ['app.kubernetes.io/name', 'mpi-operator'],
  read: ({ flag }) => ({
    runs: () => true,
    namespace: flag('namespace').find((name) => !name.includes('$')),
    handOver: 'scale it to 0, or give each job the label holdfast.dev/manage=true',
  }),
};

function check(job: Training<Fields>): void {
  checkMpi(job);
  for (const { path, restartPolicy } of job.roles)
    if (restartPolicy !== 'Never' && restartPolicy !== 'OnFailure')
      job.diagnostics.refuse([...path, 'restartPolicy'], 'must be Never or OnFailure');
}

const FORMAT: JobFormat = kubeflowFormat<Fields>(
  {
    type: TYPE,
    fields: z.object({
      slotsPerWorker: count.optional(),
      sshAuthMountPath: z.string().optional(),
      mpiImplementation: z.enum(IMPLEMENTATIONS).optional(),
      launcherCreationPolicy: z.enum(['AtStartup', 'WaitForWorkersReady']).optional(),
      runLauncherAsWorker: z.boolean().optional(),
    }),
    types: ['Launcher', 'Worker'],
    needs: 'Launcher',
    namesHosts: true,
    operator: 'mpi-operator',
    companions: [CONFIG_MAP],
    check,
    // The MPI Operator leaves retries to the launcher's Job.
    plan: (job) => ({ ...planMpi(job), defaultBackoffLimit: DEFAULT_BACKOFF_LIMIT }),
  },
  {
    // Kueue takes Running to mean that all pods are ready.
    runsWhenWhole: true,
    failureReasons: { FailureLimitExceeded: 'BackoffLimitExceeded', DeadlineExceeded: 'DeadlineExceeded' },
  },
);

export const MPI_JOB: JobFormat = {
  ...FORMAT,
  controller: CONTROLLER,
  managedByField: ['spec', 'runPolicy', 'managedBy'],
  needsSecret: true,
  unfaithful: elasticity,
  // The MPI Operator makes a Service and a launcher's Job even for a job that is suspended.
  hasStarted: ({ status }) => listAt(status, 'conditions').length > 0,
  // The training operator's v1 has the same CRD name, so a cluster may serve that instead.
  claim: (job) => (job.apiVersion === TYPE.apiVersion ? FORMAT.claim(job) : 'Other'),
};
