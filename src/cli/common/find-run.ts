/** The Run that a command's argument means. */
import { kindNameOf, versionsOf } from '../../api/job-kinds.ts';
import type { Job, KubeObject } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { isAdopted, runRefsOf } from '../../api/ownership.ts';
import { hasVeleroLabel } from '../../api/restores.ts';
import type { Run } from '../../api/run.ts';
import { formatOfKind, JOB_FORMATS } from '../../formats/adoptable.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import { TRAIN_JOB } from '../../formats/trainjob/schema.ts';
import { ignoring } from '../../kube/errors.ts';
import { JOBS, RUNS } from '../../kube/resources.ts';
import { UserError } from '../../util/errors.ts';
import { isKind, parseTarget, type Target } from '../../verdict/target.ts';
import type { Cluster } from './cluster.ts';
import { OwnerReader } from './owner-reader.ts';

/** What the user has named, for messages: `Run reco` for `reco`, and `Job tiles` for `job/tiles`. */
export function titleOf(reference: string): string {
  const { kind, name } = parseTarget(reference.includes('/') ? reference : `run/${reference}`);
  return `${kind} ${name}`;
}

/** Takes `NAME`, `run/NAME`, or an adopted job as `KIND/NAME`. */
export async function findRun(cluster: Cluster, reference: string): Promise<Run> {
  const { api, namespace } = cluster;
  const name = reference.replace(/^runs?(\.holdfast\.dev)?\//i, '');
  if (name === reference && name.includes('/'))
    return runOfJob(cluster, parseTarget(reference, namespace), reference);
  if (!/^[a-z0-9][-.a-z0-9]*$/.test(name)) throw new UserError(`"${reference}" is not the name of a Run.`);
  const run = await api.get(RUNS, { namespace, name });
  if (!run)
    throw new UserError(
      `there is no Run "${name}" in the namespace ${namespace}. List them with: holdfast status -A`,
    );
  return run;
}

/** As `findRun`, but a built-in Job that has no Run is given to `fromJob`. It is refused if that gives nothing. */
export async function findRunOr<T>(
  cluster: Cluster,
  reference: string,
  fromJob: (job: Job) => T | undefined | Promise<T | undefined>,
): Promise<Run | T> {
  const { api, namespace } = cluster;
  try {
    return await findRun(cluster, reference);
  } catch (error) {
    const name = /^(?:jobs?(?:\.batch)?\/)?([a-z0-9][-.a-z0-9]*)$/i.exec(reference)?.[1];
    if (!name || !(error instanceof UserError)) throw error;
    const job = await api.get(JOBS, { namespace, name }).catch(ignoring(403));
    const found = job && (await fromJob(job));
    if (!found) throw error;
    return found;
  }
}

async function runOfJob({ api, namespace }: Cluster, target: Target, reference: string): Promise<Run> {
  const { kind, name } = target;
  // Two kinds are called Job. A plain `job/NAME` means the built-in one first, as it does to kubectl.
  const isVolcanos = /^(vcjobs?|vj)[./]|\.volcano\.sh\//i.test(reference);
  const types = [...JOB_FORMATS.flatMap(({ type }) => versionsOf(type)), TRAIN_JOB].filter(
    (type) => isKind(target, type.kind) && (!isVolcanos || type.apiVersion.includes('volcano.sh')),
  );
  const why = `holdfast why ${reference}`;
  if (!types[0])
    throw new UserError(`"${reference}" is not a Run, or a kind of job that Holdfast runs. Try: ${why}`);
  const reader = new OwnerReader(api);
  const named = (await Promise.all(types.map((type) => reader.read(type, { namespace, name })))).find(
    Boolean,
  );
  if (!named) {
    // `holdfast run -f` makes a Run of a manifest, and not the job itself.
    const hint = (await reader.read(RUNS, { namespace, name }))
      ? ` For the Run of that name, give run/${name}.`
      : '';
    throw new UserError(
      `there is no ${kindNameOf(types[0])} "${name}" in the namespace ${namespace} that you may read.${hint}`,
    );
  }
  const job = await reader.madeBy(named);
  // A job that was restored from a backup has a new UID. Its annotation has the one that its Run knows.
  const uid = job.metadata.annotations?.[ANNOTATIONS.adopted] ?? job.metadata.uid;
  const runs = await Promise.all(
    runRefsOf({ metadata: { ...job.metadata, uid } }).map((ref) => api.get(RUNS, ref)),
  );
  const run = runs.find((one) => one?.metadata.annotations?.[ANNOTATIONS.adopted] === uid);
  if (run) return run;
  const left = job.metadata.annotations?.[ANNOTATIONS.notManaged];
  if (left && !isAdopted(job)) throw new UserError(`${left}. To see how it stands, use: ${why}`);
  const cause = isAdopted(job) ? `${kind} ${name} has no Run` : `Holdfast does not run ${kind} ${name}`;
  throw new UserError(whyNotTaken(job) ?? `${cause}. To see how it stands, use: ${why}`);
}

/** Why a job that is meant for Holdfast has no Run of its own yet. */
export function whyNotTaken(object: KubeObject): string | undefined {
  const job = object as StoredJob;
  const format = formatOfKind(job);
  const adopted = job.metadata.annotations?.[ANNOTATIONS.adopted];
  if (!format || adopted === job.metadata.uid || format.endedAt(job) !== undefined) return undefined;
  const subject = `${job.kind} ${job.metadata.name}`;
  if (adopted && hasVeleroLabel(job))
    return `${subject} was restored from a backup, and waits for its Run and that Run's status. To run it from the start, annotate it with ${ANNOTATIONS.resumed}=true.`;
  if (format.claim(job) !== 'Holdfast') return undefined;
  return `${subject} is for Holdfast to run, but no operator has taken it yet. See its Events, and that an operator is running.`;
}
