/** The logs of a Run's pods. */
import { containerStatuses, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { isPacked } from '../../api/packs.ts';
import type { Run } from '../../api/run.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { type Api, listAll, type Selection } from '../../kube/api.ts';
import { Informer } from '../../kube/informer.ts';
import { PODS } from '../../kube/resources.ts';
import { sleep, systemClock } from '../../util/clock.ts';
import { groupBy } from '../../util/grouping.ts';
import { unpacked } from '../../verdict/packed-pod.ts';
import { inputNames } from '../common/inputs.ts';
import { aborted } from '../common/interrupt.ts';
import { warn } from '../common/output.ts';
import type { Indexes } from '../common/select-indexes.ts';
import { containerOf, copy, indexesInPod, readLog, whyNoLog, type Write } from './read-log.ts';

const TAIL_LINES = 15;
/** How long the logs of a finished Run may take to drain. Those on a dead node never do. */
const DRAIN_WAIT = 3000;

export interface LogSelection {
  /** Default: all. */
  indexes?: Indexes;
  attempt?: number;
  container?: string;
  tail?: number;
}

/** It may select more pods than are wanted. A packed pod is labelled only with its first index. */
export function podSelection({ metadata, spec }: Run, { indexes, attempt }: LogSelection): Selection {
  const [role, own] = (indexes?.size === 1 && [...indexes][0]) || [];
  const labels = {
    [LABELS.runUid]: metadata.uid,
    [LABELS.role]: role,
    [LABELS.index]: own?.size === 1 && !spec.roles.some(isPacked) ? own.toString() : undefined,
    [LABELS.attempt]: attempt,
  };
  const terms = Object.entries(labels).flatMap(([label, value]) =>
    value === undefined ? [] : `${label}=${value}`,
  );
  return { namespace: metadata.namespace, labelSelector: terms.join(',') };
}

function selectedIn(pod: Pod, indexes: Indexes | undefined): number[] {
  const own = indexes?.get(podInfoOf(pod)?.role ?? '');
  return indexesInPod(pod).filter((index) => !indexes || own?.has(index));
}

/** A line is marked with its input, if it has one; else with its pod, and its index if the pod has several. */
async function prefixes(api: Api, run: Run): Promise<(pod: Pod) => (index?: number) => string> {
  const nameOf = await inputNames(api, run);
  return (pod) => {
    const isShared = indexesInPod(pod).length > 1;
    return (index) => {
      const input = index === undefined ? undefined : nameOf(podInfoOf(pod)?.role ?? '', index);
      return `[${input ?? (isShared && index !== undefined ? `${pod.metadata.name} index ${index}` : pod.metadata.name)}] `;
    };
  };
}

/** Each index's latest pod. Several packed pods may have held an index at one attempt, and the last one reached it. */
function latestAttempts(pods: Pod[], indexes: Indexes | undefined): { pod: Pod; latest: Set<number> }[] {
  const created = (pod: Pod): string => pod.metadata.creationTimestamp ?? '';
  const known = pods
    .flatMap((pod) => {
      const info = podInfoOf(pod);
      return info ? selectedIn(pod, indexes).map((index) => ({ info, index, pod })) : [];
    })
    .toSorted(
      (a, b) =>
        a.info.role.localeCompare(b.info.role) ||
        a.index - b.index ||
        a.info.attempt - b.info.attempt ||
        created(a.pod).localeCompare(created(b.pod)) ||
        a.info.index - b.info.index,
    );
  const last = new Map(known.map((one) => [`${one.info.role}/${one.index}`, one]));
  return [...groupBy(last.values(), ({ pod }) => pod.metadata.uid).values()].map((own) => ({
    pod: own[0].pod,
    latest: new Set(own.map(({ index }) => index)),
  }));
}

/** Prints each index's latest pod in turn. Returns how many there were, and how many could be read. */
export async function printLogs(
  api: Api,
  run: Run,
  selection: LogSelection,
  write: Write,
): Promise<{ pods: number; read: number }> {
  const pods = latestAttempts(await listAll(api, PODS, podSelection(run, selection)), selection.indexes);
  const prefixOf =
    pods.length > 1 || (pods[0]?.latest.size ?? 0) > 1 ? await prefixes(api, run) : () => () => '';
  let read = 0;
  for (const { pod, latest } of pods) {
    const options = {
      container: selection.container,
      tailLines: selection.tail,
      wanted: (index: number) => latest.has(index),
    };
    try {
      await copy(readLog(api, run, pod, options), prefixOf(pod), write);
      read++;
    } catch (error) {
      warn(`no log from ${pod.metadata.name}: ${whyNoLog(pod, error)}`);
    }
  }
  return { pods: pods.length, read };
}

/** Streams every pod as it starts, retries included, until `until`; `signal` cuts the streams short. */
export async function followLogs(
  api: Api,
  run: Run,
  {
    write,
    until,
    signal,
    ...selection
  }: LogSelection & { write: Write; until: AbortSignal; signal: AbortSignal },
): Promise<void> {
  const prefixOf = await prefixes(api, run);
  const cut = new AbortController();
  const streams = new Map<string, Promise<void>>();
  const finishedPods: Promise<void>[] = [];
  const start = (pod: Pod): void => {
    const container = containerOf(run, pod, selection.container);
    const status = containerStatuses(pod).find(({ name }) => name === container);
    const key = `${pod.metadata.uid}/${status?.restartCount}`;
    if (streams.has(key) || !(status?.state?.running ?? status?.state?.terminated)) return;
    const selected = new Set(selectedIn(pod, selection.indexes));
    if (selected.size === 0) return;
    const options = {
      container,
      wanted: (index: number) => selected.has(index),
      follow: true,
      tailLines: selection.tail,
      signal: AbortSignal.any([cut.signal, signal]),
    };
    const stream = copy(readLog(api, run, pod, options), prefixOf(pod), write).catch((error: unknown) => {
      if (!options.signal.aborted) warn(`lost the log of ${pod.metadata.name}: ${whyNoLog(pod, error)}`);
    });
    streams.set(key, stream);
    if (status.state?.terminated) finishedPods.push(stream);
  };
  const informer = new Informer(api, PODS, {
    ...podSelection(run, selection),
    onChange: ({ type, object }) => type !== 'deleted' && start(object),
  });
  void informer.start();
  await Promise.race([aborted(until), aborted(signal)]);
  informer.stop();
  // The Run's end can be seen before its last pods are.
  if (!signal.aborted)
    (await listAll(api, PODS, podSelection(run, selection)).catch(() => [])).forEach(start);
  await Promise.all(finishedPods);
  await Promise.race([Promise.all(streams.values()), sleep(systemClock, DRAIN_WAIT, cut.signal)]);
  cut.abort();
}

/** The last lines of a failed pod, if they can still be had. */
export async function printTail(api: Api, run: Run, name: string, write: Write): Promise<boolean> {
  const tail: string[] = [];
  let subject = name;
  try {
    const pod = await api.get(PODS, { namespace: run.metadata.namespace, name });
    const options = { tailLines: TAIL_LINES, signal: AbortSignal.timeout(DRAIN_WAIT) };
    const failed = pod && podInfoOf(unpacked(pod))?.index;
    const wanted = (index: number): boolean => index === failed;
    const input =
      pod && failed !== undefined && (await inputNames(api, run))(podInfoOf(pod)?.role ?? '', failed);
    if (input) subject = `${input} (${name})`;
    if (pod)
      await copy(
        readLog(api, run, pod, { ...options, wanted }),
        () => '  ',
        (text) => tail.push(text),
      );
  } catch {
    // The summary has said what failed. The log is an extra, and its node may be gone.
  }
  if (tail.length > 0) write(`\nThe log of ${subject} ends:\n${tail.join('\n')}`);
  return tail.length > 0;
}
