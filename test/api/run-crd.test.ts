import { afterAll, beforeAll, expect, it } from 'vitest';
import { parseRunSpec } from '../../src/api/run.ts';
import { runSchema } from '../../src/api/run-crd.ts';
import { SPEC_RULES } from '../../src/api/run-rules.ts';
import { RUNS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { role, template, withSidecar } from '../support/builders.ts';
import { describeCluster, startTestCluster } from '../support/cluster.ts';
import { eventually } from '../support/stage.ts';

const BROKEN_RULES = [
  [
    {
      roles: [
        role({ replicas: 600_000, parallelism: 1 }),
        role({ name: 'b', replicas: 600_000, parallelism: 1 }),
      ],
    },
    '1,000,000 indexes',
  ],
  [{ roles: [role({ replicas: 10_001 })] }, '10,000 pods at once'],
  [{ roles: [role({ purpose: 'Serve' })] }, 'Work or Decide'],
  [{ roles: [role({ inputs: { values: ['a', 'b'] } })] }, 'as many inputs'],
  [{ roles: [role({ inputs: { configMaps: [{ name: 'a', count: 2 }] } })] }, 'as many inputs'],
  [{ roles: [role({ inputs: { values: ['a'], configMaps: [] } })] }, 'either values or configMaps'],
  [
    { retries: { rules: [{ action: 'Retry', causes: ['Error'], restart: 'Run' }] } },
    'restart needs restartScope',
  ],
  [{ restartScope: 'Group', retries: { rules: [{ action: 'FailRun', pendingSeconds: 5 }] } }, 'acts at once'],
  [{ restartScope: 'ByRule', roles: [role({ replicas: 10_001, parallelism: 1 })] }, '10,000 indexes'],
  [{ restartScope: 'Group', cancelIndexes: [{ role: 'worker', indexes: '0' }] }, 'cancelIndexes cannot'],
  [{ roles: [role({ replicas: 20_001, indexesPerPod: 2 })] }, '10,000 pods at once'],
  [{ restartScope: 'Group', roles: [role({ indexesPerPod: 2 })] }, 'cannot be a group'],
  [{ roles: [role({ indexesPerPod: 2, purpose: 'Serve' }), role({ name: 'b' })] }, 'indexes that finish'],
  [{ roles: [role({ indexesPerPod: 2, template: withSidecar() })] }, 'needs a mainContainer'],
  [{ framework: { name: 'JAX' }, service: 'None' }, 'need DNS names'],
  [{ framework: { name: 'JAX', roles: [{ name: 'nobody' }] } }, 'framework.roles must name'],
  [{ roles: [role({ replicas: 2, parallelism: 1 })], restartScope: 'Group' }, 'all members run together'],
  [{ roles: [role({ minSucceeded: 2 })] }, "a role's minSucceeded"],
  [{ completion: { minSucceeded: 2 } }, 'completion.minSucceeded cannot'],
  [{ roles: [role({ mainContainer: 'other' })] }, 'mainContainer must name'],
  [{ roles: [role({ after: [{ role: 'other' }] })] }, 'after must name'],
  [
    { retries: { rules: [{ action: 'FailRun', exitCodes: { in: [1], notIn: [2] } }] } },
    'exactly one of in and notIn',
  ],
  [{ retries: { rules: [{ action: 'FailRun' }] } }, 'a rule needs causes or exitCodes'],
  [
    { retries: { rules: [{ action: 'FailRun', causes: ['Error'], roles: ['other'] }] } },
    'a rule must name roles',
  ],
  [{ completion: { succeedWhen: [{ role: 'other' }] } }, 'succeedWhen must name roles'],
];

it('every field has a description', () => {
  const missing = (schema, path) =>
    Object.entries(schema.properties ?? schema.items?.properties ?? {}).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name}`]),
      ...missing(field, `${path}.${name}`),
    ]);
  const { spec, status } = runSchema().properties;
  expect([...missing(spec, 'spec'), ...missing(status, 'status')]).toEqual([]);
});

describeCluster('the Run CRD', () => {
  let cluster;
  let count = 0;
  beforeAll(async () => {
    cluster = await startTestCluster();
    await installCrds(cluster.api);
  });
  afterAll(() => cluster?.stop());
  const create = (spec, name = `r${count++}`) =>
    cluster.api.create(
      RUNS,
      {
        apiVersion: 'holdfast.dev/v1',
        kind: 'Run',
        metadata: { name, namespace: 'default' },
        spec: { roles: [role()], ...spec },
      },
      { strict: true },
    );

  it('fills in the same defaults as the schema does, and keeps unknown template fields', async () => {
    const roles = [
      role({ template: template({ fieldOfTheFuture: { a: [1] } }) }),
      role({ name: 'b', after: [{ role: 'worker' }] }),
    ];
    expect((await create({ roles })).spec).toEqual(parseRunSpec({ roles }).spec);
  });

  it.each(BROKEN_RULES)('refuses what the schema refuses, in the same words: %#', async (spec, text) => {
    const [{ message }] = parseRunSpec({ roles: [role()], ...spec }).problems;
    expect(message).toContain(text);
    await expect(create(spec)).rejects.toThrow(message);
  });

  it('has each of its rules tried above', () => {
    const untried = SPEC_RULES.filter(
      ({ cel, message }) => cel && !BROKEN_RULES.some(([, text]) => message.includes(text)),
    );
    expect(untried).toEqual([]);
  });

  it.each([
    [{ roles: [role(), role()] }, 'Duplicate'],
    [{ roles: Array.from({ length: 33 }, (_, i) => role({ name: `r${i}` })) }, '32'],
    [{ roles: [role({ template: template({ restartPolicy: 'Always' }) })] }, 'OnFailure'],
    [{ roles: [role({ template: { spec: {} } })] }, 'containers'],
    [{ retries: { failure: 1 } }, 'spec.retries.failure'],
  ])('refuses a malformed spec: %#', async (spec, text) => {
    expect(parseRunSpec({ roles: [role()], ...spec }).ok).toBe(false);
    await expect(create(spec)).rejects.toThrow(text);
  });

  it('refuses a name of more than 63 characters', async () => {
    await expect(create({}, 'r'.repeat(64))).rejects.toThrow('63');
  });

  it.each([
    ['/suspend', true, undefined],
    ['/cancelIndexes', [{ role: 'worker', indexes: '0' }], undefined],
    ['/retries/failures', 9, undefined],
    ['/protection', 'None', undefined],
    ['/deadlines/runSeconds', 5, undefined],
    ['/ttlSecondsAfterFinished', 5, undefined],
    ['/roles/0/parallelism', 1, undefined],
    ['/roles/1/replicas', 5, undefined],
    ['/roles/0/replicas', 5, 'unless the role is elastic'],
    ['/roles/0/elastic', true, 'elastic cannot be changed'],
    ['/roles/0/inputs', { values: ['a'] }, 'inputs cannot be changed'],
    ['/roles/0/indexes', '0', 'indexes cannot be changed'],
    ['/roles/0/template/spec/containers/0/image', 'other', 'template cannot be changed'],
    ['/roles/0/template/spec/nodeSelector', { a: 'b' }, 'template cannot be changed'],
    ['/roles/-', role({ name: 'c' }), 'roles cannot be added'],
    ['/restartScope', 'Group', 'restartScope cannot be changed'],
    ['/completion/minSucceeded', 1, 'completion cannot be changed'],
  ])('an edit of %s', async (path, value, refusal) => {
    const { metadata } = await create({ roles: [role(), role({ name: 'b', elastic: true })] });
    const edit = cluster.api.patch(RUNS, metadata, [{ op: 'add', path: `/spec${path}`, value }], {
      type: 'json',
    });
    if (refusal) await expect(edit).rejects.toThrow(refusal);
    else expect((await edit).metadata.generation).toBe(2);
  });

  it('serves kubectl get and kubectl explain', async () => {
    await create({});
    expect((await cluster.kubectl(['get', 'runs'])).stdout).toMatch(
      /^NAME +PHASE +SUCCEEDED +TOTAL +ACTIVE +FAILURES +DISRUPTIONS +REASON +AGE/,
    );
    await eventually(
      () => cluster.kubectl(['explain', 'run.spec.retries.failures']),
      ({ stdout }) => expect(stdout).toContain('How many times to retry an index'),
    );
  });
});
