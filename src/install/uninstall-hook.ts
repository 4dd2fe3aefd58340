/** What makes `helm uninstall` run `holdfast uninstall` first. These exist only while it runs. */
import { LABELS } from '../api/names.ts';
import * as kinds from '../kube/resources.ts';
import { ACTS } from './conditions.ts';
import { INSTALLED_LABELS, NAME, object } from './metadata.ts';
import { UNINSTALLING } from './permissions.ts';
import { binding } from './roles.ts';
import { ifSet, Merged, NAMESPACE, text, value, when } from './template.ts';
import { podSpec } from './workload.ts';

const HOOK = `${NAME}-uninstall`;

const hook = (weight: number): object => ({
  annotations: {
    'helm.sh/hook': 'pre-delete',
    'helm.sh/hook-weight': String(weight),
    // A failed hook's Job stays, so that its log can say why the uninstall was refused.
    'helm.sh/hook-delete-policy': 'before-hook-creation,hook-succeeded',
  },
});

/** The hook opts out of adoption and protection, since it must not depend on the operator that it stops. */
const OWN_LABELS = {
  ...INSTALLED_LABELS,
  'app.kubernetes.io/component': 'uninstall',
  [LABELS.manage]: 'false',
  [LABELS.protect]: 'false',
};

const POD = {
  metadata: {
    labels: new Merged(value('podLabels'), OWN_LABELS),
    annotations: ifSet(value('podAnnotations')),
  },
  spec: {
    ...podSpec(HOOK, {
      args: [
        'uninstall',
        '--from-helm',
        text`--namespace=${NAMESPACE}`,
        when(value('forceUninstall'), '--force'),
      ],
      env: ifSet(value('env')),
    }),
    restartPolicy: 'Never',
  },
};

export const UNINSTALL_HOOK: unknown[] = [
  when(
    ACTS,
    object(kinds.SERVICE_ACCOUNTS, HOOK, {}, hook(0)),
    object(kinds.CLUSTER_ROLES, HOOK, { rules: UNINSTALLING }, hook(0)),
    binding(kinds.CLUSTER_ROLE_BINDINGS, kinds.CLUSTER_ROLES, HOOK, hook(1), HOOK),
    object(
      kinds.JOBS,
      HOOK,
      { spec: { backoffLimit: 0, template: POD } },
      { ...hook(2), labels: OWN_LABELS },
    ),
  ),
];
