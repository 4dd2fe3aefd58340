/** Classifies a pod that is being released although none of this operator's decisions has counted it. */
import { controllerOf, isFinished, type Pod } from '../../api/kubernetes.ts';
import { runOf } from '../../api/ownership.ts';
import { hasEnded, mainContainersOf, type Run } from '../../api/run.ts';
import { stallNoteOf } from '../../api/run-progress.ts';
import { parseTime } from '../../util/time.ts';
import { classify } from '../../verdict/classify.ts';
import type { PodEvidence, RunContext } from '../../verdict/evidence.ts';
import { unpacked } from '../../verdict/packed-pod.ts';
import { charge } from './budget.ts';
import { indexCancellation, stopAtEnd } from './cancel.ts';
import { FIRST_ATTEMPT, type Ledger, roleLedger } from './ledger.ts';
import { lossOf } from './loss.ts';
import { observe } from './observe.ts';
import { podInfoOf } from './pod-info.ts';
import { attemptsOf, scopeOf } from './scopes/index.ts';
import type { CountedEnding, World } from './world.ts';

/** A pod that is released before anyone has asked it to stop shows no time for its ending, which begins now. */
function judged(evidence: PodEvidence, now: number): CountedEnding {
  const ending = classify(evidence);
  const isStopping = evidence.run?.givenUp === 'Removed' && ending.beganAt === undefined;
  return { evidence, ending: isStopping ? { ...ending, beganAt: now } : ending };
}

function judge(pod: Pod, run: RunContext, world: World): CountedEnding {
  return judged({ ...world.evidenceOf?.(pod), pod, run }, world.now);
}

/** For a pod whose Run is gone or going. It is about to be deleted, unless it was orphaned. */
export function reviewAbandoned(pod: Pod, run: Run | undefined, world: World): CountedEnding | undefined {
  const owner = controllerOf(pod) && (runOf(pod) ?? controllerOf(pod));
  if (!owner || run?.metadata.finalizers?.includes('orphan')) return undefined;
  const context = {
    mainContainers: pod.spec.containers.map(({ name }) => name),
    acceptExitZeroOnStop: false,
  };
  const known = world.evidenceOf?.(pod);
  const [first = { kind: owner.kind, name: owner.name, uid: owner.uid }, ...others] = known?.owners ?? [];
  // The pod's label was changed to name another Run. Its real Run still exists, and will release it.
  if (!run && first.object && !first.gone && first.object.metadata.name !== first.name) return undefined;
  // If no watch saw the Run go, it is taken to have gone before its pod.
  const at = first.gone?.at ?? known?.watchHistory?.deletionRequestedAt ?? world.now;
  const evidence: PodEvidence = {
    ...known,
    pod,
    owners: [{ ...first, gone: { at } }, ...others],
    run: { ...context, givenUp: isFinished(pod) ? undefined : 'Removed' },
  };
  return judged(evidence, world.now);
}

/** For a pod that an earlier operator counted before it crashed, or that was still running when its Run ended. */
export function reviewFormer(pod: Pod, run: Run, ledger: Ledger, world: World): CountedEnding | undefined {
  const { spec, status } = run;
  const identity = podInfoOf(unpacked(pod));
  const role = spec.roles.find(({ name }) => name === identity?.role);
  if (!identity || !role) return undefined;
  const member = { pod, info: identity, role, index: identity.index, entry: roleLedger(ledger, role.name) };
  const context = {
    mainContainers: mainContainersOf(role),
    acceptExitZeroOnStop: spec.completion.acceptExitZeroOnStop,
  };
  const seen = observe(member, spec, ledger, world);
  if (!seen.ended) {
    if (status?.phase !== 'Failed') return undefined;
    // The status has counted its time up to the Run's end.
    const now = parseTime(status.completionTime) ?? world.now;
    return judge(
      pod,
      { ...context, ...stopAtEnd(run, status.reason), givenUp: 'Removed' },
      { ...world, now },
    );
  }

  const { attempt, previousCause } = attemptsOf(ledger, member.entry, member.index);
  const wasLast = attempt === identity.attempt + 1;
  const wasOwnStop = member.entry.ended.has(member.index) || (wasLast && previousCause === 'OwnerStopped');
  const wasMoved = wasLast && previousCause === 'NodeFault';
  const stoppedFor = wasMoved ? 'NodeFault' : wasOwnStop ? ledger.stopReason : undefined;
  const listed = status?.recentEndings?.find((ending) => ending.pod === pod.metadata.name);
  // The charge has been made, so where the Run no longer has the cause, the pod's own note can do no harm.
  const cause = listed?.cause ?? (wasLast ? previousCause : undefined);
  const stalled = cause ? cause === 'Stalled' : stallNoteOf(pod) !== undefined;
  const cancellation = listed ? undefined : indexCancellation(spec, member);
  const counted = judge(
    pod,
    { ...context, stoppedFor, ...cancellation, stalled, givenUp: seen.givenUp },
    world,
  );
  const wasCharged =
    !scopeOf(ledger).isGroup &&
    (member.entry.failed.has(member.index) || (wasLast && !wasOwnStop && !hasEnded(run)));
  const loss = lossOf(member, counted.ending, seen.givenUp, world.now);
  return {
    ...counted,
    chargedTo:
      listed?.chargedTo ??
      (wasCharged ? charge(spec.retries, FIRST_ATTEMPT, loss, world.now).budget : undefined),
  };
}
