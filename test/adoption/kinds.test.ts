/** TFJobs, PyTorchJobs and Volcano Jobs against the stand-in CRDs, or their projects' own. */
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { listAll } from '../../src/kube/api.ts';
import {
  CONFIG_MAPS,
  CRDS,
  DEPLOYMENTS,
  NODES,
  PODS,
  PRIORITY_CLASSES,
  RUNS,
  SECRETS,
  SERVICES,
} from '../../src/kube/resources.ts';
import { deployment } from '../checks/support.ts';
import { caseText, pyTorchJob, replicas, task, tfJob, variablesOf, volcano } from '../formats/support.ts';
import { backUp, restore } from '../support/backup.ts';
import { exitedStatus } from '../support/builders.ts';
import { holdfast } from '../support/command.ts';
import { upstream } from '../support/needs.ts';
import {
  COSCHEDULING_POD_GROUP,
  describeWithCrds,
  installOtherCrds,
  USES_UPSTREAM_CRDS,
  VOLCANO_POD_GROUP,
} from '../support/other-crds.ts';
import {
  actingAs,
  eventually,
  openStage,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { jobSetScenarios } from './jobset-scenarios.ts';
import { mpiJobScenarios } from './mpijob-scenarios.ts';
import {
  create,
  eventAbout,
  handleOn,
  onceRunning,
  playKubelet,
  resourceOf,
  scenariosOn,
} from './support.ts';
import { TRAINER_CRDS, trainJobScenarios } from './trainjob-scenarios.ts';
import { HAS } from '../support/versions.ts';

const ADOPTING = { adopt: ['TFJob', 'PyTorchJob', 'VolcanoJob'], ...WITH_WEBHOOKS };
const tf = (count: number, rest = {}) => replicas('tensorflow', count, rest);
const torch = (count: number, rest = {}) => replicas('pytorch', count, rest);
const phase = (name: string, rest = {}) => ({ state: { phase: name }, ...rest });

describeWithCrds('adoption', () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    await installOtherCrds(
      cluster,
      [...ADOPTING.adopt, 'JobSet', 'MPIJob'],
      [VOLCANO_POD_GROUP, COSCHEDULING_POD_GROUP, ...TRAINER_CRDS],
    );
    operator = await startTestOperator(cluster, ADOPTING);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });
  const scenario = scenariosOn(() => cluster);
  jobSetScenarios(scenario);
  mpiJobScenarios(scenario);
  trainJobScenarios(scenario);
  async function apply(stage, name: string) {
    const input = caseText(name);
    expect(await cluster.kubectl(['apply', '-n', stage.namespace, '-f', '-'], { input })).toMatchObject({
      code: 0,
    });
    return handleOn(stage, parse(input));
  }
  async function command(stage, handle, action: string) {
    const {
      apiVersion,
      kind,
      metadata: { name, uid },
    } = await handle.read();
    const sent = await create(stage, {
      apiVersion: 'bus.volcano.sh/v1alpha1',
      kind: 'Command',
      metadata: { generateName: 'c-' },
      action,
      target: { apiVersion, kind, name, uid },
    });
    await sent.gone();
  }

  describe('Kubeflow', () => {
    it.concurrent(
      'case 1: a deleted worker and parameter server are replaced at no cost',
      async ({ onTestFinished }) => {
        const stage = await openStage(cluster, onTestFinished);
        const kubelet = await playKubelet(stage, () => 'run');
        const job = await apply(stage, '1-lost-worker.tfjob.yaml');
        const running = { replicaStatuses: { PS: { active: 20 }, Worker: { active: 70 } } };
        await job.status(running);

        const lost = await stage.pod('ranker-worker-12');
        const { cluster: peers, task: own } = JSON.parse(variablesOf(lost.spec.containers[0]).TF_CONFIG);
        expect([peers.ps.length, peers.worker[12], own]).toEqual([
          20,
          `ranker-worker-12.${stage.namespace}.svc:2222`,
          { type: 'worker', index: 12 },
        ]);
        const colleague = await actingAs(cluster, 'kim@example.com', onTestFinished);
        for (const name of ['ranker-worker-12', 'ranker-ps-3']) await colleague.delete(PODS, stage.ref(name));
        const { spec: service } = await stage.api.get(SERVICES, stage.ref('ranker-worker-12'));
        expect((await stage.pod('ranker-worker-12-r1')).metadata.labels).toMatchObject(service.selector);
        expect(service).toMatchObject({ clusterIP: 'None', ports: [{ name: 'tfjob-port', port: 2222 }] });
        await stage.pod('ranker-ps-3-r1', (pod) => pod.status.phase === 'Running');
        await job.status(running);
        await kubelet.stop();

        const lead = await stage.kubectl([
          'get',
          'pods',
          '-o',
          'name',
          '-l',
          'training.kubeflow.org/job-name=ranker,training.kubeflow.org/job-role=master',
        ]);
        expect(lead.stdout).toBe('pod/ranker-worker-0\n');
        await stage.exit('ranker-worker-0', 0);
        expect((await job.state('Succeeded')).replicaStatuses).toEqual({
          PS: { succeeded: 20 },
          Worker: { succeeded: 70 },
        });
        await stage.status({ failures: 0, disruptions: 2 }, 'ranker');
        expect((await holdfast(['why', 'tfjob/ranker', '-n', stage.namespace], cluster)).stdout).toContain(
          'kim@example.com',
        );
      },
    );

    scenario('case 3: a failure has its time, and the TTL counts from it', async (stage) => {
      const job = await apply(stage, '3-no-end-time.pytorchjob.yaml');
      const kubelet = await playKubelet(stage, (pod) =>
        pod.metadata.name === 'finetune-worker-0' ? onceRunning(stage, ['finetune-master-0'], 1) : 'run',
      );
      const { completionTime, replicaStatuses } = await job.state('Failed');
      await kubelet.stop();
      expect([typeof completionTime, replicaStatuses.Worker.failed, replicaStatuses.Master.failed]).toEqual([
        'string',
        1,
        undefined,
      ]);
      expect(variablesOf(kubelet.seen[0].spec.containers[0]).MASTER_ADDR).toBe('finetune-master-0');
      expect(stage.created).toHaveLength(2);
      await job.patch({ spec: { runPolicy: { ttlSecondsAfterFinished: 1 } } });
      await job.gone();
    });

    scenario('a PyTorchJob restarts as a group, and is suspended and resumed', async (stage) => {
      const job = await create(
        stage,
        pyTorchJob({ Master: torch(1), Worker: torch(1) }, { runPolicy: { backoffLimit: 0 } }),
      );
      await Promise.all([stage.start('j-master-0'), stage.start('j-worker-0')]);
      await job.state('Running');
      await stage.evict('j-worker-0');
      await stage.exit('j-worker-0', 143);
      await job.state('Restarting');
      await stage.exit('j-master-0', 1);
      await stage.pod('j-worker-0-r1');
      await stage.pod('j-master-0-r1');
      await job.patch({ spec: { runPolicy: { suspend: true } } });
      await job.state('Suspended');
      await stage.gone('j-master-0-r1');
      await job.patch({ spec: { runPolicy: { suspend: false } } });
      await stage.start('j-master-0-r2');
      await job.state('Running');
      await stage.exit('j-master-0-r2', 0);
      const { conditions } = await job.state('Succeeded');
      expect(conditions.map(({ type, status, reason }) => `${type} ${status} ${reason}`)).toEqual([
        'Created True PyTorchJobCreated',
        'Suspended False PyTorchJobResumed',
        'Running False PyTorchJobSucceeded',
        'Succeeded True PyTorchJobSucceeded',
      ]);
    });

    scenario('an elastic PyTorchJob has an autoscaler, and scales', async (stage) => {
      const metrics = [
        {
          type: 'Resource',
          resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } },
        },
      ];
      const job = await create(
        stage,
        pyTorchJob({ Worker: torch(1) }, { elasticPolicy: { minReplicas: 1, maxReplicas: 3, metrics } }),
      );
      await job.state('Created');
      expect((await stage.kubectl(['get', 'hpa', 'j', '-o', 'jsonpath={.spec.maxReplicas}'])).stdout).toBe(
        '3',
      );
      await stage.kubectl(['scale', 'pytorchjob/j', '--replicas=3']);
      await stage.pod('j-worker-2');
      await job.patch({ spec: { pytorchReplicaSpecs: { Worker: { replicas: 2 } } } });
      await stage.gone('j-worker-2');
      await eventually(async () => !(await stage.api.get(SERVICES, stage.ref('j-worker-2'))));
    });

    scenario('an invalid job fails with the cause, and an impossible edit changes nothing', async (stage) => {
      const invalid = await create(stage, tfJob({ Worker: torch(1) }, {}, { name: 'bad' }));
      expect((await invalid.state('Failed')).conditions.at(-1).message).toContain(
        'container named tensorflow',
      );
      const job = await create(stage, tfJob({ Worker: tf(2) }));
      await job.state('Created');
      await job.patch({ spec: { tfReplicaSpecs: { Worker: { replicas: 3 } } } });
      expect((await eventAbout(stage, 'j', 'EditNotApplied')).message).toContain(
        'unless the role is elastic',
      );
      await stage.exit('j-worker-0', 0);
      await job.state('Succeeded');
    });

    scenario('a gang with no scheduler lets go, although the PodGroup CRDs are there', async (stage) => {
      await create(
        stage,
        pyTorchJob({ Worker: torch(2) }, {}, { annotations: { 'holdfast.dev/start-seconds': '1' } }),
      );
      await eventAbout(stage, 'j', 'NoGangScheduler');
      expect((await stage.start('j-worker-0')).spec.schedulerName).toBe('default-scheduler');
      await stage.stopping('j-worker-0');
      await stage.exit('j-worker-0', 143);
      await stage.pod('j-worker-1-r1');
      await stage.status({ failures: 0, disruptions: 0 }, 'j');
    });
  });

  describe('Volcano', () => {
    scenario(
      'a job is aborted by its policy, resumed and terminated by Commands, and keeps its successes',
      async (stage) => {
        const job = await create(
          stage,
          volcano({ policies: [{ event: 'PodFailed', action: 'AbortJob' }], tasks: [task('work', 3)] }),
        );
        await Promise.all([0, 1, 2].map((index) => stage.start(`tiles-work-${index}`)));
        await job.status(phase('Running', { running: 3, minAvailable: 3 }));
        await stage.exit('tiles-work-0', 0);
        await stage.exit('tiles-work-1', 1);
        await job.status(phase('Aborting'));
        await stage.stopping('tiles-work-2');
        await stage.exit('tiles-work-2', 143);
        await job.status(phase('Aborted', { succeeded: 1 }));
        await command(stage, job, 'ResumeJob');
        await job.status(phase('Pending', { pending: 2, succeeded: 1 }));
        await command(stage, job, 'AbortJob');
        await job.status(phase('Aborted'));
        await command(stage, job, 'TerminateJob');
        await job.status(phase('Terminated', { succeeded: 1 }));
        expect(stage.created.filter((name) => name.startsWith('tiles-work-0'))).toHaveLength(1);
      },
    );

    scenario('indexes-per-pod packs a task, whose gang is then one pod', async (stage) => {
      const work = task('work', 6);
      work.template.spec.containers[0].command = ['render', '$(VK_TASK_INDEX)'];
      const annotations = { 'holdfast.dev/indexes-per-pod': '3' };
      const job = await create(stage, volcano({ plugins: { env: [] }, tasks: [work] }, { annotations }));
      const { spec } = await stage.pod('tiles-work-3');
      expect(spec.containers[0].command[2]).toMatch(/in 3 4 5; do[^]*export VK_TASK_INDEX=/);
      await stage.exit('tiles-work-0', 0, {
        message: 'holdfast: reached index 2 after 20 ms\nholdfast:done',
      });
      await stage.exit('tiles-work-3', 0, {
        message: 'holdfast: reached index 5 after 20 ms\nholdfast:done',
      });
      await job.status(phase('Completed', { succeeded: 6 }));
      expect(stage.created).toHaveLength(2);
    });

    scenario('RestartJob spends maxRetry on failures alone', async (stage) => {
      const fates = ['evict', 'evict', 1, 1];
      const kubelet = await playKubelet(stage, ({ metadata: { labels } }) => {
        const attempt = Number(labels['holdfast.dev/attempt']);
        if (labels['holdfast.dev/index'] === '1') return 'run';
        return onceRunning(stage, [`tiles-work-1${attempt ? `-r${attempt}` : ''}`], fates[attempt]);
      });
      const job = await create(
        stage,
        volcano({
          maxRetry: 2,
          policies: [{ event: '*', action: 'RestartJob' }],
          tasks: [task('work', 2)],
        }),
      );
      await job.status(phase('Failed', { retryCount: 2, failed: 1 }));
      await kubelet.stop();
      expect(kubelet.seen).toHaveLength(8);
    });

    scenario("a job owns its plugins' objects, which follow its size", async (stage) => {
      const volumes = [
        {
          mountPath: '/out',
          volumeClaim: { accessModes: ['ReadWriteMany'], resources: { requests: { storage: '1Gi' } } },
        },
      ];
      const manifest = (workers: number) =>
        volcano({ plugins: { mpi: [] }, volumes, tasks: [task('master', 1), task('worker', workers)] });
      const job = await create(stage, manifest(1));
      expect((await stage.pod('tiles-worker-0')).spec).toMatchObject({
        hostname: 'tiles-worker-0',
        subdomain: 'tiles',
      });
      const owners = await stage.kubectl([
        'get',
        'cm/tiles-svc',
        'secret/tiles-ssh',
        'netpol/tiles',
        'pvc/tiles-pvc-0',
        '-o',
        'jsonpath={.items[*].metadata.ownerReferences[*].kind}',
      ]);
      expect(owners.stdout).toBe('Job Job Job Job');
      const key = async () => (await stage.api.get(SECRETS, stage.ref('tiles-ssh'))).data.id_rsa;
      const before = await key();
      await job.patch({ spec: manifest(2).spec });
      await stage.pod('tiles-worker-1');
      expect((await stage.api.get(CONFIG_MAPS, stage.ref('tiles-svc'))).data.VC_WORKER_HOSTS).toBe(
        'tiles-worker-0.tiles,tiles-worker-1.tiles',
      );
      expect([await key(), atob(before)]).toEqual([before, expect.stringContaining('RSA PRIVATE KEY')]);
    });

    it.concurrent(
      'a restored job takes back its generated objects, and runs only what is left',
      async (t) => {
        const [stage, target] = await Promise.all([1, 2].map(() => openStage(cluster, t.onTestFinished)));
        const manifest = volcano({
          plugins: { svc: [], ssh: [] },
          tasks: [task('work', 2)],
          minAvailable: 1,
        });
        await create(stage, manifest);
        await stage.exit('tiles-work-0', 0);
        await stage.status({ succeeded: 1 }, 'tiles');
        for (const resource of [SECRETS, CONFIG_MAPS, SERVICES, resourceOf(manifest), RUNS]) {
          const saved = (await backUp(stage, resource)).filter(({ metadata }) =>
            metadata.name.startsWith('tiles'),
          );
          for (const object of saved) {
            const restoreStatus = await restore(target, resource, object);
            if (resource === RUNS) await restoreStatus();
          }
        }
        await target.exit('tiles-work-1', 0);
        await handleOn(target, manifest).status(phase('Completed', { succeeded: 2 }));
        expect(target.created).toEqual(['tiles-work-1']);
        const [[before], [after]] = await Promise.all([backUp(stage, SECRETS), backUp(target, SECRETS)]);
        expect([after.data, after.metadata.ownerReferences[0].kind]).toEqual([before.data, 'Job']);
      },
    );

    scenario("a copy's generated objects last as long as it or its retry", async (stage) => {
      const cli = (args: string[], input = '') =>
        holdfast([...args, '-n', stage.namespace], { ...cluster, input });
      const copy = cli(
        ['run', '-f', '-'],
        JSON.stringify(volcano({ plugins: { svc: [], ssh: [] }, tasks: [task('work', 1)] })),
      );
      await stage.exit('tiles-work-0-0', 1);
      expect((await copy).code).toBe(1);
      const retry = cli(['retry', 'tiles']);
      const { hostname, subdomain } = (await stage.pod('tiles-retry-1-work-0-0')).spec;
      await stage.exit('tiles-retry-1-work-0-0', 0);
      expect((await retry).code).toBe(0);
      expect((await stage.api.get(SECRETS, stage.ref('tiles-keys'))).data).toHaveProperty('id_rsa');
      const hosts = () => stage.api.get(CONFIG_MAPS, stage.ref('tiles-hosts'));
      await stage.kubectl(['delete', 'run', 'tiles']);
      await eventually(async () => (await hosts()).metadata.ownerReferences.length === 1);
      expect((await hosts()).data.VC_WORK_HOSTS).toBe(`${hostname}.${subdomain}`);
      await stage.kubectl(['delete', 'run', 'tiles-retry-1']);
      await eventually(async () => !(await hosts()));
    });
  });

  if (USES_UPSTREAM_CRDS)
    scenario(
      'every upstream example gets its pods, or fails with the cause if it is invalid',
      async (stage) => {
        const names = readdirSync(upstream('examples'), { recursive: true, encoding: 'utf8' });
        const examples = names.filter(
          (name) => /^(kubeflow|volcano)\/.*yaml$/.test(name) && !/other-kinds|jobflow|--L162/.test(name),
        );
        const outcomes = examples.flatMap((file, i) =>
          parseAllDocuments(readFileSync(upstream('examples', file), 'utf8'))
            .map((document) => document.toJS())
            .filter((object) => object?.kind.endsWith('Job'))
            .map(async (manifest, j) => {
              const name = `e${i}-${j}`;
              const job = await create(stage, { ...manifest, metadata: { name } });
              if (file.includes('invalid/'))
                return job.status({
                  state: { phase: 'Failed', message: expect.stringMatching(/duplicate|cannot exceed/) },
                });
              // No scheduler runs here, and the examples' PriorityClasses are not made.
              return stage.status(
                { reason: expect.stringMatching(/^(Scheduling|PriorityClassMissing)$/) },
                name,
              );
            }),
        );
        expect((await Promise.all(outcomes)).length).toBeGreaterThan(35);
      },
    );

  // These change the whole cluster, so each runs alone.
  // Its 1,000 pods try the ledger and not the CRD, so once is enough.
  if (!USES_UPSTREAM_CRDS)
    it('case 2: no finished task runs again when its node goes, even while the operator is down', async ({
      onTestFinished,
    }) => {
      const stage = await openStage(cluster, onTestFinished);
      await stage.api.create(PRIORITY_CLASSES, { metadata: { name: 'urgent' }, value: 1000 });
      const job = await apply(stage, '2-rerun.volcano.yaml');
      await job.status({ pending: 1000 });
      const pods = await stage.pods();
      const doomed = `${stage.node}-doomed`;
      await stage.addNode(doomed);
      const finish = (some, node: string) =>
        Promise.all(
          some.map(async (pod) => {
            const binding = {
              apiVersion: 'v1',
              kind: 'Binding',
              metadata: stage.ref(pod.metadata.name),
              target: { name: node },
            };
            await stage.api.create(PODS, binding, { subresource: 'binding' });
            await stage.api.patch(
              PODS,
              pod.metadata,
              { status: exitedStatus(pod, 0, Date.now()) },
              { type: 'merge', subresource: 'status' },
            );
          }),
        );
      await finish(pods.slice(0, 250), doomed);
      await job.status({ succeeded: 250 });
      if (HAS.observedGeneration) await operator.stop();
      await finish(pods.slice(250, 500), doomed);
      // Without that field, nothing shows that a pod which ended unseen had not been told to stop.
      if (!HAS.observedGeneration) await job.status({ succeeded: 500 }).then(() => operator.stop());
      await stage.api.delete(NODES, { name: doomed });
      await Promise.all(
        pods.slice(0, 500).map(({ metadata }) => stage.api.delete(PODS, metadata, { gracePeriodSeconds: 0 })),
      );
      operator = await startTestOperator(cluster, ADOPTING);
      await job.status(phase('Running', { succeeded: 500, pending: 500 }));
      await finish(pods.slice(500), stage.node);
      await job.status(
        phase('Completed', { succeeded: 1000, taskStatusCount: { render: { phase: { Succeeded: 1000 } } } }),
      );
      expect(stage.created).toHaveLength(1000);
      const counts = stage.statuses.map(({ succeeded }) => succeeded);
      expect(counts).toEqual(counts.toSorted((a, b) => a - b));
    });

  it.for([
    ['volcano', 'volcanosh/vc-scheduler:v1.15.1', 'scheduling.volcano.sh/v1beta1'],
    [
      'scheduler-plugins-scheduler',
      'registry.k8s.io/scheduler-plugins/kube-scheduler:v0.32.7',
      'scheduling.x-k8s.io/v1alpha1',
    ],
  ])(
    'a gang goes to the scheduler %s once that is installed',
    async ([name, image, apiVersion], { onTestFinished }) => {
      const stage = await openStage(cluster, onTestFinished);
      await create(stage, deployment(name, image));
      onTestFinished(() => stage.api.delete(DEPLOYMENTS, stage.ref(name)));
      const job = await create(
        stage,
        tfJob(
          { Worker: tf(3) },
          { runPolicy: { suspend: true, schedulingPolicy: { minAvailable: 2, queue: 'research' } } },
        ),
      );
      await job.state('Suspended');
      await job.patch({ spec: { runPolicy: { suspend: false } } });
      const groups = resourceOf({ apiVersion, kind: 'PodGroup' });
      const find = async () => (await listAll(stage.api, groups, { namespace: stage.namespace }))[0];
      const group = await eventually(find);
      expect(group.spec.minMember).toBe(2);
      if (name === 'volcano') {
        await stage.status({ reason: 'Queued', message: expect.stringContaining('research') }, 'j');
        expect(stage.created).not.toContain('j-worker-0');
        await stage.api.patch(groups, group.metadata, { status: { phase: 'Inqueue' } }, { type: 'merge' });
      }
      const { metadata, spec } = await stage.pod('j-worker-0');
      expect(spec.schedulerName).toBe(name);
      expect(
        metadata.annotations['scheduling.k8s.io/group-name'] ??
          metadata.labels['scheduling.x-k8s.io/pod-group'],
      ).toBe(group.metadata.name);
      await stage.exit('j-worker-0', 0);
      await eventually(async () => !(await find()));
    },
  );

  it('hands over from the training operator and back, and never runs a job beside it', async ({
    onTestFinished,
  }) => {
    const stage = await openStage(cluster, onTestFinished);
    const rival = await create(
      stage,
      deployment('training-operator', 'ghcr.io/kubeflow/training-v1/training-operator:v1', [
        '--enable-scheme=tfjob',
      ]),
    );
    const one = (name: string) => create(stage, tfJob({ Worker: tf(1) }, {}, { name }));
    const runs = async () =>
      (await listAll(stage.api, RUNS, { namespace: stage.namespace })).map(({ metadata }) => metadata.name);
    await (
      await create(stage, pyTorchJob({ Worker: torch(1) }, {}, { name: 'other-kind' }))
    ).state('Created');
    const [waiting, started, finished] = await Promise.all(['waiting', 'started', 'finished'].map(one));
    const startTime = '2026-03-01T00:00:00Z';
    await started.patch({ status: { startTime } }, { subresource: 'status' });
    await finished.patch(
      { status: { conditions: [{ type: 'Succeeded', status: 'True' }] } },
      { subresource: 'status' },
    );
    expect((await eventAbout(stage, 'waiting', 'ControllerConflict')).message).toContain(
      '/training-operator',
    );
    expect(await runs()).toEqual(['other-kind']);

    await rival.patch({ spec: { replicas: 0 } });
    await stage.exit('waiting-worker-0', 0);
    const final = await waiting.state('Succeeded');
    expect([await runs(), (await started.read()).status]).toEqual([['other-kind', 'waiting'], { startTime }]);

    await rival.patch({ spec: { replicas: 1 } });
    await rival.status({ replicas: 1 });
    await one('later');
    await eventAbout(stage, 'later', 'ControllerConflict');
    expect([await runs(), (await waiting.read()).status]).toEqual([['other-kind', 'waiting'], final]);
  });

  it('install leaves the real CRDs as they are', async () => {
    const version = async () =>
      (await cluster.api.get(CRDS, { name: 'tfjobs.kubeflow.org' })).metadata.resourceVersion;
    const before = await version();
    const { stdout } = await holdfast(['install', '--crds-only', '--adopt', 'kubeflow,volcano'], cluster);
    expect([stdout.match(/is left as it is/g)?.length, await version()]).toEqual([4, before]);
  });
});
