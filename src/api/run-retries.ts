/** A Run's `spec.retries`: its two budgets, and the rules that give some endings special treatment. */
import * as z from 'zod';
import { budgetOf, CAUSES } from './causes.ts';
import { count, name, seconds } from './field-schemas.ts';
import { LIMITS } from './limits.ts';

const exitCodes = z.array(z.int32()).min(1).max(255);

const rule = z.strictObject({
  action: z
    .enum(['FailRun', 'FailIndex', 'Retry', 'RetryFree', 'Suspend'])
    .describe(
      'What to do on a match. FailRun and FailIndex give up at once. Retry retries as usual. RetryFree counts the ending as a disruption, not a failure. Suspend stops all pods until you set spec.suspend and clear it again.',
    ),
  causes: z
    .array(z.enum(CAUSES.filter((cause) => budgetOf(cause))))
    .min(1)
    .max(32)
    .optional()
    .describe(
      'Matches an ending with any of these causes. To match a disruption by its exit code, you must name its cause here.',
    ),
  exitCodes: z
    .strictObject({
      container: name.optional().describe('The container to look at. Default: any but a sidecar.'),
      in: exitCodes.optional().describe('Matches any of these codes.'),
      notIn: exitCodes.optional().describe('Matches any code that is not listed here, except 0.'),
    })
    .optional()
    .describe('Matches on how a container exited. Give either in or notIn.'),
  podConditions: z
    .array(z.string().max(400))
    .min(1)
    .max(20)
    .optional()
    .describe(
      'Matches a pod that ended with any of these conditions, for whatever cause. Write each as TYPE=STATUS.',
    ),
  pendingSeconds: seconds
    .optional()
    .describe(
      'Matches a pod that has been Pending for this long, instead of one that has ended. With Retry, it is replaced at no cost.',
    ),
  fromFailure: count
    .min(1)
    .optional()
    .describe("Skips an index's first failures. With 3, the rule applies from its third failure on."),
  restart: z
    .enum(['Role', 'Run'])
    .optional()
    .describe(
      "Also restart the pod's whole role, or the whole Run, including finished indexes. Needs restartScope ByRule.",
    ),
  afterSeconds: seconds
    .optional()
    .describe(
      'Wait this long before FailRun, Suspend or restart takes effect. A failed pod is not retried until then. A disrupted pod is replaced at once, and if the new one runs in time, the action is dropped.',
    ),
  roles: z.array(name).min(1).max(LIMITS.roles).optional().describe('Applies to these roles. Default: all.'),
});

const memory = z.strictObject({
  max: z
    .string()
    .max(20)
    .regex(
      /^(0|[0-9]{7,}|[0-9]+([.][0-9]+)?(k|Ki|[MGT]i?))$/,
      'must be an amount of memory, such as 512Mi or 16Gi',
    )
    .describe(
      'The most memory to give a container, or a pod with pod-level resources. "0" turns raising off.',
    ),
  factor: z
    .number()
    .min(1.1)
    .max(16)
    .optional()
    .describe('Each raise multiplies the memory by this. Default: 2.'),
});

export const retriesSchema = z.strictObject({
  failures: count
    .default(3)
    .describe(
      'How many times to retry an index after the program fails. Under restartScope Group, it counts for the whole group.',
    ),
  disruptions: count
    .default(100)
    .describe(
      'How many times to retry an index after the cluster takes its pod away. Under restartScope Group, it counts for the whole group.',
    ),
  totalFailures: count.optional().describe('How many failures to allow in the whole Run. Default: no limit.'),
  restarts: count
    .optional()
    .describe(
      'How many container restarts to allow, summed over the pods that have not ended. Default: no limit.',
    ),
  memory: memory
    .optional()
    .describe(
      'After OutOfMemory, give the killed container more memory in the next pod. That failure then uses no retry. Default: the annotation holdfast.dev/max-memory on the Run or its namespace.',
    ),
  leaveSpotAfter: count
    .optional()
    .describe(
      'Keep an index, or a group, off spot nodes after this many reclaims. 0 means never. Default: the annotation holdfast.dev/leave-spot-after on the Run or its namespace.',
    ),
  backoff: z
    .strictObject({
      initialSeconds: seconds.default(1).describe('The first wait. It doubles each time.'),
      maxSeconds: seconds.default(300).describe('The longest wait.'),
      shared: z
        .boolean()
        .optional()
        .describe(
          'Use one wait for all indexes, as a Job does. Any failure lengthens it, and a success ends it. Disrupted pods are still replaced.',
        ),
    })
    .prefault({})
    .describe(
      'How long to wait before retrying a failure. A disruption is retried at once, unless it is a repeat and the pod ran for under a minute.',
    ),
  rules: z
    .array(rule)
    .max(32)
    .optional()
    .describe(
      'Rules that treat some endings differently, by exit code or cause. The first that matches wins.',
    ),
});

export type RetryRule = z.output<typeof rule>;
