/** Several operators at once, as processes, on a real control plane. */
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { LEASES, PODS, VALIDATING_WEBHOOKS } from '../../src/kube/resources.ts';
import { role } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { startHoldfast } from '../support/command.ts';
import {
  actingAs,
  eventually,
  KARPENTER,
  openStage,
  overriding,
  startStageCluster,
  startTestOperator,
} from '../support/stage.ts';

const FIRST = 'r-worker-0-0';

describeCluster('leadership', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());

  /** Each test has a namespace, and so a Lease, of its own. */
  async function replica(stage, finished, ...flags: string[]) {
    const args = [
      'operator',
      `--namespaces=${stage.namespace}`,
      // No other test file listens there, so none can take a dead operator's port and make it look alive.
      '--webhook-url=https://127.0.0.3:0',
      ...flags,
    ];
    const { child, output, result } = startHoldfast(args, { kubeconfig: cluster.kubeconfig });
    finished(async () => {
      child.kill('SIGKILL');
      await result;
    });
    const times = (message: string) => output.stdout.split(`"msg":"${message}"`).length - 1;
    await eventually(() => times('ready'));
    return { child, result, times };
  }

  it.concurrent(
    'passes on SIGTERM without waiting for the Lease, with what the follower witnessed',
    async ({ onTestFinished: finished }) => {
      const stage = await openStage(cluster, finished);
      const leader = await replica(stage, finished, '--lease-seconds=3600');
      const follower = await replica(stage, finished, '--lease-seconds=3600');
      await stage.submit();
      await stage.start(FIRST);
      expect([leader.times('leading'), follower.times('leading')]).toEqual([1, 0]);
      await stage.evict(FIRST, await actingAs(cluster, 'ops@example.com', finished));
      leader.child.kill('SIGTERM');
      expect((await leader.result).code).toBe(0);
      await stage.exit(FIRST, 143);
      await stage.pod('r-worker-0-1');
      await stage.incident(FIRST, { cause: 'Evicted', actor: { username: 'ops@example.com' } });
    },
  );

  it.concurrent(
    'passes after SIGKILL, and the follower refuses evictions and notes endings meanwhile',
    async ({ onTestFinished: finished }) => {
      const stage = await openStage(cluster, finished);
      const leader = await replica(stage, finished, '--lease-seconds=4');
      await replica(stage, finished, '--lease-seconds=4');
      await stage.submit();
      await stage.start(FIRST);
      leader.child.kill('SIGKILL');
      await leader.result;
      await expect(stage.evict(FIRST, await actingAs(cluster, KARPENTER, finished))).rejects.toMatchObject({
        code: 429,
      });
      await stage.api.create(PODS, { metadata: stage.ref('bare'), spec: role().template.spec });
      await stage.api.delete(PODS, stage.ref('bare'));
      await stage.exit(FIRST, 0);
      await stage.status({ phase: 'Succeeded', disruptions: 0 });
      await stage.incident('bare', { cause: 'Deleted' });
    },
  );

  it.concurrent(
    'a leader that wakes from a freeze reruns nothing, and can lead again',
    async ({ onTestFinished: finished }) => {
      const stage = await openStage(cluster, finished);
      const frozen = await replica(stage, finished, '--lease-seconds=3');
      const other = await replica(stage, finished, '--lease-seconds=3');
      await stage.submit({ roles: [role({ replicas: 3, parallelism: 1 })] });
      await stage.start(FIRST);
      frozen.child.kill('SIGSTOP');
      for (const name of [FIRST, 'r-worker-1-0']) {
        await stage.exit(name, 0);
        await stage.released(name);
        await stage.api.delete(PODS, stage.ref(name));
      }
      frozen.child.kill('SIGCONT');
      await eventually(() => frozen.times('deposed'));
      other.child.kill('SIGTERM');
      await other.result;
      await stage.exit('r-worker-2-0', 0);
      await stage.status({ phase: 'Succeeded', succeeded: 3 });
      expect(stage.created).toEqual([FIRST, 'r-worker-1-0', 'r-worker-2-0']);
    },
  );

  it('the API server refuses a pod that was already on its way from a deposed leader', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const start = async (identity: string, wrap?) => {
      const election = { namespace: stage.namespace, identity, leaseSeconds: 3600 };
      const operator = await startTestOperator(cluster, { election, namespaces: [stage.namespace], wrap });
      onTestFinished(() => operator.stop());
    };
    let late, send, pod;
    const held = new Promise((resolve) => (send = resolve));
    const delaying = (api) => (resource, body, options) => {
      if (resource !== PODS) return api.create(resource, body, options);
      pod = body;
      return (late = held.then(() => api.create(resource, body, options)));
    };
    await start('old', (api) => overriding(api, { create: delaying(api) }));
    await stage.submit();
    await eventually(() => late !== undefined);
    await stage.api.deleteAll(LEASES, { namespace: stage.namespace });
    await start('new');
    await stage.exit(FIRST, 0);
    const { metadata } = await stage.released(FIRST);
    await stage.api.delete(PODS, metadata);
    // The API server takes up to a second to load a new binding, and this one is no older.
    const trial = () => stage.api.create(PODS, pod, { dryRun: true }).catch((error) => error.message);
    await eventually(trial, (answer) => expect(answer).toContain('not the leader'));
    send();
    await expect(late).rejects.toThrow('not the leader');
    expect(stage.created).toEqual([FIRST]);
  });

  it("splits namespaces between operators, which clear away a dead one's webhooks", async () => {
    const [mine, theirs] = [
      await openStage(cluster, onTestFinished),
      await openStage(cluster, onTestFinished),
    ];
    await replica(mine, onTestFinished);
    const { webhooks } = await cluster.api.get(VALIDATING_WEBHOOKS, { name: 'holdfast' });
    expect(
      new Set(webhooks.map(({ namespaceSelector }) => namespaceSelector.matchExpressions[0].values[0])),
    ).toEqual(new Set([mine.namespace]));
    await Promise.all([theirs.submit(), mine.submit()]);
    await mine.exit(FIRST, 0);
    await mine.status({ phase: 'Succeeded' });
    expect([theirs.created, theirs.statuses]).toEqual([[], []]);
    await replica(theirs, onTestFinished);
    await theirs.pod(FIRST);
  });

  it('outlasts an API server that is away for longer than the Lease', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const leader = await replica(stage, onTestFinished, '--lease-seconds=2');
    await stage.submit();
    await stage.start(FIRST);
    await cluster.plane.kill('kube-apiserver');
    await eventually(() => leader.times('cannot reach the Lease') > 20);
    await cluster.plane.start('kube-apiserver');
    await stage.exit(FIRST, 0);
    await stage.status({ phase: 'Succeeded', disruptions: 0 });
    expect(leader.times('deposed')).toBe(0);
  });
});
