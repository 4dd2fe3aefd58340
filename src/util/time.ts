/** Instants are milliseconds since the epoch everywhere but in API objects. */

export function parseTime(timestamp: string | null | undefined): number | undefined {
  const instant = timestamp ? Date.parse(timestamp) : Number.NaN;
  // Runtimes report the zero time for a container that never started.
  return instant > 0 ? instant : undefined;
}

/** RFC 3339 in whole seconds, as Kubernetes writes it. */
export function formatTime(instant: number): string {
  return `${new Date(instant).toISOString().slice(0, 19)}Z`;
}

/** The two largest units: `45s`, `3m20s`, `2d4h`. */
export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const pair = (size: number, unit: string, smaller: number, smallerUnit: string): string => {
    const rest = Math.floor((seconds % size) / smaller);
    return `${Math.floor(seconds / size)}${unit}${rest > 0 ? `${rest}${smallerUnit}` : ''}`;
  };
  if (seconds >= 86_400) return pair(86_400, 'd', 3600, 'h');
  if (seconds >= 3600) return pair(3600, 'h', 60, 'm');
  return seconds >= 60 ? pair(60, 'm', 1, 's') : `${seconds}s`;
}

/** How long ago a timestamp was. A missing one gives `0s`. */
export const formatAge = (timestamp: string | undefined, now: number): string =>
  formatDuration(now - (parseTime(timestamp) ?? now));

/** As a Lease holds it. */
export const microTime = (instant: number): string => new Date(instant).toISOString().replace('Z', '000Z');

const UNIT_SECONDS: Record<string, number> = {
  ns: 1e-9,
  us: 1e-6,
  µs: 1e-6,
  ms: 1e-3,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
};

/** The seconds in `1h30m`. Callers check the form first, since each allows other units. */
export function durationSeconds(duration: string): number {
  const parts = [...duration.matchAll(/([\d.]+)([^\d.]+)/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_SECONDS[unit] ?? 0), 0);
}
