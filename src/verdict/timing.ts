/** API objects keep whole seconds, and nodes, the API server and the witness each have their own clock. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;

/** How far two clocks may differ before an order is taken from them. */
export const CLOCK_SKEW = 2 * SECOND;

type Instant = number | undefined;

/** Both are known, and `first` is more than `margin` before `second`. */
export function isBefore(first: Instant, second: Instant, margin = 0): boolean {
  return first !== undefined && second !== undefined && first + margin < second;
}

/**
 * `cause` came at most `reach` before `effect`, and not clearly after it. Unknown times rule nothing out.
 * Each `…_REACH` constant in the rules is such a limit on how long a cause can take to have its effect.
 */
export function couldLeadTo(cause: Instant, effect: Instant, reach: number): boolean {
  return !isBefore(effect, cause, CLOCK_SKEW) && !isBefore(cause, effect, reach);
}

export function earliest(...instants: Instant[]): Instant {
  const known = instants.filter((instant) => instant !== undefined);
  return known.length > 0 ? known.reduce((a, b) => Math.min(a, b)) : undefined;
}

/** For sorting. Unknown times come last. */
export function compareTimes(a: Instant, b: Instant): number {
  return (a ?? Number.MAX_SAFE_INTEGER) - (b ?? Number.MAX_SAFE_INTEGER);
}

export function inTimeOrder<T extends { at?: number }>(items: readonly T[]): T[] {
  return items.toSorted((a, b) => compareTimes(a.at, b.at));
}
