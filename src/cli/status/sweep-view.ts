/** What is read from the cluster to tell of a sweep by its inputs. */
import { isSweep } from '../../api/inputs.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { markerIn, packOf } from '../../api/packs.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { type Api, listAll, type Selection } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { PODS } from '../../kube/resources.ts';
import { parseTime } from '../../util/time.ts';
import { type InputNames, inputNames } from '../common/inputs.ts';
import { containerOf, lines } from '../logs/read-log.ts';
import { oldestRunning, type Place } from './sweep.ts';

export interface SweepView {
  names: InputNames;
  /** Those that are running. */
  pods: Iterable<Pod>;
  /** Of the oldest packed pods, by name. */
  places?: ReadonlyMap<string, Place>;
}

const LOG_WAIT = 2000;
const LOG_LINES = 1000;

/** From the last marker in its log. Undefined if that is too far back, or the log cannot be read. */
async function placeOf(api: Api, run: Run, pod: Pod): Promise<Place | undefined> {
  const pack = packOf(pod);
  if (!pack) return undefined;
  const options = {
    container: containerOf(run, pod),
    tailLines: LOG_LINES,
    timestamps: true,
    signal: AbortSignal.timeout(LOG_WAIT),
  };
  let place: Place | undefined;
  try {
    for await (const batch of lines(api.logs(pod.metadata, options)))
      for (const line of batch) {
        const marker = markerIn(line);
        const since = marker?.kind === 'begins' ? parseTime(line.split(' ', 1)[0]) : undefined;
        if (marker && since && pack.includes(marker.index)) place = { index: marker.index, since };
      }
  } catch {
    return undefined;
  }
  return place;
}

export async function readPlaces(api: Api, run: Run, pods: Iterable<Pod>): Promise<Map<string, Place>> {
  const places = new Map<string, Place>();
  await Promise.all(
    oldestRunning(pods, Date.now()).map(async ({ pod }) => {
      const place = await placeOf(api, run, pod);
      if (place) places.set(pod.metadata.name, place);
    }),
  );
  return places;
}

export function runningPodsOf({ metadata: { namespace, uid } }: Run): Selection {
  return { namespace, labelSelector: `${LABELS.runUid}=${uid}`, fieldSelector: 'status.phase=Running' };
}

/** Undefined for a Run without inputs. */
export async function viewOfSweep(api: Api, run: Run): Promise<SweepView | undefined> {
  if (!isSweep(run.spec)) return undefined;
  const pods = hasEnded(run) ? [] : await listAll(api, PODS, runningPodsOf(run)).catch(ignoring(403));
  return {
    names: await inputNames(api, run),
    pods: pods ?? [],
    places: await readPlaces(api, run, pods ?? []),
  };
}
