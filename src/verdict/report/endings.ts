/** Which endings are a job's own. The job list, the page and `why` all count by these rules. */
import type { KubeObject } from '../../api/kubernetes.ts';
import type { Verdict } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { parseTime } from '../../util/time.ts';
import { timeIn } from '../account/losses.ts';
import type { PodEvidence, Workload } from '../evidence.ts';
import { agree } from '../rules/relevant-evidence.ts';
import { earliest, isBefore } from '../timing.ts';
import { improvesOn } from '../verdict.ts';
import { statusCount } from '../workloads.ts';
import { badEndings } from './job-notes.ts';

/** An ending that was guessed from traces which a pod that finished well also leaves. */
export interface Guess {
  verdict: Verdict;
  job?: Workload;
  /** An Event says that its job succeeded. */
  jobSucceeded: boolean;
  /** The kubelet stopped a container of it, though that may have been a sidecar. */
  wasStopped: boolean;
}

/** Drains, taints and the removal of a node take finished pods too. */
const BEFALL_FINISHED_PODS = new Set(['NodeLost', 'NodeShutdown', 'SpotReclaimed', 'Tainted', 'Evicted']);

/** Whether the pod was of an earlier job of this one's name. Where no UID tells, its times do. */
export function predates({ kind, metadata }: KubeObject, verdict: Verdict, createdAt?: string): boolean {
  const owner = verdict.owners.find((one) => one.kind === kind && one.name === metadata.name);
  if (!owner) return false;
  if (owner.uid && metadata.uid) return owner.uid !== metadata.uid;
  const firstSeenAt = earliest(parseTime(createdAt), parseTime(verdict.beganAt));
  return isBefore(firstSeenAt, parseTime(metadata.creationTimestamp));
}

export function asGuess(verdict: Verdict, evidence: PodEvidence): Guess | undefined {
  const { podUnseen, logs = [], requests = [], owners = [] } = evidence;
  if (!podUnseen || requests.some(({ resource, name }) => resource === 'pods' && name)) return undefined;
  const own = logs.filter(({ about }) => about.kind === 'Pod' && agree(about.uid, verdict.uid));
  const wasStopped = own.some(({ kind }) => kind === 'stopping');
  const wasRunning = wasStopped || own.some(({ kind }) => kind === 'nodeNotReady');
  if (verdict.cause !== 'Unknown' && (wasRunning || !BEFALL_FINISHED_PODS.has(verdict.cause)))
    return undefined;
  const jobSucceeded = logs.some(
    ({ kind, about }) => kind === 'jobCompleted' && about.name === owners[0]?.name,
  );
  return { verdict, job: owners[0]?.object, jobSucceeded, wasStopped };
}

/**
 * The guesses that the job's counts bear out. If the job counts successes that no verdict shows, any guessed pod may be
 * one of those. Guesses then stand only if the job also counts enough unexplained failures for them.
 */
function foundedByCounts(
  job: Workload,
  guesses: readonly Guess[],
  known: readonly Verdict[],
): readonly Guess[] {
  const own = known.filter((verdict) => !predates(job, verdict));
  const successes = own.filter(({ cause }) => cause === 'Completed').length;
  const room = statusCount(job, 'failed') - badEndings(own).length;
  if (successes >= statusCount(job, 'succeeded') || guesses.length <= room) return guesses;
  const stopped = guesses.filter(({ wasStopped }) => wasStopped);
  return stopped.length <= room ? stopped : [];
}

/** The guesses that are better taken for successes. `verdicts` are the report's, and `stored` all that are on record. */
export function unfounded(
  guesses: readonly Guess[],
  verdicts: readonly Verdict[],
  stored: readonly Verdict[],
): Set<Verdict> {
  const ownerOf = ({ namespace, owners }: Verdict): string => `${namespace}/${owners[0]?.name}`;
  const [inReport, guessed] = [new Set(verdicts), new Set(guesses.map(({ verdict }) => verdict))];
  const known = groupBy(
    [...new Set([...verdicts, ...stored])].filter((one) => !guessed.has(one)),
    ownerOf,
  );
  const recorded = new Set(stored.map(ownerOf));
  const standing = guesses.filter(({ verdict }) => inReport.has(verdict) && verdict.owners.length > 0);
  const dropped = new Set(standing.map(({ verdict }) => verdict));
  for (const [owner, own] of groupBy(standing, ({ verdict }) => ownerOf(verdict))) {
    const [{ job, jobSucceeded }] = own;
    // A job that is gone has no counts. But if the operator recorded some of its endings, it would have recorded these.
    const withoutCounts = jobSucceeded || recorded.has(owner) ? [] : own;
    const founded = job ? foundedByCounts(job, own, known.get(owner) ?? []) : withoutCounts;
    for (const { verdict } of founded) dropped.delete(verdict);
  }
  return dropped;
}

/** The operator saw the pod end, so only a verdict that has more evidence from requests or logs replaces its Incident. */
function overrules(fresh: Verdict, stored: Verdict): boolean {
  const hasRecord = fresh.evidence.some(({ source }) => ['audit', 'witness', 'log'].includes(source));
  return hasRecord && improvesOn(fresh, stored);
}

/** One verdict for each pod. `isWanted` picks among the stored verdicts that no fresh one shares a pod with. */
export function withStored(
  fresh: readonly Verdict[],
  stored: readonly Verdict[],
  isWanted: (verdict: Verdict) => boolean,
): Verdict[] {
  const byName = groupBy(stored, ({ pod }) => pod);
  const matched = new Set<Verdict>();
  const merged = fresh.flatMap((verdict) => {
    const twins = (byName.get(verdict.pod) ?? []).filter(
      (other) => agree(other.namespace, verdict.namespace) && agree(other.uid, verdict.uid),
    );
    const twin = twins.find((other) => !matched.has(other));
    if (!twin) return twins.length > 0 ? [] : verdict;
    matched.add(twin);
    if (overrules(verdict, twin)) return { ...verdict, ...(twin.endedAt && timeIn(twin)) };
    // The operator follows owners only through jobs, and a Spark executor may name only its driver's pod.
    return isWanted(twin) ? twin : { ...twin, owners: verdict.owners };
  });
  return [...merged, ...stored.filter((verdict) => !matched.has(verdict) && isWanted(verdict))];
}
