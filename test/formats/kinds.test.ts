/** Every registered kind is known everywhere. A new kind needs only a sample here. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ADOPTION_WORDS, groupOf, JOB_KINDS, KUBEFLOW_KINDS } from '../../src/api/job-kinds.ts';
import { typeOf } from '../../src/checks/fields.ts';
import { BATCH_KINDS } from '../../src/checks/kinds.ts';
import { podLabels, workloadOf } from '../../src/checks/workloads.ts';
import { adoptOption } from '../../src/cli/common/adopt-option.ts';
import { namesOf } from '../../src/cli/completion/names.ts';
import { readValues } from '../../src/cli/install/settings.ts';
import { JOB_FORMATS } from '../../src/formats/adoptable.ts';
import { SUPPORTED } from '../../src/formats/kinds.ts';
import { programsIn } from '../../src/formats/programs.ts';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { manifestsOf } from '../../src/install/installation.ts';
import { READING, UNINSTALLING } from '../../src/install/permissions.ts';
import { valuesOf } from '../../src/install/values.ts';
import { witnessHooks } from '../../src/operator/webhooks/witness.ts';
import { LISTED_KINDS } from '../../src/ui/model/job-list.ts';
import { parseTarget } from '../../src/verdict/target.ts';
import { root } from '../support/needs.ts';
import * as make from './support.ts';

const { load, podOf, replicas, specOf, variablesOf } = make;

const SAMPLES = {
  Job: make.job(),
  JobSet: make.jobSet([make.replicatedJob('w')]),
  VolcanoJob: make.volcano(),
  TFJob: make.tfJob({ Worker: replicas('tensorflow', 2) }),
  PyTorchJob: make.pyTorchJob({ Worker: replicas('pytorch', 2) }),
  XGBoostJob: make.xgBoostJob({ Master: replicas('xgboost', 1), Worker: replicas('xgboost', 2) }),
  JAXJob: make.jaxJob({ Worker: replicas('jax', 2) }),
  MPIJob: make.mpiJob({ Launcher: replicas('mpi', 1), Worker: replicas('mpi', 2) }),
  PaddleJob: make.paddleJob({ Worker: replicas('paddle', 2) }),
};

const covers = (rules, type, subresource = '') =>
  rules.some(
    (rule) => rule.apiGroups.includes(groupOf(type)) && rule.resources.includes(type.plural + subresource),
  );

const rulesUnder = (values) =>
  manifestsOf({ values, release: { name: 'holdfast', namespace: 'holdfast-system' } })
    .filter(({ kind }) => kind === 'ClusterRole')
    .flatMap((role) => role.rules);

it.each(JOB_KINDS)('$name is known to why, completion, the witness and the roles', async (type) => {
  for (const word of [type.kind, type.plural, `${type.plural}.${groupOf(type)}`, ...(type.shortNames ?? [])])
    expect(parseTarget(`${word}/x`).kind).toBe(type.kind);
  const offered = await namesOf('targets', '', {});
  expect(offered).toHaveLength(JOB_KINDS.length + 2);
  expect(offered.map((word) => parseTarget(`${word}x`).kind)).toContain(type.kind);
  expect(
    covers(
      witnessHooks().flatMap(({ rules }) => rules),
      type,
    ),
  ).toBe(true);
  expect(covers(READING, type)).toBe(true);
});

it('--adopt names exactly the kinds that have a format and a controller of their own', () =>
  expect(new Set([...ADOPTION_WORDS.values()].flat())).toEqual(
    new Set(JOB_FORMATS.flatMap(({ type, controller }) => (controller ? type.name : []))),
  ));

describe.each(JOB_FORMATS)(
  'the format of $type.name',
  ({ type, controller, companions = [], needsSecret }) => {
    const sample = SAMPLES[type.name];

    it('has a folder, and is known to run, check, ui, uninstall and the manual', () => {
      expect(JOB_KINDS).toContain(type);
      const folder = (type.adoptWords?.[0] ?? type.name).toLowerCase();
      expect(readdirSync(join(root, 'src/formats', folder))).toContain('format.ts');
      const [role] = specOf(sample).roles;
      expect(role.template.metadata.labels[type.nameLabels[0]]).toBe(sample.metadata.name);
      expect(SUPPORTED).toContain(type.title ?? type.kind);
      expect(BATCH_KINDS).toContain(typeOf(type));
      const workload = workloadOf(sample);
      expect(podLabels(workload, workload.templates[0]).known.get(type.nameLabels[0])).toBe(
        sample.metadata.name,
      );
      expect(LISTED_KINDS).toContain(type);
      expect(covers(UNINSTALLING, type, '/status')).toBe(true);
      for (const page of ['formats', 'adoption'])
        expect(readFileSync(join(root, `docs/${page}.md`), 'utf8')).toContain(type.title ?? type.kind);
    });

    if (!controller) return;
    it('is adopted by its word, with its permissions and its CRD, and its own controller is recognised', async () => {
      const adopt = adoptOption('').parseArg(type.adoptWords[0], undefined);
      expect(adopt).toEqual([type.name]);
      const rules = rulesUnder({
        ...(await readValues({ adopt })),
        secretNamespaces: needsSecret ? ['a'] : [],
      });
      const written = JOB_FORMATS.filter(
        (other) => (other.type === type || !other.managedByField) && covers(rules, other.type, '/finalizers'),
      );
      expect(written.map((other) => other.type)).toEqual([type]);
      for (const companion of companions) expect(covers(rules, companion)).toBe(true);
      expect(standInCrds(adopt)[0].metadata.name).toBe(`${type.plural}.${groupOf(type)}`);
      const [program] = programsIn({ labels: Object.fromEntries([controller.label]) }, make.template());
      expect(program.controls.kinds).toContain(type.name);
    });
  },
);

it('--adopt kubeflow takes, and is allowed, no more than in the first release', () => {
  expect(ADOPTION_WORDS.get('kubeflow')).toEqual(['TFJob', 'PyTorchJob']);
  const rules = rulesUnder(valuesOf([{ adopt: ['kubeflow'] }]));
  // An MPIJob can name Holdfast as its controller, so every operator may write one.
  const written = KUBEFLOW_KINDS.filter(
    (type) => type.kind !== 'MPIJob' && covers(rules, type, '/finalizers'),
  );
  expect(written.map(({ kind }) => kind)).toEqual(['TFJob', 'PyTorchJob']);
});

describe('variables', () => {
  const of = (job, role, index) => variablesOf(podOf(job, role, index).spec.containers[0]);

  it("of an XGBoostJob override the container's own, and follow its ports", () => {
    const own = {
      env: [{ name: 'RANK', value: '9' }],
      ports: [{ name: 'xgboostjob-port', containerPort: 9991 }],
    };
    const job = make.xgBoostJob({ Worker: replicas('xgboost', 2, {}, own), Master: replicas('xgboost', 1) });
    expect(of(job, 'worker', 1)).toMatchObject({
      MASTER_ADDR: 'j-master-0.j',
      MASTER_PORT: '9999',
      WORLD_SIZE: '3',
      RANK: '2',
      WORKER_PORT: '9991',
      WORKER_ADDRS: 'j-worker-0.$(HOLDFAST_RUN),j-worker-1.$(HOLDFAST_RUN)',
      PYTHONUNBUFFERED: '1',
    });
    expect(of(make.xgBoostJob({ Master: replicas('xgboost', 1) }), 'master', 0)).not.toHaveProperty(
      'WORKER_PORT',
    );
  });

  it('of a JAXJob name worker 0', () =>
    expect(of(SAMPLES.JAXJob, 'worker', 1)).toMatchObject({
      COORDINATOR_ADDRESS: 'j-worker-0.j',
      COORDINATOR_PORT: '6666',
      NUM_PROCESSES: '2',
      PROCESS_ID: '1',
    }));

  it("of a PaddleJob give the lead its own address, and the others the lead's name", () => {
    const job = make.paddleJob({ Master: replicas('paddle', 2), Worker: replicas('paddle', 1) });
    const named = {
      PADDLE_MASTER: 'j-master-0.$(HOLDFAST_RUN):36543',
      PADDLE_NNODES: '3',
      PADDLE_JOB_ID: 'j',
    };
    expect(of(job, 'master', 0)).toMatchObject({ PADDLE_MASTER: '$(POD_IP_DUMMY):36543' });
    expect(of(job, 'master', 1)).toMatchObject({ ...named, PADDLE_SERVER_NUM: '1' });
    expect(of(job, 'worker', 0)).toMatchObject({ ...named, PADDLE_TRAINER_NUM: '1' });
    expect(of(SAMPLES.PaddleJob, 'worker', 1)).not.toHaveProperty('PADDLE_TRAINER_NUM');
    const names = podOf(job, 'master', 0).spec.containers[0].env.map(({ name }) => name);
    expect(names).toEqual([...new Set(names)]);
  });
});

it.each([
  [make.xgBoostJob({ Worker: replicas('xgboost', 1) }), 'spec.xgbReplicaSpecs: needs a Master'],
  [make.xgBoostJob({ Master: replicas('xgboost', 2) }), 'Master.replicas: must be 1'],
  [
    make.xgBoostJob({ Master: replicas('xgboost', 1), Worker: replicas('xgboost', 2e9) }),
    'cannot exceed 1000',
  ],
  [make.xgBoostJob({ PS: replicas('xgboost', 1) }), 'is not a role of an XGBoostJob'],
  [make.jaxJob({ Worker: replicas('jax', 0) }), 'needs a Worker, with'],
  [make.jaxJob({ Worker: replicas('main', 1) }), 'must include a container named jax'],
  [
    { ...SAMPLES.PaddleJob, metadata: { generateName: 'a.b-' } },
    'metadata.generateName: must start with a letter',
  ],
])('refuses, with the cause: %#', (job, cause) => expect(() => load(job)).toThrow(cause));

it("warns that a PaddleJob's elasticPolicy does nothing", () =>
  expect(
    load(make.paddleJob({ Worker: replicas('paddle', 2) }, { elasticPolicy: { minReplicas: 1 } })).warnings,
  ).toEqual([expect.stringContaining('spec.elasticPolicy: is not honoured')]));
