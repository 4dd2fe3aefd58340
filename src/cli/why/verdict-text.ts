/** Verdicts as text: one in full, or a group of like ones in a few lines. */
import { groupBy } from '../../util/grouping.ts';
import { oneLine, plural, someOf } from '../../util/text.ts';
import type { NextStep, Verdict, VerdictFact } from '../../api/verdict.ts';
import { lostWords } from '../../verdict/account/job-account.ts';
import { furtherEvidence } from '../../verdict/further-evidence.ts';
import { needsRemedy } from '../../verdict/report/remedy.ts';

const NAMES_IN_BRIEF = 3;
const DIFFERENT_ERRORS = 5;
const LAST_LINES = 12;

/** Gives back those sentences of a text that it has not been given before. */
export type Once = (text: string | undefined) => string;

export function sayingOnce(): Once {
  const said = new Set<string>();
  return (text = '') =>
    text
      .split(/(?<=\.) (?=[A-Z])/)
      .filter((sentence) => !said.has(sentence) && said.add(sentence))
      .join(' ');
}

/** Callers flatten each value to one line, so that a name or a message cannot pass for a part of the report. */
function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [`  ${title}:`, ...lines.map((line) => `    ${line}`)] : [];
}

function row(label: string, value: string | undefined): string[] {
  return value ? [`  ${`${label}:`.padEnd(12)}${oneLine(value)}`] : [];
}

function factLine({ time, source, text }: VerdictFact): string {
  return `${time ? `${oneLine(time)}  ` : ''}${oneLine(`${text} [${source}]`)}`;
}

export function suspectLines(alternatives: Verdict['alternatives'] = [], isOpen = true): string[] {
  const lines = alternatives.map(({ cause, reason }, i) => oneLine(`${i + 1}. ${cause}: ${reason}`));
  return section(isOpen ? 'Suspects, likeliest first' : 'Also possible', lines);
}

export function stepLines(nextSteps: readonly NextStep[] = []): string[] {
  return nextSteps.flatMap(({ description, command }) => [
    `  ${oneLine(description)}:`,
    `    ${oneLine(command)}`,
  ]);
}

export function qualified(name: string, namespace: string | undefined): string {
  return namespace ? `${namespace}/${name}` : name;
}

function protectionText({ protection }: Verdict): string | undefined {
  if (!protection?.measures.length) return protection?.explanation;
  return `${protection.measures.join(', ')}. ${protection.explanation}`;
}

/** The bar keeps the pod's own lines from passing for a part of the report. */
function lastWordLines({ terminationMessage = '', summary }: Verdict): string[] {
  if (summary.includes(oneLine(terminationMessage))) return [];
  const lines = terminationMessage.trimEnd().split('\n').slice(-LAST_LINES);
  return section(
    'Last words',
    lines.map((line) => `| ${line}`),
  );
}

/** A program's errors differ from pod to pod, so each has a line. For other causes the first pod speaks. */
function summaryLines(group: readonly [Verdict, ...Verdict[]]): string[] {
  const words = ({ category, terminationMessage, summary }: Verdict): string =>
    category === 'Application' && terminationMessage ? summary : '';
  const different = [...groupBy(group, words).values()];
  const lines = different
    .slice(0, DIFFERENT_ERRORS)
    .map(([{ pod, input, summary }]) => `${input ?? pod}: ${summary}`);
  const untold = different.length - lines.length;
  return [...lines, ...(untold > 0 ? [`And ${plural(untold, 'other error')}.`] : [])].map(
    (line) => `  ${oneLine(line)}`,
  );
}

/** What every form of a verdict ends with. */
function adviceLines(verdict: Verdict, remarks: readonly string[], once: Once): string[] {
  return [
    ...row('Protection', once(protectionText(verdict))),
    ...remarks.flatMap((remark) => row('Note', once(remark))),
    ...row('Remedy', needsRemedy(verdict.remedy) ? once(verdict.remedy) : undefined),
  ];
}

function lostWork({ lost, checkpoint }: Verdict): string | undefined {
  if (!lost || (lost.seconds === 0 && !checkpoint?.time)) return undefined;
  const since = checkpoint?.time ? `, since the checkpoint at ${checkpoint.time}` : '';
  return `${lostWords({ lostSeconds: lost.seconds, upTo: !checkpoint })} of work${since}`;
}

export function fullLines(verdict: Verdict, once: Once): string[] {
  const { cause, category, confidence, actor, timeline, collateralOf, summary } = verdict;
  const isNamed = actor?.username !== undefined && summary.includes(actor.username);
  return [
    oneLine(`Pod ${qualified(verdict.pod, verdict.namespace)}: ${summary}`),
    ...row('Input', verdict.input),
    ...row('Cause', category === 'None' || category === cause ? cause : `${cause} (${category})`),
    ...row('Confidence', confidence),
    ...row('Actor', actor?.username && !isNamed ? `${actor.username} (${actor.kind})` : undefined),
    ...row('Follows', collateralOf && `the ending of ${collateralOf}`),
    ...row('Lost', lostWork(verdict)),
    ...lastWordLines(verdict),
    ...section('Timeline', [...new Set(timeline.map(factLine))]),
    ...section('Evidence', furtherEvidence(verdict).map(factLine)),
    ...suspectLines(verdict.alternatives, confidence === 'Unknown'),
    ...adviceLines(verdict, verdict.remarks ?? [], once),
  ];
}

/** The first pod speaks for its group. `isQualified` adds namespaces to the names. */
export function briefLines(
  group: readonly [Verdict, ...Verdict[]],
  once: Once,
  isQualified: boolean,
): string[] {
  const [first] = group;
  const nameOf = ({ pod, namespace, input }: Verdict): string => {
    const name = qualified(pod, isQualified ? namespace : undefined);
    return input ? `${input} (${name})` : name;
  };
  // A sweep's input may have failed several times. The first of its pods stands for it.
  const named = [
    ...groupBy(
      group,
      (one) => `${one.namespace}/${one.owners[0]?.name}/${one.input ?? one.uid ?? one.pod}`,
    ).values(),
  ];
  const names = someOf(
    named.map(([one]) => nameOf(one)),
    NAMES_IN_BRIEF,
  );
  const count = plural(group.length, 'pod');
  if (first.collateralOf) {
    const roots = someOf(
      [...new Set(group.flatMap(({ collateralOf }) => collateralOf ?? []))],
      NAMES_IN_BRIEF,
    );
    return [oneLine(`Collateral, ${count} that followed ${roots}: ${names}`)];
  }
  const confidence = [...new Set(group.map((verdict) => verdict.confidence))].join(' or ');
  const suspects = first.confidence === 'Unknown' ? first.alternatives.map(({ cause }) => cause) : [];
  const remarks = [...new Set(group.flatMap((verdict) => verdict.remarks ?? []))].slice(0, NAMES_IN_BRIEF);
  const heading =
    first.cause === confidence
      ? first.cause
      : `${first.cause} (${confidence}${first.excused ? ', excused' : ''})`;
  return [
    oneLine(group.length > 1 ? `${heading}, ${count}: ${names}` : `${heading}, ${names}: ${first.summary}`),
    ...(group.length > 1 ? summaryLines(group) : []),
    ...row('Suspects', once([...new Set(suspects)].join(', '))),
    ...adviceLines(first, remarks, once),
  ];
}
