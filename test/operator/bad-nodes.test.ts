/** Bad nodes through the running operator, with the real scheduler and pods that really run. */
import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { installCrds } from '../../src/install/crds.ts';
import { listAll } from '../../src/kube/api.ts';
import { EVENTS, INCIDENTS, JOBS, NODES, PODS, RUNS } from '../../src/kube/resources.ts';
import { inDefault, sh } from '../sandbox/pods.ts';
import { describeCluster, startTestSandbox, type TestSandbox } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import { defineKind, eventually, startTestOperator } from '../support/stage.ts';

const NODE_NAME = { name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } };
const failingOn = (node: string, otherwise: string) => ({
  containers: [sh(`[ $NODE = ${node} ] && exit 1; ${otherwise}`, { env: [NODE_NAME] })],
  restartPolicy: 'Never',
});

describeCluster('a bad node', () => {
  const metrics = new Registry();
  let sandbox: TestSandbox;
  let operator;
  beforeAll(async () => {
    sandbox = await startTestSandbox({ nodes: 4 });
    await installCrds(sandbox.api);
    operator = await startTestOperator(sandbox, { metrics });
  });
  afterAll(async () => {
    await operator?.stop();
    await sandbox?.stop();
  });

  const submit = (name: string, spec: object) =>
    sandbox.api.create(RUNS, { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: inDefault(name), spec });
  const statusOf = (name: string, expected: object, resource = RUNS) =>
    eventually(
      async () => (await sandbox.api.get(resource, inDefault(name)))?.status,
      (status) => expect(status).toMatchObject(expected),
    );
  const command = async (...args: string[]) =>
    (await holdfast(args, { kubeconfig: sandbox.kubeconfig })).stdout;
  const eventAbout = (name: string, reason: string) =>
    eventually(async () => {
      const fieldSelector = `involvedObject.name=${name},reason=${reason}`;
      return (await listAll(sandbox.api, EVENTS, { fieldSelector }))[0];
    });

  it.concurrent('does not fail a default Job of 60 tasks', async () => {
    const template = { spec: failingOn('node-2', 'sleep 1') };
    const spec = { completions: 60, parallelism: 12, managedBy: 'holdfast.dev/controller', template };
    await sandbox.api.create(JOBS, { metadata: inDefault('sweep'), spec });
    const job = await statusOf('sweep', { succeeded: 60, completionTime: expect.any(String) }, JOBS);
    const run = await statusOf('sweep', { failures: job.failed, excludedNodes: [{ name: 'node-2' }] });
    expect(run.excused).toBe(run.failures);

    const incidents = await listAll(sandbox.api, INCIDENTS, { namespace: 'default' });
    const errors = incidents.filter(({ spec: one }) => one.pod.startsWith('sweep') && one.cause === 'Error');
    expect(errors.map(({ spec: one }) => one.chargedTo)).toEqual(Array(run.failures).fill('failures'));
    const { message } = await eventAbout('sweep', 'NodeExcluded');
    expect(message).toMatch(/^Node node-2 is excluded until .* failures are excused\.$/);
    expect(await command('status', 'sweep')).toContain('Node node-2 is excluded until');
    expect(await command('why', 'job/sweep')).toContain('Node node-2 is excluded until');
  });

  it.concurrent('makes a group with no spare node wait for a new one, at no cost', async () => {
    const labelSelector = { matchLabels: { 'holdfast.dev/run': 'group' } };
    const apart = [{ labelSelector, topologyKey: 'kubernetes.io/hostname' }];
    const spec = {
      ...failingOn('node-2', 'exec sleep 600'),
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } },
      terminationGracePeriodSeconds: 1,
    };
    const retries = { backoff: { initialSeconds: 0 } };
    await submit('group', {
      restartScope: 'Group',
      retries,
      roles: [{ name: 'w', replicas: 4, template: { spec } }],
    });
    const waiting = await statusOf('group', {
      reason: 'NodeExcluded',
      message: expect.stringContaining('1 pod waits for room on another node, or for a new one.'),
      excludedNodes: [{ name: 'node-2' }],
    });
    expect(waiting.excused).toBe(waiting.failures);
    expect(await metrics.metrics()).toMatch(/^holdfast_node_excluding_runs\{node="node-2"\} [12]$/m);
    await sandbox.fleet.add();
    await statusOf('group', { running: 4, failures: waiting.failures });
    await sandbox.api.patch(RUNS, inDefault('group'), { spec: { cancel: true } }, { type: 'merge' });
  });

  it('is reported to the administrator once it has hurt two jobs, and others may still use it', async () => {
    expect((await eventAbout('node-2', 'BadNode')).message).toContain('the pods of 2 jobs in 1 namespace');
    expect(await metrics.metrics()).toContain('\nholdfast_bad_nodes 1\n');
    expect(await metrics.metrics()).toContain('\nholdfast_node_hurt_jobs{node="node-2"} 2\n');
    expect(await command('status')).toMatch(/BAD NODE.*\nnode-2 +2 +default\/group, default\/sweep/);
    const spec = { containers: [sh('true')], nodeSelector: { 'kubernetes.io/hostname': 'node-2' } };
    await submit('other', { roles: [{ name: 'w', template: { spec } }] });
    await statusOf('other', { phase: 'Succeeded' });
  });

  it('loses a running pod for free when it reports a fault, and is barred by label beside Karpenter', async () => {
    await defineKind(sandbox, 'karpenter.sh/v1', 'NodeClaim', false);
    const spec = { containers: [sh('[ $HOLDFAST_ATTEMPT = 0 ] && exec sleep 600; true')] };
    await submit('moved', { retries: { failures: 0 }, roles: [{ name: 'w', template: { spec } }] });
    await statusOf('moved', { running: 1 });
    const name = (await sandbox.api.get(PODS, inDefault('moved-w-0-0'))).spec.nodeName;
    const conditions = [
      { type: 'KernelDeadlock', status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z' },
    ];
    const options = { type: 'strategic', subresource: 'status' } as const;
    const node = await sandbox.api.patch(NODES, { name }, { status: { conditions } }, options);

    await statusOf('moved', { phase: 'Succeeded', failures: 0, disruptionsByCause: { NodeFault: 1 } });
    const { affinity } = (await sandbox.api.get(PODS, inDefault('moved-w-0-1'))).spec;
    expect(affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toEqual([
      {
        matchExpressions: [{ key: 'holdfast.dev/node-uid', operator: 'NotIn', values: [node.metadata.uid] }],
      },
    ]);
    expect((await eventAbout('moved', 'PodsMoved')).message).toContain('KernelDeadlock=True');
  });
});
