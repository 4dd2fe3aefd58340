/** Protection on a real control plane with the real scheduler. The test plays Karpenter and the kubelets. */
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { installCrds } from '../../src/install/crds.ts';
import { EVENTS, NODES, RUNS } from '../../src/kube/resources.ts';
import { systemClock } from '../../src/util/clock.ts';
import { hastyPool, karpenter, keptNode, spotNode, unprotectedGroup } from '../checks/held-nodes.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster, startTestCluster } from '../support/cluster.ts';
import {
  actingAs,
  CLUSTER_AUTOSCALER,
  defineKind,
  eventually,
  KARPENTER,
  openStage,
  ownedBy,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { createPod } from './support.ts';

const FIRST = 'r-worker-0-0';
const PROTECT = 'holdfast.dev/protect';
const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const DISRUPT = 'karpenter.sh/do-not-disrupt';
const marked = ({ metadata: { annotations = {} } }) => annotations[SAFE] === 'false';
const merge = (stage, resource, ref, patch) => stage.api.patch(resource, ref, patch, { type: 'merge' });

const RESTARTS = 'holdfast.dev/restarts';
const AVOID = 'holdfast.dev/avoid';
const KEEP = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true', [DISRUPT]: 'true' };
const DRIFTED = [{ type: 'Drifted', status: 'True' }];

let nodesAdded = 0;

/** Nodes with room for so many pods, which the scheduler gives only to the pods of `pooled`. */
async function addPool(stage, ...sizes: number[]) {
  const names = sizes.map(() => `${stage.namespace}-${1000 + nodesAdded++}`);
  for (const [i, name] of names.entries()) {
    await stage.addNode(name, { labels: { pool: stage.namespace } });
    await merge(
      stage,
      NODES,
      { name },
      { spec: { taints: [{ key: stage.namespace, effect: 'NoSchedule' }] } },
    );
    const status = { allocatable: { pods: sizes[i], cpu: sizes[i], memory: '8Gi' } };
    await stage.api.patch(NODES, { name }, { status }, { type: 'merge', subresource: 'status' });
  }
  return names;
}
const pooled = ({ namespace }) => ({
  nodeSelector: { pool: namespace },
  tolerations: [{ key: namespace, operator: 'Exists' }],
});
const nodeOf = async (stage, pod) => (await stage.pod(pod, ({ spec }) => spec.nodeName)).spec.nodeName;
const nodeWhere = (stage, name, check) =>
  eventually(async () => ({ annotations: {}, ...(await stage.api.get(NODES, { name })).metadata }), check);
const kept = (stage, node) =>
  nodeWhere(stage, node, ({ annotations }) => expect(annotations).toMatchObject(KEEP));
const left = (stage, node, own = {}) =>
  nodeWhere(stage, node, ({ annotations: { 'node.alpha.kubernetes.io/ttl': _ttl, ...annotations } }) =>
    expect(annotations).toEqual(own),
  );
const closed = (stage, node, is = true) =>
  nodeWhere(stage, node, ({ labels }) =>
    expect(Object.keys(labels).some((key) => key.startsWith('closed.'))).toBe(is),
  );

/** Starts a group of three, each on a node of its own, and stops it but for its last member. Gives the nodes. */
async function beginRestart(stage, spec = {}, beforehand = async (_nodes) => {}) {
  await addPool(stage, 1, 1, 1);
  await stage.submit({
    restartScope: 'Group',
    roles: [role({ replicas: 3, template: template(pooled(stage)) })],
    ...spec,
  });
  const pods = [0, 1, 2].map((index) => `r-worker-${index}-0`);
  const nodes = await Promise.all(pods.map((pod) => nodeOf(stage, pod)));
  for (const pod of pods) await stage.start(pod);
  await beforehand(nodes);
  await merge(stage, NODES, { name: nodes[0] }, { spec: { unschedulable: true } });
  await stage.evict(pods[0]);
  await stage.exit(pods[0], 143);
  await stage.stopping(pods[1]);
  await stage.exit(pods[1], 143);
  await stage.gone(pods[1]);
  return nodes;
}

async function findings(stage, rule: string) {
  const { stdout } = await stage.holdfast(['check', '-o', 'json']);
  return JSON.parse(stdout).findings.flatMap((finding) => (finding.rule === rule ? finding.object : []));
}

describeCluster('beside Karpenter', () => {
  let cluster, nodeClaims, rayClusters;
  beforeAll(async () => {
    const flags = { 'kube-controller-manager': ['--controllers=*,-node-lifecycle-controller'] };
    cluster = await startTestCluster({ flags, scheduler: true });
    await installCrds(cluster.api);
    nodeClaims = await defineKind(cluster, 'karpenter.sh/v1', 'NodeClaim', false);
    rayClusters = await defineKind(cluster, 'ray.io/v1', 'RayCluster');
  });
  afterAll(() => cluster?.stop());

  const claim = (node: string, metadata = {}, conditions = []) =>
    cluster.api.create(nodeClaims, {
      apiVersion: 'karpenter.sh/v1',
      kind: 'NodeClaim',
      metadata: { name: `${node}-claim`, ...metadata },
      status: { nodeName: node, conditions },
    });

  describe('a running operator', () => {
    let operator;
    beforeAll(async () => {
      operator = await startTestOperator(cluster, WITH_WEBHOOKS);
    });
    afterAll(() => operator.stop());
    const scenario = (title: string, labels, body) =>
      it.concurrent(title, async ({ onTestFinished: finished }) =>
        body(await openStage(cluster, finished, labels), (username) => actingAs(cluster, username, finished)),
      );

    for (const [reason, kind] of [
      ['InstanceStopping', 'Node'],
      ['InstanceTerminating', 'NodeClaim'],
    ])
      scenario(`gives way to ${reason} on a ${kind}, but not to maintenance`, {}, async (stage, as) => {
        await stage.submit();
        await stage.start(FIRST);
        const { metadata } = await claim(stage.node, { finalizers: ['karpenter.sh/termination'] });
        const involvedObject = { kind, name: kind === 'Node' ? stage.node : metadata.name };
        const announce = (why) =>
          stage.api.create(EVENTS, {
            metadata: { namespace: 'default', generateName: 'karpenter-' },
            involvedObject,
            type: 'Warning',
            reason: why,
          });
        await announce('TerminatingOnInterruption');
        await stage.api.delete(nodeClaims, metadata);
        await expect(stage.evict(FIRST, await as(KARPENTER))).rejects.toMatchObject({ code: 429 });
        await announce(reason);
        await stage.stopping(FIRST);
        await stage.exit(FIRST, 143);
        await stage.incident(FIRST, { cause: 'NodeShutdown', chargedTo: 'disruptions' });
      });

    scenario("holds Karpenter off only for the pod's own duration", {}, async (stage, as) => {
      const lasting = (name, time) =>
        role({ name, template: template({}, { annotations: { [DISRUPT]: time } }) });
      await stage.submit({
        protection: 'AllEvictions',
        roles: [lasting('worker', '2s'), lasting('long', '1h')],
      });
      await createPod(stage, 'own', { annotations: { [DISRUPT]: '1h' } });
      await stage.pod(FIRST, ({ metadata }) => metadata.labels['holdfast.dev/budget']);
      for (const pod of [FIRST, 'r-long-0-0', 'own']) await stage.start(pod);
      await stage.pod(FIRST, ({ metadata }) => !metadata.labels['holdfast.dev/budget']);
      const autoscaler = await as(KARPENTER);
      await expect(stage.evict('r-long-0-0', autoscaler)).rejects.toMatchObject({ code: 429 });
      await expect(stage.evict(FIRST, await as(CLUSTER_AUTOSCALER))).rejects.toMatchObject({ code: 429 });
      await stage.evict(FIRST, autoscaler);
      await stage.exit(FIRST, 143);
      await stage.incident(FIRST, {
        cause: 'ScaleDown',
        protection: { explanation: `${DISRUPT}=2s protects a pod only for that long after its start.` },
      });
      expect((await stage.holdfast(['status'])).stdout).toMatch(/Pod\/own +1 +OwnAnnotation/);
    });

    scenario(
      "protects a Ray worker by its cluster's label, not its namespace's",
      { [PROTECT]: 'true' },
      async (stage, as) => {
        const ray = await stage.api.create(rayClusters, {
          apiVersion: 'ray.io/v1',
          kind: 'RayCluster',
          metadata: stage.ref('ray'),
        });
        const worker = (name, labels = {}) =>
          createPod(stage, name, { labels, ...ownedBy(ray) }, { restartPolicy: 'Always' });
        expect([marked(await worker('old')), marked(await worker('own', { [PROTECT]: 'true' }))]).toEqual([
          false,
          true,
        ]);
        await stage.start('old');
        await merge(stage, rayClusters, ray.metadata, { metadata: { labels: { [PROTECT]: 'true' } } });
        await stage.pod('old', marked);
        expect(marked(await worker('new'))).toBe(true);
        await expect(stage.evict('old', await as(KARPENTER))).rejects.toMatchObject({ code: 429 });
        await merge(stage, rayClusters, ray.metadata, { metadata: { labels: { [PROTECT]: null } } });
        await stage.pod('old', (pod) => !marked(pod));
      },
    );

    scenario(
      'protects a service only by a label of its own, and records nothing of it',
      { [PROTECT]: 'true' },
      async (stage) => {
        const deploy = (kind, name, labels = {}) => {
          const nodeSelector = { stage: stage.namespace };
          const spec = {
            selector: { matchLabels: { name } },
            template: template({ nodeSelector }, { labels: { name, ...labels } }),
          };
          return stage.kubectl(['create', '-f', '-'], {
            apiVersion: 'apps/v1',
            kind,
            metadata: { name },
            spec,
          });
        };
        const protectedOnes = (...names) =>
          eventually(
            () => stage.pods(),
            (pods) => {
              expect(pods).toHaveLength(5);
              expect(pods.filter(marked).map(({ metadata }) => metadata.labels.name)).toEqual(names);
            },
          );
        await merge(
          stage,
          NODES,
          { name: stage.node },
          { metadata: { labels: { stage: stage.namespace } }, spec: { taints: null } },
        );
        await deploy('Deployment', 'plain');
        await deploy('Deployment', 'later');
        await deploy('StatefulSet', 'set');
        await deploy('Deployment', 'templated', { [PROTECT]: 'true' });
        await deploy('DaemonSet', 'daemon', { [PROTECT]: 'true' });
        await protectedOnes('templated');
        await stage.kubectl(['label', 'deployment/later', 'statefulset/set', `${PROTECT}=true`]);
        await protectedOnes('later', 'set', 'templated');
        await stage.kubectl(['delete', 'pod', '-l', 'name=later']);
        await protectedOnes('later', 'set', 'templated');
        await stage.kubectl(['label', 'deployment/later', 'statefulset/set', `${PROTECT}-`]);
        await protectedOnes('templated');
        expect(await stage.incidents()).toEqual([]);
      },
    );

    scenario(
      "keeps a restarting group's healthy nodes, and its members return to them",
      {},
      async (stage) => {
        const own = { [DISRUPT]: 'true' };
        const nodes = await beginRestart(stage, {}, ([, , name]) =>
          merge(stage, NODES, { name }, { metadata: { annotations: own } }),
        );
        await Promise.all([kept(stage, nodes[1]), kept(stage, nodes[2]), left(stage, nodes[0])]);
        expect((await stage.holdfast(['status'])).stdout).toMatch(
          new RegExp(`${nodes[1]} +Run/r +0 +Restart`),
        );
        // The scheduler would rather use these, which have more room.
        await addPool(stage, 50, 50);
        await stage.exit('r-worker-2-0', 143);
        expect([await nodeOf(stage, 'r-worker-1-1'), await nodeOf(stage, 'r-worker-2-1')]).toEqual(
          nodes.slice(1),
        );
        await Promise.all([left(stage, nodes[1]), left(stage, nodes[2], own)]);
      },
    );

    scenario('keeps the nodes of a role that a rule restarts', {}, async (stage) => {
      const [node] = await addPool(stage, 1);
      const retries = { rules: [{ causes: ['Error'], action: 'Retry', restart: 'Role' }] };
      await stage.submit({ restartScope: 'ByRule', retries, roles: [role({ replicas: 2 })] });
      await Promise.all([stage.start(FIRST), stage.start('r-worker-1-0', node)]);
      await stage.exit(FIRST, 1);
      await stage.stopping('r-worker-1-0');
      await stage.exit('r-worker-1-0', 143);
      await stage.pod('r-worker-1-1');
      await kept(stage, node);
      await Promise.all([stage.start('r-worker-0-1'), stage.start('r-worker-1-1', node)]);
      await left(stage, node);
    });

    for (const [title, end] of Object.entries({
      deleted: (stage) => stage.api.delete(RUNS, stage.ref('r')),
      suspended: (stage) => stage.edit({ suspend: true }),
      unprotected: (stage) => stage.edit({ protection: 'None' }),
    }))
      scenario(`lets go of a restart's nodes when its Run is ${title}`, {}, async (stage) => {
        const [, node] = await beginRestart(stage);
        await kept(stage, node);
        await end(stage);
        await left(stage, node);
      });

    scenario(
      'steers new pods off a released node, and still uses it when no other has room',
      { [PROTECT]: 'true' },
      async (stage) => {
        const [large, small] = await addPool(stage, 50, 2);
        expect((await stage.holdfast(['release', `node/${large}`])).stdout).toContain(
          `keep off Node/${large}`,
        );
        await nodeWhere(stage, large, ({ annotations }) => expect(annotations[AVOID]).toContain('Released'));
        await stage.submit({ roles: [role({ template: template(pooled(stage)) })] });
        const job = await stage.job('j', { podSpec: pooled(stage) });
        expect([await nodeOf(stage, FIRST), await nodeOf(stage, job)]).toEqual([small, small]);
        expect(await nodeOf(stage, await stage.job('more', { podSpec: pooled(stage) }))).toBe(large);
        const unprotected = await createPod(stage, 'p', { labels: { [PROTECT]: 'false' } });
        expect(unprotected.spec.affinity).toBeUndefined();
      },
    );

    scenario(
      'closes a drifted node to protected pods, and opens it again when no other comes',
      { [PROTECT]: 'true' },
      async (stage) => {
        const [drifted] = await addPool(stage, 50);
        await stage.start(await stage.job('old'), drifted);
        await claim(drifted, {}, DRIFTED);
        const { annotations } = await closed(stage, drifted);
        await stage.submit({ roles: [role({ template: template(pooled(stage)) })] });
        const pods = [FIRST, await stage.job('j', { podSpec: pooled(stage) })];
        // That is what makes Karpenter buy a node.
        for (const pod of pods)
          await stage.pod(pod, ({ status }) => status.conditions?.[0].reason === 'Unschedulable');
        const [fresh] = await addPool(stage, 2);
        for (const pod of pods) expect(await nodeOf(stage, pod)).toBe(fresh);

        // Times are in whole seconds, and the check reports only a pod that is newer than the mark.
        await eventually(() => Date.now() >= Date.parse(JSON.parse(annotations[AVOID]).since) + 1000);
        expect(await nodeOf(stage, await stage.job('last', { podSpec: pooled(stage) }))).toBe(drifted);
        await closed(stage, drifted, false);
        expect(await findings(stage, 'node-cannot-empty')).toContain(`Node/${drifted}`);
      },
    );
  });

  it('check names what protection cannot mend, and release frees a node with no operator', async () => {
    const stage = await openStage(cluster, onTestFinished, { [PROTECT]: 'yes' });
    await defineKind(cluster, 'karpenter.sh/v1', 'NodePool', false);
    const items = [hastyPool(), unprotectedGroup, karpenter(), spotNode, keptNode(-120)];
    expect(
      await stage.kubectl(['create', '-f', '-'], { apiVersion: 'v1', kind: 'List', items }),
    ).toMatchObject({ code: 0 });
    const { stdout } = await stage.holdfast(['check', '-o', 'json']);
    expect(JSON.parse(stdout).findings.map(({ rule, object }) => `${rule} ${object}`)).toEqual(
      expect.arrayContaining([
        `protect-label-ignored Namespace/${stage.namespace}`,
        'restart-loses-nodes Run/group',
        'node-kept-too-long Node/kept',
        'interruptions-unannounced Deployment/karpenter',
      ]),
    );
    await stage.holdfast(['release', 'node/kept']);
    await left(stage, 'kept', { 'holdfast.dev/released': expect.any(String) });
  });

  it("a later operator takes over a restart's nodes, and lets go of those of a Run that is gone", async () => {
    const stages = [await openStage(cluster, onTestFinished), await openStage(cluster, onTestFinished)];
    const options = { namespaces: stages.map(({ namespace }) => namespace) };
    const first = await startTestOperator(cluster, options);
    const [nodes, orphaned] = await Promise.all(stages.map((stage) => beginRestart(stage)));
    const [stage, other] = stages;
    const { annotations } = await kept(stage, nodes[1]);
    await kept(other, orphaned[1]);
    await first.kill();
    await other.api.delete(RUNS, other.ref('r'));

    const second = await startTestOperator(cluster, options);
    onTestFinished(() => second.stop());
    await left(other, orphaned[1]);
    await stage.exit('r-worker-2-0', 143);
    expect(JSON.stringify((await stage.pod('r-worker-1-1')).spec.affinity)).toContain(nodes[1]);
    // Two members get the two nodes, and the third has none yet.
    await eventually(async () => (await stage.pods()).filter(({ spec }) => spec.nodeName).length === 2);
    expect((await kept(stage, nodes[1])).annotations[RESTARTS]).toBe(annotations[RESTARTS]);
    await addPool(stage, 1);
    await left(stage, nodes[1]);
  });

  it('the maximum time bounds a restart, and counts across a stream of short pods', async () => {
    async function start(clock) {
      const stage = await openStage(cluster, onTestFinished);
      const options = { namespaces: [stage.namespace], maxProtection: 5000, clock };
      const operator = await startTestOperator(cluster, options);
      onTestFinished(() => operator.stop());
      return stage;
    }
    async function restart() {
      let stoppedAt;
      const stage = await start({ ...systemClock, now: () => stoppedAt ?? Date.now() });
      await stage.submit({ restartScope: 'Group', retries: { backoff: { initialSeconds: 300 } } });
      await stage.start(FIRST);
      await stage.status({ running: 1 });
      // The operator's clock stands still until the node is seen to be kept, which a slow machine could miss.
      stoppedAt = Date.now();
      await stage.exit(FIRST, 1);
      await kept(stage, stage.node);
      stoppedAt = undefined;
      await nodeWhere(stage, stage.node, ({ annotations }) =>
        expect(annotations).not.toHaveProperty([DISRUPT]),
      );
    }
    async function stream() {
      let slowedAt = 0;
      const now = () => (slowedAt ? slowedAt + Math.floor((Date.now() - slowedAt) / 10) : Date.now());
      const stage = await start({ ...systemClock, now });
      const [large] = await addPool(stage, 50);
      await stage.submit({
        roles: [role({ replicas: 1000, parallelism: 2, template: template(pooled(stage)) })],
      });
      await nodeOf(stage, 'r-worker-1-0');
      let index = 0;
      const next = async () => {
        await stage.exit(`r-worker-${index}-0`, 0);
        return nodeOf(stage, `r-worker-${index++ + 2}-0`);
      };
      const isHeldTooLong = async (name) =>
        (await stage.api.get(NODES, { name })).metadata.annotations?.[AVOID]?.includes('HeldTooLong');
      await eventually(() => next().then(() => isHeldTooLong(large)));
      // The operator's clock slows down, or on a slow machine the maximum time would pass for the next node too.
      slowedAt = Date.now();
      const [small] = await addPool(stage, 3);
      await eventually(next, (node) => expect(node).toBe(small));
      expect([await next(), await next()]).toEqual([small, small]);
    }
    await Promise.all([restart(), stream()]);
  });
});
