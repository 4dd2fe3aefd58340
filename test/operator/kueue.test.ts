/** Runs in Kueue's queues, through the running operator. The tests play Kueue. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { manifestsOf } from '../../src/install/installation.ts';
import { valuesOf } from '../../src/install/values.ts';
import { listAll } from '../../src/kube/api.ts';
import { clusterWide, namespaced, RUNS } from '../../src/kube/resources.ts';
import { create, scenariosOn } from '../adoption/support.ts';
import { job, load, run } from '../formats/support.ts';
import { role, schemalessCrd, template } from '../support/builders.ts';
import { holdfast } from '../support/command.ts';
import {
  admitted,
  conditionOf,
  evicted,
  exampleJobs,
  pending,
  QUEUED,
  released,
  reserved,
} from '../support/kueue.ts';
import { describeWithCrds, installOtherCrds, USES_UPSTREAM_CRDS } from '../support/other-crds.ts';
import { eventually, openStage, ownedBy, startStageCluster, startTestOperator } from '../support/stage.ts';

const VERSION = 'kueue.x-k8s.io/v1beta2';
const WORKLOADS = namespaced(VERSION, 'Workload');
const LOCAL_QUEUES = namespaced(VERSION, 'LocalQueue');
const FLAVORS = clusterWide(VERSION, 'ResourceFlavor');
const PRIORITIES = { ...clusterWide(VERSION, 'WorkloadPriorityClass'), plural: 'workloadpriorityclasses' };
const STAND_INS = [WORKLOADS, LOCAL_QUEUES, FLAVORS, PRIORITIES].map(
  ({ kind, plural, namespaced: inside }) => {
    const { spec, ...crd } = schemalessCrd(VERSION, kind, inside ? 'Namespaced' : 'Cluster');
    const versions = spec.versions.map((version) => ({ ...version, subresources: { status: {} } }));
    return {
      ...crd,
      metadata: { name: `${plural}.${spec.group}` },
      spec: { ...spec, names: { kind, plural }, versions },
    };
  },
);
const GPU_TAINT = { key: 'gpu', operator: 'Exists', effect: 'NoSchedule' };

const queued = (spec = {}, metadata = {}) =>
  run({ roles: [role()], ...spec }, { name: 'r', labels: QUEUED, ...metadata });
const make = ({ api }, resource, object) =>
  api.create(resource, { apiVersion: VERSION, kind: resource.kind, ...object });
const workloadsIn = ({ api, namespace }) => listAll(api, WORKLOADS, { namespace });

/** Waits until the namespace's Workload passes `test`. */
const workloadIn = (stage, test = (_workload) => true): Promise<any> =>
  eventually(async () => (await workloadsIn(stage)).find(test));

/** Writes a status as Kueue would: on the latest copy, and again after a conflict. */
const kueue = (stage, statusOf) =>
  eventually(async () => {
    const workload = await workloadIn(stage, ({ metadata }) => !metadata.deletionTimestamp);
    const patch = {
      metadata: { resourceVersion: workload.metadata.resourceVersion },
      status: statusOf(workload),
    };
    return stage.api.patch(WORKLOADS, workload.metadata, patch, { type: 'merge', subresource: 'status' });
  });

describeWithCrds("Kueue's queues", () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    const items = manifestsOf({ values: valuesOf([]), release: { name: 'h', namespace: 'h' } }).filter(
      ({ metadata }) => /^holdfast-(queues|kueue|edit)$/.test(metadata.name),
    );
    await cluster.kubectl(['create', '-f', '-'], {
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
    operator = await startTestOperator(cluster);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });

  it('starts no pod without Kueue, says what mends that, and queues once Kueue is there', async ({
    onTestFinished,
  }) => {
    const stage = await openStage(cluster, onTestFinished);
    await create(stage, queued());
    expect((await stage.status({ reason: 'KueueMissing' })).message).toContain('queue team');
    expect((await stage.holdfast(['check'])).stdout).toMatch(/run-cannot-queue[^]*Install Kueue/);
    await installOtherCrds(cluster, [], STAND_INS);
    await make(cluster, FLAVORS, {
      metadata: { name: 'a100' },
      spec: { nodeLabels: { gpu: 'a100' }, tolerations: [GPU_TAINT] },
    });
    await make(cluster, PRIORITIES, { metadata: { name: 'high' }, value: 100 });
    await stage.status({ reason: 'Queued' });
    expect(stage.created).toEqual([]);
  });

  it('goes on from the Workload alone after a restart', async ({ onTestFinished }) => {
    const [waits, runs] = [
      await openStage(cluster, onTestFinished),
      await openStage(cluster, onTestFinished),
    ];
    for (const stage of [waits, runs]) await create(stage, queued());
    await Promise.all([workloadIn(waits), kueue(runs, admitted), runs.start('r-worker-0-0')]);
    await operator.kill();
    await kueue(waits, (workload) => pending(workload, 'no room'));
    operator = await startTestOperator(cluster);
    await waits.status({ message: 'Kueue has not admitted it from the queue team: no room.' });
    await runs.exit('r-worker-0-0', 0);
    await runs.status({ phase: 'Succeeded' });
    expect([waits.created, runs.created]).toEqual([[], ['r-worker-0-0']]);
  });

  describe('a Run', () => {
    const scenario = scenariosOn(() => cluster);

    scenario('is admitted, preempted at no cost, admitted again, and finished', async (stage) => {
      const rack = { annotations: { 'kueue.x-k8s.io/podset-required-topology': 'rack' } };
      const env = [1, 2].map((value) => ({ name: 'TWICE', value: String(value) }));
      const roles = [
        role({ replicas: 2, template: template({ containers: [{ name: 'main', image: 'i', env }] }, rack) }),
      ];
      const annotations = { 'provreq.kueue.x-k8s.io/maxRunDurationSeconds': '60' };
      await create(
        stage,
        queued({ roles }, { labels: { ...QUEUED, 'kueue.x-k8s.io/priority-class': 'high' }, annotations }),
      );
      expect(await workloadIn(stage)).toMatchObject({
        metadata: { annotations, finalizers: ['kueue.x-k8s.io/resource-in-use'] },
        spec: {
          queueName: 'team',
          priority: 100,
          priorityClassRef: { kind: 'WorkloadPriorityClass', name: 'high' },
          podSets: [{ name: 'worker', count: 2, topologyRequest: { required: 'rack' } }],
        },
      });
      const check = { name: 'nodes', message: '', lastTransitionTime: '2026-01-01T00:00:00Z' };
      const slice = { domainCount: 1, valuesPerLevel: [{ universal: 'r1' }], podCounts: { universal: 2 } };
      const assignment = {
        flavors: { cpu: 'a100' },
        topologyAssignment: { levels: ['rack'], slices: [slice] },
      };
      await kueue(stage, (one) => ({
        ...reserved(one, assignment),
        admissionChecks: [{ ...check, state: 'Pending' }],
      }));
      await stage.status({ message: expect.stringContaining('the admission check nodes is Pending') });
      expect(stage.created).toEqual([]);

      const podSetUpdates = [
        { name: 'worker', annotations: { booked: 'yes' }, nodeSelector: { pool: 'new' } },
      ];
      const admissionChecks = [{ ...check, state: 'Ready', podSetUpdates }];
      await kueue(stage, (one) => ({ ...admitted(one, assignment), admissionChecks }));
      for (const name of ['r-worker-0-0', 'r-worker-1-0']) {
        expect(await stage.pod(name)).toMatchObject({
          metadata: {
            labels: { 'kueue.x-k8s.io/podset': 'worker' },
            annotations: {
              booked: 'yes',
              'kueue.x-k8s.io/workload': (await workloadIn(stage)).metadata.name,
            },
          },
          spec: {
            nodeSelector: { gpu: 'a100', pool: 'new' },
            tolerations: expect.arrayContaining([GPU_TAINT]),
            schedulingGates: [{ name: 'kueue.x-k8s.io/topology' }],
          },
        });
        await stage.kubectl([
          'patch',
          'pod',
          name,
          '--type=merge',
          '-p',
          '{"spec":{"schedulingGates":null}}',
        ]);
        await stage.start(name);
      }
      await workloadIn(stage, (one) => conditionOf(one, 'PodsReady') === 'True Started');
      await stage.exit('r-worker-0-0', 0);
      await workloadIn(stage, ({ status }) => status.reclaimablePods?.[0]?.count === 1);

      await kueue(stage, evicted);
      await stage.stopping('r-worker-1-0');
      expect((await workloadIn(stage)).status.admission).toBeDefined();
      await stage.exit('r-worker-1-0', 143);
      await workloadIn(
        stage,
        (one) => !one.status.admission && conditionOf(one, 'Requeued') === 'True Preempted',
      );
      await stage.incident('r-worker-1-0', {
        cause: 'OwnerStopped',
        summary: expect.stringMatching(/^Kueue .*Preempted/),
      });

      await kueue(stage, (one) => ({ ...admitted(one), admissionChecks: [] }));
      expect((await stage.pod('r-worker-1-1')).spec.nodeSelector).toBeUndefined();
      await stage.exit('r-worker-1-1', 0);
      await stage.status({ phase: 'Succeeded', failures: 0, disruptions: 0 });
      await workloadIn(stage, (one) => conditionOf(one, 'Finished') && !one.metadata.finalizers?.length);
      expect(stage.created).toHaveLength(3);
    });

    scenario("gets its namespace's default queue, also when the label is removed", async (stage) => {
      await make(stage, LOCAL_QUEUES, { metadata: stage.ref('default'), spec: { clusterQueue: 'all' } });
      const handle = await create(stage, queued());
      await workloadIn(stage);
      await handle.patch({ metadata: { labels: null } });
      await workloadIn(stage, ({ spec }) => spec.queueName === 'default');
      expect((await handle.read()).metadata.labels).toEqual({ 'kueue.x-k8s.io/queue-name': 'default' });
      await create(stage, queued({}, { name: 'bare', labels: {} }));
      await stage.status({ message: expect.stringContaining('queue default') }, 'bare');
      expect(stage.created).toEqual([]);
    });

    scenario(
      'stops when its Workload is deleted, and leaves no finalizer when it is deleted itself',
      async (stage) => {
        await create(stage, queued());
        const { metadata } = await kueue(stage, admitted);
        await stage.start('r-worker-0-0');
        await stage.api.delete(WORKLOADS, metadata);
        await stage.stopping('r-worker-0-0');
        await stage.exit('r-worker-0-0', 143);
        await workloadIn(stage, (one) => one.metadata.uid !== metadata.uid);
        await stage.api.delete(RUNS, stage.ref('r'));
        // As the garbage collector does, once it has heard of these kinds.
        await stage.api.delete(WORKLOADS, metadata);
        await eventually(async () => (await workloadsIn(stage)).length === 0);
        expect(stage.created).toEqual(['r-worker-0-0']);
      },
    );

    if (USES_UPSTREAM_CRDS)
      scenario("made from each of Kueue's examples gets a Workload in its queue", async (stage) => {
        const submitted = exampleJobs().map(async (source, i) => {
          const { metadata, ...made } = load(source).runs[0].manifest;
          await create(stage, { ...made, metadata: { labels: metadata.labels, name: `e${i}` } });
          const { spec } = await workloadIn(stage, (one) => one.metadata.ownerReferences[0].name === `e${i}`);
          expect(spec.queueName).toBe(metadata.labels['kueue.x-k8s.io/queue-name']);
        });
        await Promise.all(submitted);
        expect(stage.created).toEqual([]);
      });

    scenario('names a priority class that does not exist', async (stage) => {
      await create(stage, queued({}, { labels: { ...QUEUED, 'kueue.x-k8s.io/priority-class': 'top' } }));
      await stage.status({
        reason: 'WorkloadRefused',
        message: expect.stringContaining('no WorkloadPriorityClass named top'),
      });
    });

    scenario("says that Kueue's webhook refuses its pods", async (stage) => {
      const lift = await stage.refuse('CREATE', 'mpod.kb.io: workload owner not found');
      await create(stage, queued());
      await stage.status({
        reason: 'KueueCannotReadRuns',
        message: expect.stringContaining('kueue.serviceAccount'),
      });
      await lift();
      await workloadIn(stage);
      const account = '--as=system:serviceaccount:kueue-system:kueue-controller-manager';
      expect(await stage.kubectl(['auth', 'can-i', 'watch', 'runs', account])).toMatchObject({ code: 0 });
    });

    scenario(
      'of an adopted job is suspended through its Workload, since Kueue owns the field',
      async (stage) => {
        const handle = await create(
          stage,
          job({ managedBy: 'holdfast.dev/controller' }, { name: 'j', labels: QUEUED }),
        );
        const owner = await handle.read();
        const labels = { 'kueue.x-k8s.io/job-uid': owner.metadata.uid };
        await make(stage, WORKLOADS, {
          metadata: { ...stage.ref('job-j'), ...ownedBy(owner), labels },
          spec: { queueName: 'team', podSets: [{ name: 'main', count: 1, template: template() }] },
        });
        await stage.status({}, 'j');
        for (const [command, done, active] of [
          ['suspend', 'suspended', false],
          ['resume', 'resumed', true],
        ] as const) {
          expect((await stage.holdfast([command, 'job/j'])).stdout).toBe(`Job j ${done}.\n`);
          expect((await workloadIn(stage)).spec.active).toBe(active);
          expect((await handle.read()).spec.suspend).toBe(false);
        }
        await stage.api.delete(WORKLOADS, stage.ref('job-j'));
      },
    );

    scenario(
      'of an adopted job is not queued again, and has its Workload resized for more memory',
      async (stage) => {
        await make(stage, LOCAL_QUEUES, { metadata: stage.ref('default'), spec: { clusterQueue: 'all' } });
        const containers = [{ name: 'main', image: 'i', resources: { limits: { memory: '1Gi' } } }];
        const pods = template({ restartPolicy: 'Never', containers });
        const spec = { managedBy: 'holdfast.dev/controller', backoffLimit: 0, suspend: true, template: pods };
        const handle = await create(
          stage,
          job(spec, { name: 'j', labels: QUEUED, annotations: { 'holdfast.dev/max-memory': '4Gi' } }),
        );
        await make(stage, WORKLOADS, {
          metadata: { ...stage.ref('job-j'), ...ownedBy(await handle.read()) },
          spec: { queueName: 'team', podSets: [{ name: 'main', count: 1, template: pods }] },
        });
        await kueue(stage, admitted);
        await handle.patch({ spec: { suspend: false } });
        await stage.exit('j-0-0', 137, { reason: 'OOMKilled' });

        await workloadIn(stage, (one) => one.spec.active === false);
        await handle.patch({ spec: { suspend: true } });
        await kueue(stage, (one) => released({ status: evicted(one, 'Deactivated') }));
        const resized = await workloadIn(stage, (one) => one.spec.active);
        expect(resized.spec.podSets[0].template.spec).toMatchObject({
          containers,
          overhead: { memory: '1Gi' },
        });
        expect(stage.created).toEqual(['j-0-0']);
        await kueue(stage, admitted);
        await handle.patch({ spec: { suspend: false } });
        expect((await stage.pod('j-0-1')).spec.containers[0].resources.limits).toEqual({ memory: '2Gi' });
        expect(await workloadsIn(stage)).toHaveLength(1);
      },
    );

    scenario(
      'must name a queue where that is required',
      async (stage) => {
        await stage.kubectl(['create', 'rolebinding', 'ann', '--clusterrole=holdfast-edit', '--user=ann']);
        const asAnn = async (args: string[], input?: object) =>
          (await stage.kubectl([...args, '--as=ann'], input)).stderr;
        const submit = (manifest: object) => asAnn(['create', '-f', '-'], manifest);
        const REFUSED = /must wait in one of Kueue's queues/;
        expect(
          await eventually(
            () => submit(queued()),
            (stderr) => expect(stderr).toBe(''),
          ),
        ).toBe('');

        const adopted = await create(
          stage,
          job({ managedBy: 'holdfast.dev/controller' }, { name: 'j', labels: QUEUED }),
        );
        await stage.status({ active: 1 }, 'j');
        const owner = await adopted.read();
        const forged = { ...ownedBy(owner), annotations: { 'holdfast.dev/adopted': owner.metadata.uid } };
        const { apiVersion, spec } = queued();
        const source = { redisStream: { address: '127.0.0.1:1', stream: 's', group: 'g' } };
        const refusals = await Promise.all([
          submit(queued({}, { name: 'a', labels: {} })),
          submit(queued({}, { name: 'b', labels: { 'kueue.x-k8s.io/queue-name': '' } })),
          submit(queued({}, { name: 'c', labels: {}, ...forged })),
          submit({ apiVersion, kind: 'Dispatcher', metadata: { name: 'd' }, spec: { source, run: spec } }),
          asAnn(['label', 'run', 'r', 'kueue.x-k8s.io/queue-name-']),
          asAnn([
            'patch',
            'run',
            'j',
            '--type=json',
            '-p',
            '[{"op":"add","path":"/spec/roles/0/replicas","value":9}]',
          ]),
        ]);
        for (const refusal of refusals) expect(refusal).toMatch(REFUSED);

        // With the label, a forged owner does not spare it the queue.
        expect(await submit(queued({}, { name: 'e', ...forged }))).toBe('');
        await stage.status({ reason: 'Queued' }, 'e');
        expect(await asAnn(['patch', 'run', 'j', '--type=merge', '-p', '{"spec":{"cancel":true}}'])).toBe('');
        expect(stage.created).toEqual(['j-0-0']);
      },
      { 'holdfast.dev/require-queue': 'true' },
    );
  });

  it('uninstall leaves no Workload to hold quota', async () => {
    await operator.stop();
    const { code, stderr } = await holdfast(['uninstall', '--force'], { kubeconfig: cluster.kubeconfig });
    expect(code, stderr).toBe(0);
    expect((await listAll(cluster.api, WORKLOADS)).map(({ metadata }) => metadata.name)).toEqual(['job-j']);
  });
});
