import * as z from 'zod';
import { runStatusSchema } from './run-status.ts';

const count = z.int().min(0);

const condition = runStatusSchema.shape.conditions.element.extend({
  type: z
    .string()
    .describe(
      'SourceReady means that the queue answers. Ready means that nothing else is in the way either.',
    ),
});

export const dispatcherStatusSchema = z.object({
  phase: z
    .enum(['Active', 'Suspended', 'Draining'])
    .describe('Draining means that the Dispatcher was deleted, and waits for its Runs.'),
  source: z.string().describe("The queue's health: Ready, or what is wrong with it, as one word."),
  reason: z.string().optional().describe('What is in the way, as one word.'),
  message: z.string().optional().describe('What is in the way, for people.'),
  backlog: count.optional().describe('Messages that wait in the queue. Absent while that cannot be read.'),
  pending: count.describe('Unfinished Runs with no running pod.'),
  running: count.describe('Runs with a running pod.'),
  succeeded: count.describe('Runs that have succeeded, ever.'),
  failed: count.describe('Runs that have failed, ever.'),
  deadLettered: count.describe('Messages moved to the dead-letter queue, ever.'),
  unsettled: count.describe('Finished Runs whose message may still be in the queue.'),
  conditions: z
    .array(condition)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .describe('For kubectl wait.'),
  observedGeneration: count.describe('The generation of the spec that this status reflects.'),
  ledger: z.looseObject({}).describe("The operator's own record. Versioned; not for users to parse."),
});

export type DispatcherStatus = z.output<typeof dispatcherStatusSchema>;
