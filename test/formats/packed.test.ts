import { expect, it } from 'vitest';
import { job, load, specOf, task, template, volcano } from './support.ts';

const runnable = template({ containers: [{ name: 'main', image: 'busybox', command: ['work'] }] });
const packed = (value = '50') => ({ annotations: { 'holdfast.dev/indexes-per-pod': value } });
const indexed = { completionMode: 'Indexed', completions: 100, template: runnable };

it("packs an indexed Job, and those of a Volcano Job's tasks that have several indexes", () => {
  expect(specOf(job(indexed, packed())).roles[0].indexesPerPod).toBe(50);
  const tasks = [task('prepare', 1), task('work', 100, { template: runnable })];
  expect(specOf(volcano({ tasks }, packed())).roles.map((role) => role.indexesPerPod)).toEqual([
    undefined,
    50,
  ]);
});

it.each([
  [job(indexed, packed('many')), 'number'],
  [job(indexed, packed('0')), 'at least 1'],
  [job({ ...indexed, template: template() }, packed()), "needs the container's command"],
  [job({ parallelism: 3, template: runnable }, packed()), 'cannot be a group'],
  [
    volcano(
      { tasks: [task('work', 4, { template: runnable })], policies: [{ event: '*', action: 'RestartJob' }] },
      packed(),
    ),
    'cannot be a group',
  ],
])('refuses at the annotation what cannot be packed: %#', (manifest, words) => {
  expect(() => load(manifest)).toThrow(new RegExp(`indexes-per-pod.*${words}`));
});
