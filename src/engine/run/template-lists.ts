/** A template may hold anything. A malformed list in it is left as it is, for the API server to refuse by name. */

/** Unset counts too. */
export const isList = (value: unknown): boolean =>
  value === undefined || value === null || (Array.isArray(value) && value.every(Boolean));

export function editList<T>(list: T[] | null | undefined, edit: (items: T[]) => T[]): T[] | undefined {
  return isList(list) ? edit(list ?? []) : (list ?? undefined);
}
