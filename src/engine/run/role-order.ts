/** Which roles may start, by their `after`. Once admitted, a role stays admitted until it restarts. */
import { indexesOf } from '../../api/run.ts';
import type { Prerequisite } from '../../api/run-role.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import { plural } from '../../util/text.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { doneIndexes } from './scopes/index.ts';
import type { Member, Wait } from './world.ts';

export function isAdmitted(ledger: Ledger, role: Role): boolean {
  return !role.after?.length || roleLedger(ledger, role.name).admitted;
}

/** Admits the roles whose turn has come, and says what the others wait for. */
export function admitRoles(spec: RunSpec, ledger: Ledger, live: Member[]): Wait[] {
  const obstacles: Wait[] = [];
  for (const role of spec.roles) {
    const entry = roleLedger(ledger, role.name);
    if (spec.suspend) entry.admitted = false;
    if (spec.suspend || isAdmitted(ledger, role)) continue;
    const unmet =
      role.after?.flatMap((prerequisite) => shortfall(prerequisite, spec, ledger, live) ?? []) ?? [];
    if (unmet.length < (role.afterAny ? (role.after?.length ?? 1) : 1)) entry.admitted = true;
    // While the roles that must finish first are at work, the Run is not waiting.
    else if (live.length === 0 || role.after?.some(({ state }) => state === 'Ready'))
      obstacles.push({
        reason: 'RoleOrder',
        message: `${role.name} starts after ${unmet.join(role.afterAny ? ' or ' : ' and ')}.`,
      });
  }
  return obstacles;
}

function shortfall(
  { role: name, state, count }: Prerequisite,
  spec: RunSpec,
  ledger: Ledger,
  live: Member[],
): string | undefined {
  const role = spec.roles.find((candidate) => candidate.name === name);
  if (!role) return undefined;
  const needed = Math.min(count ?? Infinity, indexesOf(role).size);
  const isReady = ({ info, role: its }: Member): boolean => its === role && !info.deleting && info.ready;
  const have =
    doneIndexes(ledger, roleLedger(ledger, name)).size +
    (state === 'Ready' ? live.filter(isReady).length : 0);
  if (have >= needed) return undefined;
  return `${name} has ${plural(needed, 'index', 'indexes')} ${state === 'Ready' ? 'ready' : 'done'} (${have} so far)`;
}
