import { describe, expect, it } from 'vitest';
import { parseRunSpec } from '../../src/api/run.ts';
import { charge } from '../../src/engine/run/budget.ts';
import { FIRST_ATTEMPT } from '../../src/engine/run/ledger.ts';
import { chooseGangScheduler } from '../../src/engine/run/pod-group.ts';
import { JOB_SET_FORMAT } from '../../src/formats/jobset/format.ts';
import { handOver } from '../../src/formats/opt-in.ts';
import { jobSet, load, podOf, replicatedJob as entry, specOf, template } from './support.ts';

const key = (name: string) => `jobset.sigs.k8s.io/${name}`;
const UNSET = { backoffLimit: undefined };
const after = (name: string, status: string) => ({ dependsOn: [{ name, status }] });
const policy = (maxRestarts: number, ...rules: object[]) => ({ failurePolicy: { maxRestarts, rules } });
const onCodes = (action: string, operator: string, ...values: number[]) => ({
  podFailurePolicy: { rules: [{ action, onExitCodes: { operator, values } }] },
});
const trainer = (pods: number) => {
  const { template: job, ...rest } = entry('node', pods, UNSET);
  const metadata = { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': 'trainer' } };
  return { ...rest, template: { ...job, metadata } };
};

describe('pods', () => {
  const set = jobSet([
    entry('a', 2, {}, { replicas: 2, groupName: 'g' }),
    entry('b', 1, {}, { replicas: 3 }),
    entry('c', 3, {}, { replicas: 40, groupName: 'g' }),
  ]);

  it('are counted in their entry, their group and the whole set', () => {
    const { metadata, spec } = podOf(set, 'c', 3 * 39 + 2);
    expect([metadata.name, spec.hostname, spec.subdomain]).toEqual(['s-c-39-2-0', 's-c-39-2', 's']);
    expect(metadata.labels).toMatchObject({
      [key('job-index')]: '39',
      [key('job-group-index')]: '41',
      [key('job-global-index')]: '44',
      [key('group-replicas')]: '42',
      [key('global-replicas')]: '45',
      'batch.kubernetes.io/job-completion-index': '2',
      'job-name': 's-c-39',
    });
  });

  it("take the Run's name under generateName", () => {
    const named = jobSet([entry('a')], { coordinator: { replicatedJob: 'a' } });
    const run = { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: { name: 's-x' } };
    const pod = podOf({ ...run, spec: specOf({ ...named, metadata: { generateName: 's-' } }) }, 'a', 0);
    expect(pod.metadata.labels).toMatchObject({
      [key('jobset-name')]: 's-x',
      [key('coordinator')]: 's-x-a-0-0.s-x',
    });
  });

  it("use another's Service only when adopted", () => {
    const shared: any = jobSet([entry('a', 2)], { network: { subdomain: 'all' } });
    const subdomainOf = (adopting?) =>
      (JOB_SET_FORMAT.translate(shared, adopting) as any).run.spec.roles[0].template.spec.subdomain;
    expect([subdomainOf(), subdomainOf({ run: 's' }), podOf(shared, 'a', 0).spec.subdomain]).toEqual([
      undefined,
      'all',
      'all',
    ]);
  });

  it('have no DNS names without enableDNSHostnames, and no index unless Indexed', () => {
    const plain = jobSet([entry('a', 2, { completionMode: 'NonIndexed' })], {
      network: { enableDNSHostnames: false },
    });
    const { metadata, spec } = podOf(plain, 'a', 1);
    expect([spec.hostname, spec.subdomain, specOf(plain).service]).toEqual(['', undefined, 'None']);
    expect(metadata.labels).not.toHaveProperty(['batch.kubernetes.io/job-completion-index']);
  });

  it("keep their own scheduler when adopted, even where Volcano's is installed", () => {
    const { run }: any = JOB_SET_FORMAT.translate(set as any, { run: 's' });
    expect(chooseGangScheduler(run, [{ kind: 'Volcano', name: 'volcano' }])).toBeUndefined();
  });
});

it.each([
  ['backoffLimit 0', [entry('a', 2)], {}, 'Group'],
  ['maxRestarts', [entry('a', 2, UNSET)], policy(1), 'Group'],
  ["Trainer's several nodes", [trainer(2)], {}, 'Group'],
  ["Trainer's one node", [trainer(1)], {}, undefined],
  ['pods that are retried', [entry('a', 2, UNSET)], {}, undefined],
  ['more completions than pods at once', [entry('a', 2, { completions: 9 })], {}, undefined],
  ['a limit for each index', [entry('a', 2, { ...UNSET, backoffLimitPerIndex: 0 })], {}, undefined],
])('the scope of a JobSet with %s', (_, entries, spec, scope) =>
  expect(specOf(jobSet(entries, spec)).restartScope).toBe(scope),
);

describe('the endings that a JobSet survives', () => {
  /** Up to 200, by the engine's own rules. */
  function survived(set: object, role: string, ending: number | string) {
    const { spec }: any = parseRunSpec(specOf(set));
    const [cause, code] = typeof ending === 'number' ? ['Error', ending] : [ending, 137];
    const loss: any = {
      role,
      index: 0,
      pod: 'p',
      cause,
      summary: '',
      exitCodes: { main: code },
      ranSeconds: 99,
    };
    let attempts = FIRST_ATTEMPT;
    for (let count = 0; count < 200; count++) {
      const charged = charge(spec.retries, attempts, loss, 0);
      if (charged.givesUp) return count;
      attempts = charged.attempts;
    }
    return Infinity;
  }
  const two = [entry('a'), entry('b')];
  const failA = policy(3, { action: 'FailJobSet', targetReplicatedJobs: ['a'] });
  const byPodRule = (action: string, rest = {}) => ({
    action,
    onJobFailureReasons: ['PodFailurePolicy'],
    ...rest,
  });
  const free = 'RestartJobSetAndIgnoreMaxRestarts';
  const userErrors = [entry('a', 1, onCodes('FailJob', 'NotIn', 42, 137))];
  const byPattern = policy(2, byPodRule(free, { onJobFailureMessagePatterns: ['exit code 14\\d'] }));
  const onDisruption = {
    podFailurePolicy: { rules: [{ action: 'FailJob', onPodConditions: [{ type: 'DisruptionTarget' }] }] },
  };
  const deadline = policy(3, { action: 'FailJobSet', onJobFailureReasons: ['DeadlineExceeded'] });

  it.each([
    [two, {}, 'a', 1, 0],
    [two, {}, 'a', 'Evicted', 100],
    [two, policy(3), 'b', 1, 3],
    [two, failA, 'a', 1, 0],
    [two, failA, 'a', 'NodeLost', 100],
    [two, failA, 'b', 1, 3],
    [two, policy(0, { action: free, targetReplicatedJobs: ['a'] }), 'a', 1, Infinity],
    [two, policy(0, { action: free, targetReplicatedJobs: ['a'] }), 'b', 1, 0],
    [[entry('a', 1, UNSET), entry('b')], {}, 'a', 1, 6],
    [[entry('a', 1, UNSET), entry('b')], {}, 'b', 1, 0],
    [[entry('a', 1, { backoffLimit: 2 })], policy(1), 'a', 1, 5],
    [[entry('a', 1, { backoffLimit: 2 }), entry('b', 1, { backoffLimit: 4 })], {}, 'a', 1, 2],
    [userErrors, policy(5, byPodRule('FailJobSet')), 'a', 1, 0],
    [userErrors, policy(5, byPodRule('FailJobSet')), 'a', 42, 5],
    [
      [entry('a', 1, onCodes('FailJob', 'In', 7))],
      policy(2, byPodRule('RestartJobSet'), { action: 'FailJobSet' }),
      'a',
      7,
      2,
    ],
    [[entry('a', 1, onCodes('Ignore', 'In', 7))], {}, 'a', 7, Infinity],
    [[entry('a', 1, onCodes('FailJob', 'In', 1, 143))], byPattern, 'a', 143, Infinity],
    [[entry('a', 1, onCodes('FailJob', 'In', 1, 143))], byPattern, 'a', 1, 2],
    [[entry('a', 1, onDisruption)], policy(0), 'a', 'Evicted', 100],
    [[entry('a', 1, onDisruption)], policy(9, byPodRule('FailJobSet')), 'a', 'Evicted', 0],
    [[entry('a', 1, { activeDeadlineSeconds: 9 }), entry('b')], deadline, 'a', 'DeadlineExceeded', 0],
    [[entry('a', 1, { backoffLimit: 2 ** 31 - 1 })], policy(3), 'a', 1, Infinity],
  ])('row %#', (entries, spec, role, ending, count) =>
    expect(survived(jobSet(entries, spec), role, ending)).toBe(count),
  );
});

describe('success and order', () => {
  const entries = [entry('a'), entry('b', 2, {}, { replicas: 2 })];
  it.each([
    [{ operator: 'All' }, [undefined, undefined], undefined],
    [{ operator: 'All', targetReplicatedJobs: ['b'] }, [undefined, 'Decide'], undefined],
    [
      { operator: 'Any' },
      [undefined, undefined],
      [
        { role: 'a', count: 1 },
        { role: 'b', indexes: '0-1' },
        { role: 'b', indexes: '2-3' },
      ],
    ],
  ])('%j', (successPolicy, purposes, succeedWhen) => {
    const { roles, completion } = specOf(jobSet(entries, { successPolicy }));
    expect([roles.map(({ purpose }) => purpose), completion?.succeedWhen]).toEqual([purposes, succeedWhen]);
  });

  it("the only Job's own successPolicy ends the set", () => {
    const set = jobSet([entry('a', 4, { successPolicy: { rules: [{ succeededIndexes: '0' }] } })]);
    expect(specOf(set).completion.succeedWhen).toEqual([{ role: 'a', indexes: '0-0' }]);
  });

  it('Ready needs only the pods that run at once', () => {
    const set = jobSet([entry('a', 2, { completions: 9 }), entry('b')], {
      startupPolicy: { startupPolicyOrder: 'InOrder' },
    });
    expect(specOf(set).roles[1].after).toEqual([{ role: 'a', state: 'Ready', count: 2 }]);
  });
});

const tpu = template({
  containers: [{ name: 'main', image: 'x', resources: { limits: { 'google.com/tpu': 4 } } }],
});

it.each([
  [[entry('a', 2, { template: tpu })], {}, 'asks for TPUs'],
  [[entry('a'), entry('b', 2, { backoffLimit: 9 })], {}, 'backoffLimit: is not honoured'],
  [[entry('a', 2, onCodes('Ignore', 'In', 7))], {}, 'podFailurePolicy: is not honoured'],
  [[entry('a', 2, { completions: 9 }), entry('b', 2)], {}, '[1].template.spec.backoffLimit: is not honoured'],
  [[entry('a', 2, { completions: 9 })], policy(1), 'spec.failurePolicy: is not honoured'],
  [[entry('a', 2, { completions: 9 }, { replicas: 2 })], {}, 'parallelism: is not honoured'],
  [[entry('a', 2, { completionMode: 'NonIndexed', completions: undefined })], {}, 'work queue'],
  [
    [entry('a'), entry('b', 2, { successPolicy: { rules: [{ succeededCount: 1 }] } })],
    {},
    'successPolicy: is not',
  ],
  [[entry('a', 1, { activeDeadlineSeconds: 9 })], policy(1), "each pod's start"],
  [[entry('a')], { network: { publishNotReadyAddresses: false } }, 'publishNotReadyAddresses'],
  [[entry('a')], { failurePolicy: { restartStrategy: 'InPlaceRestart' } }, 'restartStrategy'],
  [[entry('a')], policy(1, { action: 'RestartJob' }), 'not one Job'],
])('a difference is a warning, and keeps the label from taking the JobSet: %#', (entries, spec, words) => {
  const set: any = jobSet(entries, spec);
  expect(load(set).warnings).toEqual([expect.stringContaining(words)]);
  expect(handOver(JOB_SET_FORMAT, set, false)).toEqual({
    to: 'Owner',
    reasons: [expect.stringContaining(words)],
  });
});

it('the label takes a plain JobSet, and leaves one with a newer field or for MultiKueue', () => {
  const to = (set: any, multiKueue = false) => handOver(JOB_SET_FORMAT, set, multiKueue)?.to;
  const entries = [entry('fetch', 1, { backoffLimit: 3 }), entry('a', 2, {}, after('fetch', 'Complete'))];
  const queued = jobSet(entries, {}, { labels: { 'kueue.x-k8s.io/queue-name': 'q' } });
  expect([to(queued), to(queued, true), to(jobSet(entries, { gangPolicy: {} }))]).toEqual([
    'Holdfast',
    'Owner',
    'Owner',
  ]);
});

it.each([
  [[], {}, 'spec.replicatedJobs'],
  [
    [entry('a')],
    policy(1, { name: 'my-rule', action: 'FailJobSet' }),
    'rules[0].name: must start with a letter',
  ],
  [[entry('a'), entry('a')], {}, 'replicatedJobs[1].name: role names must be unique'],
  [[entry('a', 1, {}, after('b', 'Ready')), entry('b')], {}, 'dependsOn[0].name: must name an earlier'],
  [[entry('a'.repeat(61))], {}, 'over 63 characters'],
  [
    [entry('a', 1, { template: template({ restartPolicy: 'Always' }) })],
    {},
    'template.spec.template.spec.restartPolicy',
  ],
  [[entry('a')], { coordinator: { replicatedJob: 'a', podIndex: 1 } }, 'podIndex: must be below'],
  [
    [entry('a')],
    { successPolicy: { operator: 'All', targetReplicatedJobs: ['b'] } },
    'must name a replicated job',
  ],
  [
    [entry('a')],
    policy(1, { action: 'FailJobSet', onJobFailureMessagePatterns: ['('] }),
    'valid regular expression',
  ],
  [[entry('a')], { failurePolicy: { maxRestart: 1 } }, 'Did you mean maxRestarts?'],
  [[entry('a', 9, {}, { replicas: 2e9 })], {}, 'replicatedJobs[0].replicas'],
])('refuses, with the cause: %#', (entries, spec, cause) =>
  expect(() => load(jobSet(entries, spec))).toThrow(cause),
);
