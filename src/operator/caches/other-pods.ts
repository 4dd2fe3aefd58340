/** The pods of other controllers that are recorded, or may be protected. Finished ones are let go, so memory follows what is live. */
import { isBatchPod, jobKindOf, recountsProgress, SERVICE_KINDS } from '../../api/job-kinds.ts';
import { containerStatuses, controllerOf, isFinished, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { isTracked } from '../../api/ownership.ts';
import { parseTime } from '../../util/time.ts';
import { isMarked } from '../../engine/protection/desired.ts';
import { endCondition } from '../../verdict/workloads.ts';
import type { Context } from '../context.ts';
import { LabelledServices } from './labelled-services.ts';
import { PodCache } from './pod-cache.ts';
import type { Workloads } from './workloads.ts';

/** Failures from this long before the operator started are still recorded. */
const LOOK_BACK = 3_600_000;
const MAX_FOR_LOOK_BACK = 10_000;
const SWEEP_INTERVAL = 30_000;

function lastActivity(pod: Pod): number {
  const times = containerStatuses(pod).map(({ state }) => state?.terminated?.finishedAt);
  return Math.max(...[pod.metadata.creationTimestamp, ...times].map((time) => parseTime(time) ?? 0));
}

export class OtherPods {
  readonly cache: PodCache;
  readonly services: LabelledServices;
  readonly #context: Context;
  readonly #workloads: Workloads;
  readonly #alsoOwnedBy: readonly string[];
  /** How many more old failures the first list may bring in. */
  #lookBackRoom = MAX_FOR_LOOK_BACK;
  #cancelSweep?: () => void;

  /** `alsoOwnedBy` names kinds of controller whose pods count as well. */
  constructor(context: Context, workloads: Workloads, alsoOwnedBy: readonly string[] = []) {
    this.#context = context;
    this.#workloads = workloads;
    this.#alsoOwnedBy = alsoOwnedBy;
    this.services = new LabelledServices(context);
    const options = { labelSelector: `!${LABELS.run}`, groupBy: (pod: Pod) => pod.spec.nodeName };
    this.cache = new PodCache(context, options, (pod) => this.#wants(pod));
  }

  async start(): Promise<void> {
    await this.services.start();
    await this.cache.informer.start();
    this.#lookBackRoom = 0;
    this.#sweep();
  }

  stop(): void {
    this.services.stop();
    this.cache.informer.stop();
    this.#cancelSweep?.();
  }

  /** Whether its job is unfinished, and would run it again if it vanished. */
  isNeededByJob(pod: Pod): boolean {
    const owner = controllerOf(pod);
    if (!owner || pod.status?.phase !== 'Succeeded' || !recountsProgress(owner)) return false;
    const job = this.#workloads.get(owner.uid);
    return job !== undefined && !endCondition(job);
  }

  /** Whether a bad ending of it gets an Incident. */
  isRecorded(pod: Pod): boolean {
    const owner = controllerOf(pod);
    const owners = jobKindOf(owner)?.serves ? this.#workloads.ownersOf(pod) : [];
    return isBatchPod(pod, owners) || this.#alsoOwnedBy.includes(owner?.kind ?? '');
  }

  /** Services have too many pods to cache unless they are labelled. Other controllers' pods, such as Ray's, all are. */
  #mayBeProtected(pod: Pod): boolean {
    if (!SERVICE_KINDS.includes(controllerOf(pod)?.kind ?? '')) return true;
    return pod.metadata.labels?.[LABELS.protect] !== undefined || this.services.ownerOf(pod) !== undefined;
  }

  #wants(pod: Pod): boolean {
    if (!this.isRecorded(pod)) return isMarked(pod) || (!isFinished(pod) && this.#mayBeProtected(pod));
    if (this.#isLive(pod) || this.cache.store.get(pod.metadata)?.metadata.uid === pod.metadata.uid)
      return true;
    const failedLately =
      pod.status?.phase === 'Failed' && lastActivity(pod) > this.#context.clock.now() - LOOK_BACK;
    return failedLately && this.#lookBackRoom-- > 0;
  }

  #isLive(pod: Pod): boolean {
    return !isFinished(pod) || isMarked(pod) || isTracked(pod) || this.isNeededByJob(pod);
  }

  #sweep(): void {
    this.#cancelSweep = this.#context.clock.after(SWEEP_INTERVAL, () => {
      for (const pod of this.cache.store.all.values()) if (!this.#isLive(pod)) this.cache.store.forget(pod);
      this.#sweep();
    });
  }
}
