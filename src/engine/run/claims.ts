/** Which pods are a Run's, by the rules that Kubernetes' own controllers follow for theirs. */
import { sameKind } from '../../api/job-kinds.ts';
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS, LABELS, podName } from '../../api/names.ts';
import { isAdopted, isTracked, jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { parseTime } from '../../util/time.ts';
import { isClosed, type Ledger, roleLedger } from './ledger.ts';
import { stateOf } from './nodes.ts';
import { OVERDUE_AFTER } from './observe.ts';
import { podInfoOf } from './pod-info.ts';
import { attemptsOf, scopeOf } from './scopes/index.ts';
import type { Start, World } from './world.ts';

/**
 * `Orphan`: the Run's, but without a controller. It counts, and is taken back.
 * `Leaving`: the Run made it, but it has lost its labels or has another controller. It is let go, and runs on.
 */
export type Claim = 'Own' | 'Orphan' | 'Leaving' | 'Foreign';

export function claimsOf(run: Run): (pod: Pod) => Claim {
  const { name, uid, annotations = {} } = run.metadata;
  const selector = (annotations[ANNOTATIONS.selector]?.split(',') ?? []).map((pair) => pair.split('='));
  const isSelected = (labels: Record<string, string>): boolean =>
    labels[LABELS.run] === name && selector.every(([key = '', value]) => labels[key] === value);

  return (pod) => {
    const { labels = {} } = pod.metadata;
    const controller = controllerOf(pod)?.uid;
    const isLabelled = labels[LABELS.runUid] === uid;
    const isControlled =
      controller === uid || (controller !== undefined && controller === annotations[ANNOTATIONS.adopted]);
    const isMember = isLabelled && isSelected(labels) && podInfoOf(pod) !== undefined;
    if (isMember && isControlled) return 'Own';
    if (isMember && !controller) return hasMembersName(run, pod) ? 'Orphan' : 'Foreign';
    // One sign is not enough, since the job's original controller also makes pods that the job controls.
    const signs = [isControlled, isLabelled, isTracked(pod)].filter(Boolean);
    return controller === uid || signs.length > 1 ? 'Leaving' : 'Foreign';
  };
}

/** Whether the Run counts the endings of a pod with this claim. */
export const counts = (claim: Claim): boolean => claim === 'Own' || claim === 'Orphan';

export function countedPods(run: Run, pods: Pod[]): Pod[] {
  const claimOf = claimsOf(run);
  return pods.filter((pod) => counts(claimOf(pod)));
}

/** A copy that someone made of a member has its labels, but not its name. */
function hasMembersName({ metadata, spec }: Run, pod: Pod): boolean {
  const member = podInfoOf(pod);
  const role = spec.roles.find(({ name }) => name === member?.role);
  return (
    !!member && !!role && pod.metadata.name === podName(metadata.name, role, member.index, member.attempt)
  );
}

/** Whether to move on to the next attempt's name, rather than wait for the pod that has this one's. */
export function skipsName(
  run: Run,
  { role }: Start,
  holder: Pod,
  world: Pick<World, 'now' | 'nodes'>,
): boolean {
  if (holder.metadata.annotations?.[ANNOTATIONS.leftRun] === run.metadata.uid) return true;
  if (!isAdopted(run)) return false;
  // Kubernetes' Job controller generates random names and never waits for one, so an adopted Job does not either.
  if (!role.members?.bareFirstAttempt) return true;
  // Users rely on these names, so wait for a terminating holder. It may be writing an earlier job's last checkpoint.
  const deleteBy = parseTime(holder.metadata.deletionTimestamp);
  if (deleteBy === undefined) {
    const [job, owner] = [jobOf(run), controllerOf(holder)];
    return !(job && owner && sameKind(job, owner) && job.name === owner.name);
  }
  const { nodeName } = holder.spec;
  return (
    world.now > deleteBy + OVERDUE_AFTER ||
    (!!nodeName && stateOf(world.nodes.get(nodeName)).state !== 'Ready')
  );
}

/** Skips the attempts whose pod names are taken, without charging for them. Changes `ledger`. */
export function skipTakenNames(ledger: Ledger, { takenNames = [] }: World): void {
  for (const { role, index, attempt } of takenNames) {
    const entry = roleLedger(ledger, role.name);
    if (attemptsOf(ledger, entry, index).attempt !== attempt || isClosed(entry, index)) continue;
    entry.stopping.delete(index);
    scopeOf(ledger).skipAttempt(ledger, entry, index);
  }
}
