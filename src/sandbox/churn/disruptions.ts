/** The ways in which churn takes a node away. */
import { sleep, systemClock } from '../../util/clock.ts';
import { Actor, type Persona } from './actor.ts';
import { consolidate, scaleDown } from './autoscalers.ts';
import { badNode, nodeFault } from './bad-nodes.ts';
import type { DisruptionKind } from './kinds.ts';
import { type Disruption, removeNode, terminateInCloud } from './scene.ts';

const PERSON: Persona = { username: 'ops@example.com', component: 'kubectl' };
const SPOT_HANDLER: Persona = {
  username: 'system:serviceaccount:kube-system:aws-node-termination-handler',
  component: 'aws-node-termination-handler',
};

const DRAIN_TIMEOUT = 40_000;
/** EC2 gives two minutes. */
const SPOT_NOTICE = 4000;

const drain: Disruption = (scene) =>
  Actor.as(scene.plane, PERSON, async (actor) => {
    const { node, say, signal } = scene;
    let drained = false;
    say(`${PERSON.username} drains ${node}`);
    await actor.cordon(node);
    try {
      drained = await actor.drain(node, { timeout: DRAIN_TIMEOUT, signal });
    } finally {
      if (!drained) await actor.cordon(node, false);
    }
    if (drained) await terminateInCloud(scene);
    else say(`${PERSON.username} gives up on ${node}: pods remain`);
    return drained;
  });

const reclaim: Disruption = (scene) =>
  Actor.as(scene.plane, SPOT_HANDLER, async (actor) => {
    const { node, say, signal } = scene;
    const end = Date.now() + SPOT_NOTICE;
    say(`The cloud reclaims spot node ${node}, with ${SPOT_NOTICE / 1000} s of notice`);
    try {
      await actor.taint(node, { key: 'aws-node-termination-handler/spot-itn', effect: 'NoSchedule' });
      const notice = `Spot ITN received. Instance will be interrupted at ${new Date(end).toISOString()}`;
      await actor.recordOnNode(node, 'SpotInterruption', notice);
      await actor.cordon(node);
      await actor.drain(node, {
        timeout: end - Date.now(),
        signal,
        onEvicted: (pod) => actor.record(pod, 'PodEviction', `Pod evicted due to node drain (node ${node})`),
      });
      await sleep(systemClock, end - Date.now(), signal);
    } finally {
      // A spot notice cannot be withdrawn, so the machine goes even if the drain failed.
      await terminateInCloud(scene);
    }
    return true;
  });

const deleteNode: Disruption = (scene) =>
  Actor.as(scene.plane, PERSON, async (actor) => {
    scene.say(`${PERSON.username} deletes ${scene.node} under its pods`);
    await removeNode(scene, actor);
    return true;
  });

export const DISRUPTIONS: Record<DisruptionKind, Disruption> = {
  drain,
  scaleDown,
  consolidate,
  reclaim,
  deleteNode,
  badNode,
  nodeFault,
};
