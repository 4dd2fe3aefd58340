/** What the label `holdfast.dev/manage` does to a Job that is being created. */
import { kindNameOf, ownerActingOnFailure } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { KUEUE_QUEUE } from '../../api/kueue.ts';
import { JOB_CONTROLLER } from '../../api/names.ts';
import { describeProblem } from '../../api/problems.ts';
import { MULTIKUEUE_ORIGIN } from '../opt-in.ts';
import type { JobSpec } from './schema.ts';
import { translateJob } from './translate.ts';

const MAX_FAILURE_RULES = 20;
const TOO_OLD =
  'This cluster drops spec.managedBy, which needs Kubernetes 1.32, so Holdfast does not run this Job.';

export interface Cluster {
  keepsManagedBy: boolean;
  /** Kueue then sets `managedBy` on queued Jobs, unless it is set already. */
  hasMultiKueue: boolean;
}

export interface OptIn {
  /** Fields to set in the Job's spec. */
  spec?: Partial<JobSpec>;
  warnings?: string[];
}

function ignoreDisruptions({ template, podFailurePolicy, podReplacementPolicy }: JobSpec): OptIn {
  const rules = podFailurePolicy?.rules ?? [];
  if (rules.some(({ onPodConditions }) => onPodConditions?.some(({ type }) => type === 'DisruptionTarget')))
    return { warnings: [`${TOO_OLD} Its own podFailurePolicy decides about disruptions.`] };
  if (template.spec.restartPolicy !== 'Never' || rules.length >= MAX_FAILURE_RULES) {
    const need = rules.length > 0 ? 'room for one more rule' : 'restartPolicy: Never';
    return { warnings: [`${TOO_OLD} Disruptions spend its backoffLimit: a podFailurePolicy needs ${need}.`] };
  }
  const rule = {
    action: 'Ignore' as const,
    onPodConditions: [{ type: 'DisruptionTarget', status: 'True' as const }],
  };
  return {
    // The API server has already defaulted the replacement policy to one that it refuses beside a failure policy.
    spec: {
      podFailurePolicy: { rules: [rule, ...rules] },
      ...(podReplacementPolicy && { podReplacementPolicy: 'Failed' }),
    },
    warnings: [
      `${TOO_OLD} It added a podFailurePolicy that ignores disruptions.`,
      'That misses a pod that is deleted directly, which still spends backoffLimit, and one that exits 0 when told to stop, which counts as a success.',
    ],
  };
}

export function optIn(job: Manifest, cluster: Cluster): OptIn {
  const spec = job['spec'] as JobSpec;
  const { labels = {} } = job.metadata;
  if (spec.managedBy || labels[MULTIKUEUE_ORIGIN]) return {};
  const owner = ownerActingOnFailure(job);
  if (owner) {
    const why = `its ${kindNameOf(owner)} ${owner.name} may act on its failure`;
    return { warnings: [`Holdfast leaves this Job to Kubernetes, since ${why}.`] };
  }
  if (cluster.hasMultiKueue && labels[KUEUE_QUEUE])
    return { warnings: ['Holdfast leaves this Job alone, since MultiKueue may need its spec.managedBy.'] };
  if (!cluster.keepsManagedBy) return ignoreDisruptions(spec);
  const translated = translateJob(job, { run: 'job' });
  if (translated.ok)
    return { spec: { managedBy: JOB_CONTROLLER }, warnings: translated.warnings.map(describeProblem) };
  return {
    warnings: translated.problems.map(
      (problem) => `Holdfast leaves this Job to Kubernetes. ${describeProblem(problem)}`,
    ),
  };
}
