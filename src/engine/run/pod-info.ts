/** The few fields of a pod that most decisions need, read once, since a large Run is decided many times a second. */
import { isFinished, type Pod, podCondition } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { packOf } from '../../api/packs.ts';
import { LIMITS } from '../../api/limits.ts';
import { workingSince } from '../../verdict/account/pod-time.ts';
import { faultsHarming } from '../../verdict/node-health.ts';
import { parseTime } from '../../util/time.ts';

export interface Identity {
  role: string;
  index: number;
  attempt: number;
}

export interface PodInfo extends Identity {
  /** These differ from its index, and from 1, only for a packed pod. */
  lastIndex: number;
  size: number;
  node: string | undefined;
  running: boolean;
  /** When its node took it up. */
  startedAt: number | undefined;
  workingSince: number | undefined;
  ready: boolean;
  deleting: boolean;
  finished: boolean;
  /** All its containers run as first started, and nobody has asked it to stop. */
  steady: boolean;
  /** The kubelet reports one of its devices as unhealthy. */
  deviceFailed: boolean;
}

/** Cached by pod object, which never changes: an update is a new object. */
const infos = new WeakMap<Pod, PodInfo>();

/** Undefined if its labels do not say which member it is. */
export function podInfoOf(pod: Pod): PodInfo | undefined {
  const known = infos.get(pod);
  if (known) return known;
  const labels = pod.metadata.labels ?? {};
  const role = labels[LABELS.role];
  const index = Number(labels[LABELS.index]);
  const attempt = Number(labels[LABELS.attempt]);
  const valid = Number.isInteger(index) && index >= 0 && index < LIMITS.indexes && Number.isInteger(attempt);
  if (role === undefined || !valid) return undefined;

  const { phase, containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const running = phase === 'Running';
  const deleting = pod.metadata.deletionTimestamp !== undefined;
  const untroubled =
    containerStatuses.every(({ state, restartCount }) => state?.running && !restartCount) &&
    initContainerStatuses.every(({ restartCount }) => !restartCount);
  const ready = podCondition(pod, 'Ready')?.status === 'True';
  const steady = running && !deleting && untroubled;
  const pack = packOf(pod);
  const info = {
    role,
    index,
    attempt,
    lastIndex: pack?.at(-1) ?? index,
    size: pack?.length ?? 1,
    node: pod.spec.nodeName,
    running,
    startedAt: parseTime(pod.status?.startTime),
    workingSince: workingSince({ pod }),
    ready,
    deleting,
    finished: isFinished(pod),
    steady,
    deviceFailed: faultsHarming(pod, undefined).length > 0,
  };
  infos.set(pod, info);
  return info;
}
