import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { encode } from '../../src/manifest/encoding.ts';
import { readText } from '../../src/manifest/read.ts';
import {
  annotated,
  autoscaler,
  budget,
  deployment,
  fix,
  node,
  object,
  PROTECTED,
  SAFE,
} from '../checks/support.ts';
import { casePath, caseText, holdfast, job, task, template, volcano } from '../formats/support.ts';
import { schemalessCrd } from '../support/builders.ts';
import { describeCluster, startTestCluster, type TestCluster } from '../support/cluster.ts';
import { defineKind } from '../support/stage.ts';
import { describeWithCrds, installOtherCrds } from '../support/other-crds.ts';

const folder = mkdtempSync(join(tmpdir(), 'holdfast-check-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('holdfast check -f', () => {
  it('gives the place, what will happen and the fix', () => {
    const { code, stdout, stderr } = holdfast(['check', '-f', '-'], {
      input: caseText('4-scale-down.job.yaml'),
    });
    expect(stdout).toMatch(
      /^<stdin>:6: Job\/fold-\*: error \[misplaced-annotation\]\n {2}.*may still evict.*\n {2}Fix: Move it/,
    );
    expect([code, stderr]).toEqual([1, '1 error, 1 warning. --fix can mend 1.\n']);
  });

  it('prints nothing for a clean manifest, and passes one with only a note', () => {
    expect(holdfast(['check', '-f', '-'], { input: JSON.stringify(job()) })).toMatchObject({
      code: 0,
      stdout: '',
    });
    const noted = holdfast(['check', '-f', '-'], {
      input: JSON.stringify(annotated({ [SAFE]: 'on-completion' })),
    });
    expect(noted).toMatchObject({ code: 0, stdout: expect.stringContaining('note [annotation-too-new]') });
  });

  it('names the kinds that it did not inspect', () => {
    const input = JSON.stringify([job(), ...['a', 'b'].map((name) => object('v1', 'ConfigMap', name))]);
    expect(holdfast(['check', '-f', '-'], { input })).toEqual({
      code: 0,
      stdout: '',
      stderr: 'Nothing found in the kinds that the rules read.\nNot inspected: ConfigMap (2).\n',
    });
    expect(JSON.parse(holdfast(['check', '-f', '-', '-o', 'json'], { input }).stdout)).toEqual({
      findings: [],
      notInspected: [{ apiVersion: 'v1', kind: 'ConfigMap', count: 2 }],
    });
  });

  it('checks the other files when one is unreadable, and exits with 2', () => {
    const files = ['-f', casePath('5-queue.tabs.yaml'), '-f', casePath('5-queue.scaledjob.yaml')];
    const { code, stdout } = holdfast(['check', ...files, '-o', 'json']);
    expect(code).toBe(2);
    expect(JSON.parse(stdout)).toMatchObject({
      findings: [
        { rule: 'unreadable-file', severity: 'error', line: 21, message: expect.stringContaining('tab') },
        {
          rule: 'scaledjob-rollout',
          severity: 'warning',
          object: 'ScaledJob/captioner',
          line: 14,
          fix: expect.stringContaining('gradual'),
        },
      ],
    });
  });

  it('rewrites a file in its own encoding, and reports what is left', () => {
    const text = caseText('4-scale-down.job.yaml');
    const utf16 = { name: 'utf-16le', byteOrderMark: true } as const;
    writeFileSync(join(folder, 'job.yaml'), encode(text, utf16));
    const { code, stdout, stderr } = holdfast(['check', '-f', '.', '--fix'], { cwd: folder });
    expect(readFileSync(join(folder, 'job.yaml'))).toEqual(encode(fix(text), utf16));
    expect([code, stderr]).toEqual([1, 'fixed job.yaml: Job/fold-* [misplaced-annotation]\n1 warning.\n']);
    expect(stdout).toContain('job.yaml:6: Job/fold-*: warning [job-fails-on-eviction]');
    expect(holdfast(['check', '-f', '.', '--skip', 'job-fails-on-eviction'], { cwd: folder }).code).toBe(0);
  });

  it.each([
    [['--fix'], '--fix rewrites files'],
    [['--fix', '-f', '-'], '--fix rewrites files'],
    [['-f', '-', '--skip', 'old-kedda'], 'Did you mean old-keda?'],
    [['-f', '-'], 'found no Kubernetes object'],
  ])('refuses %j', (args, message) => {
    expect(holdfast(['check', ...args], { input: '' })).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});

describeCluster('holdfast check on a cluster', () => {
  let cluster: TestCluster;

  async function kubectl(args: string[], input?: object) {
    const { code, stdout, stderr } = await cluster.kubectl(args, { input: JSON.stringify(input) });
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const create = (namespace: string, ...items: object[]) =>
    kubectl(['create', '-n', namespace, '-f', '-'], { apiVersion: 'v1', kind: 'List', items });

  function findings(kubeconfig: string, ...args: string[]) {
    const { stdout } = holdfast(['check', '--kubeconfig', kubeconfig, '-o', 'json', ...args]);
    return JSON.parse(stdout).findings as {
      rule: string;
      object: string;
      severity: string;
      message: string;
    }[];
  }
  const summary = (...args: string[]) =>
    findings(cluster.kubeconfig, ...args).map(({ rule, object }) => `${rule} ${object}`);

  beforeAll(async () => {
    cluster = await startTestCluster();
    const gpuNode = node('gpu-1', { 'node.kubernetes.io/instance-type': 'g4dn.xlarge' });
    await create(
      'kube-system',
      object('v1', 'Namespace', 'ml'),
      object('v1', 'Namespace', 'web'),
      gpuNode,
      autoscaler('1.23.0'),
    );
    const misplaced = (name: string) => job({ backoffLimit: 0 }, { name, annotations: { [SAFE]: 'false' } });
    await create('ml', misplaced('fold-1'), misplaced('fold-2'));
    await create(
      'web',
      job({ template: template({}, { annotations: { [SAFE]: 'false' } }) }),
      budget('typo', { 'job-name': 'pie' }),
    );
    await kubectl(['wait', 'job/pi', '-n', 'web', '--for=jsonpath={.status.active}=1', '--timeout=120s']);
    await kubectl(['annotate', 'pods', '--all', '-n', 'web', `${SAFE}-`]);
  });
  afterAll(() => cluster?.stop());

  const clusterWide = [
    'gpu-node-unlabelled Node/gpu-1',
    'old-cluster-autoscaler Deployment/autoscaler',
    'autoscaler-behind-cluster Deployment/autoscaler',
  ];
  const inMl = ['misplaced-annotation', 'job-fails-on-eviction'].flatMap((rule) => [
    `${rule} Job/fold-1`,
    `${rule} Job/fold-2`,
  ]);
  const inWeb = ['pod-lacks-annotation Job/pi', 'pdb-selects-nothing PodDisruptionBudget/typo'];

  it("finds case 4's traps in one namespace, the nodes and the autoscaler", () => {
    expect(summary('-n', 'ml')).toEqual([...inMl, ...clusterWide]);
  });

  it('covers every namespace with -A, and prints like findings once', () => {
    expect(summary('-A').sort()).toEqual([...inMl, ...inWeb, ...clusterWide].sort());
    const { code, stdout } = holdfast(['check', '--kubeconfig', cluster.kubeconfig, '-A']);
    expect(code).toBe(1);
    expect(stdout).toContain('Job/fold-1 in ml, Job/fold-2 in ml: error [misplaced-annotation]');
  });

  it('finds a small /dev/shm, a plain sidecar and Replace', async () => {
    const containers = [
      { name: 'main', image: 'pytorch/pytorch', resources: { limits: { 'nvidia.com/gpu': 4 } } },
      { name: 'istio-proxy', image: 'istio/proxyv2' },
    ];
    const jobTemplate = { spec: job({ template: template({ containers }) }).spec };
    // Hourly, but in a month that is half a year away, so that it starts no Job during the test.
    const month = ((new Date().getUTCMonth() + 6) % 12) + 1;
    const spec = { schedule: `0 * 1 ${month} *`, concurrencyPolicy: 'Replace', jobTemplate };
    await create('traps', object('v1', 'Namespace', 'traps'), object('batch/v1', 'CronJob', 'c', { spec }));
    const rules = ['cronjob-replaces-running', 'sidecar-holds-job', 'small-shared-memory'];
    expect(summary('-n', 'traps')).toEqual([...rules.map((rule) => `${rule} CronJob/c`), ...clusterWide]);
  });

  it('says which rules lack permission, and runs the rest', async () => {
    await kubectl(['create', 'role', 'look', '-n', 'ml', '--verb=list', '--resource=jobs,pods']);
    await kubectl(['create', 'rolebinding', 'look', '-n', 'ml', '--role=look', '--user=ana']);
    const ana = await cluster.kubeconfigOf({ username: 'ana' });
    await expect
      .poll(
        async () => (await cluster.kubectl(['auth', 'can-i', 'list', 'jobs', '-n', 'ml', '--as=ana'])).code,
      )
      .toBe(0);
    const found = findings(ana, '-n', 'ml');
    expect(
      found.filter(({ severity }) => severity !== 'note').map(({ rule, object }) => `${rule} ${object}`),
    ).toEqual(inMl);
    expect(found.find(({ rule }) => rule === 'gpu-node-unlabelled')).toMatchObject({
      severity: 'note',
      message: 'Not fully checked: could not list Node (no permission).',
    });
    const { stdout, stderr } = holdfast(['check', '--kubeconfig', ana, '-n', 'ml']);
    expect(stdout).not.toContain('Not fully checked');
    expect(stderr).toMatch(/^Not fully checked: \d+ rules could not list/m);
  });

  it('does not pass a cluster that it cannot see, or a namespace that is not there', async () => {
    expect(
      holdfast(['check', '--kubeconfig', await cluster.kubeconfigOf({ username: 'nobody' })]),
    ).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no permission'),
    });
    expect(holdfast(['check', '--kubeconfig', cluster.kubeconfig, '-n', 'lm'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no namespace "lm"'),
    });
  });

  describeWithCrds("with other projects' kinds", () => {
    it('finds the traps of the other cases, and of a NodePool', async () => {
      await installOtherCrds(
        cluster,
        ['TFJob', 'VolcanoJob'],
        [
          schemalessCrd('keda.sh/v1alpha1', 'ScaledJob'),
          schemalessCrd('karpenter.sh/v1', 'NodePool', 'Cluster'),
        ],
      );
      const cases = ['1-lost-worker.tfjob.yaml', '2-rerun.volcano.yaml', '5-queue.scaledjob.yaml']
        .flatMap((name) => readText(caseText(name)).objects.map(({ manifest }) => manifest))
        .filter(({ kind }) => kind.endsWith('Job'));
      const nodeClassRef = { group: 'example.com', kind: 'Class', name: 'c' };
      const spec = { template: { spec: { nodeClassRef, requirements: [], terminationGracePeriod: '1h' } } };
      await create(
        'media',
        object('v1', 'Namespace', 'media'),
        object('karpenter.sh/v1', 'NodePool', 'gpu', { spec }),
        ...cases,
      );
      expect(summary('-n', 'media').filter((finding) => !clusterWide.includes(finding))).toEqual([
        'annotation-for-other-autoscaler ScaledJob/captioner',
        'kubeflow-fails-on-deletion TFJob/ranker',
        'volcano-reruns-finished Job/tiles',
        'scaledjob-rollout ScaledJob/captioner',
        'nodepool-grace-period NodePool/gpu',
      ]);
    });

    it("reads Argo's templates, which no pod shows yet", async () => {
      await defineKind(cluster, 'argoproj.io/v1alpha1', 'WorkflowTemplate');
      const spec = { templates: [{ name: 'load', container: {}, retryStrategy: { limit: 3 } }] };
      await create(
        'steps',
        object('v1', 'Namespace', 'steps'),
        object('argoproj.io/v1alpha1', 'WorkflowTemplate', 'etl', { spec }),
      );
      expect(summary('-n', 'steps')).toContain('fails-on-lost-pod WorkflowTemplate/etl');
    });

    it('finds what is left of a hand-over, ScaledJobs that lean on Holdfast, and kinds that it cannot read', async () => {
      const scaledJob = (name: string, metadata: object, rollout?: object) =>
        object(
          'keda.sh/v1alpha1',
          'ScaledJob',
          name,
          {
            spec: {
              rollout,
              jobTargetRef: { template: template() },
              triggers: [{ type: 'cron', metadata: {} }],
            },
          },
          metadata,
        );
      const ownerReferences = [
        { apiVersion: 'example.com/v1', kind: 'Farm', name: 'ray', uid: 'u', controller: true },
      ];
      await create(
        'left',
        object('v1', 'Namespace', 'left'),
        object('v1', 'ServiceAccount', 'ray'),
        object(
          'v1',
          'Pod',
          'head',
          { spec: template({ serviceAccountName: 'ray' }).spec },
          { ownerReferences },
        ),
        deployment('vc', 'volcanosh/vc-controller-manager:v1.15.1', ['--controllers=*,-job-controller']),
        volcano({ tasks: [task('work', 1)] }),
        scaledJob('missed', PROTECTED),
        scaledJob('made', { annotations: { 'holdfast.dev/gradual-since': 'then' } }, { strategy: 'gradual' }),
      );
      expect(summary('-n', 'left')).toEqual(
        expect.arrayContaining([
          'kind-not-inspected Farm/ray',
          'scaledjob-rollout ScaledJob/missed',
          'scaledjob-leans-on-webhook ScaledJob/made',
          'job-without-controller Job/tiles',
        ]),
      );
    });
  });
});
