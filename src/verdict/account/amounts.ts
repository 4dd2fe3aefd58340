/** Pod time, and that time multiplied by the CPUs and GPUs that were held. */
import type { Amount } from '../../api/verdict.ts';
import { formatCount } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';

export interface Resources {
  cpus: number;
  gpus: number;
}

export const UNITS = ['seconds', 'cpuSeconds', 'gpuSeconds'] as const;

export const NOTHING: Readonly<Amount> = { seconds: 0, cpuSeconds: 0, gpuSeconds: 0 };

export function amountOf(seconds: number, { cpus, gpus }: Resources): Amount {
  return { seconds, cpuSeconds: seconds * cpus, gpuSeconds: seconds * gpus };
}

/** `a`, and `b` so many `times`. */
export function plus(a: Amount, b: Amount, times = 1): Amount {
  return {
    seconds: a.seconds + b.seconds * times,
    cpuSeconds: a.cpuSeconds + b.cpuSeconds * times,
    gpuSeconds: a.gpuSeconds + b.gpuSeconds * times,
  };
}

/** In whole seconds, and never negative. */
export function rounded({ seconds, cpuSeconds, gpuSeconds }: Amount): Amount {
  const whole = (value: number): number => Math.max(0, Math.round(value));
  return { seconds: whole(seconds), cpuSeconds: whole(cpuSeconds), gpuSeconds: whole(gpuSeconds) };
}

/** Compute is counted in hours, however many. */
export function hours(seconds: number): string {
  return seconds < 36_000 ? formatDuration(seconds * 1000) : `${formatCount(Math.round(seconds / 3600))}h`;
}

/** The share of the time that was useful. Undefined if there was none. */
export function goodput(useful: number, lost: number): number | undefined {
  return useful + lost > 0 ? useful / (useful + lost) : undefined;
}

/** Rounded down, so that 100% means that nothing was lost. */
export const percent = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

export function goodputWords({
  goodput: share,
  upTo,
}: {
  goodput?: number;
  upTo: boolean;
}): string | undefined {
  return share === undefined ? undefined : `${upTo ? 'at least ' : ''}${percent(share)}`;
}
