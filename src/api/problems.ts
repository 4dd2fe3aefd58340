import type { z } from 'zod';
import { formatCount } from '../util/text.ts';

export type FieldPath = (string | number)[];

/** Something wrong with, or worth saying about, one field of an object. */
export interface Problem {
  path: FieldPath;
  message: string;
}

/** `spec.roles[0].name` */
export function formatPath(path: FieldPath): string {
  return path
    .map((step, position) => {
      if (typeof step === 'number') return `[${step}]`;
      if (!/^[\w-]+$/.test(step)) return `[${JSON.stringify(step)}]`;
      return position === 0 ? step : `.${step}`;
    })
    .join('');
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  number: 'a number',
  string: 'a string (put it in quotes)',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

function isQuoted({ input, expected }: z.core.$ZodIssueInvalidType): boolean {
  const form = expected === 'boolean' ? /^(true|false)$/ : /^-?\d+$/;
  return typeof input === 'string' && ['boolean', 'number', 'int'].includes(expected) && form.test(input);
}

function explain(issue: z.core.$ZodIssue): string {
  switch (issue.code) {
    case 'invalid_type':
      if (issue.input === undefined) return 'is required';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}${isQuoted(issue) ? ', without quotes' : ''}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(String).join(', ')}`;
    case 'too_big':
      return limit('at most', issue.maximum, issue.origin);
    case 'too_small':
      return limit('at least', issue.minimum, issue.origin);
    default:
      return issue.message;
  }
}

function limit(side: string, bound: number | bigint, origin: string): string {
  const amount = `${side} ${formatCount(bound)}`;
  if (origin === 'array') return `must have ${amount} ${bound === 1 ? 'entry' : 'entries'}`;
  return origin === 'string' ? `must have ${amount} characters` : `must be ${amount}`;
}

/** Parse with `reportInput`, so that a missing field can be told from a wrong one. */
export function problemsOf(error: z.ZodError): Problem[] {
  return error.issues.flatMap((issue) => {
    const path = issue.path.map((step) => (typeof step === 'number' ? step : String(step)));
    if (issue.code !== 'unrecognized_keys') return [{ path, message: explain(issue) }];
    return issue.keys.map((key) => ({ path: [...path, key], message: 'is not a known field' }));
  });
}

export const describeProblem = ({ path, message }: Problem): string => `${formatPath(path)}: ${message}`;
