import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Pod, podCondition } from '../../src/api/kubernetes.ts';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { listAll } from '../../src/kube/api.ts';
import { namespaced, NODES } from '../../src/kube/resources.ts';
import { clusterAutoscalerBlocker } from '../../src/sandbox/churn/autoscalers.ts';
import { churnKinds } from '../../src/cli/sandbox/churn-kinds.ts';
import { schedule } from '../../src/sandbox/churn/schedule.ts';
import { isReady } from '../../src/sandbox/node/heartbeat.ts';
import { nodeFaults } from '../../src/verdict/node-health.ts';
import { describeCluster, startTestSandbox, type TestSandbox } from '../support/cluster.ts';
import { eventually } from '../support/stage.ts';
import { exitOf, HELD, inDefault, isAlive, podsOf, sh } from './pods.ts';

const BUDGETS = namespaced('policy/v1', 'PodDisruptionBudget');
const IDLE = sh('echo $$$$ ready; exec sleep 600');

describe('the schedule of churn', () => {
  const steps = (seed: number, count: number, kinds?: string) => {
    const all = schedule(seed, kinds ? churnKinds(kinds) : undefined);
    return Array.from({ length: count }, () => all.next().value);
  };

  it('follows from the seed', () => {
    expect(steps(7, 20)).toEqual(steps(7, 20));
    expect(steps(7, 20)).not.toEqual(steps(8, 20));
  });

  it('breaks nodes only when asked, however the list is written', () => {
    const kinds = (list?: string) => new Set(steps(1, 30, list).map(({ kind }) => kind));
    expect(kinds()).toEqual(new Set(['drain', 'scaleDown', 'consolidate', 'reclaim', 'deleteNode']));
    expect(kinds('all')).toEqual(new Set([...kinds(), 'badNode', 'nodeFault']));
    expect(kinds('bad-node,drain')).toEqual(new Set(['badNode', 'drain']));
    expect(steps(1, 9, 'delete-node, reclaim,drain,consolidate,scale-down,drain')).toEqual(steps(1, 9));
  });

  it.each([0, 1, 2])('with seed %i brings every kind within 20 s, then ever longer calms', (seed) => {
    const all = steps(seed, 11);
    const wave = all.slice(0, 5);
    expect(new Set(wave.map(({ kind }) => kind)).size).toBe(5);
    expect(wave.reduce((sum, { wait }) => sum + wait, 0)).toBeLessThan(20_000);
    expect(all[5]!.wait).toBeGreaterThan(25_000);
    expect(all[10]!.wait).toBeGreaterThan(all[5]!.wait);
  });
});

describe('Cluster Autoscaler', () => {
  it.each([
    ['Job', undefined, [], undefined],
    ['Job', 'false', [], 'not safe to evict'],
    ['Job', undefined, [{ emptyDir: {} }], 'local storage'],
    ['Job', undefined, [{ emptyDir: { medium: 'Memory' } }], undefined],
    ['Run', undefined, [], 'no controller that it knows'],
    ['Run', 'true', [{ hostPath: {} }], undefined],
  ])("weighs a %s's pod with safe-to-evict %s and volumes %j", (kind, safe, volumes, blocker) => {
    const metadata = {
      name: 'p',
      ownerReferences: [{ kind, controller: true }],
      annotations: { [ANNOTATIONS.safeToEvict]: safe },
    };
    const why = clusterAutoscalerBlocker(undefined, [{ metadata, spec: { volumes } } as unknown as Pod]);
    expect(why).toEqual(blocker && expect.stringContaining(blocker));
  });
});

describeCluster('churn', () => {
  let sandbox: TestSandbox;
  const pods = podsOf(() => sandbox.api);
  const nodeObject = (name: string) => sandbox.api.get(NODES, { name });
  beforeAll(async () => void (sandbox = await startTestSandbox({ nodes: 0 })));
  afterAll(() => sandbox?.stop());

  /** A new node with one pod on it. */
  async function occupied(
    pod: string,
    annotations: Record<string, string> = { [ANNOTATIONS.safeToEvict]: 'true' },
  ) {
    const { name } = await sandbox.fleet.add();
    await pods.start(pod, IDLE, { nodeName: name }, { ...HELD, annotations, labels: { pod } });
    return name;
  }

  it.concurrent.each([
    ['drain', undefined, undefined],
    ['scaleDown', 'ScaleDown', 'cluster-autoscaler'],
    ['consolidate', 'Evicted', 'karpenter'],
    ['reclaim', 'PodEviction', 'aws-node-termination-handler'],
  ] as const)('by %s evicts the pods, then removes the node', async (kind, reason, component) => {
    const pod = kind.toLowerCase();
    const node = await occupied(pod);
    expect(await sandbox.disrupt(kind, node)).toBe(true);
    const evicted = await pods.ended(pod);
    expect([podCondition(evicted, 'DisruptionTarget')?.reason, exitOf(evicted)?.exitCode]).toEqual([
      'EvictionByEvictionAPI',
      143,
    ]);
    expect(await nodeObject(node)).toBeUndefined();
    if (reason) expect((await pods.event(pod, reason)).source?.component).toBe(component);
  });

  it.concurrent('deletes a node under a pod, which dies without a word', async () => {
    const node = await occupied('orphan');
    const pid = Number.parseInt(await pods.log('orphan'));
    await sandbox.disrupt('deleteNode', node);
    expect([await nodeObject(node), isAlive(pid)]).toEqual([undefined, false]);
    expect((await pods.get('orphan'))?.status?.containerStatuses?.[0]?.state).toHaveProperty('running');
  });

  it.concurrent.each([
    ['badNode', []],
    ['nodeFault', ['Node']],
  ] as const)('by %s fails old and new pods on a Ready node, which goes in the end', async (kind, faults) => {
    const [old, young] = [`${kind.toLowerCase()}-old`, `${kind.toLowerCase()}-young`];
    const node = await occupied(old);
    const stopping = new AbortController();
    const replaced = sandbox.disrupt(kind, node, stopping.signal);
    expect(exitOf(await pods.ended(old))?.exitCode).toBe(135);
    await pods.create(young, IDLE, { nodeName: node });
    expect(exitOf(await pods.ended(young))?.exitCode).toBe(135);
    const object = (await nodeObject(node))!;
    expect([isReady(object), nodeFaults(object).map(({ scope }) => scope)]).toEqual([true, faults]);
    stopping.abort();
    expect([await replaced, await nodeObject(node)]).toEqual([true, undefined]);
  });

  it.concurrent("respects both autoscalers' annotations", async () => {
    const node = await occupied('protected', {
      [ANNOTATIONS.safeToEvict]: 'false',
      [ANNOTATIONS.doNotDisrupt]: 'true',
    });
    expect([await sandbox.disrupt('scaleDown', node), await sandbox.disrupt('consolidate', node)]).toEqual([
      false,
      false,
    ]);
    expect((await pods.event(node, 'DisruptionBlocked')).message).toContain('default/protected');
    expect((await pods.get('protected'))?.metadata.deletionTimestamp).toBeUndefined();
    expect((await nodeObject(node))?.spec?.taints).toBeUndefined();
  });

  it.concurrent('is held by a disruption budget, and leaves no taint when it is stopped', async () => {
    const spec = { minAvailable: 2, selector: { matchLabels: { pod: 'budgeted' } } };
    await sandbox.api.create(BUDGETS, { metadata: inDefault('budget'), spec });
    const node = await occupied('budgeted');
    const stopping = new AbortController();
    const refused = sandbox.disrupt('scaleDown', node, stopping.signal);
    await pods.event('budgeted', 'ScaleDown');
    expect((await nodeObject(node))?.spec?.taints?.[0]?.key).toBe('ToBeDeletedByClusterAutoscaler');
    stopping.abort();
    await expect(refused).rejects.toThrow('aborted');
    expect((await nodeObject(node))?.spec?.taints).toBeUndefined();

    // No budget holds a reclaim.
    expect(await sandbox.disrupt('reclaim', node)).toBe(true);
    expect((await pods.get('budgeted'))?.metadata.deletionTimestamp).toBeUndefined();
    expect((await pods.event(node, 'SpotInterruption')).message).toContain('will be interrupted');
  });

  it('replaces each node that it takes with one like it', async () => {
    for (const { name } of sandbox.fleet.nodes) await sandbox.disrupt('deleteNode', name);
    const { name } = await sandbox.fleet.add({ pool: 'gpu' });
    await pods.start('victim', IDLE, {}, { annotations: { [ANNOTATIONS.safeToEvict]: 'true' } });
    const lines: string[] = [];
    const churn = sandbox.churn({ seed: 1, say: (line) => lines.push(line) });
    await eventually(() => lines.some((line) => line.endsWith(`joins in place of ${name}`)));
    await churn.stop();
    const nodes = await listAll(sandbox.api, NODES);
    expect(nodes.map(({ metadata }) => [metadata.name === name, metadata.labels?.['pool']])).toEqual([
      [false, 'gpu'],
    ]);
  });

  it('breaks no node that is the only one of its kind, and leaves none broken', async () => {
    const [lone] = sandbox.fleet.nodes;
    await pods.start('spared', IDLE, { nodeName: lone!.name });
    const twins = await Promise.all([sandbox.fleet.add(), sandbox.fleet.add()]);
    const lines: string[] = [];
    const churn = sandbox.churn({ seed: 1, kinds: ['badNode'], say: (line) => lines.push(line) });
    await eventually(() => lines.some((line) => line.includes('goes bad')));
    await churn.stop();
    const left = sandbox.fleet.nodes;
    expect([left.length, left[0], twins.filter((twin) => left.includes(twin)).length]).toEqual([3, lone, 1]);
  });
});
