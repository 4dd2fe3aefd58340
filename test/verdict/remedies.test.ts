import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CAUSES } from '../../src/api/causes.ts';
import { trimPod } from '../../src/verdict/trim.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import {
  account,
  deleting,
  event,
  exited,
  jsonLines,
  pod,
  request,
  running,
  scan,
  stamp,
  target,
} from './support.ts';

const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const KEEP = 'karpenter.sh/do-not-disrupt';
const DATALOADER =
  "RuntimeError: DataLoader worker (pid 212) is killed by signal: Bus error. It is possible that dataloader's workers are out of shared memory.";
const NCCL =
  'NCCL WARN Error: failed to extend /dev/shm/nccl-WU88OE to 9637892 bytes, error: No space left on device (28)';

const failed = (code: number, exit = {}, container = {}, spec = {}) =>
  pod('Failed', [exited(code, 50, exit)], {
    spec: { containers: [{ name: 'main', ...container }], ...spec },
  });
const stopped = (reason: string, message: string, container = {}) =>
  pod('Failed', [exited(137, 50)], {
    reason,
    message,
    spec: { containers: [{ name: 'main', ...container }] },
  });
const waiting = (reason: string, message: string) =>
  pod('Pending', [{ name: 'main', restartCount: 0, state: { waiting: { reason, message } } }]);
const OOM = { reason: 'OOMKilled' };
const LIMITED = { resources: { limits: { memory: '1Gi' } } };
const SHM = { volumeMounts: [{ name: 'shm', mountPath: '/dev/shm' }] };
const SMALL = { volumes: [{ name: 'shm', emptyDir: { medium: 'Memory', sizeLimit: '1Gi' } }] };

describe('the remedy', () => {
  // prettier-ignore
  it.each([
    ['a bus error', failed(135), /most often.*\/dev\/shm.*Mount an emptyDir/],
    ["a DataLoader's complaint", failed(1, { message: DATALOADER }), /ran out of \/dev\/shm.*Mount an emptyDir/],
    ["NCCL's complaint, far from the end", failed(1, { message: `${NCCL}\n${'closing\n'.repeat(70)}` }), /ran out of \/dev\/shm/],
    ['a volume at /dev/shm that is too small', failed(135, {}, SHM, SMALL), /Raise the sizeLimit of the volume shm from 1Gi/],
    ["the host's /dev/shm", failed(135, {}, {}, { hostIPC: true }), /the node's/],
    ['a bus error in a crash loop', pod('Running', [{ ...running(), restartCount: 3, lastState: exited(135, 50).state }], { spec: { restartPolicy: 'OnFailure' } }), /Mount an emptyDir/],
    ['a memory limit', failed(137, OOM, LIMITED), /^Raise the container's memory limit/],
    ['a memory limit that files count against', failed(137, OOM, { ...LIMITED, ...SHM }, SMALL), /volume shm count/],
    ["a pod's memory limit", failed(137, OOM, {}, LIMITED), /^Raise the pod's memory limit/],
    ['no memory limit', failed(137, OOM), /no memory limit.*Request/],
    ["an emptyDir's limit", stopped('Evicted', 'Usage of EmptyDir volume "x" exceeds the limit "5Mi".'), /^Raise the sizeLimit of the emptyDir x,/],
    ["a pod's storage limit", stopped('Evicted', 'Pod ephemeral local storage usage exceeds the total limit of containers 5Mi.'), /^Raise the ephemeral-storage limit,/],
    ["a node's full disk", stopped('Evicted', 'The node was low on resource: ephemeral-storage.'), /^Request as much ephemeral-storage/],
    ["a node's memory, within the request", stopped('Evicted', 'The node was low on resource: memory.', LIMITED), /kept within its request/],
    ["a pod's deadline", stopped('DeadlineExceeded', 'Pod was active on the node longer than the specified deadline'), /in the pod's spec/],
    ['an image that runs as root', waiting('CreateContainerConfigError', 'container has runAsNonRoot and image will run as root'), /runAsUser/],
    ['a missing Secret', waiting('CreateContainerConfigError', 'secret "s" not found'), /^Create the ConfigMap, Secret/],
    ['a rate limit', waiting('ErrImagePull', '429 Too Many Requests'), /being limited/],
  ])('for %s', (_, subject, remedy) => {
    expect(scan([jsonLines(subject)]).verdicts[0]?.remedy).toMatch(remedy);
  });

  it('in an Incident does not send anyone to the logs once the pod has gone', () => {
    const subject = failed(1, { message: 'no such shard' });
    const spec = verdictOf({ pod: subject });
    const incident = {
      apiVersion: 'holdfast.dev/v1',
      kind: 'Incident',
      metadata: { name: 'pod-uid', namespace: 'ml' },
      spec,
    };
    const remedy = (...records: object[]) => scan([jsonLines(...records)]).verdicts[0]?.remedy;
    expect(remedy(incident, subject)).toMatch(/^Read the container's logs/);
    expect(remedy(incident)).toMatch(/^Start from its last words/);
  });
});

describe('no remedy', () => {
  const ACTORS = [
    'User',
    'ServiceAccount',
    'ClusterAutoscaler',
    'Karpenter',
    'KEDA',
    'Kueue',
    'Volcano',
    'Descheduler',
    'VPA',
    'SpotHandler',
    'CloudProvider',
    'Scheduler',
    'Kubelet',
    'NodeController',
    'DeviceTaintController',
    'Holdfast',
    undefined,
  ];
  const FLAGS = [
    'safe',
    'keep',
    'fixed',
    'budget',
    'run',
    'limit',
    'shm',
    'fallback',
    'gone',
    'pending',
    'deadline',
    'tolerant',
    'expendable',
    'emptyDir',
    'busError',
  ];
  const scenes = fc.record(Object.fromEntries(FLAGS.map((flag) => [flag, fc.boolean()])));

  function evidenceOf(has: Record<string, boolean>) {
    const annotations = {
      ...(has.safe && { [SAFE]: 'false' }),
      ...(has.keep && { [KEEP]: 'true' }),
      ...(has.fixed && { 'volcano.sh/preemptable': 'false' }),
    };
    const container = {
      name: 'main',
      ...(has.limit && LIMITED),
      ...(has.shm && SHM),
      ...(has.fallback && { terminationMessagePolicy: 'FallbackToLogsOnError' }),
    };
    const subject = pod(has.pending ? 'Pending' : 'Failed', [exited(has.busError ? 135 : 1, 50)], {
      metadata: { annotations, labels: has.run ? { 'holdfast.dev/run': 'r' } : {} },
      spec: {
        containers: [container],
        tolerations: has.tolerant ? [{ operator: 'Exists' }] : [],
        priority: has.expendable ? -100 : 0,
      },
    });
    const announcement = event(
      'TerminationGracePeriodExpiring',
      `All pods will be deleted by ${stamp(80)}`,
      10,
      'karpenter',
      { kind: 'Node', name: 'n1' },
    );
    return {
      pod: trimPod(subject),
      podGone: has.gone ? {} : undefined,
      events: has.deadline ? [announcement] : [],
      disruptionBudgets: has.budget ? ['b'] : [],
    };
  }

  it('advises what was there, is bypassed, does not exist or is gone, for any cause and actor', () => {
    fc.assert(
      fc.property(scenes, (has) => {
        const evidence = evidenceOf(has);
        const summary = has.emptyDir ? 'Usage of EmptyDir volume "x" exceeds the limit' : 'It ended.';
        for (const [cause, kind] of CAUSES.flatMap((one) => ACTORS.map((actor) => [one, actor]))) {
          const { remedy } = verdictOf(evidence, {
            cause,
            actor: kind && { kind },
            summary,
            confidence: 'Likely',
            facts: [],
          });
          const isBypassed =
            cause === 'ScaleDown'
              ? kind === 'ClusterAutoscaler'
                ? has.expendable
                : has.deadline || (kind === 'Karpenter' && has.tolerant)
              : cause !== 'Evicted' || kind === 'SpotHandler' || kind === 'CloudProvider';
          const unfit: [RegExp, boolean][] = [
            [
              /safe-to-evict/,
              has.safe || isBypassed || kind !== 'ClusterAutoscaler' || cause !== 'ScaleDown',
            ],
            [
              /do-not-disrupt/,
              has.keep || isBypassed || kind === 'ClusterAutoscaler' || cause !== 'ScaleDown',
            ],
            [/PodDisruptionBudget/, has.budget || has.pending || isBypassed],
            [/preemptable/, has.fixed],
            [/Raise the \S+ memory limit/, !has.limit],
            [/sizeLimit/, !has.emptyDir],
            [/ephemeral-storage limit/, has.emptyDir],
            [/Mount an emptyDir/, has.shm],
            [/FallbackToLogsOnError/, has.fallback],
            [/container's logs|kubectl logs/, has.gone],
            [/as a Holdfast Run|A Run does/, has.run],
            [/undefined|^$/, true],
          ];
          const faults = unfit.filter(([advice, isUnfit]) => isUnfit && advice.test(remedy));
          if (faults.length > 0) expect.fail(`${cause} by ${kind}: ${remedy}`);
        }
      }),
      { seed: 6, numRuns: 100 },
    );
  });
});

describe('the remedy for an eviction', () => {
  it.each([
    ['holdfast.dev/v1', 'Run', 'Set protection: AllEvictions'],
    ['batch/v1', 'Job', 'Give its job the label holdfast.dev/protect=AllEvictions'],
  ])('advises a budget in the terms of a %s %s', (apiVersion, kind, remedy) => {
    const metadata = {
      ...deleting(50),
      labels: { 'holdfast.dev/run': 'r', 'holdfast.dev/run-uid': 'u' },
      ownerReferences: [{ apiVersion, kind, name: 'r', uid: 'u', controller: true }],
    };
    const conditions = [target('EvictionByEvictionAPI', 50)];
    const subject = pod('Failed', [exited(143, 51)], { metadata, conditions });
    const requests = [request('evict', account('descheduler-sa'), 50)];
    expect(verdictOf({ pod: subject, requests }).remedy).toContain(remedy);
  });

  it('names the budget that let the pod go', () => {
    const subject = pod('Failed', [exited(143, 51)], {
      metadata: deleting(50),
      conditions: [target('EvictionByEvictionAPI', 50)],
    });
    const requests = [request('evict', account('descheduler-sa'), 50)];
    expect(verdictOf({ pod: subject, requests, disruptionBudgets: ['b'] }).remedy).toMatch(
      /policy\. Its budget b let it go/,
    );
  });
});
