/** The parts of a Run's spec that say how its members are named, find each other and are placed. */
import * as z from 'zod';
import { count, stringMap } from './field-schemas.ts';
import { LIMITS } from './limits.ts';

const port = z.int32().min(1).max(65_535);
const text = z.string().max(253);
const stamp = z.strictObject({
  key: z.string().max(317).describe('Its key.'),
  value: text.describe(
    "Its value, in which $(INDEX) is the index, $(RUN) the Run's name, $(FAILURES) the index's failures so far, and $(RETRIES) the Run's failures and disruptions so far. With sliceSize you can also use $(SLICE), $(INDEX_IN_SLICE) and $(SLICE_KEY), a digest of the namespace and the slice's name. $(INDEX+N) and $(SLICE+N) add N.",
  ),
  index: count.optional().describe('Give it to this index only. Default: all.'),
});

export const membersSchema = z.strictObject({
  hostnamePrefix: text.min(1).optional().describe('Hostnames are PREFIX-INDEX. Default: RUN-ROLE.'),
  podPrefix: text.min(1).optional().describe('Pods are named PREFIX-INDEX-ATTEMPT. Default: RUN-ROLE.'),
  sliceSize: count
    .min(1)
    .optional()
    .describe(
      "Divides the role into slices of this many indexes, like a JobSet's Jobs. Names then have SLICE-INDEX_IN_SLICE in place of INDEX. Under restartScope Group, a finished slice does not run again after a suspension.",
    ),
  shortNames: z
    .boolean()
    .optional()
    .describe(
      "Add the Run's Service to the pods' DNS search path, so that members resolve by bare hostname.",
    ),
  bareFirstAttempt: z
    .boolean()
    .optional()
    .describe('Name the first pod of an index PREFIX-INDEX, and later ones PREFIX-INDEX-rATTEMPT.'),
  labels: z.array(stamp).max(16).optional().describe('Labels that differ from pod to pod.'),
  annotations: z.array(stamp).max(16).optional().describe('Annotations that differ from pod to pod.'),
  env: z
    .array(stamp)
    .max(16)
    .optional()
    .describe(
      "Variables that differ from pod to pod. They come last in each regular container, in place of the template's.",
    ),
});

export const frameworkSchema = z.strictObject({
  name: z
    .enum(['PyTorch', 'TensorFlow', 'JAX'])
    .describe('The framework whose variables to set. If a container sets one itself, its value wins.'),
  roles: z
    .array(
      z.strictObject({
        name: z.string().max(LIMITS.nameLength).describe("The role's name."),
        taskType: text.optional().describe("TensorFlow: its name in TF_CONFIG. Default: the role's."),
        port: port.optional().describe("The port that its members listen on. Default: the framework's."),
      }),
    )
    .min(1)
    .max(LIMITS.roles)
    .optional()
    .describe('The roles that take part, in order of rank. Default: all, as listed.'),
  port: port.optional().describe('Default: 23456 for PyTorch, 2222 for TensorFlow, 6666 for JAX.'),
  container: text.optional().describe('Set the variables in this container only. Default: all.'),
  processesPerMember: text
    .optional()
    .describe('PyTorch: how many processes torchrun starts in a pod: a number, auto, cpu or gpu.'),
  torchrun: z
    .boolean()
    .optional()
    .describe("PyTorch: whether to set torchrun's PET_ variables. Default: true."),
  rendezvous: z
    .strictObject({
      minMembers: count.min(1).describe('The fewest members that may train.'),
      maxMembers: count.min(1).describe('The most members that may train.'),
      host: text.optional().describe('Where members meet. Default: index 0 of the last role.'),
      port: port.optional().describe("The port there. Default: that role's."),
      backend: text.optional().describe('Default: c10d.'),
    })
    .optional()
    .describe('PyTorch: members join and leave through an elastic rendezvous.'),
  sparse: z
    .boolean()
    .optional()
    .describe(
      'TensorFlow: a worker is told only of itself and the parameter servers, so workers may be added.',
    ),
});

export const gangSchema = z.strictObject({
  minMembers: count.min(1).optional().describe('How many pods must be placed together. Default: all.'),
  podGroup: z
    .boolean()
    .optional()
    .describe(
      'Set it to false to make no PodGroup. The pods then keep the scheduler and the group that their templates name.',
    ),
  minPerRole: z.record(z.string(), count).optional().describe('How many of those pods each role must have.'),
  minResources: stringMap
    .optional()
    .describe('For the gang scheduler: what the gang needs to start. Default: what those pods request.'),
  queue: text.optional().describe("Volcano's queue."),
  priorityClassName: text.optional().describe("The priority of Volcano's PodGroup."),
  networkTopology: z.looseObject({}).optional().describe("Passed to Volcano's PodGroup."),
  scheduleTimeoutSeconds: count.optional().describe("Passed to the coscheduling plugin's PodGroup."),
  labels: stringMap.optional().describe('Labels for the PodGroup.'),
  annotations: stringMap.optional().describe('Annotations for the PodGroup, such as volcano.sh/preemptable.'),
});

export type Members = z.output<typeof membersSchema>;
export type Framework = z.output<typeof frameworkSchema>;
export type Gang = z.output<typeof gangSchema>;

export function placeInSlice(members: Members | undefined, index: number): [slice: number, index: number] {
  const size = members?.sliceSize;
  return size ? [Math.floor(index / size), index % size] : [0, index];
}
