/** All that is installed, in the order in which it is applied. */
import type { Manifest } from '../api/kubernetes.ts';
import * as kinds from '../kube/resources.ts';
import { crds } from './crds.ts';
import { FENCE_POLICY, FENCE_POLICY_SPEC, fenceBindingSpec } from '../operator/leadership/fence.ts';
import { CONFIGURATION_NAME } from '../operator/webhooks/configuration.ts';
import { AUTHOR_POLICY, AUTHOR_POLICY_SPEC } from './author-policy.ts';
import { ACTS, WEBHOOKS } from './conditions.ts';
import { INSTALLED_LABELS, NAME, NEVER_PRUNED, object } from './metadata.ts';
import { QUEUE_POLICY, QUEUE_POLICY_SPEC, WHERE_LABELLED } from './queue-policy.ts';
import { KUEUE_ROLES, OPERATOR_ROLES, USER_ROLES } from './roles.ts';
import { and, equal, evaluate, NAMESPACE, not, Refusal, type Scope, value, when } from './template.ts';
import { WORKLOAD } from './workload.ts';

const CONFLICTS = [
  ...(['adopt', 'allowQueues', 'secretNamespaces', 'labelGpuNodes'] as const).map((name) =>
    when(and(value('observeOnly'), value(name)), new Refusal(`observeOnly cannot be set with ${name}.`)),
  ),
  when(
    and(WEBHOOKS, equal(value('webhooks.port'), value('httpPort'))),
    new Refusal('webhooks.port and httpPort must differ.'),
  ),
];

/** Templates, since Helm never upgrades what is in a chart's `crds` folder. */
const CRDS = crds().map((crd) => ({
  ...crd,
  metadata: { ...crd.metadata, labels: INSTALLED_LABELS, annotations: NEVER_PRUNED },
}));

const POLICIES = [
  object(kinds.ADMISSION_POLICIES, AUTHOR_POLICY, { spec: AUTHOR_POLICY_SPEC }),
  object(kinds.ADMISSION_POLICY_BINDINGS, AUTHOR_POLICY, {
    spec: { policyName: AUTHOR_POLICY, validationActions: ['Deny'] },
  }),
  object(kinds.ADMISSION_POLICIES, FENCE_POLICY, { spec: FENCE_POLICY_SPEC }),
  object(kinds.ADMISSION_POLICY_BINDINGS, FENCE_POLICY, {
    spec: fenceBindingSpec({ namespace: NAMESPACE, name: NAME }),
  }),
];

const queueBinding = (match?: object): object =>
  object(kinds.ADMISSION_POLICY_BINDINGS, QUEUE_POLICY, {
    spec: { policyName: QUEUE_POLICY, validationActions: ['Deny'], ...match },
  });

const QUEUE_POLICIES = [
  object(kinds.ADMISSION_POLICIES, QUEUE_POLICY, { spec: QUEUE_POLICY_SPEC }),
  when(value('kueue.requireQueue'), queueBinding()),
  when(not(value('kueue.requireQueue')), queueBinding(WHERE_LABELLED)),
];

/** Installed empty, so that RBAC can grant them by name. The replicas add the hooks, and a new apply keeps those. */
const WEBHOOK_CONFIGURATIONS = [
  when(WEBHOOKS, object(kinds.VALIDATING_WEBHOOKS, CONFIGURATION_NAME)),
  when(and(WEBHOOKS, ACTS), object(kinds.MUTATING_WEBHOOKS, CONFIGURATION_NAME)),
];

/** By the name of the chart's template. */
export const INSTALLATION: Record<string, unknown[]> = {
  conflicts: CONFLICTS,
  crds: [when(value('installCrds'), ...CRDS)],
  admission: [when(ACTS, ...POLICIES), ...WEBHOOK_CONFIGURATIONS],
  'operator-roles': OPERATOR_ROLES,
  'user-roles': USER_ROLES,
  kueue: [KUEUE_ROLES, when(ACTS, ...QUEUE_POLICIES)],
  operator: WORKLOAD,
};

export function manifestsOf(scope: Scope): Manifest[] {
  return Object.values(INSTALLATION)
    .flat()
    .flatMap((piece) => evaluate(piece, scope)) as Manifest[];
}

/** Only for `holdfast install`, since Helm creates the namespace itself. Built-in namespaces are left alone. */
export function namespaceManifests(name: string): Manifest[] {
  if (name === 'default' || name.startsWith('kube-')) return [];
  return [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations: NEVER_PRUNED } }];
}
