/** Healing in `why` and on the page. */
import { describe, expect, it } from 'vitest';
import { lastWordsIn } from '../../src/cli/status/last-words.ts';
import { reportText } from '../../src/cli/why/print.ts';
import { parseTarget } from '../../src/verdict/target.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import { draw } from '../ui/support.ts';
import { exited, instant, jsonLines, pod, scan, stamp } from './support.ts';

const OURS = { 'holdfast.dev/run': 'r' };
const under = (kind: string) => [{ apiVersion: 'v1', kind, name: 'r', uid: 'u', controller: true }];

it.each([
  ["a Run's pod", { labels: OURS, ownerReferences: under('Run') }, 'retries.memory.max on its Run'],
  [
    "an adopted job's",
    { labels: OURS, ownerReferences: under('TFJob') },
    'holdfast.dev/max-memory on its TFJob',
  ],
  [
    'one that has the setting',
    { labels: OURS, annotations: { 'holdfast.dev/healing': 'max-memory' } },
    undefined,
  ],
  [
    "Kueue's",
    { labels: { ...OURS, 'kueue.x-k8s.io/podset': 'main' }, ownerReferences: under('Job') },
    'holdfast.dev/max-memory on its Job',
  ],
  ["another controller's", {}, undefined],
])('the remedy for too little memory, for %s', (_, metadata, setting) => {
  const { remedy } = verdictOf({
    pod: pod('Failed', [exited(137, 10, { reason: 'OOMKilled' })], { metadata }),
  });
  expect(/With (?:the annotation )?(.*), Holdfast/.exec(remedy)?.[1]).toBe(setting);
});

it("a Run's decisions are on its timeline", () => {
  const run = {
    apiVersion: 'holdfast.dev/v1',
    kind: 'Run',
    metadata: { name: 'r', namespace: 'ml', uid: 'u' },
    spec: { roles: [] },
    status: { recentHealing: [{ kind: 'LeftSpot', message: 'It left.', time: stamp(5) }] },
  };
  expect(draw([jsonLines(run)], 'run/r').picture).toMatchObject({
    endingGroups: [{ at: instant(5), title: 'LeftSpot', text: 'It left.', healing: true }],
    findings: [],
  });
});

const runWith = (status: object, ownerReferences?: object[]) => ({
  apiVersion: 'holdfast.dev/v1',
  kind: 'Run',
  metadata: { name: 'r', namespace: 'ml', uid: ownerReferences ? 'run-uid' : 'u', ownerReferences },
  spec: { roles: [] },
  status,
});
const told = (about: string, ...objects: object[]) =>
  reportText(scan([jsonLines(...objects)], about), { target: parseTarget(about) });

it.each(['Run', 'Job'])("failures on a node that a %s has excluded are not the program's", (kind) => {
  const failed = (name: string, nodeName: string) =>
    pod('Failed', [exited(1, 10)], {
      metadata: { name, uid: name, ownerReferences: under(kind) },
      spec: { nodeName },
    });
  const excludedNodes = [{ name: 'n1', reason: '3 pods failed there in a row.', until: stamp(99) }];
  const run = runWith({ excludedNodes }, kind === 'Job' ? under(kind) : undefined);
  const text = told(`${kind}/r`, run, failed('a', 'n1'), failed('b', 'n1'), failed('c', 'n2'));
  expect(text).toMatch(
    /Error \(Likely\), 2 pods[^]*keeps the job off node n1[^]*Error \(Likely\), c:[^]*logs/,
  );
});

it('a brief report tells of each kind of decision before it repeats one', () => {
  const decision = (kind: string, at: number) => ({ kind, message: `${kind} ${at}.`, time: stamp(at) });
  const repeated = ['Stalled', 'LeftSpot'].flatMap((kind) => [1, 2, 3, 4, 5].map((at) => decision(kind, at)));
  const run = runWith({ recentHealing: [...repeated, decision('NodeExcluded', 6)] });
  expect(told('Run/r', run)).toContain('NodeExcluded 6.');
});

const ended = (name: string, at: number, kind: string, exit: object = {}, nodeName = 'n2') =>
  pod('Failed', [exited('reason' in exit ? 137 : 1, at, exit)], {
    metadata: { name, uid: name, labels: OURS, ownerReferences: under(kind) },
    spec: { nodeName },
  });
const OOM = { reason: 'OOMKilled' };
const RAISED = { role: 'main', container: 'main', limit: '64Mi' };

it("a group's first cause is not a member that only says that it lost a peer", () => {
  const members = [
    ended('a', 10, 'PyTorchJob', { message: 'Connection closed by peer' }),
    ended('b', 10, 'PyTorchJob', { message: 'KeyError: 7' }),
  ];
  expect(told('PyTorchJob/r', ...members)).toContain('the first cause is Error, in b.');
});

describe.each(['Run', 'Job'])('the excused failures of a %s', (kind) => {
  const about = (status: object, ...pods: object[]) =>
    told(`${kind}/r`, runWith(status, kind === 'Job' ? under(kind) : undefined), ...pods);
  const counts = { failures: 2, excused: 1 };

  it.each([
    ['the status lists', { recentEndings: [{ pod: 'a', excused: true }] }, ended('a', 10, kind)],
    ['led to more memory', { raisedMemory: [RAISED] }, ended('a', 10, kind, OOM)],
    ['was on an excluded node', { excludedNodes: [{ name: 'n1' }] }, ended('a', 10, kind, {}, 'n1')],
  ])('are not its first cause: one that %s', (_, status, excused) => {
    expect(about({ ...counts, ...status }, excused, ended('b', 20, kind))).toContain(
      '2 pods ended badly. Holdfast excused 1 failure, and the first cause of the rest is Error, in b.',
    );
  });

  it('do not include one that the status lists as charged', () => {
    const status = { ...counts, excludedNodes: [{ name: 'n1' }], recentEndings: [{ pod: 'a' }] };
    expect(about(status, ended('a', 10, kind, {}, 'n1'))).toContain('the first cause is Error, in a.');
  });

  it('need no more memory than Holdfast gave', () => {
    const text = about({ failures: 1, excused: 1, raisedMemory: [RAISED] }, ended('a', 10, kind, OOM));
    expect(text).toContain('1 pod ended badly. Holdfast excused 1 failure.');
    expect(text).toMatch(/Remedy: +Holdfast has raised the memory\. Next time, give .*64Mi/);
  });

  it('are told apart from those for which the most memory was too little', () => {
    const recentEndings = [{ pod: 'a', excused: true }, { pod: 'b' }];
    const status = { ...counts, recentEndings, raisedMemory: [{ ...RAISED, tooLittle: true }] };
    const text = about(status, ended('a', 10, kind, OOM), ended('b', 20, kind, OOM));
    expect(text).toMatch(/in b\.[^]*Remedy: +Holdfast has raised the memory.*too little.*max-memory/);
    expect(text).not.toMatch(/Raise the container's|Give the container/);
  });
});

it('a Run that ran out of retries did not fail for a disruption, which spends none', () => {
  const evicted = pod('Failed', [exited(137, 5)], {
    metadata: { name: 'a', uid: 'a', ownerReferences: under('Run') },
    reason: 'Evicted',
    message: 'The node was low on resource: memory.',
  });
  const run = runWith({ failures: 1, reason: 'FailureLimitExceeded' });
  expect(told('Run/r', run, evicted, ended('b', 20, 'Run'))).toContain('the first cause is Error, in b.');
});

describe('the last words that run and status print', () => {
  const wordsOf = (status: object) => {
    const incident = (name: string, cause: string) => ({
      spec: {
        pod: name,
        cause,
        category: 'Application',
        owners: [{ uid: 'u' }],
        terminationMessage: `said ${name}`,
      },
    });
    const incidents: any[] = [incident('a', 'OutOfMemory'), incident('b', 'Error')];
    const run: any = runWith({ failures: 2, excused: 1, raisedMemory: [RAISED], ...status });
    return lastWordsIn(run, incidents).join();
  };

  it('leave out excused failures', () =>
    expect(wordsOf({ phase: 'Failed' })).toBe('The last words of b:\n  said b'));
  it('are none for a Run that succeeded', () => expect(wordsOf({ phase: 'Succeeded' })).toBe(''));
});

it('an Incident, which outlasts its Run, does not ask for a limit that Holdfast raises', () => {
  const metadata = { labels: OURS, annotations: { 'holdfast.dev/healing': 'max-memory' } };
  const containers = [{ name: 'main', resources: { limits: { memory: '32Mi' } } }];
  const killed = pod('Failed', [exited(137, 10, OOM)], { metadata, spec: { containers } });
  expect(verdictOf({ pod: killed }).remedy).toMatch(/^Holdfast raises the container's memory limit/);
});

describe("a sweep's remedies name flags", () => {
  const swept = (annotations = {}) =>
    pod('Failed', [exited(137, 10, OOM)], {
      metadata: {
        labels: OURS,
        annotations: { 'holdfast.dev/input': 'a.tif', ...annotations },
        ownerReferences: under('Run'),
      },
      spec: { containers: [{ name: 'main', resources: { limits: { memory: '32Mi' } } }] },
    });

  it.each([
    [
      'OutOfMemory',
      {},
      /^Raise the container's memory limit with holdfast retry --memory,.* With --max-memory, /,
    ],
    ['OutOfMemory', { 'holdfast.dev/healing': 'max-memory' }, /by itself, up to --max-memory\./],
    ['Stalled', {}, /raise --stall-seconds or --startup-seconds,/],
    ['SpotReclaimed', {}, /With --leave-spot-after, /],
  ] as const)('for %s, with %j', (cause, annotations, remedy) => {
    const judgement = { cause, summary: '', confidence: 'Certain', facts: [] } as const;
    expect(verdictOf({ pod: swept(annotations) }, judgement).remedy).toMatch(remedy);
  });

  it.each([
    [false, /Remedy: +Holdfast has raised the memory\. Next time, pass --memory 64Mi,/],
    [true, /Remedy: +Holdfast has raised the memory\. 64Mi was too little.* --max-memory\.$/m],
  ])('after a raise, with tooLittle %s', (tooLittle, remedy) => {
    const raisedMemory = [{ ...RAISED, request: '64Mi', tooLittle }];
    expect(told('Run/r', runWith({ failures: 1, excused: 1, raisedMemory }), swept())).toMatch(remedy);
  });
});

it("the remedy for an adopted job's stall names annotations", () => {
  const stalled = pod('Failed', [exited(143, 10)], {
    metadata: { labels: OURS, ownerReferences: under('Job') },
  });
  expect(
    verdictOf({ pod: stalled, run: { mainContainers: ['main'], acceptExitZeroOnStop: false, stalled: true } })
      .remedy,
  ).toContain('raise holdfast.dev/stall-seconds or holdfast.dev/startup-seconds');
});
