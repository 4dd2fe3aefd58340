/** What the reading of a Run's logs has found, in the words of its status and its verdicts. */
import { GROUP } from '../../../api/names.ts';
import { INVALID_PATTERN, type LastProgress, type ProgressSpec } from '../../../api/run-progress.ts';
import { plural } from '../../../util/text.ts';
import { formatDuration, formatTime } from '../../../util/time.ts';
import type { Tally } from '../tally.ts';
import type { LogFindings, Member, Obstacle } from '../world.ts';
import { isBlind, isStalled, isUnusual, safeStallSeconds, type Silence } from './silence.ts';
import type { Subject } from './subjects.ts';

export interface Sign {
  at: number;
  pod: string;
  line: string;
}

/** What is known of one subject. */
export interface Observed {
  subject: Subject;
  silence: Silence;
  sign?: Sign;
  /** Why the last round could not read a log. */
  error?: string;
}

const STALL_SETTING = `progress.stallSeconds (the annotation ${GROUP}/stall-seconds)`;

const lacking = ({ pattern }: ProgressSpec = {}): string =>
  pattern ? 'no line that matches progress.pattern' : 'no output';

export function isWorthReporting({ silence }: Observed, progress: ProgressSpec | undefined): boolean {
  return progress?.stallSeconds ? isStalled(silence, progress) || isBlind(silence) : isUnusual(silence);
}

function silentReport(
  { subject, silence, sign }: Observed,
  others: number,
  progress?: ProgressSpec,
): Obstacle {
  const { members } = subject;
  const who =
    members.length > 1 ? `Its ${members.length} pods have` : `Pod ${members[0]?.pod.metadata.name} has`;
  const since = sign ? `since ${formatTime(sign.at)}` : 'for over an hour';
  const also = others > 0 ? `, and ${plural(others, 'other pod is', 'other pods are')} silent too` : '';
  return {
    reason: 'LongSilence',
    message: `${who} written ${lacking(progress)} ${since}${also}. To have a hang stopped and retried, set ${STALL_SETTING}, for example to ${safeStallSeconds(silence)}.`,
  };
}

function blindReport({ subject, silence, error }: Observed): Obstacle {
  const [first, second] = subject.members;
  const whose = second ? 'a member' : `pod ${first?.pod.metadata.name}`;
  if (silence.finding === 'Unreadable')
    return { reason: 'LogUnreadable', message: `A stall of ${whose} would go unnoticed: ${error}` };
  return {
    reason: 'LogTooFast',
    message: `A stall of ${whose} would go unnoticed: between two reads its log is rotated, or grows by more than Holdfast searches, so a line that matches progress.pattern may be missed.`,
  };
}

/** A Run is checked when it is first seen, but its pattern can be changed later. */
export const BAD_PATTERN: Obstacle = {
  reason: 'InvalidPattern',
  message: `No log is read, since progress.pattern ${INVALID_PATTERN}.`,
};

/** `notable` are the subjects that are worth reporting. */
export function findingsOf(
  notable: Observed[],
  sign: Sign | undefined,
  progress?: ProgressSpec,
): LogFindings {
  const stalled = notable.filter(({ silence }) => isStalled(silence, progress));
  const blind = progress?.stallSeconds ? notable.find(({ silence }) => isBlind(silence)) : undefined;
  const [silent, ...others] = progress?.stallSeconds ? [] : notable;
  return {
    stalled: new Map(stalled.map((one) => [one.subject.key, stallNews(one, progress)])),
    // Nobody asked for a line of this Run's log to be copied to where more people may read it.
    last: sign && {
      time: formatTime(sign.at),
      pod: sign.pod,
      line: progress?.stallSeconds || progress?.pattern ? sign.line : undefined,
    },
    silent: silent && silentReport(silent, others.length, progress),
    unknown: blind && blindReport(blind),
  };
}

/** A new operator finds older signs than the one that is saved. */
export function laterOf(
  saved: LastProgress | undefined,
  found: LastProgress | undefined,
): LastProgress | undefined {
  return saved && saved.time > (found?.time ?? '') ? saved : found;
}

function stallNews(observed: Observed, progress: ProgressSpec | undefined): string {
  const [first, second] = observed.subject.members;
  const last = observed.sign?.line ? ` The last sign of progress was "${observed.sign.line}".` : '';
  return `${stallSummary(observed, progress, `Pod ${first?.pod.metadata.name}`)} Holdfast stops ${second ? 'them' : 'it'}.${last}`;
}

/** Only a packed pod's ending shows which index hung. This adds it to the decision that `stallNews` worded. */
export function withStalledIndex(tally: Tally, { pod, role, index }: Member): Tally {
  const recentHealing = tally.recentHealing?.map((one) =>
    one.kind === 'Stalled' && one.message.startsWith(`Pod ${pod.metadata.name} `)
      ? { ...one, member: `${role.name}/${index}` }
      : one,
  );
  return { ...tally, recentHealing };
}

/** `pod` names a subject that is one pod. */
export function stallSummary(
  { subject, silence }: Observed,
  progress: ProgressSpec = {},
  pod = 'It',
): string {
  const { length } = subject.members;
  const who = length > 1 ? `The group's ${length} pods` : pod;
  const when = silence.hasProgressed ? '' : ', and its time to start up was over';
  return `${who} wrote ${lacking(progress)} for ${formatDuration(silence.length)}${when} (progress.stallSeconds is ${progress.stallSeconds}).`;
}
