/** An adopted job's status, from a Run that the real engine has played. Several formats read the engine's messages. */
import { expect, it } from 'vitest';
import { formatOfKind } from '../../src/formats/adoptable.ts';
import { Rig } from '../engine/rig.ts';
import { job, jobSet, pyTorchJob, replicas, replicatedJob, task, volcano } from './support.ts';

function adopt(manifest) {
  const format = formatOfKind(manifest);
  const stored = { ...manifest, metadata: { ...manifest.metadata, namespace: 'ns', uid: 'u' } };
  const rig = new Rig(format.translate(stored, { run: 'r' }).run.spec);
  return {
    rig,
    stored,
    /** Fails a pod, ends the others once they are told to stop, and waits out the backoff. */
    fail: (key: string, code = 1) => {
      rig.startAll().exit(key, code).step();
      for (const [other, pod] of rig.pods) if (pod.metadata.deletionTimestamp) rig.exit(other, 143);
      rig.step().wait(60);
    },
    report: () => (stored.status = format.statusOf(stored, rig.run, rig.now)),
  };
}

const ON_42 = {
  podFailurePolicy: { rules: [{ action: 'FailJob', onExitCodes: { operator: 'In', values: [42] } }] },
};

it.each([
  [{ backoffLimit: 0 }, 'BackoffLimitExceeded', 'backoffLimit is 0'],
  [ON_42, 'PodFailurePolicy', 'A rule of podFailurePolicy matched'],
])("a Job with %j fails in a Job's own words", (spec, reason, words) => {
  const { fail, report } = adopt(job(spec));
  fail('main-0-0', 42);
  expect(report().conditions.at(-1)).toMatchObject({ reason, message: expect.stringContaining(words) });
});

it.each([
  ['TerminateJob', 'Terminated'],
  ['RestartPod', 'Failed'],
])('a Volcano Job whose policy is %s ends as %s', (action, phase) => {
  const policies = [{ event: 'PodFailed', action }];
  const { fail, report } = adopt(volcano({ maxRetry: 1, policies, tasks: [task('work', 1)] }));
  fail('work-0-0');
  expect(report().state.phase).toBe(phase);
});

it.each([
  [42, 'FailJobSetFailurePolicyAction'],
  [1, 'ReachedMaxRestarts'],
])('a JobSet that exit code %i ends gives the reason %s', (code, reason) => {
  const rules = [{ action: 'FailJobSet', onJobFailureReasons: ['PodFailurePolicy'] }];
  const { fail, report } = adopt(jobSet([replicatedJob('w', 1, ON_42)], { failurePolicy: { rules } }));
  fail('w-0-0', code);
  expect(report().conditions.at(-1)).toMatchObject({ type: 'Failed', reason });
});

it.each([1, 53, 63])(
  'a PyTorchJob with a name of %i letters shows which role spent the last retry',
  (length) => {
    const roles = { Master: replicas('pytorch', 1), Worker: replicas('pytorch', 11) };
    const { fail, report } = adopt(
      pyTorchJob(roles, { runPolicy: { backoffLimit: 1 } }, { name: 'j'.repeat(length) }),
    );
    fail('master-0-0');
    fail('worker-10-1');
    const { Master, Worker } = report().replicaStatuses;
    expect([Master.failed, Worker.failed]).toEqual([undefined, 1]);
  },
);

it.each([job(), jobSet([replicatedJob('w')])])(
  'the condition Suspended of a $kind appears when it first holds, and changes only when it flips',
  (manifest) => {
    const { rig, stored, report } = adopt(manifest);
    const aMinuteLater = (suspend: boolean) => {
      stored.spec = { ...stored.spec, suspend };
      rig.wait(60);
      return report().conditions?.map((one) => `${one.type} ${one.status} ${one.lastTransitionTime}`);
    };
    expect([false, true, true, false, false].map(aMinuteLater)).toEqual([
      undefined,
      ['Suspended True 2026-03-01T00:02:00Z'],
      ['Suspended True 2026-03-01T00:02:00Z'],
      ['Suspended False 2026-03-01T00:04:00Z'],
      ['Suspended False 2026-03-01T00:04:00Z'],
    ]);
  },
);
