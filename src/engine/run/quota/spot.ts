/** Leaving spot nodes under Kueue. */
import type { PodSet } from '../../../api/kueue.ts';
import { parseTime } from '../../../util/time.ts';
import { avoidsSpot, withoutSpotWishes } from '../off-spot.ts';
import type { World } from '../world.ts';

/** Kueue would fail an adopted job whose own `nodeSelector` contradicts the flavor that it is given. */
export function isPinnedToSpot({ quota, admittedByKueue }: World): boolean {
  const size = (selector = {}): number => Object.keys(selector).length;
  const selectsSpot = ({ template: { spec } }: PodSet): boolean =>
    size(withoutSpotWishes(spec).nodeSelector) < size(spec.nodeSelector);
  return Boolean(quota?.ofJob ? quota.workload?.spec.podSets.some(selectsSpot) : admittedByKueue);
}

/** Since when the Workload has waited for quota on nodes that are not spot. */
export function waitsOffSpotSince({ quota }: World): number | undefined {
  const { metadata, spec, status } = quota?.workload ?? {};
  const reserved = status?.conditions?.find(({ type }) => type === 'QuotaReserved');
  if (reserved?.status === 'True' || !spec?.podSets.some(({ template }) => avoidsSpot(template.spec)))
    return undefined;
  return parseTime(reserved?.lastTransitionTime ?? metadata?.creationTimestamp);
}
