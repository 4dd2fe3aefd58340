/** Settles the verdicts of a Run's group once its attempt is over, and all is known of it. */
import type { IncidentSpec } from '../../api/incident.ts';
import type { Amount } from '../../api/verdict.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import type { Checkpoint } from '../evidence.ts';
import { SECOND } from '../timing.ts';
import { amountOf, NOTHING, plus, type Resources, rounded } from './amounts.ts';
import { isExact, type PodTime, unsavedSeconds } from './pod-time.ts';

/** A member that had finished when its group was restarted. */
export type FinishedMember = Pick<PodTime, 'from' | 'until'> & Resources;

export function storedCheckpoint(checkpoint: Checkpoint | undefined): IncidentSpec['checkpoint'] {
  if (!isExact(checkpoint)) return undefined;
  return { time: checkpoint?.at === undefined ? undefined : formatTime(checkpoint.at) };
}

/** Another member may have saved this one's work after it ended. */
export function withGroupCheckpoint(spec: IncidentSpec, checkpoint: Checkpoint | undefined): IncidentSpec {
  const { lost, account } = spec;
  const until = parseTime(spec.endedAt);
  if (!checkpoint || !lost || !account || until === undefined) return spec;
  const seconds = unsavedSeconds(until - lost.seconds * SECOND, until, checkpoint.at);
  return { ...spec, lost: rounded(amountOf(seconds, account)), checkpoint: storedCheckpoint(checkpoint) };
}

export function repeatedWork(
  finished: FinishedMember[],
  checkpoint: Checkpoint | undefined,
): Amount | undefined {
  const amounts = finished.map((one) => amountOf(unsavedSeconds(one.from, one.until, checkpoint?.at), one));
  return amounts.length > 0 ? rounded(amounts.reduce((sum, one) => plus(sum, one), NOTHING)) : undefined;
}
