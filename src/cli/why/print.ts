/** A report as text: the answer first, and each thing once. `--details` adds the rest. */
import { oneLine, plural } from '../../util/text.ts';
import type { NextStep, Note, Report, Verdict } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { listed } from '../../verdict/report/job-notes.ts';
import { briefSteps } from '../../verdict/report/next-steps.ts';
import type { Target } from '../../verdict/target.ts';
import { type DataFormat, print, printData, warn } from '../common/output.ts';
import { briefLines, fullLines, qualified, sayingOnce, stepLines, suspectLines } from './verdict-text.ts';

const MAX_GROUPS = 8;
const MAX_NOTES = 6;

/** A verdict on a pod of that node has already told these. */
const NODE_FATES = new Set(['NodeRemoved', 'SpotReclaimed', 'NodeNotReady']);

export interface TextOptions {
  target?: Target;
  details?: boolean;
}

/**
 * Pods with the same cause or error, and the same actor. A program is one actor under all its accounts.
 * A Run's pods are apart from the others, since their remedies differ.
 */
function groupKey({
  cause,
  actor,
  collateralOf,
  exitCode,
  owners,
  remedy,
  alternatives,
  excused,
}: Verdict): string {
  if (collateralOf) return 'collateral';
  const isProgram = actor?.kind !== 'User' && actor?.kind !== 'ServiceAccount';
  return JSON.stringify([
    cause,
    cause === 'Error' && exitCode,
    excused,
    // Failures on a bad node are apart from the program's own.
    alternatives[0]?.cause === 'NodeFault' && remedy,
    // One autoscaler removes nodes in several ways, each with its own remedy.
    cause === 'ScaleDown' && remedy,
    isProgram ? actor?.kind : actor.username,
    owners[0]?.kind === 'Run',
  ]);
}

function groupBlocks(verdicts: readonly Verdict[], { target }: TextOptions): string[][] {
  const once = sayingOnce();
  const isQualified = !target?.namespace && new Set(verdicts.map(({ namespace }) => namespace)).size > 1;
  const groups = [...groupBy(verdicts, groupKey).values()];
  const untold = groups.slice(MAX_GROUPS).flat();
  const causes = [...new Set(untold.map(({ cause }) => cause))];
  return [
    ...groups.slice(0, MAX_GROUPS).map((group) => briefLines(group, once, isQualified)),
    untold.length > 0 ? [oneLine(`And ${plural(untold.length, 'more pod')}: ${causes.join(', ')}.`)] : [],
  ];
}

const isOnNode = ({ object = '' }: Note): boolean => object.startsWith('Node/');

/** Objects of which the same is said share a line. */
function noteLines(notes: readonly Note[], { target, details }: TextOptions): string[] {
  // Nodes can be many, so what is known of jobs comes first. Without `details`, repeats of a kind of healing come last.
  const firstOfKind = new Set([...groupBy(notes, ({ kind }) => kind ?? '').values()].map(([first]) => first));
  const rank = (note: Note): number =>
    !details && note.kind && !firstOfKind.has(note) ? 2 : Number(isOnNode(note));
  const groups = [
    ...groupBy(
      notes.toSorted((a, b) => rank(a) - rank(b)),
      ({ object, message }) => `${object?.split('/')[0]} ${message}`,
    ).values(),
  ];
  const told = details ? groups : groups.slice(0, MAX_NOTES);
  const firstOpen = notes.find(({ alternatives }) => alternatives);
  const lines = told.flatMap((group) => {
    const [{ object, message, alternatives }] = group;
    const names = group.map((note) => qualified(note.object?.split('/')[1] ?? '', note.namespace));
    const isAsked = target && group.every((note) => note.object === `${target.kind}/${target.name}`);
    return [
      oneLine(object && !isAsked ? `${object.split('/')[0]} ${listed(names)}: ${message}` : message),
      ...(group[0] === firstOpen ? suspectLines(alternatives) : []),
    ];
  });
  const untold = groups.length - told.length;
  return untold > 0 ? [...lines, `And ${plural(untold, 'more note')}.`] : lines;
}

/** The queries differ only in a name, so one set is enough. Without `details`, only a verdict in doubt gets them. */
function stepBlock(verdicts: readonly Verdict[], notes: readonly Note[], details = false): string[] {
  const isOpen = ({ confidence, actor, collateralOf }: Verdict): boolean =>
    confidence !== 'Certain' && !actor && !collateralOf;
  const asking: { nextSteps?: NextStep[] }[] = [
    ...notes.filter(({ type }) => type === 'Gather' && !verdicts.some(({ beganAt }) => beganAt)),
    ...verdicts.filter((verdict) => details || isOpen(verdict)),
    ...notes,
  ];
  const steps = asking.find(({ nextSteps }) => nextSteps?.length)?.nextSteps;
  if (!steps) return [];
  return [
    'To learn more, pass the result to holdfast why -f:',
    ...stepLines(details ? steps : briefSteps(steps)),
  ];
}

function otherPods(verdicts: readonly Verdict[]): string[] {
  const others = verdicts.filter(({ category }) => category === 'None');
  return [...groupBy(others, ({ cause }) => (cause === 'Completed' ? 'Completed' : 'Not ended'))].map(
    ([title, group]) => oneLine(`${title}: ${listed(group.map(({ pod, input }) => input ?? pod))}`),
  );
}

/** The notes that add something to the verdicts that are told. */
function newsIn(notes: readonly Note[], told: readonly Verdict[], { target }: TextOptions): Note[] {
  const explained = new Set(told.flatMap(({ node, cause }) => (cause === 'Unknown' ? [] : `Node/${node}`)));
  const isRepeat = ({ type, object = '', message }: Note): boolean => {
    if (type === 'Waiting') return told.some(({ summary }) => message.endsWith(summary));
    return type === 'Endings' || (NODE_FATES.has(type) && target?.kind !== 'Node' && explained.has(object));
  };
  const remedies = [...new Set(told.map(({ remedy }) => remedy))];
  return notes
    .filter((note) => !isRepeat(note))
    .map((note) => ({
      ...note,
      message: remedies.reduce((text, remedy) => text.replace(` ${remedy}`, ''), note.message),
    }));
}

export function reportText({ verdicts, notes }: Report, options: TextOptions): string {
  const { target, details } = options;
  const isOnePod = target?.kind === 'Pod' || (!target && verdicts.length === 1);
  const told = isOnePod ? verdicts : verdicts.filter(({ category }) => category !== 'None');
  const isBrief = !details && told.length > 1;
  const all = notes.filter(
    ({ type }) => type !== 'Summary' && type !== 'Input' && !(isOnePod && type === 'Remark'),
  );
  const findings = details ? all : newsIn(all, told, options);
  const hasNote = (...types: string[]): boolean => all.some(({ type }) => types.includes(type));
  // With no pod to speak of, what holds a job up is the answer.
  const isAnswered = verdicts.length === 0 && hasNote('Waiting', 'Stopped');
  const speaksForItself = !target && (told.length === 1 || isAnswered) && !hasNote('JobFailed');
  const summaries = speaksForItself ? [] : notes.filter(({ type }) => type === 'Summary');
  const once = sayingOnce();
  const blocks = [
    summaries.map(({ message }) => oneLine(message)),
    ...(isBrief ? groupBlocks(told, options) : told.map((verdict) => fullLines(verdict, once))),
    noteLines(
      findings.filter(({ type }) => type !== 'Gather'),
      options,
    ),
    stepBlock(told, findings, details),
    isOnePod || isBrief ? [] : otherPods(verdicts),
    isBrief ? ["For each pod's timeline and evidence, add --details or ask about pod/NAME."] : [],
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

export function printReport(report: Report, options: TextOptions, format: DataFormat | undefined): void {
  if (format) printData(report, format);
  else print(reportText(report, options));
}

export function printWarnings({ notes }: Report): void {
  for (const { type, message } of notes) if (type === 'Input') warn(message);
}
