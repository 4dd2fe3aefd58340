/** Edits of a ScaledJob through kubectl. KEDA deletes its Jobs as soon as one is stored without `gradual`. */
import { afterAll, beforeAll, expect, it } from 'vitest';
import { NAMESPACES } from '../../src/kube/resources.ts';
import { describeCluster } from '../support/cluster.ts';
import {
  defineKind,
  eventually,
  openStage,
  overriding,
  ownedBy,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';

const labels = { 'holdfast.dev/protect': 'true' };
const GRADUAL = { rollout: { strategy: 'gradual' } };
const scaledJob = (metadata = {}, spec = {}) => ({
  apiVersion: 'keda.sh/v1alpha1',
  kind: 'ScaledJob',
  metadata: { name: 's', ...metadata },
  spec,
});
const EDITED = scaledJob({}, { maxReplicaCount: 3 });
/** A Job that the operator's watch never shows, as if it had only just been made. */
const UNSEEN = 'unseen';

describeCluster('an edit of a ScaledJob whose Job is running', () => {
  let cluster, operator, scaledJobs;
  /** The operator's lists and patches, each as `VERB KIND NAMESPACE`. */
  const requests = [];
  const wrap = (api) =>
    overriding(api, {
      async *watch(...args) {
        for await (const event of api.watch(...args)) if (event.object.metadata?.name !== UNSEEN) yield event;
      },
      list: (resource, selection) =>
        api
          .list(resource, selection)
          .finally(() => requests.push(`list ${resource.kind} ${selection?.namespace}`)),
      patch(resource, ref, ...rest) {
        requests.push(`patch ${resource.kind} ${ref.namespace}`);
        return api.patch(resource, ref, ...rest);
      },
    });
  beforeAll(async () => {
    cluster = await startStageCluster();
    scaledJobs = await defineKind(cluster, 'keda.sh/v1alpha1', 'ScaledJob');
    operator = await startTestOperator(cluster, { ...WITH_WEBHOOKS, wrap });
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });

  async function running(onTestFinished, manifest: object, namespaceLabels = {}, job = 's-x') {
    const stage = await openStage(cluster, onTestFinished, namespaceLabels);
    const read = () => stage.api.get(scaledJobs, stage.ref('s'));
    await stage.kubectl(['apply', '-f', '-'], manifest);
    await eventually(async () => JSON.stringify((await read()).spec).includes('gradual'));
    const metadata = { ...ownedBy(await read()), labels: { 'scaledjob.keda.sh/name': 's' } };
    const pod = await stage.job(job, { metadata });
    const send = async (verb: string, edited: object) => {
      const { stdout, stderr } = await stage.kubectl([verb, '-f', '-', '-o', 'json'], edited);
      return { strategy: JSON.parse(stdout).spec.rollout?.strategy, stderr };
    };
    return { stage, read, pod, send };
  }
  const KEPT = { strategy: 'gradual', stderr: expect.stringContaining('Holdfast keeps') };

  it.concurrent.for([
    ['replace', 'the label', scaledJob({ labels })],
    ['replace', "the pods' label", scaledJob({}, { jobTargetRef: { template: { metadata: { labels } } } })],
    ['replace', 'the label and the deprecated field', scaledJob({ labels }, { rolloutStrategy: 'gradual' })],
    ['apply', 'the label and its own strategy', scaledJob({ labels }, GRADUAL)],
  ] as const)('%s without %s keeps gradual until the Job ends', async ([verb, , manifest], t) => {
    const { stage, read, pod, send } = await running(t.onTestFinished, manifest);
    expect(await send(verb, EDITED)).toEqual(KEPT);
    expect(await send('replace', scaledJob({}, { maxReplicaCount: 4 }))).toEqual(KEPT);
    await stage.exit(pod, 0);
    const { metadata, spec } = await eventually(read, (one) => expect(one.spec.rollout).toBeUndefined());
    expect([metadata.annotations, spec]).toEqual([undefined, { maxReplicaCount: 4 }]);
  });

  it.concurrent('keeps gradual for a Job that is too new for the cache', async (t) => {
    const { stage, send } = await running(t.onTestFinished, scaledJob({ labels }), {}, UNSEEN);
    expect(await send('replace', EDITED)).toEqual(KEPT);
    // The webhook asks first, and then the controller, which without webhooks has nothing to stop its patch.
    await eventually(() => requests.filter((one) => one === `list Job ${stage.namespace}`).length >= 2);
    expect(requests).not.toContain(`patch ScaledJob ${stage.namespace}`);
  });

  it.concurrent('keeps gradual after the namespace has opted out', async (t) => {
    const { stage, pod, send } = await running(t.onTestFinished, scaledJob(), labels);
    const isProtected = ({ metadata }) => 'karpenter.sh/do-not-disrupt' in (metadata.annotations ?? {});
    await stage.pod(pod, isProtected);
    const patch = { metadata: { labels: { 'holdfast.dev/protect': null } } };
    await stage.api.patch(NAMESPACES, { name: stage.namespace }, patch, { type: 'merge' });
    await stage.pod(pod, (one) => !isProtected(one));
    expect(await send('replace', EDITED)).toEqual(KEPT);
  });

  it.concurrent.for([
    ['asks for another strategy', scaledJob({ labels }), { rollout: { strategy: 'immediate' } }, 'immediate'],
    ['was never protected', scaledJob({}, GRADUAL), {}, undefined],
  ] as const)('only warns if it %s', async ([, manifest, spec, strategy], t) => {
    const { send } = await running(t.onTestFinished, manifest);
    expect(await send('replace', { ...manifest, spec })).toEqual({
      strategy,
      stderr: expect.stringContaining('KEDA will delete'),
    });
  });
});
