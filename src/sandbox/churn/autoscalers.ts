/** Scale-down, step by step as the two autoscalers do it, with their waits cut short. */
import { doNotDisruptUntil } from '../../api/do-not-disrupt.ts';
import { controllerOf, type Node, type Pod, type Taint } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { REMOVAL_TAINTS, tolerates } from '../../api/tolerations.ts';
import { keyOf } from '../../kube/api.ts';
import { NODES } from '../../kube/resources.ts';
import { pause } from '../wait.ts';
import { Actor, type Persona } from './actor.ts';
import { type Disruption, removeNode, terminateInCloud } from './scene.ts';

const CLUSTER_AUTOSCALER: Persona = {
  username: 'system:serviceaccount:kube-system:cluster-autoscaler',
  component: 'cluster-autoscaler',
};
const KARPENTER: Persona = { username: 'system:serviceaccount:karpenter:karpenter', component: 'karpenter' };

const TO_BE_DELETED = REMOVAL_TAINTS.ClusterAutoscaler;
const DISRUPTED: Taint = { key: REMOVAL_TAINTS.Karpenter, effect: 'NoSchedule' };
const KNOWN_CONTROLLERS = new Set(['ReplicationController', 'ReplicaSet', 'StatefulSet', 'Job']);
const DELAY_AFTER_TAINT = 500;
const EVICTION_TIMEOUT = 40_000;

/** Why Cluster Autoscaler would leave this node alone, if it would. */
export function clusterAutoscalerBlocker(node: Node | undefined, pods: Pod[]): string | undefined {
  if (node?.metadata.annotations?.[ANNOTATIONS.scaleDownDisabled] === 'true')
    return 'its scale-down is disabled';
  for (const pod of pods) {
    const safe = pod.metadata.annotations?.[ANNOTATIONS.safeToEvict];
    const name = `pod ${keyOf(pod.metadata)}`;
    if (safe === 'true') continue;
    if (safe === 'false') return `${name} is not safe to evict`;
    if (!KNOWN_CONTROLLERS.has(controllerOf(pod)?.kind ?? ''))
      return `${name} has no controller that it knows`;
    if (
      pod.spec.volumes?.some(
        ({ hostPath, emptyDir }) => hostPath || (emptyDir && emptyDir.medium !== 'Memory'),
      )
    )
      return `${name} has local storage`;
  }
  return undefined;
}

export const scaleDown: Disruption = (scene) =>
  Actor.as(scene.plane, CLUSTER_AUTOSCALER, async (actor) => {
    const { node, say, signal } = scene;
    const isBlocked = async (): Promise<boolean> => {
      const why = clusterAutoscalerBlocker(
        await actor.api.get(NODES, { name: node }),
        await actor.podsOn(node),
      );
      if (why) say(`Cluster Autoscaler cannot remove ${node}: ${why}`);
      return why !== undefined;
    };
    if (await isBlocked()) return false;

    let drained = false;
    await actor.taint(node, {
      key: TO_BE_DELETED,
      value: String(Math.floor(Date.now() / 1000)),
      effect: 'NoSchedule',
    });
    try {
      await actor.recordOnNode(node, 'ScaleDown', 'marked the node as toBeDeleted/unschedulable');
      await pause(DELAY_AFTER_TAINT, signal);
      if (await isBlocked()) return false;
      say(`Cluster Autoscaler scales down ${node}`);
      const pods = await actor.podsOn(node);
      await Promise.all(
        pods.map((pod) => actor.record(pod, 'ScaleDown', 'deleting pod for node scale down')),
      );
      drained = await actor.drain(node, { timeout: EVICTION_TIMEOUT, signal });
      if (!drained) {
        await actor.recordOnNode(
          node,
          'ScaleDownFailed',
          'failed to drain the node, aborting ScaleDown',
          'Warning',
        );
        say(`Cluster Autoscaler gives up on ${node}: pods remain`);
      }
    } finally {
      if (!drained) await actor.untaint(node, TO_BE_DELETED);
    }
    if (drained) await terminateInCloud(scene);
    return drained;
  });

/** Only a pod may give a duration. */
function refusesKarpenter(object: Pod | Node): boolean {
  if (object.kind === 'Node') return object.metadata.annotations?.[ANNOTATIONS.doNotDisrupt] === 'true';
  return Date.now() < (doNotDisruptUntil(object as Pod) ?? 0);
}

const toleratesDisruption = ({ spec }: Pod): boolean =>
  spec.tolerations?.some((toleration) => tolerates(toleration, DISRUPTED)) ?? false;

export const consolidate: Disruption = (scene) =>
  Actor.as(scene.plane, KARPENTER, async (actor) => {
    const { node, say, signal } = scene;
    const object = await actor.api.get(NODES, { name: node });
    const blocker = [...(object ? [object] : []), ...(await actor.podsOn(node))].find(refusesKarpenter);
    if (blocker) {
      const why = `${blocker.kind} ${keyOf(blocker.metadata)} has the "${ANNOTATIONS.doNotDisrupt}" annotation`;
      await actor.recordOnNode(node, 'DisruptionBlocked', why);
      say(`Karpenter cannot consolidate ${node}: ${why}`);
      return false;
    }
    say(`Karpenter consolidates ${node}`);
    await actor.taint(node, DISRUPTED);
    await actor.recordOnNode(node, 'DisruptionTerminating', 'Disrupting Node: Underutilized');
    try {
      // From here it never turns back: it waits for annotated pods, and asks again after every refusal.
      await actor.drain(node, {
        timeout: Infinity,
        signal,
        spares: refusesKarpenter,
        ignores: toleratesDisruption,
        onEvicted: (pod) => actor.record(pod, 'Evicted', 'Evicted pod: Underutilized'),
      });
    } catch (error) {
      await actor.untaint(node, DISRUPTED.key);
      throw error;
    }
    await removeNode(scene, actor);
    return true;
  });
