/** The PodGroup that hands a gang to a gang scheduler, and the labels and annotations that put a pod in it. */
import type { PodSpec } from '../../api/kubernetes.ts';
import { dnsLabel } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import type { Run } from '../../api/run.ts';
import type { Role } from '../../api/run-spec.ts';
import { requestsOf } from './pod-memory.ts';
import type { GangNeed, GangScheduler, PodPatch } from './world.ts';

type Gang = NonNullable<Run['spec']['gang']>;

export const POD_GROUP_VERSIONS = {
  Volcano: 'scheduling.volcano.sh/v1beta1',
  Coscheduling: 'scheduling.x-k8s.io/v1alpha1',
} as const;

export function podGroupName({ metadata }: Run): string {
  return dnsLabel(metadata.name, `-${metadata.uid.slice(0, 8)}`);
}

/** The first that is installed, unless the templates name another scheduler. */
export function chooseGangScheduler({ spec }: Run, installed: GangScheduler[]): GangScheduler | undefined {
  if (spec.gang?.podGroup === false) return undefined;
  const asked = spec.roles.map(({ template }) => template.spec.schedulerName);
  return installed.find(({ name }) => asked.every((one) => !one || one === name));
}

export function podGroupPatch(run: Run, role: Role, scheduler: GangScheduler): PodPatch {
  const name = podGroupName(run);
  const spec = { schedulerName: scheduler.name };
  return scheduler.kind === 'Volcano'
    ? { spec, annotations: { 'scheduling.k8s.io/group-name': name, 'volcano.sh/task-spec': role.name } }
    : { spec, labels: { 'scheduling.x-k8s.io/pod-group': name } };
}

/** In thousandths: each role's own minimum, then the rest of the gang in the order of the roles. */
function totalsOf({ members, roles }: GangNeed): Map<string, number> {
  let spare = Math.max(0, members - roles.reduce((sum, { least }) => sum + least, 0));
  const totals = new Map<string, number>();
  const add = (spec: PodSpec, pods: number): void => {
    for (const [resource, amount] of pods > 0 ? requestsOf(spec) : [])
      totals.set(resource, (totals.get(resource) ?? 0) + amount * pods);
  };
  for (const { role, least, most, usual = role.template.spec, larger = [] } of roles) {
    const extra = Math.min(spare, most - least);
    spare -= extra;
    // Indexes that have needed more are retries, which start first.
    const counted = larger.slice(0, least + extra);
    for (const spec of counted) add(spec, 1);
    add(usual, least + extra - counted.length);
  }
  return totals;
}

const quantityOf = (amount: number): string => (amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`);

/** The user's own figure grows by as much as the pods' memory has. */
function minResources(need: GangNeed, own: Gang['minResources']): object {
  const totals = totalsOf(need);
  if (!own)
    return Object.fromEntries([...totals].map(([resource, amount]) => [resource, quantityOf(amount)]));
  const unraised = need.roles.map(({ role, least, most }) => ({ role, least, most }));
  const added = (totals.get('memory') ?? 0) - (totalsOf({ ...need, roles: unraised }).get('memory') ?? 0);
  if (added === 0 || own['memory'] === undefined) return own;
  return { ...own, memory: quantityOf(Math.ceil(parseQuantity(own['memory'])) * 1000 + added) };
}

export function podGroupSpec({ spec }: Run, need: GangNeed, scheduler: GangScheduler): object {
  const { gang = {} } = spec;
  const common = { minMember: need.members, minResources: minResources(need, gang.minResources) };
  if (scheduler.kind === 'Coscheduling')
    return { ...common, scheduleTimeoutSeconds: gang.scheduleTimeoutSeconds };
  return {
    ...common,
    minTaskMember:
      gang.minPerRole && Object.fromEntries(need.roles.map(({ role, least }) => [role.name, least])),
    queue: gang.queue ?? 'default',
    priorityClassName: gang.priorityClassName ?? spec.roles[0]?.template.spec.priorityClassName,
    networkTopology: gang.networkTopology,
  };
}
