import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { plural } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import type { JobList, Outcome } from '../model/shapes.ts';
import { changeAddress, linkToJob, useAddress } from './address.ts';
import { useFeed, useNow } from './feeds.ts';
import { FeedNotice, Gaps, Icon, Meter, More, State, stateWords, useTitle } from './parts.tsx';
import { computeTime, moment, number } from './words.ts';

const PAGE = 100;
const COUNT_HEADINGS = ['Disruptions', 'Failures', 'Pod time lost', 'Started', 'Duration'];

const captionOf = ({ earlier, kindName, namespace }: JobList['jobs'][number]): string =>
  `${earlier ? 'An earlier ' : ''}${kindName} in ${namespace}`;

function Count({ count, outcome }: { count: number; outcome: Outcome }): VNode {
  return (
    <td class={count > 0 ? 'count' : 'count faint'}>
      {count > 0 && <Icon outcome={outcome} />}
      {number(count)}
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
            <Meter share={done / total} outcome="succeeded" /> {number(done)} of {number(total)}
          </>
        )}
      </td>
      <Count count={job.disruptions} outcome="disrupted" />
      <Count count={job.failures} outcome="failed" />
      <td class={lost.seconds > 0 ? 'count' : 'count faint'}>{computeTime(lost.seconds)}</td>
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

export function JobsView(): VNode {
  const feed = useFeed<JobList>('/api/jobs');
  const { filter = '' } = useAddress().settings;
  const now = useNow(!feed.problem);
  useTitle('Jobs');
  const { namespace, jobs: all = [], gaps = [] } = feed.data ?? {};
  const words = filter.toLowerCase().split(/\s+/);
  const jobs = all.filter((job) => {
    const text = `${job.name} ${captionOf(job)} ${stateWords(job)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const hint = namespace && ' For other namespaces, start holdfast ui with -n or -A.';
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
      {jobs.length > 0 && <JobTable jobs={jobs} now={now} />}
      {feed.data && jobs.length === 0 && (
        <p class="empty">
          {all.length > 0 ? (
            `None of the ${plural(all.length, 'job')} matches “${filter}”.`
          ) : (
            <>There are no jobs here yet.{hint}</>
          )}
        </p>
      )}
      <Gaps gaps={gaps} />
    </main>
  );
}
