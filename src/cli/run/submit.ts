/** Creates a file's objects, all or none. */
import type { Dispatcher, DispatcherManifest } from '../../api/dispatcher.ts';
import { UserError } from '../../util/errors.ts';
import { controllerOf, type KubeObject, type Manifest } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { runOf } from '../../api/ownership.ts';
import { awaitedService, parseRunSpec, type Run, type RunManifest } from '../../api/run.ts';
import { messageOf } from '../../util/text.ts';
import { buildPod } from '../../engine/run/objects.ts';
import type { Api, Resource } from '../../kube/api.ts';
import { ApiError, hasCode, ignoring, isAlreadyExists } from '../../kube/errors.ts';
import * as kinds from '../../kube/resources.ts';
import { withSshKeys } from '../../kube/ssh-keys.ts';
import { creationRefusal } from '../../operator/runs/refusal.ts';
import { warn } from '../common/output.ts';
import { ownCompanions } from './companions.ts';
import { explainRefusal, type Locate } from './refusals.ts';

export interface Located<T> {
  manifest: T;
  locate: Locate;
}

export interface Submission {
  runs: Located<RunManifest>[];
  dispatchers: Located<DispatcherManifest>[];
  /** In the order of their creation. */
  companions: Located<Manifest>[];
}

export interface Submitted {
  runs: Run[];
  dispatchers: Dispatcher[];
  /** Deletes what was created. Companions and Dispatchers that were there before stay. */
  undo(): Promise<void>;
}

function resourceOf({ apiVersion, kind }: Manifest): Resource {
  const known = [kinds.RUNS, kinds.NAMESPACES, kinds.PRIORITY_CLASSES].find((one) => one.kind === kind);
  return known ?? kinds.namespaced(apiVersion, kind);
}

/** The Runs, and for each Dispatcher one like those that it will make. */
export function allRuns({ runs, dispatchers }: Submission): Submission['runs'] {
  const samples = dispatchers.map(({ manifest, locate }): Located<RunManifest> => ({
    manifest: { ...manifest, kind: 'Run', spec: manifest.spec.run },
    locate: (path) => locate(path[0] === 'spec' ? path.toSpliced(1, 0, 'run') : path),
  }));
  return [...runs, ...samples];
}

/** As kubectl does: the file's namespace wins over the context's, and must not contradict `-n`. */
export function inNamespace(submission: Submission, fallback: string, asked?: string): Submission {
  const { runs, dispatchers, companions } = submission;
  const place = <T extends Manifest>({ manifest, locate }: Located<T>): Located<T> => {
    if (!resourceOf(manifest).namespaced) return { manifest, locate };
    const namespace = manifest.metadata.namespace ?? asked ?? fallback;
    if (asked && namespace !== asked) {
      throw new UserError(
        `${locate(['metadata', 'namespace'])}: is "${namespace}", but --namespace is "${asked}"`,
      );
    }
    return { manifest: { ...manifest, metadata: { ...manifest.metadata, namespace } }, locate };
  };
  return { runs: runs.map(place), dispatchers: dispatchers.map(place), companions: companions.map(place) };
}

export async function submit(api: Api, submission: Submission): Promise<Submitted> {
  await dryRunAll(api, submission);

  const created: [Resource, KubeObject][] = [];
  const undo = async (): Promise<void> => {
    for (const [resource, { metadata }] of created.toReversed()) {
      await api
        .delete(resource, metadata, { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' })
        .catch((error: unknown) =>
          warn(`${resource.kind} ${metadata.name} is left behind: ${messageOf(error)}`),
        );
    }
  };
  const runs: Run[] = [];
  const dispatchers: Dispatcher[] = [];
  try {
    for (const { manifest } of submission.companions) {
      const object = await write(api, await withSshKeys(manifest), false);
      if (object) created.push([resourceOf(manifest), object]);
    }
    for (const { manifest } of submission.runs) {
      const run = await api.create(kinds.RUNS, manifest, { strict: true });
      created.push([kinds.RUNS, run]);
      runs.push(run);
      await ownCompanions(api, run);
    }
    for (const { manifest } of submission.dispatchers) {
      const { dispatcher, isNew } = await applyDispatcher(api, manifest);
      if (isNew) created.push([kinds.DISPATCHERS, dispatcher]);
      dispatchers.push(dispatcher);
    }
  } catch (error) {
    await undo();
    throw error;
  }
  return { runs, dispatchers, undo };
}

/** Uses server-side apply even to create, so that a field later removed from the file is removed from the object. */
async function applyDispatcher(
  api: Api,
  manifest: DispatcherManifest,
): Promise<{ dispatcher: Dispatcher; isNew: boolean }> {
  const { namespace, name } = manifest.metadata;
  if (!name)
    return { dispatcher: await api.create(kinds.DISPATCHERS, manifest, { strict: true }), isNew: true };
  const before = await api.get(kinds.DISPATCHERS, { namespace, name });
  if (before?.metadata.deletionTimestamp)
    throw new UserError(
      `Dispatcher ${name} has been deleted and is waiting for its Runs. Try again once it has gone.`,
    );
  const dispatcher = await api.patch(kinds.DISPATCHERS, { namespace, name }, manifest, {
    type: 'apply',
    strict: true,
  });
  return { dispatcher, isNew: !before };
}

/** Returns the object if it is new. A companion that exists is updated, as by kubectl apply. */
async function write(api: Api, manifest: Manifest, dryRun: boolean): Promise<KubeObject | undefined> {
  const resource = resourceOf(manifest);
  try {
    return await api.create(resource, manifest, { dryRun, strict: true });
  } catch (error) {
    if (resource === kinds.RUNS || !isAlreadyExists(error)) throw error;
    const { namespace, name = '' } = manifest.metadata;
    await api.patch(resource, { namespace, name }, manifest, { type: 'apply', dryRun, strict: true });
    return undefined;
  }
}

/** Has the API server check everything, and a pod of each role, before anything is made. */
async function dryRunAll(api: Api, submission: Submission): Promise<void> {
  const { runs, dispatchers, companions } = submission;
  const coming = companions
    .filter(({ manifest }) => manifest.kind === 'Namespace')
    .map(({ manifest }) => manifest.metadata.name);
  const problems: string[] = [];
  for (const { manifest, locate } of [...runs, ...dispatchers, ...companions]) {
    try {
      await write(api, manifest, true);
    } catch (error) {
      if (hasCode(error, 404) && error.details?.kind === 'namespaces' && coming.includes(error.details.name))
        continue;
      const lines = error instanceof ApiError ? explainRefusal(error, manifest, locate) : undefined;
      if (!lines) throw error;
      problems.push(...lines);
    }
  }
  if (problems.length === 0)
    for (const run of allRuns(submission)) problems.push(...(await dryRunPods(api, run)));
  if (problems.length === 0) for (const run of runs) problems.push(...(await takenService(api, run)));
  if (problems.length > 0) throw new UserError(problems.join('\n'));
}

/** Another Run gives up its Service when it ends. Anyone else's, even a finished JobSet's, would be waited for for ever. */
async function takenService(api: Api, { manifest, locate }: Located<RunManifest>): Promise<string[]> {
  const name = awaitedService(manifest);
  if (!name) return [];
  const { namespace } = manifest.metadata;
  const service = await api.get(kinds.SERVICES, { namespace, name }).catch(ignoring(403));
  if (!service || runOf(service) || service.metadata.deletionTimestamp) return [];
  const owner = controllerOf(service);
  const holder = owner ? `its ${owner.kind} ${owner.name}` : 'it';
  return [
    `${locate(['metadata', 'name'])}: the Service ${name} exists already, and this job's pods need that name to find each other. Delete ${holder}, use another namespace, or change that name in the manifest`,
  ];
}

/** Only a fault in the template counts. A quota is waited for, and the user need not be allowed to make pods. */
async function dryRunPods(api: Api, { manifest, locate }: Located<RunManifest>): Promise<string[]> {
  const parsed = parseRunSpec(manifest.spec);
  if (!parsed.ok) return [];
  const { name, generateName, namespace } = manifest.metadata;
  const metadata = { name: name ?? `${generateName}x`, namespace, uid: 'rehearsal', resourceVersion: '' };
  const problems: string[] = [];
  for (const [position, role] of parsed.spec.roles.entries()) {
    const start = { role: { ...role, inputs: undefined }, index: 0, attempt: 0 };
    const pod = buildPod({ metadata, spec: parsed.spec }, start);
    // As the user wrote them, so that the server's paths are the file's.
    const { containers, initContainers } = role.template.spec;
    const body = {
      ...pod,
      metadata: { ...pod.metadata, ownerReferences: [] },
      spec: { ...pod.spec, containers, initContainers },
    };
    try {
      await api.create(kinds.PODS, body, { dryRun: true, strict: true });
    } catch (error) {
      if (!(error instanceof ApiError) || creationRefusal(role.name, error).reason !== 'InvalidTemplate')
        continue;
      const inTemplate = (path: FieldPath): string =>
        locate(['spec', 'roles', position, 'template', ...path]);
      problems.push(...(explainRefusal(error, pod, inTemplate) ?? []));
    }
  }
  return problems;
}
