/** One UTC day's useful, lost and held time. It is cluster-wide, so that it outlives jobs and namespaces. */
import * as z from 'zod';
import { customResourceDefinition, objectSchema, openApiSchema } from './crd.ts';
import type { KubeObject, Manifest } from './kubernetes.ts';
import { GROUP } from './names.ts';
import { KUEUE_QUEUE } from './kueue.ts';

/** The day as a number, such as 20260301, by which a period is selected. */
export const DAY_LABEL = `${GROUP}/day`;
export const DEFAULT_REPORT_LABELS = ['team', 'project', KUEUE_QUEUE];
export const MAX_REPORT_LABELS = 5;
export const DEFAULT_REPORT_DAYS = 93;

const instant = (what: string): z.ZodNumber => z.int().describe(`${what}, in milliseconds since 1970.`);

const watch = z.object({
  namespaces: z.array(z.string()).optional().describe('Where the operator acted. Absent for everywhere.'),
  observeOnly: z.boolean().optional().describe("True if it only observed, and so did not see Runs' pods."),
  from: instant('When it began to count'),
  until: instant('Up to when it has counted running time'),
  settledUntil: instant('The creation time up to which Incidents are counted in settled'),
});

const specSchema = z.object({
  labels: z.array(z.string()).describe('The labels by which the totals are grouped.'),
  watches: z
    .array(watch)
    .describe('The periods in which an operator was counting. The next one goes on from there.'),
  settled: z.string().describe('The totals, encoded. Not for users to parse: use holdfast report.'),
  recent: z.string().describe('The losses whose verdicts may still change, encoded in the same way.'),
});

export type Watch = z.output<typeof watch>;

export interface DailyTotal extends KubeObject {
  spec: z.output<typeof specSchema>;
}

export function dailyTotalCrd(): Manifest {
  return customResourceDefinition({
    kind: 'DailyTotal',
    plural: 'dailytotals',
    scope: 'Cluster',
    schema: objectSchema(
      "A day's useful, lost and held time. Its name is the date, in UTC. Read it with holdfast report.",
      openApiSchema(specSchema.describe('The totals, as the operator keeps them.')),
    ),
    columns: [{ name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
  });
}
