/** The gang schedulers that are installed, and the PodGroups that Runs have given them. */
import { controllerOf, type KubeObject } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { POD_GROUP_VERSIONS } from '../../engine/run/pod-group.ts';
import type { GangScheduler } from '../../engine/run/world.ts';
import { keyOf } from '../../kube/api.ts';
import type { Context } from '../context.ts';
import { OptionalInformer } from './optional-informer.ts';
import type { ClusterState } from './cluster-state.ts';

export interface PodGroup extends KubeObject {
  spec?: { queue?: string; minMember?: number };
  status?: { phase?: string; conditions?: { message?: string }[] };
}

export class GangSchedulers {
  readonly groups: Record<GangScheduler['kind'], OptionalInformer<PodGroup>>;
  readonly #clusterState: ClusterState;
  readonly #declared: Context['gangSchedulers'];

  /** `changed` is told the key of a Run whose PodGroup has changed. */
  constructor(context: Context, clusterState: ClusterState, changed: (key: string) => void) {
    this.#clusterState = clusterState;
    this.#declared = context.gangSchedulers;
    const watch = (apiVersion: string): OptionalInformer<PodGroup> =>
      new OptionalInformer<PodGroup>(
        context,
        clusterState.kinds,
        { apiVersion, kind: 'PodGroup' },
        {
          labelSelector: LABELS.runUid,
          onChange: ({ object }) => {
            const name = controllerOf(object)?.name;
            if (name) changed(keyOf({ namespace: object.metadata.namespace, name }));
          },
        },
      );
    this.groups = {
      Volcano: watch(POD_GROUP_VERSIONS.Volcano),
      Coscheduling: watch(POD_GROUP_VERSIONS.Coscheduling),
    };
  }

  async start(): Promise<void> {
    await Promise.all(Object.values(this.groups).map((informer) => informer.start()));
  }

  stop(): void {
    for (const informer of Object.values(this.groups)) informer.stop();
  }

  /** Volcano first. */
  installed(): GangScheduler[] {
    const found =
      this.#declared ?? this.#clusterState.programs.running().flatMap(({ scheduler }) => scheduler ?? []);
    return found
      .filter(({ kind }) => this.groups[kind].resource)
      .sort((a, b) => b.kind.localeCompare(a.kind, 'en'));
  }
}
