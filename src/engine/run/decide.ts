/** The engine: a Run and what is known of its pods and nodes in; its next status and the actions out. */
import { isDeepStrictEqual } from 'node:util';
import { withHealingDefaults } from '../../api/healing-settings.ts';
import { isOrphaned } from '../../api/ownership.ts';
import { formatPath } from '../../api/problems.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { specProblems } from '../../api/run-rules.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { withFinalTime } from './account.ts';
import { inheritExclusions } from './bad-nodes/exclusions.ts';
import { judgeNodes } from './bad-nodes/judge.ts';
import { movePods } from './bad-nodes/moves.ts';
import { cancelIndexes } from './cancel.ts';
import { skipTakenNames } from './claims.ts';
import { countEndings } from './count.ts';
import { endingOf, indexOutcome } from './ending.ts';
import { watchGang } from './gang.ts';
import { withHealingOnce } from './healing.ts';
import { emptyLedger, type Ledger } from './ledger.ts';
import { readLedger, UnreadableLedger } from './ledger-codec.ts';
import { partitionPods } from './members.ts';
import { fitMemory } from './memory-ceilings.ts';
import { troubledNodes, watchNetwork } from './nodes.ts';
import type { Outcome } from './outcome.ts';
import { assignPacks, dropEndedPacks } from './packs/assign.ts';
import { afterReports } from './packs/closing.ts';
import { plan, startsNothing } from './plan.ts';
import { withStanding } from './quota/standing.ts';
import { whileRestored } from './restore.ts';
import { admitRoles } from './role-order.ts';
import { scopeOf } from './scopes/index.ts';
import { inheritReclaims, returnToSpot } from './spot.ts';
import { watchPace } from './stalls/pace.ts';
import { type RunState, statusOf } from './status.ts';
import { markStops } from './stops.ts';
import { tallyOf } from './tally.ts';
import { followTimedRules } from './timed-rules.ts';
import { withHealingDetail } from './unplaced.ts';
import { waitingFor } from './waiting.ts';
import { afterEnd, refuse, whileDeleting } from './wind-down.ts';
import type { Actions, Count, Decision, Member, World } from './world.ts';

export function decide(run: Run, world: World): Decision {
  if (run.metadata.deletionTimestamp) return whileDeleting(run, world);
  if (hasEnded(run)) return afterEnd(run, world);
  try {
    return (
      (run.status ? undefined : refuseInvalid(run, world)) ??
      whileRestored(run, world) ??
      advance(run, readLedger(run), withOwner(run, world))
    );
  } catch (error) {
    if (error instanceof UnreadableLedger) return refuse(run, error.message, world);
    throw error;
  }
}

/** What may be done while a decision waits to be saved: only what the saved status already allows. */
export function actionsBeforeSave(run: Run, decision: Decision, world: World): Actions {
  if (decision.change === 'none' || decision.change === 'cosmetic') return decision.actions;
  const { spec } = withHealingDefaults(run, world.defaults);
  const { actions } = plan(spec, readLedger(run), withOwner(run, world));
  return decision.change === 'progress' ? actions : { ...actions, starts: [] };
}

function withOwner(run: Run, world: World): World {
  return isOrphaned(run) ? { ...world, ownerGone: true } : world;
}

/** A rule or a prerequisite can suspend a Run too. A rule's suspension lasts until the user's own takes over. */
function asHeld(run: Run, ledger: Ledger, { withdrawal }: World): Run {
  if (run.spec.suspend) ledger.halted = undefined;
  return (ledger.halted ?? withdrawal) ? { ...run, spec: { ...run.spec, suspend: true } } : run;
}

/** The few rules that the CRD cannot check at submit. */
function refuseInvalid(run: Run, world: World): Decision | undefined {
  const [problem] = specProblems(run.spec);
  if (!problem) return undefined;
  const outcome: Outcome = {
    phase: 'Failed',
    reason: 'InvalidSpec',
    message: `${formatPath(problem.path)}: ${problem.message}`,
  };
  const withoutIndexes = {
    ...run,
    spec: { ...run.spec, roles: run.spec.roles.map((role) => ({ ...role, indexes: undefined })) },
  };
  return end(
    withoutIndexes,
    { ledger: emptyLedger(run.spec), tally: tallyOf(undefined), live: [], outcome },
    world,
  );
}

/** The steps of a decision, in order. Beside each is what it may change in the ledger. */
function advance(stored: Run, ledger: Ledger, given: World): Decision {
  const { spec: settled, ignored } = withHealingDefaults(stored, given.defaults);
  const world = withStanding(settled, ledger, given); // nothing
  const run = asHeld({ ...stored, spec: settled }, ledger, world); // halted
  const { spec, status } = run;
  const startTime = status?.startTime ?? (spec.suspend ? undefined : formatTime(world.now));
  const deadline = keepTime(run, ledger, startTime, world.now); // the time spent suspended
  inheritReclaims(run, ledger); // reclaims
  skipTakenNames(ledger, world); // attempts
  const { members, outdated } = partitionPods(spec, ledger, world.pods); // nothing
  watchMembersNetwork(ledger, members, world); // whether the network is suspect

  let before = inheritExclusions(run, ledger, tallyOf(status), world); // nodes
  if (ignored.length > 0) before = withHealingOnce(before, 'SettingIgnored', ignored.join(' '), world.now);
  let count = countEndings(spec, ledger, before, members, world); // attempts, closed indexes, rules set off
  count = fitMemory(spec, ledger, count, world); // memory ceilings, stops
  count = returnToSpot(spec, ledger, count, world); // reclaims, stops
  count = followTimedRules(spec, ledger, count, world); // rules set off, failed indexes, stops
  const isOver = (): boolean => indexOutcome(run, ledger, count, world) !== undefined;
  count = scopeOf(ledger).restart(run, ledger, count, world, isOver); // attempts, reopened indexes
  count = judgeNodes(spec, ledger, count, world); // nodes, excused failures, indexes that were spared
  cancelIndexes(spec, ledger, count, world); // failed indexes, stops
  dropEndedPacks(ledger); // packs

  const { tally, live, endings, groupCharge, lost } = count;
  const [progress, counted] = [
    { ledger, tally, live, startTime },
    { endings, groupCharge, lost, outdated },
  ];
  const found = endingOf(run, ledger, count, deadline, world); // nothing
  const outcome = afterReports(run, ledger, live, found, world.now); // closing, stops
  if (outcome) return { ...end(run, { ...progress, outcome }, world), ...counted }; // the final successes

  const roleOrder = admitRoles(spec, ledger, live); // the roles that may start
  const gang = watchGang(run, ledger, live, world); // the gang's tries; it may restart a group
  count = movePods(spec, ledger, count, world); // stops
  const pace = watchPace(run, ledger, count, world); // stalls, stops
  const stopsAt = markStops(spec, ledger, live, world.now); // stops
  const hasNewPacks = !startsNothing(spec, ledger, world) && assignPacks(spec, ledger, live, world); // packs

  // From here on the ledger is only read.
  const { actions, backingOff } = plan(spec, ledger, world);
  const obstacle = waitingFor(
    spec,
    ledger,
    { live, members: count.obstacles, roleOrder, backingOff, gang },
    world,
  );
  const waiting = withHealingDetail(obstacle, spec, ledger, live, world);
  const next = statusOf(run, { ...progress, tally: pace.tally, reports: pace.reports, waiting }, world);
  const closesAt = ledger.closing?.until ?? deadline;
  const wakeAt = Math.min(count.wakeAt, backingOff.until, closesAt, gang.wakeAt, pace.wakeAt, stopsAt);
  const change = changeOf(status, next, !hasNewPacks && areSuccesses(ledger, count));
  return {
    status: next,
    change,
    actions,
    ...counted,
    watched: pace.watched,
    stalled: pace.stalled,
    wakeAt: wakeAt < Infinity ? wakeAt : undefined,
  };
}

function watchMembersNetwork(ledger: Ledger, members: Member[], { nodes, now }: World): void {
  if (ledger.networkSuspect || [...troubledNodes(members, nodes).values()].includes('Unreachable'))
    watchNetwork(ledger, nodes, now);
}

/** Adds up the time spent suspended, and returns the Run's deadline. */
function keepTime({ spec }: Run, ledger: Ledger, startTime: string | undefined, now: number): number {
  const started = parseTime(startTime);
  if (started === undefined) return Infinity;
  if (spec.suspend) {
    ledger.suspendedAt ??= now;
    return Infinity;
  }
  if (spec.deadlines.resetOnResume && ledger.suspendedAt !== undefined)
    ledger.suspendedFor = ledger.suspendedAt - started;
  ledger.suspendedFor += now - (ledger.suspendedAt ?? now);
  ledger.suspendedAt = undefined;
  return started + ledger.suspendedFor + (spec.deadlines.runSeconds ?? Infinity) * 1000;
}

/** Every Run ends through here, so that no final status lacks a field. */
function end(run: Run, progress: RunState & { outcome: Outcome }, world: World): Decision {
  for (const entry of progress.ledger.roles.values()) {
    entry.succeeded = scopeOf(progress.ledger).finalSuccesses(entry, progress.outcome.phase === 'Succeeded');
    entry.retried.clear();
    entry.packs.clear();
  }
  const startTime = progress.startTime ?? formatTime(world.now);
  const { ledger, live: stopped, outcome } = progress;
  const tally = withFinalTime(ledger, progress.tally, stopped, outcome.phase === 'Succeeded', world);
  const status = statusOf(run, { ...progress, tally, startTime, live: [], stopped }, world);
  return { ...afterEnd({ ...run, status }, world), status, change: 'urgent' };
}

function areSuccesses(ledger: Ledger, { endings }: Count): boolean {
  const isAll = endings.length > 0 && endings.every(({ ending }) => ending.cause === 'Completed');
  return isAll && !scopeOf(ledger).isGroup;
}

/** Successes alone can wait a moment to be saved together, since the next pods do not wait for that. */
function changeOf(
  before: RunStatus | undefined,
  after: RunStatus,
  onlySuccesses: boolean,
): Decision['change'] {
  if (before?.observedGeneration !== after.observedGeneration) return 'urgent';
  if (isDeepStrictEqual(before, after)) return 'none';
  if (!isDeepStrictEqual(before.healingByKind, after.healingByKind)) return 'urgent';
  if (isDeepStrictEqual({ ...before.ledger, hasRun: true }, { ...after.ledger, hasRun: true }))
    return 'cosmetic';
  return onlySuccesses ? 'progress' : 'urgent';
}
