/** Small pieces that several views share. */
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { formatCount } from '../../util/text.ts';
import { goodputWords } from '../../verdict/account/amounts.ts';
import type { JobSummary, Outcome, Tally } from '../model/shapes.ts';
import type { Feed } from './feeds.ts';
import { healingAt, removalAt, symbolAt } from './symbols.ts';
import { heldWords, lostTime } from './words.ts';

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Holdfast`), [title]);
}

/** With no outcome, a node's removal. */
export function Icon({ outcome, healing }: { outcome?: Outcome; healing?: boolean }): VNode {
  return (
    <svg class={`icon ${outcome ?? 'removal'}`} viewBox="-7 -7 14 14" aria-hidden="true">
      <path d={outcome ? symbolAt(outcome, 0, 0, 5) : healing ? healingAt(0, 0) : removalAt(0, 4)} />
    </svg>
  );
}

const STATES: Record<JobSummary['state'], [Outcome, string]> = {
  Pending: ['waiting', 'Pending'],
  Running: ['running', 'Running'],
  Suspended: ['stopped', 'Suspended'],
  Succeeded: ['succeeded', 'Succeeded'],
  Failed: ['failed', 'Failed'],
  Gone: ['stopped', 'Gone'],
  Unknown: ['stopped', 'Not found'],
};

export function stateWords({ state, reason }: JobSummary): string {
  const [, words] = STATES[state];
  return reason && reason !== state ? `${words}: ${reason}` : words;
}

export function State({ job }: { job: JobSummary }): VNode {
  const [outcome] = STATES[job.state];
  return (
    <span class={`state ${outcome}`}>
      <Icon outcome={outcome} />
      {stateWords(job)}
    </span>
  );
}

export function Meter({ share, outcome }: { share: number; outcome?: Outcome }): VNode {
  return (
    <span class={`meter ${outcome ?? ''}`} aria-hidden="true">
      <span style={{ width: `${Math.min(1, share || 0) * 100}%` }} />
    </span>
  );
}

export function Figure(props: { label: string; note?: string; children: ComponentChildren }): VNode {
  return (
    <div class="figure">
      <dt>{props.label}</dt>
      <dd>
        {props.children} {props.note && <small>{props.note}</small>}
      </dd>
    </div>
  );
}

export function TallyFigures({ tally }: { tally: Tally }): VNode {
  const { disruptions, failures, lost, upTo, goodput } = tally;
  return (
    <>
      <Figure label="Disruptions">{formatCount(disruptions)}</Figure>
      <Figure label="Failures">{formatCount(failures)}</Figure>
      <Figure label="Pod time lost" note={heldWords(lost)}>
        {lostTime(lost.seconds, upTo)}
      </Figure>
      {goodput !== undefined && <Figure label="Goodput">{goodputWords(tally)}</Figure>}
    </>
  );
}

export function Gaps({ gaps }: { gaps: readonly string[] }): VNode | null {
  if (gaps.length === 0) return null;
  return (
    <ul class="gaps" aria-label="What is not shown">
      {gaps.map((gap) => (
        <li>{gap}</li>
      ))}
    </ul>
  );
}

export function FeedNotice({ feed: { data, problem } }: { feed: Feed<unknown> }): VNode | null {
  if (!problem) return data ? null : <p class="empty">Reading the cluster…</p>;
  return (
    <p class="problem" role="alert">
      {data !== undefined && <strong>Out of date. </strong>}
      {problem}
    </p>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: Record<T & string, string>;
  value: T;
  onChange: (value: T) => void;
}

export function Choice<T extends string>({ label, options, value, onChange }: ChoiceProps<T>): VNode {
  return (
    <div class="choice" role="group" aria-label={label}>
      {(Object.entries(options) as [T, string][]).map(([key, words]) => (
        <button type="button" aria-pressed={key === value} onClick={() => onChange(key)}>
          {words}
        </button>
      ))}
    </div>
  );
}

export function More({ left, onClick }: { left: number; onClick: () => void }): VNode | null {
  if (left <= 0) return null;
  return (
    <button type="button" class="more" onClick={onClick}>
      Show more ({formatCount(left)} left)
    </button>
  );
}
