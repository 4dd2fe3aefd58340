import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseRunSpec } from '../../src/api/run.ts';
import { toYaml } from '../../src/cli/common/output.ts';
import { buildPod } from '../../src/engine/run/objects.ts';
import { readText } from '../../src/manifest/read.ts';
import { workloadsOf } from '../../src/formats/workloads.ts';
import { fixture } from '../support/fixtures.ts';
import { root } from '../support/needs.ts';

export const casePath = (name: string) => fixture('cases', name);
export const caseText = (name: string) => readFileSync(casePath(name), 'utf8');

export const load = (source: string | object) =>
  workloadsOf([{ name: 'f.yaml', reading: readText(typeof source === 'string' ? source : toYaml(source)) }]);

export const specOf = (source: string | object): any => load(source).runs[0]!.manifest.spec;

/** The first pod of an index, as the operator would create it. */
export function podOf(source: string | object, roleName: string, index: number): any {
  const { metadata, spec: written } = load(source).runs[0]!.manifest;
  const { spec }: any = parseRunSpec(written);
  const role = spec.roles.find(({ name }: any) => name === roleName);
  return buildPod(
    { metadata: { namespace: 'ns', uid: 'u', ...metadata } as any, spec },
    { role, index, attempt: 0 },
  );
}

export const variablesOf = (container: any) =>
  Object.fromEntries(container.env.map(({ name, value }: any) => [name, value]));

export const replicas = (container: string, count: number, rest: object = {}, fields: object = {}) => ({
  replicas: count,
  template: { spec: { containers: [{ name: container, image: 'busybox', ...fields }] } },
  ...rest,
});

const kubeflow =
  (kind: string, rolesField: string) =>
  (roles: object, spec: object = {}, metadata: object = {}) => ({
    apiVersion: 'kubeflow.org/v1',
    kind,
    metadata: { name: 'j', ...metadata },
    spec: { [rolesField]: roles, ...spec },
  });
export const tfJob = kubeflow('TFJob', 'tfReplicaSpecs');
export const pyTorchJob = kubeflow('PyTorchJob', 'pytorchReplicaSpecs');
export const xgBoostJob = kubeflow('XGBoostJob', 'xgbReplicaSpecs');
export const jaxJob = kubeflow('JAXJob', 'jaxReplicaSpecs');
export const paddleJob = kubeflow('PaddleJob', 'paddleReplicaSpecs');
export const mpiJob = (roles: object, spec: object = {}, metadata: object = {}) => ({
  ...kubeflow('MPIJob', 'mpiReplicaSpecs')(roles, spec, metadata),
  apiVersion: 'kubeflow.org/v2beta1',
});

export const template = (spec: object = {}, metadata?: object) => ({
  ...(metadata && { metadata }),
  spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'busybox' }], ...spec },
});

export const job = (spec: object = {}, metadata: object = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'pi', ...metadata },
  spec: { template: template(), ...spec },
});

/** One of a JobSet's `replicatedJobs`, whose Jobs each run `pods` pods at once and forgive no failure. */
export const replicatedJob = (name: string, pods = 1, spec: object = {}, rest: object = {}) => ({
  name,
  template: {
    spec: { parallelism: pods, completions: pods, backoffLimit: 0, template: template(), ...spec },
  },
  ...rest,
});

export const jobSet = (replicatedJobs: object[], spec: object = {}, metadata: object = {}) => ({
  apiVersion: 'jobset.x-k8s.io/v1alpha2',
  kind: 'JobSet',
  metadata: { name: 's', ...metadata },
  spec: { replicatedJobs, ...spec },
});

export const task = (name: string, replicas: number, rest: object = {}) => ({
  name,
  replicas,
  template: template(),
  ...rest,
});

export const volcano = (spec: object = {}, metadata: object = {}) => ({
  apiVersion: 'batch.volcano.sh/v1alpha1',
  kind: 'Job',
  metadata: { name: 'tiles', ...metadata },
  spec: { tasks: [task('work', 4)], ...spec },
});

export const run = (spec: object = {}, metadata: object = {}) => ({
  apiVersion: 'holdfast.dev/v1',
  kind: 'Run',
  metadata: { name: 'reco', ...metadata },
  spec: { roles: [{ name: 'worker', template: template() }], ...spec },
});

/** The built command, with no kubeconfig unless the arguments name one. */
export function holdfast(args: string[], options: { input?: string | Buffer; cwd?: string } = {}) {
  const env = { PATH: process.env.PATH, KUBECONFIG: join(root, 'test/fixtures/no-such-kubeconfig') };
  const result = spawnSync(process.execPath, [join(root, 'bin/holdfast.js'), ...args], {
    ...options,
    env,
    encoding: 'utf8',
  });
  return { code: result.status, stdout: result.stdout, stderr: result.stderr };
}
