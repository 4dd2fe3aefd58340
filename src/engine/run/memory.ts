/** `retries.memory`: a container that was killed for memory gets more in the next pod. */
import { containerNamed } from '../../api/container-restart.ts';
import { type ContainerStatus, containerStatuses, isFinished } from '../../api/kubernetes.ts';
import { indexesOf } from '../../api/run.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { plural } from '../../util/text.ts';
import { mayBeExcused } from './budget.ts';
import { withHealing, withHealingOnce } from './healing.ts';
import type { Ledger, Loss, Raise } from './ledger.ts';
import { workingContainers } from './loss.ts';
import { ceilingOf, describeContainer, givenTo, maxMemoryOf, mostFor, raisesOf } from './memory-sizes.ts';
import { formatMemory, MEBIBYTE, memoryOf, sizeOf, WHOLE_POD } from './pod-memory.ts';
import { attemptsOf, doneIndexes, scopeOf } from './scopes/index.ts';
import type { Count, Member, World } from './world.ts';

const DEFAULT_FACTOR = 2;
/** New indexes start larger once this many, and this share of those that have started, have needed more. */
const MANY = { indexes: 3, share: 0.25 };
/** These bound the ledger. Past the first, an index's raise goes to its whole role. */
const MOST = { indexes: 1000, containers: 32 };
/** A sidecar that is killed now and then is not worth the work of a running pod. */
const SIDECAR_KILLS = 3;

function wasKilled({ state, lastState }: ContainerStatus): boolean {
  const exit = state?.terminated?.reason === 'OOMKilled' ? state.terminated : lastState?.terminated;
  return exit?.reason === 'OOMKilled' && exit.exitCode !== 0;
}

function killedSidecars(member: Member): ContainerStatus[] {
  const killed = containerStatuses(member.pod).filter(wasKilled);
  return killed.filter((status) => !workingContainers(member).includes(status));
}

/** A container's size in one pod, and its record, which is not yet in the ledger if it was never raised. */
interface Target {
  raise: Raise;
  size: number;
}

/** Changes the ledger, and the tally of `count`. */
export class MemoryRaiser {
  readonly #spec: RunSpec;
  readonly #ledger: Ledger;
  readonly #count: Count;
  readonly #world: World;
  readonly #max: number;

  constructor(spec: RunSpec, ledger: Ledger, count: Count, world: World) {
    this.#spec = spec;
    this.#ledger = ledger;
    this.#count = count;
    this.#world = world;
    this.#max = maxMemoryOf(spec);
  }

  /** The loss, excused if the next pod will have more of what this one lacked. */
  after(member: Member, loss: Loss): Loss {
    if (this.#max === 0 || (loss.cause !== 'OutOfMemory' && loss.cause !== 'Error')) return loss;
    // A program often fails for want of its sidecar.
    const killed = killedSidecars(member).map(({ name }) => name);
    if (loss.cause === 'OutOfMemory') {
      const failed = Object.keys(loss.exitCodes);
      const shown = workingContainers(member).filter((one) => failed.includes(one.name) && wasKilled(one));
      // A launcher that outlived its killed rank may exit 0 when it is stopped.
      const lingered = workingContainers(member).filter(
        ({ state }) => state?.terminated?.reason === 'OOMKilled',
      );
      const named = (shown.length > 0 ? shown : lingered).map(({ name }) => name);
      // A sidecar's kill is no reason to give the work more.
      killed.push(...(named.length > 0 || killed.length > 0 ? named : failed));
    }
    if (killed.length === 0) return loss;
    if (mayBeExcused(this.#spec.retries, attemptsOf(this.#ledger, member.entry, member.index), loss))
      return this.#raise(member, killed) ? { ...loss, excused: true } : loss;
    this.#decline(member, killed[0] ?? '', 'one of its retry rules says what to do about this ending');
    return loss;
  }

  /** Of a live pod. The kubelet would restart a sidecar, or a container with restart rules, at the same size for ever. */
  watchRestarts(member: Member): void {
    const { pod, info, entry, index } = member;
    if (this.#max === 0 || info.deleting || entry.stopping.has(index)) return;
    const sidecars = killedSidecars(member).filter(
      ({ restartCount }) => !info.running || restartCount >= SIDECAR_KILLS,
    );
    // Under OnFailure each restart is a loss, which `after` sees.
    const byRule =
      pod.spec.restartPolicy === 'OnFailure'
        ? []
        : workingContainers(member).filter((one) => one.restartCount > 0 && wasKilled(one));
    const killed = [...sidecars, ...byRule].map(({ name }) => name);
    if (this.#raise(member, killed)) this.replace(member);
  }

  /** Only a new pod can have the new size. */
  replace({ pod, info, entry, index }: Member): void {
    if (info.deleting || isFinished(pod) || entry.stopping.has(index)) return;
    entry.stopping.add(index);
    this.#ledger.stopReason = 'MoreMemory';
  }

  #raise(member: Member, killed: string[]): boolean {
    let raised = false;
    for (const name of killed) {
      const targets = [name, WHOLE_POD].flatMap((one) => this.#target(member, one) ?? []);
      for (const { raise, size } of targets) raise.killedAt = Math.max(raise.killedAt, size);
      const factor = this.#spec.retries.memory?.factor ?? DEFAULT_FACTOR;
      // One ratio for the container and the pod, so that the first stays within the second.
      const ratio = Math.min(factor, ...targets.map(({ raise, size }) => mostFor(raise, this.#max) / size));
      const obstacle = this.#obstacle(member, name, targets, ratio);
      if (obstacle) this.#decline(member, name, obstacle);
      else for (const target of targets) this.#record(member, name, target, ratio);
      raised ||= !obstacle;
    }
    return raised;
  }

  #target({ pod, role }: Member, container: string): Target | undefined {
    // The pod shows a LimitRange's defaults. The caches keep no pod-level resources.
    const from = memoryOf(container === WHOLE_POD ? role.template.spec : pod.spec, container);
    const size = Math.max(sizeOf(from), givenTo(pod).get(container) ?? 0);
    const known = raisesOf(this.#ledger, role.name).find((raise) => raise.container === container);
    const first = { role: role.name, container, from, start: size, peak: size, killedAt: 0, outgrown: 0 };
    return size > 0 ? { raise: known ?? { ...first, indexes: {} }, size } : undefined;
  }

  #obstacle({ pod, role }: Member, name: string, targets: Target[], ratio: number): string | undefined {
    if (this.#world.admittedByKueue) return 'Kueue has admitted the job at its present size';
    if (!containerNamed(role.template.spec, name)) return 'a webhook adds it, so the template cannot size it';
    if (targets.length === 0) return 'it has no memory request or limit to raise';
    const [given = 0, has] = [givenTo(pod).get(name), sizeOf(memoryOf(pod.spec, name))];
    if (has < given) return `it was given ${formatMemory(given)}, and admission changed that`;
    const all = this.#ledger.memory ?? [];
    if (new Set([...all, ...targets.map(({ raise }) => raise)]).size > MOST.containers)
      return `${MOST.containers} other containers of the Run have been raised`;
    if (ratio > 1) return undefined;
    const ceiling = targets.map(({ raise }) => ceilingOf(raise, this.#max)).find(Boolean);
    const size = formatMemory(Math.max(...targets.map((target) => target.size)));
    return `it has ${size}, and ${ceiling?.reason ?? `the maximum is ${this.#spec.retries.memory?.max}`}`;
  }

  #decline({ role }: Member, name: string, reason: string): void {
    const message = `Container ${name} of ${role.name} ran out of memory and gets no more: ${reason}.`;
    this.#count.tally = withHealingOnce(this.#count.tally, 'MemoryNotRaised', message, this.#world.now);
  }

  #record(member: Member, killed: string, { raise, size }: Target, ratio: number): void {
    const { role, index, pod } = member;
    const all = (this.#ledger.memory ??= []);
    if (!all.includes(raise)) all.push(raise);
    const next = Math.min(mostFor(raise, this.#max), Math.ceil((size * ratio) / MEBIBYTE) * MEBIBYTE);
    const isNews = next > Math.max(raise.start, raise.indexes[index] ?? 0);
    const { isGroup } = scopeOf(this.#ledger);
    // The members of a group fail together, and a pod that restarts in place is killed again before it stops.
    if (!isNews && (isGroup || member.entry.stopping.has(index))) return;
    const whose = isGroup ? `The next pods of ${role.name} get` : 'Its next pod gets';
    const where = raise.container === WHOLE_POD ? ' for the whole pod' : '';
    this.#tell(
      `Container ${killed} of pod ${pod.metadata.name} ran out of memory. ${whose} ${formatMemory(Math.max(next, raise.start))}${where} instead of ${formatMemory(size)}.`,
      member,
    );
    if (!isNews) return;
    raise.peak = Math.max(raise.peak, next);
    if (isGroup) return startAt(raise, next);
    raise.indexes[index] = next;
    if (size <= raise.start) raise.outgrown++;
    const isFull = all.reduce((sum, { indexes }) => sum + Object.keys(indexes).length, 0) > MOST.indexes;
    if (isFull || (size <= raise.start && this.#areMany(raise.outgrown, member))) {
      const many = plural(Math.max(raise.outgrown, Object.keys(raise.indexes).length), 'index', 'indexes');
      const message = `${many} of ${role.name} have needed more memory, so new ones start with ${formatMemory(next)} for ${describeContainer(raise.container)}.`;
      this.#count.tally = withHealing(this.#count.tally, 'MemoryRaisedForAll', message, this.#world.now);
      startAt(raise, next);
    }
  }

  #areMany(outgrown: number, { role, entry }: Member): boolean {
    const closed = doneIndexes(this.#ledger, entry).size + entry.failed.size;
    const started = Math.min(indexesOf(role).size, closed + (role.parallelism ?? Infinity));
    return outgrown >= Math.max(MANY.indexes, started * MANY.share);
  }

  #tell(message: string, about?: Member): void {
    this.#count.tally = withHealing(this.#count.tally, 'MemoryRaised', message, this.#world.now, about);
  }
}

function startAt(raise: Raise, size: number): void {
  const larger = Object.entries(raise.indexes).filter(([, its]) => its > size);
  Object.assign(raise, { start: size, indexes: Object.fromEntries(larger), outgrown: larger.length });
}
