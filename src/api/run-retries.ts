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
      'Retry is the ordinary treatment. RetryFree charges the ending to disruptions instead of failures. Suspend stops all pods until spec.suspend has been set and cleared again.',
    ),
  causes: z
    .array(z.enum(CAUSES.filter((cause) => budgetOf(cause))))
    .min(1)
    .max(32)
    .optional()
    .describe(
      'Matches any of these causes. A rule that names none never matches a disruption by its exit code.',
    ),
  exitCodes: z
    .strictObject({
      container: name.optional().describe('Default: any container but a sidecar.'),
      in: exitCodes.optional().describe('Matches any of these codes.'),
      notIn: exitCodes.optional().describe('Matches any other code but 0.'),
    })
    .optional()
    .describe('Matches on how a container exited. Give either in or notIn.'),
  podConditions: z
    .array(z.string().max(400))
    .min(1)
    .max(20)
    .optional()
    .describe('Matches a pod that has any of these conditions, each as TYPE=STATUS, however it ended.'),
  pendingSeconds: seconds
    .optional()
    .describe(
      'Matches no ending, but a pod that has been Pending for this long. Retry replaces it at no cost.',
    ),
  fromFailure: count.min(1).optional().describe("Matches only from the index's failure of this number on."),
  restart: z
    .enum(['Role', 'Run'])
    .optional()
    .describe(
      "Also restart all of the pod's role, or of the Run, finished indexes included. Needs restartScope ByRule.",
    ),
  afterSeconds: seconds
    .optional()
    .describe(
      'Put off FailRun, Suspend or restart for this long. A failed pod is retried only then. A disrupted one is replaced at once, and if that runs in time nothing more happens.',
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
      'The most that a container, or a pod with pod-level resources, is raised to. "0" raises nothing.',
    ),
  factor: z.number().min(1.1).max(16).optional().describe('What each raise multiplies by. Default: 2.'),
});

export const retriesSchema = z.strictObject({
  failures: count.default(3).describe('Application failures forgiven, per index (per group under Group).'),
  disruptions: count.default(100).describe('Disruptions forgiven, per index (per group under Group).'),
  totalFailures: count.optional().describe('Failures forgiven across the whole Run. Default: no limit.'),
  restarts: count
    .optional()
    .describe('Restarts in place forgiven, summed over the pods that have not ended. Default: no limit.'),
  memory: memory
    .optional()
    .describe(
      'After OutOfMemory, give the killed container more in the next pod, and excuse the failure. Default: the annotation holdfast.dev/max-memory on the Run or its namespace.',
    ),
  leaveSpotAfter: count
    .optional()
    .describe(
      'After this many spot reclaims, keep an index (the group under Group) off spot nodes. 0 never does. Default: the annotation holdfast.dev/leave-spot-after on the Run or its namespace.',
    ),
  backoff: z
    .strictObject({
      initialSeconds: seconds.default(1).describe('The first wait. It doubles each time.'),
      maxSeconds: seconds.default(300).describe('The longest wait.'),
      shared: z
        .boolean()
        .optional()
        .describe(
          'Hold back every new pod, as a Job does. The wait grows with each failure of any index, and a success ends it. Disrupted pods are still replaced.',
        ),
    })
    .prefault({})
    .describe(
      'The wait after a failure, or after a repeated disruption of a pod that ran for under a minute. Other disruptions wait for nothing.',
    ),
  rules: z
    .array(rule)
    .max(32)
    .optional()
    .describe('Special treatment for some endings. The first match wins.'),
});

export type RetryRule = z.output<typeof rule>;
