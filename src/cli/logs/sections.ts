/** Finds the index that wrote each line of a pod's log. A packed pod marks where each of its indexes begins and ends. */
import { markerIn } from '../../api/packs.ts';

export interface Line {
  /** Absent outside the markers, as when the kubelet has rotated the start of the log away. */
  index?: number;
  text: string;
}

/** Gives a function that takes the log's lines batch by batch, and drops the markers. */
export function unmarker(pack: number[]): (batch: string[]) => Line[] {
  const held = new Set(pack);
  let index: number | undefined;
  return (batch) =>
    batch.flatMap((text): Line[] => {
      const marker = markerIn(text);
      // A program may print what looks like a marker.
      const isReal =
        marker &&
        held.has(marker.index) &&
        (index === undefined || (marker.kind !== 'begins' && marker.index === index));
      if (!isReal) return [{ index, text }];
      const own = marker.before ? [{ index, text: marker.before }] : [];
      if (marker.kind !== 'reached') index = marker.kind === 'begins' ? marker.index : undefined;
      return own;
    });
}

/** The last `count` lines of each index, which come once the next one begins or the log ends. */
export async function* tails(batches: AsyncIterable<Line[]>, count: number): AsyncGenerator<Line[]> {
  const kept: Line[] = [];
  let index: number | undefined;
  for await (const batch of batches) {
    for (const line of batch) {
      if (line.index !== index) yield kept.splice(0);
      index = line.index;
      if (kept.push(line) > count) kept.shift();
    }
  }
  yield kept;
}
