/** The flags that change a Run, which `run` and `retry` share. `run-changes.ts` applies them. */
import { Command, InvalidArgumentError } from 'commander';
import { HEALING_SETTINGS } from '../../api/healing-settings.ts';
import { GROUP } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { positiveNumber, wholeNumber } from './options.ts';

/** The healing settings are there too, under the names that commander gives their flags. */
export interface RunFlags {
  parallelism?: number;
  perPod?: number;
  cpu?: string;
  memory?: string;
  gpus?: number;
  env?: [name: string, value: string][];
  volume?: [claim: string, path: string][];
  queue?: string;
  retries?: number;
  /** One of `HEALING_FLAGS`. */
  maxMemory?: string;
}

/** A flag for each healing annotation, with the annotation's name. */
export const HEALING_FLAGS = Object.keys(HEALING_SETTINGS).map((key) => {
  const name = key.slice(GROUP.length + 1);
  return { key, name, option: name.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()) };
});

const HEALING_HELP: Record<string, [value: string, description: string]> = {
  'stall-seconds': ['seconds', 'stop and retry a pod whose log shows no progress for this long'],
  'startup-seconds': ['seconds', 'call no pod stalled before it has run for this long'],
  'progress-pattern': ['regex', 'the log lines that show progress (default: any)'],
  'checkpoint-pattern': ['regex', 'the log lines that say a checkpoint was saved'],
  'max-memory': ['amount', 'give a pod that runs out of memory more, up to this'],
  'leave-spot-after': ['count', 'keep an index off spot nodes after this many reclaims'],
};

/** No container starts with less. It catches `--memory 512` and `--memory 512m`, which are bytes and millibytes. */
const LEAST_MEMORY = 4 * 2 ** 20;

function cores(text: string): string {
  if (/^(\d*\.?\d+|\d+m)$/.test(text) && parseQuantity(text) > 0) return text;
  throw new InvalidArgumentError('It must be a number of CPUs, such as 2, 0.5 or 500m.');
}

function memory(text: string): string {
  if (/^\d+(\.\d+)?(k|Ki|[MGT]i?)?$/.test(text) && parseQuantity(text) >= LEAST_MEMORY) return text;
  throw new InvalidArgumentError('It must be an amount of at least 4Mi, such as 512Mi or 16Gi.');
}

function variable(text: string, earlier: RunFlags['env'] = []): RunFlags['env'] {
  const [, name, given] = /^([A-Za-z_][-.\w]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It must be NAME=VALUE, or the NAME of a variable of yours.');
  const value = given ?? process.env[name];
  if (value === undefined) throw new InvalidArgumentError(`${name} is not set here. Write ${name}=VALUE.`);
  return [...earlier, [name, value]];
}

function volume(text: string, earlier: RunFlags['volume'] = []): RunFlags['volume'] {
  const [, claim, path] = /^([a-z0-9][-.a-z0-9]*):(\/[^:]*)$/.exec(text) ?? [];
  if (claim && path) return [...earlier, [claim, path]];
  throw new InvalidArgumentError("It must be a PersistentVolumeClaim's name and a path, as in data:/data.");
}

function queueName(text: string): string {
  if (/^[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("It must be a LocalQueue's name.");
}

export function hasRunFlags(flags: RunFlags): boolean {
  const { options } = withRunFlags(new Command());
  return options.some((option) => option.attributeName() in flags);
}

export function withRunFlags(command: Command): Command {
  command
    .optionsGroup('Pods:')
    .option('--parallelism <count>', 'run at most this many pods at once', positiveNumber)
    .option('--per-pod <count>', 'run up to this many indexes in each pod, one after another', positiveNumber)
    .option('--cpu <cores>', 'the CPUs that each pod requests', cores)
    .option('--memory <amount>', 'the memory that each pod requests, and is limited to', memory)
    .option('--gpus <count>', 'the NVIDIA GPUs of each pod', wholeNumber)
    .option('-e, --env <name[=value]>', 'set a variable, by default to yours; may be repeated', variable)
    .option('--volume <claim:path>', 'mount a PersistentVolumeClaim; may be repeated', volume)
    .option('--queue <name>', 'wait for quota in this Kueue LocalQueue', queueName)
    .optionsGroup('Healing:')
    .option('--retries <count>', 'how many failures to forgive each index', wholeNumber);
  for (const { key, name } of HEALING_FLAGS) {
    const [value, description] = HEALING_HELP[name] ?? ['value', `as the annotation ${key}`];
    command.option(`--${name} <${value}>`, description);
  }
  return command.optionsGroup('Options:');
}
