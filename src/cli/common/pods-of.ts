/** The pods that `KIND/NAME` means, found through their chains of owners. */
import { isMadeBy, jobKindOf, workingKindOf } from '../../api/job-kinds.ts';
import { controllerOf, type KubeObject, type OwnerReference, type Pod } from '../../api/kubernetes.ts';
import { runOf, runsBelowController } from '../../api/ownership.ts';
import { type Api, type ObjectRef, pages, type Resource } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { namespaced, PODS } from '../../kube/resources.ts';
import { isAbout } from '../../verdict/report/subjects.ts';
import type { Target } from '../../verdict/target.ts';

const MAX_OWNERS = 5;
/** Controllers name what they make after themselves, cut short if need be. That spares a read of every owner. */
const NAME_PREFIX = 40;

type Type = Pick<OwnerReference, 'apiVersion' | 'kind'>;

/** Reads each owner once. One that is gone, not served or forbidden ends its chain. */
export class OwnerReader {
  readonly found: KubeObject[] = [];
  readonly #api: Api;
  readonly #reads = new Map<string, Promise<KubeObject | undefined>>();

  constructor(api: Api) {
    this.#api = api;
  }

  read({ apiVersion, kind }: Type, ref: ObjectRef): Promise<KubeObject | undefined> {
    const key = `${apiVersion}/${kind}/${ref.namespace}/${ref.name}`;
    const read = this.#reads.get(key) ?? this.#get(namespaced(apiVersion, kind), ref);
    this.#reads.set(key, read);
    return read;
  }

  /** The TrainJob that made this job, if one did. */
  async makerOf(job: KubeObject | undefined): Promise<KubeObject | undefined> {
    const owner = job && controllerOf(job);
    if (!owner || !isMadeBy(job, owner)) return undefined;
    return this.read(owner, { namespace: job.metadata.namespace, name: owner.name });
  }

  /** The JobSet that this TrainJob made. Any other job comes back as it is. */
  async madeBy(job: KubeObject): Promise<KubeObject> {
    const row = jobKindOf(job);
    const made = row?.makes ? await this.read(workingKindOf(row), job.metadata) : undefined;
    return made && controllerOf(made)?.uid === job.metadata.uid ? made : job;
  }

  async chainOf(pod: Pod): Promise<OwnerReference[]> {
    const owners = runsBelowController(pod);
    for (const run of owners) await this.read(run, { namespace: pod.metadata.namespace, name: run.name });
    for (let next = controllerOf(pod); next && owners.length < MAX_OWNERS;) {
      owners.push(next);
      const owner = await this.read(next, { namespace: pod.metadata.namespace, name: next.name });
      next = owner && controllerOf(owner);
    }
    return owners;
  }

  async #get(resource: Resource, ref: ObjectRef): Promise<KubeObject | undefined> {
    const owner = await this.#api
      .get(resource, ref)
      .catch((error: unknown) => (hasCode(error, 403, 404) ? undefined : Promise.reject(error)));
    if (owner) this.found.push(owner);
    return owner;
  }
}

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
