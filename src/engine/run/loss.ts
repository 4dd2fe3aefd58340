import { type ContainerStatus, containerStatuses, type Pod } from '../../api/kubernetes.ts';
import { mainContainersOf } from '../../api/run.ts';
import { oneLine, truncate } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import type { Ending, RunContext } from '../../verdict/evidence.ts';
import { LOST_PEER } from '../../verdict/last-words.ts';
import { unpacked } from '../../verdict/packed-pod.ts';
import { diedUnwatched } from '../../verdict/rules/exits.ts';
import type { Loss } from './ledger.ts';
import { keptOffBy } from './placement.ts';
import type { Member } from './world.ts';

/** A summary may quote a termination message, and the status has to stay small. */
const MAX_SUMMARY = 400;
const MAX_CONDITIONS = 20;

/** The init containers that run to their end, and the main containers. */
export function workingContainers({ pod, role }: Member): ContainerStatus[] {
  const setup = (pod.spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy !== 'Always');
  const names = [...setup.map(({ name }) => name), ...mainContainersOf(role)];
  return containerStatuses(pod).filter(({ name }) => names.includes(name));
}

/** How long the pod's containers ran; with `lastState`, before their last restart. */
export function ranSeconds(pod: Pod, now: number, which: 'state' | 'lastState' = 'state'): number {
  let [first, last] = [Infinity, 0];
  for (const status of containerStatuses(pod)) {
    const { running, terminated } = status[which] ?? {};
    const started = parseTime((running ?? terminated)?.startedAt);
    if (started === undefined) continue;
    first = Math.min(first, started);
    last = Math.max(last, parseTime(terminated?.finishedAt) ?? now);
  }
  return Math.max(0, Math.round((last - first) / 1000));
}

/** No kubelet saw it end, so it may have died long before any time that the pod shows. */
function endedUnseen(member: Member, { cause }: Ending, which: 'state' | 'lastState'): boolean {
  const isUnseen = (status: ContainerStatus): boolean => {
    const { running, terminated: exit } = status[which] ?? {};
    return exit ? diedUnwatched({ reason: exit.reason, code: exit.exitCode }) : running !== undefined;
  };
  const statuses = workingContainers(member);
  const reportedExit = statuses.some((status) => status[which]?.terminated);
  return statuses.some(isUnseen) || (cause === 'NodeLost' && !reportedExit);
}

function saysItLostAPeer(member: Member, which: 'state' | 'lastState'): boolean {
  return workingContainers(member).some((status) => LOST_PEER.test(status[which]?.terminated?.message ?? ''));
}

export function lossOf(member: Member, ending: Ending, givenUp: RunContext['givenUp'], now: number): Loss {
  const which = givenUp === 'Restarted' ? 'lastState' : 'state';
  const exits = workingContainers(member).flatMap((status) => {
    const code = status[which]?.terminated?.exitCode;
    return code ? [[status.name, code] as const] : [];
  });
  // How a stalled pod ends is Holdfast's doing, or came later, so no rule may forgive the stall for that.
  const isStall = ending.cause === 'Stalled';
  return {
    role: member.role.name,
    index: member.index,
    pod: member.pod.metadata.name,
    node: member.pod.spec.nodeName,
    cause: ending.cause,
    summary: truncate(oneLine(ending.summary), MAX_SUMMARY),
    beganAt: ending.beganAt,
    unresponsive: givenUp === 'NodeLost' || endedUnseen(member, ending, which) || undefined,
    lostPeer: (ending.cause === 'Error' && saysItLostAPeer(member, which)) || undefined,
    keptOff: keptOffBy(member.pod).includes(member.info.node ?? '') || undefined,
    exitCodes: isStall ? {} : Object.fromEntries(exits),
    conditions: member.pod.status?.conditions
      ?.slice(0, isStall ? 0 : MAX_CONDITIONS)
      .map(({ type, status }) => `${type}=${status}`),
    ranSeconds: ranSeconds(unpacked(member.pod), now, which),
  };
}
