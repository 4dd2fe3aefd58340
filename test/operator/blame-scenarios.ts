/** Who is charged, through the running operator. runs.test.ts plays these on its control plane. */
import { expect } from 'vitest';
import { NODES } from '../../src/kube/resources.ts';
import { formatTime } from '../../src/util/time.ts';
import { nodeStatus, restartedStatus, role, template, waitingStatus } from '../support/builders.ts';
import { HAS } from '../support/versions.ts';

const FIRST = 'r-worker-0-0';
const SECOND = 'r-worker-0-1';
const NO_RETRIES = { retries: { failures: 0 } };
const MISMATCH = 'nvidia-container-cli: initialization error: nvml error: driver/library version mismatch';
const TIMEOUT = 'failed to create containerd task: failed to create shim task: context deadline exceeded';
const onGpu = (spec = {}) =>
  role({
    template: template({
      containers: [
        { name: 'main', image: 'example.com/work:1', resources: { limits: { 'nvidia.com/gpu': '1' } } },
      ],
      ...spec,
    }),
  });

async function expectFreeRetry(stage, [first, second] = [FIRST, SECOND], run = 'r') {
  await stage.incident(first, { cause: 'NodeFault', chargedTo: 'disruptions' });
  expect(JSON.stringify((await stage.pod(second)).spec.affinity)).toContain(stage.node);
  const other = `${stage.namespace}-other`;
  await stage.addNode(other);
  await stage.start(second, other);
  await stage.exit(second, 0);
  await stage.status({ phase: 'Succeeded', failures: 0 }, run);
}

export function blameScenarios(scenario, alone) {
  for (const [title, message] of HAS.managedBy
    ? Object.entries({ 'a driver mismatch': MISMATCH, 'a timeout': TIMEOUT })
    : []) {
    scenario(`${title} at start costs a Job with no retries nothing`, async (stage) => {
      const spec = { managedBy: 'holdfast.dev/controller', completionMode: 'Indexed', completions: 1 };
      await stage.exit(await stage.job('j', { spec }), 128, { reason: 'StartError', message });
      await expectFreeRetry(stage, ['j-0-0', 'j-0-1'], 'j');
    });
  }

  scenario('a runtime that stays stuck is left at the start deadline', async (stage) => {
    await stage.submit({ ...NO_RETRIES, deadlines: { startSeconds: 1 } });
    await stage.bind(FIRST);
    await stage.report(FIRST, (pod) =>
      waitingStatus(pod, 'CreateContainerError', 'failed to reserve container name "x"'),
    );
    await expectFreeRetry(stage);
  });

  scenario('a pod that restarts in place leaves a node that cannot start it', async (stage) => {
    await stage.submit({ ...NO_RETRIES, roles: [onGpu({ restartPolicy: 'OnFailure' })] });
    await stage.bind(FIRST);
    await stage.report(FIRST, (pod) => {
      const status = restartedStatus(pod, 128, Date.now(), { reason: 'StartError', message: MISMATCH });
      const state = { waiting: { reason: 'CrashLoopBackOff' } };
      return { ...status, containerStatuses: [{ ...status.containerStatuses[0], ready: false, state }] };
    });
    await expectFreeRetry(stage);
  });

  // A node's new fault makes every Run replace its Pending GPU pods, so this would disturb the others.
  alone('an exit beside an Xid condition is free', async (stage) => {
    await stage.submit({ ...NO_RETRIES, roles: [onGpu()] });
    await stage.submit({ roles: [onGpu()] }, 'pending');
    await stage.addNode(`${stage.node}-spare`);
    await Promise.all([stage.start(FIRST), stage.pod('pending-worker-0-0')]);
    await stage.status({ running: 1 });
    const xid = { type: 'AcceleratedHardwareReady', status: 'False', reason: 'NvidiaXID79Error' };
    const conditions = [
      ...nodeStatus('True', 0).conditions,
      { ...xid, lastTransitionTime: formatTime(Date.now()) },
    ];
    await stage.api.patch(
      NODES,
      { name: stage.node },
      { status: { conditions } },
      { type: 'merge', subresource: 'status' },
    );
    // Nodes and pods come on separate watches. This replacement shows that the operator has seen the fault.
    await stage.pod('pending-worker-0-1');
    await stage.exit(FIRST, 1);
    await expectFreeRetry(stage);
  });

  for (const [title, cause, exit] of [
    ["a program's own words about its GPU", 'Error', { message: `Xid 79. ${MISMATCH}` }],
    [
      'a missing executable',
      'BadCommand',
      { reason: 'StartError', message: 'exec: "x": executable file not found' },
    ],
    [
      'too new a CUDA',
      'BadConfig',
      { reason: 'StartError', message: 'requirement error: unsatisfied condition: cuda>=13' },
    ],
    [
      'a bad mount',
      'BadConfig',
      { reason: 'StartError', message: 'error mounting "/a" to rootfs at "/b": not a directory' },
    ],
  ] as const) {
    scenario(`no free retry for ${title}`, async (stage) => {
      await stage.submit({ ...NO_RETRIES, roles: [onGpu()] });
      await stage.exit(FIRST, 128, exit);
      await stage.status({ phase: 'Failed', failures: 1, disruptions: 0 });
      await stage.incident(FIRST, { cause, chargedTo: 'failures' });
    });
  }

  scenario('a lingering launcher that exits 0 gets more memory next time', async (stage) => {
    const containers = [
      { name: 'main', image: 'example.com/work:1', resources: { limits: { memory: '1Gi' } } },
    ];
    const roles = [role({ replicas: 2, template: template({ containers }) })];
    await stage.submit({ retries: { failures: 0, memory: { max: '4Gi' } }, restartScope: 'Group', roles });
    await Promise.all([stage.start(FIRST), stage.start('r-worker-1-0')]);
    await stage.exit('r-worker-1-0', 1);
    await stage.stopping(FIRST);
    await stage.exit(FIRST, 0, { reason: 'OOMKilled' });
    expect((await stage.pod(SECOND)).spec.containers[0].resources.limits.memory).toBe('2Gi');
  });

  for (const code of [143, 0]) {
    scenario(
      `a rank killed for memory is the cause, though its launcher exits ${code} when stopped`,
      async (stage) => {
        const peer = 'r-worker-1-0';
        await stage.submit({ ...NO_RETRIES, restartScope: 'Group', roles: [role({ replicas: 2 })] });
        await Promise.all([stage.start(FIRST), stage.start(peer)]);
        await stage.exit(peer, 1);
        await stage.stopping(FIRST);
        await stage.exit(FIRST, code, { reason: 'OOMKilled' });
        await stage.status({ phase: 'Failed', failuresByCause: { OutOfMemory: 1 } });
        await stage.incident(FIRST, { cause: 'OutOfMemory', chargedTo: 'failures' });
        await stage.incident(peer, { collateralOf: FIRST });
      },
    );
  }
}
