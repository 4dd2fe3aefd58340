import type { KubeObject } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { progressOf } from '../../engine/run/progress.ts';
import type { Api } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { clusterWide, RUNS } from '../../kube/resources.ts';
import { sleep, systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { IndexSet, parseRanges } from '../../util/index-set.ts';
import { formatCount, plural, someOf } from '../../util/text.ts';
import { withRuns } from '../common/cluster.ts';
import { findRun, titleOf } from '../common/find-run.ts';
import { type IndexOptions, isNarrowed } from '../common/index-options.ts';
import { inputNames } from '../common/inputs.ts';
import type { ClusterOptions } from '../common/options.ts';
import { note, print, warn } from '../common/output.ts';
import { type Indexes, selectIndexes } from '../common/select-indexes.ts';
import { readChain } from '../retry/chain.ts';

export type CancelOptions = ClusterOptions & IndexOptions;

const OPERATOR_WAIT = 15_000;
const POLL = 200;
const SELF_REVIEWS = clusterWide<KubeObject & { status?: { userInfo?: { username?: string } } }>(
  'authentication.k8s.io/v1',
  'SelfSubjectReview',
);

interface Request {
  api: Api;
  /** The command's argument. */
  reference: string;
  /** The user, if the cluster says who that is. */
  by?: string;
}

export function cancel(reference: string, options: CancelOptions): Promise<void> {
  return withRuns(options, async (cluster) => {
    const { api } = cluster;
    const run = await findRun(cluster, reference);
    if (hasEnded(run)) return refuseEnded({ api, reference }, run);
    const review = await api.create(SELF_REVIEWS, { metadata: {} }).catch(ignoring(403, 404));
    const request = { api, reference, by: review?.status?.userInfo?.username };
    return isNarrowed(options)
      ? cancelSome(request, run, await selectIndexes(api, run, titleOf(reference), options))
      : cancelAll(request, run);
  });
}

async function refuseEnded({ api, reference }: Request, run: Run): Promise<void> {
  const { status } = run;
  const title = titleOf(reference);
  const going = (await readChain(api, run)).find((one) => !hasEnded(one))?.metadata.name;
  if (!going && status?.reason === 'Cancelled') return print(`${title} was already cancelled.`);
  const retry = going ? ` Its retry is still going: give the name ${going}.` : '';
  throw new UserError(`${title} has already ${status?.phase.toLowerCase()}.${retry}`);
}

async function cancelAll({ api, reference, by }: Request, { metadata }: Run): Promise<void> {
  const { namespace, uid } = metadata;
  const title = titleOf(reference);
  const patch = {
    metadata: { uid, annotations: { [ANNOTATIONS.cancelledByUser]: by } },
    spec: { cancel: true },
  };
  const { status } = await answered(api, await api.patch(RUNS, metadata, patch, { type: 'merge' }), hasEnded);
  if (!status?.completionTime) return print(`${title} will end as cancelled once its pods have stopped.`);
  if (status.reason !== 'Cancelled') return print(`${title} ${status.phase.toLowerCase()} first.`);
  print(`${title} cancelled, with ${formatCount(status.succeeded)} of ${formatCount(status.total)} done.`);
  note(`Run what is left with: holdfast retry ${reference} -n ${namespace}`);
}

async function cancelSome(request: Request, run: Run, chosen: Indexes): Promise<void> {
  const { api, reference, by } = request;
  const title = titleOf(reference);
  const { metadata, spec } = run;
  if (spec.restartScope === 'Group' || spec.completion.workQueue)
    throw new UserError(`the pods of ${title} share their work, so it can only be cancelled whole.`);
  if (chosen.size > 1)
    throw new UserError(
      `that is in several roles, so say which with --role: ${[...chosen.keys()].join(', ')}.`,
    );
  const role = progressOf(run).roles.find(({ name }) => chosen.has(name));
  const open = role && chosen.get(role.name)?.minus(role.done).minus(role.failed);
  if (!role || !open?.size)
    return print('Nothing to cancel: that has already succeeded or been given up on.');
  const patch = [
    { op: 'test', path: '/metadata/uid', value: metadata.uid },
    { op: 'test', path: '/metadata/generation', value: metadata.generation },
    { op: 'add', path: '/spec/cancelIndexes', value: withRequest(spec, role.name, open, by) },
  ];
  const asked = await api
    .patch(RUNS, metadata, patch, { type: 'json', strict: true })
    .catch(async (error: unknown) => {
      // Someone else may have edited it meanwhile.
      const fresh = await api.get(RUNS, metadata);
      if (fresh?.metadata.uid !== metadata.uid || fresh.metadata.generation === metadata.generation)
        throw error;
      return cancelSome(request, fresh, chosen);
    });
  if (!asked) return;
  await answered(api, asked, isObserved);
  const nameOf = await inputNames(api, run);
  const inputs = [...open].flatMap((index) => nameOf(role.name, index) ?? []);
  const what =
    inputs.length > 0
      ? `${plural(open.size, 'input')} (${someOf(inputs)})`
      : `${plural(open.size, 'index', 'indexes')} (${open.abridged(80)})`;
  print(`Cancelled ${what} of ${title}.`);
}

/** One entry for each user and role, so that the list stays short. */
function withRequest(
  { cancelIndexes = [] }: RunSpec,
  role: string,
  added: IndexSet,
  by: string | undefined,
): RunSpec['cancelIndexes'] {
  const own = cancelIndexes.find((one) => one.role === role && one.by === by && parseRanges(one.indexes));
  const indexes = IndexSet.decode(own ? `${own.indexes},${added.toString()}` : added.toString()).toString();
  return [...cancelIndexes.filter((one) => one !== own), { role, indexes, by }];
}

const isObserved = ({ metadata, status }: Run): boolean => status?.observedGeneration === metadata.generation;

/** The Run once an operator has acted on the request, which stands even if none does. */
async function answered(api: Api, asked: Run, isAnswered: (run: Run) => boolean): Promise<Run> {
  let run = asked;
  for (const deadline = Date.now() + OPERATOR_WAIT; !isAnswered(run);) {
    if (Date.now() > deadline) {
      if (!isObserved(run))
        warn(`no operator has acted within ${OPERATOR_WAIT / 1000} s. The request stands until one does.`);
      break;
    }
    await sleep(systemClock, POLL);
    const fresh = await api.get(RUNS, asked.metadata);
    // Its TTL may have removed it as soon as it ended.
    if (fresh?.metadata.uid !== asked.metadata.uid) break;
    run = fresh;
  }
  return run;
}
