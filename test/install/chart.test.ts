/** The chart, under real Helm, against `holdfast install --dry-run`. */
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { readValues } from '../../src/cli/install/settings.ts';
import { chartFiles } from '../../src/install/chart.ts';
import { manifestsOf } from '../../src/install/installation.ts';
import { DEFAULT_VALUES, valuesOf } from '../../src/install/values.ts';
import { holdfast } from '../support/command.ts';
import { CHART, describeHelm, helm } from './helm.ts';

const byName = (objects) =>
  Object.fromEntries(
    objects.map((one) => [`${one.kind}/${one.metadata.namespace ?? ''}/${one.metadata.name}`, one]),
  );

async function rendered(values, ...flags: string[]) {
  const { stdout } = await helm(['template', 'holdfast', CHART, '-n', 'ops', '--no-hooks', ...flags], {
    values,
  });
  return byName(parseAllDocuments(stdout, { version: '1.1' }).flatMap((document) => document.toJS() ?? []));
}

const described = (values) =>
  byName(manifestsOf({ values: valuesOf([values]), release: { name: 'holdfast', namespace: 'ops' } }));

const AWKWARD = 'yes: "no" {{ .Values }} %v $x \\ <é> #\n- 1e3';
const EVERYTHING = {
  image: { repository: 'example.com:5000/a/b', tag: '1.10', pullPolicy: 'Always' },
  imagePullSecrets: [{ name: 'pull' }],
  observeOnly: false,
  namespaces: ['a', 'no', '123'],
  secretNamespaces: ['a', 'no'],
  allowQueues: ['a=redis.a:6379', 'https://sqs.example.com/1/'],
  adopt: ['kubeflow', 'volcano'],
  adoptNamespaces: ['a'],
  autoscalers: ['*:scaler-*'],
  readLogs: false,
  reportLabels: ['team'],
  labelGpuNodes: true,
  logFallback: false,
  logLevel: 'debug',
  extraArgs: ['--max-protection=2d', AWKWARD],
  extraRules: [{ apiGroups: ['example.com'], resources: ['flows'], verbs: ['get', 'list', 'watch'] }],
  kueue: { requireQueue: true, serviceAccount: 'manager', namespace: 'no' },
  webhooks: { port: 10250 },
  httpPort: 18080,
  hostNetwork: true,
  podMonitor: { enabled: true, labels: { release: 'prometheus', 'app.kubernetes.io/name': 'other' } },
  serviceAccount: { annotations: { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::1:role/x', on: AWKWARD } },
  replicas: 3,
  protectOperator: false,
  resources: { requests: { cpu: null }, limits: { cpu: 2, memory: 4_000_000_000 } },
  env: [{ name: 'HTTPS_PROXY', value: AWKWARD }],
  nodeSelector: { pool: 'system' },
  tolerations: [{ key: 'a', operator: 'Exists', tolerationSeconds: 1_000_000 }],
  affinity: { nodeAffinity: {} },
  priorityClassName: 'high',
  podLabels: { team: 'true', 'app.kubernetes.io/component': 'other' },
  podAnnotations: { note: AWKWARD },
  installCrds: false,
  forceUninstall: true,
  global: { any: 1 },
};

const quick = (values) => ({ installCrds: false, ...values });
const SETTINGS = {
  'every setting': EVERYTHING,
  'observe-only': quick({ observeOnly: true, namespaces: ['a'] }),
  'no webhooks': quick({
    webhooks: { enabled: false },
    replicas: 0,
    nodeSelector: { 'kubernetes.io/os': null },
  }),
  'one adopted kind': quick({ adopt: ['tfjob'] }),
  'adoption where it acts': quick({ adopt: ['pytorchjob'], namespaces: ['a', 'b'] }),
};

it('the chart is current: node scripts/chart.js writes it', () => {
  const files = readdirSync(CHART, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  expect(new Map(files.map((file) => [relative(CHART, file), readFileSync(file, 'utf8')]))).toEqual(
    chartFiles(),
  );
});

it.each([[false], [true]])('install passes logFallback: %s on to the operator', async (logFallback) => {
  const objects = JSON.stringify(described(await readValues({ logFallback })));
  expect(objects.includes('"--no-log-fallback"')).toBe(!logFallback);
});

describeHelm('the chart', () => {
  it('passes helm lint', async () => {
    expect((await helm(['lint', '--strict', CHART])).stdout).toContain('0 chart(s) failed');
  });

  it.concurrent('gives what install --dry-run prints, with the same --set', async () => {
    const flags = [
      'adopt={volcano,tfjob}',
      'webhooks.port=10250',
      'hostNetwork=true',
      'podLabels.a\\.b/c=007',
    ];
    const set = flags.flatMap((flag) => ['--set', flag]);
    const [ours, helms] = await Promise.all([
      holdfast(['install', '--dry-run', '-n', 'ops', ...set]),
      rendered({}, ...set),
    ]);
    const { 'Namespace//ops': namespace, ...rest } = byName(parse(ours.stdout, { version: '1.1' }).items);
    expect(namespace).toBeDefined();
    expect(rest).toEqual(helms);
  });

  it.concurrent.each(Object.entries(SETTINGS))('gives the same objects with %s', async (_, values) => {
    expect(described(values)).toEqual(await rendered(values));
  });

  it.concurrent.each([
    [{ replica: 3 }, 'replica'],
    [{ webhooks: { port: 443 } }, 'port'],
    [{ adopt: ['jobset'] }, 'adopt'],
    [{ secretNamespaces: ['a', 'a'] }, 'secretNamespaces'],
    [{ reportLabels: ['a', 'b', 'c', 'd', 'e', 'f'] }, 'reportLabels'],
    [{ namespaces: ['a,b'] }, 'namespaces'],
    [{ observeOnly: true, adopt: ['volcano'] }, 'observeOnly cannot be set with adopt'],
    [{ httpPort: 9443 }, 'webhooks.port and httpPort must differ'],
  ])('refuses %j, as install does', async (values, cause) => {
    expect(() => described(values)).toThrow(cause);
    await expect(rendered(values)).rejects.toMatchObject({ stderr: expect.stringContaining(cause) });
  });
});

describe('the objects', () => {
  it('are compared under every setting', () => {
    expect(Object.keys(EVERYTHING)).toEqual(Object.keys(DEFAULT_VALUES));
  });

  it('carry the labels that uninstall looks for, whatever labels are added', () => {
    const objects = described({ ...EVERYTHING, installCrds: true });
    const labels = { 'app.kubernetes.io/name': 'holdfast', 'app.kubernetes.io/instance': 'holdfast' };
    for (const { metadata } of Object.values(objects)) expect(metadata.labels).toMatchObject(labels);
    const { spec } = objects['Deployment/ops/holdfast'];
    expect(spec.template.metadata.labels).toEqual({ ...spec.selector.matchLabels, team: 'true' });
  });

  it("keep autoscalers off the operator's two replicas, and let a drain take one at a time", () => {
    const objects = described({});
    expect(objects['Deployment/ops/holdfast'].spec).toMatchObject({
      replicas: 2,
      template: {
        metadata: {
          annotations: {
            'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
            'karpenter.sh/do-not-disrupt': 'true',
          },
        },
      },
    });
    expect(objects['PodDisruptionBudget/ops/holdfast'].spec.maxUnavailable).toBe(1);
  });
});

describe('the flags of install', () => {
  it.each([
    ['example.com:5000/a', `example.com:5000/a:${DEFAULT_VALUES.image.tag}`],
    ['example.com:5000/a:1', 'example.com:5000/a:1'],
    ['example.com/a:1@sha256:ab', 'example.com/a:1@sha256:ab'],
    ['example.com/a@sha256:ab', 'example.com/a@sha256:ab'],
  ])('take the image %s', async (image, expected) => {
    const { spec } = described(await readValues({ image }))['Deployment/ops/holdfast'];
    expect(spec.template.spec.containers[0].image).toBe(expected);
  });

  it.each([
    [{ set: ['replicas'] }, 'it must be KEY=VALUE'],
    [{ set: ['adopt[0]=volcano'] }, 'write a list as {a,b}'],
    [{ set: ['image.tag=1'] }, 'image.tag must be a string'],
    [{ set: ['allowQueues={*.example.com}'] }, 'allowQueues[0]'],
    [{ values: ['/nonexistent.yaml'] }, 'cannot read the values in /nonexistent.yaml'],
    [{ image: '' }, 'image.repository must be'],
  ])('refuse %j', async (options, cause) => {
    await expect(readValues(options)).rejects.toThrow(cause);
  });
});
