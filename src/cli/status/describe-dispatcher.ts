/** A Dispatcher's status in words. */
import type { Dispatcher } from '../../api/dispatcher.ts';
import type { DispatcherStatus } from '../../api/dispatcher-status.ts';
import { rowOf } from '../../api/queue-sources.ts';
import type { Run } from '../../api/run.ts';
import { formatAge } from '../../util/time.ts';
import { table } from '../common/table.ts';
import { formatCount, indent } from '../../util/text.ts';

const HEALING_SHOWN = 10;

export function dispatcherLine(name: string, status: DispatcherStatus): string {
  const counts = Object.entries({
    waiting: status.backlog,
    pending: status.pending || undefined,
    running: status.running,
    succeeded: status.succeeded,
    failed: status.failed,
    'dead-lettered': status.deadLettered || undefined,
  }).flatMap(([what, count]) => (count === undefined ? [] : `${formatCount(count)} ${what}`));
  const phase = status.phase === 'Active' ? '' : ` (${status.phase.toLowerCase()})`;
  return `${name}${phase}: ${counts.join(', ')}${status.reason ? `. ${status.reason}: ${status.message}` : ''}`;
}

export function dispatcherSummary({ metadata: { name }, spec, status }: Dispatcher): string {
  if (!status) return `Dispatcher ${name} has not been picked up by an operator.`;
  const row = rowOf(spec.source);
  const queue = row?.title(spec.source[row.name] ?? {}) ?? 'unknown';
  const rows = [
    ['Queue', `${queue} (${status.source})`],
    ['Backlog', status.backlog ?? 'unknown'],
    ['Runs', `${status.running} running and ${status.pending} pending, of at most ${spec.maxRuns}`],
    ['Succeeded', status.succeeded],
    ['Failed', status.failed],
    ...(spec.mode === 'Message'
      ? [
          ['Dead-lettered', status.deadLettered],
          ['Unsettled', status.unsettled],
        ]
      : []),
  ];
  return [
    `Dispatcher ${name} is ${status.phase.toLowerCase()}.`,
    ...(status.reason ? [`${status.reason}: ${status.message}`] : []),
    indent(table(rows)),
  ].join('\n');
}

/** The latest healing of those of its Runs that are still kept. Nothing if they had none. */
export function healingOfRuns(runs: Run[], now: number): string[] {
  const rows = runs
    .flatMap(({ metadata, status }) =>
      (status?.recentHealing ?? []).map((one) => ({ ...one, run: metadata.name })),
    )
    .toSorted((a, b) => a.time.localeCompare(b.time))
    .slice(-HEALING_SHOWN)
    .map(({ time, run, kind, message }) => [`${formatAge(time, now)} ago`, run, kind, message]);
  return rows.length > 0 ? [table([['DECIDED', 'RUN', 'HEALING', 'MESSAGE'], ...rows])] : [];
}

export function dispatcherOverview(dispatchers: Dispatcher[], withNamespaces: boolean, now: number): string {
  const rows = dispatchers.map(({ metadata, status }) => [
    metadata.namespace,
    metadata.name,
    status?.phase ?? 'NoOperator',
    status?.source,
    status?.backlog,
    status?.pending,
    status?.running,
    status?.succeeded,
    status?.failed,
    formatAge(metadata.creationTimestamp, now),
    status?.reason,
  ]);
  const head = 'NAMESPACE DISPATCHER PHASE SOURCE BACKLOG PENDING RUNNING SUCCEEDED FAILED AGE REASON'.split(
    ' ',
  );
  return table([head, ...rows].map((row) => row.slice(withNamespaces ? 0 : 1)));
}
