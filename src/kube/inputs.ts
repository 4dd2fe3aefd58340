/** Reads a Run's inputs, for the operator and for the commands. */
import pMap from 'p-map';
import { INPUT_LIMITS, type InputLists, INPUTS_KEY, type InputsPart, inputsIn } from '../api/inputs.ts';
import type { Run } from '../api/run.ts';
import { UserError } from '../util/errors.ts';
import { messageOf } from '../util/text.ts';
import type { Api } from './api.ts';
import { CONFIG_MAPS } from './resources.ts';

const READS_AT_ONCE = 4;

/** Throws a UserError that names the ConfigMap, if one is missing, unreadable or not the right one. */
export async function readInputs(
  api: Api,
  { metadata: { name, namespace }, spec }: Run,
): Promise<InputLists> {
  const lists = new Map<string, readonly string[]>();
  let length = 0;
  const read = async (part: InputsPart): Promise<string[]> => {
    const fault = (words: string): UserError =>
      new UserError(`The ConfigMap ${part.name}, with inputs of Run ${name}, ${words}.`);
    const map = await api.get(CONFIG_MAPS, { namespace, name: part.name }).catch((error: unknown) => {
      throw fault(`cannot be read: ${messageOf(error)}`);
    });
    if (!map) throw fault('does not exist');
    const text = map.data?.[INPUTS_KEY];
    length += text?.length ?? 0;
    if (length > INPUT_LIMITS.listBytes)
      throw fault(`takes them past the limit of ${INPUT_LIMITS.listBytes / 2 ** 20} MiB`);
    const inputs = inputsIn(text, part);
    if (typeof inputs === 'string') throw fault(inputs);
    return inputs;
  };
  for (const { name: role, inputs } of spec.roles) {
    if (!inputs) continue;
    const parts = await pMap(inputs.configMaps ?? [], read, { concurrency: READS_AT_ONCE });
    lists.set(role, inputs.values ?? parts.flat());
  }
  return lists;
}
