/** The next write to a Workload. Each is conditional on the copy that it was decided from. */
import { isDeepStrictEqual } from 'node:util';
import { putCondition } from '../../../api/conditions.ts';
import { type Metadata, trueCondition } from '../../../api/kubernetes.ts';
import { isAdmitted, KUEUE, kueueMarks, type Workload, type WorkloadCondition } from '../../../api/kueue.ts';
import { GROUP } from '../../../api/names.ts';
import { parseQuantity } from '../../../api/quantity.ts';
import { hasEnded, type Run } from '../../../api/run.ts';
import { digest } from '../../../util/digest.ts';
import { formatTime, parseTime } from '../../../util/time.ts';
import { ownedBy } from '../objects.ts';
import { avoidsSpot } from '../off-spot.ts';
import { formatMemory } from '../pod-memory.ts';
import type { Obstacle, Standing } from '../world.ts';
import {
  avoidingSpot,
  countOf,
  memoryCharged,
  memoryNeeded,
  podSetFor,
  podSetOf,
  templatesDigest,
} from './pod-sets.ts';
import { RESIZING, TEMPLATES } from './standing.ts';

export type WorkloadWrite =
  | { type: 'create' | 'delete' | 'dropFinalizer' }
  /** Merge patches of the status. No pod waits on a report. */
  | { type: 'status' | 'report'; status: object }
  /** A JSON patch. */
  | { type: 'edit'; operations: object[] };

/** On a Run's Workload: the bytes that it asked for each role's pods, since a webhook may change its pod sets. */
const MEMORY = `${GROUP}/memory`;

/** After these Kueue expects the Workload back in the queue at once. After the others it says when. */
const REQUEUED_AT_ONCE = ['Preempted', 'NodeFailures'];

/** In Kueue's own form, by which verdicts tie its Events to the Run. */
export const workloadName = ({ metadata: { name, uid } }: Run): string => `run-${name}-${digest(5, uid)}`;

/** Without its priority, which has to be looked up. */
export function buildWorkload(
  run: Run,
  { quota, needs }: Standing,
  autopilot?: boolean,
): { metadata: Metadata; spec: object } {
  const own = ownedBy(run, workloadName(run));
  const { labels, annotations } = run.metadata;
  const seconds = labels?.[KUEUE.maxSeconds];
  const parameters = Object.entries(kueueMarks(annotations)).filter(([key]) => key.startsWith('provreq.'));
  return {
    metadata: {
      ...own,
      labels: { ...own.labels, ...settingsOf(run.metadata), [KUEUE.jobUid]: run.metadata.uid },
      annotations: {
        ...Object.fromEntries(parameters),
        [TEMPLATES]: templatesDigest(run.spec),
        [MEMORY]: needs.map((need) => memoryNeeded(need.role, need)).join(),
      },
      finalizers: [KUEUE.finalizer],
    },
    spec: {
      queueName: quota.queue,
      podSets: needs.map((need) => podSetFor(need, autopilot)),
      maximumExecutionTimeSeconds: seconds && (Number(seconds) || seconds),
    },
  };
}

/** The Workload keeps a copy of these labels, which shows when they have changed. */
function settingsOf({ labels = {} }: Metadata): Record<string, string> {
  const keys: string[] = [KUEUE.priorityClass, KUEUE.maxSeconds];
  return Object.fromEntries(Object.entries(labels).filter(([key]) => keys.includes(key)));
}

type Change = [type: string, holds: boolean, why: Obstacle];

function conditionsAfter({ status }: Workload, changes: Change[], now: number): WorkloadCondition[] {
  let conditions = status?.conditions ?? [];
  for (const [type, holds, { reason, message }] of changes) {
    const old = conditions.find((one) => one.type === type);
    const value = holds ? 'True' : 'False';
    const lastTransitionTime = old?.status === value ? old.lastTransitionTime : formatTime(now);
    const next = { ...old, type, status: value, reason, message, lastTransitionTime };
    conditions = putCondition(conditions, next);
  }
  return conditions;
}

function podsReady({ status }: Workload, ready: boolean): Change {
  const old = status?.conditions?.find(({ type }) => type === 'PodsReady')?.reason ?? 'WaitForStart';
  const whenReady = old.includes('Recover') ? 'Recovered' : 'Started';
  const untilReady = old === 'WaitForStart' ? old : 'WaitForRecovery';
  const reason = ready ? whenReady : untilReady;
  const message = ready ? 'Its pods are ready.' : 'Not all of its pods are ready.';
  return ['PodsReady', ready, { reason, message }];
}

function report(workload: Workload, { needs }: Standing, now: number): WorkloadWrite | undefined {
  const { conditions: before = [], reclaimablePods: returned = [] } = workload.status ?? {};
  const reclaimablePods = needs.flatMap(({ role, count, busy }) => {
    const podSet = podSetOf(workload, role);
    const kept = podSet ? Math.min(countOf(workload, podSet), Math.max(count, busy)) : 0;
    return podSet && kept < podSet.count ? { name: podSet.name, count: podSet.count - kept } : [];
  });
  const ready = needs.every((need) => need.ready);
  const conditions = conditionsAfter(workload, isAdmitted(workload) ? [podsReady(workload, ready)] : [], now);
  if (isDeepStrictEqual([conditions, reclaimablePods], [before, returned])) return undefined;
  return { type: 'report', status: { conditions, reclaimablePods } };
}

/** Kueue marks a Workload as evicted, and leaves it to the owner to give the quota back. */
function release(workload: Workload, evicted: WorkloadCondition, now: number): WorkloadWrite {
  const { message } = evicted;
  const changes: Change[] = [
    ['QuotaReserved', false, { reason: 'Pending', message }],
    ['Admitted', false, { reason: 'NoReservation', message: 'It has no quota.' }],
    ['Requeued', REQUEUED_AT_ONCE.includes(evicted.reason), evicted],
    ['PodsReady', false, { reason: 'WaitForStart', message: 'It has no pods.' }],
  ];
  const { accumulatedPastExecutionTimeSeconds: earlier = 0 } = workload.status ?? {};
  const since = parseTime(trueCondition(workload.status, 'Admitted')?.lastTransitionTime) ?? now;
  const status = {
    admission: null,
    conditions: conditionsAfter(workload, changes, now),
    accumulatedPastExecutionTimeSeconds: earlier + Math.max(0, Math.floor((now - since) / 1000)),
  };
  return { type: 'status', status };
}

function finish(run: Run, workload: Workload, now: number): WorkloadWrite | undefined {
  if (trueCondition(workload.status, 'Finished') ?? workload.metadata.deletionTimestamp)
    return workload.metadata.finalizers?.includes(KUEUE.finalizer) ? { type: 'dropFinalizer' } : undefined;
  const { phase: reason = '', message = '' } = run.status ?? {};
  const conditions = conditionsAfter(workload, [['Finished', true, { reason, message }]], now);
  return { type: 'status', status: { conditions } };
}

/** The user has lowered the most memory that a pod may get, which may be what lets it in. */
function asksTooMuch({ metadata }: Workload, { needs }: Standing): boolean {
  const asked = metadata.annotations?.[MEMORY]?.split(',') ?? [];
  return needs.some((need, i) => need.count > 0 && Number(asked[i]) > memoryNeeded(need.role, need));
}

/** For the Run's own Workload. There is no `standing` once the Run has ended, or if it names no queue. */
export function ownWrite(
  run: Run,
  workload: Workload | undefined,
  standing: Standing | undefined,
  now: number,
): WorkloadWrite | undefined {
  if (hasEnded(run)) return workload && finish(run, workload, now);
  const isWanted = standing !== undefined && !standing.halted && !run.spec.suspend;
  const isStopping = standing !== undefined && !standing.idle && (standing.stopsPods || !isWanted);
  if (!workload) return isWanted && !isStopping ? { type: 'create' } : undefined;
  if (isStopping) return undefined;

  const { metadata, spec, status } = workload;
  const [reserved, evicted] = [trueCondition(status, 'QuotaReserved'), trueCondition(status, 'Evicted')];
  if (metadata.deletionTimestamp) return finish(run, workload, now);
  if (reserved && evicted) return release(workload, evicted, now);
  // A new Workload would be active, and so undo what an administrator or a time limit has decided.
  if (spec.active === false) return undefined;
  if (!isWanted || trueCondition(status, 'Finished')) return { type: 'delete' };
  // Pod sets cannot change while quota is reserved, so another Workload takes its place.
  const isOutdated = reserved
    ? standing.lacks && standing.stopsPods
    : (standing.lacks ??
      (asksTooMuch(workload, standing) ||
        !isDeepStrictEqual(settingsOf(metadata), settingsOf(run.metadata))));
  return isOutdated ? { type: 'delete' } : report(workload, standing, now);
}

/**
 * For an adopted job's Workload. Kueue would undo a change to its containers, which must equal the job's, but it
 * also counts a pod's overhead and heeds its affinity. Those can change only while the Workload holds no quota, so
 * it is deactivated first, on which Kueue suspends the job and takes the quota back.
 */
export function jobWrite(
  workload: Workload,
  standing: Standing,
  autopilot?: boolean,
): WorkloadWrite | undefined {
  const { metadata, spec, status } = workload;
  const set = (path: string, value: unknown): object => ({ op: 'add', path, value });
  const activate = (active: boolean): object[] => [
    set('/spec/active', active),
    set('/metadata/annotations', { ...metadata.annotations, [RESIZING]: active ? undefined : 'true' }),
  ];
  if (trueCondition(status, 'QuotaReserved')) {
    const isDue = standing.lacks && standing.idle && spec.active !== false;
    return isDue ? { type: 'edit', operations: activate(false) } : undefined;
  }
  const isResizing = metadata.annotations?.[RESIZING] !== undefined;
  const operations = standing.needs.flatMap((need) => {
    const podSet = podSetOf(workload, need.role);
    if (!podSet) return [];
    const [own, asked] = [need.role.template.spec, podSet.template.spec];
    const path = `/spec/podSets/${spec.podSets.indexOf(podSet)}/template/spec`;
    const raise = memoryNeeded(need.role, need) - memoryCharged(own);
    const bytes = Math.ceil(parseQuantity(own.overhead?.['memory'] ?? 0) + raise);
    const { affinity = {} } = need.offSpot ? avoidingSpot(own, autopilot) : own;
    return [
      ...(bytes === Math.ceil(parseQuantity(asked.overhead?.['memory'] ?? 0))
        ? []
        : [set(`${path}/overhead`, { ...asked.overhead, memory: formatMemory(bytes) })]),
      ...(avoidsSpot(asked) === (need.offSpot || avoidsSpot(own)) ? [] : [set(`${path}/affinity`, affinity)]),
    ];
  });
  if (isResizing) operations.push(...activate(true));
  return operations.length > 0 ? { type: 'edit', operations } : undefined;
}
