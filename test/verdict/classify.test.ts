import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { budgetOf } from '../../src/api/causes.ts';
import { classify } from '../../src/verdict/classify.ts';
import { updateWatchHistory } from '../../src/verdict/watch-history.ts';
import {
  account,
  closed,
  deleting,
  event,
  exited,
  instant,
  node,
  pod,
  request,
  run,
  running,
  stamp,
  target,
} from './support.ts';

const seen = (...copies: any[]) => copies.reduce(updateWatchHistory, undefined);
const evictedAt = (at: number) => [target('EvictionByEvictionAPI', at)];
const late = (at: number, more = {}) => ({ metadata: closed(at), observedGeneration: 2, ...more });
const proxy = running('proxy');
const storageEvent = (at: number) =>
  event('Evicted', 'Usage of EmptyDir volume "x" exceeds the limit "5Mi".', at);
const evicted = pod('Failed', [exited(143, 51)], late(52, { conditions: evictedAt(50) }));
const deleted = pod('Failed', [exited(143, 51)], { metadata: deleting(50) });
const tainted = pod(
  'Failed',
  [exited(143, 51)],
  late(52, { conditions: [target('DeletionByTaintManager', 50)] }),
);
const taint = (key: string, effect = 'NoSchedule', value?: string) => ({ key, effect, value });

function table(title: string, rows: [string, string, any][]) {
  describe(title, () => {
    it.each(rows)('%s: %s', (_, cause, evidence) =>
      expect(classify({ run: run(), ...evidence }).cause).toBe(cause),
    );
  });
}

// prettier-ignore
table('an exit 0', [
  ['unasked', 'Completed', { pod: pod('Succeeded', [exited(0, 50)]) }],
  ['under a condition left by a refused deletion', 'Completed', { pod: pod('Succeeded', [exited(0, 50)], { conditions: evictedAt(10) }) }],
  ['seen before the deletion', 'Completed', { pod: pod('Succeeded', [exited(0, 50)], late(50)), watchHistory: seen(pod('Running', [exited(0, 50)])) }],
  ['reported before the kubelet knew of the deletion', 'Completed', { pod: pod('Succeeded', [exited(0, 50)], late(50, { observedGeneration: 1 })) }],
  ['well before an eviction', 'Completed', { pod: pod('Succeeded', [exited(0, 50)], late(90, { conditions: evictedAt(90) })) }],
  ['well before a witnessed delete', 'Completed', { pod: pod('Succeeded', [exited(0, 50)], late(90)), requests: [request('delete', 'dev', 90)] }],
  ['before its node was lost', 'Completed', { pod: pod('Running', [exited(0, 50), proxy]), nodeGone: {}, run: run({ givenUp: 'NodeLost' }) }],
  ['before the Run got round to stopping it', 'Completed', { pod: pod('Succeeded', [exited(0, 50)]), run: run({ stoppedFor: 'Suspension' }) }],
  ['with only the closing delete to go by', 'Deleted', { pod: pod('Succeeded', [exited(0, 50)], late(5000)) }],
  ['told to stop by a stranger, just after its Run was resumed', 'Deleted', { pod: pod('Succeeded', [exited(0, 51)], { metadata: deleting(50) }), owners: [{ kind: 'Run', name: 'r', suspendedAt: [instant(40)] }] }],
  ['told to stop, though created after its job was suspended', 'Deleted', { pod: pod('Succeeded', [exited(0, 51)], { metadata: deleting(50) }), owners: [{ kind: 'Job', name: 'j', suspendedAt: [instant(-60)] }], run: undefined }],
  ['stopped by its Run, in the second in which its node came back', 'OwnerStopped', { pod: pod('Succeeded', [exited(0, 51)], { metadata: deleting(50), startTime: stamp(50) }), nodeOutages: [{ from: instant(10), until: instant(50.2) }], run: run({ stoppedFor: 'Suspension' }) }],
  ['with no container status, after a deletion', 'Deleted', { pod: pod('Succeeded', [], late(52)) }],
  ['in the second of an eviction', 'Evicted', { pod: pod('Succeeded', [exited(0, 50)], late(51, { conditions: evictedAt(50) })) }],
  ['on a node whose clock is a little behind', 'Evicted', { pod: pod('Succeeded', [exited(0, 48)], late(51, { conditions: evictedAt(50) })) }],
  ['on a node whose clock is far behind', 'Evicted', { pod: pod('Succeeded', [exited(0, 20)], late(51, { conditions: evictedAt(50) })), events: [event('Killing', 'Stopping container main', 20)] }],
  ['told to stop, and evicted later for good measure', 'Deleted', { pod: pod('Succeeded', [exited(0, 50)], late(51, { conditions: evictedAt(300) })) }],
  ['told to stop, and collected later', 'NodeLost', { pod: pod('Failed', [exited(0, 50), proxy], late(300, { conditions: [target('DeletionByPodGC', 300)] })) }],
  ['told to stop, with the done marker', 'Completed', { pod: pod('Succeeded', [exited(0, 51, { message: 'holdfast:done\n' })], late(52)) }],
  ['told to stop, with the marker further on', 'Deleted', { pod: pod('Succeeded', [exited(0, 51, { message: 'not holdfast:done' })], late(52)) }],
  ['told to stop, with the marker in a sidecar', 'Deleted', { pod: pod('Succeeded', [exited(0, 51), exited(0, 51, { message: 'holdfast:done' }, 'proxy')], late(52)) }],
  ['told to stop, where that is accepted', 'Completed', { pod: pod('Succeeded', [exited(0, 51)], late(52)), run: run({ acceptExitZeroOnStop: true }) }],
  ['under node pressure', 'NodePressure', { pod: pod('Succeeded', [exited(0, 51)], { conditions: [target('TerminationByKubelet', 60, 'The node was low on resource: memory.')] }) }],
  ['in a node shutdown', 'NodeShutdown', { pod: pod('Succeeded', [exited(0, 51)], { conditions: [target('TerminationByKubelet', 51, 'Pod was terminated in response to imminent node shutdown.')] }) }],
  ['at its deadline', 'DeadlineExceeded', { pod: pod('Failed', [exited(0, 50)], { reason: 'DeadlineExceeded', spec: { activeDeadlineSeconds: 50 } }) }],
  ['before a sidecar ran into the deadline', 'Completed', { pod: pod('Failed', [exited(0, 20), exited(143, 50, {}, 'proxy')], { reason: 'DeadlineExceeded', spec: { activeDeadlineSeconds: 50 } }) }],
  ['for a storage limit, though seen with no deletion', 'StorageLimit', { pod: pod('Succeeded', [exited(0, 50)]), watchHistory: seen(pod('Succeeded', [exited(0, 50)])), events: [storageEvent(50)] }],
  ['before a sidecar filled the disk', 'Completed', { pod: pod('Running', [exited(0, 50), proxy]), events: [storageEvent(55)] }],
  ["with a namesake's storage Event", 'Completed', { pod: pod('Succeeded', [exited(0, 50)]), events: [event('Evicted', 'Usage of EmptyDir volume', 40, 'kubelet', { uid: 'other' })] }],
  ['for a failed liveness probe', 'Error', { pod: pod('Succeeded', [exited(0, 50)]), events: [event('Killing', 'Container main failed liveness probe', 49)] }],
]);

const onFailure = { spec: { restartPolicy: 'OnFailure' } };
const restarted = (code: number, more = {}) =>
  pod('Running', [{ ...running(), restartCount: 1, lastState: exited(code, 50, more).state }], onFailure);
const withInit = (status: any, restartPolicy?: string) => ({
  spec: { initContainers: [{ name: 'init', restartPolicy }] },
  initContainerStatuses: [status],
});

// prettier-ignore
table('containers', [
  ['a sidecar failed the pod', 'Completed', { pod: pod('Failed', [exited(0, 50), exited(1, 51, {}, 'proxy')]) }],
  ['a sidecar runs on after a failure', 'Error', { pod: pod('Running', [exited(1, 50), proxy]) }],
  ['only a sidecar has ended', 'NotEnded', { pod: pod('Running', [running(), exited(1, 50, {}, 'proxy')]) }],
  ['one of two main containers has ended', 'NotEnded', { pod: pod('Running', [exited(0, 50), proxy]), run: run({ mainContainers: ['main', 'proxy'] }) }],
  ['one main container finished and one was stopped', 'Evicted', { pod: pod('Succeeded', [exited(0, 10), exited(0, 51, {}, 'b')], late(52, { conditions: evictedAt(50) })), run: run({ mainContainers: ['main', 'b'] }) }],
  ['an init container failed', 'Error', { pod: pod('Failed', [], withInit(exited(3, 5, {}, 'init'))) }],
  ['a native sidecar crashed', 'NotEnded', { pod: pod('Running', [running()], withInit(exited(1, 5, {}, 'init'), 'Always')) }],
  ['a failure that will be restarted in place', 'NotEnded', { pod: pod('Running', [exited(1, 50)], onFailure) }],
  ['the done marker with a failure', 'Error', { pod: pod('Failed', [exited(1, 50, { message: 'holdfast:done' })]) }],
  ['a made-up 137', 'Unknown', { pod: pod('Failed', [exited(137, 50, { reason: 'ContainerStatusUnknown' })]) }],
  ['a made-up 137 after an eviction', 'Evicted', { pod: pod('Failed', [exited(137, 0, { reason: 'ContainerStatusUnknown' })], late(52, { conditions: evictedAt(50) })) }],
  ['a node that rebooted', 'NodeLost', { pod: pod('Failed', [exited(255, 50, { reason: 'Unknown' })]) }],
  ["a program's own 255", 'Error', { pod: pod('Failed', [exited(255, 50)]) }],
  ['a failure long before a deletion', 'Error', { pod: pod('Failed', [exited(1, 50)], late(4000)) }],
  ['a failure before an eviction', 'Error', { pod: pod('Failed', [exited(1, 40)], late(50, { conditions: evictedAt(50) })) }],
  ['a failure before the node was lost', 'Error', { pod: pod('Failed', [exited(1, 40)]), node: node({ ready: 'Unknown', since: 45 }) }],
  ['an exit 1 in answer to an eviction', 'Evicted', { pod: pod('Failed', [exited(1, 51)], late(52, { conditions: evictedAt(50) })) }],
  ['out of memory while shutting down', 'Evicted', { pod: pod('Failed', [exited(137, 55, { reason: 'OOMKilled' })], late(56, { conditions: evictedAt(50) })) }],
  ['evicted by the kubelet for the disk of the node', 'NodePressure', { pod: pod('Failed', [exited(137, 50)], { reason: 'Evicted', message: 'The node was low on resource: ephemeral-storage.' }) }],
  ['past its deadline during a grace period', 'Evicted', { pod: pod('Failed', [exited(137, 80)], late(81, { reason: 'DeadlineExceeded', spec: { activeDeadlineSeconds: 60 }, conditions: evictedAt(50) })) }],
  ['refused for a device', 'NodeRejected', { pod: pod('Failed', [], { reason: 'UnexpectedAdmissionError' }) }],
]);

const stoppedFor = (more = {}) => run({ stoppedFor: 'GroupRestart', ...more });
const unanswered = pod('Running', [running()], { metadata: deleting(50) });

// prettier-ignore
table('a pod that its Run stopped', [
  ['answers', 'OwnerStopped', { pod: deleted, run: stoppedFor() }],
  ['exits 0', 'OwnerStopped', { pod: pod('Succeeded', [exited(0, 51)], late(52)), run: stoppedFor() }],
  ['is still stopping', 'NotEnded', { pod: unanswered, run: stoppedFor() }],
  ['never had a node', 'OwnerStopped', { pod: pod('Pending', [], { metadata: closed(50), spec: { nodeName: undefined } }), run: stoppedFor({ givenUp: 'Removed' }) }],
  ['ran out of memory', 'OutOfMemory', { pod: pod('Failed', [exited(137, 51, { reason: 'OOMKilled' })], { metadata: deleting(50) }), run: stoppedFor() }],
  ['had failed already', 'Error', { pod: pod('Failed', [exited(1, 40)], { metadata: deleting(50) }), run: stoppedFor() }],
  ['was evicted first', 'Evicted', { pod: evicted, run: stoppedFor() }],
  ['was evicted afterwards', 'OwnerStopped', { pod: pod('Failed', [exited(143, 60)], { metadata: deleting(50), conditions: evictedAt(55) }), run: stoppedFor() }],
  ['never answers', 'NodeLost', { pod: unanswered, node: node({ ready: 'Unknown', since: 80 }), run: stoppedFor({ givenUp: 'NodeLost' }) }],
]);

// prettier-ignore
table('a pod that the engine gave up on', [
  ['its node is gone', 'NodeLost', { pod: pod('Running', [running()]), nodeGone: {}, run: run({ givenUp: 'NodeLost' }) }],
  ['its node went in a crash loop', 'NodeLost', { pod: pod('Running', [exited(1, 50)], onFailure), nodeGone: {}, run: run({ givenUp: 'NodeLost' }) }],
  ['its node went after its eviction', 'Evicted', { pod: pod('Running', [running()], { metadata: deleting(50), conditions: evictedAt(50) }), nodeGone: { at: instant(60) }, run: run({ givenUp: 'NodeLost' }) }],
  ['it vanished', 'Deleted', { pod: pod('Running', [running()]), run: run({ givenUp: 'Removed' }) }],
  ['it was forced off a dead node', 'NodeLost', { pod: pod('Running', [running()], { metadata: closed(90) }), node: node({ ready: 'Unknown', since: 40 }), run: run({ givenUp: 'Removed' }) }],
  ['it cannot pull', 'ImageUnavailable', { pod: pod('Pending', [{ name: 'main', state: { waiting: { reason: 'ErrImagePull' } } }]), run: run({ givenUp: 'CannotStart' }) }],
  ['it crashed in place', 'Error', { pod: restarted(1), node: node({ since: 70 }), run: run({ givenUp: 'Restarted' }) }],
  ['it ran out of memory in place', 'OutOfMemory', { pod: restarted(137, { reason: 'OOMKilled' }), run: run({ givenUp: 'Restarted' }) }],
  ['its node lost power', 'NodeLost', { pod: restarted(255, { reason: 'Unknown' }), run: run({ givenUp: 'Restarted' }) }],
  ['its node rebooted in good order', 'NodeShutdown', { pod: restarted(143), node: node({ since: 120 }), run: run({ givenUp: 'Restarted' }) }],
  ['it was killed on a steady node', 'Error', { pod: restarted(137), node: node(), run: run({ givenUp: 'Restarted' }) }],
]);

const spot = { 'cloud.google.com/gke-spot': 'true' };
const markedAt = (at: number) =>
  node({ taints: [taint('ToBeDeletedByClusterAutoscaler', 'NoSchedule', String(instant(at) / 1000))] });

// prettier-ignore
table('disruptions', [
  ['an eviction from a node that Cluster Autoscaler had marked', 'ScaleDown', { pod: evicted, node: markedAt(45) }],
  ['an eviction from a node that it marked afterwards', 'Evicted', { pod: evicted, node: markedAt(600) }],
  ["a person's eviction from a marked node", 'Evicted', { pod: evicted, node: markedAt(45), requests: [request('evict', 'ops@example.com', 50)] }],
  ['a plain delete on a marked node', 'Deleted', { pod: deleted, node: markedAt(45) }],
  ["an eviction with Karpenter's Event", 'ScaleDown', { pod: evicted, events: [event('Evicted', 'Evicted pod: Drifted', 50, 'karpenter')] }],
  ['an eviction after a spot notice', 'SpotReclaimed', { pod: evicted, node: node({ taints: [taint('aws-node-termination-handler/spot-itn')] }) }],
  ['a scale-down of a spot node', 'ScaleDown', { pod: evicted, node: node({ labels: spot, taints: [taint('karpenter.sh/disrupted')] }) }],
  ['a shutdown of a spot node', 'SpotReclaimed', { pod: pod('Failed', [exited(143, 50)], { reason: 'Terminated' }), node: node({ labels: spot }) }],
  ['a spot notice that came afterwards', 'Evicted', { pod: evicted, events: [event('SpotInterrupted', '', 90, 'karpenter', { kind: 'Node', name: 'n1' })] }],
  ['a delete long after a refused eviction', 'Deleted', { pod: pod('Failed', [exited(143, 91)], { metadata: deleting(90), conditions: evictedAt(10) }) }],
  ['a drain of a node that was already dead', 'NodeLost', { pod: evicted, node: node({ ready: 'Unknown', since: 20 }) }],
  ['a NoExecute taint', 'Tainted', { pod: tainted, node: node({ taints: [taint('maintenance', 'NoExecute')] }) }],
  ['the taint manager, on a node that has come back', 'NodeLost', { pod: tainted, node: node({ since: 51 }) }],
  ["an Event that says the Run's deadline passed", 'Deleted', { pod: deleted, events: [event('DeadlineExceeded', '', 50, 'x', { kind: 'Job', name: 'train', uid: 'job-uid' })] }],
]);

// prettier-ignore
table('an eviction of a pod that may have been stopped already', [
  ['exit 143, and the pod outlasted the eviction', 'Evicted', { pod: pod('Failed', [exited(143, 50)], { metadata: closed(97), conditions: evictedAt(60) }) }],
  ['exit 0, likewise', 'Evicted', { pod: pod('Succeeded', [exited(0, 50)], { metadata: closed(97), conditions: evictedAt(60) }) }],
  ['exit 1 just before, by a kubelet that knew of a deletion', 'Evicted', { pod: pod('Failed', [exited(1, 56)], late(60, { conditions: evictedAt(60) })) }],
  ['exit 1, and the pod went at once', 'Error', { pod: pod('Failed', [exited(1, 50)], { metadata: closed(60), conditions: evictedAt(60) }) }],
  ['exit 1, and the pod stayed for its proxy', 'Error', { pod: pod('Failed', [exited(1, 40), exited(143, 70, {}, 'proxy')], late(71, { conditions: evictedAt(60) })) }],
]);

// prettier-ignore
table('a pod that its Run stopped before it had started', [
  ['created just after an outage', 'OwnerStopped', { pod: pod('Failed', [], { metadata: deleting(0) }), nodeOutages: [{ from: instant(-40), until: instant(-1) }], run: run({ stoppedFor: 'Suspension' }) }],
  ['created in the second in which one ended, and stopped after it', 'OwnerStopped', { pod: pod('Failed', [], { metadata: deleting(1) }), nodeOutages: [{ from: instant(-40), until: instant(0) }], run: run({ stoppedFor: 'Suspension' }) }],
  ['created during one', 'NodeLost', { pod: pod('Failed', [], { metadata: deleting(0) }), nodeOutages: [{ from: instant(-40), until: instant(20) }], run: run({ stoppedFor: 'Suspension' }) }],
]);

const crashing = pod('Running', [{ ...running(), restartCount: 2, lastState: exited(1, 50).state }]);
// prettier-ignore
table('a restart whose record is overwritten', [
  ['on a steady node', 'Error', { pod: crashing, node: node(), run: run({ givenUp: 'Restarted', overwritten: true }) }],
  ['on a node that came back meanwhile', 'Unknown', { pod: crashing, node: node({ since: 40 }), run: run({ givenUp: 'Restarted', overwritten: true }) }],
]);

describe('who is named', () => {
  const onJob = { resource: 'jobs', name: 'train' };
  const onNode = { resource: 'nodes', name: 'n1', namespace: undefined };
  const [karpenter, keda, kueue] = ['karpenter', 'keda-operator', 'kueue-controller-manager'].map(
    account,
  ) as [string, string, string];
  const collector = request('delete', account('generic-garbage-collector'), 50.4);

  // prettier-ignore
  it.each([
    ['the eviction that worked', evicted, [request('evict', 'first', 20), request('evict', 'second', 50.2), request('evict', 'third', 70)], 'Evicted', 'User', 'second'],
    ['the delete, not an eviction refused just before', deleted, [request('evict', 'ops', 50.1), request('delete', 'dev', 50.5)], 'Deleted', 'User', 'dev'],
    ['nobody for an attempt that the audit log shows refused', deleted, [request('delete', 'dev', 50.1), request('delete', 'dev', 50.1, { outcome: 'refused' })], 'Deleted', undefined, undefined],
    ['nobody for a request about a namesake', deleted, [request('delete', 'dev', 50, { uid: 'other' })], 'Deleted', undefined, undefined],
    ['never the kubelet', deleted, [request('delete', 'system:node:n1', 51)], 'Deleted', undefined, undefined],
    ['an autoscaler under a Helm name', evicted, [request('evict', account('prod-aws-cluster-autoscaler'), 50)], 'ScaleDown', 'ClusterAutoscaler', account('prod-aws-cluster-autoscaler')],
    ['an autoscaler by its agent', evicted, [request('evict', 'admin', 50, { agent: 'cluster-autoscaler' })], 'ScaleDown', 'ClusterAutoscaler', 'admin'],
    ['not a person whose address sounds like one', evicted, [request('evict', 'karpenter@example.com', 50)], 'Evicted', 'User', 'karpenter@example.com'],
    ["not another account in an autoscaler's namespace", evicted, [request('evict', 'system:serviceaccount:karpenter:cleaner', 50)], 'Evicted', 'ServiceAccount', 'system:serviceaccount:karpenter:cleaner'],
    ['the descheduler', evicted, [request('evict', account('descheduler-sa'), 50)], 'Evicted', 'Descheduler', account('descheduler-sa')],
    ['Volcano', deleted, [request('delete', account('volcano-scheduler'), 50)], 'Preempted', 'Volcano', account('volcano-scheduler')],
    ['Kueue, which suspended the job', deleted, [request('suspend', kueue, 50, onJob), request('delete', account('job-controller'), 50.1)], 'OwnerStopped', 'Kueue', kueue],
    ['KEDA, not Karpenter, which came next', deleted, [request('delete', keda, 50, onJob), collector, request('delete', karpenter, 53, onNode)], 'OwnerDeleted', 'KEDA', keda],
    ['not whoever deleted the job afterwards', deleted, [request('delete', 'dev', 50), request('delete', 'ops', 60, onJob)], 'Deleted', 'User', 'dev'],
    ['Karpenter, which deletes the Node and then drains it', evicted, [request('delete', karpenter, 48, onNode), request('evict', karpenter, 50)], 'ScaleDown', 'Karpenter', karpenter],
    ['the person whose Node deletion Karpenter carried out', evicted, [request('delete', 'ops', 48, onNode), request('evict', karpenter, 50)], 'ScaleDown', 'User', 'ops'],
  ])('%s', (_, ended, requests, cause, kind, username) => {
    const { actor, ...judgement } = classify({ pod: ended, requests });
    expect([judgement.cause, actor?.kind, actor?.username]).toEqual([cause, kind, username]);
  });

  it('is not whoever deleted a Node that was already dead', () => {
    const collected = pod('Failed', [running()], {
      metadata: closed(200),
      conditions: [target('DeletionByPodGC', 200)],
    });
    const evidence = {
      pod: collected,
      node: node({ ready: 'Unknown', since: 50 }),
      nodeGone: { at: instant(150) },
    };
    expect(classify({ ...evidence, requests: [request('delete', 'ops', 150, onNode)] })).toMatchObject({
      cause: 'NodeLost',
      beganAt: instant(50),
    });
    expect(
      classify({ ...evidence, requests: [request('delete', 'ops', 150, onNode)] }).actor,
    ).toBeUndefined();
  });

  it('suspects zone rebalancing when a node vanishes without a trace', () => {
    const { summary, alternatives } = classify({
      pod: pod('Running', [running()]),
      nodeGone: { at: instant(50) },
    });
    expect(summary).toContain('outside the cluster');
    expect(alternatives?.[0]?.reason).toContain('zone rebalancing');
  });

  it('is in doubt when two callers asked in the same moment', () => {
    expect(
      classify({ pod: evicted, requests: [request('evict', 'a', 50.1), request('evict', 'b', 50.2)] })
        .confidence,
    ).toBe('Likely');
  });
});

describe('whatever Events say', () => {
  const reasons = [
    'Killing',
    'Evicted',
    'ScaleDown',
    'Preempted',
    'TaintManagerEviction',
    'NodeNotReady',
    'RemovingNode',
    'SpotInterrupted',
    'Suspended',
    'DeadlineExceeded',
    'SuccessfulDelete',
  ];
  const messages = [
    '',
    'Evicted pod',
    'Usage of EmptyDir volume',
    'The node was low on resource: memory',
    'Container main failed liveness probe',
  ];
  const subjects = [{}, { kind: 'Node', name: 'n1' }, { kind: 'Job', name: 'train', uid: 'job-uid' }];
  const events = fc.array(
    fc
      .tuple(
        fc.constantFrom(...reasons),
        fc.constantFrom(...messages),
        fc.integer({ min: 0, max: 120 }),
        fc.constantFrom(...subjects),
      )
      .map(([reason, message, at, about]) => event(reason, message, at, 'kubelet', about)),
  );

  it("a pod's own failure is charged to failures", () => {
    const afterwards = fc.constantFrom(
      {},
      late(49, { observedGeneration: 1 }),
      late(90, { conditions: evictedAt(90) }),
      { metadata: deleting(60) },
    );
    const property = fc.property(events, afterwards, fc.constantFrom(1, 137, 143), (forged, status, code) => {
      const { cause } = classify({
        pod: pod('Failed', [exited(code, 50)], status),
        events: forged,
        run: run(),
      });
      expect(budgetOf(cause)).toBe('failures');
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('an exit 0 in answer to a deletion is no success, whichever copies were seen', () => {
    const property = fc.property(
      events,
      fc.integer({ min: -2, max: 30 }),
      fc.boolean(),
      fc.subarray([0, 1, 2]),
      (forged, delay, isEviction, shown) => {
        const conditions = isEviction ? evictedAt(50) : [];
        const stopping = { metadata: deleting(50), observedGeneration: 2, conditions };
        const end = [exited(0, 50 + delay)];
        const copies = [
          pod('Running', [running()], { conditions }),
          pod('Running', [running()], stopping),
          pod('Succeeded', end, stopping),
        ];
        const last = pod('Succeeded', end, late(53 + delay, { conditions }));
        const watchHistory = seen(...shown.map((i) => copies[i]), last);
        expect(classify({ pod: last, watchHistory, events: forged, run: run() }).cause).not.toBe('Completed');
      },
    );
    fc.assert(property, { seed: 2, numRuns: 500 });
  });
});

describe('what earlier copies of a pod showed', () => {
  it('hold nothing for a pod that is running', () => {
    expect(seen(pod('Pending', []), pod('Running', [running()]))).toBeUndefined();
  });

  it("keep the time of the request, which the kubelet's closing delete rewrites", () => {
    const watchHistory = seen(unanswered, pod('Failed', [exited(143, 70)], late(71)));
    expect(new Date(watchHistory.deletionRequestedAt)).toEqual(new Date(stamp(50)));
  });

  it("do not take a crash before a restart for the container's last end", () => {
    const last = pod('Succeeded', [{ ...exited(0, 51), restartCount: 1 }], late(52, onFailure));
    const watchHistory = seen(pod('Running', [exited(1, 20)], onFailure), last);
    expect(classify({ pod: last, watchHistory, run: run() }).cause).toBe('Deleted');
  });
});
