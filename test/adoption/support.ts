import pLimit from 'p-limit';
import { expect, it } from 'vitest';
import { isFinished } from '../../src/api/kubernetes.ts';
import { listAll } from '../../src/kube/api.ts';
import { Informer } from '../../src/kube/informer.ts';
import { EVENTS, PODS, RUNS } from '../../src/kube/resources.ts';
import { run } from '../formats/support.ts';
import { eventually, openStage, type Stage } from '../support/stage.ts';

export const MANAGED = { 'holdfast.dev/manage': 'true' };
export const OURS = { managedBy: 'holdfast.dev/controller' };

export const resourceOf = ({ apiVersion, kind }) => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: true,
});

/** Tests that each get a namespace, and run together. */
export const scenariosOn =
  (cluster: () => any) =>
  (title: string, body, labels = {}) =>
    it.concurrent(title, async ({ onTestFinished }) =>
      body(await openStage(cluster(), onTestFinished, labels)),
    );

export function handleOn(stage: Stage, manifest) {
  const [resource, ref] = [resourceOf(manifest), stage.ref(manifest.metadata.name)];
  const read = () => stage.api.get(resource, ref);
  return {
    read,
    patch: (patch: object, options = {}) =>
      stage.api.patch(resource, ref, patch, { type: 'merge', ...options }),
    /** Waits until the status has these fields, and gives all of it. */
    status: (expected: object) =>
      eventually(
        async () => (await read())?.status,
        (status) => expect(status).toMatchObject(expected),
      ),
    /** Waits for the last condition, which kubectl shows as a Kubeflow job's state. */
    state: (type: string) =>
      eventually(
        async () => (await read())?.status,
        (status) => expect(status?.conditions?.at(-1)).toMatchObject({ type, status: 'True' }),
      ),
    gone: () => eventually(async () => (await read()) === undefined),
  };
}

export async function create(stage: Stage, manifest) {
  const metadata = { ...manifest.metadata, namespace: stage.namespace };
  return handleOn(stage, await stage.api.create(resourceOf(manifest), { ...manifest, metadata }));
}

/** Waits for the stage's own watch too, which can lag behind a status that counts these pods. */
export const hasCreated = (stage: Stage, names: string[]) =>
  eventually(
    () => stage.created.toSorted(),
    (created) => expect(created).toEqual(names),
  );

export const eventAbout = (stage: Stage, name: string, reason: string, kind?: string) =>
  eventually(async () =>
    (await listAll(stage.api, EVENTS, { namespace: stage.namespace })).find(
      ({ involvedObject: about, ...event }) =>
        about.name === name && event.reason === reason && (kind ?? about.kind) === about.kind,
    ),
  );

/** The garbage collector looks for new kinds every 30 s. Until it knows Runs, an orphaning delete misses them. */
export async function collectorKnowsRuns(stage: Stage) {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'none', uid: 'none' }];
  const probe = run({ suspend: true }, { ...stage.ref('probe'), ownerReferences });
  await stage.api.create(RUNS, probe);
  await eventually(async () => (await stage.api.get(RUNS, probe.metadata)) === undefined);
}

export type Fate = number | 'run' | 'evict';

/** For a fate that stops these peers. The test could not start one that was already being deleted. */
export async function onceRunning(stage: Stage, peers: string[], fate: Fate) {
  for (const name of peers) await stage.pod(name, (pod) => pod.status.phase === 'Running');
  return fate;
}

/** Plays the kubelet for every pod of the stage: each starts and meets its fate, and one that is deleted stops. */
export async function playKubelet(stage: Stage, fateOf: (pod) => Fate | Promise<Fate>) {
  const seen = [];
  const turns = new Map<string, Promise<unknown>>();
  const stopped = new Set<string>();
  const limit = pLimit(8);
  const inTurn = (uid: string, step: () => Promise<unknown>) =>
    turns.set(uid, Promise.resolve(turns.get(uid)).then(step));
  const live = async (pod) => {
    const { name } = pod.metadata;
    await limit(() => stage.start(name));
    const fate = await fateOf(pod);
    if (fate === 'evict') await stage.evict(name);
    else if (fate !== 'run') await limit(() => stage.exit(name, fate));
  };
  const watch = new Informer(stage.api, PODS, {
    namespace: stage.namespace,
    onChange: ({ type, object: pod }) => {
      const { uid, name, deletionTimestamp } = pod.metadata;
      if (type === 'added' && !isFinished(pod) && seen.push(pod)) inTurn(uid, () => live(pod));
      if (!deletionTimestamp || isFinished(pod) || stopped.has(uid)) return;
      stopped.add(uid);
      inTurn(uid, () => stage.exit(name, 143));
    },
  });
  await watch.start();
  return {
    seen,
    async stop() {
      watch.stop();
      await Promise.all(turns.values());
    },
  };
}
