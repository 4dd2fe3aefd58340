/** An MPIJob under the MPI Operator. */
import { kindNamed } from '../../api/job-kinds.ts';
import { LABELS } from '../../api/names.ts';
import { numberAt, valueAt } from '../../util/json.ts';
import { typeOf } from '../fields.ts';
import type { Rule } from '../rule.ts';

const MPI_JOB = kindNamed('MPIJob');

export const mpiJobFailsOnDisruption: Rule = {
  name: 'mpijob-fails-on-disruption',
  severity: 'warning',
  description:
    'Under the MPI Operator, each lost worker fails the launcher and uses up one of `runPolicy.backoffLimit`. A worker that its kubelet evicts fails the MPIJob at once. It is only a note unless the limit is 0, and not reported if Holdfast runs the job.',
  reads: [typeOf(MPI_JOB)],
  *check(inventory) {
    for (const { object, adopted } of inventory.workloadsOf(typeOf(MPI_JOB))) {
      const workers = ['spec', 'mpiReplicaSpecs', 'Worker'];
      if (adopted || object.apiVersion !== MPI_JOB.apiVersion || !valueAt(object, ...workers)) continue;
      const limit = ['spec', 'runPolicy', 'backoffLimit'];
      const isFatal = numberAt(object, ...limit) === 0;
      yield {
        object,
        path: isFatal ? limit : workers,
        severity: isFatal ? undefined : 'note',
        message: isFatal
          ? 'With backoffLimit: 0, one drained, preempted or lost worker fails the MPIJob.'
          : "Each lost worker spends the launcher's retries, and one that its kubelet evicts fails the MPIJob.",
        fix: `Have Holdfast restart it at no cost: give it the label ${LABELS.manage}=true, or use holdfast run.`,
      };
    }
  },
};
