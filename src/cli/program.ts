/** The tree of commands. Help, completion and suggestions all come from it. */
import { Command } from 'commander';
import packageJson from '../../package.json' with { type: 'json' };
import { printable } from '../util/text.ts';
import { addCancelCommand } from './cancel/command.ts';
import { addCheckCommand } from './check/command.ts';
import { withExamples } from './common/options.ts';
import { addCompletionCommand } from './completion/command.ts';
import { addConvertCommand } from './convert/command.ts';
import { addDeadLettersCommand } from './dead-letters/command.ts';
import { addInstallCommand } from './install/command.ts';
import { addLogsCommand } from './logs/command.ts';
import { addOperatorCommand } from './operator/command.ts';
import { addReleaseCommand } from './release/command.ts';
import { addReportCommand } from './report/command.ts';
import { addRetryCommand } from './retry/command.ts';
import { addRunCommand } from './run/command.ts';
import { addSandboxCommand } from './sandbox/command.ts';
import { addStatusCommand } from './status/command.ts';
import { withSuggestion } from './suggestions.ts';
import { addSuspendCommands } from './suspend/command.ts';
import { addUiCommand } from './ui/command.ts';
import { addUninstallCommand } from './uninstall/command.ts';
import { addWhyCommand } from './why/command.ts';

const GROUPS = {
  'Run jobs:': [
    addRunCommand,
    addStatusCommand,
    addLogsCommand,
    addRetryCommand,
    addCancelCommand,
    addSuspendCommands,
    addReleaseCommand,
    addDeadLettersCommand,
  ],
  'Explain and check:': [addWhyCommand, addUiCommand, addReportCommand, addCheckCommand, addConvertCommand],
  'Set up:': [
    addInstallCommand,
    addUninstallCommand,
    addOperatorCommand,
    addSandboxCommand,
    addCompletionCommand,
  ],
};

export function buildProgram(): Command {
  const program = new Command('holdfast')
    .description(
      'Gets batch and training jobs on Kubernetes to the finish, and says who killed any pod and why.',
    )
    .version(packageJson.version)
    .configureOutput({ outputError: (message, write) => write(printable(withSuggestion(message))) })
    .exitOverride();
  for (const [heading, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  program.helpCommand('help [command]', 'display help for a command');
  return withExamples(
    program,
    'holdfast run -f job.yaml --sandbox',
    'holdfast why job/train',
    'holdfast check -f job.yaml',
  );
}
