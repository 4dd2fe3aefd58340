import { describe, expect, it } from 'vitest';
import { MARKERS, packOf } from '../../src/api/packs.ts';
import { parseRunSpec } from '../../src/api/run.ts';
import { actionsBeforeSave, decide } from '../../src/engine/run/decide.ts';
import { readLedger } from '../../src/engine/run/ledger-codec.ts';
import { reviewFormer } from '../../src/engine/run/review.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import { type Exit, template } from '../support/builders.ts';
import { Rig } from './rig.ts';
import { StallRig } from './stall-rig.ts';

const main = (fields = {}) => ({ name: 'main', image: 'work', command: ['work'], ...fields });
const worker = (fields = {}, spec = {}, container = {}) => ({
  name: 'worker',
  replicas: 20,
  parallelism: 2,
  indexesPerPod: 10,
  template: template({ containers: [main(container)], ...spec }),
  ...fields,
});
const packedRig = (spec = {}, role = worker()) =>
  new Rig({ roles: [role], retries: { backoff: { initialSeconds: 0 } }, ...spec }).startAll();

const held = (rig: Rig): Record<string, string> =>
  Object.fromEntries(
    [...rig.pods].map(([key, { metadata }]) => [
      key,
      metadata.annotations['holdfast.dev/indexes'] ?? 'alone',
    ]),
  );
const succeeded = (rig: Rig): string => rig.status.ledger.roles.worker.succeeded ?? '';

/** The pod ends with this index under way. Returns the verdict. */
function endAt(rig: Rig, key: string, index: number, code: number, exit: Exit & { kept?: number } = {}) {
  const message = `${MARKERS.reached(index, (exit.kept ?? 100) * 1000)}\n${exit.message ?? ''}`;
  rig.exit(key, code, { ...exit, message }).pass();
  const [{ evidence, ending, chargedTo }] = rig.decision.endings;
  rig.step();
  return { ...verdictOf(evidence, ending), chargedTo };
}

function finish(rig: Rig, key: string, kept = 100): void {
  const last = packOf(rig.pods.get(key))?.at(-1);
  if (last === undefined) rig.exit(key, 0).step();
  else endAt(rig, key, last, 0, { message: 'holdfast:done', kept });
}

describe('dividing the indexes', () => {
  it.each([
    [{}, ['0-9', '10-19']],
    [{ parallelism: 4 }, ['0-4', '5-9', '10-14', '15-19']],
    [{ parallelism: undefined, replicas: 25 }, ['0-8', '9-17', '18-24']],
    [{ indexes: '1,3-5,9,19' }, ['1,3-4', '5,9,19']],
    [{ parallelism: 30, replicas: 2 }, ['alone', 'alone']],
    [{ parallelism: 0 }, []],
  ])('%j', (fields, packs) => expect(Object.values(held(packedRig({}, worker(fields))))).toEqual(packs));

  it.each([
    ['spreads the last slow ones over the pods', 100, [100, 100, 100, 100, 25, 19, 14]],
    ['spends no pod on a moment of work', 0.1, [100, 100, 100, 100, 100]],
  ])('%s', (_, seconds, first) => {
    const rig = packedRig({}, worker({ replicas: 500, parallelism: 4, indexesPerPod: 100 }));
    const sizes = [];
    for (const [key, pod] of rig.pods) {
      sizes.push(packOf(pod)?.length ?? 1);
      finish(rig, key, seconds);
    }
    expect(sizes.slice(0, 7)).toEqual(first);
    expect(rig.status).toMatchObject({ phase: 'Succeeded', succeeded: 500 });
  });

  it('starts no pack before it is saved', () => {
    const rig = packedRig({}, worker({ replicas: 100 }));
    rig.exit('worker-0-0', 0, { message: `${MARKERS.reached(9, 0)}\nholdfast:done` });
    const decision = decide(rig.run, rig.world);
    expect([decision.change, decision.actions.starts.length]).toEqual(['urgent', 1]);
    expect(actionsBeforeSave(rig.run, decision, rig.world).starts).toEqual([]);
  });

  it('asks for the same pods again when it cannot see them, whatever has changed', () => {
    const rig = packedRig();
    rig.pods.clear();
    rig.edit((spec) => (spec.roles[0].parallelism = 7));
    expect(held(rig)).toEqual({ 'worker-0-0': '0-9', 'worker-10-0': '10-19' });
  });

  it('leaves to a later pod the inputs that do not fit in this one', () => {
    const inputs = { values: Array.from({ length: 20 }, (_, i) => String(i).padEnd(16_000, 'x')) };
    const rig = packedRig({}, worker({ inputs }));
    expect(held(rig)['worker-0-0']).toBe('0-3');
    for (const key of rig.pods.keys()) finish(rig, key);
    expect(rig.status).toMatchObject({ phase: 'Succeeded', succeeded: 20 });
  });

  it('keeps a record for no more than 10,000 indexes and packs together', () => {
    const role = worker({ replicas: 1_000_000, parallelism: 10_000, indexesPerPod: 50 });
    const rig = new Rig({ roles: [role], suspend: true });
    const retried = Array.from({ length: 9990 }, (_, i) => `${i * 2},1,1,0,0,0,${rig.now + 60_000},0,0`);
    rig.status.ledger.roles.worker.retried = retried.join(' ');
    rig.edit((spec) => (spec.suspend = false));
    expect(rig.pods.size).toBe(10);
    expect(Object.values(held(rig))[0]).toMatch(/^1,3,5,/);
  });

  it('is written in version 2, which no other Run needs', () => {
    expect(packedRig().status.ledger).toMatchObject({
      version: 2,
      roles: { worker: { packs: '0-9,10-19' } },
    });
    expect(packedRig({}, worker({ indexesPerPod: 1 })).status.ledger.version).toBe(1);
  });

  it('counts a packed role as one member of a gang, and tells no other container the first index', () => {
    const rig = packedRig(
      { gang: { minMembers: 20 } },
      worker({}, { restartPolicy: 'OnFailure', initContainers: [main({ name: 'setup' })] }),
    );
    expect(rig.decision.actions.gang.members).toBe(1);
    const { spec } = rig.pods.get('worker-0-0');
    expect(spec.restartPolicy).toBe('Never');
    expect(spec.initContainers[0].env.map(({ name }) => name)).not.toContain('HOLDFAST_INDEX');
  });
});

it('builds a small pod from variables that would each double the last', () => {
  const env = Array.from({ length: 60 }, (_, i) => ({
    name: `V${i}`,
    value: `$(${i > 0 ? `V${i - 1}` : 'HOLDFAST_INDEX'})`.repeat(2),
  }));
  expect(JSON.stringify(packedRig({}, worker({}, {}, { env })).pods.get('worker-0-0')).length).toBeLessThan(
    10_000,
  );
});

describe('a pod that ends early', () => {
  it('keeps what it finished, charges the index under way, and frees the rest', () => {
    const inputs = { values: Array.from({ length: 20 }, (_, i) => `file ${i}`) };
    const rig = packedRig({}, worker({ inputs })).wait(130);
    expect(endAt(rig, 'worker-0-0', 4, 3, { message: 'no good' })).toMatchObject({
      member: 'worker/4',
      input: 'file 4',
      cause: 'Error',
      exitCode: 3,
      terminationMessage: 'no good',
      lost: { seconds: 30 },
      remarks: ['Its pod held 10 indexes, from 0 to 9. It had finished 4, and ended at index 4.'],
      chargedTo: 'failures',
    });
    expect(rig.status).toMatchObject({ succeeded: 4, failures: 1, lostSeconds: 30 });
    expect(held(rig)).toEqual({ 'worker-10-0': '10-19', 'worker-4-1': 'alone' });
    finish(rig, 'worker-4-1');
    expect(held(rig)).toEqual({ 'worker-10-0': '10-19', 'worker-5-0': '5-7' });
  });

  it('is judged alike by an operator that finds it counted', () => {
    const rig = packedRig();
    rig.exit('worker-0-0', 3, { message: MARKERS.reached(4, 0) }).pass(false);
    const counted = reviewFormer(rig.pods.get('worker-0-0'), rig.run, readLedger(rig.run), rig.world);
    expect([verdictOf(counted.evidence).member, counted.chargedTo]).toEqual(['worker/4', 'failures']);
  });

  it.each([
    [143, undefined, '0-3', 1],
    [0, undefined, '0-3', 1],
    [0, 'holdfast:done', '0-4', 0],
  ])('on an eviction, with exit %i and the message %s', (code, message, done, disruptions) => {
    const rig = packedRig().evict('worker-0-0');
    endAt(rig, 'worker-0-0', 4, code, { message });
    expect([succeeded(rig), rig.status.disruptions, rig.status.failures]).toEqual([done, disruptions, 0]);
  });

  it('applies a rule on exit codes to that index alone', () => {
    const rules = [{ action: 'FailIndex', exitCodes: { in: [42] } }];
    const rig = packedRig({ retries: { rules }, completion: { continueOnIndexFailure: true } });
    endAt(rig, 'worker-0-0', 4, 42);
    for (const key of rig.pods.keys()) finish(rig, key);
    expect([rig.status.phase, succeeded(rig), rig.status.roles[0].failedIndexes]).toEqual([
      'Failed',
      '0-3,5-19',
      '4',
    ]);
  });

  it('gives more memory to that index alone', () => {
    const role = worker({ parallelism: 3, replicas: 30 }, {}, { resources: { limits: { memory: '1Gi' } } });
    const rig = packedRig({ retries: { memory: { max: '8Gi' } } }, role);
    endAt(rig, 'worker-0-0', 4, 137, { reason: 'OOMKilled' });
    finish(rig, 'worker-10-0');
    const limit = (key) => rig.pods.get(key).spec.containers[0].resources.limits.memory;
    expect([limit('worker-4-1'), limit('worker-5-0')]).toEqual(['2Gi', '1Gi']);
  });

  it.each([
    [0, 1],
    [4, 0],
  ])("charges index %i with %i failures for the pod's deadline", (index, failures) => {
    const rig = packedRig({}, worker({}, { activeDeadlineSeconds: 60 })).wait(60);
    rig.update('worker-0-0', ({ status }) => ({ status: { ...status, reason: 'DeadlineExceeded' } }));
    expect(endAt(rig, 'worker-0-0', index, 143).cause).toBe('DeadlineExceeded');
    expect([rig.status.failures, held(rig)[`worker-${index}-1`]]).toEqual([failures, 'alone']);
  });

  it('charges nobody for a failure without a report, and halves the pack to find the index', () => {
    const rig = packedRig({}, worker({ replicas: 9, parallelism: 1 }));
    rig.exit('worker-0-0', 137, { reason: 'OOMKilled', message: "the program's own" }).step();
    expect(rig.status).toMatchObject({
      succeeded: 0,
      failures: 0,
      ledger: { roles: { worker: { packs: '1-4,5-8' } } },
    });
    expect(held(rig)).toEqual({ 'worker-0-1': 'alone' });
  });

  it('runs all its indexes again if its node vanishes, for one disruption', () => {
    const rig = packedRig({}, worker({ replicas: 10, parallelism: 1 }));
    rig.nodes.delete('a');
    finish(rig.step().start('worker-0-1', 'b'), 'worker-0-1');
    expect([rig.status.disruptions, held(rig)]).toEqual([1, { 'worker-1-0': '1-9' }]);
  });

  it('is not believed beyond its own pack', () => {
    const rig = packedRig().update('worker-0-0', ({ metadata }) => ({
      metadata: { ...metadata, annotations: { 'holdfast.dev/indexes': '0-19' } },
    }));
    endAt(rig, 'worker-0-0', 19, 0);
    expect(succeeded(rig)).toBe('0');
  });

  it('speaks for its node with the indexes that it finished', () => {
    const rig = packedRig({}, worker({ replicas: 100, parallelism: 4 })).start('worker-30-0', 'b');
    for (const first of [0, 10, 20]) endAt(rig, `worker-${first}-0`, first + 1, 1);
    expect(rig.status.ledger.nodes).toBeUndefined();
  });

  it('fails the Run at once, in clear words, if the image has no shell', () => {
    const message =
      'failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: unable to start container process: exec: "/bin/sh": stat /bin/sh: no such file or directory: unknown';
    const rig = new Rig({ roles: [worker()] })
      .exit('worker-0-0', 128, { reason: 'StartError', message })
      .step();
    expect(rig.status).toMatchObject({
      phase: 'Failed',
      message: expect.stringContaining('has no /bin/sh, which indexesPerPod needs'),
    });
  });
});

describe('a pod that the Run stops', () => {
  it.each([
    ['a suspension', (spec) => (spec.suspend = true)],
    ['a smaller role', (spec) => (spec.roles[0].replicas = 15)],
    ['a cancelled index', (spec) => (spec.cancelIndexes = [{ role: 'worker', indexes: '17' }])],
  ])('keeps what it finished, for free: %s', (_, change) => {
    const rig = packedRig({}, worker({ elastic: true })).edit(change);
    expect(endAt(rig, 'worker-10-0', 12, 143).cause).toBe('OwnerStopped');
    expect(rig.status).toMatchObject({
      succeeded: 2,
      failures: 0,
      disruptions: 0,
      failed: rig.run.spec.cancelIndexes ? 1 : 0,
    });
  });

  it.each([
    ['Cancelled', (rig) => rig.edit((spec) => (spec.cancel = true))],
    ['DeadlineExceeded', (rig) => rig.wait(1000)],
    ['RuleMatched', (rig) => endAt(rig, 'worker-0-0', 0, 42)],
  ])('is heard before the Run ends as %s', (reason, bringAbout) => {
    const rules = [{ action: 'FailRun', exitCodes: { in: [42] } }];
    const rig = packedRig({ retries: { rules }, deadlines: { runSeconds: 1000 } });
    bringAbout(rig);
    expect(rig.status).toMatchObject({ phase: 'Running', reason: 'Stopping' });
    for (const [key, pod] of rig.pods) expect(endAt(rig, key, packOf(pod)[3], 143).chargedTo).toBeUndefined();
    expect(rig.created).toHaveLength(2);
    expect([rig.status.phase, rig.status.reason, succeeded(rig)]).toEqual([
      'Failed',
      reason,
      expect.stringContaining('10-12'),
    ]);
  });

  it('is not waited for past its grace period', () => {
    const rig = packedRig().edit((spec) => (spec.cancel = true));
    expect([rig.wait(39).status.phase, rig.wait(1).status.phase]).toEqual(['Running', 'Failed']);
  });
});

describe('stalls', () => {
  const stallRig = (progress) =>
    new StallRig({
      roles: [worker({ replicas: 10, parallelism: 1 })],
      gang: {},
      progress: { stallSeconds: 20, ...progress },
    });
  const begin = (rig: StallRig, index: number) => rig.log().write(`${MARKERS.begins(index)}\n`);

  it.each([[{}], [{ pattern: '^step' }]])('each index has its own time to start up: %j', async (progress) => {
    const rig = stallRig({ startupSeconds: 60, ...progress });
    await rig.runFor(200, (second) => second % 50 === 0 && begin(rig, second / 50));
    expect(rig.stopped).toEqual([]);
    expect(await rig.untilStopped()).toBeLessThan(25);
    expect(endAt(rig, 'worker-0-0', 3, 143, { kept: 150 })).toMatchObject({
      member: 'worker/3',
      cause: 'Stalled',
      chargedTo: 'failures',
    });
    expect(rig.status).toMatchObject({
      succeeded: 3,
      failures: 1,
      recentHealing: [{ kind: 'Stalled', member: 'worker/3' }],
    });
  });

  it('does not charge an index that had only just begun', async () => {
    const rig = stallRig({ startupSeconds: 20 });
    const kept = await rig.untilStopped();
    endAt(rig, 'worker-0-0', 1, 143, { kept });
    expect(rig.status).toMatchObject({ succeeded: 1, failures: 0, disruptions: 0 });
    expect(rig.status.recentHealing[0].member).toBeUndefined();
  });
});

const fieldRef = { fieldPath: "metadata.labels['holdfast.dev/index']" };
const index = { name: 'JOB_COMPLETION_INDEX', valueFrom: { fieldRef } };

it.each([
  [worker({}, {}, { command: undefined, args: ['a'] }), "needs the container's command"],
  [worker({}, {}, { env: [{ name: 'a.b', value: 'c' }] }), 'only variables whose names'],
  [worker({}, {}, { lifecycle: { preStop: { exec: { command: ['stop'] } } } }), 'may only sleep'],
  [
    worker(
      {},
      { initContainers: [main({ name: 'setup', env: [index], args: ['get $JOB_COMPLETION_INDEX'] })] },
    ),
    'serve the whole pod',
  ],
  [
    worker({}, { volumes: [{ name: 'v', downwardAPI: { items: [{ path: 'i', fieldRef }] } }] }),
    'serve the whole pod',
  ],
  [
    worker(
      {},
      {},
      {
        env: [{ name: 'DIR', value: 'out/$(HOLDFAST_INDEX)' }],
        volumeMounts: [{ name: 'v', mountPath: '/v', subPathExpr: '$(DIR)' }],
      },
    ),
    'serve the whole pod',
  ],
  [worker({ members: { env: [{ key: 'FIRST', value: 'yes', index: 0 }] } }), 'alike for every index'],
  [worker({}, { initContainers: [main({ name: 'setup', env: [index] })] }), undefined],
  [worker({ replicas: 100_000, parallelism: undefined }), undefined],
])('refuses only what cannot work: %#', (role, words) => {
  const { problems } = parseRunSpec({ roles: [role] });
  expect(problems).toEqual(
    words && [{ path: ['spec', 'roles', 0, 'indexesPerPod'], message: expect.stringContaining(words) }],
  );
});
