/** What `mpirun` needs to start ranks in other pods: a host file, variables that name it, and a way in over ssh. */
import type { Container, Metadata, PodTemplate } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { companion, CONFIG_MAP } from '../finish-job.ts';
import { addVariables, addVolume, overrideVariables } from '../pod-template.ts';
import { mountSshKeys, type SshKeys, TRUST_ANY_HOST } from '../ssh.ts';
import type { Companion } from '../translation.ts';

export const IMPLEMENTATIONS = ['OpenMPI', 'Intel', 'MPICH'] as const;

const FOLDER = '/etc/mpi';
const HOST_FILE = `${FOLDER}/hostfile`;
const SSH_ARGS = '-o ConnectionAttempts=10';
const WAIT_SECONDS = 300;

/**
 * ssh runs this before it connects. The MPI Operator restarts a launcher until the workers answer, but in a group that
 * would restart the workers too. ssh's own retries do not look a name up again. Port 22 is only ssh's default, which a
 * later file may change.
 */
const WAIT_FOR_HOST = `[ -z "$HOLDFAST_SSH_TRIAL" ] || exit 0
host=$1 end=$(($(date +%s) + ${WAIT_SECONDS})) last=
if [ "$2" = 22 ]; then set --; else set -- -p "$2"; fi
while :; do
  said=$(HOLDFAST_SSH_TRIAL=1 ssh -n -o BatchMode=yes -o ConnectTimeout=5 -o ConnectionAttempts=1 "$@" "$host" true 2>&1)
  case $said in *'Could not resolve'* | *'connect to host'*) ;; *) exit 0 ;; esac
  [ "$(date +%s)" -lt "$end" ] || exit 0
  [ "$said" = "$last" ] || echo "holdfast: waiting for sshd: $said" >&2
  last=$said
  sleep 1
done
`;

export interface MpiSite extends Pick<SshKeys, 'secret' | 'type' | 'adopted'> {
  implementation: (typeof IMPLEMENTATIONS)[number];
  /** Of each host. */
  slots: number;
  /** DNS names. A launcher that works comes first. */
  hosts: string[];
  launcher: PodTemplate;
  workers: PodTemplate[];
  launcherWorks?: boolean;
  keysPath: string;
  configMap: Metadata & { name: string };
  /** Further programs for /etc/mpi, by name. */
  scripts?: Record<string, string>;
  source: FieldPath;
}

const firstContainer = ({ spec }: PodTemplate): Container[] => spec.containers.slice(0, 1);

function variablesOf({ implementation, slots }: MpiSite): Record<string, string | number> {
  return {
    OpenMPI: {
      OMPI_MCA_orte_keep_fqdn_hostnames: 'true',
      OMPI_MCA_orte_default_hostfile: HOST_FILE,
      OMPI_MCA_plm_rsh_args: SSH_ARGS,
      OMPI_MCA_orte_set_default_slots: slots,
    },
    Intel: {
      I_MPI_HYDRA_HOST_FILE: HOST_FILE,
      I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS: SSH_ARGS,
      I_MPI_PERHOST: slots,
    },
    MPICH: { HYDRA_HOST_FILE: HOST_FILE, HYDRA_LAUNCH_EXTRA_ARGS: SSH_ARGS },
  }[implementation];
}

function mountHostFile(site: MpiSite): Companion {
  const { implementation, slots, hosts, launcher, configMap, source } = site;
  const separator = implementation === 'OpenMPI' ? ' slots=' : ':';
  const scripts = {
    'discover_hosts.sh': `#!/bin/sh\n${hosts.map((host) => `echo ${host}\n`).join('')}`,
    ...site.scripts,
  };
  const items = [
    { key: 'hostfile', path: 'hostfile', mode: 0o444 },
    ...Object.keys(scripts).map((key) => ({ key, path: key, mode: 0o555 })),
  ];
  const volume = { name: 'mpi-job-config', configMap: { name: configMap.name, items } };
  addVolume(launcher, volume, { mountPath: FOLDER }, firstContainer(launcher));
  const hostfile = hosts.map((host) => `${host}${separator}${slots}\n`).join('');
  return companion(CONFIG_MAP, configMap, { data: { hostfile, ...scripts } }, source);
}

/** Only for the job's own hosts, by their short names or their full ones. */
function sshFiles({ hosts, keysPath }: MpiSite): Record<string, string> {
  const names = new Set(hosts.map((host) => host.replace(/\..*/, '').replace(/-\d+$/, '-*')));
  const patterns = [...names].flatMap((name) => (name.endsWith('*') ? name : [name, `${name}.*`]));
  // ssh hands the path to a shell.
  const wait = /^[-\w./]+$/.test(keysPath) ? ` exec "sh ${keysPath}/wait-for-host %h %p"` : '';
  const match = `Match host ${patterns.join(',')}`;
  return {
    config: hosts.length > 0 ? `${match}\n${TRUST_ANY_HOST}LogLevel ERROR\n${match}${wait}\n` : '',
    'wait-for-host': WAIT_FOR_HOST,
  };
}

/** Changes the templates, and gives the objects that they now mount. */
export function wireMpi(site: MpiSite): Companion[] {
  const { launcher, workers, launcherWorks, keysPath: mountPath } = site;
  overrideVariables(firstContainer(launcher), {
    K_MPI_JOB_ROLE: 'launcher',
    ...variablesOf(site),
    // NVIDIA's runtime gives every GPU to a container of a CUDA image that asks for none.
    ...(!launcherWorks && { NVIDIA_VISIBLE_DEVICES: '', NVIDIA_DRIVER_CAPABILITIES: '' }),
  });
  // Open MPI 5 ignores ORTE's variables, and would start every rank in the launcher. The MPI Operator does not set
  // these, so a manifest's own win.
  if (site.implementation === 'OpenMPI')
    addVariables(launcher, [
      { name: 'PRTE_MCA_prte_default_hostfile', value: HOST_FILE },
      { name: 'PRTE_MCA_prte_keep_fqdn_hostnames', value: 'true' },
    ]);
  overrideVariables(workers.flatMap(firstContainer), { K_MPI_JOB_ROLE: 'worker' });
  for (const container of workers.flatMap(firstContainer))
    if (!container.command?.length && !container.args?.length) container.command = ['/usr/sbin/sshd', '-De'];
  const keys = { ...site, volume: 'ssh-auth', mountPath, files: sshFiles(site) };
  return [mountSshKeys(keys, [launcher, ...workers], firstContainer), mountHostFile(site)];
}
