/** A role as one of a Workload's pod sets, and what its pods get from an admission. */
import type { PodSpec } from '../../../api/kubernetes.ts';
import { KUEUE, KUEUE_GROUP, kueueMarks, type PodSet, type Workload } from '../../../api/kueue.ts';
import { LABELS } from '../../../api/names.ts';
import { parseQuantity } from '../../../api/quantity.ts';
import type { Role, RunSpec } from '../../../api/run-spec.ts';
import { digest } from '../../../util/digest.ts';
import { parseJson, unlessEmpty } from '../../../util/json.ts';
import { avoidsSpot, notSpot, withoutSpotWishes } from '../off-spot.ts';
import { requiring } from '../placement.ts';
import { requestsOf, withMemory } from '../pod-memory.ts';
import { editList } from '../template-lists.ts';
import type { PodPatch, Quota, RoleNeed, Shape } from '../world.ts';

const TOPOLOGY = `${KUEUE_GROUP}/podset-`;

/** Kueue names a Job's only pod set `main`, and the others after their roles. */
export function podSetOf({ spec: { podSets } }: Workload, { name }: Role): PodSet | undefined {
  return podSets.length === 1 ? podSets[0] : podSets.find((podSet) => podSet.name === name);
}

/** The pods that it has not returned. */
export function countOf({ status }: Workload, { name, count }: PodSet): number {
  return count - (status?.reclaimablePods?.find((returned) => returned.name === name)?.count ?? 0);
}

/** In bytes, as Kueue counts it. */
export function memoryCharged(spec: PodSpec): number {
  return (requestsOf(spec).get('memory') ?? 0) / 1000 + parseQuantity(spec.overhead?.['memory'] ?? 0);
}

export const memoryNeeded = ({ template }: Role, { memory }: Shape): number =>
  memoryCharged(withMemory(template.spec, memory));

/** Kueue passes over the flavors whose labels this affinity rules out. */
export function avoidingSpot(given: PodSpec, autopilot?: boolean): PodSpec {
  const spec = withoutSpotWishes(given);
  const own = spec.affinity?.nodeAffinity;
  const required = requiring(own?.requiredDuringSchedulingIgnoredDuringExecution, notSpot(autopilot));
  const nodeAffinity = { ...own, requiredDuringSchedulingIgnoredDuringExecution: required };
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity } };
}

/** Of all in the templates that an admission depends on. */
export function templatesDigest({ roles }: RunSpec): string {
  const parts = roles.map(({ template: { metadata, spec } }) => [
    [...requestsOf(spec)],
    [spec.nodeSelector, spec.affinity, spec.tolerations, spec.resourceClaims],
    [spec.overhead, spec.priorityClassName, spec.runtimeClassName, kueueMarks(metadata?.annotations)],
  ]);
  return digest(16, JSON.stringify(parts));
}

function topologyRequestOf({ template: { metadata } }: Role): Record<string, unknown> {
  const asked = (name: string): string | undefined => metadata?.annotations?.[TOPOLOGY + name];
  const [unconstrained, size] = [asked('unconstrained-topology'), asked('slice-size')];
  const layers = asked('slice-required-topology-constraints');
  // A value of the wrong form goes on as text, so that the API server's refusal names it.
  const parsed = (text?: string): unknown => text && (parseJson(text.toLowerCase()) ?? text);
  return {
    required: asked('required-topology'),
    preferred: asked('preferred-topology'),
    unconstrained: parsed(unconstrained),
    podSetGroupName: asked('group-name'),
    podSetSliceRequiredTopology: asked('slice-required-topology'),
    podSetSliceSize: parsed(size),
    podsetSliceRequiredTopologyConstraints: layers && (parseJson(layers) ?? layers),
    podIndexLabel: LABELS.index,
  };
}

/**
 * A Workload's schema is stricter than a pod's. It allows no repeats in these lists, which admission does not read,
 * and takes a quantity such as 0.5 only as text.
 */
function inWorkloadForm(spec: PodSpec): PodSpec {
  const edit = (key: string, value: unknown): unknown => {
    if (Array.isArray(value) && ['env', 'imagePullSecrets', 'hostAliases'].includes(key)) return undefined;
    return typeof value === 'number' && !Number.isInteger(value) ? String(value) : value;
  };
  return JSON.parse(JSON.stringify(spec, edit)) as PodSpec;
}

export function podSetFor({ role, count, memory, offSpot }: RoleNeed, autopilot?: boolean): PodSet {
  const { metadata: { labels, annotations } = {}, spec: own } = role.template;
  const spec = inWorkloadForm(withMemory(offSpot ? avoidingSpot(own, autopilot) : own, memory));
  const template = { metadata: { labels, annotations }, spec };
  return { name: role.name, count, template, topologyRequest: topologyRequestOf(role) };
}

export function flavorsOf({ status }: Workload, podSet?: string): string[] {
  const assignments = status?.admission?.podSetAssignments ?? [];
  const chosen = assignments.filter(({ name }) => name === (podSet ?? name));
  return [...new Set(chosen.flatMap(({ flavors = {} }) => Object.values(flavors)))];
}

/** What a role's pods get from an admitted Workload. Kueue itself puts that into an adopted job's template. */
export function admissionPatch({ ofJob, flavors }: Quota, workload: Workload, role: Role): PodPatch {
  const podSet = podSetOf(workload, role);
  if (!podSet) return {};
  const { name, template } = podSet;
  const own = role.template.spec;
  const affinity = avoidsSpot(template.spec) ? template.spec.affinity : own.affinity;
  if (ofJob) return { spec: { affinity } };

  const { admission, admissionChecks = [] } = workload.status ?? {};
  const updates = [
    ...flavorsOf(workload, name).map((flavor) => {
      const { nodeLabels, tolerations } = flavors.get(flavor)?.spec ?? {};
      return { nodeSelector: nodeLabels, tolerations, labels: {}, annotations: {} };
    }),
    ...admissionChecks.flatMap(({ podSetUpdates = [] }) => podSetUpdates.filter((one) => one.name === name)),
  ];
  const merged = (field: 'labels' | 'annotations' | 'nodeSelector'): Record<string, string> =>
    Object.assign({}, ...updates.map((update) => update[field]));
  const hasTopology = admission?.podSetAssignments.some((one) => one.name === name && one.topologyAssignment);
  const { required, preferred, unconstrained } = topologyRequestOf(role);
  const isImplied = hasTopology && (required ?? preferred ?? unconstrained) === undefined;
  return {
    labels: { ...merged('labels'), [KUEUE.podSet]: name },
    annotations: {
      ...merged('annotations'),
      [KUEUE.workload]: workload.metadata.name,
      ...(isImplied && { [`${TOPOLOGY}unconstrained-topology`]: 'true' }),
    },
    spec: {
      affinity,
      nodeSelector: unlessEmpty({ ...template.spec.nodeSelector, ...merged('nodeSelector') }),
      tolerations: editList(own.tolerations, (its) => [
        ...its,
        ...updates.flatMap(({ tolerations = [] }) => tolerations),
      ]),
      // A template that was copied from an admitted job has the gate of that admission.
      schedulingGates: editList(own.schedulingGates, (its) => [
        ...its.filter((gate) => gate.name !== KUEUE.topologyGate),
        ...(hasTopology ? [{ name: KUEUE.topologyGate }] : []),
      ]),
    },
  };
}
