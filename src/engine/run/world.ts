/** What the engine is told, and what it answers. */
import type { InputLists } from '../../api/inputs.ts';
import type { Budget, Cause } from '../../api/causes.ts';
import type { Event, Metadata, Node, Pod, PodSpec } from '../../api/kubernetes.ts';
import type { ResourceFlavor, Workload } from '../../api/kueue.ts';
import type { LastProgress } from '../../api/run-progress.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import type { RunStatus } from '../../api/run-status.ts';
import type { WaitingReason } from '../../api/waiting-reasons.ts';
import type { Judgement, PodEvidence, RunContext } from '../../verdict/evidence.ts';
import type { Attempts, RoleLedger } from './ledger.ts';
import type { Steering } from './placement.ts';
import type { PodInfo } from './pod-info.ts';
import type { PodMemory } from './pod-memory.ts';
import type { Tally } from './tally.ts';

/** Why something that the engine asked for has not happened. */
export interface Obstacle {
  reason: string;
  message: string;
}

/** An obstacle that a Run's status gives as the reason why it waits. */
export interface Wait extends Obstacle {
  reason: WaitingReason;
}

/** Why a Run's pods must all stop. */
export interface Withdrawal extends Wait, Pick<RunContext, 'kueue'> {}

/** What is known of a Run's place in one of Kueue's queues. */
export interface Quota {
  queue: string;
  workload?: Workload;
  /** The Workload is an adopted job's, and Kueue keeps it. */
  ofJob?: boolean;
  /** Workloads cannot be read for now, so it may have one. */
  unknown?: boolean;
  flavors: ReadonlyMap<string, ResourceFlavor>;
  /** Why its Workload cannot be made or changed. */
  problem?: Wait;
}

/** How a pod differs from its template. */
export interface Shape {
  memory?: PodMemory;
  offSpot: boolean;
}

export interface RoleNeed extends Shape {
  role: Role;
  /** The most pods that it can still have at once. */
  count: number;
  /** The pods that it has now. */
  busy: number;
  /** As Kueue has it for a Job: as many pods are ready or done as run at once. */
  ready: boolean;
}

/** What a Run needs of its quota, and what that lets it do now. */
export interface Standing {
  quota: Quota;
  needs: RoleNeed[];
  /** A rule has suspended the Run. */
  halted: boolean;
  /** It has no pod, and none is being created. */
  idle: boolean;
  /** What the Run needs and its Workload does not cover. */
  lacks?: 'its changed spec' | 'more memory' | 'other nodes';
  /** Why no pod may start. */
  obstacle?: Withdrawal;
  stopsPods: boolean;
}

/** Why there is to be no other attempt, of one index or of the whole Run. */
export interface GiveUp extends Obstacle {
  scope: 'Index' | 'Run';
}

/** The pod of an open index's current attempt. */
export interface Member {
  pod: Pod;
  info: PodInfo;
  role: Role;
  entry: RoleLedger;
  index: number;
}

export interface GangScheduler {
  kind: 'Volcano' | 'Coscheduling';
  /** The `schedulerName` of its pods. */
  name: string;
}

/** How many pods must be placed together, and how many of those may and must be of each role. */
export interface GangNeed {
  members: number;
  roles: {
    role: Role;
    least: number;
    most: number;
    /** Once memory has been raised: the spec of most of the role's pods, and of each that has more. */
    usual?: PodSpec;
    larger?: PodSpec[];
  }[];
}

/** What the reading of a Run's logs has found. */
export interface LogFindings {
  /** A sentence for each stalled subject, by its key. */
  stalled: ReadonlyMap<string, string>;
  last?: LastProgress;
  silent?: Obstacle;
  unknown?: Obstacle;
}

/** The members whose logs are to be read, and the spec with its namespace's defaults. */
export interface Watched {
  spec: RunSpec;
  members: Member[];
}

export interface World {
  now: number;
  /** The Run's own pods that are not settled, with the last copies of any that vanished. */
  pods: readonly Pod[];
  nodes: ReadonlyMap<string, Node>;
  /** The UIDs of those pods that no longer exist. */
  vanished?: ReadonlySet<string>;
  /** Pods whose creation is under way. */
  starting?: readonly Pick<Start, 'role' | 'index' | 'pack'>[];
  /** Attempts that cannot be made, since another pod has their name and is not worth waiting for. */
  takenNames?: readonly Start[];
  /** Why pods cannot be created. They are waited out, but for `InvalidTemplate` before the role's first pod. */
  refusals?: readonly (Wait & { role?: string; start?: Start })[];
  /** A prerequisite wants the pods gone. They stop at no cost, as for a suspension, with this as the reason. */
  withdrawal?: Withdrawal;
  /** The installed gang scheduler that would place this Run's gang. */
  gangScheduler?: GangScheduler;
  /** The healing annotations of the Run's namespace. */
  defaults?: Record<string, string>;
  quota?: Quota;
  /** Kueue has admitted the job as its template is, and there is no `quota` by which to ask for more. */
  admittedByKueue?: boolean;
  /** The cluster is GKE Autopilot. */
  autopilot?: boolean;
  /** The job that this Run was made for is gone, going, or has orphaned it. */
  ownerGone?: boolean;
  /** Why a pod cannot be stopped or released. */
  cleanupRefusal?: Obstacle;
  /** What the pods' logs show. */
  logs?: LogFindings;
  /** The Events about a pod. Asked only for those that are held from starting. */
  eventsOf?: (pod: Pod) => readonly Event[];
  /** All else that is known about a pod. Asked only for those that have ended. */
  evidenceOf?: (pod: Pod) => Omit<PodEvidence, 'pod' | 'run'>;
}

/** What a prerequisite adds to a role's pods. It overrules the template, but not Holdfast's own labels. */
export interface PodPatch extends Pick<Metadata, 'labels' | 'annotations'> {
  spec?: Partial<PodSpec>;
}

/** A pod to make. It has all that the ledger knows of its index, which is what makes a retry's pod differ. */
export interface Start extends Partial<Attempts> {
  role: Role;
  index: number;
  attempt: number;
  /** With `indexesPerPod`: all that it is to run, from `index` on. */
  pack?: number[];
  steering?: Steering;
  /** What it gets instead of its template's memory. */
  memory?: PodMemory;
  offSpot?: boolean;
  /** What it gets from Kueue's admission. */
  admission?: PodPatch;
  /** The healing settings that apply. */
  settings?: string[];
  /** The bad nodes that it may not use, and the suspect one that it is to try. */
  barred?: Node[];
  sentTo?: string;
  autopilot?: boolean;
  /** The Run's inputs, which a role that keeps them in ConfigMaps needs. */
  inputs?: InputLists;
  /** False leaves the template's `terminationMessagePolicy` as it is. */
  logFallback?: boolean;
}

/** What to do with a pod that exists, in the order of these fields. */
export interface Retirement {
  pod: Pod;
  /** Take it out of the Service, before any pod is started. */
  detach: boolean;
  /** Put its last lines on it, for its verdict. */
  stalled?: boolean;
  /** `force` only when its Node is gone, so that nothing can be running it. */
  stop?: 'graceful' | 'force';
  /** The ledger is done with it: remove the finalizer. */
  release: boolean;
}

/** They follow from one status, and may be carried out only once that status is saved. */
export interface Actions {
  starts: Start[];
  retirements: Retirement[];
  needsService: boolean;
  gang?: GangNeed;
  quota?: Standing;
  /** Delete the finished pods in this phase, or in any. */
  deletePods?: 'Succeeded' | 'All';
  deleteRun?: boolean;
}

/** A pod ending that a decision took into the ledger. */
export interface CountedEnding {
  evidence: PodEvidence;
  ending: Judgement;
  /** Absent for a success, a stop that the Run asked for, and a group's members, since the group is charged once. */
  chargedTo?: Budget;
}

export interface GroupCharge {
  attempt: number;
  pod?: string;
  cause?: Cause;
  budget?: Budget;
}

/** What the steps of one decision have found so far. */
export interface Count {
  tally: Tally;
  /** The members that have not ended. */
  live: Member[];
  endings: CountedEnding[];
  groupCharge?: GroupCharge;
  lost: Pod[];
  /** Why an index, or the whole Run, was given up on. */
  givenUp: GiveUp[];
  /** What holds up live members. */
  obstacles: Wait[];
  wakeAt: number;
}

export interface Decision {
  status: RunStatus | undefined;
  /** How soon the status should be saved: work waits on `urgent`, finalizers on `progress`. */
  change: 'none' | 'cosmetic' | 'progress' | 'urgent';
  actions: Actions;
  endings: CountedEnding[];
  /** An attempt of the group is over. This names the ending that was charged for it, if any was. */
  groupCharge?: GroupCharge;
  /** Pods that this decision takes as lost. Read them and their nodes afresh, and decide again, before saving. */
  lost: Pod[];
  /** A pod is of a later attempt than the ledger knows, so this copy of the Run may be stale. */
  outdated: boolean;
  watched?: Watched;
  /** Pods that this decision takes as stalled. Like the lost ones, they are read afresh first. */
  stalled?: Pod[];
  wakeAt?: number;
}
