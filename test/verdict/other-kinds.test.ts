/** Verdicts on the pods of Ray, Argo and Kubeflow Trainer. */
import { expect, it } from 'vitest';
import { Collector } from '../../src/verdict/collector.ts';
import { buildReport } from '../../src/verdict/report.ts';
import { parseTarget } from '../../src/verdict/target.ts';
import { closed, exited, instant, pod, request, stamp, target } from './support.ts';

const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
const job = (apiVersion: string, kind: string, owner?, status = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: 'x', namespace: 'ml', uid: kind, ...(owner && ownedBy(owner)), ...metadata },
  spec: {},
  status,
});

function why(asked: string, objects: object[], requests = []) {
  const collector = new Collector(parseTarget(asked, 'ml'));
  for (const object of objects) collector.addObject(object);
  collector.requests.push(...requests);
  return buildReport(collector, { now: instant(200) });
}

function rayWorker(status: object, more = {}) {
  const rayJob = job('ray.io/v1', 'RayJob', undefined, status);
  const cluster = job('ray.io/v1', 'RayCluster', rayJob);
  const metadata = { ...ownedBy(cluster), ...closed(101), labels: { 'ray.io/node-type': 'worker' } };
  return [rayJob, cluster, pod('Failed', [exited(143, 101)], { metadata, ...more })];
}
const FAILED = { jobDeploymentStatus: 'Failed', endTime: stamp(100) };

it.each([
  ['system:serviceaccount:ray:kuberay-operator', {}, 'Completed'],
  [
    'system:serviceaccount:ray:kuberay-operator',
    { jobDeploymentStatus: 'Complete', endTime: stamp(100) },
    'Completed',
  ],
  ['system:serviceaccount:ray:kuberay-operator', FAILED, 'OwnerStopped'],
  ['ana', {}, 'Deleted'],
])('a Ray worker that %s deletes, in a RayJob with %j, is %s', (username, status, cause) =>
  expect(why('rayjob/x', rayWorker(status), [request('delete', username, 100)]).verdicts).toMatchObject([
    { cause },
  ]),
);

it('a RayJob is not faulted for a completionTime that the kind does not have', () => {
  const { notes, verdicts } = why(
    'rayjob/x',
    rayWorker(FAILED, { conditions: [target('EvictionByEvictionAPI', 90)] }),
  );
  expect(verdicts).toMatchObject([{ cause: 'Evicted' }]);
  expect(notes.map(({ type }) => type)).not.toContain('NoEndTime');
});

it("a CronWorkflow is asked about by its short name, and has its Workflows' pods", () => {
  const cron = job('argoproj.io/v1alpha1', 'CronWorkflow');
  const workflow = job('argoproj.io/v1alpha1', 'Workflow', cron);
  const step = pod('Failed', [exited(137, 50, { reason: 'OOMKilled' })], { metadata: ownedBy(workflow) });
  expect(why('cwf/x', [cron, workflow, step]).verdicts).toMatchObject([{ cause: 'OutOfMemory' }]);
});

it("a TrainJob with no pod says what its JobSet's Run waits for", () => {
  const adopted = { annotations: { 'holdfast.dev/adopted': 'JobSet' } };
  const trainJob = job('trainer.kubeflow.org/v1alpha1', 'TrainJob');
  const set = job('jobset.x-k8s.io/v1alpha2', 'JobSet', trainJob, {}, adopted);
  const conditions = [
    { type: 'Waiting', status: 'True', reason: 'QuotaExceeded', message: 'over the quota gpus' },
  ];
  const run = job('holdfast.dev/v1', 'Run', set, { conditions }, adopted);
  expect(why('trainjob/x', [trainJob, set, run]).notes).toContainEqual(
    expect.objectContaining({ type: 'Waiting', message: expect.stringContaining('over the quota gpus') }),
  );
});
