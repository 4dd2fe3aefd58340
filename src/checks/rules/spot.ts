/** Work that cannot lose a pod, on machines that are sure to be taken back. */
import type { Manifest } from '../../api/kubernetes.ts';
import { CAPACITY_TYPE_LABEL, NODE_POOL_LABEL } from '../../api/node-pool.ts';
import { listAt, mapAt, textAt, valueAt } from '../../util/json.ts';
import { SPOT_LABELS } from '../../verdict/rules/node-state.ts';
import { labelOf, nameOf } from '../fields.ts';
import { weakSpots } from '../fragility.ts';
import type { Inventory } from '../inventory.ts';
import { BATCH_KINDS, KINDS } from '../kinds.ts';
import { podSpecOf } from '../pod-fields.ts';
import type { Rule } from '../rule.ts';
import { asRequirements, meets } from '../selectors.ts';
import { tolerates } from '../../api/tolerations.ts';
import { hasEnded } from '../workloads.ts';

/** The alternative sets of requirements that a pod has for its node. */
export function nodeTerms(podSpec: unknown): unknown[][] {
  const selected = asRequirements(mapAt(podSpec, 'nodeSelector'));
  const required = valueAt(
    podSpec,
    'affinity',
    'nodeAffinity',
    'requiredDuringSchedulingIgnoredDuringExecution',
  );
  const terms = listAt(required, 'nodeSelectorTerms').map((term) => [
    ...selected,
    ...listAt(term, 'matchExpressions'),
  ]);
  return terms.length > 0 ? terms : [selected];
}

export function asksForSpot(podSpec: unknown): boolean {
  const requirements = nodeTerms(podSpec).flat();
  return [...SPOT_LABELS].some(([key, value]) => {
    const own = requirements.filter((one) => textAt(one, 'key') === key && textAt(one, 'operator') === 'In');
    const tolerated = listAt(podSpec, 'tolerations').some((one) => textAt(one, 'key') === key);
    const values = own.flatMap((one) => listAt(one, 'values'));
    return own.length > 0 ? values.some((one) => String(one).toLowerCase() === value) : tolerated;
  });
}

function offersSpotTo(pool: Manifest, podSpec: unknown): boolean {
  const template = valueAt(pool, 'spec', 'template');
  const offered = listAt(template, 'spec', 'requirements');
  const about = (key: string): unknown[] => offered.filter((one) => textAt(one, 'key') === key);
  const allows = (key: string, value: unknown): boolean =>
    about(key).every((one) => meets(one, String(value)) !== 'no');
  const fixed = {
    ...mapAt(template, 'metadata', 'labels'),
    [CAPACITY_TYPE_LABEL]: 'spot',
    [NODE_POOL_LABEL]: nameOf(pool),
  };
  const satisfiable = (requirement: unknown): boolean => {
    const key = textAt(requirement, 'key') ?? '';
    // Karpenter chooses the values of well-known labels to suit the pod.
    const open =
      !(key in fixed) && (about(key).length > 0 || /(?:kubernetes\.io|karpenter\.[\w.]+)\//.test(key));
    if (!open) return meets(requirement, textAt(fixed, key)) !== 'no';
    return (
      textAt(requirement, 'operator') !== 'In' ||
      listAt(requirement, 'values').some((value) => allows(key, value))
    );
  };
  const tolerated = (taint: unknown): boolean =>
    listAt(podSpec, 'tolerations').some((one) => tolerates(one, taint));
  return (
    about(CAPACITY_TYPE_LABEL).length > 0 &&
    allows(CAPACITY_TYPE_LABEL, 'spot') &&
    listAt(template, 'spec', 'taints').every(tolerated) &&
    nodeTerms(podSpec).some((term) => term.every(satisfiable))
  );
}

/** Finds a NodePool that offers spot nodes to a pod, once for all the pods that ask for the same nodes. */
function spotPools(inventory: Inventory): (podSpec: unknown) => Manifest | undefined {
  const found = new Map<string, Manifest | undefined>();
  return (podSpec) => {
    const wishes = JSON.stringify([nodeTerms(podSpec), listAt(podSpec, 'tolerations')]);
    if (!found.has(wishes))
      found.set(
        wishes,
        inventory.all(KINDS.nodePool).find((pool) => offersSpotTo(pool, podSpec)),
      );
    return found.get(wishes);
  };
}

/** For each workload with a pod on a spot node, that node's name. */
function spotNodesUnder(inventory: Inventory): Map<Manifest, string> {
  const isSpot = (node: Manifest): boolean =>
    [...SPOT_LABELS].some(([key, value]) => labelOf(node, key)?.toLowerCase() === value);
  const spotNodes = new Set(inventory.all(KINDS.node).filter(isSpot).map(nameOf));
  const under = new Map<Manifest, string>();
  for (const pod of inventory.all(KINDS.pod)) {
    const node = textAt(pod, 'spec', 'nodeName') ?? '';
    const owner = inventory.ownerOf(pod);
    if (!owner || !spotNodes.has(node) || hasEnded(pod)) continue;
    under.set(owner, node).set(inventory.ownerOf(owner) ?? owner, node);
  }
  return under;
}

export const spotWithoutRetries: Rule = {
  name: 'spot-without-retries',
  severity: 'warning',
  description:
    'A job cannot survive a lost pod, yet it asks for spot nodes, runs on one, or fits a NodePool that offers them. Nothing can refuse a spot reclaim.',
  reads: [...BATCH_KINDS, KINDS.pod, KINDS.node, KINDS.nodePool],
  *check(inventory) {
    const running = spotNodesUnder(inventory);
    const spotPoolFor = spotPools(inventory);
    for (const workload of inventory.workloads) {
      const { object } = workload;
      const exposure = (podSpec: unknown): string | undefined => {
        if (running.has(object)) return `runs on the spot node ${running.get(object)}`;
        if (asksForSpot(podSpec)) return 'asks for spot nodes';
        const pool = spotPoolFor(podSpec);
        return pool && `can get spot nodes from the NodePool ${nameOf(pool)}`;
      };
      for (const { path, template } of weakSpots(workload)) {
        const how = exposure(podSpecOf(object, template));
        if (!how) continue;
        yield {
          object,
          path,
          message: `This job ${how}, and one lost pod fails it. No annotation or budget holds off a spot reclaim.`,
          fix: 'Let it retry after a disruption, or select on-demand nodes.',
        };
        break;
      }
    }
  },
};
