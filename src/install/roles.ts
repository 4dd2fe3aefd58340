/** The operator's account with the roles that its settings call for, and the roles for users. */
import type { JobKind } from '../api/job-kinds.ts';
import { JOB_FORMATS } from '../formats/adoptable.ts';
import type { Resource } from '../kube/api.ts';
import * as kinds from '../kube/resources.ts';
import { ACTS, WEBHOOKS } from './conditions.ts';
import { INSTALLED_LABELS, NAME, object } from './metadata.ts';
import * as may from './permissions.ts';
import { and, each, type Expression, ifSet, includes, NAMESPACE, not, or, value, when } from './template.ts';

const ADOPTABLE = JOB_FORMATS.filter(({ type }) => type.adoptWords);

const adopts = ({ adoptWords = [] }: JobKind): Expression =>
  or(...adoptWords.toSorted().map((word) => includes(value('adopt'), word)));

export function binding(resource: Resource, role: Resource, name: string, metadata = {}, to = NAME): object {
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name };
  const subjects = [{ kind: 'ServiceAccount', name: to, namespace: NAMESPACE }];
  return object(resource, name, { roleRef, subjects }, metadata);
}

const clusterRole = (name: string, rules: unknown[], metadata?: object): object =>
  object(kinds.CLUSTER_ROLES, name, { rules }, metadata);

/** A role that holds in these namespaces or, if there are none, in all. */
function grant(name: string, namespaces: Expression, rules: unknown[]): unknown[] {
  return [
    clusterRole(name, rules),
    when(not(namespaces), binding(kinds.CLUSTER_ROLE_BINDINGS, kinds.CLUSTER_ROLES, name)),
    each(namespaces, (namespace) => binding(kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLES, name, { namespace })),
  ];
}

export const OPERATOR_ROLES: unknown[] = [
  object(kinds.SERVICE_ACCOUNTS, NAME, {}, { annotations: ifSet(value('serviceAccount.annotations')) }),
  clusterRole(NAME, [
    ...may.READING,
    ...may.TOTALLING,
    when(ACTS, ...may.OPERATING),
    when(WEBHOOKS, may.registering('validating')),
    when(and(WEBHOOKS, ACTS), may.registering('mutating')),
    ...ADOPTABLE.flatMap(({ type, commands }) =>
      commands ? [when(adopts(type), may.watching(commands.type))] : [],
    ),
    each(value('extraRules')),
  ]),
  binding(kinds.CLUSTER_ROLE_BINDINGS, kinds.CLUSTER_ROLES, NAME),
  object(kinds.ROLES, NAME, { rules: [...may.LEADING, when(WEBHOOKS, ...may.SERVING)] }),
  binding(kinds.ROLE_BINDINGS, kinds.ROLES, NAME),
  ...grant(`${NAME}-workloads`, value('namespaces'), [
    ...may.RECORDING,
    when(ACTS, ...may.RUNNING),
    when(and(ACTS, value('readLogs')), ...may.READING_LOGS),
  ]),
  when(
    value('adopt'),
    ...grant(
      `${NAME}-adoption`,
      or(value('adoptNamespaces'), value('namespaces')),
      ADOPTABLE.map((format) => when(adopts(format.type), ...may.adopting(format))),
    ),
  ),
  when(
    value('secretNamespaces'),
    clusterRole(`${NAME}-secrets`, may.USING_SECRETS),
    each(value('secretNamespaces'), (namespace) =>
      binding(kinds.ROLE_BINDINGS, kinds.CLUSTER_ROLES, `${NAME}-secrets`, { namespace }),
    ),
  ),
];

const KUEUE_ACCOUNT = {
  kind: 'ServiceAccount',
  name: value('kueue.serviceAccount'),
  namespace: value('kueue.namespace'),
};

/** The account need not exist, so Kueue can be installed later. */
export const KUEUE_ROLES = when(
  and(ACTS, value('kueue.serviceAccount')),
  clusterRole(`${NAME}-kueue`, may.QUEUEING),
  {
    ...binding(kinds.CLUSTER_ROLE_BINDINGS, kinds.CLUSTER_ROLES, `${NAME}-kueue`),
    subjects: [KUEUE_ACCOUNT],
  },
);

/** Kubernetes passes `view` on to `edit`, and that to `admin`. */
function aggregated(into: 'view' | 'edit', rules: unknown[]): object {
  const labels = { ...INSTALLED_LABELS, [`rbac.authorization.k8s.io/aggregate-to-${into}`]: 'true' };
  return clusterRole(`${NAME}-${into}`, rules, { labels });
}

/** An observe-only installation grants no editing, since no operator would act on the Runs. */
export const USER_ROLES: unknown[] = [
  aggregated('view', may.VIEWING),
  when(ACTS, aggregated('edit', may.EDITING)),
];
