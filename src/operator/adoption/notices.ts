import type { Announcement, KubeObject } from '../../api/kubernetes.ts';
import type { Context } from '../context.ts';
import { announce } from '../events.ts';
import { Recent } from '../../util/recent.ts';

/** Events on jobs, without a request to the API server for each pass that would repeat one. */
export class Notices {
  readonly #context: Context;
  readonly #given: Recent<true>;

  constructor(context: Context) {
    this.#context = context;
    this.#given = new Recent(context.clock, { age: 1_800_000, size: 10_000 });
  }

  /** Keeps the Event with this `id` from being given for a while. */
  withhold({ metadata }: KubeObject, id: string): void {
    this.#given.set(`${metadata.uid}/${id}`, true);
  }

  async warn(object: KubeObject, reason: string, message: string): Promise<void> {
    const { namespace, name } = object.metadata;
    if (!this.#wasGiven(object, reason))
      this.#context.log.warn({ kind: object.kind, namespace, name, reason }, message);
    await this.tell(object, { type: 'Warning', reason, message }, reason);
  }

  /** `id` tells it from the object's other Events. */
  async tell(object: KubeObject, announcement: Announcement, id: string): Promise<void> {
    if (this.#wasGiven(object, id)) return;
    this.withhold(object, id);
    await announce(this.#context, object, announcement, id);
  }

  #wasGiven({ metadata }: KubeObject, id: string): boolean {
    return this.#given.get(`${metadata.uid}/${id}`) ?? false;
  }
}
