/** Volcano's scheduler, the coscheduling plugin, or neither. */
import { CRDS, PODS } from '../../src/kube/resources.ts';
import { hasEnded } from './reading.ts';
import type { World } from './world.ts';

const KINDS = { Volcano: 'scheduling.volcano.sh/v1beta1', Coscheduling: 'scheduling.x-k8s.io/v1alpha1' };

export const groupNameOf = ({ metadata }): string | undefined =>
  metadata.annotations?.['scheduling.k8s.io/group-name'] ??
  metadata.labels?.['scheduling.x-k8s.io/pod-group'];

export const podGroupsOf = (kind: string) => ({
  apiVersion: KINDS[kind],
  kind: 'PodGroup',
  plural: 'podgroups',
  namespaced: true,
});

/** Creates its CRD, and gives the scheduler as the operator's flag does. */
export function installScheduler(server: World['server'], kind: string) {
  const [group, version] = KINDS[kind].split('/');
  const names = { kind: 'PodGroup', plural: 'podgroups' };
  const versions = [{ name: version, served: true, storage: true, subresources: { status: {} } }];
  const spec = { group, names, versions, scope: 'Namespaced' };
  server.create(CRDS, { metadata: { name: `podgroups.${group}` }, spec });
  return { kind, name: 'gang-scheduler' };
}

export class GangScheduler {
  readonly installed: { kind: string; name: string }[] = [];
  readonly #world: World;
  readonly #resource;

  constructor(world: World) {
    this.#world = world;
    const kind = world.random.pick([undefined, undefined, undefined, ...Object.keys(KINDS)]);
    if (!kind) return;
    this.installed.push(installScheduler(world.server, kind));
    this.#resource = podGroupsOf(kind);
    world.server.storage.subscribe(({ resource, before, after }) => {
      if (resource.kind !== 'PodGroup' || before) return;
      world.note(`${kind} gang`, after.metadata.name);
      if (kind === 'Volcano') this.#admitSoon(after);
    });
  }

  /** A pod of a gang gets no node until enough of the gang's pods exist. */
  holdsBack(pod): boolean {
    const name = groupNameOf(pod);
    if (!name) return false;
    const { storage } = this.#world.server;
    const group = storage.get(this.#resource, { namespace: pod.metadata.namespace, name });
    const members = storage
      .all(PODS)
      .filter(
        (each) => groupNameOf(each) === name && !each.metadata.deletionTimestamp && !hasEnded(each.status),
      );
    return !group || members.length < group['spec'].minMember;
  }

  #admitSoon({ metadata }): void {
    const world = this.#world;
    world.soon(100, world.strikes('gang queued', 0.2, metadata.name) ? 60_000 : 2000, () => {
      const options = { type: 'merge', subresource: 'status' } as const;
      if (world.server.get(this.#resource, metadata)?.metadata.uid === metadata.uid)
        world.server.patch(this.#resource, metadata, { status: { phase: 'Inqueue' } }, options);
    });
  }
}
