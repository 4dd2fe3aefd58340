/** One job's account, in the engine and from verdicts. */
import { describe, expect, it } from 'vitest';
import { formatTime } from '../../src/util/time.ts';
import {
  accountOfRun,
  accountOfVerdicts,
  checkpointAdvice,
  checkpointInterval,
} from '../../src/verdict/account/job-account.ts';
import { lossesOf } from '../../src/verdict/account/losses.ts';
import { trimWorkload } from '../../src/verdict/trim.ts';
import { Rig } from '../engine/rig.ts';
import { restartedStatus, role, template } from '../support/builders.ts';
import { START } from './days.ts';

const accountOf = (rig: Rig) => accountOfRun(rig.run, rig.now);
const two = { roles: [role({ replicas: 2 })] };

describe("a Run's account", () => {
  it('counts the pods that still run, without saving the status for that', () => {
    const rig = new Rig(two)
      .startAll()
      .wait(100)
      .evict('worker-0-0')
      .exit('worker-0-0', 143)
      .step()
      .startAll();
    const { status } = rig;
    expect(accountOf(rig.wait(400))).toMatchObject({
      usefulSeconds: 900,
      lostSeconds: 100,
      upTo: true,
      goodput: 0.9,
    });
    expect(rig.status).toEqual(status);
  });

  it('counts what a suspension threw away, though nothing is charged', () => {
    const rig = new Rig()
      .startAll()
      .wait(60)
      .edit((spec) => (spec.suspend = true));
    expect(rig.exit('worker-0-0', 143).step().status).toMatchObject({ lostSeconds: 60, disruptions: 0 });
  });

  it('ends the time of a pod on a silent node when the node fell silent', () => {
    const rig = new Rig().startAll().wait(60).setNode('a', 'Unknown').wait(121);
    expect(rig.status).toMatchObject({ disruptions: 1, lostSeconds: 60 });
  });

  it('loses only the time before a restart in place', () => {
    const rig = new Rig({ roles: [role({ template: template({ restartPolicy: 'OnFailure' }) })] })
      .startAll()
      .wait(30);
    rig.update('worker-0-0', (pod) => ({ status: restartedStatus(pod, 1, rig.now) })).wait(70);
    expect(rig.exit('worker-0-0', 0).step().status).toMatchObject({ lostSeconds: 30, usefulSeconds: 70 });
  });

  it("takes a server's time as useful if the Run succeeds, and as lost if it fails", () => {
    const ended = (code: number) =>
      new Rig({ retries: { failures: 0 }, roles: [role(), role({ name: 'ps', purpose: 'Serve' })] })
        .startAll()
        .wait(50)
        .exit('worker-0-0', code)
        .step().status;
    expect(ended(0)).toMatchObject({ phase: 'Succeeded', usefulSeconds: 100, lostSeconds: 0 });
    expect(ended(1)).toMatchObject({ phase: 'Failed', usefulSeconds: 0, lostSeconds: 100 });
  });

  it('gives no goodput for a Run that an earlier release began', () => {
    const rig = new Rig(two).startAll().wait(10).exit('worker-0-0', 0).step();
    delete rig.run.status.usefulSeconds;
    expect(accountOf(rig.wait(10).exit('worker-1-0', 1).step())).toEqual({ lostSeconds: 20, upTo: true });
  });

  it("suggests checkpoints from a group's own rate of interruptions", () => {
    const rig = new Rig({ ...two, restartScope: 'Group' });
    for (const attempt of [0, 1]) {
      expect(accountOf(rig).checkpoint).toBeUndefined();
      rig.startAll().wait(7200).evict(`worker-0-${attempt}`).exit(`worker-0-${attempt}`, 143).step();
      rig.exit(`worker-1-${attempt}`, 143).step();
    }
    expect(checkpointAdvice(accountOf(rig))).toBe(
      'A pod is interrupted every 2h on average. If a save takes 1m, checkpoint about every 15m.',
    );
  });

  it('counts every member of a group whose launcher alone decides the outcome', () => {
    const roles = [
      { name: 'launcher', replicas: 1 },
      { name: 'worker', replicas: 7 },
    ];
    const status = { total: 1, disruptions: 2, lostSeconds: 8 * 2 * 7200, usefulSeconds: 0 };
    const run = { kind: 'Run', metadata: { name: 'r' }, spec: { restartScope: 'Group', roles }, status };
    for (const read of [run, trimWorkload(run as any)])
      expect(accountOfRun(read, START).checkpoint.betweenSeconds).toBe(7200);
  });

  it('suggests none for tasks that are over before the first', () => {
    const status = { lostSeconds: 50, usefulSeconds: 100_000, succeeded: 10_000, disruptions: 10 };
    expect(accountOfRun({ status }, START).checkpoint).toBeUndefined();
  });

  it.each([
    [86_400, 60, 3240],
    [1800, 10, 180],
    [50, 1, 10],
  ])(
    'with %is between interruptions, takes a save of %is every %is',
    (between, saveSeconds, everySeconds) => {
      expect(checkpointInterval(3 * between, 3)).toMatchObject({ saveSeconds, everySeconds });
    },
  );
});

describe("another controller's group", () => {
  const ended = (pod: string, cause: string, from: number, until: number, fields = {}) => ({
    pod,
    cause,
    category: { Error: 'Application', Completed: 'None' }[cause] ?? 'Disruption',
    owners: [{ kind: 'PyTorchJob', name: 'train' }],
    startedAt: formatTime(START + from * 1000),
    beganAt: formatTime(START + until * 1000),
    endedAt: formatTime(START + until * 1000),
    lost: cause === 'Completed' ? undefined : { seconds: until - from, cpuSeconds: 0, gpuSeconds: 0 },
    ...fields,
  });
  const verdicts = [
    ended('w0', 'ScaleDown', 0, 100, { actor: { kind: 'Karpenter', username: 'system:karpenter' } }),
    ended('w1', 'Error', 0, 110),
    ended('w0', 'Evicted', 200, 300, { actor: { kind: 'User', username: 'ops' } }),
    ended('w1', 'Error', 200, 310),
    ended('w0', 'Completed', 400, 1240),
    ended('w1', 'Completed', 400, 1240),
  ];

  it('has each collapse under its first cause and that actor, though the pods keep their names', () => {
    expect(lossesOf(verdicts).map(({ first, actor }) => `${first.cause} ${actor}`)).toEqual([
      'ScaleDown Karpenter',
      'ScaleDown Karpenter',
      'Evicted ops',
      'Evicted ops',
    ]);
  });

  it('has a goodput too', () => {
    expect(accountOfVerdicts(verdicts, START)).toMatchObject({
      lostSeconds: 420,
      goodput: 0.8,
      checkpoint: { betweenSeconds: 525 },
    });
  });
});
