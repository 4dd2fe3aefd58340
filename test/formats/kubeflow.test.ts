import { describe, expect, it } from 'vitest';
import { FAILURE_CAUSES } from '../../src/formats/retry-causes.ts';
import { UNLIMITED } from '../../src/api/limits.ts';
import { caseText, load, podOf, pyTorchJob, replicas, specOf, tfJob, variablesOf } from './support.ts';

const tf = (count: number, rest = {}, fields = {}) => replicas('tensorflow', count, rest, fields);
const torch = (count: number, rest = {}, fields = {}) => replicas('pytorch', count, rest, fields);
const variables = (manifest: object, role: string, index: number) =>
  variablesOf(podOf(manifest, role, index).spec.containers[0]);

describe('a TFJob as a Run', () => {
  it('translates case 1 with nothing to warn of', () => {
    const { runs, warnings } = load(caseText('1-lost-worker.tfjob.yaml'));
    expect(warnings).toEqual([]);
    expect(runs[0]!.manifest.spec).toMatchObject({
      roles: [
        { name: 'ps', replicas: 20, purpose: 'Serve' },
        { name: 'worker', replicas: 70 },
      ],
      completion: { succeedWhen: [{ role: 'worker', indexes: '0' }] },
      retries: { failures: UNLIMITED, totalFailures: 4 },
    });
  });

  it.each([
    [{ chief: tf(1), Worker: tf(2), Evaluator: tf(1) }, {}, ['Decide', undefined, 'Serve'], undefined],
    [{ Worker: tf(2) }, { successPolicy: 'AllWorkers' }, [undefined], undefined],
    [
      { Worker: tf(2), Chief: tf(0) },
      {},
      ['Serve', undefined],
      { succeedWhen: [{ role: 'worker', indexes: '0' }] },
    ],
  ])('knows who decides, row %#', (roles, spec, purposes, completion) => {
    const actual = specOf(tfJob(roles, spec));
    expect([actual.roles.map((role: any) => role.purpose), actual.completion]).toEqual([
      purposes,
      completion,
    ]);
  });

  it("gives each role its own port, overrides the user's TF_CONFIG and leaves other containers alone", () => {
    const worker = tf(2, {}, { env: [{ name: 'TF_CONFIG', value: 'stale' }] });
    worker.template.spec.containers.push({ name: 'proxy', image: 'envoy' });
    const manifest = tfJob({
      Worker: worker,
      PS: tf(1, {}, { ports: [{ name: 'tfjob-port', containerPort: 9000 }] }),
    });
    const [main, proxy] = podOf(manifest, 'worker', 1).spec.containers;
    expect(variablesOf(main).TF_CONFIG).toBe(
      '{"cluster":{"ps":["j-ps-0.j:9000"],"worker":["j-worker-0.j:2222","j-worker-1.j:2222"]},"task":{"type":"worker","index":1},"environment":"cloud"}',
    );
    expect(main.ports).toEqual([{ name: 'tfjob-port', containerPort: 2222 }]);
    expect(variablesOf(proxy)).not.toHaveProperty('TF_CONFIG');
    expect(variables(tfJob({ Worker: tf(1) }), 'worker', 0)).not.toHaveProperty('TF_CONFIG');
  });

  it('shows a dynamic worker only itself and the parameter servers', () => {
    const manifest = tfJob({ PS: tf(1), Worker: tf(3) }, { enableDynamicWorker: true });
    expect(variables(manifest, 'worker', 1).TF_CONFIG).toBe(
      '{"cluster":{"worker":{"1":"j-worker-1.j:2222"},"ps":["j-ps-0.j:2222"]},"task":{"type":"worker","index":1}}',
    );
    expect(specOf(manifest).retries.rules.map(({ action }: any) => action)).toEqual(['FailRun', 'FailIndex']);
  });

  it('retries only signals under ExitCode', () => {
    const { retries } = specOf(
      tfJob({ PS: tf(1), Worker: tf(1, { restartPolicy: 'ExitCode' }) }, { runPolicy: { backoffLimit: 2 } }),
    );
    expect(retries.totalFailures).toBe(2);
    expect(retries.rules[0]).toEqual({ action: 'FailRun', causes: FAILURE_CAUSES, roles: ['ps'] });
    expect([1, 127, 128, 137].map((code) => retries.rules[1].exitCodes.in.includes(code))).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  it("stays clear of an original job's pod names and Service selectors", () => {
    const { metadata } = podOf(tfJob({ Worker: tf(2) }), 'worker', 0);
    expect(metadata.name).toBe('j-worker-0-0');
    expect(metadata.labels).toMatchObject({
      'training.kubeflow.org/job-role': 'master',
      'training.kubeflow.org/replica-index': '0',
    });
    expect(metadata.labels['training.kubeflow.org/operator-name']).toBeUndefined();
  });

  it('reads the old place of cleanPodPolicy, and says so', () => {
    const { runs, warnings } = load(tfJob({ Worker: tf(1) }, { cleanPodPolicy: 'All' }));
    expect(runs[0]!.manifest.spec.cleanup).toBe('DeleteAllPods');
    expect(warnings).toEqual([expect.stringContaining('is read as runPolicy.cleanPodPolicy')]);
  });
});

describe('a PyTorchJob as a Run', () => {
  it('restarts as a group, with the Master first in rank', () => {
    const manifest = pyTorchJob(
      { Worker: torch(2, {}, { env: [{ name: 'RANK', value: '9' }] }), Master: torch(1) },
      { nprocPerNode: '4' },
    );
    expect(specOf(manifest).restartScope).toBe('Group');
    expect(variables(manifest, 'worker', 1)).toMatchObject({
      MASTER_ADDR: 'j-master-0.j',
      MASTER_PORT: '23456',
      PET_MASTER_ADDR: 'j-master-0.j',
      WORLD_SIZE: '12',
      RANK: '2',
      PET_NODE_RANK: '2',
      PET_NNODES: '3',
      PET_NPROC_PER_NODE: '4',
      PYTHONUNBUFFERED: '1',
    });
  });

  it('leaves an elastic job to its rendezvous', () => {
    const elasticPolicy = {
      minReplicas: 1,
      maxReplicas: 3,
      maxRestarts: 9,
      rdzvConf: [
        { key: 'a', value: '1' },
        { key: 'b', value: '2' },
      ],
    };
    const manifest = pyTorchJob({ Worker: torch(2) }, { elasticPolicy });
    expect(specOf(manifest)).toMatchObject({
      roles: [{ elastic: true }],
      gang: { minMembers: 1 },
      completion: { succeedWhen: [{ count: 1 }] },
    });
    expect(specOf(manifest).restartScope).toBeUndefined();
    expect(
      Object.entries(variables(manifest, 'worker', 1)).filter(([name]) => !name.startsWith('HOLDFAST_')),
    ).toEqual([
      ['PET_NPROC_PER_NODE', 'auto'],
      ['PET_NNODES', '1:3'],
      ['PET_RDZV_ENDPOINT', 'j-worker-0.j:23456'],
      ['PET_RDZV_BACKEND', 'c10d'],
      ['PYTHONUNBUFFERED', '1'],
      ['PET_MAX_RESTARTS', '9'],
      ['PET_RDZV_CONF', 'a=1,b=2'],
    ]);
  });
});

it.each([
  [tfJob({ Workers: tf(1) }), 'Workers: is not a role of a TFJob. Did you mean Worker?'],
  [tfJob({ Chief: tf(1), Master: tf(1) }), 'only one Chief or Master'],
  [tfJob({ PS: tf(1) }), 'needs a Chief or a Worker'],
  [tfJob({ Worker: torch(1) }), 'must include a container named tensorflow'],
  [tfJob({ Worker: tf(1) }, {}, { name: 'a.b' }), 'metadata.name: must start with a letter'],
  [tfJob({ Worker: tf(1) }, { runPolicy: { backofLimit: 1 } }), 'Did you mean backoffLimit?'],
  [{ ...tfJob({}), apiVersion: 'kubeflow.org/v1beta2' }, 'must be kubeflow.org/v1'],
  [pyTorchJob({ Master: torch(2) }), 'Master.replicas: must be 1'],
  [
    pyTorchJob({ Worker: torch(1) }, { nprocPerNode: '2', elasticPolicy: { nProcPerNode: 2 } }),
    'cannot be set together',
  ],
  [
    pyTorchJob({ Worker: torch(1) }, { elasticPolicy: { minReplicas: 3, maxReplicas: 2 } }),
    'cannot exceed maxReplicas',
  ],
])('a Kubeflow job is refused, row %#', (manifest, problem) => expect(() => load(manifest)).toThrow(problem));
