/** The record of a Run's progress, as the engine works on it. `ledger-codec.ts` stores it. */
import type { Cause } from '../../api/causes.ts';
import { isPacked } from '../../api/packs.ts';
import { IndexSet } from '../../util/index-set.ts';
import { isSweep } from '../../api/inputs.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import type { RunContext } from '../../verdict/evidence.ts';
import type { Memory } from './pod-memory.ts';
import type { NodeRecord } from './bad-nodes/record.ts';

export const STOP_REASONS = [
  'Suspension',
  'GroupRestart',
  'Resize',
  'GangIncomplete',
  'PendingLimit',
] as const;
/** The first release takes any other reason than those for damage, so these are stored under a key of their own. */
export const LATER_STOP_REASONS = ['BadNode', 'MoreMemory', 'NoRoom'] as const;
export type StopReason = (typeof STOP_REASONS | typeof LATER_STOP_REASONS)[number];

export type Stop = Pick<RunContext, 'stoppedFor' | 'cancelledBy'>;

/** The history of one index, or of the whole group. */
export interface Attempts {
  attempt: number;
  /** Without those that were excused. */
  failures: number;
  disruptions: number;
  /** The current pod's restarts in place that have been charged. */
  restarts: number;
  /** Disruptions since a pod last ran for long enough to make progress. */
  streak: number;
  /** When the current attempt may start; 0 for at once. */
  notBefore: number;
  previousCause?: Cause;
  avoidNode?: string;
  /** The columns that a later release has added to the retry record, as it wrote them. */
  laterColumns?: string;
}

/** What `charge` needs to know of a pod that ended badly. */
export interface Loss {
  role: string;
  index: number;
  pod: string;
  node?: string;
  cause: Cause;
  summary: string;
  beganAt?: number;
  /** No kubelet saw it end: it was given up on, collected, or found dead when its node came back. */
  unresponsive?: boolean;
  /** A retry would fail in the same way. */
  permanent?: boolean;
  /** Holdfast has removed its cause. If it is a failure, it counts against no limit and is retried at once. */
  excused?: boolean;
  /** It ran on a node that its affinity rules out. */
  keptOff?: boolean;
  /** Its last words say that it lost another member. */
  lostPeer?: boolean;
  /** In a group: whether the members on other nodes clearly ended after it. Absent if none has ended. */
  outlived?: boolean;
  /** By container, without sidecars and zeros. */
  exitCodes: Record<string, number>;
  /** The pod's conditions, as `TYPE=STATUS`. */
  conditions?: string[];
  ranSeconds: number;
}

/** What a rule does to more than the index that it matched. */
export interface Reaction {
  role: string;
  index: number;
  effect: 'FailRun' | 'Suspend' | 'Role' | 'Run';
  at: number;
  message: string;
}

export interface GangLedger {
  /** Enough members have had nodes together since the last restart. */
  whole: boolean;
  /** It was not whole in time, and its members are being stopped. */
  releasing: boolean;
  tries: number;
  notBefore: number;
}

/** One container of one role, or its pod-level resources, that has been raised. Sizes are in bytes. */
export interface Raise {
  role: string;
  container: string;
  /** What its first pod had. A size is the larger of the request and the limit, and the other keeps its ratio. */
  from: Memory;
  /** The size of an index that is not in `indexes`. */
  start: number;
  /** The open indexes that have needed more. */
  indexes: Record<number, number>;
  /** How many have, closed ones included. */
  outgrown: number;
  peak: number;
  /** The largest size at which it ran out of memory. */
  killedAt: number;
  /** The most that the cluster can give, as found while `retries.memory.max` was `max`. */
  ceiling?: { size: number; max: number; reason: string };
}

export interface RoleLedger {
  succeeded: IndexSet;
  failed: IndexSet;
  /** The open indexes that have a history. */
  retried: Map<number, Attempts>;
  /** The Run itself asked the current pods of these indexes to stop. */
  stopping: IndexSet;
  /** Those of `stopping` that showed no progress. Their endings are failures. */
  stalled: IndexSet;
  /** With `indexesPerPod`: the last index of each pack, by its first. A pack has the untried indexes of that range. */
  packs: Map<number, number>;
  /** How fast the latest packed pod went. */
  indexesPerSecond?: number;
  /** How long the slowest of the pods that succeeded ran. */
  longestSeconds?: number;
  /** The roles that this one starts after have been seen ready. */
  admitted: boolean;
  /** Under ByRule: its pods are being stopped, after which all its indexes start again. */
  restarting?: boolean;
  /** Under Group and ByRule: indexes whose work is done, unless there is a restart. */
  finished: IndexSet;
  /** Under Group: members of the current attempt that ended in any other way. */
  ended: IndexSet;
  /** Only with `retries.leaveSpotAfter`: how often each index has been reclaimed. */
  reclaims?: Map<number, number>;
}

export interface GroupLedger extends Attempts {
  /** The current attempt is over, and its members are being stopped. */
  restarting: boolean;
  /** The group's size once all members of this attempt have existed, else 0. After that, a missing one was removed. */
  fullSize: number;
  /** The earliest loss of each cause in the current attempt, with and without `lostPeer`. One of them will be charged. */
  suspects: Loss[];
  /** No member is stopped before this, so that the one whose loss a peer has told of can report its own ending. */
  stopsAt?: number;
  /** Running time of the current attempt's members that have ended. */
  ranSeconds: number;
  /**
   * Only with `progress.checkpointPattern`: the time of the attempt's last checkpoint, how many members ended in each
   * second, the running time of those that ended before any log was read, and whether no later line was missed.
   */
  saved?: { at: number; ends: Record<string, number>; unreadSeconds: number; isRead?: boolean };
}

export interface Ledger {
  /** From the spec, and not stored. */
  scope: RunSpec['restartScope'];
  roles: Map<string, RoleLedger>;
  /** Its indexes stand for inputs, which an older operator would not pass on. */
  hasInputs?: true;
  /** Its pods run several indexes each, and an older operator would take each for its first. */
  hasPacks?: true;
  /** The Run has failed, and waits until then for its packed pods' reports. */
  closing?: { reason: string; message: string; until: number; stop: Stop };
  /** Only under Group. */
  group?: GroupLedger;
  /** Only where no gang scheduler does the work. */
  gang?: GangLedger;
  /** Only with `retries.backoff.shared`: the failures since the last success, and when pods may start again. */
  backoff?: Pick<Attempts, 'failures' | 'notBefore'>;
  deferred?: Reaction[];
  /** Only with `retries.memory`. */
  memory?: Raise[];
  /** The setting as it applies, which may be the namespace's. */
  leaveSpotAfter?: number;
  /** Why a rule has suspended the Run. */
  halted?: string;
  stopReason?: StopReason;
  /** The nodes on which pods have failed lately, and those that were found bad. */
  nodes?: NodeRecord[];
  /** How many times it has found a node bad. */
  exclusions?: number;
  /** The names of the pods that are being stopped because their node or device reports a fault. */
  moving?: string[];
  hasRun: boolean;
  suspendedAt?: number;
  /** Earlier suspensions, in milliseconds, which the run deadline leaves out. */
  suspendedFor: number;
  /** Most nodes are unreachable, so none is being called lost. */
  networkSuspect: boolean;
  networkRecoveredAt?: number;
}

export const FIRST_ATTEMPT: Readonly<Attempts> = {
  attempt: 0,
  failures: 0,
  disruptions: 0,
  restarts: 0,
  streak: 0,
  notBefore: 0,
};

export function emptyLedger(spec: RunSpec): Ledger {
  return {
    roles: new Map(),
    scope: spec.restartScope,
    ...(isSweep(spec) && { hasInputs: true }),
    ...(spec.roles.some(isPacked) && { hasPacks: true }),
    hasRun: false,
    suspendedFor: 0,
    networkSuspect: false,
  };
}

export function roleLedger(ledger: Ledger, role: string): RoleLedger {
  let entry = ledger.roles.get(role);
  if (!entry) {
    entry = {
      succeeded: new IndexSet(),
      failed: new IndexSet(),
      retried: new Map(),
      packs: new Map(),
      stopping: new IndexSet(),
      stalled: new IndexSet(),
      admitted: false,
      finished: new IndexSet(),
      ended: new IndexSet(),
    };
    ledger.roles.set(role, entry);
  }
  return entry;
}

/** Whether the ledger expects nothing more of an index: for good, or in the group's current attempt. */
export function isClosed(role: RoleLedger, index: number): boolean {
  return (
    role.succeeded.has(index) || role.failed.has(index) || role.finished.has(index) || role.ended.has(index)
  );
}
