/** Whether a node's failures stand out, and what the Run's other pods say about them. Nothing here changes the ledger. */
import { type Node, type Pod, podCondition } from '../../../api/kubernetes.ts';
import type { RunSpec } from '../../../api/run-spec.ts';
import { parseTime } from '../../../util/time.ts';
import type { Ledger } from '../ledger.ts';
import { ranSeconds } from '../loss.ts';
import { mayFit } from '../node-fit.ts';
import { stateOf } from '../nodes.ts';
import { isPinned, keptOffBy } from '../placement.ts';
import type { PodInfo } from '../pod-info.ts';
import { doneIndexes } from '../scopes/index.ts';
import type { Count, Member, World } from '../world.ts';
import { BOUNDS, evidenceOf, type NodeRecord, runOnSeconds, sameSlot, spreadOf } from './record.ts';

/** Failures in a row that make a node suspect. Two are enough if the Run would otherwise give up. */
const STRIKES = 3;
/** A flaky program also fails several times in a row on some node. A row must be less likely than this. */
const BY_CHANCE = 0.02;
/** How long a pod that keeps off a suspect may lack a node: if the scheduler has refused it, and if not. */
const REFUSED_WAIT = 10_000;
const UNANSWERED_WAIT = 300_000;
/** The same, while the Run's own pods fill the other nodes and will make room. */
const QUEUED_WAIT = 7_200_000;

export interface Situation {
  spec: RunSpec;
  ledger: Ledger;
  count: Count;
  /** The pods that have succeeded in this pass. */
  successes: PodInfo[];
  world: World;
}

const isGroup = ({ ledger }: Situation): boolean => ledger.scope === 'Group';

/** The nodes whose failures may be their own fault. */
export function suspectsOf(situation: Situation): NodeRecord[] {
  const { ledger, count, world } = situation;
  const records = ledger.nodes ?? [];
  // Only a failure reopens the question. The number of live pods changes all the time, also in answer to a suspicion.
  if (!count.groupCharge && !count.endings.some(({ chargedTo }) => chargedTo))
    return records.filter(({ suspect }) => suspect);
  const repeated = records
    .filter((record) => !record.excluded && evidenceOf(record).length > 1)
    .sort((a, b) => Number(b.suspect ?? 0) - Number(a.suspect ?? 0) || b.strikes.length - a.strikes.length);
  if (repeated.length === 0) return [];
  const usable = [...world.nodes.values()].filter((node) => stateOf(node).state === 'Ready').length;
  const excluded = records.filter((record) => record.excluded);
  const room = Math.min(
    Math.min(BOUNDS.atOnce, Math.floor(usable / 2)) -
      excluded.filter(({ name }) => world.nodes.has(name)).length,
    BOUNDS.exclusions - (ledger.exclusions ?? 0),
  );
  const worst = repeated.slice(0, Math.max(0, room));
  const rate = isGroup(situation) ? 0 : failureRate(situation, [...worst, ...excluded]);
  const { failures } = count.tally;
  return worst.filter(
    (record) =>
      mayBeTested(record) &&
      (record.suspect || keepsFailing(record, situation)) &&
      failures * rate ** (evidenceOf(record).length - 1) <= BY_CHANCE,
  );
}

function mayBeTested(record: NodeRecord): boolean {
  return !record.noOtherNode || (record.noOtherNode === 'OneIndex' && spreadOf(record) > 1);
}

/** The share of the Run's pods that fail on all other nodes. Those that have not ended get the benefit of the doubt. */
function failureRate({ ledger, count: { tally, live } }: Situation, apart: NodeRecord[]): number {
  const theirs = apart.flatMap(evidenceOf).filter(({ cost }) => cost !== 'Free').length;
  const failed = tally.failures - (tally.excused ?? 0) - theirs;
  if (failed <= 0) return 0;
  let fine = live.filter(({ info }) => !apart.some(({ name }) => name === info.node)).length;
  for (const entry of ledger.roles.values()) fine += doneIndexes(ledger, entry).size;
  return failed / (failed + fine);
}

/** Whether the node has failed enough pods, and a trial on another node seems possible. */
function keepsFailing(record: NodeRecord, situation: Situation): boolean {
  const { spec, count } = situation;
  const [strikes, spread] = [evidenceOf(record), spreadOf(record)];
  const spent = count.tally.failures - (count.tally.excused ?? 0);
  const isLastChance =
    strikes.some(({ spared }) => spared) || spent > (spec.retries.totalFailures ?? Infinity);
  if (strikes.length < STRIKES && !(isLastChance && spread > 1)) return false;
  const templates = spec.roles
    .filter(({ name }) => hasRole(record, name))
    .map(({ template }) => template.spec);
  if (templates.some(isPinned)) return false;
  if (isGroup(situation)) return strikes.some(({ outlived }) => outlived !== undefined);
  // A node that fails pods at once is always the emptiest, so it may have been given all of them.
  const isSpare = (node: Node): boolean =>
    node.metadata.name !== record.name &&
    !node.spec?.unschedulable &&
    stateOf(node).state === 'Ready' &&
    templates.every((template) => mayFit(template, node));
  if (spread >= STRIKES && [...situation.world.nodes.values()].some(isSpare)) return true;
  const placed = [...peersOf(record, situation).map(({ info }) => info), ...situation.successes];
  const worksThere = spread === 1 && placed.some((info) => isOtherIndexThere(record, info));
  return !worksThere && placed.some(({ node }) => node && node !== record.name);
}

const hasRole = ({ strikes }: NodeRecord, role: string): boolean =>
  strikes.some((strike) => strike.role === role);

const isOtherIndexThere = (record: NodeRecord, info: PodInfo): boolean =>
  info.node === record.name && !record.strikes.some((strike) => sameSlot(strike, info));

/** The live pods that do the same work as those that failed. */
function peersOf(record: NodeRecord, situation: Situation): Member[] {
  return situation.count.live.filter(({ role }) => isGroup(situation) || hasRole(record, role.name));
}

/** Whether a success on the node shows that it can do the work. */
export function succeededThere(record: NodeRecord, { successes }: Situation): boolean {
  return successes.some(({ node, role }) => node === record.name && hasRole(record, role));
}

export type Finding =
  | { verdict: 'Bad'; proof: string }
  | { verdict: 'Sound' | 'NoOtherNode' }
  | { verdict: 'Open'; wakeAt: number };

/** What has become of the pods that keep off a suspect. */
export function trialOf(record: NodeRecord, situation: Situation): Finding {
  const { successes, world } = situation;
  const [strikes, isOneIndex] = [evidenceOf(record), spreadOf(record) === 1];
  const peers = peersOf(record, situation);
  // If one index failed, it may have a bad input, and only its own pod can show otherwise.
  const speaksAgainst = (info: PodInfo): boolean =>
    info.node !== record.name &&
    (isOneIndex ? strikes.some((strike) => sameSlot(strike, info)) : hasRole(record, info.role));
  const dueAt = (members: Member[]): number =>
    members.reduce((first, { pod, info }) => {
      const left = info.steady ? runOnSeconds(record) - secondsRun(pod, world.now) : Infinity;
      return Math.min(first, world.now + left * 1000);
    }, Infinity);

  const there = isOneIndex ? peers.filter(({ info }) => isOtherIndexThere(record, info)) : [];
  if (isOneIndex && (succeededThere(record, situation) || dueAt(there) <= world.now))
    return { verdict: 'Sound' };
  const unplaced = peers.filter(({ info }) => !info.node);
  // The members of a group that is not whole only wait for each other.
  const mayShow = there.length === 0 && !(isGroup(situation) && unplaced.length > 0);
  const badAt = mayShow ? dueAt(peers.filter(({ info }) => speaksAgainst(info))) : Infinity;
  if (mayShow && successes.some(speaksAgainst)) return { verdict: 'Bad', proof: 'succeeded' };
  if (badAt <= world.now) return { verdict: 'Bad', proof: 'ran on' };

  const hasRoomAhead =
    !isGroup(situation) && peers.some(({ info }) => info.node && info.node !== record.name);
  const stuckAt = unplaced.reduce(
    (first, member) => Math.min(first, waitEnd(member, hasRoomAhead)),
    Infinity,
  );
  if (world.now < stuckAt) return { verdict: 'Open', wakeAt: Math.min(badAt, dueAt(there), stuckAt) };
  // No trial is possible. That several ranks each failed there well before their peers is proof enough.
  const isPlain = !isOneIndex && strikes.filter(({ outlived }) => outlived).length > strikes.length / 2;
  return isPlain ? { verdict: 'Bad', proof: 'ran on' } : { verdict: 'NoOtherNode' };
}

/** A node whose clock is behind would make a pod that has just started look old. */
function secondsRun(pod: Pod, now: number): number {
  const age = Math.floor((now - (parseTime(pod.metadata.creationTimestamp) ?? 0)) / 1000);
  return Math.min(age, ranSeconds(pod, now));
}

function waitEnd({ pod }: Member, hasRoomAhead: boolean): number {
  if (!keptOffBy(pod).length) return Infinity;
  const isRefused = podCondition(pod, 'PodScheduled')?.reason === 'Unschedulable';
  const wait = hasRoomAhead ? QUEUED_WAIT : isRefused ? REFUSED_WAIT : UNANSWERED_WAIT;
  return (parseTime(pod.metadata.creationTimestamp) ?? 0) + wait;
}
