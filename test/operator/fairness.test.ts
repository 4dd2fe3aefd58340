/** One namespace's trouble is its own, on a real control plane. */
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { LEASES, NODES, PODS } from '../../src/kube/resources.ts';
import { role } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { hangOn } from '../support/hanging-webhook.ts';
import { eventually, openStage, overriding, startStageCluster, startTestOperator } from '../support/stage.ts';

const times = (count: number, act) => Promise.all(Array.from({ length: count }, (_, index) => act(index)));

describeCluster('fairness among namespaces', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());

  async function start(stages, options = {}) {
    const namespaces = stages.map(({ namespace }) => namespace);
    const operator = await startTestOperator(cluster, { namespaces, ...options });
    onTestFinished(() => operator.kill());
  }

  // Pods are created in the background, and take requests. Services are created in a pass, and take workers too.
  it.each([
    ['pods', 100],
    ['services', 40],
  ])(
    'a webhook that hangs on %s for %i Runs holds up no other namespace, nor the Lease',
    async (resource, runs) => {
      const [stuck, other] = await times(2, () => openStage(cluster, onTestFinished));
      const { requests } = await hangOn(stuck, [resource], onTestFinished);
      await times(runs, (index) => stuck.submit({}, `r${index}`));
      const lease = other.ref('lease');
      await start([stuck, other], { election: { ...lease, identity: 'one', leaseSeconds: 10 } });
      await eventually(() => requests.arrived >= 20);
      const renewedAt = async () => (await cluster.api.get(LEASES, lease)).spec.renewTime;
      const before = await renewedAt();

      await other.submit();
      await other.exit('r-worker-0-0', 0);
      await other.status({ phase: 'Succeeded' });
      await eventually(async () => (await renewedAt()) > before);
      expect(requests.expired).toBe(0);
    },
  );

  it('reads the pods of a lost node afresh a few at a time', async () => {
    const stage = await openStage(cluster, onTestFinished);
    let [reading, most] = [0, 0];
    let nodeRead;
    const wrap = (api) =>
      overriding(api, {
        async get(resource, ref) {
          if (resource === NODES) return (nodeRead = api.get(resource, ref));
          if (resource !== PODS) return api.get(resource, ref);
          most = Math.max(most, ++reading);
          // The read of the node takes one of the places, so it must not be the last to end.
          await nodeRead;
          return api.get(resource, ref).finally(() => reading--);
        },
      });
    await start([stage], { wrap });
    await stage.submit({ roles: [role({ replicas: 24 })] });
    await times(24, (index) => stage.start(`r-worker-${index}-0`));
    await stage.status({ running: 24 });
    await stage.api.delete(NODES, { name: stage.node });
    await stage.status({ disruptions: 24 });
    expect(most).toBe(8);
  });
});
