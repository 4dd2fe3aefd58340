/** The shape of a Run's spec. Rules that span fields are in `run-rules.ts`. */
import * as z from 'zod';
import { count, indexList, name, seconds } from './field-schemas.ts';
import type { PodTemplate } from './kubernetes.ts';
import { LIMITS } from './limits.ts';
import { frameworkSchema, gangSchema } from './run-peers.ts';
import { progressSchema } from './run-progress.ts';
import { retriesSchema } from './run-retries.ts';
import { roleSchema } from './run-role.ts';

export const UNREACHABLE_NODE_SECONDS = 120;

const earlySuccess = z.strictObject({
  role: name.optional().describe('Count only this role. Default: every role whose purpose is not Serve.'),
  indexes: indexList.optional().describe('Count these indexes only, as in "0,2-3".'),
  count: count.min(1).optional().describe('How many must have succeeded. Default: all that are counted.'),
});

const completion = z.strictObject({
  minSucceeded: count
    .optional()
    .describe(
      'How many indexes must succeed. The Run still waits for all of them to end. Default: every index.',
    ),
  succeedWhen: z
    .array(earlySuccess)
    .max(32)
    .optional()
    .describe('Ways to end early. As soon as one is met, the Run succeeds and its other pods are stopped.'),
  continueOnIndexFailure: z
    .boolean()
    .default(false)
    .describe('Run the other indexes to their end even when the Run can no longer succeed.'),
  maxFailedIndexes: count.optional().describe('Fail at once when more indexes than this have failed.'),
  workQueue: z
    .boolean()
    .optional()
    .describe(
      'For pods that share a queue, where one success means that no work is left. The Run succeeds once the other pods have ended. Until then, a pod is replaced only after a disruption or a suspension.',
    ),
  acceptExitZeroOnStop: z
    .boolean()
    .default(false)
    .describe(
      'Count exit 0 as success even if the pod was told to stop. For programs that finish on SIGTERM.',
    ),
});

const deadlines = z.strictObject({
  runSeconds: seconds
    .min(1)
    .optional()
    .describe('Fail the Run this long after it started. Time spent suspended does not count.'),
  resetOnResume: z
    .boolean()
    .optional()
    .describe('Start counting runSeconds from zero after each suspension.'),
  startSeconds: seconds
    .min(1)
    .default(600)
    .describe(
      'How long a pod may be stuck on an image or configuration error before that counts as a failure. It also limits how long part of a gang may hold nodes while the rest has none. Other waits for a node, a quota or a volume have no limit. 2147483647 waits for ever, even on an invalid image name.',
    ),
  unreachableNodeSeconds: z
    .int32()
    .min(-1)
    .default(UNREACHABLE_NODE_SECONDS)
    .describe(
      'How long a node may be unreachable before its pods are replaced. -1 waits until the Node is deleted or marked out of service, for work that must not run twice.',
    ),
});

export const runSpecSchema = z.strictObject({
  roles: z
    .array(roleSchema)
    .min(1)
    .max(LIMITS.roles)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] })
    .describe('The kinds of pod in the Run, each with its own template and indexes.'),
  restartScope: z
    .enum(['Pod', 'Group', 'ByRule'])
    .default('Pod')
    .describe(
      'What restarts when a pod is lost. Pod retries only that index. Group restarts all pods together. ByRule is like Pod, but a retry rule may restart a role or the Run, so successes are recorded only at the end.',
    ),
  framework: frameworkSchema
    .optional()
    .describe('Sets the variables by which the members of a training job find each other.'),
  gang: gangSchema
    .optional()
    .describe(
      "Starts the pods all or nothing, through Volcano's scheduler or the coscheduling plugin if one is installed. restartScope Group implies it.",
    ),
  retries: retriesSchema
    .prefault({})
    .describe(
      "How many times to retry. The program's failures and the cluster's disruptions have separate budgets. Mutable.",
    ),
  progress: progressSchema
    .optional()
    .describe("How to tell from a pod's log that it hangs, or has saved a checkpoint. Mutable."),
  completion: completion.prefault({}).describe('What counts as success.'),
  deadlines: deadlines.prefault({}).describe('Time limits. Mutable.'),
  protection: z
    .enum(['None', 'Autoscalers', 'AllEvictions'])
    .default('Autoscalers')
    .describe(
      "Which evictions of running pods to refuse. Autoscalers refuses only an autoscaler's, and AllEvictions also a drain's. Mutable.",
    ),
  suspend: z
    .boolean()
    .default(false)
    .describe('Stops all pods and keeps the progress. It costs no retry. Mutable.'),
  cancel: z.boolean().optional().describe('Ends the Run for good, as Failed, and keeps its record. Mutable.'),
  cancelIndexes: z
    .array(
      z.strictObject({
        role: name.describe("The role's name."),
        indexes: indexList.describe('The indexes, as in "3,17-20".'),
        by: z.string().max(1024).optional().describe('Who cancelled them. The verdicts give this name.'),
      }),
    )
    .max(LIMITS.cancellations)
    .optional()
    .describe(
      'Indexes to give up on. Their pods are stopped at no cost, and the other indexes carry on. Mutable; holdfast cancel adds to it.',
    ),
  service: z
    .enum(['Headless', 'PerMember', 'None'])
    .default('Headless')
    .describe(
      'Headless makes a Service named after the Run, so that members resolve as RUN-ROLE-INDEX.RUN. PerMember makes one for each index, named as its hostname.',
    ),
  serviceName: name.optional().describe("The name of the Headless Service. Default: the Run's."),
  cleanup: z
    .enum(['KeepPods', 'DeleteSucceededPods', 'DeleteAllPods'])
    .default('KeepPods')
    .describe(
      'Which finished pods to delete when the Run ends. Their logs go with them. Running pods are always stopped.',
    ),
  ttlSecondsAfterFinished: seconds
    .optional()
    .describe('Delete the Run and its pods this long after completionTime. Mutable.'),
});

type Parsed = z.output<typeof runSpecSchema>;
type Written = z.input<typeof runSpecSchema>;

export type Role = Omit<Parsed['roles'][number], 'template'> & { template: PodTemplate };
/** A spec with every default filled in. */
export type RunSpec = Omit<Parsed, 'roles'> & { roles: Role[] };
export type EarlySuccess = z.output<typeof earlySuccess>;

export type RoleInput = Omit<Written['roles'][number], 'template'> & { template: PodTemplate };
/** A spec as a user writes it. */
export type RunSpecInput = Omit<Written, 'roles'> & { roles: RoleInput[] };
