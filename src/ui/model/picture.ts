/** A report as a picture. It draws what the evidence shows, makes up no time, and lists what is missing. */
import { controllerOf } from '../../api/kubernetes.ts';
import { messageOf, plural } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import type { Note, Report, Verdict } from '../../api/verdict.ts';
import { lossesOf } from '../../verdict/account/losses.ts';
import type { WorkloadHistory } from '../../verdict/collector.ts';
import { badEndings } from '../../verdict/report/job-notes.ts';
import { agree } from '../../verdict/rules/relevant-evidence.ts';
import { isKind } from '../../verdict/target.ts';
import { earliest, inTimeOrder, isBefore } from '../../verdict/timing.ts';
import { workingJobOf } from '../../verdict/workloads.ts';
import { attemptOf, type Judged, tallyOf, withAccount } from './attempts.ts';
import { bandsOf } from './bands.ts';
import { endingGroupsOf, healingOf, type Removals } from './ending-groups.ts';
import { lastProgressOf, type RoleOutline, rolesOf, summaryOf } from './outline.ts';
import type { PictureCollector } from './picture-collector.ts';
import { type Band, type Drawing, isBad, type JobSummary, type Picture } from './shapes.ts';
import { withInputs, withPack } from './sweeps.ts';
import { unstartedIn } from './unstarted.ts';

/** The timeline and its figures already show what these notes say, unless they also give advice. */
const DRAWN_NOTES = new Set(['Summary', 'Endings', 'NodeRemoved', 'SpotReclaimed', 'Healing', 'Account']);
const GAP_NOTES = new Set(['Input', 'Incomplete']);

/** The job that was asked about, or else the only one that the evidence is of. */
function jobIn({ target, workloads }: PictureCollector, { verdicts }: Report): WorkloadHistory | undefined {
  const all = [...workloads.values()];
  if (target) {
    return all.findLast(
      ({ object: { kind, metadata } }) =>
        isKind(target, kind) && metadata.name === target.name && agree(metadata.namespace, target.namespace),
    );
  }
  const [only, another] = all.filter(({ object }) => !workloads.has(controllerOf(object)?.uid ?? ''));
  const name = only?.object.metadata.name;
  return !another && verdicts.every(({ owners }) => owners.some((owner) => owner.name === name))
    ? only
    : undefined;
}

function judgeAll({ pods }: PictureCollector, verdicts: readonly Verdict[]): Judged[] {
  const uses = new Map<string, number>();
  return verdicts.map((verdict) => {
    // Pods that are known only from logs have no UID, and may share a name.
    const key = verdict.uid ?? `${verdict.namespace}/${verdict.pod}`;
    const earlier = uses.get(key) ?? 0;
    uses.set(key, earlier + 1);
    const pod = pods.get(verdict.uid ?? '')?.object;
    const attempt = attemptOf(
      verdict,
      earlier ? `${key}#${earlier}` : key,
      parseTime(pod?.metadata.creationTimestamp),
    );
    return { verdict, attempt: withPack(attempt, pod) };
  });
}

/** Of the nodes that the pods ran on. Clouds reuse names, so a removal from before those pods is left out. */
function removalsIn(collector: PictureCollector, judged: readonly Judged[]): Removals {
  const firstUse = new Map<string, number | undefined>();
  for (const { node, createdAt, startedAt, endedAt } of judged.map(({ attempt }) => attempt))
    if (node) firstUse.set(node, earliest(firstUse.get(node), createdAt, startedAt, endedAt));
  const removals = new Map<string, number | undefined>();
  const note = (node: string, at?: number): void => {
    if (firstUse.has(node) && !isBefore(at, firstUse.get(node)))
      removals.set(node, earliest(removals.get(node), at));
  };
  for (const node of collector.missingNodes) note(node);
  for (const { object, gone } of collector.nodes.values()) if (gone) note(object.metadata.name, gone.at);
  for (const { kind, about, at, yearless } of collector.clues)
    if (kind === 'nodeRemoved') note(about.name, yearless ? undefined : at);
  for (const { resource, action, outcome, name = '', at } of collector.requests)
    if (resource === 'nodes' && action === 'delete' && outcome === 'succeeded') note(name, at);
  return removals;
}

function spanOf({
  job,
  bands,
  endingGroups,
}: Pick<Picture, 'job' | 'bands' | 'endingGroups'>): Picture['span'] {
  const times = [
    job?.startedAt,
    job?.endedAt,
    ...endingGroups.map(({ at }) => at),
    ...bands.flatMap(({ attempts }) =>
      attempts.flatMap((one) => [one.createdAt, one.startedAt, one.endedAt]),
    ),
  ].filter((time) => time !== undefined);
  if (times.length === 0) return undefined;
  return [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b))];
}

function gapsIn(bands: readonly Band[], job: JobSummary | undefined): string[] {
  const attempts = bands.flatMap((band) => band.attempts);
  const rows = bands.reduce((sum, { state, count }) => sum + (state === 'succeeded' ? count : 0), 0);
  const drawn = bands.filter(
    (band) => band.state === 'succeeded' && band.attempts.some(({ outcome }) => outcome === 'succeeded'),
  );
  const untimed = Math.max(rows, job?.done ?? 0) - drawn.length;
  const unstarted = attempts.filter(({ outcome, startedAt }) => isBad(outcome) && startedAt === undefined);
  const timeless = unstarted.filter(({ endedAt }) => endedAt === undefined).length;
  const points = unstarted.length - timeless;
  const whyUntimed = attempts.some(({ packed }) => packed)
    ? 'a pod that runs several indexes has one, in the row of the last that it reached'
    : 'the pod is gone, and with it its times';
  const isJobUnseen = job?.state === 'Gone' || job?.state === 'Unknown';
  return [
    untimed > 0 && `${plural(untimed, 'success has', 'successes have')} no bar: ${whyUntimed}.`,
    points > 0 && `${plural(points, 'ending has', 'endings have')} a mark and no bar: no start is known.`,
    timeless > 0 && `${plural(timeless, 'ending has', 'endings have')} no known time, and so no mark.`,
    isJobUnseen && "The job's own object was not found, so its size and its successes are unknown.",
  ].filter((gap) => gap !== false);
}

function outlineOf(
  collector: PictureCollector,
  report: Report,
): { job?: JobSummary; roles: RoleOutline[]; gap?: string } {
  const { target } = collector;
  const history = jobIn(collector, report);
  if (!history) {
    if (!target || isKind(target, 'Pod') || isKind(target, 'Node')) return { roles: [] };
    const owners = report.verdicts[0]?.owners;
    const kind = owners?.find((owner) => isKind(target, owner.kind))?.kind ?? target.kind;
    // A link with a UID was made from the list, which saw that job or its Incidents.
    return { job: { ...target, kind, kindName: kind, state: target.uid ? 'Gone' : 'Unknown' }, roles: [] };
  }
  const object = collector.whole(history.object);
  const others = [...collector.workloads.values()].map((other) => other.object);
  const pods = [...collector.pods.values()].flatMap((pod) => (pod.gone ? [] : pod.object));
  const summary = {
    ...unstartedIn(pods)(object, summaryOf(object)),
    lastProgress: lastProgressOf(workingJobOf(object, others), others),
  };
  const job = history.gone && !summary.endedAt ? { ...summary, state: 'Gone' as const } : summary;
  try {
    return { job, roles: rolesOf(object) };
  } catch (error) {
    return { job, roles: [], gap: `The job's record of its indexes cannot be read. ${messageOf(error)}` };
  }
}

/** Leaves out what the evidence says of other jobs, and of nodes that cannot have had a part in this one. */
function ownNotes({ verdicts, notes }: Report, job: JobSummary | undefined): Note[] {
  if (!job) return notes;
  const own = new Set([
    `${job.kind}/${job.name}`,
    ...verdicts.flatMap(({ pod, node, owners }) => [
      `Pod/${pod}`,
      `Node/${node}`,
      ...owners.map(({ kind, name }) => `${kind}/${name}`),
    ]),
  ]);
  const isAnyNodeSuspect =
    badEndings(verdicts).some(({ node }) => !node) || (verdicts.length === 0 && job.state === 'Unknown');
  return notes.filter(
    ({ type, object, namespace }) =>
      !object ||
      type === 'Summary' ||
      (own.has(object) && agree(namespace, job.namespace)) ||
      (isAnyNodeSuspect && object.startsWith('Node/')),
  );
}

/** `report` is the one built from `collector`, with any notes on the input. */
export function drawingOf(collector: PictureCollector, report: Report): Drawing {
  const { target } = collector;
  const { job, roles, gap } = outlineOf(collector, report);
  const notes = ownNotes(report, job);
  const judged = judgeAll(collector, report.verdicts);
  const bands = withInputs(bandsOf(judged, roles), collector.inputs, judged);
  const endingGroups = inTimeOrder([
    ...endingGroupsOf(judged, removalsIn(collector, judged), job?.endedAt),
    ...healingOf(notes),
  ]);
  const isFinding = ({ type, alternatives, account }: Note): boolean =>
    !GAP_NOTES.has(type) && (!DRAWN_NOTES.has(type) || (alternatives ?? account?.checkpoint) !== undefined);
  const picture: Picture = {
    job,
    title: job?.name ?? (target ? `${target.kind} ${target.name}` : 'All pods'),
    headline: report.notes.find(({ type }) => type === 'Summary')?.message ?? report.verdicts[0]?.summary,
    span: spanOf({ job, bands, endingGroups }),
    bands,
    endingGroups,
    tally: withAccount(tallyOf(lossesOf(report.verdicts)), notes.find(({ account }) => account)?.account),
    findings: notes.filter(isFinding),
    gaps: [
      ...gapsIn(bands, job),
      ...(gap ? [gap] : []),
      ...report.notes.filter(({ type }) => GAP_NOTES.has(type)).map(({ message }) => message),
    ],
  };
  const told = judged.filter(({ verdict }) => verdict.cause !== 'Completed' || verdict.remarks);
  return { picture, verdicts: Object.fromEntries(told.map(({ attempt, verdict }) => [attempt.id, verdict])) };
}
