/** Every job that exists or has left Incidents, each once. */
import { groupBy } from '../../util/grouping.ts';
import type { Incident, IncidentSpec } from '../../api/incident.ts';
import { JOB_RESOURCES } from '../../api/job-kinds.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { isAdopted } from '../../api/ownership.ts';
import { parseTime } from '../../util/time.ts';
import { accountOfRun } from '../../verdict/account/job-account.ts';
import { endOf, type Loss, lossesOf } from '../../verdict/account/losses.ts';
import type { Workload } from '../../verdict/evidence.ts';
import { earliest } from '../../verdict/timing.ts';
import { tallyOf, withAccount } from './attempts.ts';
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
function jobOfIncident({ metadata: { namespace }, spec }: Incident): JobRef {
  const {
    kind = 'Pod',
    name = spec.pod,
    uid,
  } = spec.owners.findLast((one) => one.kind !== 'Pod' && !MAKERS.has(one.kind)) ?? {};
  return { namespace, kind, name, uid };
}

export interface IncidentLoss extends Loss<IncidentSpec> {
  job: JobRef;
  at?: number;
}

export function lossesIn(incidents: readonly Incident[]): IncidentLoss[] {
  const bySpec = new Map(incidents.map((incident) => [incident.spec, incident]));
  return lossesOf([...bySpec.keys()]).flatMap((loss) => {
    const incident = bySpec.get(loss.verdict);
    const at = endOf(loss.verdict) ?? parseTime(incident?.metadata.creationTimestamp);
    return incident ? { ...loss, job: jobOfIncident(incident), at } : [];
  });
}

export interface Listings {
  jobs: readonly Workload[];
  /** The kinds of which `jobs` has every job. */
  readKinds: ReadonlySet<string>;
  losses: readonly IncidentLoss[];
  pendingPods?: readonly Pod[];
  /** `losses` are only some of them, so the list has only their jobs, with only those in its figures. */
  isSelection?: boolean;
  now: number;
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

/** Unfinished jobs come first, then the newest. In a selection, those that lost most. */
export function listJobs({ jobs, readKinds, losses, pendingPods = [], isSelection, now }: Listings): Row[] {
  const uids = new Set(jobs.map(({ metadata }) => metadata.uid));
  const unclaimed = groupBy(losses, ({ job }) => keyOfJob(job));
  const runs = new Map(
    jobs
      .filter(({ kind }) => kind === 'Run')
      .map((run) => [isAdopted(run) ? controllerOf(run)?.uid : run.metadata.uid, run]),
  );
  const withPods = unstartedIn(pendingPods);
  const present = jobs
    .filter((job) => !uids.has(controllerOf(job)?.uid ?? ''))
    .map((job) => {
      const summary = withPods(job, summaryOf(job));
      const tally = tallyOf(unclaimed.get(keyOfJob(summary)) ?? []);
      unclaimed.delete(keyOfJob(summary));
      const run = isSelection ? undefined : runs.get(job.metadata.uid);
      return { ...summary, ...withAccount(tally, run && accountOfRun(run, now)) };
    });
  const absent = [...unclaimed.values()].map((own) => {
    const [{ job }] = own;
    const starts = own.map(({ verdict, at }) => parseTime(verdict.startedAt) ?? at);
    const isGone = readKinds.has(job.kind) && !uids.has(job.uid ?? '');
    const state = isGone ? ('Gone' as const) : ('Unknown' as const);
    return { ...job, kindName: job.kind, state, startedAt: earliest(...starts), ...tallyOf(own) };
  });
  const rows = markEarlier([...present, ...absent]);
  if (isSelection)
    return rows.filter(({ endings }) => endings > 0).sort((a, b) => b.lost.seconds - a.lost.seconds);
  const isLive = ({ state }: { state: string }): number => Number(/^(Running|Pending)$/.test(state));
  return rows.sort(
    (a, b) =>
      isLive(b) - isLive(a) ||
      (b.startedAt ?? 0) - (a.startedAt ?? 0) ||
      (keyOfJob(a) < keyOfJob(b) ? -1 : 1),
  );
}
