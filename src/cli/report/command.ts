import { type Command, InvalidArgumentError, Option } from 'commander';
import { duration, withCluster, withExamples } from '../common/options.ts';
import type { ReportOptions } from './action.ts';

const BY = ['namespace', 'cause', 'actor', 'pool', 'capacity'];

function dimension(text: string): string {
  if (BY.includes(text) || /^label:[^\s,=]+$/.test(text)) return text;
  throw new InvalidArgumentError(`It must be ${BY.join(', ')}, or label:KEY as in label:team.`);
}

function date(text: string): number {
  const start = Date.parse(`${text}T00:00:00Z`);
  // Date.parse takes 30 February for a day in March.
  if (!(start >= 0) || !new Date(start).toISOString().startsWith(`${text}T`))
    throw new InvalidArgumentError('It must be a date such as 2026-03-01.');
  return start;
}

function since(text: string): number {
  if (text.includes('-')) return date(text);
  try {
    return Math.max(0, Date.now() - duration(text));
  } catch {
    throw new InvalidArgumentError('It must be a duration such as 7d, or a date such as 2026-03-01.');
  }
}

export function addReportCommand(program: Command): void {
  const command = program
    .command('report')
    .description('useful, lost and held time for a period, what it cost, and what would save most')
    .option(
      '--since <when>',
      'from the UTC day that was this long ago, or from this date (default: 7d)',
      since,
    )
    .option('--until <date>', 'up to and including this UTC day (default: now)', date)
    .option('--by <what>', `${BY.join(', ')} or label:KEY`, dimension, 'namespace')
    .option('--prices <file>', 'prices per CPU-hour and GPU-hour, as CSV, YAML or JSON; - is standard input')
    .option('-n, --namespace <name>', 'only this namespace (default: all)')
    .option('-A, --all-namespaces', 'every namespace, whatever -n says')
    .addOption(
      new Option('-o, --output <format>', 'print this instead of a table').choices([
        'json',
        'yaml',
        'csv',
        'html',
      ]),
    )
    .option('--html <file>', 'also write the report as one HTML file')
    .action(async (options: ReportOptions) => (await import('./action.ts')).report(options));
  withExamples(
    withCluster(command),
    'holdfast report --by cause',
    'holdfast report --since 30d --by label:team --prices prices.csv --html report.html',
  );
}
