/** One edit of an object as a change to its text that leaves the rest of the file as it is. */
import type { FieldPath } from '../api/problems.ts';
import { valueAt } from '../util/json.ts';
import type { SourceObject } from '../manifest/read.ts';
import type { Spot } from '../manifest/spots.ts';
import type { Edit } from './rule.ts';

export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** The maps that are removed together with their last key. */
export const DROPPED_WHEN_EMPTY = ['metadata', 'annotations', 'labels'];

/** A file's text, with its line ending and indent width. */
export interface Layout {
  text: string;
  newline: string;
  step: number;
}

export function layoutOf(text: string): Layout {
  const step = /^(?:metadata|spec):.*\r?\n( +)[^\s#]/m.exec(text)?.[1]?.length ?? 2;
  return { text, newline: text.includes('\r\n') ? '\r\n' : '\n', step };
}

/** A whole file of JSON may be one line, which is not searched to its start for each edit. */
const LONGEST_LOOK_BACK = 4096;

function lineStart(text: string, offset: number): number {
  const from = Math.max(0, offset - LONGEST_LOOK_BACK);
  return from + text.slice(from, offset).lastIndexOf('\n') + 1;
}

const isMap = (spot: Spot | undefined): spot is Spot & { shape: 'blockMap' | 'flowMap' } =>
  spot?.shape === 'blockMap' || spot?.shape === 'flowMap';

function lineEnd(text: string, offset: number): number {
  const distance = text.slice(offset).search(/\r?\n/);
  return distance < 0 ? text.length : offset + distance;
}

/** JSON is valid inside YAML's flow style too. */
function inFlow(keys: FieldPath, value: string): string {
  const [key, ...rest] = keys;
  return `${JSON.stringify(key)}: ${rest.length > 0 ? `{${inFlow(rest, value)}}` : JSON.stringify(value)}`;
}

function inBlock(keys: FieldPath, value: string, column: number, step: number): string[] {
  const written = /^(?:true|false|.*\d.*|.*[^a-z-].*)$/.test(value) ? JSON.stringify(value) : value;
  return keys.map(
    (key, i) => `${' '.repeat(column + i * step)}${key}:${i === keys.length - 1 ? ` ${written}` : ''}`,
  );
}

function addToMap(
  { text, newline, step }: Layout,
  map: Spot,
  first: number | undefined,
  keys: FieldPath,
  value: string,
): Splice {
  if (first === undefined) return { start: map.start + 1, end: map.start + 1, text: inFlow(keys, value) };
  let start = lineStart(text, first);
  const lead = text.slice(start, first);
  if (map.shape === 'flowMap') {
    return { start: first, end: first, text: `${inFlow(keys, value)},${lead.trim() ? ' ' : newline + lead}` };
  }
  const lines = inBlock(keys, value, lead.length, step).join(newline) + newline;
  if (lead.trim()) return { start: first, end: first, text: lines.trimStart() + ' '.repeat(lead.length) };
  // Comments above the first key belong to it.
  while (start > 0 && /^\s*#/.test(text.slice(lineStart(text, start - 1), start)))
    start = lineStart(text, start - 1);
  return { start, end: start, text: lines };
}

function set(layout: Layout, object: SourceObject, path: FieldPath, value: string): Splice | undefined {
  const { text, newline, step } = layout;
  let depth = path.length;
  while (depth > 0 && !object.spotOf(path.slice(0, depth))) depth--;
  const [present, missing] = [path.slice(0, depth), path.slice(depth)];
  const spot = object.spotOf(present);
  if (isMap(spot) && missing.length > 0)
    return addToMap(layout, spot, object.fieldsOf(present)[0]?.key?.start, missing, value);
  if (spot?.shape !== 'scalar' || !spot.key) return undefined;
  const { key, start, end } = spot;
  if (start < end)
    return { start, end, text: missing.length > 0 ? `{${inFlow(missing, value)}}` : JSON.stringify(value) };

  // A key with nothing after it.
  const afterColon = text.indexOf(':', key.end) + 1;
  if (missing.length === 0) return { start: afterColon, end: afterColon, text: ` ${JSON.stringify(value)}` };
  const lines = inBlock(missing, value, key.start - lineStart(text, key.start) + step, step);
  const at = lineEnd(text, afterColon);
  return { start: at, end: at, text: ['', ...lines].join(newline) };
}

function remove(layout: Layout, object: SourceObject, path: FieldPath): Splice | undefined {
  const { text, newline } = layout;
  const parent = path.slice(0, -1);
  const [map, spot, fields] = [object.spotOf(parent), object.spotOf(path), object.fieldsOf(parent)];
  if (!isMap(map) || !spot?.key) return undefined;
  if (fields.length === 1 && DROPPED_WHEN_EMPTY.includes(String(parent.at(-1))))
    return remove(layout, object, parent);

  const [start, end, flow] = [spot.key.start, spot.end, map.shape === 'flowMap'];
  const position = fields.findIndex(({ key }) => key?.start === start);
  const [before, after] = [fields[position - 1], fields[position + 1]?.key];
  if (flow && !after) return { start: before?.end ?? start, end, text: '' };
  const from = lineStart(text, start);
  if (after && (flow || text.slice(from, start).trim())) return { start, end: after.start, text: '' };

  const to = Math.min(text.length, lineEnd(text, end) + newline.length);
  const comments = text.slice(from, to).match(/(?<=\s)#.*/g) ?? [];
  return {
    start: from,
    end: to,
    text: comments.map((comment) => text.slice(from, start) + comment + newline).join(''),
  };
}

function rename({ text }: Layout, object: SourceObject, path: FieldPath, name: string): Splice | undefined {
  const key = object.spotOf(path)?.key;
  if (!key) return undefined;
  const quotes = /["']/.test(text.charAt(key.start)) ? 1 : 0;
  return { start: key.start + quotes, end: key.end - quotes, text: name };
}

/** Undefined if there is nothing to do, or no way to do it. The caller must verify the result. */
export function spliceOf(layout: Layout, object: SourceObject, edit: Edit): Splice | undefined {
  if (edit.action === 'remove') return remove(layout, object, edit.path);
  if (edit.action === 'rename') return rename(layout, object, edit.path, edit.key);
  return valueAt(object.manifest, ...edit.path) === edit.value
    ? undefined
    : set(layout, object, edit.path, edit.value);
}
