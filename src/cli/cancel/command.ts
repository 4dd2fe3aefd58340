import type { Command } from 'commander';
import { withIndexOptions } from '../common/index-options.ts';
import { addCommand } from '../common/options.ts';
import type { CancelOptions } from './action.ts';

export function addCancelCommand(program: Command): void {
  const command = addCommand(
    program,
    'cancel',
    'give up on a Run, or on some of its inputs or indexes, and keep its record',
    'holdfast cancel reco',
    'holdfast cancel reco --input data/17.csv',
    'holdfast cancel job/tiles --index 3,17-20',
  );
  withIndexOptions(command)
    .argument('<name>', 'a Run, or an adopted job such as job/NAME')
    .action(async (name: string, options: CancelOptions) =>
      (await import('./action.ts')).cancel(name, options),
    );
}
