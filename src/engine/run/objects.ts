/** A Run's pods. Every one is built by `buildPod`, so that is where a retry's pod comes to differ from the first. */
import { INPUT_VARIABLE, shortInput } from '../../api/inputs.ts';
import type { Container, Manifest, Metadata, OwnerReference, PodSpec } from '../../api/kubernetes.ts';
import {
  ANNOTATIONS,
  API_VERSION,
  LABELS,
  memberHostname,
  podName,
  serviceName,
  TRACKING_FINALIZER,
} from '../../api/names.ts';
import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { omit } from '../../util/json.ts';
import { annotationsFor, withMarks } from '../protection/marks.ts';
import { frameworkVariables } from './framework.ts';
import { inputOf, withInputReferences } from './inputs.ts';
import { givenAnnotation } from './memory-sizes.ts';
import { withLogFallback } from './log-fallback.ts';
import { packed } from './packs/pod.ts';
import { asLiteral } from './placeholder.ts';
import { memberKey, place } from './placement.ts';
import { withMemory } from './pod-memory.ts';
import { SCOPES } from './scopes/index.ts';
import { stamped } from './stamps.ts';
import { editList } from './template-lists.ts';
import type { PodPatch, Start } from './world.ts';

type Variable = { name: string; value: string };

/** What a template cannot set, or carries only because it was copied from a live object. */
const NOT_INHERITED = [
  'name',
  'generateName',
  'uid',
  'resourceVersion',
  'creationTimestamp',
  'managedFields',
];

function ownerReference({ metadata: { name, uid } }: Run): OwnerReference {
  return { apiVersion: API_VERSION, kind: 'Run', name, uid, controller: true, blockOwnerDeletion: true };
}

/** Kueue and many other tools walk up from a pod, and stop at a kind that they do not know. */
export function podController(run: Run): OwnerReference {
  return jobOf(run) ?? ownerReference(run);
}

function ownerLabels({ metadata }: Run): Record<string, string> {
  return { [LABELS.run]: metadata.name, [LABELS.runUid]: metadata.uid };
}

/** The metadata of an object that is garbage-collected with its Run. */
export function ownedBy(run: Run, name: string): Metadata & { name: string } {
  return {
    name,
    namespace: run.metadata.namespace,
    labels: ownerLabels(run),
    ownerReferences: [ownerReference(run)],
  };
}

export function buildPod(run: Run, start: Start, others: PodPatch[] = []): Manifest & { spec: PodSpec } {
  const patches = [start.admission ?? {}, ...others];
  const template = { ...start.role.template, spec: withMemory(start.role.template.spec, start.memory) };
  const common = variablesOf(run, start);
  const wired = [...common, ...asVariables(frameworkVariables(run, start.role, start.index))];
  const variablesFor = ({ name }: Container): Variable[] =>
    (run.spec.framework?.container ?? name) === name ? wired : common;
  // First, so that the template's own variables can refer to them.
  const withVariables = (containers: Container[], last: Variable[] = []): Container[] =>
    containers
      .map((container) => (start.role.inputs ? withInputReferences(container) : container))
      .map((container) => ({
        ...(start.logFallback === false ? container : withLogFallback(container)),
        env: editList(container.env, (own) => [
          ...variablesFor(container).filter(({ name }) => !own.some((v) => v.name === name)),
          ...own.filter(({ name }) => !last.some((v) => v.name === name)),
          ...last,
        ]),
      }));
  const ofMember = asVariables(stamped('env', run, start));
  const spec: PodSpec = {
    hostname: memberHostname(run.metadata.name, start.role, start.index),
    ...(run.spec.service === 'Headless' && { subdomain: serviceName(run) }),
    ...template.spec,
    ...(start.role.members?.shortNames && { dnsConfig: searchingPeers(run, template.spec) }),
    ...Object.assign({}, ...patches.map((patch) => patch.spec)),
    // A member that restarted in place would come back to peers that have moved on.
    restartPolicy: SCOPES[run.spec.restartScope].isGroup ? 'Never' : (template.spec.restartPolicy ?? 'Never'),
    containers: withVariables(template.spec.containers, ofMember),
    ...(template.spec.initContainers && {
      initContainers: editList(template.spec.initContainers, withVariables),
    }),
  };
  const metadata = podMetadata(run, start, patches);
  return place(packed({ ...template, apiVersion: 'v1', kind: 'Pod', metadata, spec }, run, start), {
    steering: start.steering,
    isProtected: run.spec.protection !== 'None',
    member: memberKey(run.metadata.uid, start.role.name, start.index),
    failedOn: start.avoidNode,
    offSpot: start.offSpot,
    autopilot: start.autopilot,
    barred: start.barred,
    sentTo: start.sentTo,
  });
}

function searchingPeers(run: Run, { dnsConfig }: PodSpec): PodSpec['dnsConfig'] {
  const domain = `${serviceName(run)}.${run.metadata.namespace}.svc.cluster.local`;
  return { ...dnsConfig, searches: editList(dnsConfig?.searches, (own) => [...new Set([...own, domain])]) };
}

function podMetadata(
  run: Run,
  { role, index, attempt, failures, inputs, autopilot, settings, memory, offSpot }: Start,
  patches: PodPatch[],
): Metadata {
  const patched = (field: 'labels' | 'annotations'): Record<string, string> =>
    Object.assign({}, ...patches.map((patch) => patch[field]));
  const own = role.template.metadata ?? {};
  const input = inputOf(inputs, role, index);
  const { [LABELS.settled]: _copied, ...labels } = {
    ...own.labels,
    ...stamped('labels', run, { role, index, failures }),
    ...patched('labels'),
  };
  const annotations = {
    ...omit(own.annotations, [
      ANNOTATIONS.healing,
      ANNOTATIONS.raisedMemory,
      ANNOTATIONS.offSpot,
      ANNOTATIONS.input,
      ANNOTATIONS.inputs,
      ANNOTATIONS.indexes,
      ANNOTATIONS.excludedNodes,
    ]),
    ...stamped('annotations', run, { role, index, failures }),
    ...patched('annotations'),
    ...(settings && { [ANNOTATIONS.healing]: settings.join(',') }),
    ...(memory && { [ANNOTATIONS.raisedMemory]: givenAnnotation(memory) }),
    ...(input && { [ANNOTATIONS.input]: shortInput(input) }),
    ...(offSpot && { [ANNOTATIONS.offSpot]: 'true' }),
  };
  return {
    ...Object.fromEntries(Object.entries(own).filter(([field]) => !NOT_INHERITED.includes(field))),
    name: podName(run.metadata.name, role, index, attempt),
    namespace: run.metadata.namespace,
    labels: {
      ...labels,
      ...ownerLabels(run),
      [LABELS.role]: role.name,
      [LABELS.index]: String(index),
      [LABELS.attempt]: String(attempt),
      ...(run.spec.service !== 'None' && { [LABELS.member]: run.metadata.uid }),
    },
    annotations: withMarks(annotations, annotationsFor(run.spec.protection !== 'None', true, autopilot)),
    finalizers: editList(own.finalizers, (others) => [...new Set([...others, TRACKING_FINALIZER])]),
    ownerReferences: [podController(run)],
  };
}

function variablesOf(run: Run, { role, index, attempt, previousCause, settings, inputs }: Start): Variable[] {
  const input = inputOf(inputs, role, index);
  return asVariables({
    HOLDFAST_RUN: run.metadata.name,
    HOLDFAST_ROLE: role.name,
    HOLDFAST_REPLICAS: role.replicas,
    HOLDFAST_INDEX: index,
    HOLDFAST_ATTEMPT: attempt,
    [INPUT_VARIABLE]: input && asLiteral(input),
    ...(attempt > 0 && previousCause && { HOLDFAST_PREVIOUS_CAUSE: previousCause }),
    // Python keeps what it prints to a pipe until it has 8 KiB, and a healthy pod would look stalled.
    ...(settings?.some((name) => name === 'stall-seconds' || name === 'checkpoint-pattern') && {
      PYTHONUNBUFFERED: 1,
    }),
  });
}

function asVariables(values: Record<string, string | number | undefined>): Variable[] {
  return Object.entries(values).flatMap(([name, value]) =>
    value === undefined ? [] : { name, value: String(value) },
  );
}
