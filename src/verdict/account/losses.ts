/** What bad endings lost, and whose doing that was. A group's whole loss belongs to its first cause. */
import type { IncidentSpec } from '../../api/incident.ts';
import type { Amount, Verdict } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { parseTime } from '../../util/time.ts';
import { type ActorKind, nameOf } from '../actors.ts';
import { LOST_PEER } from '../last-words.ts';
import { firstCauses, type GroupMember } from '../report/groups.ts';
import { SECOND } from '../timing.ts';
import { pick } from '../trim.ts';
import { NOTHING, plus } from './amounts.ts';

const ACCOUNTED = [
  ...(['pod', 'namespace', 'uid', 'owners', 'nodePool', 'account', 'cause', 'category', 'actor'] as const),
  ...([
    'startedAt',
    'beganAt',
    'endedAt',
    'exitCode',
    'lost',
    'alsoLost',
    'checkpoint',
    'collateralOf',
    'firstCause',
  ] as const),
];

/** As much of a verdict as the account reads. */
export type Accounted = GroupMember & Pick<IncidentSpec, (typeof ACCOUNTED)[number]>;

export function accountedPart(verdict: Accounted): Accounted {
  const part = pick(verdict, ...ACCOUNTED);
  // A copy, since a slice would keep the whole message in memory.
  const [words] = LOST_PEER.exec(verdict.terminationMessage ?? '') ?? [];
  return words ? { ...part, terminationMessage: Buffer.from(words).toString() } : part;
}

export interface Loss<V> {
  verdict: V;
  /** The ending that brought this one about, which is usually itself. */
  first: NonNullable<Verdict['firstCause']>;
  /** Who was behind that. */
  actor?: string;
  lost: Amount;
  /** Nothing shows what the program had saved, so it may have lost less. */
  upTo: boolean;
}

/** An earlier release stored no end, but counted the loss from the start. */
export function endOf({ endedAt, startedAt, beganAt, lost }: Accounted): number | undefined {
  const start = parseTime(startedAt);
  return parseTime(endedAt) ?? (start && lost ? start + lost.seconds * SECOND : parseTime(beganAt));
}

/** What has been counted of a pod's time, which a better verdict on the pod keeps. */
export function timeIn({ endedAt, lost, checkpoint, firstCause, alsoLost }: Verdict): Partial<Verdict> {
  return { endedAt, lost, checkpoint, firstCause, alsoLost };
}

/** A program counts as one actor under all its accounts, and the kubelets as one on all their nodes. */
function actorName(actor: Verdict['actor']): string | undefined {
  const isProgram = actor?.kind !== 'User' && actor?.kind !== 'ServiceAccount';
  return actor && nameOf({ kind: actor.kind as ActorKind, username: isProgram ? undefined : actor.username });
}

/** A success has a loss only if its job forgot it, and ran it again. */
const isBad = ({ category, lost, waiting }: Accounted): boolean =>
  (category !== 'None' || lost !== undefined) && !waiting;
const lostBy = ({ lost = NOTHING, alsoLost = NOTHING }: Accounted): Amount => plus(lost, alsoLost);
const isUpTo = (verdict: Accounted): boolean => !verdict.checkpoint && lostBy(verdict).seconds > 0;

/** One for each bad ending. */
export function lossesOf<V extends Accounted>(verdicts: readonly V[]): Loss<V>[] {
  const bad = verdicts.filter(isBad);
  const guessed = firstCauses(bad, (_, { account }) => account?.inGroup === true);
  const keyOf = ({ namespace, owners }: V, pod: string): string => `${namespace}/${owners[0]?.uid}/${pod}`;
  const byName = groupBy(bad, (verdict) => keyOf(verdict, verdict.pod));
  return bad.map((verdict) => {
    const { firstCause: recorded } = verdict;
    // Late evidence may have improved the first cause's own verdict.
    const { pod, cause, actor } = recorded
      ? (byName.get(keyOf(verdict, recorded.pod))?.[0] ?? recorded)
      : (guessed.get(verdict) ?? verdict);
    const first = { pod, cause, actor };
    return { verdict, first, actor: actorName(actor), lost: lostBy(verdict), upTo: isUpTo(verdict) };
  });
}

export function totalLoss(verdicts: readonly Accounted[]): { lost: Amount; upTo: boolean } {
  const bad = verdicts.filter(isBad);
  return { lost: bad.reduce((sum, verdict) => plus(sum, lostBy(verdict)), NOTHING), upTo: bad.some(isUpTo) };
}
