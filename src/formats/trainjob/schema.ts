/** A TrainJob of Kubeflow Trainer v2, and the runtime that it names. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import type { Metadata } from '../../api/kubernetes.ts';
import { LIMITS } from '../../api/limits.ts';
import type { JobSetSpec } from '../jobset/schema.ts';
import { templateMetadataSchema } from '../metadata.ts';
import { containerSchema } from '../pod-schema.ts';

export const TRAIN_JOB = kindNamed('TrainJob');
export const RUNTIME_KINDS = ['ClusterTrainingRuntime', 'TrainingRuntime'] as const;

const { env: envSchema, resources: resourcesSchema } = containerSchema.shape;
const size = z.int32().min(1).max(LIMITS.indexes);
const words = z.array(z.string()).optional();
const marks = z.record(z.string(), z.string()).optional();
/** The words are those of Trainer 2.0 and 2.1. */
const processes = z
  .union([size, z.enum(['auto', 'cpu', 'gpu'])], 'must be a number above 0, or auto')
  .optional();

const initializer = z
  .strictObject({
    storageUri: z.string().optional(),
    env: envSchema,
    secretRef: z.strictObject({ name: z.string() }).optional(),
  })
  .optional();

const containers = z.array(containerSchema).optional();
const podSpecPatch = z.looseObject({
  containers,
  initContainers: containers,
  volumes: z.array(z.looseObject({})).optional(),
});
const podPatch = z.strictObject({
  metadata: templateMetadataSchema.optional(),
  spec: podSpecPatch.optional(),
});
const targetJobs = z.array(z.strictObject({ name: z.string() }));

const entryPatch = z.strictObject({
  name: z.string(),
  template: z
    .strictObject({
      metadata: templateMetadataSchema.optional(),
      spec: z.strictObject({ template: podPatch.optional() }).optional(),
    })
    .optional(),
});

const jobSetPatch = z.strictObject({
  metadata: templateMetadataSchema.optional(),
  spec: z.strictObject({ replicatedJobs: z.array(entryPatch).optional() }).optional(),
});

export const trainJobSpecSchema = z.strictObject({
  runtimeRef: z.strictObject({
    name: z.string().min(1),
    apiGroup: z.literal('trainer.kubeflow.org').optional(),
    kind: z.enum(RUNTIME_KINDS).optional(),
  }),
  initializer: z.strictObject({ dataset: initializer, model: initializer }).optional(),
  trainer: z
    .strictObject({
      image: z.string().optional(),
      command: words,
      args: words,
      env: envSchema,
      numNodes: size.optional(),
      numProcPerNode: processes,
      resourcesPerNode: resourcesSchema,
    })
    .optional(),
  runtimePatches: z
    .array(
      z.strictObject({
        manager: z.string().optional(),
        time: z.unknown().optional(),
        trainingRuntimeSpec: z.strictObject({ template: jobSetPatch.optional() }).optional(),
      }),
    )
    .optional(),
  suspend: z.boolean().optional(),
  activeDeadlineSeconds: z.int().min(0).optional(),
  managedBy: z.string().optional(),
  // What Trainer 2.0 and 2.1 had in place of runtimePatches.
  labels: marks,
  annotations: marks,
  podSpecOverrides: z.array(podSpecPatch.extend({ targetJobs })).optional(),
  podTemplateOverrides: z.array(podPatch.extend({ targetJobs })).optional(),
});

const mlPolicy = z.strictObject({
  numNodes: size.optional(),
  torch: z
    .strictObject({
      numProcPerNode: processes,
      elasticPolicy: z.unknown().optional(),
      envInjection: z
        .strictObject({
          targets: z.array(z.strictObject({ jobName: z.string(), containerNames: words })).optional(),
        })
        .optional(),
    })
    .optional(),
  mpi: z
    .strictObject({
      numProcPerNode: size.optional(),
      mpiImplementation: z.enum(['OpenMPI', 'Intel', 'MPICH']).optional(),
      sshAuthMountPath: z.string().optional(),
      runLauncherAsNode: z.boolean().optional(),
    })
    .optional(),
  jax: z.strictObject({}).optional(),
  xgboost: z.strictObject({}).optional(),
  flux: z.looseObject({}).optional(),
});

/** Only as far as Trainer's own changes reach. The JobSet that results is checked in full. */
const entry = z.looseObject({
  name: z.string(),
  template: z.looseObject({
    metadata: templateMetadataSchema.optional(),
    spec: z.looseObject({
      parallelism: z.int32().min(0).max(LIMITS.indexes).optional(),
      template: z.looseObject({ spec: podSpecPatch.required({ containers: true }) }),
    }),
  }),
});

export const runtimeSpecSchema = z.strictObject({
  mlPolicy: mlPolicy.optional(),
  podGroupPolicy: z
    .strictObject({
      coscheduling: z.strictObject({ scheduleTimeoutSeconds: z.int32().min(0).optional() }).optional(),
      volcano: z.strictObject({ networkTopology: z.looseObject({}).optional() }).optional(),
    })
    .optional(),
  template: z.strictObject({
    metadata: templateMetadataSchema.optional(),
    spec: z.looseObject({ replicatedJobs: z.array(entry).min(1) }),
  }),
});

export type TrainJobSpec = z.output<typeof trainJobSpecSchema>;
export type EntryPatch = z.output<typeof entryPatch>;
export type Entry = JobSetSpec['replicatedJobs'][number];
export type RuntimeSpec = Omit<z.output<typeof runtimeSpecSchema>, 'template'> & {
  template: { metadata?: Metadata; spec: JobSetSpec };
};
