import { NODES } from '../../kube/resources.ts';
import type { Plane } from '../control-plane.ts';
import type { Fleet } from '../fleet.ts';
import { Actor, type Persona } from './actor.ts';

/** One node, about to be taken away. */
export interface Scene {
  plane: Plane;
  fleet: Fleet;
  node: string;
  say: (line: string) => void;
  signal: AbortSignal;
}

/** True if the node went; false if it was refused, and the node is as it was. */
export type Disruption = (scene: Scene) => Promise<boolean>;

const CLOUD: Persona = {
  username: 'system:serviceaccount:kube-system:cloud-controller-manager',
  component: 'cloud-node-lifecycle-controller',
};

/** The machine stops at once. Clearing its pods' files away can take many seconds, which its Node does not wait for. */
export async function removeNode({ fleet, node }: Scene, { api }: Actor): Promise<void> {
  await Promise.all([fleet.terminate(node), api.delete(NODES, { name: node })]);
}

/** The machine ends, and the cloud's controller removes its Node. */
export function terminateInCloud(scene: Scene): Promise<void> {
  return Actor.as(scene.plane, CLOUD, async (cloud) => {
    const why = `Deleting node ${scene.node} because it does not exist in the cloud provider`;
    await cloud.recordOnNode(scene.node, 'DeletingNode', why).finally(() => removeNode(scene, cloud));
  });
}
