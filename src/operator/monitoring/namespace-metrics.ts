/** The Runs that need their owners, by namespace, so that an alert can be routed to a team. No series names a Run. */
import { trueCondition } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { Recent } from '../../util/recent.ts';
import { parseTime } from '../../util/time.ts';
import type { Context } from '../context.ts';
import { bounded, type Reading, scraped } from './instruments.ts';
import { waitOf } from './run-news.ts';

const NAMESPACES = 500;
/** How long a failure or a stall shows. A gauge, since Prometheus misses the first step of a new counter. */
const LATELY = 15 * 60_000;

/** What is worth keeping of a Run that may be deleted before the next scrape. */
interface Outline {
  uid: string;
  namespace: string;
  status?: Pick<RunStatus, 'phase' | 'reason' | 'completionTime' | 'recentHealing'>;
}

const isLately = (time: string | undefined, now: number): boolean => (parseTime(time) ?? 0) > now - LATELY;

const hasJustFailed = ({ status }: Outline, now: number): boolean =>
  status?.phase === 'Failed' && isLately(status.completionTime, now);

const hasJustStalled = ({ status }: Outline, now: number): boolean =>
  status?.recentHealing?.some(({ kind, time }) => kind === 'Stalled' && isLately(time, now)) ?? false;

function outlineOf({ metadata: { uid, namespace = '' } }: Run, status: RunStatus | undefined): Outline {
  if (!status) return { uid, namespace };
  const { phase, reason, completionTime, recentHealing } = status;
  return { uid, namespace, status: { phase, reason, completionTime, recentHealing } };
}

function longestWaits(runs: Run[], now: number): Reading[] {
  return runs.flatMap(({ metadata: { namespace = '' }, status }): Reading[] => {
    const wait = waitOf(status);
    const since = Math.min(parseTime(wait?.lastTransitionTime) ?? now, now);
    return wait ? [[{ namespace, reason: wait.reason }, (now - since) / 1000]] : [];
  });
}

export class NamespaceMetrics {
  readonly #context: Context;
  readonly #troubled: Recent<Outline>;

  /** `runs` gives nothing unless this operator leads. */
  constructor(context: Context, runs: () => Run[] | undefined) {
    this.#context = context;
    this.#troubled = new Recent(context.clock, { age: LATELY, size: 10_000 });
    const gauge = (
      [name, help, ...labels]: [string, string, ...string[]],
      read: (all: Run[], now: number) => Reading[],
      merge?: (a: number, b: number) => number,
    ): void =>
      scraped(context, { name, help, labelNames: ['namespace', ...labels] }, () => {
        const all = runs();
        return all ? bounded(read(all, context.clock.now()), 'namespace', NAMESPACES, merge) : [];
      });
    gauge(['holdfast_namespace_runs', 'Runs, by phase.', 'phase'], (all) =>
      all.map(({ metadata: { namespace = '' }, status }) => [
        { namespace, phase: status?.phase ?? 'Pending' },
        1,
      ]),
    );
    gauge(
      ['holdfast_namespace_failed_runs', 'Runs that failed in the last 15 minutes.', 'reason'],
      (all, now) =>
        this.#outlines(all)
          .filter((run) => hasJustFailed(run, now))
          .map(({ namespace, status }) => [{ namespace, reason: status?.reason ?? '' }, 1]),
    );
    gauge(
      ['holdfast_namespace_stalled_runs', 'Runs that had a pod stopped as Stalled in the last 15 minutes.'],
      (all, now) =>
        this.#outlines(all)
          .filter((run) => hasJustStalled(run, now))
          .map(({ namespace }) => [{ namespace }, 1]),
    );
    gauge(['holdfast_namespace_silent_runs', 'Runs that seem to hang, and that nothing will stop.'], (all) =>
      all
        .filter(({ status }) => trueCondition(status, 'Silent'))
        .map(({ metadata: { namespace = '' } }) => [{ namespace }, 1]),
    );
    gauge(
      ['holdfast_namespace_longest_wait_seconds', 'The longest that a Run has waited.', 'reason'],
      longestWaits,
      Math.max,
    );
  }

  saved(run: Run, status: RunStatus): void {
    const [outline, now] = [outlineOf(run, status), this.#context.clock.now()];
    if (hasJustFailed(outline, now) || hasJustStalled(outline, now)) this.#troubled.set(outline.uid, outline);
  }

  /** Those that exist, and those in trouble that a TTL or a Dispatcher has since deleted. */
  #outlines(runs: Run[]): Outline[] {
    const all = [...runs.map((run) => outlineOf(run, run.status)), ...this.#troubled.values()];
    return [...new Map(all.map((outline) => [outline.uid, outline])).values()];
  }
}
