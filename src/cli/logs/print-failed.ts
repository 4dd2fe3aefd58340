/** `logs --failed`: each failure's output, from its pod or else from its Incident. */
import { hasEnded, type Run } from '../../api/run.ts';
import { type Api, listAll } from '../../kube/api.ts';
import { PODS } from '../../kube/resources.ts';
import { oneLine } from '../../util/text.ts';
import { inputNames } from '../common/inputs.ts';
import { note, print, warn } from '../common/output.ts';
import { readChain } from '../retry/chain.ts';
import { incidentsOf } from '../status/last-words.ts';
import { type Failure, failuresOf } from './failures.ts';
import { type LogSelection, podSelection } from './pod-logs.ts';
import { copy, readLog, whyNoLog } from './read-log.ts';
import type { Line } from './sections.ts';

/** A request to a node that has gone silent would hang for half a minute. */
const NODE_WAIT = 10_000;
/** What a kubelet answers, as if it were the log, once it has removed the container. */
const LOG_IS_GONE =
  /^(unable to retrieve container logs for \S+|failed to try resolving symlinks in path .*)$/;

export async function printFailed(api: Api, run: Run, title: string, selection: LogSelection): Promise<void> {
  const [incidents, pods, nameOf, chain] = await Promise.all([
    incidentsOf(api, run),
    listAll(api, PODS, podSelection(run, {})),
    inputNames(api, run),
    readChain(api, run),
  ]);
  const specs = incidents.map(({ spec }) => spec);
  const failures = failuresOf(run, specs, pods).filter(
    ({ role, index }) => selection.indexes?.get(role)?.has(index) ?? !selection.indexes,
  );
  const silentNodes = new Set<string | undefined>();
  for (const [position, failure] of failures.entries()) {
    const { role, index, incident, pod } = failure;
    const place = `${run.spec.roles.length > 1 ? `${role} ` : ''}index ${index}`;
    const input = nameOf(role, index) ?? incident?.input;
    print(
      `${position > 0 ? '\n' : ''}==> ${input ? `${oneLine(input)} (${place})` : place}: ${fateOf(failure, run)} <==`,
    );
    const shown =
      pod &&
      !silentNodes.has(pod.spec.nodeName) &&
      (await printLog(api, run, failure, selection, silentNodes));
    if (!shown) print(fromIncident(failure, selection.tail));
  }
  if (failures.length === 0) note(`Nothing has failed in ${title}, or it has succeeded since.`);
  const last = chain.at(-1) ?? run;
  if (last !== run)
    note(`${title} has been retried. For what still fails, give the name ${last.metadata.name}.`);
}

function fateOf({ cancelled, open, incident }: Failure, run: Run): string {
  if (cancelled) return 'cancelled';
  const code = incident?.exitCode && incident.cause === 'Error' ? `, exit code ${incident.exitCode}` : '';
  return `${incident?.cause ?? 'failed'}${code}${open && !hasEnded(run) ? ', being retried' : ''}`;
}

/** Whether there was anything to print. */
async function printLog(
  api: Api,
  run: Run,
  { pod, index }: Failure,
  { container, tail }: LogSelection,
  silentNodes: Set<string | undefined>,
): Promise<boolean> {
  if (!pod) return false;
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), NODE_WAIT);
  const log = readLog(api, run, pod, {
    container,
    tailLines: tail,
    signal: overdue.signal,
    wanted: (one) => one === index,
  });
  let shown = false;
  async function* answered(): AsyncGenerator<Line[]> {
    for await (const batch of log) {
      clearTimeout(timer);
      if (!shown && LOG_IS_GONE.test(batch[0]?.text ?? '')) return;
      shown ||= batch.length > 0;
      yield batch;
    }
  }
  try {
    await copy(answered(), () => '', print);
  } catch (error) {
    if (overdue.signal.aborted) silentNodes.add(pod.spec.nodeName);
    warn(
      `no ${shown ? 'more ' : ''}log from ${pod.metadata.name}: ${overdue.signal.aborted ? 'its node does not answer' : whyNoLog(pod, error)}`,
    );
  } finally {
    clearTimeout(timer);
  }
  return shown;
}

function fromIncident({ incident, pod, cancelled }: Failure, tail = Infinity): string {
  if (!incident)
    return pod ? '(No output.)' : `(${cancelled ? 'It has' : 'There is'} no pod, and no Incident.)`;
  const lines = incident.terminationMessage?.trimEnd().split('\n');
  if (!lines) return `(No output was kept. ${oneLine(incident.summary)})`;
  return [
    '(The end of its output, as its Incident has kept it.)',
    ...lines.slice(Math.max(0, lines.length - tail)),
  ].join('\n');
}
