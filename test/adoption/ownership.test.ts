/** Whose pods are whose: beside other owners, after an upgrade, and after people have meddled. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { CONFIG_MAPS, JOBS, NODES, PODS, RUNS, SERVICES } from '../../src/kube/resources.ts';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { supplyCrds } from '../../src/install/crds.ts';
import { job, pyTorchJob, replicas, task, template, volcano } from '../formats/support.ts';
import { role, withSidecar } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import {
  actingAs,
  defineKind,
  eventually,
  openStage,
  overriding,
  ownedBy,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { HAS } from '../support/versions.ts';
import { holding, indexed } from './conformance/play.ts';
import { collectorKnowsRuns, create, eventAbout, MANAGED, OURS, scenariosOn } from './support.ts';

const ADOPTING = { adopt: ['PyTorchJob', 'VolcanoJob'], ...WITH_WEBHOOKS };

const patchPod = (stage, name: string, metadata: object) =>
  stage.api.patch(PODS, stage.ref(name), { metadata }, { type: 'merge' });
const isLetGo = ({ metadata }) =>
  !metadata.ownerReferences && !metadata.finalizers && !metadata.deletionTimestamp;
const holds = (handle, types: string[]) =>
  eventually(
    async () => (await handle.read()).status,
    (status) => expect(holding(status)).toEqual(types),
  );

async function findingsOf(stage) {
  const { findings } = JSON.parse((await stage.holdfast(['check', '-o', 'json'])).stdout);
  return findings.map(({ rule, object }) => `${rule} ${object}`).toSorted();
}

const KINDS = [
  {
    resource: 'pytorchjob',
    manifest: pyTorchJob({ Master: replicas('pytorch', 1), Worker: replicas('pytorch', 1) }),
    pods: ['j-master-0', 'j-worker-0'],
    service: 'j-master-0',
    events: ['SuccessfulCreatePod', 'PyTorchJobSucceeded'],
  },
  {
    resource: 'jobs.batch.volcano.sh',
    manifest: volcano({ tasks: [task('a', 2)], plugins: { svc: [] } }, { name: 'j' }),
    pods: ['j-a-0', 'j-a-1'],
    service: 'j',
    events: ['SuccessfulCreate', 'Completed'],
  },
];

(HAS.managedBy ? describeCluster : describe.skip)("a job's pods", () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    await supplyCrds(cluster.api, standInCrds(ADOPTING.adopt));
    operator = await startTestOperator(cluster, ADOPTING);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });
  const scenario = scenariosOn(() => cluster);

  scenario(
    "stay the built-in controller's if the Job's owner acts on its failure",
    async (stage) => {
      const managerUnder = async (apiVersion: string, kind: string, labels = {}) => {
        const owner = ownedBy({ apiVersion, kind, metadata: { name: 'o', uid: 'u' } });
        const manifest = job({}, { ...stage.ref('j'), ...owner, labels });
        return (await stage.api.create(JOBS, manifest, { dryRun: true })).spec.managedBy;
      };
      expect(await managerUnder('batch/v1', 'CronJob')).toBe(OURS.managedBy);
      expect(await managerUnder('keda.sh/v1alpha1', 'ScaledJob')).toBe(OURS.managedBy);
      for (const labels of [{}, MANAGED]) {
        expect(await managerUnder('jobset.x-k8s.io/v1alpha2', 'JobSet', labels)).toBeUndefined();
        expect(await managerUnder('kubeflow.org/v2beta1', 'MPIJob', labels)).toBeUndefined();
      }
      expect(await managerUnder('example.com/v1', 'Pipeline')).toBeUndefined();
      expect(await managerUnder('example.com/v1', 'Pipeline', MANAGED)).toBe(OURS.managedBy);
    },
    MANAGED,
  );

  scenario("are run, with a warning, if a JobSet's Job names Holdfast itself", async (stage) => {
    const sets = await defineKind(cluster, 'jobset.x-k8s.io/v1alpha2', 'JobSet');
    const set = await stage.api.create(sets, { ...sets, metadata: stage.ref('set') });
    await create(stage, job(OURS, ownedBy(set)));
    await stage.pod('pi-0-0');
    expect((await eventAbout(stage, 'pi', 'OwnerMissesFailures')).message).toContain('JobSet set');
    expect(await findingsOf(stage)).toContain('owner-misses-failures Job/pi');
  });

  scenario('are named by check if Kueue has gated them, or their names are taken', async (stage) => {
    const gated = template({ schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] });
    await stage.submit({ roles: [role({ template: gated })] }, 'gated');
    await create(stage, job({ template: gated, ...OURS }));
    await stage.api.create(PODS, { metadata: stage.ref('r-worker-0-0'), spec: template().spec });
    await stage.submit();
    for (const name of ['gated-worker-0-0', 'pi-0-0']) await stage.pod(name);
    await stage.status({ reason: 'NameTaken' });
    expect((await findingsOf(stage)).filter((line) => /^(kueue|name)/.test(line))).toEqual([
      'kueue-gates-run-pods Run/gated',
      'name-taken Run/r',
    ]);
  });

  scenario('are stopped when its Run is deleted, and the Job fails once they have', async (stage) => {
    const handle = await create(stage, job(OURS));
    await stage.start('pi-0-0');
    await handle.status({ ready: 1 });
    await stage.api.delete(RUNS, stage.ref('pi'));
    await stage.stopping('pi-0-0');
    await holds(handle, ['FailureTarget']);
    await stage.exit('pi-0-0', 143);
    expect((await holds(handle, ['FailureTarget', 'Failed'])).conditions[1].reason).toBe('RunDeleted');
    await stage.incident('pi-0-0', { cause: 'OwnerDeleted', owners: [{ kind: 'Run' }, { kind: 'Job' }] });
  });

  it.concurrent(
    'have verdicts that name whoever suspended or deleted the Job',
    async ({ onTestFinished }) => {
      const stage = await openStage(cluster, onTestFinished);
      const kueue = await actingAs(
        cluster,
        'system:serviceaccount:kueue-system:kueue-controller-manager',
        onTestFinished,
      );
      const colleague = await actingAs(cluster, 'kim@example.com', onTestFinished);
      const handle = await create(stage, job(OURS));
      await stage.start('pi-0-0');
      await kueue.patch(JOBS, stage.ref('pi'), { spec: { suspend: true } }, { type: 'merge' });
      await stage.stopping('pi-0-0');
      await stage.exit('pi-0-0', 143);
      await stage.incident('pi-0-0', { cause: 'OwnerStopped', actor: { kind: 'Kueue' } });

      await handle.patch({ spec: { suspend: false } });
      await stage.start('pi-0-1');
      await colleague.delete(JOBS, stage.ref('pi'), { propagationPolicy: 'Background' });
      await stage.stopping('pi-0-1');
      await stage.incident('pi-0-1', { cause: 'OwnerDeleted', actor: { username: 'kim@example.com' } });
      expect(stage.created).toHaveLength(2);
    },
  );

  scenario('keep a Job that has all its successes from Complete while a sidecar stops', async (stage) => {
    const annotations = { 'holdfast.dev/main-container': 'main' };
    const { spec } = withSidecar();
    const handle = await create(stage, job({ template: template(spec), ...OURS }, { annotations }));
    await stage.start('pi-0-0');
    await stage.exit('pi-0-0', 0, { container: 'main' });
    await stage.stopping('pi-0-0');
    expect(holding(await handle.status({ terminating: 1 }))).toEqual(['SuccessCriteriaMet']);
    await stage.exit('pi-0-0', 0);
    await holds(handle, ['SuccessCriteriaMet', 'Complete']);
  });

  scenario('do not turn a success into a failure if its Run is deleted while they stop', async (stage) => {
    const successPolicy = { rules: [{ succeededCount: 1 }] };
    const handle = await create(stage, job(indexed(2, { successPolicy, ...OURS })));
    await stage.start('pi-1-0');
    await stage.exit('pi-0-0', 0);
    await holds(handle, ['SuccessCriteriaMet']);
    await stage.api.delete(RUNS, stage.ref('pi'));
    await stage.exit('pi-1-0', 143);
    await holds(handle, ['SuccessCriteriaMet', 'Complete']);
  });

  scenario('are found by status, logs and why under the name of the job', async (stage) => {
    await stage.submit({ suspend: true }, 'pi');
    await create(stage, job(OURS));
    const [{ metadata }] = await eventually(
      () => stage.pods(),
      (pods) => expect(pods).toHaveLength(1),
    );
    await stage.start(metadata.name);
    await stage.evict(metadata.name);
    await stage.exit(metadata.name, 143);
    expect((await eventAbout(stage, 'pi', 'PodDisrupted', 'Job')).message).toContain(metadata.name);

    const run = JSON.parse((await stage.holdfast(['status', 'job/pi', '-o', 'json'])).stdout);
    expect(run.metadata.name).toMatch(/^pi-\w{8}$/);
    expect((await stage.holdfast(['logs', 'jobs.batch/pi', '--role', 'x'])).stderr).toContain('It has: main');
    const { verdicts, notes } = JSON.parse((await stage.holdfast(['why', 'job/pi', '-o', 'json'])).stdout);
    expect(verdicts[0]).toMatchObject({ cause: 'Evicted', owners: [{ kind: 'Run' }, { kind: 'Job' }] });
    expect(notes.find(({ type }) => type === 'Waiting').message).toContain('has not placed pod');

    const restored = {
      labels: { 'velero.io/restore-name': 'r' },
      annotations: { 'holdfast.dev/adopted': 'old' },
    };
    await create(stage, job(OURS, { name: 'restored', ...restored }));
    expect((await stage.holdfast(['why', 'job/restored'])).stdout).toContain('restored from a backup');
    await stage.job('plain');
    for (const [name, complaint] of [
      ['job/plain', 'Holdfast does not run Job plain'],
      ['job/restored', 'holdfast.dev/resumed=true'],
      ['job/none', 'there is no Job "none"'],
      ['vcjob/pi', 'there is no Volcano Job "pi"'],
      ['deployment/pi', 'is not a Run, or a kind of job'],
    ])
      expect(await stage.holdfast(['status', name])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(complaint),
      });
  });

  for (const { resource, manifest, pods, service, events } of KINDS) {
    const runAgain = async (stage, node?: string) => {
      const handle = await create(stage, manifest);
      const { uid } = (await handle.read()).metadata;
      for (const name of pods) {
        const { metadata } = await stage.start(`${name}-r1`, node);
        expect(metadata.ownerReferences).toMatchObject([{ uid, controller: true }]);
      }
      const { spec } = await stage.api.get(SERVICES, stage.ref(service));
      expect((await stage.pod(`${pods[0]}-r1`)).metadata.labels).toMatchObject(spec.selector);
      for (const { metadata } of await listAll(stage.api, CONFIG_MAPS, { namespace: stage.namespace }))
        if (metadata.name.startsWith('j-')) expect(metadata.ownerReferences).toMatchObject([{ uid }]);
      for (const name of pods.toReversed()) await stage.exit(`${name}-r1`, 0);
      for (const reason of events) await eventAbout(stage, 'j', reason, manifest.kind);
    };

    scenario(`that a ${resource} has orphaned run on, and its name can be used again`, async (stage) => {
      await create(stage, manifest);
      for (const name of pods) await stage.start(name);
      await collectorKnowsRuns(stage);
      await stage.kubectl(['delete', resource, 'j', '--cascade=orphan']);
      await runAgain(stage);
      for (const name of pods) expect((await stage.pod(name)).metadata.deletionTimestamp).toBeUndefined();
    });

    scenario(`of a deleted ${resource} are waited for, unless their node is dead`, async (stage) => {
      await create(stage, manifest);
      for (const name of pods) await stage.start(name);
      await stage.kubectl(['delete', resource, 'j']);
      for (const name of pods) await stage.stopping(name);
      await create(stage, manifest);
      await eventually(() => stage.statuses.some(({ reason }) => reason === 'NameTaken'));
      await stage.kubectl(['delete', resource, 'j']);

      await stage.setNode('Unknown');
      const { metadata } = await stage.addNode(`${stage.node}-2`);
      await runAgain(stage, metadata.name);
      await stage.api.delete(NODES, { name: stage.node });
    });
  }

  scenario('keep a Volcano Job in Completing until they have stopped', async (stage) => {
    const policies = [{ event: 'TaskCompleted', action: 'CompleteJob' }];
    const handle = await create(
      stage,
      volcano({ tasks: [task('a', 1, { policies }), task('b', 1)] }, { name: 'j' }),
    );
    await stage.start('j-b-0');
    await stage.exit('j-a-0', 0);
    await handle.status({ state: { phase: 'Completing' }, terminating: 1 });
    await stage.stopping('j-b-0');
    await stage.exit('j-b-0', 143);
    await handle.status({ state: { phase: 'Completed' } });
  });

  scenario('are taken back and let go by a plain Run as well', async (stage) => {
    const { metadata } = await stage.submit({ roles: [role({ replicas: 2 })] });
    for (const name of ['r-worker-0-0', 'r-worker-1-0']) await stage.start(name);
    await patchPod(stage, 'r-worker-0-0', { ownerReferences: null });
    await patchPod(stage, 'r-worker-1-0', { labels: { 'holdfast.dev/run': 'debug' } });
    await stage.pod('r-worker-0-0', (pod) => pod.metadata.ownerReferences?.[0].uid === metadata.uid);
    for (const name of ['r-worker-0-0', 'r-worker-1-1']) await stage.exit(name, 0);
    await stage.status({ phase: 'Succeeded', failures: 0, disruptions: 0 });
    await stage.pod('r-worker-1-0', isLetGo);
  });

  scenario('are let go, not killed, when the label that names their Run is changed', async (stage) => {
    await create(stage, job(OURS));
    await stage.start('pi-0-0');
    await patchPod(stage, 'pi-0-0', { labels: { 'holdfast.dev/run': 'debug' } });
    await stage.exit('pi-0-1', 0);
    await stage.pod('pi-0-0', isLetGo);
    expect(await stage.incidents()).toEqual([]);
  });

  scenario('do not include a copy that someone makes of one', async (stage) => {
    const handle = await create(stage, job(OURS));
    const { metadata, spec } = await stage.start('pi-0-0');
    const { labels, finalizers } = metadata;
    await stage.api.create(PODS, { metadata: { ...stage.ref('copy'), labels, finalizers }, spec });
    await stage.pod('copy', isLetGo);
    await stage.exit('pi-0-0', 0);
    await holds(handle, ['SuccessCriteriaMet', 'Complete']);
    await stage.pod('copy', isLetGo);
  });

  it('carry on through an upgrade, and are claimed for what happened while the operator was down', async ({
    onTestFinished,
  }) => {
    const stage = await openStage(cluster, onTestFinished);
    const handle = await create(stage, job(indexed(4, { backoffLimit: 0, ...OURS })));
    for (const index of [0, 1, 2, 3]) await stage.start(`pi-${index}-0`);
    await handle.status({ ready: 4 });
    await create(stage, job(OURS, { name: 'gone' }));
    await stage.pod('gone-0-0');
    await operator.stop();

    // As the first release left them: the Run has no selector, and is the controller.
    const run = await stage.api.patch(
      RUNS,
      stage.ref('pi'),
      { metadata: { annotations: { 'holdfast.dev/selector': null } } },
      { type: 'merge' },
    );
    for (const name of ['pi-0-0', 'pi-1-0']) await patchPod(stage, name, ownedBy(run));
    await patchPod(stage, 'pi-2-0', { ownerReferences: null });
    await patchPod(stage, 'pi-3-0', { labels: null });
    await patchPod(stage, 'gone-0-0', { labels: null });
    await stage.kubectl(['delete', 'job', 'gone']);
    await create(stage, job({ suspend: true, ...OURS }, { name: 'new' }));
    expect((await stage.holdfast(['status', 'job/new'])).stderr).toContain('no operator has taken it');
    expect((await stage.holdfast(['why', 'job/new'])).stdout).toMatch(/no\s+operator\s+has\s+taken\s+it/);
    operator = await startTestOperator(cluster, ADOPTING);
    await stage.gone('gone-0-0');

    await stage.evict('pi-1-0');
    await stage.exit('pi-1-0', 143);
    expect((await stage.pod('pi-1-1')).metadata.ownerReferences).toMatchObject([{ kind: 'Job' }]);
    await stage.pod('pi-2-0', (pod) => pod.metadata.ownerReferences?.[0].kind === 'Job');
    for (const name of ['pi-0-0', 'pi-1-1', 'pi-2-0', 'pi-3-1']) await stage.exit(name, 0);
    expect((await handle.status({ completedIndexes: '0-3' })).failed).toBeUndefined();
    await stage.pod('pi-3-0', isLetGo);
    await stage.incident('pi-1-0', { cause: 'Evicted', owners: [{ kind: 'Run' }, { kind: 'Job' }] });
  });

  it('do not pile up where admission strips their labels', async ({ onTestFinished }) => {
    const stage = await openStage(cluster, onTestFinished);
    await operator.stop();
    const stripping = (api) =>
      overriding(api, {
        create: (resource, object, options) => {
          if (resource === PODS) delete object.metadata.labels['holdfast.dev/run'];
          return api.create(resource, object, options);
        },
      });
    operator = await startTestOperator(cluster, { wrap: stripping });
    await create(stage, job(OURS));
    expect((await eventAbout(stage, 'pi', 'FailedCreate')).message).toContain('changes the labels');
    await eventually(() => stage.created.length >= 4);
    await eventually(async () => (await stage.pods()).length === 0);
  });
});
