/** A trigger's parameters, gathered from its metadata, its TriggerAuthentication and its container's variables. */
import type { Container, Manifest } from '../../api/kubernetes.ts';
import { type FieldPath, formatPath, problemsOf } from '../../api/problems.ts';
import { textAt, withoutNulls } from '../../util/json.ts';
import type { Diagnostics } from '../translation.ts';
import { authenticationSpecSchema, type Trigger } from './schema.ts';

export const TRIGGER = ['spec', 'triggers', 0];
const REFERENCE = [...TRIGGER, 'authenticationRef'];

export const OWN_IDENTITY =
  "the queue is read with the operator's own AWS identity, which needs sqs:GetQueueAttributes on it. The workers keep theirs";

/** KEDA takes these names too. */
const ALIASES = new Map([
  ['addresses', 'address'],
  ['hosts', 'host'],
  ['ports', 'port'],
  ['Cert', 'cert'],
  ['awsAccessKeyId', 'awsAccessKeyID'],
]);

interface KeyReference {
  name: string;
  key: string;
}

/** Both are absent if it is set somewhere that the files do not show. */
interface Value {
  text?: string;
  secret?: KeyReference;
}

export type Parameter = Value & { path: FieldPath };

export interface Setting {
  /** The other objects in the files that could be in the ScaledJob's namespace. */
  neighbours: Manifest[];
  containers: Container[];
  envSource?: string;
}

function find({ neighbours }: Setting, kind: string, name: string | undefined): Manifest | undefined {
  return neighbours.find((one) => one.kind === kind && one.metadata.name === name);
}

function inConfigMap(setting: Setting, { name, key }: Partial<KeyReference>): Value {
  return { text: textAt(find(setting, 'ConfigMap', name), 'data', key ?? '') };
}

function inSecret(setting: Setting, { name = '', key = '' }: Partial<KeyReference>): Value {
  const secret = find(setting, 'Secret', name);
  const encoded = textAt(secret, 'data', key);
  const text = textAt(secret, 'stringData', key) ?? (encoded && Buffer.from(encoded, 'base64').toString());
  return { text, secret: { name, key } };
}

function inVariable(setting: Setting, variable: string, containerName = setting.envSource): Value {
  const container = setting.containers.find(({ name }) => name === (containerName ?? name));
  const own = container?.env?.findLast(({ name }) => name === variable);
  if (own?.valueFrom?.secretKeyRef) return inSecret(setting, own.valueFrom.secretKeyRef);
  if (own?.valueFrom?.configMapKeyRef) return inConfigMap(setting, own.valueFrom.configMapKeyRef);
  if (own) return { text: own.value };
  const imports = (container?.envFrom ?? []).flatMap(({ prefix = '', secretRef, configMapRef }) => {
    const key = variable.slice(prefix.length);
    if (!variable.startsWith(prefix)) return [];
    return secretRef
      ? inSecret(setting, { ...secretRef, key })
      : inConfigMap(setting, { ...configMapRef, key });
  });
  const secrets = imports.filter(({ secret }) => secret);
  return imports.findLast(({ text }) => text !== undefined) ?? (secrets.length === 1 ? secrets[0] : {}) ?? {};
}

function fromAuthentication(
  { authenticationRef }: Trigger,
  setting: Setting,
  diagnostics: Diagnostics,
): [string, Value][] {
  if (!authenticationRef) return [];
  const { name, kind = 'TriggerAuthentication' } = authenticationRef;
  const object = find(setting, kind, name);
  const parsed = authenticationSpecSchema.safeParse(withoutNulls(object?.['spec']), { reportInput: true });
  if (!object) {
    diagnostics.refuse(REFERENCE, `the ${kind} ${name} is not in the files. Pass it too, with another -f`);
  } else if (!parsed.success) {
    for (const { path, message } of problemsOf(parsed.error))
      diagnostics.refuse(REFERENCE, `in the ${kind} ${name}, ${formatPath(['spec', ...path])} ${message}`);
  }
  if (!parsed.success) return [];

  const { secretTargetRef = [], configMapTargetRef = [], env = [], podIdentity, ...stores } = parsed.data;
  for (const store of Object.keys(stores))
    diagnostics.refuse(
      REFERENCE,
      `the ${kind} ${name} uses ${store}. Holdfast reads credentials only from Secrets`,
    );
  const provider = podIdentity?.provider ?? 'none';
  if (provider.startsWith('aws'))
    diagnostics.warn(REFERENCE, `pod identity is not carried over: ${OWN_IDENTITY}`);
  else if (provider !== 'none')
    diagnostics.warn(
      REFERENCE,
      `the pod identity ${provider} is not honoured: KEDA does not use it for this trigger either`,
    );
  if (kind !== 'TriggerAuthentication' && secretTargetRef.length > 0)
    diagnostics.warn(REFERENCE, "its Secrets are in KEDA's namespace. Copy them to the Dispatcher's");
  return [
    ...env.map((one): [string, Value] => [one.parameter, inVariable(setting, one.name, one.containerName)]),
    ...configMapTargetRef.map((one): [string, Value] => [one.parameter, inConfigMap(setting, one)]),
    ...secretTargetRef.map((one): [string, Value] => [one.parameter, inSecret(setting, one)]),
  ];
}

/** Remembers which were asked for, so that the rest can be reported. */
export class Parameters {
  readonly #all: Map<string, Parameter>;
  readonly #asked = new Set<string>();
  readonly #diagnostics: Diagnostics;

  constructor(trigger: Trigger, setting: Setting, diagnostics: Diagnostics) {
    const written = Object.entries(trigger.metadata).filter(([, text]) => text !== '');
    const at = (field: string): FieldPath => [...TRIGGER, 'metadata', field];
    this.#diagnostics = diagnostics;
    // Later ones win.
    const given: (readonly [string, Parameter])[] = [
      ...written
        .filter(([field]) => field.endsWith('FromEnv'))
        .map(
          ([field, name]) =>
            [field.replace(/FromEnv$/, ''), { ...inVariable(setting, name), path: at(field) }] as const,
        ),
      ...written
        .filter(([field]) => !field.endsWith('FromEnv'))
        .map(([field, text]) => [field, { text, path: at(field) }] as const),
      ...fromAuthentication(trigger, setting, diagnostics).map(
        ([name, value]) => [name, { ...value, path: REFERENCE }] as const,
      ),
    ];
    this.#all = new Map(given.map(([name, parameter]) => [ALIASES.get(name) ?? name, parameter]));
  }

  get(name: string): Parameter | undefined {
    this.#asked.add(name);
    return this.#all.get(name);
  }

  pathOf(name: string): FieldPath {
    return this.#all.get(name)?.path ?? [...TRIGGER, 'metadata', name];
  }

  text(name: string): string | undefined {
    const parameter = this.get(name);
    if (parameter && parameter.text === undefined) {
      const how = "Write it in the trigger's metadata, or pass the object that holds it with another -f";
      this.#diagnostics.refuse(parameter.path, `the value of ${name} is not in the files. ${how}`);
    }
    return parameter?.text?.trim();
  }

  required(name: string): string {
    if (!this.get(name)) this.#diagnostics.refuse(this.pathOf(name), 'is required');
    return this.text(name) ?? '';
  }

  number(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (/^\d+$/.test(text)) return Number(text);
    this.#diagnostics.refuse(this.pathOf(name), 'must be a whole number, in quotes');
    return undefined;
  }

  flag(name: string): boolean | undefined {
    const text = this.text(name)?.toLowerCase();
    if (text === undefined) return undefined;
    if (!/^(true|t|1|enable|false|f|0|disable)$/.test(text))
      this.#diagnostics.refuse(this.pathOf(name), 'must be "true" or "false"');
    return /^(true|t|1|enable)$/.test(text);
  }

  warnOfTheRest(): void {
    for (const [name, { path }] of this.#all)
      if (!this.#asked.has(name))
        this.#diagnostics.warn(path, `${name} is not honoured: a Dispatcher has no such setting`);
  }
}
