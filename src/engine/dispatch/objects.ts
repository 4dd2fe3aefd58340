/** The Runs and Secrets that a Dispatcher makes. */
import { DISPATCH, type Dispatcher } from '../../api/dispatcher.ts';
import type { Content } from '../../api/dispatcher-message.ts';
import { healingAnnotations } from '../../api/healing-settings.ts';
import type { Container, Manifest, OwnerReference, PodTemplate, Secret } from '../../api/kubernetes.ts';
import { kueueMarks } from '../../api/kueue.ts';
import { API_VERSION } from '../../api/names.ts';
import type { RunManifest } from '../../api/run.ts';
import { editList } from '../run/template-lists.ts';
import { type DispatchRecord, runName } from './record.ts';

/** Kubernetes' limit on the values of one Secret. */
export const MAX_CONTENT_BYTES = 2 ** 20;

const VOLUME = 'holdfast-message';
const FILES = { body: 'body', attributes: 'attributes.json' };

export function sizeOf({ body, attributes }: Content): number {
  return body.length + (attributes?.length ?? 0);
}

export function ownedBy(kind: string, { name, uid }: { name: string; uid: string }): OwnerReference[] {
  return [{ apiVersion: API_VERSION, kind, name, uid, controller: true }];
}

function withMessage(template: PodTemplate, secretName: string, id: string): PodTemplate {
  const variables = [
    { name: 'HOLDFAST_MESSAGE_FILE', value: `${DISPATCH.messageFolder}/${FILES.body}` },
    // The kubelet expands $(NAME) in values.
    { name: 'HOLDFAST_MESSAGE_ID', value: id.split('$').join('$$') },
  ];
  const mount = { name: VOLUME, mountPath: DISPATCH.messageFolder, readOnly: true };
  const equip = (containers: Container[]): Container[] =>
    containers.map((container) => ({
      ...container,
      env: editList(container.env, (own) => [...variables, ...own]),
      volumeMounts: editList(container.volumeMounts, (own) => [...own, mount]),
    }));
  const { spec } = template;
  return {
    ...template,
    spec: {
      ...spec,
      containers: equip(spec.containers),
      ...(spec.initContainers && { initContainers: editList(spec.initContainers, equip) }),
      volumes: editList(spec.volumes, (own) => [...own, { name: VOLUME, secret: { secretName } }]),
    },
  };
}

export function buildRun(dispatcher: Dispatcher, record: DispatchRecord): RunManifest {
  const { metadata } = dispatcher;
  const name = runName(dispatcher, record);
  const labels = { [DISPATCH.label]: metadata.name };
  // The Dispatcher applies the TTL itself, since it needs the Run to recognise a duplicate message.
  const { ttlSecondsAfterFinished: _keptByHistory, ...spec } = dispatcher.spec.run;
  const roles = spec.roles.map(({ template: own, ...role }) => {
    const template = {
      ...own,
      metadata: { ...own.metadata, labels: { ...own.metadata?.labels, ...labels } },
    };
    return { ...role, template: record.message ? withMessage(template, name, record.message.id) : template };
  });
  return {
    apiVersion: API_VERSION,
    kind: 'Run',
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { ...kueueMarks(metadata.labels), ...labels },
      annotations: {
        ...kueueMarks(metadata.annotations),
        ...healingAnnotations(metadata.annotations),
        [DISPATCH.annotation]: JSON.stringify(record),
      },
      ownerReferences: ownedBy('Dispatcher', metadata),
      ...(record.message && { finalizers: [DISPATCH.finalizer] }),
    },
    spec: { ...spec, roles },
  };
}

/** It is made before its Run, so the Dispatcher owns it at first. */
export function buildSecret({ metadata }: Dispatcher, name: string, { body, attributes }: Content): Manifest {
  const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { [DISPATCH.label]: metadata.name },
      ownerReferences: ownedBy('Dispatcher', metadata),
    },
    immutable: true,
    data: { [FILES.body]: base64(body), ...(attributes && { [FILES.attributes]: base64(attributes) }) },
  };
}

export function contentIn({ data = {} }: Secret): Content {
  const attributes = data[FILES.attributes];
  return {
    body: Buffer.from(data[FILES.body] ?? '', 'base64'),
    attributes: attributes ? Buffer.from(attributes, 'base64') : undefined,
  };
}
