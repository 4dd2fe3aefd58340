/** One operator, undisturbed, on a real control plane. */
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { NODES, PODS, PRIORITY_CLASSES, RUNS, SERVICES } from '../../src/kube/resources.ts';
import {
  disruptionTarget,
  restartedStatus,
  role,
  template,
  waitingStatus,
  withSidecar,
} from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { eventually, openStage, startStageCluster, startTestOperator } from '../support/stage.ts';
import { blameScenarios } from './blame-scenarios.ts';
import { untilRefused } from './support.ts';
import { sweepScenarios } from './sweep-scenarios.ts';

const FIRST = 'r-worker-0-0';
const SECOND = 'r-worker-0-1';
const NO_BACKOFF = { initialSeconds: 0 };
const variables = (pod) =>
  Object.fromEntries(pod.spec.containers[0].env.map(({ name, value }) => [name, value]));

describeCluster('the operator', () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    operator = await startTestOperator(cluster);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });
  const scenario = (title: string, body) =>
    it.concurrent(title, async ({ onTestFinished }) => body(await openStage(cluster, onTestFinished)));
  const alone = (title: string, body) =>
    it(title, async ({ onTestFinished }) => body(await openStage(cluster, onTestFinished)));

  describe('blame', () => blameScenarios(scenario, alone));
  describe('sweeps', () => sweepScenarios(scenario));

  describe('pods', () => {
    scenario('carry the labels, variables, annotations and names of the contract', async (stage) => {
      await stage.submit({
        roles: [
          role({ replicas: 2, template: template({ enableServiceLinks: false }, { labels: { team: 'a' } }) }),
        ],
      });
      const first = await stage.start('r-worker-1-0');
      expect(first.metadata).toMatchObject({
        labels: {
          team: 'a',
          'holdfast.dev/run': 'r',
          'holdfast.dev/role': 'worker',
          'holdfast.dev/index': '1',
          'holdfast.dev/attempt': '0',
        },
        annotations: {
          'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
          'karpenter.sh/do-not-disrupt': 'true',
        },
        finalizers: ['holdfast.dev/tracking'],
      });
      const constant = {
        hostname: 'r-worker-1',
        subdomain: 'r',
        restartPolicy: 'Never',
        enableServiceLinks: false,
      };
      expect(first.spec).toMatchObject(constant);
      expect(variables(first)).not.toHaveProperty('HOLDFAST_PREVIOUS_CAUSE');
      const service = await stage.api.get(SERVICES, stage.ref('r'));
      expect(first.metadata.labels).toMatchObject(service.spec.selector);

      await stage.evict('r-worker-1-0');
      await stage.exit('r-worker-1-0', 143);
      const second = await stage.pod('r-worker-1-1');
      expect(second.spec).toMatchObject(constant);
      expect(variables(second)).toMatchObject({
        HOLDFAST_INDEX: '1',
        HOLDFAST_ATTEMPT: '1',
        HOLDFAST_PREVIOUS_CAUSE: 'Evicted',
      });
      await stage.gone('r-worker-1-0');
    });

    scenario('are marked safe to evict under protection None', async (stage) => {
      await stage.submit({ protection: 'None' });
      expect((await stage.pod(FIRST)).metadata.annotations).toEqual({
        'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true',
        'holdfast.dev/added': 'cluster-autoscaler.kubernetes.io/safe-to-evict=true',
      });
    });

    scenario('get legal names from the longest Run and role names', async (stage) => {
      const name = `9.${'r'.repeat(61)}`;
      await stage.submit({ roles: [role({ name: 'w'.repeat(63), replicas: 2 })] }, name);
      await eventually(() => stage.created.length === 2);
      for (const pod of stage.created) await stage.exit(pod, 0);
      await stage.status({ phase: 'Succeeded' }, name);
    });

    scenario('succeed when the main container does, and the sidecar is stopped', async (stage) => {
      await stage.submit({ roles: [role({ replicas: 2, mainContainer: 'main', template: withSidecar() })] });
      await stage.start(FIRST);
      await stage.exit(FIRST, 0, { container: 'main' });
      await stage.stopping(FIRST);
      await stage.exit(FIRST, 143, { container: 'proxy' });
      await stage.exit('r-worker-1-0', 0);
      await stage.status({ phase: 'Succeeded', succeeded: 2, failures: 0, disruptions: 0 });
    });

    scenario('are released when their Run is deleted', async (stage) => {
      await stage.submit();
      await stage.start(FIRST);
      await stage.api.delete(RUNS, stage.ref('r'));
      await stage.released(FIRST);
    });

    scenario('that lose their finalizer and vanish are one disruption', async (stage) => {
      await stage.submit();
      await stage.start(FIRST);
      await stage.status({ running: 1 });
      await stage.api.patch(PODS, stage.ref(FIRST), { metadata: { finalizers: null } }, { type: 'merge' });
      await stage.api.delete(PODS, stage.ref(FIRST), { gracePeriodSeconds: 0 });
      await stage.exit(SECOND, 0);
      await stage.status({ phase: 'Succeeded', disruptionsByCause: { Deleted: 1 } });
    });

    scenario('of a past attempt are stopped on sight, and their results ignored', async (stage) => {
      await stage.submit();
      const { metadata, spec } = await stage.start(FIRST);
      await stage.evict(FIRST);
      await stage.exit(FIRST, 143);
      await stage.gone(FIRST);
      await stage.api.create(PODS, {
        metadata: { ...metadata, uid: undefined, resourceVersion: undefined },
        spec,
      });
      await stage.stopping(FIRST);
      await stage.exit(FIRST, 0, { message: 'holdfast:done' });
      await stage.exit(SECOND, 1);
      await stage.status({ succeeded: 0, failures: 1, disruptions: 1 });
    });
  });

  describe('promise 1: a recorded success is never run again', () => {
    scenario('when its pod and its node are removed', async (stage) => {
      await stage.submit({ roles: [role({ replicas: 3, parallelism: 2 })] });
      await stage.addNode(`${stage.node}-2`);
      await stage.start('r-worker-1-0', `${stage.node}-2`);
      await stage.exit(FIRST, 0);
      await stage.released(FIRST);
      await stage.api.delete(NODES, { name: stage.node });
      await stage.api.delete(PODS, stage.ref(FIRST));
      await stage.start('r-worker-2-0', `${stage.node}-2`);
      await Promise.all([stage.exit('r-worker-1-0', 0), stage.exit('r-worker-2-0', 0)]);
      await stage.status({ phase: 'Succeeded', succeeded: 3, disruptions: 0 });
      expect(stage.created.toSorted()).toEqual([FIRST, 'r-worker-1-0', 'r-worker-2-0']);
    });
  });

  describe('promise 2: unfinished work is never a success', () => {
    scenario(
      'exit 0 during the grace period is retried, and counts only with the done marker',
      async (stage) => {
        await stage.submit();
        await stage.start(FIRST);
        await stage.evict(FIRST);
        await stage.exit(FIRST, 0);
        await stage.start(SECOND);
        await stage.status({ succeeded: 0, disruptions: 1 });
        await stage.api.delete(PODS, stage.ref(SECOND));
        await stage.exit(SECOND, 0, { message: 'holdfast:done at step 900' });
        await stage.status({ phase: 'Succeeded', succeeded: 1, disruptions: 1 });
      },
    );
  });

  describe("promise 3: the cluster's faults never spend the job's retries", () => {
    scenario('preempted more often than the failure limit, it still succeeds', async (stage) => {
      await stage.submit({ retries: { failures: 1, backoff: NO_BACKOFF } });
      for (const attempt of [0, 1, 2, 3]) {
        const name = `r-worker-0-${attempt}`;
        await stage.start(name);
        await stage.report(name, ({ status }) => ({
          ...status,
          conditions: [...status.conditions, disruptionTarget('PreemptionByScheduler', Date.now())],
        }));
        await stage.api.delete(PODS, stage.ref(name));
        await stage.exit(name, 143);
      }
      await stage.exit('r-worker-0-4', 0);
      await stage.status({ phase: 'Succeeded', failures: 0, disruptionsByCause: { Preempted: 4 } });
    });

    scenario(
      'an evicted pod is one disruption, whether it turns Failed or disappears first',
      async (stage) => {
        await stage.submit({ roles: [role({ replicas: 2 })], retries: { failures: 0 } });
        for (const name of [FIRST, 'r-worker-1-0']) {
          await stage.start(name);
          await stage.evict(name);
        }
        await stage.exit(FIRST, 143);
        await stage.api.delete(PODS, stage.ref('r-worker-1-0'), { gracePeriodSeconds: 0 });
        await Promise.all([stage.exit(SECOND, 0), stage.exit('r-worker-1-1', 0)]);
        await stage.status({ phase: 'Succeeded', failures: 0, disruptionsByCause: { Evicted: 2 } });
      },
    );

    scenario('a deleted node loses its pods at once', async (stage) => {
      await stage.submit({ retries: { failures: 0 } });
      await stage.start(FIRST);
      await stage.api.delete(NODES, { name: stage.node });
      await stage.pod(SECOND);
      await stage.gone(FIRST);
      await stage.status({ failures: 0, disruptionsByCause: { NodeLost: 1 } });
    });

    scenario(
      'a powered-off node loses its pods after the wait, and their late results are ignored',
      async (stage) => {
        await stage.submit({ deadlines: { unreachableNodeSeconds: 3600 } });
        await stage.start(FIRST);
        await stage.setNode('Unknown');
        await stage.status({ reason: 'NodeUnreachable', disruptions: 0 });
        await stage.edit({ deadlines: { unreachableNodeSeconds: 1 } });
        await stage.pod(SECOND);
        expect((await stage.pod(FIRST)).metadata.labels).not.toHaveProperty('holdfast.dev/member');
        expect((await stage.released(FIRST)).metadata.deletionGracePeriodSeconds).toBe(30);
        await stage.setNode('True');
        await stage.exit(FIRST, 0, { message: 'holdfast:done' });
        await stage.exit(SECOND, 1);
        await stage.status({ succeeded: 0, failures: 1, disruptionsByCause: { NodeLost: 1 } });
      },
    );

    scenario('each restart in place is one failure', async (stage) => {
      await stage.submit({
        roles: [role({ template: template({ restartPolicy: 'OnFailure' }) })],
        retries: { failures: 1 },
      });
      await stage.start(FIRST);
      for (const failures of [1, 2]) {
        await stage.report(FIRST, (pod) => restartedStatus(pod, 1, Date.now()));
        await stage.status({ failures });
      }
      await stage.status({ phase: 'Failed' });
      await stage.stopping(FIRST);
    });

    scenario('suspending costs nothing and keeps the progress', async (stage) => {
      await stage.submit({ roles: [role({ replicas: 2 })], retries: { failures: 0, disruptions: 0 } });
      await stage.start(FIRST);
      await stage.exit('r-worker-1-0', 0);
      await stage.edit({ suspend: true });
      await stage.stopping(FIRST);
      await stage.exit(FIRST, 0);
      await stage.status({ phase: 'Suspended', succeeded: 1, active: 0 });
      await stage.edit({ suspend: false });
      await stage.exit(SECOND, 0);
      await stage.status({ phase: 'Succeeded', failures: 0, disruptions: 0 });
      expect(stage.created).toHaveLength(3);
    });
  });

  describe('promise 4: an ending is whole and final', () => {
    const endings = {
      Completed: [{}, (stage) => stage.exit(FIRST, 0)],
      FailureLimitExceeded: [{ retries: { failures: 0 } }, (stage) => stage.exit(FIRST, 1)],
      RuleMatched: [
        { retries: { rules: [{ action: 'FailRun', exitCodes: { in: [3] } }] } },
        (stage) => stage.exit(FIRST, 3),
      ],
      DisruptionLimitExceeded: [
        { retries: { disruptions: 0 } },
        (stage) => stage.pod(FIRST).then(() => stage.evict(FIRST)),
      ],
      DeadlineExceeded: [{ deadlines: { runSeconds: 1 } }, () => {}],
      InvalidTemplate: [{ roles: [role({ template: template({ nodeSelecter: {} }) })] }, () => {}],
      ImageUnavailable: [
        {},
        (stage) =>
          stage
            .bind(FIRST)
            .then(() =>
              stage.report(FIRST, (pod) => waitingStatus(pod, 'InvalidImageName', 'bad reference')),
            ),
      ],
    };
    for (const [reason, [spec, happen]] of Object.entries(endings)) {
      scenario(`${reason} arrives in one write, never changes, and starts the TTL`, async (stage) => {
        await stage.submit(spec);
        await happen(stage);
        const phase = reason === 'Completed' ? 'Succeeded' : 'Failed';
        const final = await stage.status({ phase, reason, active: 0, completionTime: expect.any(String) });
        expect(final.message).toContain(
          { InvalidTemplate: 'spec.nodeSelecter', ImageUnavailable: 'bad reference' }[reason] ?? '.',
        );
        expect((await stage.kubectl(['wait', `--for=condition=${phase}`, 'run/r'])).code).toBe(0);
        await stage.edit({
          retries: { failures: 50 },
          deadlines: { runSeconds: 9999 },
          ttlSecondsAfterFinished: 1,
        });
        await eventually(async () => !(await stage.api.get(RUNS, stage.ref('r'))));
        const ended = stage.statuses.filter((status) => status.phase === phase || status.completionTime);
        expect(ended.length).toBeGreaterThan(1);
        for (const status of ended)
          expect(status).toEqual({ ...final, observedGeneration: expect.any(Number) });
      });
    }

    scenario('the other workers are stopped, and failed pods stay for their logs', async (stage) => {
      await stage.submit({ roles: [role({ replicas: 2 })], retries: { failures: 0 } });
      await stage.start('r-worker-1-0');
      await stage.exit(FIRST, 1, { message: 'x'.repeat(4096) });
      const final = await stage.status({ phase: 'Failed' });
      expect(JSON.stringify(final).length).toBeLessThan(4096);
      await stage.stopping('r-worker-1-0');
      await stage.exit('r-worker-1-0', 143);
      await stage.gone('r-worker-1-0');
      expect((await stage.released(FIRST)).metadata.deletionTimestamp).toBeUndefined();
      await eventually(async () => !(await stage.api.get(SERVICES, stage.ref('r'))));
      expect(await stage.status({})).toEqual(final);
    });

    scenario('finished pods are deleted as the clean-up setting says', async (stage) => {
      await stage.submit({ cleanup: 'DeleteSucceededPods', retries: { backoff: NO_BACKOFF } });
      await stage.exit(FIRST, 1);
      await stage.exit(SECOND, 0);
      await stage.gone(SECOND);
      expect((await stage.pods()).map(({ metadata }) => metadata.name)).toEqual([FIRST]);
    });

    scenario('it ends, counts once and reports the refusal when no finalizer can come off', async (stage) => {
      const allow = await stage.refuse('UPDATE', 'pods are frozen');
      await stage.submit({ retries: { backoff: NO_BACKOFF } });
      await stage.exit(FIRST, 1);
      await stage.exit(SECOND, 0);
      const blocked = {
        type: 'CleanupBlocked',
        status: 'True',
        message: expect.stringContaining('pods are frozen'),
      };
      await stage.status({
        phase: 'Succeeded',
        failures: 1,
        succeeded: 1,
        conditions: expect.arrayContaining([expect.objectContaining(blocked)]),
      });
      await allow();
      await Promise.all([stage.released(FIRST), stage.released(SECOND)]);
      await stage.status({ conditions: expect.not.arrayContaining([expect.objectContaining(blocked)]) });
    });
  });

  describe('promise 7: waiting is explained, and free', () => {
    const waitsFor = async (stage, reason: string, text: string) => {
      await stage.status({ phase: 'Pending', reason, message: expect.stringContaining(text) });
      expect((await stage.kubectl(['wait', '--for=condition=Waiting', 'run/r'])).code).toBe(0);
    };
    const finishes = async (stage) => {
      await stage.exit(FIRST, 0);
      const { conditions } = await stage.status({ phase: 'Succeeded', failures: 0, disruptions: 0 });
      expect(conditions.find(({ type }) => type === 'Waiting').status).toBe('False');
    };

    scenario('a quota', async (stage) => {
      await stage.kubectl(['create', 'quota', 'tight', '--hard=pods=0']);
      await untilRefused(stage, PODS, template(), 'exceeded quota');
      await stage.submit();
      await waitsFor(stage, 'QuotaExceeded', 'tight');
      await stage.kubectl(['delete', 'quota', 'tight']);
      await finishes(stage);
    });

    scenario('an admission refusal', async (stage) => {
      const allow = await stage.refuse('CREATE', 'not on Fridays');
      await stage.submit();
      await waitsFor(stage, 'AdmissionRefused', 'not on Fridays');
      await allow();
      await finishes(stage);
    });

    scenario('a missing PriorityClass', async (stage) => {
      await stage.submit({ roles: [role({ template: template({ priorityClassName: stage.namespace }) })] });
      await waitsFor(stage, 'PriorityClassMissing', stage.namespace);
      await stage.api.create(PRIORITY_CLASSES, { metadata: { name: stage.namespace }, value: 1 });
      await finishes(stage);
    });

    scenario('an unschedulable pod', async (stage) => {
      await stage.submit({ deadlines: { startSeconds: 1 } });
      const unschedulable = {
        type: 'PodScheduled',
        status: 'False',
        reason: 'Unschedulable',
        message: 'Insufficient nvidia.com/gpu',
      };
      await stage.report(FIRST, ({ status }) => ({ ...status, conditions: [unschedulable] }));
      await waitsFor(stage, 'Unschedulable', 'Insufficient nvidia.com/gpu');
      await finishes(stage);
    });

    scenario('a scheduler that is not there', async (stage) => {
      await stage.submit({ roles: [role({ template: template({ schedulerName: 'volcano' }) })] });
      await waitsFor(stage, 'Scheduling', '"volcano"');
    });

    scenario('a pull that recovers', async (stage) => {
      await stage.submit();
      await stage.bind(FIRST);
      await stage.report(FIRST, (pod) => waitingStatus(pod, 'ImagePullBackOff', 'registry timed out'));
      await waitsFor(stage, 'ImageUnavailable', 'registry timed out');
      await finishes(stage);
    });

    scenario("another owner's pod of the same name, which is left alone", async (stage) => {
      const other = await stage.api.create(PODS, { metadata: stage.ref(FIRST), spec: template().spec });
      await stage.submit();
      await waitsFor(stage, 'NameTaken', FIRST);
      expect((await stage.pod(FIRST)).metadata.resourceVersion).toBe(other.metadata.resourceVersion);
      await stage.api.delete(PODS, other.metadata);
      await finishes(stage);
    });

    scenario("another owner's Service of the same name", async (stage) => {
      await stage.api.create(SERVICES, { metadata: stage.ref('r'), spec: { clusterIP: 'None' } });
      await stage.submit({ roles: [role({ replicas: 2 })] });
      await waitsFor(stage, 'NameTaken', 'Service');
      await stage.api.delete(SERVICES, stage.ref('r'));
      await stage.exit('r-worker-1-0', 0);
      await finishes(stage);
    });
  });

  describe('a group', () => {
    const members = (attempt: number) => [0, 1, 2].map((index) => `r-worker-${index}-${attempt}`);
    const startGroup = async (stage) => {
      await stage.submit({
        roles: [role({ replicas: 3 })],
        restartScope: 'Group',
        retries: { backoff: NO_BACKOFF },
      });
      await Promise.all(members(0).map((name) => stage.start(name)));
      return members(0);
    };

    scenario('starts no new member until the slowest old one has stopped', async (stage) => {
      const [evicted, quick, slow] = await startGroup(stage);
      await stage.evict(evicted);
      await stage.exit(evicted, 143);
      await Promise.all([stage.stopping(quick), stage.stopping(slow)]);
      await stage.exit(quick, 143);
      await Promise.all([stage.gone(evicted), stage.gone(quick)]);
      await stage.status({ reason: 'GroupRestarting', active: 1, disruptions: 0 });
      expect(stage.created).toHaveLength(3);
      await stage.exit(slow, 137);
      await Promise.all(members(1).map((name) => stage.exit(name, 0)));
      await stage.status({
        phase: 'Succeeded',
        succeeded: 3,
        failures: 0,
        disruptionsByCause: { Evicted: 1 },
      });
    });

    scenario(
      'charges the rank that ran out of memory, once, though its peers are seen to exit first',
      async (stage) => {
        const [peer, otherPeer, culprit] = await startGroup(stage);
        await stage.exit(peer, 1);
        await stage.stopping(culprit);
        await stage.exit(otherPeer, 1);
        await stage.exit(culprit, 137, { reason: 'OOMKilled' });
        expect(variables(await stage.pod(members(1)[0])).HOLDFAST_PREVIOUS_CAUSE).toBe('OutOfMemory');
        await stage.status({
          failures: 1,
          disruptions: 0,
          recentEndings: [{ pod: culprit, cause: 'OutOfMemory' }],
        });
      },
    );
  });
});
