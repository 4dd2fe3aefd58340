/** What the classifier is given, and what it answers. */
import type { Cause } from '../api/causes.ts';
import type { Event, KubeObject, Node, Pod } from '../api/kubernetes.ts';
import type { Actor, Caller } from './actors.ts';
import type { Clue, Fact } from './clues.ts';

/** What earlier copies of a pod showed and its last copy may not. Built up by `updateWatchHistory`. */
export interface WatchHistory {
  /** Containers that were seen ended while the pod was not being deleted. */
  endedUnasked?: readonly ObservedEnd[];
  /** When its deletion was asked for, from the first `deletionTimestamp` seen. */
  deletionRequestedAt?: number;
}

export interface ObservedEnd {
  container: string;
  /** Tells this end from that of a later start in place. */
  restartCount: number;
  /** Another container was still running, so the kubelet was not stopping the pod either. */
  besideOthers: boolean;
}

/** What the engine knows about one of a Run's own pods. */
export interface RunContext {
  /** The pod has ended when these have. The others are sidecars, and how they exit does not matter. */
  mainContainers: readonly string[];
  acceptExitZeroOnStop: boolean;
  /** The Run asked the pod to stop, at a time when it knew of nobody else who had. */
  stoppedFor?:
    | 'Suspension'
    | 'GroupRestart'
    | 'Resize'
    | 'GangIncomplete'
    | 'PendingLimit'
    | 'MoreMemory'
    | 'NoRoom'
    | 'BadNode'
    | 'NodeFault'
    | 'IndexCancelled'
    | 'RunCancelled'
    | 'RunFailed'
    | 'RunDeadline';
  /** With a suspension: Kueue's words for its eviction, or what the Run left the queue to ask for. */
  kueue?: { evicted: string } | { asksFor: string };
  /** With a cancellation: the user that the Run has on record for it. */
  cancelledBy?: string;
  /** The Run asked the pod to stop because it showed no progress. */
  stalled?: boolean;
  /**
   * The engine has stopped waiting for a pod that never reported an end, so the answer is not `NotEnded`.
   * `NodeLost`: its node is gone, out of service or long unreachable. `Removed`: it was force-deleted,
   * deleted before it had a node, or vanished. `CannotStart`: an image or configuration error holds it.
   * `Restarted`: a container ended and was restarted in place; judge that ending, from `lastState`.
   */
  givenUp?: 'NodeLost' | 'Removed' | 'CannotStart' | 'Restarted';
  /** With `Restarted`: judge an earlier restart, whose record a later one has overwritten. */
  overwritten?: boolean;
}

/** A call to the API server that can end a pod, from the witness or an audit log. */
export interface ApiRequest extends Caller {
  /** Absent only for a saved admission request, which carries no time. */
  at?: number;
  /**
   * `update` is a write whose content was not logged: it may have been a suspension or a taint.
   * `deactivate` is a write to a job's Kueue Workload, and the request names the job.
   */
  action: 'evict' | 'delete' | 'suspend' | 'deactivate' | 'taint' | 'update';
  /** As in URLs: `pods`, `jobs`, `nodes`, `namespaces`. */
  resource: string;
  namespace?: string;
  /** Absent when a whole collection was deleted. */
  name?: string;
  uid?: string;
  /** A webhook sees only attempts. An audit log also has the answer. */
  outcome: 'attempted' | 'succeeded' | 'refused';
  /** The keys of the NoExecute taints that it set. */
  taints?: readonly string[];
}

/** A job of any kind. Verdicts read only the fields that the kinds have in common. */
export interface Workload extends KubeObject {
  spec?: Record<string, unknown>;
  status?: Record<string, unknown>;
}

export interface Owner {
  kind: string;
  name: string;
  uid?: string;
  /** The last copy seen, if any was. */
  object?: Workload;
  /** It is gone; `at` is when that was seen, if it was. */
  gone?: { at?: number };
  /** When it was seen to become suspended, since its last copy may have been resumed. */
  suspendedAt?: readonly number[];
}

/** A time during which a node was not Ready. */
export interface Outage {
  from: number;
  until?: number;
}

/** The last checkpoint that a log has shown, if it has shown any. */
export interface Checkpoint {
  /** By the node's clock, like its containers' times. */
  at?: number;
  /** Some later lines could not be read. */
  mayBeLater?: boolean;
}

export interface PodEvidence {
  /** The last copy seen. */
  pod: Pod;
  watchHistory?: WatchHistory;
  /** The pod's node, or the last copy seen of one that is gone. */
  node?: Node;
  /** The Node object is gone; `at` is when that was seen, if it was. */
  nodeGone?: { at?: number };
  /** Events about the pod, its node and its owners. Others are ignored. */
  events?: readonly Event[];
  run?: RunContext;
  /** The Pod object is gone; `at` is when that was seen, if it was. */
  podGone?: { at?: number };
  /** No copy was ever seen: `pod` holds only the names that Events, logs and requests gave. */
  podUnseen?: boolean;
  /** Past outages, which the node's last copy no longer shows. */
  nodeOutages?: readonly Outage[];
  /** The pod's controller, then that one's, and so on. By default, the pod's own reference. */
  owners?: readonly Owner[];
  /** Requests about the pod, its node, its owners and its namespace. Others are ignored. */
  requests?: readonly ApiRequest[];
  /** What other programs' logs say about the same objects. Others are ignored. */
  logs?: readonly Clue[];
  /** Present if its log, or its group's, has been read for checkpoints. */
  checkpoint?: Checkpoint;
  /** The PodDisruptionBudgets that select the pod, by name. */
  disruptionBudgets?: readonly string[];
}

export interface Ending {
  cause: Cause;
  /** One sentence, without the pod's name. It may quote the pod's own words, so it can be long. */
  summary: string;
  /** When the ending began: the request to stop, the node's silence, or the exit itself. */
  beganAt?: number;
}

export type Confidence = 'Certain' | 'Likely' | 'Unknown';

export interface Alternative {
  cause: Cause;
  reason: string;
}

/** An ending, with the evidence for it. */
export interface Judgement extends Ending {
  confidence: Confidence;
  /** Whoever started the chain. */
  actor?: Actor;
  facts: Fact[];
  /** What else fits the evidence, likeliest first. */
  alternatives?: Alternative[];
  /** What to do, where the finding knows better than the cause alone would. */
  remedy?: string;
}

/** An error in its image, its configuration or its node that keeps a pod from starting. */
export interface StartProblem {
  cause: 'ImageUnavailable' | 'BadConfig' | 'BadCommand' | 'NodeFault';
  /** Neither waiting nor a retry can fix it, as with an invalid image name. */
  permanent: boolean;
  /** Waiting on this node is of no use, and another node may do. */
  needsAnotherNode?: boolean;
  /** The message fits other causes too. */
  doubtful?: boolean;
  message: string;
  remedy?: string;
}
