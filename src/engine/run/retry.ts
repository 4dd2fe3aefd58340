/** A new Run of what a finished one left undone. Nothing reopens a finished Run. */
import { IndexSet } from '../../util/index-set.ts';
import { indexesOf, type Run } from '../../api/run.ts';
import type { EarlySuccess, Role, RunSpec } from '../../api/run-spec.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { roleLedger } from './ledger.ts';
import { readLedger } from './ledger-codec.ts';
import { WHOLE_POD, withMemory } from './pod-memory.ts';

/** A minimum that has been met no longer applies. */
const less = (minimum: number | undefined, done: number): number | undefined =>
  minimum !== undefined && minimum > done ? minimum - done : undefined;

function succeededIndexes(run: Run): (role: string) => IndexSet {
  const ledger = readLedger(run);
  return (role) => roleLedger(ledger, role).succeeded;
}

/** With the most memory that any of the role's pods was given. */
function templateOf({ status }: Run, { name, template }: Role): Role['template'] {
  const raised = status?.raisedMemory?.filter(({ role }) => role === name) ?? [];
  const memory = raised.map(({ container = WHOLE_POD, request = 0, limit = 0 }) => [
    container,
    { request: parseQuantity(request) || undefined, limit: parseQuantity(limit) || undefined },
  ]);
  return raised.length > 0
    ? { ...template, spec: withMemory(template.spec, Object.fromEntries(memory)) }
    : template;
}

/** Undefined if no work is left. */
export function remainingSpec(run: Run, doneIn = succeededIndexes(run)): RunSpec | undefined {
  const { spec } = run;
  const left = spec.roles.filter((role) => indexesOf(role).minus(doneIn(role.name)).size > 0);
  if (left.every(({ purpose }) => purpose === 'Serve')) return undefined;
  const remains = (name: string): boolean => left.some((role) => role.name === name);

  const roles = left.map((role): Role => {
    const done = doneIn(role.name);
    const after = role.after
      ?.filter((wanted) => remains(wanted.role) && (wanted.count ?? Infinity) > doneIn(wanted.role).size)
      .map((wanted) => ({ ...wanted, count: less(wanted.count, doneIn(wanted.role).size) }));
    return {
      ...role,
      template: templateOf(run, role),
      indexes: done.size > 0 ? indexesOf(role).minus(done).toString() : role.indexes,
      minSucceeded: less(role.minSucceeded, done.size),
      after:
        after?.length && !(role.afterAny && after.length < (role.after?.length ?? 0)) ? after : undefined,
      // The old Run's pods still have those names. Its Services are gone, so the hostnames are free.
      members: role.members && { ...role.members, podPrefix: undefined, bareFirstAttempt: undefined },
    };
  });
  const rules = spec.retries.rules
    ?.map((rule) => ({ ...rule, roles: rule.roles?.filter(remains) }))
    .filter((rule) => rule.roles?.length !== 0);
  const ranked = spec.framework?.roles?.filter(({ name }) => remains(name));
  const doneFor = ({ role, indexes }: EarlySuccess): number =>
    spec.roles
      .filter(({ name, purpose }) => (role ? name === role : purpose !== 'Serve'))
      .map(({ name }) => (indexes ? doneIn(name).intersect(IndexSet.decode(indexes)) : doneIn(name)).size)
      .reduce((sum, size) => sum + size, 0);
  const succeedWhen = spec.completion.succeedWhen
    ?.filter((rule) => run.status?.phase === 'Failed' && (!rule.role || remains(rule.role)))
    .map((rule) => ({ ...rule, count: less(rule.count, doneFor(rule)) }));

  return {
    ...spec,
    roles,
    suspend: false,
    cancel: undefined,
    cancelIndexes: undefined,
    framework: spec.framework && { ...spec.framework, roles: ranked?.length ? ranked : undefined },
    retries: { ...spec.retries, rules },
    completion: {
      ...spec.completion,
      minSucceeded: less(spec.completion.minSucceeded, doneFor({})),
      succeedWhen,
    },
  };
}
