/** What each feature of the operator needs, and what users get. The tests' operators run under these. */
import { CRON_JOB, groupOf, JOB, JOB_KINDS, type JobKind, SCALED_JOB } from '../api/job-kinds.ts';
import { KUEUE_GROUP } from '../api/kueue.ts';
import { BUDGET_NAME, GROUP } from '../api/names.ts';
import { POD_GROUP_VERSIONS } from '../engine/run/pod-group.ts';
import { groupBy } from '../util/grouping.ts';
import { JOB_FORMATS, MANAGED_FORMATS } from '../formats/adoptable.ts';
import type { JobFormat } from '../formats/adopted.ts';
import { FENCE_POLICY } from '../operator/leadership/fence.ts';
import { CONFIGURATION_NAME } from '../operator/webhooks/configuration.ts';
import { NAME } from './metadata.ts';

interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

const READ = ['get', 'list', 'watch'];
const WATCH = ['list', 'watch'];
const ADMISSION = 'admissionregistration.k8s.io';
const POD_GROUPS = Object.values(POD_GROUP_VERSIONS).map((apiVersion) => groupOf({ apiVersion }));

function rule(groups: string | string[], resources: string[], verbs: string[], name?: string): PolicyRule {
  return { apiGroups: [groups].flat(), resources, verbs, ...(name && { resourceNames: [name] }) };
}

const on = (type: JobKind, verbs: string[], subresource = ''): PolicyRule =>
  rule(groupOf(type), [type.plural + subresource], verbs);

/** For an object that is made beside a job's pods. A volume claim is never changed once it exists. */
const makingCompanion = (made: JobKind): PolicyRule =>
  on(made, ['get', 'create', ...(made.kind === 'PersistentVolumeClaim' ? [] : ['patch'])]);

/** In the namespaces where it adopts jobs. A job gets its status written, owns its Run, and is deleted after its TTL. */
export const adopting = ({ type, commands, companions = [], needsSecret }: JobFormat): PolicyRule[] => [
  on(type, ['patch', 'delete']),
  on(type, ['patch'], '/status'),
  on(type, ['update'], '/finalizers'),
  ...(commands ? [on(commands.type, ['delete'])] : []),
  ...(needsSecret ? [] : companions.map(makingCompanion)),
];

export const watching = (type: JobKind): PolicyRule => on(type, WATCH);

/** In the whole cluster, for verdicts. */
export const READING: PolicyRule[] = [
  rule('', ['pods', 'nodes'], READ),
  rule('', ['events', 'namespaces'], WATCH),
  rule('apps', ['deployments', 'statefulsets'], WATCH),
  rule('policy', ['poddisruptionbudgets'], WATCH),
  rule('apiextensions.k8s.io', ['customresourcedefinitions'], WATCH),
  rule(GROUP, ['incidents'], WATCH),
  rule(GROUP, ['dispatchers'], READ),
  ...[...groupBy(JOB_KINDS, groupOf)].map(([group, kinds]) =>
    rule(
      group,
      kinds.map(({ plural }) => plural),
      READ,
    ),
  ),
  // A label on it protects its RayCluster's pods.
  rule('ray.io', ['rayservices'], READ),
];

/** In the whole cluster, since the daily totals outlive namespaces. */
export const TOTALLING: PolicyRule[] = [
  rule(GROUP, ['dailytotals'], ['get', 'list', 'create', 'patch', 'delete']),
];

/** In the namespaces where the operator acts. */
export const RECORDING: PolicyRule[] = [rule(GROUP, ['incidents'], ['create', 'patch', 'delete'])];

/** In the whole cluster, unless it only observes. */
export const OPERATING: PolicyRule[] = [
  rule('', ['services'], WATCH),
  rule(POD_GROUPS, ['podgroups'], WATCH),
  rule('karpenter.sh', ['nodeclaims'], WATCH),
  rule(KUEUE_GROUP, ['admissionchecks', 'workloads', 'resourceflavors', 'localqueues'], WATCH),
  rule(KUEUE_GROUP, ['workloadpriorityclasses'], ['list']),
  rule('scheduling.k8s.io', ['priorityclasses'], ['list']),
  rule('', ['nodes'], ['patch']),
  rule('', ['events'], ['create', 'patch']),
  rule(ADMISSION, ['validatingadmissionpolicybindings'], ['get'], FENCE_POLICY),
];

/** In the namespaces where it acts, unless it only observes. */
export const RUNNING: PolicyRule[] = [
  rule(GROUP, ['runs'], ['create', 'patch', 'delete']),
  rule(GROUP, ['dispatchers', 'runs/status', 'dispatchers/status'], ['patch']),
  rule(GROUP, ['runs/finalizers'], ['update']),
  rule('', ['pods'], ['create', 'patch', 'delete', 'deletecollection']),
  rule('', ['services'], ['create', 'delete']),
  // For a sweep's inputs. It reads them by name.
  rule('', ['configmaps'], ['get']),
  rule(POD_GROUPS, ['podgroups'], ['create', 'patch', 'delete']),
  rule(KUEUE_GROUP, ['workloads'], ['create', 'patch', 'delete']),
  rule(KUEUE_GROUP, ['workloads/status'], ['patch']),
  rule('policy', ['poddisruptionbudgets'], ['create', 'delete']),
  on(SCALED_JOB, ['patch']),
  ...MANAGED_FORMATS.flatMap(adopting),
  // For a dry run, which shows whether the cluster keeps managedBy.
  on(JOB, ['create']),
];

/** There too, unless `readLogs` is off. Kubernetes cannot limit it to Runs' pods. */
export const READING_LOGS: PolicyRule[] = [rule('', ['pods/log'], ['get'])];

/** Only in `secretNamespaces`. It reads Secrets by name, and never lists them. */
export const USING_SECRETS: PolicyRule[] = [
  rule('', ['secrets'], ['get', 'create', 'patch', 'delete']),
  ...JOB_FORMATS.flatMap(({ needsSecret, companions = [] }) =>
    needsSecret ? companions.map(makingCompanion) : [],
  ),
];

export const registering = (type: 'validating' | 'mutating'): PolicyRule =>
  rule(ADMISSION, [`${type}webhookconfigurations`], ['get', 'patch'], CONFIGURATION_NAME);

/** In its own namespace. Kubernetes cannot limit `create` by name. */
export const LEADING: PolicyRule[] = [
  rule('coordination.k8s.io', ['leases'], ['create']),
  rule('coordination.k8s.io', ['leases'], [...READ, 'patch'], NAME),
];

/** In its own namespace: each replica labels its pod, and creates a Service that selects it. */
export const SERVING: PolicyRule[] = [rule('', ['pods'], ['patch']), rule('', ['services'], ['create'])];

/** For `holdfast uninstall --from-helm`. */
export const UNINSTALLING: PolicyRule[] = [
  rule('', ['pods'], ['list', 'patch', 'delete']),
  rule('', ['nodes'], ['list', 'patch']),
  rule(GROUP, ['runs', 'dispatchers'], ['list', 'patch']),
  rule(GROUP, ['runs/status', 'dispatchers/status'], ['patch']),
  on(CRON_JOB, ['list']),
  ...JOB_FORMATS.flatMap(({ type }) => [on(type, ['list']), on(type, ['patch'], '/status')]),
  on(SCALED_JOB, ['list', 'patch']),
  rule(POD_GROUPS, ['podgroups'], ['list', 'delete']),
  rule(KUEUE_GROUP, ['workloads'], ['list', 'patch', 'delete']),
  rule('policy', ['poddisruptionbudgets'], ['list']),
  rule('policy', ['poddisruptionbudgets'], ['delete'], BUDGET_NAME),
  rule('apps', ['deployments'], ['list']),
  rule('apps', ['deployments/scale'], ['patch'], NAME),
  // An operator outside the cluster may have left a Lease of another name.
  rule('coordination.k8s.io', ['leases'], ['list', 'patch', 'delete']),
  rule(
    ADMISSION,
    ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
    ['get', 'delete'],
    CONFIGURATION_NAME,
  ),
  rule(
    ADMISSION,
    ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'],
    ['get', 'delete'],
    FENCE_POLICY,
  ),
];

/** The daily totals name every team, so Kubernetes shows them only to one who has this role in the whole cluster. */
export const VIEWING: PolicyRule[] = [rule(GROUP, ['runs', 'dispatchers', 'incidents', 'dailytotals'], READ)];

/** For Kueue, which looks up the owner of each new pod. */
export const QUEUEING: PolicyRule[] = [rule(GROUP, ['runs'], READ)];

export const EDITING: PolicyRule[] = [
  ...VIEWING,
  rule(GROUP, ['runs', 'dispatchers'], ['create', 'update', 'patch', 'delete', 'deletecollection']),
];
