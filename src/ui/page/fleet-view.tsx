import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../../util/text.ts';
import { goodput, goodputWords, hours } from '../../verdict/account/amounts.ts';
import {
  type Fleet,
  FLEET_TABLES,
  type FleetPeriod,
  type JobRef,
  type Lost,
  type Share,
} from '../model/shapes.ts';
import { linkTo, linkToJob, useOption } from './address.ts';
import { useFeed } from './feeds.ts';
import { Choice, FeedNotice, Figure, Gaps, Icon, Meter, More, useTitle } from './parts.tsx';
import { lostTime, MEASURES, PERIODS } from './words.ts';

const PAGE = 8;
const TITLES = {
  namespace: 'By namespace',
  team: 'By team',
  cause: 'By cause',
  actor: 'By actor',
  pool: 'By node pool',
};

type Measure = keyof Lost;

const goodputOf = ({ useful, lost, upTo }: Share, measure: Measure): string | undefined =>
  useful &&
  goodputWords({ goodput: goodput(useful[measure], lost[measure]), upTo: upTo && lost[measure] > 0 });

interface BreakdownProps {
  title: string;
  shares: readonly (Share & { job?: JobRef })[];
  total?: Share;
  measure: Measure;
  linkOf: (share: Share & { job?: JobRef }) => string;
}

function Breakdown({ title, shares, total, measure, linkOf }: BreakdownProps): VNode {
  const [limit, setLimit] = useState(PAGE);
  const sorted = shares.toSorted((a, b) => b.lost[measure] - a.lost[measure] || b.endings - a.endings);
  const most = sorted[0]?.lost[measure] ?? 0;
  const hasGoodput = shares.some(({ useful }) => useful);
  const cells = (share: Share): VNode => (
    <>
      <td class="count">{lostTime(share.lost[measure], share.upTo)}</td>
      <td class="count faint">{formatCount(share.endings)}</td>
      {hasGoodput && <td class="count">{goodputOf(share, measure)}</td>}
    </>
  );
  return (
    <section class="card wide">
      <table class="shares" aria-label={title}>
        <thead>
          <tr>
            <th scope="col">{title}</th>
            <td />
            {['Lost', 'Pods', ...(hasGoodput ? ['Goodput'] : [])].map((heading) => (
              <th scope="col" class="count">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, limit).map((share) => (
            <tr>
              <th scope="row">
                {share.outcome && <Icon outcome={share.outcome} />}
                {share.endings > 0 ? <a href={linkOf(share)}>{share.key}</a> : share.key}
                {share.job && (
                  <span class="faint">
                    {' '}
                    {share.job.kind} in {share.job.namespace}
                  </span>
                )}
              </th>
              <td>
                <Meter share={share.lost[measure] / most} outcome={share.outcome} />
              </td>
              {cells(share)}
            </tr>
          ))}
        </tbody>
        {total && (
          <tfoot>
            <tr>
              <th scope="row" colSpan={2}>
                Total{sorted.length > limit && ` of all ${formatCount(sorted.length)}`}
              </th>
              {cells(total)}
            </tr>
          </tfoot>
        )}
      </table>
      <More left={sorted.length - limit} onClick={() => setLimit(limit + 5 * PAGE)} />
    </section>
  );
}

function Totals({ fleet, measure, period }: { fleet: Fleet; measure: Measure; period: FleetPeriod }): VNode {
  const { total, by, jobs, teamLabel } = fleet;
  const { useful, lost, held, upTo, endings } = total;
  return (
    <>
      <dl class="figures">
        {useful && <Figure label="Useful">{hours(useful[measure])}</Figure>}
        <Figure label="Lost">{lostTime(lost[measure], upTo)}</Figure>
        <Figure label="Pods that ended badly">{formatCount(endings)}</Figure>
        {goodputOf(total, measure) && <Figure label="Goodput">{goodputOf(total, measure)}</Figure>}
        {held && <Figure label="Held by protection">{hours(held[measure])}</Figure>}
      </dl>
      <p class="headline">
        Lost time is work that must be done again. A group's whole loss is under its first cause. A team is a
        value of the label “{teamLabel}”. Days begin at midnight UTC.
      </p>
      <div class="breakdowns">
        {FLEET_TABLES.filter((table) => by[table].length > 0).map((table) => (
          <Breakdown
            key={table}
            title={TITLES[table]}
            shares={by[table]}
            linkOf={({ key }) => linkTo('/', { by: table, is: key, period })}
            {...{ total, measure }}
          />
        ))}
        {jobs.length > 0 && (
          <Breakdown
            title="Jobs on record"
            shares={jobs}
            measure={measure}
            linkOf={({ job }) => (job ? linkToJob(job) : '')}
          />
        )}
      </div>
    </>
  );
}

export function FleetView(): VNode {
  const [period, setPeriod] = useOption('period', PERIODS, 'week');
  const [measure, setMeasure] = useOption('measure', MEASURES, 'seconds');
  const feed = useFeed<Fleet>(`/api/fleet/${period}`);
  const fleet = feed.data;
  useTitle('Fleet');
  return (
    <main>
      <header class="heading">
        <h1>Fleet</h1>
        {fleet && (
          <span class="faint">{fleet.namespace ? `in ${fleet.namespace}` : 'in all namespaces'}</span>
        )}
        <Choice label="Measure" options={MEASURES} value={measure} onChange={setMeasure} />
        <Choice label="Period" options={PERIODS} value={period} onChange={setPeriod} />
      </header>
      <FeedNotice feed={feed} />
      {fleet && fleet.by.namespace.length > 0 && <Totals {...{ fleet, measure, period }} />}
      {fleet?.by.namespace.length === 0 && (
        <p class="empty">
          {fleet.total.useful
            ? 'No batch pod ran in this period. The totals can be a minute behind.'
            : 'No bad ending is on record for this period.'}
        </p>
      )}
      <Gaps gaps={fleet?.gaps ?? []} />
    </main>
  );
}
