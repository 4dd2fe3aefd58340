/** An MPIJob as a Run that restarts as a group: its launcher decides the outcome, and its workers only serve. */
import type { Manifest, Metadata } from '../../api/kubernetes.ts';
import { dnsLabel, memberHostname } from '../../api/names.ts';
import type { Problem } from '../../api/problems.ts';
import { SSH_AUTH } from '../../api/ssh-secrets.ts';
import { label, type Plan, type Training } from '../kubeflow/common.ts';
import type { Replicas } from '../kubeflow/schema.ts';
import { VOLCANO_SCHEDULER } from '../pod-template.ts';
import { keysFolder } from '../ssh.ts';
import { type MpiSite, wireMpi } from './wiring.ts';

/** A ConfigMap holds 1 MiB, and has each host's name twice. */
const MAX_HOST_NAMES = 480 * 1024;

export interface Fields {
  slotsPerWorker?: number;
  sshAuthMountPath?: string;
  mpiImplementation?: MpiSite['implementation'];
  launcherCreationPolicy?: 'AtStartup' | 'WaitForWorkersReady';
  runLauncherAsWorker?: boolean;
}

type Job = Training<Fields>;

export const isLauncher = ({ name }: Replicas): boolean => name === 'launcher';
const workersOf = ({ roles }: Job): Replicas[] => roles.filter((role) => !isLauncher(role));
const launcherHostname = ({ metadata: { name = '' } }: Job): string => dnsLabel(name, '-launcher');

/** A copy leaves the job's own name to an original that may be running, unless its pods spell that name out. */
function serviceNameOf({ metadata: { name = '' }, roles, adopting }: Job): string {
  const spelled = new RegExp(`-(launcher|worker-[^\\s.]+)\\.${name.replace(/[^-\w]/g, '\\$&')}(?![-\\w])`);
  return dnsLabel(name, adopting || spelled.test(JSON.stringify(roles)) ? '' : '-peers');
}

/** A copy does not know its namespace yet, and its pods' search path supplies that. */
function hostsOf(job: Job): string[] {
  const { metadata, spec, adopting } = job;
  const domain = serviceNameOf(job) + (adopting ? `.${metadata.namespace}.svc` : '');
  const workers = workersOf(job).flatMap((role) =>
    Array.from({ length: Math.min(role.replicas, MAX_HOST_NAMES / 16) }, (_, index) =>
      memberHostname(metadata.name ?? '', role, index),
    ),
  );
  const hostnames = [...(spec.runLauncherAsWorker ? [launcherHostname(job)] : []), ...workers];
  return hostnames.map((hostname) => `${hostname}.${domain}`);
}

/** Elastic Horovod goes on without a lost worker, which a group does not. */
export function elasticity({ spec }: Manifest): Problem[] {
  const message =
    'use discover_hosts.sh, which under Holdfast lists every worker, running or not. A lost worker restarts the whole job';
  return JSON.stringify(spec).includes('discover_hosts.sh')
    ? [{ path: ['spec', 'mpiReplicaSpecs'], message }]
    : [];
}

export function checkMpi(job: Job): void {
  const { manifest, roles, diagnostics } = job;
  for (const { path, message } of elasticity(manifest)) diagnostics.warn(path, message);
  for (const { path, replicas } of roles.filter(isLauncher))
    if (replicas !== 1) diagnostics.refuse([...path, 'replicas'], 'must be 1 for the Launcher');
  if (hostsOf(job).join().length > MAX_HOST_NAMES)
    for (const { path } of workersOf(job))
      diagnostics.refuse([...path, 'replicas'], 'is too many: their names do not fit the host file');
}

/**
 * `mpirun` gives up on a worker within seconds, so the launcher starts after them. It cannot if the workers may be
 * waiting for it: when it is one of them, or when the user's own scheduler counts it in their gang.
 */
function startsAfterWorkers({ spec, roles }: Job): boolean {
  const schedulers = roles.flatMap(({ template }) => template.spec.schedulerName ?? []);
  const isOwn = schedulers.some((name) => name !== 'default-scheduler' && name !== VOLCANO_SCHEDULER);
  return spec.launcherCreationPolicy === 'WaitForWorkersReady' || !(spec.runLauncherAsWorker || isOwn);
}

function nameHosts(job: Job): void {
  for (const role of job.roles) {
    const { spec } = role.template;
    spec.hostname = isLauncher(role) ? launcherHostname(job) : undefined;
    spec.subdomain = undefined;
    if (spec.hostNetwork) spec.dnsPolicy = 'ClusterFirstWithHostNet';
  }
}

function wire(job: Job, launcher: Replicas, scripts: MpiSite['scripts']): Plan['companions'] {
  const { metadata, spec, adopting } = job;
  const named = (original: string, copy: string): Metadata & { name: string } => ({
    name: `${metadata.name}-${adopting ? original : copy}`,
    namespace: metadata.namespace,
  });
  return wireMpi({
    implementation: spec.mpiImplementation ?? 'OpenMPI',
    slots: spec.slotsPerWorker ?? 1,
    hosts: hostsOf(job),
    launcher: launcher.template,
    workers: workersOf(job).map(({ template }) => template),
    launcherWorks: spec.runLauncherAsWorker,
    keysPath: keysFolder(spec.sshAuthMountPath),
    secret: named('ssh', 'keys'),
    // The API server refuses one of this type that has no keys, as what `convert` prints does not.
    type: adopting && SSH_AUTH,
    adopted: adopting !== undefined,
    configMap: named('config', 'hosts'),
    scripts,
    source: ['spec', 'mpiReplicaSpecs'],
  });
}

function rolePlan(job: Job, role: Replicas): ReturnType<NonNullable<Plan['ofRole']>> {
  const works = job.spec.runLauncherAsWorker;
  const jobRole = { key: label('job-role'), value: role.name };
  const index = {
    key: label('replica-index'),
    value: works && !isLauncher(role) ? '$(INDEX+1)' : '$(INDEX)',
  };
  // Intel MPI and MPICH call the launcher back by its bare hostname.
  const members = { shortNames: true, labels: isLauncher(role) && !works ? [jobRole] : [jobRole, index] };
  if (!isLauncher(role)) return { purpose: 'Serve', elastic: job.adopting && true, members };
  const awaited = startsAfterWorkers(job) ? workersOf(job) : [];
  const after = awaited.length > 0 ? awaited.map(({ name }) => ({ role: name })) : undefined;
  return { purpose: 'Decide', after, members };
}

export function planMpi(job: Job, scripts?: MpiSite['scripts']): Plan {
  const launcher = job.roles.find(isLauncher);
  nameHosts(job);
  const serviceName = serviceNameOf(job);
  return {
    restartScope: 'Group',
    serviceName,
    companions: launcher && wire(job, launcher, scripts),
    ofRole: (role) => rolePlan(job, role),
  };
}
