/** The parts of `src/verdict` that the engine and the caches call directly. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CAUSES } from '../../src/api/causes.ts';
import { firstCause, type GroupEnding } from '../../src/verdict/first-cause.ts';
import { startProblem } from '../../src/verdict/start-problem.ts';
import { trimEvent, trimNode, trimPod } from '../../src/verdict/trim.ts';
import { event, node, pod, running } from './support.ts';

describe('firstCause', () => {
  const parse = (text: string): GroupEnding => {
    const [cause, at, lost] = text.split(/[@ ]/);
    return { cause: cause as any, beganAt: at ? Number(at) * 1000 : undefined, unresponsive: Boolean(lost) };
  };

  it.each([
    [['Error@10', 'NodeLost@60 silent', 'Evicted@5'], 'NodeLost'],
    [['Error@10', 'Evicted@12'], 'Evicted'],
    [['Error@10', 'Evicted@30'], 'Error'],
    [['Error@10', 'Evicted'], 'Evicted'],
    [['Error@10', 'OutOfMemory@12'], 'OutOfMemory'],
    [['Preempted@8', 'OutOfMemory@12'], 'Preempted'],
    [['Error@10', 'OutOfMemory@40', 'Evicted@30'], 'OutOfMemory'],
    [['Preempted@9', 'Evicted@8'], 'Evicted'],
    [['OwnerStopped@1', 'Completed@2', 'Error@10'], 'Error'],
    [['OwnerStopped@1 silent'], undefined],
  ])('%j is %s', (endings, cause) => expect(firstCause(endings.map(parse))?.cause).toBe(cause));

  it.each([
    [10, 'own'],
    [14, 'own'],
    [30, 'peer'],
  ])('of a lost peer at 10 s and an error of its own at %i s, is the %s one', (at, name) => {
    const endings = [
      { name: 'peer', ...parse('Error@10'), lostPeer: true },
      { name: 'own', ...parse(`Error@${at}`) },
    ];
    expect(firstCause(endings)?.name).toBe(name);
  });

  it('depends neither on order nor on any but the earliest ending of each kind', () => {
    const ending = fc.record({
      cause: fc.constantFrom(...CAUSES),
      beganAt: fc.option(
        fc.integer({ min: 1, max: 20 }).map((seconds) => seconds * 1000),
        { nil: undefined },
      ),
      unresponsive: fc.constantFrom(false, false, false, true),
      lostPeer: fc.boolean(),
    });
    const property = fc.property(fc.array(ending), (endings) => {
      const latestFirst = endings.toSorted((a, b) => (b.beganAt ?? 1e9) - (a.beganAt ?? 1e9));
      const earliest = new Map(
        latestFirst.map((one) => [`${one.cause} ${one.unresponsive} ${one.lostPeer}`, one]),
      );
      expect(firstCause(endings.toReversed())).toEqual(firstCause(endings));
      expect(firstCause([...earliest.values()])).toEqual(firstCause(endings));
    });
    fc.assert(property, { seed: 3, numRuns: 1000 });
  });
});

describe('startProblem', () => {
  const waiting = (reason: string, status = {}) =>
    pod('Pending', [{ name: 'main', state: { waiting: { reason } } }], status);
  const mount = (message: string) => [
    event('FailedMount', `MountVolume.SetUp failed for volume "v" : ${message}`, 5),
  ];
  const mounted = { conditions: [{ type: 'PodReadyToStartContainers', status: 'True' }] };

  // prettier-ignore
  it.each([
    ['an invalid name', waiting('InvalidImageName'), [], { cause: 'ImageUnavailable', permanent: true }],
    ['a failed pull', waiting('ImagePullBackOff'), [], { cause: 'ImageUnavailable', permanent: false }],
    ['a missing key in env', waiting('CreateContainerConfigError'), [], { cause: 'BadConfig', permanent: false }],
    ['a missing Secret in a volume', waiting('ContainerCreating'), mount('secret "s" not found'), { cause: 'BadConfig', permanent: false }],
    ['one that has since been mounted', waiting('ContainerCreating', mounted), mount('secret "s" not found'), undefined],
    ['one whose pod runs', pod('Running', [running()]), mount('configmap "c" not found'), undefined],
    ['a volume that is attaching', waiting('ContainerCreating'), mount('timed out waiting for the condition'), undefined],
    ['a crash loop', waiting('CrashLoopBackOff'), [], undefined],
  ])('%s', (_, held, events, expected) => {
    expect(startProblem(held, events)).toEqual(expected && { ...expected, message: expect.any(String) });
  });
});

describe('trimming', () => {
  it("drops a pod's commands, environment and bulky annotations, and keeps Holdfast's", () => {
    const container = {
      name: 'main',
      image: 'i',
      command: ['secret'],
      args: ['secret'],
      env: [{ name: 'A', value: 'secret' }],
    };
    const annotations = {
      'kubectl.kubernetes.io/last-applied-configuration': 'secret',
      bulky: 'secret'.repeat(100),
      'holdfast.dev/long': 'x'.repeat(1000),
    };
    const metadata = { annotations, finalizers: ['f'], managedFields: [{ manager: 'secret' }] };
    const trimmed = trimPod(
      pod('Running', [running()], {
        metadata,
        spec: { containers: [container], initContainers: [container] },
      }),
    );
    expect(JSON.stringify(trimmed)).not.toContain('secret');
    expect(Object.keys(trimmed.metadata.annotations!)).toEqual(['holdfast.dev/long']);
    expect(trimmed.metadata.finalizers).toEqual(['f']);
  });

  it('makes a heartbeat no change to a node', () => {
    const beating = node();
    beating.status.conditions[0].lastHeartbeatTime = '2026-03-01T11:00:00Z';
    expect(trimNode(beating)).toEqual(trimNode(node()));
  });

  it('drops an Event that no verdict reads', () => {
    expect(trimEvent(event('Pulled', 'Container image is present', 1))).toBeUndefined();
    expect(trimEvent(event('Killing', 'Stopping container main', 1))?.reason).toBe('Killing');
  });
});
