import { describe, expect, it } from 'vitest';
import { withName } from '../../src/formats/metadata.ts';
import { MPI_JOB } from '../../src/formats/mpijob/format.ts';
import { load, mpiJob, podOf, replicas, specOf, variablesOf, volcano } from './support.ts';
import { runtime, step, trainJob } from './trainer-support.ts';

const roles = (worker = {}, launcher = {}) => ({
  Launcher: replicas('start', 1, {}, launcher),
  Worker: replicas('work', 2, {}, worker),
});
const sample = (spec = {}, metadata = {}) => mpiJob(roles(), spec, metadata);
const v1 = (worker = {}, spec = {}) => ({ ...mpiJob(roles(worker), spec), apiVersion: 'kubeflow.org/v1' });
const made = (job, kind: string) =>
  load(job).companions.find(({ manifest }) => manifest.kind === kind).manifest;
const mainOf = (job, role: string) => podOf(job, role, 0).spec.containers[0];

describe('an MPIJob', () => {
  it('is a group whose launcher decides, with the retries of a Job', () => {
    expect(specOf(sample())).toMatchObject({
      restartScope: 'Group',
      retries: { failures: 6 },
      roles: [{ purpose: 'Decide', after: [{ role: 'worker' }] }, { purpose: 'Serve' }],
    });
    expect(specOf(sample({ runPolicy: { backoffLimit: 0 } })).retries).toEqual({ failures: 0 });
    expect(specOf(mpiJob({ Launcher: replicas('a', 1) })).roles[0].after).toBeUndefined();
  });

  // prettier-ignore
  it.each([
    ['OpenMPI', ' slots=4', { OMPI_MCA_orte_default_hostfile: '/etc/mpi/hostfile', PRTE_MCA_prte_default_hostfile: '/etc/mpi/hostfile', PRTE_MCA_prte_keep_fqdn_hostnames: 'true' }],
    ['Intel', ':4', { I_MPI_HYDRA_HOST_FILE: '/etc/mpi/hostfile', I_MPI_PERHOST: '4' }],
    ['MPICH', ':4', { HYDRA_HOST_FILE: '/etc/mpi/hostfile' }],
  ])('tells %s of its hosts', (mpiImplementation, slots, variables) => {
    const job = sample({ mpiImplementation, slotsPerWorker: 4 });
    expect(made(job, 'ConfigMap').data.hostfile).toBe(`j-worker-0.j-peers${slots}\nj-worker-1.j-peers${slots}\n`);
    expect(variablesOf(mainOf(job, 'launcher'))).toMatchObject({ ...variables, NVIDIA_VISIBLE_DEVICES: '' });
  });

  it("keeps a manifest's own settings for Open MPI 5", () => {
    const own = { PRTE_MCA_plm_ssh_args: '-p 2222', PRTE_MCA_prte_default_hostfile: '/hosts' };
    const env = Object.entries(own).map(([name, value]) => ({ name, value }));
    expect(variablesOf(mainOf(mpiJob(roles({}, { env })), 'launcher'))).toMatchObject(own);
  });

  it('gives its pods the names in the host file, however long its own is', () => {
    for (const name of ['j', 'j'.repeat(63)]) {
      const job = sample({ runLauncherAsWorker: true }, { name });
      const pods = [podOf(job, 'launcher', 0), podOf(job, 'worker', 0), podOf(job, 'worker', 1)];
      expect(made(job, 'ConfigMap').data.hostfile).toBe(
        pods.map(({ spec }) => `${spec.hostname}.${spec.subdomain} slots=1\n`).join(''),
      );
      expect(pods.map(({ metadata }) => metadata.labels['training.kubeflow.org/replica-index']).join()).toBe(
        '0,1,2',
      );
      for (const { spec } of pods)
        expect(spec.dnsConfig.searches).toEqual([`${spec.subdomain}.ns.svc.cluster.local`]);
      expect(variablesOf(pods[0].spec.containers[0])).not.toHaveProperty('NVIDIA_VISIBLE_DEVICES');
    }
  });

  it("keeps its Service's name if a command spells it out", () => {
    const naming = (host: string) => specOf(mpiJob(roles({}, { args: ['--master', host] }))).serviceName;
    expect(['j-worker-0.j.ns.svc', 'j-worker-$i.j', 'j-worker-0', 'j-worker-0.json'].map(naming)).toEqual([
      'j',
      'j',
      'j-peers',
      'j-peers',
    ]);
  });

  it.each([
    [{}, undefined, true],
    [{}, 'volcano', true],
    [{}, 'kai-scheduler', false],
    [{ runLauncherAsWorker: true }, undefined, false],
    [{ runLauncherAsWorker: true, launcherCreationPolicy: 'WaitForWorkersReady' }, 'kai-scheduler', true],
  ])('with %o and the scheduler %s, has its launcher wait: %s', (spec, schedulerName, waits) => {
    const job = sample(spec);
    Object.assign(job.spec.mpiReplicaSpecs.Worker.template.spec, { schedulerName });
    expect(specOf(job).roles[0].after !== undefined).toBe(waits);
  });

  it('runs sshd in a worker that has neither command nor arguments, and mounts the keys where it asks', () => {
    expect(mainOf(sample(), 'worker').command).toEqual(['/usr/sbin/sshd', '-De']);
    expect(mainOf(mpiJob(roles({ args: ['sshd'] })), 'worker').command).toBeUndefined();
    const { spec } = podOf(sample({ sshAuthMountPath: '/home/mpi/.ssh' }), 'worker', 0);
    expect(spec.containers[0].volumeMounts).toMatchObject([{ mountPath: '/home/mpi/.ssh' }]);
    expect(spec.volumes[0].secret.defaultMode).toBe(0o644);
  });

  it('keeps an odd path for the keys away from the shell', () =>
    expect(made(sample({ sshAuthMountPath: '/a b/$c' }), 'Secret').stringData.config).not.toContain('exec'));

  it('gets a name from generateName, which other kinds leave to the API server', () => {
    const job = { ...sample(), metadata: { generateName: 'j-' } };
    expect(made(withName(job, 'abcde'), 'ConfigMap').data.hostfile).toMatch(/^j-abcde-worker-0\./);
    expect(withName({ ...job, kind: 'TFJob' }, 'abcde').metadata).toEqual(job.metadata);
  });

  // prettier-ignore
  it.each([
    [mpiJob({ Worker: replicas('a', 2) }), 'spec.mpiReplicaSpecs: needs a Launcher'],
    [mpiJob({ Launcher: replicas('a', 2) }), 'Launcher.replicas: must be 1'],
    [mpiJob({ Launcher: replicas('a', 1, { restartPolicy: 'Always' }) }), 'restartPolicy: must be Never or OnFailure'],
    [mpiJob({ Launcher: replicas('a', 1), Workers: replicas('a', 1) }), 'Did you mean Worker?'],
    [mpiJob({ Launcher: replicas('a', 1), Worker: replicas('a', 2 ** 31 - 1) }), 'do not fit the host file'],
    [sample({ mpiImplementation: 'openmpi' }), 'spec.mpiImplementation: '],
    [sample({ slotPerWorker: 2 }), 'Did you mean slotsPerWorker?'],
    [{ ...sample(), apiVersion: 'kubeflow.org/v1alpha2' }, 'must be kubeflow.org/v2beta1 or kubeflow.org/v1'],
  ])('is refused, row %#', (job, problem) => expect(() => load(job)).toThrow(problem));

  it('is not taken once the MPI Operator has seen it, since that keeps the Service of a suspended job', () =>
    expect(MPI_JOB.hasStarted({ status: { conditions: [{ type: 'Suspended', status: 'True' }] } })).toBe(
      true,
    ));
});

const mpiRuntime = (mpi: object) => runtime({ mpi }, [step('node', 'none'), step('launcher', 'trainer')]);

// ssh refuses a private key that its owner has left readable by others.
it.each([
  ['an MPIJob', sample({ sshAuthMountPath: '/root/.ssh/' })],
  ['a TrainJob', [mpiRuntime({ sshAuthMountPath: '/root/.ssh/' }), trainJob()]],
  ['a TrainJob that leaves the path empty', [mpiRuntime({ sshAuthMountPath: '' }), trainJob()]],
  ['a Volcano Job', volcano({ plugins: { ssh: ['--ssh-key-file-path=/root/.ssh/'] } })],
])("root's keys are private however their folder is written, in %s", (_, source) => {
  for (const { template } of specOf(source).roles) {
    expect(template.spec.volumes[0].secret.defaultMode).toBe(0o600);
    expect(template.spec.containers[0].volumeMounts[0].mountPath).toBe('/root/.ssh');
  }
});

it("a TrainJob's launcher is told of its hosts under Open MPI 4 and 5", () =>
  expect(variablesOf(mainOf([mpiRuntime({}), trainJob()], 'launcher'))).toMatchObject({
    OMPI_MCA_orte_default_hostfile: '/etc/mpi/hostfile',
    PRTE_MCA_prte_default_hostfile: '/etc/mpi/hostfile',
  }));

describe('an MPIJob of v1', () => {
  it.each([[undefined], [['sleep', '365d']], [['/bin/bash', '-c', 'sleep infinity']]])(
    'runs sshd in place of the command %j',
    (command) => {
      expect(mainOf(v1({ command }), 'worker').command).toEqual(['/usr/sbin/sshd', '-De']);
      expect(load(v1({ command })).warnings).toEqual([expect.stringContaining('must have /usr/sbin/sshd')]);
    },
  );

  it('keeps any other command, and says what that must do', () => {
    const job = v1({ command: ['/prepare.sh'] }, { mainContainer: 'work' });
    expect(mainOf(job, 'worker').command).toEqual(['/prepare.sh']);
    expect(load(job).warnings.join()).toMatch(/command: must start sshd.*mainContainer: is not honoured/);
  });

  it('fails at its first failure, as its default restart policy says', () =>
    expect(specOf(v1()).retries.rules).toMatchObject([{ action: 'FailRun' }, { action: 'FailRun' }]));

  it('is never adopted', () =>
    expect(MPI_JOB.claim(v1({}, { runPolicy: { managedBy: 'holdfast.dev/controller' } }))).toBe('Other'));
});
