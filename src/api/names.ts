/** The names that Holdfast puts on objects. They are a public contract. */
import { type Members, placeInSlice } from './run-peers.ts';
import { digest } from '../util/digest.ts';

export const GROUP = 'holdfast.dev';
export const API_VERSION = `${GROUP}/v1`;
/** The `spec.managedBy` of the Jobs that Holdfast runs. */
export const JOB_CONTROLLER = `${GROUP}/controller`;
export const TRACKING_FINALIZER = `${GROUP}/tracking`;
/** Of the PodDisruptionBudget that Holdfast keeps in a namespace. */
export const BUDGET_NAME = 'holdfast-protection';

export const LABELS = {
  run: `${GROUP}/run`,
  role: `${GROUP}/role`,
  index: `${GROUP}/index`,
  attempt: `${GROUP}/attempt`,
  /** The Run's UID, which tells a Run from an earlier one of the same name. */
  runUid: `${GROUP}/run-uid`,
  /** What the Run's Service selects. A lost pod is stripped of it. */
  member: `${GROUP}/member`,
  /** On pods that the ledger is done with. The operator stops watching them. */
  settled: `${GROUP}/settled`,
  /** Set by users on a namespace, a workload or a pod. The nearest wins. */
  protect: `${GROUP}/protect`,
  /** Likewise: keeps the nodes of a running job's finished pods. */
  keepNodes: `${GROUP}/keep-nodes`,
  /** On Holdfast's PodDisruptionBudget, and on the pods that it selects. */
  budget: `${GROUP}/budget`,
  /** Set by users on a namespace or a Job: Holdfast runs new Jobs. */
  manage: `${GROUP}/manage`,
  /** On Incidents. */
  cause: `${GROUP}/cause`,
} as const;

export const ANNOTATIONS = {
  retryOf: `${GROUP}/retry-of`,
  /** On a retry: `<the UID of the first Run or Job>/<which retry of that it is, from 1>`. */
  retryChain: `${GROUP}/retry-chain`,
  /** On a retry: `status.excludedNodes` of the Run that it retries, as JSON. */
  inheritedExclusions: `${GROUP}/inherited-exclusions`,
  /** On a Run's pod: the bad nodes that its affinity rules out, as `a,b`. */
  excludedNodes: `${GROUP}/excluded-nodes`,
  /** On what a leader creates: `<the Lease's namespace>/<its name>/<the leader's identity>`. */
  creator: `${GROUP}/creator`,
  /** On a leader's Lease: the namespaces whose Runs it runs, as `a,b`, or `*`. */
  runsIn: `${GROUP}/runs-in`,
  /** On Runs and Dispatchers: `<name>/<UID>`, by which one that was restored from a backup is known. */
  origin: `${GROUP}/origin`,
  /** Set to `true` on a restored Run or job: it may go on without a record of what was done. */
  resumed: `${GROUP}/resumed`,
  /** On another controller's kind of job that Holdfast runs, its Run and its generated objects: the job's UID. */
  adopted: `${GROUP}/adopted`,
  /** On a job that the label `manage` has left to its own controller: why. */
  notManaged: `${GROUP}/not-managed`,
  /** On an adopted job's Run: the labels by which the job selects its pods, as `key=value,…`. */
  selector: `${GROUP}/selector`,
  /** On a pod that left its Run by losing its labels: the Run's UID. */
  leftRun: `${GROUP}/left-run`,
  /** On a Secret that still lacks its keys. A translation is pure, so whoever creates the Secret makes them. */
  needsSshKeys: `${GROUP}/needs-ssh-keys`,
  /** On a cancelled Run: the action of the Volcano Command that did it. */
  cancelledBy: `${GROUP}/cancelled-by`,
  /** On a cancelled Run: the user who ran `holdfast cancel`. */
  cancelledByUser: `${GROUP}/cancelled-by-user`,
  /** On a Run: the objects that were generated for it and go with it, as `Kind/name,…`. */
  companions: `${GROUP}/companions`,
  /** On a Run's pod: the healing settings that apply, as `max-memory,…`, which may come from its namespace. */
  healing: `${GROUP}/healing`,
  /** On a pod that has more memory than its template: what it was given, as `container=2Gi,…`. */
  raisedMemory: `${GROUP}/raised-memory`,
  /** On a sweep's pod: its input, cut short, for people to read. */
  input: `${GROUP}/input`,
  /** On a pod that runs several indexes, one after another: which, as `1,3-5`. */
  indexes: `${GROUP}/indexes`,
  /** On such a pod of a sweep: their inputs, cut short, one on each line. */
  inputs: `${GROUP}/inputs`,
  /** On a pod that is kept off spot nodes. */
  offSpot: `${GROUP}/off-spot`,
  /** On a Run that `holdfast retry` made: the indexes that start off spot nodes, as `role=1,3-5 …`. */
  leftSpot: `${GROUP}/left-spot`,
  safeToEvict: 'cluster-autoscaler.kubernetes.io/safe-to-evict',
  doNotDisrupt: 'karpenter.sh/do-not-disrupt',
  scaleDownDisabled: 'cluster-autoscaler.kubernetes.io/scale-down-disabled',
  terminationTime: 'karpenter.sh/nodeclaim-termination-timestamp',
  /** What Holdfast put on an object, as `key=value,…`, so that it removes nothing else. */
  added: `${GROUP}/added`,
  /** On a pod whose protection has been lifted: when a person did that, or `RELEASED_BY_AGE`. Also on a released node. */
  released: `${GROUP}/released`,
  /** On a pod whose protection was lifted because its node is doomed: the kind of notice. */
  gaveWay: `${GROUP}/gave-way`,
  /** On a pod that is being stopped as stalled: a `StallNote`, as JSON. */
  stalled: `${GROUP}/stalled`,
  /** On a node that is kept for the finished pods of these jobs. */
  keptFor: `${GROUP}/kept-for`,
  /** On a ScaledJob: when Holdfast set its rollout strategy. It takes back only one that it set. */
  gradualSince: `${GROUP}/gradual-since`,
} as const;

export const RELEASED_BY_AGE = 'MaximumTime';

/** A termination message that starts with this says that the work is complete, stop request or not. */
export const DONE_MARKER = 'holdfast:done';

const MAX_LABEL_LENGTH = 63;

/** `stem` and `suffix` as one DNS label. A stem that has to be changed or cut gets a hash, to stay distinct. */
export function dnsLabel(stem: string, suffix = '', suffixRoom = suffix.length): string {
  const room = MAX_LABEL_LENGTH - suffixRoom;
  if (stem.length <= room && /^[a-z]([-a-z0-9]*[a-z0-9])?$/.test(stem)) return stem + suffix;
  const hash = digest(8, stem);
  const legal = stem
    .toLowerCase()
    .replace(/[^-a-z0-9]/g, '-')
    .replace(/^(?![a-z])/, 'r');
  return `${legal.slice(0, room - hash.length - 1)}-${hash}${suffix}`;
}

type NamedRole = { name: string; members?: Members };

const indexInName = (members: Members | undefined, index: number): string =>
  members?.sliceSize ? placeInSlice(members, index).join('-') : String(index);

export function podName(run: string, { name, members }: NamedRole, index: number, attempt: number): string {
  const suffix = members?.bareFirstAttempt ? (attempt === 0 ? '' : `-r${attempt}`) : `-${attempt}`;
  return dnsLabel(members?.podPrefix ?? `${run}-${name}`, `-${indexInName(members, index)}${suffix}`);
}

/** The same for every attempt. It resolves as `<hostname>.<service>`. */
export function memberHostname(run: string, { name, members }: NamedRole, index: number): string {
  return dnsLabel(members?.hostnamePrefix ?? `${run}-${name}`, `-${indexInName(members, index)}`);
}

export function serviceName(run: { metadata: { name: string }; spec: { serviceName?: string } }): string {
  return dnsLabel(run.spec.serviceName ?? run.metadata.name);
}
