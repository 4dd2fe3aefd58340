/** `completion.workQueue`: one pod's success means that the queue is empty, but the others may each hold an item. */
import { budgetOf } from '../../api/causes.ts';
import type { Run } from '../../api/run.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import { IndexSet } from '../../util/index-set.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { doneIndexes } from './scopes/index.ts';
import type { Count, World } from './world.ts';

export function isDrained({ completion }: RunSpec, ledger: Ledger): boolean {
  return (
    !!completion.workQueue && [...ledger.roles.values()].some((entry) => doneIndexes(ledger, entry).size > 0)
  );
}

/** The workers whose items are unfinished, so they run again: disrupted, suspended, or about to get more memory. */
export function interruptedWorkers(role: Role, ledger: Ledger): IndexSet {
  const entry = roleLedger(ledger, role.name);
  const indexes = new IndexSet();
  for (const [index, { previousCause }] of entry.retried) {
    const scaledDown = index >= role.replicas;
    if (previousCause === 'OutOfMemory' && ledger.memory?.some((raise) => raise.role === role.name))
      indexes.add(index);
    if (
      previousCause &&
      (previousCause === 'OwnerStopped' ? !scaledDown : budgetOf(previousCause) === 'disruptions')
    )
      indexes.add(index);
  }
  return indexes.minus(doneIndexes(ledger, entry)).minus(entry.failed);
}

/** Workers beyond the role's size count too, since it may have been scaled down while they ran. */
export function hasWorkersLeft({ spec }: Run, ledger: Ledger, { live }: Count, world: World): boolean {
  if (!isDrained(spec, ledger)) return false;
  return (
    live.some(({ role }) => role.purpose !== 'Serve') ||
    !!world.starting?.length ||
    spec.roles.some((role) => interruptedWorkers(role, ledger).size > 0)
  );
}
