/** Which of a Run's indexes have failed, and where the output of each is. Pure. */
import type { IncidentSpec } from '../../api/incident.ts';
import type { Pod } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import { cancelledIndexes } from '../../engine/run/cancel.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { progressOf } from '../../engine/run/progress.ts';
import { groupBy } from '../../util/grouping.ts';
import { isExcused, isFailure } from '../../verdict/excused.ts';
import { unpacked } from '../../verdict/packed-pod.ts';

export interface Failure {
  role: string;
  index: number;
  cancelled: boolean;
  /** The Run has not given up on it. */
  open: boolean;
  incident?: IncidentSpec;
  /** If it still exists. */
  pod?: Pod;
}

const attemptOf = (pod: Pod): number => podInfoOf(pod)?.attempt ?? 0;

/**
 * The indexes that were given up on, and those that have failed and not succeeded since, as in a Run that is still
 * retrying or that one failure ended. `incidents` are the Run's own.
 */
export function failuresOf(run: Run, incidents: IncidentSpec[], pods: Pod[]): Failure[] {
  // Times have whole seconds, and a pod's name ends with its attempt.
  const inOrder = incidents.toSorted(
    (a, b) =>
      (a.beganAt ?? '').localeCompare(b.beganAt ?? '') || a.pod.localeCompare(b.pod, 'en', { numeric: true }),
  );
  const endings = groupBy(inOrder, ({ member = '' }) => member);
  const byUid = new Map(pods.map((pod) => [pod.metadata.uid, pod]));
  const failedPods = pods
    .filter(({ status }) => status?.phase === 'Failed')
    .toSorted((a, b) => attemptOf(a) - attemptOf(b));
  const lastFailed = new Map(
    failedPods.map((pod) => {
      const { role, index } = podInfoOf(unpacked(pod)) ?? {};
      return [`${role}/${index}`, pod];
    }),
  );
  const progress = progressOf(run).roles;
  return run.spec.roles.flatMap((role, position) => {
    const { indexes = [], done, failed } = progress[position] ?? {};
    const cancelled = cancelledIndexes(run.spec, role);
    return [...indexes].flatMap((index): Failure[] => {
      if (done?.has(index)) return [];
      const member = `${role.name}/${index}`;
      const own = endings.get(member) ?? [];
      const open = !failed?.has(index);
      const incident = open
        ? own.findLast((one) => isFailure(one) && !one.collateralOf && !isExcused(one, run.status))
        : own.at(-1);
      const last = lastFailed.get(member);
      // Incidents expire, and a user may not be allowed to read them.
      if (open && !incident && !(last && own.length === 0)) return [];
      const pod = incident ? byUid.get(incident.uid ?? '') : last;
      return [{ role: role.name, index, cancelled: !open && cancelled.has(index), open, incident, pod }];
    });
  });
}
