/** The compute that bad endings threw away, by what and who was behind them. */
import { groupBy } from '../../util/grouping.ts';
import type { Incident } from '../../api/incident.ts';
import { type ActorKind, nameOf } from '../../verdict/actors.ts';
import { firstCauseFirst } from '../../verdict/report/groups.ts';
import { outcomeOf, tallyOf } from './attempts.ts';
import { jobOfIncident, keyOfJob, timeOfIncident } from './job-list.ts';
import type { Fleet, Share } from './shapes.ts';

type Heading = Pick<Share, 'name' | 'outcome' | 'job'>;

function shares(incidents: readonly Incident[], headingOf: (incident: Incident) => Heading): Share[] {
  const keyOf = ({ job, name = '' }: Heading): string => (job ? keyOfJob(job) : name);
  return [...groupBy(incidents, (incident) => keyOf(headingOf(incident)))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, own]) => ({ ...headingOf(own[0]), ...tallyOf(own.map(({ spec }) => spec)) }));
}

function causeOf({ spec }: Incident): Heading {
  if (spec.collateralOf) return { name: 'Collateral', outcome: 'stopped' };
  return { name: spec.cause, outcome: outcomeOf(spec) };
}

/** A program counts as one actor under all its accounts, and the kubelets as one on all their nodes. */
function actorOf({ spec: { actor } }: Incident): Heading {
  const isProgram = actor?.kind !== 'User' && actor?.kind !== 'ServiceAccount';
  return {
    name:
      actor && nameOf({ kind: actor.kind as ActorKind, username: isProgram ? undefined : actor.username }),
  };
}

function jobOf(incident: Incident): Heading {
  const job = jobOfIncident(incident);
  return { name: job.name, job };
}

export function fleetOf(all: readonly Incident[], since: number): Pick<Fleet, 'total' | 'by'> {
  // Collateral endings are marked as they are in a job's own picture.
  const marked = new Map(
    firstCauseFirst(all.map(({ spec }) => spec)).map((spec) => [spec.uid, spec.collateralOf]),
  );
  const incidents = all
    .map((one) =>
      one.spec.uid ? { ...one, spec: { ...one.spec, collateralOf: marked.get(one.spec.uid) } } : one,
    )
    .filter((incident) => incident.spec.category !== 'None' && (timeOfIncident(incident) ?? since) >= since);
  return {
    total: tallyOf(incidents.map(({ spec }) => spec)),
    by: {
      cause: shares(incidents, causeOf),
      actor: shares(incidents, actorOf),
      pool: shares(incidents, ({ spec }) => ({ name: spec.nodePool })),
      job: shares(incidents, jobOf),
    },
  };
}
