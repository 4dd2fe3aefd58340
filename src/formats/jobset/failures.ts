/**
 * A JobSet fails in two steps: a Job's own settings say when it fails, and `failurePolicy` says what follows.
 * A Run has no Jobs, so its rules go from a pod's ending straight to what follows.
 */
import { UNLIMITED } from '../../api/limits.ts';
import type { RetryRule } from '../../api/run-retries.ts';
import type { RunSpecInput } from '../../api/run-spec.ts';
import { groupBy } from '../../util/grouping.ts';
import { unlessEmpty } from '../../util/json.ts';
import { compilePattern } from '../../util/pattern.ts';
import type { FailureRule } from '../job/schema.ts';
import { BUILT_IN_BACKOFF, DEFAULT_BACKOFF_LIMIT, DEFAULT_DISRUPTIONS } from '../job/translate.ts';
import { DISRUPTION_CAUSES, FAILURE_CAUSES } from '../retry-causes.ts';
import { RESTART_SCOPE } from '../settings.ts';
import type { JobSet } from './pods.ts';
import { type Entry, isTarget, type JobSetSpec, type SetRule, TRAINER_STEP } from './schema.ts';

/** JobSet restarts at once. This only keeps a set that crashes as it starts from flooding the cluster. */
const RESTART_BACKOFF = { maxSeconds: 10 };
const EXIT_CODES = Array.from({ length: 255 }, (_, i) => i + 1);

type Reason = NonNullable<SetRule['onJobFailureReasons']>[number];

/** What JobSet does about a failed Job. Without `rule`, that is its default. */
export interface Response {
  action: SetRule['action'];
  rule?: string;
}

/** The endings of an entry's pods that `match` selects. Without `response`, its Job ignores them. */
export interface Case {
  entry: Entry;
  match: Pick<RetryRule, 'causes' | 'exitCodes' | 'podConditions'>;
  response?: Response;
  /** How many the Job forgives before it fails. */
  forgiven: number;
  /** The failure after those fails only its index, and the Job finishes the other indexes before it fails. */
  endsIndex?: boolean;
}

export const forgivenBy = ({ job }: Entry): number =>
  job.backoffLimitPerIndex ?? job.backoffLimit ?? DEFAULT_BACKOFF_LIMIT;

export const ignoresLimit = ({ action }: Response): boolean => action.endsWith('IgnoreMaxRestarts');

function responseTo({ failurePolicy }: JobSetSpec, entry: Entry, reason: Reason, message: string): Response {
  if (!failurePolicy) return { action: 'FailJobSet' };
  const anyOf = <T>(list: T[] | undefined, test: (one: T) => unknown): boolean =>
    !list?.length || list.some(test);
  const { rules = [] } = failurePolicy;
  const at = rules.findIndex(
    (rule) =>
      isTarget(entry, rule.targetReplicatedJobs) &&
      anyOf(rule.onJobFailureReasons, (one) => one === reason) &&
      anyOf(rule.onJobFailureMessagePatterns, (source) => compilePattern(source)?.test(message)),
  );
  const rule = rules[at];
  return rule
    ? { action: rule.action, rule: rule.name || `failurePolicyRule${at}` }
    : { action: 'RestartJobSet' };
}

export function responseToLimit(spec: JobSetSpec, entry: Entry): Response {
  const { backoffLimitPerIndex, maxFailedIndexes } = entry.job;
  if (backoffLimitPerIndex === undefined)
    return responseTo(spec, entry, 'BackoffLimitExceeded', 'Job has reached the specified backoff limit');
  return maxFailedIndexes === undefined
    ? responseTo(spec, entry, 'FailedIndexes', 'Job has failed indexes')
    : responseTo(
        spec,
        entry,
        'MaxFailedIndexesExceeded',
        'Job has exceeded the specified maximal number of failed indexes',
      );
}

export const responseToDeadline = (spec: JobSetSpec, entry: Entry): Response =>
  responseTo(spec, entry, 'DeadlineExceeded', 'Job was active longer than specified deadline');

/** Patterns are matched against the Job controller's messages, as it would word them for the entry's first pod. */
function casesOfRule({ metadata, spec }: JobSet, entry: Entry, rule: FailureRule, at: number): Case[] {
  const pod = `${metadata.namespace ?? 'default'}/${metadata.name}-${entry.name}-0-0-xxxxx`;
  const caseOf = (match: Case['match'], what: string): Case => {
    const message = `${what} matching FailJob rule at index ${at}`;
    const responses = {
      Ignore: undefined,
      Count: responseToLimit(spec, entry),
      FailIndex: responseToLimit(spec, entry),
      FailJob: responseTo(spec, entry, 'PodFailurePolicy', message),
    };
    const forgiven = rule.action === 'Count' ? forgivenBy(entry) : 0;
    const endsIndex = rule.action !== 'FailJob' && entry.job.backoffLimitPerIndex !== undefined;
    return { entry, match, response: responses[rule.action], forgiven, endsIndex };
  };
  if (!rule.onExitCodes) {
    return (rule.onPodConditions ?? []).flatMap(({ type, status = 'True' }) => {
      const what = `Pod ${pod} has condition ${type}`;
      if (type !== 'DisruptionTarget' || status !== 'True')
        return caseOf({ podConditions: [`${type}=${status}`] }, what);
      // A disruption spends nothing, so only a wish to fail the whole set changes what happens.
      const disrupted = caseOf({ causes: DISRUPTION_CAUSES }, what);
      return rule.action === 'FailJob' && disrupted.response?.action === 'FailJobSet' ? disrupted : [];
    });
  }
  const { containerName: container, operator, values } = rule.onExitCodes;
  const name = container ?? entry.job.template.spec.containers[0]?.name;
  const caseFor = (codes: number[], match = { container, in: codes } as RetryRule['exitCodes']): Case =>
    caseOf({ exitCodes: match }, `Container ${name} for pod ${pod} failed with exit code ${codes[0]}`);
  const codes = operator === 'In' ? values : EXIT_CODES.filter((code) => !values.includes(code));
  const byRule = spec.failurePolicy?.rules?.some((one) => one.onJobFailureMessagePatterns?.length)
    ? [...groupBy(codes, (code) => caseFor([code]).response?.rule ?? '').values()]
    : [];
  if (byRule.length > 1) return byRule.map((some) => caseFor(some));
  return [caseFor(codes, operator === 'In' ? undefined : { container, notIn: values })];
}

/** In the order in which they are tried. The last takes every other failure. */
export function casesOf(set: JobSet, entry: Entry): Case[] {
  const { podFailurePolicy, activeDeadlineSeconds } = entry.job;
  const late: Case = {
    entry,
    match: { causes: ['DeadlineExceeded'] },
    response: responseToDeadline(set.spec, entry),
    forgiven: 0,
  };
  return [
    ...(activeDeadlineSeconds === undefined ? [] : [late]),
    ...(podFailurePolicy?.rules ?? []).flatMap((rule, i) => casesOfRule(set, entry, rule, i)),
    {
      entry,
      match: { causes: FAILURE_CAUSES },
      response: responseToLimit(set.spec, entry),
      forgiven: forgivenBy(entry),
      endsIndex: entry.job.backoffLimitPerIndex !== undefined,
    },
  ];
}

export const mayRestart = ({ failurePolicy: policy }: JobSetSpec): boolean =>
  !!policy?.maxRestarts ||
  !!policy?.rules?.some(ignoresLimit) ||
  policy?.restartStrategy === 'InPlaceRestart';

/** Whether a Job's pods take turns, or go on after one has failed, and so cannot depend on each other. */
export function separateTasks({ job, size, atOnce }: Entry): boolean {
  return atOnce < size || (job.backoffLimitPerIndex !== undefined && job.maxFailedIndexes !== 0 && size > 1);
}

/** Whether the manifest shows that its pods work together, so that the loss of one must restart them all. */
export function restartsTogether({ metadata, spec, entries }: JobSet): boolean {
  const asked = metadata.annotations?.[RESTART_SCOPE];
  if (asked) return asked === 'Group';
  if (entries.some(separateTasks)) return false;
  const step = (entry: Entry): string => entry.metadata.labels?.[TRAINER_STEP] ?? '';
  const trainers = entries.filter((entry) => !step(entry).endsWith('initializer'));
  const trainsTogether =
    entries.some((entry) => step(entry) === 'trainer') &&
    trainers.reduce((sum, { replicas, size }) => sum + replicas * size, 0) > 1;
  return trainsTogether || mayRestart(spec) || entries.some((entry) => forgivenBy(entry) === 0);
}

/** How many such endings the JobSet survives: each of its attempts forgives some, and one more ends the attempt. */
function survives({ response, forgiven }: Case, { failurePolicy }: JobSetSpec): number {
  if (!response || ignoresLimit(response)) return Infinity;
  const restarts = response.action === 'FailJobSet' ? 0 : (failurePolicy?.maxRestarts ?? 0);
  return Math.min(UNLIMITED, (forgiven + 1) * (restarts + 1) - 1);
}

/** The Run's rules, each with the case that it stands for, and the most failures that any case survives. */
export function rulesOf(set: JobSet, isGroup: boolean): { failures: number; rules: [RetryRule, Case][] } {
  const all = set.entries.map((entry) => casesOf(set, entry));
  const limits = all.flat().map((one) => survives(one, set.spec));
  const failures = Math.max(0, ...limits.filter(Number.isFinite));
  const rulesFor = (one: Case, isLast: boolean): RetryRule[] => {
    const limit = survives(one, set.spec);
    const rule = { ...one.match, roles: [one.entry.name] };
    if (limit === Infinity) return [{ action: 'RetryFree', ...rule }];
    const goesOn = !isGroup && one.endsIndex;
    const stop: RetryRule = {
      action: goesOn ? 'FailIndex' : 'FailRun',
      ...rule,
      fromFailure: limit > 0 ? limit + 1 : undefined,
    };
    // `retries.failures` already does this, so it needs no rule, unless a later rule would take the ending.
    const isLeftToBudget = limit === failures && isLast && (isGroup || goesOn);
    return [
      ...(isLeftToBudget || limit === UNLIMITED ? [] : [stop]),
      ...(limit > 0 && !isLast ? [{ action: 'Retry' as const, ...rule }] : []),
    ];
  };
  const rules = all.flatMap((cases) =>
    cases.flatMap((one, i) =>
      rulesFor(one, i === cases.length - 1).map((rule): [RetryRule, Case] => [rule, one]),
    ),
  );
  return { failures, rules };
}

export function retriesOf(set: JobSet, isGroup: boolean): RunSpecInput['retries'] {
  const { failures, rules } = rulesOf(set, isGroup);
  const isFree = rules.some(([{ action }]) => action === 'RetryFree');
  const forgives = set.entries.some((entry) => forgivenBy(entry) > 0);
  return {
    failures,
    disruptions: isFree ? UNLIMITED : failures > DEFAULT_DISRUPTIONS ? failures : undefined,
    backoff: isGroup ? (forgives ? undefined : RESTART_BACKOFF) : set.adopting && BUILT_IN_BACKOFF,
    rules: unlessEmpty(rules.map(([rule]) => rule)),
  };
}
