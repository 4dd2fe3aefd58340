/** Where a Run would not do what JobSet's controller does. Any of these keeps the label from handing the JobSet over. */
import type { FieldPath, Problem } from '../../api/problems.ts';
import { allContainers } from '../pod-template.ts';
import { forgivenBy, mayRestart, responseToDeadline, separateTasks } from './failures.ts';
import { EXCLUSIVE, exclusiveTopology, type JobSet } from './pods.ts';
import { type Entry, isTarget } from './schema.ts';

type Difference = [applies: unknown, path: FieldPath, message: string];

const not = (why: string): string => `is not honoured: ${why}`;

/** The limit of the whole Run, if that is what the Jobs' deadlines come to. */
export function sharedDeadline({ spec, entries }: JobSet): number | undefined {
  const seconds = entries[0]?.job.activeDeadlineSeconds;
  const startTogether = entries.length === 1 || spec.startupPolicy?.startupPolicyOrder !== 'InOrder';
  const isShared = (entry: Entry): boolean =>
    entry.job.activeDeadlineSeconds === seconds &&
    !entry.dependsOn?.length &&
    (!mayRestart(spec) || responseToDeadline(spec, entry).action === 'FailJobSet');
  return startTogether && entries.every(isShared) ? seconds : undefined;
}

/** Whether the success of one of the entry's Jobs is the JobSet's. */
export function decidesAlone({ spec: { successPolicy }, entries }: JobSet, entry: Entry): boolean {
  const targets = entries.filter((one) => isTarget(one, successPolicy?.targetReplicatedJobs));
  const isOnlyJob = targets.length === 1 && entry.replicas === 1;
  return targets.includes(entry) && (successPolicy?.operator === 'Any' || isOnlyJob);
}

function ofRestarts(set: JobSet, entry: Entry, isGroup: boolean): Difference[] {
  const { job, jobPath, size, replicas } = entry;
  const pods = set.entries.reduce((sum, one) => sum + one.replicas * one.size, 0);
  // Nothing else runs yet, so to restart the set is to retry its pod.
  const runsFirst =
    replicas * size === 1 &&
    !entry.dependsOn?.length &&
    set.entries.some((one) =>
      one.dependsOn?.some((on) => on.name === entry.name && on.status === 'Complete'),
    );
  const restartsOthers = isGroup && pods > 1 && !runsFirst;
  const limit = job.backoffLimitPerIndex === undefined ? 'backoffLimit' : 'backoffLimitPerIndex';
  return [
    [
      restartsOthers && job[limit] !== undefined && forgivenBy(entry) > 0,
      [...jobPath, limit],
      not('a pod is not retried alone. Each failure that it forgives restarts the whole set'),
    ],
    [
      restartsOthers && job.podFailurePolicy?.rules.some(({ action }) => action === 'Ignore'),
      [...jobPath, 'podFailurePolicy'],
      not('an ending that it ignores costs nothing, but restarts the whole set'),
    ],
    [
      !isGroup && mayRestart(set.spec) && separateTasks(entry),
      ['spec', 'failurePolicy'],
      not(`the pods of ${entry.name} are separate tasks, so a restart retries only the pod that failed`),
    ],
    [
      !isGroup &&
        set.entries.some(separateTasks) &&
        !separateTasks(entry) &&
        forgivenBy(entry) === 0 &&
        replicas * size > 1,
      [...jobPath, limit],
      not(
        "another Job's pods are separate tasks, so a disrupted pod is replaced alone, and its peers may hang",
      ),
    ],
  ];
}

function ofEntry(set: JobSet, entry: Entry): Difference[] {
  const { job, jobPath, path, size, atOnce, replicas } = entry;
  const annotated = entry.metadata.annotations?.[EXCLUSIVE] ? [...path, 'template'] : [];
  const usesTpus = allContainers(job.template).some(({ resources }) =>
    Object.hasOwn({ ...resources?.limits, ...resources?.requests }, 'google.com/tpu'),
  );
  return [
    [
      exclusiveTopology(set, entry),
      [...annotated, 'metadata', 'annotations', EXCLUSIVE],
      "is kept by pod affinity instead of JobSet's webhook. That needs Kubernetes 1.31, schedules more slowly, and never preempts another Job for its domain",
    ],
    [
      usesTpus && size > 1,
      [...jobPath, 'template'],
      "asks for TPUs on several hosts. GKE may give TPU_WORKER_ID and TPU_WORKER_HOSTNAMES only to a Job's pods, and Holdfast makes no Jobs",
    ],
    [
      atOnce < size && replicas > 1,
      [...jobPath, 'parallelism'],
      not('it limits the pods of all replicas together, so one Job may run more than its share'),
    ],
    [
      job.completions === undefined && size > 1,
      [...jobPath, 'completions'],
      'is not set, which makes a work queue. Here every one of its pods must succeed',
    ],
    [
      job.successPolicy && !decidesAlone(set, entry),
      [...jobPath, 'successPolicy'],
      not("every pod must succeed, unless one Job's success is the JobSet's"),
    ],
    [
      job.activeDeadlineSeconds !== undefined && sharedDeadline(set) === undefined,
      [...jobPath, 'activeDeadlineSeconds'],
      "is counted from each pod's start, not from its Job's",
    ],
    [job.managedBy, [...jobPath, 'managedBy'], not('Holdfast makes the pods itself, and no Jobs')],
    [job.scheduling, [...jobPath, 'scheduling'], not('Holdfast makes the pods itself, and no Jobs')],
  ];
}

export function differencesOf(set: JobSet, isGroup: boolean): Problem[] {
  const { network, failurePolicy } = set.spec;
  const all: Difference[] = [
    ...set.entries.flatMap((entry) => [...ofEntry(set, entry), ...ofRestarts(set, entry, isGroup)]),
    [
      network?.publishNotReadyAddresses === false && network.enableDNSHostnames !== false,
      ['spec', 'network', 'publishNotReadyAddresses'],
      not("a pod's name resolves before the pod is ready"),
    ],
    [
      failurePolicy?.restartStrategy === 'InPlaceRestart',
      ['spec', 'failurePolicy', 'restartStrategy'],
      not("every restart makes new pods, and JobSet's in-place restart agent would wait for ever"),
    ],
    ...(failurePolicy?.rules ?? []).map(({ action }, i): Difference => [
      /^RestartJob(?!Set)/.test(action),
      ['spec', 'failurePolicy', 'rules', i, 'action'],
      not('the whole set restarts, not one Job'),
    ]),
  ];
  return all.flatMap(([applies, path, message]) => (applies ? { path, message } : []));
}
