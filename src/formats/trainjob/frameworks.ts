/** What each of a runtime's ML policies adds to the JobSet: its size, and how its pods find each other. */
import type { Container, PodTemplate } from '../../api/kubernetes.ts';
import { dnsLabel } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { listAt, valueAt } from '../../util/json.ts';
import { INDEX_LABEL } from '../job/labels.ts';
import { wireMpi } from '../mpijob/wiring.ts';
import type { Variable } from '../pod-template.ts';
import { keysFolder } from '../ssh.ts';
import type { Companion } from '../translation.ts';
import {
  containerOf,
  entryNamed,
  entryOfStep,
  NODE,
  resize,
  mergeVariables,
  sizeOf,
  type Training,
} from './job-set.ts';
import type { Entry } from './schema.ts';
import { isTorchTune, torchTuneCommand } from './torchtune.ts';

const PORT = 29500;
const INDEX = { fieldRef: { fieldPath: `metadata.annotations['${INDEX_LABEL}']` } };

/** The entry that trains. */
interface Nodes {
  entry: Entry;
  container: Container;
  /** The name of its first pod. */
  lead: string;
  gpus: number;
  cpus: number;
}

function hostOf({ metadata, set }: Training, entry: Entry, index: number): string {
  const { name } = metadata;
  const hostname = dnsLabel(`${name}-${entry.name}`, `-0-${index}`);
  return `${hostname}.${set.spec.network?.subdomain || name}`;
}

/** The TrainJob's own resources count if it has any, and the runtime's only otherwise. */
function amountOf({ job }: Training, container: Container | undefined, resource: RegExp): number {
  const { requests, limits } = job.trainer?.resourcesPerNode ?? container?.resources ?? {};
  const [requested = 0, limit = 0] = [requests, limits].map((amounts = {}) => {
    const [, amount = 0] = Object.entries(amounts).find(([name]) => resource.test(name)) ?? [];
    return Math.ceil(parseQuantity(String(amount)));
  });
  return requested || limit || 0;
}

/** Refuses the TrainJob's own variables of these names, as Trainer does. */
function wire(
  { job, diagnostics }: Training,
  container: Container,
  values: Record<string, string | number | typeof INDEX>,
): void {
  job.trainer?.env?.forEach(({ name }, i) => {
    if (Object.hasOwn(values, name))
      diagnostics.refuse(
        ['spec', 'trainer', 'env', i, 'name'],
        `${name} is set from the runtime's mlPolicy, and cannot be given`,
      );
  });
  const variable = ([name, value]: [string, string | number | typeof INDEX]): Variable =>
    typeof value === 'object' ? { name, valueFrom: structuredClone(value) } : { name, value: String(value) };
  mergeVariables(container, Object.entries(values).map(variable));
}

function wireTorch(training: Training, { entry, container, lead, gpus, cpus }: Nodes, tuned: string[]): void {
  const { job, policy, diagnostics } = training;
  const asked = job.trainer?.numProcPerNode ?? policy.torch?.numProcPerNode ?? 'auto';
  const processes = asked === 'cpu' || (asked === 'auto' && gpus === 0) ? Math.max(1, cpus) : asked;
  const nodes = sizeOf(entry);
  const own = { PET_NNODES: nodes, PET_NPROC_PER_NODE: processes, PET_NODE_RANK: INDEX };
  const all = { ...own, PET_MASTER_ADDR: lead, PET_MASTER_PORT: PORT };
  if (isTorchTune(job))
    container.command = torchTuneCommand(job, tuned, { nodes, processes, gpus, endpoint: `${lead}:${PORT}` });
  wire(training, container, isTorchTune(job) ? own : all);
  for (const { jobName, containerNames = [] } of policy.torch?.envInjection?.targets ?? []) {
    for (const name of containerNames) {
      const other = containerOf(entryNamed(training, jobName), name);
      if (other) wire(training, other, all);
      else
        diagnostics.refuse(
          ['spec', 'runtimeRef'],
          `its envInjection names a container ${name} that ${jobName} does not have`,
        );
    }
  }
  if (policy.torch?.elasticPolicy)
    diagnostics.notHonoured(['spec', 'runtimeRef'], 'its elasticPolicy. The number of nodes is fixed');
}

/** The keys and the host file go to the container `node`, wherever in the pod that is. */
function withNodeOnly(entry: Entry): PodTemplate {
  const { spec } = entry.template.spec.template;
  return { spec: { ...spec, containers: spec.containers.filter(({ name }) => name === NODE) } };
}

function wireLauncher(training: Training): Companion[] {
  const {
    metadata: { name, namespace },
    job,
    policy: { mpi = {} },
    diagnostics,
  } = training;
  const [launcher, workers] = [entryNamed(training, 'launcher'), entryNamed(training, NODE)];
  if (!launcher) {
    diagnostics.refuse(
      ['spec', 'runtimeRef'],
      'its mlPolicy is mpi, so it needs a replicated job named launcher',
    );
    return [];
  }
  const { numNodes, numProcPerNode } = job.trainer ?? {};
  const launcherWorks = mpi.runLauncherAsNode;
  if (workers && numNodes) resize(workers, launcherWorks ? Math.max(1, numNodes - 1) : numNodes);
  const usual = mpi.numProcPerNode ?? 1;
  const gpus = amountOf(training, containerOf(workers ?? launcher), /gpu/i);
  const entries = [launcher, workers].flatMap((entry) => (entry ? { entry, view: withNodeOnly(entry) } : []));
  const [first, ...rest] = entries.map(({ view }) => view);
  const companions = wireMpi({
    implementation: mpi.mpiImplementation ?? 'OpenMPI',
    slots: typeof numProcPerNode === 'number' ? numProcPerNode : usual === 1 ? Math.max(1, gpus) : usual,
    hosts: training.set.spec.replicatedJobs
      .filter((entry) => entry === workers || (launcherWorks && entry === launcher))
      .flatMap((entry) => Array.from({ length: sizeOf(entry) }, (_, i) => hostOf(training, entry, i))),
    launcher: first ?? withNodeOnly(launcher),
    workers: rest,
    launcherWorks,
    keysPath: keysFolder(mpi.sshAuthMountPath),
    secret: { name: `${name}-mpi-ssh-auth`, namespace },
    configMap: { name: `${name}-mpi-hostfile`, namespace },
    source: ['spec', 'runtimeRef'],
  });
  for (const { entry, view } of entries) entry.template.spec.template.spec.volumes = view.spec.volumes;
  return companions;
}

/** `runtimeCommand` is the trainer's, from before the TrainJob replaced it. Gives the objects that the pods now mount. */
export function applyPolicy(training: Training, runtimeCommand: string[]): Companion[] {
  const { job, policy, set } = training;
  const entry = entryOfStep(training, 'trainer');
  for (const one of set.spec.replicatedJobs) resize(one, sizeOf(one));
  const numNodes = (policy.mpi ? undefined : job.trainer?.numNodes) ?? policy.numNodes;
  if (entry && numNodes) resize(entry, numNodes);
  if (policy.mpi) return wireLauncher(training);
  const container = containerOf(entry);
  if (!entry || !container || !(policy.torch ?? policy.jax ?? policy.xgboost)) return [];
  const [gpus, cpus] = [amountOf(training, container, /gpu/i), amountOf(training, container, /^cpu$/)];
  const [lead, nodes] = [hostOf(training, entry, 0), sizeOf(entry)];
  if (policy.torch) wireTorch(training, { entry, container, lead, gpus, cpus }, runtimeCommand);
  if (policy.jax)
    wire(training, container, {
      JAX_NUM_PROCESSES: nodes,
      JAX_PROCESS_ID: INDEX,
      JAX_COORDINATOR_ADDRESS: `${lead}:${PORT}`,
    });
  if (policy.xgboost)
    wire(training, container, {
      DMLC_TRACKER_URI: lead,
      DMLC_TRACKER_PORT: PORT,
      DMLC_TASK_ID: INDEX,
      DMLC_NUM_WORKER: nodes * Math.max(1, gpus),
    });
  const ports = listAt(container, 'ports');
  if (!ports.some((port) => valueAt(port, 'containerPort') === PORT))
    Object.assign(container, { ports: [...ports, { containerPort: PORT }] });
  return [];
}
