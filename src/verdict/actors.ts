/** Tells programs and people apart by the names under which they call the API server. */

export type ActorKind =
  | 'User'
  | 'ServiceAccount'
  | 'ClusterAutoscaler'
  | 'Karpenter'
  | 'KEDA'
  | 'Kueue'
  | 'Volcano'
  | 'Descheduler'
  | 'VPA'
  | 'SpotHandler'
  | 'CloudProvider'
  | 'Scheduler'
  | 'Kubelet'
  | 'NodeController'
  | 'DeviceTaintController'
  | 'PodGarbageCollector'
  | 'GarbageCollector'
  | 'NamespaceController'
  | 'JobController'
  | 'ControllerManager'
  | 'Holdfast';

export interface Actor {
  kind: ActorKind;
  username?: string;
}

export type Autoscaler = 'ClusterAutoscaler' | 'Karpenter';

/** What an administrator has said that an account is. `Autoscaler` leaves open which one. */
export type Declaration = Autoscaler | 'Autoscaler' | 'NoAutoscaler';

export interface Caller {
  username: string;
  /** The calling program, from its user agent or field manager. */
  agent?: string;
  declared?: Declaration;
}

/** Installers add prefixes and suffixes to these names, so most match anywhere. The first match wins. */
const PROGRAMS: readonly (readonly [RegExp, ActorKind])[] = [
  [/cluster-?autoscaler/, 'ClusterAutoscaler'],
  [/karpenter/, 'Karpenter'],
  // EKS Auto Mode, in its Events and as a caller. Of the controllers with that role, only Karpenter removes pods.
  [
    /^eks-auto-mode\/compute$|^arn:aws[-a-z]*:sts::\d+:assumed-role\/awsserviceroleforamazoneks\//,
    'Karpenter',
  ],
  [/(^|[-:])keda($|-)/, 'KEDA'],
  [/kueue/, 'Kueue'],
  [/descheduler/, 'Descheduler'],
  [/(^|[-:])vpa($|-)|vertical-pod-autoscaler/, 'VPA'],
  [/(volcano|vc)-scheduler|^volcano$/, 'Volcano'],
  [/termination-handler|spot-handler|^(aws-)?nth$/, 'SpotHandler'],
  [/(^|[-:])scheduler$/, 'Scheduler'],
  [/^kubelet$/, 'Kubelet'],
  [/^eks:node-manager$|^aksservice$|cloud-(node|controller)|container-engine-robot/, 'CloudProvider'],
  [/^(node|taint-eviction|node-lifecycle)-controller$/, 'NodeController'],
  [/^device-taint-eviction(-controller)?$/, 'DeviceTaintController'],
  [/^pod-garbage-collector$/, 'PodGarbageCollector'],
  [/^(generic-garbage-collector|garbage-collector-controller)$/, 'GarbageCollector'],
  [/^namespace-controller$/, 'NamespaceController'],
  [/^(cron)?job-controller$|^ttl-after-finished-controller$|jobset|volcano-controller/, 'JobController'],
  [/(training|tf-job|pytorch|mpi)-operator|trainer-controller|job-controller$/, 'JobController'],
  // Not the account of Spark's drivers, which its chart calls spark-operator-spark.
  [
    /kuberay-operator|workflow-controller$|spark-operator(-controller)?$|appwrapper-controller/,
    'JobController',
  ],
  [/^holdfast(-operator)?$/, 'Holdfast'],
];

const BUILT_IN = new Set<ActorKind | undefined>([
  'NodeController',
  'DeviceTaintController',
  'PodGarbageCollector',
  'GarbageCollector',
  'NamespaceController',
  'JobController',
]);

/** Without --use-service-account-credentials, all of its controllers call under this one name. */
export const CONTROLLER_MANAGER = 'system:kube-controller-manager';

const SERVICE_ACCOUNT = /^system:serviceaccount:[^:]*:/;

/** The program that an account, an Event's source or a user agent is named after. */
export function programNamed(name: string | undefined): ActorKind | undefined {
  const lower = name?.toLowerCase();
  return lower ? PROGRAMS.find(([pattern]) => pattern.test(lower))?.[1] : undefined;
}

export function isKubelet(username: string): boolean {
  return username.startsWith('system:node:');
}

function programOf({ username, agent }: Caller): ActorKind | undefined {
  // The namespace and a person's address are not matched, since either may happen to contain a program's name.
  const isPerson = username.includes('@') && !username.endsWith('.gserviceaccount.com');
  const named = isPerson ? undefined : programNamed(username.replace(SERVICE_ACCOUNT, ''));
  const byAgent = programNamed(agent);
  if (username === CONTROLLER_MANAGER) return BUILT_IN.has(byAgent) ? byAgent : 'ControllerManager';
  // A cloud runs its autoscaler under the same account as the rest of its control plane.
  if (named === 'CloudProvider' && byAgent && isAutoscaler({ kind: byAgent })) return byAgent;
  // Holdfast's user agent does not count, since people run its CLI under their own accounts.
  return named ?? (byAgent === 'Holdfast' ? undefined : byAgent);
}

/** A wide pattern such as `system:*` does not make an autoscaler of Kubernetes' own controllers, or of Holdfast. */
function isBuiltIn(username: string, program: ActorKind | undefined): boolean {
  if (program === 'Holdfast' || username === 'system:kube-scheduler' || username === CONTROLLER_MANAGER)
    return true;
  return BUILT_IN.has(program) && username.startsWith('system:serviceaccount:kube-system:');
}

export function actorOf(caller: Caller): Actor {
  const { username, declared } = caller;
  if (isKubelet(username)) return { kind: 'Kubelet', username };
  const program = programOf(caller);
  const anyone = SERVICE_ACCOUNT.test(username) ? 'ServiceAccount' : 'User';
  const actor: Actor = { kind: program ?? anyone, username };
  if (!declared || isBuiltIn(username, program)) return actor;
  if (declared === 'NoAutoscaler') return isAutoscaler(actor) ? { kind: anyone, username } : actor;
  if (declared === 'Autoscaler') return isAutoscaler(actor) ? actor : { kind: 'ClusterAutoscaler', username };
  return { kind: declared, username };
}

/** AKS scales down and upgrades under one account. True if nothing else says which of the two is calling. */
export function isSharedAccount(caller: Caller): boolean {
  return caller.username === 'aksService' && !caller.declared && !isAutoscaler(actorOf(caller));
}

export function isAutoscaler(actor: Actor | undefined): boolean {
  return actor?.kind === 'ClusterAutoscaler' || actor?.kind === 'Karpenter';
}

const TITLES: Partial<Record<ActorKind, string>> = {
  ClusterAutoscaler: 'Cluster Autoscaler',
  Descheduler: 'the descheduler',
  SpotHandler: 'the node termination handler',
  CloudProvider: 'the cloud provider',
  Scheduler: 'the scheduler',
  Kubelet: 'the kubelet',
  NodeController: 'the node controller',
  DeviceTaintController: 'the device taint controller',
  PodGarbageCollector: 'the pod garbage collector',
  GarbageCollector: 'the garbage collector',
  NamespaceController: 'the namespace controller',
  JobController: "the job's controller",
  ControllerManager: 'the controller manager',
};

/** `dev@example.com`, `Karpenter (system:serviceaccount:karpenter:karpenter)`. */
export function nameOf({ kind, username }: Actor): string {
  if (username && (kind === 'User' || kind === 'ServiceAccount')) return username;
  const title = TITLES[kind] ?? kind;
  return username ? `${title} (${username})` : title;
}

/** ` by <name>`, or nothing when the actor is unknown. */
export function byActor(actor: Actor | undefined): string {
  return actor ? ` by ${nameOf(actor)}` : '';
}
