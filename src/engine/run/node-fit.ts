/** Whether a pod could use a node, by its `nodeSelector` and tolerations alone. The scheduler has the last word. */
import type { Node, PodSpec, Taint } from '../../api/kubernetes.ts';
import { tolerates } from '../../api/tolerations.ts';
import { listAt } from '../../util/json.ts';

export const isTolerated = (taint: Taint, spec: PodSpec): boolean =>
  listAt(spec, 'tolerations').some((toleration) => tolerates(toleration, taint));

/** `taints` are those of the node's that count. */
export function mayFit(spec: PodSpec, node: Node, taints = node.spec?.taints ?? []): boolean {
  return (
    Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => node.metadata.labels?.[key] === value) &&
    taints.every((taint) => taint.effect === 'PreferNoSchedule' || isTolerated(taint, spec))
  );
}
