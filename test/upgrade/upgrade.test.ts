/** The released operator and today's take turns on one cluster. RECORD_RELEASE=1 also writes the fixtures. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { DISPATCHERS, INCIDENTS, NODES, RUNS } from '../../src/kube/resources.ts';
import { role } from '../support/builders.ts';
import { describeCluster, startTestCluster } from '../support/cluster.ts';
import { holdfast, startHoldfast, untilReady } from '../support/command.ts';
import { fixture } from '../support/fixtures.ts';
import { root } from '../support/needs.ts';
import { describeRedis, SERVERS } from '../support/queues.ts';
import { eventually, openStage, type Stage } from '../support/stage.ts';
import { buildRelease, describeRelease, RELEASE } from './release.ts';
import { SCENES } from './scenes.ts';

const OPERATOR = [
  'operator',
  '--webhook-url=https://127.0.0.1:0',
  '--allow-queue=127.0.0.1',
  // A leader that is late to renew, as on a busy machine, logs errors.
  '--lease-seconds=3600',
];

async function record(name: string, stage: Stage) {
  const { api, namespace } = stage;
  const stored = {
    at: new Date().toISOString(),
    runs: await listAll(api, RUNS, { namespace }),
    dispatchers: await listAll(api, DISPATCHERS, { namespace }),
    incidents: await stage.incidents(),
    pods: await stage.pods(),
    nodes: [await api.get(NODES, { name: stage.node })],
  };
  const text = JSON.stringify(stored, (key, value) => (key === 'managedFields' ? undefined : value));
  mkdirSync(fixture('releases', RELEASE), { recursive: true });
  writeFileSync(fixture('releases', RELEASE, `${name}.json.gz`), gzipSync(text));
}

async function upgradeAndRollBack() {
  const release = await buildRelease();
  const flags = { 'kube-controller-manager': ['--controllers=*,-node-lifecycle-controller'] };
  const cluster = await startTestCluster({ flags });
  onTestFinished(() => cluster.stop());
  const redis = await SERVERS.Redis();
  onTestFinished(() => redis.stop());
  const { kubeconfig } = cluster;

  async function installCrds(home: string) {
    expect(await holdfast(['install', '--crds-only'], { kubeconfig, home })).toMatchObject({ code: 0 });
  }
  let operator;
  onTestFinished(() => void operator?.child.kill('SIGKILL'));
  async function replaceOperator(home: string) {
    operator?.child.kill('SIGTERM');
    if (operator) expect((await operator.result).code).toBe(0);
    operator = startHoldfast(OPERATOR, { kubeconfig, home });
    await untilReady(operator);
  }

  await installCrds(release);
  await replaceOperator(release);
  const scenes = await Promise.all(
    Object.entries(SCENES).map(async ([name, scene]) => {
      const stage = await openStage(cluster, onTestFinished);
      return { name, stage, steps: scene(stage, redis.createQueue()) };
    }),
  );
  async function play(step: number) {
    const results = await Promise.allSettled(scenes.map(({ steps }) => steps[step]()));
    const failures = results.flatMap(({ reason }, i) =>
      reason ? [new Error(`${scenes[i].name}, step ${step + 1}: ${reason.message}`, { cause: reason })] : [],
    );
    if (failures.length > 0) throw new AggregateError(failures);
    expect(operator.output.stdout).not.toContain('"level":"error"');
  }
  const incidents = async () =>
    (await listAll(cluster.api, INCIDENTS, {})).map(({ metadata, spec }) => [metadata.uid, spec.cause]);

  await play(0);
  if (process.env.RECORD_RELEASE) for (const { name, stage } of scenes) await record(name, stage);
  const ofRelease = await incidents();

  await installCrds(root);
  // The release would run a sweep without its inputs, if it could.
  const sweep = await openStage(cluster, onTestFinished);
  await eventually(() =>
    sweep.submit({ roles: [role({ replicas: 2, parallelism: 1, inputs: { values: ['a', 'b'] } })] }),
  );
  await eventually(() => operator.output.stdout.includes('the operator is too old'));
  expect(await sweep.pods()).toEqual([]);

  await replaceOperator(root);
  await sweep.start('r-worker-0-0');
  await play(1);
  const ofBoth = await incidents();
  expect(ofBoth).toEqual(expect.arrayContaining(ofRelease));

  // As `kubectl rollout undo` leaves it, and then as `helm rollback` does.
  await replaceOperator(release);
  await sweep.exit('r-worker-0-0', 0);
  await sweep.status({ reason: 'UnreadableLedger' });
  await play(2);
  await installCrds(release);
  await play(3);
  expect(sweep.created).toEqual(['r-worker-0-0']);
  expect(await incidents()).toEqual(expect.arrayContaining(ofBoth));

  // No ending got a second Incident from the other operator.
  for (const { stage } of scenes) {
    const pods = (await stage.incidents()).map(({ spec }) => spec.pod);
    expect(pods).toEqual([...new Set(pods)]);
  }
}

describeRelease(`with ${RELEASE}`, () =>
  describeCluster('on one cluster', () =>
    describeRedis('Runs and a Dispatcher that are under way', () => {
      it('survive an upgrade and a rollback', { timeout: 900_000 }, upgradeAndRollBack);
    }),
  ),
);
