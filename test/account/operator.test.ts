/** The account of time through the running operator: in statuses, Incidents, metrics and the commands. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { NODES, RUNS } from '../../src/kube/resources.ts';
import { parseTime } from '../../src/util/time.ts';
import { describeCluster } from '../support/cluster.ts';
import { eventually, startStageCluster } from '../support/stage.ts';
import { gpuRole, openAccount } from './support.ts';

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
});
