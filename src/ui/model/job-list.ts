/** Every job that exists or has left Incidents, each once. */
import { groupBy } from '../../util/grouping.ts';
import type { Incident } from '../../api/incident.ts';
import { JOB_RESOURCES } from '../../api/job-kinds.ts';
import { controllerOf } from '../../api/kubernetes.ts';
import { parseTime } from '../../util/time.ts';
import type { Workload } from '../../verdict/evidence.ts';
import { predates } from '../../verdict/report/endings.ts';
import { firstCauseFirst } from '../../verdict/report/groups.ts';
import { badEndings } from '../../verdict/report/job-notes.ts';
import { earliest } from '../../verdict/timing.ts';
import { tallyOf } from './attempts.ts';
import { summaryOf } from './outline.ts';
import type { JobList, JobRef } from './shapes.ts';

/** These kinds create jobs and never finish, so they are not listed as jobs themselves. */
const MAKERS = new Set([
  'Dispatcher',
  ...JOB_RESOURCES.flatMap(({ kind, startsJobs }) => (startsJobs ? kind : [])),
]);

export const LISTED_KINDS = JOB_RESOURCES.filter(({ kind }) => !MAKERS.has(kind));

export const keyOfJob = ({ namespace, kind, name }: JobRef): string => `${namespace}/${kind}/${name}`;

/** The outermost job that the pod was part of, or else the pod itself. */
export function jobOfIncident({ metadata: { namespace }, spec }: Incident): JobRef & { uid?: string } {
  const {
    kind = 'Pod',
    name = spec.pod,
    uid,
  } = spec.owners.findLast((one) => one.kind !== 'Pod' && !MAKERS.has(one.kind)) ?? {};
  return { namespace, kind, name, uid };
}

export function timeOfIncident({ metadata, spec }: Incident): number | undefined {
  return parseTime(spec.beganAt ?? metadata.creationTimestamp);
}

/** `readKinds` are those of which `jobs` has every job. Unfinished jobs come first, then the newest. */
export function listJobs(
  jobs: readonly Workload[],
  incidents: readonly Incident[],
  readKinds: ReadonlySet<string>,
): JobList['jobs'] {
  const uids = new Set(jobs.map(({ metadata }) => metadata.uid));
  const unclaimed = groupBy(incidents, (incident) => keyOfJob(jobOfIncident(incident)));
  const byJob = new Map(unclaimed);
  const tally = (own: readonly Incident[]): ReturnType<typeof tallyOf> =>
    tallyOf(badEndings(firstCauseFirst(own.map(({ spec }) => spec))));
  const present = jobs
    .filter((job) => !uids.has(controllerOf(job)?.uid ?? ''))
    .map((job) => {
      const summary = summaryOf(job);
      const key = keyOfJob(summary);
      unclaimed.delete(key);
      const own = byJob.get(key)?.filter(({ spec }) => !predates(job, spec));
      return { ...summary, ...tally(own ?? []) };
    });
  const absent = [...unclaimed.values()].map((own) => {
    const { namespace, kind, name, uid = '' } = jobOfIncident(own[0]);
    const starts = own.map((incident) => parseTime(incident.spec.startedAt) ?? timeOfIncident(incident));
    const state = readKinds.has(kind) && !uids.has(uid) ? ('Gone' as const) : ('Unknown' as const);
    return { namespace, kind, name, kindName: kind, state, startedAt: earliest(...starts), ...tally(own) };
  });
  const isLive = ({ state }: { state: string }): number => Number(/^(Running|Pending)$/.test(state));
  return [...present, ...absent].sort(
    (a, b) =>
      isLive(b) - isLive(a) ||
      (b.startedAt ?? 0) - (a.startedAt ?? 0) ||
      (keyOfJob(a) < keyOfJob(b) ? -1 : 1),
  );
}
