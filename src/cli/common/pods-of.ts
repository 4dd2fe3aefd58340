/** The pods that `KIND/NAME` means, found through their chains of owners. */
import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { runOf } from '../../api/ownership.ts';
import { type Api, pages } from '../../kube/api.ts';
import { PODS } from '../../kube/resources.ts';
import { isAbout } from '../../verdict/report/subjects.ts';
import type { Target } from '../../verdict/target.ts';
import { OwnerReader } from './owner-reader.ts';

/** Controllers name what they make after themselves, cut short if need be. That spares a read of every owner. */
const NAME_PREFIX = 40;

export async function podsOf(api: Api, target: Target, reader = new OwnerReader(api)): Promise<Pod[]> {
  const { kind, name, namespace } = target;
  const fieldSelector = { Node: `spec.nodeName=${name}`, Pod: `metadata.name=${name}` }[kind];
  const pods: Pod[] = [];
  for await (const { items } of pages(api, PODS, { namespace, fieldSelector })) {
    for (const pod of items) {
      const nearest = [runOf(pod), controllerOf(pod)];
      if (!fieldSelector && !nearest.some((owner) => owner?.name.startsWith(name.slice(0, NAME_PREFIX))))
        continue;
      const owners = await reader.chainOf(pod);
      if (
        isAbout(target, {
          pod: pod.metadata.name,
          namespace: pod.metadata.namespace,
          node: pod.spec.nodeName,
          owners,
        })
      )
        pods.push(pod);
    }
  }
  return pods;
}
