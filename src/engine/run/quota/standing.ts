/** What Kueue's admission lets a Run do now: which pods may start, and whether those that run must stop. */
import { trueCondition } from '../../../api/kubernetes.ts';
import { isAdmitted, KUEUE, type PodSet, type Workload } from '../../../api/kueue.ts';
import { GROUP } from '../../../api/names.ts';
import { indexesOf } from '../../../api/run.ts';
import type { Role, RunSpec } from '../../../api/run-spec.ts';
import { IndexSet } from '../../../util/index-set.ts';
import type { Ledger } from '../ledger.ts';
import { partitionPods } from '../members.ts';
import { avoidsSpot } from '../off-spot.ts';
import type { Wait, PodPatch, Quota, RoleNeed, Shape, Standing, Withdrawal, World } from '../world.ts';
import { needOf, shapeOf, unusualIndexes, mayHoldIndexesBack } from './need.ts';
import {
  admissionPatch,
  countOf,
  flavorsOf,
  memoryCharged,
  memoryNeeded,
  podSetOf,
  templatesDigest,
} from './pod-sets.ts';

/** On a Run's Workload: `templatesDigest` as it was when the Workload was made. */
export const TEMPLATES = `${GROUP}/templates`;

/** On an adopted job's Workload, while Holdfast has deactivated it in order to change its pod sets. */
export const RESIZING = `${GROUP}/resizing`;

const LACKS = { spec: 'its changed spec', memory: 'more memory', nodes: 'other nodes' } as const;

function lackOf(spec: RunSpec, needs: RoleNeed[], quota: Quota, workload: Workload): Standing['lacks'] {
  const sets = needs.map((need) => ({ need, podSet: podSetOf(workload, need.role) }));
  // Kueue follows an adopted job's edits by itself.
  const isEdited =
    !quota.ofJob &&
    (workload.spec.queueName !== quota.queue ||
      workload.metadata.annotations?.[TEMPLATES] !== templatesDigest(spec) ||
      sets.some(({ need, podSet }) => !podSet || need.count > countOf(workload, podSet)));
  if (isEdited) return LACKS.spec;
  return (
    sets.map(({ need, podSet }) => need.count > 0 && podSet && misfit(need, need, podSet)).find(Boolean) ||
    undefined
  );
}

/** What a pod of this shape needs and the pod set does not cover. */
function misfit(shape: Shape, { role, offSpot }: RoleNeed, { template }: PodSet): Standing['lacks'] {
  if (shape.memory && memoryNeeded(role, shape) > memoryCharged(template.spec)) return LACKS.memory;
  if (!avoidsSpot(template.spec)) return shape.offSpot ? LACKS.nodes : undefined;
  return shape.offSpot || offSpot || avoidsSpot(role.template.spec) ? undefined : LACKS.nodes;
}

function askingAgain({ queue }: Quota, what = 'more quota'): Withdrawal {
  return {
    reason: 'Queued',
    message: `It gives back its quota, to ask the queue ${queue} for ${what}.`,
    kueue: { asksFor: what },
  };
}

function whyNotAdmitted(quota: Quota): Withdrawal {
  const { queue, workload } = quota;
  const waits = `Kueue has not admitted it from the queue ${queue}`;
  if (!workload)
    return { reason: 'Queued', message: `${waits}.`, kueue: { evicted: 'Its Workload is gone' } };
  const { metadata, spec, status } = workload;
  if (metadata.annotations?.[RESIZING]) return askingAgain(quota);
  const evicted = metadata.deletionTimestamp
    ? 'Its Workload was deleted'
    : trueCondition(status, 'Evicted')?.message;
  if (spec.active === false) {
    const why = evicted ?? 'The workload is deactivated';
    // While this holds, Kueue deactivates the Workload again at once.
    const remedy = trueCondition(status, 'DeactivationTarget')
      ? 'use holdfast cancel, and then holdfast retry'
      : `set spec.active to true on the Workload ${metadata.name}${quota.ofJob ? ', as holdfast resume does' : ''}`;
    const message = `Kueue's queue ${queue} will not admit it: ${why}. To go on, ${remedy}.`;
    return { reason: 'WorkloadInactive', message, kueue: { evicted: why } };
  }
  const reserved = status?.conditions?.find(({ type }) => type === 'QuotaReserved');
  const checks = (status?.admissionChecks ?? [])
    .filter(({ state }) => state !== 'Ready')
    .map(
      ({ name, state, message }) =>
        `the admission check ${name} is ${state}${message ? ` (${message})` : ''}`,
    );
  const reasons =
    reserved?.status === 'True'
      ? [!evicted && ['Quota is reserved', ...checks].join(', and ')]
      : [reserved?.message !== evicted && reserved?.message];
  const told = [...reasons, evicted && `Kueue evicted it: ${evicted}`].filter(Boolean).join('. ');
  const untold = `Kueue has given no reason on the Workload ${metadata.name}, so either others are ahead of it or Kueue is not running`;
  return {
    reason: 'Queued',
    message: `${waits}: ${told || untold}.`,
    ...(evicted && { kueue: { evicted } }),
  };
}

/** Undefined for a Run that does not queue. */
export function standingOf(spec: RunSpec, ledger: Ledger, world: World): Standing | undefined {
  const { quota } = world;
  if (!quota) return undefined;
  const { workload, problem } = quota;
  const live = partitionPods(spec, ledger, world.pods).members.filter(({ info }) => !info.finished);
  const needs = spec.roles.map((role) => needOf(spec, ledger, role, live));
  const idle = live.length === 0 && !world.starting?.length;
  const lacks = workload && lackOf(spec, needs, quota, workload);
  const known = { quota, needs, halted: ledger.halted !== undefined, idle, lacks };
  if (!workload || !isAdmitted(workload)) {
    const why = whyNotAdmitted(quota);
    // Pods from before the Run had a queue are left to finish, unless Kueue evicts it.
    const holdsQuota = live.some(({ pod }) => pod.metadata.labels?.[KUEUE.podSet]) || (workload && why.kueue);
    const stopsPods = idle || (!quota.unknown && Boolean(holdsQuota));
    return { ...known, obstacle: { ...why, ...problem }, stopsPods };
  }
  if (lacks && (idle || lacks === LACKS.spec || !mayHoldIndexesBack(spec)))
    return { ...known, obstacle: { ...askingAgain(quota, lacks), ...problem }, stopsPods: true };
  const missing = quota.ofJob ? undefined : flavorsOf(workload).find((name) => !quota.flavors.has(name));
  const message = `Kueue has admitted it with the ResourceFlavor ${missing}, which Holdfast cannot find.`;
  return { ...known, obstacle: missing ? { reason: 'FlavorMissing', message } : undefined, stopsPods: false };
}

export interface Allowance {
  /** How many pods the role may have at once. */
  count: number;
  /** The indexes whose pods would need more than was admitted. */
  held: IndexSet;
  patch?: PodPatch;
}

export function allowanceOf(spec: RunSpec, ledger: Ledger, role: Role, standing?: Standing): Allowance {
  const held = new IndexSet();
  if (!standing) return { count: Infinity, held };
  const { quota, needs, obstacle } = standing;
  const { workload } = quota;
  const [need, podSet] = [needs.find((one) => one.role === role), workload && podSetOf(workload, role)];
  if (obstacle || !workload || !need || !podSet) return { count: 0, held };
  const fits = (index?: number): boolean => !misfit(shapeOf(spec, ledger, role, index), need, podSet);
  if (mayHoldIndexesBack(spec))
    for (const index of unusualIndexes(spec, ledger, role)) if (!fits(index)) held.add(index);
  return {
    count: quota.ofJob ? podSet.count : countOf(workload, podSet),
    held: fits() ? held : indexesOf(role),
    patch: admissionPatch(quota, workload, role),
  };
}

/** The world, with Kueue's part in why pods must stop or cannot start. */
export function withStanding(spec: RunSpec, ledger: Ledger, world: World): World {
  const standing = standingOf(spec, ledger, world);
  // An adopted job is suspended by Kueue, and a Run only by its user.
  if (!standing || (spec.suspend && !standing.quota.ofJob)) return world;
  if (standing.stopsPods) return { ...world, withdrawal: standing.obstacle };
  const [role] = spec.roles;
  const held = role && !standing.obstacle && allowanceOf(spec, ledger, role, standing).held.size > 0;
  const message = `Some indexes need more memory or other nodes than Kueue has admitted. The queue ${standing.quota.queue} is asked for that once the others have finished.`;
  const obstacle: Wait | undefined = held ? { reason: 'Queued', message } : standing.obstacle;
  return obstacle ? { ...world, refusals: [...(world.refusals ?? []), obstacle] } : world;
}
