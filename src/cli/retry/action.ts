import { ANNOTATIONS } from '../../api/names.ts';
import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { listAll } from '../../kube/api.ts';
import { RUNS } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import { truncate } from '../../util/text.ts';
import { type Cluster, withRuns } from '../common/cluster.ts';
import { findRunOr, titleOf } from '../common/find-run.ts';
import { interruption } from '../common/interrupt.ts';
import type { ClusterOptions } from '../common/options.ts';
import { note, print, warn } from '../common/output.ts';
import { OwnerReader } from '../common/owner-reader.ts';
import { ownCompanions } from '../run/companions.ts';
import { follow, type FollowOptions } from '../run/follow.ts';
import { Progress } from '../run/progress.ts';
import { submit } from '../run/submit.ts';
import { retriesOf } from '../status/retries.ts';
import { chainOf } from './chain.ts';
import { finishedJob } from './finished-job.ts';
import { queueLabelsOf } from './kueue.ts';
import { type Retried, type RetryChanges, retryManifest } from './manifest.ts';

export type RetryOptions = ClusterOptions & FollowOptions & RetryChanges;

export function retry(name: string, options: RetryOptions): Promise<void> {
  return withRuns(options, async (cluster) => {
    const { api, namespace } = cluster;
    const named = await findRetried(cluster, name);
    // A second retry of the same Run would repeat what the first has done.
    const last = chainOf(named.run, await listAll(api, RUNS, { namespace })).at(-1) ?? named.run;
    const retried = last === named.run ? named : { run: last };
    const manifest = retryManifest(retried, options);
    const history =
      retried === named ? '' : `${named.title} has already been retried as ${last.metadata.name}`;
    if (!manifest && history) throw new UserError(`${history}, which left nothing undone.`);
    if (!manifest) return note(`Every index of ${named.title} has succeeded. There is nothing to retry.`);
    if (history) note(`${history}. Going on from there.`);
    for (const warning of retried.warnings ?? []) warn(warning);
    sayWhatIsKept(last, manifest.metadata.annotations?.[ANNOTATIONS.leftSpot], options);

    // After kubectl apply they have no owner, and would go with the retry while this Run still needs them.
    await ownCompanions(api, last);
    const locate = (): string => `the retry of ${last.metadata.name}`;
    const submitted = await submit(api, { runs: [{ manifest, locate }], dispatchers: [], companions: [] });
    process.exitCode = await follow(
      { api, progress: new Progress(), signal: interruption() },
      submitted,
      options,
    );
    const ended = options.detach
      ? undefined
      : await api.get(RUNS, { namespace, name: manifest.metadata.name ?? '' });
    for (const view of ended ? await retriesOf(api, ended) : []) (options.output ? note : print)(`\n${view}`);
  });
}

/** A Run, with the queue of the job that it was made for; or else a Job that has none. */
async function findRetried(cluster: Cluster, reference: string): Promise<Retried> {
  const found = await findRunOr(cluster, reference, finishedJob);
  if ('run' in found) return found;
  const owner = jobOf(found);
  const reader = new OwnerReader(cluster.api);
  const job = owner && (await reader.read(owner, { namespace: cluster.namespace, name: owner.name }));
  const maker = await reader.makerOf(job);
  const labels = { ...queueLabelsOf(job?.metadata), ...queueLabelsOf(maker?.metadata) };
  return { run: found, title: titleOf(reference), labels };
}

function sayWhatIsKept({ status }: Run, leftSpot: string | undefined, { memory }: RetryOptions): void {
  const raised = memory ? [] : (status?.raisedMemory ?? []);
  for (const { role, container = 'the whole pod', request, limit } of raised)
    note(`Keeping the memory that ${role} was given: ${limit ?? request} for ${container}.`);
  if (leftSpot) note(`Keeping off spot nodes what had left them: ${truncate(leftSpot, 200)}.`);
}
