/** Faults that seeds once found, each staged directly: the real operator on the simulated server, in virtual time. */
import { pino } from 'pino';
import { expect, it } from 'vitest';
import { CRDS, JOBS, NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { startOperator } from '../../src/operator/operator.ts';
import { SimulatedApi } from '../../src/sandbox/simulated/api.ts';
import { bind } from '../../src/sandbox/simulated/pod-requests.ts';
import { nodeStatus, template } from '../support/builders.ts';
import { installScheduler, podGroupsOf } from './gang-scheduler.ts';
import { storeJob } from './jobs.ts';
import { DEFINITIONS } from './simulate.ts';
import { NAMESPACE, World } from './world.ts';

const ref = (name: string) => ({ namespace: NAMESPACE, name });
const GANG = 'holdfast.dev/gang-size';
const MERGE = { type: 'merge' } as const;

/** A Job of two pods, which fails as soon as one does. `hinder` may change the operator's client. */
async function stage(hinder: (api: SimulatedApi) => void = () => {}, annotations = {}) {
  const { server, clock } = new World(1, {});
  const pass = (seconds: number) => {
    let isOver = false;
    clock.after(seconds * 1000, () => (isOver = true));
    return clock.runUntil(() => isOver);
  };
  const addNode = (name: string) =>
    server.create(NODES, { metadata: { name }, status: nodeStatus('True', clock.now()) });
  const report = (name: string, status: object) =>
    server.patch(PODS, ref(name), { status }, { ...MERGE, subresource: 'status' });
  for (const definition of DEFINITIONS) server.create(CRDS, definition);
  addNode('old');
  const api = new SimulatedApi(server);
  hinder(api);
  const gangSchedulers = GANG in annotations ? [installScheduler(server, 'Coscheduling')] : [];
  await startOperator({ api, clock, log: pino({ level: 'silent' }), gangSchedulers });
  const spec = {
    completions: 2,
    parallelism: 2,
    backoffLimit: 0,
    template: template({ restartPolicy: 'Never' }),
  };
  storeJob(server, { ...ref('job'), annotations }, spec);
  await pass(1);
  const conditions = () => server.get(JOBS, ref('job')).status.conditions.map(({ type }) => type);
  return {
    server,
    clock,
    pass,
    report,
    addNode,
    start(name: string, node = 'old') {
      bind(server, ref(name), node);
      report(name, { phase: 'Running' });
    },
    fail: (name: string) =>
      report(name, {
        phase: 'Failed',
        containerStatuses: [{ name: 'main', restartCount: 0, state: { terminated: { exitCode: 1 } } }],
      }),
    async expectWaitFor(stop: () => unknown) {
      await pass(8);
      expect(conditions()).toEqual(['FailureTarget']);
      stop();
      await pass(8);
      expect(conditions()).toEqual(['FailureTarget', 'Failed']);
    },
  };
}

const ENDINGS = {
  'a pod fails': (scene) => scene.fail('job-0-0'),
  'its Run is deleted': (scene) => {
    scene.server.delete(RUNS, ref('job'));
    scene.fail('job-0-0');
  },
};

it.each(Object.keys(ENDINGS))('waits for a pod that has lost its owner reference as %s', async (ending) => {
  const scene = await stage();
  for (const name of ['job-0-0', 'job-1-0']) scene.start(name);
  scene.server.delete(PODS, ref('job-1-0'));
  scene.server.patch(PODS, ref('job-1-0'), { metadata: { ownerReferences: null } }, MERGE);
  ENDINGS[ending](scene);
  await scene.expectWaitFor(() => scene.fail('job-1-0'));
});

it.each(Object.keys(ENDINGS))('waits for a pod whose creation is on its way as %s', async (ending) => {
  let arrive: () => void;
  const held = new Promise<void>((resolve) => (arrive = resolve));
  const scene = await stage((api) => {
    const create = api.create.bind(api);
    api.create = async (resource, body, options) => {
      if (body.metadata.name === 'job-1-0') await held;
      return create(resource, body, options);
    };
  });
  scene.start('job-0-0');
  ENDINGS[ending](scene);
  await scene.expectWaitFor(arrive);
});

it('waits for a pod on a node that no watch has shown yet', async () => {
  const scene = await stage((api) => {
    const watch = api.watch.bind(api);
    api.watch = (resource, options) =>
      watch(resource, resource === NODES ? { ...options, fieldSelector: 'metadata.name=old' } : options);
  });
  scene.start('job-0-0');
  scene.addNode('new');
  scene.start('job-1-0', 'new');
  ENDINGS['its Run is deleted'](scene);
  await scene.expectWaitFor(() => scene.fail('job-1-0'));
});

it('starts no pod for a Run that was deleted while a save of it was being answered', async () => {
  let answer: () => void;
  const held = new Promise<void>((resolve) => (answer = resolve));
  const { server, pass } = await stage((api) => {
    const patch = api.patch.bind(api);
    api.patch = async (resource, target, changes, options) => {
      const saved = await patch(resource, target, changes, options);
      if (resource === RUNS && options.subresource) await held;
      return saved;
    };
  });
  server.delete(RUNS, ref('job'));
  await pass(1);
  expect(server.get(JOBS, ref('job')).status.conditions.at(-1).type).toBe('Failed');
  answer();
  await pass(1);
  expect(server.storage.all(PODS)).toEqual([]);
});

it("does not blame a node for the Run's own stop, when it hears late that the node is back", async () => {
  let hear: () => void;
  const held = new Promise<void>((resolve) => (hear = resolve));
  const { server, clock, pass, report } = await stage((api) => {
    const watch = api.watch.bind(api);
    api.watch = async function* (resource, options) {
      for await (const event of watch(resource, options)) {
        if (resource === NODES) await held;
        yield event;
      }
    };
  });
  const setReady = (ready: string) =>
    server.patch(
      NODES,
      { name: 'old' },
      { status: nodeStatus(ready, clock.now()) },
      { ...MERGE, subresource: 'status' },
    );
  const suspend = (value: boolean) => server.patch(JOBS, ref('job'), { spec: { suspend: value } }, MERGE);
  for (const step of [
    () => suspend(true),
    () => setReady('Unknown'),
    () => setReady('True'),
    () => suspend(false),
  ]) {
    step();
    await pass(10);
  }
  bind(server, ref('job-0-1'), 'old');
  suspend(true);
  await pass(1);
  hear();
  await pass(1);
  const terminated = { exitCode: 137, reason: 'ContainerStatusUnknown' };
  report('job-0-1', {
    phase: 'Failed',
    containerStatuses: [{ name: 'main', restartCount: 0, state: { terminated } }],
  });
  await pass(1);
  expect(server.get(RUNS, ref('job')).status).toMatchObject({ active: 0, disruptions: 0 });
});

it("keeps to a Job's own wait for a silent node after its Run is deleted", async () => {
  const scene = await stage(undefined, { 'holdfast.dev/unreachable-node-seconds': '-1' });
  const { server, clock } = scene;
  scene.start('job-0-0');
  const status = nodeStatus('Unknown', clock.now());
  server.patch(NODES, { name: 'old' }, { status }, { ...MERGE, subresource: 'status' });
  server.delete(RUNS, ref('job'));
  await scene.pass(300);
  await scene.expectWaitFor(() => server.delete(NODES, { name: 'old' }));
});

it("puts back a gang's size that a deposed leader has overwritten", async () => {
  const { server, pass } = await stage(undefined, { [GANG]: '2' });
  const groups = podGroupsOf('Coscheduling');
  server.patch(groups, server.storage.all(groups)[0].metadata, { spec: { minMember: 4 } }, MERGE);
  await pass(1);
  expect(server.storage.all(groups)).toMatchObject([{ spec: { minMember: 2 } }]);
});
