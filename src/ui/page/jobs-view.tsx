import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount, plural } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { goodputWords } from '../../verdict/account/amounts.ts';
import type { FleetPeriod, JobList, Outcome } from '../model/shapes.ts';
import { changeAddress, linkToJob, useAddress, withQuery } from './address.ts';
import { useFeed, useNow } from './feeds.ts';
import { FeedNotice, Gaps, Icon, Meter, More, State, stateWords, useTitle } from './parts.tsx';
import { lostTime, moment, PERIODS } from './words.ts';

const PAGE = 100;
const COUNT_HEADINGS = ['Disruptions', 'Failures', 'Pod time lost', 'Goodput', 'Started', 'Duration'];

const captionOf = ({ earlier, kindName, namespace }: JobList['jobs'][number]): string =>
  `${earlier ? 'An earlier ' : ''}${kindName} in ${namespace}`;

function Count({ count, outcome }: { count: number; outcome: Outcome }): VNode {
  return (
    <td class={count > 0 ? 'count' : 'count faint'}>
      {count > 0 && <Icon outcome={outcome} />}
      {formatCount(count)}
    </td>
  );
}

function JobRow({ job, now }: { job: JobList['jobs'][number]; now: number }): VNode {
  const { done = 0, total, startedAt, lost } = job;
  const until = job.state === 'Running' || job.state === 'Pending' ? now : job.endedAt;
  return (
    <tr>
      <th scope="row">
        <a href={linkToJob(job)}>{job.name}</a>
        <small>{captionOf(job)}</small>
      </th>
      <td>
        <State job={job} />
      </td>
      <td class="progress">
        {total !== undefined && (
          <>
            <Meter share={done / total} outcome="succeeded" /> {formatCount(done)} of {formatCount(total)}
          </>
        )}
      </td>
      <Count count={job.disruptions} outcome="disrupted" />
      <Count count={job.failures} outcome="failed" />
      <td class={lost.seconds > 0 ? 'count' : 'count faint'}>{lostTime(lost.seconds, job.upTo)}</td>
      <td class="count">{goodputWords(job)}</td>
      <td class="count">{startedAt && moment(startedAt)}</td>
      <td class="count">{startedAt && until && formatDuration(until - startedAt)}</td>
    </tr>
  );
}

function JobTable({ jobs, now }: { jobs: JobList['jobs']; now: number }): VNode {
  const [limit, setLimit] = useState(PAGE);
  return (
    <div class="card wide">
      <table class="jobs">
        <thead>
          <tr>
            {['Job', 'State', 'Done', ...COUNT_HEADINGS].map((heading) => (
              <th scope="col" class={COUNT_HEADINGS.includes(heading) ? 'count' : undefined}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {jobs.slice(0, limit).map((job) => (
            <JobRow key={linkToJob(job)} job={job} now={now} />
          ))}
        </tbody>
      </table>
      <More left={jobs.length - limit} onClick={() => setLimit(limit + PAGE)} />
    </div>
  );
}

function whyEmpty({ jobs, namespace }: JobList, filter: string, isSelection: boolean): string {
  if (jobs.length > 0) return `None of the ${plural(jobs.length, 'job')} matches “${filter}”.`;
  if (isSelection)
    return 'No such ending is on record. Incidents are removed by age and count, sooner than the daily totals.';
  return `There are no jobs here yet.${namespace ? ' For other namespaces, start holdfast ui with -n or -A.' : ''}`;
}

export function JobsView(): VNode {
  const { filter = '', by, is: key, period } = useAddress().settings;
  const feed = useFeed<JobList>(withQuery('/api/jobs', { by, key, period }));
  const now = useNow(!feed.problem);
  useTitle('Jobs');
  const { namespace, jobs: all = [], gaps = [] } = feed.data ?? {};
  const words = filter.toLowerCase().split(/\s+/);
  const jobs = all.filter((job) => {
    const text = `${job.name} ${captionOf(job)} ${stateWords(job)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  return (
    <main>
      <header class="heading">
        <h1>Jobs</h1>
        {feed.data && <span class="faint">{namespace ? `in ${namespace}` : 'in all namespaces'}</span>}
        <input
          type="search"
          aria-label="Filter jobs"
          placeholder="Filter by name, kind, state or reason"
          value={filter}
          onInput={({ currentTarget }) => changeAddress({ filter: currentTarget.value })}
        />
      </header>
      <FeedNotice feed={feed} />
      {key && (
        <p class="headline">
          Only the endings whose {by} is <strong>{key}</strong> ({PERIODS[(period ?? 'week') as FleetPeriod]}
          ). <a href="#/">Show all jobs</a>
        </p>
      )}
      {jobs.length > 0 && <JobTable jobs={jobs} now={now} />}
      {feed.data && jobs.length === 0 && (
        <p class="empty">{whyEmpty(feed.data, filter, key !== undefined)}</p>
      )}
      <Gaps gaps={gaps} />
    </main>
  );
}
