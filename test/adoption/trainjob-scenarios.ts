/** TrainJobs, with the test in Trainer's place. These join the control plane of `kinds.test.ts`. */
import { expect } from 'vitest';
import { toYaml } from '../../src/cli/common/output.ts';
import { RUNS } from '../../src/kube/resources.ts';
import { jobSet } from '../formats/support.ts';
import { runtime, step, trainJob } from '../formats/trainer-support.ts';
import { schemalessCrd } from '../support/builders.ts';
import { eventually, ownedBy } from '../support/stage.ts';
import { create, handleOn, MANAGED, onceRunning, playKubelet, resourceOf } from './support.ts';

export const TRAINER_CRDS = ['TrainJob', 'TrainingRuntime'].map((kind) =>
  schemalessCrd('trainer.kubeflow.org/v1alpha1', kind),
);

/** Trainer applies the JobSet server-side, and again whenever the TrainJob is suspended or resumed. */
async function submit(stage, metadata = {}) {
  const job = await create(stage, trainJob({}, metadata));
  const entry = step('node', 'trainer');
  Object.assign(entry.template.spec, { parallelism: 2, completions: 2 });
  const made = jobSet([entry], {}, { ...stage.ref('t'), ...ownedBy(await job.read()) });
  const apply = (suspend: boolean) =>
    stage.api.patch(
      resourceOf(made),
      made.metadata,
      { ...made, spec: { ...made.spec, suspend } },
      { type: 'apply' },
    );
  return { job, set: handleOn(stage, made), apply };
}

export function trainJobScenarios(scenario) {
  scenario(
    'a TrainJob in a managed namespace runs through an eviction, with its own settings',
    async (stage) => {
      const { job, set, apply } = await submit(stage, {
        annotations: { 'holdfast.dev/max-disruptions': '7' },
      });
      const disruptions = (count: number) =>
        eventually(
          async () => (await stage.api.get(RUNS, stage.ref('t')))?.spec.retries.disruptions === count,
        );
      await apply(true);
      await disruptions(7);
      await job.patch({ metadata: { annotations: { 'holdfast.dev/max-disruptions': '9' } } });
      await disruptions(9);
      expect((await stage.holdfast(['suspend', 'trainjob/t'])).stdout).toMatch(/^TrainJob t /);
      expect((await job.read()).spec.suspend).toBe(true);

      const pods = await playKubelet(stage, ({ metadata: { name } }) =>
        name.endsWith('-1')
          ? 0
          : name === 't-node-0-1-0'
            ? onceRunning(stage, ['t-node-0-0-0'], 'evict')
            : 'run',
      );
      expect((await apply(false)).spec.managedBy).toBe('holdfast.dev/controller');
      await set.status({ terminalState: 'Completed', restarts: 1 });
      await pods.stop();
      const { spec } = await stage.incident('t-node-0-1-0', { cause: 'Evicted' });
      expect(spec.owners.map(({ kind }) => kind)).toEqual(['Run', 'JobSet', 'TrainJob']);
      expect((await stage.holdfast(['why', 'trainjob/t'])).stdout).toContain('t-node-0-1-0');
      expect((await stage.holdfast(['status', 'trainjob/t'])).stdout).toContain('Run t succeeded');
    },
    MANAGED,
  );

  for (const [own, namespace, manager] of [
    ['true', {}, 'holdfast.dev/controller'],
    ['false', MANAGED, undefined],
    [undefined, {}, undefined],
  ] as const)
    scenario(
      `a TrainJob's own label decides who runs its JobSet: ${own}`,
      async (stage) => {
        const { apply } = await submit(stage, { labels: { 'holdfast.dev/manage': own } });
        expect((await apply(true)).spec.managedBy).toBe(manager);
      },
      namespace,
    );

  scenario('run takes the runtime from the cluster, and says so if it is not there', async (stage) => {
    const input = toYaml([trainJob({ runtimeRef: { name: 'rt', kind: 'TrainingRuntime' } })]);
    const run = () => stage.holdfast(['run', '-f', '-', '--dry-run'], { input });
    expect(await run()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(
        `TrainingRuntime rt, which is not in the files, nor in the namespace ${stage.namespace}`,
      ),
    });
    await create(stage, { ...runtime(), kind: 'TrainingRuntime' });
    expect((await run()).stdout).toContain('t-node-0-0.t');
  });
}
