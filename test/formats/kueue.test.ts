/** A job keeps its place in Kueue's queue on its way to a Run. */
import { expect, it } from 'vitest';
import { buildRun } from '../../src/engine/dispatch/objects.ts';
import { exampleJobs, QUEUED } from '../support/kueue.ts';
import { describeUpstream } from '../support/needs.ts';
import { job, load, run } from './support.ts';

const QUEUE = 'kueue.x-k8s.io/queue-name';

it.each([
  ['a Job that waits for Kueue', job({ suspend: true }, { labels: QUEUED }), undefined],
  ['another Job', job({ suspend: true }), true],
  ['a queued Run', run({ suspend: true }, { labels: QUEUED }), true],
])('the suspension of %s', (_, source, suspend) => {
  const { runs, warnings } = load(source);
  expect([runs[0].manifest.spec.suspend, warnings]).toEqual([suspend, []]);
});

it('warns that a Run is not admitted in part', () => {
  const annotations = { 'kueue.x-k8s.io/job-min-parallelism': '1' };
  expect(load(job({}, { labels: QUEUED, annotations })).warnings).toEqual([
    expect.stringContaining('admitted whole'),
  ]);
});

it("gives a Dispatcher's queue to its Runs, and not to their pods", () => {
  const metadata = { name: 'd', uid: 'abcdef-1', labels: { ...QUEUED, team: 'a' } };
  const made = buildRun({ metadata, spec: { run: run().spec } }, { key: 'k', serial: 1, attempt: 1 });
  expect(made.metadata.labels).toEqual({ ...QUEUED, 'holdfast.dev/dispatcher': 'd' });
  expect(made.spec.roles[0].template.metadata.labels).not.toHaveProperty([QUEUE]);
});

describeUpstream("Kueue's examples", () => {
  it('that are jobs become Runs that wait in the same queue', () => {
    const jobs = exampleJobs();
    expect(jobs.length).toBeGreaterThan(10);
    for (const source of jobs) {
      const { metadata, spec } = load(source).runs[0].manifest;
      const queue = (source.spec.jobTemplate ?? source).metadata.labels[QUEUE];
      expect([metadata.labels[QUEUE], spec.suspend]).toEqual([queue, undefined]);
    }
  });
});
