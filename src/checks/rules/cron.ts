/** CronJobs that delete their own running Jobs. */
import { listAt, numberAt, textAt, valueAt } from '../../util/json.ts';
import { typeOf } from '../fields.ts';
import { KINDS } from '../kinds.ts';
import type { Rule } from '../rule.ts';

const DAY_MINUTES = 24 * 60;

/** The values below `size` that one field of a schedule names. */
function valuesOf(field: string, size: number): number[] {
  const ranges = field.split(',').map((part) => {
    const [span = '', step] = part.split('/');
    const [first = 0, last = step ? size : first] = /^[*?]$/.test(span)
      ? [0, size]
      : span.split('-').map(Number);
    return { first, last, step: Number(step ?? 1) };
  });
  return [...Array(size).keys()].filter((value) =>
    ranges.some(({ first, last, step }) => value >= first && value <= last && (value - first) % step === 0),
  );
}

/** The least time between two starts, in minutes, counting every day as one with starts. 0 if it cannot be read. */
function shortestGap(schedule: string): number {
  if (schedule === '@hourly') return 60;
  if (/^@(daily|midnight|weekly|monthly|yearly|annually)$/.test(schedule)) return DAY_MINUTES;
  const [minutes = '', hours = ''] = schedule.split(/\s+/).slice(-5);
  const starts = valuesOf(hours, 24).flatMap((hour) =>
    valuesOf(minutes, 60).map((minute) => hour * 60 + minute),
  );
  const [first] = starts;
  if (first === undefined || !hours) return 0;
  return Math.min(...starts.map((start, i) => (starts[i + 1] ?? first + DAY_MINUTES) - start));
}

/** What each kind starts, and where that has its spec. */
const STARTED = new Map<string, [kind: string, spec: string[]]>([
  [KINDS.cronJob, ['Job', ['jobTemplate', 'spec']]],
  [KINDS.cronWorkflow, ['Workflow', ['workflowSpec']]],
  [KINDS.scheduledSpark, ['SparkApplication', ['template']]],
]);

export const cronJobReplaces: Rule = {
  name: 'cronjob-replaces-running',
  severity: 'warning',
  description:
    'With `concurrencyPolicy: Replace`, a CronJob deletes a running Job when the next is due. A slow Job then never finishes, and is never marked as failed. CronWorkflows and ScheduledSparkApplications do the same. It is only a note if it runs once a day or less, and not reported if it is suspended or `activeDeadlineSeconds` ends the Job first.',
  reads: [...STARTED.keys()],
  *check(inventory) {
    const path = ['spec', 'concurrencyPolicy'];
    for (const { object } of inventory.workloadsOf(...STARTED.keys())) {
      if (textAt(object, ...path) !== 'Replace' || valueAt(object, 'spec', 'suspend') === true) continue;
      const [kind = '', spec = []] = STARTED.get(typeOf(object)) ?? [];
      // The gaps between several schedules are not worked out.
      const [first, second] = listAt(object, 'spec', 'schedules');
      const schedule = textAt(object, 'spec', 'schedule') ?? (second ? undefined : textAt(first));
      const gap = shortestGap(schedule?.trim() ?? '');
      const deadline = numberAt(object, 'spec', ...spec, 'activeDeadlineSeconds') ?? Infinity;
      if (deadline <= gap * 60) continue;
      yield {
        object,
        path,
        severity: gap >= DAY_MINUTES ? 'note' : undefined,
        message: `With concurrencyPolicy: Replace, a ${kind} that is still running when the next is due is ${kind === 'Workflow' ? 'terminated' : 'deleted'}, whatever annotations and PodDisruptionBudgets its pods have.`,
        fix: `Set concurrencyPolicy: Forbid to let it finish.${kind === 'SparkApplication' ? '' : ` If a late ${kind} is worthless, give it an activeDeadlineSeconds within the interval, so that it fails visibly.`}`,
      };
    }
  },
};
