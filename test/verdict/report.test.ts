import { describe, expect, it } from 'vitest';
import { Collector, MAX_UNRELATED } from '../../src/verdict/collector.ts';
import { buildReport } from '../../src/verdict/report.ts';
import { parseTarget } from '../../src/verdict/target.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import { fixture } from '../support/fixtures.ts';
import {
  account,
  closed,
  deleting,
  event,
  exited,
  instant,
  jsonLines,
  pod,
  read,
  request,
  scan,
  stamp,
  target,
} from './support.ts';

const evictedWith = (metadata = {}, spec = {}) =>
  pod('Failed', [exited(143, 3601)], {
    metadata: { ...closed(3602), ...metadata },
    spec,
    conditions: [target('EvictionByEvictionAPI', 3600)],
  });
const job = (kind: string, status = {}, metadata = {}, spec = {}) => ({
  kind,
  metadata: { name: 'train', namespace: 'ml', uid: 'job-uid', ...metadata },
  spec,
  status,
});
const member = (kind: string, name: string, status: any, metadata = {}) =>
  pod(status.state.terminated.exitCode ? 'Failed' : 'Succeeded', [status], {
    metadata: {
      name,
      uid: name,
      ownerReferences: [{ kind, name: 'train', uid: 'job-uid', controller: true }],
      ...metadata,
    },
  });
const note = (records: unknown[], about: string, type: string) =>
  scan([jsonLines(...records)], about).notes.find((found) => found.type === type)?.message;

describe('a verdict', () => {
  const byKarpenter = [request('evict', account('karpenter'), 3600)];
  const protection = (evidence: any) =>
    verdictOf({ requests: byKarpenter, ...evidence }).protection?.explanation;
  const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };

  it('says why protection did not hold', () => {
    expect(protection({ pod: evictedWith() })).toContain('neither');
    expect(protection({ pod: evictedWith({ annotations }) })).toContain('terminationGracePeriod');
    expect(protection({ pod: evictedWith({ labels: annotations }) })).toContain('must be an annotation');
    expect(
      protection({
        pod: evictedWith({ annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } }),
      }),
    ).toContain('reads only karpenter.sh');
    expect(
      protection({
        pod: evictedWith(),
        owners: [{ kind: 'Job', name: 'train', object: job('Job', {}, { annotations }) }],
      }),
    ).toContain('is on Job train');
    expect(protection({ pod: evictedWith({ annotations }), requests: [] })).toContain('autoscalers alone');
  });

  it('names the budgets that select the pod', () => {
    const budget = (name: string, selector: unknown) => ({
      kind: 'PodDisruptionBudget',
      metadata: { name, namespace: 'ml' },
      spec: { selector },
    });
    const budgets = [
      budget('mine', {
        matchLabels: { app: 'a' },
        matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }],
      }),
      budget('other', { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['a'] }] }),
    ];
    const [verdict] = scan([jsonLines(evictedWith({ labels: { app: 'a' } }), ...budgets)]).verdicts;
    expect(verdict?.protection?.measures).toEqual(['PodDisruptionBudget mine']);
  });

  it("bounds the pod's own words", () => {
    const verdict = verdictOf({ pod: pod('Failed', [exited(1, 50, { message: 'x'.repeat(4096) })]) });
    expect(verdict.terminationMessage).toHaveLength(1024);
    expect(JSON.stringify(verdict).length).toBeLessThan(2500);
  });

  it('puts no name in a command that Kubernetes would refuse', () => {
    const { nextSteps } = verdictOf({ pod: evictedWith({ name: "a'; echo b", namespace: '$(c)' }) });
    expect(nextSteps?.[0]?.command).toContain(
      '.objectRef.name == "NAME" and .objectRef.namespace == "NAMESPACE"',
    );
  });
});

describe('a report on a job', () => {
  it('totals its endings and what they cost', () => {
    const containers = [
      { name: 'main', resources: { requests: { cpu: '1500m' }, limits: { cpu: 4, 'nvidia.com/gpu': 2 } } },
    ];
    const pods = ['a', 'b'].map((name) => evictedWith({ name, uid: name }, { containers }));
    expect(note([...pods, member('Job', 'c', exited(1, 9))], 'job/train', 'Endings')).toBe(
      'Bad endings by cause: 2 Evicted, 1 Error. Lost: up to 3 CPU-hours and 4 GPU-hours.',
    );
  });

  it.each([
    [
      'PyTorchJob',
      [
        ['rank-1', undefined],
        ['rank-0', 'rank-1'],
      ],
    ],
    [
      'Job',
      [
        ['rank-0', undefined],
        ['rank-1', undefined],
      ],
    ],
  ])('on a %s, knows whether a peer that exits first is collateral', (kind, expected) => {
    const pods = [
      member(kind, 'rank-0', exited(1, 50)),
      member(kind, 'rank-1', exited(137, 51, { reason: 'OOMKilled' })),
    ];
    expect(
      scan([jsonLines(...pods)], `${kind}/train`).verdicts.map((verdict) => [
        verdict.pod,
        verdict.collateralOf,
      ]),
    ).toEqual(expected);
  });

  it('finds indexes that ran again after succeeding', () => {
    const task = (uid: string, index: string, code: number, from: number) =>
      member('Job', `train-t-${index}`, exited(code, from + 10, { startedAt: stamp(from) }), {
        uid,
        labels: { 'volcano.sh/task-spec': 't', 'volcano.sh/task-index': index },
      });
    const records = [
      task('a', '0', 0, 1),
      task('b', '0', 0, 100),
      task('c', '1', 1, 1),
      task('d', '1', 0, 100),
    ];
    expect(note(records, 'vcjob/train', 'RanAgain')).toMatch(/^1 index ran again after succeeding: t\/0\./);
  });

  it('finds a count of successes that fell', () => {
    const copies = [400, 800, 390, 900].map((succeeded, i) =>
      job('Job', { succeeded }, { resourceVersion: String(i + 1) }),
    );
    expect(note(copies, 'job/train', 'SuccessesFell')).toContain('from 800 to 390');
    expect(note([copies[1], copies[0]], 'job/train', 'SuccessesFell')).toBeUndefined();
  });

  it('finds a missing end time', () => {
    const conditions = [{ type: 'Failed', status: 'True', lastTransitionTime: stamp(9) }];
    expect(note([job('PyTorchJob', { conditions })], 'pytorchjob/train', 'NoEndTime')).toContain(stamp(9));
    expect(
      note([job('PyTorchJob', { conditions, completionTime: stamp(9) })], 'pytorchjob/train', 'NoEndTime'),
    ).toBeUndefined();
  });

  it('finds a success that was an interruption', () => {
    const records = [
      job('Job', { conditions: [{ type: 'Complete', status: 'True' }] }),
      member('Job', 'a', exited(0, 51), deleting(50)),
    ];
    expect(note(records, 'job/train', 'FalseSuccess')).toContain('a exited 0 on being told to stop');
  });

  it.each([
    [
      'no node',
      [
        job('Job'),
        pod('Pending', [], {
          conditions: [{ type: 'PodScheduled', status: 'False', message: 'Insufficient gpu' }],
        }),
      ],
      'Insufficient gpu',
    ],
    [
      'a quota',
      [
        job('Job'),
        event('FailedCreate', 'exceeded quota: q', 1, 'job-controller', {
          kind: 'Job',
          name: 'train',
          uid: 'job-uid',
        }),
      ],
      'exceeded quota',
    ],
    [
      'Kueue',
      [job('Job', {}, { labels: { 'kueue.x-k8s.io/queue-name': 'q' } }, { suspend: true })],
      'Kueue has not admitted it',
    ],
    [
      'its Workload to be activated',
      [
        job('Job', {}, { labels: { 'kueue.x-k8s.io/queue-name': 'q' } }, { suspend: true }),
        job(
          'Run',
          {
            conditions: [
              { type: 'Waiting', status: 'True', reason: 'WorkloadInactive', message: 'It is deactivated.' },
            ],
          },
          {
            uid: 'run-uid',
            annotations: { 'holdfast.dev/adopted': 'job-uid' },
            ownerReferences: [{ kind: 'Job', name: 'train', uid: 'job-uid', controller: true }],
          },
        ),
      ],
      'It is deactivated.',
    ],
  ])('says that it waits for %s', (_, records, words) =>
    expect(note(records, 'job/train', 'Waiting')).toContain(words),
  );
});

describe('a collector', () => {
  const reportOf = (collector: Collector) => buildReport(collector, { now: instant(0) });
  const stored = verdictOf({ pod: evictedWith(), requests: [request('evict', 'ops', 3600)] });

  it.each(['pod/train-0', 'job/train', 'node/n1'])('answers for %s from a stored verdict alone', (about) => {
    const collector = new Collector(parseTarget(about, 'ml'));
    collector.addVerdict(stored);
    collector.addVerdict({ ...stored, pod: 'other', uid: 'other', node: 'n2', owners: [] });
    expect(reportOf(collector).verdicts).toEqual([stored]);
  });

  it('keeps a stored verdict that knows more than the cluster, and improves on one that knows less', () => {
    const collector = new Collector();
    collector.addObject(evictedWith());
    collector.addVerdict(stored);
    expect(reportOf(collector).verdicts).toEqual([stored]);
    collector.storedVerdicts[0] = verdictOf({ pod: evictedWith() });
    collector.addRequest(request('evict', 'ops', 3600));
    expect(reportOf(collector).verdicts).toEqual([stored]);
  });

  it('bounds what it keeps, but never drops what it was asked about', () => {
    const collector = new Collector(parseTarget('pod/train-0'));
    for (let i = 0; i < MAX_UNRELATED + 10; i++)
      collector.addRequest(request('delete', 'cleaner', 1, { name: `p${i}` }));
    collector.addRequest(request('delete', 'dev', 2));
    expect(collector.dropped).toBe(10);
    expect(reportOf(collector).verdicts[0]?.actor?.username).toBe('dev');
  });
});

describe('logs from the field', () => {
  const cases = (...names: string[]) => names.map((name) => read(fixture('cases', name)));

  it("gets the pod, the time, the suspects and the query from the Kubeflow operator's log", () => {
    const [verdict, ...others] = scan(cases('1-lost-worker.operator.log'), 'tfjob/ranker').verdicts;
    expect(others).toEqual([]);
    expect(verdict).toMatchObject({
      pod: 'ranker-worker-12',
      namespace: 'ml',
      cause: 'Deleted',
      confidence: 'Unknown',
      beganAt: '2026-03-02T08:15:41Z',
    });
    expect(verdict?.alternatives.slice(0, 3).map(({ cause }) => cause)).toEqual([
      'Evicted',
      'Preempted',
      'NodeLost',
    ]);
    expect(verdict?.nextSteps?.[0]?.command).toContain('"ranker-worker-12"');
  });

  it('does not blame Karpenter from its own log, and suspects KEDA', () => {
    const { verdicts, notes, results } = scan(cases('5-queue.karpenter.log'), 'pod/captioner-x-y');
    expect(verdicts).toMatchObject([{ cause: 'Unknown', confidence: 'Unknown' }]);
    expect(notes).toMatchObject([
      { object: 'Node/gpu-node-17.example.internal', message: expect.stringContaining('(consolidation)') },
    ]);
    expect(notes[0]?.alternatives?.[0]?.reason).toContain('KEDA');
    expect(results).toMatchObject([{ recognised: 5, unreadableLines: 1, firstUnreadableLine: 1 }]);
  });

  it('blames KEDA when its rollout came before Karpenter removed the node', () => {
    const at = (Date.parse('2026-02-11T09:37:05Z') - instant(0)) / 1000;
    const metadata = {
      ...deleting(at),
      creationTimestamp: stamp(at - 400),
      labels: { 'scaledjob.keda.sh/name': 'captioner' },
    };
    const victim = pod('Failed', [exited(137, at + 18)], {
      metadata,
      spec: { nodeName: 'gpu-node-17.example.internal' },
    });
    const keda = `${stamp(at)}\tINFO\tRolloutStrategy: immediate, Deleting jobs owned by the previous version of the scaledJob\t{"ScaledJob": {"name":"captioner","namespace":"ml"}, "numJobsToDelete": 1}`;
    const [verdict] = scan([...cases('5-queue.karpenter.log'), keda, JSON.stringify(victim)]).verdicts;
    expect(verdict).toMatchObject({
      cause: 'OwnerDeleted',
      actor: { kind: 'KEDA' },
      remedy: expect.stringContaining('gradual'),
    });
    expect(verdict?.remarks?.[0]).toContain('not the cause');
  });

  it('tells the pods that Cluster Autoscaler removed from those that it could not', () => {
    const { verdicts, results } = scan(
      cases('real-logs/cluster-autoscaler-1.31.log', 'real-logs/cluster-autoscaler-events.jsonl'),
    );
    const named = (cause: string) =>
      verdicts.filter((verdict) => verdict.cause === cause).map((verdict) => verdict.pod);
    expect(named('ScaleDown')).toEqual(expect.arrayContaining(['j-22mfw', 'j-lt2s6', 'j-qsfj5']));
    expect(named('NotEnded').sort()).toEqual(['j-hvlrz', 'j-lcsqh', 'j-wff7q', 'j-zktp6']);
    expect(verdicts.filter(({ confidence }) => confidence === 'Certain')).toEqual([]);
    expect(results.map(({ unreadableLines }) => unreadableLines)).toEqual([0, 0]);
  });

  it("knows Cluster Autoscaler's eviction under an administrator's name", () => {
    const [verdict] = scan(cases('real-logs/cluster-autoscaler-eviction-review.json')).verdicts;
    expect(verdict).toMatchObject({
      pod: 'j-6n6hn',
      confidence: 'Likely',
      actor: { kind: 'ClusterAutoscaler', username: 'admin' },
    });
  });

  it("finds KEDA's rollouts, and none for a gradual ScaledJob", () => {
    const { verdicts, notes, results } = scan(
      cases('real-logs/keda-2.20.log', 'real-logs/keda-events.jsonl', 'real-logs/keda-jobs-and-pod.json'),
    );
    expect(notes.filter(({ type }) => type === 'Rollout').map(({ object }) => object)).toEqual([
      'ScaledJob/default',
      'ScaledJob/managed',
    ]);
    const byKeda = verdicts.filter(({ actor }) => actor?.kind === 'KEDA');
    expect(new Set(byKeda.map(({ owners }) => owners[1]?.name))).toEqual(new Set(['default']));
    expect(results.map(({ unreadableLines }) => unreadableLines)).toEqual([0, 0, 0]);
  });
});
