/** All terminal output goes through here, so that text from a cluster or a file stays text. */
import { styleText } from 'node:util';
import { Document, visit } from 'yaml';
import { printable } from '../../util/text.ts';

export type DataFormat = 'json' | 'yaml';

/** A result, on standard output. */
export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

/** A result that a program may read back, so it is made safe only for a terminal. */
export function printExactly(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? printable(text) : text}\n`);
}

/** Progress or a remark, on standard error. */
export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`${paint('yellow', 'warning:', process.stderr)} ${printable(text)}\n`);
}

export function paint(
  style: Parameters<typeof styleText>[0],
  text: string,
  stream: NodeJS.WriteStream,
): string {
  const coloured = stream.isTTY && !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  return coloured ? styleText(style, printable(text), { validateStream: false }) : printable(text);
}

/** Both formats escape the usual control characters, but not these. */
const UNESCAPED_CONTROLS = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g;

/** Strings that YAML allows bare, but that kubectl takes for numbers or that look like damage from pasting. */
const MISREAD_IF_BARE =
  /^(?:[-+]?_*0_*[box]|[-+]_)[\w.+-]*$|^[\u2018-\u201e]|[\u00a0\u2000-\u200b\u202f\u2060\u3000\ufeff]/i;

/** A block scalar can lose the spaces of a blank first or last line. */
const BLANK_EDGE = /^\n*[ \t]+\n|\n[ \t]+\n*$/;

export function toYaml(value: unknown): string {
  const document = new Document(value, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      const text = typeof node.value === 'string' ? node.value : '';
      const risks = [MISREAD_IF_BARE, BLANK_EDGE, UNESCAPED_CONTROLS];
      if (risks.some((risk) => text.search(risk) >= 0)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

export function printData(value: unknown, format: DataFormat): void {
  const text = format === 'json' ? `${JSON.stringify(value, undefined, 2)}\n` : toYaml(value);
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(text.replace(UNESCAPED_CONTROLS, escape));
}
