/**
 * The stored form of the ledger. What a release wrote, every later one must read, and what a later one added must
 * survive this one's saves. docs/architecture.md says how to add a field.
 */
import * as z from 'zod';
import type { Cause } from '../../api/causes.ts';
import { isSweep } from '../../api/inputs.ts';
import type { Run } from '../../api/run.ts';
import { UserError } from '../../util/errors.ts';
import { decodeCounts, encodeCounts } from '../../util/index-counts.ts';
import { IndexSet, parseRanges } from '../../util/index-set.ts';
import { messageOf } from '../../util/text.ts';
import { nodeRecordsSchema } from './bad-nodes/record.ts';
import {
  type Attempts,
  emptyLedger,
  FIRST_ATTEMPT,
  LATER_STOP_REASONS,
  type Ledger,
  roleLedger,
  STOP_REASONS,
} from './ledger.ts';

/**
 * Each version, oldest first, with the test of whether a ledger needs it. A Run is written in the lowest that holds
 * it, so that a rollback strands only the Runs that use something new.
 */
const VERSIONS: ((ledger: Ledger) => boolean)[] = [
  () => true,
  ({ hasInputs, hasPacks }) => Boolean(hasInputs ?? hasPacks),
];

/** The numbers of a retry record, after its index. */
const COUNTERS = ['attempt', 'failures', 'disruptions', 'restarts', 'streak', 'notBefore'] as const;

/** Nodes to avoid are only a preference, so names past this many bytes are dropped to keep the ledger small. */
const NODE_NAME_BUDGET = 32_768;
const SET_NAMES = ['succeeded', 'failed', 'stopping', 'stalled', 'finished', 'ended'] as const;

const cause = z.custom<Cause>((value) => typeof value === 'string');
const count = z.number().default(0);
const optionalText = z.string().optional();

const lossSchema = z.looseObject({
  role: z.string(),
  index: z.number(),
  pod: z.string(),
  node: optionalText,
  cause,
  summary: z.string(),
  beganAt: z.number().optional(),
  unresponsive: z.boolean().optional(),
  permanent: z.boolean().optional(),
  excused: z.boolean().optional(),
  keptOff: z.boolean().optional(),
  lostPeer: z.boolean().optional(),
  outlived: z.boolean().optional(),
  exitCodes: z.record(z.string(), z.number()),
  conditions: z.array(z.string()).optional(),
  ranSeconds: z.number(),
});

const reactionSchema = z.looseObject({
  role: z.string(),
  index: z.number(),
  effect: z.enum(['FailRun', 'Suspend', 'Role', 'Run']),
  at: z.number(),
  message: z.string(),
});

const groupSchema = z.looseObject({
  attempt: count,
  failures: count,
  disruptions: count,
  restarts: count,
  streak: count,
  notBefore: count,
  previousCause: cause.optional(),
  avoidNode: optionalText,
  restarting: z.boolean(),
  fullSize: count,
  stopsAt: z.number().optional(),
  suspects: z.array(lossSchema),
  ranSeconds: count,
  saved: z
    .looseObject({
      at: count,
      ends: z.record(z.string(), z.number()),
      unreadSeconds: count,
      isRead: z.boolean().optional(),
    })
    .optional(),
});

const raiseSchema = z.looseObject({
  role: z.string(),
  container: z.string(),
  from: z.looseObject({ request: z.number().optional(), limit: z.number().optional() }),
  start: count,
  indexes: z.record(z.string(), z.number()),
  outgrown: count,
  peak: count,
  killedAt: count,
  ceiling: z.looseObject({ size: count, max: count, reason: z.string() }).optional(),
});

const roleSchema = z.looseObject({
  succeeded: optionalText,
  failed: optionalText,
  stopping: optionalText,
  stalled: optionalText,
  longestSeconds: z.number().optional(),
  finished: optionalText,
  ended: optionalText,
  retried: optionalText,
  packs: optionalText,
  indexesPerSecond: z.number().optional(),
  reclaims: z
    .record(z.string().regex(/^\d+$/), z.string().regex(/^[\da-z,]+$/))
    .transform(decodeCounts)
    .optional(),
  admitted: z.boolean().default(false),
  restarting: z.boolean().optional(),
});

const storedSchema = z.looseObject({
  version: z.int().min(1),
  roles: z.record(z.string(), roleSchema),
  /** The causes and node names that `retried` refers to by position, from 1. */
  words: z.array(z.string()).default([]),
  group: groupSchema.optional(),
  gang: z
    .looseObject({ whole: z.boolean(), releasing: z.boolean(), tries: count, notBefore: count })
    .optional(),
  backoff: z.looseObject({ failures: count, notBefore: count }).optional(),
  deferred: z.array(reactionSchema).optional(),
  memory: z.array(raiseSchema).optional(),
  leaveSpotAfter: z.number().optional(),
  halted: optionalText,
  stopReason: z.enum(STOP_REASONS).optional(),
  laterStopReason: z.enum(LATER_STOP_REASONS).optional().catch(undefined),
  nodes: nodeRecordsSchema.optional(),
  exclusions: z.number().optional(),
  moving: z.array(z.string()).optional(),
  hasInputs: z.literal(true).optional(),
  hasPacks: z.literal(true).optional(),
  closing: z
    .looseObject({ reason: z.string(), message: z.string(), until: z.number(), stop: z.looseObject({}) })
    .optional(),
  hasRun: z.boolean().default(false),
  suspendedAt: z.number().optional(),
  suspendedFor: count,
  networkSuspect: z.boolean().default(false),
  networkRecoveredAt: z.number().optional(),
});

/** The ledger is of a newer version, or damaged. Guessing could rerun finished work, so nothing is decided. */
export class UnreadableLedger extends UserError {}

export function readLedger(run: Pick<Run, 'spec' | 'status'>): Ledger {
  const stored = run.status?.ledger;
  if (!stored) return emptyLedger(run.spec);
  const { version } = stored;
  if (typeof version === 'number' && version > VERSIONS.length) {
    throw new UnreadableLedger(
      `The ledger has version ${version}, and this Holdfast reads up to version ${VERSIONS.length}. Upgrade it.`,
    );
  }
  if (stored['hasInputs'] && !isSweep(run.spec))
    throw new UnreadableLedger(
      'The Run has lost its inputs, as happens under the CRDs of an older Holdfast.',
    );
  try {
    const { version: _version, roles, words, laterStopReason, ...rest } = storedSchema.parse(stored);
    const ledger: Ledger = { ...emptyLedger(run.spec), ...rest, scope: run.spec.restartScope };
    if (laterStopReason) ledger.stopReason = laterStopReason;
    for (const [name, role] of Object.entries(roles)) {
      const sets = SET_NAMES.map((set) => [set, IndexSet.decode(role[set])]);
      const retried = new Map(role.retried?.split(' ').map((text) => decodeAttempts(text, words)));
      const packs = decodePacks(role.packs);
      Object.assign(roleLedger(ledger, name), role, Object.fromEntries(sets), { retried, packs });
    }
    for (const { stalled, stopping } of ledger.roles.values())
      for (const index of stalled) stopping.add(index);
    return ledger;
  } catch (error) {
    throw new UnreadableLedger(`The ledger is damaged: ${messageOf(error)}`);
  }
}

export function writeLedger(ledger: Ledger, versions = VERSIONS): NonNullable<Run['status']>['ledger'] {
  const { roles, scope: _fromSpec, ...rest } = ledger;
  const words = new Words();
  const stored: Record<string, object> = {};
  for (const [name, role] of roles) {
    const retried = [...role.retried].map(([index, attempts]) => encodeAttempts(index, attempts, words));
    stored[name] = {
      ...role,
      ...Object.fromEntries(SET_NAMES.map((set) => [set, role[set].encode() || undefined])),
      // Each index is stored once, so that a stall of every pod cannot make the ledger too large.
      stopping: role.stopping.minus(role.stalled).encode() || undefined,
      retried: retried.join(' ') || undefined,
      packs: [...role.packs].map((range) => range.join('-')).join() || undefined,
      reclaims: role.reclaims?.size ? encodeCounts(role.reclaims) : undefined,
      admitted: role.admitted || undefined,
      restarting: role.restarting || undefined,
    };
  }
  const version = versions.findLastIndex((isNeeded) => isNeeded(ledger)) + 1;
  const laterStopReason = LATER_STOP_REASONS.find((reason) => reason === rest.stopReason);
  return {
    version,
    ...rest,
    ...(laterStopReason && { stopReason: 'Resize', laterStopReason }),
    roles: stored,
    words: words.list,
  };
}

class Words {
  readonly list: string[] = [];
  readonly #positions = new Map<string, number>();
  #length = 0;

  /** 0 stands for none, and for a word that would take the list past `budget`. */
  positionOf(word: string | undefined, budget = Infinity): number {
    if (word === undefined) return 0;
    if (!this.#positions.has(word) && this.#length + word.length <= budget) {
      this.#length += word.length;
      this.#positions.set(word, this.list.push(word));
    }
    return this.#positions.get(word) ?? 0;
  }
}

function encodeAttempts(index: number, attempts: Attempts, words: Words): string {
  const previous = words.positionOf(attempts.previousCause);
  const node = words.positionOf(attempts.avoidNode, NODE_NAME_BUDGET);
  return (
    [index, ...COUNTERS.map((name) => attempts[name]), previous, node].join(',') +
    (attempts.laterColumns ?? '')
  );
}

function decodeAttempts(text: string, words: string[]): [number, Attempts] {
  const [, known, laterColumns] = /^(\d+(?:,\d+){8})(,.+)?$/.exec(text) ?? [];
  if (!known) throw new Error(`"${text.slice(0, 40)}" is not a retry record`);
  const [index = 0, ...numbers] = known.split(',').map(Number);
  const [previous = 0, node = 0] = numbers.slice(COUNTERS.length);
  const attempts: Attempts = {
    ...FIRST_ATTEMPT,
    previousCause: words[previous - 1] as Cause | undefined,
    avoidNode: words[node - 1],
    laterColumns,
  };
  COUNTERS.forEach((name, i) => (attempts[name] = numbers[i] ?? 0));
  return [index, attempts];
}

function decodePacks(text = ''): Map<number, number> {
  const ranges = parseRanges(text);
  if (!ranges) throw new Error(`"${text.slice(0, 40)}" is not a list of packs`);
  return new Map(ranges);
}
