/** Which nodes are held against the autoscalers, by what, and since when. */
import { doNotDisruptUntil } from '../../api/do-not-disrupt.ts';
import { controllerOf, isFinished, type Node, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { restartMarks } from '../../api/node-marks.ts';
import { formatAge, formatTime } from '../../util/time.ts';
import { bearsProtection, holdingSince } from '../../engine/protection/desired.ts';
import { type Api, listAll, pages } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { NODES, PODS } from '../../kube/resources.ts';
import { table } from '../common/table.ts';

export interface Hold {
  node: string;
  namespace?: string;
  /** As `Kind/name`. */
  heldBy: string;
  /**
   * `Autoscalers` and `AllEvictions` are Holdfast's protection. `OwnAnnotation` is one that the user put on the pod.
   * `KeepNodes` holds the node of a finished pod, and `Restart` one that a restarting Run will come back to.
   */
  through: 'Autoscalers' | 'AllEvictions' | 'OwnAnnotation' | 'KeepNodes' | 'Restart';
  pods: number;
  since: string;
}

export function blocksAutoscalers(pod: Pod): boolean {
  const isUnsafe = pod.metadata.annotations?.[ANNOTATIONS.safeToEvict] === 'false';
  return isUnsafe || Date.now() < (doNotDisruptUntil(pod) ?? 0);
}

function holderOf(pod: Pod): string {
  const { kind, name } = controllerOf(pod) ?? { kind: 'Pod', name: pod.metadata.name };
  return `${kind}/${name}`;
}

/** How a pod holds its node, if it does. `kept` comes from `keptNodes`. */
export function holdOf(pod: Pod, kept: ReadonlySet<string>): Hold['through'] | undefined {
  const { namespace, annotations, labels, deletionTimestamp } = pod.metadata;
  if (!pod.spec.nodeName || deletionTimestamp) return undefined;
  if (isFinished(pod)) {
    const keeps = pod.status?.phase === 'Succeeded' && !annotations?.[ANNOTATIONS.released];
    return keeps && kept.has(`${pod.spec.nodeName} ${namespace}/${holderOf(pod)}`) ? 'KeepNodes' : undefined;
  }
  if (labels?.[LABELS.budget]) return 'AllEvictions';
  if (!blocksAutoscalers(pod)) return undefined;
  return bearsProtection(pod) ? 'Autoscalers' : 'OwnAnnotation';
}

/** Empty for a user who may not read nodes. */
export async function readableNodes(api: Api): Promise<Node[]> {
  return (await listAll(api, NODES).catch(ignoring(403))) ?? [];
}

function restartHolds(nodes: Node[], within: string | undefined): Hold[] {
  return nodes.flatMap((node) =>
    restartMarks(node)
      .filter(({ namespace }) => namespace === (within ?? namespace))
      .map(({ namespace, run, since }): Hold => ({
        node: node.metadata.name,
        namespace,
        heldBy: `Run/${run}`,
        through: 'Restart',
        pods: 0,
        since,
      })),
  );
}

/** Each node that is kept for a job, as `NODE NAMESPACE/KIND/NAME`. */
export function keptNodes(nodes: Node[]): Set<string> {
  return new Set(
    nodes.flatMap(
      ({ metadata }) =>
        metadata.annotations?.[ANNOTATIONS.keptFor]?.split(',').map((job) => `${metadata.name} ${job}`) ?? [],
    ),
  );
}

export async function findHolds(api: Api, namespace: string | undefined): Promise<Hold[]> {
  const nodes = await readableNodes(api);
  const kept = keptNodes(nodes);
  const fieldSelector = kept.size > 0 ? undefined : 'status.phase!=Succeeded,status.phase!=Failed';
  const holds = new Map<string, Hold>();
  for await (const { items } of pages(api, PODS, { namespace, fieldSelector })) {
    for (const pod of items) {
      const through = holdOf(pod, kept);
      if (!through) continue;
      const found = {
        node: pod.spec.nodeName ?? '',
        namespace: pod.metadata.namespace,
        heldBy: holderOf(pod),
        through,
      };
      const key = Object.values(found).join(' ');
      const since = formatTime(holdingSince(pod) ?? 0);
      const earlier = holds.get(key) ?? { pods: 0, since };
      holds.set(key, {
        ...found,
        pods: earlier.pods + 1,
        since: since < earlier.since ? since : earlier.since,
      });
    }
  }
  return [...holds.values(), ...restartHolds(nodes, namespace)].toSorted(
    (a, b) => a.since.localeCompare(b.since) || a.node.localeCompare(b.node),
  );
}

export function holdsTable(holds: Hold[], withNamespaces: boolean, now: number): string {
  const rows = holds.map(({ node, namespace, heldBy, through, pods, since }) => [
    node,
    withNamespaces ? `${namespace}/${heldBy}` : heldBy,
    pods,
    through,
    formatAge(since, now),
  ]);
  return table([['HELD NODE', 'BY', 'PODS', 'THROUGH', 'FOR'], ...rows]);
}
