/** A Dispatcher keeps its state on its Runs: an annotation names each one's message, and how it was settled. */
import * as z from 'zod';
import { DISPATCH, type Dispatcher } from '../../api/dispatcher.ts';
import type { Delivery } from '../../api/dispatcher-message.ts';
import { controllerOf, type KubeObject } from '../../api/kubernetes.ts';
import { dnsLabel } from '../../api/names.ts';
import { isRestored, isResumed, markedUid, RESTORE } from '../../api/restores.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { parseJson, valueAt } from '../../util/json.ts';
import { digest } from '../../util/digest.ts';

/** Of a message's key. Depth mode's numbers are shorter. */
const KEY_LENGTH = 16;

const closure = z.object({
  as: z.enum(['Acknowledged', 'DeadLettered', 'Released', 'Dropped']),
  at: z.number(),
  /** Numbers the Dispatcher's Runs in the order that they closed, so that the status counts each once. */
  serial: z.int(),
  /** Until this is true the message may be delivered again, so the Run is kept to recognise it. */
  final: z.boolean(),
});

const recordSchema = z.object({
  version: z.literal(1),
  /** The first UID of the Dispatcher. */
  owner: z.string(),
  /** The generation of the spec that the Run was made from. */
  generation: z.int(),
  /** A digest of the message or, in Depth mode, a number. */
  key: z.string(),
  /** How many Runs the message had before this one, and how many of those count as its failures. */
  attempt: z.int(),
  failures: z.int(),
  message: z.object({ id: z.string(), handle: z.string(), receivedAt: z.number() }).optional(),
  closed: closure.optional(),
});

export type DispatchRecord = z.output<typeof recordSchema>;
export type Closure = z.output<typeof closure>;

/** As much of a Run as its Dispatcher needs. */
export interface RunSummary extends KubeObject {
  status?: Pick<RunStatus, 'phase' | 'reason' | 'message' | 'running' | 'completionTime'>;
  record?: DispatchRecord;
  /** A later release wrote its record. Nothing may touch it. */
  unreadable?: boolean;
}

export type Dispatched = RunSummary & { record: DispatchRecord };

export function summarise({ metadata, status }: RunSummary): RunSummary {
  // The operator writes only valid JSON, so a Run with anything else is not one of its own.
  const stored = parseJson(metadata.annotations?.[DISPATCH.annotation] ?? 'null');
  return {
    metadata,
    status: status && {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      running: status.running,
      completionTime: status.completionTime,
    },
    record: recordSchema.safeParse(stored).data,
    unreadable: Number(valueAt(stored, 'version')) > 1,
  };
}

/** A Dispatcher keeps its first UID through a restore from backup, and so knows its Runs and messages again. */
export function identityOf(dispatcher: Dispatcher): string {
  return markedUid(dispatcher) ?? dispatcher.metadata.uid;
}

export function runName(
  dispatcher: Dispatcher,
  { key, attempt }: Pick<DispatchRecord, 'key' | 'attempt'>,
): string {
  // A number alone would collide with the Runs of an earlier Dispatcher of the same name.
  const suffix = key.length < KEY_LENGTH ? `${identityOf(dispatcher).slice(0, 5)}-${key}` : key;
  return dnsLabel(dispatcher.metadata.name, attempt === 0 ? `-${suffix}` : `-${suffix}-${attempt}`);
}

/** A copy of one of its Runs under another name is not one of them. */
export function belongsTo(dispatcher: Dispatcher, run: RunSummary): run is Dispatched {
  const { record, metadata } = run;
  // An edit that replaces a restored Dispatcher's annotations changes its identity, but not what it owns.
  const isOwn =
    record?.owner === identityOf(dispatcher) ||
    (!!markedUid(run) && controllerOf(run)?.uid === dispatcher.metadata.uid);
  return !!record && isOwn && metadata.name === runName(dispatcher, record);
}

/** The content counts too, since a stream that is emptied and filled again can reuse an id for other work. */
export function messageKey(dispatcher: Dispatcher, { id, content }: Delivery): string {
  const header = JSON.stringify([identityOf(dispatcher), id, content.body.length]);
  return digest(KEY_LENGTH, header, content.body, content.attributes ?? '');
}

/** A settled Run that was restored from a backup may lack its status. */
export function isOver(run: RunSummary): boolean {
  const { status, record } = run;
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return true;
  return !!record?.closed && (isRestored(run) || !status || status.reason === RESTORE.reason);
}

/** Where a restore has lost the status, the record still shows it. */
export function hasSucceeded({ status, record }: RunSummary): boolean {
  return (
    status?.phase === 'Succeeded' || (status?.phase !== 'Failed' && record?.closed?.as === 'Acknowledged')
  );
}

/** It was restored from a backup, and waits for its message or its status. It holds no lease and takes no room. */
export function isDormant(run: RunSummary): boolean {
  const { status, record } = run;
  const waits = !!record?.message || !status || status.reason === RESTORE.reason;
  return waits && isRestored(run) && !isResumed(run) && !isOver(run);
}

export function isActive(run: RunSummary): boolean {
  return !isOver(run) && !isDormant(run);
}

export function isRunning(run: RunSummary): boolean {
  return isActive(run) && (run.status?.running ?? 0) > 0;
}

/** The API server refused its pods: the Dispatcher's fault, not the message's. */
export function hasBadTemplate({ status }: RunSummary): boolean {
  return status?.phase === 'Failed' && status.reason === 'InvalidTemplate';
}
