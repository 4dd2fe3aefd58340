import { stripVTControlCharacters } from 'node:util';

export function truncate(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Text from a pod, a file or a cluster, without anything that a terminal would obey. Keeps lines and tabs. */
export function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n/g, '\n')
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');
}

export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, ' ').trim();
}

export const indent = (text: string): string => text.replace(/^/gm, '  ');

/** `1,200`, whatever the machine's locale. */
export const formatCount = (count: number | bigint): string => count.toLocaleString('en-US');

/** `1 pod`, `1,200 pods`. */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export const withArticle = (name: string): string => `${/^([AEIOU]|X[A-Z])/.test(name) ? 'an' : 'a'} ${name}`;

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `a, b, c and 3 more` */
export function someOf(names: readonly string[], most = 3): string {
  const rest = names.length - most;
  return rest > 0 ? `${names.slice(0, most).join(', ')} and ${formatCount(rest)} more` : names.join(', ');
}

/** `a, b and c` */
export const allOf = (names: readonly string[]): string => names.join(', ').replace(/, (?=[^,]*$)/, ' and ');
