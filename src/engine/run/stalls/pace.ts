/** The step of a decision that concerns a Run's pace: it stops what has stalled, and reports what is only slow. */
import { packOf } from '../../../api/packs.ts';
import { type Pod, trueCondition } from '../../../api/kubernetes.ts';
import type { Run } from '../../../api/run.ts';
import { PACE_CONDITIONS, type PaceCondition } from '../../../api/run-progress.ts';
import { IndexSet } from '../../../util/index-set.ts';
import { withHealing } from '../healing.ts';
import type { Ledger } from '../ledger.ts';
import type { Tally } from '../tally.ts';
import type { Count, Member, Obstacle, Watched, World } from '../world.ts';
import { stragglers } from './stragglers.ts';
import { subjectsOf, watchedMembers } from './subjects.ts';

export type PaceReports = Partial<Record<PaceCondition, Obstacle>>;

export interface Pace {
  tally: Tally;
  watched: Watched;
  /** The pods that have just been found stalled. */
  stalled: Pod[];
  reports: PaceReports;
  wakeAt: number;
}

/**
 * Notes the stalled pods in the ledger before they are stopped, so that each is charged as a stall after a crash too,
 * however it then ends.
 */
export function watchPace({ spec, status }: Run, ledger: Ledger, count: Count, world: World): Pace {
  const { logs, nodes, now } = world;
  let { tally } = count;
  forgetEnded(ledger, count.live);
  const members = watchedMembers(spec, ledger, count.live, world.ownerGone);
  const stalled: Pod[] = [];
  // A finding has no effect if its subject has changed since, as that changes the key.
  for (const subject of logs?.stalled.size ? subjectsOf(spec, members, nodes) : []) {
    const message = logs?.stalled.get(subject.key);
    if (!message) continue;
    // A packed pod's index is added when the pod has ended.
    const [first, second] = subject.members;
    const about = first && !second && !packOf(first.pod) ? first : undefined;
    tally = withHealing(tally, 'Stalled', message, now, about);
    for (const { pod, entry, index } of subject.members) {
      entry.stalled.add(index);
      entry.stopping.add(index);
      stalled.push(pod);
    }
  }

  const { report, wakeAt } = stragglers(spec, ledger, count.live, now);
  const reports =
    members.length > 0 ? { Silent: logs?.silent, Straggling: report, ProgressUnknown: logs?.unknown } : {};
  for (const type of PACE_CONDITIONS) {
    const message = trueCondition(status, type) ? undefined : reports[type]?.message;
    if (message) tally = withHealing(tally, type, message, now);
  }
  return { tally, watched: { spec, members }, stalled, reports, wakeAt };
}

/** A mark is for one pod, and must not pass to the next of its index. */
function forgetEnded(ledger: Ledger, live: Member[]): void {
  for (const entry of ledger.roles.values()) {
    if (entry.stalled.size === 0) continue;
    const present = new IndexSet();
    for (const member of live) if (member.entry === entry) present.add(member.index);
    entry.stopping = entry.stopping.minus(entry.stalled.minus(present));
    entry.stalled = entry.stalled.intersect(present);
  }
}
