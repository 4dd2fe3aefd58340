/** The status that users read, from the ledger. */
import { putCondition } from '../../api/conditions.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import { PACE_CONDITIONS } from '../../api/run-progress.ts';
import type { RunCondition, RunStatus } from '../../api/run-status.ts';
import { oneLine, truncate } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { runningSince } from './account.ts';
import { excludedNodesOf } from './bad-nodes/exclusions.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { writeLedger } from './ledger-codec.ts';
import { raisedMemoryOf } from './memory-sizes.ts';
import type { Outcome } from './outcome.ts';
import { doneIndexes } from './scopes/index.ts';
import { sliceCounts } from './slices.ts';
import { laterOf } from './stalls/findings.ts';
import type { PaceReports } from './stalls/pace.ts';
import type { Tally } from './tally.ts';
import type { Member, Obstacle, World } from './world.ts';

const MAX_MESSAGE = 1000;
const MAX_INDEX_LIST = 200;

export interface RunState {
  ledger: Ledger;
  tally: Tally;
  live: Member[];
  /** The members that were live when the Run ended. */
  stopped?: Member[];
  startTime?: string;
  outcome?: Outcome;
  waiting?: Obstacle;
  reports?: PaceReports;
}

const tidy = ({ reason, message }: Obstacle): Obstacle => ({
  reason,
  message: truncate(oneLine(message), MAX_MESSAGE),
});

/** Sets a condition while `state` is given, and clears one that was set before. */
export function withCondition(
  conditions: RunCondition[],
  type: string,
  state: Obstacle | undefined,
  now: number,
): RunCondition[] {
  const old = conditions.find((condition) => condition.type === type);
  if (!old && !state) return conditions;
  const status = state ? 'True' : 'False';
  const next: RunCondition = {
    type,
    status,
    ...(state ? tidy(state) : { reason: 'Cleared', message: '' }),
    lastTransitionTime: old?.status === status ? old.lastTransitionTime : formatTime(now),
  };
  return putCondition(conditions, next);
}

export function statusOf(run: Run, progress: RunState, world: World): RunStatus {
  const { ledger, tally, live, stopped = [], outcome, waiting } = progress;
  const roles = run.spec.roles.map((role) => {
    const { succeeded, failed } = roleLedger(ledger, role.name);
    const active = live.filter((member) => member.role === role).map(({ info }) => info);
    const staying = active.filter(({ deleting }) => !deleting);
    const running = staying.filter((info) => info.running);
    return {
      name: role.name,
      active: active.length,
      running: running.length || undefined,
      ready: running.filter(({ ready }) => ready).length || undefined,
      terminating: active.length - staying.length || undefined,
      slices: sliceCounts(role, live, doneIndexes(ledger, roleLedger(ledger, role.name))),
      stopped: stopped.filter((member) => member.role === role && !member.info.deleting).length || undefined,
      succeeded: succeeded.size,
      failed: failed.size,
      failedIndexes: failed.abridged(MAX_INDEX_LIST) || undefined,
    };
  });
  const works = run.spec.roles.map(({ purpose }) => purpose !== 'Serve');
  const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

  let conditions = withCondition(run.status?.conditions ?? [], 'Waiting', waiting, world.now);
  conditions = withCondition(conditions, 'CleanupBlocked', world.cleanupRefusal, world.now);
  for (const type of PACE_CONDITIONS)
    conditions = withCondition(conditions, type, progress.reports?.[type], world.now);
  if (outcome) conditions = withCondition(conditions, outcome.phase, outcome, world.now);
  const explanation = outcome ?? waiting;

  const status: RunStatus = {
    phase: outcome?.phase ?? (run.spec.suspend ? 'Suspended' : ledger.hasRun ? 'Running' : 'Pending'),
    ...(explanation && tidy(explanation)),
    total: sum(run.spec.roles.map((role, i) => (works[i] ? indexesOf(role).size : 0))),
    succeeded: sum(roles.map(({ succeeded }, i) => (works[i] ? succeeded : 0))),
    failed: sum(roles.map(({ failed }) => failed)),
    active: live.length,
    running: live.filter(({ info }) => info.running).length,
    ...tally,
    runningSince: runningSince(live),
    raisedMemory: raisedMemoryOf(run.spec, ledger),
    excludedNodes: excludedNodesOf(ledger),
    roles,
    lastProgress: laterOf(run.status?.lastProgress, world.logs?.last),
    startTime: progress.startTime,
    completionTime: outcome && formatTime(world.now),
    conditions,
    observedGeneration: run.metadata.generation ?? 0,
    ledger: writeLedger(ledger),
  };
  // As the API server will return it, without undefined fields, so that the two compare equal.
  return JSON.parse(JSON.stringify(status)) as RunStatus;
}
