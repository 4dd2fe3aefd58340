/** Volcano's lifecycle policies as a Run's restart scope, budget and rules. */
import type { FieldPath } from '../../api/problems.ts';
import { UNLIMITED } from '../../api/limits.ts';
import type { RetryRule } from '../../api/run-retries.ts';
import type { RunSpecInput } from '../../api/run-spec.ts';
import { unlessEmpty } from '../../util/json.ts';
import { DISRUPTION_CAUSES, FAILURE_CAUSES } from '../retry-causes.ts';
import type { Site } from './hosts.ts';
import { eventsOf, type Policy, secondsOf, type Task, total, type VolcanoSpec } from './schema.ts';

const DEFAULT_MAX_RETRY = 3;

/** What a policy does about one event, or exit code, of one task. */
interface Reaction {
  task: Task;
  trigger: ReturnType<typeof eventsOf>[number] | number;
  action: Policy['action'];
  seconds?: number;
}

export interface Lifecycle {
  restartScope: RunSpecInput['restartScope'];
  retries: RunSpecInput['retries'];
  /** Tasks whose completion completes the job. */
  deciders: Task[];
}

const restartsInPlace = (task: Task): boolean => task.template.spec.restartPolicy !== 'Never';
const restarts = ({ action }: Reaction): boolean => action.startsWith('Restart');
const isFailure = ({ trigger }: Reaction): boolean => typeof trigger === 'number' || trigger === 'PodFailed';

function isExpressible(reaction: Reaction): boolean {
  const { trigger, action, task, seconds } = reaction;
  const stops = action === 'AbortJob' || action === 'TerminateJob';
  if (trigger === 'TaskCompleted') return action === 'CompleteJob' && task.replicas > 0;
  if (trigger === 'TaskFailed') return stops;
  const aboutPod = isFailure(reaction) || trigger === 'PodEvicted' || (trigger === 'PodPending' && !!seconds);
  return aboutPod && (stops || restarts(reaction));
}

function warnOfApproximation(
  { task, trigger, action, seconds }: Reaction,
  path: FieldPath,
  site: Site,
): void {
  const { diagnostics, adopting } = site;
  if (seconds && (trigger === 'TaskCompleted' || trigger === 'TaskFailed'))
    diagnostics.notHonoured([...path, 'timeout'], `after ${trigger}, the action is taken at once`);
  if (action === 'AbortJob' && !adopting)
    diagnostics.warn(
      [...path, 'action'],
      'the Run fails instead of aborting; holdfast retry runs what is left',
    );
  if (action === 'RestartPartition' && task.replicas > 1)
    diagnostics.notHonoured([...path, 'action'], 'only the pod that ended is restarted');
}

/** The task's policies come before the job's, and the first for each trigger wins. */
function reactionsOf(task: Task, spec: VolcanoSpec, site: Site): Reaction[] {
  const placed = (policies: Policy[] | undefined, owner: FieldPath): [Policy, FieldPath][] =>
    (policies ?? []).map((policy, i) => [policy, [...owner, 'policies', i]]);
  const reactions = new Map<Reaction['trigger'], Reaction>();
  for (const [policy, path] of [...placed(task.policies, task.path), ...placed(spec.policies, ['spec'])]) {
    const action = policy.action === 'RestartTask' && site.tasks.length === 1 ? 'RestartJob' : policy.action;
    const events = eventsOf(policy).flatMap((event) =>
      event === '*' ? (['PodFailed', 'PodEvicted'] as const) : [event],
    );
    for (const trigger of policy.exitCode ? [policy.exitCode] : events) {
      const reaction = { task, trigger, action, seconds: secondsOf(policy.timeout) || undefined };
      if (!isExpressible(reaction)) {
        site.diagnostics.notHonoured(path, `a Run has no equivalent of ${policy.action} on ${trigger}`);
      } else if (!reactions.has(trigger) && !(typeof trigger === 'number' && reactions.has('PodFailed'))) {
        reactions.set(trigger, reaction);
        warnOfApproximation(reaction, path, site);
      }
    }
  }
  // PodFailed never comes for a container that restarts in place, and TaskFailed comes only for those.
  return [...reactions.values()].filter((one) =>
    restartsInPlace(task) ? !isFailure(one) : one.trigger !== 'TaskFailed',
  );
}

/**
 * `restartScope: Group` is best, since it charges a collapse only to its first cause. But a group restarts whenever it
 * loses a pod, so it fits only if the policies ask for that.
 */
function isGroup(reactions: Reaction[], spec: VolcanoSpec, tasks: Task[], coupled: boolean): boolean {
  const plain = reactions.every((one) => !one.seconds && (!restarts(one) || one.action === 'RestartJob'));
  const always = (trigger: string): boolean =>
    tasks.every((task) =>
      reactions.some((one) => one.task === task && one.trigger === trigger && restarts(one)),
    );
  if (!plain || tasks.some(restartsInPlace)) return false;
  if (always('PodFailed')) return coupled || always('PodEvicted');
  const needed = spec.minSuccess ?? (spec.minAvailable || total(tasks, 'minAvailable'));
  return always('PodEvicted') && needed === total(tasks, 'replicas');
}

function ruleOf(
  { task, trigger, action, seconds }: Reaction,
  group: boolean,
  { adopting }: Site,
): RetryRule[] {
  if (trigger === 'TaskCompleted') return [];
  const restart = group
    ? undefined
    : action === 'RestartJob'
      ? 'Run'
      : action === 'RestartTask'
        ? 'Role'
        : undefined;
  const stop = action === 'AbortJob' && adopting ? 'Suspend' : 'FailRun';
  const effect = { action: action.startsWith('Restart') ? 'Retry' : stop, restart } as const;
  if (trigger === 'PodPending') return [{ ...effect, pendingSeconds: seconds }];
  if (trigger === 'TaskFailed') {
    const fromFailure = task.maxRetry || DEFAULT_MAX_RETRY;
    return fromFailure < 0 ? [] : [{ ...effect, causes: FAILURE_CAUSES, fromFailure }];
  }
  if (typeof trigger === 'number') {
    const exitCodes = { container: task.template.spec.containers[0]?.name, in: [trigger] };
    return [{ ...effect, exitCodes, afterSeconds: seconds }];
  }
  if (effect.action === 'Retry' && !restart && !seconds) return [];
  return [
    {
      ...effect,
      causes: trigger === 'PodFailed' ? FAILURE_CAUSES : DISRUPTION_CAUSES,
      afterSeconds: seconds,
    },
  ];
}

/** One rule for all the tasks that share it. Exit codes come first, as they are the more specific. */
function mergeRules(tasks: Task[], rulesFor: (task: Task) => RetryRule[]): RetryRule[] {
  const merged = new Map<string, RetryRule & { roles: string[] }>();
  for (const task of tasks) {
    for (const rule of rulesFor(task)) {
      const key = JSON.stringify(rule);
      merged.set(key, { ...rule, roles: [...(merged.get(key)?.roles ?? []), task.name] });
    }
  }
  return [...merged.values()]
    .sort((a, b) => Number(!a.exitCodes) - Number(!b.exitCodes))
    .map((rule) => ({ ...rule, roles: rule.roles.length === tasks.length ? undefined : rule.roles }));
}

export function lifecycleOf(spec: VolcanoSpec, site: Site, coupled: boolean): Lifecycle {
  const { tasks, diagnostics } = site;
  const reactions = tasks.flatMap((task) => reactionsOf(task, spec, site));
  const group = isGroup(reactions, spec, tasks, coupled);
  const retriesFailures = reactions.some((one) => isFailure(one) && restarts(one));
  const inPlace = tasks.filter(restartsInPlace);
  // Volcano fails the job when its restarts reach maxRetry, and never limits restarts in place.
  const forgiven = (spec.maxRetry || DEFAULT_MAX_RETRY) - 1;
  const failures = retriesFailures ? forgiven : inPlace.length > 0 ? UNLIMITED : 0;
  for (const { path } of retriesFailures ? inPlace : [])
    diagnostics.warn(
      [...path, 'template', 'spec', 'restartPolicy'],
      'a container that fails counts against maxRetry',
    );

  const rules = mergeRules(tasks, (task) => {
    const own = reactions.filter((reaction) => reaction.task === task);
    const staysFailed =
      failures > 0 && !restartsInPlace(task) && !own.some(({ trigger }) => trigger === 'PodFailed');
    const stay: RetryRule[] = staysFailed ? [{ action: 'FailIndex', causes: FAILURE_CAUSES }] : [];
    return [...own.flatMap((reaction) => ruleOf(reaction, group, site)), ...stay];
  });
  return {
    restartScope: group ? 'Group' : rules.some(({ restart }) => restart) ? 'ByRule' : undefined,
    retries: {
      failures,
      totalFailures: retriesFailures && !group ? forgiven : undefined,
      rules: unlessEmpty(rules),
    },
    deciders: reactions.filter(({ action }) => action === 'CompleteJob').map(({ task }) => task),
  };
}
