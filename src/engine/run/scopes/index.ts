import { indexesOf } from '../../../api/run.ts';
import type { Role } from '../../../api/run-spec.ts';
import type { IndexSet } from '../../../util/index-set.ts';
import { type Attempts, type Ledger, type RoleLedger, roleLedger } from '../ledger.ts';
import { BY_RULE_SCOPE } from './by-rule.ts';
import { GROUP_SCOPE } from './group.ts';
import { POD_SCOPE } from './pod.ts';
import type { RestartScope } from './scope.ts';

export const SCOPES: Record<Ledger['scope'], RestartScope> = {
  Pod: POD_SCOPE,
  Group: GROUP_SCOPE,
  ByRule: BY_RULE_SCOPE,
};

/** A Run from a dump may lack the field. */
export const scopeOf = ({ scope }: Ledger): RestartScope => SCOPES[scope] ?? POD_SCOPE;

export const attemptsOf = (ledger: Ledger, entry: RoleLedger, index: number): Readonly<Attempts> =>
  scopeOf(ledger).attemptsOf(ledger, entry, index);

export const doneIndexes = (ledger: Ledger, entry: RoleLedger): IndexSet => scopeOf(ledger).done(entry);

/** The role's indexes that are neither done nor given up on. */
export function openIndexes(ledger: Ledger, role: Role): IndexSet {
  const entry = roleLedger(ledger, role.name);
  return indexesOf(role).minus(doneIndexes(ledger, entry)).minus(entry.failed);
}

/** Of one role, or of any. */
export function isRestarting(ledger: Ledger, entry?: RoleLedger): boolean {
  return (entry ? [entry] : [...ledger.roles.values()]).some((one) =>
    scopeOf(ledger).isRestarting(ledger, one),
  );
}
