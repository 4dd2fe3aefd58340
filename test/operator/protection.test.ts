/** Protection on a real control plane, with the built-in Job controller. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { DISRUPTION_BUDGETS, EVENTS, JOBS, NAMESPACES, NODES, PODS } from '../../src/kube/resources.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { startOperatorProcess } from '../support/command.ts';
import {
  actingAs,
  CLUSTER_AUTOSCALER,
  defineKind,
  eventually,
  KARPENTER,
  openStage,
  ownedBy,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { createPod } from './support.ts';

const FIRST = 'r-worker-0-0';
const PROTECT = 'holdfast.dev/protect';
const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const DISRUPT = 'karpenter.sh/do-not-disrupt';
const BOTH = { [SAFE]: 'false', [DISRUPT]: 'true' };
const marked = (pod) =>
  pod.metadata.annotations?.[SAFE] === 'false' && pod.metadata.annotations[DISRUPT] === 'true';
const unmarked = (pod) =>
  pod.metadata.annotations?.[SAFE] !== 'false' && !pod.metadata.annotations?.[DISRUPT];
const label = (api, resource, ref, value, key = PROTECT) =>
  api.patch(resource, ref, { metadata: { labels: { [key]: value } } }, { type: 'merge' });
const taint = (stage, key: string, name = stage.node) =>
  stage.api.patch(NODES, { name }, { spec: { taints: [{ key, effect: 'NoSchedule' }] } }, { type: 'merge' });
const events = async (stage, reason: string, namespace = stage.namespace) =>
  listAll(stage.api, EVENTS, { namespace, fieldSelector: `reason=${reason}` });

describeCluster('protection', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());

  describe('by a running operator', () => {
    let operator, scaledJobs, volcanoJobs, nodeClaims, workflows;
    beforeAll(async () => {
      operator = await startTestOperator(cluster, {
        ...WITH_WEBHOOKS,
        autoscalers: ['robot:*'],
        labelGpuNodes: true,
      });
      // After the operator has started, as when KEDA is installed later.
      scaledJobs = await defineKind(cluster, 'keda.sh/v1alpha1', 'ScaledJob');
      volcanoJobs = await defineKind(cluster, 'batch.volcano.sh/v1alpha1', 'Job');
      nodeClaims = await defineKind(cluster, 'karpenter.sh/v1', 'NodeClaim', false);
      workflows = await defineKind(cluster, 'example.com/v1', 'Pipeline');
    });
    afterAll(() => operator.stop());
    const scenario = (title: string, labels, body) =>
      it.concurrent(title, async ({ onTestFinished: finished }) =>
        body(await openStage(cluster, finished, labels), (username) => actingAs(cluster, username, finished)),
      );
    const create = (stage, resource, name, fields) =>
      stage.api.create(resource, {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        ...fields,
        metadata: { ...stage.ref(name), ...fields.metadata },
      });

    scenario(
      'keeps forty Jobs through both autoscalers, and frees their nodes as they finish',
      { [PROTECT]: 'true' },
      async (stage, as) => {
        const autoscalers = [await as(CLUSTER_AUTOSCALER), await as(KARPENTER)];
        const metadata = { annotations: { [SAFE]: 'false' } };
        const podSpec = {
          containers: [
            { name: 'fold', image: 'example.com/fold:1', resources: { limits: { 'nvidia.com/gpu': 1 } } },
          ],
        };
        const pods = await Promise.all(
          Array.from({ length: 40 }, (_, i) => stage.job(`fold-${i}`, { metadata, podSpec })),
        );
        await Promise.all(pods.slice(1).map((pod) => stage.start(pod)));
        await stage.bind(pods[0]);
        for (const [i, key] of ['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted'].entries()) {
          await taint(stage, key);
          for (const [job, pod] of pods.entries()) {
            await expect(stage.evict(pod, autoscalers[i])).rejects.toMatchObject({
              code: 429,
              message: expect.stringContaining(`Job ${stage.namespace}/fold-${job}.`),
            });
          }
        }
        await eventually(
          () => stage.pods(),
          (all) =>
            expect(all.filter((pod) => marked(pod) && !pod.metadata.deletionTimestamp)).toHaveLength(40),
        );
        expect((await stage.holdfast(['status'])).stdout).toMatch(
          new RegExp(`${stage.node} +Job/fold-39 +1 +Autoscalers +\\d+[ms]`),
        );

        await Promise.all(pods.map((pod) => stage.exit(pod, 0)));
        // The webhook answers from its cache, and an autoscaler asks again.
        await eventually(() => stage.evict(pods[0], autoscalers[0]));
        await eventually(async () => (await stage.pods()).every(unmarked));
        expect(
          (await stage.kubectl(['wait', '--for=condition=Complete', 'jobs', '--all', '--timeout=90s'])).code,
        ).toBe(0);
        expect(JSON.parse((await stage.holdfast(['status', '-o', 'json'])).stdout).heldNodes).toEqual([]);
      },
    );

    // By itself, since the hook fails open after 2 s, and forty Jobs beside it can take longer than that on two cores.
    it('is there from the moment of creation, whoever asks for it', async ({ onTestFinished: finished }) => {
      const stage = await openStage(cluster, finished);
      const as = (username) => actingAs(cluster, username, finished);
      const labels = { [PROTECT]: 'true' };
      const pipeline = await create(stage, workflows, 'w', { metadata: { labels } });
      expect((await createPod(stage, 'by-owner', ownedBy(pipeline))).metadata.annotations).toMatchObject(
        BOTH,
      );
      expect((await createPod(stage, 'unasked')).metadata.annotations).toBeUndefined();
      expect(
        (await createPod(stage, 'service', { labels, ...ownedBy(pipeline) }, { restartPolicy: 'Always' }))
          .metadata.annotations,
      ).toMatchObject(BOTH);
      const robot = await as('robot:scaler');
      await createPod(stage, 'just-bound', { labels }, { nodeName: stage.node });
      await expect(stage.evict('just-bound', robot)).rejects.toMatchObject({ code: 429 });
      await stage.evict('unasked', robot);
    });

    it("covers the pods of a RayJob's cluster as a job's, and records their endings", async ({
      onTestFinished: finished,
    }) => {
      const stage = await openStage(cluster, finished, { [PROTECT]: 'true' });
      const [rayJobs, rayClusters] = await Promise.all(
        ['RayJob', 'RayCluster'].map((kind) => defineKind(cluster, 'ray.io/v1', kind)),
      );
      const job = await create(stage, rayJobs, 'tune', {});
      const worker = async (name: string, metadata) =>
        createPod(stage, `${name}-worker`, ownedBy(await create(stage, rayClusters, name, { metadata })), {
          restartPolicy: 'Always',
        });
      await worker('tune-x', ownedBy(job));
      await worker('shared', {});
      await stage.pod('tune-x-worker', marked);
      await stage.start('tune-x-worker');
      await stage.evict('tune-x-worker');
      await stage.exit('tune-x-worker', 143);
      await stage.incident('tune-x-worker', {
        cause: 'Evicted',
        owners: [{ kind: 'RayCluster' }, { kind: 'RayJob' }],
      });
      expect((await stage.holdfast(['why', 'rayjob/tune'])).stdout).toContain('tune-x-worker');
      expect(unmarked(await stage.pod('shared-worker'))).toBe(true);
    });

    scenario(
      'reaches the executors of a SparkApplication that is labelled while it runs',
      {},
      async (stage) => {
        const applications = await defineKind(cluster, 'sparkoperator.k8s.io/v1beta2', 'SparkApplication');
        const application = await create(stage, applications, 'etl', {});
        const driver = await createPod(stage, 'etl-driver', ownedBy(application));
        const ownerReferences = [
          ...ownedBy(driver).ownerReferences,
          { ...ownedBy(application).ownerReferences[0], controller: undefined },
        ];
        await createPod(stage, 'etl-exec-1', { ownerReferences });
        await label(stage.api, applications, stage.ref('etl'), 'true');
        await stage.pod('etl-exec-1', marked);
      },
    );

    scenario("lets a person's drain through", { [PROTECT]: 'true' }, async (stage) => {
      const pod = await stage.job('j');
      await stage.start(pod);
      const draining = stage.kubectl(['drain', stage.node]);
      await stage.stopping(pod);
      await stage.exit(pod, 143);
      expect((await draining).code).toBe(0);
      await stage.incident(pod, {
        cause: 'Evicted',
        protection: { explanation: expect.stringContaining('autoscalers alone') },
      });
    });

    scenario(
      'yields to an explicit opposite value, and to a nearer label',
      { [PROTECT]: 'true' },
      async (stage, as) => {
        const { metadata } = await createPod(stage, 'p', { annotations: { [SAFE]: 'true' } });
        expect(metadata.annotations).toMatchObject({ [SAFE]: 'true', [DISRUPT]: 'true' });
        await expect(stage.evict('p', await as(KARPENTER))).rejects.toMatchObject({ code: 429 });
        await stage.evict('p', await as(CLUSTER_AUTOSCALER));
        expect(
          unmarked(await stage.pod(await stage.job('j', { metadata: { labels: { [PROTECT]: 'false' } } }))),
        ).toBe(true);
      },
    );

    scenario('is added to running pods, and opting out removes only what was added', {}, async (stage) => {
      const own = { [DISRUPT]: 'true', team: 'a' };
      const pod = await stage.job('j', { pod: { annotations: own } });
      await stage.start(pod);
      for (const [resource, ref] of [
        [NAMESPACES, { name: stage.namespace }],
        [JOBS, stage.ref('j')],
      ]) {
        await label(stage.api, resource, ref, 'true');
        await stage.pod(pod, marked);
        await label(stage.api, resource, ref, null);
        expect((await stage.pod(pod, (each) => !marked(each))).metadata.annotations).toEqual(own);
      }
    });

    scenario("follows a Run's level, with one budget that gives way to the user's own", {}, async (stage) => {
      const budgets = async () =>
        (await listAll(stage.api, DISRUPTION_BUDGETS, { namespace: stage.namespace })).map(
          ({ metadata }) => metadata.name,
        );
      await stage.submit({ protection: 'AllEvictions' });
      await stage.start(FIRST);
      await eventually(async () => (await budgets()).length === 1);
      await expect(stage.evict(FIRST)).rejects.toMatchObject({
        code: 429,
        message: expect.stringContaining('disruption budget'),
      });

      await stage.kubectl(['create', 'pdb', 'own', '--selector=holdfast.dev/run=r', '--min-available=1']);
      await eventually(budgets, (names) => expect(names).toEqual(['own']));
      await stage.kubectl(['delete', 'pdb', 'own']);
      await eventually(budgets, (names) => expect(names).toEqual(['holdfast-protection']));

      await stage.edit({ protection: 'None' });
      expect((await stage.pod(FIRST, unmarked)).metadata.annotations[SAFE]).toBe('true');
      await eventually(async () => (await budgets()).length === 0);
      await stage.evict(FIRST);
    });

    scenario(
      'is lifted by holdfast release, which says what else still holds the node',
      { [PROTECT]: 'AllEvictions' },
      async (stage, as) => {
        const [pod, own] = [await stage.job('j'), await stage.job('own', { pod: { annotations: BOTH } })];
        await stage.submit();
        for (const name of [pod, own, FIRST]) await stage.start(name);
        for (const name of [pod, own])
          await stage.pod(name, ({ metadata }) => metadata.labels['holdfast.dev/budget']);
        expect(await stage.holdfast(['release', 'job/j'])).toMatchObject({
          code: 0,
          stdout: 'Released 1 pod of Job/j.\n',
          stderr: '',
        });
        expect(marked(await stage.pod(FIRST))).toBe(true);
        const { stdout, stderr } = await stage.holdfast(['release', `node/${stage.node}`]);
        expect([stdout, stderr]).toEqual([
          expect.stringContaining('Released 2 pods'),
          expect.stringContaining(`kubectl annotate pod ${own}`),
        ]);
        const autoscaler = await as(KARPENTER);
        for (const name of [pod, FIRST]) await eventually(() => stage.evict(name, autoscaler));
        await stage.exit(FIRST, 143);
        await stage.incident(FIRST, {
          cause: 'ScaleDown',
          protection: { explanation: expect.stringContaining('holdfast release') },
        });
        expect((await stage.holdfast(['release', 'job/none'])).code).toBe(2);
      },
    );

    scenario(
      "gives way to a spot notice: a Run's pod is restarted elsewhere, and another's is only unprotected",
      { [PROTECT]: 'true' },
      async (stage) => {
        const other = await stage.job('j');
        await stage.submit({ retries: { failures: 0 } });
        await Promise.all([stage.start(other), stage.start(FIRST)]);
        await taint(stage, 'aws-node-termination-handler/spot-itn');
        expect((await stage.stopping(FIRST)).metadata.deletionGracePeriodSeconds).toBe(30);
        expect((await stage.pod(other, unmarked)).metadata.deletionTimestamp).toBeUndefined();
        await stage.exit(FIRST, 0);
        await stage.pod('r-worker-0-1', marked);
        await stage.incident(FIRST, {
          cause: 'SpotReclaimed',
          chargedTo: 'disruptions',
          summary: expect.stringContaining('in time to checkpoint'),
        });
      },
    );

    scenario("gives way before a NodeClaim's deadline, by each pod's grace period", {}, async (stage) => {
      await stage.submit({
        roles: [
          role({ template: template({ terminationGracePeriodSeconds: 3600 }) }),
          role({ name: 'quick' }),
        ],
      });
      await Promise.all([stage.start(FIRST), stage.start('r-quick-0-0')]);
      const annotations = {
        'karpenter.sh/nodeclaim-termination-timestamp': new Date(Date.now() + 1_800_000).toISOString(),
      };
      await stage.api.create(nodeClaims, {
        apiVersion: 'karpenter.sh/v1',
        kind: 'NodeClaim',
        metadata: { name: stage.node, annotations },
        status: { nodeName: stage.node },
      });
      await stage.stopping(FIRST);
      await stage.exit(FIRST, 143);
      await stage.incident(FIRST, {
        cause: 'ScaleDown',
        chargedTo: 'disruptions',
        summary: expect.stringContaining('terminationGracePeriod'),
      });
      expect(await stage.pod('r-quick-0-0', marked)).not.toHaveProperty('metadata.deletionTimestamp');
    });

    scenario("names Karpenter's deadline when it deletes a protected pod in haste", {}, async (stage, as) => {
      await stage.submit({ protection: 'AllEvictions' });
      await stage.start(FIRST);
      await (await as(KARPENTER)).delete(PODS, stage.ref(FIRST), { gracePeriodSeconds: 10 });
      await stage.exit(FIRST, 137);
      await stage.incident(FIRST, {
        cause: 'ScaleDown',
        chargedTo: 'disruptions',
        summary: expect.stringMatching(/by Karpenter.*terminationGracePeriod.*cut from 30 s to 10 s/),
        remedy: expect.stringMatching(/^Make the NodePool's terminationGracePeriod longer/),
      });
    });

    scenario('names the toleration for which Karpenter passed a pod over', {}, async (stage, as) => {
      await stage.submit({
        roles: [role({ template: template({ tolerations: [{ operator: 'Exists' }] }) })],
      });
      await stage.start(FIRST);
      await taint(stage, 'karpenter.sh/disrupted');
      await (await as(KARPENTER)).delete(NODES, { name: stage.node });
      await stage.incident(FIRST, {
        cause: 'ScaleDown',
        summary: expect.stringContaining('it tolerates the taint'),
      });
    });

    scenario(
      'makes the rollout of protected ScaledJobs gradual, and takes that back when no Job runs',
      {},
      async (stage) => {
        const strategy = async (name) =>
          (await stage.api.get(scaledJobs, stage.ref(name))).spec.rollout?.strategy;
        const labels = { [PROTECT]: 'true' };
        const existing = await create(stage, scaledJobs, 'existing', { spec: {} });
        expect(
          (await create(stage, scaledJobs, 'new', { metadata: { labels }, spec: {} })).spec.rollout,
        ).toEqual({ strategy: 'gradual' });
        await create(stage, scaledJobs, 'chosen', {
          metadata: { labels },
          spec: { rollout: { strategy: 'immediate' } },
        });
        await stage.api.patch(
          scaledJobs,
          stage.ref('new'),
          { spec: { rollout: null, maxReplicaCount: 3 } },
          { type: 'merge' },
        );
        expect([await strategy('existing'), await strategy('new'), await strategy('chosen')]).toEqual([
          undefined,
          'gradual',
          'immediate',
        ]);

        const pod = await stage.job('existing-x', { metadata: ownedBy(existing) });
        await label(stage.api, NAMESPACES, { name: stage.namespace }, 'true');
        await eventually(async () => (await events(stage, 'RolloutMadeGradual')).length === 2);
        await stage.pod(pod, marked);
        await label(stage.api, NAMESPACES, { name: stage.namespace }, null);
        await stage.pod(pod, unmarked);
        expect(await strategy('existing')).toBe('gradual');
        await stage.exit(pod, 0);
        await eventually(async () => (await strategy('existing')) === undefined);
      },
    );

    scenario(
      "keeps the node of a running Volcano Job's finished pod, until the job ends",
      {},
      async (stage) => {
        const annotations = async () =>
          (await stage.api.get(NODES, { name: stage.node })).metadata.annotations;
        const before = await eventually(annotations);
        const job = await create(stage, volcanoJobs, 'tiles', {
          metadata: { labels: { 'holdfast.dev/keep-nodes': 'true' } },
          spec: {},
        });
        await createPod(stage, 'tiles-0', ownedBy(job));
        await stage.exit('tiles-0', 0);
        await eventually(annotations, (now) =>
          expect(now).toMatchObject({
            'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
            [DISRUPT]: 'true',
          }),
        );
        expect((await stage.holdfast(['status'])).stdout).toMatch(/Job\/tiles +1 +KeepNodes/);
        await stage.api.patch(
          volcanoJobs,
          job.metadata,
          { status: { state: { phase: 'Completed' } } },
          { type: 'merge' },
        );
        await eventually(annotations, (now) => expect(now).toEqual(before));
      },
    );

    scenario('labels a GPU node as it registers, or when its instance type arrives', {}, async (stage) => {
      const type = { 'node.kubernetes.io/instance-type': 'g5.xlarge' };
      const accelerator = { 'k8s.amazonaws.com/accelerator': 'nvidia-a10g' };
      expect((await stage.addNode(`${stage.node}-gpu`, { labels: type })).metadata.labels).toEqual({
        ...type,
        ...accelerator,
      });
      await stage.api.patch(NODES, { name: stage.node }, { metadata: { labels: type } }, { type: 'merge' });
      await eventually(
        () => stage.api.get(NODES, { name: stage.node }),
        ({ metadata }) => expect(metadata.labels).toMatchObject(accelerator),
      );
    });
  });

  it('ends at the maximum time, only reports GPU nodes by default, and blocks nothing once the operator is dead', async () => {
    const stage = await openStage(cluster, onTestFinished, { [PROTECT]: 'true' });
    const operator = await startOperatorProcess(cluster.kubeconfig, '--max-protection=2s');
    onTestFinished(() => void operator.child.kill('SIGKILL'));
    const [old, waiting] = [await stage.job('old'), await stage.job('waiting')];
    await stage.start(old);
    await eventually(
      () => stage.pod(old),
      ({ metadata }) => expect(metadata.annotations).toEqual({ 'holdfast.dev/released': 'MaximumTime' }),
    );
    const node = `${stage.node}-gpu`;
    await stage.addNode(node, { labels: { 'node.kubernetes.io/instance-type': 'p3.2xlarge' } });
    await eventually(async () =>
      (await events(stage, 'AcceleratorLabelMissing', 'default')).some(
        ({ involvedObject }) => involvedObject.name === node,
      ),
    );
    expect((await stage.api.get(NODES, { name: node })).metadata.labels).not.toHaveProperty([
      'k8s.amazonaws.com/accelerator',
    ]);

    operator.child.kill('SIGKILL');
    await operator.result;
    expect((await cluster.kubectl(['get', 'validatingwebhookconfiguration', 'holdfast'])).code).toBe(0);
    await stage.job('new');
    await stage.evict(waiting, await actingAs(cluster, CLUSTER_AUTOSCALER, onTestFinished));
    await stage.api.delete(PODS, stage.ref(old));
    await Promise.all([stage.gone(waiting), stage.stopping(old)]);
  });
});
