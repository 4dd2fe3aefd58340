/** The labels, capacity type and resources under which a pod's time goes into the daily totals. */
import { DEFAULT_REPORT_LABELS } from '../../api/daily-total.ts';
import type { IncidentSpec } from '../../api/incident.ts';
import { isBatchPod } from '../../api/job-kinds.ts';
import type { Metadata, Node, Pod } from '../../api/kubernetes.ts';
import { nearestLabel } from '../../engine/protection/desired.ts';
import { valueAt } from '../../util/json.ts';
import { heldResources } from '../../verdict/report/resources.ts';
import { capacityTypeOf } from '../../verdict/rules/node-state.ts';
import type { ClusterState } from '../caches/cluster-state.ts';

type Filing = NonNullable<IncidentSpec['account']>;

export class Filer {
  readonly keptLabels: readonly string[];
  readonly #clusterState: ClusterState;

  constructor(clusterState: ClusterState, keptLabels: readonly string[] = DEFAULT_REPORT_LABELS) {
    this.#clusterState = clusterState;
    this.keptLabels = keptLabels;
  }

  /** The node, or the last copy of one that is gone. */
  nodeOf({ spec }: Pod): Node | undefined {
    return this.#clusterState.nodes.evidenceOf(spec.nodeName ?? '').node;
  }

  /** Of a pod or a job: its own value for each label, else its nearest owner's, else its namespace's. */
  labelsOf(object: { metadata: Metadata }): Record<string, string> {
    const { workloads, namespaces } = this.#clusterState;
    const ancestors = {
      owners: workloads.ownersOf(object),
      namespace: namespaces.store.get({ name: object.metadata.namespace ?? '' }),
    };
    const values = this.keptLabels.map((key) => [key, nearestLabel(key, object, ancestors)] as const);
    return Object.fromEntries(
      values.flatMap(([key, value]) => (typeof value === 'string' && value ? [[key, value]] : [])),
    );
  }

  /** Undefined for a service's pod, whose time is no job's. */
  of(pod: Pod): Filing | undefined {
    if (!isBatchPod(pod)) return undefined;
    const [run] = this.#clusterState.workloads.ownersOf(pod);
    return {
      labels: this.labelsOf(pod),
      capacity: capacityTypeOf(this.nodeOf(pod), pod),
      ...heldResources(pod),
      inGroup: valueAt(run?.object?.spec, 'restartScope') === 'Group' || undefined,
    };
  }
}
