/** A sweep's rows are named by their inputs, and its pods may each have run many of them. */
import { type InputLists, shortInput } from '../../api/inputs.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { packOf } from '../../api/packs.ts';
import { packReportOf } from '../../verdict/packed-pod.ts';
import { SECOND } from '../../verdict/timing.ts';
import type { Judged } from './attempts.ts';
import type { Attempt, Band } from './shapes.ts';

/** In a longer list only the rows that have a bar are named, since the picture is sent again at each change. */
const MAX_NAMED = 10_000;

export function withInputs(bands: Band[], lists: InputLists, judged: readonly Judged[]): Band[] {
  const recorded = new Map(judged.map(({ attempt, verdict }) => [attempt.id, verdict.input]));
  return bands.map((band) => {
    const { name, index = Infinity, count, attempts } = band;
    const list = lists.get(name);
    const inputs =
      list && (list.length <= MAX_NAMED || attempts.length > 0)
        ? list.slice(index, index + count)
        : attempts.flatMap(({ id }) => recorded.get(id) ?? []).slice(0, 1);
    return inputs.length > 0 ? { ...band, inputs: inputs.map((input) => shortInput(input)) } : band;
  });
}

/** A verdict is about a packed pod's last index. If that succeeded too, the bar stands for all of them. */
export function withPack(attempt: Attempt, pod: Pod | undefined): Attempt {
  const pack = pod && packOf(pod);
  if (!pack) return attempt;
  const { outcome, startedAt } = attempt;
  const kept = outcome === 'succeeded' ? (packReportOf(pod)?.keptSeconds ?? 0) : 0;
  return { ...attempt, packed: pack.length, startedAt: startedAt && startedAt - Math.round(kept) * SECOND };
}
