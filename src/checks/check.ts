/** Every rule, and the running of them. */
import { isMadeBy } from '../api/job-kinds.ts';
import { formatPath } from '../api/problems.ts';
import { groupBy } from '../util/grouping.ts';
import { controllerReference, nameOf } from './fields.ts';
import type { Inventory } from './inventory.ts';
import type { Hit, Rule, Severity } from './rule.ts';
import * as form from './rules/annotation-form.ts';
import * as place from './rules/annotation-place.ts';
import * as budgets from './rules/budgets.ts';
import * as cron from './rules/cron.ts';
import * as gpus from './rules/gpus.ts';
import * as handOver from './rules/hand-over.ts';
import * as healing from './rules/healing.ts';
import * as held from './rules/held-nodes.ts';
import * as jobs from './rules/jobs.ts';
import * as kueue from './rules/kueue.ts';
import * as managed from './rules/managed.ts';
import * as manifests from './rules/manifests.ts';
import * as mpi from './rules/mpi.ts';
import * as nodes from './rules/nodes.ts';
import * as otherKinds from './rules/other-kinds.ts';
import * as ownership from './rules/ownership.ts';
import * as pods from './rules/pods.ts';
import * as sharedMemory from './rules/shared-memory.ts';
import * as sidecars from './rules/sidecars.ts';
import * as spot from './rules/spot.ts';
import * as stuck from './rules/stuck.ts';
import * as values from './rules/values.ts';
import * as versions from './rules/versions.ts';
import { textAt } from '../util/json.ts';
import { someOf } from '../util/text.ts';

export const TOPICS: Record<string, Rule[]> = {
  Manifests: [
    manifests.misspeltKind,
    manifests.invalidRun,
    values.quotedNumber,
    values.unrenderedPlaceholder,
    healing.badHealingSetting,
    manifests.kindNotInspected,
  ],
  Annotations: [
    place.misplacedAnnotation,
    place.annotationAsLabel,
    place.annotationForOtherKind,
    form.misspeltAnnotation,
    form.unquotedAnnotation,
    form.wrongAnnotationValue,
    form.retiredAnnotation,
    form.annotationTooNew,
    form.annotationForOtherAutoscaler,
    place.podLacksAnnotation,
  ],
  Jobs: [
    jobs.jobFailsOnEviction,
    jobs.kubeflowFailsOnDeletion,
    mpi.mpiJobFailsOnDisruption,
    jobs.pyTorchJobNoEndTime,
    jobs.volcanoRerunsFinished,
    jobs.volcanoCompletesFailed,
    jobs.scaledJobRollout,
    jobs.scaledJobLeansOnWebhook,
    otherKinds.failsOnLostPod,
    cron.cronJobReplaces,
    sidecars.sidecarHoldsJob,
    sharedMemory.smallSharedMemory,
    pods.toleratesEverything,
    pods.expendablePriority,
    spot.spotWithoutRetries,
    managed.restartsUncounted,
  ],
  'Beside other controllers': [
    ownership.ownerMissesFailures,
    kueue.runCannotQueue,
    kueue.kueueLacksRuns,
    kueue.kueueGatesRunPods,
    ownership.nameTaken,
  ],
  'Handing over': [
    handOver.volcanoControllersFlag,
    handOver.handOverUnfinished,
    handOver.jobWithoutController,
    handOver.volcanoAnnotationNotCarried,
  ],
  Protection: [
    held.protectLabelIgnored,
    held.restartLosesNodes,
    held.nodeCannotEmpty,
    held.nodeKeptTooLong,
    held.interruptionsUnannounced,
  ],
  PodDisruptionBudgets: [budgets.budgetsOverlap, budgets.budgetSelectsNothing, budgets.budgetUncomputable],
  Nodes: [
    nodes.nodePoolGracePeriod,
    nodes.nodePoolExpiry,
    nodes.nodeGroupAcrossZones,
    gpus.gpuNodeUnlabelled,
    gpus.gpuLabelWithoutGpus,
  ],
  'Managed clusters': [managed.autopilotExtendedDuration, managed.webhookMissing, managed.upgradesRefused],
  'Runs that stand still': [
    stuck.operatorDown,
    stuck.webhookOnLease,
    stuck.podWebhookDown,
    stuck.limitRangeBelowRequest,
    stuck.runTooLarge,
    stuck.restoredAndWaiting,
    stuck.veleroDropsStatus,
  ],
  Autoscalers: [
    versions.oldKeda,
    versions.oldKarpenter,
    versions.oldClusterAutoscaler,
    versions.autoscalerBehindCluster,
    gpus.gpuThresholdUnset,
  ],
};

export const RULES = Object.values(TOPICS).flat();

export interface RuleHit extends Hit {
  rule: string;
  severity: Severity;
}

/** What `holdfast check` prints. */
export interface Finding {
  rule: string;
  severity: Severity;
  /** `Kind/name`, or the file or `cluster` where no one object is at fault. */
  object: string;
  namespace?: string;
  field?: string;
  message: string;
  fix: string;
  file?: string;
  line?: number;
  /** Present, and true, if `--fix` can mend it. */
  fixable?: true;
}

/** One at a time, so that a caller need not hold them all. */
export function* hitsOf(inventory: Inventory, rules: Rule[]): Generator<RuleHit> {
  // Thousands of objects from one template get the same words, which are then kept once.
  const texts = new Map<string, string>();
  const shared = (text: string): string => {
    if (!texts.has(text)) texts.set(text, text);
    return texts.get(text) ?? text;
  };
  for (const rule of rules) {
    // Several templates can share one field, as the steps of a workflow do.
    const seen = new Set<string>();
    let last: Hit['object'] | undefined;
    for (const { object, path, message, fix, edits, severity = rule.severity } of rule.check(inventory)) {
      if (object !== last) seen.clear();
      last = object;
      const key = `${path.join()} ${message}`;
      if (seen.has(key)) continue;
      seen.add(key);
      yield { rule: rule.name, severity, object, path, message: shared(message), fix: shared(fix), edits };
    }
  }
}

export function runRules(inventory: Inventory, rules: Rule[] = RULES): RuleHit[] {
  return [...hitsOf(inventory, rules)];
}

export function findingOf({ rule, severity, object, path, message, fix }: RuleHit): Finding {
  // Nobody wrote the JobSet of a TrainJob, and Trainer would undo an edit of it.
  const kind = textAt(controllerReference(object), 'kind');
  const isMade = isMadeBy(object, { kind, apiVersion: textAt(controllerReference(object), 'apiVersion') });
  return {
    rule,
    severity,
    object: `${isMade ? kind : object.kind}/${nameOf(object)}`,
    namespace: textAt(object, 'metadata', 'namespace'),
    field: formatPath(path) || undefined,
    message,
    fix: isMade ? `${fix} This is in its ${object.kind}, so change its runtime or its runtimePatches.` : fix,
  };
}

const ASK_FOR_ACCESS = 'Run holdfast check as someone who can list them.';

export const isBlindSpot = ({ fix }: Finding): boolean => fix === ASK_FOR_ACCESS;

/** A note from each rule that could not see all that it reads. */
export function blindSpots({ unread }: Inventory, rules: Rule[] = RULES): Finding[] {
  return rules.flatMap(({ name, reads }): Finding[] => {
    const reasons = groupBy(
      reads.filter((kind) => unread.has(kind)),
      (kind) => unread.get(kind) ?? '',
    );
    if (reasons.size === 0) return [];
    const gaps = [...reasons].map(([reason, kinds]) => `${someOf(kinds, 4)} (${reason})`);
    const message = `Not fully checked: could not list ${gaps.join('; ')}.`;
    return [{ rule: name, severity: 'note', object: 'cluster', message, fix: ASK_FOR_ACCESS }];
  });
}
