import { describe, expect, it } from 'vitest';
import { buildPod } from '../../src/engine/run/objects.ts';
import { role, template } from '../support/builders.ts';
import { Rig } from './rig.ts';

const FALLBACK = 'FallbackToLogsOnError';
const DEFAULTED = { terminationMessagePolicy: 'File', terminationMessagePath: '/dev/termination-log' };

describe('terminationMessagePolicy', () => {
  it.each([
    ['is set where there is none', {}, undefined, FALLBACK],
    ["replaces the API server's default", DEFAULTED, undefined, FALLBACK],
    ["leaves an author's choice", { terminationMessagePolicy: 'File' }, undefined, 'File'],
    ['is left alone if the administrator says so', DEFAULTED, false, 'File'],
    ['can then still be asked for', { terminationMessagePolicy: FALLBACK }, false, FALLBACK],
  ])('%s', (_, own, logFallback, expected) => {
    const [main, setup] = ['main', 'setup'].map((name) => ({ name, image: 'i', ...own }));
    const { run } = new Rig({
      roles: [role({ template: template({ containers: [main], initContainers: [setup] }) })],
    });
    const { spec } = buildPod(run, { role: run.spec.roles[0], index: 0, attempt: 0, logFallback });
    const policies = [...spec.containers, ...spec.initContainers].map((one) => one.terminationMessagePolicy);
    expect(policies).toEqual([expected, expected]);
  });
});

it("ends a Run with its last failure's words, however many disruptions came after", () => {
  const rig = new Rig({
    roles: [role({ replicas: 2 })],
    retries: { failures: 0, backoff: { initialSeconds: 0 } },
    completion: { continueOnIndexFailure: true },
  }).startAll();
  rig.exit('worker-0-0', 1, { message: 'no such shard' }).step();
  for (let attempt = 0; attempt < 12; attempt++)
    rig.evict(`worker-1-${attempt}`).exit(`worker-1-${attempt}`, 143).step().startAll();
  rig.exit('worker-1-12', 0).step();
  expect(rig.status).toMatchObject({
    reason: 'IndexesFailed',
    message: expect.stringContaining('no such shard'),
  });
  expect(rig.status.recentEndings).toHaveLength(10);
});

it('does not end a Run with the words of an index that succeeded in the end', () => {
  const rig = new Rig({
    roles: [role({ replicas: 2 })],
    retries: { backoff: { initialSeconds: 0 }, rules: [{ action: 'FailIndex', exitCodes: { in: [2] } }] },
    completion: { continueOnIndexFailure: true },
  }).startAll();
  rig.exit('worker-0-0', 2, { message: 'no such shard' }).step();
  rig.exit('worker-1-0', 1, { message: 'try again' }).step().startAll();
  rig.exit('worker-1-1', 0).step();
  expect(rig.status.message).toMatch(/Pod \S+worker-0-0: .*no such shard$/);
});
