import type { KubeObject } from '../../api/kubernetes.ts';
import { messageOf } from '../../util/text.ts';
import type { Resource } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { Informer, type InformerOptions } from '../../kube/informer.ts';
import { type Context, watchedOnly } from '../context.ts';
import type { Kinds } from './kinds.ts';

/** An informer on a custom kind, for as long as the cluster serves it and the operator may read it. */
export class OptionalInformer<T extends KubeObject> {
  resource?: Resource<T>;
  /** The store has been filled, so what it lacks does not exist. */
  isSynced = false;
  #informer?: Informer<T>;
  #ready = Promise.resolve();
  #stopped = false;
  readonly #context: Context;
  readonly #options: InformerOptions<T>;
  readonly #find: () => Resource<T> | undefined;

  constructor(
    context: Context,
    kinds: Kinds,
    type: { apiVersion: string; kind: string },
    options: InformerOptions<T>,
  ) {
    this.#context = context;
    this.#options = options;
    this.#find = () => kinds.served(type) as Resource<T> | undefined;
    kinds.changes.add(() => void this.start());
  }

  get store(): Informer<T>['store'] | undefined {
    return this.#informer?.store;
  }

  /** Resolves once the store is filled, or it is clear that it will not be for now. */
  start(): Promise<void> {
    const resource = this.#find();
    if (this.#stopped || resource?.apiVersion === this.resource?.apiVersion) return this.#ready;
    this.#informer?.stop();
    if (!resource) this.#informer?.store.replace([], undefined);
    this.resource = resource;
    this.#informer = undefined;
    this.isSynced = false;
    this.#ready = resource ? new Promise((ready) => this.#watch(resource, ready)) : Promise.resolve();
    return this.#ready;
  }

  remember(object: T): void {
    this.#informer?.remember(object);
  }

  stop(): void {
    this.#stopped = true;
    this.#informer?.stop();
  }

  /** Another project's kind, whose conversion webhook may be down, must not keep the operator from starting. */
  #watch(resource: Resource<T>, ready: () => void): void {
    const { api, clock, log } = this.#context;
    let complaint = '';
    const onError = (error: unknown): void => {
      ready();
      if (messageOf(error) === complaint || hasCode(error, 404)) return;
      complaint = messageOf(error);
      log.warn(
        { resource: resource.plural, error: complaint },
        'cannot watch this kind; carrying on without it',
      );
    };
    const informer = new Informer(api, resource, {
      ...watchedOnly(this.#context, this.#options),
      clock,
      onError,
    });
    this.#informer = informer;
    void informer.start().then(() => {
      if (informer === this.#informer) this.isSynced = true;
      ready();
    });
  }
}
