/**
 * Finds a Run's bad nodes, in two steps. A node on which pods keep failing becomes suspect: new pods keep off it, and
 * its failures end nothing. If pods elsewhere then succeed or run on, it is excluded and those failures are excused.
 * If they fail too, or have nowhere to go, the failures count after all.
 */
import type { RunSpec } from '../../../api/run-spec.ts';
import { plural } from '../../../util/text.ts';
import { formatTime } from '../../../util/time.ts';
import { excuse, withHealing } from '../healing.ts';
import { type Attempts, isClosed, type Ledger, roleLedger } from '../ledger.ts';
import { finishedSome } from '../packs/settle.ts';
import { podInfoOf } from '../pod-info.ts';
import { scopeOf } from '../scopes/index.ts';
import type { Count, World } from '../world.ts';
import { BOUNDS, evidenceOf, isKeptOff, type NodeRecord, type Slot, spreadOf } from './record.ts';
import { type Situation, succeededThere, suspectsOf, trialOf } from './suspicion.ts';

/** Changes `ledger`. */
export function judgeNodes(spec: RunSpec, ledger: Ledger, before: Count, world: World): Count {
  if (!ledger.nodes) return before;
  const count = { ...before };
  const successes = count.endings.flatMap(({ ending, evidence }) =>
    ending.cause === 'Completed' || finishedSome(evidence.pod) ? (podInfoOf(evidence.pod) ?? []) : [],
  );
  const situation: Situation = { spec, ledger, count, successes, world };
  for (const record of ledger.nodes) {
    if (hasFoundRoom(record, situation)) record.noOtherNode = undefined;
    if (record.excluded) reviewExclusion(record, record.excluded, situation);
    else if (!record.suspect && succeededThere(record, situation)) acquit(record, situation);
  }
  const suspects = suspectsOf(situation);
  for (const record of ledger.nodes) {
    if (suspects.includes(record)) judgeSuspect(record, situation);
    else if (!record.excluded) dropSuspicion(record, situation);
  }
  ledger.nodes = worthKeeping(ledger.nodes);
  return count;
}

/** A group needs room for all its members, so one's success does not start another wait for a node that was excluded. */
function hasFoundRoom({ name, times }: NodeRecord, { ledger, successes }: Situation): boolean {
  return !(ledger.scope === 'Group' && times) && successes.some(({ node }) => node !== name);
}

function judgeSuspect(record: NodeRecord, situation: Situation): void {
  const { ledger, count } = situation;
  const failedAgain = count.endings.some(({ evidence }) => evidence.pod.spec.nodeName === record.name);
  // The retries elsewhere show whether the node is at fault, so they skip the shared backoff.
  if (ledger.backoff && (failedAgain || !record.suspect)) ledger.backoff.notBefore = 0;
  record.suspect = true;
  const finding = trialOf(record, situation);
  if (finding.verdict === 'Open') {
    count.wakeAt = Math.min(count.wakeAt, finding.wakeAt);
  } else if (finding.verdict === 'Bad') {
    exclude(record, finding.proof, situation);
  } else if (finding.verdict === 'Sound') {
    acquit(record, situation);
  } else {
    record.noOtherNode = spreadOf(record) > 1 ? 'Any' : 'OneIndex';
    dropSuspicion(record, situation);
  }
}

function exclude(record: NodeRecord, proof: string, situation: Situation): void {
  const { ledger, count, world } = situation;
  const times = record.times ?? 0;
  const failures = evidenceOf(record).length;
  const reason =
    ledger.scope === 'Group'
      ? `The group failed there first ${failures} times in a row, while its members ${proof} elsewhere.`
      : `${plural(failures, 'pod')} failed there in a row, while others ${proof} elsewhere.`;
  const until = Math.ceil(world.now / 1000) * 1000 + Math.min(BOUNDS.longest, BOUNDS.first * 4 ** times);
  record.excluded = { until, reason, uid: world.nodes.get(record.name)?.metadata.uid };
  record.times = times + 1;
  record.suspect = undefined;
  ledger.exclusions = (ledger.exclusions ?? 0) + 1;
  count.wakeAt = Math.min(count.wakeAt, until);
  const excused = excuseStrikes(record, situation);
  const cost = excused > 0 ? ` ${plural(excused, 'failure is', 'failures are')} excused.` : '';
  const message = `Node ${record.name} is excluded until ${formatTime(until)}. ${reason}${cost}`;
  count.tally = withHealing(count.tally, 'NodeExcluded', message, world.now);
}

/** Excuses the late failures of pods that were on the node already, and ends the exclusion when it no longer holds. */
function reviewExclusion(
  record: NodeRecord,
  { until, uid }: NonNullable<NodeRecord['excluded']>,
  situation: Situation,
): void {
  const { spec, ledger, count, world } = situation;
  excuseStrikes(record, situation);
  const isReplaced = uid !== undefined && uid !== (world.nodes.get(record.name)?.metadata.uid ?? uid);
  const isRefuted = record.strikes.length > 0 && evidenceOf(record).length === 0;
  if (world.now < until && !isReplaced && !isRefuted) {
    count.wakeAt = Math.min(count.wakeAt, until);
    return;
  }
  // A Run that has waited out a whole exclusion is not made to wait again.
  const placed = count.live.filter(({ info }) => info.node).length;
  const isBlocked = placed === 0 || (ledger.scope === 'Group' && placed < count.live.length);
  if (world.now >= until && isBlocked && !spec.suspend) record.noOtherNode = 'Any';
  record.excluded = undefined;
  const why = isReplaced
    ? 'it is a new node of the same name'
    : isRefuted
      ? 'the same work has failed elsewhere too'
      : 'its exclusion has expired';
  count.tally = withHealing(
    count.tally,
    'NodeReadmitted',
    `Node ${record.name} may be used again: ${why}.`,
    world.now,
  );
  acquit(record, situation);
}

/** Returns how many failures it excused. */
function excuseStrikes(record: NodeRecord, { ledger, count }: Situation): number {
  const strikes = evidenceOf(record).filter(({ cost }) => cost === 'Excusable');
  count.tally = excuse(ledger, count.tally, strikes);
  for (const strike of strikes) Object.assign(strike, { cost: 'Free', pod: undefined, spared: undefined });
  record.limit = undefined;
  return strikes.length;
}

const payerOf = (ledger: Ledger, { role, index }: Slot): Attempts | undefined =>
  ledger.group ?? roleLedger(ledger, role).retried.get(index);

function acquit(record: NodeRecord, situation: Situation): void {
  dropSuspicion(record, situation);
  Object.assign(record, { strikes: [], ranSeconds: 0 });
}

/** The failures count after all, so the indexes that were spared are given up on now. */
function dropSuspicion(record: NodeRecord, { spec, ledger, count }: Situation): void {
  const { limit } = record;
  Object.assign(record, { suspect: undefined, limit: undefined });
  for (const strike of record.strikes.filter(({ spared }) => spared)) {
    Object.assign(strike, { cost: 'Charged', spared: undefined });
    const { role, index } = strike;
    const entry = roleLedger(ledger, role);
    const isOverLimit = (payerOf(ledger, strike)?.failures ?? 0) > spec.retries.failures;
    const isOver = ledger.group ? count.givenUp.length > 0 : isClosed(entry, index);
    if (!limit || !isOverLimit || isOver) continue;
    scopeOf(ledger).recordGivenUp(entry, index);
    entry.stopping.delete(index);
    count.live = count.live.filter((member) => member.entry !== entry || member.index !== index);
    const subject = ledger.group ? 'The group' : `Index ${index} of ${role}`;
    const message = `${subject} failed. ${limit.message}`;
    count.givenUp = [
      ...count.givenUp,
      { scope: ledger.group ? 'Run' : 'Index', reason: limit.reason, message },
    ];
  }
  record.strikes = evidenceOf(record);
}

/** A bad node gathers failures quickly, so of the others those with the most, and then the newest, are kept. */
function worthKeeping(records: NodeRecord[]): NodeRecord[] | undefined {
  const matters = ({ suspect, times, excluded }: NodeRecord): boolean =>
    Boolean(suspect ?? times ?? excluded);
  const watched = records
    .filter((record) => !matters(record) && record.strikes.length > 0)
    .sort((a, b) => a.strikes.length - b.strikes.length)
    .slice(-BOUNDS.watched);
  for (const record of records.filter((one) => !isKeptOff(one)))
    record.strikes = record.strikes.slice(-BOUNDS.watchedStrikes);
  const kept = records.filter((record) => matters(record) || watched.includes(record));
  return kept.length > 0 ? kept : undefined;
}
