/** What a Dispatcher does with a message that arrives, and with a Run that has ended. */
import type { Dispatcher } from '../../api/dispatcher.ts';
import type { Delivery } from '../../api/dispatcher-message.ts';
import { dnsLabel } from '../../api/names.ts';
import { parseTime } from '../../util/time.ts';
import { MAX_CONTENT_BYTES, sizeOf } from './objects.ts';
import {
  type Dispatched,
  type DispatchRecord,
  hasBadTemplate,
  hasSucceeded,
  identityOf,
  isActive,
  isDormant,
  isOver,
} from './record.ts';

/** Finished Runs that may wait to be acknowledged or dead-lettered before no more messages are taken. */
export const MOST_UNSETTLED = 100;
/** How long a deletion waits for a queue that does not answer. */
export const DELETION_PATIENCE = 300_000;

export function awaitsEdit({ metadata }: Dispatcher, run: Dispatched): boolean {
  return hasBadTemplate(run) && run.record.generation === metadata.generation && !run.record.closed;
}

/** How many more Runs may start now. */
export function roomOf(dispatcher: Dispatcher, runs: Dispatched[]): number {
  const { spec, metadata } = dispatcher;
  if (spec.suspend || metadata.deletionTimestamp || runs.some((run) => awaitsEdit(dispatcher, run))) return 0;
  if (runs.filter((run) => isOver(run) && !run.record.closed).length >= MOST_UNSETTLED) return 0;
  return Math.max(0, spec.maxRuns - runs.filter(isActive).length);
}

export function firstRecord(dispatcher: Dispatcher, key: string): DispatchRecord {
  return {
    version: 1,
    owner: identityOf(dispatcher),
    generation: dispatcher.metadata.generation ?? 0,
    key,
    attempt: 0,
    failures: 0,
  };
}

export type Reception =
  | { action: 'start'; record: DispatchRecord }
  /** Its Run is under way or about to be settled. It stores the new receipt, since only the newest is valid. */
  | { action: 'rebind'; run: Dispatched; record: DispatchRecord }
  /** Its Run was restored from a backup, and this delivery shows that it has not been settled since. */
  | { action: 'resume'; run: Dispatched; record: DispatchRecord }
  /** It is a duplicate of a message that has succeeded or been dead-lettered. */
  | { action: 'acknowledge'; run: Dispatched }
  | { action: 'deadLetter'; reason: string }
  | { action: 'release' }
  | { action: 'wait' };

export function receptionOf(
  dispatcher: Dispatcher,
  runs: Dispatched[],
  { key, delivery, room }: { key: string; delivery: Delivery; room: number },
): Reception {
  const message = { id: delivery.id, ...delivery.receipt };
  const own = runs.filter(({ record }) => record.key === key);
  const [run] = own.toSorted((a, b) => b.record.attempt - a.record.attempt);
  if (run) {
    const { closed } = run.record;
    const succeeded = hasSucceeded(run);
    if (closed && (succeeded || closed.as === 'DeadLettered')) return { action: 'acknowledge', run };
    if (run.metadata.deletionTimestamp && !succeeded) return { action: 'wait' };
    const record = { ...run.record, message };
    if (isDormant(run)) return room > 0 ? { action: 'resume', run, record } : { action: 'release' };
    if (!closed) return { action: 'rebind', run, record };
  }
  const size = sizeOf(delivery.content);
  if (size > MAX_CONTENT_BYTES) {
    const reason = `TooLarge: the message has ${size} bytes, and a Secret holds ${MAX_CONTENT_BYTES}`;
    return { action: 'deadLetter', reason };
  }
  if (room === 0) return { action: 'release' };
  const earlier = run && {
    attempt: run.record.attempt + 1,
    failures: run.record.failures + (hasBadTemplate(run) ? 0 : 1),
  };
  return { action: 'start', record: { ...firstRecord(dispatcher, key), ...earlier, message } };
}

export type Settlement =
  | { action: 'acknowledge' | 'release' }
  | { action: 'deadLetter'; reason: string }
  /** Close the record without calling the queue. */
  | { action: 'drop' };

/** Undefined while there is nothing to do. */
export function settlementOf(dispatcher: Dispatcher, run: Dispatched, now: number): Settlement | undefined {
  const { record, status, metadata } = run;
  const deletedAt = parseTime(metadata.deletionTimestamp ?? dispatcher.metadata.deletionTimestamp);
  if (isDormant(run)) return deletedAt === undefined ? undefined : { action: 'drop' };
  if (record.closed || (!isOver(run) && !metadata.deletionTimestamp)) return undefined;
  if (awaitsEdit(dispatcher, run) && deletedAt === undefined) return undefined;

  const dueSince = Math.max(deletedAt ?? Infinity, parseTime(status?.completionTime) ?? 0);
  if (!record.message || now >= dueSince + DELETION_PATIENCE) return { action: 'drop' };
  if (status?.phase === 'Succeeded') return { action: 'acknowledge' };
  if (
    metadata.deletionTimestamp ||
    hasBadTemplate(run) ||
    record.failures < dispatcher.spec.onFailure.releases
  )
    return { action: 'release' };
  // The Run's status.message is left out, since it may quote a log that holds the message's body.
  return { action: 'deadLetter', reason: `${status?.reason ?? 'Failed'}: Run ${metadata.name} failed` };
}

/** Whether a dead letter's reason names a Run of another Dispatcher, which shares the dead-letter queue. */
export function blamesOther({ metadata }: Dispatcher, reason = ''): boolean {
  const [, run, suffix] = /: Run (\S+(-[\da-f]{16}(?:-\d+)?)) failed$/.exec(reason) ?? [];
  return run !== undefined && run !== dnsLabel(metadata.name, suffix);
}

/** Runs that have released a message which a later Run has taken, and so need not wait for it. */
export function superseded(runs: Dispatched[]): Dispatched[] {
  return runs.filter(
    ({ record: { closed, key, attempt } }) =>
      closed?.final === false && runs.some(({ record }) => record.key === key && record.attempt > attempt),
  );
}
