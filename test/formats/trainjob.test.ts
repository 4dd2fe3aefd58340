/** The expected values are what Trainer 2.3.0 puts in its JobSets. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseRunSpec } from '../../src/api/run.ts';
import { UserError } from '../../src/util/errors.ts';
import { omit } from '../../src/util/json.ts';
import { check } from '../checks/support.ts';
import { withOneFieldDamaged } from './damage.ts';
import { jobSet, replicatedJob, load, podOf, specOf, variablesOf } from './support.ts';
import { runtime, step, trainJob } from './trainer-support.ts';

const LEAD = 't-node-0-0.t';
const gpus = (count: number) => ({ resourcesPerNode: { limits: { 'nvidia.com/gpu': count } } });
const containerOf = (objects, role = 'node') => podOf(objects, role, 0).spec.containers[0];
const patching = (name: string, spec: object) => ({
  runtimePatches: [
    {
      manager: 'a.io/b',
      trainingRuntimeSpec: {
        template: { spec: { replicatedJobs: [{ name, template: { spec: { template: { spec } } } }] } },
      },
    },
  ],
});

describe('the variables of', () => {
  it.each([
    [
      'torch',
      { numNodes: 3 },
      { PET_NNODES: '3', PET_NPROC_PER_NODE: '1', PET_MASTER_ADDR: LEAD, PET_MASTER_PORT: '29500' },
    ],
    [
      'torch',
      { resourcesPerNode: { limits: { cpu: '2500m' } } },
      { PET_NNODES: '1', PET_NPROC_PER_NODE: '3' },
    ],
    ['torch', gpus(4), { PET_NPROC_PER_NODE: 'auto' }],
    ['torch', { ...gpus(4), numProcPerNode: 2 }, { PET_NPROC_PER_NODE: '2' }],
    ['jax', { numNodes: 2 }, { JAX_NUM_PROCESSES: '2', JAX_COORDINATOR_ADDRESS: `${LEAD}:29500` }],
    ['xgboost', { numNodes: 3, ...gpus(4) }, { DMLC_TRACKER_URI: LEAD, DMLC_NUM_WORKER: '12' }],
  ])('%s with %j', (policy, trainer, expected) =>
    expect(variablesOf(containerOf([runtime({ [policy]: {} }), trainJob({ trainer })]))).toMatchObject(
      expected,
    ),
  );
});

it('gives each node its rank and the name by which the others call it, and restarts them together', () => {
  const objects = [runtime(), trainJob({ trainer: { numNodes: 2 }, activeDeadlineSeconds: 60 })];
  const { metadata, spec } = podOf(objects, 'node', 1);
  const { fieldPath } = spec.containers[0].env.find(({ name }) => name === 'PET_NODE_RANK').valueFrom
    .fieldRef;
  expect(metadata.annotations[/'(.*)'/.exec(fieldPath)[1]]).toBe('1');
  expect(`${spec.hostname}.${spec.subdomain}`).toBe('t-node-0-1.t');
  expect(specOf(objects)).toMatchObject({ restartScope: 'Group', deadlines: { runSeconds: 60 } });
});

it('gives the address that the first node has, even where its hostname had to be cut', () => {
  const objects = [runtime(), trainJob({ trainer: { numNodes: 2 } }, { name: 't'.repeat(56) })];
  const { hostname, subdomain, containers } = podOf(objects, 'node', 0).spec;
  expect(variablesOf(containers[0]).PET_MASTER_ADDR).toBe(`${hostname}.${subdomain}`);
});

it("merges the TrainJob's settings into the runtime's, and leaves the runtime as it was for the next", () => {
  const own = {
    env: [
      { name: 'A', value: 'runtime' },
      { name: 'B', value: '$(A)' },
    ],
    resources: { limits: { memory: '1Gi' } },
  };
  const trainer = { image: 'mine', args: ['x'], env: [{ name: 'A', value: 'job' }], ...gpus(1) };
  const volumes = [{ name: 'data', emptyDir: {} }];
  const patch = patching('node', {
    volumes,
    containers: [{ name: 'node', volumeMounts: [{ name: 'data', mountPath: '/d' }] }],
  });
  const { runs } = load([
    runtime({ torch: {} }, [step('node', 'trainer', own)]),
    trainJob({ trainer, ...patch }, { annotations: { 'holdfast.dev/max-disruptions': '4' } }),
    trainJob({}, { name: 'plain' }),
  ]);
  const [mine, plain] = runs.map(({ manifest }) => manifest.spec.roles[0].template.spec);
  expect(mine).toMatchObject({
    volumes,
    containers: [
      {
        image: 'mine',
        args: ['x'],
        resources: { limits: { memory: '1Gi', 'nvidia.com/gpu': 1 } },
        volumeMounts: [{ mountPath: '/d' }],
      },
    ],
  });
  expect(mine.containers[0].env.slice(0, 2)).toEqual([
    { name: 'A', value: 'job' },
    { name: 'B', value: '$(A)' },
  ]);
  expect(plain.containers[0]).toMatchObject({ image: 'busybox', resources: own.resources });
  expect(runs[0].manifest.spec.retries.disruptions).toBe(4);
  expect(runs[0].locate(['spec', 'roles', 0, 'template', 'spec', 'containers', 0, 'image'])).toMatch(
    /: spec.trainer.image$/,
  );
});

it.each([
  { podSpecOverrides: [{ targetJobs: [{ name: 'node' }], serviceAccountName: 'sa' }] },
  { podTemplateOverrides: [{ targetJobs: [{ name: 'node' }], spec: { serviceAccountName: 'sa' } }] },
])('takes the overrides of Trainer 2.0 and 2.1, row %#', (spec) =>
  expect(podOf([runtime(), trainJob(spec)], 'node', 0).spec.serviceAccountName).toBe('sa'),
);

it('runs the initializers first, with their sources', () => {
  const steps = [
    step('dataset-initializer'),
    { ...step('node', 'trainer'), dependsOn: [{ name: 'dataset-initializer', status: 'Complete' }] },
  ];
  const dataset = { storageUri: 'hf://a/b', secretRef: { name: 'hf' } };
  const objects = [runtime({ torch: {} }, steps), trainJob({ initializer: { dataset } })];
  const container = containerOf(objects, 'dataset-initializer');
  expect(variablesOf(container).STORAGE_URI).toBe('hf://a/b');
  expect(container.envFrom).toEqual([{ secretRef: { name: 'hf' } }]);
  expect(specOf(objects).roles[1].after).toEqual([{ role: 'dataset-initializer', state: 'Succeeded' }]);
});

it.each([
  [{}, 'full_finetune_single_device --config llama3_2/1B_full_single_device'],
  [gpus(2), `--rdzv_endpoint=${LEAD}:29500 full_finetune_distributed --config llama3_2/1B_full`],
  [
    { ...gpus(1), args: ['model.quantize_base=True'] },
    'lora_finetune_single_device --config llama3_2/1B_qlora_single_device',
  ],
])("chooses TorchTune's recipe, row %#", (trainer, words) => {
  const name = 'torchtune-llama3.2-1b';
  const steps = [step('node', 'trainer', { command: ['tune', 'run', 'other', 'output_dir=/out'] })];
  const job = trainJob({ runtimeRef: { name }, trainer: { command: ['tune', 'run'], ...trainer } });
  expect(containerOf([{ ...runtime({ torch: {} }, steps), metadata: { name } }, job]).command.join(' ')).toBe(
    `tune run ${words} output_dir=/out`,
  );
});

it('gives an MPI launcher that works its hosts and keys, which go with the Run', () => {
  const steps = [step('node', 'none'), step('launcher', 'trainer')];
  const { runs, companions } = load([
    runtime({ mpi: { runLauncherAsNode: true } }, steps),
    trainJob({ trainer: { numNodes: 3, ...gpus(4) } }),
  ]);
  const [secret, hosts] = companions.map(({ manifest }) => manifest);
  expect(hosts.data.hostfile).toBe('t-node-0-0.t slots=4\nt-node-0-1.t slots=4\nt-launcher-0-0.t slots=4\n');
  const { metadata, spec } = runs[0].manifest;
  expect(metadata.annotations['holdfast.dev/companions']).toBe(
    'Secret/t-mpi-ssh-auth,ConfigMap/t-mpi-hostfile',
  );
  expect(spec.roles.map(({ replicas }) => replicas)).toEqual([2, 1]);
  for (const { template } of spec.roles) {
    expect(template.spec.volumes[0].secret.secretName).toBe(secret.metadata.name);
    expect(template.spec.containers[0].resources.limits).toEqual({ 'nvidia.com/gpu': 4 });
  }
});

it("makes a gang in Volcano's queue", () => {
  const gang = runtime();
  gang.spec.podGroupPolicy = { volcano: {} };
  const annotations = { 'scheduling.volcano.sh/queue-name': 'q' };
  expect(specOf([gang, trainJob({ annotations })]).gang).toEqual({ queue: 'q' });
});

it.each([
  [[trainJob()], /^f.yaml:\d+: spec.runtimeRef: the ClusterTrainingRuntime rt is not in the files/],
  [
    [runtime(), trainJob({ runtimeRef: { name: 'rt', kind: 'TrainingRuntime' } })],
    'the TrainingRuntime rt is not in',
  ],
  [[runtime()], 'A runtime needs a TrainJob'],
  [[runtime({ flux: {} }), trainJob()], 'uses Flux, which only Trainer can set up'],
  [[runtime({ torhc: {} }), trainJob()], /in the ClusterTrainingRuntime rt, spec.mlPolicy.torhc: .*torch\?/],
  [
    [runtime({}, [step('node', 'trainer', { comand: [] })]), trainJob()],
    /rt, spec.template.spec.replicatedJobs\[0\].*comand: .*command\?/,
  ],
  [[runtime(), trainJob({ trainer: { numnodes: 2 } })], 'Did you mean numNodes?'],
  [
    [runtime(), trainJob({ trainer: { env: [{ name: 'PET_NNODES', value: '9' }] } })],
    'spec.trainer.env[0].name: PET_NNODES is set',
  ],
  [
    [runtime(), trainJob({ initializer: { model: {} } })],
    'spec.initializer.model: needs a runtime that has a step model-initializer',
  ],
  [
    [runtime(), trainJob(patching('nodes', {}))],
    "name: must name one of the runtime's replicated jobs: node",
  ],
  [[runtime(), trainJob(patching('node', { containers: [{ name: 'x' }] }))], 'has no container named x'],
  [
    [runtime(), trainJob(patching('node', { nodeselector: {} }))],
    /spec.runtimePatches\[0\].*nodeselector: .*nodeSelector\?/,
  ],
  [
    [
      runtime({ mpi: {} }, [step('node', 'none'), step('launcher', 'trainer')]),
      trainJob({ trainer: { numNodes: 2e9 } }),
    ],
    'numNodes',
  ],
])('refuses, with the cause: row %#', (objects, cause) => expect(() => load(objects)).toThrow(cause));

it('warns of a trainer that the runtime has no place for', () =>
  expect(load([runtime({}, [step('node', 'none')]), trainJob({ trainer: {} })]).warnings).toEqual([
    expect.stringContaining('spec.trainer: is not honoured'),
  ]));

describe('check', () => {
  const annotations = { 'karpenter.sh/do-not-disrupt': 'true' };
  const rules = (...objects) => check(objects).map(({ rule }) => rule);

  it('finds an annotation that Trainer does not hand down, unless Holdfast runs the TrainJob', () => {
    expect(rules(trainJob({}, { annotations }))).toEqual(['misplaced-annotation']);
    expect(rules(trainJob({}, { annotations, labels: { 'holdfast.dev/manage': 'true' } }))).toEqual([]);
  });

  it('names the TrainJob for a trap in the JobSet that it made', () => {
    const job = trainJob({}, { uid: 'u' });
    const made = jobSet(
      [replicatedJob('node')],
      {},
      {
        name: 't',
        ownerReferences: [{ ...omit(job, ['metadata', 'spec']), name: 't', uid: 'u', controller: true }],
      },
    );
    expect(check([job, made])).toMatchObject([
      { rule: 'job-fails-on-eviction', object: 'TrainJob/t', fix: expect.stringContaining('runtime') },
    ]);
  });

  it("reads the templates of a runtime and of a TrainJob's patches", () => {
    const fragile = runtime();
    fragile.spec.template.spec.replicatedJobs[0].template.spec.backoffLimit = 0;
    const job = trainJob(patching('node', { tolerations: [{ operator: 'Exists' }] }));
    expect(rules(fragile, job)).toEqual(['job-fails-on-eviction', 'tolerates-everything']);
  });
});

it('whatever a field of a TrainJob or its runtime holds, run refuses it or makes a valid Run, and check goes on', () => {
  const resources = { limits: { cpu: 2 } };
  const steps = [
    step('model-initializer'),
    step('node', 'none'),
    step('launcher', 'trainer', { resources, ports: [] }),
  ];
  const patch = patching('node', {
    volumes: [{ name: 'v' }],
    initContainers: [],
    containers: [{ name: 'node', volumeMounts: [{ name: 'v', mountPath: '/v' }] }],
  });
  const trainer = { numNodes: 2, command: ['tune', 'run'], env: [{ name: 'A' }], ...gpus(1) };
  const job = trainJob({ trainer, initializer: { model: { secretRef: { name: 's' } } }, ...patch });
  const lists = [{ torch: {} }, { mpi: {} }].map((policy) => ({
    apiVersion: 'v1',
    kind: 'List',
    items: [runtime(policy, steps), job],
  }));
  const outcomes = new Set<boolean>();
  const property = fc.property(withOneFieldDamaged(lists), (list) => {
    const text = JSON.stringify(list);
    check(text);
    try {
      for (const { manifest } of load(text).runs) expect(parseRunSpec(manifest.spec).ok).toBe(true);
      outcomes.add(true);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      outcomes.add(false);
    }
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
  expect(outcomes.size).toBe(2);
});
