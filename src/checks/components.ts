/** Finds the autoscalers, KEDA and Holdfast among the workloads, with their releases and flags. */
import type { Manifest } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { labelOf } from './fields.ts';
import { containersOf } from './pod-fields.ts';
import type { Workload } from './workloads.ts';
import { listAt, textAt, unlessEmpty } from '../util/json.ts';

export type Product = 'Cluster Autoscaler' | 'Karpenter' | 'KEDA' | 'Velero' | 'Holdfast';
export type Version = [major: number, minor: number, patch: number];

export interface Component {
  product: Product;
  object: Manifest;
  container: FieldPath;
  version?: Version;
  /** Its command line, word by word. */
  words: string[];
}

/** By the end of the repository, so that mirrors count. */
const IMAGES: [RegExp, Product][] = [
  [/(?:^|\/)cluster-autoscaler(?:-(?:amd64|arm64))?$/, 'Cluster Autoscaler'],
  [/(?:^|\/)karpenter(?:[/-]controller)?$/, 'Karpenter'],
  [/(?:^|\/)keda(?:-operator)?$/, 'KEDA'],
  [/(?:^|\/)velero$/, 'Velero'],
  [/(?:^|\/)holdfast$/, 'Holdfast'],
];

export function parseVersion(text: string | undefined): Version | undefined {
  const match = /^v?(\d+)\.(\d+)(?:\.(\d+))?/.exec(text ?? '');
  return match ? [Number(match[1]), Number(match[2]), Number(match[3] ?? 0)] : undefined;
}

/** False if the version is unknown. */
export function isBefore(version: Version | undefined, [major, minor, patch]: Version): boolean {
  return version !== undefined && (version[0] - major || version[1] - minor || version[2] - patch) < 0;
}

export function titleOf({ product, version }: Component): string {
  return version ? `${product} ${version.join('.')}` : product;
}

function valuesOf({ words }: Component, flag: string): string[] {
  return words.flatMap((word, i) => {
    if (word.replace(/^--?/, '').split('=')[0] !== flag) return [];
    return word.includes('=') ? word.slice(word.indexOf('=') + 1) : (words[i + 1] ?? '');
  });
}

/** The value of a flag. If it is given twice, the last one counts. */
export const flagOf = (component: Component, flag: string): string | undefined =>
  valuesOf(component, flag).at(-1);

/** The entries of a flag that takes a list with commas, and may be repeated. Undefined if it is not given. */
export function listFlagOf(component: Component, flag: string): string[] | undefined {
  return unlessEmpty(valuesOf(component, flag).flatMap((list) => list.split(',')));
}

export function componentsOf({ object, templates }: Workload): Component[] {
  return templates
    .flatMap((template) => containersOf(object, template))
    .flatMap((container) => {
      const [reference = ''] = (textAt(object, ...container, 'image') ?? '').split('@');
      const [repository = '', tag] = reference.split(/:(?=[^/]*$)/);
      const product = IMAGES.find(([pattern]) => pattern.test(repository))?.[1];
      if (!product) return [];
      const words = ['command', 'args']
        .flatMap((list) => listAt(object, ...container, list))
        .flatMap((argument) => (typeof argument === 'string' ? argument.split(/\s+/) : []));
      const version = parseVersion(tag) ?? parseVersion(labelOf(object, 'app.kubernetes.io/version'));
      return [{ product, object, container, version, words }];
    });
}
