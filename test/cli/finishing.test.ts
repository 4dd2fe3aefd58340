/** The decisions behind `retry`, `cancel` and `logs`. `run.test.ts` runs the commands themselves. */
import { describe, expect, it } from 'vitest';
import { MARKERS } from '../../src/api/packs.ts';
import { titleOf } from '../../src/cli/common/find-run.ts';
import { indexesIn } from '../../src/cli/common/select-indexes.ts';
import { failuresOf } from '../../src/cli/logs/failures.ts';
import { whyNoLog } from '../../src/cli/logs/read-log.ts';
import { healingOfRuns } from '../../src/cli/status/describe-dispatcher.ts';
import { tails, unmarker } from '../../src/cli/logs/sections.ts';
import { chainOf } from '../../src/cli/retry/chain.ts';
import { finishedJob } from '../../src/cli/retry/finished-job.ts';
import { queueLabelsOf } from '../../src/cli/retry/kueue.ts';
import { retryManifest } from '../../src/cli/retry/manifest.ts';
import { describeChain } from '../../src/cli/status/retries.ts';
import { Rig, specOf } from '../engine/rig.ts';
import { role, template } from '../support/builders.ts';

const QUEUE = { 'kueue.x-k8s.io/queue-name': 'gpus' };

it.each([
  ['reco', 'Run reco'],
  ['runs.holdfast.dev/reco', 'Run reco'],
  ['job/tiles', 'Job tiles'],
  ['trainjobs/llm', 'TrainJob llm'],
])('messages call the argument %s "%s"', (reference, title) => expect(titleOf(reference)).toBe(title));

describe('a chain of retries', () => {
  const run = (name: string, retryOf?: string, chain?: string, second = 0) => ({
    metadata: {
      name,
      uid: `uid-${name}`,
      creationTimestamp: `2026-03-01T00:00:0${second}Z`,
      annotations: { 'holdfast.dev/retry-of': retryOf, 'holdfast.dev/retry-chain': chain },
    },
  });
  const [a, b, c] = [run('a'), run('b', 'a', 'uid-a/1'), run('c', 'b', 'uid-a/2')];

  it.each([
    ['made within one second', [c, a, b], 'a b c'],
    ['whose middle was deleted', [c, a], 'a c'],
    ['begun by an earlier release', [run('c', 'b', 'uid-b/1', 1), run('b', 'a'), a], 'a b c'],
  ])('is found from each of its Runs when it is one %s', (_, runs, names) => {
    for (const start of runs)
      expect(
        chainOf(start, runs)
          .map(({ metadata }) => metadata.name)
          .join(' '),
      ).toBe(names);
  });

  it('does not take in a later Run of the same name', () => {
    const anew = { metadata: { ...a.metadata, uid: 'other', creationTimestamp: '2026-03-01T00:00:05Z' } };
    expect(chainOf(anew, [anew, b, c, run('old', 'a')])).toEqual([anew]);
  });

  it('knows the whole of the work once the first Run is gone', () => {
    const spec = specOf({ roles: [role({ replicas: 300, indexes: '7,9' })] });
    const view = (status) => describeChain([{ ...b, spec, status }])[0];
    expect(view({ phase: 'Running', succeeded: 1 })).toContain(
      '299 of 300 done. b is working on the other 1.',
    );
    expect(view({ phase: 'Succeeded', succeeded: 2 })).toContain('is done: 300 of 300.');
    expect(describeChain([{ ...a, spec }])).toEqual([]);
  });
});

describe('the retry of a Job without a Run', () => {
  const admitted = template(
    { restartPolicy: 'Never', schedulingGates: [{ name: 'kueue.x-k8s.io/topology' }] },
    {
      labels: { 'kueue.x-k8s.io/podset': 'main', team: 'a' },
      annotations: { 'kueue.x-k8s.io/workload': 'w' },
    },
  );
  const job = (spec = {}, type = 'Failed') => ({
    metadata: { name: 'j', namespace: 'ns', uid: 'job', labels: QUEUE },
    spec: { completionMode: 'Indexed', completions: 6, parallelism: 2, template: admitted, ...spec },
    status: { completedIndexes: '0,2-4', conditions: [{ type, status: 'True' }] },
  });

  it('has the indexes that are left, with the changes, and waits in the same queue', () => {
    const changes = { memory: '8Gi', cpu: '2', gpus: 1, parallelism: 1, retries: 5, stallSeconds: '60' };
    const { metadata, spec } = retryManifest(finishedJob(job()), changes);
    expect(metadata).toMatchObject({ name: 'j-retry-1', namespace: 'ns', labels: QUEUE });
    expect(spec).toMatchObject({
      roles: [{ indexes: '1,5', parallelism: 1 }],
      retries: { failures: 5 },
      progress: { stallSeconds: 60 },
    });
    const pod = spec.roles[0].template;
    expect(pod.spec.containers[0].resources).toMatchObject({
      requests: { cpu: '2', memory: '8Gi' },
      limits: { memory: '8Gi', 'nvidia.com/gpu': '1' },
    });
    expect([JSON.stringify(pod).includes('kueue'), pod.metadata.labels.team]).toEqual([false, 'a']);
  });

  it.each([
    [job({ completionMode: 'NonIndexed' }), 'is not indexed'],
    [job({}, 'FailureTarget'), 'has not ended'],
  ])('is refused: %#', (refused, text) => {
    expect(() => finishedJob(refused)).toThrow(text);
  });
});

it("the retry of an adopted job takes the job's queue, and not its Workload", () => {
  const { run } = new Rig().edit((spec) => (spec.cancel = true));
  const labels = queueLabelsOf({ labels: { ...QUEUE, 'kueue.x-k8s.io/prebuilt-workload-name': 'w' } });
  expect(retryManifest({ run, labels }, {}).metadata.labels).toEqual(QUEUE);
  expect(retryManifest({ run, labels }, { queue: 'big' }).metadata.labels).toEqual({
    'kueue.x-k8s.io/queue-name': 'big',
  });
});

describe('the choice of indexes', () => {
  const run = {
    metadata: { name: 'r' },
    spec: specOf({ roles: [role({ name: 'w', replicas: 4, indexes: '1-3' })] }),
  };
  const choose = (options) =>
    String(indexesIn(run, 'Run r', options, new Map([['w', ['a', 'b', 'c', 'b']]])).get('w'));

  it.each([
    [{ input: ['b'] }, '1,3'],
    [{ input: ['c'], index: '3' }, '2-3'],
    [{ role: 'w' }, '1-3'],
  ])('takes %j', (options, indexes) => expect(choose(options)).toBe(indexes));

  it.each([
    [{ input: ['a'] }, 'no input "a"'],
    [{ index: '3-5' }, 'no index 4-5'],
    [{ role: 'x' }, 'no role "x"'],
  ])('refuses %j', (options, text) => expect(() => choose(options)).toThrow(text));

  it('offers the whole line for a part of it, if only one has that', () => {
    const inputs = new Map([['w', ['/x/a.tif', '/d/a.tif', '/d/b.tif']]]);
    expect(() => indexesIn(run, 'Run r', { input: ['a.tif'] }, inputs)).toThrow('in the list: "/d/a.tif"');
    expect(() => indexesIn(run, 'Run r', { input: ['.tif'] }, inputs)).toThrow(/in the list\.$/);
  });
});

it('logs --failed has what was given up on or still fails, and not what has succeeded or was only disrupted', () => {
  const retries = { failures: 1, backoff: { initialSeconds: 0 } };
  const rig = new Rig({
    roles: [role({ name: 'w', replicas: 4 })],
    retries,
    completion: { continueOnIndexFailure: true },
  });
  for (const [key, code] of Object.entries({ 'w-0-0': 1, 'w-0-1': 1, 'w-1-0': 1, 'w-1-1': 0, 'w-2-0': 1 }))
    rig.exit(key, code).step();
  const incident = (key: string, cause = 'Error') => ({ pod: key, uid: key, member: `w/${key[2]}`, cause });
  const incidents = [
    ...['w-0-1', 'w-0-0', 'w-1-0', 'w-2-0'].map((key) => incident(key)),
    incident('w-2-1', 'Evicted'),
    incident('w-3-0', 'Evicted'),
  ];
  expect(failuresOf(rig.run, incidents, [])).toMatchObject([
    { index: 0, open: false, incident: { pod: 'w-0-1' } },
    { index: 2, open: true, incident: { pod: 'w-2-0' } },
  ]);
  expect(failuresOf(rig.run, [], [])).toMatchObject([{ index: 0, incident: undefined }]);
});

it("does not pass on the API server's word that a deleted node is a missing pod", () => {
  const pod = { spec: { nodeName: 'node-3' } };
  expect(whyNoLog(pod, new Error('pods "node-3" not found'))).toBe('its node node-3 is gone');
  expect(whyNoLog(pod, new Error('pods "w-0-0" not found'))).toBe('pods "w-0-0" not found');
});

it("a Dispatcher's status has its Runs' healing, the latest last", () => {
  const healed = (name: string, second: number) => ({
    metadata: { name },
    status: {
      recentHealing: [{ kind: 'Stalled', message: 'It hung.', time: `1970-01-01T00:00:0${second}Z` }],
    },
  });
  expect(healingOfRuns([{ metadata: { name: 'new' } }], 9000)).toEqual([]);
  expect(healingOfRuns([healed('a', 7), healed('b', 2)], 9000)[0]).toMatch(
    /7s ago +b +Stalled +It hung\.\n2s ago +a /,
  );
});

describe("a packed pod's log", () => {
  const log = [
    'rotated',
    MARKERS.exited(3, 0),
    MARKERS.begins(4),
    'a',
    MARKERS.begins(5),
    `unfinished${MARKERS.exited(4, 0)}`,
    MARKERS.begins(5),
    'b',
    MARKERS.reached(5, 10),
  ];

  it('is divided by its markers, wherever the batches end', () => {
    const unmark = unmarker([3, 4, 5]);
    expect(log.flatMap((line) => unmark([line]))).toEqual([
      { text: 'rotated' },
      { index: 4, text: 'a' },
      { index: 4, text: MARKERS.begins(5) },
      { index: 4, text: 'unfinished' },
      { index: 5, text: 'b' },
    ]);
  });

  it('has a tail for each index', async () => {
    const kept = [];
    for await (const batch of tails([unmarker([3, 4, 5])(log)], 1)) kept.push(...batch);
    expect(kept.map(({ text }) => text)).toEqual(['rotated', 'unfinished', 'b']);
  });
});
