import type { Command } from 'commander';
import { addCommand, outputOption, repeatable } from '../common/options.ts';
import { withRunFlags } from '../common/run-flags.ts';
import type { RetryOptions } from './action.ts';

export function addRetryCommand(program: Command): void {
  const command = addCommand(
    program,
    'retry',
    'start a new Run of the indexes that a finished one left undone',
    'holdfast retry reco --memory 16Gi',
    'holdfast retry reco --image example.com/reco:2',
    'holdfast retry job/tiles --retries 5',
  );
  withRunFlags(command)
    .argument('<name>', 'a finished Run, adopted job or indexed Job, as NAME or job/NAME')
    .option('--image <[container=]image>', 'use this image; may be repeated', repeatable)
    .option('--name <name>', "the new Run's name (default: NAME-retry-1, and so on)")
    .option('--detach', 'submit and return at once')
    .addOption(outputOption())
    .action(async (name: string, options: RetryOptions) =>
      (await import('./action.ts')).retry(name, options),
    );
}
