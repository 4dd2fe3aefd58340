import { type Command, Option } from 'commander';
import { addCommand, outputOption } from '../common/options.ts';
import type { StatusOptions } from './action.ts';

export function addStatusCommand(program: Command): void {
  addCommand(
    program,
    'status',
    'list Runs, Dispatchers and held nodes, or show one Run with what it waits for and its latest endings',
    'holdfast status -A',
    'holdfast status reco',
    'holdfast status ocr --failed > again.txt',
  )
    .argument('[name]', 'a Run, an adopted job such as job/NAME, or dispatcher/NAME')
    .option('-A, --all-namespaces', 'list the Runs of every namespace')
    .addOption(
      new Option('--failed', "print only a sweep's failed inputs, one on each line").conflicts('output'),
    )
    .addOption(outputOption())
    .action(async (name: string | undefined, options: StatusOptions) =>
      (await import('./action.ts')).status(name, options),
    );
}
