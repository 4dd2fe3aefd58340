/** The shape of a Run's spec. Rules that span fields are in `run-rules.ts`. */
import * as z from 'zod';
import { budgetOf, CAUSES } from './causes.ts';
import { inputsSchema } from './inputs.ts';
import type { PodTemplate } from './kubernetes.ts';
import { frameworkSchema, gangSchema, membersSchema } from './run-peers.ts';
import { progressSchema } from './run-progress.ts';

export const LIMITS = {
  indexes: 1_000_000,
  openIndexes: 10_000,
  indexesPerPod: 10_000,
  roles: 32,
  cancellations: 100,
  nameLength: 63,
} as const;

/** The largest count or number of seconds, which stands for no limit. */
export const UNLIMITED = 2 ** 31 - 1;

export const UNREACHABLE_NODE_SECONDS = 120;

const count = z.int32().min(0);
const seconds = z.int32().min(0);
const name = z
  .string()
  .max(LIMITS.nameLength)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be lowercase letters, digits and dashes');
const indexList = z
  .string()
  .max(500_000)
  .regex(/^[0-9][-,0-9]*$/, 'must be a list of indexes such as "1,3-5"');
const stringMap = z.record(z.string(), z.string());

const template = z
  .looseObject({
    metadata: z
      .looseObject({
        labels: stringMap.optional().describe('Labels for every pod.'),
        annotations: stringMap.optional().describe('Annotations for every pod.'),
      })
      .optional()
      .describe("The pods' metadata. Holdfast chooses their names."),
    spec: z
      .looseObject({
        restartPolicy: z
          .enum(['Never', 'OnFailure'])
          .optional()
          .describe(
            'Never (the default) retries in a new pod. With OnFailure each restart in place spends one failure. Under restartScope Group, pods always get Never.',
          ),
        containers: z
          .array(z.looseObject({ name: name.describe("The container's name.") }))
          .min(1)
          .max(64)
          .describe('The containers, as in any pod.'),
      })
      .describe('Any PodSpec: see kubectl explain pod.spec.'),
  })
  .describe('Any PodTemplateSpec. Fields that Holdfast does not know pass through to the pods.');

const prerequisite = z.strictObject({
  role: name.describe('The role to wait for.'),
  state: z
    .enum(['Ready', 'Succeeded'])
    .default('Ready')
    .describe('What its indexes must be. One that has succeeded also counts as Ready.'),
  count: count.optional().describe('How many of its indexes must be in that state. Default: all.'),
});

const role = z.strictObject({
  name: name.describe('Unique in the Run. Part of every pod name and hostname.'),
  replicas: count
    .max(LIMITS.indexes)
    .default(1)
    .describe('The number of indexes, from 0. Mutable if the role is elastic.'),
  parallelism: count
    .max(LIMITS.openIndexes)
    .optional()
    .describe(
      'At most this many pods at once. Default: all. Mutable; lowering it stops the surplus for free.',
    ),
  indexes: indexList.optional().describe('Run only these indexes, as in "3,17-20". holdfast retry sets it.'),
  inputs: inputsSchema
    .optional()
    .describe(
      'One line of text for each index, as many as replicas. Its containers get it as HOLDFAST_INPUT, and in place of {} in their commands. holdfast run --each sets it.',
    ),
  indexesPerPod: count
    .min(1)
    .max(LIMITS.indexesPerPod)
    .optional()
    .describe(
      "One pod runs up to this many indexes, one after another, which suits short tasks. It needs the container's command, and /bin/sh in its image. Default: 1.",
    ),
  elastic: z.boolean().default(false).describe('Whether replicas may be changed while the Run is under way.'),
  editable: z
    .boolean()
    .optional()
    .describe(
      "Whether its template, minSucceeded and after may be changed, and with them the Run's completion, framework and gang. Pods that exist stay as they are.",
    ),
  purpose: z
    .enum(['Work', 'Serve', 'Decide'])
    .default('Work')
    .describe(
      'Work must succeed. Serve (a parameter server) need not finish, and is stopped at the end. If any role is Decide (a chief), the Run succeeds when those do.',
    ),
  minSucceeded: count
    .optional()
    .describe(
      'How many of its indexes must succeed. Default: all, or none if completion.minSucceeded is set.',
    ),
  after: z
    .array(prerequisite)
    .max(LIMITS.roles)
    .optional()
    .describe('Roles that must all be under way, or done, before this one first starts.'),
  afterAny: z.boolean().optional().describe('Any one entry of after is enough.'),
  mainContainer: name
    .optional()
    .describe(
      "The container whose exit ends the pod; the others are then stopped. Default: all of the template's containers must exit, but not those that a webhook injects.",
    ),
  members: membersSchema.optional().describe("Its pods' names and labels, where the usual ones will not do."),
  template,
});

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

const retries = z.strictObject({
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

const earlySuccess = z.strictObject({
  role: name.optional().describe('Count this role only. Default: every role that does not merely serve.'),
  indexes: indexList.optional().describe('Count these indexes only, as in "0,2-3".'),
  count: count.min(1).optional().describe('How many must have succeeded. Default: all that are counted.'),
});

const completion = z.strictObject({
  minSucceeded: count
    .optional()
    .describe('The Run succeeds if this many indexes have, once all have ended. Default: every index.'),
  succeedWhen: z
    .array(earlySuccess)
    .max(32)
    .optional()
    .describe('The Run succeeds as soon as any of these holds, and its other pods are stopped.'),
  continueOnIndexFailure: z
    .boolean()
    .default(false)
    .describe('Run the other indexes to their end even when the Run can no longer succeed.'),
  maxFailedIndexes: count.optional().describe('Fail at once when more indexes than this have failed.'),
  workQueue: z
    .boolean()
    .optional()
    .describe(
      'One success means that no work is left: the other pods are left to end, only one that is disrupted or suspended is replaced, and then the Run succeeds.',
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
  resetOnResume: z.boolean().optional().describe('Count runSeconds afresh after each suspension.'),
  startSeconds: seconds
    .min(1)
    .default(600)
    .describe(
      'How long a pod on a node may be held up by an image or configuration error before that is a failure, and how long part of a gang may hold nodes while the rest has none. No other wait for a node, a quota or a volume is timed. 2147483647 waits for ever, even on an invalid image name.',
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
    .array(role)
    .min(1)
    .max(LIMITS.roles)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] })
    .describe('The kinds of pod in the Run, each with its own template and indexes.'),
  restartScope: z
    .enum(['Pod', 'Group', 'ByRule'])
    .default('Pod')
    .describe(
      'Pod retries each index alone. Group restarts all members together when one is lost. ByRule is Pod, but a rule may restart a role or the Run, so successes are recorded only at the end.',
    ),
  framework: frameworkSchema
    .optional()
    .describe('Sets the variables by which the members of a training job find each other.'),
  gang: gangSchema
    .optional()
    .describe(
      "Starts the pods all or nothing, through Volcano's scheduler or the coscheduling plugin if one is installed. restartScope Group implies it.",
    ),
  retries: retries.prefault({}).describe('The two retry budgets and their rules. Mutable.'),
  progress: progressSchema
    .optional()
    .describe("What its pods' logs tell: that one hangs, or has saved a checkpoint. Mutable."),
  completion: completion.prefault({}).describe('What counts as success.'),
  deadlines: deadlines.prefault({}).describe('Time limits. Mutable.'),
  protection: z
    .enum(['None', 'Autoscalers', 'AllEvictions'])
    .default('Autoscalers')
    .describe('Who is asked to leave running pods alone. Mutable.'),
  suspend: z.boolean().default(false).describe('Stops all pods at no cost and keeps the progress. Mutable.'),
  cancel: z.boolean().optional().describe('Ends the Run for good, as Failed, and keeps its record. Mutable.'),
  cancelIndexes: z
    .array(
      z.strictObject({
        role: name.describe("The role's name."),
        indexes: indexList.describe('As in "3,17-20".'),
        by: z.string().max(1024).optional().describe('Who asked for it, as the verdicts are to name them.'),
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
      'What becomes of finished pods, and so their logs, at the end. Running pods are always stopped.',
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
export type RetryRule = z.output<typeof rule>;
export type Prerequisite = z.output<typeof prerequisite>;
export type EarlySuccess = z.output<typeof earlySuccess>;

export type RoleInput = Omit<Written['roles'][number], 'template'> & { template: PodTemplate };
/** A spec as a user writes it. */
export type RunSpecInput = Omit<Written, 'roles'> & { roles: RoleInput[] };
