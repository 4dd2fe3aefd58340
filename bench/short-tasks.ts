// Instant tasks as real processes: one indexed Job under the tuned Job controller, and under Holdfast with indexes-per-pod.
// Usage: npm run bench -- short-tasks -t sandbox, or -t lab. HOLDFAST_BENCH_ROUNDS sets how many rounds there are.
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { installCrds } from '../src/install/crds.ts';
import { Client } from '../src/kube/client.ts';
import { Informer } from '../src/kube/informer.ts';
import { loadKubeconfig } from '../src/kube/kubeconfig.ts';
import { JOBS } from '../src/kube/resources.ts';
import { describeLab, inside, startLab } from '../test/lab/lab.ts';
import { describeCluster, startTestSandbox } from '../test/support/cluster.ts';
import { startOperatorProcess } from '../test/support/command.ts';
import { against, median, say } from './support/report.ts';

const ROUNDS = Number(process.env.HOLDFAST_BENCH_ROUNDS ?? 5);
const PER_POD = Number(process.env.HOLDFAST_BENCH_PER_POD ?? 500);
/** The target is judged where both get as many tasks. The largest number would take the Job too long. */
const SIZES = {
  sandbox: { parallelism: 40, forJob: 3000, forHoldfast: [1000, 3000, 20_000] },
  lab: { parallelism: 16, forJob: 256, forHoldfast: [256, 8000] },
};

interface Place {
  api;
  kubeconfig: string;
  /** A folder as a hostPath, and as this process sees it. */
  hostPath: string;
  folder: string;
}

function jobOf(name: string, completions: number, parallelism: number, hostPath: string, packed: boolean) {
  const main = {
    name: 'main',
    image: 'lab.local/busybox:1',
    command: ['sh', '-c', `echo $JOB_COMPLETION_INDEX >> /journal/${name}`],
    volumeMounts: [{ name: 'journal', mountPath: '/journal' }],
  };
  const volumes = [{ name: 'journal', hostPath: { path: hostPath } }];
  const annotations = packed ? { 'holdfast.dev/indexes-per-pod': String(PER_POD) } : {};
  return {
    metadata: { name, namespace: 'default', annotations },
    spec: {
      managedBy: packed ? 'holdfast.dev/controller' : undefined,
      completionMode: 'Indexed',
      completions,
      parallelism,
      template: { spec: { restartPolicy: 'Never', containers: [main], volumes } },
    },
  };
}

const range = (values: number[], digits: number): string =>
  `${median(values).toFixed(digits)} (${Math.min(...values).toFixed(digits)} to ${Math.max(...values).toFixed(digits)})`;

async function race({ api, kubeconfig, hostPath, folder }: Place, { parallelism, forJob, forHoldfast }) {
  await installCrds(api);
  const endings = new Map();
  const watch = new Informer(api, JOBS, {
    onChange: ({ object }) => object.status?.completionTime && endings.get(object.metadata.name)?.(),
  });
  await watch.start();
  onTestFinished(() => watch.stop());

  /** Tasks a second, from the Job's creation until it is Complete. */
  async function rate(tasks: number, packed: boolean): Promise<number> {
    const name = `job-${endings.size}`;
    const [began, ended] = [performance.now(), new Promise((resolve) => endings.set(name, resolve))];
    await api.create(JOBS, jobOf(name, tasks, parallelism, hostPath, packed));
    await ended;
    const seconds = (performance.now() - began) / 1000;
    const journal = readFileSync(join(folder, name), 'utf8').trim().split('\n');
    expect([journal.length, new Set(journal).size]).toEqual([tasks, tasks]);
    // The nodes are still clearing its pods away.
    await delay(1000);
    return tasks / seconds;
  }
  const theirs = [];
  const ours = new Map<number, number[]>(forHoldfast.map((tasks) => [tasks, []]));
  const turns = [
    async () => theirs.push(await rate(forJob, false)),
    async () => {
      const operator = await startOperatorProcess(kubeconfig);
      onTestFinished(() => void operator.child.kill('SIGKILL'));
      for (const [tasks, rates] of ours) rates.push(await rate(tasks, true));
      operator.child.kill('SIGTERM');
      await operator.result;
    },
  ];
  say(
    `${cpus().length} cores of ${cpus()[0].model}; ${parallelism} pods at once, up to ${PER_POD} indexes in each`,
  );
  for (let round = 0; round < ROUNDS; round++) {
    for (const turn of round % 2 ? turns.toReversed() : turns) await turn();
    say(
      `  round ${round + 1}: tuned Job ${theirs[round].toFixed(1)}, Holdfast ${ours.get(forJob)[round].toFixed(0)}`,
    );
  }
  const ratios = (rates: number[]) => rates.map((one, round) => one / theirs[round]);
  say(`tasks a second, as the median and range of ${ROUNDS} rounds:`);
  say(`  tuned Job, ${forJob} tasks: ${range(theirs, 1)}`);
  for (const [tasks, rates] of ours)
    say(`  Holdfast, ${tasks} tasks: ${range(rates, 0)}, or ${range(ratios(rates), 1)} times as many`);
  against(`times the tuned Job's rate, at ${forJob} tasks`, median(ratios(ours.get(forJob))), 'at least', 10);
}

describeCluster('in the sandbox', () => {
  // Its controller manager has no client limit to speak of.
  it('instant tasks', async () => {
    const sandbox = await startTestSandbox({ nodes: 4 });
    onTestFinished(() => sandbox.stop());
    const folder = join(sandbox.fleet.hostDir, 'journal');
    mkdirSync(folder, { recursive: true });
    await race({ ...sandbox, hostPath: '/journal', folder }, SIZES.sandbox);
  });
});

describeLab('in the lab', () => {
  // The lab can be reached only from its own network namespace, so this file runs itself there.
  it('instant tasks', async () => {
    if (process.env.HOLDFAST_BENCH_INSIDE) {
      const [kubeconfig, folder] = [process.env.KUBECONFIG, mkdtempSync(join(tmpdir(), 'holdfast-bench-'))];
      onTestFinished(() => rmSync(folder, { recursive: true }));
      const api = new Client(loadKubeconfig({ kubeconfig }).connection);
      onTestFinished(() => api.close());
      return race({ api, kubeconfig, hostPath: folder, folder }, SIZES.lab);
    }
    onTestFinished(await startLab('--kube-api-qps=5000 --kube-api-burst=5000'));
    const again = ['npm', 'run', '--silent', 'bench', '--', 'short-tasks', '-t', 'in the lab'];
    const { stdout, stderr, code } = await inside(again, { env: { HOLDFAST_BENCH_INSIDE: '1' } });
    say(stdout + stderr);
    expect(code).toBe(0);
  });
});
