import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { toYaml } from '../../src/cli/common/output.ts';
import { readText } from '../../src/manifest/read.ts';
import { RUNS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { describeCluster, startTestCluster, type TestCluster } from '../support/cluster.ts';
import { describeUpstream, upstream } from '../support/needs.ts';
import { job, load } from './support.ts';
import { trainJob } from './trainer-support.ts';
import { HAS } from '../support/versions.ts';

describeCluster('formats against Kubernetes', () => {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = await startTestCluster();
    await installCrds(cluster.api);
  });
  afterAll(() => cluster?.stop());

  async function kubectlReads(input: string) {
    const { stdout, stderr } = await cluster.kubectl(['label', '--local', '-f', '-', 'a=b', '-o', 'json'], {
      input,
    });
    expect(stderr).toBe('');
    return JSON.parse(stdout).spec;
  }

  it('reads YAML as kubectl does', async () => {
    const text = `apiVersion: example.com/v1
kind: Thing
metadata: {name: x}
spec:
  booleans: [yes, No, ON, off, y, N, tRue, "yes"]
  numbers: [0644, 08, 0o17, 0X1F, 0b11, 1_000, 1e3, 1., .5, +1, -0x1]
  strings: [12:30, 2001-01-01, 1.2.3, 1e400, _1, ._5, =, 1e]
  keys: {y: 1, 1.50: 2, 0x10: 3}
  tags: [!!str 1, !!int "2", !custom 3, !!binary aGk=]
  base: &base {p: 1, q: 2}
  other: &other {p: 3, r: 4}
  merged: {p: 0, <<: [*base, *other], q: 5}
  shallow: [
  "a",
"b"]
  quoted: "one
two"#comment
`;
    expect(readText(text).objects[0]?.manifest.spec).toEqual(await kubectlReads(text));
  });

  it('prints YAML that kubectl reads back', async () => {
    const spec = ['0o17', '0X1F', '0B1', '-_1', '1e3', '08', 'y', '~', '12:30', '2001-01-01', ' a\n b'];
    expect(
      await kubectlReads(
        toYaml({ apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name: 'x' }, spec }),
      ),
    ).toEqual(spec);
  });

  it('converts the dump of a Job as it converts its source', async () => {
    const source = job({ completions: 3, completionMode: 'Indexed', suspend: true });
    await cluster.kubectl(['apply', '-f', '-'], { input: toYaml(source) });
    const { stdout } = await cluster.kubectl(['get', 'jobs', '-o', 'yaml', '--show-managed-fields']);
    expect(stdout).toContain('controller-uid');
    const { manifest } = load(stdout).runs[0]!;
    expect(manifest.metadata).toEqual({ name: 'pi', namespace: 'default' });
    expect(manifest.spec).toMatchObject(load(source).runs[0]!.manifest.spec);
    expect(JSON.stringify(manifest)).not.toContain('controller-uid');
  });

  describeUpstream('upstream examples', () => {
    const examples = (pattern: RegExp, folder = 'examples') =>
      readdirSync(upstream(folder), { recursive: true, encoding: 'utf8' })
        .filter((name) => pattern.test(name))
        .map((name) => ({ name, text: readFileSync(upstream(folder, name), 'utf8') }));

    /** All in one, since the TrainJobs need the runtimes. Each runtime gets one more TrainJob of its own. */
    function trainerExamples() {
      const texts = readdirSync(upstream('more-examples/trainer')).map((name) =>
        readFileSync(upstream('more-examples/trainer', name), 'utf8'),
      );
      const objects = texts.flatMap((text) => readText(text).objects.map(({ manifest }) => manifest));
      const more = objects
        .filter(({ kind }) => kind.endsWith('Runtime'))
        .map(({ kind, metadata: { name } }, i) =>
          trainJob({ runtimeRef: { kind, name }, trainer: { numNodes: 3 } }, { name: `t${i}` }),
        );
      expect(more.length).toBeGreaterThan(7);
      return { name: 'trainer', text: toYaml([...objects, ...more]) };
    }

    it('become Runs and pods that the API server accepts', async () => {
      // The last two have misplaced fields, which strict validation refuses in the originals too.
      const valid = examples(/^(kubernetes-website|volcano|kueue|kubeflow|jobset)\/.*yaml$/).filter(
        ({ name }) => !/invalid|jobflow|job_ttl|elastic-job/.test(name),
      );
      valid.push(...examples(/mpi.*yaml$/, 'more-examples'));
      expect(valid.length).toBeGreaterThan(70);
      for (const { name, text } of [...valid, trainerExamples()]) {
        for (const { manifest } of load(text).runs) {
          const metadata = { ...manifest.metadata, namespace: 'default' };
          const options = { dryRun: true, strict: true };
          await expect(
            cluster.api.create(RUNS, { ...manifest, metadata }, options),
            name,
          ).resolves.toBeDefined();
          for (const { template } of manifest.spec.roles) {
            if (template.spec.resourceClaims && !HAS.claimTemplateNames) continue;
            const holder = {
              apiVersion: 'v1',
              kind: 'PodTemplate',
              plural: 'podtemplates',
              namespaced: true,
            };
            await expect(
              cluster.api.create(holder, { metadata, template }, options),
              name,
            ).resolves.toBeDefined();
          }
        }
      }
    });

    it('are refused with a line and a field if invalid', () => {
      const invalid = examples(/^volcano\/invalid\//);
      expect(invalid).toHaveLength(4);
      for (const { text } of invalid)
        expect(() => load(text)).toThrow(/^f.yaml:\d+: spec\.\S+: (duplicate|cannot exceed|must be a list)/);
    });
  });
});
