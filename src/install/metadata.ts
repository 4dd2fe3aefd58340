/** What installed objects are called. The names are fixed, since a cluster has one installation. */
import type { Metadata } from '../api/kubernetes.ts';
import type { Resource } from '../kube/api.ts';
import * as kinds from '../kube/resources.ts';
import { NAMESPACE, RELEASE } from './template.ts';

export const NAME = 'holdfast';
export const DEFAULT_NAMESPACE = 'holdfast-system';

export const INSTALLED_LABELS = { 'app.kubernetes.io/name': NAME, 'app.kubernetes.io/instance': RELEASE };

export const HOLDFAST_SELECTOR = `app.kubernetes.io/name=${NAME}`;
export const OPERATOR_SELECTOR = `${HOLDFAST_SELECTOR},app.kubernetes.io/component=operator`;

export const helmReleaseOf = ({ annotations }: Metadata): string | undefined =>
  annotations?.['meta.helm.sh/release-name'];

/** All but the CRDs and the Deployment, in the order of their removal: a binding goes before what it binds. */
export const INSTALLED_KINDS: Resource[] = [
  kinds.MUTATING_WEBHOOKS,
  kinds.VALIDATING_WEBHOOKS,
  kinds.ADMISSION_POLICY_BINDINGS,
  kinds.ADMISSION_POLICIES,
  kinds.DISRUPTION_BUDGETS,
  kinds.POD_MONITORS,
  kinds.CLUSTER_ROLE_BINDINGS,
  kinds.ROLE_BINDINGS,
  kinds.CLUSTER_ROLES,
  kinds.ROLES,
  kinds.SERVICE_ACCOUNTS,
];

/** Deleting a CRD or a namespace deletes all that is in it, so no deployment tool may prune these. */
export const NEVER_PRUNED = {
  'helm.sh/resource-policy': 'keep',
  'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false',
  'kustomize.toolkit.fluxcd.io/prune': 'disabled',
};

export function object(
  { apiVersion, kind, namespaced }: Resource,
  name: string,
  fields: object = {},
  metadata: object = {},
): object {
  const place = namespaced && { namespace: NAMESPACE };
  return { apiVersion, kind, metadata: { name, ...place, labels: INSTALLED_LABELS, ...metadata }, ...fields };
}
