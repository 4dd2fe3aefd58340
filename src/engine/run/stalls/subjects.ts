/** Whose silence is measured: each pod's, or that of all of a Run's pods where they work together. */
import type { Node, Pod } from '../../../api/kubernetes.ts';
import { isPacked } from '../../../api/packs.ts';
import { mainContainersOf } from '../../../api/run.ts';
import type { RunSpec } from '../../../api/run-spec.ts';
import { digest } from '../../../util/digest.ts';
import { type Ledger, roleLedger } from '../ledger.ts';
import { stateOf } from '../nodes.ts';
import { leastPods } from '../packs/assign.ts';
import { isAdmitted } from '../role-order.ts';
import { isRestarting, openIndexes } from '../scopes/index.ts';
import { isDrained } from '../work-queue.ts';
import type { Member } from '../world.ts';

export interface Subject {
  /** It changes with the settings, the members and each start of a container, and the measuring then starts again. */
  key: string;
  members: Member[];
  /** The running main containers. Sidecars do not count. */
  logs: { pod: Pod; container: string }[];
}

/** In such a Run it is often only one member that prints. */
export function worksTogether({ restartScope, framework, gang, roles }: RunSpec): boolean {
  // A Volcano Job always has a gang, if only for its queue.
  const isGang = gang && !roles.some(isPacked);
  return (
    restartScope !== 'Pod' || Boolean(framework ?? isGang) || roles.some(({ purpose }) => purpose !== 'Work')
  );
}

/** Members that work together may be waiting for one that is missing, so they are watched only while all are there. */
export function watchedMembers(spec: RunSpec, ledger: Ledger, live: Member[], ownerGone = false): Member[] {
  if (spec.suspend) return [];
  if (!worksTogether(spec)) return live;
  const startsMore = !ownerGone && !isDrained(spec, ledger);
  const isWhole = spec.roles.every((role) => {
    const entry = roleLedger(ledger, role.name);
    const open = openIndexes(ledger, role).size;
    const expected = startsMore && isAdmitted(ledger, role) ? leastPods(role, open) : 0;
    return entry.stopping.size === 0 && live.filter((member) => member.role === role).length >= expected;
  });
  return isWhole && !isRestarting(ledger) ? live : [];
}

/** Undefined while the pod is starting, restarting in place, stopping, or on a node that is not Ready. */
function subjectOf(member: Member, nodes: ReadonlyMap<string, Node>): Subject | undefined {
  const { pod, info, role, entry, index } = member;
  if (!info.running || info.deleting || entry.stopping.has(index)) return undefined;
  if (stateOf(nodes.get(info.node ?? '')).state !== 'Ready') return undefined;
  const statuses = mainContainersOf(role).map((name) =>
    pod.status?.containerStatuses?.find((status) => status.name === name),
  );
  if (!statuses.every((status) => status?.state?.running ?? status?.state?.terminated)) return undefined;
  const running = statuses.flatMap((status) => (status?.state?.running ? status : []));
  if (running.length === 0) return undefined;
  return {
    key: [pod.metadata.uid, ...running.map(({ name, restartCount }) => `${name}:${restartCount}`)].join(),
    members: [member],
    logs: running.map(({ name }) => ({ pod, container: name })),
  };
}

export function subjectsOf(spec: RunSpec, watched: Member[], nodes: ReadonlyMap<string, Node>): Subject[] {
  const settings = digest(8, JSON.stringify(spec.progress ?? {}));
  const each = watched.flatMap((member) => subjectOf(member, nodes) ?? []);
  if (!worksTogether(spec)) return each.map((subject) => ({ ...subject, key: `${settings},${subject.key}` }));
  if (each.length < watched.length || watched.every(({ role }) => role.purpose === 'Serve')) return [];
  const keys = each.map(({ key }) => key).sort();
  return [
    {
      key: `${settings},${digest(32, keys.join())}`,
      members: watched,
      logs: each.flatMap(({ logs }) => logs),
    },
  ];
}
