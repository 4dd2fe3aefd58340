/** PodDisruptionBudgets that do not do what they seem to. */
import { jobKindOf } from '../../api/job-kinds.ts';
import type { Manifest } from '../../api/kubernetes.ts';
import { listAt, textAt, valueAt } from '../../util/json.ts';
import { nameOf, typeOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { KINDS, WORKLOAD_KINDS } from '../kinds.ts';
import { PodIndex, type Target } from '../pod-index.ts';
import type { Rule } from '../rule.ts';
import { hasEnded, podLabels, workloadOf } from '../workloads.ts';

const READS = [...WORKLOAD_KINDS, KINDS.budget];

const selectorOf = (budget: Manifest): unknown => valueAt(budget, 'spec', 'selector');

/** The templates and the unfinished pods of the namespaces that have a budget. */
function targetsOf(inventory: Inventory): Target[] {
  const namespaces = new Set(inventory.all(KINDS.budget).map((budget) => inventory.namespaceOf(budget)));
  const owners = inventory.workloads.filter(({ object }) => typeOf(object) !== KINDS.pod);
  const pods = inventory.all(KINDS.pod).flatMap((pod) => (hasEnded(pod) ? [] : (workloadOf(pod) ?? [])));
  return [...owners, ...pods].flatMap((workload) => {
    const { object, templates } = workload;
    const namespace = inventory.namespaceOf(object);
    if (!namespaces.has(namespace)) return [];
    const controller = typeOf(object) === KINDS.pod ? inventory.ownerOf(object) : object;
    return templates.map((template) => ({
      object,
      namespace,
      controller,
      labels: podLabels(workload, template),
    }));
  });
}

const titleOf = (object: Manifest): string => `${object.kind} ${nameOf(object)}`;

export const budgetsOverlap: Rule = {
  name: 'pdb-overlap',
  severity: 'error',
  description:
    'Two PodDisruptionBudgets select one pod. The API server then fails every eviction of it, so drains and upgrades hang.',
  reads: READS,
  *check(inventory) {
    // A target moves to `taken` at its first budget, so the work stays linear even if all budgets select everything.
    const [free, taken] = [new PodIndex(targetsOf(inventory)), new PodIndex()];
    const firstBudget = new Map<Target, Manifest>();
    for (const budget of inventory.all(KINDS.budget)) {
      const [namespace, selector] = [inventory.namespaceOf(budget), selectorOf(budget)];
      const [shared] = taken.select(namespace, selector, 'yes');
      const other = shared && firstBudget.get(shared);
      for (const target of free.select(namespace, selector, 'yes')) {
        free.delete(target);
        taken.add(target);
        firstBudget.set(target, budget);
      }
      if (!other) continue;
      yield {
        object: budget,
        path: ['spec', 'selector'],
        message: `This budget and ${nameOf(other)} both select ${titleOf(shared.object)}. Every eviction of such a pod fails, so drains and upgrades hang.`,
        fix: 'Narrow the selectors, or delete one budget, so that each pod has one.',
      };
    }
  },
};

export const budgetSelectsNothing: Rule = {
  name: 'pdb-selects-nothing',
  severity: 'warning',
  description:
    'A PodDisruptionBudget selects no pod and no pod template, usually because the labels are on the owner. In files, it is reported only if they hold a workload of the same namespace, or the budget has no selector.',
  reads: READS,
  *check(inventory) {
    if (inventory.unread.has(KINDS.pod)) return;
    const pods = new PodIndex(targetsOf(inventory));
    for (const budget of inventory.all(KINDS.budget)) {
      const [namespace, selector] = [inventory.namespaceOf(budget), selectorOf(budget)];
      const [selected] = pods.select(namespace, selector, 'maybe');
      const elsewhere = !inventory.live && !pods.hasAnyIn(namespace) && selector;
      if (selected || elsewhere) continue;
      yield {
        object: budget,
        path: ['spec', 'selector'],
        message: 'This budget selects no pod and no pod template in its namespace, so it protects nothing.',
        fix: "Select labels of the pod template, not of the pods' owner.",
      };
    }
  },
};

/** Beside some kinds of job, those that make pods and have a scale subresource. */
const SCALABLE = [KINDS.deployment, KINDS.statefulSet, 'ReplicaSet.apps'];

export const budgetUncomputable: Rule = {
  name: 'pdb-uncomputable',
  severity: 'warning',
  description:
    "A budget uses `maxUnavailable` or a percentage. Those need the size of the pods' owner, which Jobs and most other batch kinds do not publish. The budget cannot be computed, and blocks every eviction by accident.",
  reads: READS,
  *check(inventory) {
    const unsized = new PodIndex(
      targetsOf(inventory).filter(
        ({ controller }) =>
          controller && !SCALABLE.includes(typeOf(controller)) && !jobKindOf(controller)?.scales,
      ),
    );
    for (const budget of inventory.all(KINDS.budget)) {
      const relative = valueAt(budget, 'spec', 'maxUnavailable') ?? textAt(budget, 'spec', 'minAvailable');
      if (relative === undefined || relative === null) continue;
      const [selected] = unsized.select(inventory.namespaceOf(budget), selectorOf(budget), 'yes');
      const sizeless = selected?.controller;
      const failed = listAt(budget, 'status', 'conditions').some(
        (one) => textAt(one, 'reason') === 'SyncFailed',
      );
      if (!sizeless && !failed) continue;
      const field = textAt(budget, 'spec', 'minAvailable') ? 'minAvailable' : 'maxUnavailable';
      yield {
        object: budget,
        path: ['spec', field],
        message: `This ${field} needs the size of the pods' owner, which ${sizeless ? titleOf(sizeless) : 'that owner'} does not publish. The budget cannot be computed, and blocks every eviction.`,
        fix: 'Use a whole number as minAvailable. One above the number of pods blocks evictions on purpose.',
      };
    }
  },
};
