/** Why a Run is waiting. The messages hold no elapsed times, which would make every pass save the status. */
import { isSweep } from '../../api/inputs.ts';
import { containerStatuses, podCondition } from '../../api/kubernetes.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { plural } from '../../util/text.ts';
import { formatTime } from '../../util/time.ts';
import { waitingForNodes } from './bad-nodes/keep-off.ts';
import type { GangWatch } from './gang.ts';
import type { Ledger } from './ledger.ts';
import { waitingForReports } from './packs/closing.ts';
import type { Plan } from './plan.ts';
import { isRestarting } from './scopes/index.ts';
import type { Member, Wait, World } from './world.ts';

export interface Blockers {
  live: Member[];
  /** What holds up live members. */
  members: Wait[];
  roleOrder: Wait[];
  backingOff: Plan['backingOff'];
  gang: GangWatch;
}

/** Of several reasons, returns the one that most needs a person's attention. */
export function waitingFor(
  spec: RunSpec,
  ledger: Ledger,
  blockers: Blockers,
  world: World,
): Wait | undefined {
  const { live } = blockers;
  if (ledger.closing) return waitingForReports(ledger.closing, live);
  if (spec.suspend) {
    const still = live.length > 0 ? ` ${plural(live.length, 'pod is', 'pods are')} still stopping.` : '';
    if (ledger.halted)
      return {
        reason: 'Halted',
        message: `${ledger.halted} To go on, use holdfast resume, or suspend and then resume it with kubectl.${still}`,
      };
    return world.withdrawal ?? { reason: 'Suspended', message: `spec.suspend is true.${still}` };
  }
  const obstacle =
    blockers.gang.obstacle ??
    world.refusals?.[0] ??
    blockers.members[0] ??
    (isRestarting(ledger)
      ? groupRestart(live.filter(({ entry }) => isRestarting(ledger, entry)))
      : undefined) ??
    waitingForNodes(ledger, live, world) ??
    unschedulable(live) ??
    backoff(spec, blockers.backingOff) ??
    notStarted(live, world) ??
    blockers.roleOrder[0] ??
    paused(spec, live);
  const { detail } = blockers.gang;
  if (!detail) return obstacle;
  return obstacle
    ? { ...obstacle, message: `${obstacle.message} ${detail}` }
    : { reason: 'GangForming', message: detail };
}

function groupRestart(live: Member[]): Wait {
  const example = live[0] ? `, such as ${live[0].pod.metadata.name}` : '';
  return {
    reason: 'GroupRestarting',
    message: `The group restarts once its old members have stopped: ${live.length} left${example}.`,
  };
}

function unschedulable(live: Member[]): Wait | undefined {
  const refused = live.filter(
    ({ pod, info }) => !info.node && podCondition(pod, 'PodScheduled')?.status === 'False',
  );
  const condition = refused[0] && podCondition(refused[0].pod, 'PodScheduled');
  if (!condition) return undefined;
  return {
    reason: condition.reason === 'SchedulingGated' ? 'SchedulingGated' : 'Unschedulable',
    message: `${plural(refused.length, 'pod')} cannot be scheduled: ${condition.message ?? condition.reason}`,
  };
}

function backoff(spec: RunSpec, { count, until }: Plan['backingOff']): Wait | undefined {
  if (count === 0) return undefined;
  const [one, many] = isSweep(spec) ? ['input', 'inputs'] : ['index', 'indexes'];
  return {
    reason: 'Backoff',
    message: `${plural(count, `${one} waits`, `${many} wait`)} to be retried, from ${formatTime(until)}.`,
  };
}

/** Pods take a moment to start, which is worth a mention only while none runs or a Warning explains it. */
function notStarted(live: Member[], world: World): Wait | undefined {
  const pending = live.filter(({ info }) => !info.running);
  const pod = pending[0]?.pod;
  if (!pod) return undefined;
  const { name } = pod.metadata;
  const warning = world.eventsOf?.(pod).findLast(({ type }) => type === 'Warning');
  if (pod.spec.nodeName && warning) {
    return {
      reason: 'PodsStarting',
      message: `Pod ${name} has not started: ${warning.reason}: ${warning.message}`,
    };
  }
  if (pending.length < live.length) return undefined;
  if (!pod.spec.nodeName) {
    const scheduler = pod.spec.schedulerName ?? 'default-scheduler';
    return { reason: 'Scheduling', message: `The scheduler "${scheduler}" has not placed pod ${name} yet.` };
  }
  const step = containerStatuses(pod).find(({ state }) => state?.waiting)?.state?.waiting?.reason;
  return {
    reason: 'PodsStarting',
    message: `Pod ${name} is starting on ${pod.spec.nodeName}${step ? ` (${step})` : ''}.`,
  };
}

function paused(spec: RunSpec, live: Member[]): Wait | undefined {
  const role = spec.roles.find(({ parallelism, replicas }) => parallelism === 0 && replicas > 0);
  if (!role || live.some((member) => member.role.purpose !== 'Serve')) return undefined;
  return { reason: 'ParallelismZero', message: `The parallelism of ${role.name} is 0.` };
}
