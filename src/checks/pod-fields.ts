/** Where a template keeps what its pods get. Argo and Spark spread that over several places of their own. */
import { groupOf } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { isRecord, mapAt, textAt, valueAt } from '../util/json.ts';
import { itemsAt } from './fields.ts';

interface PodFields {
  /** Each has `labels` and `annotations` for the pods. The first wins, and the last is where to add one. */
  metadata: FieldPath[];
  /** Each has fields of a pod's spec. The first wins. */
  specs: FieldPath[];
  /** Places that look like `metadata`, but never reach the pods. */
  strays: FieldPath[];
}

export const isArgo = (object: Manifest): boolean => groupOf(object) === 'argoproj.io';
export const isSpark = (object: Manifest): boolean => groupOf(object) === 'sparkoperator.k8s.io';

export function podFields(object: Manifest, template: FieldPath): PodFields {
  const metadata = [...template, 'metadata'];
  if (isArgo(object)) {
    const workflow = template.slice(0, -2);
    const defaults = [...workflow, 'templateDefaults'];
    return {
      metadata: [metadata, [...defaults, 'metadata'], [...workflow, 'podMetadata']],
      specs: [template, defaults, workflow],
      strays: [template, ['spec', 'workflowMetadata']],
    };
  }
  if (isSpark(object)) {
    const inner = [...template, 'template'];
    return {
      metadata: [[...inner, 'metadata'], template],
      specs: [template, [...inner, 'spec']],
      strays: [metadata],
    };
  }
  const spec = [...template, 'spec'];
  return { metadata: [metadata], specs: [spec], strays: [template, spec, [...spec, 'metadata']] };
}

/** The path of one of the pods' labels or annotations: where it is, or else where it would go. */
export function podKeyPath(
  object: Manifest,
  template: FieldPath,
  map: 'labels' | 'annotations',
  key: string,
): FieldPath {
  const paths = podFields(object, template).metadata.map((metadata) => [...metadata, map, key]);
  return paths.find((path) => valueAt(object, ...path) !== undefined) ?? paths.at(-1) ?? [];
}

export function podLabelOf(object: Manifest, template: FieldPath, key: string): string | undefined {
  return textAt(object, ...podKeyPath(object, template, 'labels', key));
}

/** The path of a field of the pods' spec, if it is set. */
export function podSpecPath(object: Manifest, template: FieldPath, field: string): FieldPath | undefined {
  return podFields(object, template)
    .specs.map((spec) => [...spec, field])
    .find((path) => valueAt(object, ...path) !== undefined);
}

export function podSpecOf(object: Manifest, template: FieldPath): Record<string, unknown> {
  const { specs } = podFields(object, template);
  return specs.reduce((nearer, spec) => ({ ...mapAt(object, ...spec), ...nearer }), {});
}

/** The containers that do the pods' work. */
export function mainContainersOf(object: Manifest, template: FieldPath): FieldPath[] {
  if (!isArgo(object))
    return podFields(object, template).specs.flatMap((spec) => itemsAt(object, ...spec, 'containers'));
  const single = ['container', 'script'].map((field) => [...template, field]);
  return [
    ...single.filter((path) => isRecord(valueAt(object, ...path))),
    ...itemsAt(object, ...template, 'containerSet', 'containers'),
  ];
}

export function containersOf(object: Manifest, template: FieldPath): FieldPath[] {
  const others = podFields(object, template).specs.flatMap((spec) =>
    ['initContainers', 'sidecars'].flatMap((list) => itemsAt(object, ...spec, list)),
  );
  return [...mainContainersOf(object, template), ...others];
}
