/** Notes when protection held each node, until that is in the daily totals. */
import { isFinished, type Pod } from '../../api/kubernetes.ts';
import { nodePoolOf } from '../../api/node-pool.ts';
import { bearsProtection } from '../../engine/protection/desired.ts';
import { labelsWord } from '../../engine/totals/day.ts';
import { holdOn } from '../../engine/totals/holds.ts';
import type { Span } from '../../engine/totals/next-day.ts';
import { type Load, loadOf, sizeOf, surplusNodes } from '../../engine/totals/surplus.ts';
import { pages } from '../../kube/api.ts';
import { PODS } from '../../kube/resources.ts';
import { groupBy } from '../../util/grouping.ts';
import { amountOf } from '../../verdict/account/amounts.ts';
import { type ActorKind, nameOf } from '../../verdict/actors.ts';
import { capacityTypeOf } from '../../verdict/rules/node-state.ts';
import { MINUTE } from '../../verdict/timing.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { PodCache } from '../caches/pod-cache.ts';
import type { Context } from '../context.ts';
import type { Filer } from '../incidents/filing.ts';

/** Cluster Autoscaler removes a node that it has not needed for this long. */
const UNNEEDED_TIME = 10 * MINUTE;
/** A list of all pods is costly, so a larger cluster is listed less often. */
const SURVEY = { leastInterval: 10 * MINUTE, intervalPerPod: 100 };

export class HoldMeter {
  readonly #context: Context;
  readonly #clusterState: ClusterState;
  readonly #caches: PodCache[];
  readonly #filer: Filer;
  /** By all that a span says, so that any change begins another. */
  #current = new Map<string, Span>();
  #ended: Span[] = [];
  #surplusSince = new Map<string, number>();
  #nextSearchAt = 0;
  /** By node, the pods that no cache holds, such as services'. */
  #survey = { loads: new Map<string, Load[]>(), nextAt: 0 };

  constructor(context: Context, clusterState: ClusterState, caches: PodCache[], filer: Filer) {
    this.#context = context;
    this.#clusterState = clusterState;
    this.#caches = caches;
    this.#filer = filer;
  }

  async look(): Promise<void> {
    const pods = this.#caches.flatMap(({ store }) => [...store.all.values()]);
    const byNode = groupBy(pods, ({ spec }) => spec.nodeName ?? '');
    await this.#findSurplus(byNode);
    const now = this.#context.clock.now();
    const found = new Map<string, Span>();
    for (const name of this.#clusterState.nodes.all.keys()) {
      for (const { heading, rate } of this.#holdsOn(name, byNode.get(name) ?? [], now)) {
        const key = JSON.stringify([name, heading, rate]);
        found.set(key, this.#current.get(key) ?? { heading, rate, isOfRun: true, from: now, knownAt: now });
      }
    }
    for (const [key, span] of this.#current)
      if (!found.has(key)) this.#ended.push({ ...span, end: { at: now, knownAt: now + 1 } });
    this.#current = found;
  }

  spans(): Span[] {
    return [...this.#current.values(), ...this.#ended];
  }

  saved(at: number): void {
    this.#ended = this.#ended.filter(({ end }) => (end?.knownAt ?? 0) > at);
  }

  #holdsOn(name: string, pods: Pod[], now: number): Pick<Span, 'heading' | 'rate'>[] {
    const { nodes, workloads } = this.#clusterState;
    const node = nodes.all.get(name);
    const isSurplus = now - (this.#surplusSince.get(name) ?? now) >= UNNEEDED_TIME;
    const hold =
      node &&
      holdOn({
        node,
        pods,
        isSurplus,
        refused: nodes.refusals.get(name),
        runOf: (uid) => workloads.get(uid),
      });
    if (!hold) return [];
    const { cause, by, holders } = hold;
    const [cpus = 0, , gpus = 0] = sizeOf(node.status?.allocatable);
    const actor = by ? nameOf({ kind: by as ActorKind }) : '';
    const where = { pool: nodePoolOf(node) ?? '', capacity: capacityTypeOf(node) ?? '' };
    const headings = holders.map((holder): Span['heading'] => {
      const whose = {
        namespace: holder.metadata.namespace ?? '',
        labels: labelsWord(this.#filer.labelsOf(holder)),
      };
      return { ...whose, ...where, kind: 'held', cause, actor };
    });
    return [...groupBy(headings, (heading) => JSON.stringify(heading)).values()].map((alike) => ({
      heading: alike[0],
      rate: amountOf(alike.length / holders.length, { cpus, gpus }),
    }));
  }

  async #findSurplus(byNode: Map<string, Pod[]>): Promise<void> {
    const now = this.#context.clock.now();
    if (now < this.#nextSearchAt) return;
    this.#nextSearchAt = now + MINUTE;
    const working = (name: string): Pod[] => byNode.get(name)?.filter((pod) => !isFinished(pod)) ?? [];
    const search = (): string[] =>
      [
        ...surplusNodes(this.#clusterState.nodes.all.values(), (name) => [
          ...working(name).map(loadOf),
          ...(this.#survey.loads.get(name) ?? []),
        ]),
      ].filter((name) => working(name).some(bearsProtection));
    const before = this.#surplusSince;
    const isAboutToCount = (name: string): boolean =>
      now + MINUTE - (before.get(name) ?? now) >= UNNEEDED_TIME;
    if (now >= this.#survey.nextAt) {
      this.#survey.loads = new Map();
      if (search().some(isAboutToCount)) await this.#takeSurvey();
    }
    this.#surplusSince = new Map(search().map((name) => [name, before.get(name) ?? now]));
  }

  async #takeSurvey(): Promise<void> {
    const { api, clock } = this.#context;
    const loads = new Map<string, Load[]>();
    let count = 0;
    for await (const { items } of pages(api, PODS, { fieldSelector: 'status.phase=Running' })) {
      count += items.length;
      for (const pod of items.filter(
        ({ metadata }) => !this.#caches.some(({ store }) => store.get(metadata)),
      )) {
        const { nodeName = '' } = pod.spec;
        loads.set(nodeName, [...(loads.get(nodeName) ?? []), loadOf(pod)]);
      }
    }
    this.#survey = {
      loads,
      nextAt: clock.now() + Math.max(SURVEY.leastInterval, count * SURVEY.intervalPerPod),
    };
  }
}
