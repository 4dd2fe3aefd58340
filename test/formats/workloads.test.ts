import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { UserError } from '../../src/util/errors.ts';
import { parseRunSpec } from '../../src/api/run.ts';
import { readText } from '../../src/manifest/read.ts';
import { workloadsOf } from '../../src/formats/workloads.ts';
import { damaged } from './damage.ts';
import { caseText, job, load, run, template } from './support.ts';

const POD = ['spec', 'roles', 0, 'template', 'spec'];
const object = (apiVersion: string, kind: string) => ({ apiVersion, kind, metadata: { name: 'x' } });

describe('a native Run', () => {
  it('passes through as written, without what a cluster added', () => {
    const stored = {
      ...run({}, { uid: 'u', resourceVersion: '7', finalizers: ['f'] }),
      status: { phase: 'Failed' },
    };
    expect(load(stored).runs[0]!.manifest).toEqual(run());
  });

  it.each([
    [run({ retries: { failure: 1 } }), 'spec.retries.failure: is not a known field. Did you mean failures?'],
    [run({ completion: { minSucceeded: 2 } }), 'spec.completion.minSucceeded: '],
    [
      run({ roles: [{ name: 'a', template: template({ restartPolicy: 'Always' }) }] }),
      'must be one of Never, OnFailure',
    ],
    [run({}, { name: 'My_Run' }), 'f.yaml:4: metadata.name: must be lowercase'],
    [run({}, { name: 'x'.repeat(64) }), 'at most 63 characters'],
    [run({}, { name: undefined }), 'metadata.name: is required'],
    [run({}, { labels: { version: 2 } }), 'metadata.labels.version: must be a string'],
    [run({}, { labels: { 'a b': 'c' } }), 'is not a legal key'],
    [run({}, { anotations: {} }), 'Did you mean annotations?'],
  ])('is refused, row %#', (manifest, problem) => expect(() => load(manifest)).toThrow(problem));
});

describe('the objects of a file', () => {
  describe("a Service with the name of a job's own", () => {
    const service = (spec: object, namespace?: string) => ({
      ...object('v1', 'Service'),
      metadata: { name: 'x', namespace },
      spec,
    });
    const peers = (replicas: number, spec = {}) =>
      run(
        { roles: [{ name: 'a', replicas, template: template() }], ...spec },
        { name: 'x', namespace: 'ml' },
      );

    it('is left to the Run if it is headless', () => {
      const { companions, warnings } = load([service({ clusterIP: 'None' }), peers(2)]);
      expect(companions).toEqual([]);
      expect(warnings).toEqual([expect.stringContaining('skipped Service x: the Run makes')]);
    });

    it('is refused otherwise', () =>
      expect(() => load([service({}), peers(2)])).toThrow(/metadata.name: .*Rename this one/));

    it.each([
      [service({}), peers(1)],
      [service({}), peers(2, { service: 'None' })],
      [service({}), peers(2, { serviceName: 'y' })],
      [service({}, 'other'), peers(2)],
    ])('is kept where the Run does not wait for the name, row %#', (...objects) =>
      expect(load(objects).companions).toHaveLength(1),
    );
  });

  it('orders companions for creation and skips the unrelated', () => {
    const { companions, warnings } = load([
      object('v1', 'ConfigMap'),
      job(),
      object('apps/v1', 'Deployment'),
      object('v1', 'Namespace'),
    ]);
    expect(companions.map(({ manifest }) => manifest.kind)).toEqual(['Namespace', 'ConfigMap']);
    expect(warnings).toEqual([expect.stringMatching(/^f.yaml:\d+: skipped Deployment/)]);
  });

  it.each([
    [[job(), object('ray.io/v1', 'RayJob')], 'Holdfast does not run a RayJob'],
    [[object('batch/v1', 'job')], 'Did you mean Job?'],
    [[object('v1', 'Job')], 'apiVersion: must be batch/v1 or batch.volcano.sh/v1alpha1'],
    [[object('holdfast.dev/v2', 'Run')], 'apiVersion: must be holdfast.dev/v1'],
    [[object('v1', 'Secret')], 'no job to run: found only Secret'],
    [[], 'found no Kubernetes object'],
    [[job(), run({}, { name: 'pi' })], 'pi is also the name of the job at f.yaml:1'],
  ])('are refused, row %#', (objects, problem) => expect(() => load(objects)).toThrow(problem));

  it('reports the problems of all files at once', () => {
    const files = [
      { name: 'a.yaml', reading: readText(caseText('5-queue.tabs.yaml')) },
      {
        name: 'b.yaml',
        reading: readText(caseText('4-scale-down.job.yaml').replace('backoffLimit', 'backofflimit')),
      },
    ];
    expect(() => workloadsOf(files)).toThrow(
      /^a.yaml:21: a tab.*\nb.yaml:8: spec.backofflimit: .*backoffLimit\?$/,
    );
  });
});

describe('locate', () => {
  it.each([
    [
      '4-scale-down.job.yaml',
      [...POD, 'containers', 0, 'image'],
      'f.yaml:14: spec.template.spec.containers[0].image',
    ],
    [
      '4-scale-down.job.yaml',
      [...POD, 'containers', 0, 'ports'],
      'f.yaml:13: spec.template.spec.containers[0].ports',
    ],
    ['4-scale-down.job.yaml', ['metadata', 'generateName'], 'f.yaml:4: metadata.generateName'],
    ['4-scale-down.job.yaml', ['spec', 'retries', 'failures'], 'f.yaml:7: spec'],
    ['4-scale-down.job.yaml', [], 'f.yaml:1'],
    [
      '2-rerun.volcano.yaml',
      [...POD, 'containers', 0, 'image'],
      'f.yaml:26: spec.tasks[0].template.spec.containers[0].image',
    ],
    ['2-rerun.volcano.yaml', [...POD, 'priorityClassName'], 'f.yaml:8: spec.priorityClassName'],
  ])('in %s maps %j', (name, path, place) => expect(load(caseText(name)).runs[0]!.locate(path)).toBe(place));
});

describe('whatever a field holds', () => {
  it('the result is a refusal, or a valid Run that converts to itself, and the input is untouched', () => {
    const outcomes = new Set<string>();
    fc.assert(
      fc.property(damaged, (manifest) => {
        const reading = readText(JSON.stringify(manifest));
        const before = JSON.stringify(reading.objects);
        let runs;
        try {
          ({ runs } = workloadsOf([{ name: 'f', reading }]));
        } catch (error) {
          expect(error).toBeInstanceOf(UserError);
          outcomes.add('refused');
          return;
        }
        outcomes.add('converted');
        expect(parseRunSpec(runs[0]!.manifest.spec).ok).toBe(true);
        expect(load(runs[0]!.manifest).runs[0]!.manifest).toEqual(runs[0]!.manifest);
        expect(JSON.stringify(reading.objects)).toBe(before);
      }),
      { seed: 3, numRuns: 800 },
    );
    expect(outcomes.size).toBe(2);
  });
});
