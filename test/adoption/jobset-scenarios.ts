/** Adopted JobSets. These join the control plane of `kinds.test.ts`. */
import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import { PODS, RUNS, SERVICES, VOLUME_CLAIMS } from '../../src/kube/resources.ts';
import { omit } from '../../src/util/json.ts';
import { caseText, jobSet, replicatedJob, template } from '../formats/support.ts';
import { eventually } from '../support/stage.ts';
import { HAS } from '../support/versions.ts';
import {
  create,
  eventAbout,
  hasCreated,
  MANAGED,
  onceRunning,
  OURS,
  playKubelet,
  resourceOf,
} from './support.ts';

const key = (name: string) => `jobset.sigs.k8s.io/${name}`;

/** The labels of real pods that Holdfast's lack. docs/jobset.md lists these. */
const NOT_GIVEN = [
  // No Job exists.
  'controller-uid',
  'batch.kubernetes.io/controller-uid',
  // JobSet's own webhook adds it, to Holdfast's pods too.
  key('priority'),
];

const notOurs = (marks = {}) =>
  Object.fromEntries(
    Object.entries(marks).filter(([name]) => !/holdfast|karpenter|cluster-autoscaler/.test(name)),
  );

/** What a program can see of a pod. */
const seenOf = ({ metadata, spec }) => ({
  labels: notOurs(metadata.labels),
  annotations: notOurs(metadata.annotations),
  hostname: spec.hostname,
  subdomain: spec.subdomain,
  env: spec.containers[0].env.filter(({ name }) => !name.startsWith('HOLDFAST_')),
});

/** Without times, and with the entries in one order: the real controller's is random. */
const timeless = ({ conditions, replicatedJobsStatus, ...rest }) => ({
  ...rest,
  conditions: conditions?.map((one) => omit(one, ['lastTransitionTime'])),
  replicatedJobsStatus: replicatedJobsStatus.toSorted((a, b) => a.name.localeCompare(b.name)),
});

/** Submits a recorded JobSet, and compares what happens with what the real controller did. */
async function replay(stage, name: string) {
  const recorded = JSON.parse(caseText(`real-logs/jobset-${name}.json`));
  const set = await create(stage, recorded.manifest);
  const { uid } = (await set.read()).metadata;
  const pods = [];
  return {
    async start(...names: string[]) {
      for (const pod of names) pods.push(await stage.start(pod));
    },
    /** Waits for the status that the real controller wrote at this position. */
    reaches: (position: number) =>
      eventually(set.read, ({ status }) =>
        expect(timeless(status)).toEqual(timeless(recorded.statuses.at(position).status)),
      ),
    comparePods() {
      const identity = ({ hostname, labels }) => `${hostname} ${labels[key('restart-attempt')]}`;
      const byIdentity = (list) => Object.fromEntries(list.map((pod) => [identity(pod), pod]));
      const expected = recorded.pods.map(({ name: _random, ...pod }) => {
        const job = `${stage.namespace}/${pod.labels['job-name']}`;
        expect(pod.labels[key('job-key')]).toBe(sha1(job.replace(stage.namespace, 'js-ctl')));
        const here = { [key('jobset-uid')]: uid, [key('job-key')]: sha1(job) };
        const labels = { ...omit(pod.labels, NOT_GIVEN), ...here };
        return { ...pod, labels, annotations: { ...pod.annotations, ...here } };
      });
      expect(byIdentity(pods.map(seenOf))).toEqual(byIdentity(expected));
      expect(stage.created).toHaveLength(recorded.pods.length);
      for (const pod of pods) expect(pod.metadata.ownerReferences).toMatchObject([{ kind: 'JobSet', uid }]);
    },
    recorded,
  };
}

const sha1 = (text: string) => createHash('sha1').update(text).digest('hex');

export function jobSetScenarios(scenario) {
  scenario(
    'the recorded JobSet with a leader has the real pods and statuses',
    async (stage) => {
      const real = await replay(stage, 'steps');
      await real.reaches(1);
      await hasCreated(stage, ['steps-leader-0-0-0']);
      await real.start('steps-leader-0-0-0');
      await real.reaches(3);
      await real.start('steps-workers-0-0-0', 'steps-workers-1-0-0', 'steps-workers-0-1-0');
      await real.reaches(4);
      await real.start('steps-workers-1-1-0');
      await real.reaches(5);
      const { clusterIP, publishNotReadyAddresses } = real.recorded.service.spec;
      const service = await stage.api.get(SERVICES, stage.ref('steps'));
      expect(service.spec).toMatchObject({ clusterIP, publishNotReadyAddresses });
      for (const pod of ['0-0', '0-1', '1-0', '1-1']) await stage.exit(`steps-workers-${pod}-0`, 0);
      await real.reaches(-1);
      await stage.stopping('steps-leader-0-0-0');
      real.comparePods();
    },
    MANAGED,
  );

  scenario(
    'the recorded JobSet that restarts has the real pods and statuses',
    async (stage) => {
      const real = await replay(stage, 'restarts');
      await real.reaches(2);
      await real.start('restarts-workers-0-0-0', 'restarts-workers-1-0-0');
      await real.reaches(3);
      await stage.exit('restarts-workers-1-0-0', 3);
      await stage.stopping('restarts-workers-0-0-0');
      await stage.exit('restarts-workers-0-0-0', 143);
      await real.reaches(8);
      await real.start('restarts-workers-0-0-1');
      await real.reaches(9);
      await real.start('restarts-workers-1-0-1');
      await real.reaches(10);
      await stage.exit('restarts-workers-1-0-1', 3);
      await stage.stopping('restarts-workers-0-0-1');
      await stage.exit('restarts-workers-0-0-1', 143);
      await real.reaches(-1);
      real.comparePods();
      await eventAbout(stage, 'restarts', 'ReachedMaxRestarts', 'JobSet');
    },
    MANAGED,
  );

  scenario('a disruption restarts a JobSet and spends none of maxRestarts', async (stage) => {
    const peers = ['s-w-0-0-0', 's-w-0-1-0', 's-w-1-0-0'];
    const pods = await playKubelet(stage, ({ metadata: { name } }) =>
      name.endsWith('-1') ? 0 : name === 's-w-1-1-0' ? onceRunning(stage, peers, 'evict') : 'run',
    );
    const spec = { ...OURS, failurePolicy: { maxRestarts: 0 } };
    const set = await create(stage, jobSet([replicatedJob('w', 2, {}, { replicas: 2 })], spec));
    const status = await set.status({ terminalState: 'Completed', restarts: 1 });
    await pods.stop();
    expect(status.restartsCountTowardsMax).toBeUndefined();
    expect(stage.created).toHaveLength(8);
    expect((await stage.holdfast(['why', 'jobset/s'])).stdout).toContain('s-w-1-1-0');
    expect((await stage.holdfast(['status', 'jobset/s'])).stdout).toContain('Run s succeeded');
  });

  scenario("a JobSet's status names the rules that restart and fail it", async (stage) => {
    const podFailurePolicy = { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [7] } }] };
    const rules = [
      {
        name: 'again',
        action: 'RestartJobSetAndIgnoreMaxRestarts',
        onJobFailureReasons: ['PodFailurePolicy'],
      },
      { name: 'stop', action: 'FailJobSet' },
    ];
    const spec = {
      ...OURS,
      failurePolicy: { maxRestarts: 5, rules },
      startupPolicy: { startupPolicyOrder: 'InOrder' },
    };
    const set = await create(stage, jobSet([replicatedJob('w', 1, { podFailurePolicy })], spec));
    const holding = async (expected: object) =>
      (await set.status(expected)).conditions.flatMap(({ status, reason }) =>
        status === 'True' ? reason : [],
      );
    await set.status({ conditions: [{ type: 'StartupPolicyInProgress' }] });
    await stage.exit('s-w-0-0-0', 7);
    expect(await holding({ restarts: 1 })).toContain('FailurePolicy_again');
    await stage.start('s-w-0-0-1');
    expect(await holding({ replicatedJobsStatus: [{ ready: 1 }] })).toEqual([
      'InOrderStartupPolicyCompleted',
    ]);
    await stage.exit('s-w-0-0-1', 1);
    expect(await holding({ terminalState: 'Failed', restarts: 1 })).toContain(
      'FailJobSetFailurePolicyAction',
    );
  });

  scenario('a suspended JobSet takes new node selectors, and keeps the Jobs that are done', async (stage) => {
    const after = { dependsOn: [{ name: 'fetch', status: 'Complete' }] };
    const set = await create(stage, jobSet([replicatedJob('fetch'), replicatedJob('w', 1, {}, after)], OURS));
    await stage.exit('s-fetch-0-0-0', 0);
    await stage.start('s-w-0-0-0');
    expect(await stage.holdfast(['suspend', 'jobset/s'])).toMatchObject({ code: 0 });
    await stage.stopping('s-w-0-0-0');
    // Kueue gives the quota away once nothing is active.
    await set.status({ conditions: [{ type: 'Suspended' }], replicatedJobsStatus: [{}, { active: 1 }] });
    await stage.exit('s-w-0-0-0', 143);
    await set.status({ replicatedJobsStatus: [{ succeeded: 1 }, { active: 0 }] });
    const path = '/spec/replicatedJobs/1/template/spec/template/spec/nodeSelector';
    const resume = { op: 'replace', path: '/spec/suspend', value: false };
    await set.patch([{ op: 'add', path, value: { pool: 'b' } }, resume], { type: 'json' });
    const { spec, metadata } = await stage.pod('s-w-0-0-1');
    expect([spec.nodeSelector, metadata.labels[key('restart-attempt')]]).toEqual([{ pool: 'b' }, '0']);
    await stage.exit('s-w-0-0-1', 0);
    await set.status({ terminalState: 'Completed', restarts: 0 });
    expect(stage.created).toEqual(['s-fetch-0-0-0', 's-w-0-0-0', 's-w-0-0-1']);
  });

  scenario("a JobSet's claims are its own unless retained, and it expires", async (stage) => {
    const claim = (name: string) => ({
      metadata: { name },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    });
    await stage.api.create(VOLUME_CLAIMS, { ...claim('kept'), metadata: stage.ref('kept-s') });
    const volumeClaimPolicies = [
      { templates: [claim('scratch')] },
      { templates: [claim('kept'), claim('new')], retentionPolicy: { whenDeleted: 'Retain' } },
    ];
    const containers = [
      { name: 'main', image: 'busybox', volumeMounts: [{ name: 'kept', mountPath: '/k' }] },
    ];
    const entry = replicatedJob('w', 1, { template: template({ containers }) });
    const set = await create(
      stage,
      jobSet([entry], { ...OURS, volumeClaimPolicies, ttlSecondsAfterFinished: 0 }),
    );
    const { spec } = await stage.pod('s-w-0-0-0');
    expect(spec.volumes.filter((one) => one.persistentVolumeClaim)).toEqual([
      { name: 'kept', persistentVolumeClaim: { claimName: 'kept-s' } },
    ]);
    const ownersOf = async (name) =>
      (await stage.api.get(VOLUME_CLAIMS, stage.ref(name))).metadata.ownerReferences;
    expect(await Promise.all(['scratch-s', 'kept-s', 'new-s'].map(ownersOf))).toMatchObject([
      [{ kind: 'JobSet' }],
      undefined,
      undefined,
    ]);
    await stage.exit('s-w-0-0-0', 0);
    await set.gone();
  });

  scenario(
    'the label leaves a JobSet to its own controller if Holdfast would run it worse, and says why',
    async (stage) => {
      const annotations = { 'alpha.jobset.sigs.k8s.io/exclusive-topology': 'pool' };
      const set = await create(stage, jobSet([replicatedJob('w', 2)], {}, { annotations }));
      expect((await eventAbout(stage, 's', 'NotManaged')).message).toContain('exclusive-topology');
      expect((await set.read()).spec.managedBy).toBeUndefined();
      expect(await stage.api.get(RUNS, stage.ref('s'))).toBeUndefined();
      expect((await stage.holdfast(['status', 'jobset/s'])).stderr).toContain('exclusive-topology');

      const managerOf = async (spec: object, metadata: object) => {
        const manifest = jobSet([replicatedJob('w')], spec, { ...stage.ref('t'), ...metadata });
        return (await stage.api.create(resourceOf(manifest), manifest, { dryRun: true })).spec.managedBy;
      };
      expect(await managerOf({}, { name: undefined, generateName: 't-' })).toBe(OURS.managedBy);
      expect(await managerOf({}, { labels: { 'holdfast.dev/manage': 'false' } })).toBeUndefined();
      expect(await managerOf({ managedBy: 'example.com/other' }, {})).toBe('example.com/other');
    },
    MANAGED,
  );

  scenario(
    "a JobSet's pods with exclusive placement are accepted, and told apart by their Job",
    async (stage) => {
      const annotations = { 'alpha.jobset.sigs.k8s.io/exclusive-topology': 'pool' };
      await create(stage, jobSet([replicatedJob('w', 1, {}, { replicas: 2 })], OURS, { annotations }));
      await eventAbout(stage, 's', 'NotAllHonoured');
      await stage.pod('s-w-1-0-0');
      const { metadata, spec } = await stage.api.get(PODS, stage.ref('s-w-1-0-0'));
      expect(metadata.annotations).not.toHaveProperty(Object.keys(annotations));
      const [apart] = spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution;
      expect(apart.topologyKey).toBe('pool');
      if (HAS.managedBy)
        expect(apart.labelSelector.matchExpressions).toContainEqual({
          key: key('job-key'),
          operator: 'NotIn',
          values: [metadata.labels[key('job-key')]],
        });
    },
  );
}
