import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { parseTime } from '../../util/time.ts';
import type { Note, Verdict, VerdictFact } from '../../api/verdict.ts';
import { furtherEvidence } from '../../verdict/further-evidence.ts';
import { type Attempt, isBad } from '../model/shapes.ts';
import { linkWithKey } from './feeds.ts';
import { Icon } from './parts.tsx';
import { clock, heldWords, lostTime, moment, outcomeWords, timeWords } from './words.ts';

function Section({ title, children }: { title: string; children: ComponentChildren }): VNode | null {
  if (!children) return null;
  return (
    <section>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Advice({
  alternatives = [],
  nextSteps = [],
}: Pick<Note, 'alternatives' | 'nextSteps'>): VNode {
  return (
    <>
      <Section title="What else fits, likeliest first">
        {alternatives.length > 0 && (
          <ol class="suspects">
            {alternatives.map(({ cause, reason }) => (
              <li>
                {cause}: {reason}
              </li>
            ))}
          </ol>
        )}
      </Section>
      {nextSteps.length > 0 && (
        <details>
          <summary>How to settle it</summary>
          {nextSteps.map(({ description, command }) => (
            <>
              <p>{description}:</p>
              <pre>{command}</pre>
            </>
          ))}
        </details>
      )}
    </>
  );
}

function Facts({ facts }: { facts: readonly VerdictFact[] }): VNode {
  return (
    <ol class="facts">
      {facts.map(({ time, source, text }) => {
        const at = parseTime(time);
        return (
          <li>
            <time dateTime={time}>{at && clock(at)}</time>
            <span>
              {text} <span class="faint">[{source}]</span>
            </span>
          </li>
        );
      })}
    </ol>
  );
}

function Details({ verdict }: { verdict: Verdict }): VNode {
  const { category, remedy, timeline, terminationMessage, protection, remarks } = verdict;
  const facts = [...timeline, ...furtherEvidence(verdict)];
  const measures = protection?.measures.length ? `${protection.measures.join(', ')}. ` : '';
  return (
    <>
      <Section title="Remedy">{category !== 'None' && <p>{remedy}</p>}</Section>
      <Section title="Its last words">{terminationMessage && <pre>{terminationMessage}</pre>}</Section>
      <Section title="Evidence">{facts.length > 0 && <Facts facts={facts} />}</Section>
      <Section title="Protection">{protection && <p>{measures + protection.explanation}</p>}</Section>
      <Section title="Also">
        {remarks?.map((remark) => (
          <p>{remark}</p>
        ))}
      </Section>
      <Advice alternatives={verdict.alternatives} nextSteps={verdict.nextSteps} />
    </>
  );
}

function particulars(attempt: Attempt, verdict: Verdict | undefined): [string, string | undefined][] {
  const { actor, nodePool, lost, exitCode, confidence, collateralOf, checkpoint } = verdict ?? {};
  const savedAt = parseTime(checkpoint?.time);
  return [
    ['Input', verdict?.input],
    ['Pod', attempt.pod],
    ['Node', nodePool ? `${attempt.node}, of the pool ${nodePool}` : attempt.node],
    ['Time', timeWords(attempt)],
    ['Actor', actor && (actor.username ? `${actor.username} (${actor.kind})` : actor.kind)],
    ['Follows', collateralOf],
    ['Excused', verdict?.excused ? 'It counts against no limit' : undefined],
    ['Confidence', isBad(attempt.outcome) ? confidence : undefined],
    ['Exit code', exitCode?.toString()],
    ['Lost', lost && [lostTime(lost.seconds, !checkpoint), heldWords(lost)].filter(Boolean).join(' · ')],
    ['Checkpoint', savedAt ? moment(savedAt) : undefined],
  ];
}

function CopyLink({ attempt }: { attempt: Attempt }): VNode {
  const [copied, setCopied] = useState<string>();
  const copy = (): void =>
    void navigator.clipboard.writeText(linkWithKey()).then(() => setCopied(attempt.id));
  return (
    <button type="button" onClick={copy}>
      {copied === attempt.id ? 'Copied' : 'Copy link'}
    </button>
  );
}

interface Props {
  attempt: Attempt;
  verdict?: Verdict;
  /** Changes with each request to open it. */
  reveal: unknown;
  onClose: () => void;
}

export function VerdictPanel({ attempt, verdict, reveal, onClose }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  // In a narrow window it is below the timeline. It grows when its verdict arrives.
  useLayoutEffect(() => panel.current?.scrollIntoView({ block: 'nearest' }), [reveal, verdict === undefined]);
  return (
    <aside ref={panel} class="card side" id="verdict" aria-label="Verdict" tabIndex={-1}>
      <header>
        <h2>
          <Icon outcome={attempt.outcome} />
          {outcomeWords(attempt)}
        </h2>
        <CopyLink attempt={attempt} />
        <button type="button" onClick={onClose}>
          Close
        </button>
      </header>
      {verdict && <p class="summary">{verdict.summary}</p>}
      <dl class="particulars">
        {particulars(attempt, verdict).map(
          ([label, value]) =>
            value && (
              <>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </>
            ),
        )}
      </dl>
      {verdict && <Details verdict={verdict} />}
    </aside>
  );
}
