/** Kueue's Workloads, flavors and default queues, where Kueue is installed. */
import { type Container, controllerOf, type KubeObject, trueCondition } from '../../api/kubernetes.ts';
import { DEFAULT_QUEUE, KUEUE_VERSION, type ResourceFlavor, type Workload } from '../../api/kueue.ts';
import { LABELS } from '../../api/names.ts';
import { runRefsOf } from '../../api/ownership.ts';
import { keyOf } from '../../kube/api.ts';
import type { InformerOptions } from '../../kube/informer.ts';
import type { Context } from '../context.ts';
import type { Kinds } from './kinds.ts';
import { OptionalInformer } from './optional-informer.ts';

const sized = (containers: Container[]): Container[] =>
  containers.map(({ name, resources, restartPolicy }) => ({ name, resources, restartPolicy }));

/** Most of a Workload is its templates and its topology, of which little is read. */
function trim({ metadata, spec, status }: Workload): Workload | undefined {
  if (trueCondition(status, 'Finished') && !metadata.labels?.[LABELS.run]) return undefined;
  const podSets = spec.podSets.map(({ name, count, template }) => {
    const { containers, initContainers = [], resources, overhead, nodeSelector, affinity } = template.spec;
    const kept = { containers: sized(containers), initContainers: sized(initContainers) };
    return { name, count, template: { spec: { ...kept, resources, overhead, nodeSelector, affinity } } };
  });
  const podSetAssignments = status?.admission?.podSetAssignments.map((one) => ({
    ...one,
    topologyAssignment: one.topologyAssignment && {},
  }));
  return {
    metadata: { ...metadata, managedFields: undefined },
    spec: { ...spec, podSets },
    status: { ...status, admission: podSetAssignments && { podSetAssignments } },
  };
}

export class KueueCaches {
  /** Grouped by the key of their Run or job. */
  readonly workloads: OptionalInformer<Workload>;
  readonly flavors: OptionalInformer<ResourceFlavor>;
  readonly defaultQueues: OptionalInformer<KubeObject>;
  readonly kinds: Kinds;

  /** `changed` is told the key of each Run that a change may concern, or nothing if it may concern any. */
  constructor(context: Context, kinds: Kinds, changed: (key?: string) => void) {
    const watch = <T extends KubeObject>(kind: string, options: InformerOptions<T>): OptionalInformer<T> =>
      new OptionalInformer(context, kinds, { apiVersion: KUEUE_VERSION, kind }, options);
    const ownerKey = (workload: Workload): string | undefined => {
      const { namespace, labels } = workload.metadata;
      const name = controllerOf(workload)?.name ?? labels?.[LABELS.run];
      return name && keyOf({ namespace, name });
    };
    this.kinds = kinds;
    this.workloads = watch<Workload>('Workload', {
      trim,
      groupBy: ownerKey,
      onChange: ({ object }) => {
        const [owner, key] = [controllerOf(object), ownerKey(object)];
        if (object.metadata.labels?.[LABELS.run]) changed(key);
        else if (owner)
          for (const ref of runRefsOf({ metadata: { ...object.metadata, ...owner } })) changed(keyOf(ref));
      },
    });
    this.flavors = watch<ResourceFlavor>('ResourceFlavor', {
      onChange: ({ type }) => type === 'added' && changed(),
    });
    this.defaultQueues = watch('LocalQueue', {
      fieldSelector: `metadata.name=${DEFAULT_QUEUE}`,
      trim: ({ metadata }) => ({ metadata }),
    });
  }

  async start(): Promise<void> {
    await Promise.all([this.workloads, this.flavors, this.defaultQueues].map((informer) => informer.start()));
  }

  stop(): void {
    for (const informer of [this.workloads, this.flavors, this.defaultQueues]) informer.stop();
  }
}
