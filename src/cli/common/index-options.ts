/** The flags that choose some indexes of a Run. `select-indexes.ts` reads them. */
import { type Command, InvalidArgumentError } from 'commander';
import { parseRanges } from '../../util/index-set.ts';
import { repeatable } from './options.ts';

export interface IndexOptions {
  role?: string;
  /** As `3,17-20`. */
  index?: string;
  input?: string[];
}

export const isNarrowed = ({ role, index, input }: IndexOptions): boolean =>
  (role ?? index ?? input) !== undefined;

function indexList(text: string, earlier: string | undefined): string {
  if (!parseRanges(text)?.length)
    throw new InvalidArgumentError('It must be an index, or a list such as 3,17-20.');
  return earlier ? `${earlier},${text}` : text;
}

export function withIndexOptions(command: Command): Command {
  return command
    .option('--input <text>', 'only this input of a sweep; may be repeated', repeatable)
    .option('--index <list>', 'only these indexes, as in 3,17-20', indexList)
    .option('--role <name>', 'only in this role');
}
