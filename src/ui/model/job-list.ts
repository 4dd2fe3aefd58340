/** Every job that exists or has left Incidents, each once. */
import { groupBy } from '../../util/grouping.ts';
import type { Incident } from '../../api/incident.ts';
import { JOB_RESOURCES } from '../../api/job-kinds.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { parseTime } from '../../util/time.ts';
import type { Workload } from '../../verdict/evidence.ts';
import { firstCauseFirst } from '../../verdict/report/groups.ts';
import { badEndings } from '../../verdict/report/job-notes.ts';
import { earliest } from '../../verdict/timing.ts';
import { tallyOf } from './attempts.ts';
import { summaryOf } from './outline.ts';
import type { JobList, JobRef } from './shapes.ts';
import { unstartedIn } from './unstarted.ts';

/** These kinds create jobs and never finish, so they are not listed as jobs themselves. */
const MAKERS = new Set([
  'Dispatcher',
  ...JOB_RESOURCES.flatMap(({ kind, startsJobs }) => (startsJobs ? kind : [])),
]);

export const LISTED_KINDS = JOB_RESOURCES.filter(({ kind }) => !MAKERS.has(kind));

export const keyOfJob = ({ namespace, kind, name, uid = '' }: JobRef): string =>
  `${namespace}/${kind}/${name}/${uid}`;

/** The outermost job that the pod was part of, or else the pod itself. */
export function jobOfIncident({ metadata: { namespace }, spec }: Incident): JobRef {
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

export interface Listings {
  jobs: readonly Workload[];
  /** The kinds of which `jobs` has every job. */
  readKinds: ReadonlySet<string>;
  incidents: readonly Incident[];
  pendingPods?: readonly Pod[];
}

type Row = JobList['jobs'][number];

function markEarlier(rows: Row[]): Row[] {
  const namesakes = groupBy(rows, (row) => keyOfJob({ ...row, kind: row.kindName, uid: undefined }));
  const isLater = (a: Row, b: Row): boolean => a.state !== 'Gone' || (a.startedAt ?? 0) > (b.startedAt ?? 0);
  return [...namesakes.values()].flatMap((alike) =>
    alike.map((row) =>
      row.state === 'Gone' && alike.some((other) => isLater(other, row)) ? { ...row, earlier: true } : row,
    ),
  );
}

/** Unfinished jobs come first, then the newest. */
export function listJobs({ jobs, readKinds, incidents, pendingPods = [] }: Listings): Row[] {
  const uids = new Set(jobs.map(({ metadata }) => metadata.uid));
  const unclaimed = groupBy(incidents, (incident) => keyOfJob(jobOfIncident(incident)));
  const tally = (own: readonly Incident[] = []): ReturnType<typeof tallyOf> =>
    tallyOf(badEndings(firstCauseFirst(own.map(({ spec }) => spec))));
  const withPods = unstartedIn(pendingPods);
  const present = jobs
    .filter((job) => !uids.has(controllerOf(job)?.uid ?? ''))
    .map((job) => {
      const summary = withPods(job, summaryOf(job));
      const own = unclaimed.get(keyOfJob(summary));
      unclaimed.delete(keyOfJob(summary));
      return { ...summary, ...tally(own) };
    });
  const absent = [...unclaimed.values()].map((own) => {
    const job = jobOfIncident(own[0]);
    const starts = own.map((incident) => parseTime(incident.spec.startedAt) ?? timeOfIncident(incident));
    const state =
      readKinds.has(job.kind) && !uids.has(job.uid ?? '') ? ('Gone' as const) : ('Unknown' as const);
    return { ...job, kindName: job.kind, state, startedAt: earliest(...starts), ...tally(own) };
  });
  const isLive = ({ state }: { state: string }): number => Number(/^(Running|Pending)$/.test(state));
  return markEarlier([...present, ...absent]).sort(
    (a, b) =>
      isLive(b) - isLive(a) ||
      (b.startedAt ?? 0) - (a.startedAt ?? 0) ||
      (keyOfJob(a) < keyOfJob(b) ? -1 : 1),
  );
}
