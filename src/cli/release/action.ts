/** `holdfast release`. It edits the pods and the node itself, so it works while the operator is down. */
import { UserError } from '../../util/errors.ts';
import type { Node, Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { NODE_MARKS } from '../../api/node-marks.ts';
import { plural } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { markChanges, withMarks } from '../../engine/protection/marks.ts';
import { podChanges } from '../../engine/protection/desired.ts';
import type { Api } from '../../kube/api.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { NODES, PODS } from '../../kube/resources.ts';
import { parseTarget, type Target } from '../../verdict/target.ts';
import { withConnection } from '../common/cluster.ts';
import type { ClusterOptions } from '../common/options.ts';
import { print, warn } from '../common/output.ts';
import { podsOf } from '../common/pods-of.ts';
import { blocksAutoscalers, holdOf, keptNodes, readableNodes } from '../status/holds.ts';

export async function release(argument: string, options: ClusterOptions): Promise<void> {
  // Bad usage is reported before any connection is made.
  parseTarget(argument);
  return withConnection(options, async (cluster) => {
    const target = parseTarget(argument, cluster.namespace);
    // A node's pods are in any namespace, unless the user, who may be allowed only one, names it.
    const pods = await podsOf(cluster.api, { ...target, namespace: target.namespace ?? options.namespace });
    const nodes = await readableNodes(cluster.api);
    const node = nodes.find(({ metadata }) => target.kind === 'Node' && metadata.name === target.name);
    if (pods.length === 0 && !node)
      throw new UserError(
        `${target.kind}/${target.name} has no pods${target.namespace ? ` in the namespace ${target.namespace}` : ''}.`,
      );
    await releasePods(cluster.api, target, pods, keptNodes(nodes));
    if (target.kind === 'Node') await releaseNode(cluster.api, target.name, node);
  });
}

async function releasePods(api: Api, { kind, name }: Target, pods: Pod[], kept: Set<string>): Promise<void> {
  // A pod that has no node yet is protected too.
  const held = pods.filter((pod) =>
    holdOf({ ...pod, spec: { ...pod.spec, nodeName: pod.spec.nodeName ?? 'none' } }, kept),
  );
  const released = await Promise.all(held.map((pod) => releasePod(api, pod)));
  const count = released.filter(Boolean).length;
  print(
    count > 0
      ? `Released ${plural(count, 'pod')} of ${kind}/${name}.`
      : `No pod of ${kind}/${name} is protected.`,
  );

  const stillBlocking = held.filter((pod) =>
    blocksAutoscalers({
      ...pod,
      metadata: { ...pod.metadata, annotations: withMarks(pod.metadata.annotations, {}) },
    }),
  );
  const metadata = stillBlocking[0]?.metadata;
  if (!metadata) return;
  warn(
    `${plural(stillBlocking.length, 'pod has', 'pods have')} an annotation that Holdfast did not add, which still holds autoscalers off. To remove it:\n` +
      `  kubectl annotate pod ${metadata.name} -n ${metadata.namespace} ${ANNOTATIONS.safeToEvict}- ${ANNOTATIONS.doNotDisrupt}-`,
  );
}

/** Without this, the next protected pod would hold the node again. */
async function releaseNode(api: Api, name: string, node: Node | undefined): Promise<void> {
  const own = node?.metadata.annotations;
  const annotations = {
    // The operator decides about a node that finished pods keep, since some may be of another namespace.
    ...(own?.[ANNOTATIONS.keptFor] === undefined && markChanges(own, {})),
    [NODE_MARKS.restarts]: null,
    [ANNOTATIONS.released]: formatTime(Date.now()),
  };
  try {
    await api.patch(NODES, { name }, { metadata: { annotations } }, { type: 'merge' });
    print(`New protected pods will keep off Node/${name} for a day.`);
  } catch (error) {
    if (hasCode(error, 404)) return;
    if (!hasCode(error, 400, 403)) throw error;
    warn(`new pods may hold Node/${name} again, since it could not be marked: ${error.message}`);
  }
}

async function releasePod(api: Api, pod: Pod): Promise<boolean> {
  const { annotations, labels } = podChanges(pod, { level: 'None', until: Infinity }, false) ?? {};
  const metadata = {
    uid: pod.metadata.uid,
    labels,
    annotations: { ...annotations, [ANNOTATIONS.released]: formatTime(Date.now()) },
  };
  return Boolean(await api.patch(PODS, pod.metadata, { metadata }, { type: 'merge' }).catch(ignoring(404)));
}
