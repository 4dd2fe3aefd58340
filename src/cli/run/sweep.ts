/** Sweeps: a Run made from flags, and a Run given one index for each input. Pure. */
import { posix } from 'node:path';
import { INPUT_VARIABLE } from '../../api/inputs.ts';
import type { Container, Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS, API_VERSION, dnsLabel } from '../../api/names.ts';
import { podsAtOnce } from '../../api/packs.ts';
import type { RunManifest } from '../../api/run.ts';
import type { RoleInput } from '../../api/run-spec.ts';
import { withInputReferences } from '../../engine/run/inputs.ts';
import { asLiteral, inlineCode, withPlaceholder } from '../../engine/run/placeholder.ts';
import { allContainers } from '../../formats/pod-template.ts';
import { UserError } from '../../util/errors.ts';
import { allOf } from '../../util/text.ts';
import { storeInputs } from './input-list.ts';

/** Pods at once, unless the user says. Without a limit, a long list would flood the cluster. */
export const DEFAULT_PARALLELISM = { cluster: 100, sandbox: 16 };

const wordsOf = ({ command = [], args = [] }: Container): string[] => [...command, ...args];

/** The last part of the image's name, which says more than a command such as `sh` or `python` does. */
export function nameAfter(image: string): string {
  const base = posix.basename(image.replace(/@.*/, '')).replace(/:.*/, '');
  return dnsLabel(
    base
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 40)
      .replace(/^-|-$/g, '') || 'sweep',
  );
}

export function runOfImage(name: string, image: string, typed: string[], workingDir?: string): RunManifest {
  const [program = '', ...rest] = typed;
  if (rest.length === 0 && /\s/.test(program) && !/^\S*\/[^{]*$/.test(program))
    throw new UserError("the command is one word with spaces in it. To have a shell run it: -- sh -c '…'");
  const command = typed.length > 0 ? typed.map(asLiteral) : undefined;
  const containers = [{ name: 'main', image, command, workingDir }];
  return {
    apiVersion: API_VERSION,
    kind: 'Run',
    metadata: { name },
    spec: { roles: [{ name: 'main', template: { spec: { containers } } }], service: 'None' },
  };
}

/** Whether any container has a `{}` that stands for the input, or names the variable. */
function usesInput(role: RoleInput): boolean {
  const texts = allContainers(role.template).flatMap((container) => [
    ...withPlaceholder(wordsOf(container), INPUT_VARIABLE),
    ...(container.env ?? []).map(({ value = '' }) => value),
  ]);
  return texts.some((text) => text.includes(INPUT_VARIABLE));
}

/** The role to sweep: the only one, or the only one that uses an input. */
function sweptRole({ spec }: RunManifest, flag: string): RoleInput {
  if (spec.framework || (spec.restartScope ?? 'Pod') !== 'Pod')
    throw new UserError(`${flag} is for pods that work alone, and this job's pods work together.`);
  const [role, other] = spec.roles.length === 1 ? spec.roles : spec.roles.filter(usesInput);
  if (role && !other) return role;
  throw new UserError(
    `${flag} needs one role to sweep. Of ${allOf(spec.roles.map(({ name }) => name))}, exactly one must have {} or ${INPUT_VARIABLE} in its command.`,
  );
}

function withIndexReferences(role: RoleInput): RoleInput {
  const { spec } = role.template;
  const containers = spec.containers.map((container) => withInputReferences(container, 'HOLDFAST_INDEX'));
  return { ...role, template: { ...role.template, spec: { ...spec, containers } } };
}

/** What a user who writes `{}` in another language's code should know. */
function warningsOn(role: RoleInput): string[] {
  const isInCode = allContainers(role.template)
    .map(wordsOf)
    .some((words) => inlineCode(words).some((at) => words[at]?.includes('{}')));
  if (!isInCode || usesInput(role)) return [];
  return [
    `{} in a program's code is left as it is, since an input must not run as code. Pass {} as an argument after the code, or read ${INPUT_VARIABLE}.`,
  ];
}

export interface Sweep {
  run: RunManifest;
  configMaps: Manifest[];
  warnings: string[];
}

/** `work` is the inputs, or a number of indexes. The Run then carries on past any that fail. */
export function asSweep(run: RunManifest, work: string[] | number, parallelism: number): Sweep {
  const { metadata, spec } = run;
  const isList = typeof work !== 'number';
  const role = sweptRole(run, isList ? '--each' : '--replicas');
  const replicas = isList ? work.length : work;
  const { inputs, configMaps = [] } = isList ? storeInputs(work, metadata.name ?? 'sweep') : {};
  const swept: RoleInput = {
    ...(isList ? role : withIndexReferences(role)),
    replicas,
    parallelism:
      role.parallelism ??
      (replicas > parallelism ? Math.min(parallelism, podsAtOnce({ ...role, replicas })) : undefined),
    indexes: undefined,
    minSucceeded: undefined,
    inputs,
  };
  const companions = [
    ...(metadata.annotations?.[ANNOTATIONS.companions]?.split(',') ?? []),
    ...configMaps.map((map) => `ConfigMap/${map.metadata.name}`),
  ].join(',');
  // The template comes last, where it is easiest to read.
  const { template, ...fields } = swept;
  return {
    run: {
      ...run,
      metadata: companions
        ? { ...metadata, annotations: { ...metadata.annotations, [ANNOTATIONS.companions]: companions } }
        : metadata,
      spec: {
        ...spec,
        roles: spec.roles.map((one) => (one === role ? { ...fields, template } : one)),
        // A Job's backoffLimit and its work queue would end the Run before every input has had its turn.
        retries: spec.retries && { ...spec.retries, totalFailures: undefined },
        completion: {
          ...spec.completion,
          ...(spec.completion?.workQueue && { workQueue: undefined, minSucceeded: undefined }),
          continueOnIndexFailure: true,
        },
        service: spec.service ?? (spec.roles.length === 1 ? 'None' : undefined),
      },
    },
    configMaps: configMaps.map((map) => ({
      ...map,
      metadata: { ...map.metadata, namespace: metadata.namespace },
    })),
    warnings: isList ? warningsOn(role) : [],
  };
}
