/** What a Job does under either controller. What a scenario returns must be equal under both. */
import { expect } from 'vitest';
import { NODES, PODS } from '../../../src/kube/resources.ts';
import { template } from '../../formats/support.ts';
import * as build from '../../support/builders.ts';
import { eventually } from '../../support/stage.ts';
import { indexed, indexOf, onCode, type Play, type Scenario } from './play.ts';

const ON_FAILURE = { template: template({ restartPolicy: 'OnFailure' }) };
const TWO_CONTAINERS = template({
  containers: ['main', 'helper'].map((name) => ({ name, image: 'busybox' })),
});

/** A pod without what differs by chance, and without Holdfast's own marks. */
function comparable({ metadata, spec }) {
  const kept = (map = {}) =>
    Object.entries(map).filter(([key]) => !/^holdfast|controller-uid|safe-to-evict|do-not-disrupt/.test(key));
  const containers = spec.containers.map((container) => ({
    ...container,
    env: container.env?.filter(({ name }) => !name.startsWith('HOLDFAST_')) ?? [],
    volumeMounts: container.volumeMounts.length,
    terminationMessagePolicy: undefined,
  }));
  return {
    labels: kept(metadata.labels),
    annotations: kept(metadata.annotations),
    owners: metadata.ownerReferences.map(({ uid: _uid, ...owner }) => owner),
    spec: { ...spec, containers, volumes: spec.volumes.length, affinity: undefined },
  };
}

const controllerUidOf = (pod) => pod.metadata.ownerReferences?.find(({ controller }) => controller)?.uid;

async function untouched({ stage }: Play, name: string) {
  expect((await stage.pod(name)).metadata.deletionTimestamp).toBeUndefined();
}

const PODS_AND_COUNTS: Scenario[] = [
  [
    'one pod, which the Job controls',
    async (play) => {
      await play.submit();
      const [pod] = await play.pods(1);
      expect(controllerUidOf(pod)).toBe(play.uid);
      await play.exits(0);
      await play.complete({ succeeded: 1, reason: 'CompletionsReached' });
      return comparable(pod);
    },
  ],
  [
    'indexed pods, each with its index and hostname',
    async (play) => {
      await play.submit(indexed(3, { template: template({ subdomain: 's' }, { labels: { a: 'b' } }) }));
      const pods = await play.pods(3);
      expect(pods.map(({ metadata }) => metadata.name.replace(/[^-]+$/, ''))).toEqual([
        'pi-0-',
        'pi-1-',
        'pi-2-',
      ]);
      return pods.map(comparable);
    },
  ],
  [
    'five completions, two at a time',
    async (play) => {
      await play.submit({ completions: 5, parallelism: 2 });
      for (const count of [2, 2, 1]) await play.exit(await play.running(count), 0);
      await play.complete({ succeeded: 5 });
    },
  ],
  [
    'no more pods than completions',
    async (play) => {
      await play.submit({ completions: 2, parallelism: 5 });
      await play.exit(await play.running(2), 0);
      await play.complete({ succeeded: 2 });
      return (await play.created()).length;
    },
  ],
  [
    'no completions to make',
    async (play) => {
      await play.submit({ completions: 0 });
      await play.complete({ succeeded: 0 });
    },
  ],
  [
    'ready pods are counted apart from active ones',
    async (play) => {
      await play.submit({ completions: 3, parallelism: 3 });
      await play.stage.start((await play.pods(3))[0].metadata.name);
      await play.status({ active: 3, ready: 1 });
    },
  ],
  [
    'completed indexes are written as ranges',
    async (play) => {
      await play.submit(indexed(7));
      const pods = await play.running(7);
      await play.exit([pods[0], pods[1], pods[2], pods[4], pods[5]], 0);
      await play.status({ completedIndexes: '0-2,4,5', active: 2 });
      await play.exit([pods[3], pods[6]], 0);
      await play.complete({ completedIndexes: '0-6' });
    },
  ],
  [
    'the lowest indexes start first',
    async (play) => {
      await play.submit(indexed(5, { parallelism: 2 }));
      await play.exit((await play.running(2))[1], 0);
      expect((await play.pods(2)).map(indexOf)).toEqual([0, 2]);
    },
  ],
  [
    'a finished pod that is deleted is not run again',
    async (play) => {
      await play.submit(indexed(2));
      const [first, second] = await play.running(2);
      await play.exit(first, 0);
      await play.status({ succeeded: 1 });
      await play.stage.api.delete(PODS, play.stage.ref(first));
      await play.stage.gone(first);
      await play.exit(second, 0);
      await play.complete({ succeeded: 2 });
      return (await play.created()).length;
    },
  ],
  [
    'finished pods stay, without finalizers',
    async (play) => {
      await play.submit({ backoffLimit: 0 });
      await play.exits(1);
      await play.failed('BackoffLimitExceeded');
      await play.stage.released((await play.created())[0]);
    },
  ],
];

const SIZES: Scenario[] = [
  [
    'parallelism 0 pauses it',
    async (play) => {
      await play.submit({ completions: 1, parallelism: 0 });
      await play.status({ startTime: expect.any(String), active: 0 });
      await play.edit({ parallelism: 1 });
      await play.exits(0);
      await play.complete();
    },
  ],
  [
    'parallelism is raised, and lowered at no cost',
    async (play) => {
      await play.submit({ completions: 9, parallelism: 1, backoffLimit: 0 });
      await play.running(1);
      await play.edit({ parallelism: 3 });
      const all = await play.running(3);
      await play.edit({ parallelism: 1 });
      const [kept] = await play.running(1);
      await play.status({ terminating: 2 });
      await play.stop(all.filter((name) => name !== kept));
      await play.status({ active: 1, terminating: 0, failed: 0, holds: [] });
    },
  ],
  [
    'a pending pod is stopped before a running one',
    async (play) => {
      await play.submit({ completions: 9, parallelism: 2 });
      const { name } = (await play.pods(2))[1].metadata;
      await play.stage.start(name);
      await play.status({ ready: 1 });
      await play.edit({ parallelism: 1 });
      expect(await play.running(1)).toEqual([name]);
    },
  ],
  [
    'an elastic Job grows',
    async (play) => {
      await play.submit(indexed(1));
      await play.running(1);
      await play.edit({ completions: 3, parallelism: 3 });
      await play.exit(await play.running(3), 0);
      await play.complete({ completedIndexes: '0-2' });
    },
  ],
  [
    'an elastic Job shrinks to what is done, and waits for the pods that it shed',
    async (play) => {
      await play.submit(indexed(3));
      const [first, ...shed] = await play.running(3);
      await play.exit(first, 0);
      await play.status({ succeeded: 1 });
      await play.edit({ completions: 1, parallelism: 1 });
      await play.status({ holds: ['SuccessCriteriaMet'], terminating: 2 });
      await play.stop(shed);
      await play.complete({ completedIndexes: '0' });
    },
  ],
];

const WORK_QUEUES: Scenario[] = [
  [
    'a work queue ends when all its workers have',
    async (play) => {
      await play.submit({ parallelism: 3 });
      const [first, ...others] = await play.running(3);
      await play.exit(first, 0);
      await play.status({ succeeded: 1, active: 2, holds: [] });
      await play.exit(others, 0);
      await play.complete({ succeeded: 3 });
    },
  ],
  [
    'a worker that fails after the first success is not replaced',
    async (play) => {
      await play.submit({ parallelism: 2 });
      const [first, second] = await play.running(2);
      await play.exit(first, 0);
      await play.status({ succeeded: 1 });
      await play.exit(second, 1);
      await play.complete({ succeeded: 1, failed: 1 });
    },
  ],
  ...[0, 2].map((position): Scenario => [
    `lowering a work queue's parallelism after the success of worker ${position} stops nobody`,
    async (play) => {
      await play.submit({ parallelism: 3 });
      const busy = await play.running(3);
      await play.exit(busy.splice(position, 1), 0);
      await play.status({ succeeded: 1 });
      await play.edit({ parallelism: 1 });
      if (play.adopted) await play.stage.status({ observedGeneration: 2 }, 'pi');
      await play.exit(busy[0], 0);
      await play.status({ succeeded: 2, active: 1, terminating: 0, holds: [] });
      await untouched(play, busy[1]);
      await play.exit(busy[1], 0);
      await play.complete({ succeeded: 3 });
    },
  ]),
  [
    "lowering a work queue's parallelism before any success stops the surplus",
    async (play) => {
      await play.submit({ parallelism: 3 });
      const all = await play.running(3);
      await play.edit({ parallelism: 1 });
      const [kept] = await play.running(1);
      await play.stop(all.filter((name) => name !== kept));
      await play.exit(kept, 0);
      await play.complete({ succeeded: 1, failed: 0 });
      return (await play.created()).length;
    },
  ],
];

const FAILURES: Scenario[] = [
  [
    'a failed pod is replaced, no sooner than 10 s later',
    async (play) => {
      await play.submit();
      const [first] = await play.running(1);
      await play.exit(first, 1);
      const [second] = await play.pods(1);
      const { finishedAt } = (await play.stage.pod(first)).status.containerStatuses[0].state.terminated;
      expect(Date.parse(second.metadata.creationTimestamp) - Date.parse(finishedAt)).toBeGreaterThan(9000);
      await play.exits(0);
      await play.complete({ succeeded: 1, failed: 1 });
    },
  ],
  [
    'a failure holds back the other indexes too, so that an outage does not spend all its retries at once',
    async (play) => {
      await play.submit(indexed(9, { parallelism: 1 }));
      await play.exits(1);
      expect((await play.pods(1)).map(indexOf)).toEqual([0]);
      return (await play.created()).length;
    },
  ],
  [
    'backoffLimit',
    async (play) => {
      await play.submit({ backoffLimit: 1 });
      await play.exits(1, 1);
      expect((await play.failed('BackoffLimitExceeded', { failed: 2 })).completionTime).toBeUndefined();
    },
  ],
  [
    'it stays at FailureTarget until its other pods have stopped, and counts them as failed',
    async (play) => {
      await play.submit(indexed(3, { backoffLimit: 0 }));
      const [first, second, third] = await play.running(3);
      await play.exit(first, 1);
      await play.status({ holds: ['FailureTarget'], active: 0, terminating: 2 });
      await play.stop(second);
      await play.status({ holds: ['FailureTarget'], terminating: 1 });
      await play.stop(third);
      await play.failed('BackoffLimitExceeded', { failed: 3 });
    },
  ],
  [
    'a failed index is run again',
    async (play) => {
      await play.submit(indexed(2));
      const [first, second] = await play.running(2);
      await play.exit(first, 0);
      await play.exit(second, 1);
      expect((await play.pods(1)).map(indexOf)).toEqual([1]);
      await play.exits(0);
      await play.complete({ completedIndexes: '0,1', failed: 1 });
    },
  ],
  [
    'restarts in place end it when they reach backoffLimit',
    async (play) => {
      await play.submit({ ...ON_FAILURE, backoffLimit: 2 });
      const [pod] = await play.running(1);
      await play.restart(pod);
      await play.restart(pod);
      await play.stop(pod);
      await play.failed('BackoffLimitExceeded', { failed: 1 });
    },
  ],
  [
    'restarts in place are summed over its running pods',
    async (play) => {
      await play.submit(indexed(2, { ...ON_FAILURE, backoffLimit: 2 }));
      const pods = await play.running(2);
      for (const pod of pods) await play.restart(pod);
      await play.stop(pods);
      await play.failed('BackoffLimitExceeded', { failed: 2 });
    },
  ],
  [
    'the restarts of a pod that has succeeded are forgotten',
    async (play) => {
      await play.submit({ ...ON_FAILURE, completions: 2, backoffLimit: 2 });
      for (let done = 0; done < 2; done++) {
        const [pod] = await play.running(1);
        await play.restart(pod);
        await play.exit(pod, 0);
      }
      await play.complete({ succeeded: 2, failed: 0 });
    },
  ],
  [
    'a limit for each index',
    async (play) => {
      await play.submit(indexed(2, { backoffLimitPerIndex: 1 }));
      const [first, second] = await play.running(2);
      await play.exit(first, 1);
      await play.exit(second, 0);
      const [retry] = await play.pods(1);
      await play.exits(1);
      await play.failed('FailedIndexes', { failedIndexes: '0', completedIndexes: '1', failed: 2 });
      return comparable(retry);
    },
  ],
  [
    'maxFailedIndexes',
    async (play) => {
      await play.submit(indexed(3, { parallelism: 1, backoffLimitPerIndex: 0, maxFailedIndexes: 1 }));
      await play.exits(1, 1);
      await play.failed('MaxFailedIndexesExceeded', { failedIndexes: '0,1' });
    },
  ],
  [
    'backoffLimit beside a limit for each index',
    async (play) => {
      await play.submit(indexed(3, { parallelism: 1, backoffLimitPerIndex: 0, backoffLimit: 1 }));
      await play.exits(1, 1);
      await play.failed('BackoffLimitExceeded', { failed: 2 });
    },
  ],
  [
    'a deadline',
    async (play) => {
      await play.submit({ activeDeadlineSeconds: 600 });
      const pods = await play.running(1);
      await play.edit({ activeDeadlineSeconds: 1 });
      await play.status({ holds: ['FailureTarget'], reason: 'DeadlineExceeded', terminating: 1 });
      await play.stop(pods);
      await play.failed('DeadlineExceeded', { failed: 1 });
      return (await play.event('DeadlineExceeded')).type;
    },
  ],
  ...['ErrImagePull', 'InvalidImageName'].map((reason): Scenario => [
    `a pod that is held by ${reason} waits to be mended`,
    async (play) => {
      await play.submit({ backoffLimit: 0 });
      const { name } = (await play.pods(1))[0].metadata;
      await play.stage.bind(name);
      await play.stage.report(name, (pod) => build.waitingStatus(pod, reason));
      if (play.adopted) {
        const { message } = await play.stage.status({ reason: 'ImageUnavailable', phase: 'Pending' }, 'pi');
        expect(message).not.toContain('counts as failed');
      }
      await play.exits(0);
      await play.complete({ failed: 0 });
    },
  ]),
];

const POLICIES: Scenario[] = [
  [
    'FailJob',
    async (play) => {
      await play.submit({ completions: 2, parallelism: 2, ...onCode('FailJob') });
      const [first, second] = await play.running(2);
      await play.exit(first, 42);
      await play.status({ holds: ['FailureTarget'], terminating: 1 });
      await play.stop(second);
      await play.failed('PodFailurePolicy', { failed: 2 });
    },
  ],
  [
    'FailJob on any other code',
    async (play) => {
      await play.submit(onCode('FailJob', { operator: 'NotIn' }));
      await play.exits(42, 3);
      await play.failed('PodFailurePolicy', { failed: 2 });
    },
  ],
  [
    "a rule for another container's code does not match",
    async (play) => {
      const policy = onCode('FailJob', { containerName: 'helper' });
      await play.submit({ backoffLimit: 0, template: TWO_CONTAINERS, ...policy });
      const [pod] = await play.running(1);
      await play.stage.report(pod, (running) => {
        const status = build.exitedStatus(running, 42, Date.now());
        status.containerStatuses[1].state.terminated.exitCode = 0;
        return status;
      });
      await play.failed('BackoffLimitExceeded');
    },
  ],
  [
    'FailIndex',
    async (play) => {
      await play.submit(indexed(2, { backoffLimitPerIndex: 3, ...onCode('FailIndex') }));
      const [first, second] = await play.running(2);
      await play.exit(second, 42);
      await play.exit(first, 0);
      await play.failed('FailedIndexes', { failedIndexes: '1', failed: 1 });
    },
  ],
  [
    'Ignore',
    async (play) => {
      await play.submit({ backoffLimit: 0, ...onCode('Ignore') });
      await play.exits(42, 0);
      await play.complete({ failed: 0 });
    },
  ],
  [
    'Ignore for disruptions',
    async (play) => {
      const rules = [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget', status: 'True' }] }];
      await play.submit({ backoffLimit: 0, podFailurePolicy: { rules } });
      const [pod] = await play.running(1);
      await play.stage.evict(pod);
      await play.stop(pod);
      await play.exits(0);
      await play.complete({ failed: 0 });
    },
  ],
  [
    'the first rule that matches wins',
    async (play) => {
      const rules = ['Count', 'FailJob'].flatMap((action) => onCode(action).podFailurePolicy.rules);
      await play.submit({ backoffLimit: 0, podFailurePolicy: { rules } });
      await play.exits(42);
      await play.failed('BackoffLimitExceeded', { failed: 1 });
    },
  ],
  [
    'a success policy on an index: it stays at SuccessCriteriaMet until the rest have stopped',
    async (play) => {
      await play.submit(indexed(3, { successPolicy: { rules: [{ succeededIndexes: '0' }] } }));
      const [leader, ...workers] = await play.running(3);
      await play.exit(leader, 0);
      const interim = await play.status({ holds: ['SuccessCriteriaMet'], active: 0, terminating: 2 });
      expect(interim.completionTime).toBeUndefined();
      await play.stop(workers);
      await play.complete({ reason: 'SuccessPolicy', completedIndexes: '0', failed: 0 });
    },
  ],
  [
    'a success policy on a count',
    async (play) => {
      await play.submit(indexed(4, { parallelism: 1, successPolicy: { rules: [{ succeededCount: 2 }] } }));
      await play.exits(0, 0);
      await play.complete({ reason: 'SuccessPolicy', succeeded: 2 });
    },
  ],
  [
    'podReplacementPolicy Failed waits for the old pod',
    async (play) => {
      await play.submit({ podReplacementPolicy: 'Failed' });
      const [pod] = await play.running(1);
      await play.stage.api.delete(PODS, play.stage.ref(pod));
      await play.status({ active: 0, terminating: 1 });
      expect(await play.created()).toEqual([pod]);
      await play.stop(pod);
      await play.running(1);
    },
  ],
];

const SUSPENSION: Scenario[] = [
  [
    'made suspended, it starts when it is resumed',
    async (play) => {
      await play.submit({ suspend: true });
      expect((await play.status({ holds: ['Suspended'] })).startTime).toBeUndefined();
      expect(await play.created()).toEqual([]);
      await play.edit({ suspend: false, template: { spec: { nodeSelector: { pool: 'a' } } } });
      const [pod] = await play.pods(1);
      await play.status({ holds: [], reason: 'JobResumed', startTime: expect.any(String) });
      return comparable(pod);
    },
  ],
  [
    'suspended, it stops its pods at no cost and keeps its successes',
    async (play) => {
      await play.submit(indexed(2, { backoffLimit: 0 }));
      const [first, second] = await play.running(2);
      await play.exit(first, 0);
      await play.status({ succeeded: 1 });
      await play.edit({ suspend: true });
      await play.status({ holds: ['Suspended'], active: 0, terminating: 1 });
      await play.stop(second);
      await play.status({ holds: ['Suspended'], terminating: 0, failed: 0, completedIndexes: '0' });
    },
  ],
  [
    'a finished Job takes no notice of a suspension',
    async (play) => {
      await play.submit();
      await play.exits(0);
      await play.complete();
      await play.edit({ suspend: true, ttlSecondsAfterFinished: 600 });
      await play.complete();
    },
  ],
];

const OWNERSHIP: Scenario[] = [
  ...['background', 'foreground'].map((cascade): Scenario => [
    `deleted in the ${cascade}, it takes its pods with it`,
    async (play) => {
      await play.submit(indexed(2));
      const pods = await play.running(2);
      await play.stage.kubectl(['delete', 'job', 'pi', `--cascade=${cascade}`, '--wait=false']);
      await play.stop(pods);
      for (const pod of pods) await play.stage.gone(pod);
      await play.job.gone();
    },
  ]),
  [
    'deleted with orphans, it leaves them running with no owner',
    async (play) => {
      await play.submit();
      const [pod] = await play.running(1);
      await play.stage.kubectl(['delete', 'job', 'pi', '--cascade=orphan']);
      await play.exit(pod, 0);
      const { metadata } = await play.stage.released(pod);
      expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
    },
  ],
  [
    'it expires',
    async (play) => {
      await play.submit({ ttlSecondsAfterFinished: 0 });
      await play.exits(0);
      await play.job.gone();
      await play.stage.gone((await play.created())[0]);
    },
  ],
  [
    "made again while the first one's pod is stuck on a dead node, it runs",
    async (play) => {
      await play.submit(indexed(1));
      const [stuck] = await play.running(1);
      await play.stage.setNode('Unknown');
      await play.stage.kubectl(['delete', 'job', 'pi']);
      await play.stage.stopping(stuck);
      await play.submit(indexed(1));
      const { metadata } = await play.stage.addNode(`${play.stage.node}-2`);
      await play.exit(await play.running(1, metadata.name), 0);
      await play.complete({ failed: 0 });
      await play.stage.api.delete(NODES, { name: play.stage.node });
    },
  ],
  [
    "a stranger's pod with a name like its own is no obstacle",
    async (play) => {
      const stranger = { metadata: play.stage.ref('pi-0-0'), spec: template().spec };
      await play.stage.api.create(PODS, stranger);
      await play.submit();
      await play.exits(0);
      await play.complete({ failed: 0 });
      await untouched(play, 'pi-0-0');
    },
  ],
  [
    'a pod whose owner reference is removed is taken back',
    async (play) => {
      await play.submit();
      const [pod] = await play.running(1);
      await play.patchPod(pod, { ownerReferences: null });
      await play.stage.pod(pod, (now) => controllerUidOf(now) === play.uid);
      await play.exit(pod, 0);
      await play.complete({ succeeded: 1, failed: 0 });
    },
  ],
  ...Object.entries({
    'all its labels': null,
    'the label that the Job selects': { 'batch.kubernetes.io/controller-uid': null },
  }).map(([which, labels]): Scenario => [
    `a pod that loses ${which} is let go, and replaced at no cost`,
    async (play) => {
      await play.submit({ backoffLimit: 0 });
      const [pod] = await play.running(1);
      await play.patchPod(pod, { labels });
      await play.exits(0);
      await play.complete({ succeeded: 1, failed: 0 });
      await play.stage.pod(pod, ({ metadata }) => !metadata.ownerReferences && !metadata.finalizers);
      await untouched(play, pod);
      expect(await play.stage.incidents()).toEqual([]);
    },
  ]),
];

const eventOf = async (play: Play, reason: string) => {
  const { type, message } = await play.event(reason);
  return { type, message: message.replace(/pi-\w+(-\w+)?/, 'POD') };
};

const EVENTS: Scenario[] = [
  [
    'Events tell of its pod and its completion',
    async (play) => {
      await play.submit();
      await play.exits(0);
      expect((await play.event('SuccessfulCreate')).message).toBe(
        `Created pod: ${(await play.created())[0]}`,
      );
      const { stdout } = await play.stage.kubectl(['describe', 'job', 'pi']);
      expect(stdout).toMatch(/Normal +SuccessfulCreate/);
      return eventOf(play, 'Completed');
    },
  ],
  [
    'an Event tells of its failure',
    async (play) => {
      await play.submit({ backoffLimit: 0 });
      await play.exits(1);
      return (await play.event('BackoffLimitExceeded')).type;
    },
  ],
  [
    'Events tell of a suspension',
    async (play) => {
      await play.submit();
      const pods = await play.running(1);
      await play.edit({ suspend: true });
      await play.stop(pods);
      await play.status({ holds: ['Suspended'], terminating: 0 });
      await play.edit({ suspend: false });
      return Promise.all(['SuccessfulDelete', 'Suspended', 'Resumed'].map((reason) => eventOf(play, reason)));
    },
  ],
  [
    'an Event and holdfast why name the quota that holds it up',
    async (play) => {
      const { stage } = play;
      await stage.kubectl(['create', 'quota', 'no-pods', '--hard=pods=0']);
      await eventually(async () => (await stage.kubectl(['get', 'quota'])).stdout.includes('0/0'));
      await play.submit();
      const { type, message } = await play.event('FailedCreate');
      expect([type, message]).toEqual(['Warning', expect.stringContaining('exceeded quota: no-pods')]);
      expect((await stage.holdfast(['why', 'job/pi'])).stdout).toMatch(/exceeded\s+quota:\s+no-pods/);
      if (play.adopted) expect((await stage.holdfast(['logs', 'job/pi'])).stderr).toContain('no-pods');
      await stage.kubectl(['delete', 'quota', 'no-pods']);
      await play.exits(0);
      await play.complete({ failed: 0 });
    },
  ],
];

export const ALIKE: Scenario[] = [
  ...FAILURES,
  ...POLICIES,
  ...PODS_AND_COUNTS,
  ...SIZES,
  ...WORK_QUEUES,
  ...SUSPENSION,
  ...OWNERSHIP,
  ...EVENTS,
];
