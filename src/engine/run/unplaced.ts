/** Pods that healing has changed, and that no node has taken. */
import { ANNOTATIONS } from '../../api/names.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import type { Ledger } from './ledger.ts';
import { givenAnnotation, memoryFor } from './memory-sizes.ts';
import type { Member, Obstacle, World } from './world.ts';

/** Long enough for an autoscaler to bring a node. */
const PATIENCE_SECONDS = 600;
const WAITS_FOR_ROOM = [
  'Unschedulable',
  'Scheduling',
  'GangForming',
  'GangIncomplete',
  'Queued',
  'QuotaExceeded',
  'AdmissionRefused',
  'InvalidTemplate',
];

export function unplaced(live: Member[]): Member[] {
  return live.filter(({ info, entry, index }) => !info.node && !info.deleting && !entry.stopping.has(index));
}

/** How long such a pod may wait. The Run's own limits cap it, since they would only replace the pod with one like it. */
export function patienceOf({ deadlines, retries: { rules = [] } }: RunSpec): number {
  const limits = rules.map(({ pendingSeconds }) => pendingSeconds ?? Infinity);
  return Math.min(PATIENCE_SECONDS, deadlines.startSeconds, ...limits) * 1000;
}

export function givesUpWaitingAt(spec: RunSpec, { pod }: Member): number {
  return (parseTime(pod.metadata.creationTimestamp) ?? Infinity) + patienceOf(spec);
}

export function stopUnplaced(ledger: Ledger, { entry, index }: Member): void {
  entry.stopping.add(index);
  ledger.stopReason = 'NoRoom';
}

export const isOffSpot = ({ pod }: Member): boolean =>
  pod.metadata.annotations?.[ANNOTATIONS.offSpot] !== undefined;

/** If a waiting pod has more memory or keeps off spot, which its template does not show, the message says so. */
export function withHealingDetail(
  waiting: Obstacle | undefined,
  spec: RunSpec,
  ledger: Ledger,
  live: Member[],
  world: World,
): Obstacle | undefined {
  if (!waiting || !WAITS_FOR_ROOM.includes(waiting.reason)) return waiting;
  const members = unplaced(live);
  const refused = world.refusals?.flatMap(({ start }) => start ?? []) ?? [];
  // A gang may wait with no pods at all.
  const ofGang =
    live.length === 0
      ? (ledger.memory ?? []).map(({ role, indexes }) =>
          memoryFor(spec, ledger, role, Number(Object.keys(indexes)[0] ?? -1)),
        )
      : [];
  const raised = [
    ...members.map(({ pod }) => pod.metadata.annotations?.[ANNOTATIONS.raisedMemory]),
    ...[...refused.map(({ memory }) => memory), ...ofGang].map((memory) => memory && givenAnnotation(memory)),
  ].find(Boolean);
  const moved = members.find(isOffSpot);
  const details = [
    raised &&
      `Holdfast has raised the memory (${raised}); a lower retries.memory.max or holdfast.dev/max-memory undoes that.`,
    moved &&
      `Holdfast keeps pod ${moved.pod.metadata.name} off spot nodes until ${formatTime(givesUpWaitingAt(spec, moved))}.`,
  ].filter(Boolean);
  return { ...waiting, message: [waiting.message, ...details].join(' ') };
}
