/** Holdfast's own settings, which a job of another kind gives as annotations. */
import { HEALING_SETTINGS, readHealingSettings } from '../api/healing-settings.ts';
import type { Metadata } from '../api/kubernetes.ts';
import { ANNOTATIONS, GROUP, LABELS } from '../api/names.ts';
import type { RunSpecInput } from '../api/run-spec.ts';
import { levelNamed } from '../engine/protection/desired.ts';
import { nearest } from './spelling.ts';
import type { Origin, Diagnostics } from './translation.ts';

export const GANG_SIZE = `${GROUP}/gang-size`;
export const UNREACHABLE_WAIT = `${GROUP}/unreachable-node-seconds`;
export const RESTART_SCOPE = `${GROUP}/restart-scope`;

/** The field of the Run's spec that each sets. The Run's schema checks the value. */
const SETTINGS: Record<string, string[]> = {
  [`${GROUP}/protection`]: ['protection'],
  [RESTART_SCOPE]: ['restartScope'],
  [`${GROUP}/cleanup`]: ['cleanup'],
  [`${GROUP}/max-disruptions`]: ['retries', 'disruptions'],
  [`${GROUP}/backoff-seconds`]: ['retries', 'backoff', 'initialSeconds'],
  [`${GROUP}/max-backoff-seconds`]: ['retries', 'backoff', 'maxSeconds'],
  [`${GROUP}/run-seconds`]: ['deadlines', 'runSeconds'],
  [`${GROUP}/start-seconds`]: ['deadlines', 'startSeconds'],
  [UNREACHABLE_WAIT]: ['deadlines', 'unreachableNodeSeconds'],
  [`${GROUP}/accept-exit-zero-on-stop`]: ['completion', 'acceptExitZeroOnStop'],
  [GANG_SIZE]: ['gang', 'minMembers'],
};
const MAIN_CONTAINER = `${GROUP}/main-container`;
const INDEXES_PER_POD = `${GROUP}/indexes-per-pod`;

function assign(target: object, [field = '', ...rest]: string[], value: unknown): void {
  const fields = target as Record<string, unknown>;
  if (rest.length === 0) fields[field] = value;
  else assign((fields[field] ??= {}) as object, rest, value);
}

const typed = (text: string): unknown => (/^(true|false|0|-?[1-9]\d*)$/.test(text) ? JSON.parse(text) : text);

/** Changes `spec`, and gives where the changes came from. */
export function applySettings(metadata: Metadata, spec: RunSpecInput, diagnostics: Diagnostics): Origin[] {
  const protect =
    spec.roles[0]?.template.metadata?.labels?.[LABELS.protect] ?? metadata.labels?.[LABELS.protect];
  if (protect !== undefined) spec.protection = levelNamed(protect);

  const healing = readHealingSettings(metadata.annotations);
  for (const { field, value } of healing.values) assign(spec, field, value);
  diagnostics.problems.push(...healing.problems);

  return Object.entries(metadata.annotations ?? {}).flatMap(([key, value]): Origin[] => {
    if (!key.startsWith(`${GROUP}/`) || Object.values<string>(ANNOTATIONS).includes(key)) return [];
    if (key in HEALING_SETTINGS) return [];
    const source = ['metadata', 'annotations', key];
    const field = SETTINGS[key];
    if (field) {
      assign(spec, field, typed(value));
      return [[['spec', ...field], source]];
    }
    if (key === INDEXES_PER_POD) {
      return spec.roles.flatMap((role, i): Origin[] => {
        // A job's single chief, or its servers, have nothing to pack.
        if (spec.roles.length > 1 && (role.purpose === 'Serve' || role.replicas === 1)) return [];
        assign(role, ['indexesPerPod'], typed(value));
        return [[['spec', 'roles', i, 'indexesPerPod'], source]];
      });
    }
    if (key === MAIN_CONTAINER) {
      const roles = spec.roles.filter(({ template }) =>
        template.spec.containers.some(({ name }) => name === value),
      );
      for (const role of roles) role.mainContainer = value;
      if (roles.length === 0) diagnostics.refuse(source, `there is no container named ${value}`);
    } else {
      const meant = nearest(key, [
        ...Object.keys({ ...SETTINGS, ...HEALING_SETTINGS }),
        MAIN_CONTAINER,
        INDEXES_PER_POD,
      ]);
      diagnostics.warn(source, `is not one of Holdfast's settings${meant ? `. Did you mean ${meant}?` : ''}`);
    }
    return [];
  });
}
