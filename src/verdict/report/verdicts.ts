/** One verdict for each pod that a report is about. */
import { isFinished } from '../../api/kubernetes.ts';
import { runOf } from '../../api/ownership.ts';
import type { Verdict } from '../../api/verdict.ts';
import { valueAt } from '../../util/json.ts';
import { withGroupCleanUps, withSuspectNodes } from '../across-pods.ts';
import type { PodEvidence } from '../evidence.ts';
import { hidesSettings } from '../read/partial.ts';
import { agree } from '../rules/relevant-evidence.ts';
import { isKind } from '../target.ts';
import { verdictOf } from '../verdict.ts';
import type { Archive } from './archive.ts';
import { asGuess, type Guess, predates, unfounded, withStored } from './endings.ts';
import { withoutLogs } from './failure-remedies.ts';
import { firstCauseFirst } from './groups.ts';
import { withHealed } from './healed.ts';
import { evidenceAbout, isAbout } from './subjects.ts';

/** For pods known only from logs, of which a large log has any number. */
const MAX_UNSEEN_VERDICTS = 5000;

export interface Judged {
  verdicts: Verdict[];
  /** Pods for which there was no room. */
  leftOut: number;
  /** Stored verdicts on an earlier job of the name that was asked about. */
  ofEarlierJobs: number;
}

/** A pod that cannot start has not ended. Its Run says what it waits for, and when it gives up. */
function withWait(verdict: Verdict, { pod, podGone, podUnseen }: PodEvidence, isAsked: boolean): Verdict {
  const isOver = isFinished(pod) || pod.metadata.deletionTimestamp || podGone || podUnseen;
  const hasRun = verdict.exitCode !== undefined || verdict.cause === 'NodeLost';
  // A row or a fragment may show an end without its exit code.
  const ranUnseen = hidesSettings(pod) && pod.status?.phase === 'Running';
  if (isOver || hasRun || ranUnseen || verdict.category === 'None') return verdict;
  const waiting = { ...verdict, endedAt: undefined, lost: undefined, waiting: true };
  return runOf(pod) && !isAsked ? { ...waiting, cause: 'NotEnded', category: 'None' } : waiting;
}

/** An Event from a table has no time, and so gives its verdict none. */
const wasToldToStop = ({ logs = [] }: PodEvidence): boolean =>
  logs.some(({ kind, at }) => kind === 'stopping' && at === undefined);

/** A guess that is dropped becomes a likely success, for a pod that was asked about by name and so needs an answer. */
function withoutGuess(verdict: Verdict): Verdict {
  return {
    ...verdict,
    cause: 'Completed',
    category: 'None',
    confidence: 'Likely',
    summary: 'It is gone, and what is known of its job suggests that it had finished its work.',
    actor: undefined,
    alternatives: [{ cause: verdict.cause, reason: 'nothing is left of its own status' }],
    remedy: 'None is needed.',
    nextSteps: undefined,
  };
}

/** Tells the pods of the job that was asked about from those of an earlier one of its name. */
function earlierJobTest({
  collector: { target, workloads },
}: Archive): (verdict: Verdict, createdAt?: string) => boolean {
  const present = [...workloads.values()].flatMap(({ object, gone }) =>
    target && !gone && isKind(target, object.kind) && object.metadata.name === target.name ? object : [],
  );
  return (verdict, createdAt) => {
    const jobs = present.filter(({ metadata }) => agree(metadata.namespace, verdict.namespace));
    return jobs.length > 0 && jobs.every((job) => predates(job, verdict, createdAt));
  };
}

function hasLogs({ collector: { pods, missingNodes } }: Archive, { uid = '', node = '' }: Verdict): boolean {
  const history = pods.get(uid);
  return history !== undefined && !history.gone && !missingNodes.has(node);
}

export function judgeAll(archive: Archive, namespace: string | undefined): Judged {
  const { target, storedVerdicts } = archive.collector;
  const isOnePod = target?.kind === 'Pod';
  const isEarlier = earlierJobTest(archive);
  const fresh: Verdict[] = [];
  const guesses: Guess[] = [];
  let unseen = 0;
  for (const evidence of evidenceAbout(archive, target)) {
    if (!agree(namespace, evidence.pod.metadata.namespace)) continue;
    if (evidence.podUnseen && ++unseen > MAX_UNSEEN_VERDICTS) continue;
    const verdict = withWait(verdictOf(evidence), evidence, isOnePod);
    // Being scheduled is no sign of an ending.
    const isMereMention =
      evidence.podUnseen &&
      verdict.cause === 'Unknown' &&
      !verdict.beganAt &&
      !isOnePod &&
      !wasToldToStop(evidence);
    if (isMereMention || isEarlier(verdict, evidence.pod.metadata.creationTimestamp)) {
      if (evidence.podUnseen) unseen--;
      continue;
    }
    fresh.push(verdict);
    const guess = asGuess(verdict, evidence);
    if (guess) guesses.push(guess);
  }
  const isAsked = (verdict: Verdict): boolean =>
    isAbout(target, verdict) && agree(namespace, verdict.namespace);
  const stored = storedVerdicts
    .filter((verdict) => !isEarlier(verdict))
    .map((verdict) => (hasLogs(archive, verdict) ? verdict : withoutLogs(verdict)));
  const all = withStored(withGroupCleanUps(fresh, archive.collector), stored, isAsked);
  const dropped = unfounded(guesses, all, stored);
  const verdicts = all.flatMap((verdict) =>
    dropped.has(verdict) ? (isOnePod ? withoutGuess(verdict) : []) : verdict,
  );
  const isStored = new Set(stored);
  // The operator records the first cause of a Run's group, so only the pods without an Incident need a guess.
  const isGroupRun = (owner: Verdict['owners'][number], verdict: Verdict): boolean =>
    !isStored.has(verdict) &&
    valueAt(archive.workload(owner, verdict.namespace)?.object.spec, 'restartScope') === 'Group';
  return {
    verdicts: withHealed(
      withSuspectNodes(firstCauseFirst(verdicts, isGroupRun), archive.collector),
      archive.collector,
    ),
    leftOut: Math.max(0, unseen - MAX_UNSEEN_VERDICTS),
    ofEarlierJobs: storedVerdicts.filter((verdict) => isAsked(verdict) && isEarlier(verdict)).length,
  };
}
