/** A Run in Kueue's queue: the pure engine, with the test as Kueue. */
import { describe, expect, it } from 'vitest';
import { retryManifest } from '../../src/cli/retry/manifest.ts';
import { summary } from '../../src/cli/status/describe-run.ts';
import { requestsOf } from '../../src/engine/run/pod-memory.ts';
import { buildWorkload, jobWrite, ownWrite } from '../../src/engine/run/quota/workload.ts';
import { mergePatch } from '../../src/util/merge-patch.ts';
import { formatTime } from '../../src/util/time.ts';
import { Random } from '../simulation/random.ts';
import { role, template } from '../support/builders.ts';
import {
  admitted,
  conditionOf,
  evicted,
  pending,
  QUEUED,
  released,
  withConditions,
} from '../support/kueue.ts';
import { fits } from '../support/node-selection.ts';
import { Rig } from './rig.ts';

const SPOT = { 'karpenter.sh/capacity-type': 'spot' };
const resources = { requests: { memory: '1Gi' }, limits: { memory: '1Gi' } };
const sized = (spec = {}) => template({ containers: [{ name: 'main', image: 'i', resources }], ...spec });
const memoryIn = (spec) => requestsOf(spec).get('memory') / 1000 / 2 ** 30;

/** It carries out the writes to the Workload, and checks at each pass that the pods are within what was admitted. */
class QueuedRig extends Rig {
  declare workload;
  declare queue;
  declare unknown;
  /** Each Workload that was made, as `COUNTxGiB` for each pod set. */
  declare asked: string[];

  constructor(fields = {}, spec = {}) {
    super({ roles: [role({ template: sized(), ...fields })], ...spec, suspend: true });
    Object.assign(this, { queue: 'team', asked: [] });
    this.run.metadata.labels = QUEUED;
    this.edit((its) => (its.suspend = false));
  }

  override get world() {
    const { queue, workload, unknown } = this;
    return { ...super.world, quota: queue && { queue, workload, unknown, flavors: new Map() } };
  }

  override pass() {
    const busy = super.pass();
    const standing = this.decision.actions.quota;
    this.check();
    const write = this.unknown ? undefined : ownWrite(this.run, this.workload, standing, this.now);
    if (write?.type === 'create') {
      this.workload = JSON.parse(JSON.stringify(buildWorkload(this.run, standing)));
      this.asked.push(
        this.workload.spec.podSets.map((set) => `${set.count}x${memoryIn(set.template.spec)}`).join(),
      );
    } else if (write?.type === 'delete') this.workload = undefined;
    else if (write?.type === 'dropFinalizer') this.workload.metadata.finalizers = [];
    else if (write) this.workload = mergePatch(this.workload, { status: write.status });
    return busy || write !== undefined;
  }

  check() {
    if (!this.queue || this.unknown) return;
    const { spec, status } = this.workload ?? {};
    const live = [...this.pods.values()].filter(({ status: its }) => /Pending|Running/.test(its.phase));
    for (const pod of live) {
      const name = pod.metadata.labels['kueue.x-k8s.io/podset'];
      expect(status?.admission, `an admission for ${pod.metadata.name}`).toBeDefined();
      const { count, template: asked } = spec.podSets.find((set) => set.name === name);
      const returned = status.reclaimablePods?.find((one) => one.name === name)?.count ?? 0;
      const peers = live.filter(({ metadata }) => metadata.labels['kueue.x-k8s.io/podset'] === name);
      expect(peers.length).toBeLessThanOrEqual(count - returned);
      expect(memoryIn(pod.spec)).toBeLessThanOrEqual(memoryIn(asked.spec));
    }
  }

  kueue(statusOf) {
    this.workload = { ...this.workload, status: statusOf(this.workload) };
    return this.step();
  }

  admit() {
    return this.kueue(admitted).startAll();
  }

  /** The kubelet ends the pods that are being deleted. */
  letStop() {
    for (const [key, pod] of this.pods) if (pod.metadata.deletionTimestamp) this.exit(key, 143);
    return this.step();
  }

  kill(key: string) {
    return this.exit(key, 137, { reason: 'OOMKilled' }).step();
  }
}

const MORE_MEMORY = { retries: { failures: 0, memory: { max: '4Gi' } } };

describe.each(['Pod', 'Group', 'ByRule'])('under restartScope %s', (restartScope) => {
  it('waits, is preempted at no cost, and runs again', () => {
    const rig = new QueuedRig({ replicas: 2 }, { restartScope, deadlines: { runSeconds: 60 } });
    rig.kueue((workload) => pending(workload, 'insufficient quota for memory')).wait(600);
    expect([rig.live, rig.status.reason, rig.status.message]).toEqual([
      [],
      'Queued',
      'Kueue has not admitted it from the queue team: insufficient quota for memory.',
    ]);
    expect(summary(rig.run, rig.now)).toContain('Run r is queued.');
    rig.admit().kueue(evicted).exit('worker-0-0', 143).step();
    expect(conditionOf(rig.workload, 'QuotaReserved')).toBe('True QuotaReserved');
    rig.exit('worker-1-0', 143).pass();
    expect(rig.decision.endings[0].ending).toMatchObject({ cause: 'OwnerStopped', actor: { kind: 'Kueue' } });
    expect(rig.step().workload.status.admission).toBeUndefined();
    expect(conditionOf(rig.workload, 'Requeued')).toBe('True Preempted');
    expect(rig.admit().live).toEqual(['worker-0-1', 'worker-1-1']);
    rig.exit('worker-0-1', 0).exit('worker-1-1', 0).step();
    expect(rig.status).toMatchObject({
      phase: 'Succeeded',
      failures: 0,
      disruptions: 0,
      ledger: { version: 1 },
    });
    expect([conditionOf(rig.workload, 'Finished'), rig.workload.metadata.finalizers]).toEqual([
      'True Succeeded',
      [],
    ]);
  });

  it('returns quota only for indexes that cannot run again', () => {
    const rig = new QueuedRig({ replicas: 2 }, { restartScope }).admit().exit('worker-0-0', 0).step();
    expect(rig.workload.status.reclaimablePods).toEqual(
      restartScope === 'Pod' ? [{ name: 'worker', count: 1 }] : [],
    );
  });

  it('gives its quota back when it is suspended, once its pods have stopped', () => {
    const rig = new QueuedRig({}, { restartScope }).admit().edit((spec) => (spec.suspend = true));
    expect(rig.workload).toBeDefined();
    expect([rig.letStop().workload, rig.status.reason]).toEqual([undefined, 'Suspended']);
    expect(rig.edit((spec) => (spec.suspend = false)).live).toEqual([]);
    expect(rig.admit().live).toEqual(['worker-0-1']);
  });
});

it('reports the readiness of its pods', () => {
  const rig = new QueuedRig({ replicas: 2 }).kueue(admitted);
  const after = (state: Rig) => conditionOf(state.step()['workload'], 'PodsReady');
  expect([
    after(rig.start('worker-0-0')),
    after(rig.start('worker-1-0')),
    after(rig.evict('worker-1-0').exit('worker-1-0', 143)),
    after(rig.wait(60).startAll()),
    after(rig.kueue((workload) => evicted(workload, 'PodsReadyTimeout')).letStop()),
  ]).toEqual([
    'False WaitForStart',
    'True Started',
    'False WaitForRecovery',
    'True Recovered',
    'False WaitForStart',
  ]);
  expect(conditionOf(rig.workload, 'Requeued')).toBe('False PodsReadyTimeout');
});

it('keeps a deactivated Workload through a suspension', () => {
  const rig = new QueuedRig().admit();
  rig.workload.spec.active = false;
  rig.kueue((workload) => evicted(workload, 'Deactivated', 'The workload is deactivated')).letStop();
  rig.edit((spec) => (spec.suspend = true)).edit((spec) => (spec.suspend = false));
  expect([rig.asked, rig.status.reason]).toEqual([['1x1'], 'WorkloadInactive']);
  expect(rig.status.message).toContain('set spec.active to true');
  rig.kueue((workload) => withConditions(workload, { DeactivationTarget: [true, 'TimeExceeded'] }));
  expect(rig.status.message).toContain('holdfast retry');
});

it('neither stops nor starts a pod while Workloads cannot be read', () => {
  const rig = new QueuedRig({ replicas: 3, parallelism: 2 }).admit();
  Object.assign(rig, { workload: undefined, unknown: true }).exit('worker-0-0', 0).step();
  expect([rig.live, rig.pods.get('worker-1-0').metadata.deletionTimestamp]).toEqual([
    ['worker-1-0'],
    undefined,
  ]);
});

it('returns quota when parallelism falls, and asks again when it rises', () => {
  const rig = new QueuedRig({ replicas: 9, parallelism: 3 }).admit();
  rig.edit((spec) => (spec.roles[0].parallelism = 1));
  expect(rig.workload.status.reclaimablePods).toEqual([]);
  expect(rig.letStop().workload.status.reclaimablePods).toEqual([{ name: 'worker', count: 2 }]);
  rig.edit((spec) => (spec.roles[0].parallelism = 2)).letStop();
  expect([rig.asked, rig.live, rig.admit().live.length]).toEqual([['3x1', '2x1'], [], 2]);
});

it('asks for pods, not indexes, where indexes are packed', () => {
  const containers = [{ name: 'main', image: 'i', command: ['true'], resources }];
  const rig = new QueuedRig({ replicas: 100, indexesPerPod: 25, template: template({ containers }) });
  expect([rig.asked, rig.admit().live.length]).toEqual([['4x1'], 4]);
});

it("writes a fractional quantity as text, as a Workload's schema wants it", () => {
  const containers = [{ name: 'main', image: 'i', resources: { requests: { cpu: 0.5 } } }];
  const { podSets } = new QueuedRig({ template: template({ containers }) }).workload.spec;
  expect(podSets[0].template.spec.containers[0].resources.requests).toEqual({ cpu: '0.5' });
});

describe('more memory', () => {
  it('restarts a group with a larger Workload', () => {
    const rig = new QueuedRig({ replicas: 2 }, { restartScope: 'Group', ...MORE_MEMORY });
    rig.admit().kill('worker-0-0').letStop();
    expect([rig.asked, rig.live]).toEqual([['2x1', '2x2'], []]);
    expect(rig.status.message).toContain('Holdfast has raised the memory');
    expect(memoryIn(rig.admit().pods.get('worker-1-1').spec)).toBe(2);
    expect(rig.status).toMatchObject({ failures: 1, excused: 1, disruptions: 0 });
  });

  it('lets the other indexes finish, and then asks only for the one that needs it', () => {
    const rig = new QueuedRig({ replicas: 3, parallelism: 1 }, MORE_MEMORY).admit().kill('worker-0-0');
    expect([rig.live, rig.status.message]).toEqual([
      ['worker-1-0'],
      expect.stringContaining('need more memory'),
    ]);
    rig.exit('worker-1-0', 0).step().exit('worker-2-0', 0).step();
    expect([rig.asked, rig.live, rig.admit().live]).toEqual([['1x1', '1x2'], [], ['worker-0-1']]);
  });

  it('stops the other roles, which may be waiting for it', () => {
    const roles = [role({ template: sized() }), role({ name: 'ps', purpose: 'Serve', template: sized() })];
    const rig = new QueuedRig({}, { roles, ...MORE_MEMORY }).admit().kill('worker-0-0');
    rig.exit('ps-0-0', 143).pass();
    expect(rig.decision.endings[0].ending.summary).toContain('could ask Kueue for more memory');
    expect(rig.step().asked).toEqual(['1x1,1x1', '1x2,1x1']);
  });

  it('asks for less once the maximum is lowered', () => {
    const rig = new QueuedRig({}, MORE_MEMORY).admit().kill('worker-0-0');
    expect(rig.edit((spec) => (spec.retries.memory.max = '1536Mi')).asked).toEqual(['1x1', '1x2', '1x1.5']);
  });
});

describe('leaving spot', () => {
  const retries = { leaveSpotAfter: 1, backoff: { initialSeconds: 0 } };
  function reclaim<T extends Rig>(rig: T) {
    rig.setNode('b', 'True', [
      { key: 'aws-node-termination-handler/spot-itn', timeAdded: formatTime(rig.now) },
    ]);
    return rig.start('worker-0-0', 'b').evict('worker-0-0').exit('worker-0-0', 143).step();
  }
  const reclaimed = () =>
    reclaim(new QueuedRig({ template: sized({ nodeSelector: SPOT }) }, { retries }).kueue(admitted));
  const asksForSpot = (rig: QueuedRig) => fits(rig.workload.spec.podSets[0].template, SPOT);

  it('asks for quota on other nodes first', () => {
    const rig = reclaimed();
    expect([rig.live, rig.asked.length, asksForSpot(rig)]).toEqual([[], 2, false]);
    expect(fits(rig.admit().pods.get('worker-0-1'), SPOT)).toBe(false);
  });

  /** An adopted job's Run, after a reclaim. Kueue keeps its Workload. */
  function adopted(pod) {
    const asked = {
      metadata: { name: 'job-j' },
      spec: { podSets: [{ name: 'main', count: 1, template: pod }] },
    };
    const quota = { queue: 'team', ofJob: true, workload: { ...asked, status: admitted(asked) } };
    const rig = new Rig({ roles: [role({ template: pod })], retries });
    rig.quota = quota;
    const write = () => jobWrite(quota.workload, rig.step().decision.actions.quota)?.operations;
    return { rig: reclaim(rig), workload: quota.workload, write };
  }

  it("has an adopted job's Workload rule out spot flavors", () => {
    const { rig, workload, write } = adopted(sized());
    expect([rig.live, write()[0]]).toMatchObject([[], { path: '/spec/active', value: false }]);
    workload.status = released(workload);
    const [{ path, value: affinity }] = write();
    expect([path, fits({ spec: { affinity } }, SPOT)]).toEqual([
      '/spec/podSets/0/template/spec/affinity',
      false,
    ]);
  });

  it('leaves an adopted job on spot if its own nodeSelector asks for that', () => {
    const { rig, write } = adopted(sized({ nodeSelector: SPOT }));
    expect([rig.live, write(), rig.status.recentHealing[0].kind]).toEqual([
      ['worker-0-1'],
      undefined,
      'SpotNotLeft',
    ]);
  });

  it('goes back if there is none', () => {
    const rig = reclaimed();
    rig.kueue((workload) => pending(workload, 'no flavor matches', rig.now)).wait(601);
    expect([rig.asked.length, asksForSpot(rig), rig.status.recentHealing.at(-1).kind]).toEqual([
      3,
      true,
      'BackToSpot',
    ]);
  });
});

it.each(Array.from({ length: 24 }, (_, seed) => seed))(
  'stays within its quota and finishes, with seed %i',
  (seed) => {
    const random = new Random(seed);
    const restartScope = ['Pod', 'Group', 'ByRule'][seed % 3];
    const parallelism = restartScope === 'Group' ? undefined : 3;
    const retries = { failures: 99, memory: { max: '8Gi' }, backoff: { initialSeconds: 0 } };
    const rig = new QueuedRig({ replicas: 6, parallelism }, { restartScope, retries });
    const isAdmitted = () => rig.workload?.status?.admission;
    const running = () => rig.live.filter((key) => !rig.pods.get(key).metadata.deletionTimestamp);
    const admit = () => rig.workload && !isAdmitted() && rig.admit();
    const moves = [
      admit,
      admit,
      () => rig.letStop(),
      () => isAdmitted() && rig.kueue(evicted),
      () => running()[0] && rig.startAll().kill(running().at(-1)),
      () => running()[0] && rig.exit(running()[0], 0).step(),
      () => parallelism && rig.edit((spec) => (spec.roles[0].parallelism = random.between(1, 4))),
      () => rig.edit((spec) => (spec.suspend = random.chance(0.25))),
    ];
    for (let move = 0; move < 40 && !rig.status.completionTime; move++) random.pick(moves)();
    rig.edit((spec) => (spec.suspend = false));
    for (let round = 0; round < 30 && !rig.status.completionTime; round++) {
      rig.letStop();
      admit();
      for (const key of running()) rig.exit(key, 0);
      rig.wait(60);
    }
    expect(rig.status).toMatchObject({ phase: 'Succeeded', succeeded: 6, disruptions: 0 });
  },
);

it('says which admission check it waits for', () => {
  const rig = new QueuedRig().kueue((workload) => ({
    ...withConditions(workload, { QuotaReserved: [true, 'QuotaReserved'] }),
    admissionChecks: [{ name: 'nodes', state: 'Pending', message: 'provisioning' }],
  }));
  expect([rig.live, rig.status.message]).toEqual([
    [],
    expect.stringContaining('check nodes is Pending (provisioning)'),
  ]);
});

it.each([
  ['a Run', QUEUED, {}],
  ['a job that its owner queued', {}, { 'kueue.x-k8s.io/local-queue-name': 'team' }],
])('the retry of %s has its queue', (_, labels, ofPods) => {
  const rig = new Rig({
    roles: [role({ template: template({}, { labels: ofPods }) })],
    retries: { failures: 0 },
  });
  rig.exit('worker-0-0', 1).step().run.metadata.labels = labels;
  expect(retryManifest({ run: rig.run }, {}).metadata.labels).toMatchObject(QUEUED);
});
