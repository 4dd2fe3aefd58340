/** How a sweep stands, told by its inputs. Pure. */
import { isSweep } from '../../api/inputs.ts';
import type { Pod } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { UnreadableLedger } from '../../engine/run/ledger-codec.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { progressOf } from '../../engine/run/progress.ts';
import { formatDuration } from '../../util/time.ts';
import type { InputNames } from '../common/inputs.ts';

const FAILED_SHOWN = 10;
const LONGEST_SHOWN = 3;
/** Fewer endings than this say little about the pace. */
const FEWEST_CLOSED = 3;

/** `role/index`, as a verdict and an ending name it. */
export function inputOfMember(member: string | undefined, names: InputNames | undefined): string | undefined {
  const [role = '', index] = member?.split('/') ?? [];
  return names?.(role, Number(index));
}

/** The indexes that were given up on, in the roles that have inputs. */
export function failedIndexes(run: Run): { role: string; index: number }[] {
  const swept = run.spec.roles.flatMap(({ name, inputs }) => (inputs ? name : []));
  return progressOf(run)
    .roles.filter(({ name }) => swept.includes(name))
    .flatMap(({ name: role, failed }) => [...failed].map((index) => ({ role, index })));
}

/** The first few failed inputs, each on a row of a table. None if they are not known. */
export function failedRows(run: Run, names: InputNames | undefined): string[][] {
  if (!names || !run.status?.failed || !isSweep(run.spec)) return [];
  try {
    const failed = failedIndexes(run);
    const shown = failed.slice(0, FAILED_SHOWN).flatMap(({ role, index }) => names(role, index) ?? []);
    const untold = failed.length - shown.length;
    const lines = [
      ...shown,
      ...(shown.length > 0 && untold > 0 ? [`and ${untold.toLocaleString('en-US')} more`] : []),
    ];
    return lines.map((line, row) => [row === 0 ? 'Failed inputs' : '', line]);
  } catch (error) {
    if (error instanceof UnreadableLedger) return [];
    throw error;
  }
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
  if (status.phase !== 'Running' || status.running === 0 || closed < FEWEST_CLOSED) return undefined;
  const underWay = status.running / 2;
  return (Math.max(0, status.total - closedIn(status) - underWay) * (now - since.time)) / (closed + underWay);
}

/** The running inputs that began first, each with how long it has run. */
export function longestRunning(pods: Iterable<Pod>, names: InputNames, now: number): string[] {
  return [...pods]
    .flatMap((pod) => podInfoOf(pod) ?? [])
    .filter(({ running, deleting }) => running && !deleting)
    .map(({ role, index, startedAt = now }) => ({ role, index, ran: now - startedAt }))
    .sort((a, b) => b.ran - a.ran || a.index - b.index)
    .slice(0, LONGEST_SHOWN)
    .flatMap(({ role, index, ran }) => {
      const input = names(role, index);
      return input ? `${input} (${formatDuration(ran)})` : [];
    });
}
