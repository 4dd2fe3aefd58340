/** The training operator's MPIJob, v1, as a copy. Its launcher starts ranks with kubectl exec; here it uses ssh. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { type Training, type TrainingKind, translateTraining } from '../kubeflow/common.ts';
import { count, type Replicas } from '../kubeflow/schema.ts';
import type { Translated } from '../translation.ts';
import { checkMpi, type Fields, isLauncher, planMpi } from './plan.ts';

type Job = Training<Fields & { mainContainer?: string }>;

/** For commands that name the script through which the original reaches a worker. */
const SCRIPTS = { 'kubexec.sh': '#!/bin/sh\nexec ssh "$@"\n' };

const IDLES = /^(\S*\/)?((ba)?sh -c )?(sleep \w+|tail -f \/dev\/null)$/;

/** A worker only had to stay alive. Now it has to run sshd. */
function serveSsh({ path, template }: Replicas, { diagnostics }: Job): void {
  const [container] = template.spec.containers;
  const command = [container?.command ?? [], container?.args ?? []].flat().join(' ').trim();
  const at = [...path, 'template', 'spec', 'containers', 0];
  if (!container || command.includes('sshd')) return;
  if (command === '' || IDLES.test(command)) {
    Object.assign(container, { command: undefined, args: undefined });
    diagnostics.warn(
      [...at, 'image'],
      "must have /usr/sbin/sshd and let root log in: ranks start over ssh, not kubectl exec. They get the container's variables only through mpirun -x",
    );
  } else {
    diagnostics.warn([...at, 'command'], 'must start sshd: ranks start over ssh, not kubectl exec');
  }
}

const KIND: TrainingKind<Job['spec']> = {
  type: kindNamed('MPIJob'),
  fields: z.object({ slotsPerWorker: count.optional(), mainContainer: z.string().optional() }),
  types: ['Launcher', 'Worker'],
  needs: 'Launcher',
  namesHosts: true,
  check: checkMpi,
  plan(job) {
    for (const role of job.roles) if (!isLauncher(role)) serveSsh(role, job);
    if (job.spec.mainContainer)
      job.diagnostics.notHonoured(['spec', 'mainContainer'], "ranks start in a worker's first container");
    return planMpi(job, SCRIPTS);
  },
};

export const MPI_JOB_V1 = {
  apiVersion: 'kubeflow.org/v1',
  kind: KIND.type.kind,
  translate: (job: Manifest): Translated => translateTraining(KIND, job),
};
