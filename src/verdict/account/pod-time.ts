/** What one pod's time was worth. The status, the verdicts, the metrics and the daily totals all take it from here. */
import { type ContainerStatus, containerStatuses } from '../../api/kubernetes.ts';
import { CAUSE_CATEGORIES } from '../../api/causes.ts';
import { parseTime } from '../../util/time.ts';
import type { Checkpoint, Ending, PodEvidence } from '../evidence.ts';
import { unpacked } from '../packed-pod.ts';
import { earlierExits, isMadeUp, mainStatuses, readExits } from '../rules/exits.ts';
import { earliest, SECOND } from '../timing.ts';

export interface PodTime {
  from: number;
  until: number;
  usefulSeconds: number;
  /** What must be done again. */
  lostSeconds: number;
}

const startOf = (state: ContainerStatus['state']): number | undefined =>
  parseTime((state?.running ?? state?.terminated)?.startedAt);

/** When the pod's work last began: with its first container, or with the latest restart in place. */
export function workingSince(evidence: PodEvidence): number | undefined {
  const latest = ({ state, lastState }: ContainerStatus): number | undefined =>
    startOf(state) ?? startOf(lastState);
  const wasRestarted = ({ restartCount }: ContainerStatus): boolean => restartCount > 0;
  const all = containerStatuses(evidence.pod);
  const mains = all.some(wasRestarted) ? mainStatuses(evidence) : [];
  if (mains.length > 0 && mains.every(wasRestarted)) return earliest(...mains.map(latest));
  return earliest(...all.map(latest));
}

/** Its main containers have exited, though they may be restarted in place. */
export function hasStopped(evidence: PodEvidence): boolean {
  const mains = mainStatuses(evidence);
  return (
    mains.length > 0 &&
    mains.every(({ state, lastState }) => (state?.waiting ? lastState : state)?.terminated)
  );
}

/** Whether the loss is known, and no mere upper bound. */
export const isExact = (checkpoint: Checkpoint | undefined): boolean =>
  checkpoint !== undefined && !checkpoint.mayBeLater;

/** Undefined unless a kubelet saw the pod's work end. */
export function exitTime(evidence: PodEvidence): number | undefined {
  if (mainStatuses(evidence).some(({ state }) => state?.running)) return undefined;
  const { all } = readExits(evidence);
  // A container that waits to be restarted has its exit in its last state.
  const exits = all.length > 0 ? all : earlierExits(evidence).slice(0, 1);
  return exits.findLast((exit) => !isMadeUp(exit))?.at;
}

/** Kubelets give whole seconds, cut short. A checkpoint's time is cut likewise, or every loss would come out too small. */
export function unsavedSeconds(from: number, until: number, savedAt = -Infinity): number {
  return Math.max(0, Math.floor(until / SECOND) - Math.floor(Math.max(from, savedAt) / SECOND));
}

/**
 * Undefined if the pod never ran, or nothing says when it ended. Where no kubelet saw the end, that is when the
 * ending began, or else `now`.
 */
export function podTime(
  evidence: PodEvidence,
  ending: Pick<Ending, 'cause' | 'beganAt'>,
  now?: number,
): PodTime | undefined {
  const [restart] = evidence.run?.givenUp === 'Restarted' ? earlierExits(evidence) : [];
  const from = restart ? restart.startedAt : workingSince(evidence);
  const end = restart ? restart.at : (exitTime(evidence) ?? ending.beganAt ?? now);
  if (from === undefined || end === undefined) return undefined;
  const until = Math.max(from, end);
  const isKept = CAUSE_CATEGORIES[ending.cause] === 'None';
  // A packed pod keeps the indexes that it finished.
  const indexBegan = restart ? from : (workingSince({ ...evidence, pod: unpacked(evidence.pod) }) ?? from);
  const lostSeconds = isKept ? 0 : unsavedSeconds(indexBegan, until, evidence.checkpoint?.at);
  return { from, until, usefulSeconds: unsavedSeconds(from, until) - lostSeconds, lostSeconds };
}
