/** What people, controllers and clouds do to pods and nodes. */
import { isFinished, type Pod } from '../../src/api/kubernetes.ts';
import { PODS } from '../../src/kube/resources.ts';
import { evict, markForDisruption } from '../../src/sandbox/simulated/pod-requests.ts';
import type { Cluster } from './cluster.ts';
import type { Machine } from './machine.ts';
import type { Verdict } from './pod-task.ts';
import type { World } from './world.ts';

const PRESSURE = { reason: 'Evicted', message: 'The node was low on resource: memory.', disrupts: true };
const STORAGE = {
  reason: 'Evicted',
  message: 'Pod ephemeral local storage usage exceeds the total limit of containers 1Mi.',
};
const SHUTDOWN = {
  reason: 'Terminated',
  message: 'Pod was terminated in response to imminent node shutdown.',
  disrupts: true,
};

export const KUBELET_STOPS: Record<string, Verdict> = { 'node pressure': PRESSURE, 'storage limit': STORAGE };

export const POD_DISRUPTIONS: Record<string, (world: World, pod: Pod) => void> = {
  eviction: ({ server }, pod) => evict(server, pod.metadata),
  deletion: ({ server }, pod) => server.delete(PODS, pod.metadata),
  'forced deletion'(world, pod) {
    world.lifeOf(pod).erased ||= !isFinished(pod);
    world.server.delete(PODS, pod.metadata, { gracePeriodSeconds: 0 });
  },
  preemption({ server }, pod) {
    markForDisruption(server, pod, 'PreemptionByScheduler');
    server.delete(PODS, pod.metadata);
  },
  'preemption called off': ({ server }, pod) => markForDisruption(server, pod, 'PreemptionByScheduler'),
  'finalizer stripped'(world, pod) {
    const { server } = world;
    world.lifeOf(pod).erased ||= !isFinished(pod);
    world.lifeOf(pod).stripped ||= pod.metadata.finalizers !== undefined;
    server.delete(PODS, pod.metadata, { gracePeriodSeconds: 0 });
    if (server.get(PODS, pod.metadata))
      server.patch(PODS, pod.metadata, { metadata: { finalizers: null } }, { type: 'merge' });
  },
};

interface Scene {
  world: World;
  cluster: Cluster;
  machine: Machine;
  /** The machine is itself again. */
  recover: () => void;
}

export const NODE_DISRUPTIONS: Record<string, (scene: Scene) => void> = {
  'node cut off'({ world, machine, recover }) {
    machine.disconnect();
    world.soon(5000, 400_000, recover);
  },
  'node rebooted'({ world, machine, recover }) {
    machine.powerOff();
    world.soon(10_000, 400_000, recover);
  },
  'node shut down'({ world, machine, recover }) {
    for (const task of machine.tasks.values()) task.stopFor(SHUTDOWN);
    world.soon(1000, 30_000, () => NODE_DISRUPTIONS['node rebooted']({ world, machine, recover } as Scene));
  },
  'node tainted'({ world, machine, recover }) {
    machine.taint('example.com/maintenance');
    machine.deletePods('DeletionByTaintManager');
    world.soon(5000, 60_000, recover);
  },
  'node reported a fault'({ world, machine, recover }) {
    machine.reportFault(true);
    world.soon(5000, 200_000, () => {
      machine.reportFault(false);
      recover();
    });
  },
  'node died'({ world, cluster, machine }) {
    machine.powerOff();
    world.soon(100, 200_000, () => cluster.replace(machine));
  },
  'node deleted while alive': ({ cluster, machine }) => cluster.replace(machine),
  'node out of service'({ world, cluster, machine }) {
    machine.powerOff();
    world.soon(41_000, 100_000, () => {
      machine.taint('node.kubernetes.io/out-of-service');
      machine.deletePods('DeletionByTaintManager');
      world.soon(1000, 20_000, () => cluster.collectPods(machine));
      cluster.addMachine();
    });
  },
  'spot reclaimed'({ world, cluster, machine }) {
    machine.taint('aws-node-termination-handler/spot-itn');
    world.soon(100, 5000, () => machine.pods.forEach((pod) => evict(world.server, pod.metadata)));
    world.soon(5000, 30_000, () => NODE_DISRUPTIONS['node died']({ world, cluster, machine } as Scene));
  },
};

function disruptNode(world: World, cluster: Cluster, machine: Machine, kind: string): void {
  machine.isTroubled = true;
  world.troubled.add(machine.name);
  for (const pod of machine.pods) world.lifeOf(pod).disturbed = true;
  const recover = (): void => {
    machine.isTroubled = false;
    machine.comeBack();
  };
  NODE_DISRUPTIONS[kind]({ world, cluster, machine, recover });
}

/** Gives each kind its chance. Pods that have finished are not spared. */
export function disrupt(world: World, cluster: Cluster): void {
  const { random, server } = world;
  for (const [kind, act] of Object.entries(POD_DISRUPTIONS)) {
    const pod = random.pick(server.storage.all(PODS));
    if (!pod || !world.strikes(kind, 0.04, pod.metadata.name)) continue;
    world.lifeOf(pod).disturbed = true;
    act(world, pod);
  }
  for (const [kind, verdict] of Object.entries(KUBELET_STOPS)) {
    const task = random.pick(cluster.tasks.filter(({ isRunning }) => isRunning));
    if (task && world.strikes(kind, 0.015, task.life.name)) task.stopFor(verdict);
  }
  const healthy = () => cluster.machines.filter(({ isTroubled }) => !isTroubled);
  for (const kind of Object.keys(NODE_DISRUPTIONS)) {
    const machine = random.pick(healthy());
    if (machine && world.strikes(kind, 0.004, machine.name)) disruptNode(world, cluster, machine, kind);
  }
  // Work that asks for spot must be reclaimed often enough to leave it.
  const cheap = healthy().find(({ pods }) => pods.some((pod) => pod.spec.nodeSelector && !isFinished(pod)));
  if (cheap && world.strikes('spot reclaimed', 0.03, cheap.name))
    disruptNode(world, cluster, cheap, 'spot reclaimed');
  // It stays so when the storm is over.
  const machine = random.pick(cluster.machines);
  if (
    world.strikes('node went bad', cluster.machines.some(({ isBad }) => isBad) ? 0.001 : 0.03, machine.name)
  )
    machine.isBad = true;
  if (world.strikes('network partition', 0.002))
    for (const machine of healthy()) disruptNode(world, cluster, machine, 'node cut off');
}
