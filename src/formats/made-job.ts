/** For kinds that make a job of another kind, as a CronJob makes a Job. That job is what gets translated. */
import type { Metadata } from '../api/kubernetes.ts';
import { ANNOTATIONS, GROUP } from '../api/names.ts';
import type { FieldPath, Problem } from '../api/problems.ts';
import { unlessEmpty } from '../util/json.ts';
import type { Origin, Translated } from './translation.ts';

/** Holdfast's and Kueue's labels or annotations, but not those that Holdfast writes for itself. */
function settingsAmong(marks: Record<string, string> = {}): Record<string, string> {
  const isSetting = (key: string): boolean =>
    (key.startsWith(`${GROUP}/`) || /(?:^|\.)kueue\.x-k8s\.io\//.test(key)) &&
    !Object.values<string>(ANNOTATIONS).includes(key);
  return Object.fromEntries(Object.entries(marks).filter(([key]) => isSetting(key)));
}

/**
 * The metadata of the job: its maker's name and settings, and its template's labels and annotations. The nearest label
 * wins, as for protection. The maker's annotations win, since a template may be shared by many.
 */
export function handedDown(maker: Metadata, template: Metadata): Metadata {
  const { name, generateName, namespace } = maker;
  return {
    name,
    generateName,
    namespace,
    labels: unlessEmpty({ ...settingsAmong(maker.labels), ...template.labels }),
    annotations: unlessEmpty({ ...template.annotations, ...settingsAmong(maker.annotations) }),
  };
}

/** The job's translation, with the paths of its maker. `trace` gives the maker's field behind one of the job's. */
export function tracedBack(
  translated: Translated,
  trace: (path: FieldPath) => FieldPath,
  warnings: Problem[] = [],
): Translated {
  const moved = (problems: Problem[]): Problem[] =>
    problems.map(({ path, message }) => ({ path: trace(path), message }));
  if (!translated.ok) return { ok: false, problems: moved(translated.problems) };
  return {
    ...translated,
    warnings: [...warnings, ...moved(translated.warnings)],
    origins: translated.origins.map(([produced, source]): Origin => [produced, trace(source)]),
    companions: translated.companions.map((one) => ({ ...one, source: trace(one.source) })),
  };
}
