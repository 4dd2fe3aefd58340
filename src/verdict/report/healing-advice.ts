/** The healing setting that would have helped one of Holdfast's pods, unless its job has it already. */
import type { Cause } from '../../api/causes.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, GROUP, LABELS } from '../../api/names.ts';

const ADVICE: Partial<Record<Cause, { annotation: string; field: string; effect: string }>> = {
  OutOfMemory: {
    annotation: 'max-memory',
    field: 'retries.memory.max',
    effect: 'retries it with more memory, up to that much',
  },
  SpotReclaimed: {
    annotation: 'leave-spot-after',
    field: 'retries.leaveSpotAfter',
    effect: 'moves it off spot nodes after that many reclaims',
  },
};

const RAISE_LIMIT = /^Raise the (container|pod)'s memory limit/;
const RAISED_BY_HOLDFAST =
  "Holdfast raises the $1's memory limit by itself, up to retries.memory.max. If that is too little, allow more";

export function withHealingAdvice(remedy: string, cause: Cause, pod: Pod): string {
  const advice = ADVICE[cause];
  const { labels, annotations } = pod.metadata;
  if (!advice || !labels?.[LABELS.run]) return remedy;
  const { kind = 'Run' } = controllerOf(pod) ?? {};
  if (annotations?.[ANNOTATIONS.healing]?.split(',').includes(advice.annotation))
    return remedy.replace(RAISE_LIMIT, RAISED_BY_HOLDFAST);
  if (kind === 'Run') return `${remedy} With ${advice.field} on its Run, Holdfast ${advice.effect}.`;
  return `${remedy} With the annotation ${GROUP}/${advice.annotation} on its ${kind}, Holdfast ${advice.effect}.`;
}
