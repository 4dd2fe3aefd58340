/** Indexes that have run far longer than their finished siblings. They are reported, and never stopped. */
import { containerStatuses } from '../../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../../api/names.ts';
import type { RunSpec } from '../../../api/run-spec.ts';
import { oneLine, plural } from '../../../util/text.ts';
import { formatDuration, parseTime } from '../../../util/time.ts';
import { type Ledger, roleLedger } from '../ledger.ts';
import type { Member, Obstacle } from '../world.ts';
import { worksTogether } from './subjects.ts';

const FEWEST_FINISHED = 3;
const FACTOR = 3;
const LEAST_EXCESS_SECONDS = 60;

/** From when its node took it up, so that image pulls and init containers count for it as for those that still run. */
export function noteDuration({ pod, info, entry }: Member, now: number): void {
  const ends = containerStatuses(pod).map(({ state }) => parseTime(state?.terminated?.finishedAt) ?? 0);
  const seconds = Math.ceil((Math.max(0, ...ends) - (info.startedAt ?? now)) / 1000 / info.size);
  entry.longestSeconds = Math.max(entry.longestSeconds ?? 0, seconds);
}

export function stragglers(
  spec: RunSpec,
  ledger: Ledger,
  live: Member[],
  now: number,
): { report?: Obstacle; wakeAt: number } {
  let wakeAt = Infinity;
  for (const role of worksTogether(spec) ? [] : spec.roles) {
    const { succeeded, longestSeconds } = roleLedger(ledger, role.name);
    if (longestSeconds === undefined || succeeded.size < FEWEST_FINISHED) continue;
    const running = live.filter((one) => one.role === role && one.info.running && !one.info.deleting);
    // The first to finish are the quickest, so they say little about the rest.
    if (succeeded.size < running.length) continue;
    const limitOf = ({ info: { size } }: Member): number =>
      Math.max(longestSeconds * size * FACTOR, longestSeconds * size + LEAST_EXCESS_SECONDS);
    const late: Member[] = [];
    for (const member of running) {
      const dueAt = (member.info.startedAt ?? Infinity) + limitOf(member) * 1000;
      if (dueAt <= now) late.push(member);
      else wakeAt = Math.min(wakeAt, dueAt);
    }
    const [first, ...others] = late.sort((a, b) => a.index - b.index);
    if (!first) continue;
    const also = others.length > 0 ? `, like ${plural(others.length, 'other')}` : '';
    const input = first.pod.metadata.annotations?.[ANNOTATIONS.input];
    const { size, lastIndex } = first.info;
    const which = size > 1 ? `The pack of indexes ${first.index} to ${lastIndex}` : `Index ${first.index}`;
    const subject = input ? `The input ${oneLine(input)}` : `${which} of ${role.name}`;
    const message = `${subject} (pod ${first.pod.metadata.name}) has run for over ${formatDuration(limitOf(first) * 1000)}${also}, and no finished index took more than ${formatDuration(longestSeconds * 1000)}. To have such a pod stopped and retried, set progress.stallSeconds if it is silent, or else activeDeadlineSeconds in its template.`;
    return { report: { reason: 'SlowIndex', message }, wakeAt };
  }
  return { wakeAt };
}
