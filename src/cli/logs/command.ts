import { type Command, Option } from 'commander';
import { withIndexOptions } from '../common/index-options.ts';
import { addCommand, wholeNumber } from '../common/options.ts';
import type { LogsOptions } from './action.ts';

export function addLogsCommand(program: Command): void {
  const command = addCommand(
    program,
    'logs',
    "print the logs of a Run's pods: the latest attempt of each index",
    'holdfast logs reco --index 17',
    'holdfast logs reco -f',
    'holdfast logs reco --input data/17.csv',
    'holdfast logs reco --failed --tail 5',
  );
  withIndexOptions(command)
    .argument('<name>', 'a Run, or an adopted job such as job/NAME')
    .addOption(
      new Option('--failed', "each failure's output, even if its pod or node has gone").conflicts([
        'follow',
        'attempt',
      ]),
    )
    .option('--attempt <number>', 'this attempt, from 0', wholeNumber)
    .option('-c, --container <name>', 'this container (default: the main one)')
    .option('--tail <lines>', 'only the last lines of each', wholeNumber)
    .option('-f, --follow', 'keep printing, across retries, until the Run ends')
    .action(async (name: string, options: LogsOptions) => (await import('./action.ts')).logs(name, options));
}
