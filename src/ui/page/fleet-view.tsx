import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Fleet, FleetPeriod, Lost, Share } from '../model/shapes.ts';
import { linkToJob, useOption } from './address.ts';
import { useFeed } from './feeds.ts';
import { Choice, FeedNotice, Gaps, Icon, Meter, More, TallyFigures, useTitle } from './parts.tsx';
import { computeTime, MEASURES, number } from './words.ts';

const PAGE = 8;
const PERIODS: Record<FleetPeriod, string> = { day: '24 hours', week: '7 days', all: 'All on record' };

interface BreakdownProps {
  title: string;
  shares: readonly Share[];
  measure: keyof Lost;
  unnamed?: string;
}

function Breakdown({ title, shares, measure, unnamed }: BreakdownProps): VNode {
  const [limit, setLimit] = useState(PAGE);
  const sorted = shares.toSorted((a, b) => b.lost[measure] - a.lost[measure] || b.endings - a.endings);
  const most = sorted[0]?.lost[measure] ?? 0;
  return (
    <section class="card">
      <table class="shares" aria-label={title}>
        <thead>
          <tr>
            <th scope="col">{title}</th>
            <td />
            <th scope="col" class="count">
              Lost
            </th>
            <th scope="col" class="count">
              Pods
            </th>
          </tr>
        </thead>
        <tbody>
          {sorted.slice(0, limit).map(({ name, job, outcome, lost, endings }) => (
            <tr>
              <th scope="row" class={name ? undefined : 'faint'}>
                {outcome && <Icon outcome={outcome} />}
                {job ? <a href={linkToJob(job)}>{name}</a> : (name ?? unnamed)}
                {job && <span class="faint"> in {job.namespace}</span>}
              </th>
              <td>
                <Meter share={lost[measure] / most} outcome={outcome} />
              </td>
              <td class="count">{computeTime(lost[measure])}</td>
              <td class="count faint">{number(endings)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <More left={sorted.length - limit} onClick={() => setLimit(limit + 5 * PAGE)} />
    </section>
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
        <h1>Compute lost</h1>
        {fleet && (
          <span class="faint">{fleet.namespace ? `in ${fleet.namespace}` : 'in all namespaces'}</span>
        )}
        <Choice label="Measure" options={MEASURES} value={measure} onChange={setMeasure} />
        <Choice label="Period" options={PERIODS} value={period} onChange={setPeriod} />
      </header>
      <FeedNotice feed={feed} />
      {fleet?.total.endings === 0 && <p class="empty">No bad ending is on record for this period.</p>}
      {fleet && fleet.total.endings > 0 && (
        <>
          <p class="headline">
            What pods had run for when they ended badly. A job that keeps checkpoints loses less.
          </p>
          <dl class="figures">
            <TallyFigures tally={fleet.total} />
          </dl>
          <div class="breakdowns">
            <Breakdown title="By cause" shares={fleet.by.cause} measure={measure} />
            <Breakdown
              title="By actor"
              shares={fleet.by.actor}
              measure={measure}
              unnamed="Nobody, or unknown"
            />
            <Breakdown
              title="By node pool"
              shares={fleet.by.pool}
              measure={measure}
              unnamed="No pool known"
            />
            <Breakdown title="By job" shares={fleet.by.job} measure={measure} />
          </div>
        </>
      )}
      <Gaps gaps={fleet?.gaps ?? []} />
    </main>
  );
}
