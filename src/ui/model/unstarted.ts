/** A job's own status counts a pod as active from its creation, so only its pods show that none of them runs. */
import { jobKindOf } from '../../api/job-kinds.ts';
import { containerStatuses, controllerOf, type Pod, podCondition } from '../../api/kubernetes.ts';
import { groupBy } from '../../util/grouping.ts';
import type { Workload } from '../../verdict/evidence.ts';
import { statusCount } from '../../verdict/workloads.ts';
import type { JobSummary } from './shapes.ts';

function holdOf(pod: Pod): string | undefined {
  const scheduling = podCondition(pod, 'PodScheduled');
  if (scheduling?.status === 'False') return scheduling.reason;
  return containerStatuses(pod).find(({ state }) => state?.waiting?.reason)?.state?.waiting?.reason;
}

export function unstartedIn(pods: Iterable<Pod>): (job: Workload, summary: JobSummary) => JobSummary {
  const pending = groupBy(
    [...pods].filter(({ status, metadata }) => status?.phase === 'Pending' && !metadata.deletionTimestamp),
    ({ metadata }) => metadata.namespace ?? '',
  );
  return (job, summary) => {
    if (summary.state !== 'Running' && summary.state !== 'Pending') return summary;
    // A JobSet's pods belong to its Jobs, and carry its name.
    const labels = job.kind === 'Job' ? [] : (jobKindOf(job)?.nameLabels ?? []);
    const own = (pending.get(job.metadata.namespace ?? '') ?? []).filter(
      (pod) =>
        controllerOf(pod)?.uid === job.metadata.uid ||
        labels.some((label) => pod.metadata.labels?.[label] === job.metadata.name),
    );
    if (own.length === 0 || own.length < statusCount(job, 'active') || statusCount(job, 'ready') > 0)
      return summary;
    return { ...summary, state: 'Pending', reason: summary.reason ?? own.map(holdOf).find(Boolean) };
  };
}
