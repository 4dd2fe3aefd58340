/** The same pods meet the same ends on real kubelets and on the sandbox's nodes, and must be reported alike. */
import { afterAll, assert, beforeAll, expect, it, vi } from 'vitest';
import {
  type Container,
  type ContainerStatus,
  type Event,
  isFinished,
  type Pod,
  podCondition,
  type PodSpec,
} from '../../src/api/kubernetes.ts';
import { startTestSandbox, type TestSandbox } from '../support/cluster.ts';
import { describeLab, inside, script, startLab } from './lab.ts';

interface Cluster {
  kubectl(args: string[], input?: object): Promise<string>;
  powerOffSecondNode(): unknown;
}

interface Ending {
  script: string;
  container?: Partial<Container>;
  spec?: Partial<PodSpec>;
  /** Done to the pod once it has printed `ready`. */
  act?: (cluster: Cluster, name: string) => unknown;
  /** Default: it has finished and, if it was deleted, its node has sent the closing delete. */
  isOver?: (pod: Pod) => unknown;
  /** Some of what both must report, so that they cannot agree on the wrong thing. */
  expected: object;
}

/** A kubectl that fails on a busy machine is tried again. */
const until = <T>(find: () => Promise<T>) =>
  vi.waitFor(
    async () => {
      const found = await find();
      assert(found);
      return found;
    },
    { timeout: 240_000, interval: 1000 },
  );

const lab: Cluster = {
  async kubectl(args, input) {
    const { code, stdout, stderr } = await inside(['kubectl', ...args], { input: JSON.stringify(input) });
    if (code !== 0) throw new Error(stderr);
    return stdout;
  },
  powerOffSecondNode: () => script('bash "$LAB_SCRIPTS/node.sh" poweroff 2'),
};

const evict = (cluster: Cluster, name: string) =>
  cluster.kubectl(['create', '--raw', `/api/v1/namespaces/default/pods/${name}/eviction`, '-f', '-'], {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name },
  });

const IMAGE = 'lab.local/busybox:1';
const idle = (onTerm: string) => `trap '${onTerm}' TERM; echo ready; while :; do sleep 1 & wait; done`;
const HOG = 'hoard=x; while :; do hoard="$hoard$hoard"; sleep 0.1; done';
const LIMITED = { resources: { limits: { memory: '32Mi' } } };
const init = (command: string, more = {}) => ({
  initContainers: [{ name: 'first', image: IMAGE, command: ['sh', '-c', command], ...more }],
});
const ended = (phase: string, exitCode: number, reason: string) => ({
  phase,
  containers: [{ terminated: { exitCode, reason } }],
});

const ENDINGS: Record<string, Ending> = {
  eviction: {
    script: idle('exit 143'),
    act: evict,
    expected: { ...ended('Failed', 143, 'Error'), killed: ['spec.containers{main}'] },
  },
  'exit-0-on-sigterm': {
    script: idle('exit 0'),
    act: evict,
    expected: { ...ended('Succeeded', 0, 'Completed'), observedGeneration: 2 },
  },
  'sigterm-ignored': {
    script: idle(':'),
    spec: { terminationGracePeriodSeconds: 3 },
    act: evict,
    expected: ended('Failed', 137, 'Error'),
  },
  'out-of-memory': { script: HOG, container: LIMITED, expected: ended('Failed', 137, 'OOMKilled') },
  'child-out-of-memory': {
    script: `(${HOG}); sleep 1`,
    container: LIMITED,
    expected: ended('Succeeded', 0, 'OOMKilled'),
  },
  'powered-off-node': {
    script: idle('exit 143'),
    spec: {
      nodeName: 'node-2',
      tolerations: [
        {
          key: 'node.kubernetes.io/unreachable',
          operator: 'Exists',
          effect: 'NoExecute',
          tolerationSeconds: 5,
        },
      ],
    },
    act: (cluster) => cluster.powerOffSecondNode(),
    isOver: (pod) => pod.metadata.deletionTimestamp && podCondition(pod, 'Ready')?.status === 'False',
    expected: {
      phase: 'Running',
      observedGeneration: 1,
      conditions: { DisruptionTarget: { reason: 'DeletionByTaintManager' } },
    },
  },
  'termination-message': {
    script: 'printf "disk full" > /dev/termination-log; exit 3',
    expected: { containers: [{ terminated: { exitCode: 3, message: 'disk full' } }] },
  },
  'bad-command': {
    script: '',
    container: { command: ['/no/such/program'] },
    expected: ended('Failed', 128, 'StartError'),
  },
  deadline: {
    script: idle('exit 143'),
    spec: { activeDeadlineSeconds: 30 },
    expected: { phase: 'Failed', reason: 'DeadlineExceeded' },
  },
  'init-failure': {
    script: 'true',
    spec: init('exit 3'),
    expected: { phase: 'Failed', initContainers: [{ terminated: { exitCode: 3 } }] },
  },
  sidecar: {
    script: 'sleep 5',
    spec: init(idle('exit 143'), { restartPolicy: 'Always' }),
    expected: { phase: 'Succeeded', killed: ['spec.initContainers{first}'] },
  },
};

/** All that a controller could decide from, without times, addresses or the runtime's own wording. */
function summary({ metadata, status = {} }: Pod, events: Event[]) {
  const container = ({ name, ready, started, restartCount, state = {} }: ContainerStatus) => {
    const { exitCode, reason, message } = state.terminated ?? {};
    const terminated = state.terminated && {
      exitCode,
      reason,
      message: reason === 'StartError' ? Boolean(message) : message,
    };
    return {
      name,
      ready,
      started,
      restartCount,
      terminated,
      waiting: state.waiting,
      running: Boolean(state.running),
    };
  };
  const conditions = (status.conditions ?? []).map(
    ({ type, status, reason, message, observedGeneration }) => [
      type,
      { status, reason, message, observedGeneration },
    ],
  );
  return {
    phase: status.phase,
    reason: status.reason,
    message: status.message,
    generation: metadata.generation,
    observedGeneration: status.observedGeneration,
    grace: metadata.deletionGracePeriodSeconds,
    conditions: Object.fromEntries(conditions),
    initContainers: status.initContainerStatuses?.map(container),
    containers: status.containerStatuses?.map(container),
    killed: [...new Set(events.map(({ involvedObject }) => involvedObject.fieldPath))],
  };
}

const listings = new Map<Cluster, Promise<string>>();

/** All who wait share one kubectl at a time: one each would starve the nodes of CPU. */
function podWhen(cluster: Cluster, name: string, holds: (pod: Pod) => unknown) {
  return until(async () => {
    if (!listings.has(cluster))
      listings.set(
        cluster,
        cluster.kubectl(['get', 'pods', '-o', 'json']).finally(() => listings.delete(cluster)),
      );
    const pods: Pod[] = JSON.parse(await listings.get(cluster)!).items;
    return pods.find((pod) => pod.metadata.name === name && holds(pod));
  });
}

async function stage(cluster: Cluster, name: string, ending: Ending) {
  const { act, isOver = (pod) => isFinished(pod) && !pod.metadata.deletionGracePeriodSeconds } = ending;
  const main = { name: 'main', image: IMAGE, command: ['sh', '-c', ending.script], ...ending.container };
  await cluster.kubectl(['create', '-f', '-'], {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, finalizers: ['example.com/hold'] },
    spec: { nodeName: 'node-1', restartPolicy: 'Never', containers: [main], ...ending.spec },
  });
  if (act) {
    await podWhen(cluster, name, ({ status }) => status?.phase === 'Running');
    await until(async () => (await cluster.kubectl(['logs', name])).includes('ready'));
    await act(cluster, name);
  }
  const pod = await podWhen(cluster, name, isOver);
  const selector = `--field-selector=involvedObject.name=${name},reason=Killing`;
  return summary(pod, JSON.parse(await cluster.kubectl(['get', 'events', selector, '-o', 'json'])).items);
}

describeLab("the sandbox's nodes and real kubelets", () => {
  let sandbox: TestSandbox;
  let down;
  const ours: Cluster = {
    async kubectl(args, input) {
      const { code, stdout, stderr } = await sandbox.kubectl(args, { input: JSON.stringify(input) });
      if (code !== 0) throw new Error(stderr);
      return stdout;
    },
    powerOffSecondNode: () => sandbox.fleet.node('node-2').powerOff(),
  };

  beforeAll(async () => {
    down = await startLab();
    sandbox = await startTestSandbox();
  });
  afterAll(() => Promise.all([down?.(), sandbox?.stop()]));

  it.concurrent.each(Object.entries(ENDINGS))('agree on %s', async (name, ending) => {
    const [real, sandboxed] = await Promise.all([stage(lab, name, ending), stage(ours, name, ending)]);
    expect(real).toMatchObject(ending.expected);
    expect(sandboxed).toEqual(real);
  });
});
