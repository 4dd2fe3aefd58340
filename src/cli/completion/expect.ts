/** What may come next on a half-typed line, read from the tree of commands. Pure. */
import type { Argument, Command, Option } from 'commander';
import { ADOPTION_WORDS } from '../../api/job-kinds.ts';
import { optionsUnder } from '../flags-first.ts';

export interface Candidate {
  word: string;
  description?: string;
}

/** What only the file system, the kubeconfig or the cluster can tell. */
export type Lookup = 'files' | 'folders' | 'contexts' | 'namespaces' | 'runs' | 'dispatchers' | 'targets';

export interface Expectation {
  offer: Candidate[] | Lookup;
  /** The start of the word, without any `--flag=`. */
  typed: string;
  /** The values of the options before it, such as `namespace`. */
  given: Record<string, string>;
}

type Offer = Expectation['offer'];

const asCandidates = (words: Iterable<string>): Candidate[] => [...words].map((word) => ({ word }));

/** By the name of an argument, or of an option's value. */
const BY_PLACEHOLDER = new Map<string, Offer>([
  ['file', 'files'],
  ['folder', 'folders'],
  ['kind/name', 'targets'],
  ['dispatcher', 'dispatchers'],
]);

const BY_FLAG = new Map<string | undefined, Offer>([
  ['--context', 'contexts'],
  ['--namespace', 'namespaces'],
  ['--lease-namespace', 'namespaces'],
  ['--adopt', asCandidates(ADOPTION_WORDS.keys())],
]);

function valuesOfOption({ argChoices, long, flags }: Option): Offer {
  if (argChoices) return asCandidates(argChoices);
  const [, placeholder = ''] = /[<[](.*)[>\]]/.exec(flags) ?? [];
  return BY_FLAG.get(long) ?? BY_PLACEHOLDER.get(placeholder.toLowerCase()) ?? [];
}

function valuesOfArgument(argument: Argument | undefined): Offer {
  if (argument?.argChoices) return asCandidates(argument.argChoices);
  const name = argument?.name().toLowerCase() ?? '';
  return name === 'name' ? 'runs' : (BY_PLACEHOLDER.get(name) ?? []);
}

function flagsOf(command: Command): Candidate[] {
  const options = command.createHelp().visibleOptions(command);
  return options.flatMap(({ long, description }) => (long ? { word: long, description } : []));
}

function subcommandsOf(command: Command): Candidate[] {
  const subcommands = command.createHelp().visibleCommands(command);
  return subcommands.map((one) => ({ word: one.name(), description: one.description() }));
}

/** The option that a word names, if it takes a value, and the value in `--flag=value` or `-fvalue`. */
function optionIn(command: Command, word: string): { option?: Option; value?: string } {
  const [, flag, value] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? /^(-.)(.+)?$/s.exec(word) ?? [];
  const option = [...command.options, ...optionsUnder(command)].find(
    ({ long, short, required }) => required && [long, short].includes(flag),
  );
  return flag ? { option, value } : {};
}

/** The last of `words` is the one that is being typed. */
export function expectation(program: Command, words: string[]): Expectation {
  const given: Expectation['given'] = {};
  let command = program;
  let awaited: Option | undefined;
  let position = 0;
  for (const word of words.slice(0, -1)) {
    if (awaited) {
      given[awaited.attributeName()] = word;
      awaited = undefined;
    } else if (word.startsWith('-')) {
      const { option, value } = optionIn(command, word);
      if (option && value !== undefined) given[option.attributeName()] = value;
      else awaited = option;
    } else if (word !== 'help' || command.commands.length === 0) {
      const subcommand = position === 0 && command.commands.find((one) => one.name() === word);
      if (subcommand) command = subcommand;
      else position++;
    }
  }

  const typed = words.at(-1) ?? '';
  if (awaited) return { offer: valuesOfOption(awaited), typed, given };
  const { option, value } = typed.startsWith('--') ? optionIn(command, typed) : {};
  if (option && value !== undefined) return { offer: valuesOfOption(option), typed: value, given };
  if (typed.startsWith('-')) return { offer: flagsOf(command), typed, given };
  if (command.commands.length > 0)
    return { offer: position === 0 ? subcommandsOf(command) : [], typed, given };
  const { registeredArguments: all } = command;
  const argument = all[position] ?? all.find(({ variadic }) => variadic);
  return { offer: argument ? valuesOfArgument(argument) : flagsOf(command), typed, given };
}
