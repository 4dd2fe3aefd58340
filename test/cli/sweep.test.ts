/** Sweeps with no cluster: lists, flags, what `--dry-run` prints, and the words of progress. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { inputsIn, isBlank } from '../../src/api/inputs.ts';
import { toYaml } from '../../src/cli/common/output.ts';
import { parseInputs, storeInputs } from '../../src/cli/run/input-list.ts';
import { submissionFor } from '../../src/cli/run/submission.ts';
import { nameAfter } from '../../src/cli/run/sweep.ts';
import { longestRunning, timeLeft } from '../../src/cli/status/sweep.ts';
import { encode } from '../../src/manifest/encoding.ts';
import { readManifests } from '../../src/manifest/read.ts';
import { role, template } from '../support/builders.ts';
import { holdfast } from '../support/command.ts';
import { parseOnly } from '../support/invocations.ts';

const folder = mkdtempSync(join(tmpdir(), 'holdfast-sweep-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
function file(content: string | object): string {
  const path = join(folder, `file-${files++}`);
  writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
  return path;
}

const lines = (count: number) => Array.from({ length: count }, (_, i) => `input ${i}`);

describe('a list', () => {
  it.each([
    ['utf-8', false],
    ['utf-8', true],
    ['utf-16le', true],
    ['utf-16be', true],
  ])('in %s (mark: %s) keeps its lines exactly, but for their ends and blank ones', (name, byteOrderMark) => {
    const bytes = encode(' a b \r\n\r\n \t\n# 日本 $(x)\n\ufeffa\n\ufffd\na', { name, byteOrderMark });
    expect(parseInputs(bytes, 'list')).toEqual([' a b ', '# 日本 $(x)', 'a', '\ufffd', 'a']);
  });

  it.each([
    [Buffer.from('a\n\ncaf\xe9\n', 'latin1'), 'list:3: this line is not valid UTF-8'],
    [Buffer.from([...Buffer.from('\ufffd\nb\n'), 0xef, 0x0a]), 'list:3: this line is not valid UTF-8'],
    [Buffer.from('a\r\nb\0c\0'), 'list:2: this line holds a NUL byte'],
    [Buffer.from('ab', 'utf16le'), 'list:1: this line holds a NUL byte'],
    [Buffer.from(`a\n${'é'.repeat(8193)}`), 'list:2: this line is 16,386 bytes long'],
    [Buffer.from('\n \r\n'), 'list: holds no inputs'],
    [
      Buffer.from('a\n'.repeat(1_000_001)),
      'holds 1,000,001 inputs, and the limit for one sweep is 1,000,000',
    ],
    [Buffer.from(`${'a'.repeat(16_000)}\n`.repeat(2100)), 'list: is larger than 32 MiB'],
  ])('is refused: %#', (bytes, message) => {
    expect(() => parseInputs(bytes, 'list')).toThrow(message);
  });

  const readBack = ({ inputs, configMaps }) =>
    inputs.values ?? inputs.configMaps.flatMap((part, i) => inputsIn(configMaps[i].data.inputs, part));

  it('of 100,000 URLs leaves the Run small, in parts that kubectl apply can take', () => {
    const urls = Array.from(
      { length: 100_000 },
      (_, i) => `https://example.com/${'a&b='.repeat(18)}?id=${i}`,
    );
    const stored = storeInputs(urls, 'r'.repeat(63));
    expect(readBack(stored).join() === urls.join()).toBe(true);
    expect(JSON.stringify(stored.inputs).length).toBeLessThan(12_000);
    expect(new Set(stored.configMaps.map(({ metadata }) => metadata.name)).size).toBe(
      stored.configMaps.length,
    );
    for (const map of stored.configMaps)
      expect(JSON.stringify(map).replaceAll('&', '\\u0026').length).toBeLessThan(250_000);
  });

  it('is printed with none of the characters that kubectl refuses in YAML', async () => {
    const args = ['run', '--image', 'i', '--each', '-', '--dry-run', '--', 'echo', '{}'];
    const { stdout } = await holdfast(args, { input: 'a\x1b\x7f\u0085\ufffe\uffff' });
    expect(stdout).toContain(String.raw`- "a\u001b\u007f\u0085\ufffe\uffff"`);
  });

  it('survives being printed as YAML and read again', () => {
    const awkward = fc.constantFrom(
      ' ',
      '\t',
      '#',
      '- ',
      ': ',
      '---',
      '"',
      '\x1b',
      '\u0085',
      '\u2028',
      '“',
      '\u00a0',
      'no',
      '1',
      '{{ .x }}',
    );
    const line = fc
      .array(fc.oneof(awkward, fc.string({ unit: 'grapheme', maxLength: 2 })), { minLength: 1, maxLength: 4 })
      .map((pieces) => pieces.join(''))
      .filter((text) => !isBlank(text));
    fc.assert(
      fc.property(fc.array(line, { minLength: 1, maxLength: 4 }), fc.boolean(), (some, isLong) => {
        const values = isLong ? [...some, 'x'.repeat(16_384), ...some] : some;
        const { inputs, configMaps } = storeInputs(values, 'r');
        const run = { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: { name: 'r' }, spec: inputs };
        const { objects, faults } = readManifests(
          Buffer.from([run, ...configMaps].map(toYaml).join('---\n')),
        );
        const [{ spec }, ...maps] = objects.map(({ manifest }) => manifest);
        expect([faults, readBack({ inputs: spec, configMaps: maps })]).toEqual([[], values]);
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});

describe('the Run that is submitted', () => {
  const IMAGE = { image: 'example.com/ocr:1', command: ['ocr', '{}'], dryRun: true };
  const runFor = async (request) => (await submissionFor({ command: [], ...request })).runs[0].manifest;
  const written = (spec) => ({ apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: { name: 'r' }, spec });
  const running = (...command: string[]) => template({ containers: [{ name: 'main', image: 'i', command }] });

  it('has what the flags say, carries on past a failure, and makes no Service', async () => {
    const { metadata, spec } = await runFor({
      ...IMAGE,
      each: file('a\nb\n'),
      name: 'scans',
      parallelism: 1,
      perPod: 2,
      cpu: '2',
      memory: '1Gi',
      gpus: 1,
      queue: 'team',
      env: [['A', '$(B)']],
      volume: [['data', '/data']],
      retries: 0,
      stallSeconds: '60',
      progressPattern: '12',
      maxMemory: '8Gi',
      leaveSpotAfter: '2',
    });
    expect(metadata).toEqual({ name: 'scans', labels: { 'kueue.x-k8s.io/queue-name': 'team' } });
    const main = {
      name: 'main',
      image: IMAGE.image,
      command: ['ocr', '{}'],
      env: [{ name: 'A', value: '$$(B)' }],
      resources: { requests: { cpu: '2', memory: '1Gi' }, limits: { memory: '1Gi', 'nvidia.com/gpu': '1' } },
      volumeMounts: [{ name: 'claim-data', mountPath: '/data' }],
    };
    const volumes = [{ name: 'claim-data', persistentVolumeClaim: { claimName: 'data' } }];
    expect(spec).toEqual({
      roles: [
        {
          name: 'main',
          replicas: 2,
          parallelism: 1,
          indexesPerPod: 2,
          inputs: { values: ['a', 'b'] },
          template: { spec: { containers: [main], volumes } },
        },
      ],
      service: 'None',
      retries: { failures: 0, memory: { max: '8Gi' }, leaveSpotAfter: 2 },
      progress: { stallSeconds: 60, pattern: '12' },
      completion: { continueOnIndexFailure: true },
    });
  });

  it.each([
    [{ replicas: 5 }, undefined],
    [{ replicas: 20_000 }, 100],
    [{ replicas: 300, perPod: 100 }, 3],
    [{ replicas: 300, sandbox: true }, 16],
  ])('with %j has the parallelism %s, and its index for {}', async (request, parallelism) => {
    const [swept] = (await runFor({ ...IMAGE, ...request })).spec.roles;
    expect([swept.parallelism, swept.inputs]).toEqual([parallelism, undefined]);
    expect(swept.template.spec.containers[0].command).toEqual(['ocr', '$(HOLDFAST_INDEX)']);
  });

  it('owns the ConfigMaps of a long list, which go into its namespace', async () => {
    const manifest = { ...written({ roles: [role()] }), metadata: { name: 'r', namespace: 'lab' } };
    const request = { command: [], filename: [file(manifest)], each: file(lines(3000).join('\n')) };
    const { runs, companions } = await submissionFor(request);
    const [{ metadata, immutable }] = companions.map((one) => one.manifest);
    expect([metadata.namespace, immutable]).toEqual(['lab', true]);
    expect(runs[0].manifest.metadata.annotations['holdfast.dev/companions']).toBe(
      `ConfigMap/${metadata.name}`,
    );
  });

  it('from a Job is not ended by its backoffLimit or its work queue', async () => {
    const spec = { parallelism: 2, backoffLimit: 1, template: template({ restartPolicy: 'Never' }) };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j' }, spec };
    const run = await runFor({ filename: [file(job)], each: file(lines(3).join('\n')) });
    expect([run.spec.retries, run.spec.completion]).toEqual([
      { failures: 1 },
      { continueOnIndexFailure: true },
    ]);
  });

  it('from several roles sweeps the one that uses an input', async () => {
    const roles = [role({ name: 'sum' }), role({ template: running('sh', '-c', 'cat "$HOLDFAST_INPUT"') })];
    const { spec } = await runFor({ filename: [file(written({ roles }))], each: file('a\nb') });
    expect(spec.roles.map(({ inputs }) => inputs)).toEqual([undefined, { values: ['a', 'b'] }]);
  });

  it("warns when its only {} is in a program's code", async () => {
    const warningsFor = async (...command: string[]) =>
      (await submissionFor({ ...IMAGE, command, each: file('a') })).warnings;
    expect(await warningsFor('python', '-c', 'open("{}")')).toEqual([
      expect.stringContaining('left as it is'),
    ]);
    expect(await warningsFor('python', '-c', 'd = {}', '{}')).toEqual([]);
  });

  it.each([
    [() => ({ ...IMAGE, each: join(folder, 'absent') }), 'there is no such file'],
    [() => ({ ...IMAGE, each: folder }), 'is a folder'],
    [() => ({ ...IMAGE, command: ['ocr {} out'] }), 'sh -c'],
    [() => ({ ...IMAGE, stallSeconds: 'soon' }), '--stall-seconds must be'],
    [() => ({ ...IMAGE, maxMemory: '8GB' }), '--max-memory must be an amount'],
    [() => ({ ...IMAGE, memory: '8Gi', maxMemory: '1Gi' }), 'is less than the 8Gi'],
    [() => ({ ...IMAGE, replicas: 2_000_000 }), '--replicas: '],
    [
      () => ({ filename: [file(written({ roles: [role()], restartScope: 'Group' }))], replicas: 2 }),
      'work together',
    ],
    [
      () => ({ filename: [file(written({ roles: [role(), role({ name: 'b' })] }))], replicas: 2 }),
      'needs one role',
    ],
  ])('is refused: %#', async (request, message) => {
    await expect(runFor(request())).rejects.toThrow(message);
  });

  it.each([
    '--memory=512',
    '--memory=512m',
    '--cpu=two',
    '--env=1=2',
    '--volume=/data',
    '--name=A_b',
    '--parallelism=0',
  ])('is refused for %s', async (flag) => {
    await expect(parseOnly(['run', '--image', 'i', flag])).rejects.toThrow('It must be');
  });

  it('is refused when the shell has expanded a pattern after --each', async () => {
    const { code, stderr } = await holdfast([
      'run',
      '--dry-run',
      '--image',
      'i',
      '--each',
      file('a'),
      'b.txt',
      '--',
      'cat',
    ]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('"b.txt" comes before --')]);
  });

  it.each([
    ['localhost:5000/team/My_Tool:1.2@sha256:ab', 'my-tool'],
    ['python:3.12', 'python'],
    ['___', 'sweep'],
  ])('is named after %s', (image, name) => expect(nameAfter(image)).toBe(name));
});

describe('progress', () => {
  const status = (fields) => ({
    phase: 'Running',
    total: 100,
    succeeded: 0,
    failed: 0,
    active: 10,
    running: 10,
    ...fields,
  });

  it.each([
    [{ succeeded: 40, failed: 5 }, 0, 60_000],
    [{ succeeded: 45 }, 25, 120_000],
    [{ succeeded: 2 }, 0, undefined],
    [{ succeeded: 45, active: 0, running: 0 }, 0, undefined],
  ])('of %j, with %i closed a minute ago, has %s ms left', (fields, closed, expected) => {
    expect(timeLeft(status(fields), { time: 0, closed }, 60_000)).toBe(expected);
  });

  it('names the three inputs that have run longest', () => {
    const pod = (index: number, seconds: number, metadata = {}) => ({
      metadata: {
        labels: {
          'holdfast.dev/role': 'main',
          'holdfast.dev/index': `${index}`,
          'holdfast.dev/attempt': '0',
        },
        ...metadata,
      },
      spec: {},
      status: { phase: 'Running', startTime: new Date(1e6 - seconds * 1000).toISOString() },
    });
    const packed = { name: 'p', annotations: { 'holdfast.dev/indexes': '5-9' } };
    const pods = [
      pod(0, 1),
      pod(1, 90),
      pod(2, 99, { deletionTimestamp: 'x' }),
      pod(3, 2),
      pod(5, 7, packed),
    ];
    expect(longestRunning(pods, (_role, index) => `f${index}`, 1e6)).toEqual([
      'f1 (1m30s)',
      'f5 and the 4 after it (7s)',
      'f3 (2s)',
    ]);
    const places = new Map([['p', { index: 8, since: 1e6 - 1000 }]]);
    expect(longestRunning(pods, (_role, index) => `f${index}`, 1e6, places).slice(1)).toEqual([
      'f3 (2s)',
      'f8 (1s)',
    ]);
  });
});
