import { isMadeBy, jobKindOf, workingKindOf } from '../../api/job-kinds.ts';
import { controllerOf, type KubeObject, type OwnerReference, type Pod } from '../../api/kubernetes.ts';
import { runsBelowController } from '../../api/ownership.ts';
import type { Api, ObjectRef, Resource } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { namespaced } from '../../kube/resources.ts';

const MAX_OWNERS = 5;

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
    const owner = await this.#api.get(resource, ref).catch(ignoring(403, 404));
    if (owner) this.found.push(owner);
    return owner;
  }
}
