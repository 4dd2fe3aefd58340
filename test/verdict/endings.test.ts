/** A report counts the endings that happened, and no others. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { tallyOf } from '../../src/ui/model/attempts.ts';
import { fleetOf } from '../../src/ui/model/fleet.ts';
import { listJobs, lossesIn } from '../../src/ui/model/job-list.ts';
import { lossesOf } from '../../src/verdict/account/losses.ts';
import { whatToGather } from '../../src/verdict/report/gather.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import { draw } from '../ui/support.ts';
import { deleting, event, exited, jsonLines, pod, request, running, scan, stamp, target } from './support.ts';

const jobOf = (status: object, kind = 'Job', more = {}) => ({
  apiVersion: kind === 'Job' ? 'batch/v1' : 'kubeflow.org/v1',
  kind,
  metadata: { name: 'train', namespace: 'ml', uid: 'job-uid', creationTimestamp: stamp(-1) },
  status,
  ...more,
});
const ended = (type: string, at: number, reason = '', message = '') => ({
  conditions: [{ type, status: 'True', reason, message, lastTransitionTime: stamp(at) }],
});
const about = (name: string) => ({ name, uid: name });
const scheduled = (name: string, node: string, at = 0) =>
  event('Scheduled', `Successfully assigned ml/${name} to ${node}`, at, 'default-scheduler', about(name));
const killing = (name: string, at: number) =>
  event('Killing', 'Stopping container main', at, 'kubelet', about(name));
const removed = (name: string, at: number) =>
  event('RemovingNode', 'Removing Node', at, 'node-controller', { kind: 'Node', name, namespace: undefined });
const incident = (spec) => ({ kind: 'Incident', metadata: { namespace: 'ml', name: spec.uid }, spec });
const causes = (records: unknown[], asked = 'job/train') =>
  scan([jsonLines(...records)], asked).verdicts.map(({ cause }) => cause);

const FATES = {
  succeeded: { code: 0 },
  failed: { code: 1 },
  preempted: { code: 143, reason: 'PreemptionByScheduler' },
  evicted: { code: 143, reason: 'EvictionByEvictionAPI' },
  deleted: { code: 143 },
};

it('after any churn, the list, the fleet, the page, why and the Incidents give the same counts', () => {
  const life = fc.record({
    fate: fc.constantFrom(...Object.keys(FATES)),
    node: fc.nat(3),
    end: fc.integer({ min: 10, max: 400 }),
    isGone: fc.boolean(),
    hasSidecar: fc.boolean(),
    isEarlier: fc.nat(4).map((n) => n === 0),
  });
  const property = fc.property(
    fc.constantFrom('Job', 'PyTorchJob'),
    fc.array(life, { maxLength: 12 }),
    fc.subarray([0, 1, 2, 3]),
    (kind, lives, removedNodes) => {
      const [records, incidents] = [[], []];
      for (const [i, { fate, node, end, isGone, hasSidecar, isEarlier }] of lives.entries()) {
        const { code, reason } = FATES[fate];
        const [name, start] = [`train-${i}`, isEarlier ? -1000 : 0];
        const at = start + end;
        const ownerReferences = [
          { kind, name: 'train', uid: isEarlier ? 'old' : 'job-uid', controller: true },
        ];
        const object = pod(
          code ? 'Failed' : 'Succeeded',
          [exited(code, at + 1, { startedAt: stamp(start) })],
          {
            metadata: {
              ...about(name),
              ownerReferences,
              creationTimestamp: stamp(start),
              ...(code === 143 && deleting(at)),
            },
            spec: { nodeName: `n${node}` },
            conditions: reason ? [target(reason, at)] : [],
          },
        );
        records.push(scheduled(name, `n${node}`, start), ...(isGone ? [] : [object]));
        if (code === 143 || hasSidecar) records.push(killing(name, at));
        if (code) incidents.push(incident(verdictOf({ pod: object })));
      }
      const own = lives.filter(({ isEarlier }) => !isEarlier);
      const failed = own.filter(({ fate }) => fate !== 'succeeded').length;
      const job = jobOf({ succeeded: own.length - failed, failed }, kind);
      const text = jsonLines(
        job,
        ...records,
        ...removedNodes.map((n) => removed(`n${n}`, 500)),
        ...incidents,
      );

      const why = tallyOf(lossesOf(scan([text], `${kind}/train`).verdicts));
      const ownIncidents = incidents.filter(({ spec }) => spec.owners[0].uid === 'job-uid');
      expect([why.endings, ownIncidents.length]).toEqual([failed, failed]);
      expect(draw([text], `${kind}/train`).picture.tally).toMatchObject(why);
      const listed = listJobs({
        jobs: [job],
        losses: lossesIn(incidents),
        readKinds: new Set([kind]),
        now: 0,
      });
      expect(listed.filter(({ earlier }) => !earlier)).toMatchObject([why]);
      const { endings, lost, upTo } = why;
      expect(fleetOf({ losses: lossesIn(ownIncidents) }, -Infinity).total).toMatchObject({
        endings,
        lost,
        upTo,
      });
    },
  );
  fc.assert(property, { seed: 13, numRuns: 300 });
});

describe('a pod that is gone, on a node that was removed', () => {
  const traces = [scheduled('train-a', 'n1'), removed('n1', 100)];

  it.each([
    [{ failed: 1 }, ['NodeLost']],
    [{ succeeded: 1 }, []],
    [{ succeeded: 5, failed: 1 }, ['NodeLost']],
  ])('of a Job that counts %j is %j', (status, expected) => {
    expect(causes([jobOf(status), ...traces])).toEqual(expected);
  });

  it('is not picked from among several, and the count is told instead', () => {
    const records = [jobOf({ succeeded: 1, failed: 1 }), ...traces, scheduled('train-b', 'n1')];
    const { verdicts, notes } = scan([jsonLines(...records)], 'job/train');
    expect([verdicts, notes.find(({ type }) => type === 'Untraced')?.message]).toEqual([
      [],
      expect.stringContaining('1 failed pod'),
    ]);
  });

  it('is told from one that the kubelet stopped, if the count leaves room for only that', () => {
    const deleted = [scheduled('train-b', 'n2'), killing('train-b', 50)];
    const { verdicts } = scan(
      [jsonLines(jobOf({ succeeded: 1, failed: 1 }), ...traces, ...deleted)],
      'job/train',
    );
    expect(verdicts).toMatchObject([{ pod: 'train-b' }]);
  });

  it('is no ending if the taint manager cleared it away as well', () => {
    const marked = event(
      'TaintManagerEviction',
      'Marking for deletion Pod',
      90,
      'taint-eviction-controller',
      about('train-a'),
    );
    expect(causes([jobOf({ succeeded: 1 }), ...traces, marked])).toEqual([]);
  });

  it('is no ending if its Job succeeded later, and is gone too', () => {
    expect(
      causes([
        ...traces,
        event('Completed', 'Job completed', 900, 'job-controller', { kind: 'Job', name: 'train' }),
      ]),
    ).toEqual([]);
  });

  it("casts no suspicion on the node's autoscaler if its Job succeeded", () => {
    const decision = event('ScaleDown', 'marked the node', 90, 'cluster-autoscaler', {
      kind: 'Node',
      name: 'n1',
    });
    const { notes } = scan(
      [jsonLines(jobOf({ succeeded: 1, ...ended('Complete', 50) }), ...traces, decision)],
      'job/train',
    );
    expect(notes.map(({ type }) => type)).toEqual(['Summary']);
  });

  it('brings no note on that node into a report on everything, if it had succeeded', () => {
    expect(scan([jsonLines(jobOf({ succeeded: 1 }), ...traces)]).notes).toMatchObject([{ type: 'Summary' }]);
  });

  it('is a success when asked about by name, if its Job counts only those', () => {
    expect(causes([jobOf({ succeeded: 1 }), ...traces], 'pod/train-a')).toEqual(['Completed']);
  });
});

it.each([
  ['its node', request('delete', 'kim', 49, { resource: 'nodes', name: 'n1', namespace: undefined })],
  ['the pod', request('delete', 'kim', 50)],
])('a report that names who deleted %s does not go on to say that nothing shows it', (_, asked) => {
  const object = pod('Running', [running()], { metadata: deleting(50) });
  const stored = verdictOf({
    pod: object,
    requests: [asked],
    nodeGone: asked.name === 'n1' ? { at: asked.at } : undefined,
  });
  const { verdicts, notes } = scan([jsonLines(incident(stored), removed('n1', 55))], 'job/train');
  expect(verdicts[0].summary).toContain('by kim');
  expect(JSON.stringify(notes)).not.toContain('nothing shows');
});

it('a stored Incident outranks a surer guess from the cluster', () => {
  const object = pod('Failed', [exited(143, 51)], { metadata: deleting(50) });
  const scaleDown = event('ScaleDown', 'deleting pod for node scale down', 50, 'cluster-autoscaler');
  expect(causes([object, scaleDown])).toEqual(['ScaleDown']);
  expect(causes([object, scaleDown, incident(verdictOf({ pod: object }))])).toEqual(['Deleted']);
});

it.each([
  ['before its job succeeded', 60, 'Deleted'],
  ['in the second of that success, which it may have caused', 50, 'Deleted'],
  ['after its job had succeeded', 20, 'Completed'],
])('a pod that a person deleted %s', (_, succeededAt, cause) => {
  const object = pod('Succeeded', [exited(0, 50)], { metadata: deleting(50) });
  const owners = [{ kind: 'Job', name: 'train', object: jobOf(ended('Complete', succeededAt)) }];
  expect(verdictOf({ pod: object, owners, requests: [request('delete', 'kim', 50.4)] }).cause).toBe(cause);
});

it('a Spark executor that a person deleted is no clean-up', () => {
  const object = pod('Failed', [exited(143, 51)], {
    metadata: { ...deleting(50), labels: { 'spark-role': 'executor' } },
  });
  expect(verdictOf({ pod: object, requests: [request('delete', 'kim', 50)] }).cause).toBe('Deleted');
});

it('a pod that cannot start keeps its cause, and is not counted as ended', () => {
  const waiting = { name: 'main', state: { waiting: { reason: 'ErrImagePull' } } };
  const { verdicts, notes } = scan([jsonLines(jobOf({}), pod('Pending', [waiting]))], 'job/train');
  expect([verdicts[0].cause, notes[0].message]).toEqual([
    'ImageUnavailable',
    'Job train has not ended: 1 pod cannot start.',
  ]);
});

it.each([
  ['Job', 'jobs -n', ended('Failed', 9, 'BackoffLimitExceeded', 'its words')],
  ['PyTorchJob', 'jobs,pytorchjob -n', ended('Failed', 9, 'PyTorchJobFailed', 'its words')],
  ['JobSet', 'jobs,jobset -n', ended('Failed', 9, 'ReachedMaxRestarts', 'its words')],
  ['Run', 'jobs,run -n', ended('Failed', 9, 'FailureBudget', 'its words')],
  ['Job', 'jobs -n', { state: { phase: 'Failed', message: 'its words' } }],
  ['Workflow', 'jobs,workflow -n', { ...ended('Completed', 9), phase: 'Failed', message: 'its words' }],
  [
    'SparkApplication',
    'sparkapplication',
    { applicationState: { state: 'FAILED', errorMessage: 'its words' } },
  ],
  ['RayJob', 'rayjob', { jobDeploymentStatus: 'Complete', jobStatus: 'FAILED', message: 'its words' }],
])("a failed %s's own object is told as a failure, with what to gather", (kind, command, status) => {
  for (const asked of [undefined, `${kind}/train`]) {
    const { verdicts, notes, collector } = scan([jsonLines(jobOf(status, kind))], asked);
    expect(notes[0].message).toMatch(/train failed/);
    expect(notes.find(({ type }) => type === 'JobFailed')?.message).toContain('its words');
    expect(whatToGather(collector, verdicts)).toMatchObject([
      { nextSteps: [{ command: expect.stringContaining(command) }] },
    ]);
  }
});
