/** Healthy jobs leave Events behind. Here the real scheduler and controllers, and the sandbox's nodes, write them. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { readCluster } from '../../src/cli/why/live.ts';
import { installCrds } from '../../src/install/crds.ts';
import { listAll } from '../../src/kube/api.ts';
import { INCIDENTS, JOBS, NAMESPACES, NODES, PODS } from '../../src/kube/resources.ts';
import { tallyOf } from '../../src/ui/model/attempts.ts';
import { Views } from '../../src/ui/views.ts';
import { lossesOf } from '../../src/verdict/account/losses.ts';
import { systemClock } from '../../src/util/clock.ts';
import { badEndings } from '../../src/verdict/report/job-notes.ts';
import { resourceOf } from '../adoption/support.ts';
import { pyTorchJob, replicas, tfJob } from '../formats/support.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import { installOtherCrds } from '../support/other-crds.ts';
import {
  actingAs,
  defineKind,
  eventually,
  ownedBy,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';

/** The operator watches only the first. */
const [RECORDED, UNWATCHED] = ['recorded', 'unwatched'];
const KINDS = ['TFJob', 'PyTorchJob'];
const DONE = ['true'];
const IDLE = ['sleep', '600'];

const podSpec = (command: string[], pool = 'shared', name = 'main') => ({
  restartPolicy: 'Never',
  nodeSelector: { pool },
  containers: [{ name, image: 'ignored', command }],
});
const manifest =
  (apiVersion: string, kind: string) =>
  (name: string, spec: object, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name, ...metadata },
    spec,
  });
const [pod, cronJob, run] = [
  manifest('v1', 'Pod'),
  manifest('batch/v1', 'CronJob'),
  manifest('holdfast.dev/v1', 'Run'),
];
const job = (name: string, spec: object, more = {}, metadata = {}) =>
  manifest('batch/v1', 'Job')(name, { template: { spec }, ...more }, metadata);

describeCluster('no ending is invented', () => {
  let sandbox, operator;
  beforeAll(async () => {
    sandbox = await startTestSandbox({ nodes: 0 });
    await Promise.all([
      installCrds(sandbox.api),
      installOtherCrds(sandbox, KINDS),
      defineKind(sandbox, 'jobset.x-k8s.io/v1alpha2', 'JobSet'),
      defineKind(sandbox, 'spark.example.com/v1', 'SparkApplication'),
      sandbox.fleet.add({ pool: 'shared' }),
      ...[RECORDED, UNWATCHED].map((name) => sandbox.api.create(NAMESPACES, { metadata: { name } })),
    ]);
    operator = await startTestOperator(sandbox, { ...WITH_WEBHOOKS, adopt: KINDS, namespaces: [RECORDED] });
  });
  afterAll(async () => {
    await operator?.stop();
    await sandbox?.stop();
  });

  function sceneIn(namespace: string) {
    const { api } = sandbox;
    const ref = (name: string) => ({ namespace, name });
    const pods = async (prefix: string) =>
      (await listAll(api, PODS, { namespace })).filter(({ metadata }) => metadata.name.startsWith(prefix));
    const create = (object) =>
      api.create(resourceOf(object), { ...object, metadata: { ...object.metadata, namespace } });
    const incidents = async (name: string) =>
      (await listAll(api, INCIDENTS, { namespace }))
        .map(({ spec }) => spec)
        .filter((spec) => spec.pod.startsWith(name));
    const why = (...args: string[]) => holdfast(['why', ...args, '-n', namespace], sandbox);

    /** What each of the four says of one job. */
    async function accounts(kind: string, name: string) {
      const views = new Views({ api, clock: systemClock, namespace, gather: readCluster });
      const report = JSON.parse((await why(`${kind}/${name}`, '-o', 'json')).stdout);
      const listed = (await views.jobs()).jobs.find((one) => one.kind === kind && one.name === name);
      return {
        report,
        why: report.verdicts.filter(({ category }) => category !== 'None'),
        page: (await views.job({ kind, name, namespace })).picture.tally,
        list: listed ?? tallyOf([]),
        incidents: await incidents(name),
      };
    }

    return {
      api,
      ref,
      create,
      pods,
      why,
      accounts,
      endings: async (about: string) =>
        badEndings(JSON.parse((await why(about, '-o', 'json')).stdout).verdicts),
      incidents,
      namespace,
      kubectl: async (...args: string[]) =>
        expect(await sandbox.kubectl(['-n', namespace, ...args])).toMatchObject({ code: 0 }),
      inPhase: (prefix: string, phase: string, count: number) =>
        eventually(
          async () => (await pods(prefix)).filter(({ status }) => status.phase === phase),
          (found) => expect(found).toHaveLength(count),
        ),
      gone: (prefix: string) => eventually(async () => (await pods(prefix)).length === 0),
      holds: (object, type: string) =>
        eventually(async () =>
          (await api.get(resourceOf(object), ref(object.metadata.name))).status.conditions.some(
            (condition) => condition.type === type && condition.status === 'True',
          ),
        ),
      async expectNone(kind: string, name: string, stored = 0) {
        if (namespace === RECORDED) {
          // Endings are recorded in order, so once this one is, an earlier one would have been.
          await create(pod(`after-${name}`, podSpec(['false'])));
          await eventually(async () => (await incidents(`after-${name}`)).length);
        }
        const { report, ...all } = await accounts(kind, name);
        expect(all).toMatchObject({ why: [], page: { endings: 0 }, list: { endings: 0 } });
        expect(all.incidents).toHaveLength(stored);
        return report;
      },
    };
  }

  const scenariosIn = (namespace: string) => (title: string, body) =>
    it.concurrent(`${title} (${namespace})`, ({ onTestFinished }) =>
      body(sceneIn(namespace), onTestFinished),
    );

  describe.concurrent.each([RECORDED, UNWATCHED])('of any controller', (namespace) => {
    const scenario = scenariosIn(namespace);

    scenario('a finished Job whose node is removed later', async (scene) => {
      const node = await sandbox.fleet.add({ pool: namespace });
      const thrice = job('thrice', podSpec(DONE, namespace), { completions: 3, parallelism: 3 });
      await scene.holds(await scene.create(thrice), 'Complete');
      const { name } = (await scene.pods('thrice'))[0].metadata;
      await sandbox.disrupt('deleteNode', node.name);
      // The pod garbage collector does this a minute later.
      await scene.kubectl('delete', 'pods', '-l', 'job-name=thrice', '--force');
      await scene.expectNone('Job', 'thrice');
      for (const about of [`node/${node.name}`, `pod/${name}`])
        expect(await scene.endings(about)).toEqual([]);
    });

    scenario('a Job that is deleted and submitted again', async (scene) => {
      await scene.create(job('again', podSpec(IDLE), { parallelism: 2 }));
      await scene.inPhase('again', 'Running', 2);
      await scene.kubectl('delete', 'job', 'again');
      await scene.gone('again');
      await scene.holds(await scene.create(job('again', podSpec(DONE))), 'Complete');
      const { verdicts } = await scene.expectNone('Job', 'again', namespace === RECORDED ? 2 : 0);
      expect(verdicts).toMatchObject([{ cause: 'Completed' }]);
    });

    scenario("a CronJob's history clean-up", async (scene) => {
      const jobTemplate = { spec: job('', podSpec(DONE)).spec };
      await scene.create(
        cronJob('nightly', { schedule: '0 0 29 2 *', successfulJobsHistoryLimit: 0, jobTemplate }),
      );
      await scene.kubectl('create', 'job', 'nightly-29000000', '--from=cronjob/nightly');
      await eventually(async () => !(await scene.api.get(JOBS, scene.ref('nightly-29000000'))));
      await scene.gone('nightly');
      await scene.expectNone('CronJob', 'nightly');
      expect((await scene.accounts('Job', 'nightly-29000000')).why).toEqual([]);
    });

    scenario("Spark's executors, which their driver deletes", async (scene, onFinished) => {
      const app = await scene.create(manifest('spark.example.com/v1', 'SparkApplication')('agg', {}));
      const member = (name: string, role: string, owner) =>
        scene.create(
          pod(name, podSpec(IDLE, 'shared', `spark-kubernetes-${role}`), {
            ...ownedBy(owner),
            labels: { 'spark-role': role },
          }),
        );
      const driver = await member('agg-driver', 'driver', app);
      for (const name of ['agg-exec-1', 'agg-exec-2']) await member(name, 'executor', driver);
      await scene.inPhase('agg', 'Running', 3);
      const asDriver = await actingAs(sandbox, `system:serviceaccount:${namespace}:spark`, onFinished);
      await asDriver.delete(PODS, scene.ref('agg-exec-1'));
      await asDriver.deleteAll(PODS, { namespace, labelSelector: 'spark-role=executor' });
      await scene.gone('agg-exec');
      await scene.expectNone('SparkApplication', 'agg');
    });

    for (const [name, first, second] of [
      ['led', 'leader', 'workers'],
      ['served', 'workers', 'leader'],
    ]) {
      scenario(`a JobSet that deletes its ${second} on success`, async (scene, onFinished) => {
        const set = await scene.create(manifest('jobset.x-k8s.io/v1alpha2', 'JobSet')(name, {}));
        const child = (part: string, command: string[]) =>
          scene.create(
            job(`${name}-${part}-0`, podSpec(command), { completionMode: 'Indexed' }, ownedBy(set)),
          );
        const rest = await child(second, IDLE);
        await scene.inPhase(name, 'Running', 1);
        await scene.holds(await child(first, DONE), 'Complete');
        // What JobSet's controller does next.
        const controller = await actingAs(
          sandbox,
          'system:serviceaccount:js:jobset-controller-manager',
          onFinished,
        );
        const conditions = [
          { type: 'Completed', status: 'True', lastTransitionTime: new Date().toISOString() },
        ];
        await controller.patch(resourceOf(set), set.metadata, { status: { conditions } }, { type: 'merge' });
        await controller.delete(JOBS, rest.metadata, { propagationPolicy: 'Foreground' });
        await scene.gone(`${name}-${second}`);
        await scene.expectNone('JobSet', name);
      });
    }

    scenario("the pods that a Job's success policy stops", async (scene) => {
      const command = ['sh', '-c', '[ $JOB_COMPLETION_INDEX = 0 ] && exec sleep 2; exec sleep 600'];
      const successPolicy = { rules: [{ succeededIndexes: '0' }] };
      const spec = { completionMode: 'Indexed', completions: 2, parallelism: 2, successPolicy };
      await scene.holds(await scene.create(job('policy', podSpec(command), spec)), 'Complete');
      await scene.gone('policy-1');
      await scene.expectNone('Job', 'policy');
    });
  });

  describe.concurrent("of Holdfast's own", () => {
    const scenario = scenariosIn(RECORDED);
    const role = (container: string, command: string[]) => ({
      ...replicas(container, 1, { restartPolicy: 'Never' }),
      template: { spec: podSpec(command, 'shared', container) },
    });
    const SOON = ['sleep', '2'];

    for (const object of [
      tfJob({ Chief: role('tensorflow', SOON), PS: role('tensorflow', IDLE) }, {}, { name: 'tf' }),
      pyTorchJob({ Master: role('pytorch', SOON), Worker: role('pytorch', IDLE) }, {}, { name: 'torch' }),
    ]) {
      scenario(`a ${object.kind} whose remaining pods were stopped at its end`, async (scene) => {
        const { name } = object.metadata;
        await scene.holds(await scene.create(object), 'Succeeded');
        await eventually(async () => (await scene.pods(name)).length < 2);
        await scene.expectNone(object.kind, name);
        const dump = await sandbox.kubectl([
          'get',
          `pods,events,runs,${object.kind}s`,
          '-n',
          RECORDED,
          '-o',
          'json',
        ]);
        const args = ['why', `${object.kind}/${name}`, '-f', '-'];
        expect((await holdfast(args, { input: dump.stdout })).stdout).toContain('no pod of it is known');
        await scene.kubectl('delete', object.kind, name, '--cascade=background');
        expect((await scene.accounts(object.kind, name)).why).toEqual([]);
      });
    }

    scenario('a Run that waits for a Secret', async (scene) => {
      const spec = podSpec(DONE);
      spec.containers[0].envFrom = [{ secretRef: { name: 'absent' } }];
      await scene.create(run('held', { roles: [{ name: 'worker', template: { spec } }] }));
      await eventually(async () => (await scene.why('run/held')).stdout.match(/waiting.*"absent"/));
      await scene.expectNone('Run', 'held');
    });

    scenario('a Run that is deleted and submitted again', async (scene) => {
      const of = (command) =>
        run('twice', { roles: [{ name: 'worker', template: { spec: podSpec(command) } }] });
      await scene.create(of(IDLE));
      await scene.inPhase('twice', 'Running', 1);
      await scene.kubectl('delete', 'run', 'twice');
      await scene.kubectl('delete', 'pods', '-l', 'holdfast.dev/run=twice');
      await scene.create(of(DONE));
      await scene.inPhase('twice', 'Succeeded', 1);
      await scene.expectNone('Run', 'twice', 1);
    });

    scenario('after churn, the list, the page, why and the Incidents agree', async (scene) => {
      const add = async () => (await sandbox.fleet.add({ pool: 'churn' })).name;
      const spec = podSpec(
        ['sh', '-c', '[ $HOLDFAST_INDEX$JOB_COMPLETION_INDEX = 0 ] || exec sleep 600'],
        'churn',
      );
      let node = await add();
      await scene.create(run('churn-run', { roles: [{ name: 'worker', replicas: 3, template: { spec } }] }));
      await scene.inPhase('churn-run', 'Succeeded', 1);
      await scene.inPhase('churn-run', 'Running', 2);
      await sandbox.disrupt('deleteNode', node);
      await eventually(async () => (await scene.incidents('churn-run')).length === 2);
      await scene.kubectl('delete', 'pod', 'churn-run-worker-0-0', '--force', '--ignore-not-found');
      expect(await scene.endings(`node/${node}`)).toHaveLength(2);
      node = await add();
      await scene.create(
        job('churn-job', spec, { completionMode: 'Indexed', completions: 3, parallelism: 3 }),
      );
      await scene.inPhase('churn-job', 'Succeeded', 1);
      await scene.inPhase('churn-job', 'Running', 2);
      await scene.inPhase('churn-run', 'Running', 2);
      await sandbox.disrupt('drain', node);
      await eventually(async () => !(await scene.api.get(NODES, { name: node })));
      await eventually(async () => (await scene.incidents('churn-')).length === 6);

      for (const [kind, name, count] of [
        ['Run', 'churn-run', 4],
        ['Job', 'churn-job', 2],
      ]) {
        const { why, page, list, incidents } = await scene.accounts(kind, name);
        const tally = tallyOf(lossesOf(incidents));
        expect(tally).toMatchObject({ endings: count, disruptions: count });
        expect([tallyOf(lossesOf(why)), page, list]).toMatchObject([tally, tally, tally]);
        const { stdout } = await scene.why(`${kind}/${name}`, '--details');
        expect(stdout).toContain('ops@example.com');
        // On a busy machine the webhook can miss a caller, and then the report may say so.
        for (const { node: known } of why.filter(({ actor }) => actor))
          expect(stdout).not.toMatch(new RegExp(`${known}: .*nothing shows by whom`));
      }
    });
  });

  it('with -A, why finds a job in any namespace, or sums up the cluster', async () => {
    const why = async (...args: string[]) =>
      JSON.parse((await holdfast(['-A', 'why', ...args, '-o', 'json'], sandbox)).stdout).verdicts;
    const again = await why('job/again');
    expect(again.map(({ namespace }) => namespace).sort()).toEqual([RECORDED, UNWATCHED]);
    const bad = (await why()).filter(({ category }) => category !== 'None');
    const stored = (await listAll(sandbox.api, INCIDENTS)).map(({ spec }) => spec);
    const inRecorded = bad.filter(({ namespace }) => namespace === RECORDED);
    expect(new Set(inRecorded.map(({ uid }) => uid))).toEqual(new Set(stored.map(({ uid }) => uid)));
    expect(inRecorded).toHaveLength(stored.length);
    expect(
      bad.filter(({ namespace, pod: name }) => namespace === UNWATCHED && !name.startsWith('again')),
    ).toEqual([]);
  });
});
