/** Changes that translations make to their copy of a pod template. Additions go last, so paths stay true. */
import type { Container, PodTemplate } from '../api/kubernetes.ts';
import { LABELS } from '../api/names.ts';
import type { FieldPath } from '../api/problems.ts';
import { isRecord, omit, unlessEmpty } from '../util/json.ts';
import { checkPodFields } from './pod-schema.ts';
import type { Diagnostics } from './translation.ts';

export type Variable = NonNullable<Container['env']>[number];
type Mount = { mountPath: string; subPath?: string };
type Volume = NonNullable<PodTemplate['spec']['volumes']>[number];

export const VOLCANO_SCHEDULER = 'volcano';
export const IF_VOLCANO_IS_ABSENT = "the pods go to the default scheduler if Volcano's is not installed";

const labelPath = (label: string): string => `metadata.labels['${label}']`;

export function allContainers({ spec }: PodTemplate): Container[] {
  return [...(spec.initContainers ?? []), ...spec.containers];
}

export function indexVariable(name: string, label: string = LABELS.index): Variable {
  return { name, valueFrom: { fieldRef: { fieldPath: labelPath(label) } } };
}

/** A container's own variable of the same name wins. */
export function addVariables(template: PodTemplate, variables: Variable[]): void {
  for (const container of allContainers(template)) {
    const own = container.env ?? [];
    container.env = [...own, ...variables.filter(({ name }) => !own.some((other) => other.name === name))];
  }
}

/**
 * These win over the containers' own variables, as Kubeflow's do. A Run's `framework` gives way to a container's own, so
 * to make one of its variables win, name it in `dropped`.
 */
export function overrideVariables(
  containers: Container[],
  values: Record<string, string | number | undefined>,
  dropped: string[] = [],
): void {
  const added = Object.entries(values).flatMap(([name, value]) =>
    value === undefined ? [] : { name, value: String(value) },
  );
  const names = [...dropped, ...added.map(({ name }) => name)];
  for (const container of containers.filter(({ env }) => env ?? added.length > 0))
    container.env = [...(container.env ?? []).filter(({ name }) => !names.includes(name)), ...added];
}

/** A container's own mount at the same path wins. */
export function addVolume(template: PodTemplate, volume: Volume, mount: Mount, into: Container[]): void {
  const volumes = template.spec.volumes ?? [];
  let { name } = volume;
  while (volumes.some((other) => other.name === name)) name += '-x';
  template.spec.volumes = [...volumes, { ...volume, name }];
  for (const container of into) {
    const own = container.volumeMounts ?? [];
    if (!own.some(({ mountPath }) => mountPath === mount.mountPath))
      container.volumeMounts = [...own, { name, ...mount }];
  }
}

function redirectReferences(value: unknown, equivalents: Map<string, string>): void {
  if (typeof value !== 'object' || value === null) return;
  if (isRecord(value) && typeof value['fieldPath'] === 'string') {
    const key = /^metadata\.(?:labels|annotations)\['(.*)'\]$/.exec(value['fieldPath'])?.[1];
    const label = equivalents.get(key ?? '');
    if (label) value['fieldPath'] = labelPath(label);
  }
  for (const member of Object.values(value)) redirectReferences(member, equivalents);
}

/**
 * Removes `schedulerName: volcano`, and says whether it did. A gang goes to that scheduler anyway if it is installed,
 * and pods that name it would wait for ever if it is not.
 */
export function leaveSchedulerToGang({ spec }: PodTemplate): boolean {
  return spec.schedulerName === VOLCANO_SCHEDULER && delete spec.schedulerName;
}

export interface Adoption {
  path: FieldPath;
  /** Labels that the original controller gives all pods of the template. Undefined ones are removed. */
  labels: Record<string, string | undefined>;
  /** Holdfast's label for each label or annotation of the original that a pod may read by fieldRef. */
  equivalents: Map<string, string>;
}

/** Makes another controller's template a Run's. */
export function adoptTemplate(
  template: PodTemplate,
  { path, labels, equivalents }: Adoption,
  diagnostics: Diagnostics,
): PodTemplate {
  const { metadata, spec } = template;
  checkPodFields(spec, [...path, 'spec'], diagnostics);
  redirectReferences(spec, equivalents);
  const kept = {
    labels: unlessEmpty({
      ...omit(metadata?.labels, Object.keys(labels)),
      ...(labels as Record<string, string>),
    }),
    annotations: metadata?.annotations,
    finalizers: metadata?.finalizers,
  };
  return { metadata: unlessEmpty(kept), spec };
}
