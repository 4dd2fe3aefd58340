/** Runs that cannot go on must say so, on a real control plane. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { EVENTS, namespaced, PODS, RUNS } from '../../src/kube/resources.ts';
import { backUp } from '../support/backup.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { hangOn } from '../support/hanging-webhook.ts';
import { eventually, openStage, startStageCluster, startTestOperator } from '../support/stage.ts';
import { untilRefused } from './support.ts';

const LIMIT_RANGES = namespaced('v1', 'LimitRange');
const withContainer = (fields) =>
  template({ containers: [{ name: 'main', image: 'example.com/work:1', ...fields }] });

describeCluster('a Run that cannot go on', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startStageCluster();
  });
  afterAll(() => cluster?.stop());

  async function scene({ onTestFinished }, leaseSeconds = 600) {
    const stage = await openStage(cluster, onTestFinished);
    const { namespace } = stage;
    const start = async () => {
      const election = { namespace, identity: 'one', leaseSeconds };
      const operator = await startTestOperator(cluster, { namespaces: [namespace], election });
      onTestFinished(() => operator.kill());
      return operator;
    };
    return { stage, start, operator: await start() };
  }

  /** The largest Run that the API server stores, to within 100 bytes. */
  async function largest(stage) {
    const specOf = (size) => ({ roles: [role({ template: withContainer({ args: ['x'.repeat(size)] }) })] });
    let [fits, fails] = [1_570_000, 1_573_000];
    while (fails - fits > 100) {
      const size = Math.floor((fits + fails) / 2);
      const made = await stage.submit(specOf(size), 'big').catch(() => undefined);
      if (made) await stage.api.delete(RUNS, made.metadata);
      [fits, fails] = made ? [size, fails] : [fits, size];
    }
    return specOf(fits);
  }

  describe.concurrent('says why', () => {
    it('when a LimitRange makes its next pod invalid, and carries on when that is gone', async (t) => {
      const { stage, operator, start } = await scene(t);
      const roles = [
        role({
          replicas: 2,
          parallelism: 1,
          template: withContainer({ resources: { requests: { cpu: '2' } } }),
        }),
      ];
      await stage.submit({ roles });
      await stage.start('r-worker-0-0');
      await operator.stop();
      const limits = [{ type: 'Container', default: { cpu: '1' } }];
      const { metadata } = await stage.api.create(LIMIT_RANGES, {
        metadata: stage.ref('small'),
        spec: { limits },
      });
      await untilRefused(stage, PODS, roles[0].template, 'cpu limit');
      await stage.exit('r-worker-0-0', 0);
      await start();
      await stage.status({
        phase: 'Running',
        reason: 'InvalidTemplate',
        message: expect.stringContaining('cpu limit'),
      });
      await stage.submit({ roles }, 'new');
      await stage.status({ phase: 'Failed', reason: 'InvalidTemplate' }, 'new');

      await stage.api.delete(LIMIT_RANGES, metadata);
      await stage.exit('r-worker-1-0', 0);
      await stage.status({ phase: 'Succeeded', failures: 0 });
    });

    it('when the creation of its pod hangs', async (t) => {
      const { stage } = await scene(t);
      await hangOn(stage, ['pods'], t.onTestFinished);
      await stage.submit();
      await stage.status({ reason: 'ApiUnavailable', message: expect.stringContaining('may be hanging') });
    });

    it('when it is too large to take a status', async (t) => {
      const { stage } = await scene(t);
      const { metadata } = await stage.submit(await largest(stage), 'big');
      // One of the trial Runs may have got such an Event too, with another size in it.
      const event = await eventually(async () =>
        (await backUp(stage, EVENTS)).find(
          ({ reason, involvedObject }) => reason === 'StatusNotSaved' && involvedObject.uid === metadata.uid,
        ),
      );
      expect(event).toMatchObject({
        type: 'Warning',
        message: expect.stringContaining('no room for its status'),
      });
      expect((await stage.holdfast(['status', 'big'])).stdout).toContain(event.message);
      expect((await stage.holdfast(['status'])).stdout).toMatch(/big +Stuck .*StatusNotSaved/);
      expect(stage.created).toEqual([]);
    });

    it('to holdfast run too, which withdraws it', async (t) => {
      const { stage } = await scene(t);
      const run = {
        apiVersion: 'holdfast.dev/v1',
        kind: 'Run',
        metadata: { name: 'big' },
        spec: await largest(stage),
      };
      const { code, stderr } = await stage.holdfast(['run', '-f', '-'], { input: JSON.stringify(run) });
      expect([code, stderr]).toEqual([2, expect.stringContaining('no room for its status')]);
      expect(await backUp(stage, RUNS)).toEqual([]);
    });

    it.for(['stop', 'kill'])(
      'when no operator is alive after a %s, though other namespaces have theirs',
      async (end, t) => {
        const { stage, operator, start } = await scene(t, 3);
        await stage.submit();
        await stage.start('r-worker-0-0');
        await stage.status({ phase: 'Running' });
        await operator[end]();
        const all = await eventually(
          () => stage.holdfast(['status']),
          ({ stdout }) => expect(stdout).toMatch(/r +NoOperator/),
        );
        expect(all.stderr).toContain(`No operator is running for the namespace ${stage.namespace}`);
        expect((await stage.holdfast(['status', 'r'])).stdout).toMatch(
          /was running when its status was last saved.\nNoOperator/,
        );
        await start();
        await eventually(
          () => stage.holdfast(['status', 'r']),
          ({ stdout }) => expect(stdout).toContain('Run r is running'),
        );
      },
    );
  });
});
