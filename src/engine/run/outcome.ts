/** Whether the indexes that are closed make the Run a success, a failure, or neither yet. */
import { indexesOf } from '../../api/run.ts';
import type { EarlySuccess, Role, RunSpec } from '../../api/run-spec.ts';
import { IndexSet } from '../../util/index-set.ts';
import { formatCount, plural } from '../../util/text.ts';
import { cancelledIndexes } from './cancel.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { doneIndexes } from './scopes/index.ts';
import type { Obstacle } from './world.ts';

export interface Outcome extends Obstacle {
  phase: 'Succeeded' | 'Failed';
}

interface RoleIndexes {
  role: Role;
  wanted: IndexSet;
  done: IndexSet;
  /** Without the cancelled ones, which neither count against a limit nor end the Run early. */
  failed: IndexSet;
  cancelled: IndexSet;
  /** The indexes that are done or still may be. */
  possible: IndexSet;
  required: number;
}

const total = (roles: RoleIndexes[], pick: (one: RoleIndexes) => IndexSet): number =>
  roles.reduce((sum, one) => sum + pick(one).size, 0);

const counted = (count: number, roles: RoleIndexes[]): string =>
  roles.every(({ role }) => role.inputs) ? plural(count, 'input') : plural(count, 'index', 'indexes');

function roleIndexesOf(spec: RunSpec, ledger: Ledger): RoleIndexes[] {
  const roles = spec.roles.map((role): RoleIndexes => {
    const entry = roleLedger(ledger, role.name);
    const wanted = indexesOf(role);
    const coveredByRun = spec.completion.minSucceeded !== undefined && role.purpose === 'Work';
    const cancelled = cancelledIndexes(spec, role).intersect(entry.failed);
    return {
      role,
      wanted,
      done: wanted.intersect(doneIndexes(ledger, entry)),
      failed: wanted.intersect(entry.failed.minus(cancelled)),
      cancelled,
      possible: wanted.minus(entry.failed),
      required: Math.min(role.minSucceeded ?? (coveredByRun ? 0 : Infinity), wanted.size),
    };
  });
  // A role that waits for indexes which have failed will never start, and nor will those that wait for it.
  const waiting = roles.filter(({ role }) => role.after && !roleLedger(ledger, role.name).admitted);
  for (let round = 0; round < waiting.length; round++) {
    for (const one of waiting) {
      const blocked = one.role.after?.[one.role.afterAny ? 'every' : 'some'](({ role, count }) => {
        const other = roles.find((candidate) => candidate.role.name === role);
        return other !== undefined && other.possible.size < Math.min(count ?? Infinity, other.wanted.size);
      });
      if (blocked) one.possible = one.done;
    }
  }
  return roles;
}

function holds(rule: EarlySuccess, roles: RoleIndexes[], pick: (one: RoleIndexes) => IndexSet): boolean {
  const counted = roles.filter(({ role }) =>
    rule.role ? role.name === rule.role : role.purpose !== 'Serve',
  );
  const only = rule.indexes === undefined ? undefined : IndexSet.decode(rule.indexes);
  const within = (set: IndexSet): IndexSet => (only ? set.intersect(only) : set);
  const needed = rule.count ?? total(counted, ({ wanted }) => within(wanted));
  return needed > 0 && total(counted, (one) => within(pick(one))) >= needed;
}

/** `lastFailure` is why an index was just given up on, if one was. */
export function outcomeOf(spec: RunSpec, ledger: Ledger, lastFailure?: Obstacle): Outcome | undefined {
  const {
    minSucceeded = 0,
    succeedWhen = [],
    continueOnIndexFailure,
    maxFailedIndexes = Infinity,
  } = spec.completion;
  const roles = roleIndexesOf(spec, ledger);
  const working = roles.filter(({ role }) => role.purpose !== 'Serve');
  const deciding = working.filter(({ role }) => role.purpose === 'Decide');
  const judged = deciding.length > 0 ? deciding : working;
  const done = total(working, (one) => one.done);
  const all = total(working, ({ wanted }) => wanted);
  const progress = `${formatCount(done)} of ${counted(all, working)} succeeded`;
  const isOver = (one: RoleIndexes): boolean => one.done.size === one.possible.size;
  const isShort = (one: RoleIndexes): boolean => one.possible.size < one.required;

  const met = succeedWhen.findIndex((rule) => holds(rule, roles, (one) => one.done));
  if (met >= 0) {
    return {
      phase: 'Succeeded',
      reason: 'SuccessRuleMet',
      message: `${progress}, which meets completion.succeedWhen[${met}].`,
    };
  }
  const failed = total(roles, (one) => one.failed);
  const fail = (reason: string, message: string): Outcome => ({ phase: 'Failed', reason, message });
  if (failed > maxFailedIndexes) {
    return fail(
      'TooManyFailedIndexes',
      `${failedIndexes(roles)}, and completion.maxFailedIndexes is ${maxFailedIndexes}.`,
    );
  }
  if (judged.every(isOver) && !judged.some(isShort) && done >= minSucceeded) {
    return { phase: 'Succeeded', reason: 'Completed', message: `${progress}.` };
  }

  const hopeless =
    (roles.some(isShort) || total(working, ({ possible }) => possible) < minSucceeded) &&
    !succeedWhen.some((rule) => holds(rule, roles, ({ possible }) => possible));
  const onlyCancelled = failed === 0 && total(roles, (one) => one.cancelled) > 0;
  const serverFailed = roles.some((one) => one.role.purpose === 'Serve' && isShort(one));
  if (serverFailed || (hopeless && !continueOnIndexFailure && !onlyCancelled)) {
    if (lastFailure) return fail(lastFailure.reason, lastFailure.message);
  } else if (!working.every(isOver)) {
    return undefined;
  }
  return fail('IndexesFailed', `${progress}, which is too few. ${failedIndexes(roles)}.`);
}

function failedIndexes(roles: RoleIndexes[]): string {
  const count = (set: 'failed' | 'cancelled'): number => total(roles, (one) => one[set]);
  const clause = (set: 'failed' | 'cancelled', verb: string): string => {
    const lists = roles
      .filter((one) => one[set].size > 0 && !one.role.inputs)
      .map((one) => `${one.role.name} ${one[set].abridged(80)}`);
    return `${counted(count(set), roles)} ${verb}${lists.length > 0 ? ` (${lists.join('; ')})` : ''}`;
  };
  if (count('cancelled') === 0) return clause('failed', 'failed');
  const cancelled = clause('cancelled', count('cancelled') === 1 ? 'was cancelled' : 'were cancelled');
  return count('failed') === 0 ? cancelled : `${clause('failed', 'failed')}, and ${cancelled}`;
}
