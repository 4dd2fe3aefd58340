/** Copies that hold only what verdicts and protection read. They keep caches small, and free of commands and secrets. */
import type { Container, Event, Node, Pod, StoredMetadata } from '../api/kubernetes.ts';
import { GROUP } from '../api/names.ts';
import { isSharedMemoryPath } from '../api/shared-memory.ts';
import { toleratesRemoval } from '../api/tolerations.ts';
import { listAt, mapAt } from '../util/json.ts';
import { truncate } from '../util/text.ts';
import { AZURE_CONDITIONS } from './azure.ts';
import { clueFromEvent } from './clues.ts';
import type { Workload } from './evidence.ts';
import { INTERRUPTION_REASONS } from './interruptions.ts';
import { faultScope } from './node-health.ts';
import { restartsInPlace } from './workloads.ts';
import { SPOT_LABELS } from './rules/node-state.ts';

const MAX_FOREIGN_ANNOTATION = 256;
const MAX_EVENT_MESSAGE = 1024;
/** Dropped even when it is short, since it holds the whole manifest, environment included. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const POD_SETTINGS = [
  'nodeName',
  'restartPolicy',
  'terminationGracePeriodSeconds',
  'activeDeadlineSeconds',
  'schedulingGates',
  'schedulerName',
  'priority',
  'hostIPC',
  'resources',
] as const;
const CONTAINER_POLICIES = ['restartPolicy', 'restartPolicyRules', 'terminationMessagePolicy'] as const;
const POD_STATE = [
  'phase',
  'reason',
  'message',
  'startTime',
  'observedGeneration',
  'conditions',
  'podIP',
] as const;

/** Copies made field by field share a shape. V8 gives each `{ ...copy, more }` its own, and reads those ten times slower. */
export function pick<T extends object, K extends keyof T>(object: T, ...keys: K[]): Pick<T, K> {
  const copy: Partial<T> = {};
  for (const key of keys) if (object[key] !== undefined) copy[key] = object[key];
  return copy as Pick<T, K>;
}

function trimMetadata(metadata: StoredMetadata): StoredMetadata {
  const copy = pick(
    metadata,
    ...(Object.keys(metadata) as (keyof StoredMetadata)[]).filter((key) => key !== 'managedFields'),
  );
  if (!copy.annotations) return copy;
  const kept = Object.entries(copy.annotations).filter(
    ([key, value]) =>
      key.startsWith(`${GROUP}/`) || (key !== LAST_APPLIED && value.length <= MAX_FOREIGN_ANNOTATION),
  );
  copy.annotations = Object.fromEntries(kept);
  return copy;
}

function trimContainer(container: Container): Container {
  const copy: Container = pick(container, 'name', 'image', 'resources', ...CONTAINER_POLICIES);
  const shm = container.volumeMounts?.find(({ mountPath }) => isSharedMemoryPath(mountPath));
  if (shm) copy.volumeMounts = [pick(shm, 'name', 'mountPath')];
  return copy;
}

export function trimPod(pod: Pod): Pod {
  const trimmed = pick(pod, 'apiVersion', 'kind', 'metadata', 'spec', 'status');
  const spec: Pod['spec'] = pick(pod.spec, 'containers', 'initContainers', ...POD_SETTINGS);
  spec.containers = spec.containers.map(trimContainer);
  spec.initContainers &&= spec.initContainers.map(trimContainer);
  const onSpot = Object.entries(pod.spec.nodeSelector ?? {}).filter(([key]) => SPOT_LABELS.has(key));
  if (onSpot.length > 0) spec.nodeSelector = Object.fromEntries(onSpot);
  const tolerations = pod.spec.tolerations?.filter((one) => toleratesRemoval(one));
  if (tolerations?.length) spec.tolerations = tolerations;
  const inMemory = pod.spec.volumes?.filter(({ emptyDir }) => emptyDir?.medium === 'Memory');
  if (inMemory?.length) spec.volumes = inMemory;
  trimmed.metadata = trimMetadata(pod.metadata);
  trimmed.spec = spec;
  trimmed.status &&= pick(trimmed.status, 'containerStatuses', 'initContainerStatuses', ...POD_STATE);
  return trimmed;
}

export function trimNode(node: Node): Node {
  const conditions = (node.status?.conditions ?? [])
    .filter(
      (condition) =>
        condition.type === 'Ready' ||
        (AZURE_CONDITIONS.includes(condition.type) && condition.status === 'True') ||
        faultScope(condition),
    )
    .map((condition) => pick(condition, 'type', 'status', 'reason', 'message', 'lastTransitionTime'));
  return {
    apiVersion: node.apiVersion,
    kind: node.kind,
    metadata: pick(
      node.metadata,
      'name',
      'uid',
      'resourceVersion',
      'labels',
      'creationTimestamp',
      'deletionTimestamp',
    ),
    spec: pick(node.spec ?? {}, 'taints', 'unschedulable'),
    status: { conditions },
  };
}

/** Keeps what verdicts read, the interruptions that lift protection, and the Warnings that explain a pod's wait. */
export function trimEvent(event: Event): Event | undefined {
  const isPodWarning = event.type === 'Warning' && event.involvedObject.kind === 'Pod';
  const isInterruption = INTERRUPTION_REASONS.includes(event.reason ?? '');
  if (!isPodWarning && !isInterruption && !clueFromEvent(event)) return undefined;
  return {
    ...pick(event, 'apiVersion', 'kind', 'type', 'reason', 'source', 'reportingComponent'),
    ...pick(event, 'firstTimestamp', 'lastTimestamp', 'eventTime', 'series'),
    metadata: pick(event.metadata, 'name', 'namespace', 'uid', 'resourceVersion', 'creationTimestamp'),
    involvedObject: pick(event.involvedObject, 'kind', 'name', 'namespace', 'uid', 'fieldPath'),
    message: truncate(event.message ?? '', MAX_EVENT_MESSAGE),
  };
}

/** A job of any kind, without its pod templates. */
export function trimWorkload(workload: Workload): Workload {
  const { ledger: _ledger, ...status } = workload.status ?? {};
  const spec: Workload['spec'] = pick(
    workload.spec ?? {},
    'suspend',
    'runPolicy',
    'restartScope',
    'protection',
    'concurrencyPolicy',
  );
  const roles = listAt(workload.spec, 'roles');
  if (roles.length > 0)
    spec['roles'] = roles.map((role) => pick(mapAt(role), 'name', 'replicas', 'mainContainer'));
  if (restartsInPlace(workload)) spec['template'] = { spec: { restartPolicy: 'OnFailure' } };
  return {
    ...pick(workload, 'apiVersion', 'kind'),
    metadata: trimMetadata(workload.metadata),
    spec,
    status,
  };
}
