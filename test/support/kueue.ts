/** For tests that play Kueue: the statuses that it writes on a Workload, and its examples. */
import { readdirSync, readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { formatTime } from '../../src/util/time.ts';
import { upstream } from './needs.ts';

export const QUEUED = { 'kueue.x-k8s.io/queue-name': 'team' };

type Conditions = Record<string, [holds: boolean, reason: string, message?: string]>;

export function withConditions({ status }, changes: Conditions, now = Date.now()) {
  const changed = Object.entries(changes).map(([type, [holds, reason, message = reason]]) => ({
    type,
    status: holds ? 'True' : 'False',
    reason,
    message,
    lastTransitionTime: formatTime(now),
  }));
  const kept = (status?.conditions ?? []).filter(({ type }) => !(type in changes));
  return { ...status, conditions: [...kept, ...changed] };
}

export const pending = (workload, message: string, now?: number) =>
  withConditions(workload, { QuotaReserved: [false, 'Pending', message] }, now);

/** `assignment` is added to that of each pod set. */
export const reserved = (workload, assignment = {}) => ({
  ...withConditions(workload, { QuotaReserved: [true, 'QuotaReserved'], Evicted: [false, 'QuotaReserved'] }),
  admission: {
    clusterQueue: 'all',
    podSetAssignments: workload.spec.podSets.map(({ name, count }) => ({ name, count, ...assignment })),
  },
});

export const admitted = (workload, assignment = {}) =>
  withConditions({ status: reserved(workload, assignment) }, { Admitted: [true, 'Admitted'] });

export const evicted = (workload, reason = 'Preempted', message = 'Preempted to accommodate a workload') =>
  withConditions(workload, { Evicted: [true, reason, message] });

/** What Kueue does for a job of a kind that it knows, once that has no pods. */
export const released = (workload) => ({
  ...withConditions(workload, { QuotaReserved: [false, 'Pending'], Admitted: [false, 'NoReservation'] }),
  admission: null,
});

export const conditionOf = (workload, type: string) => {
  const found = workload?.status?.conditions?.find((one) => one.type === type);
  return found && `${found.status} ${found.reason}`;
};

export const exampleJobs = () =>
  ['examples', 'more-examples']
    .flatMap((folder) =>
      readdirSync(upstream(folder, 'kueue'), { recursive: true, encoding: 'utf8' })
        .filter((name) => name.endsWith('.yaml'))
        .flatMap((name) => parseAllDocuments(readFileSync(upstream(folder, 'kueue', name), 'utf8'))),
    )
    .map((document) => document.toJS())
    .filter((object) => /Job/.test(object?.kind));
