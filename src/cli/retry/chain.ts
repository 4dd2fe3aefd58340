/** A Run and its retries. Each runs what the one before left undone, so the last one knows what remains. */
import type { Job, KubeObject } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { markedUid } from '../../api/restores.ts';
import type { Run } from '../../api/run.ts';
import { type Api, listAll } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { RUNS } from '../../kube/resources.ts';

/** The UID of the chain's first Run or Job, and how many retries lie between. */
export function placeOf(run: KubeObject): { first: string; position: number } {
  const [, first, position] =
    /^(.+)\/(\d+)$/.exec(run.metadata.annotations?.[ANNOTATIONS.retryChain] ?? '') ?? [];
  return first
    ? { first, position: Number(position) }
    : { first: markedUid(run) ?? run.metadata.uid, position: 0 };
}

/** Earlier releases record only the name of the Run before. A newer Run may have taken that name, so age counts too. */
function followsByName({ metadata: retry }: Run, { metadata }: Run): boolean {
  return (
    retry.annotations?.[ANNOTATIONS.retryChain] === undefined &&
    retry.annotations?.[ANNOTATIONS.retryOf] === metadata.name &&
    (retry.creationTimestamp ?? '') >= (metadata.creationTimestamp ?? '')
  );
}

function inOrder(a: Run, b: Run): number {
  if (placeOf(a).first === placeOf(b).first) return placeOf(a).position - placeOf(b).position;
  const age = (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? '');
  return age || Number(followsByName(a, b)) - Number(followsByName(b, a));
}

/** Those that still exist, `run` included, oldest first. */
export function chainOf(run: Run, neighbours: Run[]): Run[] {
  const chain = new Map([[run.metadata.uid, run]]);
  for (const known of chain.values()) {
    for (const other of neighbours.filter(({ metadata }) => !chain.has(metadata.uid))) {
      if (
        placeOf(other).first === placeOf(known).first ||
        followsByName(other, known) ||
        followsByName(known, other)
      )
        chain.set(other.metadata.uid, other);
    }
  }
  return [...chain.values()].toSorted(inOrder);
}

/** The latest retry of a Job that has no Run of its own. */
export async function lastRetryOfJob(
  api: Api,
  { metadata: { namespace, uid } }: Job,
): Promise<Run | undefined> {
  const runs = await listAll(api, RUNS, { namespace });
  return runs
    .filter((run) => placeOf(run).first === uid)
    .toSorted(inOrder)
    .at(-1);
}

/** For display: a user who may not list Runs sees only this one. */
export async function readChain(api: Api, run: Run): Promise<Run[]> {
  const { namespace, annotations } = run.metadata;
  // Only a Run that has ended can have been retried.
  if (!run.status?.completionTime && !annotations?.[ANNOTATIONS.retryOf]) return [run];
  return chainOf(run, (await listAll(api, RUNS, { namespace }).catch(ignoring(403))) ?? []);
}
