/** How a sweep stands, told by its inputs. Pure. */
import type { InputLists } from '../../api/inputs.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { packOf } from '../../api/packs.ts';
import { memoryFlagAdvice, type RaisedMemory } from '../../api/raised-memory.ts';
import type { Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { UnreadableLedger } from '../../engine/run/ledger-codec.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { progressOf, type RoleProgress } from '../../engine/run/progress.ts';
import { formatCount } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import type { InputNames } from '../common/inputs.ts';

const FAILED_SHOWN = 10;
const LONGEST_SHOWN = 3;
/** Fewer endings than this say little about the pace. */
const FEWEST_CLOSED = 3;

/** Of the roles that have inputs. Throws `UnreadableLedger`. */
function sweptRoles(run: Run): RoleProgress[] {
  const swept = run.spec.roles.flatMap(({ name, inputs }) => (inputs ? name : []));
  return swept.length > 0 ? progressOf(run).roles.filter(({ name }) => swept.includes(name)) : [];
}

/** A status is still worth showing when its ledger cannot be read. */
function sweptRolesIfKnown(run: Run): RoleProgress[] {
  try {
    return sweptRoles(run);
  } catch (error) {
    if (error instanceof UnreadableLedger) return [];
    throw error;
  }
}

const failedIn = (roles: RoleProgress[]): { role: string; index: number }[] =>
  roles.flatMap(({ name: role, failed }) => [...failed].map((index) => ({ role, index })));

/** The inputs that were given up on, in the list's order. Throws `UnreadableLedger`. */
export function failedInputs(run: Run, lists: InputLists): string[] {
  return failedIn(sweptRoles(run)).flatMap(({ role, index }) => lists.get(role)?.[index] ?? []);
}

/** Tells the inputs that succeeded in the end, whose earlier failures no longer matter. */
export function doneIn(run: Run): (role: string, index: number) => boolean {
  const roles = sweptRolesIfKnown(run);
  return (role, index) => roles.some(({ name, done }) => name === role && done.has(index));
}

/** The first few failed inputs, each on a row of a table. None if they are not known. */
export function failedRows(run: Run, names: InputNames): string[][] {
  const failed = failedIn(sweptRolesIfKnown(run));
  const lines = failed.slice(0, FAILED_SHOWN).flatMap(({ role, index }) => names(role, index) ?? []);
  const untold = failed.length - lines.length;
  if (lines.length > 0 && untold > 0) lines.push(`and ${formatCount(untold)} more`);
  return lines.map((line, row) => [row === 0 ? 'Failed inputs' : '', line]);
}

/** From when a pace is measured, and how many indexes had been closed by then. */
export interface PaceStart {
  time: number;
  closed: number;
}

export const closedIn = ({ succeeded, failed }: RunStatus): number => succeeded + failed;

/** In milliseconds, if the pace so far holds. What is running counts as half done. */
export function timeLeft(status: RunStatus, since: PaceStart, now: number): number | undefined {
  const closed = closedIn(status) - since.closed;
  if (status.phase !== 'Running' || status.active === 0 || closed < FEWEST_CLOSED) return undefined;
  const underWay = status.running / 2;
  const pace = (now - since.time) / (closed + underWay);
  return Math.max(1000, (status.total - closedIn(status) - underWay) * pace);
}

/** The memory advice as a flag, where `--memory` would set just that. */
export function flagAdvice(raised: RaisedMemory, { spec }: Run): string | undefined {
  const [only, other] = spec.roles.flatMap(({ template }) => template.spec.containers);
  return other || raised.container !== only?.name ? undefined : memoryFlagAdvice(raised);
}

/** The index that a packed pod is at, and since when. */
export interface Place {
  index: number;
  since: number;
}

/** The few that began first. `places` is by pod name. */
export function oldestRunning(
  pods: Iterable<Pod>,
  now: number,
  places?: ReadonlyMap<string, Place>,
): (Place & { pod: Pod; role: string })[] {
  return [...pods]
    .flatMap((pod) => {
      const info = podInfoOf(pod);
      if (!info?.running || info.deleting) return [];
      return {
        pod,
        role: info.role,
        index: info.index,
        since: info.startedAt ?? now,
        ...places?.get(pod.metadata.name),
      };
    })
    .sort((a, b) => a.since - b.since || a.index - b.index)
    .slice(0, LONGEST_SHOWN);
}

/** The inputs of the oldest pods, each with how long it has run. */
export function longestRunning(
  pods: Iterable<Pod>,
  names: InputNames,
  now: number,
  places?: ReadonlyMap<string, Place>,
): string[] {
  const oldest = oldestRunning(pods, now).map(({ pod }) => pod);
  return oldestRunning(oldest, now, places).flatMap(({ pod, role, index, since }) => {
    // Paths and URLs differ at their ends.
    const input = names(role, index)?.replace(/^.{2,}(.{70})$/u, '…$1');
    // Only its log says how far a packed pod has got.
    const later = places?.has(pod.metadata.name) ? 0 : (packOf(pod)?.length ?? 1) - 1;
    return input
      ? `${input}${later > 0 ? ` and the ${later} after it` : ''} (${formatDuration(Math.max(0, now - since))})`
      : [];
  });
}
