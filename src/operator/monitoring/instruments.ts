/**
 * Metrics for the parts of an operator. Those are made anew after each term as leader, while the registry lasts,
 * so asking twice for a name gives the same metric. A label's values come from a list in the code, or are `bounded`.
 */
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

type Labels = Record<string, string>;

interface Description {
  name: string;
  help: string;
}

/** Without a registry a metric still works, and nobody reads it. */
interface Registrar {
  metrics?: Registry;
}

/** The labels are those of the series. */
function settingsOf(
  { metrics }: Registrar,
  [first = {}]: Labels[],
): { registers: Registry[]; labelNames: string[] } {
  return { registers: metrics ? [metrics] : [], labelNames: Object.keys(first) };
}

/** Each of `series` starts at 0, since Prometheus misses the step with which a series first appears. */
export function counter(registrar: Registrar, description: Description, series: Labels[] = []): Counter {
  const known = registrar.metrics?.getSingleMetric(description.name);
  const metric =
    known instanceof Counter ? known : new Counter({ ...description, ...settingsOf(registrar, series) });
  for (const labels of series) metric.inc(labels, 0);
  return metric;
}

export function histogram(
  registrar: Registrar,
  description: Description & { buckets: number[] },
  series: Labels[] = [],
): Histogram {
  const known = registrar.metrics?.getSingleMetric(description.name);
  if (known instanceof Histogram) return known;
  const metric = new Histogram({ ...description, ...settingsOf(registrar, series) });
  for (const labels of series) metric.zero(labels);
  return metric;
}

export type Reading = [labels: Labels, value: number];

/** Merges readings that have the same labels. Past `limit` values of `label`, in order of name, the rest share "". */
export function bounded(
  readings: readonly Reading[],
  label: string,
  limit: number,
  merge = (a: number, b: number): number => a + b,
): Reading[] {
  const valueOf = (labels: Labels): string => labels[label] ?? '';
  const kept = new Set([...new Set(readings.map(([labels]) => valueOf(labels)))].sort().slice(0, limit));
  const merged = new Map<string, Reading>();
  for (const [own, value] of readings) {
    const labels = kept.has(valueOf(own)) ? own : { ...own, [label]: '' };
    const key = JSON.stringify(labels);
    const earlier = merged.get(key);
    merged.set(key, [labels, earlier ? merge(earlier[1], value) : value]);
  }
  return [...merged.values()];
}

type Scraped = Description & { labelNames?: string[] };

const SOURCES = new WeakMap<object, Map<string, () => Reading[]>>();

function registerScraped(description: Scraped, registry: Registry): object {
  const sources = new Map<string, () => Reading[]>();
  const collect = (): void => {
    metric.reset();
    for (const read of sources.values()) for (const [labels, value] of read()) metric.inc(labels, value);
  };
  const Kind = description.name.endsWith('_total') ? Counter : Gauge;
  const metric: Counter | Gauge = new Kind({ ...description, registers: [registry], collect });
  SOURCES.set(metric, sources);
  return metric;
}

/**
 * A gauge, or a counter if its name ends in `_total`, that is read at each scrape. `read` takes the place of any
 * earlier one of the same `source`.
 */
export function scraped(
  { metrics }: Registrar,
  description: Scraped,
  read: () => Reading[],
  source = '',
): void {
  if (!metrics) return;
  const metric = metrics.getSingleMetric(description.name) ?? registerScraped(description, metrics);
  SOURCES.get(metric)?.set(source, read);
}
