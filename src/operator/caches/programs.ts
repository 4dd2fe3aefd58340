/** Which of other projects' schedulers and controllers are running. A CRD alone proves nothing. */
import type { KubeObject, PodTemplate } from '../../api/kubernetes.ts';
import { type Program, programsIn } from '../../formats/programs.ts';
import type { Informer } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import type { Resource } from '../../kube/api.ts';
import { DEPLOYMENTS } from '../../kube/resources.ts';
import { type Context, informerOf } from '../context.ts';

interface Deployment extends KubeObject {
  spec?: { replicas?: number; template: PodTemplate };
  status?: { replicas?: number };
  /** All that the cache keeps. */
  programs?: Program[];
}

export class Programs {
  readonly changes = new Listeners<void>();
  readonly informer: Informer<Deployment>;

  constructor(context: Context) {
    // They live in namespaces of their own, whether or not those are watched.
    this.informer = informerOf({ ...context, namespaces: undefined }, DEPLOYMENTS as Resource<Deployment>, {
      trim: ({ metadata, spec, status }) => {
        const programs =
          spec && (spec.replicas !== 0 || status?.replicas) ? programsIn(metadata, spec.template) : [];
        return programs.length > 0
          ? { metadata: { ...metadata, annotations: undefined }, programs }
          : undefined;
      },
      onChange: () => this.changes.tell(),
    });
  }

  running(): Program[] {
    return [...this.informer.store.all.values()].flatMap(({ programs = [] }) => programs);
  }
}
