/** The objects that a job's original controller would have made beside its pods. The job owns them. */
import { controllerOf, type KubeObject, type Manifest } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { JOB_FORMATS } from '../../formats/adoptable.ts';
import { omit } from '../../util/json.ts';
import type { Api, Resource } from '../../kube/api.ts';
import { clusterWide, SECRETS, VOLUME_CLAIMS } from '../../kube/resources.ts';
import { withSshKeys } from '../../kube/ssh-keys.ts';

const COMPANION_RESOURCES: Resource[] = [
  SECRETS,
  ...JOB_FORMATS.flatMap(({ companions = [] }) => companions),
];

export const secretsRemedy = (namespace = ''): string =>
  `To let the operator make one, add ${namespace} to the chart's secretNamespaces.`;

const ACCESS_REVIEWS = clusterWide<KubeObject & { status?: { allowed: boolean } }>(
  'authorization.k8s.io/v1',
  'SelfSubjectAccessReview',
);

/** True unless the API server says otherwise. */
export function mayUseSecrets(api: Api, namespace = ''): Promise<boolean> {
  const spec = { resourceAttributes: { namespace, verb: 'create', resource: SECRETS.plural } };
  return api.create(ACCESS_REVIEWS, { metadata: {}, spec }, { urgent: true }).then(
    ({ status }) => status?.allowed !== false,
    () => true,
  );
}

/**
 * Creates it, or brings it up to date. A Secret keeps its keys, and a claim is never changed. One that an earlier job
 * of this name has orphaned is taken over, and one that is to have no owner is used as it is.
 */
export async function keepCompanion(api: Api, manifest: Manifest): Promise<void> {
  const { kind, metadata } = manifest;
  const resource = COMPANION_RESOURCES.find((known) => known.kind === kind);
  if (!resource) throw new Error(`the operator does not create a ${kind}`);
  const ref = { namespace: metadata.namespace, name: metadata.name ?? '' };
  if (resource === SECRETS && !(await mayUseSecrets(api, ref.namespace)))
    throw new Error(`it needs the Secret ${ref.name}. ${secretsRemedy(ref.namespace)}`);
  const existing = await api.get(resource, ref);
  if (!existing) {
    await api.create(resource, await withSshKeys(manifest));
    return;
  }
  if (!controllerOf(manifest)) return;
  const owner = controllerOf(existing);
  const isLeftover = !owner && existing.metadata.annotations?.[ANNOTATIONS.adopted] !== undefined;
  if (!isLeftover && owner?.uid !== controllerOf(manifest)?.uid)
    throw new Error(`a ${kind} named ${ref.name} exists and does not belong to this job`);
  if (kind === VOLUME_CLAIMS.kind) return;
  const { ownerReferences, labels } = metadata;
  const taken = isLeftover && { metadata: { uid: existing.metadata.uid, ownerReferences, labels } };
  await api.patch(resource, ref, { ...omit(manifest, ['metadata']), ...taken }, { type: 'merge' });
}
