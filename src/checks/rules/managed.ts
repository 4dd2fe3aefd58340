/** Where a cloud's own control plane, or a newer Kubernetes, differs from what Holdfast and its users expect. */
import { isAutopilotNode } from '../../api/autopilot.ts';
import type { FieldPath } from '../../api/problems.ts';
import { listAt, numberAt, textAt, valueAt } from '../../util/json.ts';
import { SAFE_TO_EVICT } from '../annotations.ts';
import { isBefore, listFlagOf, type Version } from '../components.ts';
import { nameOf } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { BATCH_KINDS, KINDS, WORKLOAD_KINDS } from '../kinds.ts';
import type { Hit, Rule } from '../rule.ts';
import { containersOf } from '../pod-fields.ts';
import type { Workload } from '../workloads.ts';
import { asksForSpot, nodeTerms } from './spot.ts';

const COMPUTE_CLASS = 'cloud.google.com/compute-class';
const BUILT_IN_CLASS = /^(?:Balanced|Scale-Out|Performance|Accelerator|autopilot(?:-.+)?)$/;

function computeClassesOf(podSpec: unknown): string[] {
  return nodeTerms(podSpec)
    .flat()
    .filter((one) => textAt(one, 'key') === COMPUTE_CLASS && textAt(one, 'operator') === 'In')
    .flatMap((one) => listAt(one, 'values').map(String));
}

/** What the pod asks for that an extended-duration pod cannot have. */
function conflictIn(podSpec: unknown): string | undefined {
  const classes = computeClassesOf(podSpec);
  if (asksForSpot(podSpec) || classes.includes('autopilot-spot')) return 'Spot nodes';
  if (classes.some((name) => !BUILT_IN_CLASS.test(name))) return 'a custom compute class';
  return valueAt(podSpec, 'affinity', 'podAffinity') ? 'inter-pod affinity' : undefined;
}

const isAutopilot = (inventory: Inventory): boolean =>
  inventory.all(KINDS.node).some((node) => isAutopilotNode(nameOf(node)));

const operatorWords = (inventory: Inventory): string[] =>
  inventory.installed('Holdfast').flatMap(({ words }) => words);

function extendedDuration({ object }: Workload, path: FieldPath, podSpec: unknown, fix: string): Hit {
  const conflict = conflictIn(podSpec);
  const effect = conflict
    ? `That is ruled out for ${conflict}, so these pods may never start.`
    : 'Each is billed for a higher minimum request, and gets a node of its own where possible.';
  return {
    object,
    path,
    severity: conflict ? undefined : 'note',
    message: `On GKE Autopilot, safe-to-evict: "false" asks for extended-duration pods. ${effect}`,
    fix,
  };
}

export const autopilotExtendedDuration: Rule = {
  name: 'autopilot-extended-duration',
  severity: 'warning',
  description:
    'Pods on GKE Autopilot, or of an `autopilot` compute class, get `safe-to-evict: "false"` from their template or from Holdfast. With Spot nodes, a custom compute class or inter-pod affinity, they may never start. Otherwise they just cost more, and this is only a note.',
  reads: [...WORKLOAD_KINDS, KINDS.node],
  *check(inventory) {
    const everywhere = isAutopilot(inventory);
    const words = operatorWords(inventory);
    const holdfastAddsIt = everywhere
      ? words.includes('--no-autopilot')
      : inventory.live && !words.includes('--autopilot');
    const operators = new Set(inventory.installed('Holdfast').map(({ object }) => object));
    for (const workload of inventory.workloads) {
      const { object } = workload;
      for (const template of workload.templates) {
        const podSpec = valueAt(object, ...template, 'spec');
        if (!everywhere && !computeClassesOf(podSpec).some((name) => name.startsWith('autopilot'))) continue;
        const path = [...template, 'metadata', 'annotations', SAFE_TO_EVICT];
        const written = textAt(object, ...path);
        if (written === 'false') {
          const fix = operators.has(object)
            ? 'Install Holdfast with protectOperator=false.'
            : "Remove the annotation. Holdfast's protection refuses the autoscaler's evictions without it.";
          yield extendedDuration(workload, path, podSpec, fix);
        } else if (written === undefined && holdfastAddsIt && inventory.protects(workload, template)) {
          const fix = 'Holdfast adds the annotation. Run holdfast operator with --autopilot.';
          yield extendedDuration(workload, template, podSpec, fix);
        }
      }
    }
  },
};

/** By the configuration that holds them: the hooks that every operator registers, and what is lost with each. */
const HOOKS: [kind: string, losses: Record<string, string>][] = [
  [
    KINDS.validatingWebhooks,
    {
      evictions: "no autoscaler's eviction is refused",
      'pod-deletions': 'verdicts do not say who deleted a pod',
      owners: 'verdicts do not say who deleted or suspended a job',
      nodes: 'verdicts do not say who deleted or tainted a node',
    },
  ],
  [
    KINDS.mutatingWebhooks,
    { 'protect-pods': "other controllers' pods are annotated only after their creation" },
  ],
];

export const webhookMissing: Rule = {
  name: 'webhook-missing',
  severity: 'warning',
  description:
    "The cluster refused some of Holdfast's webhooks. It is only a note, unless the one that refuses evictions is missing. On GKE Autopilot, where protection depends on them, an operator with no webhooks at all is reported too.",
  reads: [KINDS.validatingWebhooks, KINDS.mutatingWebhooks],
  *check(inventory) {
    const configurationOf = (kind: string): Hit['object'] | undefined =>
      inventory.all(kind).find((one) => nameOf(one) === 'holdfast');
    const hooksOf = (kind: string): (string | undefined)[] =>
      listAt(configurationOf(kind), 'webhooks').map((entry) => textAt(entry, 'name')?.split('.')[0]);
    for (const [kind, losses] of HOOKS) {
      const [object, hooks] = [configurationOf(kind), hooksOf(kind)];
      if (!object || hooks.length === 0) continue;
      for (const [hook, loss] of Object.entries(losses).filter(([name]) => !hooks.includes(name)))
        yield {
          object,
          path: ['webhooks'],
          severity: hook === 'evictions' ? undefined : 'note',
          message: `Holdfast's webhook ${hook} is not registered, so ${loss}.`,
          fix: "The operator's log has the cluster's reason. Allow the webhook if you can: GKE Autopilot allows none on nodes.",
        };
    }
    const [operator] = inventory.installed('Holdfast');
    const isSeen = inventory.live && !inventory.unread.has(KINDS.validatingWebhooks);
    if (!operator || !isSeen || !isAutopilot(inventory) || hooksOf(KINDS.validatingWebhooks).length > 0)
      return;
    if (operator.words.some((word) => word === '--no-autopilot' || word === '--observe-only')) return;
    yield {
      object: operator.object,
      path: operator.container,
      message:
        'Holdfast has no webhooks registered. On GKE Autopilot nothing else keeps the autoscaler from evicting its pods.',
      fix: "Install it with webhooks.enabled=true, and read the operator's log.",
    };
  },
};

const UPGRADERS: Record<string, string> = { aksService: 'AKS', 'eks:node-manager': 'EKS' };

export const upgradesRefused: Rule = {
  name: 'upgrades-refused',
  severity: 'warning',
  description:
    "Holdfast's `--autoscaler` names the account under which AKS or EKS drains nodes for an upgrade. An upgrade then waits for protected pods, and fails when its time runs out.",
  reads: [KINDS.deployment],
  *check(inventory) {
    for (const operator of inventory.installed('Holdfast')) {
      const { object, container } = operator;
      const accounts = (listFlagOf(operator, 'autoscaler') ?? []).map((entry) =>
        entry.replace(/^(?:karpenter|cluster-autoscaler)=/, ''),
      );
      for (const [account, cloud] of Object.entries(UPGRADERS).filter(([name]) => accounts.includes(name)))
        yield {
          object,
          path: container,
          message: `--autoscaler names ${account}, which also drains nodes for ${cloud}'s upgrades. An upgrade fails if a protected pod outlasts its wait.`,
          fix: `Take ${account} out of the list, or run holdfast release on each node before you upgrade it.`,
        };
    }
  },
};

/** The gate `ContainerRestartRules` is on from here. */
const RESTART_RULES_SINCE: Version = [1, 35, 0];

export const restartsUncounted: Rule = {
  name: 'restarts-uncounted',
  severity: 'note',
  description:
    "A container can restart for ever. It has `restartPolicyRules` or its own `restartPolicy: OnFailure`, in a job's pod with the policy `Never` and no deadline. Neither the Job controller nor Holdfast counts those restarts.",
  reads: BATCH_KINDS,
  *check(inventory) {
    for (const { object, batch, templates, jobSpecs } of inventory.workloads) {
      const hasDeadline = (spec: FieldPath): boolean =>
        numberAt(object, ...spec, 'activeDeadlineSeconds') !== undefined;
      if (!batch || jobSpecs.some(hasDeadline) || numberAt(object, 'spec', 'deadlines', 'runSeconds'))
        continue;
      for (const template of templates) {
        const spec = [...template, 'spec'];
        if ((textAt(object, ...spec, 'restartPolicy') ?? 'Never') !== 'Never' || hasDeadline(spec)) continue;
        const path = containersOf(object, template).find(
          (container) =>
            listAt(object, ...container, 'restartPolicyRules').length > 0 ||
            textAt(object, ...container, 'restartPolicy') === 'OnFailure',
        );
        if (!path) continue;
        const isOld = isBefore(inventory.clusterVersion, RESTART_RULES_SINCE);
        yield {
          object,
          path,
          message: `The kubelet restarts this container in place, and no retry limit counts that.${isOld ? ' Before Kubernetes 1.35 this needs the feature gate ContainerRestartRules.' : ''}`,
          fix: 'Give the pod an activeDeadlineSeconds, so that a container that always fails cannot restart for ever.',
        };
      }
    }
  },
};
