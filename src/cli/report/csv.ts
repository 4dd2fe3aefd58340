/** The rows, without their total, so that a spreadsheet can add them up. */
import { oneLine } from '../../util/text.ts';
import { UNITS } from '../../verdict/account/amounts.ts';
import type { PricedRow, TimeReport } from './build.ts';

const KINDS = ['useful', 'lost', 'held'] as const;
/** What a spreadsheet would take for a formula, a number, a truth value or a date. */
const MISREAD =
  /^[^\p{L}(]|^\(\d|^(true|false)$|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ]?\d[-.\d]*$/iu;

/** An apostrophe marks the cell as text. Some spreadsheets split at semicolons too, so anything unusual is quoted. */
function nameCell(name: string): string {
  const text = oneLine(name);
  const cell = MISREAD.test(text) ? `'${text}` : text;
  return /^['\w().:/@ -]*$/.test(cell) ? cell : `"${cell.replaceAll('"', '""')}"`;
}

export function reportCsv({ rows, unpriced }: TimeReport): string {
  const title = (word: string): string => word.replace(/^./, (first) => first.toUpperCase());
  const columns: [string, (row: PricedRow) => string | number | boolean | undefined][] = [
    ['key', ({ key }) => nameCell(key)],
  ];
  for (const kind of KINDS)
    for (const unit of UNITS) columns.push([kind + title(unit), (row) => row[kind][unit]]);
  columns.push(['upTo', ({ upTo }) => upTo], ['goodput', ({ goodput }) => goodput?.toFixed(4)]);
  if (unpriced) {
    for (const kind of KINDS) columns.push([`${kind}Cost`, ({ cost }) => cost?.[kind].toFixed(2)]);
    columns.push(['partialCost', ({ cost }) => cost?.partial]);
  }
  const lines = [
    columns.map(([name]) => name),
    ...rows.map((row) => columns.map(([, cell]) => cell(row) ?? '')),
  ];
  return lines.map((cells) => cells.join()).join('\n');
}
