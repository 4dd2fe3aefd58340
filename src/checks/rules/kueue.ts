/** What keeps Runs from queueing in Kueue. */
import { KUEUE, KUEUE_CONFIG, KUEUE_MENDS, KUEUE_QUEUE, RUN_FRAMEWORK } from '../../api/kueue.ts';
import { isAdopted } from '../../api/ownership.ts';
import { groupBy } from '../../util/grouping.ts';
import { listAt, textAt } from '../../util/json.ts';
import { plural, someOf } from '../../util/text.ts';
import { controllerReference, nameOf, typeOf } from '../fields.ts';
import { KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';

/** Finds the pod integration in Kueue's configuration, or one of those that turn it on. */
const QUEUES_PODS = /[-[,]\s*["']?(pod|deployment|statefulset|leaderworkerset\S*)\b/;

export const runCannotQueue: Rule = {
  name: 'run-cannot-queue',
  severity: 'error',
  description:
    'A Run names a queue and starts no pod, because Kueue is not installed, does not know Runs, or cannot read them.',
  reads: [KINDS.run],
  *check(inventory) {
    for (const run of inventory.all(KINDS.run)) {
      const [, fix] =
        Object.entries(KUEUE_MENDS).find(([why]) => why === textAt(run, 'status', 'reason')) ?? [];
      const message = textAt(run, 'status', 'message')?.replace(` ${fix}`, '') ?? 'It cannot queue.';
      if (fix) yield { object: run, path: ['metadata', 'labels', KUEUE_QUEUE], message, fix };
    }
  },
};

export const kueueLacksRuns: Rule = {
  name: 'kueue-lacks-runs',
  severity: 'warning',
  description: `Kueue queues pods, but its configuration does not list Runs under \`externalFrameworks\`. A Run that names a queue will never start. In a cluster, this rule needs the right to read the ConfigMap \`${KUEUE_CONFIG.name}\`.`,
  reads: [],
  *check(inventory) {
    const path = ['data', KUEUE_CONFIG.key];
    const hasRuns = inventory.all(KINDS.run).length + inventory.installed('Holdfast').length > 0;
    for (const object of hasRuns ? inventory.all('ConfigMap') : []) {
      const text = textAt(object, ...path)?.replace(/#.*/g, '') ?? '';
      if (!text.includes('config.kueue.x-k8s.io') || text.includes(RUN_FRAMEWORK) || !QUEUES_PODS.test(text))
        continue;
      const message = 'Kueue does not know Runs, so a Run that names a queue starts no pod.';
      yield { object, path, message, fix: KUEUE_MENDS.KueueDoesNotKnowRuns };
    }
  },
};

export const kueueGatesRunPods: Rule = {
  name: 'kueue-gates-run-pods',
  severity: 'warning',
  description:
    "Kueue is queueing a Run's pods one by one, and may admit only part of a group. The Run names no queue, or began before Kueue's configuration listed Runs. It is an error if Holdfast's first release made the pods for an adopted job: the job already holds their quota, so they may wait for ever.",
  reads: [KINDS.pod, KINDS.run],
  *check(inventory) {
    const gated = inventory
      .all(KINDS.pod)
      .filter((pod) =>
        listAt(pod, 'spec', 'schedulingGates').some((gate) => textAt(gate, 'name') === KUEUE.admissionGate),
      );
    for (const pods of groupBy(gated, (pod) => textAt(controllerReference(pod), 'uid') ?? '').values()) {
      const run = inventory.ownerOf(pods[0]);
      if (!run || typeOf(run) !== KINDS.run) continue;
      const held = `Kueue holds ${plural(pods.length, 'pod')} of this Run (${someOf(pods.map(nameOf))})`;
      yield isAdopted(run)
        ? {
            object: run,
            path: [],
            severity: 'error',
            message: `${held}, and wants quota for them that their job already has.`,
            fix: 'Delete those pods. The job controls their replacements, which Kueue lets through.',
          }
        : {
            object: run,
            path: [],
            message: `${held}, and admits each by itself.`,
            fix: `Give the Run the label ${KUEUE_QUEUE}, and Kueue admits it whole.`,
          };
    }
  },
};
