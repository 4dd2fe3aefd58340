/** Feeds a collector from a cluster when the question names no object, or no namespace. */
import { isBatchPod, JOB_RESOURCES, jobKindOf } from '../../api/job-kinds.ts';
import { controllerOf } from '../../api/kubernetes.ts';
import { isAdopted } from '../../api/ownership.ts';
import type { Note } from '../../api/verdict.ts';
import type { Api } from '../../kube/api.ts';
import { DISRUPTION_BUDGETS, EVENTS, INCIDENTS, NODES, PODS } from '../../kube/resources.ts';
import { groupBy } from '../../util/grouping.ts';
import { clueFromEvent } from '../../verdict/clues.ts';
import type { Collector } from '../../verdict/collector.ts';
import { stems } from '../../verdict/report/archive.ts';
import { isAbout } from '../../verdict/report/subjects.ts';
import { isKind, type Target } from '../../verdict/target.ts';
import { ClusterReads } from './cluster-reads.ts';
import { readCluster } from './live.ts';

/** Reads the object of this name in each namespace that has one, or an Incident or Event of one. */
export async function readNamesakes(api: Api, target: Target, collector: Collector): Promise<Note[]> {
  const reads = new ClusterReads(api);
  const found = new Set<string | undefined>();
  const hasIncidents = await reads.each(INCIDENTS, {}, ({ metadata, spec }) => {
    if (isAbout(target, spec)) found.add(metadata.namespace);
  });
  await reads.each(EVENTS, { fieldSelector: `involvedObject.name=${target.name}` }, ({ involvedObject }) => {
    if (isKind(target, involvedObject.kind ?? '')) found.add(involvedObject.namespace);
  });
  for (const resource of [PODS, ...JOB_RESOURCES].filter(({ kind }) => isKind(target, kind)))
    await reads.each(resource, { fieldSelector: `metadata.name=${target.name}` }, ({ metadata }) => {
      found.add(metadata.namespace);
    });
  const notes = reads.gaps(hasIncidents);
  for (const namespace of found) notes.push(...(await readCluster(api, { ...target, namespace }, collector)));
  if (found.size === 0)
    notes.push({
      type: 'Input',
      message: `No namespace has a ${target.kind} ${target.name}, or an Incident of one.`,
    });
  return [...groupBy(notes, ({ namespace, message }) => `${namespace} ${message}`).values()].map(
    ([note]) => note,
  );
}

/** Reads every job and batch pod of a namespace, or of all. The pods of services come and go as a matter of course. */
export async function readEverything(
  api: Api,
  namespace: string | undefined,
  collector: Collector,
): Promise<Note[]> {
  const reads = new ClusterReads(api);
  const add = (object: unknown): void => void collector.addObject(object);
  const uids = new Set<string | undefined>();
  const nodes = new Set<string | undefined>();
  const hasIncidents = await reads.each(INCIDENTS, { namespace }, (incident) => {
    add(incident);
    uids.add(incident.spec.uid);
  });
  await reads.each(PODS, { namespace }, (pod) => {
    if (!isBatchPod(pod) && !jobKindOf(controllerOf(pod))) return;
    add(pod);
    uids.add(pod.metadata.uid);
    nodes.add(pod.spec.nodeName);
  });
  // The API server answers 403 even for kinds that it does not serve, so those refusals are not worth a note.
  const optional = new ClusterReads(api);
  const unrecorded = new Set<string>();
  for (const kind of JOB_RESOURCES)
    await (kind.apiVersion === 'batch/v1' ? reads : optional).each(kind, { namespace }, (job) => {
      add(job);
      // All of a Run's bad endings have Incidents, so the Events of its other pods could only mislead.
      if (!hasIncidents || (kind.kind !== 'Run' && !isAdopted(job)))
        unrecorded.add(`${job.metadata.namespace}/${job.metadata.name}`);
    });
  await reads.each(EVENTS, { namespace }, (event) => {
    const { kind, name = '', uid, namespace: own } = event.involvedObject;
    const clue = clueFromEvent(event);
    const pod = kind === 'Pod' ? name : clue?.pod;
    const isOfJob =
      pod === undefined || uids.has(uid) || stems(pod).some((stem) => unrecorded.has(`${own}/${stem}`));
    if (kind === 'Node' || !isOfJob) return;
    add(event);
    nodes.add(clue?.node);
  });
  await reads.each(EVENTS, { namespace: 'default', fieldSelector: 'involvedObject.kind=Node' }, (event) => {
    if (nodes.has(event.involvedObject.name)) add(event);
  });
  await reads.each(DISRUPTION_BUDGETS, { namespace }, add);
  const hasNodes = await reads.each(NODES, {}, (node) => nodes.delete(node.metadata.name) && add(node));
  if (hasNodes) for (const name of nodes) if (name) collector.addMissingNode(name);
  return reads.gaps(hasIncidents);
}
