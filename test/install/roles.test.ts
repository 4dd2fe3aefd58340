/** What an installation allows, as a real API server judges it. The other suites show that it allows enough. */
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { DISPATCH } from '../../src/api/dispatcher.ts';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { supplyCrds } from '../../src/install/crds.ts';
import { Client } from '../../src/kube/client.ts';
import * as kinds from '../../src/kube/resources.ts';
import { register, removeDead } from '../../src/operator/webhooks/registry.ts';
import { urlOfService } from '../../src/operator/webhooks/replica-service.ts';
import { create, eventAbout, MANAGED } from '../adoption/support.ts';
import { mpiJob, replicas } from '../formats/support.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { OPERATOR_ACCOUNT } from '../support/operator-account.ts';
import { actingAs, eventually, KARPENTER, openStage } from '../support/stage.ts';
import { NAMESPACE, startInstallableCluster } from './installed.ts';

const POD = 'r-worker-0-0';

describeCluster('an installation', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startInstallableCluster();
    expect(await cluster.install()).toMatchObject({ code: 0 });
  });
  afterAll(() => cluster?.stop());

  /** Each request is a verb, a resource, and perhaps a namespace. */
  const expectRights = (username: string, rights: Record<string, boolean>) =>
    eventually(
      () =>
        Promise.all(
          Object.keys(rights).map(async (request) => [request, await cluster.can(username, request)]),
        ),
      (answers) => expect(Object.fromEntries(answers)).toEqual(rights),
    );

  async function userOf(stage, clusterRole: string) {
    const username = `${clusterRole}@${stage.namespace}`;
    await stage.kubectl([
      'create',
      'rolebinding',
      clusterRole,
      `--clusterrole=${clusterRole}`,
      `--user=${username}`,
    ]);
    return username;
  }

  it('runs a job, refuses an autoscaler and names a caller; installing again changes nothing for it', async () => {
    await cluster.operate();
    const stage = await openStage(cluster, onTestFinished);
    await stage.submit();
    const { metadata } = await stage.start(POD);
    await expect(stage.evict(POD, await actingAs(cluster, KARPENTER, onTestFinished))).rejects.toMatchObject({
      code: 429,
    });

    const hooks = async () =>
      (await cluster.api.get(kinds.VALIDATING_WEBHOOKS, { name: 'holdfast' })).webhooks;
    const registered = await hooks();
    const lines = (await cluster.install()).stdout.trim().split('\n');
    expect(lines.filter((line) => !line.endsWith(' unchanged'))).toEqual([]);
    expect((await cluster.install({ image: { tag: 'next' } })).stdout).toContain(
      'deployment/holdfast configured',
    );
    expect(await hooks()).toEqual(registered);
    expect((await stage.pod(POD)).metadata).toMatchObject({ uid: metadata.uid });

    await stage.evict(POD, await actingAs(cluster, 'ops@example.com', onTestFinished));
    await stage.exit(POD, 143);
    await stage.incident(POD, { cause: 'Evicted', actor: { username: 'ops@example.com' } });
    expect((await cluster.install({ observeOnly: true })).stderr).toContain('would abandon it');
    await stage.exit('r-worker-0-1', 0);
    await stage.status({ phase: 'Succeeded', failures: 0, disruptions: 1 });
    await stage.released('r-worker-0-1');
  });

  it('leaves an MPIJob to its own controller, or waiting, until it may use Secrets there', async () => {
    await supplyCrds(cluster.api, standInCrds(['MPIJob']));
    await cluster.operate();
    const stage = await openStage(cluster, onTestFinished, MANAGED);
    const roles = { Launcher: replicas('mpi', 1) };
    const left = await create(stage, mpiJob(roles, {}, { name: 'left' }));
    await create(stage, mpiJob(roles, { runPolicy: { managedBy: 'holdfast.dev/controller' } }));
    const remedy = `add ${stage.namespace} to the chart's secretNamespaces`;
    expect((await eventAbout(stage, 'left', 'NotManaged')).message).toContain(remedy);
    expect((await left.read()).spec.runPolicy).toBeUndefined();
    expect((await eventAbout(stage, 'j', 'CannotStart')).message).toContain(remedy);
    await cluster.install({ secretNamespaces: [stage.namespace] });
    await stage.exit('j-launcher-0', 0);
    await stage.status({ phase: 'Succeeded' }, 'j');
  });

  it('grants what the features need, and takes it back when they are turned off', async () => {
    const [{ namespace: a }, { namespace: b }] = await Promise.all(
      [1, 2].map(() => openStage(cluster, onTestFinished)),
    );
    const never = {
      [`list secrets ${a}`]: false,
      [`get secrets ${b}`]: false,
      'create validatingwebhookconfigurations': false,
      'patch mutatingwebhookconfigurations/other': false,
      'create clusterrolebindings': false,
      'delete nodes': false,
    };
    await cluster.install({ namespaces: [a], secretNamespaces: [a], adopt: ['tfjob'] });
    await expectRights(OPERATOR_ACCOUNT, {
      ...never,
      'patch mutatingwebhookconfigurations/holdfast': true,
      [`get secrets ${a}`]: true,
      [`create pods ${a}`]: true,
      [`create pods ${b}`]: false,
      [`create pods ${NAMESPACE}`]: false,
      [`delete tfjobs.kubeflow.org ${a}`]: true,
      [`delete tfjobs.kubeflow.org ${b}`]: false,
      [`create networkpolicies.networking.k8s.io ${a}`]: false,
      // An MPIJob's host file goes with its keys.
      [`create configmaps ${a}`]: true,
      [`patch configmaps ${b}`]: false,
    });
    await cluster.install();
    await expectRights(OPERATOR_ACCOUNT, {
      ...never,
      [`get secrets ${a}`]: false,
      [`create configmaps ${a}`]: false,
      [`create pods ${b}`]: true,
      [`delete tfjobs.kubeflow.org ${a}`]: false,
    });
  });

  it('lets viewers read and editors submit, and neither write an Incident or a status', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const rights = (canEdit: boolean) => {
      const table = {
        'list runs.holdfast.dev': true,
        'list incidents.holdfast.dev': true,
        'create runs.holdfast.dev': canEdit,
        'delete dispatchers.holdfast.dev': canEdit,
        'patch runs.holdfast.dev:status': false,
        'update dispatchers.holdfast.dev:status': false,
        'create incidents.holdfast.dev': false,
        'delete incidents.holdfast.dev': false,
      };
      return Object.fromEntries(
        Object.entries(table).map(([request, may]) => [`${request} ${stage.namespace}`, may]),
      );
    };
    for (const name of ['view', 'edit', 'admin'])
      await expectRights(await userOf(stage, name), rights(name !== 'view'));
  });

  it('lets the author of a Run do no more than a Job would', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const submitter = async (clusterRole: string) => {
      const username = await userOf(stage, clusterRole);
      await expectRights(username, { [`create runs.holdfast.dev ${stage.namespace}`]: true });
      const api = new Client((await cluster.plane.login({ username })).connection);
      onTestFinished(() => api.close());
      return (spec: object, annotations = {}) => {
        const run = {
          apiVersion: 'holdfast.dev/v1',
          kind: 'Run',
          metadata: { ...stage.ref('r'), annotations },
        };
        return api.create(
          kinds.RUNS,
          { ...run, spec: { roles: [role()], service: 'None', ...spec } },
          { dryRun: true },
        );
      };
    };
    await stage.kubectl([
      'create',
      'clusterrole',
      'runs-only',
      '--verb=create',
      '--resource=runs.holdfast.dev',
    ]);
    const [limited, editor] = [await submitter('runs-only'), await submitter('edit')];
    await limited({});
    for (const [spec, annotations, refusal] of [
      [{ service: undefined }, {}, 'may not create Services'],
      [{ roles: [role({ members: { podPrefix: 'database' } })] }, {}, 'may not create pods'],
      [{}, { 'holdfast.dev/adopted': 'uid' }, "chooses the controller of the Run's pods"],
      [{}, { [DISPATCH.annotation]: '{}' }, 'may not edit Dispatchers'],
    ]) {
      await expect(limited(spec, annotations)).rejects.toThrow(refusal);
      await editor(spec, annotations);
    }
    await expect(editor({ gang: { priorityClassName: 'urgent' } })).rejects.toThrow(
      'may not create PodGroups',
    );
  });

  it("takes a cancellation only in the user's own name", async () => {
    const stage = await openStage(cluster, onTestFinished);
    const theirs = { role: 'worker', indexes: '0', by: 'ana' };
    await stage.submit({ roles: [role({ replicas: 3 })], suspend: true, cancelIndexes: [theirs] });
    const username = await userOf(stage, 'edit');
    await expectRights(username, { [`patch runs.holdfast.dev ${stage.namespace}`]: true });
    const api = new Client((await cluster.plane.login({ username })).connection);
    onTestFinished(() => api.close());
    for (const cancellation of [
      (by) => ({ spec: { cancelIndexes: [theirs, { ...theirs, indexes: '1', by }] } }),
      (by) => ({ metadata: { annotations: { 'holdfast.dev/cancelled-by-user': by } } }),
    ]) {
      const cancel = (by: string) =>
        api.patch(kinds.RUNS, stage.ref('r'), cancellation(by), { type: 'merge' });
      await expect(cancel('ana')).rejects.toThrow('only your own user name');
      await cancel(username);
    }
  });

  it('makes pods that meet the Pod Security level restricted', async () => {
    const stage = await openStage(cluster, onTestFinished, {
      'pod-security.kubernetes.io/enforce': 'restricted',
    });
    const { spec } = await cluster.api.get(kinds.DEPLOYMENTS, { namespace: NAMESPACE, name: 'holdfast' });
    const create = (fields: object) =>
      stage.api.create(
        kinds.PODS,
        {
          metadata: stage.ref('p'),
          spec: { ...spec.template.spec, serviceAccountName: 'default', ...fields },
        },
        { dryRun: true },
      );
    await create({});
    await expect(create({ securityContext: {} })).rejects.toThrow('restricted');
  });

  it('keeps the webhooks of a replica that is starting, even out of reach, and not of one that is long dead', async () => {
    const stage = await openStage(cluster, onTestFinished);
    const pod = stage.ref('holdfast-a');
    await stage.api.create(kinds.PODS, { metadata: pod, spec: template().spec });
    const hooks = [{ name: 'h', type: 'validating', rules: [] }];
    await register(stage.api, hooks, {
      url: urlOfService(pod),
      pod,
      secret: 's',
      registrant: 'a',
      authorities: [],
    });
    const isKeptAfter = async (minutes: number) => {
      await removeDead(stage.api, hooks, new URL('https://other'), Date.now() + minutes * 60_000);
      const { webhooks = [] } = await stage.api.get(kinds.VALIDATING_WEBHOOKS, { name: 'holdfast' });
      return webhooks.some(({ name }) => name.startsWith('h.a.'));
    };
    expect([await isKeptAfter(0), await isKeptAfter(10)]).toEqual([true, false]);
  });

  it('refuses a second installation', async () => {
    expect(await cluster.install({}, '-n', 'elsewhere')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`Holdfast is installed in ${NAMESPACE}`),
    });
  });

  it('only observing, writes Incidents and nothing else of a user', async () => {
    const { requests } = await cluster.operate({ observeOnly: true });
    const stage = await openStage(cluster, onTestFinished, { 'holdfast.dev/protect': 'true' });
    const pod = await stage.job('train');
    expect((await stage.start(pod)).metadata.annotations).toBeUndefined();
    await stage.evict(pod, await actingAs(cluster, KARPENTER, onTestFinished));
    await stage.exit(pod, 143);
    await stage.incident(pod, { cause: 'ScaleDown', actor: { username: KARPENTER } });
    // A request is audited only after its write can be seen.
    await eventually(requests, (all) => {
      const writes = all.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
      expect(new Set(writes.map(({ resource }) => resource))).toEqual(
        new Set(['incidents', 'dailytotals', 'leases', 'validatingwebhookconfigurations']),
      );
    });
    await expectRights(OPERATOR_ACCOUNT, { [`patch pods ${stage.namespace}`]: false, 'patch nodes': false });
  });
});
