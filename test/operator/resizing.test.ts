/** More memory and leaving spot, through the running operator and the commands. */
import { Registry } from 'prom-client';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { NAMESPACES, NODES, PODS } from '../../src/kube/resources.ts';
import { formatTime } from '../../src/util/time.ts';
import { create, eventAbout, scenariosOn } from '../adoption/support.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { fits } from '../support/node-selection.ts';
import { eventually, startStageCluster, startTestOperator } from '../support/stage.ts';
import { HAS } from '../support/versions.ts';
import { untilRefused } from './support.ts';

const MAX = 'holdfast.dev/max-memory';
const SPOT = { 'karpenter.sh/capacity-type': 'spot' };
const both = (memory: string) => ({ requests: { memory }, limits: { memory } });
const sized = (resources: object, spec = {}) =>
  template({ containers: [{ name: 'main', image: 'example.com/work:1', resources }], ...spec });
const kill = (stage, pod: string) => stage.exit(pod, 137, { reason: 'OOMKilled' });
const resourcesOf = async (stage, pod: string) => (await stage.pod(pod)).spec.containers[0].resources;
const apply = (stage, kind: string, spec: object) =>
  stage.kubectl(['apply', '-f', '-'], { apiVersion: 'v1', kind, metadata: { name: 'team' }, spec });
const job = (metadata: object) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'j', ...metadata },
  spec: {
    managedBy: 'holdfast.dev/controller',
    backoffLimit: 0,
    template: sized(both('1Gi'), { restartPolicy: 'Never' }),
  },
});

describeCluster('healing a Run', () => {
  let cluster, operator;
  const metrics = new Registry();
  beforeAll(async () => {
    cluster = await startStageCluster();
    operator = await startTestOperator(cluster, { metrics });
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });
  const scenario = scenariosOn(() => cluster);

  scenario("raises a LimitRange's default as far as it allows, and retry carries that on", async (stage) => {
    await apply(stage, 'LimitRange', {
      limits: [{ type: 'Container', default: { memory: '1Gi' }, max: { memory: '1536Mi' } }],
    });
    const probe = { metadata: stage.ref('probe'), spec: template().spec };
    await eventually(
      async () => (await stage.api.create(PODS, probe, { dryRun: true })).spec.containers[0].resources.limits,
    );
    await stage.submit({ retries: { failures: 0, memory: { max: '8Gi' } } });
    await kill(stage, 'r-worker-0-0');
    expect(await resourcesOf(stage, 'r-worker-0-1')).toEqual(both('1536Mi'));
    await stage.incident('r-worker-0-0', { cause: 'OutOfMemory', chargedTo: 'failures' });
    await kill(stage, 'r-worker-0-1');
    await stage.status({ phase: 'Failed', failures: 2, excused: 1 });
    const { stdout } = await stage.holdfast(['status', 'r']);
    expect(stdout).toContain(
      'Pods of worker cannot have 2Gi for container main: a LimitRange allows 1536Mi for a container.',
    );
    expect(stdout).toContain('Next time, give container main of worker more than');
    expect((await stage.holdfast(['retry', 'r', '--detach'])).stderr).toContain('1536Mi for main');
    expect(await resourcesOf(stage, 'r-retry-1-worker-0-0')).toEqual(both('1536Mi'));
  });

  scenario('raises no further than a quota can ever allow', async (stage) => {
    await apply(stage, 'ResourceQuota', { hard: { 'requests.memory': '768Mi' } });
    await untilRefused(stage, PODS, sized(both('1Gi')), 'exceeded quota');
    const resources = { requests: { memory: '512Mi' }, limits: { memory: '1Gi' } };
    await stage.submit({
      roles: [role({ template: sized(resources) })],
      retries: { memory: { max: '8Gi' } },
    });
    await kill(stage, 'r-worker-0-0');
    expect(await resourcesOf(stage, 'r-worker-0-1')).toEqual({
      requests: { memory: '768Mi' },
      limits: { memory: '1536Mi' },
    });
    expect((await eventAbout(stage, 'r', 'MemoryCapped')).message).toContain('the quota team allows 768Mi');
  });

  scenario('moves a pod off spot, and back when nothing else takes it', async (stage) => {
    await stage.submit({
      roles: [role({ template: template({ nodeSelector: SPOT }) })],
      retries: { leaveSpotAfter: 1 },
    });
    await stage.start('r-worker-0-0');
    const taints = [
      {
        key: 'aws-node-termination-handler/spot-itn',
        effect: 'NoSchedule',
        timeAdded: formatTime(Date.now()),
      },
    ];
    await stage.api.patch(
      NODES,
      { name: stage.node },
      { metadata: { labels: SPOT }, spec: { taints } },
      { type: 'merge' },
    );
    await stage.stopping('r-worker-0-0');
    await stage.exit('r-worker-0-0', 143);
    const moved = await stage.pod('r-worker-0-1');
    expect([fits(moved, SPOT), fits(moved, {})]).toEqual([false, true]);
    await eventAbout(stage, 'r', 'LeftSpot');
    await stage.edit({ deadlines: { startSeconds: 1 } });
    expect((await stage.pod('r-worker-0-2')).spec.nodeSelector).toEqual(SPOT);
    await stage.status({ disruptions: 1, failures: 0, healingByKind: { LeftSpot: 1, BackToSpot: 1 } });
  });

  describe.skipIf(!HAS.managedBy)('of an adopted Job', () => {
    scenario("follows the namespace's default, and tells it everywhere", async (stage) => {
      const annotations = { [MAX]: '4Gi', 'holdfast.dev/leave-spot-after': 'soon' };
      await stage.api.patch(
        NAMESPACES,
        { name: stage.namespace },
        { metadata: { annotations } },
        { type: 'merge' },
      );
      const handle = await create(stage, job({}));
      expect((await eventAbout(stage, 'j', 'SettingIgnored', 'Job')).message).toContain('must be a number');
      await kill(stage, 'j-0-0');
      expect(await resourcesOf(stage, 'j-0-1')).toEqual(both('2Gi'));
      await stage.exit('j-0-1', 0);
      await handle.state('Complete');
      const sentence = 'Container main of pod j-0-0 ran out of memory. Its next pod gets 2Gi instead of 1Gi.';
      expect((await eventAbout(stage, 'j', 'MemoryRaised', 'Job')).message).toBe(sentence);
      expect((await stage.holdfast(['why', 'job/j'])).stdout).toContain(sentence);
      expect((await stage.holdfast(['why', 'pod/j-0-0'])).stdout.split(sentence)).toHaveLength(2);
      expect(await metrics.metrics()).toMatch(
        /holdfast_healing_decisions_total\{kind="MemoryRaised"\} [1-9]/,
      );
    });

    scenario('leaves one that Kueue admitted as it is, if its Workload cannot be found', async (stage) => {
      await create(
        stage,
        job({ annotations: { [MAX]: '4Gi' }, labels: { 'kueue.x-k8s.io/queue-name': 'q' } }),
      );
      await kill(stage, 'j-0-0');
      expect((await eventAbout(stage, 'j', 'MemoryNotRaised', 'Job')).message).toContain(
        'Kueue has admitted',
      );
      expect(stage.created).toEqual(['j-0-0']);
    });

    scenario('refuses a bad value', async (stage) => {
      await create(stage, job({ annotations: { [MAX]: '4GB' } }));
      expect((await eventAbout(stage, 'j', 'InvalidSpec', 'Job')).message).toContain(
        'max-memory"]: must be an amount of memory',
      );
    });
  });
});
