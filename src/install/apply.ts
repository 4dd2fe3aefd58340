/** Brings a cluster in line with an installation's objects. */
import { UserError } from '../util/errors.ts';
import { sameKind } from '../api/job-kinds.ts';
import type { KubeObject, Manifest } from '../api/kubernetes.ts';
import { hasEnded } from '../api/run.ts';
import { type Api, keyOf, listAll, type Resource } from '../kube/api.ts';
import { ignoring } from '../kube/errors.ts';
import * as kinds from '../kube/resources.ts';
import { established } from './crds.ts';
import { manifestsOf, namespaceManifests } from './installation.ts';
import { helmReleaseOf, HOLDFAST_SELECTOR, INSTALLED_KINDS, OPERATOR_SELECTOR } from './metadata.ts';
import type { Scope } from './template.ts';

/** `--crds-only` uses another field manager. With this one, its apply would remove the CRDs' annotations. */
const FIELD_MANAGER = 'holdfast-install';
const OLDEST_MINOR = 30;

const APPLIED: Resource[] = [...INSTALLED_KINDS, kinds.CRDS, kinds.DEPLOYMENTS];

export interface Outcome {
  object: Pick<Manifest, 'kind' | 'metadata'>;
  change: 'created' | 'configured' | 'unchanged' | 'deleted';
}

/** Undefined if the cluster does not serve the kind. */
function listIfServed<T extends KubeObject>(
  api: Api,
  resource: Resource<T>,
  labelSelector?: string,
): Promise<T[] | undefined> {
  return listAll(api, resource, { labelSelector }).catch(ignoring(404));
}

/** Says why the cluster cannot take this installation, before anything is written. */
async function obstacleTo(api: Api, { values, release }: Scope): Promise<string | undefined> {
  const version = await api.version();
  if (Number(/^v?1\.(\d+)/.exec(version)?.[1]) < OLDEST_MINOR)
    return `Holdfast needs Kubernetes 1.${OLDEST_MINOR} or later, and this cluster has ${version}.`;

  const labelSelector = OPERATOR_SELECTOR;
  for (const { metadata } of await listAll(api, kinds.DEPLOYMENTS, { labelSelector })) {
    const helmRelease = helmReleaseOf(metadata);
    if (helmRelease)
      return `Holdfast is installed as the Helm release ${helmRelease} in ${metadata.namespace}. Change it with helm upgrade.`;
    if (metadata.namespace !== release.namespace)
      return `Holdfast is installed in ${metadata.namespace}, and a cluster can have only one. Pass -n ${metadata.namespace}, or uninstall it first.`;
  }
  for (const setting of ['namespaces', 'adoptNamespaces', 'secretNamespaces'] as const)
    for (const name of values[setting])
      if (name !== release.namespace && !(await api.get(kinds.NAMESPACES, { name })))
        return `${setting} names the namespace ${name}, which does not exist.`;
  if (values.podMonitor.enabled && !(await listIfServed(api, kinds.POD_MONITORS, labelSelector)))
    return "podMonitor.enabled needs the Prometheus operator's PodMonitor CRD, which this cluster lacks.";

  const runs = values.observeOnly ? await listIfServed(api, kinds.RUNS) : undefined;
  const unfinished = runs?.find((run) => run.status && !hasEnded(run));
  return (
    unfinished &&
    `Run ${keyOf(unfinished.metadata)} has not ended, and an operator that only observes would abandon it. Let it end, or run holdfast uninstall first.`
  );
}

async function apply(api: Api, manifest: Manifest): Promise<Outcome & { uid: string }> {
  const resource = APPLIED.find((known) => sameKind(known, manifest));
  if (!resource) throw new Error(`an installation has no ${manifest.kind}`);
  const ref = { namespace: manifest.metadata.namespace, name: manifest.metadata.name ?? '' };
  const before = await api.get(resource, ref);
  const { metadata } = await api.patch(resource, ref, manifest, {
    type: 'apply',
    fieldManager: FIELD_MANAGER,
    strict: true,
  });
  if (resource === kinds.CRDS) await established(api, ref.name);
  const change = metadata.resourceVersion === before?.metadata.resourceVersion ? 'unchanged' : 'configured';
  return { object: manifest, change: before ? change : 'created', uid: metadata.uid };
}

export async function* install(api: Api, scope: Scope): AsyncGenerator<Outcome> {
  const manifests = manifestsOf(scope);
  const obstacle = await obstacleTo(api, scope);
  if (obstacle) throw new UserError(obstacle);

  const { name, namespace } = scope.release;
  for (const object of namespaceManifests(namespace)) {
    if (await api.get(kinds.NAMESPACES, { name: namespace })) continue;
    await api.create(kinds.NAMESPACES, object);
    yield { object, change: 'created' };
  }
  const wanted = new Set<string>();
  for (const manifest of manifests) {
    const outcome = await apply(api, manifest);
    wanted.add(outcome.uid);
    yield outcome;
  }
  // What an earlier installation had and this one lacks is deleted, which takes back its permissions.
  const labelSelector = `${HOLDFAST_SELECTOR},app.kubernetes.io/instance=${name}`;
  for (const resource of INSTALLED_KINDS) {
    for (const { metadata } of (await listIfServed(api, resource, labelSelector)) ?? []) {
      // A user's own object may carry the same labels.
      const isOurs = metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER);
      if (!isOurs || wanted.has(metadata.uid)) continue;
      await api.delete(resource, metadata, { preconditions: { uid: metadata.uid } });
      yield { object: { kind: resource.kind, metadata }, change: 'deleted' };
    }
  }
}
