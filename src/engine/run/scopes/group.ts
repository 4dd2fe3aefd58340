/** `restartScope: Group`: all members stop when one is lost, and only the first cause is charged. */
import { budgetOf } from '../../../api/causes.ts';
import { podName } from '../../../api/names.ts';
import { indexesOf, type Run } from '../../../api/run.ts';
import type { Role } from '../../../api/run-spec.ts';
import { IndexSet } from '../../../util/index-set.ts';
import { firstCause } from '../../../verdict/first-cause.ts';
import { withGroupTime } from '../account.ts';
import { notePeers, noteStrike } from '../bad-nodes/strikes.ts';
import { charge } from '../budget.ts';
import { FIRST_ATTEMPT, type GroupLedger, isClosed, type Ledger, type Loss, roleLedger } from '../ledger.ts';
import { react } from '../reactions.ts';
import { countReclaim } from '../reclaims.ts';
import { wholeSlices } from '../slices.ts';
import { withLoss } from '../tally.ts';
import type { Count, Member, World } from '../world.ts';
import { POD_SCOPE } from './pod.ts';
import type { RestartScope } from './scope.ts';

/** When a member says that it lost a peer, that peer gets this long to report its own exit before it is told to stop. */
const REPORT_WAIT = 3000;

export const GROUP_SCOPE: RestartScope = {
  ...POD_SCOPE,
  isGroup: true,
  attemptsOf: (ledger) => groupOf(ledger),
  done: ({ finished }) => finished,
  isRestarting: (ledger) => groupOf(ledger).restarting,
  recordSuccess: (ledger, member, now) => noteGroupEnding(groupOf(ledger), member, undefined, now),
  recordLoss: (ledger, member, loss, now) => noteGroupEnding(groupOf(ledger), member, loss, now),
  skipAttempt: stopAll,
  stopAll,
  restart(run, ledger, count, world, isOver) {
    const group = groupOf(ledger);
    if (isOver()) return count;
    checkMembership(run, ledger, group, count.live);
    if (run.spec.suspend && (count.live.length > 0 || group.fullSize > 0)) stopAll(ledger);
    return restartGroup(run, ledger, group, count, world);
  },
  finalSuccesses: (entry, succeeded) => (succeeded ? entry.finished : entry.succeeded),
};

function groupOf(ledger: Ledger): GroupLedger {
  return (ledger.group ??= { ...FIRST_ATTEMPT, restarting: false, fullSize: 0, suspects: [], ranSeconds: 0 });
}

function stopAll(ledger: Ledger): void {
  groupOf(ledger).restarting = true;
}

/** Each ending goes into the ledger as it comes, so that no pod is held while a slow peer stops. */
function noteGroupEnding(group: GroupLedger, member: Member, loss: Loss | undefined, now: number): void {
  const { role, entry, index } = member;
  (loss ? entry.ended : entry.finished).add(index);
  if (!loss) return;
  if (!loss.lostPeer) group.stopsAt = undefined;
  else if (!group.restarting) group.stopsAt = now + REPORT_WAIT;
  // When the Run stops its members, one may fail on losing a peer before its own SIGTERM arrives.
  const isOwnStop = (group.restarting || entry.stopping.has(index)) && group.suspects.length === 0;
  const collateral = loss.cause === 'Error' && isOwnStop;
  const scaledDown = index >= role.replicas && !budgetOf(loss.cause);
  if (!scaledDown) suspect(group, collateral ? { ...loss, cause: 'OwnerStopped' } : loss);
}

function suspect(group: GroupLedger, loss: Loss): void {
  group.restarting = true;
  for (const other of group.suspects) notePeers(other, loss);
  if (!budgetOf(loss.cause)) return;
  const isAlike = (other: Loss): boolean =>
    other.cause === loss.cause &&
    other.unresponsive === loss.unresponsive &&
    other.lostPeer === loss.lostPeer;
  const earlier = group.suspects.find(isAlike);
  if (earlier && (earlier.beganAt ?? Infinity) <= (loss.beganAt ?? Infinity)) return;
  group.suspects = [...group.suspects.filter((other) => !isAlike(other)), loss];
}

/** A member can vanish unseen if its finalizer is stripped while the operator is down. It cannot rejoin alone. */
function checkMembership(run: Run, ledger: Ledger, group: GroupLedger, live: Member[]): void {
  let size = 0;
  let missing: { role: Role; index: number } | undefined;
  for (const role of run.spec.roles) {
    const entry = roleLedger(ledger, role.name);
    const present = new Set(live.filter((member) => member.role === role).map((member) => member.index));
    for (const index of indexesOf(role)) {
      size++;
      // The role shrank and grew again. This index has had its pod in this attempt, so only a restart can give it another.
      if (entry.ended.has(index)) group.restarting = true;
      if (!present.has(index) && !isClosed(entry, index)) missing ??= { role, index };
    }
  }
  if (!missing) {
    group.fullSize = size;
  } else if (group.fullSize === size) {
    const pod = podName(run.metadata.name, missing.role, missing.index, group.attempt);
    const summary = 'It disappeared while the operator was not watching.';
    suspect(group, {
      role: missing.role.name,
      index: missing.index,
      pod,
      cause: 'Unknown',
      summary,
      exitCodes: {},
      ranSeconds: 0,
      unresponsive: true,
    });
  }
}

/** Once every old member has stopped or been declared lost: charges the first cause and opens the next attempt. */
function restartGroup(run: Run, ledger: Ledger, group: GroupLedger, count: Count, world: World): Count {
  if (!group.restarting || count.live.length > 0 || world.starting?.length) return count;
  // A stall is found only while every member runs, so it came before any other ending.
  const first = group.suspects.find(({ cause }) => cause === 'Stalled') ?? firstCause(group.suspects);
  // Before the charge, whose counters are a copy of the group's.
  const timed = withGroupTime(group, count.tally);
  const charged =
    first && noteStrike(run.spec, ledger, group, first, charge(run.spec.retries, group, first, world.now));
  let tally = charged ? withLoss(timed, first, charged, world.now) : timed;

  const groupCharge = {
    attempt: group.attempt,
    pod: first?.pod,
    cause: first?.cause,
    budget: charged?.budget,
  };
  if (first && charged?.givesUp) {
    Object.assign(group, charged.attempts);
    roleLedger(ledger, first.role).failed.add(first.index);
    const message = `The group failed. ${charged.givesUp.message}`;
    return { ...count, tally, groupCharge, givenUp: [{ ...charged.givesUp, scope: 'Run', message }] };
  }
  if (charged?.reaction) react(run.spec, ledger, charged.reaction, world.now);
  // The first cause may be a peer that failed for want of the reclaimed member.
  const reclaim = group.suspects.find(({ cause }) => cause === 'SpotReclaimed');
  if (reclaim) tally = countReclaim(run.spec, ledger, tally, reclaim, world);
  Object.assign(group, charged?.attempts ?? { previousCause: 'OwnerStopped', notBefore: 0 });
  Object.assign(group, {
    attempt: group.attempt + 1,
    restarting: false,
    fullSize: 0,
    suspects: [],
    stopsAt: undefined,
  });
  if (ledger.gang) ledger.gang.whole = false;
  for (const role of run.spec.roles) {
    const entry = roleLedger(ledger, role.name);
    Object.assign(entry, {
      finished:
        !charged && ledger.stopReason === 'Suspension' ? wholeSlices(role, entry.finished) : new IndexSet(),
      ended: new IndexSet(),
      stopping: new IndexSet(),
      admitted: false,
    });
  }
  return { ...count, tally, groupCharge };
}
