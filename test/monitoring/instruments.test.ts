/** Readings over an operator's life: a deposed leader makes its parts anew, on the same registry. */
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { queueOf } from '../../src/operator/context.ts';
import { NamespaceMetrics } from '../../src/operator/monitoring/namespace-metrics.ts';
import { Probe } from '../../src/operator/webhooks/probe.ts';
import { ManualClock } from '../support/clock.ts';
import { samplesIn, sumIn } from './support.ts';

function rig() {
  const [clock, metrics, logs] = [new ManualClock(), new Registry(), []];
  const log = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  const read = async (name: string, labels = {}) =>
    sumIn(await metrics.metrics(), `holdfast_${name}`, labels);
  const pass = async (milliseconds: number) => {
    clock.advance(milliseconds);
    await new Promise(setImmediate);
  };
  return { context: { clock, log, metrics }, logs, read, pass };
}

it("each queue has its own depth, a follower's counts for nothing, and a later term's replaces it", async () => {
  const { context, read, pass } = rig();
  const stuck = (name: string) => queueOf(context, 'pod', 1, () => new Promise(() => {}), name);
  const [started, standing] = [stuck('a'), stuck('b')];
  for (const queue of [started, standing]) for (const key of 'xyz') queue.add(key);
  started.start();
  await pass(0);
  await pass(90_000);
  expect(await read('work_queue_depth', { queue: 'a' })).toBe(2);
  expect(await read('work_queue_wait_seconds', { queue: 'a' })).toBe(90);
  expect(await read('work_queue_depth', { queue: 'b' })).toBe(0);
  standing.start();
  stuck('a');
  expect([await read('work_queue_depth'), await read('work_queue_wait_seconds')]).toEqual([3, 0]);
});

it('a failure that repeats is counted each time and logged once, and the count outlasts a term', async () => {
  const { context, logs, read, pass } = rig();
  const failing = () => queueOf(context, 'pod', 1, () => Promise.reject(new Error('refused')));
  const queue = failing();
  queue.start();
  queue.add('n/p');
  for (const wait of [0, 15_000, 0, 15_000, 0]) await pass(wait);
  await queue.stop();
  const count = await read('work_queue_failures_total');
  expect(count).toBeGreaterThan(2);
  expect(logs).toMatchObject([{ namespace: 'n', pod: 'p', error: 'refused' }]);
  failing();
  expect(await read('work_queue_failures_total')).toBe(count);
});

it('the webhooks count as reached while both kinds of probe keep arriving', async () => {
  const { context, read, pass } = rig();
  let called = 1;
  const create = async (_, { metadata }) => probe.hooks.slice(0, called).map((hook) => hook.answer(metadata));
  const probe = new Probe({ ...context, api: { create } }, [{ type: 'mutating' }, { type: 'validating' }]);
  await probe.send();
  expect(await read('webhooks_reached')).toBe(0);
  called = 2;
  await probe.send();
  await pass(60_000);
  expect(await read('webhooks_reached')).toBe(1);
  await pass(60_000);
  called = 0;
  await probe.send();
  expect(await read('webhooks_reached')).toBe(0);
});

const runIn = (namespace: string, status: object, uid = namespace) => ({
  metadata: { namespace, name: 'r', uid },
  status: { phase: 'Running', conditions: [], ...status },
});

it('a failure and a stall show for 15 minutes, once each, whether or not their Run is still there', async () => {
  const { context, read, pass } = rig();
  const time = new Date(context.clock.now()).toISOString();
  const failed = { phase: 'Failed', reason: 'IndexFailed', completionTime: time };
  const [kept, deleted, inherited] = ['1', '2', '3'].map((uid) => runIn('a', failed, uid));
  const stalled = runIn('b', { recentHealing: [{ kind: 'Stalled', time }] });
  const silent = runIn('c', { conditions: [{ type: 'Silent', status: 'True' }] });
  const metrics = new NamespaceMetrics(context, () => [kept, inherited, silent]);
  for (const run of [kept, deleted, stalled]) metrics.saved(run, run.status);
  const readings = async () => [
    await read('namespace_failed_runs', { namespace: 'a', reason: 'IndexFailed' }),
    await read('namespace_stalled_runs', { namespace: 'b' }),
    await read('namespace_silent_runs', { namespace: 'c' }),
  ];
  await pass(899_000);
  expect(await readings()).toEqual([3, 1, 1]);
  await pass(2000);
  expect(await readings()).toEqual([undefined, undefined, 1]);
});

it('past 500 namespaces the rest share one series, and nothing goes uncounted', async () => {
  const { context, read } = rig();
  const runs = Array.from({ length: 2000 }, (_, i) => {
    const lastTransitionTime = new Date(context.clock.now() - i * 1000).toISOString();
    const conditions = [{ type: 'Waiting', status: 'True', reason: 'Queued', lastTransitionTime }];
    return runIn(`n-${1000 + i}`, { conditions });
  });
  new NamespaceMetrics(context, () => runs).saved(runs[0], runs[0].status);
  expect(samplesIn(await context.metrics.metrics())).toHaveLength(2 * 501);
  expect(await read('namespace_runs')).toBe(2000);
  expect(await read('namespace_longest_wait_seconds', { namespace: 'n-1007' })).toBe(7);
  expect(await read('namespace_longest_wait_seconds', { namespace: '' })).toBe(1999);
});
