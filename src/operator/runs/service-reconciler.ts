import pLimit from 'p-limit';
import { controllerOf, type Manifest } from '../../api/kubernetes.ts';
import { isAdopted, isOrphaned, runOf } from '../../api/ownership.ts';
import { hasPeers, type Run } from '../../api/run.ts';
import { servicesOf } from '../../engine/run/services.ts';
import type { Actions, Wait } from '../../engine/run/world.ts';
import { keyOf } from '../../kube/api.ts';
import { isAlreadyExists } from '../../kube/errors.ts';
import { SERVICES } from '../../kube/resources.ts';
import { messageOf } from '../../util/text.ts';
import type { Context } from '../context.ts';
import { Prerequisite } from './prerequisite.ts';
import type { RunCaches } from './run-caches.ts';

const MAX_IN_FLIGHT = 8;

/** Keeps one Run's headless Services for as long as they are needed. Pods that would not find each other wait for them. */
export class ServiceReconciler extends Prerequisite {
  readonly #context: Context;
  readonly #services: RunCaches['services'];
  readonly #runs: RunCaches['runs'];
  readonly #limit = pLimit(MAX_IN_FLIGHT);
  readonly #deleted = new Set<string>();

  constructor(context: Context, { services, runs }: RunCaches) {
    super();
    this.#context = context;
    this.#services = services;
    this.#runs = runs;
  }

  async reconcile(run: Run, { needsService }: Actions): Promise<void> {
    const { api, clock } = this.#context;
    const missing = needsService ? servicesOf(run) : new Map<string, () => Manifest>();
    const surplus = this.#services.store
      .group(keyOf(run.metadata))
      .filter(
        (service) =>
          controllerOf(service)?.uid === run.metadata.uid && !missing.delete(service.metadata.name),
      )
      .filter(({ metadata }) => !run.metadata.deletionTimestamp && !this.#deleted.has(metadata.uid));
    await Promise.all(
      surplus.map(async ({ metadata }) => {
        await this.#limit(() => api.delete(SERVICES, metadata, { preconditions: { uid: metadata.uid } }));
        this.#deleted.add(metadata.uid);
      }),
    );
    if (missing.size === 0 || isOrphaned(run)) return this.settle();
    if (this.backoff.isWaiting(clock.now())) return;
    let refusal: Wait | undefined;
    await Promise.all(
      [...missing].map(([name, build]) =>
        this.#limit(async () => {
          try {
            if (refusal) return;
            if (isAdopted(run)) await this.#removeLeftover(run, name);
            this.#services.remember(await api.create(SERVICES, build()));
          } catch (error) {
            refusal ??= serviceRefusal(name, error);
          }
        }),
      ),
    );
    if (!refusal) return this.settle();
    this.backOff(clock, hasPeers(run.spec) ? refusal : undefined);
  }

  /** A job's DNS names follow from its own, so it takes them over from an earlier job of that name. */
  async #removeLeftover({ metadata: { namespace } }: Run, name: string): Promise<void> {
    const service = this.#services.store.get({ namespace, name });
    const owner = service && runOf(service);
    const earlier = owner && this.#runs.store.get({ namespace, name: owner.name });
    if (!service || (controllerOf(service) && !(earlier && isOrphaned(earlier)))) return;
    const { metadata } = service;
    await this.#context.api.delete(SERVICES, metadata, { preconditions: { uid: metadata.uid } });
  }
}

function serviceRefusal(name: string, error: unknown): Wait {
  const remedy = 'A Run whose pods need no DNS names can set spec.service to None.';
  return isAlreadyExists(error)
    ? {
        reason: 'NameTaken',
        message: `A Service named ${name} exists and does not belong to this Run. Delete it, or the job that owns it. ${remedy}`,
      }
    : {
        reason: 'ServiceRefused',
        message: `The Service ${name} cannot be created: ${messageOf(error)}. ${remedy}`,
      };
}
