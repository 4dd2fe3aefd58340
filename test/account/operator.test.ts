/** The account of time through the running operator: in statuses, Incidents, metrics and the commands. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { DAY, dateOf, emptyDay, writeDay } from '../../src/engine/totals/day.ts';
import { ConnectionError } from '../../src/kube/errors.ts';
import { DAILY_TOTALS, namespaced, NAMESPACES, NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { readTotals } from '../../src/operator/totals/read.ts';
import { systemClock } from '../../src/util/clock.ts';
import { parseTime } from '../../src/util/time.ts';
import { restartedStatus, role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import {
  actingAs,
  defineKind,
  ownedBy,
  eventually,
  KARPENTER,
  overriding,
  startStageCluster,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { sumDays } from './days.ts';
import { gpuPod, gpuRole, openAccount } from './support.ts';

const SPOT = { 'karpenter.sh/capacity-type': 'spot', 'karpenter.sh/nodepool': 'gpu' };
const ANY = { cause: expect.any(String) };
const SAVED = { progress: { checkpointPattern: '^saved' } };
const member = (index: number, attempt = 0) => `r-worker-${index}-${attempt}`;
const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const lostIn = (incidents, unit = 'seconds') =>
  sum(incidents.map(({ spec }) => spec.lost[unit] + (spec.alsoLost?.[unit] ?? 0)));

describeCluster('the account', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());

  it.concurrent("puts a group's whole loss under the reclaim of one member's node", async (t) => {
    const { stage, hasRun, metric, printed } = await openAccount(cluster, t.onTestFinished);
    const spot = `${stage.namespace}-spot`;
    await stage.addNode(spot, { labels: SPOT });
    await stage.submit({ restartScope: 'Group', roles: [gpuRole(4)] });
    for (const index of [0, 1, 2, 3]) await hasRun(member(index), 1000, index === 0 ? spot : stage.node);
    // One has finished, and will have to run again.
    await stage.exit(member(3), 0);
    await stage.released(member(3));
    const taints = [{ key: 'aws-node-termination-handler/spot-itn', effect: 'NoSchedule' }];
    await stage.api.patch(NODES, { name: spot }, { spec: { taints } }, { type: 'merge' });
    for (const index of [0, 1, 2]) {
      await stage.stopping(member(index));
      await stage.exit(member(index), 143);
    }
    const status = await stage.status({ disruptionsByCause: { SpotReclaimed: 1 } });
    expect(status.lostSeconds).toBeGreaterThanOrEqual(4000);
    await eventually(
      () => metric('lost_gpu_seconds_total', 'SpotReclaimed'),
      (lost) => expect(lost).toBe(8 * status.lostSeconds),
    );
    expect(await metric('lost_gpu_seconds_total', 'OwnerStopped')).toBe(0);
    expect(await metric('endings_total', 'OwnerStopped')).toBe(2);
    const firstCause = { pod: member(0), cause: 'SpotReclaimed' };
    for (const index of [0, 1, 2]) await stage.incident(member(index), { firstCause });
    expect(lostIn(await stage.incidents())).toBe(status.lostSeconds);
    const [, told] = /Time lost +(up to \w+) of pod time/.exec(await printed('status', 'r'));
    expect(await printed('why', 'run/r')).toContain(`It lost ${told} of pod time`);
  });

  it.concurrent('loses nothing of a job that saves on SIGTERM, though its log goes with it', async (t) => {
    const { stage, hasRun, log, printed } = await openAccount(cluster, t.onTestFinished);
    await stage.submit({ ...SAVED, roles: [gpuRole(1)] });
    log(member(0)).write('saved step 10', Date.now() - 50_000);
    await hasRun(member(0), 99);
    await stage.evict(member(0));
    await eventually(() => log(member(0)).followers);
    log(member(0)).write('saved step 20', Date.now() + 60_000);
    log(member(0)).isRemoved = true;
    await stage.exit(member(0), 0);
    const status = await stage.status({ disruptions: 1, lostSeconds: 0 });
    expect(status.usefulSeconds).toBeGreaterThanOrEqual(99);
    await stage.incident(member(0), { lost: { gpuSeconds: 0 }, checkpoint: { time: expect.any(String) } });
    expect(await printed('status', 'r')).toMatch(/Time lost +0s of pod time\n +Goodput +100%/);
  });

  it.concurrent(
    "counts from the last checkpoint, by a namespace's annotation, when a node vanishes",
    async (t) => {
      const { stage, hasRun, log, printed } = await openAccount(cluster, t.onTestFinished);
      await stage.kubectl([
        'annotate',
        'namespace',
        stage.namespace,
        'holdfast.dev/checkpoint-pattern=^saved',
      ]);
      await stage.submit({ roles: [gpuRole(1)] });
      const savedAt = Date.now() - 300_000;
      log(member(0)).write('saved step 10', savedAt);
      for (let step = 11; step < 500; step++) log(member(0)).write(`step ${step}, not saved`);
      await hasRun(member(0), 3600);
      await eventually(() => log(member(0)).reads >= 4);
      log(member(0)).isRemoved = true;
      await stage.api.delete(NODES, { name: stage.node });
      const { spec } = await stage.incident(member(0), { cause: 'NodeLost' });
      expect(spec.lost.seconds).toBe(parseTime(spec.endedAt) / 1000 - Math.floor(savedAt / 1000));
      await stage.status({ lostSeconds: spec.lost.seconds });
      expect(await printed('why', `pod/${member(0)}`)).toMatch(
        /Lost: +\d+m\w* of work, since the checkpoint at/,
      );
    },
  );

  it.concurrent(
    "keeps a whole group's work when one member saves after the others have stopped",
    async (t) => {
      const { stage, hasRun, log, metric } = await openAccount(cluster, t.onTestFinished);
      await stage.submit({ ...SAVED, restartScope: 'Group', roles: [gpuRole(3)] });
      for (const index of [0, 1, 2]) await hasRun(member(index), 1000);
      await stage.evict(member(2));
      for (const index of [2, 1]) {
        await stage.stopping(member(index));
        await stage.exit(member(index), 143);
        expect((await stage.incident(member(index), ANY)).spec.lost.seconds).toBeGreaterThanOrEqual(1000);
      }
      log(member(0)).write('saved step 20', Date.now() + 60_000);
      await stage.exit(member(0), 0);
      expect((await stage.status({ disruptions: 1, lostSeconds: 0 })).maybeSavedSeconds).toBeUndefined();
      for (const index of [0, 1, 2]) await stage.incident(member(index), { lost: { seconds: 0 } });
      expect(await metric('lost_pod_seconds_total', 'Evicted')).toBe(0);
    },
  );

  it.concurrent('says "up to" if the last lines cannot be read', async (t) => {
    const { stage, hasRun, log, printed } = await openAccount(cluster, t.onTestFinished);
    await stage.submit({ ...SAVED, roles: [gpuRole(1)] });
    log(member(0)).isRemoved = true;
    await hasRun(member(0), 600);
    await stage.exit(member(0), 1);
    expect((await stage.incident(member(0), { cause: 'Error' })).spec.checkpoint).toBeUndefined();
    expect(await printed('status', 'r')).toMatch(/Time lost +up to 1\dm/);
  });

  it.concurrent(
    "puts the loss of another controller's group under its first cause, in the metrics too",
    async (t) => {
      const kind = await defineKind(cluster, 'kubeflow.org/v1', 'PyTorchJob');
      const { stage, hasRun, metric, operator, reported } = await openAccount(cluster, t.onTestFinished);
      const job = await stage.api.create(kind, {
        apiVersion: kind.apiVersion,
        kind: kind.kind,
        metadata: stage.ref('train'),
      });
      for (const name of ['master', 'worker']) {
        const metadata = { ...stage.ref(name), ...ownedBy(job) };
        await stage.api.create(PODS, { metadata, spec: { ...gpuPod, restartPolicy: 'Never' } });
        await hasRun(name, 1000);
      }
      await stage.evict('worker');
      await stage.exit('master', 1);
      await stage.exit('worker', 143);
      await Promise.all([
        stage.incident('master', { cause: 'Error' }),
        stage.incident('worker', { cause: 'Evicted' }),
      ]);
      const seconds = lostIn(await stage.incidents());
      await reported(
        ({ rows }) => expect(rows[0]).toMatchObject({ key: 'Evicted', lost: { seconds } }),
        '--by=cause',
      );
      // The metrics wait for late verdicts, unless the operator stops.
      await operator.stop();
      expect(await metric('lost_pod_seconds_total', 'Evicted')).toBe(seconds);
    },
  );

  const ENDS = {
    failure: (stage) => stage.exit(member(1), 1),
    deadline: (stage) => stage.edit({ deadlines: { runSeconds: 1 } }),
    deletion: (stage) => stage.api.delete(RUNS, stage.ref('r')),
  };
  it.concurrent.for(Object.keys(ENDS))(
    "gives an end and a loss to a pod stopped by its Run's %s",
    async (end, t) => {
      const { stage, hasRun } = await openAccount(cluster, t.onTestFinished);
      await stage.submit({ retries: { failures: 0 }, roles: [gpuRole(2)] });
      for (const index of [0, 1]) await hasRun(member(index), 600);
      await stage.status({ running: 2 });
      await ENDS[end](stage);
      const { spec } = await stage.incident(member(0), ANY);
      expect(spec.lost?.seconds).toBeGreaterThanOrEqual(600);
      expect(parseTime(spec.endedAt) - parseTime(spec.startedAt)).toBe(spec.lost.seconds * 1000);
      if (end === 'deletion') return;
      await stage.incident(member(1), ANY);
      expect((await stage.status({ phase: 'Failed' })).lostSeconds).toBe(lostIn(await stage.incidents()));
    },
  );

  const seconds = (pod) => {
    const { startedAt, finishedAt } = pod.status.containerStatuses[0].state.terminated;
    return (parseTime(finishedAt) - parseTime(startedAt)) / 1000;
  };

  it.concurrent(
    "reports another controller's pods by team, over days, after their namespace has gone",
    async (t) => {
      const { stage, hasRun, reported, printed } = await openAccount(cluster, t.onTestFinished, {
        labels: { team: 'shared' },
      });
      const spot = `${stage.namespace}-spot`;
      await stage.addNode(spot, { labels: SPOT });
      const lostPod = await stage.job('lost', { metadata: { labels: { team: 'vision' } }, podSpec: gpuPod });
      const donePod = await stage.job('done', { podSpec: gpuPod });
      for (const pod of [lostPod, donePod]) await hasRun(pod, 2 * 86_400, spot);
      await reported((report) => expect(report.total.useful.seconds).toBeGreaterThanOrEqual(4 * 86_400));
      await stage.evict(lostPod);
      await stage.exit(lostPod, 143);
      await stage.exit(donePod, 0);
      const useful = seconds(await stage.pod(donePod));
      const { lost } = (await stage.incident(lostPod, { cause: 'Evicted' })).spec;
      await stage.api.delete(NAMESPACES, { name: stage.namespace });

      const rows = [
        { key: 'vision', useful: { seconds: 0 }, lost },
        { key: 'shared', useful: { seconds: useful, gpuSeconds: 8 * useful }, lost: { seconds: 0 } },
      ];
      const { notes } = await reported(
        (report) => expect(report.rows).toMatchObject(rows),
        '--by=label:team',
      );
      expect(notes).toEqual([expect.stringContaining('only partly covered')]);
      const prices = 'pool,capacity,cpuHour,gpuHour\ngpu,spot,0,1\n';
      const { stdout } = await stage.holdfast(['report', '--by=cause', '--prices=-', '-o', 'csv'], {
        input: prices,
      });
      expect(stdout).toMatch(
        new RegExp(`^Evicted,0,0,0,${lost.seconds},.*,0.00,${(lost.gpuSeconds / 3600).toFixed(2)},`, 'm'),
      );
      expect(await printed('report', '--by=capacity')).toMatch(/^spot +48h +≤48h +≥(49.9|50)%/m);
    },
  );

  it.concurrent(
    'counts each second once through a lost answer, an observer, a crash and a hand-over',
    async (t) => {
      const { stage, hasRun, reported, operator, startOperator } = await openAccount(
        cluster,
        t.onTestFinished,
      );
      await stage.submit({ roles: [gpuRole(3)] });
      const jobPod = await stage.job('other');
      const pods = [member(0), member(1), member(2), jobPod];
      for (const pod of pods) await hasRun(pod, 1000);
      await reported((report) => expect(report.total.useful.seconds).toBeGreaterThanOrEqual(4000));
      await operator.kill();
      // Pods' times have whole seconds, and none is to lie before the last save.
      const killedAt = Date.now();
      await eventually(() => Date.now() > killedAt + 1000);

      // While nobody leads, one succeeds and another starts.
      await stage.exit(member(0), 0);
      pods.push(await stage.job('unseen'));
      await hasRun(pods[4], 0);
      let unanswered = 0;
      const losingAnswers = (api) =>
        overriding(api, {
          async patch(resource, ...rest) {
            const saved = await api.patch(resource, ...rest);
            if (resource !== DAILY_TOTALS) return saved;
            unanswered++;
            throw new ConnectionError('no answer');
          },
        });
      const observer = await startOperator({ observeOnly: true, wrap: losingAnswers });
      await eventually(() => unanswered > 0);
      await stage.exit(pods[4], 0);
      const before = unanswered;
      await eventually(() => unanswered > before + 1);
      const second = await startOperator();
      await stage.exit(member(1), 1);
      const { lost } = (await stage.incident(member(1), { cause: 'Error' })).spec;
      await second.stop();
      await startOperator();
      await observer.stop();
      const stoppedAt = Date.now();
      await eventually(() => Date.now() > stoppedAt + 1000);
      for (const pod of [member(2), jobPod]) await stage.exit(pod, 0);

      const ran = sum(await Promise.all(pods.map(async (pod) => seconds(await stage.pod(pod)))));
      await reported((report) =>
        expect(report.total).toMatchObject({ useful: { seconds: ran - lost.seconds }, lost }),
      );
    },
  );

  it.concurrent("stops counting another controller's pod that lingers on a dead node", async (t) => {
    const { stage, hasRun, reported } = await openAccount(cluster, t.onTestFinished);
    const pod = await stage.job('cut-off', { podSpec: { terminationGracePeriodSeconds: 1 } });
    await hasRun(pod, 500);
    await stage.setNode('Unknown');
    await stage.api.delete(PODS, stage.ref(pod));
    const { lost } = (await stage.incident(pod, { cause: 'NodeLost' })).spec;
    await reported(({ total }) => expect(total).toMatchObject({ useful: { seconds: 0 }, lost }));
  });

  it.concurrent('counts as lost a success that its job forgets and runs again', async (t) => {
    const kind = await defineKind(cluster, 'batch.volcano.sh/v1alpha1', 'Job');
    const { stage, hasRun, reported } = await openAccount(cluster, t.onTestFinished);
    const job = await stage.api.create(kind, {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: stage.ref('render'),
    });
    const pod = {
      metadata: { ...stage.ref('task'), ...ownedBy(job) },
      spec: { ...gpuPod, restartPolicy: 'Never' },
    };
    await stage.api.create(PODS, pod);
    await hasRun('task', 500);
    await stage.exit('task', 0);
    const lost = { seconds: seconds(await stage.pod('task')) };
    await stage.api.delete(PODS, pod.metadata);
    await stage.api.create(PODS, pod);
    await reported(({ rows }) => expect(rows).toMatchObject([{ key: 'Completed', lost }]), '--by=cause');
  });

  it.concurrent('counts a restart in place, which has no Incident, as the status does', async (t) => {
    const { stage, hasRun, reported } = await openAccount(cluster, t.onTestFinished);
    await stage.submit({ roles: [role({ template: template({ restartPolicy: 'OnFailure' }) })] });
    await hasRun(member(0), 500);
    await stage.report(member(0), (pod) => restartedStatus(pod, 137, Date.now(), { reason: 'OOMKilled' }));
    const { lostSeconds } = await stage.status({ failures: 1 });
    await reported(
      (report) =>
        expect(report.rows[0]).toMatchObject({ key: 'OutOfMemory', lost: { seconds: lostSeconds } }),
      '--by=cause',
    );
  });

  it.concurrent('counts a node as held from the moment that an autoscaler is refused', async (t) => {
    const { stage, hasRun, reported } = await openAccount(cluster, t.onTestFinished, WITH_WEBHOOKS);
    const status = { allocatable: { cpu: '32', 'nvidia.com/gpu': '8' } };
    await stage.api.patch(NODES, { name: stage.node }, { status }, { type: 'merge', subresource: 'status' });
    await stage.submit();
    await hasRun(member(0), 1000);
    const before = await reported((report) => expect(report.rows).toHaveLength(1));
    expect(before.total.held.seconds).toBe(0);
    const karpenter = await actingAs(cluster, KARPENTER, t.onTestFinished);
    await expect(stage.evict(member(0), karpenter)).rejects.toMatchObject({ code: 429 });
    const { rows } = await reported(
      (report) => expect(report.total.held.seconds).toBeGreaterThan(3),
      '--by=actor',
    );
    const { held } = rows.find(({ key }) => key === 'Karpenter');
    expect(held.seconds).toBeLessThan(1000);
    expect(held.cpuSeconds / held.gpuSeconds).toBeCloseTo(4, 0);
  });

  it.concurrent('counts a node that its pool could spare as held, unless a service fills it', async (t) => {
    let ahead = 0;
    const clock = { ...systemClock, now: () => Date.now() + ahead };
    const { stage, hasRun } = await openAccount(cluster, t.onTestFinished, { clock });
    const nodeOf = (pool: string, number: number) => `${stage.namespace}-${pool}-${number}`;
    await stage.submit({ roles: [gpuRole(4)] });
    for (const [index, pool] of ['spare', 'spare', 'full', 'full'].entries()) {
      const name = nodeOf(pool, index % 2);
      await stage.addNode(name, { labels: { agentpool: `${stage.namespace}-${pool}` } });
      const status = { allocatable: { cpu: '16', 'nvidia.com/gpu': '32' } };
      await stage.api.patch(NODES, { name }, { status }, { type: 'merge', subresource: 'status' });
      await hasRun(member(index), 10, name);
    }
    for (const number of [0, 1]) {
      const labels = { app: `web-${number}` };
      const containers = [
        { name: 'main', image: 'example.com/web:1', resources: { requests: { cpu: '13' } } },
      ];
      const spec = {
        selector: { matchLabels: labels },
        template: template({ containers, nodeName: nodeOf('full', number) }, { labels }),
      };
      await stage.api.create(namespaced('apps/v1', 'ReplicaSet'), { metadata: stage.ref(labels.app), spec });
      const pod = await eventually(async () =>
        (await stage.pods()).find(({ metadata }) => metadata.labels.app === labels.app),
      );
      await hasRun(pod.metadata.name, 10);
    }
    const held = await eventually(async () => {
      ahead += 60_000;
      const { rows } = sumDays(await readTotals(stage.api, { from: Date.now() - DAY }), 'pool', stage);
      return rows.some((row) => row.held.seconds > 0) && rows.filter((row) => row.held.seconds > 0);
    });
    expect(held.map(({ key }) => key)).toEqual([`${stage.namespace}-spare`]);
  });

  it('explains a label that is not kept, and who may read the totals', async () => {
    const report = (kubeconfig, ...args) => holdfast(['report', ...args], { kubeconfig });
    expect(await report(cluster.kubeconfig, '--by=label:owner')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('The labels kept are: team, project, kueue.x-k8s.io/queue-name.'),
    });
    expect(await report(await cluster.kubeconfigOf({ username: 'researcher' }))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('holdfast-view in the whole cluster'),
    });
    for (const bad of ['--since=2026-02-30', '--since=week', '--by=team', '--since=2999-01-01'])
      expect((await report(cluster.kubeconfig, bad)).code, bad).toBe(2);
  });

  it('removes the days that are too old, and leaves alone one that it cannot read', async (t) => {
    const store = (age: number, settled: string) => {
      const start = Date.now() - age * DAY;
      const spec = { ...writeDay(emptyDay(start)), settled };
      const metadata = { name: dateOf(start) };
      return cluster.api.create(DAILY_TOTALS, {
        apiVersion: 'holdfast.dev/v1',
        kind: 'DailyTotal',
        metadata,
        spec,
      });
    };
    const [old, later] = [await store(100, ''), await store(5, '{"version":2}')];
    const { stage, hasRun, reported } = await openAccount(cluster, t.onTestFinished);
    await hasRun(await stage.job('long'), 6 * 86_400);
    await reported((report) => expect(report.total.useful.seconds).toBeGreaterThanOrEqual(5 * 86_400));
    expect(await cluster.api.get(DAILY_TOTALS, old.metadata)).toBeUndefined();
    expect((await cluster.api.get(DAILY_TOTALS, later.metadata)).spec).toEqual(later.spec);
  });
});
