/** What only a job's pods together show: a node on which all its failures lie, and clean-up after a failure. */
import type { Note, Verdict } from '../api/verdict.ts';
import { groupBy } from '../util/grouping.ts';
import { plural } from '../util/text.ts';
import { parseTime } from '../util/time.ts';
import type { Collector } from './collector.ts';
import { ranOnExcludedNode, runStatusFinder } from './excused.ts';
import { isOfGroupKind } from './report/groups.ts';
import { needsRemedy } from './report/remedy.ts';
import { isBefore, MINUTE } from './timing.ts';

const MAX_TROUBLE_NOTES = 3;
/** The causes that a broken node can produce without reporting any fault. */
const MAY_BE_THE_NODE = new Set([
  'Error',
  'BadCommand',
  'BadConfig',
  'ImageUnavailable',
  'Stalled',
  'NodeFault',
]);

function jobKey({ namespace, owners }: Verdict): string {
  const job = owners.at(-1);
  return job ? `${namespace}/${job.kind}/${job.name}` : '';
}

function byJob(verdicts: readonly Verdict[]): Verdict[][] {
  return [...groupBy(verdicts, jobKey)].flatMap(([job, own]) => (job ? [own] : []));
}

interface SuspectNode {
  node: string;
  failures: Verdict[];
  /** The job's pods that succeeded or ran on elsewhere. */
  wellElsewhere: number;
}

function suspectNodeOf(verdicts: readonly Verdict[]): SuspectNode | undefined {
  const failures = verdicts.filter(({ cause, collateralOf }) => MAY_BE_THE_NODE.has(cause) && !collateralOf);
  const node = failures[0]?.node;
  if (!node || failures.length < 2 || failures.some((failure) => failure.node !== node)) return undefined;
  const well = verdicts.filter(({ category, startedAt }) => category === 'None' && startedAt);
  const wellHere = well.filter((verdict) => verdict.node === node).length;
  return wellHere < failures.length ? { node, failures, wellElsewhere: well.length - wellHere } : undefined;
}

/** A note for each job whose failures all lie on one node. */
function suspectNodeNotes(verdicts: readonly Verdict[]): Note[] {
  return byJob(verdicts).flatMap((own) => {
    const suspect = suspectNodeOf(own);
    const job = own[0]?.owners.at(-1);
    if (!suspect || !job) return [];
    const { node, failures, wellElsewhere } = suspect;
    const contrast =
      wellElsewhere > 0
        ? `, while ${plural(wellElsewhere, 'pod')} did well elsewhere. Suspect the node.`
        : '. Try another, to tell a bad node from a bad program.';
    return {
      type: 'SuspectNode',
      object: `${job.kind}/${job.name}`,
      namespace: own[0]?.namespace,
      message: `All ${failures.length} of its failures were on node ${node}${contrast}`,
    };
  });
}

/** Reports list only the pods that ended, so one that runs on after a container's exit needs a note. */
function troubleNotes(verdicts: readonly Verdict[]): Note[] {
  const hadExit = ({ evidence }: Verdict): boolean =>
    evidence.some(({ text }) => /^container \S+ exited/.test(text));
  return verdicts
    .filter((verdict) => verdict.cause === 'NotEnded' && (verdict.remarks ?? hadExit(verdict)))
    .slice(0, MAX_TROUBLE_NOTES)
    .map(({ pod, namespace, summary, remarks = [], remedy }) => ({
      type: 'Remark',
      object: `Pod/${pod}`,
      namespace,
      message: [summary, ...remarks, ...(needsRemedy(remedy) ? [remedy] : [])].join(' '),
    }));
}

export function notesAcrossPods(verdicts: readonly Verdict[]): Note[] {
  return [...suspectNodeNotes(verdicts), ...troubleNotes(verdicts)];
}

function doubted(failure: Verdict, reason: string, remedy: string): Verdict {
  const others = failure.alternatives.filter(({ cause }) => cause !== 'NodeFault');
  return {
    ...failure,
    confidence: 'Likely',
    alternatives: [{ cause: 'NodeFault', reason }, ...others],
    remedy,
  };
}

function doubtFailures(verdicts: readonly Verdict[]): [Verdict, Verdict][] {
  const { node, failures = [], wellElsewhere } = suspectNodeOf(verdicts) ?? {};
  return failures
    .filter(({ cause }) => cause === 'Error' || (cause !== 'NodeFault' && wellElsewhere))
    .map((failure) => [
      failure,
      doubted(
        failure,
        `all of its job's failures were on ${node}`,
        wellElsewhere ? `Keep the job off node ${node}, and have that node checked.` : failure.remedy,
      ),
    ]);
}

/** A Run has tried the same work elsewhere before it excludes a node, so its finding outweighs what the pod shows. */
function blameExcluded(
  verdicts: readonly Verdict[],
  statusOf: (verdict: Verdict) => unknown,
): [Verdict, Verdict][] {
  const failures = verdicts.filter(
    ({ cause, collateralOf }) => MAY_BE_THE_NODE.has(cause) && cause !== 'NodeFault' && !collateralOf,
  );
  return failures
    .filter((failure) => ranOnExcludedNode(failure, statusOf(failure)))
    .map((failure) => [
      failure,
      doubted(
        failure,
        `its Run has found ${failure.node} bad`,
        `Holdfast keeps the job off node ${failure.node}, since its pods do well elsewhere. Have that node checked.`,
      ),
    ]);
}

/** A group's controller deletes the other members as soon as one has failed. */
function explainCleanUp(verdicts: readonly Verdict[], { pods }: Collector): [Verdict, Verdict][] {
  if (!verdicts[0] || !isOfGroupKind(verdicts[0])) return [];
  const failures = verdicts.filter(
    ({ category }) => category === 'Application' || category === 'Configuration',
  );
  const failedAt = [...new Set(failures.map(({ beganAt }) => parseTime(beganAt)))];
  return verdicts.flatMap((verdict): [Verdict, Verdict][] => {
    const askedAt = pods.get(verdict.uid ?? '')?.watchHistory?.deletionRequestedAt;
    const followed = (at: number | undefined): boolean =>
      isBefore(at, askedAt) && !isBefore(at, askedAt, MINUTE);
    if (verdict.cause !== 'Deleted' || verdict.actor || !failedAt.some(followed)) return [];
    const cleanUp: Verdict = {
      ...verdict,
      cause: 'OwnerStopped',
      category: 'Owner',
      confidence: 'Likely',
      summary:
        "It was deleted just after another member had failed, as its job's controller does to clean up.",
      alternatives: [{ cause: 'Deleted', reason: 'someone else may have deleted it at that moment' }],
      protection: undefined,
      nextSteps: undefined,
    };
    return [[verdict, cleanUp]];
  });
}

function revised(verdicts: readonly Verdict[], revise: (own: Verdict[]) => [Verdict, Verdict][]): Verdict[] {
  const revisions = new Map(byJob(verdicts).flatMap(revise));
  return verdicts.map((verdict) => revisions.get(verdict) ?? verdict);
}

/** Call it before first causes are sought, so that a clean-up is not taken for one. */
export function withGroupCleanUps(verdicts: readonly Verdict[], collector: Collector): Verdict[] {
  return revised(verdicts, (own) => explainCleanUp(own, collector));
}

/** Doubts the failures that may be a node's doing. Call it once collateral endings are marked. */
export function withSuspectNodes(verdicts: readonly Verdict[], collector: Collector): Verdict[] {
  const statusOf = runStatusFinder(collector);
  return revised(verdicts, (own) => [...doubtFailures(own), ...blameExcluded(own, statusOf)]);
}
