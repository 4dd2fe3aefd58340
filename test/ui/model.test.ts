import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { fleetOf, selected } from '../../src/ui/model/fleet.ts';
import { listJobs, lossesIn } from '../../src/ui/model/job-list.ts';
import { Rows } from '../../src/ui/page/rows.ts';
import { TRACES, traceText } from '../support/fixtures.ts';
import { instant, jsonLines, stamp } from '../verdict/support.ts';
import { attempt, draw, indexedJob } from './support.ts';

const pictureOf = (...objects) => draw([jsonLines(...objects)]).picture;
const outline = ({ bands }) =>
  bands.map(({ index, count, state, attempts }) => [
    index,
    count,
    state,
    attempts.map(({ outcome }) => outcome),
  ]);

describe('a picture', () => {
  it('has a row for each index, and a bar for each attempt, in time order', () => {
    const picture = pictureOf(
      indexedJob(6, { succeeded: 3, completedIndexes: '0,2,3' }),
      attempt(0, 'succeeded', 60, 90),
      attempt(0, 'preempted', 10, 50),
      attempt(1, 'running', 40),
      attempt(1, 'failed', 10, 30),
    );
    expect(outline(picture)).toEqual([
      [0, 1, 'succeeded', ['disrupted', 'succeeded']],
      [1, 1, undefined, ['failed', 'running']],
      [2, 2, 'succeeded', []],
      [4, 2, undefined, []],
    ]);
    expect(picture.bands[0].attempts[0]).toMatchObject({ startedAt: instant(10), endedAt: instant(50) });
    expect(picture.tally).toMatchObject({ disruptions: 1, failures: 1, lost: { seconds: 60 } });
    expect(picture.gaps).toEqual(['2 successes have no bar: the pod is gone, and with it its times.']);
  });

  it("has the last sign of progress, from an adopted job's Run", () => {
    const job = indexedJob(1);
    const { apiVersion, kind, metadata } = job;
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
    const run = {
      apiVersion: 'holdfast.dev/v1',
      kind: 'Run',
      metadata: { ...metadata, uid: 'run-uid', ownerReferences },
      spec: { roles: [] },
      status: { lastProgress: { time: stamp(50), pod: 'train-0', line: 'step 7' } },
    };
    expect(pictureOf(job, run).job.lastProgress).toEqual({ at: instant(50), pod: 'train-0', line: 'step 7' });
  });

  it('takes three bands for a million indexes', () => {
    expect(outline(pictureOf(indexedJob(1e6), attempt(500_000, 'running', 1)))).toEqual([
      [0, 500_000, undefined, []],
      [500_000, 1, undefined, ['running']],
      [500_001, 499_999, undefined, []],
    ]);
  });

  it('groups like endings into one entry, until all has been quiet for a while', () => {
    const pods = [20, 25, 2000].map((end, index) => attempt(index, 'preempted', 1, end));
    const { endingGroups } = pictureOf(indexedJob(3), ...pods);
    expect(endingGroups.map(({ title, pods: count }) => [title, count])).toEqual([
      ['Preempted', 2],
      ['Preempted', 1],
    ]);
  });

  it('tells errors with different exit codes apart', () => {
    const pods = [0, 1, 2].map((index) => attempt(index, 'failed', 1, 9 + index));
    pods[2].status.containerStatuses[0].state.terminated.exitCode = 3;
    expect(pictureOf(...pods).endingGroups).toMatchObject([
      { pods: 2, text: 'Container main exited with code 1.' },
      { pods: 1, text: 'Container main exited with code 3.' },
    ]);
  });

  it('tells errors with different last words apart, and names the indexes of each', () => {
    const words = ['no such file', 'no such file', 'bad row 7', 'no such file', 'bad row 9'];
    const pods = words.map((message, index) =>
      attempt(index, 'failed', 1, 9 + index, `step ${index}\n${message}`),
    );
    expect(pictureOf(...pods).endingGroups).toMatchObject([
      { members: 'indexes 0-1,3', text: 'Container main exited with code 1: no such file' },
      { members: 'index 2', text: expect.stringContaining('bad row 7') },
      { members: 'index 4', text: expect.stringContaining('bad row 9') },
    ]);
  });

  it('tells errors apart by what was raised, though their launcher ends each with the same line', () => {
    const raised = ['KeyError: label', 'OSError: disk full', 'KeyError: label'];
    const pods = raised.map((error, index) =>
      attempt(index, 'failed', 1, 9 + index, `step ${index}\n${error}\nChildFailedError:\n${'='.repeat(60)}`),
    );
    expect(pictureOf(...pods).endingGroups).toMatchObject([
      { members: 'indexes 0,2', text: 'Container main exited with code 1: KeyError: label' },
      { members: 'index 1', text: expect.stringContaining('OSError: disk full') },
    ]);
  });

  it("leaves out the notes on other jobs, and on those jobs' nodes", () => {
    const recentHealing = [{ kind: 'Stalled', message: 'It hung.', time: stamp(5) }];
    const log =
      'I0101 00:00:05.000000 1 actuator.go:1] Scale-down: removing node other-node, utilization: {0.1}\n';
    const about = (object: string) => ({ involvedObject: { kind: 'Job', name: object, namespace: 'ml' } });
    const refusal = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { name: 'e', namespace: 'ml' },
      ...about('other'),
      reason: 'FailedCreate',
      message: 'Error creating: pods "other-" is forbidden: exceeded quota',
    };
    const texts = [jsonLines(indexedJob(1, { recentHealing }), refusal), log];
    for (const target of ['job/train', undefined]) {
      const { picture, notes } = draw(texts, target ?? '');
      expect(notes.map(({ object }) => object)).toContain('Node/other-node');
      expect([picture.findings, picture.endingGroups.map(({ text }) => text)]).toEqual([[], ['It hung.']]);
    }
  });

  it.each([
    [1, {}, 'Pending', 'Unschedulable'],
    [1, { succeeded: 4 }, 'Pending', 'Unschedulable'],
    [2, {}, 'Running', undefined],
  ])('with %i active, %j and one pod unschedulable, is %s', (active, counts, state, reason) => {
    const unplaced = attempt(0, 'running', 1);
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }];
    unplaced.status = { phase: 'Pending', conditions };
    const job = indexedJob(9, { active, ...counts });
    const [row] = listJobs({
      jobs: [job],
      losses: [],
      now: 0,
      readKinds: new Set(),
      pendingPods: [unplaced],
    });
    for (const summary of [row, pictureOf(job, unplaced).job])
      expect(summary).toMatchObject({ state, reason });
  });

  it('draws a packed pod that succeeded from its own start, and says why the other rows have no bar', () => {
    const packed = attempt(0, 'succeeded', 10, 40, 'holdfast: reached index 2 after 20000 ms\n');
    packed.metadata.labels = { 'holdfast.dev/role': 'main', 'holdfast.dev/index': '0' };
    packed.metadata.annotations = { 'holdfast.dev/indexes': '0-2' };
    const { bands, gaps } = pictureOf(indexedJob(3, { succeeded: 3, completedIndexes: '0-2' }), packed);
    expect(bands).toMatchObject([
      { index: 0, count: 2, state: 'succeeded' },
      { index: 2, attempts: [{ packed: 3, startedAt: instant(10), endedAt: instant(40) }] },
    ]);
    expect(gaps).toEqual([expect.stringContaining('a pod that runs several indexes has one')]);
  });

  it('still draws the pods of a job whose record of its indexes is damaged, and says so', () => {
    const picture = pictureOf(indexedJob(2, { completedIndexes: 'x-y' }), attempt(1, 'failed', 1, 2));
    expect(outline(picture)).toEqual([[1, 1, undefined, ['failed']]]);
    expect(picture.gaps.join()).toContain('record of its indexes cannot be read');
  });

  it('puts every pod in the row of its index, once, whatever the order of the dump', () => {
    const ending = fc.constantFrom('succeeded', 'failed', 'preempted', 'running');
    const pods = fc.uniqueArray(fc.tuple(fc.nat(29), ending, fc.nat(500)), {
      selector: ([index, , from]) => `${index}/${from}`,
    });
    const property = fc.property(pods, (all) => {
      const objects = all.map(([index, how, from]) => attempt(index, how, from, from + 9));
      const { bands } = pictureOf(indexedJob(30), ...objects);
      const rows = new Rows(bands);
      expect(rows.count).toBe(30);
      expect(bands.flatMap(({ attempts }) => attempts)).toHaveLength(all.length);
      for (const [index, , from] of all) expect(rows.find(`train-${index}-${from}`)?.row).toBe(index);
      expect(pictureOf(...objects.toReversed(), indexedJob(30)).bands).toEqual(bands);
    });
    fc.assert(property, { seed: 8, numRuns: 100 });
  });
});

describe('pictures of real kubelets', () => {
  it.each(TRACES)('%s', (trace) => {
    const file = (name: string) => traceText(trace, name);
    const { pod, cause } = JSON.parse(file('truth.json'));
    const { bands, endingGroups } = draw([file('watch.jsonl'), file('audit.jsonl')], `pod/${pod}`).picture;
    expect(bands.flatMap(({ attempts }) => attempts)).toMatchObject([{ pod, cause }]);
    if (cause === 'NodeLost') expect(endingGroups[0].removedNode).toBe(bands[0].attempts[0].node);
  });
});

const incident = (job: string, at: number, seconds: number, spec = {}) => ({
  metadata: { namespace: 'ml', name: `${job}-${at}` },
  spec: {
    pod: `${job}-0`,
    owners: [{ kind: 'Job', name: job, uid: 'job-uid' }],
    cause: 'ScaleDown',
    category: 'Disruption',
    beganAt: stamp(at),
    lost: { seconds, cpuSeconds: 2 * seconds, gpuSeconds: 8 * seconds },
    ...spec,
  },
});

describe('the fleet, from Incidents alone', () => {
  const karpenter = (username: string) => ({ actor: { kind: 'Karpenter', username }, nodePool: 'gpu' });
  const firstCause = { pod: 'b-0', cause: 'ScaleDown', actor: { kind: 'Karpenter' } };
  const losses = lossesIn([
    incident('a', 0, 1000),
    incident('a', 100, 10, { ...karpenter('one'), account: { labels: { team: 'vision' } } }),
    incident('b', 100, 20, karpenter('two')),
    incident('b', 101, 60, { pod: 'b-1', cause: 'OwnerStopped', category: 'Owner', firstCause }),
    incident('b', 110, 4, { pod: 'b-2', cause: 'Error', category: 'Application' }),
    incident('b', 115, 0, { pod: 'b-3', cause: 'BadCommand', category: 'Configuration' }),
    incident('b', 120, 0, { cause: 'Completed', category: 'None', lost: undefined }),
  ]);

  it("puts a group's loss under its first cause, and every table adds up to the total", () => {
    const { total, by } = fleetOf({ losses }, instant(50));
    const lost = (shares) => shares.map((share) => [share.key, share.lost.seconds]).flat();
    expect(total).toMatchObject({ endings: 5, lost: { seconds: 94, cpuSeconds: 188, gpuSeconds: 752 } });
    expect(lost(by.cause)).toEqual(['ScaleDown', 90, 'Error', 4, 'BadCommand', 0]);
    expect(lost(by.actor)).toEqual(['Karpenter', 90, '(none)', 4]);
    expect(lost(by.pool)).toEqual(['(none)', 64, 'gpu', 30]);
    expect(lost(by.team)).toEqual(['(none)', 84, 'vision', 10]);
    for (const shares of Object.values(by))
      expect(shares.reduce((sum, { endings }) => sum + endings, 0)).toBe(5);
  });

  it('leads from an actor to its jobs, with only its endings in their figures', () => {
    const now = instant(200);
    const own = selected(losses, { by: 'actor', key: 'Karpenter', period: 'week' }, 'team', now);
    const listings = { jobs: [indexedJob(1)], readKinds: new Set(['Job']), now };
    expect(listJobs({ ...listings, losses: own, isSelection: true })).toMatchObject([
      { name: 'b', disruptions: 1, failures: 0, lost: { seconds: 80 } },
      { name: 'a', disruptions: 1, lost: { seconds: 10 } },
    ]);
  });
});

it('the list has the jobs that are gone, and tells an earlier one from its namesake', () => {
  const earlier = { owners: [{ kind: 'Job', name: 'train', uid: 'earlier' }] };
  const incidents = [
    incident('old', 1, 5, { owners: [{ kind: 'Job', name: 'old', uid: 'old' }] }),
    incident('train', 2, 7),
    incident('train', 1, 100, earlier),
  ];
  expect(
    listJobs({ jobs: [indexedJob(2)], losses: lossesIn(incidents), now: 0, readKinds: new Set(['Job']) }),
  ).toMatchObject([
    { name: 'train', state: 'Running', disruptions: 1, lost: { seconds: 7 } },
    { name: 'old', state: 'Gone', disruptions: 1 },
    { name: 'train', uid: 'earlier', earlier: true, state: 'Gone', lost: { seconds: 100 } },
  ]);
});
