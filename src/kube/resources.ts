import type { DailyTotal } from '../api/daily-total.ts';
import type { Dispatcher } from '../api/dispatcher.ts';
import type { Incident } from '../api/incident.ts';
import { pluralOf } from '../api/job-kinds.ts';
import type * as k8s from '../api/kubernetes.ts';
import { API_VERSION } from '../api/names.ts';
import type { Run } from '../api/run.ts';
import type { ObjectRef, Resource } from './api.ts';

export function namespaced<T extends k8s.KubeObject>(apiVersion: string, kind: string): Resource<T> {
  return { apiVersion, kind, plural: pluralOf(kind), namespaced: true };
}

export function clusterWide<T extends k8s.KubeObject>(apiVersion: string, kind: string): Resource<T> {
  return { ...namespaced<T>(apiVersion, kind), namespaced: false };
}

export interface Crd extends k8s.KubeObject {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean; storage: boolean }[];
  };
  status?: { conditions?: { type: string; status: string }[] };
}

export interface Lease extends k8s.KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface WebhookConfiguration extends k8s.KubeObject {
  webhooks?: { name: string; clientConfig: { url?: string; service?: Required<ObjectRef> } }[];
}

const ADMISSION = 'admissionregistration.k8s.io/v1';

export const RUNS = namespaced<Run>(API_VERSION, 'Run');
export const DISPATCHERS = namespaced<Dispatcher>(API_VERSION, 'Dispatcher');
export const PODS = namespaced<k8s.Pod>('v1', 'Pod');
export const EVENTS = namespaced<k8s.Event>('v1', 'Event');
export const SERVICES = namespaced<k8s.Service>('v1', 'Service');
export const CONFIG_MAPS = namespaced<k8s.ConfigMap>('v1', 'ConfigMap');
export const SECRETS = namespaced<k8s.Secret>('v1', 'Secret');
export const SERVICE_ACCOUNTS = namespaced('v1', 'ServiceAccount');
export const VOLUME_CLAIMS = namespaced('v1', 'PersistentVolumeClaim');
export const JOBS = namespaced<k8s.Job>('batch/v1', 'Job');
export const NODES = clusterWide<k8s.Node>('v1', 'Node');
export const NAMESPACES = clusterWide<k8s.Namespace>('v1', 'Namespace');
export const PRIORITY_CLASSES = clusterWide('scheduling.k8s.io/v1', 'PriorityClass');
export const CRDS = clusterWide<Crd>('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
export const INCIDENTS = namespaced<Incident>(API_VERSION, 'Incident');
export const DAILY_TOTALS = clusterWide<DailyTotal>(API_VERSION, 'DailyTotal');
export const DISRUPTION_BUDGETS = namespaced<k8s.DisruptionBudget>('policy/v1', 'PodDisruptionBudget');
export const VALIDATING_WEBHOOKS = clusterWide<WebhookConfiguration>(
  ADMISSION,
  'ValidatingWebhookConfiguration',
);
export const MUTATING_WEBHOOKS = clusterWide<WebhookConfiguration>(ADMISSION, 'MutatingWebhookConfiguration');
export const LEASES = namespaced<Lease>('coordination.k8s.io/v1', 'Lease');
export const ADMISSION_POLICIES = clusterWide(ADMISSION, 'ValidatingAdmissionPolicy');
export const ADMISSION_POLICY_BINDINGS = clusterWide(ADMISSION, 'ValidatingAdmissionPolicyBinding');
export const DEPLOYMENTS = namespaced('apps/v1', 'Deployment');
export const POD_MONITORS = namespaced('monitoring.coreos.com/v1', 'PodMonitor');

const RBAC = 'rbac.authorization.k8s.io/v1';
export const ROLES = namespaced(RBAC, 'Role');
export const ROLE_BINDINGS = namespaced(RBAC, 'RoleBinding');
export const CLUSTER_ROLES = clusterWide(RBAC, 'ClusterRole');
export const CLUSTER_ROLE_BINDINGS = clusterWide(RBAC, 'ClusterRoleBinding');
