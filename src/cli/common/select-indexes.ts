/** The indexes that `--role`, `--index` and `--input` choose. */
import { type InputLists, shortInput } from '../../api/inputs.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import type { Api } from '../../kube/api.ts';
import { readInputs } from '../../kube/inputs.ts';
import { UserError } from '../../util/errors.ts';
import { IndexSet } from '../../util/index-set.ts';
import type { IndexOptions } from './index-options.ts';

/** By role. A role with none is absent. */
export type Indexes = ReadonlyMap<string, IndexSet>;

/** `title` is what a refusal calls the Run. */
export async function selectIndexes(
  api: Api,
  run: Run,
  title: string,
  options: IndexOptions,
): Promise<Indexes> {
  return indexesIn(run, title, options, options.input ? await readInputs(api, run) : new Map());
}

export function indexesIn({ spec }: Run, title: string, options: IndexOptions, inputs: InputLists): Indexes {
  const refuse = (lack: string): UserError => new UserError(`${title} has no ${lack}`);
  const roles = spec.roles.filter(({ name }) => name === (options.role ?? name));
  if (roles.length === 0)
    throw refuse(`role "${options.role}". It has: ${spec.roles.map(({ name }) => name).join(', ')}.`);
  if (options.input && inputs.size === 0) throw refuse('inputs. Use --index.');
  const texts = new Set(options.input);
  const unknownTexts = new Set(texts);
  let unknown = IndexSet.decode(options.index);
  const chosen = new Map<string, IndexSet>();
  for (const role of roles) {
    const own = indexesOf(role);
    const wanted = (options.index ?? options.input) ? IndexSet.decode(options.index).intersect(own) : own;
    for (const [index, input] of inputs.get(role.name)?.entries() ?? []) {
      if (!texts.has(input) || !own.has(index)) continue;
      wanted.add(index);
      unknownTexts.delete(input);
    }
    unknown = unknown.minus(own);
    if (wanted.size > 0) chosen.set(role.name, wanted);
  }
  const [text] = unknownTexts;
  if (text !== undefined) {
    const [like, other] = roles.flatMap((role) => {
      const own = indexesOf(role);
      return inputs.get(role.name)?.filter((input, index) => own.has(index) && input.includes(text)) ?? [];
    });
    const hint = like && !other ? `: "${shortInput(like)}"` : '.';
    throw refuse(`input "${shortInput(text)}". Give the whole line, as it was in the list${hint}`);
  }
  if (unknown.size > 0) throw refuse(`index ${unknown.abridged(80)}.`);
  return chosen;
}
