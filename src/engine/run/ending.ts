/** Whether a Run ends now, and why. */
import type { Run } from '../../api/run.ts';
import { plural } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { doubtedFailures, isKeptOff } from './bad-nodes/record.ts';
import { runCancellation } from './cancel.ts';
import { invalidTemplate } from './invalid-template.ts';
import type { Attempts, Ledger } from './ledger.ts';
import { type Outcome, outcomeOf } from './outcome.ts';
import { attemptsOf } from './scopes/index.ts';
import { lastFailureIn, type Tally } from './tally.ts';
import { hasWorkersLeft, isDrained } from './work-queue.ts';
import type { Count, World } from './world.ts';

function withLastFailure(why: string, tally: Tally, ledger?: Ledger): string {
  const last = lastFailureIn(tally, (role, index) => ledger?.roles.get(role)?.succeeded.has(index) ?? false);
  return last ? `${why} Pod ${last.pod}: ${last.message}` : why;
}

/** The outcome that follows from the closed indexes alone. */
export function indexOutcome(run: Run, ledger: Ledger, count: Count, world: World): Outcome | undefined {
  const outcome = outcomeOf(run.spec, ledger, count.givenUp.at(-1));
  if (outcome?.reason === 'IndexesFailed' || outcome?.reason === 'TooManyFailedIndexes')
    return { ...outcome, message: withLastFailure(outcome.message, count.tally, ledger) };
  return outcome?.reason === 'Completed' && hasWorkersLeft(run, ledger, count, world) ? undefined : outcome;
}

export function endingOf(
  run: Run,
  ledger: Ledger,
  count: Count,
  deadline: number,
  world: World,
): Outcome | undefined {
  const outcome = indexOutcome(run, ledger, count, world);
  // A work queue checks for failure first, since its last pod may also have spent the last retry.
  if (outcome?.phase === 'Succeeded' && !run.spec.completion.workQueue) return outcome;
  return fatal(run, ledger, count, deadline, world) ?? outcome ?? ranOut(run, ledger, count, world);
}

/** The reasons to fail that do not depend on how many indexes are done. */
function fatal(
  { spec, metadata }: Run,
  ledger: Ledger,
  { givenUp, tally, live }: Count,
  deadline: number,
  world: World,
): Outcome | undefined {
  const fail = (reason: string, message: string): Outcome => ({ phase: 'Failed', reason, message });
  if (spec.cancel) {
    const { cancelledBy } = runCancellation({ metadata });
    return fail('Cancelled', cancelledBy ? `It was cancelled by ${cancelledBy}.` : 'spec.cancel is true.');
  }
  const final = givenUp.find(({ scope }) => scope === 'Run') ?? invalidTemplate(ledger, world);
  if (final) return fail(final.reason, final.message);
  const { totalFailures = Infinity } = spec.retries;
  const failures = tally.failures - (tally.excused ?? 0);
  if (failures - doubtedFailures(ledger.nodes) > totalFailures) {
    const why = `${plural(failures, 'failure')}, and retries.totalFailures is ${totalFailures}.`;
    return fail('FailureLimitExceeded', withLastFailure(why, tally));
  }
  const { restarts: maxRestarts } = spec.retries;
  if (maxRestarts !== undefined) {
    // Each restart that was not excused is among its index's failures.
    const counted = ({ restarts, failures }: Attempts): number =>
      tally.excused ? Math.min(restarts, failures) : restarts;
    const restarts = live
      .filter(({ info }) => !ledger.nodes?.some((record) => record.name === info.node && isKeptOff(record)))
      .reduce((sum, { entry, index }) => sum + counted(attemptsOf(ledger, entry, index)), 0);
    const why = `Its running pods have had ${plural(restarts, 'restart')}, and retries.restarts is ${maxRestarts}.`;
    if (restarts > maxRestarts) return fail('FailureLimitExceeded', withLastFailure(why, tally));
  }
  if (world.now < deadline) return undefined;
  return fail(
    'DeadlineExceeded',
    `The Run did not finish within ${formatDuration((spec.deadlines.runSeconds ?? 0) * 1000)}.`,
  );
}

/** The end of a Run that may start no more pods, once it has none. */
function ranOut(run: Run, ledger: Ledger, count: Count, world: World): Outcome | undefined {
  if (count.live.length > 0 || world.starting?.length) return undefined;
  if (isDrained(run.spec, ledger) && !hasWorkersLeft(run, ledger, count, world))
    return {
      phase: 'Succeeded',
      reason: 'Completed',
      message: 'A pod succeeded, and the others have ended.',
    };
  const message = 'The job that this Run was made for is gone, so no more pods were started.';
  return world.ownerGone ? { phase: 'Failed', reason: 'OwnerGone', message } : undefined;
}
