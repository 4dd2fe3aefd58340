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
            'With Never, the default, a retry gets a new pod. With OnFailure, the container restarts in place, and each restart counts as one failure. Under restartScope Group, pods always get Never.',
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
    .describe('The state to wait for. An index that has succeeded also counts as Ready.'),
  count: count.optional().describe('How many of its indexes must be in that state. Default: all.'),
});

export const roleSchema = z.strictObject({
  name: name.describe(
    "The role's name, which must be unique in the Run. It is part of each pod's name and hostname.",
  ),
  replicas: count
    .max(LIMITS.indexes)
    .default(1)
    .describe('How many indexes (tasks) to run. They are numbered from 0. Mutable if the role is elastic.'),
  parallelism: count
    .max(LIMITS.openIndexes)
    .optional()
    .describe(
      'The most pods to run at once. Default: all. Mutable: if you lower it, the extra pods stop, which costs no retry.',
    ),
  indexes: indexList.optional().describe('Run only these indexes, as in "3,17-20". holdfast retry sets it.'),
  inputs: inputsSchema
    .optional()
    .describe(
      'One line of text for each index, so as many as replicas. A container gets its line in HOLDFAST_INPUT, and in place of {} in its command. holdfast run --each sets this.',
    ),
  indexesPerPod: count
    .min(1)
    .max(LIMITS.indexesPerPod)
    .optional()
    .describe(
      'Lets one pod run up to this many indexes, one after another, which suits short tasks. The container must give its command, and its image must have /bin/sh. Default: 1.',
    ),
  elastic: z.boolean().default(false).describe('Whether replicas may be changed while the Run is under way.'),
  editable: z
    .boolean()
    .optional()
    .describe(
      "Lets you change the role's template, minSucceeded and after, and also the Run's completion, framework and gang. Existing pods stay as they are.",
    ),
  purpose: z
    .enum(['Work', 'Serve', 'Decide'])
    .default('Work')
    .describe(
      'A Work role must succeed. A Serve role, such as a parameter server, need not finish, and is stopped at the end. If there are Decide roles, such as a chief, the Run succeeds when they do.',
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
    .describe("Delays this role's first start until all of these roles are ready or done."),
  afterAny: z.boolean().optional().describe('Start as soon as any one entry of after is met.'),
  mainContainer: name
    .optional()
    .describe(
      'The container that does the work. When it exits, the others are stopped. By default Holdfast waits for every container in the template, but not for those that a webhook injects.',
    ),
  members: membersSchema
    .optional()
    .describe(
      "Gives the role's pods other names than the usual ones, or labels and variables that differ by index.",
    ),
  template,
});

export type Prerequisite = z.output<typeof prerequisite>;
