import { sameKind } from '../../api/job-kinds.ts';
import { trueCondition } from '../../api/kubernetes.ts';
import type { Resource } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import { type Crd, CRDS } from '../../kube/resources.ts';
import { type Context, informerOf } from '../context.ts';

/** Karpenter's record of a node that it has bought. */
export const NODE_CLAIM = { apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim' };

function servedResource({ spec, status }: Crd): Resource | undefined {
  const established = trueCondition(status, 'Established');
  const version =
    spec.versions.find(({ served, storage }) => served && storage) ??
    spec.versions.find(({ served }) => served);
  if (!established || !version) return undefined;
  const { kind, plural } = spec.names;
  return {
    apiVersion: `${spec.group}/${version.name}`,
    kind,
    plural,
    namespaced: spec.scope === 'Namespaced',
  };
}

/** The custom kinds that the cluster serves. Any of them may be installed or removed while the operator runs. */
export class Kinds {
  readonly changes = new Listeners<void>();
  readonly #crds: Informer<Crd>;

  constructor(context: Context) {
    this.#crds = informerOf(context, CRDS, {
      trim: ({ metadata: { name, uid, resourceVersion }, spec, status }) => ({
        metadata: { name, uid, resourceVersion },
        spec: {
          ...spec,
          versions: spec.versions.map(({ name: version, served, storage }) => ({
            name: version,
            served,
            storage,
          })),
        },
        status,
      }),
      groupBy: ({ spec }) => spec.names.kind,
      onChange: () => this.changes.tell(),
    });
  }

  start(): Promise<void> {
    return this.#crds.start();
  }

  stop(): void {
    this.#crds.stop();
  }

  /** Where a kind of this group is served now, in whichever version. */
  served(type: { apiVersion: string; kind: string }): Resource | undefined {
    return this.#crds.store
      .group(type.kind)
      .map(servedResource)
      .find((resource) => resource && sameKind(resource, type));
  }
}
