/** What one loss costs, and whether there is to be another attempt. */
import { type Budget, budgetOf } from '../../api/causes.ts';
import type { RetryRule } from '../../api/run-retries.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { plural } from '../../util/text.ts';
import type { Attempts, Loss, Reaction } from './ledger.ts';
import { reactionOf } from './reactions.ts';
import type { GiveUp } from './world.ts';

/** A pod that ran for this long is taken to have made progress. */
const PROGRESS_SECONDS = 60;

export interface Charge {
  budget?: Budget;
  /** It is charged to failures, but counts against no limit. */
  excused?: boolean;
  /** The counters after the charge. The caller advances the attempt number. */
  attempts: Attempts;
  /** Present if there is to be no other attempt. */
  givesUp?: GiveUp;
  reaction?: Reaction;
}

function matches(rule: RetryRule, loss: Loss, before: Attempts): boolean {
  if (rule.pendingSeconds !== undefined || before.failures + 1 < (rule.fromFailure ?? 0)) return false;
  if (rule.podConditions?.every((wanted) => !loss.conditions?.includes(wanted))) return false;
  if (rule.roles && !rule.roles.includes(loss.role)) return false;
  // An evicted pod exits 143 or 137, which says nothing about the application.
  if (rule.causes ? !rule.causes.includes(loss.cause) : rule.exitCodes && budgetOf(loss.cause) !== 'failures')
    return false;
  if (!rule.exitCodes) return true;
  const { container, in: listed, notIn: excepted } = rule.exitCodes;
  return Object.entries(loss.exitCodes).some(
    ([name, code]) =>
      (container ?? name) === name && (listed ? listed.includes(code) : !excepted?.includes(code)),
  );
}

/** Whether the rule ends or suspends the work, rather than retrying it. */
const stops = (rule: RetryRule | undefined): boolean =>
  rule !== undefined && rule.action !== 'Retry' && rule.action !== 'RetryFree';

/** The position of the rule that applies, or -1. A rule that stops at any failure is a limit, which an excuse lifts. */
function ruleFor({ rules = [] }: RunSpec['retries'], before: Attempts, loss: Loss): number {
  const isLifted = (rule: RetryRule): boolean =>
    loss.excused === true &&
    budgetOf(loss.cause) === 'failures' &&
    stops(rule) &&
    (rule.fromFailure !== undefined ||
      !(rule.exitCodes?.in ?? rule.podConditions ?? rule.causes?.length === 1));
  return rules.findIndex((rule) => matches(rule, loss, before) && !isLifted(rule));
}

/** False if a rule singles this failure out, and so stops its index or the Run even if it is excused. */
export function mayBeExcused(retries: RunSpec['retries'], before: Attempts, loss: Loss): boolean {
  return !stops(retries.rules?.[ruleFor(retries, before, { ...loss, excused: true })]);
}

/** When the nth wait is over, if it begins now. 0 if there is none. */
export function backoffEnd({ backoff }: RunSpec['retries'], nth: number, now: number): number {
  const delay =
    nth === 0 ? 0 : Math.min(backoff.maxSeconds, backoff.initialSeconds * 2 ** Math.min(nth - 1, 31));
  return delay > 0 ? Math.ceil(now) + delay * 1000 : 0;
}

export function charge(
  retries: RunSpec['retries'],
  before: Readonly<Attempts>,
  loss: Loss,
  now: number,
): Charge {
  const attempts: Attempts = { ...before, previousCause: loss.cause, notBefore: 0 };
  const usual = budgetOf(loss.cause);
  if (!usual) return { attempts };

  const position = ruleFor(retries, before, loss);
  const rule = retries.rules?.[position];
  const action = rule?.action;
  const budget = action === 'RetryFree' ? 'disruptions' : usual;
  const excused = loss.excused === true && budget === 'failures' && !stops(rule);
  if (!excused) attempts[budget]++;
  attempts.avoidNode = loss.node;
  if (budget === 'disruptions') attempts.streak = loss.ranSeconds >= PROGRESS_SECONDS ? 1 : before.streak + 1;

  const waits = budget === 'failures' ? attempts.failures : attempts.streak - 1;
  const waitsWithOthers = retries.backoff.shared && usual === 'failures';
  attempts.notBefore = waitsWithOthers || excused ? 0 : backoffEnd(retries, waits, now);

  const what = `Pod ${loss.pod}: ${loss.summary}`;
  const ruling = `retries.rules[${position}] says ${action}.`;
  const reaction = reactionOf(
    rule,
    { role: loss.role, index: loss.index, message: `${ruling} ${what}` },
    now,
  );
  if (rule?.afterSeconds && usual === 'failures')
    attempts.notBefore = Math.max(attempts.notBefore, Math.ceil(now) + rule.afterSeconds * 1000);
  if (excused) return { budget, excused, attempts, reaction };
  // The rule decides how this ends, so the budget must not end it first.
  if (action === 'Suspend' || (action === 'FailRun' && rule?.afterSeconds))
    return { budget, attempts, reaction };
  const giveUp = (scope: 'Index' | 'Run', reason: string, why: string): Charge => ({
    budget,
    attempts,
    givesUp: { scope, reason, message: `${why} ${what}` },
  });
  if (action === 'FailRun' || action === 'FailIndex') {
    return giveUp(action === 'FailRun' ? 'Run' : 'Index', 'RuleMatched', ruling);
  }
  if (loss.permanent && !action) return giveUp('Run', loss.cause, 'No retry can mend this.');
  if (attempts[budget] <= retries[budget]) return { budget, attempts, reaction };
  const [reason, noun] =
    budget === 'failures' ? ['FailureLimitExceeded', 'failure'] : ['DisruptionLimitExceeded', 'disruption'];
  return giveUp(
    'Index',
    reason,
    `${plural(attempts[budget], noun)}, and retries.${budget} is ${retries[budget]}.`,
  );
}
