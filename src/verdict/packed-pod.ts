/**
 * A packed pod goes no further than its first failure, so its ending is that of one index. Everything that judges
 * endings sees it as that index's own pod.
 */
import type { ContainerStatus, Pod } from '../api/kubernetes.ts';
import { ANNOTATIONS, LABELS } from '../api/names.ts';
import { markerIn, packOf } from '../api/packs.ts';
import { omit } from '../util/json.ts';
import { formatTime, parseTime } from '../util/time.ts';

export interface PackReport {
  /** The index that was under way, or the last one if all succeeded. */
  index: number;
  /** The indexes before it, which succeeded, and how long they took. */
  succeeded: number[];
  keptSeconds: number;
  container: string;
  /** The termination message, less what is not that index's own. */
  message?: string;
}

const linesOf = (text = ''): string[] => text.split(/(?<=\n)/);

function reportIn({ name, state }: ContainerStatus, pack: number[]): PackReport[] {
  const lines = linesOf(state?.terminated?.message).map((line) => ({ line, marker: markerIn(line) }));
  // A program may print what looks like a report. The one that claims least is safe to believe.
  const [report] = lines
    .flatMap(({ marker }) => (marker?.kind === 'reached' && pack.includes(marker.index) ? marker : []))
    .sort((a, b) => a.index - b.index);
  if (!report) return [];
  const { index, milliseconds } = report;
  const start = lines.findLastIndex(({ marker }) => marker?.kind === 'begins' && marker.index === index);
  const own = lines.slice(start + 1).map(({ line, marker }) => marker?.before ?? line);
  return [
    {
      index,
      succeeded: pack.slice(0, pack.indexOf(index)),
      keptSeconds: milliseconds / 1000,
      container: name,
      message: own.join('') || undefined,
    },
  ];
}

/** Undefined if the pod is not packed, has not ended, or left no report. */
export function packReportOf(pod: Pod): PackReport | undefined {
  const pack = packOf(pod);
  return pack && pod.status?.containerStatuses?.flatMap((status) => reportIn(status, pack))[0];
}

/** Containers that began before the index did are taken to have begun with it. */
function since(status: ContainerStatus, at: number): ContainerStatus {
  const { running, terminated } = status.state ?? {};
  const began = parseTime((running ?? terminated)?.startedAt) ?? Infinity;
  if (began >= at) return status;
  const startedAt = formatTime(Math.min(at, parseTime(terminated?.finishedAt) ?? at));
  return {
    ...status,
    state: terminated ? { terminated: { ...terminated, startedAt } } : { running: { startedAt } },
  };
}

/** A packed pod that has reported, as if it had run only the index that it reached. Any other pod is unchanged. */
export function unpacked(pod: Pod, report = packReportOf(pod)): Pod {
  if (!report) return pod;
  const { index, succeeded, keptSeconds, container, message } = report;
  const { containerStatuses = [], initContainerStatuses } = pod.status ?? {};
  const exit = containerStatuses.find(({ name }) => name === container)?.state?.terminated;
  const began = succeeded.length > 0 ? (parseTime(exit?.startedAt) ?? 0) + Math.round(keptSeconds) * 1000 : 0;
  const input = pod.metadata.annotations?.[ANNOTATIONS.inputs]?.split('\n')[succeeded.length];
  const own = (status: ContainerStatus): ContainerStatus =>
    exit && status.name === container ? { ...status, state: { terminated: { ...exit, message } } } : status;
  return {
    ...pod,
    metadata: {
      ...pod.metadata,
      labels: { ...pod.metadata.labels, [LABELS.index]: String(index) },
      annotations: {
        ...omit(pod.metadata.annotations, [ANNOTATIONS.indexes, ANNOTATIONS.inputs]),
        ...(input && { [ANNOTATIONS.input]: input }),
      },
    },
    status: {
      ...pod.status,
      containerStatuses: containerStatuses.map((status) => since(own(status), began)),
      // They served the earlier indexes too, so their time was not lost.
      initContainerStatuses: initContainerStatuses?.map((status) =>
        status.state?.terminated?.exitCode === 0 && succeeded.length > 0
          ? { ...status, state: { terminated: { ...status.state.terminated, startedAt: undefined } } }
          : since(status, began),
      ),
    },
  };
}

/** For the verdict on a packed pod that ended badly: what became of its other indexes. */
export function packRemarks(pod: Pod): string[] {
  const pack = packOf(pod);
  if (!pack) return [];
  const report = packReportOf(pod);
  const held = `Its pod held ${pack.length} indexes, from ${pack[0]} to ${pack.at(-1)}`;
  const remark = report
    ? `${held}. It had finished ${report.succeeded.length}, and ended at index ${report.index}.`
    : `${held}, and left no report. Any of them may have been under way, and none counts as done.`;
  return [remark];
}
