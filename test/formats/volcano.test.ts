import { createPublicKey } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { DISRUPTION_CAUSES, FAILURE_CAUSES } from '../../src/formats/retry-causes.ts';
import { UNLIMITED } from '../../src/api/limits.ts';
import { withSshKeys } from '../../src/kube/ssh-keys.ts';
import { caseText, load, podOf, specOf, task, template, variablesOf, volcano } from './support.ts';

const on = (event: string, action: string, rest = {}) => ({ policies: [{ event, action, ...rest }] });
const inPlace = { template: template({ restartPolicy: 'OnFailure' }) };

describe('a Volcano Job as a Run', () => {
  it('translates case 2: all 1,000 must succeed, on the default scheduler', () => {
    const { runs, warnings } = load(caseText('2-rerun.volcano.yaml'));
    const { roles, completion, retries } = runs[0]!.manifest.spec;
    expect(roles).toMatchObject([
      { name: 'render', replicas: 1000, template: { spec: { priorityClassName: 'urgent' } } },
    ]);
    expect(roles[0]!.minSucceeded).toBeUndefined();
    expect(roles[0]!.template.spec.schedulerName).toBeUndefined();
    expect(roles[0]!.template.spec.containers[0]!.env![0]).toEqual({
      name: 'VC_TASK_INDEX',
      valueFrom: { fieldRef: { fieldPath: "metadata.labels['holdfast.dev/index']" } },
    });
    expect([completion, retries]).toEqual([{ continueOnIndexFailure: true }, { failures: 0 }]);
    expect(warnings.map((warning) => warning.split(': ', 2).join(' '))).toEqual([
      'f.yaml:6 spec.schedulerName',
      'f.yaml:13 spec.plugins.svc',
    ]);
  });

  const pair = [task('a', 4, { minAvailable: 2 }), task('b', 2, { minAvailable: 1 })];
  it.each([
    [{ tasks: pair }, { minSucceeded: 3 }, [2, 1]],
    [{ tasks: pair, minAvailable: 5 }, { minSucceeded: 5 }, [2, 1]],
    [{ tasks: pair, minAvailable: 2 }, { minSucceeded: 2 }, [undefined, undefined]],
    [{ tasks: pair, minAvailable: 6 }, {}, [undefined, undefined]],
    [
      { tasks: pair, minSuccess: 5 },
      { minSucceeded: 5, succeedWhen: [{ count: 5 }] },
      [undefined, undefined],
    ],
    [
      { tasks: pair, minAvailable: 6, ...on('TaskCompleted', 'CompleteJob') },
      { succeedWhen: [{ role: 'a' }, { role: 'b' }] },
      [undefined, undefined],
    ],
  ])('sets the minimums, row %#', (spec, completion, perRole) => {
    const actual = specOf(volcano(spec));
    expect(actual.completion).toEqual({ ...completion, continueOnIndexFailure: true });
    expect(actual.roles.map((role: any) => role.minSucceeded)).toEqual(perRole);
  });

  it('lets the task that completes the job decide, and the others serve', () => {
    const { roles } = specOf(
      volcano({ tasks: [task('ps', 1), task('worker', 2, on('TaskCompleted', 'CompleteJob'))] }),
    );
    expect(roles.map((role: any) => role.purpose)).toEqual(['Serve', 'Decide']);
  });

  it.each([
    ['no policy', {}, undefined, { failures: 0 }],
    ['restarts in place', { tasks: [task('a', 1, inPlace)] }, undefined, { failures: UNLIMITED }],
    [
      'RestartPod',
      { maxRetry: 5, ...on('PodFailed', 'RestartPod') },
      undefined,
      { failures: 4, totalFailures: 4 },
    ],
    ['RestartJob', on('*', 'RestartJob'), 'Group', { failures: 2 }],
    ['RestartJob on eviction alone', on('PodEvicted', 'RestartJob'), 'Group', { failures: 0 }],
    [
      'RestartJob on failure alone, which an eviction must not set off',
      on('PodFailed', 'RestartJob'),
      'ByRule',
      { failures: 2, totalFailures: 2, rules: [{ action: 'Retry', causes: FAILURE_CAUSES, restart: 'Run' }] },
    ],
    [
      'RestartJob on eviction with a timeout, and restarts in place',
      { tasks: [task('a', 2, inPlace)], ...on('*', 'RestartJob', { timeout: '1m30s' }) },
      'ByRule',
      {
        failures: UNLIMITED,
        rules: [{ action: 'Retry', causes: DISRUPTION_CAUSES, restart: 'Run', afterSeconds: 90 }],
      },
    ],
    [
      'RestartTask',
      { tasks: [task('a', 2), task('b', 2)], ...on('PodFailed', 'RestartTask') },
      'ByRule',
      {
        failures: 2,
        totalFailures: 2,
        rules: [{ action: 'Retry', causes: FAILURE_CAUSES, restart: 'Role' }],
      },
    ],
    [
      'PodPending',
      on('PodPending', 'TerminateJob', { timeout: '10m' }),
      undefined,
      { failures: 0, rules: [{ action: 'FailRun', pendingSeconds: 600 }] },
    ],
    [
      'TaskFailed',
      { tasks: [task('a', 1, { ...inPlace, maxRetry: 2 })], ...on('TaskFailed', 'TerminateJob') },
      undefined,
      { failures: UNLIMITED, rules: [{ action: 'FailRun', causes: FAILURE_CAUSES, fromFailure: 2 }] },
    ],
    [
      'TerminateJob',
      on('PodFailed', 'TerminateJob'),
      undefined,
      { failures: 0, rules: [{ action: 'FailRun', causes: FAILURE_CAUSES }] },
    ],
    [
      'TerminateJob on eviction',
      on('PodEvicted', 'TerminateJob'),
      undefined,
      { failures: 0, rules: [{ action: 'FailRun', causes: DISRUPTION_CAUSES }] },
    ],
    [
      'a policy of one task',
      { tasks: [task('a', 1, on('PodFailed', 'RestartPod')), task('b', 1)] },
      undefined,
      {
        failures: 2,
        totalFailures: 2,
        rules: [{ action: 'FailIndex', causes: FAILURE_CAUSES, roles: ['b'] }],
      },
    ],
    [
      "a task's policy before the job's",
      { tasks: [task('a', 1, on('PodFailed', 'RestartPod'))], ...on('PodFailed', 'TerminateJob') },
      undefined,
      { failures: 2, totalFailures: 2 },
    ],
    [
      'an exit code',
      { policies: [{ exitCode: 3, action: 'RestartPod' }] },
      undefined,
      {
        failures: 2,
        totalFailures: 2,
        rules: [
          { action: 'Retry', exitCodes: { container: 'main', in: [3] } },
          { action: 'FailIndex', causes: FAILURE_CAUSES },
        ],
      },
    ],
  ])('retries under %s', (_, spec, restartScope, retries) => {
    const actual = specOf(volcano(spec));
    expect([actual.restartScope, actual.retries]).toEqual([restartScope, retries]);
  });

  it('waits for the minimum of each task that it depends on', () => {
    const { roles } = specOf(
      volcano({ tasks: [...pair, task('c', 1), task('d', 1, { dependsOn: { name: ['a', 'c'] } })] }),
    );
    expect(roles[3].after).toEqual([{ role: 'a', count: 2 }, { role: 'c' }]);
  });

  it('publishes the hosts for the svc plugin', () => {
    const { runs, companions } = load(
      volcano({ plugins: { svc: null }, tasks: [task('my-ps', 2)] }, { namespace: 'ml' }),
    );
    expect(companions.map(({ manifest }) => manifest)).toEqual([
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'tiles-hosts', namespace: 'ml' },
        data: {
          'my_ps.host': 'tiles-my-ps-0.tiles-peers\ntiles-my-ps-1.tiles-peers',
          VC_MY_PS_HOSTS: 'tiles-my-ps-0.tiles-peers,tiles-my-ps-1.tiles-peers',
          VC_MY_PS_NUM: '2',
        },
      },
    ]);
    const { service, roles } = runs[0]!.manifest.spec;
    expect(service).toBe('Headless');
    expect(roles[0]!.template.spec.containers[0]!.volumeMounts).toEqual([
      { name: 'volcano-hosts', mountPath: '/etc/volcano' },
    ]);
  });

  it('wires PyTorch as the plugin does, with its flags', () => {
    const plugins = { pytorch: ['--master=boss', '--port', '29500', '--wait-master-enabled'] };
    const manifest = volcano({ plugins, tasks: [task('worker', 2), task('boss', 1)] });
    const { spec } = podOf(manifest, 'worker', 1);
    const wired = {
      MASTER_ADDR: 'tiles-boss-0.tiles-peers',
      MASTER_PORT: '29500',
      WORLD_SIZE: '3',
      RANK: '2',
    };
    expect(variablesOf(spec.containers[0])).toMatchObject(wired);
    expect(variablesOf(spec.containers[0])).not.toHaveProperty('PET_NNODES');
    expect(variablesOf(spec.initContainers[0])).toMatchObject(wired);
    expect(`${podOf(manifest, 'boss', 0).spec.hostname}.${spec.subdomain}`).toBe(wired.MASTER_ADDR);
  });

  it('wires TensorFlow as the plugin does', () => {
    const manifest = volcano({
      plugins: { tensorflow: ['--ps=store'] },
      tasks: [task('store', 1), task('worker', 1), task('board', 1)],
    });
    expect(JSON.parse(variablesOf(podOf(manifest, 'store', 0).spec.containers[0]).TF_CONFIG)).toMatchObject({
      cluster: { ps: ['tiles-store-0.tiles-peers:2222'], worker: ['tiles-worker-0.tiles-peers:2222'] },
      task: { type: 'ps', index: 0 },
    });
    expect(variablesOf(podOf(manifest, 'board', 0).spec.containers[0])).not.toHaveProperty('TF_CONFIG');
  });

  it('gives MPI its hosts, and a key pair whose halves match', async () => {
    const manifest = volcano({ plugins: { mpi: [] }, tasks: [task('master', 1), task('worker', 2)] });
    const [main] = podOf(manifest, 'master', 0).spec.containers;
    expect(variablesOf(main).MPI_HOST).toBe('tiles-worker-0.tiles-peers,tiles-worker-1.tiles-peers');
    expect(main.volumeMounts).toContainEqual({
      name: 'volcano-ssh',
      mountPath: '/root/.ssh',
      subPath: '.ssh',
    });

    const { stringData }: any = await withSshKeys(load(manifest).companions[0]!.manifest);
    expect(stringData.config).toContain('Host tiles-worker-1\n  HostName tiles-worker-1.tiles-peers\n');
    const modulus = Buffer.from(createPublicKey(stringData.id_rsa).export({ format: 'jwk' }).n!, 'base64url');
    const header = '00000007' + Buffer.from('ssh-rsa').toString('hex') + '00000003010001' + '0000010100';
    expect(stringData.authorized_keys).toBe(
      `ssh-rsa ${Buffer.from(header + modulus.toString('hex'), 'hex').toString('base64')}\n`,
    );
  });

  it('makes and mounts a claim', () => {
    const { runs, companions } = load(
      volcano({ volumes: [{ mountPath: '/out', volumeClaim: { accessModes: ['ReadWriteMany'] } }] }),
    );
    expect(companions[0]!.manifest).toMatchObject({
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'tiles-pvc-0' },
    });
    expect(runs[0]!.manifest.spec.roles[0]!.template.spec.volumes).toEqual([
      { name: 'volcano-0', persistentVolumeClaim: { claimName: 'tiles-pvc-0' } },
    ]);
  });

  it('keeps tasks apart that share a template through an anchor', () => {
    const text = `apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: j}
spec:
  volumes: [{mountPath: /x, volumeClaimName: x}]
  tasks:
    - {name: a, replicas: 1, template: &pod {spec: {containers: [{name: c}]}}}
    - {name: b, replicas: 1, template: *pod}`;
    const seen = specOf(text).roles.map(({ template }: any) => [
      template.metadata.labels['volcano.sh/task-spec'],
      template.spec.volumes.length,
    ]);
    expect(seen).toEqual([
      ['a', 1],
      ['b', 1],
    ]);
  });

  it.each([
    [{ queue: 'research' }, "spec.queue: is honoured only where Volcano's scheduler"],
    [{ plugins: { svc: ['--colour'] } }, 'svc[0]: is not honoured'],
    [on('TaskCompleted', 'CompleteJob', { timeout: '10m' }), 'timeout: is not honoured'],
    [on('PodPending', 'AbortJob'), 'no equivalent of AbortJob on PodPending'],
    [{ plugins: { pytorch: [] } }, 'spec.plugins.pytorch: is not honoured'],
    [{ plugins: { svc: [] }, tasks: [task('a', 9000)] }, 'do not fit a variable'],
    [{ tasks: [task('a', 1, { template: template({ restartPolicy: undefined }) })] }, 'becomes OnFailure'],
  ])('warns of %j', (spec, warning) =>
    expect(load(volcano(spec)).warnings).toContainEqual(expect.stringContaining(warning)),
  );

  it.each([
    [{ minAvailable: 5 }, "spec.minAvailable: cannot exceed the tasks' 4 replicas"],
    [{ plugins: { evn: [], svcc: [] } }, 'Did you mean svc?'],
    [on('PodFailed', 'RestartPod', { timeout: '10 min' }), 'timeout: must be a duration'],
    [{ plugins: { mpi: ['--port=ssh'] } }, 'port must be a port number'],
    [{ tasks: [task('a', 1), task('a', 1)] }, 'spec.tasks[1].name: duplicate'],
    [{ tasks: [task('a', 1, { dependsOn: { name: ['z'] } })] }, 'no task named z'],
    [
      { tasks: [task('a', 1, { dependsOn: { name: ['a'] } })] },
      'spec.tasks[0].dependsOn: roles must not wait for each other',
    ],
    [{ tasks: [{ template: template() }] }, 'the job has no pods'],
    [{ policies: [{ action: 'RestartJob' }] }, 'needs either events or an exitCode'],
  ])('refuses %j', (spec, problem) => expect(() => load(volcano(spec))).toThrow(problem));
});
