/** What Holdfast records on Nodes. Every replica and command reads the same there, and a restart forgets nothing. */
import * as z from 'zod';
import type { Metadata } from './kubernetes.ts';
import { GROUP } from './names.ts';
import { parseTime } from '../util/time.ts';
import { parseJson } from '../util/json.ts';

export const NODE_MARKS = {
  /** The restarts that the node is kept for. */
  restarts: `${GROUP}/restarts`,
  /** Since when protected pods have held the node. */
  held: `${GROUP}/held`,
  /** Why new pods keep off the node. */
  avoid: `${GROUP}/avoid`,
} as const;

/** Begins the label of a node that new protected pods may not use. */
export const CLOSED_PREFIX = `closed.${GROUP}/`;
/** On a pod: the labels of the nodes that it may not use. */
export const KEPT_OFF = `${GROUP}/kept-off`;
/** The label that holds a node's UID, by which pods keep off a bad node where Karpenter runs. */
export const NODE_UID_LABEL = `${GROUP}/node-uid`;

const time = z.string().refine((value) => parseTime(value) !== undefined);

const restartSchema = z.object({
  namespace: z.string(),
  run: z.string(),
  uid: z.string(),
  since: time,
  until: time,
  /** The members that ran here, each with the attempt that did. */
  members: z.array(z.object({ role: z.string(), index: z.number(), attempt: z.number() })),
});

/** `namespace` is that of a pod that holds it, and tells which operator may remove the record. */
const heldSchema = z.object({ since: time, namespace: z.string() });

const avoidSchema = z.object({
  reason: z.enum(['Released', 'Drifted', 'HeldTooLong']),
  since: time,
  closedAt: time.optional(),
  /** Closing it did not work, and is not tried again before this. */
  openUntil: time.optional(),
});

export type RestartMark = z.output<typeof restartSchema>;
export type HeldMark = z.output<typeof heldSchema>;
export type AvoidMark = z.output<typeof avoidSchema>;

const restartsSchema = z.array(restartSchema);

/** It may come from a file that nobody has validated. */
type Marked = { metadata?: Metadata };

/** A damaged record counts as none, so the operator replaces it. */
function read<T>({ metadata }: Marked, key: string, schema: z.ZodType<T>): T | undefined {
  const value = metadata?.annotations?.[key];
  return value === undefined ? undefined : schema.safeParse(parseJson(value)).data;
}

export const restartMarks = (node: Marked): RestartMark[] =>
  read(node, NODE_MARKS.restarts, restartsSchema) ?? [];
export const heldMark = (node: Marked): HeldMark | undefined => read(node, NODE_MARKS.held, heldSchema);
export const avoidMark = (node: Marked): AvoidMark | undefined => read(node, NODE_MARKS.avoid, avoidSchema);

/** Whether the node carries its own UID as a label. */
export const isLabelled = ({ metadata }: Marked): boolean =>
  metadata?.uid !== undefined && metadata.labels?.[NODE_UID_LABEL] === metadata.uid;

export function closedLabels({ metadata }: Marked): string[] {
  return Object.keys(metadata?.labels ?? {}).filter((key) => key.startsWith(CLOSED_PREFIX));
}
