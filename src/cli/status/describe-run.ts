/** A Run's status in words. */
import { trueCondition } from '../../api/kubernetes.ts';
import { memoryAdvice } from '../../api/raised-memory.ts';
import type { Run } from '../../api/run.ts';
import { PACE_CONDITIONS } from '../../api/run-progress.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { formatCount, indent, plural } from '../../util/text.ts';
import { formatAge, formatDuration, parseTime } from '../../util/time.ts';
import { splitMember } from '../../engine/run/tally.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import { goodputWords } from '../../verdict/account/amounts.ts';
import {
  accountOfRun,
  checkpointAdvice,
  type JobAccount,
  lostWords,
} from '../../verdict/account/job-account.ts';
import { table } from '../common/table.ts';
import { NO_OPERATOR, type StuckRuns } from './stuck.ts';
import { failedRows, flagAdvice, longestRunning, timeLeft } from './sweep.ts';
import type { SweepView } from './sweep-view.ts';

function byCause(total: number, causes: Record<string, number> = {}): string {
  const parts = Object.entries(causes)
    .toSorted(([, a], [, b]) => b - a)
    .map(([cause, count]) => `${formatCount(count)} ${cause}`);
  return parts.length > 0 ? `${formatCount(total)} (${parts.join(', ')})` : formatCount(total);
}

export function elapsed({ startTime, completionTime }: RunStatus, now: number): string {
  return formatDuration((parseTime(completionTime) ?? now) - (parseTime(startTime) ?? now));
}

export function progressLine(status: RunStatus): string {
  const pending = status.active - status.running;
  return [
    `${formatCount(status.succeeded)}/${formatCount(status.total)} done`,
    ...(status.failed > 0 ? [`${formatCount(status.failed)} given up`] : []),
    `${formatCount(status.running)} running`,
    ...(pending > 0 ? [`${formatCount(pending)} pending`] : []),
    plural(status.failures, 'failure') + (status.excused ? ` (${formatCount(status.excused)} excused)` : ''),
    plural(status.disruptions, 'disruption'),
  ].join(', ');
}

function progressRows({ lastProgress, completionTime }: RunStatus, now: number): string[][] {
  if (!lastProgress || completionTime) return [];
  const { time, pod, line } = lastProgress;
  return [['Last progress', `${formatAge(time, now)} ago, from ${pod}${line ? `: ${line}` : ''}`]];
}

function accountRows(account: JobAccount | undefined): string[][] {
  if (!account) return [];
  return [
    ['Time lost', `${lostWords(account)} of pod time`],
    ['Goodput', goodputWords(account) ?? ''],
    ['Checkpoints', checkpointAdvice(account) ?? ''],
  ].filter(([, words]) => words);
}

function paceRows(status: RunStatus, sweep: SweepView | undefined, now: number): string[][] {
  if (!sweep || status.completionTime) return [];
  const left = timeLeft(status, { time: parseTime(status.startTime) ?? now, closed: 0 }, now);
  return [
    ...(left === undefined ? [] : [['Time left', `about ${formatDuration(left)}`]]),
    ...longestRunning(sweep.pods, sweep.names, now, sweep.places).map((one, row) => [
      row === 0 ? 'Running longest' : '',
      one,
    ]),
  ];
}

function failureRows(run: Run, sweep: SweepView | undefined): string[][] {
  const inputs = sweep ? failedRows(run, sweep.names) : [];
  const indexes = (run.status?.roles ?? []).flatMap(({ name: role, failedIndexes }) =>
    failedIndexes && !(inputs.length > 0 && sweep?.names(role, 0))
      ? [['Failed indexes', `${role} ${failedIndexes}`]]
      : [],
  );
  return [...inputs, ...indexes];
}

export function summary(run: Run, now: number, blocker?: Obstacle, sweep?: SweepView): string {
  const { status } = run;
  const { name } = run.metadata;
  if (!status && blocker) return `Run ${name} has not started.\n${blocker.reason}: ${blocker.message}`;
  if (!status) return `Run ${name} has not been picked up by an operator.`;
  const { phase } = status;
  const { reason, message } = blocker ?? status;
  const time = `${status.completionTime ? 'after' : 'for'} ${elapsed(status, now)}`;
  const present = blocker
    ? `was ${phase.toLowerCase()} when its status was last saved`
    : `is ${reason === 'Queued' && phase === 'Suspended' ? 'queued' : phase.toLowerCase()}`;
  const headline = status.completionTime ? `${phase.toLowerCase()} ${time}` : present;
  const warnings = ['CleanupBlocked', ...PACE_CONDITIONS].flatMap(
    (type) => trueCondition(status, type) ?? [],
  );
  const rows = [
    ['Done', `${formatCount(status.succeeded)} of ${formatCount(status.total)}`],
    ...(status.completionTime
      ? []
      : [['Active', `${formatCount(status.active)} (${formatCount(status.running)} running)`]]),
    ...progressRows(status, now),
    ...(blocker ? [] : paceRows(status, sweep, now)),
    ...failureRows(run, sweep),
    ['Failures', byCause(status.failures, status.failuresByCause)],
    ...(status.excused
      ? [['Excused', `${formatCount(status.excused)} of those, which count against no limit`]]
      : []),
    ['Disruptions', byCause(status.disruptions, status.disruptionsByCause)],
    ...accountRows(accountOfRun(run, now)),
  ];
  const decisions = Object.values(status.healingByKind ?? {}).reduce((sum, count) => sum + count, 0);
  if (decisions > 0) rows.push(['Healing', byCause(decisions, status.healingByKind)]);
  return [
    `Run ${name} ${headline}.`,
    ...(reason && reason !== 'Completed' ? [`${reason}: ${message}`] : []),
    ...warnings.map((warning) => `${warning.type}: ${warning.message}`),
    indent(table(rows)),
    ...(status.raisedMemory ?? []).map(
      (raised) => (sweep && flagAdvice(raised, run)) ?? memoryAdvice(raised),
    ),
  ].join('\n');
}

export function details(run: Run, now: number, blocker?: Obstacle, sweep?: SweepView): string {
  const { roles = [], recentEndings = [], recentHealing = [] } = run.status ?? {};
  const sections = [summary(run, now, blocker, sweep)];
  const ago = (time: string): string => `${formatAge(time, now)} ago`;
  if (roles.length > 1) {
    const rows = roles.map(({ name, active, succeeded, failed }) => [name, active, succeeded, failed]);
    sections.push(table([['ROLE', 'ACTIVE', 'SUCCEEDED', 'FAILED'], ...rows]));
  }
  if (recentEndings.length > 0) {
    const rows = recentEndings.map(({ time, pod, member, cause, excused, message }) => [
      ago(time),
      ...(sweep ? [sweep.names(...splitMember(member))] : []),
      pod,
      excused ? `${cause} (excused)` : cause,
      message,
    ]);
    sections.push(table([['ENDED', ...(sweep ? ['INPUT'] : []), 'POD', 'CAUSE', 'MESSAGE'], ...rows]));
  }
  if (recentHealing.length > 0) {
    const rows = recentHealing.map(({ time, member, kind, message }) => [
      ago(time),
      ...(sweep ? [sweep.names(...splitMember(member))] : []),
      kind,
      message,
    ]);
    sections.push(table([['DECIDED', ...(sweep ? ['INPUT'] : []), 'HEALING', 'MESSAGE'], ...rows]));
  }
  return sections.join('\n\n');
}

function phaseOf(status: RunStatus | undefined, blocker: Obstacle | undefined): string {
  if (!blocker) return status?.phase ?? NO_OPERATOR;
  return blocker.reason === NO_OPERATOR ? NO_OPERATOR : 'Stuck';
}

export function overview(runs: Run[], withNamespaces: boolean, now: number, stuck?: StuckRuns): string {
  const rows = runs.map(({ metadata, status }) => [
    metadata.namespace,
    metadata.name,
    phaseOf(status, stuck?.get(metadata.uid)),
    status && `${status.succeeded}/${status.total}`,
    status?.active,
    status?.failures,
    status?.disruptions,
    formatAge(metadata.creationTimestamp, now),
    (stuck?.get(metadata.uid) ?? status)?.reason,
  ]);
  const head = ['NAMESPACE', 'NAME', 'PHASE', 'DONE', 'ACTIVE', 'FAILURES', 'DISRUPTIONS', 'AGE', 'REASON'];
  return table([head, ...rows].map((row) => row.slice(withNamespaces ? 0 : 1)));
}
