/** Incidents as the daily totals count them. One that an earlier release stored has no place in them. */
import type { KubeObject } from '../../api/kubernetes.ts';
import { truncate } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { amountOf } from '../../verdict/account/amounts.ts';
import { type Accounted, lossesOf } from '../../verdict/account/losses.ts';
import { SECOND } from '../../verdict/timing.ts';
import { type Heading, labelsWord, type Place } from './day.ts';
import type { IncidentLoss, Span } from './next-day.ts';

/** A user's name may be of any length. */
const MAX_ACTOR = 120;

/** An Incident's name, its age, and what the account reads. */
export interface AccountedIncident extends KubeObject {
  spec: Accounted;
}

export function placeOf({
  namespace = '',
  nodePool = '',
  account,
}: Pick<Accounted, 'namespace' | 'nodePool' | 'account'>): Place {
  return {
    namespace,
    labels: labelsWord(account?.labels ?? {}),
    pool: nodePool,
    capacity: account?.capacity ?? '',
  };
}

export const ranAt = (place: Place): Heading => ({ ...place, kind: 'ran', cause: '', actor: '' });

export function incidentLosses(incidents: readonly AccountedIncident[]): IncidentLoss[] {
  const created = new Map(
    incidents.map(({ metadata, spec }) => [spec, parseTime(metadata.creationTimestamp)]),
  );
  return lossesOf([...created.keys()]).flatMap(({ verdict, first, actor = '', lost, upTo }) => {
    const [until, createdAt] = [parseTime(verdict.endedAt), created.get(verdict)];
    if (!verdict.account || until === undefined || createdAt === undefined) return [];
    const kind = upTo ? 'lostUpTo' : 'lost';
    const heading: Heading = {
      ...placeOf(verdict),
      kind,
      cause: first.cause,
      actor: truncate(actor, MAX_ACTOR),
    };
    return [{ heading, lost, from: until - (verdict.lost?.seconds ?? 0) * SECOND, until, createdAt }];
  });
}

/** The running time of a pod that may be gone. An operator that was leading at the time has counted it. */
export function spanOfIncident({ spec }: AccountedIncident): Span | undefined {
  const [from, until] = [parseTime(spec.startedAt), parseTime(spec.endedAt)];
  if (!spec.account || from === undefined || until === undefined) return undefined;
  return {
    heading: ranAt(placeOf(spec)),
    rate: amountOf(1, spec.account),
    isOfRun: spec.owners[0]?.kind === 'Run',
    from,
    knownAt: from,
    end: { at: until, knownAt: until },
  };
}
