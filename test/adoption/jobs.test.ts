/** batch/v1 Jobs, on a real control plane. `conformance/` compares them with the built-in controller's. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { JOBS, RUNS } from '../../src/kube/resources.ts';
import { caseText, job, template } from '../formats/support.ts';
import { describeCluster } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import {
  defineKind,
  eventually,
  ownedBy,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import {
  collectorKnowsRuns,
  create,
  eventAbout,
  handleOn,
  MANAGED,
  OURS,
  playKubelet,
  scenariosOn,
} from './support.ts';
import { holding, indexed } from './conformance/play.ts';
import { HAS } from '../support/versions.ts';

const ended = (handle) =>
  eventually(
    async () => (await handle.read()).status,
    (status) => expect(holding(status).join()).toMatch(/Complete|Failed/),
  );

// What an older cluster gets instead is in bare-cluster.test.ts.
(HAS.managedBy ? describeCluster : describe.skip)('a Job', () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    operator = await startTestOperator(cluster, WITH_WEBHOOKS);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });
  const scenario = scenariosOn(() => cluster);

  scenario(
    'of case 4 outlives an eviction forty times over',
    async (stage) => {
      const kubelet = await playKubelet(stage, (pod) =>
        pod.metadata.labels['holdfast.dev/attempt'] === '0' ? 'evict' : 0,
      );
      const input = Array.from({ length: 40 }, () => caseText('4-scale-down.job.yaml')).join('---\n');
      expect(await cluster.kubectl(['create', '-n', stage.namespace, '-f', '-'], { input })).toMatchObject({
        code: 0,
      });
      await eventually(
        async () =>
          (await stage.api.list(JOBS, { namespace: stage.namespace })).items.map(({ status }) => [
            status.succeeded,
            status.failed,
          ]),
        (counts) => expect(counts).toEqual(Array.from({ length: 40 }, () => [1, undefined])),
      );
      expect((await stage.kubectl(['wait', '--for=condition=Complete', 'job', '--all'])).code).toBe(0);
      await kubelet.stop();
      expect(kubelet.seen).toHaveLength(80);
      expect(kubelet.seen[0].metadata.annotations).toMatchObject({
        'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
      });
    },
    MANAGED,
  );

  scenario(
    'is taken by the nearest label, unless it has a manager or cannot be run',
    async (stage) => {
      const managerOf = async (name: string, spec: object, labels = {}) =>
        (await (await create(stage, job({ suspend: true, ...spec }, { name, labels }))).read()).spec
          .managedBy;
      expect(await managerOf('plain', {})).toBe(OURS.managedBy);
      expect(await managerOf('out', {}, { 'holdfast.dev/manage': 'false' })).toBeUndefined();
      expect(await managerOf('multi', { managedBy: 'kueue.x-k8s.io/multikueue' })).toBe(
        'kueue.x-k8s.io/multikueue',
      );
      expect(await managerOf('huge', { completions: 2_000_000 })).toBeUndefined();

      const queued = { 'kueue.x-k8s.io/queue-name': 'q' };
      expect(await managerOf('queued', {}, queued)).toBe(OURS.managedBy);
      const checks = await defineKind(cluster, 'kueue.x-k8s.io/v1beta2', 'AdmissionCheck', false);
      await stage.api.create(checks, {
        ...checks,
        metadata: { name: 'm' },
        spec: { controllerName: 'kueue.x-k8s.io/multikueue' },
      });
      const trial = () =>
        stage.api.create(JOBS, job({}, { ...stage.ref('trial'), labels: queued }), { dryRun: true });
      await eventually(async () => !(await trial()).spec.managedBy);
    },
    MANAGED,
  );

  scenario(
    'made as KEDA makes them shows KEDA a running pod and an end, and is traced to its ScaledJob',
    async (stage) => {
      const kind = await defineKind(cluster, 'keda.sh/v1alpha1', 'ScaledJob');
      const { apiVersion } = kind;
      const scaledJob = await stage.api.create(kind, {
        apiVersion,
        kind: 'ScaledJob',
        metadata: stage.ref('q'),
        spec: {},
      });
      const labels = { 'scaledjob.keda.sh/name': 'q' };
      const metadata = { labels, ...ownedBy(scaledJob) };
      const first = await stage.job('q-x7k2p', {
        metadata,
        pod: { labels },
        podSpec: { restartPolicy: 'OnFailure' },
      });
      expect((await stage.start(first)).metadata.labels).toMatchObject({
        ...labels,
        'job-name': 'q-x7k2p',
        'holdfast.dev/attempt': '0',
      });
      await stage.evict(first);
      await stage.exit(first, 143);
      await stage.incident(first, { owners: [{ kind: 'Run' }, { kind: 'Job' }, { kind: 'ScaledJob' }] });
      await stage.exit(await eventually(() => stage.created[1]), 0);
      const { status } = await eventually(
        () => stage.api.get(JOBS, stage.ref('q-x7k2p')),
        (stored) => expect(holding(stored.status)).toContain('Complete'),
      );
      expect([status.succeeded, status.failed]).toEqual([1, undefined]);
    },
    MANAGED,
  );

  scenario(
    "follows Kueue's protocol: suspended, edited, admitted, preempted and admitted elsewhere",
    async (stage) => {
      const handle = await create(stage, job({ ...indexed(2), suspend: true }, { labels: MANAGED }));
      const admit = (pool: string) =>
        handle.patch({ spec: { suspend: false, template: { spec: { nodeSelector: { pool } } } } });
      expect(
        (await handle.status({ conditions: [{ type: 'Suspended', status: 'True' }] })).startTime,
      ).toBeUndefined();
      await admit('spot');
      expect((await stage.start('pi-0-0')).spec.nodeSelector).toEqual({ pool: 'spot' });
      await stage.start('pi-1-0');
      await handle.status({ active: 2, ready: 2, conditions: [{ status: 'False', reason: 'JobResumed' }] });
      await stage.exit('pi-0-0', 0);

      expect((await holdfast(['suspend', 'pi', '-n', stage.namespace], cluster)).stdout).toBe(
        'Job pi suspended.\n',
      );
      await stage.stopping('pi-1-0');
      expect(
        (await handle.status({ terminating: 1, conditions: [{ status: 'True' }] })).active,
      ).toBeUndefined();
      await stage.exit('pi-1-0', 143);
      await admit('reserved');
      expect((await stage.pod('pi-1-1')).spec.nodeSelector).toEqual({ pool: 'reserved' });
      await stage.exit('pi-1-1', 0);
      expect((await handle.status({ succeeded: 2, completedIndexes: '0,1' })).failed).toBeUndefined();
      expect(stage.created).toHaveLength(3);
    },
  );

  scenario('takes edits of its size and its limit', async (stage) => {
    const handle = await create(stage, job({ ...indexed(1), ...OURS }));
    await stage.pod('pi-0-0');
    await handle.patch({ spec: { completions: 3, parallelism: 3 } });
    await stage.exit('pi-2-0', 0);
    await handle.status({ active: 2, completedIndexes: '2' });
    await handle.patch({ spec: { completions: 2, parallelism: 2, backoffLimit: 0 } });
    await eventually(async () => !(await handle.read()).status.completedIndexes);
    await stage.exit('pi-0-0', 1);
    expect((await ended(handle)).conditions.at(-1).reason).toBe('BackoffLimitExceeded');
  });

  scenario('sets back a Run that was suspended behind its back, and says so', async (stage) => {
    await (await create(stage, job(OURS))).status({ active: 1 });
    await stage.edit({ suspend: true }, 'pi');
    expect((await eventAbout(stage, 'pi', 'FollowsOwner')).message).toContain('holdfast suspend');
    await eventually(async () => !(await stage.api.get(RUNS, stage.ref('pi'))).spec.suspend);
  });

  scenario(
    "of a CronJob reports to it, is found by the Job's selector, and expires",
    async (stage) => {
      const { spec } = job();
      const cron = await create(stage, {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'c' },
        spec: { schedule: '@yearly', suspend: true, jobTemplate: { spec } },
      });
      await stage.kubectl(['create', 'job', 'pi', '--from=cronjob/c']);
      const handle = handleOn(stage, job());
      expect((await stage.pod('pi-0-0')).metadata.labels).toMatchObject(
        (await handle.read()).spec.selector.matchLabels,
      );
      await stage.exit('pi-0-0', 0);
      await cron.status({ lastSuccessfulTime: expect.any(String) });
      // Only now, or the Job could expire before the CronJob's controller has seen it succeed.
      await handle.patch({ spec: { ttlSecondsAfterFinished: 1 } });
      await handle.gone();
      await stage.gone('pi-0-0');
    },
    MANAGED,
  );

  scenario('that has orphaned its Run starts nothing more, and its name can be used again', async (stage) => {
    await create(stage, job({ completions: 3, ...OURS }));
    await stage.start('pi-0-0');
    await collectorKnowsRuns(stage);
    await stage.kubectl(['delete', 'job', 'pi', '--cascade=orphan']);
    await stage.exit('pi-0-0', 0);
    await stage.status({ reason: 'OwnerGone', succeeded: 1 }, 'pi');
    expect(stage.created).toEqual(['pi-0-0']);

    const kubelet = await playKubelet(stage, () => 0);
    expect(holding(await ended(await create(stage, job(OURS))))).toContain('Complete');
    await kubelet.stop();
  });

  scenario('that is being deleted starts nothing more', async (stage) => {
    await create(stage, job({ completions: 3, ...OURS }, { finalizers: ['example.com/hold'] }));
    await stage.start('pi-0-0');
    await stage.kubectl(['delete', 'job', 'pi', '--wait=false']);
    await stage.exit('pi-0-0', 0);
    await stage.status({ reason: 'OwnerGone' }, 'pi');
    expect(stage.created).toEqual(['pi-0-0']);
  });

  scenario('fails with the cause if it is over a limit, or its Run is deleted', async (stage) => {
    const huge = await create(stage, job({ completions: 2_000_000, ...OURS }, { name: 'huge' }));
    expect((await ended(huge)).conditions.at(-1).message).toContain(
      'spec.completions: must be at most 1,000,000',
    );

    const handle = await create(stage, job({ template: template({ restartPolicy: 'OnFailure' }), ...OURS }));
    await handle.status({ active: 1 });
    await stage.api.delete(RUNS, stage.ref('pi'));
    expect((await ended(handle)).conditions.at(-1).reason).toBe('RunDeleted');
  });

  it('never has its status rejected', () =>
    expect(operator.logs.filter((line) => line.Job && line.msg.startsWith('pass failed'))).toEqual([]));
});
