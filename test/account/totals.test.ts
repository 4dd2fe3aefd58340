/** The daily totals: counted once, in the right days, within bounds. */
import { describe, expect, it } from 'vitest';
import { bounded, DAY_LIMITS } from '../../src/engine/totals/bounds.ts';
import { coverageOf } from '../../src/engine/totals/coverage.ts';
import { DAY, emptyDay, encode, OTHER, readDay, writeDay } from '../../src/engine/totals/day.ts';
import { holdOn } from '../../src/engine/totals/holds.ts';
import { nextDay, SETTLE_TIME } from '../../src/engine/totals/next-day.ts';
import { loadOf, surplusNodes } from '../../src/engine/totals/surplus.ts';
import { Random } from '../simulation/random.ts';
import { busyDay, dayOf, entry, heading, HOUR, START, sumDays } from './days.ts';

const at = (hours: number) => START + hours * HOUR * 1000;
const rate = { seconds: 1, cpuSeconds: 4, gpuSeconds: 1 };
const span = (from: number, until?: number, fields = {}) => ({
  heading: heading(),
  rate,
  from,
  knownAt: from,
  end: until && { at: until, knownAt: until },
  ...fields,
});
const loss = (from: number, until: number, cause = 'Evicted') => {
  const { seconds, cpuSeconds, gpuSeconds } = entry((until - from) / 1000 / HOUR);
  const lost = { seconds, cpuSeconds, gpuSeconds };
  return { heading: heading({ kind: 'lostUpTo', cause }), lost, from, until, createdAt: until };
};
/** Through the stored form, as the operator does. */
function saved(day, now: number, { spans = [], losses = [], term = {} }) {
  const next = nextDay(day, { term: { from: START, labels: [], ...term }, spans, losses, now });
  const name = new Date(day.start).toISOString().slice(0, 10);
  return readDay({ metadata: { name }, spec: JSON.parse(JSON.stringify(writeDay(next))) });
}
const hoursIn = (...days) => {
  const { useful, lost } = sumDays(days, 'namespace').total;
  return [useful.seconds / HOUR, lost.seconds / HOUR];
};

describe('a day', () => {
  it('takes its own part of a pod that runs for days, and of its loss', () => {
    let days = [0, 1, 2].map((day) => emptyDay(START + day * DAY));
    days = days.map((day) => saved(day, at(50), { spans: [span(at(20))] }));
    expect(days.map((day) => hoursIn(day))).toEqual([
      [4, 0],
      [24, 0],
      [2, 0],
    ]);
    const ended = { spans: [span(at(20), at(51))], losses: [loss(at(22), at(51))] };
    days = days.map((day) => saved(day, at(52), ended));
    expect(days.map((day) => hoursIn(day))).toEqual([
      [2, 2],
      [0, 24],
      [0, 3],
    ]);
    expect(days.map(({ settled }) => settled.find(({ cause }) => cause).endings)).toEqual([0, 0, 1]);
  });

  it('takes back what it counted for a pod whose node had already died', () => {
    const day = saved(emptyDay(START), at(3), { spans: [span(at(1))] });
    const late = span(at(1), undefined, { end: { at: at(2), knownAt: at(4) } });
    expect(hoursIn(saved(day, at(5), { spans: [late] }))).toEqual([1, 0]);
  });

  it('follows a verdict that improves, until it has settled', () => {
    const causes = (day) => sumDays([day], 'cause').rows.map(({ key, lost }) => `${key} ${lost.seconds}`);
    const spans = [span(at(1), at(2))];
    let day = saved(emptyDay(START), at(2), { spans, losses: [loss(at(1), at(2), 'Error')] });
    expect(causes(day)).toEqual(['Error 3600']);
    const losses = [loss(at(1), at(2), 'SpotReclaimed')];
    for (const wait of [1000, SETTLE_TIME, 2 * SETTLE_TIME]) {
      day = saved(day, at(2) + wait, { spans, losses });
      expect(causes(day)).toEqual(['SpotReclaimed 3600']);
    }
    expect(causes(saved(day, at(9), {}))).toEqual(['SpotReclaimed 3600']);
  });

  it("leaves a Run's pods to the operator that runs them, and not to an observer", () => {
    const [ofRun, ofJob] = [span(at(0), undefined, { isOfRun: true }), span(at(0))];
    const day = saved(emptyDay(START), at(2), { spans: [ofRun, ofJob], term: { observeOnly: true } });
    expect(hoursIn(saved(day, at(3), { spans: [ofRun, ofJob] }))).toEqual([6, 0]);
  });

  it.each(Array.from({ length: 40 }, (_, seed) => seed))(
    'counts once, whoever saves and when: seed %i',
    (seed) => {
      const random = new Random(seed);
      const pods = Array.from({ length: 30 }, () => {
        const from = at(0) + random.between(0, 40 * HOUR) * 1000;
        const until = from + random.between(0, 20 * HOUR) * 1000;
        return {
          from,
          until,
          namespace: random.pick(['a', 'b']),
          isLost: random.chance(0.4),
          late: random.between(0, 600_000),
        };
      });
      const days = [0, 1, 2].map((day) => emptyDay(START + day * DAY));
      const save = (day: number, now: number, namespaces?: string[]) => {
        const own = pods.filter(({ namespace }) => namespaces?.includes(namespace) ?? true);
        const spans = own.map(({ from, until, namespace, late }) =>
          span(from, undefined, {
            heading: heading({ namespace }),
            knownAt: from + late,
            end: { at: until, knownAt: until + late },
          }),
        );
        const losses = own
          .filter(({ isLost, until }) => isLost && until <= now)
          .map(({ from, until, namespace }) => ({
            ...loss(from, until),
            heading: heading({ kind: 'lost', namespace }),
          }));
        days[day] = saved(days[day], now, {
          spans,
          losses,
          term: { namespaces, from: now - random.between(0, 9_000_000) },
        });
      };
      // Any day may miss a save, and the operators' clocks differ.
      for (let now = at(0); now < at(62); now += random.between(0, 4_000_000))
        save(random.between(0, 2), now + random.between(-5000, 5000), random.pick([undefined, ['a'], ['b']]));
      for (const day of [0, 1, 2]) save(day, at(70));
      const seconds = (isLost: boolean) =>
        pods.reduce((sum, pod) => sum + (pod.isLost === isLost ? (pod.until - pod.from) / 1000 : 0), 0);
      const { useful, lost } = sumDays(days, 'namespace').total;
      expect([useful.seconds, lost.seconds]).toEqual([seconds(false), seconds(true)]);
    },
  );

  it.each(['', '{"version":2,"words":[],"rows":[]}', '{"version":1,"words":[],"rows":[[0,"x"]]}'])(
    'is not read if it holds %j',
    (settled) => {
      const spec = { ...writeDay(emptyDay(START)), settled };
      expect(readDay({ metadata: { name: '2026-03-01' }, spec })).toBeUndefined();
    },
  );
});

describe('the bounds', () => {
  const totalOf = (entries) => sumDays([dayOf(entries)], 'namespace').total;
  const many = (count: number, fields) => Array.from({ length: count }, (_, i) => entry(1, fields(i)));
  const long = (i: number) => String(i).padStart(63, 'x');

  it('leave 200 busy teams whole', () => {
    const { settled } = busyDay(200, START);
    expect(bounded(settled)).toEqual(settled);
  });

  it.each([
    ['labels', many(12_000, (i) => ({ labels: `team=${long(i)},project=${long(i)}` }))],
    ['actors', many(12_000, (i) => ({ kind: 'held', actor: long(i) }))],
    ['pools', many(12_000, (i) => ({ pool: long(i) }))],
  ])("fold one namespace's endless %s, and take nothing from the others", (_, hostile) => {
    const honest = busyDay(50, START).settled;
    const entries = bounded([...honest, ...hostile]);
    expect(entries.length).toBeLessThanOrEqual(DAY_LIMITS.entries);
    expect(encode(entries).length).toBeLessThanOrEqual(DAY_LIMITS.bytes);
    expect(totalOf(entries)).toEqual(totalOf([...honest, ...hostile]));
    expect(entries.filter(({ namespace }) => namespace !== 'a')).toEqual(
      expect.arrayContaining(honest.slice(0, 50)),
    );
  });

  it('keep the largest of endless namespaces', () => {
    const all = [
      entry(9, { namespace: 'large' }),
      ...many(8000, (i) => ({ namespace: long(i), labels: `team=${i}` })),
    ];
    const entries = bounded(all);
    expect(encode(entries).length).toBeLessThanOrEqual(DAY_LIMITS.bytes);
    expect(totalOf(entries)).toEqual(totalOf(all));
    expect(entries.map(({ namespace }) => namespace)).toEqual(expect.arrayContaining(['large', OTHER]));
  });
});

describe('coverage', () => {
  const watched = (...terms) =>
    terms.reduce(
      (day, [from, until, term]) => saved(day, at(until), { term: { from: at(from), ...term } }),
      emptyDay(START),
    );
  const share = (day, namespace?: string) =>
    coverageOf([day], { from: at(0), until: at(20) }, namespace).share;

  it('leaves out an outage, but not a hand-over or the wait for the next save', () => {
    expect(share(watched([0, 5], [10, 20]))).toBe(0.75);
    expect(share(watched([0, 5], [5.01, 19.95]))).toBe(1);
    expect(share(watched([0, 5]))).toBe(0.25);
  });

  it('knows which namespaces were watched', () => {
    const day = watched([0, 20, { namespaces: ['a'] }]);
    expect([share(day, 'a'), share(day, 'b')]).toEqual([1, 0]);
    expect(coverageOf([day], { from: at(0), until: at(20) }).onlyNamespaces).toEqual(['a']);
  });

  it('stays small under an operator that keeps crashing', () => {
    const terms = Array.from({ length: 300 }, (_, i) => [i * 0.05, i * 0.05 + 0.001]);
    expect(watched(...terms).watches).toHaveLength(200);
  });
});

describe('held nodes', () => {
  const node = (name: string, annotations = {}, pool = 'p') => ({
    metadata: { name, annotations, labels: { 'karpenter.sh/nodepool': pool } },
    status: { allocatable: { cpu: '8', memory: '32Gi' } },
  });
  const pod = (requests = {}, metadata = {}, phase = 'Running') => ({
    metadata: { namespace: 'a', ...metadata },
    spec: { containers: [{ resources: { requests } }] },
    status: { phase },
  });
  const guarded = pod({}, { annotations: { 'holdfast.dev/added': 'karpenter.sh/do-not-disrupt=true' } });
  const times = { since: '2026-03-01T00:00:00Z', until: '2026-03-01T00:05:00Z' };
  const drifted = node('n', { 'holdfast.dev/avoid': JSON.stringify({ reason: 'Drifted', ...times }) });
  const restart = { namespace: 'a', run: 'r', uid: 'u', members: [], ...times };
  const restarting = node('n', { 'holdfast.dev/restarts': JSON.stringify([restart]) });
  const finished = pod(
    {},
    { ownerReferences: [{ kind: 'TFJob', name: 'j', controller: true }] },
    'Succeeded',
  );

  it.each([
    ['a protected pod on a node that nobody wants gone', { pods: [guarded] }, undefined],
    ['a refused eviction', { pods: [guarded], refused: 'Karpenter' }, 'EvictionRefused'],
    ['a drifted node', { pods: [guarded], node: drifted }, 'Drifted'],
    ['a node to spare', { pods: [guarded], isSurplus: true }, 'Underused'],
    ['such a node without protected pods', { pods: [pod()], isSurplus: true, node: drifted }, undefined],
    ['an empty node in a restart', { node: restarting }, 'KeptForRestart'],
    ['such a node that does other work', { node: restarting, pods: [pod()] }, undefined],
    [
      'finished pods',
      { node: node('n', { 'holdfast.dev/kept-for': 'a/TFJob/j' }), pods: [finished] },
      'KeptForFinishedPods',
    ],
  ])('judges %s', (_, input, cause) => {
    const hold = holdOn({ node: node('n'), pods: [], isSurplus: false, runOf: () => pod(), ...input });
    expect(hold?.cause).toBe(cause);
  });

  it.each([
    ['the emptier of two', [{ cpu: 1 }, { cpu: 2 }], ['0']],
    ['no lone node', [{ cpu: 1 }], []],
    ['none whose pods fit nowhere', [{ cpu: 3 }, { cpu: 6 }], []],
    ['none that is half used, if only in memory', [{ cpu: 1, memory: '16Gi' }, { cpu: 4 }], []],
    ['only as many as the room allows', [{ cpu: 3 }, { cpu: 3 }, { cpu: 3 }], ['0']],
  ])('could spare %s', (_, requests, spare) => {
    const nodes = [...requests.map((__, i) => node(String(i))), node('elsewhere', {}, 'q')];
    const loads = (name: string) => [loadOf(pod(requests[name] ?? { cpu: 1 }))];
    expect([...surplusNodes(nodes, loads)]).toEqual(spare);
  });
});
