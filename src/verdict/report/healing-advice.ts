/** Advice on the healing settings, in the terms in which the pod's user would give them. */
import type { Cause } from '../../api/causes.ts';
import { HEALING_SETTINGS } from '../../api/healing-settings.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, GROUP, LABELS } from '../../api/names.ts';

const ADVICE: Partial<Record<Cause, { setting: string; effect: string }>> = {
  OutOfMemory: { setting: 'max-memory', effect: 'retries it with more memory, up to that much' },
  SpotReclaimed: { setting: 'leave-spot-after', effect: 'moves it off spot nodes after that many reclaims' },
};

export function isSweepPod({ metadata: { annotations = {} } }: Pod): boolean {
  return ANNOTATIONS.input in annotations || ANNOTATIONS.inputs in annotations;
}

/** `setting` is the annotation's name without its prefix. */
export function hasSetting({ metadata }: Pod, setting: string): boolean {
  return metadata.annotations?.[ANNOTATIONS.healing]?.split(',').includes(setting) ?? false;
}

const controllerKind = (pod: Pod): string => controllerOf(pod)?.kind ?? 'Run';

/** A flag for a sweep, a field for any other Run, and an annotation for an adopted job. */
export function settingName(pod: Pod, setting: string): string {
  if (isSweepPod(pod)) return `--${setting}`;
  const annotation = `${GROUP}/${setting}`;
  return (controllerKind(pod) === 'Run' && HEALING_SETTINGS[annotation]?.join('.')) || annotation;
}

/** Adds the setting that would have helped one of Holdfast's pods, unless its job has it already. */
export function withHealingAdvice(remedy: string, cause: Cause, pod: Pod): string {
  const advice = ADVICE[cause];
  if (!advice || !pod.metadata.labels?.[LABELS.run] || hasSetting(pod, advice.setting)) return remedy;
  const [name, kind] = [settingName(pod, advice.setting), controllerKind(pod)];
  const where = isSweepPod(pod) ? name : `${kind === 'Run' ? '' : 'the annotation '}${name} on its ${kind}`;
  return `${remedy} With ${where}, Holdfast ${advice.effect}.`;
}
