/** What two replicas of the real command export, log and announce. The tests go on from one another. */
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { EVENTS, NAMESPACES, PODS, RUNS } from '../../src/kube/resources.ts';
import { refuseIncidents } from '../operator/support.ts';
import { role, runningStatus, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { startOperatorProcess } from '../support/command.ts';
import { describeNeeding } from '../support/needs.ts';
import { actingAs, eventually, KARPENTER, openStage, startStageCluster } from '../support/stage.ts';
import { HAS_ALERTING, startAlerting } from './alerting.ts';
import { alerts, manual, panelQueries, samplesIn, sumIn } from './support.ts';

const FIRST = 'r-worker-0-0';
/** Prometheus adds these. */
const TARGET_LABELS = ['cluster', 'job', 'instance'];
/** Nothing here hangs and no node is bad, so these have no series. Their own tests check these labels. */
const UNSEEN = {
  holdfast_namespace_stalled_runs: ['namespace'],
  holdfast_namespace_silent_runs: ['namespace'],
  holdfast_node_hurt_jobs: ['node'],
  holdfast_node_excluding_runs: ['node'],
};

describeCluster('two replicas', () => {
  let cluster, stage, leader, follower;
  const cleanups = [];
  const later = (cleanup) => cleanups.unshift(cleanup);

  async function replica() {
    // A Lease that lapsed on a busy machine would swap the two.
    const flags = ['--http-port=0', '--lease-seconds=3600'];
    const { child, output, result } = await startOperatorProcess(cluster.kubeconfig, ...flags);
    const stop = (signal = 'SIGKILL') => child.kill(signal) && result;
    later(stop);
    const logged = (msg: string) =>
      output.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter((line) => line.msg === msg);
    const { port } = await eventually(() => logged('ready')[0].http);
    return {
      port,
      logged,
      stop,
      scrape: async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text(),
    };
  }
  const scrapeBoth = async () => (await leader.scrape()) + (await follower.scrape());
  const total = async (name: string, labels = {}) => sumIn(await scrapeBoth(), `holdfast_${name}`, labels);
  const reaches = (value: number, name: string, labels = {}) =>
    eventually(
      () => total(name, labels),
      (sum) => expect(sum, name).toBe(value),
    );
  const logged = (msg: string) => [...leader.logged(msg), ...follower.logged(msg)];
  const event = (reason: string) =>
    eventually(async () => {
      const fieldSelector = `involvedObject.kind=Run,reason=${reason}`;
      return (await listAll(stage.api, EVENTS, { namespace: stage.namespace, fieldSelector }))[0];
    });

  beforeAll(async () => {
    cluster = await startStageCluster();
    later(() => cluster.stop());
    stage = await openStage(cluster, later);
    leader = await replica();
    follower = await replica();
  });
  afterAll(async () => {
    for (const cleanup of cleanups) await cleanup();
  });

  it('say who leads and that the webhooks are reached, and start their counters at 0', async () => {
    expect(await total('leader')).toBe(1);
    await reaches(2, 'webhooks_reached');
    expect(await total('endings_total', { cause: 'NodeLost' })).toBe(0);
    expect(await total('recovery_seconds_count', { cause: 'NodeLost' })).toBe(0);
  });

  it('count a Run, a refused eviction, a disruption and its cost once', async () => {
    const resources = { requests: { cpu: '2' }, limits: { 'nvidia.com/gpu': '4' } };
    const containers = [{ name: 'main', image: 'example.com/work:1', resources }];
    await stage.submit({ roles: [{ name: 'worker', template: template({ containers }) }] });
    await reaches(1, 'waiting_runs', { reason: 'Scheduling' });
    await stage.bind(FIRST);
    await stage.report(FIRST, (pod) => runningStatus(pod, Date.now() - 3_600_000));
    await reaches(1, 'runs', { phase: 'Running' });

    const karpenter = await actingAs(cluster, KARPENTER, later);
    for (const _ of [1, 2]) await expect(stage.evict(FIRST, karpenter)).rejects.toMatchObject({ code: 429 });
    await reaches(4, 'webhook_duration_seconds_count', { hook: 'evictions' });
    expect(await total('evictions_refused_total', { actor: 'Karpenter' })).toBe(2);

    await stage.evict(FIRST, await actingAs(cluster, 'ops@example.com', later));
    await stage.exit(FIRST, 143);
    const { lost } = (await stage.incident(FIRST, { cause: 'Evicted' })).spec;
    const evicted = { cause: 'Evicted', category: 'Disruption' };
    await reaches(1, 'endings_total', evicted);
    expect(lost.seconds).toBeGreaterThanOrEqual(3600);
    expect(await total('lost_pod_seconds_total', evicted)).toBe(lost.seconds);
    expect(await total('lost_cpu_seconds_total', evicted)).toBe(2 * lost.seconds);
    expect(await total('lost_gpu_seconds_total', evicted)).toBe(4 * lost.seconds);
  });

  it('time the recovery until a replacement runs, past one that never did', async () => {
    await stage.bind('r-worker-0-1');
    await stage.report('r-worker-0-1', () => ({
      phase: 'Failed',
      reason: 'OutOfcpu',
      message: 'Pod was rejected',
    }));
    await stage.incident('r-worker-0-1', { cause: 'NodeRejected' });
    await stage.pod('r-worker-0-2');
    expect(await total('recovery_seconds_count')).toBe(0);
    await stage.start('r-worker-0-2');
    await reaches(1, 'recovery_seconds_count', { cause: 'Evicted' });
    await event('Started');
    await stage.exit('r-worker-0-2', 0);
    await reaches(1, 'runs_finished_total', { phase: 'Succeeded' });
    expect(await total('indexes_succeeded_total')).toBe(1);
    expect(await total('recovery_seconds_count')).toBe(1);
  });

  it('put Events where kubectl describe finds them', async () => {
    await Promise.all([event('PodDisrupted'), event('Succeeded')]);
    const { stdout } = await stage.kubectl(['describe', 'run', 'r']);
    expect(stdout).toMatch(/Normal +Started .* holdfast +Running, with 1 index to do/);
    expect(stdout).toMatch(/Warning +PodDisrupted .* Evicted: pod r-worker-0-0: .*ops@example.com/);
    expect(stdout).toMatch(/Normal +Succeeded .* Completed: /);
  });

  it("log each ending and refusal once, other controllers' pods included", async () => {
    const pod = await stage.job('plain');
    await stage.exit(pod, 3);
    await reaches(1, 'endings_total', { cause: 'Error' });
    const { namespace, node } = stage;
    const byOps = { actor: 'User', username: 'ops@example.com', chargedTo: 'disruptions' };
    await eventually(
      () => logged('pod ended'),
      (lines) =>
        expect(lines).toMatchObject([
          { level: 'info', run: `${namespace}/r`, namespace, pod: FIRST, node, cause: 'Evicted', ...byOps },
          { cause: 'NodeRejected' },
          { owner: 'Job/plain', namespace, pod, node, cause: 'Error', exitCode: 3 },
        ]),
    );
    expect(logged('refused an eviction')).toMatchObject([{ namespace, pod: FIRST, actor: 'Karpenter' }]);
  });

  it('tell an Incident that is refused from one whose namespace is going', async () => {
    const [full, going] = await Promise.all([openStage(cluster, later), openStage(cluster, later)]);
    await refuseIncidents(full);
    await full.submit({ retries: { failures: 0 } });
    await full.exit(FIRST, 1);
    await reaches(1, 'incident_save_failures_total', { reason: 'Refused' });

    await going.submit();
    await going.start(FIRST);
    await going.api.delete(NAMESPACES, { name: going.namespace });
    await going.api.delete(PODS, going.ref(FIRST), { gracePeriodSeconds: 0 });
    await eventually(() => total('incident_save_failures_total', { reason: 'NamespaceDeleted' }));
    expect(await total('incident_save_failures_total', { reason: 'Refused' })).toBe(1);
  });

  describeNeeding('Prometheus and Alertmanager', HAS_ALERTING, 'with the example for Slack', () => {
    it("tell each team's channel of its failed job, even one that is gone before a scrape", async () => {
      await stage.api.create(NAMESPACES, { metadata: { name: 'research' } });
      const research = { namespace: 'research', name: 'brief' };
      const spec = { roles: [role()], deadlines: { runSeconds: 1 }, ttlSecondsAfterFinished: 0 };
      await stage.api.create(RUNS, { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: research, spec });
      await eventually(async () => (await stage.api.get(RUNS, research)) === undefined);

      const slack = await startAlerting([leader.port, follower.port], onTestFinished);
      const failures = (channel: string) =>
        eventually(
          () => slack.posts.filter((post) => post.channel === channel && /JobFailed/.test(post.title)),
          (posts) => expect(posts).not.toEqual([]),
        );
      expect(await failures('research')).toEqual([
        {
          channel: 'research',
          title: 'HoldfastJobFailed in research',
          text: expect.stringMatching(
            /^1 job\(s\) in research failed .*\(DeadlineExceeded\)\.\nRun "holdfast status -n research"/,
          ),
        },
      ]);
      // The Run of the test before, whose namespace has no route.
      expect(await failures('platform')).toMatchObject([{ title: expect.stringMatching(/ in t-\w+$/) }]);
    });
  });

  it('export every metric and label that the alerts, the dashboard and the manual name, and no other', async () => {
    await stage.submit({ suspend: true }, 'paused');
    await reaches(1, 'waiting_runs', { reason: 'Suspended' });
    const text = await leader.scrape();
    const samples = samplesIn(text);
    // Without a Dispatcher, its metrics have no series.
    const declared = [...text.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
    const labelsOf = (name: string) =>
      name.startsWith('holdfast_dispatcher_')
        ? ['namespace', 'dispatcher']
        : (UNSEEN[name] ??
          samples.filter((sample) => sample.name === name).flatMap(({ labels }) => Object.keys(labels)));

    for (const query of [...alerts.map(({ expr }) => expr), ...panelQueries]) {
      const bare = query.replace(/".*?"/g, '');
      const names = bare.match(/\b\w+_\w+\b(?!\()/g);
      expect([...declared, ...samples.map(({ name }) => name)], query).toEqual(expect.arrayContaining(names));
      const labels = [...bare.matchAll(/(?:by|on) \((.*?)\)|\{(.*?)\}/g)].flatMap(([, grouped, matched]) =>
        (grouped ?? matched).match(/\w+/g),
      );
      expect([...TARGET_LABELS, ...names.flatMap(labelsOf)], query).toEqual(expect.arrayContaining(labels));
    }
    const own = declared.filter((name) => /^holdfast_(?!dispatcher_)/.test(name));
    expect(new Set(manual.match(/(?<=`)holdfast_(?!dispatcher_)\w+(?=`)/g))).toEqual(new Set(own));
    const named = samples.filter(({ labels }) => JSON.stringify(labels).includes(stage.namespace));
    expect(new Set(named.map(({ name }) => name))).toEqual(
      new Set(['holdfast_namespace_runs', 'holdfast_namespace_longest_wait_seconds']),
    );
    expect(text).not.toContain('paused');
  });

  it('count nothing again after a hand-over', async () => {
    await leader.stop('SIGTERM');
    const text = await eventually(follower.scrape, (text) =>
      expect(sumIn(text, 'holdfast_runs', { phase: 'Suspended' })).toBe(1),
    );
    expect(sumIn(text, 'holdfast_leader')).toBe(1);
    for (const name of ['runs_finished', 'indexes_succeeded', 'evictions_refused'])
      expect(sumIn(text, `holdfast_${name}_total`), name).toBe(0);
    for (const cause of ['Evicted', 'NodeRejected', 'Error'])
      expect(sumIn(text, 'holdfast_endings_total', { cause }), cause).toBe(0);
  });
});
