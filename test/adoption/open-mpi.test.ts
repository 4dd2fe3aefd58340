/** Real Open MPI over real ssh, in the sandbox. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { toYaml } from '../../src/cli/common/output.ts';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { installCrds, supplyCrds } from '../../src/install/crds.ts';
import { CONFIG_MAPS, NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { which } from '../../src/sandbox/programs/path.ts';
import { mpiJob, replicas } from '../formats/support.ts';
import { runtime, step, trainJob } from '../formats/trainer-support.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { describeNeeding } from '../support/needs.ts';
import { eventually, startTestOperator, WITH_WEBHOOKS } from '../support/stage.ts';
import { create, MANAGED, scenariosOn } from './support.ts';

const [mpirun, mpicc, sshd] = ['mpirun', 'mpicc', 'sshd'].map((name) => which(name, process.env.PATH));
const hostDir = mkdtempSync(join(tmpdir(), 'holdfast-mpi-'));
const program = join(hostDir, 'sum');
afterAll(() => rmSync(hostDir, { recursive: true, force: true }));

/** What an image would have. Its port is one that only ssh's own settings name. */
const FILES = {
  passwd: 'root:*:0:0::/root:/bin/sh\nsshd:*:999:999::/:/bin/false\n',
  ssh_config: 'Port 2222\n',
  sshd_config: 'Port 2222\nHostKey /root/.ssh/id_rsa\nPidFile none\nPasswordAuthentication no\n',
};

/** The sandbox's pods have only loopback, which Open MPI passes over unless it is told. */
const ON_LOOPBACK = ['--mca', 'btl', 'tcp,self', '--mca', 'pml', 'ob1'].concat(
  ['btl_tcp', 'oob_tcp', 'prte'].flatMap((part) => ['--mca', `${part}_if_include`, 'lo']),
);

async function sumJob(stage, trouble: string, spec = {}, metadata = {}) {
  await stage.api.create(CONFIG_MAPS, { metadata: stage.ref('image'), data: FILES });
  const volumeMounts = [
    { name: 'image', mountPath: '/etc/passwd', subPath: 'passwd' },
    { name: 'image', mountPath: '/etc/ssh' },
    { name: 'empty', mountPath: '/run/sshd' },
  ];
  const role = (count: number, fields: object) => {
    const one = replicas('mpi', count, {}, { volumeMounts, ...fields });
    const volumes = [{ name: 'image', configMap: { name: 'image' } }, { name: 'empty' }];
    return {
      ...one,
      template: { spec: { ...one.template.spec, volumes, nodeSelector: { pool: 'shared' } } },
    };
  };
  const saved = join(hostDir, stage.namespace);
  const flags = ['--allow-run-as-root', '--bind-to', 'none', ...ON_LOOPBACK];
  const roles = {
    Launcher: role(1, { command: [mpirun, ...flags, program, saved, trouble] }),
    Worker: role(2, {
      // It is Ready before it listens, like one that installs sshd first.
      command: ['sh', '-c', `sleep 2; exec ${sshd} -De -f /etc/ssh/sshd_config -o ListenAddress=$(POD_IP)`],
      env: [{ name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
      resources: { limits: { memory: '150Mi' } },
    }),
  };
  const manifest = mpiJob(roles, { runPolicy: { backoffLimit: 0 }, ...spec }, metadata);
  return { manifest, progress: () => (existsSync(saved) ? readFileSync(saved, 'utf8') : '') };
}

const firstVerdict = async (stage, target: string) =>
  JSON.parse((await stage.holdfast(['why', target, '-o', 'json'])).stdout).verdicts[0];

const isReady = Boolean(mpirun && mpicc && sshd) && process.getuid?.() === 0;

describeNeeding('root, Open MPI and sshd', isReady, 'Open MPI', () =>
  describeCluster('over ssh', () => {
    let sandbox, operator;
    beforeAll(async () => {
      execFileSync(mpicc, ['-O0', '-o', program, join(import.meta.dirname, 'mpi-sum.c')]);
      sandbox = await startTestSandbox({ nodes: 1 });
      await sandbox.fleet.label('node-1', { pool: 'shared' });
      await Promise.all([installCrds(sandbox.api), supplyCrds(sandbox.api, standInCrds(['MPIJob']))]);
      operator = await startTestOperator(sandbox, WITH_WEBHOOKS);
    });
    afterAll(async () => {
      await operator?.stop();
      await sandbox?.stop();
    });
    const scenario = scenariosOn(() => sandbox);
    /** The stage's own node runs nothing. */
    const withoutNode = (stage) => stage.api.delete(NODES, { name: stage.node });

    scenario(
      'an adopted job finishes through the loss of a node, with no retry to spend',
      async (stage) => {
        await withoutNode(stage);
        const { manifest, progress } = await sumJob(stage, 'hang', { slotsPerWorker: 2 });
        // Only the workers use these nodes, and no other test's pods do.
        await Promise.all([1, 2].map(() => sandbox.fleet.add({ pool: 'own' })));
        manifest.spec.mpiReplicaSpecs.Worker.template.spec.nodeSelector = { pool: 'own' };
        const job = await create(stage, manifest);
        await eventually(() => progress() === '10 100\n');
        await job.state('Running');
        await sandbox.disrupt(
          'deleteNode',
          (await stage.api.get(PODS, stage.ref('j-worker-1'))).spec.nodeName,
        );

        const { conditions, replicaStatuses } = await job.status({ completionTime: expect.any(String) });
        const logs = await stage.holdfast(['logs', 'mpijob/j']);
        expect(conditions.at(-1), logs.stdout).toMatchObject({ reason: 'MPIJobSucceeded' });
        expect(replicaStatuses.Launcher).toEqual({ succeeded: 1 });
        expect(progress()).toBe('20 200\n');
        expect(logs.stdout).toContain('rank 3 of 4 on j-worker-1 from step 10');
        const { status } = await stage.api.get(RUNS, stage.ref('j'));
        expect(status).toMatchObject({ failures: 0, disruptions: 1 });
        expect(await firstVerdict(stage, 'mpijob/j')).toMatchObject({ cause: 'NodeLost' });
      },
      MANAGED,
    );

    scenario("a TrainJob's ranks find each other", async (stage) => {
      await withoutNode(stage);
      const { manifest, progress } = await sumJob(stage, 'none');
      const { Launcher, Worker } = manifest.spec.mpiReplicaSpecs;
      const steps = [step('node', 'none'), step('launcher', 'trainer')];
      [Worker, Launcher].forEach(({ template }, i) => {
        template.spec.containers[0].name = 'node';
        steps[i].template.spec.template = template;
      });
      const mpi = runtime({ mpi: {} }, steps);
      mpi.spec.template.spec.successPolicy = { operator: 'All', targetReplicatedJobs: ['launcher'] };
      const input = toYaml([mpi, trainJob({ trainer: { numNodes: 2 } })]);
      const { code, stdout, stderr } = await stage.holdfast(['run', '--logs', '-f', '-'], { input });
      expect(code, stdout + stderr).toBe(0);
      expect(stdout).toContain('rank 1 of 2 on t-node-0-1');
      expect(progress()).toBe('20 60\n');
    });

    scenario('a rank that runs out of memory is the cause, and its worker gets more', async (stage) => {
      await withoutNode(stage);
      const annotations = { 'holdfast.dev/max-memory': '1Gi' };
      const { manifest: input, progress } = await sumJob(stage, 'greed', {}, { annotations });
      const { code, stdout, stderr } = await stage.holdfast(['run', '--logs', '-f', '-'], { input });
      expect(code, stdout + stderr).toBe(0);
      expect(progress()).toBe('20 60\n');
      const { status } = await stage.api.get(RUNS, stage.ref('j'));
      expect([status.failuresByCause, status.excused]).toEqual([{ OutOfMemory: 1 }, 1]);
      expect(await firstVerdict(stage, 'run/j')).toMatchObject({ cause: 'OutOfMemory', pod: 'j-worker-1-0' });
    });
  }),
);
