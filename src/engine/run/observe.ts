/** Whether a member's attempt is over. Why it ended is for `verdict/` to say. */
import { restartsAfter } from '../../api/container-restart.ts';
import { isFinished, type Pod, podCondition } from '../../api/kubernetes.ts';
import { mainContainersOf } from '../../api/run.ts';
import { UNLIMITED } from '../../api/limits.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import type { RunContext } from '../../verdict/evidence.ts';
import { startProblem } from '../../verdict/start-problem.ts';
import type { Ledger } from './ledger.ts';
import { lostAt, stateOf } from './nodes.ts';
import type { Member, Wait, World } from './world.ts';

export type Observation =
  | { ended: true; givenUp?: RunContext['givenUp']; permanent?: boolean }
  | { ended: false; obstacle?: Wait; wakeAt?: number };

/** A kubelet still kills a force-deleted pod and reports how it ended, within about two seconds. */
const FORCED_STOP_WAIT = 5000;
/** How far past its grace period a pod may be before that is worth reporting. */
export const OVERDUE_AFTER = 10_000;

const RUNNING: Observation = { ended: false };

export function observe(member: Member, spec: RunSpec, ledger: Ledger, world: World): Observation {
  const { pod } = member;
  if (isFinished(pod) || mainContainersEnded(member)) return { ended: true };
  const { nodeName } = pod.spec;
  const deleteBy = parseTime(pod.metadata.deletionTimestamp);
  const vanished = world.vanished?.has(pod.metadata.uid) ?? false;
  if (!nodeName) return vanished || deleteBy !== undefined ? { ended: true, givenUp: 'Removed' } : RUNNING;
  // The Run was stopping it, and nothing shows that its node's trouble came before it went.
  if (vanished && deleteBy === undefined && member.entry.stopping.has(member.index))
    return { ended: true, givenUp: 'Removed' };

  const node = stateOf(world.nodes.get(nodeName));
  if (node.state === 'Gone' || node.state === 'OutOfService') return { ended: true, givenUp: 'NodeLost' };
  const forcedAt =
    pod.metadata.deletionGracePeriodSeconds === 0 ? (deleteBy ?? Infinity) + FORCED_STOP_WAIT : Infinity;
  if (vanished || world.now >= forcedAt) {
    return { ended: true, givenUp: node.state === 'Unreachable' ? 'NodeLost' : 'Removed' };
  }

  // A node that is merely not ready keeps its pods, unless it cannot even stop them.
  if (node.state === 'Unreachable' || (node.state === 'NotReady' && deleteBy !== undefined)) {
    const since = node.state === 'Unreachable' ? node.since : Math.max(node.since, deleteBy ?? 0);
    const at = lostAt(since, spec.deadlines.unreachableNodeSeconds, ledger);
    if (world.now >= at) return { ended: true, givenUp: 'NodeLost' };
    return { ended: false, obstacle: silentNode(nodeName, at, ledger), wakeAt: Math.min(at, forcedAt) };
  }
  if (deleteBy !== undefined) return stopping(pod, deleteBy, forcedAt, world.now);
  return pod.status?.phase === 'Running' && !hasWaitingContainer(pod) ? RUNNING : starting(pod, spec, world);
}

/** Sidecars may keep the pod running, and a container that is to be restarted in place has not ended. */
function mainContainersEnded({ pod, role }: Member): boolean {
  const statuses = pod.status?.containerStatuses;
  if (!statuses?.some(({ state }) => state?.terminated)) return false;
  return mainContainersOf(role).every((name) => {
    const exit = statuses.find((status) => status.name === name)?.state?.terminated;
    return exit !== undefined && !restartsAfter(pod, name, exit.exitCode);
  });
}

function hasWaitingContainer(pod: Pod): boolean {
  return pod.status?.containerStatuses?.some(({ state }) => state?.waiting) ?? false;
}

function silentNode(node: string, at: number, ledger: Ledger): Wait {
  if (ledger.networkSuspect) {
    return {
      reason: 'NetworkSuspect',
      message: `Most nodes are unreachable, ${node} among them. That points to the network, so no pod is replaced.`,
    };
  }
  const until =
    at === Infinity ? `when the Node is deleted or tainted out-of-service` : `at ${formatTime(at)}`;
  return {
    reason: 'NodeUnreachable',
    message: `Node ${node} does not answer. Its pods will be replaced ${until}.`,
  };
}

function stopping(pod: Pod, deleteBy: number, forcedAt: number, now: number): Observation {
  const overdueAt = deleteBy + OVERDUE_AFTER;
  if (now < overdueAt) return { ended: false, wakeAt: Math.min(overdueAt, forcedAt) };
  const message = `Pod ${pod.metadata.name} is past its grace period, and node ${pod.spec.nodeName} has not reported it stopped.`;
  return { ended: false, obstacle: { reason: 'PodNotStopping', message } };
}

function starting(pod: Pod, spec: RunSpec, world: World): Observation {
  const problem = startProblem(pod, world.eventsOf?.(pod));
  if (!problem) return RUNNING;
  if (spec.deadlines.startSeconds === UNLIMITED && !problem.needsAnotherNode) {
    const message = `Pod ${pod.metadata.name} cannot start: ${problem.message}`;
    return { ended: false, obstacle: { reason: problem.cause, message } };
  }
  // The clock starts when the containers could have: init containers may rightly take hours.
  const since = Math.max(
    ...[
      pod.metadata.creationTimestamp,
      podCondition(pod, 'PodScheduled')?.lastTransitionTime,
      ...(pod.status?.initContainerStatuses ?? []).map(({ state }) => state?.terminated?.finishedAt),
      ...(pod.status?.containerStatuses ?? []).map(({ lastState }) => lastState?.terminated?.finishedAt),
    ].map((time) => parseTime(time) ?? 0),
  );
  const deadline = since + spec.deadlines.startSeconds * 1000;
  if (problem.permanent || problem.needsAnotherNode || world.now >= deadline) {
    return { ended: true, givenUp: 'CannotStart', permanent: problem.permanent };
  }
  const fate = problem.cause === 'NodeFault' ? 'is replaced for free' : 'counts as failed';
  const message = `Pod ${pod.metadata.name} cannot start, and ${fate} at ${formatTime(deadline)}: ${problem.message}`;
  return { ended: false, obstacle: { reason: problem.cause, message }, wakeAt: deadline };
}
