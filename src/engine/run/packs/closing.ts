/** A packed pod reports only when it ends, and a Run's ending is final. So a failing Run stops such pods first. */
import { packOf } from '../../../api/packs.ts';
import type { Run } from '../../../api/run.ts';
import { plural } from '../../../util/text.ts';
import { gracePeriod } from '../../../verdict/rules/kubelet-stop.ts';
import { stopAtEnd } from '../cancel.ts';
import type { Ledger } from '../ledger.ts';
import { OVERDUE_AFTER } from '../observe.ts';
import type { Outcome } from '../outcome.ts';
import type { Member, Obstacle, Wait } from '../world.ts';

const reporters = (live: Member[]): Member[] => live.filter(({ pod, info }) => info.node && packOf(pod));

/** The outcome, once there is no report to wait for. Until then the ledger keeps it. Changes `ledger`. */
export function afterReports(
  run: Run,
  ledger: Ledger,
  live: Member[],
  found: Outcome | undefined,
  now: number,
): Outcome | undefined {
  const { closing } = ledger;
  const outcome: Outcome | undefined = closing
    ? { phase: 'Failed', reason: closing.reason, message: closing.message }
    : found;
  const awaited = outcome?.phase === 'Failed' && ledger.hasPacks ? reporters(live) : [];
  if (!outcome || awaited.length === 0 || now >= (closing?.until ?? Infinity)) {
    ledger.closing = undefined;
    return outcome;
  }
  const { reason, message } = outcome;
  const longestGrace = awaited.reduce((longest, { pod }) => Math.max(longest, gracePeriod(pod)), 0);
  const until = Math.ceil(now) + longestGrace + OVERDUE_AFTER;
  ledger.closing ??= { reason, message, until, stop: stopAtEnd(run, reason) };
  for (const { info, entry, index } of live) if (!info.deleting) entry.stopping.add(index);
  return undefined;
}

export function waitingForReports(outcome: Obstacle, live: Member[]): Wait {
  const pods = plural(reporters(live).length, 'pod has', 'pods have');
  return {
    reason: 'Stopping',
    message: `The Run ends once ${pods} stopped and reported which indexes are done. ${outcome.message}`,
  };
}
