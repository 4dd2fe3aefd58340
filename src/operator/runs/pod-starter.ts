import { controllerOf, type Manifest, type Pod } from '../../api/kubernetes.ts';
import { LABELS, podName } from '../../api/names.ts';
import type { Run } from '../../api/run.ts';
import { claimsOf, counts } from '../../engine/run/claims.ts';
import type { Wait, Start } from '../../engine/run/world.ts';
import { isAlreadyExists } from '../../kube/errors.ts';
import { PODS } from '../../kube/resources.ts';
import { doubling } from '../../util/clock.ts';
import type { Context } from '../context.ts';
import { creationObstacle, creationRefusal } from './refusal.ts';

/** Of the client's requests in flight, the share that one role may take. */
const MAX_WINDOW = 8;
/** A creation that has had no answer for this long is reported. */
const OVERDUE_SECONDS = 10;

export interface StarterHooks {
  podOf(run: Run, start: Start): Manifest;
  /** The pod exists. `found` means that it was there already, which the caches did not show. */
  exists(pod: Pod, found: boolean): void;
  /** The Run made this pod, and it has lost its labels since. */
  leaving(pod: Pod): void;
  /** Whether the Run gives up this attempt, rather than wait for the pod that has its name. */
  skips(run: Run, start: Start, holder: Pod): boolean;
  /** The refusals have changed, or a creation has stopped being under way without leaving a pod. */
  changed(): void;
}

interface RoleQueue {
  pending: Start[];
  /** Slow start: how many creations may be in flight. It grows with each success, and a refusal resets it to 1. */
  window: number;
  busy: number;
  overdue: Set<Start>;
  refusal?: Wait & { start: Start };
  refusals: number;
  /** The indexes that were refused go last, so that one bad pod does not hold up the others. */
  refused: Set<number>;
  cancelWait?: () => void;
}

function unanswered(role: string): Wait {
  return {
    reason: 'ApiUnavailable',
    message: `The creation of a pod of ${role} has had no answer for ${OVERDUE_SECONDS} s. An admission webhook may be hanging.`,
  };
}

/** Creates one Run's pods in the background, so that the next decision need not wait for them. */
export class PodStarter {
  readonly #context: Context;
  readonly #hooks: StarterHooks;
  readonly #queues = new Map<string, RoleQueue>();
  readonly #underWay = new Map<Start, Promise<void>>();
  #takenNames: Start[] = [];
  #run?: Run;

  constructor(context: Context, hooks: StarterHooks) {
    this.#context = context;
    this.#hooks = hooks;
  }

  get starting(): Start[] {
    return [...this.#underWay.keys()];
  }

  /** The attempts that are given up because their pods' names are taken. They stay here until they are `skipped`. */
  get takenNames(): readonly Start[] {
    return this.#takenNames;
  }

  /** A saved decision has skipped these attempts. */
  skipped(starts: readonly Start[]): void {
    this.#takenNames = this.#takenNames.filter((start) => !starts.includes(start));
  }

  get refusals(): (Wait & { role: string; start?: Start })[] {
    return [...this.#queues].flatMap(([role, queue]) => {
      const refusal = queue.refusal ?? (queue.overdue.size > 0 && unanswered(role));
      return refusal ? { ...refusal, role } : [];
    });
  }

  /** An unanswered request to create this pod. If the pod went first, that request could create it a second time. */
  creationOf({ metadata: { labels = {} } }: Pod): Promise<void> | undefined {
    for (const [{ role, index, attempt }, creation] of this.#underWay) {
      const isIts = String(index) === labels[LABELS.index] && String(attempt) === labels[LABELS.attempt];
      if (isIts && role.name === labels[LABELS.role]) return creation;
    }
    return undefined;
  }

  /** Replaces whatever has not been sent yet. */
  submit(run: Run, starts: Start[]): void {
    this.#run = run;
    for (const { name } of run.spec.roles) {
      const queue = this.#queues.get(name) ?? {
        pending: [],
        window: 2,
        busy: 0,
        overdue: new Set(),
        refusals: 0,
        refused: new Set(),
      };
      this.#queues.set(name, queue);
      const wanted = starts.filter(({ role }) => role.name === name);
      const order = new Map([...queue.refused].map((index, position) => [index, position + 1]));
      queue.pending = wanted.toSorted((a, b) => (order.get(a.index) ?? 0) - (order.get(b.index) ?? 0));
      if (wanted.length === 0 && queue.busy === 0) this.#clear(queue);
      this.#pump(queue);
    }
  }

  /** Sends nothing more until the next `submit`. */
  hold(): void {
    for (const queue of this.#queues.values()) queue.pending = [];
  }

  /** A pod has ended, which may have freed a quota. */
  retryNow(): void {
    for (const queue of this.#queues.values()) {
      queue.cancelWait?.();
      Object.assign(queue, { cancelWait: undefined, refusals: 0 });
    }
  }

  async stop(): Promise<void> {
    this.hold();
    await Promise.all(this.#underWay.values());
    this.retryNow();
  }

  #pump(queue: RoleQueue): void {
    while (this.#run && !queue.cancelWait && queue.busy < queue.window) {
      const start = queue.pending.shift();
      if (!start) return;
      queue.busy++;
      const cancelReport = this.#context.clock.after(OVERDUE_SECONDS * 1000, () => {
        queue.overdue.add(start);
        this.#hooks.changed();
      });
      const creation = this.#create(this.#run, start).then((refusal) => {
        cancelReport();
        queue.overdue.delete(start);
        queue.busy--;
        this.#underWay.delete(start);
        this.#record(queue, start, refusal);
        this.#pump(queue);
      });
      this.#underWay.set(start, creation);
    }
  }

  #record(queue: RoleQueue, start: Start, refusal: Wait | undefined): void {
    const { index } = start;
    const wasRefused = queue.refused.delete(index);
    if (!refusal) {
      queue.window = Math.min(MAX_WINDOW, queue.window + 1);
      if (!queue.refusal || !wasRefused) return;
      this.#clear(queue);
    } else {
      queue.refused.add(index);
      Object.assign(queue, { refusal: { ...refusal, start }, window: 1 });
      queue.cancelWait ??= this.#context.clock.after(doubling(++queue.refusals, 100, 10_000), () => {
        queue.cancelWait = undefined;
        this.#pump(queue);
      });
    }
    this.#hooks.changed();
  }

  #clear(queue: RoleQueue): void {
    if (queue.refusal) this.#hooks.changed();
    queue.cancelWait?.();
    Object.assign(queue, { refusal: undefined, refusals: 0, cancelWait: undefined });
    queue.refused.clear();
  }

  async #create(run: Run, start: Start): Promise<Wait | undefined> {
    const { api } = this.#context;
    try {
      const made = await api.create(PODS, this.#hooks.podOf(run, start), { strict: true });
      if (!counts(claimsOf(run)(made))) return await this.#discard(made, start);
      this.#hooks.exists(made, false);
      return undefined;
    } catch (error) {
      if (!isAlreadyExists(error)) return creationRefusal(start.role.name, error);
    }
    const name = podName(run.metadata.name, start.role, start.index, start.attempt);
    const pod = await api.get(PODS, { namespace: run.metadata.namespace, name }).catch(() => undefined);
    const claim = pod ? claimsOf(run)(pod) : 'Foreign';
    if (pod && counts(claim)) {
      this.#hooks.exists(pod, true);
      return undefined;
    }
    if (pod && claim === 'Leaving') this.#hooks.leaving(pod);
    else if (pod && this.#hooks.skips(run, start, pod)) {
      this.#takenNames = [...this.#takenNames, start];
      this.#hooks.changed();
      return undefined;
    }
    const owner = pod && controllerOf(pod);
    const whose = owner
      ? `belongs to another owner, ${owner.kind} ${owner.name}`
      : 'does not belong to this Run';
    return {
      reason: 'NameTaken',
      message: `A pod named ${name} exists and ${whose}. The Run waits until it is gone.`,
    };
  }

  /** Deletes a pod that admission has changed. Releasing it and trying again would pile up pods that nobody counts. */
  async #discard(pod: Pod, { role }: Start): Promise<Wait> {
    this.#hooks.leaving(pod);
    await this.#context.api.delete(PODS, pod.metadata, { preconditions: { uid: pod.metadata.uid } });
    return creationObstacle(
      'AdmissionRefused',
      role.name,
      'admission changes the labels or the owner by which they are known.',
    );
  }
}
