/** Users' regular expressions, in RE2's syntax. They run in linear time, so that no pattern can hang the operator. */
import { RE2JS } from 're2js';
import { attempt } from './errors.ts';

export interface Pattern {
  test(text: string): boolean;
  /** Matching takes at most about this many steps for each character. */
  size: number;
}

/** Undefined if it is not valid. */
export function compilePattern(source: string): Pattern | undefined {
  const compiled = attempt(() => RE2JS.compile(source));
  return compiled && { test: (text) => compiled.test(text), size: compiled.programSize() };
}
