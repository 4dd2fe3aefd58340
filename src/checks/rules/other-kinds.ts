/** What one lost pod does to the kinds that Holdfast does not run. */
import { typeOf } from '../fields.ts';
import { weakOthers } from '../fragility.ts';
import { OTHER_KINDS } from '../other-workloads.ts';
import type { Rule } from '../rule.ts';

export const failsOnLostPod: Rule = {
  name: 'fails-on-lost-pod',
  severity: 'warning',
  description:
    "One drain, preemption or lost node can fail the whole job. It is a RayJob with no `backoffLimit`, a SparkApplication with no retries, or an Argo step whose `retryStrategy` does not cover errors. It is only a note if Holdfast protects those pods, or if a step has no `retryStrategy` at all, since Argo's controller may supply one.",
  reads: OTHER_KINDS.filter(({ serves }) => !serves).map(typeOf),
  *check(inventory) {
    for (const workload of inventory.workloads) {
      const weak = weakOthers(workload);
      const open = weak.find(
        ({ template, isUncertain }) => !isUncertain && !inventory.protects(workload, template),
      );
      const spot = open ?? weak[0];
      if (!spot) continue;
      const { path, message, fix } = spot;
      yield { object: workload.object, path, message, fix, severity: open ? undefined : 'note' };
    }
  },
};
