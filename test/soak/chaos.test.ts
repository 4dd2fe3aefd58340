/** Mixed work under churn while the operator, the API server and etcd are killed, judged by what the work wrote. */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { JOBS, PODS, RUNS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { createDispatcher } from '../dispatchers/support.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { startOperatorProcess } from '../support/command.ts';
import { describeRedis, SERVERS } from '../support/queues.ts';
import { eventually } from '../support/stage.ts';

const SIZES = { tasks: 200, job: 100, group: 3, queue: 100, packed: 300, packedJob: 200 };
const BLOWS = ['operator', 'kube-apiserver', 'operator', 'etcd', 'operator'];

/** Told to stop, it exits 0 with its work undone. Once it has written `done`, nothing stops it from saying so. */
function template(journal: string, task: string, seconds: number) {
  const script = `trap 'exit 0' TERM; line="${task} $HOLDFAST_ATTEMPT $NODE"; echo "start $line" >> "$JOURNAL"
    sleep ${seconds} & wait $!; trap '' TERM; echo "done $line" >> "$JOURNAL"; echo holdfast:done > /dev/termination-log`;
  const env = [
    { name: 'JOURNAL', value: journal },
    { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
  ];
  return {
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: 'main', image: 'busybox', command: ['sh', '-c', script], env }],
    },
  };
}

async function submitAll(api, journal: string, queue) {
  const run = (name, spec) =>
    api.create(RUNS, {
      apiVersion: 'holdfast.dev/v1',
      kind: 'Run',
      metadata: { name, namespace: 'default' },
      spec: { retries: { failures: 0 }, ...spec },
    });
  await run('tasks', {
    roles: [
      {
        name: 'w',
        replicas: SIZES.tasks,
        parallelism: 10,
        template: template(journal, 'tasks/$HOLDFAST_INDEX', 2),
      },
    ],
  });
  const packs = { replicas: SIZES.packed, parallelism: 4, indexesPerPod: 15 };
  await run('packed', {
    roles: [{ name: 'w', ...packs, template: template(journal, 'packed/$(HOLDFAST_INDEX)', 0.5) }],
  });
  await run('group', {
    restartScope: 'Group',
    roles: [{ name: 'w', replicas: SIZES.group, template: template(journal, 'group/$HOLDFAST_INDEX', 12) }],
  });
  const job = {
    managedBy: 'holdfast.dev/controller',
    completionMode: 'Indexed',
    completions: SIZES.job,
    parallelism: 5,
    backoffLimit: 0,
  };
  await api.create(JOBS, {
    metadata: { name: 'job', namespace: 'default' },
    spec: { ...job, template: template(journal, 'job/$JOB_COMPLETION_INDEX', 2) },
  });
  await api.create(JOBS, {
    metadata: {
      name: 'packed-job',
      namespace: 'default',
      annotations: { 'holdfast.dev/indexes-per-pod': '10' },
    },
    spec: {
      ...job,
      completions: SIZES.packedJob,
      template: template(journal, 'packed-job/$JOB_COMPLETION_INDEX', 1),
    },
  });
  for (let i = 0; i < SIZES.queue; i++) await queue.send(String(i));
  const roles = [{ name: 'w', template: template(journal, 'queue/$(cat "$HOLDFAST_MESSAGE_FILE")', 2) }];
  await createDispatcher(
    api,
    { name: 'queue', namespace: 'default' },
    { source: queue.source, maxRuns: 5, run: { roles, retries: { failures: 0 } } },
  );
}

describeCluster('chaos', () => {
  describeRedis('with a queue', () => {
    it('ends with all the work done, and none done twice unless its node died before it could report', async () => {
      const [sandbox, redis] = await Promise.all([startTestSandbox({ nodes: 4 }), SERVERS.Redis()]);
      for (const server of [sandbox, redis]) onTestFinished(() => server.stop());
      const { api, plane, fleet } = sandbox;
      await installCrds(api);
      const start = () =>
        startOperatorProcess(sandbox.kubeconfig, '--allow-queue=127.0.0.1', '--lease-seconds=5');
      const operators = [await start(), await start()];
      onTestFinished(() => operators.forEach(({ child }) => child.kill('SIGKILL')));
      const journal = join(fleet.hostDir, 'journal');
      mkdirSync(fleet.hostDir, { recursive: true });
      writeFileSync(journal, '');
      const entries = () =>
        readFileSync(journal, 'utf8')
          .split('\n')
          .filter(Boolean)
          .map((line) => line.split(' '));
      const done = () => new Set(entries().flatMap(([what, task]) => (what === 'done' ? task : []))).size;
      const total = Object.values(SIZES).reduce((sum, size) => sum + size);
      const queue = redis.createQueue();
      await submitAll(api, journal, queue);

      const strikes = [];
      const churn = sandbox.churn({
        seed: Number(process.env.HOLDFAST_SEED ?? 1),
        say: (line) => strikes.push(line),
      });
      const reach = async (count: number) => {
        while (done() < count) {
          const before = done();
          await eventually(() => done() > before);
        }
      };
      for (const [round, victim] of BLOWS.entries()) {
        await reach((total * (round + 1)) / (BLOWS.length + 2));
        if (victim === 'operator') {
          operators.shift().child.kill('SIGKILL');
          operators.push(await start());
        } else {
          await plane.kill(victim);
          await delay(3000);
          await plane.start(victim);
        }
      }
      await reach(total);
      await churn.stop();
      await eventually(async () => (await queue.remaining()) === 0);
      await eventually(async () =>
        (await listAll(api, RUNS)).every(({ status }) => status.phase === 'Succeeded'),
      );
      expect(
        (await sandbox.kubectl(['wait', '--for=condition=Complete', 'job/job', 'job/packed-job'])).code,
      ).toBe(0);
      await eventually(async () =>
        (await listAll(api, PODS)).every(({ metadata }) => !metadata.finalizers?.length),
      );

      const all = entries();
      const survivors = fleet.nodes.map(({ name }) => name);
      const repeats = all.filter(
        ([what, task], i) =>
          what === 'done' && !task.startsWith('group') && all.slice(i + 1).some((later) => later[1] === task),
      );
      expect(repeats.filter(([, , , node]) => survivors.includes(node))).toEqual([]);
      const lastAttempts = [0, 1, 2].map((index) =>
        all
          .findLast(([, task]) => task === `group/${index}`)
          .slice(0, 3)
          .toSpliced(1, 1)
          .join(),
      );
      expect(new Set(lastAttempts)).toEqual(new Set([expect.stringMatching(/^done,/)]));
      const interrupted = all.length - 2 * all.filter(([what]) => what === 'done').length;
      process.stderr.write(
        `${total} tasks done; ${interrupted} interrupted; ${repeats.length} done again after their node died; ${strikes.filter((line) => line.includes('joins')).length} nodes replaced\n`,
      );
      expect(interrupted).toBeGreaterThan(0);
      expect(all.some(([, task, attempt]) => task.startsWith('packed') && attempt !== '0')).toBe(true);
    });
  });
});
