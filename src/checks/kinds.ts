/** The kinds that rules read, as `typeOf` names them. */
import { JOB_KINDS } from '../api/job-kinds.ts';
import { typeOf } from './fields.ts';
import { OTHER_KINDS } from './other-workloads.ts';

export const KINDS = {
  pod: 'Pod',
  node: 'Node',
  namespace: 'Namespace',
  limitRange: 'LimitRange',
  deployment: 'Deployment.apps',
  statefulSet: 'StatefulSet.apps',
  job: 'Job.batch',
  cronJob: 'CronJob.batch',
  budget: 'PodDisruptionBudget.policy',
  priorityClass: 'PriorityClass.scheduling.k8s.io',
  run: 'Run.holdfast.dev',
  volcanoJob: 'Job.batch.volcano.sh',
  pyTorchJob: 'PyTorchJob.kubeflow.org',
  jobSet: 'JobSet.jobset.x-k8s.io',
  trainJob: 'TrainJob.trainer.kubeflow.org',
  trainingRuntime: 'TrainingRuntime.trainer.kubeflow.org',
  clusterTrainingRuntime: 'ClusterTrainingRuntime.trainer.kubeflow.org',
  appWrapper: 'AppWrapper.workload.codeflare.dev',
  cronWorkflow: 'CronWorkflow.argoproj.io',
  scheduledSpark: 'ScheduledSparkApplication.sparkoperator.k8s.io',
  scaledJob: 'ScaledJob.keda.sh',
  validatingWebhooks: 'ValidatingWebhookConfiguration.admissionregistration.k8s.io',
  mutatingWebhooks: 'MutatingWebhookConfiguration.admissionregistration.k8s.io',
  nodePool: 'NodePool.karpenter.sh',
} as const;

/** Kinds that hold the spec of a batch/v1 Job. */
export const JOB_SPEC_KINDS: string[] = [KINDS.job, KINDS.cronJob, KINDS.scaledJob, KINDS.jobSet];

export const BATCH_KINDS: string[] = [
  ...JOB_SPEC_KINDS,
  ...JOB_KINDS.filter((row) => row.rolesField).map(typeOf),
  KINDS.trainJob,
  KINDS.trainingRuntime,
  KINDS.clusterTrainingRuntime,
  KINDS.appWrapper,
  ...OTHER_KINDS.map(typeOf),
];

export const WORKLOAD_KINDS: string[] = [...BATCH_KINDS, KINDS.pod, KINDS.deployment, KINDS.statefulSet];

export const KNOWN_KINDS = [...new Set([...Object.values(KINDS), ...BATCH_KINDS])];
