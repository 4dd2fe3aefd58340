/** Where Holdfast and another controller get in each other's way over a job or its pods. */
import { kindNameOf, ownerActingOnFailure } from '../../api/job-kinds.ts';
import { JOB_CONTROLLER } from '../../api/names.ts';
import { isAdopted } from '../../api/ownership.ts';
import { KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';
import { textAt } from '../../util/json.ts';

export const ownerMissesFailures: Rule = {
  name: 'owner-misses-failures',
  severity: 'warning',
  description:
    "Holdfast runs a Job whose owner, such as a JobSet, needs to see it fail. Holdfast replaces a disrupted pod by itself, so the owner never restarts the group, and the other members may hang. This comes from `spec.managedBy` in the owner's template. The label `holdfast.dev/manage` leaves such Jobs alone.",
  reads: [KINDS.jobSet, KINDS.job],
  *check(inventory) {
    const consequence =
      'An evicted member is replaced alone, so the group does not restart, and its peers may hang.';
    const told = new Set<unknown>();
    for (const { object, jobSpecs } of inventory.workloadsOf(KINDS.jobSet)) {
      const spec = jobSpecs.find((path) => textAt(object, ...path, 'managedBy') === JOB_CONTROLLER);
      if (!spec) continue;
      told.add(object);
      const message = `Holdfast runs this JobSet's Jobs. ${consequence}`;
      yield {
        object,
        path: [...spec, 'managedBy'],
        message,
        fix: "Move the field up to the JobSet's own spec, so that Holdfast runs the whole set.",
      };
    }
    // Only a stored Job has owners, and then they are well formed.
    for (const object of inventory.live ? inventory.all(KINDS.job) : []) {
      const owner = textAt(object, 'spec', 'managedBy') === JOB_CONTROLLER && ownerActingOnFailure(object);
      if (!owner || told.has(inventory.ownerOf(object))) continue;
      yield {
        object,
        path: ['spec', 'managedBy'],
        message: `Holdfast runs this Job of ${kindNameOf(owner)} ${owner.name}. ${consequence}`,
        fix: `If a member is lost, restart the ${kindNameOf(owner)} yourself. Its new Jobs are left to Kubernetes, unless its template sets managedBy.`,
      };
    }
  },
};

export const nameTaken: Rule = {
  name: 'name-taken',
  severity: 'warning',
  description:
    "A Run waits because someone else's pod or Service has a name that it needs. An adopted job waits only for a Service, or for an earlier job's pod to stop.",
  reads: [KINDS.run],
  *check(inventory) {
    for (const run of inventory.all(KINDS.run)) {
      if (textAt(run, 'status', 'reason') !== 'NameTaken') continue;
      yield {
        object: (isAdopted(run) && inventory.ownerOf(run)) || run,
        path: ['metadata', 'name'],
        message: textAt(run, 'status', 'message') ?? 'A name that it needs is taken.',
        fix: 'Delete the object that has the name, or submit this under another name.',
      };
    }
  },
};
