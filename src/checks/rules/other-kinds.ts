/** What one lost pod does to the kinds that Holdfast does not run. */
import { typeOf } from '../fields.ts';
import { weakOthers } from '../fragility.ts';
import { OTHER_KINDS } from '../other-workloads.ts';
import type { Rule } from '../rule.ts';

export const failsOnLostPod: Rule = {
  name: 'fails-on-lost-pod',
  severity: 'warning',
  description:
    "One drain, preemption or lost node fails the whole job: a RayJob with no `backoffLimit` loses its head, a SparkApplication with no retries loses its driver, or a step of an Argo workflow has no `retryStrategy` that covers errors. A note if Holdfast keeps autoscalers away from those pods, and for a step with no `retryStrategy` at all, since Argo's controller may supply one.",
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
