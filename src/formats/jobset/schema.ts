/** The spec of a JobSet, the defaults that its webhook fills in, and the combinations that it refuses. */
import * as z from 'zod';
import { kindNamed } from '../../api/job-kinds.ts';
import type { Metadata } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { LIMITS } from '../../api/limits.ts';
import { compilePattern } from '../../util/pattern.ts';
import { checkJob, type JobSpec, jobSpecSchema } from '../job/schema.ts';
import { dnsLabelSchema, templateMetadataSchema } from '../metadata.ts';
import { Diagnostics } from '../translation.ts';

export const JOB_SET = kindNamed('JobSet');

/** The label by which Kubeflow Trainer marks the entry that trains, and those that fetch its data. */
export const TRAINER_STEP = 'trainer.kubeflow.org/trainjob-ancestor-step';

const count = z.int32().min(0);
const names = z.array(z.string()).optional();

const replicatedJob = z.strictObject({
  name: dnsLabelSchema,
  groupName: dnsLabelSchema.optional(),
  replicas: count.optional(),
  dependsOn: z.array(z.strictObject({ name: z.string(), status: z.enum(['Ready', 'Complete']) })).optional(),
  template: z.strictObject({ metadata: templateMetadataSchema.optional(), spec: jobSpecSchema }),
});

const failureRule = z.strictObject({
  name: z
    .string()
    .max(128)
    .regex(/^([A-Za-z]([\w,:]*\w)?)?$/, 'must start with a letter, and have only letters, digits and _,:')
    .optional(),
  action: z.enum([
    'FailJobSet',
    'RestartJobSet',
    'RestartJobSetAndIgnoreMaxRestarts',
    'RestartJob',
    'RestartJobAndIgnoreMaxRestarts',
  ]),
  onJobFailureReasons: z
    .array(
      z.enum([
        'BackoffLimitExceeded',
        'DeadlineExceeded',
        'FailedIndexes',
        'MaxFailedIndexesExceeded',
        'PodFailurePolicy',
      ]),
    )
    .optional(),
  onJobFailureMessagePatterns: z
    .array(z.string().refine((source) => compilePattern(source), 'must be a valid regular expression'))
    .optional(),
  targetReplicatedJobs: names,
});

const claim = z.looseObject({
  metadata: templateMetadataSchema.extend({ name: dnsLabelSchema }),
  spec: z.looseObject({}),
});

export const jobSetSpecSchema = z.strictObject({
  replicatedJobs: z.array(replicatedJob).min(1).max(LIMITS.roles),
  network: z
    .strictObject({
      enableDNSHostnames: z.boolean().optional(),
      subdomain: z.literal('').or(dnsLabelSchema).optional(),
      publishNotReadyAddresses: z.boolean().optional(),
    })
    .optional(),
  successPolicy: z.strictObject({ operator: z.enum(['All', 'Any']), targetReplicatedJobs: names }).optional(),
  failurePolicy: z
    .strictObject({
      maxRestarts: count.optional(),
      restartStrategy: z.enum(['Recreate', 'BlockingRecreate', 'InPlaceRestart']).optional(),
      rules: z.array(failureRule).optional(),
    })
    .optional(),
  startupPolicy: z.strictObject({ startupPolicyOrder: z.enum(['AnyOrder', 'InOrder']) }).optional(),
  coordinator: z
    .strictObject({ replicatedJob: z.string(), jobIndex: count.optional(), podIndex: count.optional() })
    .optional(),
  volumeClaimPolicies: z
    .array(
      z.strictObject({
        templates: z.array(claim).optional(),
        retentionPolicy: z.strictObject({ whenDeleted: z.enum(['Delete', 'Retain']).optional() }).optional(),
      }),
    )
    .optional(),
  suspend: z.boolean().optional(),
  managedBy: z.string().optional(),
  ttlSecondsAfterFinished: count.optional(),
});

type ReplicatedJob = Omit<z.output<typeof replicatedJob>, 'template'> & {
  template: { metadata?: Metadata; spec: JobSpec };
};
export type JobSetSpec = Omit<z.output<typeof jobSetSpecSchema>, 'replicatedJobs'> & {
  replicatedJobs: ReplicatedJob[];
};
export type SetRule = z.output<typeof failureRule>;

/** One of `replicatedJobs`, with its defaults. */
export interface Entry extends Omit<ReplicatedJob, 'template'> {
  groupName: string;
  replicas: number;
  metadata: Metadata;
  job: JobSpec;
  /** The pods that each Job must finish, and how many of them it runs at once. */
  size: number;
  atOnce: number;
  path: FieldPath;
  jobPath: FieldPath;
}

export function entriesOf(spec: JobSetSpec): Entry[] {
  return spec.replicatedJobs.map(({ template, ...own }, i) => {
    const { completionMode = 'Indexed', parallelism = 1, completions, template: pod } = template.spec;
    const size = completions ?? Math.max(1, parallelism);
    const job: JobSpec = {
      ...template.spec,
      completionMode,
      completions: completionMode === 'Indexed' ? size : completions,
      template: { ...pod, spec: { ...pod.spec, restartPolicy: pod.spec.restartPolicy ?? 'OnFailure' } },
    };
    const path = ['spec', 'replicatedJobs', i];
    return {
      groupName: 'default',
      replicas: 1,
      ...own,
      metadata: template.metadata ?? {},
      job,
      size,
      atOnce: Math.min(size, parallelism),
      path,
      jobPath: [...path, 'template', 'spec'],
    };
  });
}

/** An empty list of targets means every entry. */
export const isTarget = ({ name }: Entry, targets: string[] = []): boolean =>
  targets.length === 0 || targets.includes(name);

function checkEntry(entry: Entry, earlier: Entry[], set: string, diagnostics: Diagnostics): void {
  const ofJob = new Diagnostics();
  checkJob(entry.job, ofJob);
  for (const { path, message } of ofJob.problems)
    diagnostics.refuse([...entry.path, 'template', ...path], message);
  entry.dependsOn?.forEach(({ name }, i) => {
    if (!earlier.some((other) => other.name === name))
      diagnostics.refuse([...entry.path, 'dependsOn', i, 'name'], 'must name an earlier replicated job');
  });
  const longest = `${set}-${entry.name}-${entry.replicas - 1}`;
  if (longest.length > LIMITS.nameLength)
    diagnostics.refuse([...entry.path, 'name'], `makes the name ${longest}, which is over 63 characters`);
}

function checkCoordinator({ coordinator }: JobSetSpec, entries: Entry[], diagnostics: Diagnostics): void {
  if (!coordinator) return;
  const { replicatedJob: name, jobIndex = 0, podIndex = 0 } = coordinator;
  const refuse = (field: string, message: string): void =>
    diagnostics.refuse(['spec', 'coordinator', field], message);
  const entry = entries.find((one) => one.name === name);
  if (entry?.job.completionMode !== 'Indexed') refuse('replicatedJob', 'must name an Indexed replicated job');
  else if (jobIndex >= entry.replicas) refuse('jobIndex', `must be below the replicas of ${name}`);
  else if (podIndex >= entry.size) refuse('podIndex', `must be below the completions of ${name}`);
}

export function checkJobSet(
  name: string,
  spec: JobSetSpec,
  entries: Entry[],
  diagnostics: Diagnostics,
): void {
  if (/^\d|\./.test(name))
    diagnostics.refuse(
      ['metadata', 'name'],
      'must start with a letter and have no dots, since it names hosts',
    );
  entries.forEach((entry, i) => checkEntry(entry, entries.slice(0, i), name, diagnostics));
  checkCoordinator(spec, entries, diagnostics);
  const checkTargets = (path: FieldPath, { targetReplicatedJobs }: Partial<SetRule> = {}): void =>
    targetReplicatedJobs?.forEach((target, i) => {
      if (!entries.some((entry) => entry.name === target))
        diagnostics.refuse(['spec', ...path, 'targetReplicatedJobs', i], 'must name a replicated job');
    });
  checkTargets(['successPolicy'], spec.successPolicy);
  spec.failurePolicy?.rules?.forEach((rule, i) => checkTargets(['failurePolicy', 'rules', i], rule));
  if (spec.startupPolicy?.startupPolicyOrder === 'InOrder' && entries.some((one) => one.dependsOn?.length))
    diagnostics.refuse(['spec', 'startupPolicy'], 'cannot be InOrder if a replicated job has dependsOn');
}
