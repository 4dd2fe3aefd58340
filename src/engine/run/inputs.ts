/** How an index's input reaches its containers. */
import { INPUT_VARIABLE, type InputLists } from '../../api/inputs.ts';
import type { Container } from '../../api/kubernetes.ts';
import type { Role } from '../../api/run-spec.ts';
import { withPlaceholder } from './placeholder.ts';

/** Undefined for a role without inputs. Throws rather than let a pod start without its own. */
export function inputOf(lists: InputLists | undefined, role: Role, index: number): string | undefined {
  if (!role.inputs) return undefined;
  const input = (role.inputs.values ?? lists?.get(role.name))?.[index];
  if (input === undefined) throw new Error(`the input of ${role.name}/${index} is not known`);
  return input;
}

/** With `{}` in its command and arguments standing for the variable. The result is the same for every index. */
export function withInputReferences(container: Container, variable: string = INPUT_VARIABLE): Container {
  const { command, args, env } = container;
  // The API server says what is wrong with a template that has something else there.
  if (![command, args, env].every((words) => Array.isArray(words ?? []))) return container;
  const words = withPlaceholder([...(command ?? []), ...(args ?? [])], variable);
  const split = command?.length ?? 0;
  return {
    ...container,
    // A value of the template's own would be the same for every index.
    ...(env && { env: env.filter(({ name }) => name !== variable) }),
    ...(command && { command: words.slice(0, split) }),
    ...(args && { args: words.slice(split) }),
  };
}
