/** The autoscalers' annotations, and every place in a set of objects where someone may have written one. */
import { parseGoDuration } from '../api/do-not-disrupt.ts';
import type { Manifest } from '../api/kubernetes.ts';
import { ANNOTATIONS } from '../api/names.ts';
import type { FieldPath } from '../api/problems.ts';
import { nearest } from '../formats/spelling.ts';
import type { Inventory } from './inventory.ts';
import { KINDS } from './kinds.ts';
import { podFields } from './pod-fields.ts';
import type { Workload } from './workloads.ts';
import { groupBy } from '../util/grouping.ts';
import { mapAt } from '../util/json.ts';

export const { safeToEvict: SAFE_TO_EVICT, doNotDisrupt: DO_NOT_DISRUPT } = ANNOTATIONS;
export const DO_NOT_EVICT = 'karpenter.sh/do-not-evict';
export const DO_NOT_CONSOLIDATE = 'karpenter.sh/do-not-consolidate';

export const POD_KEYS: string[] = [SAFE_TO_EVICT, DO_NOT_DISRUPT, DO_NOT_EVICT];
export const NODE_KEYS: string[] = [ANNOTATIONS.scaleDownDisabled, DO_NOT_DISRUPT, DO_NOT_CONSOLIDATE];
const KEYS = [...new Set([...POD_KEYS, ...NODE_KEYS])];

export function isDuration(value: unknown): boolean {
  return parseGoDuration(value) !== undefined;
}

export function readerOf(key: string): 'Karpenter' | 'Cluster Autoscaler' {
  return key.startsWith('karpenter') ? 'Karpenter' : 'Cluster Autoscaler';
}

/** The value that keeps the autoscaler away. */
export function protectiveValue(key: string): string {
  return key === SAFE_TO_EVICT ? 'false' : 'true';
}

/** `"true"` or `"false"`, for any way of writing either. */
export function meaningOf(value: unknown): string | undefined {
  if (typeof value === 'object') return undefined;
  const word = String(value as string | number | boolean).replace(
    /^[\s"'\u2018-\u201d]+|[\s"'\u2018-\u201d]+$/g,
    '',
  );
  if (/^(?:true|yes|y|on|1)$/i.test(word)) return 'true';
  return /^(?:false|no|n|off|0)$/i.test(word) ? 'false' : undefined;
}

export function asksForProtection(key: string, value: unknown): boolean {
  return meaningOf(value) === protectiveValue(key) || value === 'on-completion' || isDuration(value);
}

const lastPart = (key: string): string => key.slice(key.lastIndexOf('/') + 1);

/** The autoscaler's key that was meant, if `key` is one or misspells one. Another tool's key of that name is left alone. */
function intendedKey(key: string): string | undefined {
  if (KEYS.includes(key)) return key;
  const prefix = key.slice(0, Math.max(0, key.lastIndexOf('/')));
  const ours =
    prefix === '' ||
    /^(?:cluster.?auto.?scal|autoscaler\.(?:k8s|kubernetes)|[ck]arpenter)|^(?:k8s|kubernetes)\.io$/i.test(
      prefix,
    );
  const name = ours ? nearest(lastPart(key), KEYS.map(lastPart)) : undefined;
  return nearest(key, KEYS) ?? KEYS.find((known) => lastPart(known) === name);
}

export interface Mention {
  object: Manifest;
  /** The key as written, and its value. */
  key: string;
  value: unknown;
  path: FieldPath;
  /** The key that was meant. */
  intended: string;
  /** What it is on. `stray` is a map in a template that Kubernetes does not read as its metadata. */
  on: 'pod' | 'node' | 'owner' | 'stray';
  asLabel: boolean;
  /** The map that holds it. */
  siblings: Record<string, unknown>;
  workload?: Workload;
  /** The pod templates that it is in, or was meant for. */
  templates: FieldPath[];
}

type Place = Pick<Mention, 'object' | 'on' | 'workload' | 'templates'>;

function mentionsIn(place: Place, metadata: FieldPath): Mention[] {
  return ['annotations', 'labels'].flatMap((field) => {
    const siblings = mapAt(place.object, ...metadata, field);
    return Object.entries(siblings).flatMap(([key, value]) => {
      const intended = intendedKey(key);
      const path = [...metadata, field, key];
      return intended
        ? [{ ...place, key, value, path, intended, siblings, asLabel: field === 'labels' }]
        : [];
    });
  });
}

function mentionsOfWorkload(workload: Workload): Mention[] {
  const { object, owners, templates } = workload;
  const inTemplate = (template: FieldPath): Mention[] => {
    const place = { object, workload, templates: [template] };
    const { metadata, strays } = podFields(object, template);
    return [
      ...metadata.flatMap((path) => mentionsIn({ ...place, on: 'pod' }, path)),
      ...strays.flatMap((stray) => mentionsIn({ ...place, on: 'stray' }, stray)),
    ];
  };
  const onOwner = (owner: FieldPath): Mention[] => {
    const below = templates.filter((template) => owner.every((step, i) => step === template[i]));
    return mentionsIn({ object, workload, on: 'owner', templates: below }, [...owner, 'metadata']);
  };
  // The steps of a workflow share some places.
  const byPath = groupBy(templates.flatMap(inTemplate), ({ path }) => path.join());
  const once = [...byPath.values()].map((same) => ({
    ...same[0],
    templates: same.flatMap((one) => one.templates),
  }));
  return [...owners.flatMap(onOwner), ...once];
}

const found = new WeakMap<Inventory, Mention[]>();

/** Cached, since many rules ask. */
export function mentionsOf(inventory: Inventory): Mention[] {
  const on = (place: Mention['on'], kind: string, metadata: FieldPath): Mention[] =>
    inventory.all(kind).flatMap((object) => mentionsIn({ object, on: place, templates: [] }, metadata));
  const mentions = found.get(inventory) ?? [
    ...inventory.workloads.flatMap(mentionsOfWorkload),
    ...on('owner', KINDS.namespace, ['metadata']),
    ...on('node', KINDS.node, ['metadata']),
    ...on('node', KINDS.nodePool, ['spec', 'template', 'metadata']),
  ];
  found.set(inventory, mentions);
  return mentions;
}

/** Whether Holdfast gives the pods what the mention asks for anyway. */
export function isCovered(inventory: Inventory, { workload, templates, intended, value }: Mention): boolean {
  if (!workload || !asksForProtection(intended, value)) return false;
  return (templates.length > 0 ? templates : [[]]).every((template) =>
    inventory.protects(workload, template),
  );
}
