/** Chooses the notes that a report needs, by what it was asked about. */
import { controllerOf } from '../../api/kubernetes.ts';
import { isAdopted } from '../../api/ownership.ts';
import type { Note, Verdict } from '../../api/verdict.ts';
import { groupBy } from '../../util/grouping.ts';
import { agree } from '../rules/relevant-evidence.ts';
import { isKind, type Target } from '../target.ts';
import { endCondition, isSuccess, workingJobOf } from '../workloads.ts';
import { accountNote } from './account-note.ts';
import type { Archive } from './archive.ts';
import { predates } from './endings.ts';
import { badEndings, type JobRecord, jobNotes } from './job-notes.ts';
import { nodeNotes, nodeSummary } from './node-notes.ts';
import { jobSummary, overallSummary } from './summaries.ts';

const MAX_NODES = 1000;

/** Every job that an object, a clue or a verdict names. */
function jobsIn(archive: Archive, verdicts: readonly Verdict[]): JobRecord[] {
  const mentions: (Target & { verdict?: Verdict })[] = [
    ...verdicts.flatMap((verdict) =>
      verdict.owners.map(({ kind, name }) => ({ kind, name, namespace: verdict.namespace, verdict })),
    ),
    ...[...archive.collector.workloads.values()].map(({ object: { kind, metadata } }) => ({
      kind,
      name: metadata.name,
      namespace: metadata.namespace,
    })),
    ...archive.clues.map(({ about }) => about).filter(({ kind }) => kind !== 'Pod' && kind !== 'Node'),
  ];
  const { target, workloads } = archive.collector;
  const jobs = [...workloads.values()].map(({ object }) => object);
  const runs = new Map(
    jobs.flatMap((object) => {
      const job = object.kind === 'Run' && isAdopted(object) ? controllerOf(object) : undefined;
      return job ? [[job.uid, object] as const] : [];
    }),
  );
  return [
    ...groupBy(mentions, ({ kind, name, namespace }) => `${kind}/${namespace}/${name}`).values(),
  ].flatMap((group) => {
    if (!group[0]) return [];
    const { kind, name, namespace } = group[0];
    const clues = archive
      .cluesNamed(name)
      .filter(({ about }) => about.kind === kind && agree(about.namespace, namespace));
    const history = archive.workload({ kind, name }, namespace);
    const own = group.flatMap(({ verdict }) =>
      verdict && !(history && !history.gone && predates(history.object, verdict)) ? verdict : [],
    );
    // A TrainJob speaks for its JobSet's Run only if it is asked about. Otherwise both would give the same notes.
    const working =
      history && target && isKind(target, kind) ? workingJobOf(history.object, jobs) : history?.object;
    const run = runs.get(working?.metadata.uid ?? '');
    return [{ kind, name, namespace, history, run, verdicts: own, clues }];
  });
}

/** The nodes that may have had a part in a bad ending. */
function nodesInvolved(verdicts: readonly Verdict[]): Set<string> {
  const involved = badEndings(verdicts).filter(
    ({ cause, category }) =>
      category === 'Unknown' || (category === 'Disruption' && cause !== 'Deleted' && cause !== 'Preempted'),
  );
  return new Set(involved.flatMap(({ node }) => node ?? []));
}

/** Leaves out the plain removal of a node whose pods are known, and lost nothing by it. */
function notableNodeNotes(archive: Archive, verdicts: readonly Verdict[]): Note[] {
  const involved = nodesInvolved(verdicts);
  const harmless = new Set(
    [...verdicts, ...archive.clues.filter(({ kind }) => kind === 'scheduled')].flatMap(({ node }) =>
      node && !involved.has(node) ? `Node/${node}` : [],
    ),
  );
  return allNodeNotes(archive, verdicts).filter(
    ({ type, object = '', alternatives }) => type !== 'NodeRemoved' || alternatives || !harmless.has(object),
  );
}

function allNodeNotes(archive: Archive, verdicts: readonly Verdict[], names?: string[]): Note[] {
  const byNode = groupBy(verdicts, ({ node = '' }) => node);
  const everyName = new Set([
    ...[...archive.collector.nodes.values()].map(({ object }) => object.metadata.name),
    ...archive.clues.filter(({ about }) => about.kind === 'Node').map(({ about }) => about.name),
    ...archive.collector.requests.flatMap(({ resource, name }) => (resource === 'nodes' && name ? name : [])),
  ]);
  return (names ?? [...everyName])
    .slice(0, MAX_NODES)
    .flatMap((name) => nodeNotes(archive, name, byNode.get(name) ?? []));
}

/** Notes on rollouts and removed nodes, which may explain a pod or a job of which little is known. */
function suspicions(archive: Archive, jobs: readonly JobRecord[]): Note[] {
  return [
    ...jobs.flatMap(jobNotes).filter(({ type }) => type === 'Rollout'),
    ...allNodeNotes(archive, []).filter((note) => note.alternatives),
  ];
}

/** An adopted job and its Run have the same notes on healing, so the Run's are dropped. */
function withoutEchoes(notes: Note[]): Note[] {
  const keyOf = ({ type, namespace, time, message }: Note): string =>
    type === 'Healing' ? `${namespace} ${time} ${message}` : '';
  const ofJobs = new Set(notes.filter(({ object }) => !object?.startsWith('Run/')).map(keyOf));
  return notes.filter(
    (note) => note.type !== 'Healing' || !note.object?.startsWith('Run/') || !ofJobs.has(keyOf(note)),
  );
}

/** `now` is given only for a live cluster. */
export function notesOn(
  archive: Archive,
  verdicts: readonly Verdict[],
  namespace: string | undefined,
  now?: number,
): Note[] {
  const { target } = archive.collector;
  const jobs = jobsIn(archive, verdicts).filter((job) => agree(job.namespace, namespace));
  const bad = badEndings(verdicts);
  const summary = (message: string): Note => ({
    type: 'Summary',
    object: target && `${target.kind}/${target.name}`,
    message,
  });
  if (!target) {
    const ofJobs = jobs.flatMap((job) =>
      jobNotes(job).filter(({ type }) => type !== 'Endings' || badEndings(job.verdicts).length > 1),
    );
    return [
      summary(overallSummary(verdicts, jobs)),
      ...withoutEchoes(ofJobs),
      ...notableNodeNotes(archive, verdicts),
    ];
  }
  if (isKind(target, 'Node'))
    return [summary(nodeSummary(target.name, verdicts)), ...nodeNotes(archive, target.name, verdicts)];
  const isUnexplained = verdicts.every(({ cause }) => cause === 'Unknown');
  if (isKind(target, 'Pod')) {
    const own = jobs.filter((job) => job.verdicts.length > 0).flatMap(jobNotes);
    const aboutPod = withoutEchoes(own).filter(({ type, message }) =>
      type === 'Healing'
        ? message.split(/[ ,]|\. |\.$/).includes(target.name)
        : type === 'CountedAsFailed' || type === 'FalseSuccess',
    );
    return isUnexplained ? suspicions(archive, jobs) : aboutPod;
  }
  const own = jobs.filter(({ kind, name }) => isKind(target, kind) && name === target.name);
  const notes = own.flatMap((job) => [
    summary(jobSummary(job, own.length > 1)),
    ...accountNote(job, now),
    ...jobNotes(job),
  ]);
  if (own.length === 0) notes.push(summary(`Nothing mentions ${target.kind} ${target.name}.`));
  const hasSucceeded = own.some(({ history }) => isSuccess(endCondition(history?.object)));
  if (isUnexplained && (bad.length > 0 || !hasSucceeded)) return [...notes, ...suspicions(archive, [])];
  return [...notes, ...allNodeNotes(archive, verdicts, [...nodesInvolved(verdicts)])];
}
