/** Settings of a pod that switch its protection off. */
import { PRIORITY_CUTOFF, toleratesRemoval } from '../../api/tolerations.ts';
import { numberAt, textAt, valueAt } from '../../util/json.ts';
import { flagOf } from '../components.ts';
import { itemsAt, nameOf } from '../fields.ts';
import { BATCH_KINDS, KINDS } from '../kinds.ts';
import { podSpecPath } from '../pod-fields.ts';
import type { Rule } from '../rule.ts';

export const toleratesEverything: Rule = {
  name: 'tolerates-everything',
  severity: 'warning',
  description:
    "A job's pods tolerate the taints that mark a node for removal, usually through `operator: Exists` with no key. They can land on such a node, and Karpenter will not wait for them before it removes it.",
  reads: [...BATCH_KINDS, KINDS.pod],
  *check(inventory) {
    for (const { object, templates } of inventory.workloads.filter(({ batch }) => batch)) {
      const lists = templates.map((template) => podSpecPath(object, template, 'tolerations'));
      for (const path of lists.flatMap((list) => (list ? itemsAt(object, ...list) : []))) {
        if (!toleratesRemoval(valueAt(object, ...path))) continue;
        yield {
          object,
          path,
          message:
            'This toleration lets the pods land on a node that an autoscaler is removing, where they die with the machine, PodDisruptionBudget or not.',
          fix: 'Tolerate only the taints that the job needs, each by its key.',
        };
      }
    }
  },
};

export const expendablePriority: Rule = {
  name: 'expendable-priority',
  severity: 'warning',
  description:
    "A job's priority is below Cluster Autoscaler's `--expendable-pods-priority-cutoff` (-10 by default). The autoscaler removes such pods' nodes despite any annotation, and adds no node for them.",
  reads: [...BATCH_KINDS, KINDS.pod, KINDS.priorityClass],
  *check(inventory) {
    const [autoscaler] = inventory.installed('Cluster Autoscaler');
    if (!autoscaler && inventory.installed('Karpenter').length > 0) return;
    const cutoff = Number(
      (autoscaler && flagOf(autoscaler, 'expendable-pods-priority-cutoff')) ?? PRIORITY_CUTOFF,
    );
    const classes = new Map(inventory.all(KINDS.priorityClass).map((one) => [nameOf(one), one]));
    const fallback = [...classes.values()].find((one) => one['globalDefault'] === true);
    for (const { object, templates } of inventory.workloads.filter(({ batch }) => batch)) {
      for (const template of templates) {
        const own = podSpecPath(object, template, 'priorityClassName') ?? [
          ...template,
          'spec',
          'priorityClassName',
        ];
        // A Volcano Job and an Argo workflow hand their own class down to their pods.
        const handed = [
          ['spec', 'priorityClassName'],
          [...template.slice(0, -2), 'podPriorityClassName'],
        ];
        const path = [own, ...handed].find((field) => textAt(object, ...field)) ?? own;
        const name = textAt(object, ...path);
        const priorityClass = name ? classes.get(name) : fallback;
        const priority =
          numberAt(object, ...template, 'spec', 'priority') ?? numberAt(priorityClass, 'value') ?? 0;
        if (!(priority < cutoff)) continue;
        yield {
          object,
          path,
          message: `The priority ${priority} is below Cluster Autoscaler's cutoff of ${cutoff}, so it removes nodes as if these pods were not there, annotated or not.`,
          fix: `Use a PriorityClass with a value of ${cutoff} or more.`,
        };
      }
    }
  },
};
