/** One role of a Run: a pod template, and the indexes to run with it. */
import * as z from 'zod';
import { count, indexList, name, stringMap } from './field-schemas.ts';
import { inputsSchema } from './inputs.ts';
import { LIMITS } from './limits.ts';
import { membersSchema } from './run-peers.ts';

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

export const roleSchema = z.strictObject({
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

export type Prerequisite = z.output<typeof prerequisite>;
