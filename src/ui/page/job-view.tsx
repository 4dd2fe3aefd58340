/** One job: its figures, its timeline, and its story or one verdict. It is the same live and in a file. */
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { formatDuration } from '../../util/time.ts';
import type { Verdict } from '../../api/verdict.ts';
import { formatCount } from '../../util/text.ts';
import { type Band, isBad, isOpen, type Picture } from '../model/shapes.ts';
import { changeAddress, useAddress } from './address.ts';
import { Figure, Gaps, State, stateWords, TallyFigures, useTitle } from './parts.tsx';
import { type Place, Rows } from './rows.ts';
import { Story } from './story.tsx';
import { Timeline } from './timeline.tsx';
import { VerdictPanel } from './verdict-panel.tsx';
import { moment } from './words.ts';

interface Props {
  picture: Picture;
  /** When the picture was known to hold. Dumps do not say. */
  asOf?: number;
  useVerdict: (attempt: string | undefined) => Verdict | undefined;
}

export function isUnfinished({ job, bands }: Picture): boolean {
  const hasOpenPods = bands.some(({ attempts }) => attempts.some(({ outcome }) => isOpen(outcome)));
  return hasOpenPods || job?.state === 'Running' || job?.state === 'Pending';
}

function Summary({ picture, asOf }: Omit<Props, 'useVerdict'>): VNode {
  const { job, title, headline, tally } = picture;
  const { done = 0, total, startedAt, endedAt, state, lastProgress } = job ?? {};
  const until = state === 'Running' || state === 'Pending' ? asOf : endedAt;
  return (
    <div class="overview">
      <div>
        <header class="heading">
          <h1>{title}</h1>
          {job && <State job={job} />}
          {job && <span class="faint">{[job.kindName, job.namespace].filter(Boolean).join(' in ')}</span>}
        </header>
        <p class="headline">{headline}</p>
        {lastProgress?.line && state === 'Running' && (
          <p class="faint">Last sign of progress: {lastProgress.line}</p>
        )}
      </div>
      <dl class="figures">
        {total !== undefined && (
          <Figure label="Done" note={`of ${formatCount(total)}`}>
            {formatCount(done)}
          </Figure>
        )}
        {startedAt && until && (
          <Figure label={endedAt ? 'Took' : 'So far'} note={`from ${moment(startedAt).slice(0, -3)}`}>
            {formatDuration(until - startedAt)}
          </Figure>
        )}
        {lastProgress && state === 'Running' && (
          <Figure label="Last progress" note={`from ${lastProgress.pod}`}>
            {asOf ? `${formatDuration(asOf - lastProgress.at)} ago` : moment(lastProgress.at)}
          </Figure>
        )}
        <TallyFigures tally={tally} />
      </dl>
    </div>
  );
}

function whyEmpty({ job }: Picture): string {
  if (job?.state === 'Succeeded')
    return 'Its pods have been deleted, and a success leaves no record of its times. None is known to have ended badly.';
  if (job?.state === 'Failed') return 'Its pods are gone, and no Incident of them is on record.';
  if (job?.state === 'Gone' || job?.state === 'Unknown' || !job)
    return 'No pod of it was found, and no Incident. Old Incidents are removed by age and count.';
  return `It has no pod yet. It is ${stateWords(job)}.`;
}

const hasTrouble = ({ attempts, state }: Band): boolean =>
  state === 'failed' || attempts.some(({ outcome }) => isBad(outcome));

export function JobView({ picture, asOf, useVerdict }: Props): VNode {
  const { bands, endingGroups, span, gaps } = picture;
  const { pod: openId, only } = useAddress().settings;
  const isFiltered = only === 'bad';
  const [chosen, setChosen] = useState<{ row?: number; attempt?: string }>({});
  const [focus, setFocus] = useState<{ id: string }>();
  const all = useMemo(() => new Rows(bands), [bands]);
  const rows = useMemo(() => (isFiltered ? new Rows(bands.filter(hasTrouble)) : all), [all, isFiltered]);
  const isOver = useMemo(() => !isUnfinished(picture), [picture]);
  const opened = all.find(openId)?.attempt;
  // Rows move as a job grows, so the cursor follows its attempt where it has one.
  const cursor =
    rows.find(openId ?? chosen.attempt) ?? (rows.at(chosen.row ?? Infinity) && { row: chosen.row ?? 0 });
  const verdict = useVerdict(opened?.id);
  useTitle(picture.title);
  useLayoutEffect(() => focus && document.getElementById(focus.id)?.focus({ preventScroll: true }), [focus]);

  const open = (attempt: string, id = 'timeline'): void => {
    setChosen({ attempt });
    changeAddress({ pod: attempt }, openId ? 'in place' : 'step');
    setFocus({ id });
  };
  const move = ({ row, attempt }: Place): void => {
    setChosen({ row, attempt: attempt?.id });
    if (openId) changeAddress({ pod: attempt?.id });
  };
  const close = (): void => {
    setChosen({ attempt: openId });
    changeAddress({ pod: undefined });
    setFocus({ id: 'timeline' });
  };
  return (
    <div class="job" onKeyDown={({ key }) => key === 'Escape' && openId && close()}>
      <Summary picture={picture} asOf={asOf} />
      {openId && !opened && (
        <p class="problem">The pod that this link names is gone, and no verdict on it is on record.</p>
      )}
      <div class="columns">
        {span && bands.length > 0 ? (
          <Timeline
            {...{ rows, endingGroups, cursor, isFiltered }}
            span={[span[0], isOver ? span[1] : Math.max(span[1], asOf ?? 0)]}
            onMove={move}
            onOpen={open}
            onFilter={(isOn) => changeAddress({ only: isOn ? 'bad' : undefined })}
          />
        ) : (
          <p class="card empty">{whyEmpty(picture)}</p>
        )}
        {opened ? (
          <VerdictPanel attempt={opened} verdict={verdict} reveal={focus} onClose={close} />
        ) : (
          <Story picture={picture} onOpen={(attempt) => open(attempt, 'verdict')} />
        )}
      </div>
      <Gaps gaps={gaps} />
    </div>
  );
}
