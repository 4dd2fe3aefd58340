/** Holds a Run's exclusions of nodes, and the retries that they make free, to the bounds in the manual. */
import { type Demand, slotOf } from './reading.ts';
import type { Charge } from './rule-book.ts';
import type { Life, World } from './world.ts';

const DAY = 24 * 3_600_000;

/** Whether a pod's required affinity lets it use the node of this name. */
export function mayUse({ spec }, node: string): boolean {
  const terms =
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const allows = ({ matchFields = [] }) =>
    matchFields.every(({ operator, values }) => values.includes(node) === (operator === 'In'));
  return terms?.some(allows) ?? true;
}

export class ExclusionChecks {
  readonly #world: World;
  readonly #demand: Demand;
  readonly #charges: readonly Charge[];
  /** Each exclusion that the status has shown, as `node until`. */
  readonly #exclusions = new Set<string>();
  /** The failures that were on a node while, or before, it was excluded. */
  readonly #excusable = new Set<Charge>();

  constructor(world: World, charges: readonly Charge[], demand: Demand) {
    this.#world = world;
    this.#charges = charges;
    this.#demand = demand;
  }

  /** Whether any failure may have been excused for its node. */
  get hasExcluded(): boolean {
    return this.#exclusions.size > 0;
  }

  changed({ spec, status }, before, knowsEveryCharge: boolean): void {
    const { excludedNodes = [], excused = 0 } = status;
    for (const { name, until } of excludedNodes) {
      if (!this.#exclusions.has(`${name} ${until}`)) this.#world.note('node excluded', name);
      this.#exclusions.add(`${name} ${until}`);
      this.#demand(
        8,
        Date.parse(until) <= this.#world.clock.now() + DAY + 1000,
        `${name} is excluded for too long`,
      );
    }
    this.#demand(8, excludedNodes.length <= 4 && this.#exclusions.size <= 20, 'it excludes too many nodes');
    this.#demand(3, excused >= (before?.excused ?? 0), 'a count fell');
    const barred = [...excludedNodes, ...(before?.excludedNodes ?? [])].map(({ name }) => name);
    const failures = this.#charges.filter(({ budget }) => budget === 'failures');
    for (const charge of failures)
      if (barred.includes(charge.life.node) && spec.retries.failures > 0) this.#excusable.add(charge);
    const most = failures.filter((charge) => this.#mayBeExcused(charge)).length;
    this.#demand(
      3,
      !knowsEveryCharge || excused <= most,
      'it gives free retries for failures on sound nodes',
    );
  }

  /** A pod may go past the limit only for failures that were excused, or as a trial away from where they happened. */
  podCreated({ spec }, pod, life: Life): void {
    // A rule may hold the limit off, or open an index again.
    if (
      spec.retries.rules?.some(
        ({ action, afterSeconds, restart }) => action === 'Suspend' || afterSeconds || restart,
      )
    )
      return;
    const spent = this.#charges.filter(
      (charge) =>
        charge.budget === 'failures' &&
        (spec.restartScope === 'Group' || slotOf(charge.life) === slotOf(life)) &&
        !this.#mayBeExcused(charge),
    );
    if (spent.length <= spec.retries.failures) return;
    this.#world.note('tried on another node past its limit', life.name);
    // The other members of a group may go where one rank has failed, and a node that is gone needs no affinity.
    const isLeft = ({ life: failed }: Charge): boolean =>
      slotOf(failed) !== slotOf(life) || !mayUse(pod, failed.node) || !this.#world.hasNode(failed.node);
    const stays = spent.filter((charge) => !isLeft(charge)).length;
    // A kubelet may restart a container any number of times before the operator can step in, so pods are counted.
    const pods = new Set(spent.map((charge) => charge.life)).size;
    const isTrial =
      stays <= spec.retries.failures && spec.retries.failures > 0 && pods <= spec.retries.failures + 4;
    this.#demand(
      3,
      isTrial,
      `${life.name} follows ${spent.length} failures, so its free retries are not bounded`,
    );
  }

  #mayBeExcused(charge: Charge): boolean {
    return charge.cause === 'OutOfMemory' || this.#excusable.has(charge);
  }
}
