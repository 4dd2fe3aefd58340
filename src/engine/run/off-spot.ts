/** A pod's node selection without its wish for spot nodes, and what keeps it off them. For `place`. */
import { isDeepStrictEqual } from 'node:util';
import type { PodSpec } from '../../api/kubernetes.ts';
import { SPOT_LABELS } from '../../verdict/rules/node-state.ts';

export type NodeAffinity = NonNullable<NonNullable<PodSpec['affinity']>['nodeAffinity']>;
type Term = NonNullable<
  NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution']
>['nodeSelectorTerms'][number];
export type Requirement = NonNullable<Term['matchExpressions']>[number];

const GKE_SPOT = 'cloud.google.com/gke-spot';
/** The values that mean spot, as the clouds write them. */
const SPOT_VALUES = new Map([
  ...[...SPOT_LABELS].map(([key, value]): [string, string[]] => [key, [value]]),
  ['eks.amazonaws.com/capacityType', ['SPOT']],
  ['node.kubernetes.io/lifecycle', ['spot', 'Spot', 'SPOT']],
  ['cloud.google.com/gke-provisioning', ['spot', 'preemptible']],
]);
const REGULAR = /^(on.?demand|regular|standard|normal|false)$/i;

const meansSpot = (key: string, value: string): boolean =>
  SPOT_VALUES.get(key)?.some((spot) => spot.toLowerCase() === String(value).toLowerCase()) ?? false;

function rulesOutRegularNodes({ key, operator, values }: Requirement): boolean {
  if (!SPOT_VALUES.has(key)) return false;
  const listed = Array.isArray(values) ? values : [];
  if (operator === 'In') return listed.every((value) => meansSpot(key, value));
  return operator === 'Exists' || (operator === 'NotIn' && listed.some((value) => REGULAR.test(value)));
}

/**
 * `NotIn`, since a regular node may lack the label. Karpenter and Cluster Autoscaler both provision for that, also on
 * another provider's label. GKE Autopilot refuses affinities on labels that it does not know.
 */
export function notSpot(autopilot = false): Requirement[] {
  return [...SPOT_VALUES]
    .filter(([key]) => !autopilot || key === GKE_SPOT)
    .map(([key, values]) => ({ key, operator: 'NotIn', values }));
}

/** Its terms may be left empty, so `notSpot` must be added to each. */
export function withoutSpotWishes(spec: PodSpec): PodSpec {
  const selector = Object.entries(spec.nodeSelector ?? {}).filter(([key, value]) => !meansSpot(key, value));
  const own = spec.affinity?.nodeAffinity;
  const required = own?.requiredDuringSchedulingIgnoredDuringExecution;
  const nodeAffinity: NodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: required && {
      nodeSelectorTerms: required.nodeSelectorTerms.map((term) => ({
        ...term,
        matchExpressions: term.matchExpressions?.filter((one) => !rulesOutRegularNodes(one)),
      })),
    },
    // Karpenter first tries to meet a preference as if it were required.
    preferredDuringSchedulingIgnoredDuringExecution:
      own?.preferredDuringSchedulingIgnoredDuringExecution?.filter(
        ({ preference }) => !preference.matchExpressions?.some(rulesOutRegularNodes),
      ),
  };
  return {
    ...spec,
    nodeSelector: selector.length > 0 ? Object.fromEntries(selector) : undefined,
    affinity: { ...spec.affinity, nodeAffinity },
  };
}

/** Whether `notSpot` has been added. */
export function avoidsSpot({ affinity }: PodSpec): boolean {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  // This is the one requirement that every cluster gets.
  const [mark] = notSpot(true);
  return terms?.[0]?.matchExpressions?.some((one) => isDeepStrictEqual(one, mark)) ?? false;
}
