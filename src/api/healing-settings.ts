/** The annotations that ask for healing. One goes on a job of any kind, or on a namespace as its jobs' default. */
import * as z from 'zod';
import { valueAt } from '../util/json.ts';
import { GROUP } from './names.ts';
import { type Problem, problemsOf } from './problems.ts';
import { type RunSpec, runSpecSchema } from './run-spec.ts';

type Annotations = Record<string, unknown> | undefined;

/** The field of the Run's spec that each sets. That field's schema checks the value. */
export const HEALING_SETTINGS: Record<string, string[]> = {
  [`${GROUP}/stall-seconds`]: ['progress', 'stallSeconds'],
  [`${GROUP}/startup-seconds`]: ['progress', 'startupSeconds'],
  [`${GROUP}/progress-pattern`]: ['progress', 'pattern'],
  [`${GROUP}/checkpoint-pattern`]: ['progress', 'checkpointPattern'],
  [`${GROUP}/max-memory`]: ['retries', 'memory', 'max'],
  [`${GROUP}/leave-spot-after`]: ['retries', 'leaveSpotAfter'],
};

function schemaAt(schema: z.core.$ZodType, path: string[]): z.core.$ZodType {
  const [step, ...rest] = path;
  if (step === undefined) return schema;
  if (schema instanceof z.ZodObject) return schemaAt(schema.shape[step], rest);
  return schemaAt((schema as z.ZodOptional).unwrap(), path);
}

/** An annotation is always text. It stands for a number if its field wants one. */
function parse(field: string[], text: unknown): z.ZodSafeParseResult<unknown> {
  const schema = schemaAt(runSpecSchema, field);
  const asText = z.safeParse(schema, text, { reportInput: true });
  const wantsNumber = asText.error?.issues[0]?.code === 'invalid_type' && /^-?[\d.]+$/.test(String(text));
  return wantsNumber ? z.safeParse(schema, Number(text), { reportInput: true }) : asText;
}

export interface HealingSettings {
  values: { key: string; field: string[]; value: unknown }[];
  /** Their paths end with the annotation's key. */
  problems: Problem[];
}

export function readHealingSettings(annotations: Annotations): HealingSettings {
  const settings: HealingSettings = { values: [], problems: [] };
  for (const [key, field] of Object.entries(HEALING_SETTINGS)) {
    if (annotations?.[key] === undefined) continue;
    const { data: value, error } = parse(field, annotations[key]);
    const [problem] = error ? problemsOf(error) : [];
    if (problem) settings.problems.push({ ...problem, path: ['metadata', 'annotations', key] });
    else settings.values.push({ key, field, value });
  }
  return settings;
}

export function healingAnnotations(annotations: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(
    Object.entries(annotations).filter(([key]) => Object.hasOwn(HEALING_SETTINGS, key)),
  );
}

/** The settings that a spec has, by their annotations' names without the prefix. */
export function healingSettingsIn(spec: RunSpec): string[] {
  return Object.entries(HEALING_SETTINGS).flatMap(([key, field]) =>
    valueAt(spec, ...field) === undefined ? [] : key.slice(GROUP.length + 1),
  );
}

function withField<T>(target: T, [step = '', ...rest]: string[], value: unknown): T {
  return { ...target, [step]: rest.length > 0 ? withField(valueAt(target, step), rest, value) : value };
}

/**
 * The spec with the settings that it leaves open filled in: from the Run's own annotations, or else from its
 * namespace's. `ignored` has a sentence for each bad value that would have applied.
 */
export function withHealingDefaults(
  run: { spec: RunSpec; metadata: { namespace?: string; annotations?: Annotations } },
  ofNamespace: Annotations,
): { spec: RunSpec; ignored: string[] } {
  let { spec } = run;
  const ignored: string[] = [];
  const isOpen = (key: string): boolean => valueAt(spec, ...(HEALING_SETTINGS[key] ?? [])) === undefined;
  for (const [owner, annotations] of [
    ['the Run', run.metadata.annotations],
    [`the namespace ${run.metadata.namespace}`, ofNamespace],
  ] as const) {
    const { values, problems } = readHealingSettings(annotations);
    for (const { key, field, value } of values) if (isOpen(key)) spec = withField(spec, field, value);
    for (const { path, message } of problems) {
      const key = String(path.at(-1));
      if (isOpen(key)) ignored.push(`The annotation ${key} on ${owner} is ignored: it ${message}.`);
    }
  }
  return { spec, ignored };
}
