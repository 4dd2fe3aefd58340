/** Helpers for JSON values that nobody has validated. A field of the wrong type reads as an absent one. */

import { attempt } from './errors.ts';

type Path = readonly (string | number)[];

/** Undefined if it is not JSON. */
export const parseJson = (source: string): unknown => attempt((): unknown => JSON.parse(source));

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(root: unknown, ...path: Path): unknown {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<string | number, unknown>)[step];
  }
  return value;
}

export function textAt(root: unknown, ...path: Path): string | undefined {
  const value = valueAt(root, ...path);
  return typeof value === 'string' ? value : undefined;
}

/** The same, but an empty string is absent too. */
export const nonEmptyAt = (root: unknown, ...path: Path): string | undefined =>
  textAt(root, ...path) || undefined;

/** A number in quotes counts too, since it is what its writer meant. */
export function numberAt(root: unknown, ...path: Path): number | undefined {
  const value = valueAt(root, ...path);
  if (typeof value === 'string' && /^-?\d{1,15}$/.test(value)) return Number(value);
  return typeof value === 'number' ? value : undefined;
}

export function listAt(root: unknown, ...path: Path): unknown[] {
  const value = valueAt(root, ...path);
  return Array.isArray(value) ? value : [];
}

export function mapAt(root: unknown, ...path: Path): Record<string, unknown> {
  const value = valueAt(root, ...path);
  return isRecord(value) ? value : {};
}

/** The inverse of `valueAt`: `['a', 'b']` and 1 give `{ a: { b: 1 } }`. */
export function nestedAt(path: Path, value: unknown): unknown {
  return path.reduceRight((inner, step) => ({ [step]: inner }), value);
}

/** A deep copy without null or undefined fields, which to Kubernetes are absent ones. */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isRecord(value)) return value;
  const present = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(present.map(([name, field]) => [name, withoutNulls(field)])) as T;
}

/** Undefined for an empty list or map, so that it is left out. */
export function unlessEmpty<T extends object>(value: T): T | undefined {
  return Object.values(value).some((member) => member !== undefined) ? value : undefined;
}

export function omit<T>(map: Record<string, T> | undefined, keys: readonly string[]): Record<string, T> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !keys.includes(key)));
}
