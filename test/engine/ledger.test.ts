import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decide } from '../../src/engine/run/decide.ts';
import { emptyLedger, FIRST_ATTEMPT, roleLedger } from '../../src/engine/run/ledger.ts';
import { readLedger, writeLedger } from '../../src/engine/run/ledger-codec.ts';
import { role } from '../support/builders.ts';
import { Rig, specOf } from './rig.ts';

const stored = (ledger) => JSON.parse(JSON.stringify(writeLedger(ledger)));
const withLedger = (rig: Rig, ledger) => ({ ...rig.run, status: { ...rig.status, ledger } });

describe('the stored ledger', () => {
  it('reads version 1', () => {
    const rig = new Rig({ roles: [role({ replicas: 40 })] });
    const version1 = {
      version: 1,
      roles: {
        worker: {
          succeeded: '0-2,5',
          failed: 'b:AAAAAAEAAAA=',
          stopping: '4',
          retried: '3,2,1,1,0,1,1772323200000,1,2',
        },
      },
      words: ['Evicted', 'node-7'],
    };
    const worker = roleLedger(readLedger(withLedger(rig, version1)), 'worker');
    expect([...worker.succeeded, '/', ...worker.failed, '/', ...worker.stopping]).toEqual([
      0,
      1,
      2,
      5,
      '/',
      32,
      '/',
      4,
    ]);
    expect(worker.retried.get(3)).toEqual({
      attempt: 2,
      failures: 1,
      disruptions: 1,
      restarts: 0,
      streak: 1,
      notBefore: 1772323200000,
      previousCause: 'Evicted',
      avoidNode: 'node-7',
    });
  });

  it('keeps what a later release has added, through decisions that change all around it', () => {
    const rig = new Rig({ roles: [role({ replicas: 2 })] }).startAll().evict('worker-0-0');
    const { ledger } = rig.exit('worker-0-0', 143).step().status;
    const worker = { ...ledger.roles.worker, size: 'large', retried: `${ledger.roles.worker.retried},4,x` };
    rig.run = withLedger(rig, { ...ledger, excluded: [{ name: 'a' }], roles: { worker } });
    rig.startAll().exit('worker-1-0', 0).exit('worker-0-1', 1).step();
    expect(rig.status.ledger).toMatchObject({
      version: 1,
      excluded: [{ name: 'a' }],
      roles: {
        worker: { size: 'large', succeeded: '1', retried: expect.stringMatching(/^0,2,1,1(,\d+){5},4,x$/) },
      },
    });

    const group = new Rig({ restartScope: 'Group', roles: [role({ replicas: 2 })] }).startAll();
    const later = (part) => ({ ...group.status.ledger[part], later: part });
    group.run = withLedger(group, { ...group.status.ledger, group: later('group'), gang: later('gang') });
    group.exit('worker-0-0', 1).step().exit('worker-1-0', 143).step();
    expect(group.status.ledger).toMatchObject({
      group: { attempt: 1, later: 'group' },
      gang: { later: 'gang' },
    });
  });

  it('is written in the lowest version that holds it', () => {
    const versions = [() => true, ({ halted }) => halted !== undefined, ({ hasRun }) => hasRun];
    const versionOf = (fields) => writeLedger({ ...emptyLedger(specOf({})), ...fields }, versions).version;
    expect([{}, { halted: 'x' }, { hasRun: true }, { halted: 'x', hasRun: true }].map(versionOf)).toEqual([
      1, 2, 3, 3,
    ]);
  });

  it.each([
    [{ version: 99, roles: {} }, 'version 99'],
    [{ version: 2, roles: {}, hasInputs: true }, 'lost its inputs'],
    [{ version: 1, roles: { worker: { succeeded: 'all' } } }, 'damaged'],
    [{ version: 1, roles: { worker: { retried: '1,2' } } }, 'damaged'],
    [{}, 'damaged'],
  ])('is left alone, with its pods, if it is %j', (ledger, text) => {
    const rig = new Rig().exit('worker-0-0', 0);
    const { status, actions } = decide(withLedger(rig, ledger), rig.world);
    expect(status).toMatchObject({
      reason: 'UnreadableLedger',
      message: expect.stringContaining(text),
      ledger,
    });
    expect([actions.starts, actions.retirements]).toEqual([[], []]);
  });

  it('fits etcd at the limits: a million alternating indexes, ten thousand of them retried on different nodes', () => {
    const spec = specOf({ roles: [role({ replicas: 1_000_000, parallelism: 10_000 })] });
    const ledger = emptyLedger(spec);
    const worker = roleLedger(ledger, 'worker');
    for (let index = 0; index < 1_000_000; index++) {
      if (index % 100 === 99) {
        const attempts = {
          attempt: 1100,
          failures: 1000,
          disruptions: 100,
          restarts: 1000,
          streak: 100,
          notBefore: 1772323200000,
        };
        worker.retried.set(index, {
          ...attempts,
          previousCause: 'SpotReclaimed',
          avoidNode: `${index}`.padEnd(253, 'n'),
        });
        worker.stopping.add(index);
        worker.stalled.add(index);
        (worker.reclaims ??= new Map()).set(index, 1 + (index % 7));
      } else (index % 2 ? worker.failed : worker.succeeded).add(index);
    }
    const size = 2 ** 40;
    ledger.memory = Array.from({ length: 32 }, (_, i) => ({
      role: 'r'.repeat(63),
      container: 'c'.repeat(63),
      from: { request: size, limit: size },
      start: size,
      peak: size,
      killedAt: size,
      outgrown: 1_000_000,
      indexes: Object.fromEntries(Array.from({ length: 32 }, (_each, n) => [999_000 + i + n, size])),
      ceiling: { size, max: size, reason: 'q'.repeat(120) },
    }));
    expect(JSON.stringify(stored(ledger)).length).toBeLessThan(1_000_000);
    const read = roleLedger(readLedger({ spec, status: { ledger: stored(ledger) } }), 'worker');
    expect([read.succeeded.size, read.failed.size, read.retried.size]).toEqual([500_000, 490_000, 10_000]);
    expect([read.stopping.size, read.stalled.size]).toEqual([10_000, 10_000]);
    expect([...read.reclaims].sort(([a], [b]) => a - b)).toEqual([...worker.reclaims]);
  });

  it('opens no fresh index while ten thousand are open', () => {
    const rig = new Rig({ roles: [role({ replicas: 20_000, parallelism: 5 })] });
    const ledger = emptyLedger(rig.run.spec);
    for (let index = 0; index < 9998; index++) {
      roleLedger(ledger, 'worker').retried.set(index, {
        ...FIRST_ATTEMPT,
        attempt: 1,
        notBefore: rig.now + 1000,
      });
    }
    const { actions } = decide(withLedger(rig, stored(ledger)), { ...rig.world, pods: [] });
    expect(actions.starts.map(({ index }) => index)).toEqual([9998, 9999]);
  });

  it('stays small when every pod has a huge termination message', () => {
    const rig = new Rig({ roles: [role({ replicas: 400 })] });
    for (const key of rig.live) rig.exit(key, 1, { message: 'x'.repeat(4096) });
    expect(rig.step().status.failures).toBe(400);
    expect(JSON.stringify(rig.status).length).toBeLessThan(30_000);
  });
});

describe('under any order of endings and crashes', () => {
  const moves = [
    'succeed',
    'fail',
    'evict',
    'exitZeroOnStop',
    'loseNode',
    'crashAfterSave',
    'decide',
    'suspend',
    'resume',
  ];
  const scenario = fc.record({
    replicas: fc.integer({ min: 1, max: 8 }),
    parallelism: fc.integer({ min: 1, max: 8 }),
    script: fc.array(fc.tuple(fc.constantFrom(...moves), fc.nat()), { maxLength: 80, size: 'max' }),
  });

  it('work is done once, and each ending is charged once, to its own budget', () => {
    const check = ({ replicas, parallelism, script }) => {
      const rig = new Rig({ roles: [role({ replicas, parallelism })], retries: { failures: 99 } });
      const truth = { failures: 0, disruptions: 0, done: [] as string[] };
      const lost = new Set();
      const candidates = () =>
        rig.live.filter(
          (key) => !lost.has(key) && ['Pending', 'Running'].includes(rig.pods.get(key).status.phase),
        );
      const end = (key: string, move: string) => {
        rig.start(key, key).setNode(key, 'True');
        if (rig.pods.get(key).metadata.deletionTimestamp) return rig.exit(key, 143);
        if (move === 'succeed') return truth.done.push(key.split('-')[1]) && rig.exit(key, 0);
        if (move === 'fail') return ++truth.failures && rig.exit(key, 1);
        truth.disruptions++;
        return move === 'loseNode'
          ? lost.add(key) && rig.nodes.delete(key)
          : rig.evict(key).exit(key, move === 'evict' ? 143 : 0);
      };
      for (const [move, choice] of script) {
        const before = rig.status.succeeded;
        rig.now += 1000;
        const key = candidates()[choice % candidates().length];
        if (move === 'crashAfterSave') rig.pass(false);
        else if (move === 'decide') rig.step();
        else if (move === 'suspend' || move === 'resume')
          rig.edit((spec) => (spec.suspend = move === 'suspend'));
        else if (key) end(key, move);
        expect(rig.status.succeeded).toBeGreaterThanOrEqual(before);
        expect(candidates().length).toBeLessThanOrEqual(parallelism);
      }
      rig.edit((spec) => (spec.suspend = false));
      for (let round = 0; round < 20; round++) {
        for (const key of candidates()) end(key, 'succeed');
        rig.wait(300);
      }
      const { done, ...charged } = truth;
      expect(rig.status).toMatchObject({ phase: 'Succeeded', succeeded: replicas, ...charged });
      expect(done.toSorted()).toEqual(Array.from({ length: replicas }, (_, index) => String(index)));
      expect([new Set(rig.created).size, rig.live]).toEqual([rig.created.length, []]);
    };
    fc.assert(fc.property(scenario, check), { seed: 1, numRuns: 300 });
  });
});

it.each(['BadNode', 'MoreMemory', 'NoRoom'])(
  'stores a stop for %s so that the first release can go on',
  (stopReason) => {
    const { run } = new Rig();
    const ledger = writeLedger({ ...readLedger(run), stopReason });
    expect(ledger).toMatchObject({ version: 1, stopReason: 'Resize' });
    expect(readLedger({ ...run, status: { ...run.status, ledger } }).stopReason).toBe(stopReason);
  },
);
