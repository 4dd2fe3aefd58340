import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import * as kinds from '../../src/kube/resources.ts';
import { UNINSTALLING } from '../../src/install/permissions.ts';
import { dispatch } from '../dispatchers/support.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { holdfast, startOperatorProcess } from '../support/command.ts';
import { describeRedis, SERVERS } from '../support/queues.ts';
import { defineKind, eventually, openStage } from '../support/stage.ts';
import { startInstallableCluster } from './installed.ts';

const PROTECT = 'holdfast.dev/protect';
const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const DISRUPT = 'karpenter.sh/do-not-disrupt';
const INSTALLED =
  'deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,pdb,validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,leases';

describeCluster('holdfast uninstall', () => {
  let cluster, scaledJobs;
  beforeAll(async () => {
    cluster = await startInstallableCluster();
    scaledJobs = await defineKind(cluster, 'keda.sh/v1alpha1', 'ScaledJob');
  });
  afterAll(() => cluster?.stop());

  const uninstall = (...flags: string[]) =>
    holdfast(['uninstall', '--timeout=2s', ...flags], { kubeconfig: cluster.kubeconfig });
  const installed = async () =>
    (await cluster.kubectl(['get', INSTALLED, '-A', '-o', 'name'])).stdout
      .split('\n')
      .filter((name) => name.includes('holdfast'));
  const kill = async ({ operator }) => {
    operator.child.kill('SIGKILL');
    await operator.result;
  };
  const removeNamespace = async ({ api, namespace }) => {
    await api.delete(kinds.NAMESPACES, { name: namespace });
    // As their kubelet would.
    for (const { metadata } of await listAll(api, kinds.PODS, { namespace }))
      await api.delete(kinds.PODS, metadata, { gracePeriodSeconds: 0 });
    await eventually(async () => !(await api.get(kinds.NAMESPACES, { name: namespace })));
  };

  it('refuses while jobs run; forced, with the operator dead, it lets go of everything and keeps the records', async () => {
    const running = await cluster.operate();
    const stage = await openStage(cluster, onTestFinished, { [PROTECT]: 'AllEvictions' });
    const { api, namespace } = stage;
    await stage.submit({ roles: [role({ replicas: 3 })] });
    await stage.submit({ suspend: true }, 'paused');
    await stage.exit('r-worker-2-0', 1);
    await stage.incident('r-worker-2-0', { cause: 'Error' });
    await Promise.all(['r-worker-0-0', 'r-worker-1-0'].map((name) => stage.start(name)));
    const theirs = await stage.job('theirs', { pod: { annotations: { [SAFE]: 'false' } } });
    await stage.start(theirs);
    await stage.pod(theirs, (pod) => pod.metadata.annotations[DISRUPT]);
    await eventually(() => api.get(kinds.DISRUPTION_BUDGETS, stage.ref('holdfast-protection')));
    const managed = { managedBy: 'holdfast.dev/controller', template: template({ restartPolicy: 'Never' }) };
    const job = await api.create(kinds.JOBS, { metadata: stage.ref('adopted'), spec: managed });
    const isAdopted = job.spec.managedBy !== undefined;
    if (isAdopted) await stage.status({ active: 1 }, 'adopted');
    const cron = { schedule: '@daily', suspend: true, jobTemplate: { spec: managed } };
    await stage.kubectl(['create', '-f', '-'], {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'nightly' },
      spec: cron,
    });
    const scaled = {
      apiVersion: scaledJobs.apiVersion,
      kind: 'ScaledJob',
      metadata: stage.ref('scaled'),
      spec: { jobTargetRef: managed },
    };
    expect((await api.create(scaledJobs, scaled)).spec.rollout).toEqual({ strategy: 'gradual' });

    await stage.holdfast(['release', `node/${(await stage.addNode(`${namespace}-spare`)).metadata.name}`]);
    await stage.submit({ restartScope: 'Group', retries: { backoff: { initialSeconds: 300 } } }, 'group');
    await stage.exit('group-worker-0-0', 1);
    const nodes = async () =>
      JSON.stringify((await listAll(api, kinds.NODES)).map(({ metadata }) => metadata.annotations));
    await eventually(nodes, (marks) =>
      expect([marks, marks]).toEqual([
        expect.stringContaining(DISRUPT),
        expect.stringContaining('holdfast.dev/avoid'),
      ]),
    );

    const before = await installed();
    const refusal = await uninstall();
    expect([refusal.code, refusal.stderr]).toEqual([2, expect.stringContaining(`Run ${namespace}/r\n`)]);
    expect((await uninstall('--force', '--dry-run')).stdout).toContain(`Would end Run ${namespace}/r\n`);
    expect(await installed()).toEqual(before);

    await kill(running);
    await stage.exit('r-worker-0-0', 0);
    const { code, stdout, stderr } = await uninstall('--force');
    expect([code, stdout.split('\n')[0]]).toEqual([
      0,
      expect.stringMatching(/^Deleted \w+WebhookConfiguration/),
    ]);
    expect(stderr).toContain(`ScaledJob ${namespace}/scaled`);
    expect(await installed()).toEqual([]);
    expect(await nodes()).not.toMatch(/holdfast|karpenter|autoscaler/);
    // The success that no operator saw is counted, so a retry will not run it again.
    await stage.status({ phase: 'Failed', reason: 'Uninstalled', succeeded: 1 });
    await stage.status({ phase: 'Suspended' }, 'paused');
    if (isAdopted) {
      expect(stderr).toContain(`CronJob ${namespace}/nightly`);
      const { conditions } = (await api.get(kinds.JOBS, job.metadata)).status;
      expect(conditions.at(-1)).toMatchObject({ type: 'Failed', status: 'True' });
    }
    expect((await stage.pods()).flatMap(({ metadata }) => metadata.finalizers ?? []).join()).not.toContain(
      'holdfast',
    );
    const { metadata } = await stage.pod(theirs);
    expect([metadata.annotations, metadata.deletionTimestamp]).toEqual([{ [SAFE]: 'false' }, undefined]);
    expect(await listAll(api, kinds.DISRUPTION_BUDGETS, { namespace })).toEqual([]);
    expect((await api.get(scaledJobs, scaled.metadata)).spec.rollout).toBeUndefined();
    await stage.incident('r-worker-2-0', { cause: 'Error' });
    expect(await uninstall()).toMatchObject({ code: 0 });
    await removeNamespace(stage);
  });

  describeRedis('with a Dispatcher', () => {
    it("needs no more than the rights of Helm's hook, and leaves the message in its queue", async () => {
      const [stage, server] = await Promise.all([openStage(cluster, onTestFinished), SERVERS.Redis()]);
      onTestFinished(() => server.stop());
      const running = await cluster.operate({
        secretNamespaces: [stage.namespace],
        allowQueues: ['127.0.0.1'],
      });
      const queue = server.createQueue();
      const dispatcher = await dispatch(stage, { source: queue.source });
      await stage.start(await dispatcher.podOf(await dispatcher.runOf(await queue.send('work'))));
      await kill(running);

      await cluster.api.create(kinds.CLUSTER_ROLES, { metadata: { name: 'hook' }, rules: UNINSTALLING });
      await cluster.kubectl(['create', 'clusterrolebinding', 'hook', '--clusterrole=hook', '--user=hook']);
      await eventually(() => cluster.can('hook', 'list nodes'));
      const kubeconfig = await cluster.kubeconfigOf({ username: 'hook' });
      expect(await uninstall('--from-helm', '--force', '--kubeconfig', kubeconfig)).toMatchObject({
        code: 0,
      });
      await dispatcher.status({ phase: 'Suspended' });
      expect([await queue.remaining(), await queue.deadLetters()]).toEqual([1, []]);
      await removeNamespace(stage);
    });
  });

  it('says so if an operator outside the cluster is still running', async () => {
    await cluster.install();
    const operator = await startOperatorProcess(cluster.kubeconfig);
    onTestFinished(async () => {
      operator.child.kill();
      await operator.result;
    });
    const { code, stderr } = await uninstall('--timeout=20s');
    expect([code, stderr]).toEqual([1, expect.stringContaining('an operator is still running')]);
  });

  it('with --purge also removes the records and their CRDs', async () => {
    expect(await uninstall('--purge')).toMatchObject({ code: 0 });
    await expect
      .poll(async () => (await cluster.kubectl(['get', 'crd', '-o', 'name'])).stdout)
      .not.toContain('holdfast');
    expect(await installed()).toEqual([]);
  });
});
