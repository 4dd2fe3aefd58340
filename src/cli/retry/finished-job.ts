/** A Job without a Run, as one that the built-in controller ran. Its status says which indexes are done. */
import type { Job, Manifest } from '../../api/kubernetes.ts';
import { describeProblem, type Problem } from '../../api/problems.ts';
import { parseRunSpec } from '../../api/run.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import { JOB_FORMAT } from '../../formats/job/format.ts';
import { UserError } from '../../util/errors.ts';
import { IndexSet } from '../../util/index-set.ts';
import type { Retried } from './manifest.ts';

/** Gives the Run that it would have been, without a status. */
export function finishedJob(job: Job): Retried {
  const { name, uid, creationTimestamp } = job.metadata;
  // The API server fills in this policy, so a warning about it would not be about anything that the user wrote.
  const spec = { ...job.spec, podReplacementPolicy: undefined };
  const stored = { ...job, spec, apiVersion: 'batch/v1', kind: 'Job' } satisfies StoredJob;
  if (job.spec?.completionMode !== 'Indexed')
    throw new UserError(
      `Job ${name} is not indexed, so nothing says which of its work is done.\nTo run all of it again, give its manifest to holdfast run.`,
    );
  if (JOB_FORMAT.endedAt(stored) === undefined)
    throw new UserError(`Job ${name} has not ended, so its own controller may still run what is left.`);
  const translated = JOB_FORMAT.translate(stored as Manifest);
  const refusal = (problems: Problem[]): UserError =>
    new UserError(`Job ${name} cannot be made a Run: ${problems.map(describeProblem).join('; ')}`);
  if (!translated.ok) throw refusal(translated.problems);
  const parsed = parseRunSpec(translated.run.spec);
  if (!parsed.ok) throw refusal(parsed.problems);
  const metadata = { ...translated.run.metadata, name, uid, creationTimestamp, resourceVersion: '' };
  return {
    run: { metadata, spec: parsed.spec },
    title: `Job ${name}`,
    done: IndexSet.decode(job.status?.completedIndexes),
    warnings: translated.warnings.map(describeProblem),
  };
}
