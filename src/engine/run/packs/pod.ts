/** Turns the pod of a pack's first index into one that runs them all. */
import { INPUT_VARIABLE, shortInput } from '../../../api/inputs.ts';
import type { Container, Manifest, PodSpec } from '../../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../../api/names.ts';
import { indexFields, indexVariables, loopContainer, PACK_RULES } from '../../../api/pack-rules.ts';
import type { Run } from '../../../api/run.ts';
import { IndexSet } from '../../../util/index-set.ts';
import { omit } from '../../../util/json.ts';
import { inputOf } from '../inputs.ts';
import { asLiteral } from '../placeholder.ts';
import { expandStamp } from '../stamps.ts';
import type { Start } from '../world.ts';
import { INDEX, INPUT, type Loop, loopCommand, type Word } from './loop.ts';

type Built = Manifest & { spec: PodSpec };

/** Bounds the pod's size. The indexes that do not fit go to a later pod. */
const INPUT_BYTES = 65_536;
/** A pod's containers share 12 kB of termination messages. With more than this, a log's end could be cut off. */
const FEW_CONTAINERS = 4;
const REFERENCE = /(\$\$|\$\([^)]*\))/;

/** Splits text where it refers to a `changing` variable. A reference to one that is defined `later` stays plain text. */
function wordOf(text: string, changing: Set<string>, later = new Set<string>()): Word {
  const word: Word = [];
  let plain = '';
  for (const [position, part] of text.split(REFERENCE).entries()) {
    const variable = position % 2 === 1 ? part.slice(2, -1) : '';
    if (changing.has(variable)) word.push(plain, { variable });
    plain = changing.has(variable) ? '' : plain + (later.has(variable) ? `$${part}` : part);
  }
  return [...word, plain].filter(Boolean);
}

/** The container's variables that differ from index to index. */
function changingVariables(run: Run, start: Start, { env = [] }: Container): Loop['variables'] {
  const { role } = start;
  const fields = indexFields(role);
  const own = new Set(loopContainer(role)?.env?.map(({ name }) => name));
  const [changing, later] = [new Set<string>(), new Set(env.map(({ name }) => name))];
  const read = (text: string): Word => wordOf(text, changing, later);
  const fromStamp = (stamp: string, readPart: typeof read): Word =>
    stamp
      .split('$(INDEX)')
      .flatMap((text, i) => [...(i > 0 ? [INDEX] : []), ...readPart(expandStamp(text, run, start))]);
  const valueOf = ({ name, value, valueFrom }: (typeof env)[number]): Word => {
    const stamp = role.members?.env?.findLast(({ key }) => key === name);
    if (stamp) return fromStamp(stamp.value, read);
    if (!own.has(name) && name === 'HOLDFAST_INDEX') return [INDEX];
    if (!own.has(name) && name === INPUT_VARIABLE) return [INPUT];
    const field = fields.get(valueFrom?.fieldRef?.fieldPath ?? '');
    return field ? fromStamp(field, (text) => (text ? [asLiteral(text)] : [])) : read(String(value ?? ''));
  };
  const variables: Loop['variables'] = [];
  for (const variable of env) {
    const { name } = variable;
    const value = valueOf(variable);
    if (value.some((part) => typeof part !== 'string')) changing.add(name);
    if (changing.has(name)) variables.push([name, value]);
    later.delete(name);
  }
  return variables;
}

function fitting({ role, inputs: lists, pack = [] }: Start): Pick<Loop, 'indexes' | 'inputs'> {
  if (!role.inputs) return { indexes: pack };
  const inputs: string[] = [];
  let bytes = 0;
  for (const index of pack) {
    const input = inputOf(lists, role, index) ?? '';
    if ((bytes += Buffer.byteLength(input) + 1) > INPUT_BYTES) break;
    inputs.push(input);
  }
  return { indexes: pack.slice(0, inputs.length), inputs };
}

/** A template may have been edited since the Run was checked, and a malformed one is for the API server to refuse. */
function mayBePacked({ spec }: Run, { role }: Start, { containers, initContainers }: PodSpec): boolean {
  const isListOf = (list: unknown, type: string): boolean =>
    !list || (Array.isArray(list) && list.every((item) => item !== null && typeof item === type));
  const isSound = ({ command, args, env }: Container): boolean =>
    isListOf(command, 'string') && isListOf(args, 'string') && isListOf(env, 'object');
  return (
    isListOf(initContainers, 'object') &&
    [...containers, ...(initContainers ?? [])].every(isSound) &&
    PACK_RULES.every((rule) => rule.offenders({ ...spec, roles: [role] }).length === 0)
  );
}

/** A pack of one index gets an ordinary pod. */
export function packed(pod: Built, run: Run, start: Start): Built {
  if (!start.pack) return pod;
  const { indexes, inputs } = fitting(start);
  const { containers, initContainers } = pod.spec;
  const main = containers.find(({ name }) => name === loopContainer(start.role)?.name);
  if (indexes.length < 2 || !main || !mayBePacked(run, start, pod.spec)) return pod;

  const variables = changingVariables(run, start, main);
  const changing = new Set(variables.map(([name]) => name));
  const command = loopCommand({
    indexes,
    inputs: inputs?.map(asLiteral),
    command: [...(main.command ?? []), ...(main.args ?? [])].map((text) => wordOf(text, changing)),
    variables,
    messagePath: asLiteral(main.terminationMessagePath || '/dev/termination-log'),
    fallsBackToLog:
      main.terminationMessagePolicy === 'FallbackToLogsOnError' &&
      containers.length + (initContainers?.length ?? 0) <= FEW_CONTAINERS,
    acceptExitZeroOnStop: run.spec.completion.acceptExitZeroOnStop,
  });
  // No container is told the first index as if it were the only one.
  const edit = (container: Container): Container => {
    const names = container === main ? changing : new Set(indexVariables(start.role, container));
    const env = container.env?.filter(({ name }) => !names.has(name));
    if (container !== main) return { ...container, env };
    return {
      ...main,
      env,
      command,
      args: undefined,
      restartPolicy: undefined,
      restartPolicyRules: undefined,
    };
  };
  const annotations = {
    ...omit(pod.metadata.annotations, [ANNOTATIONS.input]),
    [ANNOTATIONS.indexes]: indexes.reduce((set, index) => set.add(index), new IndexSet()).toString(),
    ...(inputs && { [ANNOTATIONS.inputs]: inputs.map(shortInput).join('\n') }),
  };
  return {
    ...pod,
    metadata: { ...pod.metadata, annotations },
    spec: {
      ...pod.spec,
      // A restart in place would begin again at the first index.
      restartPolicy: 'Never',
      containers: containers.map(edit),
      initContainers: initContainers?.map(edit),
    },
  };
}
