/** Trainer gives a JobSet none of its TrainJob's labels and annotations, though that is where users put their settings. */
import { isMadeBy } from '../../api/job-kinds.ts';
import { controllerOf, type Metadata } from '../../api/kubernetes.ts';
import { GROUP } from '../../api/names.ts';
import { handedDown } from '../../formats/made-job.ts';
import type { Workloads } from '../caches/workloads.ts';

type Job = { apiVersion: string; kind: string; metadata: Metadata };

/** Kueue's stay behind, since it queues the TrainJob itself. */
const own = (marks: Record<string, string> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(marks).filter(([key]) => key.startsWith(`${GROUP}/`)));

/** The job as if it had the Holdfast settings of the TrainJob that made it. Any other job comes back as it is. */
export async function withInherited<T extends Job>(
  job: T,
  workloads: Pick<Workloads, 'resolve'>,
): Promise<T> {
  if (!isMadeBy(job, controllerOf(job))) return job;
  const [maker] = await workloads.resolve(job);
  const given = maker?.object?.metadata;
  const { labels, annotations } = handedDown(
    { labels: own(given?.labels), annotations: own(given?.annotations) },
    job.metadata,
  );
  return { ...job, metadata: { ...job.metadata, labels, annotations } };
}
