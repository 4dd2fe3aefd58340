/** Karpenter's removals that no annotation or budget prevents: what began one, and when it runs out. */
import type { Cause } from '../../api/causes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { actorOf } from '../actors.ts';
import type { Clue } from '../clues.ts';
import { couldLeadTo, MINUTE, SECOND } from '../timing.ts';
import type { Deletion } from './deletion.ts';
import { gracePeriod } from './kubelet-stop.ts';
import { cluesOf, type RelevantEvidence, requestsTo } from './relevant-evidence.ts';

export type Trigger = 'Expiry' | 'Drift' | 'Consolidation' | 'Interruption' | 'Maintenance' | 'Repair';

export interface ForcedRemoval {
  /** Karpenter logs an expiry only at the debug level, so this is often unknown. */
  trigger?: Trigger;
  /** The node has a `terminationGracePeriod`, or is being repaired, which leaves no time at all. */
  hasDeadline: boolean;
  deadline?: number;
  /** Karpenter deleted the pod outright, which it does only for a deadline. */
  deletedPod: boolean;
  clues: Clue[];
}

const TRIGGERS: readonly (readonly [RegExp, Trigger])[] = [
  [/^expir(y|ed)$/i, 'Expiry'],
  [/drift/i, 'Drift'],
  [/^(empt|underutili|consolidat)/i, 'Consolidation'],
  [/^interruption$/, 'Interruption'],
  [/^maintenance$/, 'Maintenance'],
  [/^node repair$/, 'Repair'],
];

const TRIGGER_CAUSES: Record<Trigger, Cause> = {
  Expiry: 'ScaleDown',
  Drift: 'ScaleDown',
  Consolidation: 'ScaleDown',
  Interruption: 'NodeShutdown',
  Maintenance: 'NodeShutdown',
  Repair: 'NodeFault',
};

/** Each completes "node n1 …". */
export const TRIGGER_WORDS: Record<Trigger, string> = {
  Expiry: 'had expired (expireAfter)',
  Drift: 'had drifted from its NodePool',
  Consolidation: 'was being consolidated',
  Interruption: 'was about to be stopped by the cloud',
  Maintenance: 'was due for maintenance by the cloud',
  Repair: 'was unhealthy (node repair)',
};

/** Karpenter rounds down, and looks about once a second. */
const ROUNDING_SECONDS = 2;

export const causeOf = (trigger: Trigger | undefined): Cause =>
  trigger ? TRIGGER_CAUSES[trigger] : 'ScaleDown';

/** The last reason given. The Event of an interruption does not say of which kind, so the log's word stands. */
export function triggerIn(clues: readonly Clue[]): Trigger | undefined {
  const all = clues.flatMap(({ reason = '' }) => TRIGGERS.find(([words]) => words.test(reason))?.[1] ?? []);
  const specific = all.findLast((trigger) => trigger === 'Maintenance' || trigger === 'Repair');
  return all.at(-1) === 'Interruption' ? (specific ?? 'Interruption') : all.at(-1);
}

/** The removal of the pod's node that was under way at that time, unless protecting the pod would have prevented it. */
export function forcedRemoval(evidence: RelevantEvidence, at: number | undefined): ForcedRemoval | undefined {
  const clues = cluesOf(evidence, 'nodeRemovalBegan', 'scaleDown').filter(
    (clue) => clue.by === 'Karpenter' && couldLeadTo(clue.at, at, Infinity),
  );
  const trigger = triggerIn(clues);
  const deadline = clues.findLast((clue) => clue.deadline)?.deadline;
  const deletedPod =
    clues.some((clue) => clue.kind === 'scaleDown' && (clue.deadline ?? clue.grace)) ||
    requestsTo(evidence, 'delete', 'pods').some(
      (request) => actorOf(request).kind === 'Karpenter' && couldLeadTo(request.at, at, MINUTE),
    );
  const gaveWay = evidence.pod.metadata.annotations?.[ANNOTATIONS.gaveWay] === 'TerminationDeadline';
  const hasDeadline = deletedPod || gaveWay || deadline !== undefined || trigger === 'Repair';
  const isForced =
    trigger === 'Consolidation'
      ? deletedPod || gaveWay
      : hasDeadline ||
        (trigger ? trigger !== 'Drift' : clues.some(({ reason }) => reason === 'Forceful Termination'));
  return isForced ? { trigger, hasDeadline, deadline, deletedPod, clues } : undefined;
}

/** A sentence on a grace period that was shorter than the pod had asked for, if it was. */
export function cutGrace(
  evidence: RelevantEvidence,
  deletion: Deletion | undefined,
  deadline: number | undefined,
): string | undefined {
  const { pod } = evidence;
  const announced = cluesOf(evidence, 'scaleDown').findLast(({ grace }) => grace)?.grace;
  const wanted = announced?.wanted ?? gracePeriod(pod) / SECOND;
  const left =
    deadline && deletion?.requestedAt && Math.max(1, Math.round((deadline - deletion.requestedAt) / SECOND));
  // The kubelet's closing delete sets the pod's own record to 0.
  const granted =
    announced?.granted ?? Math.min(pod.metadata.deletionGracePeriodSeconds || wanted, left || wanted);
  return granted < wanted - ROUNDING_SECONDS
    ? `Its grace period was cut from ${wanted} s to ${granted} s.`
    : undefined;
}
