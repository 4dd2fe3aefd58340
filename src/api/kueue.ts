/** Kueue's names, and the parts of its objects that Holdfast uses. */
import {
  type KubeObject,
  type Metadata,
  type PodSpec,
  type PodTemplate,
  trueCondition,
} from './kubernetes.ts';
import { API_VERSION, GROUP } from './names.ts';

export const KUEUE_GROUP = 'kueue.x-k8s.io';
export const KUEUE_VERSION = `${KUEUE_GROUP}/v1beta2`;
export const KUEUE_QUEUE = `${KUEUE_GROUP}/queue-name`;
export const DEFAULT_QUEUE = 'default';

export const KUEUE = {
  priorityClass: `${KUEUE_GROUP}/priority-class`,
  maxSeconds: `${KUEUE_GROUP}/max-exec-time-seconds`,
  jobUid: `${KUEUE_GROUP}/job-uid`,
  finalizer: `${KUEUE_GROUP}/resource-in-use`,
  elastic: `${KUEUE_GROUP}/elastic-job`,
  podSet: `${KUEUE_GROUP}/podset`,
  localQueue: `${KUEUE_GROUP}/local-queue-name`,
  workload: `${KUEUE_GROUP}/workload`,
  admissionGate: `${KUEUE_GROUP}/admission`,
  topologyGate: `${KUEUE_GROUP}/topology`,
} as const;

/** On a namespace: its Runs and Dispatchers must name a queue. */
export const REQUIRE_QUEUE = `${GROUP}/require-queue`;

/** How Runs are listed in Kueue's `integrations.externalFrameworks`. */
export const RUN_FRAMEWORK = `Run.${API_VERSION.split('/')[1]}.${GROUP}`;

export const KUEUE_CONFIG = { name: 'kueue-manager-config', key: 'controller_manager_config.yaml' } as const;

/** Why a Run cannot queue, by its `status.reason`, and what mends that. */
export const KUEUE_MENDS = {
  KueueMissing: `Install Kueue, or submit the work without the label ${KUEUE_QUEUE}.`,
  KueueDoesNotKnowRuns: `In Kueue's configuration (the ConfigMap ${KUEUE_CONFIG.name}), under "integrations:", add the line externalFrameworks: ["${RUN_FRAMEWORK}"]. Then restart Kueue.`,
  KueueCannotReadRuns: `Check that Kueue is running, and that Holdfast's values kueue.namespace and kueue.serviceAccount name its account, which must be able to read Runs.`,
} as const;

export interface PodSet {
  name: string;
  count: number;
  template: PodTemplate;
  topologyRequest?: object;
}

export interface WorkloadCondition {
  type: string;
  status: string;
  reason: string;
  message: string;
  lastTransitionTime: string;
}

export interface PodSetUpdate
  extends Pick<Metadata, 'labels' | 'annotations'>, Pick<PodSpec, 'nodeSelector' | 'tolerations'> {
  name: string;
}

export interface Workload extends KubeObject {
  spec: { queueName?: string; active?: boolean; podSets: PodSet[] };
  status?: {
    conditions?: WorkloadCondition[];
    admission?: {
      podSetAssignments: { name: string; flavors?: Record<string, string>; topologyAssignment?: object }[];
    };
    admissionChecks?: { name: string; state: string; message?: string; podSetUpdates?: PodSetUpdate[] }[];
    reclaimablePods?: { name: string; count: number }[];
    accumulatedPastExecutionTimeSeconds?: number;
  };
}

export interface ResourceFlavor extends KubeObject {
  spec?: { nodeLabels?: Record<string, string>; tolerations?: PodSpec['tolerations'] };
}

export const queueOf = ({ labels }: Metadata): string | undefined => labels?.[KUEUE_QUEUE] || undefined;

/** Whether its pods may run. Kueue leaves `Admitted` true until an eviction has been carried out. */
export function isAdmitted({ metadata, spec, status }: Workload): boolean {
  const isOver = metadata.deletionTimestamp ?? trueCondition(status, 'Evicted', 'Finished');
  return Boolean(status?.admission && trueCondition(status, 'Admitted') && spec.active !== false && !isOver);
}

/** Kueue's labels and annotations, which go from a Dispatcher to its Runs and from a Run to its retry. */
export function kueueMarks(marks: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(marks).filter(([key]) => key.includes(`${KUEUE_GROUP}/`)));
}

/**
 * Whether Kueue queues an adopted job. `jobs` are the job and its owners. Kueue may also manage jobs that name no
 * queue, and then marks their templates.
 */
export function isAdmittedByKueue(jobs: (Metadata | undefined)[], template: Metadata | undefined): boolean {
  return (
    jobs.some((job) => job?.labels?.[KUEUE_QUEUE] !== undefined) ||
    template?.annotations?.[KUEUE.workload] !== undefined ||
    template?.labels?.[KUEUE.podSet] !== undefined
  );
}
