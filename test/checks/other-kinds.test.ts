/** Ray, Argo, Spark and the other kinds that Holdfast checks, protects and explains, but does not run. */
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ownerActingOnFailure } from '../../src/api/job-kinds.ts';
import { runRules } from '../../src/checks/check.ts';
import { Inventory } from '../../src/checks/inventory.ts';
import { toYaml } from '../../src/cli/common/output.ts';
import { readText } from '../../src/manifest/read.ts';
import { withOneFieldDamaged } from '../formats/damage.ts';
import { job, load, template } from '../formats/support.ts';
import { budget, check, fix, KEEP, object, PROTECTED, SAFE } from './support.ts';

const keep = { annotations: { [KEEP]: 'true' } };
const anyTaint = { tolerations: [{ operator: 'Exists' }] };
const pod = (spec = {}, metadata?) => template({ restartPolicy: undefined, ...spec }, metadata);

const cluster = (worker = pod()) => ({
  headGroupSpec: { rayStartParams: { 'redis-password': '$PASSWORD' }, template: pod() },
  workerGroupSpecs: [{ groupName: 'w', template: worker }],
});
const rayJob = (spec = {}, metadata = {}) =>
  object(
    'ray.io/v1',
    'RayJob',
    'r',
    { spec: { backoffLimit: 2, rayClusterSpec: cluster(), ...spec } },
    metadata,
  );

const step = (name, rest = {}) => ({ name, container: { image: '{{inputs.parameters.image}}' }, ...rest });
const steps = (rest = {}) => ({
  retryStrategy: { retryPolicy: 'Always', limit: '3' },
  templates: [{ name: 'all', dag: { tasks: [] } }, step('a'), step('b', { activeDeadlineSeconds: '60' })],
  ...rest,
});
const argo = (kind, spec, metadata = {}) => object('argoproj.io/v1alpha1', kind, 'w', { spec }, metadata);

const application = (rest = {}) => ({
  restartPolicy: { type: 'OnFailure', onFailureRetries: 3 },
  driver: { cores: 1 },
  executor: { instances: 2 },
  ...rest,
});
const spark = (kind, spec, metadata = {}) =>
  object('sparkoperator.k8s.io/v1beta2', kind, 's', { spec }, metadata);

const wrapper = (inner) =>
  object('workload.codeflare.dev/v1beta2', 'AppWrapper', 'a', {
    spec: { components: [{ template: inner }] },
  });
const leaderWorkerSet = (metadata) =>
  object(
    'leaderworkerset.x-k8s.io/v1',
    'LeaderWorkerSet',
    'l',
    { spec: { leaderWorkerTemplate: { workerTemplate: pod() } } },
    metadata,
  );

const found = (...objects) =>
  check(objects).map(({ rule, severity, field }) => `${severity} ${rule} ${field}`);

describe('check', () => {
  it.each([
    ['a RayJob that retries', [rayJob()]],
    ['a Workflow with its own placeholders and quoted numbers', [argo('Workflow', steps())]],
    ['a SparkApplication that retries', [spark('SparkApplication', application())]],
    ['an annotation that podMetadata also has', [argo('Workflow', steps({ podMetadata: keep }), keep)]],
    ['an annotation on a protected RayJob', [rayJob({}, { ...keep, ...PROTECTED })]],
    [
      'a retryStrategy with an expression',
      [argo('Workflow', steps({ retryStrategy: { expression: 'true' } }))],
    ],
    [
      "a budget on Spark's own labels",
      [spark('SparkApplication', application()), budget('b', { 'spark-role': 'driver' })],
    ],
    [
      "a Ray worker's log shipper",
      [
        rayJob({
          rayClusterSpec: cluster(
            pod({
              containers: [
                { name: 'ray', image: 'ray' },
                { name: 'logs', image: 'fluent/fluent-bit' },
              ],
            }),
          ),
        }),
      ],
    ],
  ])('passes %s', (_, objects) => expect(found(...objects)).toEqual([]));

  it.each([
    [rayJob({ backoffLimit: undefined }), 'warning fails-on-lost-pod spec.backoffLimit'],
    [rayJob({ backoffLimit: 0 }, PROTECTED), 'note fails-on-lost-pod spec.backoffLimit'],
    [
      rayJob({ rayClusterSpec: cluster(pod(anyTaint)) }),
      'warning tolerates-everything spec.rayClusterSpec.workerGroupSpecs[0].template.spec.tolerations[0]',
    ],
    [
      object('ray.io/v1', 'RayCluster', 'c', { spec: cluster(pod({}, { labels: { [SAFE]: 'false' } })) }),
      'error annotation-as-label spec.workerGroupSpecs[0].template.metadata.labels',
    ],
    [argo('Workflow', steps({ retryStrategy: undefined })), 'note fails-on-lost-pod spec.retryStrategy'],
    [
      argo('WorkflowTemplate', steps({ retryStrategy: { limit: 3 } })),
      'warning fails-on-lost-pod spec.retryStrategy',
    ],
    [argo('Workflow', steps(anyTaint)), 'warning tolerates-everything spec.tolerations[0]'],
    [
      argo('Workflow', steps({ podMetadata: { annotations: { [SAFE]: false } } })),
      'error unquoted-annotation spec.podMetadata',
    ],
    [
      argo('CronWorkflow', { workflowMetadata: keep, workflowSpec: steps() }),
      'error misplaced-annotation spec.workflowMetadata',
    ],
    [
      argo('CronWorkflow', { schedules: ['0 * * * *'], concurrencyPolicy: 'Replace', workflowSpec: steps() }),
      'warning cronjob-replaces-running',
    ],
    [argo('WorkflowTemplate', steps(), PROTECTED), 'warning protect-label-ignored metadata.labels'],
    [
      argo(
        'Workflow',
        steps({
          templates: [
            step('a', { container: { image: 'pytorch', resources: { limits: { 'nvidia.com/gpu': 4 } } } }),
          ],
        }),
      ),
      'warning small-shared-memory spec.templates[0].container',
    ],
    [
      spark('SparkApplication', application({ restartPolicy: { type: 'OnFailure' } })),
      'warning fails-on-lost-pod spec.restartPolicy',
    ],
    [
      spark(
        'SparkApplication',
        application({ driver: { annotations: { 'karpenter.sh/do-not-distrupt': 'true' } } }),
      ),
      'error misspelt-annotation spec.driver.annotations',
    ],
    [
      spark('ScheduledSparkApplication', {
        schedule: '@every 3m',
        concurrencyPolicy: 'Replace',
        template: application(),
      }),
      'warning cronjob-replaces-running',
    ],
    [wrapper(job({}, keep)), 'error misplaced-annotation spec.components[0].template.metadata'],
    [leaderWorkerSet(keep), 'error misplaced-annotation metadata.annotations'],
  ])('finds one trap, row %#', (manifest, expected) =>
    expect(found(manifest)).toEqual([expect.stringContaining(expected)]),
  );

  it('finds a Spark driver on spot nodes that is never retried', () => {
    const driver = { nodeSelector: { 'karpenter.sh/capacity-type': 'spot' } };
    expect(found(spark('SparkApplication', application({ restartPolicy: undefined, driver })))).toContain(
      'warning spot-without-retries spec.restartPolicy',
    );
  });

  it.each([
    [
      rayJob({}, keep),
      {
        rayClusterSpec: {
          headGroupSpec: { template: { metadata: keep } },
          workerGroupSpecs: [{ template: { metadata: keep } }],
        },
      },
    ],
    [argo('Workflow', steps(), keep), { podMetadata: keep }],
    [spark('SparkApplication', application(), keep), { driver: keep, executor: keep }],
  ])('--fix moves an annotation to where the pods get it, row %#', (manifest, spec) => {
    const fixed = fix(toYaml([manifest]));
    expect(readText(fixed).objects[0].manifest.spec).toMatchObject(spec);
    expect(check(fixed)).toEqual([]);
  });

  it('in a cluster, leaves out what has ended, and checks the Jobs that a Workflow made', () => {
    const ownerReferences = [
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', name: 'w', uid: 'w', controller: true },
    ];
    const objects = [
      { ...rayJob({ backoffLimit: 0 }), status: { jobDeploymentStatus: 'Complete' } },
      argo('Workflow', steps(), { uid: 'w' }),
      job({ backoffLimit: 0 }, { ownerReferences }),
    ];
    const inventory = new Inventory({ objects, cluster: { unread: new Map(), elsewhere: [] } });
    expect(runRules(inventory).map(({ rule }) => rule)).toEqual(['job-fails-on-eviction']);
  });
});

describe('run', () => {
  it.each([
    [rayJob(), /does not run a RayJob.*check -f.*protect=true on it .*why rayjob\/r /],
    [spark('ScheduledSparkApplication', {}), /why scheduledsparkapplication\/s /],
    [argo('WorkflowTemplate', {}), /no job to run.*check -f.*protect=true on its pods .*why pod\/NAME/],
    [object('example.com/v1', 'RenderJob', 'x'), /check finds the traps of its running pods.*on its pods/],
  ])('says what does work, row %#', (manifest, advice) => expect(() => load(manifest)).toThrow(advice));

  const cronJob = (jobTemplate, metadata = {}) =>
    object(
      'batch/v1',
      'CronJob',
      'nightly',
      { spec: { schedule: '@daily', suspend: true, jobTemplate } },
      metadata,
    );

  it("takes a CronJob's template, with the settings of both, even while it is suspended", () => {
    const annotations = { 'holdfast.dev/max-disruptions': '7', note: 'mine' };
    const { runs, warnings } = load(
      cronJob({ metadata: { labels: { team: 'a' } }, spec: job({ completions: 3 }).spec }, { annotations }),
    );
    const { metadata, spec } = runs[0].manifest;
    expect(metadata).toEqual({
      name: 'nightly',
      labels: { team: 'a' },
      annotations: { 'holdfast.dev/max-disruptions': '7' },
    });
    expect(spec).toMatchObject({ roles: [{ replicas: 3 }], retries: { disruptions: 7 } });
    expect(spec.suspend).toBeUndefined();
    expect(warnings).toEqual([
      expect.stringMatching(/spec.schedule: is not honoured: its job runs once, now/),
    ]);
    expect(runs[0].locate(['spec', 'roles', 0, 'template', 'spec'])).toContain(
      'spec.jobTemplate.spec.template.spec',
    );
  });

  it("places a fault on the CronJob's own line", () =>
    expect(() => load(cronJob({ spec: job({ backofflimit: 1 }).spec }))).toThrow(
      /^f.yaml:\d\d: spec.jobTemplate.spec.backofflimit: .*backoffLimit\?$/,
    ));
});

it('a Job that a Workflow made can still ask for Holdfast by its own label', () => {
  const ownerReferences = [
    { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', name: 'w', uid: 'w', controller: true },
  ];
  expect(ownerActingOnFailure({ metadata: { ownerReferences } })).toBeDefined();
  expect(
    ownerActingOnFailure({ metadata: { ownerReferences, labels: { 'holdfast.dev/manage': 'true' } } }),
  ).toBeUndefined();
});

it('check goes on whatever a field holds', () => {
  const objects = [
    rayJob({ submitterPodTemplate: pod(anyTaint) }, keep),
    argo('CronWorkflow', {
      schedules: ['@daily'],
      concurrencyPolicy: 'Replace',
      workflowSpec: steps({ podMetadata: keep }),
    }),
    spark('SparkApplication', application({ driver: { template: pod(), ...anyTaint } }), keep),
    wrapper(job({}, keep)),
  ];
  const property = fc.property(withOneFieldDamaged(objects), (manifest) => void fix(toYaml([manifest])));
  fc.assert(property, { seed: 5, numRuns: 100 });
});
