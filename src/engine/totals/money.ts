/** Time as money. Time that has no price is left out and named; it never borrows another's. */
import type { Amount } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { NOTHING, plus, rounded } from '../../verdict/account/amounts.ts';
import { OTHER, type Place } from './day.ts';
import type { Item } from './sums.ts';

/** Without a pool or a capacity type, it is for any that has no price of its own. */
export interface Price {
  pool?: string;
  capacity?: string;
  cpuHour?: number;
  gpuHour?: number;
}

export interface PriceList {
  currency?: string;
  prices: Price[];
}

export interface Cost {
  useful: number;
  lost: number;
  held: number;
  /** Some of the time has no price, and is not in these. */
  partial: boolean;
}

type Where = Pick<Place, 'pool' | 'capacity'>;

export interface Unpriced extends Where, Omit<Amount, 'seconds'> {}

/** For one pool: what its useful spot time would have cost more on demand, and what reclaims threw away. */
export interface SpotBalance {
  pool: string;
  saved: number;
  thrownAway: number;
  net: number;
}

const cents = (money: number): number => Math.round(money * 100) / 100 + 0;
const sum = (numbers: number[]): number => numbers.reduce((a, b) => a + b, 0);

export class Pricer {
  readonly currency: string | undefined;
  readonly #prices: Map<string, Price>;

  constructor({ currency, prices }: PriceList) {
    this.currency = currency;
    this.#prices = new Map(prices.map((price) => [`${price.pool ?? '*'} ${price.capacity ?? '*'}`, price]));
  }

  /** Undefined if none of the time has a price. */
  costOf(items: readonly Item[]): Cost | undefined {
    const cost = { useful: 0, lost: 0, held: 0, partial: false };
    let isPriced = false;
    for (const item of items) {
      const { money, missing } = this.#charge(item);
      cost[item.kind] += money ?? 0;
      isPriced ||= money !== undefined;
      cost.partial ||= missing !== undefined;
    }
    const [useful = 0, lost = 0, held = 0] = [cost.useful, cost.lost, cost.held].map((money) =>
      cents(Math.max(0, money)),
    );
    return isPriced ? { useful, lost, held, partial: cost.partial } : undefined;
  }

  unpriced(items: readonly Item[]): Unpriced[] {
    const lacking = items.filter((item) => this.#charge(item).missing);
    return [...groupBy(lacking, ({ pool, capacity }) => `${pool} ${capacity}`).values()].map((own) => {
      const all = own.reduce((total, item) => plus(total, this.#charge(item).missing ?? NOTHING), NOTHING);
      const { cpuSeconds, gpuSeconds } = rounded(all);
      return { pool: own[0].pool, capacity: own[0].capacity, cpuSeconds, gpuSeconds };
    });
  }

  /** Only for the pools that have both prices. A reclaim also throws away the work of a group's other members. */
  spotBalances(items: readonly Item[]): { balances: SpotBalance[]; unknown: string[] } {
    const isReclaimed = ({ kind, cause }: Item): boolean => kind === 'lost' && cause === 'SpotReclaimed';
    const concerned = items.filter(
      (item) => isReclaimed(item) || (item.capacity === 'spot' && item.kind !== 'held'),
    );
    const found = { balances: [] as SpotBalance[], unknown: [] as string[] };
    for (const [pool, own] of groupBy(concerned, (item) => item.pool)) {
      const kept = own.filter((item) => !isReclaimed(item));
      const parts = [kept.map((item) => ({ ...item, capacity: 'on-demand' })), kept, own.filter(isReclaimed)];
      const charges = parts.map((part) => part.map((item) => this.#charge(item)));
      const [onDemand = 0, onSpot = 0, thrownAway = 0] = charges.map((part) =>
        sum(part.map(({ money = 0 }) => money)),
      );
      const isOnePrice =
        kept.length > 0 &&
        this.#find({ pool, capacity: 'spot' }) === this.#find({ pool, capacity: 'on-demand' });
      const saved = onDemand - onSpot;
      if (isOnePrice || charges.flat().some(({ missing }) => missing)) found.unknown.push(pool);
      else
        found.balances.push({
          pool,
          saved: cents(saved),
          thrownAway: cents(thrownAway),
          net: cents(saved - thrownAway),
        });
    }
    return found;
  }

  #find({ pool, capacity }: Where): Price | undefined {
    // Which pools were folded into this one is not known.
    if (pool === OTHER) return undefined;
    const keys = [`${pool} ${capacity}`, `${pool} *`, `* ${capacity}`, '* *'];
    return this.#prices.get(keys.find((key) => this.#prices.has(key)) ?? '');
  }

  #charge(item: Item): { money?: number; missing?: Amount } {
    const { cpuHour, gpuHour } = this.#find(item) ?? {};
    const cpuSeconds = cpuHour === undefined ? item.cpuSeconds : 0;
    const gpuSeconds = gpuHour === undefined ? item.gpuSeconds : 0;
    const isPriced = cpuSeconds !== item.cpuSeconds || gpuSeconds !== item.gpuSeconds;
    return {
      money: isPriced
        ? (item.cpuSeconds * (cpuHour ?? 0) + item.gpuSeconds * (gpuHour ?? 0)) / 3600
        : undefined,
      missing: cpuSeconds || gpuSeconds ? { seconds: 0, cpuSeconds, gpuSeconds } : undefined,
    };
  }
}
