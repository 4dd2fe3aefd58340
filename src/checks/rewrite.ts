/**
 * Applies fixes to a file's text. A fix is kept only if the text then reads back as exactly the objects
 * intended, so an odd layout or a shared anchor can cost a fix but never damage a file.
 */
import { isDeepStrictEqual } from 'node:util';
import type { FieldPath } from '../api/problems.ts';
import { isRecord, omit, valueAt } from '../util/json.ts';
import { type Reading, readText } from '../manifest/read.ts';
import type { Edit } from './rule.ts';
import { DROPPED_WHEN_EMPTY, layoutOf, type Splice, spliceOf } from './splice.ts';

/** The edits of one fix, for the object at this position in the file. */
export interface Plan {
  position: number;
  edits: Edit[];
}

export interface Document {
  text: string;
  reading: Reading;
}

/** A copy with `value` at `path`, or without the field if it is undefined. */
function changed(root: unknown, [step, ...rest]: FieldPath, value: unknown): unknown {
  if (step === undefined) return value;
  const member = changed(valueAt(root, step), rest, value);
  if (Array.isArray(root) && typeof step === 'number') return root.with(step, member);
  const map = isRecord(root) ? root : {};
  const emptied =
    DROPPED_WHEN_EMPTY.includes(String(step)) && isRecord(member) && Object.keys(member).length === 0;
  return member === undefined || emptied ? omit(map, [String(step)]) : { ...map, [step]: member };
}

function edited(object: unknown, edit: Edit): unknown {
  if (edit.action === 'set') return changed(object, edit.path, edit.value);
  const renamed =
    edit.action === 'rename'
      ? changed(object, edit.path.with(-1, edit.key), valueAt(object, ...edit.path))
      : object;
  return changed(renamed, edit.path, undefined);
}

function spliced(text: string, splices: Splice[]): string {
  const parts: string[] = [];
  let copied = 0;
  for (const splice of splices.toSorted((a, b) => a.start - b.start)) {
    parts.push(text.slice(copied, splice.start), splice.text);
    copied = splice.end;
  }
  return parts.join('') + text.slice(copied);
}

/** Applies the edit at position `step` of each plan. */
function advance(text: string, reading: Reading, plans: Plan[], step: number): string {
  const layout = layoutOf(text);
  const splices = plans.flatMap(({ position, edits }) => {
    const [object, edit] = [reading.objects[position], edits[step]];
    return (object && edit && spliceOf(layout, object, edit)) ?? [];
  });
  return spliced(text, splices);
}

/** Parses the text again for each step and keeps no result, since a large parsed file takes much of the heap. */
const advanceAfresh = (text: string, plans: Plan[], step: number): string =>
  advance(text, readText(text), plans, step);

/** All plans advance together, one edit at a time, so that a large file is parsed only a few times. */
function attempt(original: Document, plans: Plan[]): Document | undefined {
  let text = advance(original.text, original.reading, plans, 0);
  for (let step = 1; plans.some(({ edits }) => step < edits.length); step++)
    text = advanceAfresh(text, plans, step);
  const reading = readText(text);
  const intended: unknown[] = original.reading.objects.map(({ manifest }) => manifest);
  for (const { position, edits } of plans) intended[position] = edits.reduce(edited, intended[position]);
  const actual = reading.objects.map(({ manifest }) => manifest);
  return reading.faults.length === 0 && isDeepStrictEqual(actual, intended) ? { text, reading } : undefined;
}

/** Takes at most one plan per object. */
export function rewrite<P extends Plan>(
  document: Document,
  plans: P[],
): { document: Document; applied: P[] } {
  const whole = plans.length > 0 ? attempt(document, plans) : undefined;
  if (whole) return { document: whole, applied: plans };
  if (plans.length <= 1) return { document, applied: [] };
  const middle = Math.floor(plans.length / 2);
  const first = rewrite(document, plans.slice(0, middle));
  const second = rewrite(first.document, plans.slice(middle));
  return { document: second.document, applied: [...first.applied, ...second.applied] };
}
