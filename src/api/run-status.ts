import * as z from 'zod';
import { time } from './field-schemas.ts';
import { healingSchema } from './healing.ts';
import { raisedMemorySchema } from './raised-memory.ts';
import { lastProgressSchema } from './run-progress.ts';

const count = z.int().min(0);

const condition = z.object({
  type: z
    .string()
    .describe('Succeeded, Failed, Waiting, CleanupBlocked, Silent, Straggling or ProgressUnknown.'),
  status: z.enum(['True', 'False']).describe('Whether it holds.'),
  reason: z.string().describe('Why, as one word for programs.'),
  message: z.string().describe('Why, for people.'),
  lastTransitionTime: time.describe('When status last changed.'),
});

const roleStatus = z.object({
  name: z.string().describe("The role's name."),
  active: count.describe('Pods that have not ended.'),
  running: count.optional().describe('Active pods that are running, and not being deleted.'),
  ready: count.optional().describe('Running pods that are ready.'),
  terminating: count.optional().describe('Active pods that are being deleted.'),
  slices: z
    .object({
      active: count.describe('Slices that have an active pod.'),
      ready: count.describe('Active slices whose pods are all ready or done.'),
    })
    .optional()
    .describe('Progress by slice, if the role sets members.sliceSize.'),
  stopped: count
    .optional()
    .describe('Pods that were still active when the Run ended, and were stopped for that.'),
  succeeded: count.describe('Indexes done.'),
  failed: count.describe('Indexes given up on.'),
  failedIndexes: z.string().optional().describe('Those indexes, as in "3,17-20". A long list ends with "…".'),
});

const ending = z.object({
  pod: z.string().describe("The pod's name."),
  member: z.string().optional().describe('Its place in the Run, as role/index.'),
  node: z.string().optional().describe('Where it ran.'),
  cause: z.string().describe('Why it ended.'),
  chargedTo: z.enum(['failures', 'disruptions']).describe('Which retry budget it used.'),
  excused: z
    .boolean()
    .optional()
    .describe('True for a failure that used no retry, because Holdfast removed its cause.'),
  message: z.string().describe('What happened, cut to a few lines.'),
  time: time.describe('When it was counted.'),
});

export const excludedNodeSchema = z.object({
  name: z.string().describe("The node's name."),
  reason: z.string().describe('What showed it to be bad, in a sentence.'),
  until: time.describe('When the exclusion expires.'),
  inherited: z
    .boolean()
    .optional()
    .describe('True if an earlier Run found it bad, and this one retries that Run.'),
});

export const runStatusSchema = z.object({
  phase: z
    .enum(['Pending', 'Running', 'Suspended', 'Succeeded', 'Failed'])
    .describe('Pending until a pod first runs. Succeeded and Failed are final.'),
  reason: z.string().optional().describe('Why the Run ended or is waiting, as one word.'),
  message: z.string().optional().describe('Why the Run ended or is waiting, for people.'),
  total: count.describe('How many indexes there are, not counting Serve roles.'),
  succeeded: count.describe('Indexes done. It never falls.'),
  failed: count.describe('Indexes given up on.'),
  active: count.describe('Pods that have not ended, pending ones included.'),
  running: count.describe('Active pods that are running.'),
  failures: count.describe('How many pod endings counted as failures of the program or its configuration.'),
  excused: count
    .optional()
    .describe('How many of the failures used no retry, because Holdfast removed their cause.'),
  disruptions: count.describe(
    'How many pod endings counted as disruptions, such as evictions and lost nodes.',
  ),
  failuresByCause: z.record(z.string(), count).optional().describe('The failures, by cause.'),
  disruptionsByCause: z.record(z.string(), count).optional().describe('The disruptions, by cause.'),
  lostSeconds: count.describe(
    'Pod time that must be done again. Each pod that ended badly counts from its start, or its last checkpoint, to its end.',
  ),
  maybeSavedSeconds: count
    .optional()
    .describe(
      'The part of lostSeconds that the program may in fact have saved. Holdfast could not see its checkpoints.',
    ),
  usefulSeconds: count.optional().describe('The time of ended pods whose work was kept.'),
  runningSince: time.optional().describe('When the pods that are running began their work, on average.'),
  roles: z.array(roleStatus).describe('Progress by role.'),
  recentEndings: z
    .array(ending)
    .optional()
    .describe(
      'The ten latest failures and disruptions, oldest first. The last failure is always among them.',
    ),
  lastProgress: lastProgressSchema
    .optional()
    .describe(
      "The last sign of progress that was read in any pod's log. It is saved at most every 30 seconds.",
    ),
  excludedNodes: z
    .array(excludedNodeSchema)
    .optional()
    .describe('The nodes that the Run has found bad. Its new pods keep off them.'),
  healingByKind: z.record(z.string(), count).optional().describe('The healing decisions, counted by kind.'),
  recentHealing: z
    .array(healingSchema)
    .optional()
    .describe('The last five healing decisions of each kind, oldest first.'),
  raisedMemory: z
    .array(raisedMemorySchema)
    .optional()
    .describe(
      'The memory that Holdfast raised under retries.memory. Put these sizes in your manifest next time.',
    ),
  startTime: time.optional().describe('When the Run was first seen unsuspended.'),
  completionTime: time.optional().describe('When it ended, in success or failure.'),
  conditions: z
    .array(condition)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .describe('For kubectl wait.'),
  observedGeneration: count.describe('The generation of the spec that this status reflects.'),
  ledger: z
    .looseObject({ version: z.int().optional().describe('The version of its format.') })
    .describe("The operator's record of progress. Versioned; not for users to parse."),
});

export type RunStatus = z.output<typeof runStatusSchema>;
export type RunCondition = z.output<typeof condition>;
