/** One pod's log, line by line, so that any size will do. */
import { once } from 'node:events';
import type { Pod } from '../../api/kubernetes.ts';
import { packOf } from '../../api/packs.ts';
import { mainContainersOf, type Run } from '../../api/run.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import type { Api, LogOptions } from '../../kube/api.ts';
import { messageOf } from '../../util/text.ts';
import { type Line, tails, unmarker } from './sections.ts';

const LONGEST_LINE = 65_536;

export type Write = (text: string) => void;

export async function* lines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of chunks) {
    // Progress bars redraw with a bare carriage return. One at the very end may be half of a CRLF.
    const batch = (unfinished + decoder.decode(chunk, { stream: true })).split(/\r?\n|\r(?!$)/);
    unfinished = batch.pop() ?? '';
    if (unfinished.length > LONGEST_LINE) {
      batch.push(unfinished);
      unfinished = '';
    }
    yield batch;
  }
  if (unfinished) yield [unfinished.replace(/\r$/, '')];
}

function mainContainerOf({ spec }: Run, pod: Pod): string | undefined {
  const role = spec.roles.find(({ name }) => name === podInfoOf(pod)?.role);
  return role && mainContainersOf(role)[0];
}

/** The container asked for; else an init container that failed; else the first main one. */
export function containerOf(run: Run, pod: Pod, asked?: string): string | undefined {
  const failedSetup = pod.status?.containerStatuses?.some(({ state }) => !state?.waiting)
    ? undefined
    : pod.status?.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  return asked ?? failedSetup?.name ?? mainContainerOf(run, pod);
}

export const indexesInPod = (pod: Pod): number[] => packOf(pod) ?? [podInfoOf(pod)?.index ?? -1];

/** `wanted` chooses among a packed pod's indexes. The default is all its lines, those of no index included. */
export async function* readLog(
  api: Api,
  run: Run,
  pod: Pod,
  { wanted, ...asked }: LogOptions & { wanted?: (index: number) => boolean },
): AsyncGenerator<Line[]> {
  const options = { ...asked, container: containerOf(run, pod, asked.container) };
  const pack = packOf(pod);
  if (!pack || options.container !== mainContainerOf(run, pod)) {
    const index = pack ? undefined : podInfoOf(pod)?.index;
    for await (const batch of lines(api.logs(pod.metadata, options)))
      yield batch.map((text) => ({ index, text }));
    return;
  }
  const unmark = unmarker(pack);
  const wantsAll = !wanted || pack.every(wanted);
  const isWanted = ({ index }: Line): boolean => wantsAll || (index !== undefined && wanted(index));
  async function* all(): AsyncGenerator<Line[]> {
    // The markers may be anywhere in the log, so it is read from its start.
    for await (const batch of lines(api.logs(pod.metadata, { ...options, tailLines: undefined })))
      yield unmark(batch).filter(isWanted);
  }
  yield* options.tailLines === undefined || options.follow ? all() : tails(all(), options.tailLines);
}

/** Why a log could not be read. Of a deleted node, the API server says that a pod of the node's name is not found. */
export function whyNoLog({ spec }: Pod, error: unknown): string {
  const message = messageOf(error);
  return message.includes(`"${spec.nodeName}" not found`) ? `its node ${spec.nodeName} is gone` : message;
}

export async function copy(
  log: AsyncIterable<Line[]>,
  prefixOf: (index?: number) => string,
  write: Write,
): Promise<void> {
  for await (const batch of log) {
    if (batch.length > 0) write(batch.map(({ index, text }) => prefixOf(index) + text).join('\n'));
    if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain');
  }
}
