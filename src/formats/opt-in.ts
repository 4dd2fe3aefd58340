/** What the label `holdfast.dev/manage` does to a job that is being created. */
import type { Manifest } from '../api/kubernetes.ts';
import { KUEUE_QUEUE } from '../api/kueue.ts';
import { describeProblem } from '../api/problems.ts';
import { valueAt } from '../util/json.ts';
import type { JobFormat } from './adopted.ts';

/** MultiKueue's copy in a worker cluster. Its `managedBy` must stay as MultiKueue wrote it. */
export const MULTIKUEUE_ORIGIN = 'kueue.x-k8s.io/multikueue-origin';

export type HandOver =
  | { to: 'Holdfast'; warnings: string[] }
  /** Holdfast would run it worse than its own controller, or not at all. */
  | { to: 'Owner'; reasons: string[] };

/** For kinds other than Job. Undefined if the job has chosen its controller. */
export function handOver(format: JobFormat, job: Manifest, hasMultiKueue: boolean): HandOver | undefined {
  const { labels = {} } = job.metadata;
  if (!format.managedByField || valueAt(job, ...format.managedByField) || labels[MULTIKUEUE_ORIGIN])
    return undefined;
  if (hasMultiKueue && labels[KUEUE_QUEUE])
    return { to: 'Owner', reasons: ['MultiKueue may need its managedBy'] };
  // With generateName, the API server chooses the name after this.
  const { generateName = '', name = `${generateName.slice(0, 58)}xxxxx` } = job.metadata;
  const named = { ...job, metadata: { ...job.metadata, name } };
  const translated = format.translate(named, { run: name });
  const problems = translated.ok ? (format.unfaithful?.(named) ?? []) : translated.problems;
  return translated.ok && problems.length === 0
    ? { to: 'Holdfast', warnings: translated.warnings.map(describeProblem) }
    : { to: 'Owner', reasons: problems.map(describeProblem) };
}
