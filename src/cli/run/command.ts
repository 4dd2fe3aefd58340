import { type Command, InvalidArgumentError, Option } from 'commander';
import { UserError } from '../../util/errors.ts';
import { allowQueueOption } from '../common/allow-queue-option.ts';
import {
  type ClusterOptions,
  filesOption,
  outputOption,
  positiveNumber,
  wholeNumber,
  withExamples,
  withNamespace,
} from '../common/options.ts';
import { withRunFlags } from '../common/run-flags.ts';
import type { SandboxOptions } from './in-sandbox.ts';
import type { Request } from './submission.ts';
import { CHURN_KINDS, churnKinds } from '../sandbox/churn-kinds.ts';
import { nodeCount } from '../sandbox/command.ts';

type RunOptions = Omit<Request, 'command'> & ClusterOptions & SandboxOptions;

const SANDBOX_ONLY = {
  churn: '--churn',
  seed: '--seed',
  nodes: '--nodes',
  hostDir: '--host-dir',
  allowQueue: '--allow-queue',
} as const;

function runName(text: string): string {
  if (/^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('It must be up to 63 lowercase letters, digits and dashes.');
}

function withSandbox(command: Command): Command {
  return command
    .optionsGroup('Sandbox:')
    .addOption(
      new Option('--sandbox', 'use a throwaway local cluster, whose pods are plain processes').conflicts([
        'kubeconfig',
        'context',
      ]),
    )
    .option('--churn [kinds]', `take nodes away meanwhile. To choose how, name ${CHURN_KINDS}`, churnKinds)
    .option('--seed <number>', 'repeat an earlier churn', wholeNumber)
    .option('--nodes <count>', 'how many nodes', nodeCount)
    .option('--host-dir <folder>', 'keep hostPath volumes in this folder, to read afterwards')
    .addOption(allowQueueOption('in the sandbox: '))
    .optionsGroup('Options:');
}

export function addRunCommand(program: Command): void {
  const command = program
    .command('run')
    .description(
      'run a manifest, or a command on each of many inputs, to the finish, and exit with its result',
    )
    .argument('[command...]', 'after --: what to run in the image. {} stands for the input')
    .addOption(
      filesOption(
        'a Run, a Dispatcher, or a job of any kind that Holdfast runs, with the objects that it needs',
      ),
    )
    .addOption(new Option('--image <image>', 'run this image, with no manifest').conflicts('filename'))
    .option('--each <file>', 'run once for each line of this file; - is standard input')
    .addOption(
      new Option('--replicas <count>', 'run this many times, with the index for {}')
        .argParser(positiveNumber)
        .conflicts('each'),
    )
    .option('--name <name>', "the Run's name (default: the manifest's, or after the image)", runName)
    .addOption(
      new Option('--dry-run', 'print the Run, and submit nothing').conflicts(['sandbox', 'detach', 'logs']),
    )
    .addOption(new Option('--detach', 'submit and return at once').conflicts(['sandbox', 'logs']))
    .option('--logs', "print the pods' logs as they come")
    .addOption(
      new Option('--failed', 'print only the failed inputs, for the --each of another sweep').conflicts([
        'detach',
        'dryRun',
        'output',
      ]),
    )
    .addOption(outputOption())
    .action(run);
  withExamples(
    withSandbox(withRunFlags(withNamespace(command))),
    'holdfast run -f job.yaml',
    'holdfast run -f job.yaml --sandbox --churn --logs',
    'holdfast run --image example.com/ocr:1 --each scans.txt --memory 1Gi -- ocr {}',
  );
}

function checkSource({ filename, image, each }: RunOptions, command: string[]): void {
  if (image === undefined && command.length > 0) {
    const hint = filename ? 'A manifest has its own.' : 'To run a manifest, put -f before its name.';
    throw new UserError(`"${command[0]}" is taken for a command, which needs --image. ${hint}`);
  }
  if (!filename && !image)
    throw new UserError("required option '-f, --filename <file>' or '--image <image>' not specified");
  if (each === '-' && filename?.includes('-'))
    throw new UserError('-f and --each cannot both read standard input.');
}

/** The parser adds stray words to the command, as when the shell has expanded `--each *.txt`. */
function checkStrays({ each }: RunOptions, command: string[], typed: string[]): void {
  const dashes = typed.indexOf('--');
  if (dashes < 0 || command.length <= typed.length - dashes - 1) return;
  const hint = each ? ' --each takes one list, as in: ls *.txt | holdfast run --each - …' : '';
  throw new UserError(`"${command[0]}" comes before --, but belongs to no flag.${hint}`);
}

async function run(command: string[], options: RunOptions): Promise<void> {
  checkStrays(options, command, process.argv);
  checkSource(options, command);
  for (const [option, flag] of Object.entries(SANDBOX_ONLY)) {
    if (option in options && !options.sandbox)
      throw new UserError(`${flag} needs --sandbox: it never acts on a real cluster.`);
  }
  if (options.seed !== undefined && !options.churn) throw new UserError('--seed needs --churn.');
  process.exitCode = await (await import('./action.ts')).run({ ...options, command });
}
