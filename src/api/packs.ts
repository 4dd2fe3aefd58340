/** A packed pod runs several indexes, one after another. This is what it holds, and how its output is marked. */
import { parseRanges } from '../util/index-set.ts';
import type { Metadata } from './kubernetes.ts';
import { ANNOTATIONS, LABELS } from './names.ts';
import { LIMITS } from './limits.ts';
import type { Role } from './run-spec.ts';

/** What a packed pod's image must have. */
export const SHELL = '/bin/sh';

export const isPacked = ({ indexesPerPod = 1 }: Pick<Role, 'indexesPerPod'>): boolean => indexesPerPod > 1;

/** The most pods that a role has at one time. `indexes` is how many it is to run. */
export function podsAtOnce(
  { replicas, parallelism, indexesPerPod = 1 }: Pick<Role, 'replicas' | 'parallelism' | 'indexesPerPod'>,
  indexes = replicas,
): number {
  return Math.min(indexes, parallelism ?? Math.ceil(indexes / indexesPerPod));
}

/** The indexes of a packed pod, in the order in which it runs them. Undefined for any other pod. */
export function packOf({ metadata }: { metadata: Metadata }): number[] | undefined {
  const ranges = parseRanges(metadata.annotations?.[ANNOTATIONS.indexes] ?? '') ?? [];
  // A pod's user can write its annotations.
  const size = ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  if (size > LIMITS.indexesPerPod || String(ranges[0]?.[0]) !== metadata.labels?.[LABELS.index])
    return undefined;
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, i) => first + i));
}

/** What a packed pod prints about its indexes. Each may follow a program's unfinished line, and ends that line. */
export const MARKERS = {
  begins: (index: number | string): string => `holdfast: index ${index} begins`,
  exited: (index: number | string, code: number | string): string =>
    `holdfast: index ${index} exited ${code}`,
  /** Its report: the earlier indexes have succeeded, and took this long. */
  reached: (index: number | string, milliseconds: number | string): string =>
    `holdfast: reached index ${index} after ${milliseconds} ms`,
};

const MARKER = /holdfast: (?:index (\d+) (?:begins|exited (\d+))|reached index (\d+) after (\d+) ms)\r?\n?$/;

export type Marker = { index: number; before: string } & (
  { kind: 'begins' } | { kind: 'exited'; code: number } | { kind: 'reached'; milliseconds: number }
);

/** The marker that ends a line. `before` is the program's own part of the line. */
export function markerIn(line: string): Marker | undefined {
  const match = MARKER.exec(line);
  if (!match) return undefined;
  const [, index, code, reached, milliseconds] = match;
  const common = { index: Number(index ?? reached), before: line.slice(0, match.index) };
  if (reached) return { ...common, kind: 'reached', milliseconds: Number(milliseconds) };
  return code ? { ...common, kind: 'exited', code: Number(code) } : { ...common, kind: 'begins' };
}
