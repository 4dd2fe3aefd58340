import { oneLine } from '../../util/text.ts';
import { table } from '../common/table.ts';
import type { TimeReport } from './build.ts';
import { columnsOf, headline, legend, savingWords, spotWords } from './words.ts';

const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`)] : [];

export function reportText(report: TimeReport): string {
  const { rows, total, spot = [], advice, notes, currency } = report;
  const columns = columnsOf(report);
  const cells = [...rows, { ...total, key: 'TOTAL' }].map((row) => columns.map((column) => column.cell(row)));
  const blocks = [
    [headline(report), ...notes].map(oneLine),
    rows.length > 0
      ? [table([columns.map(({ title }) => title.toUpperCase()), ...cells])]
      : ['No batch pod is known to have run.'],
    rows.length > 0 ? legend(report) : [],
    section(
      'Spot, by pool:',
      spot.map((balance) => spotWords(balance, currency)),
    ),
    section(
      'What would save most:',
      advice.flatMap((one, i) => [`${i + 1}. ${savingWords(one, currency)}.`, `   ${one.message}`]),
    ),
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}
