/** Groups a job's similar bad endings, and lists them in time order with its nodes' removals. */
import type { Note, Verdict } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { IndexSet } from '../../util/index-set.ts';
import { someOf, truncate } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { tellingLine } from '../../verdict/last-words.ts';
import { compareTimes, inTimeOrder, isBefore, MINUTE } from '../../verdict/timing.ts';
import { type Judged, roleAndIndexOf } from './attempts.ts';
import { type EndingGroup, isBad } from './shapes.ts';

/** The nodes that are known to be gone, with when they went if that is known. */
export type Removals = ReadonlyMap<string, number | undefined>;

/** Each of these means that the node itself was taken away. */
const NODE_CAUSES = new Set(['ScaleDown', 'SpotReclaimed', 'NodeLost', 'NodeShutdown']);
const QUIET = 5 * MINUTE;

const began = ({ verdict }: Judged): number | undefined => parseTime(verdict.beganAt);

/** A failure's summary with only the telling line of its last words, since the others differ from pod to pod. */
function errorOf({ summary, terminationMessage = '' }: Verdict): string {
  return terminationMessage.trim().includes('\n') && summary.includes(': ')
    ? `${summary.split(': ')[0]}: ${truncate(tellingLine(terminationMessage), 300)}`
    : summary;
}

/** A group is told in one sentence, which must hold for all of it. */
function groupKeyOf({ verdict, attempt: { outcome } }: Judged): string {
  const { cause, actor, node, collateralOf, summary } = verdict;
  if (collateralOf) return collateralOf;
  // The pods of one drain differ only in their times.
  const words = outcome === 'failed' ? errorOf(verdict) : summary.replace(/[\d.]+[hms]\b|\d/g, '');
  return JSON.stringify([cause, words, actor?.username ?? actor?.kind, outcome === 'disrupted' && node]);
}

/** `index 3`, `indexes 3,7-9`, or with several roles `chief 0; worker 0-3`. A sweep's are told by their inputs. */
function membersOf(burst: readonly Judged[], hasRoles: boolean): string | undefined {
  const inputs = new Set(burst.flatMap(({ verdict: { input } }) => (input ? truncate(input, 80) : [])));
  if (inputs.size > 0) return someOf([...inputs].sort());
  const members = burst.flatMap(({ verdict }) => roleAndIndexOf(verdict) ?? []);
  const parts = [...groupBy(members, ({ role }) => role)].map(([role, own]) => {
    const indexes = own.reduce((set, { index }) => set.add(index), new IndexSet());
    return `${hasRoles ? role : indexes.size > 1 ? 'indexes' : 'index'} ${indexes.abridged(60)}`;
  });
  return parts.join('; ') || undefined;
}

/** Splits endings, which are in time order, wherever all was quiet for a while. */
function bursts(endings: readonly Judged[]): [Judged, ...Judged[]][] {
  const all: [Judged, ...Judged[]][] = [];
  for (const ending of endings) {
    const current = all.at(-1);
    const previous = current?.at(-1);
    if (current && previous && !isBefore(began(previous), began(ending), QUIET)) current.push(ending);
    else all.push([ending]);
  }
  return all;
}

function endingGroupOf(burst: [Judged, ...Judged[]], removals: Removals, hasRoles: boolean): EndingGroup {
  const [first] = burst;
  const { cause, node = '', summary, collateralOf } = first.verdict;
  const isMixed =
    first.attempt.outcome === 'failed' && burst.some(({ verdict }) => verdict.summary !== summary);
  const words = isMixed ? errorOf(first.verdict) : summary;
  const at = began(first);
  const removedAt = removals.get(node);
  // An eviction long before the node went was no part of its removal.
  const wasDrained = cause === 'Evicted' && removals.has(node) && !isBefore(at, removedAt, 60 * MINUTE);
  return {
    at,
    title: collateralOf ? 'Collateral' : cause,
    text: collateralOf ? `It followed the ending of ${collateralOf}.` : words,
    outcome: first.attempt.outcome,
    pods: burst.length,
    members: membersOf(burst, hasRoles),
    attempt: first.attempt.id,
    removedNode: node && (NODE_CAUSES.has(cause) || wasDrained) ? node : undefined,
  };
}

export function healingOf(notes: readonly Note[]): EndingGroup[] {
  return notes
    .filter(({ type }) => type === 'Healing')
    .map(({ kind = '', time, message }) => ({
      at: parseTime(time),
      title: kind,
      text: message,
      pods: 0,
      healing: true,
    }));
}

/** `until` is the job's end. What became of its nodes afterwards is no part of its story. */
export function endingGroupsOf(
  judged: readonly Judged[],
  removals: Removals,
  until: number | undefined,
): EndingGroup[] {
  const bad = judged
    .filter(({ attempt }) => isBad(attempt.outcome))
    .sort((a, b) => compareTimes(began(a), began(b)) || (a.attempt.id < b.attempt.id ? -1 : 1));
  const hasRoles = new Set(judged.flatMap(({ verdict }) => roleAndIndexOf(verdict)?.role ?? [])).size > 1;
  const endingGroups = [...groupBy(bad, groupKeyOf).values()]
    .flatMap(bursts)
    .map((burst) => endingGroupOf(burst, removals, hasRoles));
  const told = new Set(endingGroups.map(({ removedNode }) => removedNode));
  for (const [node, at] of removals) {
    if (told.has(node) || at === undefined || isBefore(until, at)) continue;
    endingGroups.push({
      at,
      title: 'Node removed',
      text: `Node ${node} was removed.`,
      pods: 0,
      removedNode: node,
    });
  }
  return inTimeOrder(endingGroups);
}
