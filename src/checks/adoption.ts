/** Which workloads Holdfast runs in their own controller's place, so that its traps do not apply. */
import { ADOPTION_WORDS, groupOf } from '../api/job-kinds.ts';
import type { Manifest } from '../api/kubernetes.ts';
import { ANNOTATIONS, JOB_CONTROLLER, LABELS } from '../api/names.ts';
import { formatOfKind } from '../formats/adoptable.ts';
import { handOver } from '../formats/opt-in.ts';
import { TRAIN_JOB } from '../formats/trainjob/schema.ts';
import { textAt, valueAt } from '../util/json.ts';
import { type Component, isBefore, listFlagOf, type Version } from './components.ts';
import { labelOf, typeOf } from './fields.ts';
import { KINDS } from './kinds.ts';
import type { Workload } from './workloads.ts';

interface ClusterFacts {
  /** The kinds that the operator adopts, beside those that its Deployment shows. */
  assumed: string[];
  clusterVersion: Version | undefined;
  namespaceObjectOf(object: Manifest): Manifest | undefined;
  installed(product: 'Holdfast'): Component[];
  namespaceOf(object: Manifest): string;
}

function makesManagedJobs(facts: ClusterFacts, { object, jobSpecs }: Workload): boolean {
  const namespace = facts.namespaceObjectOf(object);
  // The label acts when a Job is created, and leaves a JobSet's alone.
  const exists = typeOf(object) === KINDS.job && object.metadata.uid !== undefined;
  const heedsLabel = !exists && typeOf(object) !== KINDS.jobSet;
  return jobSpecs.every((path) => {
    const manager = textAt(object, ...path, 'managedBy');
    if (manager !== undefined || !heedsLabel) return manager === JOB_CONTROLLER;
    // A ScaledJob's Jobs get its own labels.
    const job = typeOf(object) === KINDS.scaledJob ? object : valueAt(object, ...path.slice(0, -1));
    const label = [job, namespace]
      .map((holder) => textAt(holder, 'metadata', 'labels', LABELS.manage))
      .find(Boolean);
    return label === 'true' && !isBefore(facts.clusterVersion, [1, 32, 0]);
  });
}

/** Of a TrainJob or a runtime. A runtime's own label reaches no JobSet. */
function makesManagedJobSets(facts: ClusterFacts, { object, isUnseen }: Workload): boolean {
  const template = valueAt(object, 'spec', 'template');
  const manager = textAt(template, 'spec', 'managedBy');
  if (manager !== undefined) return manager === JOB_CONTROLLER;
  const holders = [isUnseen ? template : object, facts.namespaceObjectOf(object)];
  return holders.map((holder) => labelOf(holder, LABELS.manage)).find(Boolean) === 'true';
}

function kindsOf(operator: Component): string[] {
  return (listFlagOf(operator, 'adopt') ?? []).flatMap(
    (word) => ADOPTION_WORDS.get(word.toLowerCase()) ?? [],
  );
}

/** Those that Holdfast adopts in any namespace. */
export function adoptedKinds(facts: ClusterFacts): string[] {
  return [...facts.assumed, ...facts.installed('Holdfast').flatMap(kindsOf)];
}

export function adoptsIn(facts: ClusterFacts, kind: string, namespace: string): boolean {
  const adopts = (operator: Component): boolean =>
    kindsOf(operator).includes(kind) &&
    ['namespaces', 'adopt-namespaces'].every(
      (flag) => listFlagOf(operator, flag)?.includes(namespace) ?? true,
    );
  return facts.assumed.includes(kind) || facts.installed('Holdfast').some(adopts);
}

/** A JobSet or an MPIJob that names Holdfast, or that the label will hand over when it is created. */
function isHandedOver(facts: ClusterFacts, object: Manifest): boolean {
  const format = formatOfKind(object);
  if (!format?.managedByField || typeOf(object) === KINDS.job) return false;
  if (textAt(object, ...format.managedByField) === JOB_CONTROLLER) return true;
  const label = [object, facts.namespaceObjectOf(object)]
    .map((holder) => holder?.metadata.labels?.[LABELS.manage])
    .find(Boolean);
  return label === 'true' && !object.metadata.uid && handOver(format, object, false)?.to === 'Holdfast';
}

export function adoptionTest(facts: ClusterFacts): (workload: Workload) => boolean {
  return (workload) => {
    const { object, jobSpecs } = workload;
    if (isHandedOver(facts, object)) return true;
    if (groupOf(object) === groupOf(TRAIN_JOB)) return makesManagedJobSets(facts, workload);
    if (jobSpecs.length > 0) return makesManagedJobs(facts, workload);
    const kind = formatOfKind(object)?.type.name;
    if (!kind) return false;
    // One that has a status belongs to whichever controller wrote that.
    const mark = textAt(object, 'metadata', 'annotations', ANNOTATIONS.adopted);
    if (mark && mark === object.metadata.uid) return true;
    if (valueAt(object, 'status', 'conditions')) return false;
    return adoptsIn(facts, kind, facts.namespaceOf(object));
  };
}
