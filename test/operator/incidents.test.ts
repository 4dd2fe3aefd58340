/** The recorder, the witness and live `why`, on a real control plane with the built-in Job controller. */
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ConnectionError } from '../../src/kube/errors.ts';
import { EVENTS, INCIDENTS, JOBS, NAMESPACES, NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { exitedStatus, role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import {
  actingAs,
  CLUSTER_AUTOSCALER,
  defineKind,
  eventually,
  KARPENTER,
  openStage,
  overriding,
  ownedBy,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { HAS } from '../support/versions.ts';
import { createPod, refuseIncidents } from './support.ts';

const FIRST = 'r-worker-0-0';
const DEV = 'dev@example.com';
const why = async (stage, target: string) => {
  const { code, stdout } = await stage.holdfast(['why', target, '-o', 'json']);
  expect(code).toBe(0);
  return JSON.parse(stdout);
};

describeCluster('Incidents', () => {
  let cluster, volcanoJobs, tfJobs, workloads;
  beforeAll(async () => {
    const patient = ['--node-monitor-grace-period=1h', '--node-startup-grace-period=1h'];
    cluster = await startStageCluster(HAS.independentTaintController ? undefined : patient);
    volcanoJobs = await defineKind(cluster, 'batch.volcano.sh/v1alpha1', 'Job');
    tfJobs = await defineKind(cluster, 'kubeflow.org/v1', 'TFJob');
    workloads = await defineKind(cluster, 'kueue.x-k8s.io/v1beta2', 'Workload');
  });
  afterAll(() => cluster?.stop());
  async function start(options = {}) {
    const operator = await startTestOperator(cluster, options);
    onTestFinished(() => operator.stop());
    return operator;
  }

  it("name who ended a built-in Job's pod, after the pod, the Job, the Events and the operator are gone", async () => {
    const operator = await start(WITH_WEBHOOKS);
    const stage = await openStage(cluster, onTestFinished);
    const kubectlAs = (user, ...args) =>
      stage.kubectl(['--as', user, '--as-group', 'system:masters', ...args]);
    const as = (username) => actingAs(cluster, username, onTestFinished);
    const cases = {
      deleted: ['Deleted', DEV, (pod) => kubectlAs(DEV, 'delete', 'pod', pod, '--wait=false')],
      drained: [
        'Evicted',
        'ops@example.com',
        (_, node) => kubectlAs('ops@example.com', 'drain', node, '--skip-wait-for-delete-timeout=1'),
      ],
      scaled: [
        'ScaleDown',
        CLUSTER_AUTOSCALER,
        async (pod) => stage.evict(pod, await as(CLUSTER_AUTOSCALER)),
      ],
      consolidated: ['ScaleDown', KARPENTER, async (pod) => stage.evict(pod, await as(KARPENTER))],
      removed: ['OwnerDeleted', DEV, () => kubectlAs(DEV, 'delete', 'job', 'removed')],
      suspended: [
        'OwnerStopped',
        DEV,
        () => kubectlAs(DEV, 'patch', 'job', 'suspended', '-p', '{"spec":{"suspend":true}}'),
      ],
      tainted: ['Tainted', DEV, (_, node) => kubectlAs(DEV, 'taint', 'node', node, 'repair=now:NoExecute')],
    };
    const pods = {};
    await Promise.all(
      Object.entries(cases).map(async ([job, [cause, username, act]]) => {
        const node = `${stage.node}-${job}`;
        await stage.addNode(node);
        const pod = (pods[job] = await stage.job(job, {
          podSpec: { containers: [{ name: 'main', image: 'i', env: [{ name: 'KEY', value: 'hunter2' }] }] },
        }));
        await stage.start(pod, node);
        const acting = act(pod, node);
        await stage.stopping(pod);
        await stage.exit(pod, 143);
        await acting;
        await stage.incident(pod, { cause, confidence: 'Certain', actor: { username } });
      }),
    );
    await operator.stop();
    await stage.kubectl(['delete', 'jobs,pods', '--all']);
    await stage.api.deleteAll(EVENTS, { namespace: stage.namespace });

    for (const [job, [cause, username]] of Object.entries(cases)) {
      const { verdicts } = await why(stage, job === 'deleted' ? `pod/${pods[job]}` : `job/${job}`);
      expect(verdicts).toMatchObject([{ pod: pods[job], cause, confidence: 'Certain', actor: { username } }]);
    }
    expect((await why(stage, `node/${stage.node}-drained`)).verdicts).toMatchObject([{ pod: pods.drained }]);
    expect((await stage.holdfast(['why', `pod/${pods.deleted}`])).stdout.split('\n')[0]).toContain(
      `deleted by ${DEV}`,
    );
    expect((await stage.kubectl(['get', 'incidents'])).stdout).toMatch(
      new RegExp(`${pods.deleted} +Deleted +${DEV} +Certain`),
    );
    const dump = (await stage.kubectl(['get', 'incidents', '-o', 'yaml'])).stdout;
    expect(dump).not.toMatch(/hunter2|ownerReferences/);
    const offline = await stage.holdfast(['why', 'job/scaled', '-f', '-', '-o', 'json'], { input: dump });
    expect(JSON.parse(offline.stdout).verdicts).toMatchObject([{ cause: 'ScaleDown' }]);
  });

  describe('with the witness', () => {
    let operator;
    beforeAll(async () => {
      operator = await startTestOperator(cluster, WITH_WEBHOOKS);
    });
    afterAll(() => operator.stop());
    const scenario = (title: string, body) =>
      it.concurrent(title, async ({ onTestFinished: finished }) =>
        body(await openStage(cluster, finished), (username) => actingAs(cluster, username, finished)),
      );

    scenario(
      'are kept for bad endings of batch pods only, and those pods are not written to',
      async (stage) => {
        const spec = {
          selector: { matchLabels: { app: 'db' } },
          template: template({}, { labels: { app: 'db' } }),
        };
        await stage.kubectl(['apply', '-f', '-'], {
          apiVersion: 'apps/v1',
          kind: 'StatefulSet',
          metadata: { name: 'db' },
          spec,
        });
        await Promise.all([createPod(stage, 'good'), createPod(stage, 'bad')]);
        await Promise.all([stage.exit('db-0', 1), stage.exit('good', 0)]);
        await stage.exit('bad', 137, { reason: 'OOMKilled', message: 'x'.repeat(4000) });
        const { metadata } = await stage.pod('bad');
        const incident = await stage.incident('bad', {
          cause: 'OutOfMemory',
          exitCode: 137,
          node: stage.node,
        });
        expect([
          incident.metadata.name,
          incident.spec.chargedTo,
          incident.spec.terminationMessage.length,
        ]).toEqual([metadata.uid, undefined, 1024]);
        expect(await stage.incidents()).toHaveLength(1);
        expect((await stage.pod('bad')).metadata).toEqual({ ...metadata, finalizers: undefined });
      },
    );

    scenario(
      'name whoever deactivated the Workload of a Job that Kueue then suspended',
      async (stage, as) => {
        const pod = await stage.job('j');
        await stage.start(pod);
        const { metadata } = await stage.api.create(workloads, {
          apiVersion: workloads.apiVersion,
          kind: workloads.kind,
          metadata: { ...stage.ref('job-j'), ...ownedBy(await stage.api.get(JOBS, stage.ref('j'))) },
          spec: { podSets: [] },
        });
        const kueue = await as('system:serviceaccount:kueue-system:kueue-controller-manager');
        await (await as(DEV)).patch(workloads, metadata, { spec: { active: false } }, { type: 'merge' });
        await kueue.patch(JOBS, stage.ref('j'), { spec: { suspend: true } }, { type: 'merge' });
        await stage.stopping(pod);
        await stage.exit(pod, 143);
        await stage.incident(pod, { cause: 'OwnerStopped', actor: { username: DEV } });
      },
    );

    scenario('do not blame a dry run, or an eviction that a budget refused', async (stage, as) => {
      await createPod(stage, 'p', { labels: { app: 'p' } });
      await stage.start('p');
      await stage.kubectl(['create', 'pdb', 'own', '--selector=app=p', '--min-available=1']);
      await expect(stage.evict('p', await as('ops@example.com'))).rejects.toMatchObject({ code: 429 });
      await stage.kubectl([
        '--as=ada',
        '--as-group=system:masters',
        'delete',
        'pod',
        'p',
        '--dry-run=server',
      ]);
      await (await as(DEV)).delete(PODS, stage.ref('p'));
      await stage.exit('p', 143);
      await stage.incident('p', { cause: 'Deleted', confidence: 'Certain', actor: { username: DEV } });
    });

    scenario('are made for a pod whose kubelet never answers', async (stage, as) => {
      await createPod(stage, 'p');
      await stage.start('p');
      await stage.setNode('Unknown');
      await (await as(DEV)).delete(PODS, stage.ref('p'), { gracePeriodSeconds: 1 });
      await stage.incident('p', { cause: 'NodeLost' });
    });

    scenario(
      "name the deleter of a Run's node, and what the ending was charged to, which cannot change",
      async (stage, as) => {
        await stage.submit();
        await stage.start(FIRST);
        await (await as(DEV)).delete(NODES, { name: stage.node });
        const { metadata } = await stage.incident(FIRST, {
          cause: 'NodeLost',
          actor: { username: DEV },
          chargedTo: 'disruptions',
          remedy: expect.stringContaining('Its Run spends no retry'),
        });
        await expect(
          stage.api.patch(INCIDENTS, metadata, { spec: { chargedTo: 'failures' } }, { type: 'merge' }),
        ).rejects.toThrow('chargedTo cannot be changed');
      },
    );

    scenario('name the deleter of a Run', async (stage, as) => {
      await stage.submit();
      await stage.start(FIRST);
      await (await as(DEV)).delete(RUNS, stage.ref('r'));
      await stage.incident(FIRST, { cause: 'OwnerDeleted', actor: { username: DEV }, chargedTo: 'nothing' });
    });

    scenario('say why the end of a Run stopped its pods, unless it succeeded', async (stage) => {
      await stage.submit({ roles: [role(), role({ name: 'ps', purpose: 'Serve' })] }, 'fine');
      await stage.submit({ roles: [role({ replicas: 2 })], retries: { failures: 0 } }, 'failed');
      await stage.submit();
      for (const pod of ['fine-ps-0-0', 'failed-worker-1-0', FIRST]) await stage.start(pod);
      await stage.exit('fine-worker-0-0', 0);
      await stage.released('fine-ps-0-0');
      await stage.exit('failed-worker-0-0', 1);
      await stage.edit({ deadlines: { runSeconds: 1 } });
      await stage.incident('failed-worker-0-0', { cause: 'Error', chargedTo: 'failures' });
      await stage.incident('failed-worker-1-0', { cause: 'OwnerStopped', chargedTo: 'nothing' });
      await stage.incident(FIRST, { cause: 'DeadlineExceeded', chargedTo: 'nothing' });
      expect(await stage.incidents()).toHaveLength(3);
    });

    scenario("name a group's first cause, also once the Run is gone", async (stage) => {
      await stage.submit({ roles: [role({ replicas: 2 })], restartScope: 'Group' });
      await Promise.all([stage.start(FIRST), stage.start('r-worker-1-0')]);
      await stage.exit(FIRST, 1);
      await stage.stopping('r-worker-1-0');
      await stage.exit('r-worker-1-0', 137, { reason: 'OOMKilled' });
      await stage.incident('r-worker-1-0', { cause: 'OutOfMemory', chargedTo: 'failures' });
      await stage.incident(FIRST, { cause: 'Error', chargedTo: 'nothing', collateralOf: 'r-worker-1-0' });
      await stage.kubectl(['delete', 'run,pods', '--all']);
      expect((await why(stage, 'run/r')).verdicts.slice(0, 2)).toMatchObject([
        { cause: 'OutOfMemory' },
        { pod: FIRST, collateralOf: 'r-worker-1-0' },
      ]);
    });

    scenario('that cannot be saved are logged, and hold up no pod', async (stage) => {
      await refuseIncidents(stage);
      await stage.submit();
      await stage.exit(FIRST, 1);
      await stage.released(FIRST);
      expect(operator.logs).toContainEqual(
        expect.objectContaining({
          msg: 'cannot save the Incident',
          namespace: stage.namespace,
          error: expect.stringContaining('quota'),
        }),
      );
    });

    scenario('hold up no namespace that is being deleted', async (stage) => {
      await stage.submit();
      await stage.start(FIRST);
      await stage.api.delete(NAMESPACES, { name: stage.namespace });
      await stage.stopping(FIRST);
      await stage.exit(FIRST, 143);
      await stage.gone(FIRST);
    });

    scenario('show a finished task that its job ran again', async (stage) => {
      const job = await stage.api.create(volcanoJobs, {
        apiVersion: volcanoJobs.apiVersion,
        kind: 'Job',
        metadata: stage.ref('tiles'),
        spec: {},
      });
      const metadata = {
        ...ownedBy(job),
        labels: { 'volcano.sh/task-spec': 'render', 'volcano.sh/task-index': '7' },
      };
      await createPod(stage, 'tiles-render-7', metadata);
      await stage.bind('tiles-render-7');
      await stage.report('tiles-render-7', (pod) => exitedStatus(pod, 0, Date.now() - 60_000));
      await stage.api.delete(PODS, stage.ref('tiles-render-7'));
      await createPod(stage, 'tiles-render-7', metadata);
      await stage.start('tiles-render-7');
      await stage.incident('tiles-render-7', { cause: 'Completed' });
      expect((await why(stage, 'vcjob/tiles')).notes).toContainEqual(
        expect.objectContaining({ type: 'RanAgain', message: expect.stringContaining('render/7') }),
      );
    });

    scenario('are not needed to see a missing end time, or why a Run waits', async (stage) => {
      const status = { conditions: [{ type: 'Failed', status: 'True', reason: 'TFJobFailed' }] };
      await stage.api.create(tfJobs, {
        apiVersion: tfJobs.apiVersion,
        kind: 'TFJob',
        metadata: stage.ref('t'),
        spec: {},
        status,
      });
      expect((await why(stage, 'tfjob/t')).notes.map(({ type }) => type)).toContain('NoEndTime');
      await stage.submit({ roles: [role({ template: template({ priorityClassName: 'absent' }) })] });
      await stage.status({ reason: 'PriorityClassMissing' });
      expect((await why(stage, 'run/r')).notes).toContainEqual(
        expect.objectContaining({ type: 'Waiting', message: expect.stringContaining('absent') }),
      );
    });
  });

  it('come without the witness, less sure, and late evidence improves them but not the count', async () => {
    await start();
    const stage = await openStage(cluster, onTestFinished);
    await stage.submit();
    const { metadata } = await stage.start(FIRST);
    await stage.evict(FIRST);
    await stage.exit(FIRST, 143);
    await stage.incident(FIRST, { cause: 'Evicted', confidence: 'Likely' });
    const at = (await stage.incident(FIRST, {})).spec.beganAt;
    const event = {
      reason: 'ScaleDown',
      source: { component: 'cluster-autoscaler' },
      message: 'deleting pod for node scale down',
      firstTimestamp: at,
      lastTimestamp: at,
    };
    await stage.api.create(EVENTS, {
      metadata: stage.ref('late'),
      involvedObject: { kind: 'Pod', ...stage.ref(FIRST), uid: metadata.uid },
      ...event,
    });
    await stage.incident(FIRST, {
      cause: 'ScaleDown',
      actor: { kind: 'ClusterAutoscaler' },
      chargedTo: 'disruptions',
    });
    await stage.status({ disruptions: 1, failures: 0 });

    const pod = await stage.job('j');
    await stage.start(pod);
    await stage.api.delete(JOBS, stage.ref('j'), { propagationPolicy: 'Background' });
    await stage.stopping(pod);
    await stage.exit(pod, 143);
    await stage.incident(pod, { cause: 'OwnerDeleted', confidence: 'Likely' });
  });

  it('are saved by the next operator when one dies between the count and the Incident', async () => {
    const failing =
      (api) =>
      (resource, ...rest) =>
        resource === INCIDENTS ? Promise.reject(new ConnectionError('down')) : api.create(resource, ...rest);
    const first = await start({ wrap: (api) => overriding(api, { create: failing(api) }) });
    const stage = await openStage(cluster, onTestFinished);
    await stage.submit();
    await stage.start(FIRST);
    await stage.evict(FIRST);
    await stage.exit(FIRST, 143);
    await stage.pod('r-worker-0-1');
    await first.stop();
    expect((await stage.pod(FIRST)).metadata.finalizers).toEqual(['holdfast.dev/tracking']);
    await stage.exit(await stage.job('meanwhile'), 1);

    await start();
    await stage.gone(FIRST);
    expect((await stage.incidents()).find(({ spec }) => spec.pod === FIRST).spec).toMatchObject({
      cause: 'Evicted',
      chargedTo: 'disruptions',
    });
    await eventually(async () =>
      (await stage.incidents()).some(({ spec }) => spec.owners[0].name === 'meanwhile'),
    );
    await stage.status({ disruptions: 1 });
  });

  it('of a storm that is stuck delay no Run, and are removed by count and by age', async () => {
    const [storm, stage] = await Promise.all([
      openStage(cluster, onTestFinished),
      openStage(cluster, onTestFinished),
    ]);
    let unstick;
    const stuck = new Promise((resolve) => (unstick = resolve));
    const slow =
      (api) =>
      async (resource, body, ...rest) => {
        if (resource === INCIDENTS && body.metadata.namespace === storm.namespace) await stuck;
        return api.create(resource, body, ...rest);
      };
    const namespaces = [storm.namespace, stage.namespace];
    const operator = await start({
      wrap: (api) => overriding(api, { create: slow(api) }),
      namespaces,
      retention: { maxCount: 10 },
    });
    const limit = pLimit(8);
    const fail = async (name) => {
      await createPod(storm, name, {}, { nodeName: storm.node });
      await storm.exit(name, 1);
    };
    await Promise.all(Array.from({ length: 80 }, (_, i) => limit(() => fail(`p${i}`))));
    await stage.submit();
    await stage.exit(FIRST, 1);
    await stage.released(FIRST);
    expect([(await stage.incidents()).length, (await storm.incidents()).length]).toEqual([1, 0]);

    unstick();
    // The count also passes 9 on its way up.
    await eventually(() => operator.logs.filter(({ msg }) => msg === 'pod ended').length > 80);
    await eventually(async () => (await storm.incidents()).length === 9);
    expect(await stage.incidents()).toHaveLength(1);
    await operator.stop();
    await storm.api.deleteAll(PODS, { namespace: storm.namespace });
    await start({ namespaces, retention: { maxAge: 1000 } });
    await eventually(async () => (await storm.incidents()).length + (await stage.incidents()).length === 0);
  });

  it('are not needed by why, which uses what the cluster still has', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const pod = await stage.job('j');
    await stage.start(pod);
    await stage.exit(pod, 137, { reason: 'OOMKilled' });
    await cluster.kubectl(['delete', 'crd', 'incidents.holdfast.dev']);
    const { verdicts, notes } = await why(stage, 'job/j');
    expect(verdicts).toMatchObject([{ pod, cause: 'OutOfMemory' }]);
    expect(notes).toContainEqual({ type: 'Input', message: expect.stringContaining('not installed') });
  });
});
