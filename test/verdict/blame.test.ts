/** Who is to blame: the node, the program, a sidecar or a controller. The messages follow real runtimes' own. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { budgetOf } from '../../src/api/causes.ts';
import { classify } from '../../src/verdict/classify.ts';
import { startProblem } from '../../src/verdict/start-problem.ts';
import { improvesOn, verdictOf } from '../../src/verdict/verdict.ts';
import {
  closed,
  deleting,
  event,
  exited,
  jsonLines,
  node,
  pod,
  request,
  run,
  running,
  scan,
  stamp,
  target,
} from './support.ts';

const withLimits = (limits: object) => ({ spec: { containers: [{ name: 'main', resources: { limits } }] } });
const GPU = withLimits({ 'nvidia.com/gpu': '1' });
const failed = (code = 1, more = {}, status = {}) => pod('Failed', [exited(code, 5000, more)], status);
const waiting = (reason: string, message = '', more = {}) => ({
  name: 'main',
  state: { waiting: { reason, message } },
  ...more,
});
const onNode = (reason: string, message: string, at: number) =>
  event(reason, message, at, 'kubelet', { kind: 'Node', name: 'n1', fieldPath: undefined });
const onJob = (reason: string, message: string, at: number, component = 'job-controller', about = {}) =>
  event(reason, message, at, component, {
    kind: 'Job',
    name: 'train',
    uid: 'job-uid',
    fieldPath: undefined,
    ...about,
  });
const evicted = (more = {}) =>
  pod('Failed', [exited(143, 5001)], {
    metadata: deleting(5000),
    conditions: [target('EvictionByEvictionAPI', 5000)],
    ...more,
  });
const deleted = pod('Failed', [exited(143, 51)], { metadata: deleting(50) });

function reporting(type: string, status: string, at: number, message = '') {
  const faulty = node();
  faulty.status.conditions.push({ type, status, message, lastTransitionTime: stamp(at) });
  return faulty;
}
const xid = (at: number) => reporting('GPUHealthy', 'False', at, 'Xid 79');

/** Each row has the cause and confidence, the evidence, and words that the verdict must hold. */
function table(title: string, rows: [string, string, any, RegExp?][]) {
  describe(title, () => {
    it.each(rows)('%s: %s', (_, expected, evidence, words = /./) => {
      const verdict = verdictOf(evidence);
      expect(`${verdict.cause} ${verdict.confidence}`).toBe(expected);
      expect([verdict.summary, ...(verdict.remarks ?? []), verdict.remedy].join(' ')).toMatch(words);
    });
  });
}

describe('a container that the runtime could not start', () => {
  const RUNC =
    'failed to create containerd task: failed to create shim task: OCI runtime create failed: runc create failed: ';
  const INIT = `${RUNC}unable to start container process: error during container init: `;
  const HOOK = `${INIT}error running hook #0: exit status 1, stdout: , stderr: nvidia-container-cli: `;

  // prettier-ignore
  it.each([
    ['NodeFault', `${HOOK}initialization error: nvml error: driver/library version mismatch: unknown`],
    ['NodeFault', `${HOOK}initialization error: driver error: failed to process request`],
    ['NodeFault', `${HOOK}initialization error: nvml error: driver not loaded: unknown`],
    ['NodeFault', `${HOOK}detection error: nvml error: unknown error: unknown`],
    ['NodeFault', `${HOOK}device error: GPU-5f0c: unknown device: unknown`],
    ['NodeFault', `${INIT}failed to fulfil mount request: open /run/nvidia-persistenced/socket: no such file or directory`],
    ['NodeFault', 'CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=0'],
    ['NodeFault', 'failed to create containerd task: failed to create shim task: context deadline exceeded: unknown'],
    ['NodeFault', 'failed to reserve container name "main_a_ml_1_0": name "main_a_ml_1_0" is reserved for "5c1e"'],
    ['NodeFault', 'Kubelet may be retrying requests that are timing out in CRI-O due to system load'],
    ['NodeFault', 'failed to create containerd task: failed to create shim task: ttrpc: closed: unknown'],
    ['NodeFault', `${RUNC}unable to create new parent process: namespace path: lstat /proc/0/ns/ipc: no such file or directory`],
    ['NodeFault', `${RUNC}unable to apply cgroup configuration: Timeout waiting for systemd to create cri-containerd-1.scope`],
    ['NodeFault', 'failed to create containerd container: mkdir /var/lib/containerd/snapshots/9: no space left on device'],
    ['NodeFault', 'failed to reserve container name "main_mountpoint-sync_ml_1_0"'],
    ['NodeFault', 'failed to create containerd container: error unpacking image: content digest sha256:16ab: not found'],
    ['NodeFault', 'failed to start containerd task "5c1e": cannot start a stopped process: unknown'],
    ['BadCommand', `${INIT}exec: "trian": executable file not found in $PATH: unknown`],
    ['BadCommand', `${INIT}exec: "./run.sh": permission denied: unknown`],
    ['BadCommand', `${INIT}exec: "driver/library version mismatch": executable file not found in $PATH`],
    ['BadCommand', 'container create failed: executable file `trian` not found in $PATH: No such file or directory'],
    ['BadConfig', `${HOOK}requirement error: unsatisfied condition: cuda>=12.8, please update your driver to a newer version`],
    ['BadConfig', `${INIT}error mounting "/var/lib/kubelet/pods/1/x" to rootfs at "/etc/x": not a directory: unknown`],
    ['BadConfig', `${INIT}error mounting "/var/lib/kubelet/pods/1/x" to rootfs at "/data/x": mkdir /data/x: read-only file system`],
    ['BadConfig', `${INIT}chdir to cwd ("/dbus") set in config.json failed: permission denied`],
    ['BadConfig', `${INIT}error setting cgroup config: failed to write "10": write /sys/fs/cgroup/x/cpu.cfs_quota_us: invalid argument`],
  ])('is %s for %s', (cause, message) => {
    expect(classify({ pod: failed(128, { reason: 'StartError', message }, GPU) }).cause).toBe(cause);
    expect(classify({ pod: pod('Pending', [waiting('CreateContainerError', message)], GPU) }).cause).toBe(cause);
  });

  const mismatch = { reason: 'StartError', message: `${HOOK}nvml error: driver/library version mismatch` };
  // prettier-ignore
  table('and', [
    ['the words are unknown', 'BadCommand Likely', { pod: failed(128, { reason: 'StartError', message: 'no luck' }) }],
    ['the words are unknown, on a faulty node', 'NodeFault Likely', { pod: failed(128, { reason: 'StartError', message: 'no luck' }), node: reporting('KernelDeadlock', 'True', 4990) }],
    ['the command is missing, on a faulty node', 'BadCommand Certain', { pod: failed(128, { reason: 'StartError', message: 'exec: "x": not found' }), node: reporting('KernelDeadlock', 'True', 4990) }],
    ['the pod asked for no GPU, on a node without a driver', 'BadConfig Likely', { pod: failed(128, { reason: 'StartError', message: `${HOOK}nvml error: driver not loaded` }) }],
    ['the driver does not match', 'NodeFault Certain', { pod: failed(128, mismatch) }, /version mismatch/],
    ['a Secret is named like a fault', 'BadConfig Certain', { pod: pod('Pending', [waiting('CreateContainerConfigError', 'secret "dbus" not found')]) }],
    ['the kubelet retries it', 'NodeFault Certain', { pod: pod('Running', [waiting('RunContainerError', mismatch.message)]) }],
    ['the disk fails in a pull', 'NodeFault Likely', { pod: pod('Pending', [waiting('ErrImagePull', 'write /var/lib/containerd/x: input/output error')]) }],
  ]);

  it('is moved at once for a sure fault or a failed start, and waited for after a timeout', () => {
    const moves = (status: any) => startProblem(pod('Pending', [status]))?.needsAnotherNode;
    expect(moves(waiting('CreateContainerError', mismatch.message))).toBe(true);
    expect(moves(waiting('CrashLoopBackOff', '', { lastState: exited(128, 5, mismatch).state }))).toBe(true);
    expect(moves(waiting('CreateContainerError', 'context deadline exceeded'))).toBe(false);
  });
});

const RAISED = { message: "KeyError: 'label'" };
const ECC = { message: 'RuntimeError: CUDA error: uncorrectable ECC error encountered' };
const unhealthy = {
  allocatedResourcesStatus: [
    { name: 'nvidia.com/gpu', resources: [{ resourceID: 'GPU-1', health: 'Unhealthy' }] },
  ],
};

// prettier-ignore
table('an exit and its node', [
  ['beside an Xid', 'NodeFault Likely', { pod: failed(1, {}, GPU), node: xid(4995) }, /Xid 79/],
  ['beside an Xid that the program saw too', 'NodeFault Certain', { pod: failed(1, ECC, GPU), node: xid(4995) }],
  ['just before the monitor noticed', 'NodeFault Likely', { pod: failed(1, {}, GPU), node: xid(5030) }],
  ['with an unhealthy device', 'NodeFault Likely', { pod: pod('Failed', [{ ...exited(1, 50), ...unhealthy }]) }],
  ['long before a fault', 'Error Likely', { pod: failed(1, {}, GPU), node: xid(9000) }],
  ['long after a fault that it outlived', 'Error Likely', { pod: failed(1, {}, GPU), node: xid(100) }, /suspect/],
  ['without a GPU, beside an Xid', 'Error Certain', { pod: failed(1, RAISED), node: xid(4995) }],
  ['with only its code, on a sound node', 'Error Likely', { pod: failed(), node: node() }, /^(?!.*fault is in the program)/],
  ['at once, on a sound node', 'Error Certain', { pod: pod('Failed', [exited(1, 2)]), node: node() }, /^(?!.*fault is in the program)/],
  ['out of memory, beside an Xid', 'OutOfMemory Certain', { pod: failed(137, { reason: 'OOMKilled' }, GPU), node: xid(4995) }],
  ['with only an Event', 'Error Likely', { pod: failed(1, {}, GPU), node: node(), events: [onNode('NvidiaXid79', 'GPU has fallen off the bus', 4995)] }, /suspect/],
  ['with only its own words', 'Error Likely', { pod: failed(1, ECC, GPU), node: node() }, /suspect/],
  ['with only its code', 'Error Likely', { pod: failed() }, /^(?!.*fault is in the program)/],
  ['with only some log lines', 'Error Likely', { pod: failed(1, { message: 'epoch 3' }) }],
  ['with its own error', 'Error Certain', { pod: failed(1, { message: "KeyError: 'label'" }) }],
  ['having lost a peer', 'Error Likely', { pod: failed(1, { message: 'RuntimeError: Connection closed by peer' }), node: node() }],
  ['evicted from a faulty node', 'NodeFault Likely', { pod: evicted(GPU), node: xid(4900) }],
  ['evicted before the fault', 'Evicted Likely', { pod: evicted(GPU), node: xid(5100) }],
]);

it('nothing that a program says, and no Event, earns a free retry', () => {
  const words = fc.constantFrom(
    ECC.message,
    'nvml error: driver/library version mismatch',
    'context deadline exceeded',
    'Xid 79',
    'Preempt Scheduled',
  );
  const reasons = fc.constantFrom(
    'NvidiaXid79',
    'KernelDeadlock',
    'SystemOOM',
    'OOMKilling',
    'SpotEvictionIncoming',
    'NodeNotReady',
  );
  const events = fc.array(
    fc.tuple(reasons, words, fc.integer({ min: 4900, max: 5100 })).map((args) => onNode(...args)),
  );
  const property = fc.property(words, events, fc.constantFrom(1, 128, 137, 143), (message, forged, code) => {
    const { cause } = classify({
      pod: failed(code, { message }, GPU),
      node: node(),
      events: forged,
      run: run(),
    });
    expect(budgetOf(cause)).toBe('failures');
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

it("a fault is dated by the node's report, so that peers who timed out on it are not blamed", () => {
  expect(verdictOf({ pod: failed(1, {}, GPU), node: xid(4400) }).beganAt).toBe(stamp(4400));
});

it('a fault that is reported late improves a verdict, and a repair does not undo that', () => {
  const [healthy, faulty] = [node(), reporting('KernelDeadlock', 'True', 5010)].map((n) =>
    verdictOf({ pod: failed(), node: n }),
  );
  expect([improvesOn(faulty!, healthy!), improvesOn(healthy!, faulty!)]).toEqual([true, false]);
});

const lingered = (code: number) =>
  pod(code ? 'Failed' : 'Succeeded', [exited(code, 51, { reason: 'OOMKilled' })], { metadata: deleting(50) });
const endedJob = (type: string, at: number) => [
  {
    kind: 'PyTorchJob',
    name: 'train',
    object: {
      metadata: {},
      status: { conditions: [{ type, status: 'True', lastTransitionTime: stamp(at) }] },
    },
  },
];
const systemOom = [onNode('SystemOOM', 'System OOM encountered, victim process: python3, pid: 7', 4999)];

// prettier-ignore
table('memory', [
  ['a launcher that its group stopped', 'OutOfMemory Likely', { pod: lingered(143), run: run({ stoppedFor: 'GroupRestart' }) }],
  ['one that then exits 0', 'OutOfMemory Likely', { pod: lingered(0), run: run({ stoppedFor: 'GroupRestart' }) }],
  ["one that its failed job's controller stopped", 'OutOfMemory Likely', { pod: lingered(143), owners: endedJob('Failed', 48) }],
  ['one that was stopped as stalled', 'OutOfMemory Likely', { pod: lingered(143), run: run({ stalled: true }) }],
  ['one that was suspended', 'OwnerStopped Certain', { pod: lingered(143), run: run({ stoppedFor: 'Suspension' }) }, /also killed for memory/],
  ['the whole node ran out', 'OutOfMemory Likely', { pod: failed(137, { reason: 'OOMKilled' }), events: systemOom }, /SystemOOM/],
  ['likewise, under a limit', 'OutOfMemory Likely', { pod: failed(137, { reason: 'OOMKilled' }, withLimits({ memory: '1Gi' })), events: systemOom }],
  ['likewise, unreported by the runtime', 'OutOfMemory Likely', { pod: failed(137), events: systemOom }],
  ['an exit 1 beside that', 'Error Likely', { pod: failed(), events: systemOom }],
]);

const native = (lastState: any, at = 5010) => ({
  spec: { initContainers: [{ name: 'fuse', restartPolicy: 'Always' }] },
  initContainerStatuses: [{ ...exited(143, at, {}, 'fuse'), lastState }],
});
const oom = (at: number, name = 'main') => exited(137, at, { reason: 'OOMKilled' }, name);

// prettier-ignore
table('sidecars', [
  ['one outlives a failure', 'OutOfMemory Certain', { pod: pod('Running', [oom(50), running('logs')]) }, /logs keeps the pod Running/],
  ['one outlives a success', 'NotEnded Certain', { pod: pod('Running', [exited(0, 50), running('istio-proxy')]) }, /istio-proxy keeps.*initContainers/],
  ['one holds the pod until its deadline', 'DeadlineExceeded Certain', { pod: pod('Failed', [exited(0, 50), exited(143, 600, {}, 'proxy')], { reason: 'DeadlineExceeded', spec: { activeDeadlineSeconds: 600 } }) }, /work had finished/],
  ['one dies under running work', 'NotEnded Certain', { pod: pod('Running', [running(), oom(50, 'db-proxy')]) }, /db-proxy ran out of memory/],
  ['a native one dies just before the work', 'OutOfMemory Likely', { pod: failed(1, {}, native(oom(4990).state)) }, /Sidecar fuse ran out/],
  ['a native one died long before', 'Error Certain', { pod: failed(1, RAISED, native(oom(100).state)), node: node() }, /Sidecar fuse ran out/],
  ['a native one is stopped after the work', 'Error Certain', { pod: failed(1, RAISED, native({})), node: node() }, /^(?!.*fuse)/],
  ["a Run's plain one dies just before the work", 'Error Likely', { pod: pod('Failed', [exited(1, 50), exited(2, 45, {}, 'db')]), run: run() }, /Sidecar db exited with code 2/],
]);

const creating = (phase = 'Pending', more = {}) => pod(phase, [waiting('ContainerCreating')], more);
const noAddress = [
  event(
    'FailedCreatePodSandBox',
    'failed to allocate for range 0: no IP addresses available in range set',
    5,
  ),
];
const restarted = pod('Running', [{ ...running(), restartCount: 1, lastState: exited(137, 80).state }], {
  spec: { restartPolicy: 'OnFailure' },
});
const probeKill = (at: number) => [
  event('Killing', 'Container main failed startup probe, will be restarted', at),
];
const rejected = (code: number) =>
  failed(code, {}, { reason: 'UnexpectedAdmissionError', message: 'Pod was rejected' });
const shutDown = (spec = {}) => failed(143, {}, { reason: 'Terminated', spec });
const unseen = {
  podUnseen: true,
  pod: { ...pod('', []), spec: { nodeName: 'n1', containers: [] }, status: undefined },
};
const noDriver = [
  event('Failed', 'Error: failed to create containerd task: nvml error: driver not loaded', 5),
];
const suspension = onJob('Suspended', 'Job suspended', 50);

// prettier-ignore
table('Events and states that name the cause', [
  ['no sandbox', 'NotEnded Certain', { pod: creating(), events: noAddress }, /no IP addresses.*Add addresses/],
  ['no sandbox until the deadline', 'DeadlineExceeded Certain', { pod: creating('Failed', { reason: 'DeadlineExceeded' }), events: noAddress }, /never started/],
  ['no sandbox, and no copy of the pod', 'NotEnded Likely', { ...unseen, events: noAddress }, /no IP addresses/],
  ['a driver, and no copy of the pod', 'NodeFault Likely', { ...unseen, events: noDriver }],
  ['likewise, in a job that then succeeded', 'Unknown Unknown', { ...unseen, events: noDriver, owners: endedJob('Complete', 90) }],
  ['a probe, and no copy of the pod', 'Error Likely', { ...unseen, events: probeKill(50) }, /startup probe/],
  ['a sandbox at last', 'NotEnded Certain', { pod: pod('Running', [running()]), events: noAddress }, /it is Running/],
  ['a probe, and a restart', 'Error Likely', { pod: restarted, events: probeKill(50), run: run({ givenUp: 'Restarted' }) }, /startup probe/],
  ['a probe of an earlier life', 'Error Likely', { pod: restarted, events: probeKill(5), run: run({ givenUp: 'Restarted' }) }, /^(?!.*probe)/],
  ['only the failed probe', 'Error Likely', { pod: failed(137), events: [event('Unhealthy', 'Liveness probe failed: timeout', 4970)] }, /liveness probe/],
  ['VPA', 'Evicted Likely', { pod: evicted(), events: [event('EvictedByVPA', 'Pod was evicted', 5000, '')] }, /by VPA/],
  ['VPA, on its own object', 'Evicted Likely', { pod: evicted(), events: [event('EvictedPod', 'VPA Updater evicted Pod train-0 to apply', 5000, '', { kind: 'VerticalPodAutoscaler', name: 'v' })] }, /by VPA/],
  ['Kueue', 'OwnerStopped Likely', { pod: deleted, events: [onJob('Stopped', 'Exceeded the PodsReady timeout ml/w', 50, 'batch/job-kueue-controller'), suspension] }, /by Kueue: Exceeded.*waitForPodsReady/],
  ['Kueue, on its Workload', 'OwnerStopped Likely', { pod: deleted, events: [onJob('Preempted', 'Preempted to accommodate a workload', 49, 'kueue-admission', { kind: 'Workload', name: 'job-train-0a1b2' }), suspension] }, /by Kueue: Preempted/],
  ['Kueue, on a plain pod', 'Preempted Likely', { pod: deleted, events: [event('Stopped', 'Preempted to accommodate a workload', 50, 'pod-kueue-controller')] }, /by Kueue/],
  ["Azure's notice", 'SpotReclaimed Likely', { pod: evicted(), events: [onNode('SpotEvictionIncoming', 'Preempt Started.', 4990)] }],
  ["Azure's advice", 'Evicted Likely', { pod: evicted(), events: [onNode('PreemptScheduled', 'SpotRebalanceRecommendation Advisory', 4990)] }],
  ['a shutdown of a pod that asked for spot', 'SpotReclaimed Likely', { pod: shutDown({ nodeSelector: { 'cloud.google.com/gke-spot': 'true' } }) }],
  ['a signal on a node under notice', 'SpotReclaimed Likely', { pod: failed(143), node: reporting('PreemptionScheduled', 'True', 4980) }],
  ['a refusal after a success', 'Completed Likely', { pod: rejected(0) }],
  ['a refusal that stopped it', 'NodeRejected Likely', { pod: rejected(0), events: [event('Killing', 'Stopping container main', 4999)] }],
  ['a refusal of running work', 'NodeRejected Likely', { pod: rejected(137) }, /after a restart/],
]);

const MANAGER = 'system:kube-controller-manager';
const byManager = request('delete', MANAGER, 50.2);
const deleteJob = (username: string) => request('delete', username, 50, { resource: 'jobs', name: 'train' });
const underCronJob = (concurrencyPolicy?: string) => [
  { kind: 'Job', name: 'train' },
  {
    kind: 'CronJob',
    name: 'cron',
    object: concurrencyPolicy && { metadata: {}, spec: { concurrencyPolicy } },
  },
];
const jobDeleted = [
  onJob('SuccessfulDelete', 'Deleted job train', 50, 'cronjob-controller', {
    kind: 'CronJob',
    name: 'cron',
    uid: undefined,
  }),
];

// prettier-ignore
table('controllers', [
  ['one name for all, and a deleted Job', 'OwnerDeleted Certain', { pod: deleted, requests: [deleteJob('dev'), byManager] }, /deleted by dev/],
  ['one name for all, and a suspension', 'OwnerStopped Certain', { pod: deleted, requests: [{ ...deleteJob('dev'), action: 'suspend' }, byManager] }, /suspended by dev/],
  ['one name for all, and nothing else', 'OwnerDeleted Likely', { pod: deleted, requests: [byManager] }],
  ["one name for all, on a Run's pod", 'Deleted Likely', { pod: deleted, requests: [byManager], run: run() }],
  ['a CronJob replaces its Job', 'OwnerDeleted Likely', { pod: deleted, owners: underCronJob(), events: jobDeleted }, /concurrencyPolicy: Replace/],
  ['likewise, under one name', 'OwnerDeleted Certain', { pod: deleted, owners: underCronJob('Replace'), requests: [deleteJob(MANAGER), byManager] }, /concurrencyPolicy: Replace/],
  ["a person deletes that CronJob's Job", 'OwnerDeleted Certain', { pod: deleted, owners: underCronJob('Replace'), requests: [deleteJob('dev'), byManager] }, /^(?!.*Replace)/],
  ['a deletion after the job had failed', 'OwnerStopped Likely', { pod: deleted, owners: endedJob('Failed', 49) }],
  ['a deletion that failed the job', 'Deleted Likely', { pod: deleted, owners: endedJob('Failed', 50) }],
  ['a deletion of unknown time', 'Deleted Likely', { pod: pod('Failed', [exited(143, 51)], { metadata: closed(52) }), owners: endedJob('Failed', 50) }],
]);

const KUEUE = 'system:serviceaccount:kueue-system:kueue-controller-manager';
const deactivation = (username: string) => ({ ...deleteJob(username), action: 'deactivate' });
const byKueue = request('suspend', KUEUE, 50.1, { resource: 'jobs', name: 'train' });
const withdrawn = (words = 'The workload is deactivated') =>
  run({ stoppedFor: 'Suspension', kueue: { evicted: words } });

// prettier-ignore
table('a deactivated Workload', [
  ["a person's, of an adopted job", 'OwnerStopped Certain', { pod: deleted, requests: [deactivation('kim'), byKueue], run: withdrawn() }, /suspended by kim.*holdfast resume/],
  ['likewise, once it is active again', 'OwnerStopped Likely', { pod: deleted, requests: [deactivation('kim'), byKueue], run: run({ stoppedFor: 'Suspension' }) }, /suspended by kim/],
  ["a person's, of a plain Job", 'OwnerStopped Certain', { pod: deleted, requests: [deactivation('kim'), byKueue, byManager] }, /suspended by kim/],
  ["Kueue's own", 'OwnerStopped Certain', { pod: deleted, requests: [deactivation(KUEUE), byKueue], run: withdrawn() }, /^Kueue took back/],
  ['one that nobody saw', 'OwnerStopped Certain', { pod: deleted, run: withdrawn() }, /^Kueue took back/],
  ['one that came just after a preemption', 'OwnerStopped Certain', { pod: deleted, requests: [deactivation('kim')], run: withdrawn('Preempted') }, /^Kueue took back/],
]);

describe("a job's pods together", () => {
  const member = (name: string, nodeName: string, code: number, at: number, kind = 'Job', metadata = {}) =>
    pod(code ? 'Failed' : 'Succeeded', [exited(code, at, { message: code ? 'Error: no' : undefined })], {
      metadata: {
        name,
        uid: name,
        ownerReferences: [{ kind, name: 'train', uid: 'j', controller: true }],
        ...metadata,
      },
      spec: { nodeName },
    });
  const suspects = (...pods: any[]) => {
    const { notes, verdicts } = scan([jsonLines(...pods)]);
    return [notes.find(({ type }) => type === 'SuspectNode')?.message, verdicts[0]?.confidence];
  };

  it('make a suspect of the node on which all failures lie', () => {
    const [a, b] = [member('a', 'n1', 1, 10), member('b', 'n1', 1, 20)];
    expect(suspects(a, b, member('c', 'n2', 0, 30))).toEqual([
      expect.stringMatching(/n1, while 1 pod did well/),
      'Likely',
    ]);
    expect(suspects(a, b)).toEqual([expect.stringMatching(/n1. Try another/), 'Likely']);
    expect(suspects(a, b, member('c', 'n2', 1, 30))).toEqual([undefined, 'Certain']);
    expect(suspects(a, b, member('c', 'n1', 0, 30), member('d', 'n1', 0, 30))).toEqual([
      undefined,
      'Certain',
    ]);
  });

  it('tell of trouble in a pod that runs on', () => {
    const { notes } = scan([jsonLines(restarted, ...probeKill(50))], 'job/train');
    expect(notes.find(({ type }) => type === 'Remark')?.message).toContain('startup probe');
  });

  it('are not needed for a note on a faulty node', () => {
    const noted = (...objects: any[]) =>
      scan([jsonLines(...objects)]).notes.find(({ type }) => type === 'NodeFault')?.message;
    expect(noted(xid(5))).toContain('Xid 79');
    expect(noted(...systemOom)).toContain('System OOM');
    expect(noted(xid(4995), failed(1, {}, GPU))).toBeUndefined();
  });

  it('show a deletion to be clean-up only if it followed the failure', () => {
    const first = (deletedAt: number) =>
      scan([
        jsonLines(
          member('a', 'n1', 1, 50, 'TFJob'),
          member('b', 'n2', 143, 55, 'TFJob', deleting(deletedAt)),
        ),
      ]).verdicts[0];
    expect(first(52)).toMatchObject({ pod: 'a', cause: 'Error', beganAt: stamp(50) });
    expect(first(49)).toMatchObject({ pod: 'b', cause: 'Deleted' });
  });
});
