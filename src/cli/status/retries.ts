/** One view of a Run and its retries, which says whether the whole of the work is done. */
import { isSweep } from '../../api/inputs.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { hasEnded, indexesOf, type Run } from '../../api/run.ts';
import type { Api } from '../../kube/api.ts';
import { formatCount, indent } from '../../util/text.ts';
import { note } from '../common/output.ts';
import { table } from '../common/table.ts';
import { readChain } from '../retry/chain.ts';

const isRetry = ({ metadata }: Run): boolean => metadata.annotations?.[ANNOTATIONS.retryOf] !== undefined;

/** A retry keeps its roles' sizes, so it still knows the whole when the first Run is gone, or was a Job. */
function sizeOf(run: Run, whole: boolean): number {
  const working = run.spec.roles.filter(({ purpose }) => purpose !== 'Serve');
  return working.reduce((sum, role) => sum + (whole ? role.replicas : indexesOf(role).size), 0);
}

/** One paragraph, or none if the Run is not a retry and has not been retried. */
export function describeChain(chain: Run[]): string[] {
  const [first, last] = [chain[0], chain.at(-1)];
  if (!first || !last || !isRetry(last)) return [];
  const total = sizeOf(first, isRetry(first));
  const left = sizeOf(last, false) - (last.status?.succeeded ?? 0);
  const whole = `The whole ${isSweep(last.spec) ? 'sweep' : 'job'}`;
  const count = `${formatCount(total - left)} of ${formatCount(total)}`;
  const { name } = last.metadata;
  const rest = hasEnded(last)
    ? `${name} left ${formatCount(left)} undone`
    : `${name} is working on the other ${formatCount(left)}`;
  const before = total - sizeOf(first, false);
  const rows = chain.map((run) => [
    run.metadata.name,
    run.status?.phase ?? 'Pending',
    `${run.status?.succeeded ?? 0}/${sizeOf(run, false)}`,
    run.status?.failures,
    run.status?.disruptions,
  ]);
  const earlier = before > 0 ? [[`(before ${first.metadata.name})`, '', `${before}/${total}`, '', '']] : [];
  const headline = left === 0 ? `${whole} is done: ${count}.` : `${whole} has ${count} done. ${rest}.`;
  const head = ['RUN', 'PHASE', 'DONE', 'FAILURES', 'DISRUPTIONS'];
  return [`${headline}\n${indent(table([head, ...earlier, ...rows]))}`];
}

export async function retriesOf(api: Api, run: Run): Promise<string[]> {
  return describeChain(await readChain(api, run));
}

/** The one that knows what still fails: the last of the chain that has ended, unless `run` itself is still going. */
export async function lastRetryOf(api: Api, run: Run): Promise<Run> {
  const last = hasEnded(run) ? (await readChain(api, run)).findLast(hasEnded) : undefined;
  if (!last || last === run) return run;
  const what = last.status?.failed ? 'This is what' : 'No input';
  note(`Run ${run.metadata.name} has been retried. ${what} failed in ${last.metadata.name}.`);
  return last;
}
