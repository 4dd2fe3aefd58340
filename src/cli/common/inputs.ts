/** A sweep's inputs, as commands show them. */
import { type InputLists, shortInput } from '../../api/inputs.ts';
import type { Run } from '../../api/run.ts';
import type { Api } from '../../kube/api.ts';
import { readInputs } from '../../kube/inputs.ts';
import { messageOf, oneLine } from '../../util/text.ts';
import { note } from './output.ts';

/** An index's input on one short line, or undefined if it has none. */
export type InputNames = (role: string, index: number) => string | undefined;

/** A list that cannot be read gets a remark, and the command falls back on indexes. */
export async function inputNames(api: Api, run: Run): Promise<InputNames> {
  const lists = await readInputs(api, run).catch((error: unknown): InputLists => {
    note(`${messageOf(error)} Indexes are shown in place of inputs.`);
    return new Map();
  });
  return (role, index) => {
    const input = lists.get(role)?.[index];
    return input && oneLine(shortInput(input));
  };
}
