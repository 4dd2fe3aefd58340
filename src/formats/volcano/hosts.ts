/** The svc and ssh plugins: what the pods are told of each other's names, and the keys that they share. */
import { namespacedKind } from '../../api/job-kinds.ts';
import type { Metadata } from '../../api/kubernetes.ts';
import { dnsLabel, memberHostname } from '../../api/names.ts';
import { type Adopting, companion, CONFIG_MAP } from '../finish-job.ts';
import { addVariables, addVolume, allContainers } from '../pod-template.ts';
import { keysFolder, mountSshKeys, TRUST_ANY_HOST } from '../ssh.ts';
import type { Companion, Diagnostics } from '../translation.ts';
import type { Task } from './schema.ts';

/** Linux starts no process with a variable over 128 KiB, and a ConfigMap holds each list twice in 1 MiB. */
const MAX_LIST_LENGTH = 127 * 1024;
const MAX_TOTAL_LENGTH = 500 * 1024;
const MAX_SSH_CONFIG = 1000 * 1024;

export const NETWORK_POLICY = namespacedKind('networking.k8s.io/v1', 'NetworkPolicy');

export type Flags = ReadonlyMap<string, string>;

/** The job that is being translated. Plugins change its tasks' templates. */
export interface Site {
  metadata: Metadata;
  tasks: Task[];
  diagnostics: Diagnostics;
  adopting?: Adopting;
}

/** A copy gets another name than Volcano's, which an original job of the same name may be using. */
export function serviceNameOf({ metadata: { name }, adopting }: Site): string | undefined {
  return name && dnsLabel(name, adopting ? '' : '-peers');
}

/** Undefined if the job has no name yet, or if they do not fit a variable. */
export function hostsOf(site: Site, { name, replicas, template }: Task): string[] | undefined {
  const job = site.metadata.name;
  if (!job) return undefined;
  const { hostname, subdomain = serviceNameOf(site) } = template.spec;
  if (hostname) return [`${hostname}.${subdomain}`];
  const length = Math.min(replicas, MAX_LIST_LENGTH);
  const hosts = Array.from({ length }, (_, index) => `${memberHostname(job, { name }, index)}.${subdomain}`);
  return hosts.join(',').length > MAX_LIST_LENGTH ? undefined : hosts;
}

export function whyNoHosts({ metadata }: Site): string {
  return metadata.name ? 'so many host names do not fit a variable' : 'host names need metadata.name';
}

export function publishHosts(site: Site): Companion[] {
  const { metadata, tasks, diagnostics, adopting } = site;
  const source = ['spec', 'plugins', 'svc'];
  const lists = tasks.flatMap((task) => {
    const hosts = hostsOf(site, task)?.join(',');
    return hosts === undefined ? [] : { task, key: task.name.replaceAll('-', '_'), hosts };
  });
  if (
    lists.length < tasks.length ||
    lists.reduce((sum, { hosts }) => sum + hosts.length, 0) > MAX_TOTAL_LENGTH
  ) {
    diagnostics.notHonoured(
      source,
      `there is no /etc/volcano and no VC_*_HOSTS or VC_*_NUM, since ${whyNoHosts(site)}`,
    );
    return [];
  }
  const files = lists.map(({ key, hosts }) => [`${key}.host`, hosts.replaceAll(',', '\n')] as const);
  const variables = lists.flatMap(({ task, key, hosts }) => [
    [`VC_${key.toUpperCase()}_HOSTS`, hosts] as const,
    [`VC_${key.toUpperCase()}_NUM`, String(task.replicas)] as const,
  ]);
  const name = `${metadata.name}-${adopting ? 'svc' : 'hosts'}`;
  for (const { template } of tasks) {
    addVariables(
      template,
      variables.map(([key]) => ({ name: key, valueFrom: { configMapKeyRef: { name, key } } })),
    );
    addVolume(
      template,
      { name: 'volcano-hosts', configMap: { name } },
      { mountPath: '/etc/volcano' },
      allContainers(template),
    );
  }
  const data = Object.fromEntries([...files, ...variables]);
  return [companion(CONFIG_MAP, { name, namespace: metadata.namespace }, { data }, source)];
}

export function isolate({
  metadata: { name = '', namespace = '' },
  diagnostics,
  adopting,
}: Site): Companion[] {
  const source = ['spec', 'plugins', 'svc'];
  if (!adopting) {
    diagnostics.warn(source, "no NetworkPolicy is created, so other pods can reach the job's");
    return [];
  }
  const podSelector = { matchLabels: { 'volcano.sh/job-name': name, 'volcano.sh/job-namespace': namespace } };
  const spec = { podSelector, ingress: [{ from: [{ podSelector }] }], policyTypes: ['Ingress'] };
  return [companion(NETWORK_POLICY, { name, namespace }, { spec }, source)];
}

function sshConfig(site: Site, port: string | undefined): string {
  const head = TRUST_ANY_HOST + (port ? `Port ${port}\n` : '');
  const aliases = site.tasks
    .flatMap((task) => hostsOf(site, task) ?? [])
    .map((host) => `Host ${host.slice(0, host.indexOf('.'))}\n  HostName ${host}\n`)
    .join('');
  if (aliases.length <= MAX_SSH_CONFIG) return head + aliases;
  site.diagnostics.warn(
    ['spec', 'plugins', 'ssh'],
    'so many short host names do not fit a Secret. Use the full ones',
  );
  return head;
}

export function shareKeys(site: Site, flags: Flags): Companion[] {
  const { metadata, tasks, diagnostics, adopting } = site;
  const source = ['spec', 'plugins', 'ssh'];
  if (!metadata.name) {
    diagnostics.notHonoured(
      source,
      'the pods get no SSH keys, since their Secret is named from metadata.name',
    );
    return [];
  }
  const [privateKey, publicKey] = [flags.get('ssh-private-key'), flags.get('ssh-public-key')];
  if (!privateKey !== !publicKey)
    diagnostics.refuse(source, 'needs both of ssh-private-key and ssh-public-key, or neither');
  const keys = {
    secret: { name: `${metadata.name}-${adopting ? 'ssh' : 'keys'}`, namespace: metadata.namespace },
    volume: 'volcano-ssh',
    mountPath: keysFolder(flags.get('ssh-key-file-path')),
    files: { config: sshConfig(site, flags.get('ssh-port')) },
    given: privateKey ? { privateKey, publicKey } : undefined,
    adopted: adopting !== undefined,
    source,
  };
  const templates = tasks.map(({ template }) => template);
  return [mountSshKeys(keys, templates, allContainers)];
}
