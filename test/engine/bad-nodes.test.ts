import { describe, expect, it } from 'vitest';
import { retryManifest } from '../../src/cli/retry/manifest.ts';
import { badNodesOf } from '../../src/engine/run/bad-nodes/hurt-jobs.ts';
import { place } from '../../src/engine/run/placement.ts';
import { translateJob } from '../../src/formats/job/translate.ts';
import { formatTime } from '../../src/util/time.ts';
import { job } from '../formats/support.ts';
import { Random } from '../simulation/random.ts';
import { role, runningStatus, template } from '../support/builders.ts';
import { Fleet, type Program } from './fleet.ts';

const FOUR = { a: 3, b: 3, c: 3, d: 3 };
const ONE_EACH = { a: 1, b: 1, c: 1, d: 1 };
const HOUR = 3600;

const badNode =
  (bad: string, seconds: number, failsAfter = 0): Program =>
  ({ node }) =>
    bad.includes(node) ? [1, failsAfter] : [0, seconds];

function jobSpec(fields = {}, adopted = true) {
  const manifest = job({ completions: 60, parallelism: 12, ...fields });
  const translated = translateJob(manifest, adopted ? { run: 'r' } : undefined);
  if (!translated.ok) throw new Error(JSON.stringify(translated));
  return translated.run.spec;
}

const sweep = (fields = {}, retries = {}) => ({
  roles: [role({ replicas: 60, parallelism: 12, ...fields })],
  retries,
});
const group = (retries = {}, replicas = 4) => ({
  roles: [role({ replicas })],
  restartScope: 'Group',
  retries,
});
const said = ({ status }: Fleet, kind: string) =>
  (status.recentHealing ?? []).filter((one) => one.kind === kind).map(({ message }) => message);

describe('a node that fails every pod', () => {
  const cases = [1, HOUR].flatMap((seconds) =>
    ['Indexed', 'NonIndexed'].flatMap((mode) =>
      [true, false].map((adopted) => [seconds, mode, adopted] as const),
    ),
  );
  it.each(cases)(
    'does not fail a default Job of %i s tasks (%s, adopted: %s)',
    (seconds, completionMode, adopted) => {
      const fleet = new Fleet(jobSpec({ completionMode }, adopted), FOUR, badNode('a', seconds)).play();
      expect(fleet.status).toMatchObject({
        phase: 'Succeeded',
        succeeded: 60,
        excused: fleet.status.failures,
      });
      expect([...fleet.excluded]).toEqual(['a']);
      expect(fleet.seconds).toBeLessThanOrEqual(7 * seconds + 12);
    },
  );

  it.each([
    ['was given all the first pods', { a: 1e6, b: 3, c: 3, d: 3 }, 'a', {}],
    ['has room for one pod', Object.fromEntries('abcdefghijkl'.split('').map((name) => [name, 1])), 'a', {}],
    ['is one of two', { a: 6, b: 6 }, 'a', {}],
    [
      'has a twin',
      Object.fromEntries('abcdefgh'.split('').map((name) => [name, 3])),
      'ab',
      { parallelism: 24 },
    ],
    ['meets a backoffLimit of 1', FOUR, 'a', { backoffLimit: 1 }],
    ['meets one task at a time', FOUR, 'a', { parallelism: 1 }],
    ['restarts containers in place', FOUR, 'a', { template: template({ restartPolicy: 'OnFailure' }) }],
  ])('is excluded if it %s', (_, nodes, bad, fields) => {
    const fleet = new Fleet(jobSpec(fields), nodes, badNode(bad, 60, 1)).play();
    expect(fleet.status).toMatchObject({ phase: 'Succeeded', succeeded: 60 });
    expect([...fleet.excluded].sort().join('')).toBe(bad);
  });

  it.each(['Pod', 'ByRule'])('is explained in the status of a Run of scope %s', (restartScope) => {
    const fleet = new Fleet({ ...sweep(), restartScope }, FOUR, badNode('a', 60)).play(30);
    const reason = '3 pods failed there in a row, while others ran on elsewhere.';
    const until = '2026-03-01T00:30:10Z';
    expect(fleet.status).toMatchObject({
      failures: 3,
      excused: 3,
      excludedNodes: [{ name: 'a', reason, until }],
    });
    expect(said(fleet, 'NodeExcluded')).toEqual([
      `Node a is excluded until ${until}. ${reason} 3 failures are excused.`,
    ]);
    expect(fleet.status.recentEndings.map(({ excused }) => excused)).toEqual([true, true, true]);
  });

  it('gets none of the pods that were already Pending', () => {
    const fleet = new Fleet(sweep({ parallelism: undefined }), FOUR, badNode('a', 60, 1)).play();
    expect(fleet.status).toMatchObject({ phase: 'Succeeded', failures: 3, disruptions: 0 });
    expect(fleet.placed.filter(({ node }) => node === 'a')).toHaveLength(3);
  });

  it('is used again once the exclusion has expired, and is then excluded for longer', () => {
    const fleet = new Fleet(sweep(), FOUR, badNode('a', HOUR)).play(1900);
    expect(said(fleet, 'NodeReadmitted')).toEqual(['Node a may be used again: its exclusion has expired.']);
    expect(fleet.status).toMatchObject({
      excused: 6,
      excludedNodes: [{ until: expect.stringContaining('T02:30') }],
    });
  });

  it('is used again when a new node takes its name', () => {
    const fleet = new Fleet(sweep(), FOUR, badNode('a', HOUR)).play(30);
    fleet.nodes.set('a', { ...fleet.nodes.get('a'), metadata: { name: 'a', uid: 'new' } });
    fleet.program = badNode('', HOUR);
    expect(fleet.play(2).status).toMatchObject({ running: 12 });
  });

  it('spares the other indexes where a failed one is never run again', () => {
    const spec = jobSpec({ completionMode: 'Indexed', backoffLimitPerIndex: 0 });
    const fleet = new Fleet(spec, FOUR, badNode('a', 60)).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', succeeded: 57, failed: 3 });
    expect(fleet.status.excused).toBeUndefined();
  });

  it('is kept off by the Run that retries this one, until the same time', () => {
    const first = new Fleet(sweep(), FOUR, badNode('a', 60)).play(30).edit((spec) => (spec.cancel = true));
    const { metadata, spec } = retryManifest(first, {});
    const second = new Fleet(spec, FOUR, badNode('a', 60));
    second.pods.clear();
    second.run = { metadata: { ...second.run.metadata, annotations: metadata.annotations }, spec };
    expect(second.step().play().status).toMatchObject({
      phase: 'Succeeded',
      failures: 0,
      excludedNodes: [{ ...first.status.excludedNodes[0], inherited: true }],
    });
  });

  it('is not barred to a role that can run nowhere else', () => {
    const pinned = template({ nodeSelector: { 'kubernetes.io/hostname': 'a' } });
    const last = role({ name: 'last', template: pinned, after: [{ role: 'worker', state: 'Succeeded' }] });
    const program: Program = (pod) => (pod.role === 'last' ? [0, HOUR] : badNode('a', 20)(pod));
    const fleet = new Fleet({ roles: [role({ replicas: 12 }), last] }, FOUR, program);
    fleet.play(100, () => fleet.pods.has('last-0-0'));
    expect(fleet.status.excludedNodes).toHaveLength(1);
    expect(fleet.pods.get('last-0-0').spec.affinity).toBeUndefined();
  });

  it('leaves a ledger that the first release can read', () => {
    const fleet = new Fleet(sweep({ parallelism: undefined }), FOUR, badNode('a', 60)).play(30);
    expect(fleet.status.ledger).toMatchObject({
      version: 1,
      stopReason: 'Resize',
      laterStopReason: 'BadNode',
    });
  });
});

describe('a Run that is itself at fault', () => {
  it.each([
    ['on four nodes', FOUR],
    ['on one node', { a: 12 }],
    ['when one node was given all the first pods', { a: 1e6, b: 3, c: 3, d: 3 }],
    ['when the other node has no room', { a: 12, b: 0 }],
  ])('fails promptly with a broken program %s', (_, nodes) => {
    for (const adopted of [true, false]) {
      const fleet = new Fleet(jobSpec({}, adopted), nodes, () => [1, 2]).play();
      expect(fleet.status).toMatchObject({ phase: 'Failed', reason: 'FailureLimitExceeded' });
      expect([fleet.status.excused, ...fleet.excluded]).toEqual([undefined]);
      expect(fleet.seconds).toBeLessThanOrEqual(12);
    }
  });

  it.each([1, HOUR])('gives one bad input no more than its retries, among tasks of %i s', (seconds) => {
    const program: Program = ({ index }) => (index === 5 ? [1, 0] : [0, seconds]);
    const fleet = new Fleet(sweep({ replicas: 12 }), FOUR, program).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 4 });
    expect([fleet.status.excused, ...fleet.excluded]).toEqual([undefined]);
    expect(fleet.seconds).toBeLessThanOrEqual(10);
  });

  it("is not excused because a node's slow clock makes its pods look old", () => {
    const fleet = new Fleet(sweep({}, { totalFailures: 6 }), FOUR, ({ node }) => [1, node === 'a' ? 1 : 3]);
    for (const { metadata } of fleet.play(0.5).podsOn('b'))
      fleet.update(metadata.uid, (pod) => ({ status: runningStatus(pod, fleet.now - HOUR * 1000) }));
    expect(fleet.play().status.phase).toBe('Failed');
    expect([...fleet.excluded]).toEqual([]);
  });

  it('ends at the first failure under a backoffLimit of 0', () => {
    const fleet = new Fleet(jobSpec({ backoffLimit: 0 }), FOUR, badNode('a', 60)).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 1 });
  });

  it('obeys a rule that fails it, wherever the pod ran', () => {
    const rules = [{ action: 'FailRun', exitCodes: { in: [1] }, fromFailure: 1 }];
    expect(new Fleet(sweep({}, { rules }), FOUR, badNode('a', 60)).play().status.reason).toBe('RuleMatched');
  });

  it('does not blame a node for its own memory limit', () => {
    const program: Program = ({ node }) => (node === 'a' ? [137, 0, { reason: 'OOMKilled' }] : [0, 60]);
    expect([...new Fleet(sweep(), FOUR, program).play().excluded]).toEqual([]);
  });

  it('rarely blames a node for a flaky program', () => {
    const blamed = Array.from({ length: 20 }, (_, seed) => {
      const random = new Random(seed + 1);
      const program: Program = () => [random.chance(0.25) ? 1 : 0, random.between(5, 20)];
      return new Fleet(sweep({ replicas: 40 }, { failures: 20 }), FOUR, program).play().excluded.size;
    });
    expect(blamed.filter(Boolean).length).toBeLessThanOrEqual(2);
  });

  it('has few failures excused, though each node in turn goes bad', () => {
    const nodes = Object.fromEntries(Array.from({ length: 4 }, (_, at) => [`n${at}`, 3]));
    const fleet = new Fleet(sweep({ replicas: 100_000 }, { totalFailures: 6 }), nodes, () => [0, 0]);
    fleet.program = ({ node }) =>
      node === `n${Math.floor(fleet.seconds / 1e6) % 4}` ? [1, 0] : [0, 100_000];
    expect(fleet.play(1e8).status).toMatchObject({ phase: 'Failed', healingByKind: { NodeExcluded: 20 } });
  });
});

describe('a group', () => {
  it.each([1, 3])('waits for a new node and says so, with retries.failures %i', (failures) => {
    const fleet = new Fleet(group({ failures }), ONE_EACH, badNode('b', HOUR, 2)).play(60);
    expect(fleet.status).toMatchObject({
      phase: 'Running',
      excused: fleet.status.failures,
      excludedNodes: [{ name: 'b' }],
      reason: 'NodeExcluded',
      message: expect.stringMatching(
        /^1 pod waits for room on another node, or for a new one\. Node b is excluded until /,
      ),
    });
    expect(fleet.addNode('e', 1).play().status.phase).toBe('Succeeded');
  });

  const LOST_PEER = { message: 'RuntimeError: Connection closed by peer [10.0.0.2]:4711' };
  /** The peers end within the same second as the member that they lost, and may be seen first. */
  const withPeers =
    (isCulprit: (pod: Parameters<Program>[0]) => boolean): Program =>
    (pod) =>
      isCulprit(pod) ? [1, 2, { message: 'RuntimeError: it broke' }] : [1, 2, LOST_PEER];

  it.each(['a', 'b', 'd'])('waits for a new node if its peers fail as soon as they lose %s', (bad) => {
    // From the fourth attempt on no member is on that node, and the others wait for the missing one.
    const program: Program = (pod) =>
      pod.attempt < 3 ? withPeers(({ node }) => node === bad)(pod) : [0, HOUR];
    const fleet = new Fleet(group(), ONE_EACH, program).play(60);
    expect(fleet.status).toMatchObject({
      reason: 'NodeExcluded',
      excused: 3,
      excludedNodes: [{ name: bad }],
    });
    expect(fleet.addNode('e', 1).play().status.phase).toBe('Succeeded');
  });

  it.each([0, 3])('blames rank %i if it always crashes, and not the peers that lose it', (rank) => {
    const program = withPeers(({ index }) => index === rank);
    const fleet = new Fleet(group(), ONE_EACH, program).play();
    expect(fleet.status).toMatchObject({ failures: 4, message: expect.stringContaining('it broke') });
    expect([...fleet.excluded]).toEqual([]);
    expect(fleet.seconds).toBeLessThanOrEqual(20);
  });

  it.each([true, false])('fails promptly if all its members say the same at once (%s)', (isOwnError) => {
    const program = withPeers(() => isOwnError);
    const fleet = new Fleet(group(), ONE_EACH, program).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 4 });
    expect([...fleet.excluded]).toEqual([]);
  });

  it('restarts within seconds if a member says that it lost a peer, and all the others run on', () => {
    const program: Program = ({ index, attempt }) => (index + attempt === 0 ? [1, 2, LOST_PEER] : [0, HOUR]);
    const fleet = new Fleet(group(), ONE_EACH, program).play(60, ({ failures }) => failures > 0);
    expect([fleet.status.failures, fleet.seconds]).toEqual([1, 5]);
  });

  it.each([
    ['', group().roles],
    [
      ', though an earlier role succeeds elsewhere in each attempt',
      [role({ name: 'prepare' }), role({ replicas: 4, after: [{ role: 'prepare', state: 'Succeeded' }] })],
    ],
  ])('waits for one exclusion only, and then spends its retries%s', (_, roles) => {
    const program: Program = (pod) => (pod.role === 'prepare' ? [0, 1] : badNode('b', HOUR, 2)(pod));
    const fleet = new Fleet({ ...group(), roles }, ONE_EACH, program).play();
    expect(fleet.status).toMatchObject({
      phase: 'Failed',
      reason: 'FailureLimitExceeded',
      failures: 7,
      excused: 3,
    });
    expect(fleet.seconds).toBeLessThan(HOUR);
  });

  it.each([0, 1, 2, 3])('fails after its own retries if rank %i always crashes', (rank) => {
    const fleet = new Fleet(group(), ONE_EACH, ({ index }) => (index === rank ? [1, 2] : [0, HOUR])).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 4 });
    expect([fleet.status.excused, ...fleet.excluded]).toEqual([undefined]);
    expect(fleet.seconds).toBeLessThanOrEqual(20);
  });

  it('fails promptly if its program is broken, though one node is always the first to show that', () => {
    const fleet = new Fleet(group(), ONE_EACH, ({ node }) => [1, node === 'b' ? 1 : 4]).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 4 });
    expect([...fleet.excluded]).toEqual([]);
  });

  it('fails promptly on one node', () => {
    const fleet = new Fleet(group(), { a: 4, b: 0 }, badNode('a', HOUR, 2)).play();
    expect(fleet.status).toMatchObject({ phase: 'Failed', failures: 4 });
  });
});

describe('a node that reports a fatal fault', () => {
  const GPU = template({
    containers: [{ name: 'main', image: 'i', resources: { limits: { 'nvidia.com/gpu': 1 } } }],
  });
  const report = (fleet: Fleet, names: string, type = 'KernelDeadlock') => {
    for (const name of names) {
      const node = fleet.nodes.get(name);
      const condition = { type, status: 'True', lastTransitionTime: formatTime(fleet.now) };
      fleet.nodes.set(name, { ...node, status: { conditions: [...node.status.conditions, condition] } });
    }
    return fleet.step();
  };
  const running = (spec) => new Fleet(spec, FOUR, badNode('', 100)).play(5);

  it('loses its running pods at no cost, and gets no others, not even those that were Pending', () => {
    const fleet = report(running(sweep({ parallelism: 20 }, { failures: 0 })), 'a').play();
    expect(fleet.status).toMatchObject({
      phase: 'Succeeded',
      failures: 0,
      disruptionsByCause: { NodeFault: 3 },
    });
    expect(fleet.placed.filter(({ node }) => node === 'a')).toHaveLength(3);
    expect(said(fleet, 'PodsMoved')).toEqual([
      '3 pods are moved off node a, which reports a fatal fault: KernelDeadlock=True. That spends no retry.',
    ]);
  });

  it('keeps the pods that do not use its faulty GPUs, and gets more of them', () => {
    const roles = [
      role({ name: 'gpu', replicas: 4, template: GPU }),
      role({ name: 'cpu', replicas: 20, parallelism: 4 }),
    ];
    const fleet = report(running({ roles }), 'a', 'SysLogsXIDError').play();
    expect(fleet.status).toMatchObject({ phase: 'Succeeded', disruptions: 1 });
    const there = fleet.placed.filter(({ node }) => node === 'a').map((pod) => pod.role);
    expect(there.slice(0, 3)).toEqual(['gpu', 'cpu', 'cpu']);
    expect(there.lastIndexOf('gpu')).toBe(0);
  });

  it('restarts a group once, which waits for a new node and says why', () => {
    const fleet = report(new Fleet(group({ failures: 0 }), ONE_EACH, badNode('', HOUR)).play(5), 'c').play(
      30,
    );
    expect(fleet.status).toMatchObject({
      disruptionsByCause: { NodeFault: 1 },
      message: expect.stringContaining('Node c reports a fatal fault: KernelDeadlock=True.'),
    });
    expect(fleet.setNode('c', 'True').play().status.phase).toBe('Succeeded');
  });

  it('is not believed if most nodes report the same within seconds', () => {
    const fleet = report(report(running(sweep()), 'a').play(5), 'bc').play();
    expect(fleet.status).toMatchObject({ phase: 'Succeeded', disruptions: 0 });
    expect(fleet.seconds).toBeLessThan(510);
  });

  it('moves only the pod whose own device is unhealthy', () => {
    const allocatedResourcesStatus = [
      { name: 'nvidia.com/gpu', resources: [{ resourceID: 'g0', health: 'Unhealthy' }] },
    ];
    const fleet = running(sweep({ template: GPU })).update('worker-0-0', ({ status }) => ({
      status: {
        ...status,
        containerStatuses: [{ ...status.containerStatuses[0], allocatedResourcesStatus }],
      },
    }));
    expect(fleet.play().status).toMatchObject({
      phase: 'Succeeded',
      disruptions: 1,
      disruptionsByCause: { NodeFault: 1 },
    });
  });
});

describe('the report to the administrator', () => {
  const NOW = Date.parse('2026-03-01T00:00:00Z');
  const failure = (node: string, fields = {}) => ({
    node,
    cause: 'Error',
    chargedTo: 'failures',
    time: formatTime(NOW),
    ...fields,
  });
  const excluding = (fields = {}) => ({
    recentEndings: [failure('a')],
    excludedNodes: [{ name: 'a', until: formatTime(NOW + 1000), ...fields }],
  });
  const recovered = (node: string) => ({ phase: 'Succeeded', recentEndings: [failure(node)] });
  const moved = (time: number) => ({
    recentEndings: [failure('a', { cause: 'NodeFault', chargedTo: 'disruptions', time: formatTime(time) })],
  });

  it.each([
    ['two jobs that excluded it', [excluding(), excluding()], 'ab', ['a']],
    ['one job', [excluding()], 'ab', []],
    ['one job and its retry', [excluding(), excluding({ inherited: true })], 'ab', []],
    ['an exclusion that has expired', [excluding(), excluding({ until: formatTime(NOW) })], 'ab', []],
    ['a node that is gone', [excluding(), excluding()], 'bc', []],
    ['a fault that ended pods', [excluding(), moved(NOW)], 'ab', ['a']],
    ['a fault of long ago', [excluding(), moved(NOW - 2 * HOUR * 1000)], 'ab', []],
    ['small jobs that failed only there', 'aaa'.split('').map(recovered), 'ab', ['a']],
    ['small jobs that fail anywhere', 'aaabb'.split('').map(recovered), 'ab', []],
    ['small jobs on the only node', 'aaa'.split('').map(recovered), 'a', []],
  ])('weighs %s', (_, statuses, nodes, expected) => {
    const runs = statuses.map((status, at) => ({ metadata: { namespace: 'ns', name: `r${at}` }, status }));
    expect(badNodesOf(runs, new Set(nodes), NOW).map(({ node }) => node)).toEqual(expected);
  });
});

describe('the affinity that bars a node', () => {
  const required = (barred, nodeSelectorTerms?) => {
    const nodeAffinity = nodeSelectorTerms && {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms },
    };
    const { spec } = place(template({ affinity: { nodeAffinity } }), { isProtected: false, barred });
    return spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
  };
  const notA = { key: 'metadata.name', operator: 'NotIn', values: ['a'] };

  it("narrows each of the user's terms, and leaves one that matches nothing", () => {
    const matchExpressions = [{ key: 'zone', operator: 'In', values: ['x'] }];
    expect(required([{ metadata: { name: 'a', uid: 'u' } }], [{ matchExpressions }, {}])).toEqual([
      { matchExpressions, matchFields: [notA] },
      {},
    ]);
  });

  it('names no node once it has the label, since Karpenter would buy none for the pod', () => {
    const key = 'holdfast.dev/node-uid';
    expect(required([{ metadata: { name: 'a', uid: 'u', labels: { [key]: 'u' } } }])).toEqual([
      { matchExpressions: [{ key, operator: 'NotIn', values: ['u'] }] },
    ]);
  });
});
