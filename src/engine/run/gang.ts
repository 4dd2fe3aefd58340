/** Starting all or nothing. With no gang scheduler, a gang that stays incomplete gives its nodes back. */
import { createHash } from 'node:crypto';
import { podCondition } from '../../api/kubernetes.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import type { GangLedger, Ledger } from './ledger.ts';
import { leastPods } from './packs/assign.ts';
import { isAdmitted } from './role-order.ts';
import { doneIndexes, isRestarting, openIndexes, scopeOf } from './scopes/index.ts';
import { isDrained } from './work-queue.ts';
import type { GangNeed, Member, Wait, World } from './world.ts';

/** What must still be placed together. Undefined if the Run is no gang. */
export function gangNeed(spec: RunSpec, ledger: Ledger, ownerGone = false): GangNeed | undefined {
  const isGroup = scopeOf(ledger).isGroup && spec.roles.reduce((sum, role) => sum + role.replicas, 0) > 1;
  const gang = spec.gang ?? (isGroup ? {} : undefined);
  if (!gang) return undefined;
  let closed = 0;
  // A role that waits its turn has no pods, so counting it would hold the others back for ever.
  const roles = spec.roles
    .filter((role) => isAdmitted(ledger, role))
    .map((role) => {
      const wanted = indexesOf(role);
      const open = openIndexes(ledger, role).size;
      closed += wanted.size - open;
      const most = leastPods(role, open);
      const least = Math.min(most, Math.max(0, (gang.minPerRole?.[role.name] ?? 0) - (wanted.size - open)));
      return { role, least, most };
    });
  const most = roles.reduce((sum, share) => sum + share.most, 0);
  // Failed pods are not replaced once a work queue is empty or the job is gone, so it may never be whole again.
  const least = ownerGone || isDrained(spec, ledger) ? 1 : (gang.minMembers ?? Infinity) - closed;
  return { members: Math.max(1, Math.min(most, least)), roles };
}

export interface GangWatch {
  /** The gang has given its nodes back, and waits to try again. */
  obstacle?: Wait;
  /** To add to whatever else explains the wait. */
  detail?: string;
  wakeAt: number;
}

/** Changes `ledger`. */
export function watchGang(run: Run, ledger: Ledger, live: Member[], world: World): GangWatch {
  const { spec } = run;
  const need = world.gangScheduler || spec.suspend ? undefined : gangNeed(spec, ledger);
  if (!need) {
    ledger.gang = undefined;
    return { wakeAt: Infinity };
  }
  const gang = (ledger.gang ??= { whole: false, releasing: false, tries: 0, notBefore: 0 });
  if (gang.releasing && live.length === 0 && !world.starting?.length) {
    Object.assign(gang, { releasing: false, notBefore: Math.ceil(world.now) + pause(run, ++gang.tries) });
  }
  if (gang.releasing || gang.notBefore > world.now) return backedOff(gang);
  if (isRestarting(ledger)) gang.whole = false;
  if (gang.whole || isRestarting(ledger)) return { wakeAt: Infinity };

  const placed = live.filter(({ pod }) => pod.spec.nodeName);
  const placedOf = (role: Role): number => placed.filter((member) => member.role === role).length;
  const allAdmitted = need.roles.length === spec.roles.length;
  // Outside a group, a member that has finished shows that they can work apart.
  const hasWorkedApart =
    !scopeOf(ledger).isGroup &&
    [...ledger.roles.values()].some((entry) => doneIndexes(ledger, entry).size > 0);
  if (
    hasWorkedApart ||
    (placed.length >= need.members && need.roles.every(({ role, least }) => placedOf(role) >= least))
  ) {
    Object.assign(gang, { whole: allAdmitted, tries: 0, notBefore: 0 });
    return { wakeAt: Infinity };
  }
  // With nothing placed nothing is held, and the pending pods tell an autoscaler what to buy.
  if (placed.length === 0) return { wakeAt: Infinity };
  const deadline = heldSince(live, placed) + spec.deadlines.startSeconds * 1000;
  if (world.now < deadline) {
    const detail = `${placed.length} of a gang of ${need.members} have a node. No gang scheduler is installed, so they let go at ${formatTime(deadline)} unless it is whole.`;
    return { detail, wakeAt: deadline };
  }
  gang.releasing = true;
  scopeOf(ledger).stopAll(ledger);
  return backedOff(gang);
}

/** When the start deadline began. It begins again for a later role, however long the earlier ones have run. */
function heldSince(live: Member[], placed: Member[]): number {
  const createdAt = ({ pod }: Member): number => parseTime(pod.metadata.creationTimestamp) ?? 0;
  const placedAt = (member: Member): number =>
    parseTime(podCondition(member.pod, 'PodScheduled')?.lastTransitionTime) ?? createdAt(member);
  const later = live.filter(({ role }) => role.after?.length);
  return Math.max(
    Math.min(...placed.map(placedAt)),
    later.length > 0 ? Math.min(...later.map(createdAt)) : 0,
  );
}

/** Backoff with up to 50% of jitter from the Run's UID, so that gangs that block each other retry apart. */
function pause({ metadata, spec }: Run, tries: number): number {
  const { initialSeconds, maxSeconds } = spec.retries.backoff;
  const spread = createHash('sha256').update(`${metadata.uid}/${tries}`).digest().readUInt8() / 512;
  return Math.round(Math.min(maxSeconds, initialSeconds * 2 ** Math.min(tries, 31)) * (1 + spread) * 1000);
}

function backedOff({ releasing, notBefore }: GangLedger): GangWatch {
  const next = releasing ? 'is giving its nodes back' : `tries again at ${formatTime(notBefore)}`;
  const message = `The gang was not whole within deadlines.startSeconds, and ${next}. That costs no retry.`;
  return { obstacle: { reason: 'GangIncomplete', message }, wakeAt: releasing ? Infinity : notBefore };
}
