/** A period's useful and lost time, from the daily totals as `holdfast report` gives it, or else from Incidents. */
import { type Day, DAY, startOfDay } from '../../engine/totals/day.ts';
import { placeOf } from '../../engine/totals/incident-losses.ts';
import { type Dimension, type Item, itemsOf, keyIn, labelsKept, sumItems } from '../../engine/totals/sums.ts';
import { groupBy } from '../../util/grouping.ts';
import { outcomeOfCause, tallyOf } from './attempts.ts';
import { type IncidentLoss, keyOfJob } from './job-list.ts';
import {
  type Fleet,
  FLEET_PERIODS,
  type FleetPeriod,
  type FleetTable,
  type Selection,
  type Share,
} from './shapes.ts';

export const startOf = (period: FleetPeriod, now: number): number =>
  startOfDay(now) - FLEET_PERIODS[period] * DAY;

function itemOf({ verdict, job, first, actor = '', lost, upTo }: IncidentLoss): Item {
  const place = placeOf({ ...verdict, namespace: job.namespace });
  return { ...place, ...lost, kind: 'lost', cause: first.cause, actor, upTo, endings: 1 };
}

const dimensionOf = (table: FleetTable, teamLabel: string): Dimension =>
  table === 'team' ? `label:${teamLabel}` : table;

/** The first of the labels that the administrator has the totals keep. */
export const teamLabelOf = (days: readonly Day[] = []): string => labelsKept(days.slice(-1))[0] ?? 'team';

const since = (losses: readonly IncidentLoss[], from: number): IncidentLoss[] =>
  losses.filter(({ at = from }) => at >= from);

export function selected(
  losses: readonly IncidentLoss[],
  { by, key, period }: Selection,
  teamLabel: string,
  now: number,
): IncidentLoss[] {
  return since(losses, startOf(period, now)).filter(
    (loss) => keyIn(itemOf(loss), dimensionOf(by, teamLabel)) === key,
  );
}

export interface Records {
  /** Absent if they cannot be read. */
  days?: readonly Day[];
  losses: readonly IncidentLoss[];
  namespace?: string;
}

export function fleetOf({ days, losses: all, namespace }: Records, from: number): Omit<Fleet, 'gaps'> {
  const losses = since(all, from);
  const items = days ? itemsOf(days, namespace) : losses.map(itemOf);
  const teamLabel = teamLabelOf(days);
  const sum = (some: readonly Item[], table: FleetTable): ReturnType<typeof sumItems<{ endings: number }>> =>
    sumItems(some, dimensionOf(table, teamLabel), (own) => ({
      endings: own.reduce((count, { endings }) => count + endings, 0),
    }));
  const ofPlaces = (table: FleetTable): Share[] =>
    sum(items, table).rows.map(({ key, lost, upTo, endings, useful }) => ({
      key,
      lost,
      upTo,
      endings,
      useful: days && useful,
    }));
  const lostItems = items.filter(({ kind }) => kind === 'lost');
  const ofEndings = (table: FleetTable): Share[] =>
    sum(lostItems, table).rows.map(({ key, lost, upTo, endings }) => ({ key, lost, upTo, endings }));
  const { useful, held, goodput: _goodput, ...total } = sum(items, 'namespace').total;
  return {
    namespace,
    teamLabel,
    total: { ...total, ...(days && { useful, held }) },
    by: {
      namespace: ofPlaces('namespace'),
      team: ofPlaces('team'),
      cause: ofEndings('cause').map((share) => ({ ...share, outcome: outcomeOfCause(share.key) })),
      actor: ofEndings('actor'),
      pool: ofPlaces('pool'),
    },
    jobs: [...groupBy(losses, ({ job }) => keyOfJob(job)).values()].map((own) => {
      const [[{ job }], { lost, upTo, endings }] = [own, tallyOf(own)];
      return { key: job.name, job, lost, upTo, endings };
    }),
  };
}
