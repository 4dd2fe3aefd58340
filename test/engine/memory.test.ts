import { describe, expect, it } from 'vitest';
import { summary } from '../../src/cli/status/describe-run.ts';
import { podGroupSpec } from '../../src/engine/run/pod-group.ts';
import { remainingSpec } from '../../src/engine/run/retry.ts';
import { formatTime } from '../../src/util/time.ts';
import { restartedStatus, role, template } from '../support/builders.ts';
import { Rig } from './rig.ts';

const KILLED = { reason: 'OOMKilled' };
const memory = (request?: string, limit?: string) => ({
  ...(request && { requests: { memory: request } }),
  ...(limit && { limits: { memory: limit } }),
});
const container = (name: string, resources?: object) => ({ name, image: 'i', resources });
const main = (resources = memory('512Mi', '1Gi')) => ({ containers: [container('main', resources)] });

function rigOf(pod = main(), { fields = {}, retries = {}, ...spec } = {}) {
  return new Rig({
    roles: [role({ template: template(pod), ...fields })],
    retries: { failures: 0, memory: { max: '3Gi' }, ...retries },
    ...spec,
  });
}
const kill = (rig: Rig, key: string) => rig.start(key).exit(key, 137, KILLED).step();
const resourcesOf = (rig: Rig, key: string) => rig.pods.get(key).spec.containers[0].resources;
const told = (rig: Rig) => rig.status.recentHealing.map(({ kind, message }) => `${kind}: ${message}`);

describe.each(['Pod', 'Group', 'ByRule'])('under restartScope %s', (restartScope) => {
  it('raises request and limit together up to the maximum, where failures count again', () => {
    const rig = kill(rigOf(main(), { restartScope, retries: { totalFailures: 0 } }), 'worker-0-0');
    expect(resourcesOf(rig, 'worker-0-1')).toEqual(memory('1Gi', '2Gi'));
    expect(summary(rig.run, rig.now)).toContain(
      'Next time, give container main of worker resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}.',
    );
    expect(resourcesOf(kill(rig, 'worker-0-1'), 'worker-0-2')).toEqual(memory('1536Mi', '3Gi'));
    expect(kill(rig, 'worker-0-2').status).toMatchObject({
      phase: 'Failed',
      failures: 3,
      excused: 2,
      ledger: { version: 1 },
    });
    expect(told(rig).at(-1)).toBe(
      'MemoryNotRaised: Container main of worker ran out of memory and gets no more: it has 3Gi, and the maximum is 3Gi.',
    );
    expect(summary(rig.run, rig.now)).toContain('which was too little');
    expect(remainingSpec(rig.run).roles[0].template.spec.containers[0].resources).toEqual(
      memory('1536Mi', '3Gi'),
    );
  });

  it('keeps the size through a disruption', () => {
    const rig = kill(rigOf(main(), { restartScope }), 'worker-0-0');
    rig.start('worker-0-1').evict('worker-0-1').exit('worker-0-1', 143).step();
    expect(resourcesOf(rig, 'worker-0-2')).toEqual(memory('1Gi', '2Gi'));
  });
});

describe('the next pod', () => {
  it.each([
    ['only a request', memory('1G'), memory('1908Mi')],
    ['only a limit', memory(undefined, '100Mi'), memory(undefined, '200Mi')],
    ['other resources', { limits: { cpu: 2, memory: 2 ** 30 } }, { limits: { cpu: 2, memory: '2Gi' } }],
  ])('of one with %s', (_, before, after) => {
    expect(resourcesOf(kill(rigOf(main(before)), 'worker-0-0'), 'worker-0-1')).toEqual(after);
  });

  it("builds on a LimitRange's default, by the Run's factor", () => {
    const rig = rigOf(main({}), { retries: { memory: { max: '3Gi', factor: 1.5 } } });
    rig.update('worker-0-0', ({ spec }) => ({ spec: { ...spec, ...main(memory('1Gi', '1Gi')) } }));
    expect(resourcesOf(kill(rig, 'worker-0-0'), 'worker-0-1')).toEqual(memory('1536Mi', '1536Mi'));
  });

  it.each([
    [{}, {}],
    [memory('1Gi', '2Gi'), memory('1536Mi', '3Gi')],
  ])('has more pod-level memory, with its container within that', (before, after) => {
    const rig = kill(rigOf({ ...main(before), resources: memory('2Gi', '2Gi') }), 'worker-0-0');
    expect([rig.pods.get('worker-0-1').spec.resources, resourcesOf(rig, 'worker-0-1')]).toEqual([
      memory('3Gi', '3Gi'),
      after,
    ]);
    expect(kill(rig, 'worker-0-1').status.phase).toBe('Failed');
  });

  const killed = (rig: Rig) => ({
    terminated: { exitCode: 137, ...KILLED, finishedAt: formatTime(rig.now) },
  });
  const withInit = (fields = {}) => ({
    ...main(),
    initContainers: [{ ...container('first', memory('1Gi')), ...fields }],
  });
  const sizes = (rig: Rig) => [
    rig.pods.get('worker-0-1').spec.initContainers[0].resources,
    resourcesOf(rig, 'worker-0-1'),
  ];

  it('has more only for the init container that was killed', () => {
    const rig = rigOf(withInit());
    const initContainerStatuses = [{ name: 'first', restartCount: 0, state: killed(rig) }];
    rig
      .bind('worker-0-0')
      .update('worker-0-0', () => ({ status: { phase: 'Failed', initContainerStatuses } }));
    expect(sizes(rig.step())).toEqual([memory('2Gi'), memory('512Mi', '1Gi')]);
  });

  it.each(['Pod', 'Group'])(
    'replaces one whose sidecar is killed again and again, under %s',
    (restartScope) => {
      const rig = rigOf(withInit({ restartPolicy: 'Always' }), { restartScope }).startAll();
      const loop = (restartCount: number) =>
        rig
          .update('worker-0-0', ({ status }) => ({
            status: {
              ...status,
              initContainerStatuses: [{ name: 'first', restartCount, lastState: killed(rig) }],
            },
          }))
          .step()
          .pods.get('worker-0-0').metadata.deletionTimestamp;
      expect([loop(1), loop(3)]).toEqual([undefined, expect.any(String)]);
      expect(sizes(rig.exit('worker-0-0', 143).step())).toEqual([memory('2Gi'), memory('512Mi', '1Gi')]);
      expect(rig.status).toMatchObject({ failures: 0, disruptions: 0 });
    },
  );

  it('has more for a sidecar whose death failed the program', () => {
    const rig = rigOf(
      { containers: [container('main'), container('proxy', memory('1Gi'))] },
      { fields: { mainContainer: 'main' } },
    ).startAll();
    rig.exit('worker-0-0', 137, { ...KILLED, container: 'proxy' }).step();
    rig.exit('worker-0-0', 1, { container: 'main' }).step();
    expect(rig.pods.get('worker-0-1').spec.containers.map(({ resources }) => resources)).toEqual([
      undefined,
      memory('2Gi'),
    ]);
  });

  it('replaces one whose container has restart rules of its own', () => {
    const rig = rigOf().startAll();
    rig.update('worker-0-0', (pod) => ({ status: restartedStatus(pod, 137, rig.now, KILLED) })).step();
    expect(resourcesOf(rig.exit('worker-0-0', 143).step(), 'worker-0-1')).toEqual(memory('1Gi', '2Gi'));
  });

  it('finishes the item of a work queue that has run dry', () => {
    const rig = rigOf(main(), { fields: { replicas: 2 }, completion: { workQueue: true, minSucceeded: 1 } });
    kill(rig.exit('worker-0-0', 0).step(), 'worker-1-0');
    expect(resourcesOf(rig, 'worker-1-1')).toEqual(memory('1Gi', '2Gi'));
    expect(rig.exit('worker-1-1', 0).step().status.phase).toBe('Succeeded');
  });

  it('replaces one that would restart in place', () => {
    const rig = rigOf({ ...main(), restartPolicy: 'OnFailure' }, { retries: { restarts: 0 } }).startAll();
    for (let restart = 0; restart < 2; restart++)
      rig.update('worker-0-0', (pod) => ({ status: restartedStatus(pod, 137, rig.now, KILLED) })).step();
    rig.exit('worker-0-0', 143).step();
    expect(resourcesOf(rig, 'worker-0-1')).toEqual(memory('1Gi', '2Gi'));
    expect(rig.status).toMatchObject({
      failures: 2,
      excused: 2,
      disruptions: 0,
      healingByKind: { MemoryRaised: 1 },
    });
  });
});

it.each([
  ['it has no memory request or limit to raise', () => rigOf(main({}))],
  [
    'one of its retry rules',
    () => rigOf(main(), { retries: { rules: [{ action: 'FailRun', causes: ['OutOfMemory'] }] } }),
  ],
  ['Kueue has admitted the job', () => Object.assign(rigOf(), { admittedByKueue: true })],
  [
    'it was given 2Gi, and admission changed that',
    () => kill(rigOf(), 'worker-0-0').update('worker-0-1', ({ spec }) => ({ spec: { ...spec, ...main() } })),
  ],
])('a failure counts, and the Run says why: %s', (why, make) => {
  const rig = make();
  expect(kill(rig, rig.live[0]).status.phase).toBe('Failed');
  expect(told(rig).at(-1)).toContain(why);
});

it('nothing is raised unasked, and a namespace can ask', () => {
  const rig = kill(rigOf(main(), { retries: { memory: undefined, failures: 1 } }), 'worker-0-0').wait(1);
  expect([resourcesOf(rig, 'worker-0-1'), rig.status.recentHealing]).toEqual([
    memory('512Mi', '1Gi'),
    undefined,
  ]);
  rig.defaults = { 'holdfast.dev/max-memory': '8Gi' };
  expect(resourcesOf(kill(rig, 'worker-0-1'), 'worker-0-2')).toEqual(memory('1Gi', '2Gi'));
});

describe('new indexes', () => {
  const limits = (rig: Rig) => rig.live.map((key) => resourcesOf(rig, key).limits.memory).toSorted();

  it('start larger once many have needed more', () => {
    const rig = rigOf(main(), { fields: { replicas: 100, parallelism: 4 } });
    kill(kill(rig, 'worker-0-0'), 'worker-1-0').exit('worker-0-1', 0).step();
    expect(limits(rig)).toEqual(['1Gi', '1Gi', '1Gi', '2Gi']);
    kill(rig, 'worker-2-0').exit('worker-3-0', 0).step();
    expect(resourcesOf(rig, 'worker-5-0')).toEqual(memory('1Gi', '2Gi'));
    expect(told(rig).at(-1)).toBe(
      'MemoryRaisedForAll: 3 indexes of worker have needed more memory, so new ones start with 2Gi for container main.',
    );
    expect(resourcesOf(kill(rig, 'worker-4-0'), 'worker-4-1')).toEqual(memory('1Gi', '2Gi'));
  });

  it('do not while those are few, and the ledger forgets the finished', () => {
    const rig = rigOf(main(), { fields: { replicas: 100, parallelism: 1 } });
    for (let index = 0; index < 99; index++) {
      if (index % 10 === 9) kill(rig, rig.live[0]);
      rig.exit(rig.live[0], 0).step();
    }
    expect([limits(rig), rig.status.ledger.memory[0].indexes]).toEqual([['1Gi'], {}]);
  });

  it('do once the ledger holds a thousand raises', () => {
    const rig = rigOf(main(), { fields: { replicas: 1_000_000, parallelism: 5000 } });
    for (let index = 0; index < 1100; index++) rig.exit(`worker-${index}-0`, 137, KILLED);
    expect(rig.step().status.ledger.memory).toMatchObject([{ start: 2 ** 31 }]);
    expect(JSON.stringify(rig.status.ledger.memory).length).toBeLessThan(500);
  });
});

it.each([
  ['Group', undefined, 3 * 2 ** 30],
  ['Pod', undefined, 2 ** 31],
  ['Pod', { memory: '10Gi' }, 10.5 * 2 ** 30],
])('the PodGroup of a gang under %s grows with its pods', (restartScope, minResources, bytes) => {
  const rig = kill(
    rigOf(main(), { restartScope, gang: { minResources }, fields: { replicas: 3 } }).startAll(),
    'worker-0-0',
  );
  const spec = podGroupSpec(rig.run, rig.decision.actions.gang, { kind: 'Volcano', name: 'volcano' });
  expect(spec.minResources).toEqual({ memory: String(bytes) });
});

describe('a size that no node has', () => {
  function waiting(largest: string, restartScope = 'Pod', tolerations = []) {
    const rig = kill(rigOf({ ...main(memory('1Gi', '1Gi')), tolerations }, { restartScope }), 'worker-0-0');
    rig.nodes.get('a').status.allocatable = { memory: largest };
    rig.setNode('b', 'True', [{ key: 'gpu', effect: 'NoSchedule' }]).nodes.get('b').status.allocatable = {
      memory: '1Ti',
    };
    return rig.step();
  }

  it.each(['Pod', 'Group'])('is explained, and gives way to what fits, under %s', (restartScope) => {
    const rig = waiting('2000Mi', restartScope).wait(599);
    expect(rig.status.message).toContain('Holdfast has raised the memory (main=2Gi)');
    expect(resourcesOf(rig.wait(1), 'worker-0-2')).toEqual(memory('1800Mi', '1800Mi'));
    expect(kill(rig, 'worker-0-2').status).toMatchObject({ phase: 'Failed', failures: 2, disruptions: 0 });
    expect(told(rig).at(-1)).toContain('the largest node that it may use has 2000Mi');
  });

  it.each([
    [{ key: 'gpu', operator: 'Exists' }, 'worker-0-1'],
    [{ key: 'gpu', value: 'small' }, 'worker-0-2'],
    [{ key: 'gpu', operator: 'Exists', effect: 'NoExecute' }, 'worker-0-2'],
  ])('is waited for only if the pod tolerates the large node: %j', (toleration, pod) => {
    expect(waiting('2000Mi', 'Pod', [toleration]).wait(600).live).toEqual([pod]);
  });

  it('is waited for if a node is only busy, until the user lowers the maximum', () => {
    const rig = waiting('64Gi').wait(3600);
    expect(rig.live).toEqual(['worker-0-1']);
    rig.edit((spec) => (spec.retries.memory.max = '1536Mi'));
    expect(resourcesOf(rig, 'worker-0-2')).toEqual(memory('1536Mi', '1536Mi'));
  });
});
