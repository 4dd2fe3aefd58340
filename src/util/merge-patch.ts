import { isRecord } from './json.ts';

const DELETE_FROM = '$deleteFromPrimitiveList/';
/** The lists that a strategic patch merges, with the field that tells their items apart. */
const MERGE_KEYS = new Map<string, string | undefined>([
  ['conditions', 'type'],
  ['containers', 'name'],
  ['initContainers', 'name'],
  ['env', 'name'],
  ['volumes', 'name'],
  ['volumeMounts', 'mountPath'],
  ['imagePullSecrets', 'name'],
  ['schedulingGates', 'name'],
  ['ownerReferences', 'uid'],
  ['finalizers', undefined],
]);

function mergeList(target: unknown[], patch: unknown[], key: string | undefined): unknown[] {
  const identity = (item: unknown): unknown => (key && isRecord(item) ? item[key] : item);
  const merged = new Map(target.map((item) => [identity(item), item]));
  for (const item of patch) merged.set(identity(item), mergePatch(merged.get(identity(item)), item, true));
  return [...merged.values()].filter((item) => !isRecord(item) || item['$patch'] !== 'delete');
}

/** Maps are merged, anything else is replaced, and null removes. A strategic patch also merges some lists. */
export function mergePatch(target: unknown, patch: unknown, strategic = false): unknown {
  if (!isRecord(patch)) return patch;
  const result = new Map(isRecord(target) ? Object.entries(target) : []);
  const itemsOf = (field: string): unknown[] => [result.get(field) ?? []].flat();
  for (const [field, value] of Object.entries(patch)) {
    if (value === null) {
      result.delete(field);
    } else if (strategic && Array.isArray(value) && field.startsWith(DELETE_FROM)) {
      const list = field.slice(DELETE_FROM.length);
      result.set(
        list,
        itemsOf(list).filter((item) => !value.includes(item)),
      );
    } else if (strategic && Array.isArray(value) && MERGE_KEYS.has(field)) {
      result.set(field, mergeList(itemsOf(field), value, MERGE_KEYS.get(field)));
    } else {
      result.set(field, mergePatch(result.get(field), value, strategic));
    }
  }
  return Object.fromEntries(result);
}
