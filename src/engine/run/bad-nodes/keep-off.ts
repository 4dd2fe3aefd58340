/** Which nodes each of a Run's pods may not use, and what to say when that leaves it none. */
import { type Node, podCondition } from '../../../api/kubernetes.ts';
import type { Role } from '../../../api/run-spec.ts';
import { plural } from '../../../util/text.ts';
import { formatTime } from '../../../util/time.ts';
import { type NodeFault, usesAccelerator } from '../../../verdict/node-health.ts';
import type { Ledger } from '../ledger.ts';
import { isPinned, keptOffBy, MAX_AVOIDED } from '../placement.ts';
import type { Member, Wait, Start, World } from '../world.ts';
import { faultyNodes } from './faults.ts';
import { evidenceOf, isKeptOff, type NodeRecord, sameSlot, spreadOf } from './record.ts';

/** Gives the nodes that an index's pod must keep off. */
export function barredNodes(ledger: Ledger, { nodes }: World): (role: Role, index: number) => Node[] {
  const records = (ledger.nodes ?? []).filter(isKeptOff);
  const forOneIndex = records.filter((record) => record.suspect && spreadOf(record) === 1);
  // A cordon keeps pods off already, and every name makes each pod larger.
  const faulty = [...faultyNodes(nodes)].filter(([name]) => !nodes.get(name)?.spec?.unschedulable);
  const namesOf = (applies: (fault: NodeFault) => boolean): string[] =>
    faulty
      .flatMap(([name, faults]) => (faults.some(applies) ? name : []))
      .sort()
      .slice(0, MAX_AVOIDED);
  const [forAll, forAccelerators] = [namesOf(({ scope }) => scope === 'Node'), namesOf(() => true)];
  return (role, index) => {
    const { spec } = role.template;
    if (records.length + faulty.length === 0 || isPinned(spec)) return [];
    const found = records.filter((record) => !forOneIndex.includes(record) || hasFailed(record, role, index));
    const names = [...found.map(({ name }) => name), ...(usesAccelerator(spec) ? forAccelerators : forAll)];
    return [...new Set(names)].flatMap((name) => nodes.get(name) ?? []);
  };
}

const hasFailed = (record: NodeRecord, role: Role, index: number): boolean =>
  evidenceOf(record).some((strike) => sameSlot(strike, { role: role.name, index }));

/** Changes `starts`. */
export function keepOffBadNodes(starts: Start[], ledger: Ledger, world: World): void {
  const barred = barredNodes(ledger, world);
  for (const start of starts) {
    const nodes = barred(start.role, start.index);
    if (nodes.length > 0) start.barred = nodes;
  }
  const record = ledger.group && ledger.nodes?.find(({ name }) => name === ledger.group?.avoidNode);
  if (record && !record.excluded) swapMembers(starts, record);
}

/**
 * A rank that always crashes looks like a bad node for as long as it returns to the same one. So it starts first, and
 * gets the choice of the other nodes. If it is barred from its own, another member is sent there to make room.
 */
function swapMembers(starts: Start[], record: NodeRecord): void {
  const last = record.strikes.at(-1);
  const position = starts.findIndex(({ role, index }) => last && sameSlot(last, { role: role.name, index }));
  if (position < 0) return;
  starts.unshift(...starts.splice(position, 1));
  const [failed, ...others] = starts;
  const standIn = others.find(({ role }) => role === failed?.role) ?? others[0];
  if (standIn && record.suspect && spreadOf(record) === 1) standIn.sentTo = record.name;
}

/** Why pods that the scheduler has refused are not on the nodes that the Run keeps off. */
export function waitingForNodes(ledger: Ledger, live: Member[], world: World): Wait | undefined {
  const refused = live.filter(
    ({ pod, info }) =>
      !info.node &&
      keptOffBy(pod).length > 0 &&
      podCondition(pod, 'PodScheduled')?.reason === 'Unschedulable',
  );
  const pod = refused[0]?.pod;
  if (!pod) return undefined;
  const faulty = faultyNodes(world.nodes);
  const reasons = keptOffBy(pod).flatMap((name) => {
    const { excluded, suspect } = ledger.nodes?.find((record) => record.name === name) ?? {};
    if (excluded) return `Node ${name} is excluded until ${formatTime(excluded.until)}. ${excluded.reason}`;
    if (suspect) return `Pods keep failing on node ${name}, so they are tried elsewhere.`;
    const [fault] = faulty.get(name) ?? [];
    return fault ? `Node ${name} reports a fatal fault: ${fault.text}.` : [];
  });
  if (reasons.length === 0) return undefined;
  const waits = plural(refused.length, 'pod waits', 'pods wait');
  const answer = podCondition(pod, 'PodScheduled')?.message;
  return {
    reason: 'NodeExcluded',
    message: `${waits} for room on another node, or for a new one. ${reasons.slice(0, 3).join(' ')}${answer ? ` The scheduler says: ${answer}` : ''}`,
  };
}
