import { describe, expect, it } from 'vitest';
import { retryManifest } from '../../src/cli/retry/manifest.ts';
import { formatTime } from '../../src/util/time.ts';
import { role, template } from '../support/builders.ts';
import { fits } from '../support/node-selection.ts';
import { Rig } from './rig.ts';

/** The labels of a spot node and of a regular one. */
const PROVIDERS = [
  ['karpenter.sh/capacity-type', 'spot', 'on-demand'],
  ['eks.amazonaws.com/capacityType', 'SPOT', 'ON_DEMAND'],
  ['node.kubernetes.io/lifecycle', 'spot', 'normal'],
  ['cloud.google.com/gke-spot', 'true', undefined],
  ['cloud.google.com/gke-preemptible', 'true', undefined],
  ['cloud.google.com/gke-provisioning', 'spot', 'standard'],
  ['kubernetes.azure.com/priority', 'spot', 'regular'],
  ['kubernetes.azure.com/scalesetpriority', 'spot', undefined],
];
const [[KEY]] = PROVIDERS;

function rigOf(pod = { nodeSelector: { [KEY]: 'spot' } }, { replicas = 1, after = 2, ...spec } = {}) {
  const retries = { failures: 0, leaveSpotAfter: after, backoff: { initialSeconds: 0 } };
  return new Rig({ roles: [role({ replicas, template: template(pod) })], retries, ...spec });
}

function reclaim(rig: Rig, ...keys: string[]) {
  rig.setNode('b', 'True', [
    { key: 'aws-node-termination-handler/spot-itn', timeAdded: formatTime(rig.now) },
  ]);
  for (const key of keys) rig.start(key, 'b').evict(key).exit(key, 143);
  return rig.step();
}
const fitsSpot = (rig: Rig, key: string) => fits(rig.pods.get(key), { [KEY]: 'spot' });
const required = (...matchExpressions) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] },
    },
  },
});

describe.each(PROVIDERS)('under %s', (key, spot, regular) => {
  const zone = { key: 'zone', operator: 'In', values: ['a'] };
  it.each([
    ['nothing', { nodeSelector: { zone: 'a' } }],
    ['a selector', { nodeSelector: { [key]: spot, zone: 'a' } }],
    ['In', required(zone, { key, operator: 'In', values: [spot] })],
    ['Exists', required(zone, { key, operator: 'Exists' })],
    ['NotIn', required(zone, { key, operator: 'NotIn', values: [regular ?? 'false'] })],
  ])('a pod that asked for spot by %s moves off it, and keeps its other wishes', (_, asked) => {
    const pod = reclaim(rigOf(asked, { after: 1 }), 'worker-0-0').pods.get('worker-0-1');
    const nodes = [
      { [key]: spot, zone: 'a' },
      { [key]: regular, zone: 'a' },
      { [key]: regular, zone: 'b' },
    ];
    expect(nodes.map((labels) => fits(pod, labels))).toEqual([false, true, false]);
  });
});

it('a preference for spot is dropped, and Autopilot gets only a label that it knows', () => {
  const preference = { matchExpressions: [{ key: KEY, operator: 'In', values: ['spot'] }] };
  const rig = rigOf(
    {
      affinity: {
        nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] },
      },
    },
    { after: 1 },
  );
  rig.autopilot = true;
  const affinity = JSON.stringify(reclaim(rig, 'worker-0-0').pods.get('worker-0-1').spec.affinity);
  expect([affinity.includes(KEY), affinity.includes('gke-spot')]).toEqual([false, true]);
});

describe.each(['Pod', 'Group', 'ByRule'])('under restartScope %s', (restartScope) => {
  const moved = () => reclaim(reclaim(rigOf(undefined, { restartScope }), 'worker-0-0'), 'worker-0-1');

  it('only reclaims count, and the move outlasts other endings', () => {
    const rig = reclaim(rigOf(undefined, { restartScope }), 'worker-0-0');
    rig.start('worker-0-1').evict('worker-0-1').exit('worker-0-1', 143).step();
    expect(fitsSpot(rig, 'worker-0-2')).toBe(true);
    reclaim(rig, 'worker-0-2')
      .start('worker-0-3')
      .wait(3600)
      .evict('worker-0-3')
      .exit('worker-0-3', 143)
      .step();
    expect([fitsSpot(rig, 'worker-0-4'), rig.status.healingByKind]).toEqual([false, { LeftSpot: 1 }]);
  });

  it('it goes back at no cost if no other node takes it', () => {
    const rig = moved().wait(599);
    expect(rig.status.message).toContain('off spot nodes until 2026-03-01T00:10:00Z');
    expect(fitsSpot(rig.wait(1), 'worker-0-3')).toBe(true);
    expect(rig.wait(3600).status).toMatchObject({
      disruptions: 2,
      healingByKind: { LeftSpot: 1, BackToSpot: 1 },
    });
  });

  it('a retry starts off spot', () => {
    const { metadata } = retryManifest(moved().exit('worker-0-2', 1).step(), {});
    const rig = rigOf(undefined, { restartScope });
    rig.pods.clear();
    rig.run = { metadata: { ...rig.run.metadata, annotations: metadata.annotations }, spec: rig.run.spec };
    expect(fitsSpot(rig.step(), 'worker-0-0')).toBe(false);
  });
});

it('an index moves alone, and a group moves whole after one count for each restart', () => {
  const alone = reclaim(rigOf(undefined, { replicas: 2, after: 1 }), 'worker-1-0');
  expect(alone.live.map((key) => fitsSpot(alone, key))).toEqual([true, false]);
  const group = reclaim(rigOf(undefined, { replicas: 2, restartScope: 'Group' }), 'worker-0-0', 'worker-1-0');
  expect(group.live.map((key) => fitsSpot(group, key))).toEqual([true, true]);
  reclaim(group.start('worker-0-1'), 'worker-1-1').exit('worker-0-1', 143).step();
  expect(group.live.map((key) => fitsSpot(group, key))).toEqual([false, false]);
});

it('a group goes back whole, before its gang gives up its nodes', () => {
  const rig = rigOf(undefined, {
    replicas: 2,
    after: 1,
    restartScope: 'Group',
    deadlines: { startSeconds: 30 },
  });
  reclaim(rig, 'worker-0-0', 'worker-1-0').start('worker-0-1').wait(30).exit('worker-0-1', 143).wait(10);
  expect(rig.live.map((key) => fitsSpot(rig, key))).toEqual([true, true]);
});

it('a job that Kueue admitted stays, and says why', () => {
  const rig = reclaim(Object.assign(rigOf(undefined, { after: 1 }), { admittedByKueue: true }), 'worker-0-0');
  expect([fitsSpot(rig, 'worker-0-1'), rig.status.healingByKind]).toEqual([true, { SpotNotLeft: 1 }]);
});
