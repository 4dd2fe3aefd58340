/** Adopted MPIJobs, with the test as the kubelet. These join the control plane of `kinds.test.ts`. */
import { expect } from 'vitest';
import { CONFIG_MAPS, EVENTS, SECRETS, SERVICES } from '../../src/kube/resources.ts';
import { mpiJob, replicas } from '../formats/support.ts';
import { eventually } from '../support/stage.ts';
import { create, eventAbout, hasCreated, MANAGED, OURS } from './support.ts';

const WORKERS = ['j-worker-0', 'j-worker-1'];
const LAUNCHER = 'j-launcher-0';

/** As Open MPI 4.1 words them. */
const RANK_KILLED =
  'mpirun noticed that process rank 1 with PID 9 on node j-worker-1 exited on signal 9 (Killed).';
const DAEMON_LOST = 'ORTE has lost communication with a remote daemon.';

const sample = (runPolicy = {}, launcher = {}) =>
  mpiJob({ Launcher: replicas('mpi', 1, {}, launcher), Worker: replicas('mpi', 2) }, { runPolicy });

async function running(stage, runPolicy = {}) {
  const job = await create(stage, sample({ ...OURS, ...runPolicy }));
  for (const pod of [...WORKERS, LAUNCHER]) await stage.start(pod);
  await job.state('Running');
  return job;
}

/** sshd exits 0 when it is told to stop. */
async function stops(stage, pod: string, code = 0, exit = {}) {
  await stage.stopping(pod);
  await stage.exit(pod, code, exit);
}

export function mpiJobScenarios(scenario) {
  scenario(
    'the label hands an MPIJob over, and it is Running only once its launcher has joined its workers',
    async (stage) => {
      const job = await create(stage, sample());
      expect((await job.read()).spec.runPolicy).toMatchObject(OURS);
      for (const pod of WORKERS) await stage.pod(pod);
      await stage.start(WORKERS[0]);
      const { conditions } = await job.status({ replicaStatuses: { Worker: { active: 1 } } });
      expect(conditions.map(({ type }) => type)).toEqual(['Created']);
      await hasCreated(stage, WORKERS);
      await stage.start(WORKERS[1]);
      const { metadata, spec } = await stage.start(LAUNCHER);
      await job.state('Running');

      expect(metadata.ownerReferences).toMatchObject([{ kind: 'MPIJob', controller: true }]);
      expect(metadata.labels['training.kubeflow.org/operator-name']).toBe('mpi-operator');
      expect(metadata.annotations['karpenter.sh/do-not-disrupt']).toBe('true');
      expect(spec).toMatchObject({ hostname: 'j-launcher', subdomain: 'j' });
      expect(await stage.api.get(SERVICES, stage.ref('j'))).toBeDefined();
      const { type, data } = await stage.api.get(SECRETS, stage.ref('j-ssh'));
      expect([type, atob(data['ssh-publickey'])]).toEqual([
        'kubernetes.io/ssh-auth',
        expect.stringMatching(/^ssh-rsa /),
      ]);
      expect((await stage.api.get(CONFIG_MAPS, stage.ref('j-config'))).data.hostfile).toBe(
        WORKERS.map((host) => `${host}.j.${stage.namespace}.svc slots=1\n`).join(''),
      );

      await stage.exit(LAUNCHER, 0);
      expect((await job.state('Succeeded')).completionTime).toBeDefined();
      for (const pod of WORKERS) await stage.stopping(pod);
    },
    MANAGED,
  );

  scenario(
    'the label leaves an elastic MPIJob to its own controller',
    async (stage) => {
      const job = await create(stage, sample({}, { args: ['/etc/mpi/discover_hosts.sh'] }));
      expect((await eventAbout(stage, 'j', 'NotManaged')).message).toContain('discover_hosts.sh');
      expect((await job.read()).spec.runPolicy.managedBy).toBeUndefined();
    },
    MANAGED,
  );

  scenario(
    "an MPIJob's evicted worker restarts it for free, though the launcher fails first",
    async (stage) => {
      const job = await running(stage, { backoffLimit: 0 });
      await stage.evict(WORKERS[1]);
      await stage.exit(LAUNCHER, 205, { message: DAEMON_LOST });
      // The Run shows that it is restarting only until its old pods have stopped.
      await job.state('Restarting');
      for (const pod of WORKERS) await stops(stage, pod);
      await stage.pod('j-worker-1-r1');
      await stage.status({ failures: 0, disruptions: 1 }, 'j');
      await job.state('Restarting');
    },
  );

  // Under cgroup v1 the kernel kills only the rank, and the runtime tells of that when sshd ends. Under v2 it kills all.
  for (const [cgroup, code] of [
    ['v1', 0],
    ['v2', 137],
  ] as const)
    scenario(`under cgroup ${cgroup}, a rank that ran out of memory is an MPIJob's cause`, async (stage) => {
      const job = await running(stage, { backoffLimit: 0 });
      // node-problem-detector reports the kill on the node, which the launcher shares.
      await stage.api.create(EVENTS, {
        metadata: { name: stage.node, namespace: 'default' },
        involvedObject: { kind: 'Node', name: stage.node },
        reason: 'OOMKilling',
        message: 'Memory cgroup out of memory: Killed process 9 (train)',
        lastTimestamp: new Date().toISOString(),
      });
      await stage.exit(LAUNCHER, 137, { message: RANK_KILLED });
      await stops(stage, WORKERS[0]);
      await stops(stage, WORKERS[1], code, { reason: 'OOMKilled' });

      const { conditions, replicaStatuses } = await job.state('Failed');
      expect(conditions.at(-1)).toMatchObject({
        reason: 'BackoffLimitExceeded',
        message: expect.stringMatching(/Pod j-worker-1: .*ran out of memory/),
      });
      expect(replicaStatuses).toEqual({ Launcher: {}, Worker: { failed: 1 } });
      await stage.incident(LAUNCHER, { cause: 'Error', collateralOf: WORKERS[1] });
    });

  scenario(
    'a suspended MPIJob has no active pods, and resumes with the edits that Kueue makes',
    async (stage) => {
      const job = await running(stage);
      expect(await stage.holdfast(['suspend', 'mpijob/j'])).toMatchObject({ code: 0 });
      for (const pod of [LAUNCHER, ...WORKERS]) await stops(stage, pod);
      await eventually(job.read, ({ spec, status }) =>
        expect([spec.runPolicy.suspend, status.replicaStatuses]).toEqual([
          true,
          { Launcher: {}, Worker: {} },
        ]),
      );
      const Worker = { replicas: 3, template: { spec: { nodeSelector: { flavor: 'spot' } } } };
      await job.patch({ spec: { runPolicy: { suspend: false }, mpiReplicaSpecs: { Worker } } });
      expect((await stage.pod('j-worker-2-r1')).spec.nodeSelector).toEqual({ flavor: 'spot' });
      expect((await stage.api.get(CONFIG_MAPS, stage.ref('j-config'))).data.hostfile).toContain(
        'j-worker-2.',
      );
      // The count of active pods is saved up to a second after they are made.
      await stage.status({ active: 3, failures: 0, disruptions: 0 }, 'j');
      expect((await stage.holdfast(['status', 'mpijob/j'])).stdout).toMatch(/^worker +3 /m);
    },
  );
}
