/** How a Run's progress is told from its pods' logs. */
import * as z from 'zod';
import { parseJson } from '../util/json.ts';
import { compilePattern } from '../util/pattern.ts';
import { seconds, time } from './field-schemas.ts';
import type { Pod } from './kubernetes.ts';
import { ANNOTATIONS } from './names.ts';

/** The default start-up allowance, as a multiple of `stallSeconds`. */
export const STARTUP_FACTOR = 4;

export const INVALID_PATTERN = 'must be a valid regular expression, without look-around or back-references';

const pattern = z
  .string()
  .max(256)
  .refine((source) => compilePattern(source) !== undefined, INVALID_PATTERN);

export const progressSchema = z.strictObject({
  stallSeconds: seconds
    .optional()
    .describe(
      'Stop a pod as Stalled, and retry it, if its log shows no progress for this long. Where pods work together, progress in any of them counts. By default, or with 0, no pod is stopped.',
    ),
  startupSeconds: seconds
    .optional()
    .describe(
      `Time allowed for starting up. A pod cannot be Stalled until its containers have run for this long, or a line has matched pattern. Default: ${STARTUP_FACTOR} times stallSeconds.`,
    ),
  pattern: pattern
    .optional()
    .describe(
      'A regular expression for the log lines that show progress. By default, or if empty, any output does.',
    ),
  checkpointPattern: pattern
    .optional()
    .describe(
      'A regular expression for the log line that follows a saved checkpoint. Work before the last such line does not count as lost. It works without stallSeconds.',
    ),
});

export type ProgressSpec = z.output<typeof progressSchema>;

export const lastProgressSchema = z.object({
  time: time.describe('When it was written.'),
  pod: z.string().describe('The pod that wrote it.'),
  line: z.string().optional().describe('The line, shortened. Kept only if the Run sets progress.'),
});

export type LastProgress = z.output<typeof lastProgressSchema>;

/** The conditions that report on a Run's pace. None of them stops a pod. */
export const PACE_CONDITIONS = ['Silent', 'Straggling', 'ProgressUnknown'] as const;
export type PaceCondition = (typeof PACE_CONDITIONS)[number];

/** What Holdfast writes on a pod before it stops it as stalled. The verdict quotes it, but only the ledger decides the charge. */
export interface StallNote {
  summary?: string;
  /** The end of its own log. */
  lines: string[];
  /** The last line of some other members, by pod. */
  peers?: Record<string, string>;
}

const stallNoteSchema = z.object({
  summary: z.string().optional(),
  lines: z.array(z.string()),
  peers: z.record(z.string(), z.string()).optional(),
});

export function stallNoteOf({ metadata }: Pod): StallNote | undefined {
  const text = metadata.annotations?.[ANNOTATIONS.stalled];
  return text === undefined ? undefined : (stallNoteSchema.safeParse(parseJson(text)).data ?? { lines: [] });
}
