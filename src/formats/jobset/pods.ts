/** The names, labels and volumes that JobSet's controller and the Job controller give a JobSet's pods. */
import type { Metadata, PodTemplate } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import type { Members } from '../../api/run-peers.ts';
import { addVariables, adoptTemplate, allContainers, indexVariable } from '../pod-template.ts';
import type { Adopting } from '../finish-job.ts';
import { INDEX_LABEL, NAME_LABELS, UID_LABELS } from '../job/labels.ts';
import type { Diagnostics } from '../translation.ts';
import type { Entry, JobSetSpec } from './schema.ts';

export const EXCLUSIVE = 'alpha.jobset.sigs.k8s.io/exclusive-topology';

export const key = (name: string): string => `jobset.sigs.k8s.io/${name}`;

export interface JobSet {
  metadata: Metadata;
  spec: JobSetSpec;
  entries: Entry[];
  adopting?: Adopting;
}

export const claimName = (template: string, set: string): string => `${template}-${set}`;

const jobsIn = (entries: Entry[]): number => entries.reduce((sum, { replicas }) => sum + replicas, 0);

/** As labels and as annotations. With generateName, the Run's name is the JobSet's. */
function marksOf({ metadata, spec, entries, adopting }: JobSet, entry: Entry): Record<string, string> {
  const { name = '$(RUN)', uid } = metadata;
  const earlier = entries.slice(0, entries.indexOf(entry));
  const inGroup = ({ groupName }: Entry): boolean => groupName === entry.groupName;
  const { replicatedJob, jobIndex = 0, podIndex = 0 } = spec.coordinator ?? {};
  const marks = {
    'jobset-name': name,
    'jobset-uid': adopting && uid,
    'replicatedjob-name': entry.name,
    'replicatedjob-replicas': entry.replicas,
    'global-replicas': jobsIn(entries),
    'group-name': entry.groupName,
    'group-replicas': jobsIn(entries.filter(inGroup)),
    'job-index': '$(SLICE)',
    'job-global-index': `$(SLICE+${jobsIn(earlier)})`,
    'job-group-index': `$(SLICE+${jobsIn(earlier.filter(inGroup))})`,
    'job-key': '$(SLICE_KEY)',
    coordinator:
      replicatedJob && `${name}-${replicatedJob}-${jobIndex}-${podIndex}.${spec.network?.subdomain || name}`,
  };
  return Object.fromEntries(
    Object.entries(marks).flatMap(([mark, value]) =>
      value === undefined ? [] : [[key(mark), String(value)]],
    ),
  );
}

export const exclusiveTopology = ({ metadata }: Pick<JobSet, 'metadata'>, entry: Entry): string | undefined =>
  [entry.metadata, metadata, entry.job.template.metadata]
    .map((of) => of?.annotations?.[EXCLUSIVE])
    .find(Boolean);

/** The pods of a Job share a domain, and keep out of those of other Jobs. */
function placeExclusively({ spec }: PodTemplate, topologyKey: string): void {
  const labelSelector = { matchExpressions: [{ key: key('jobset-name'), operator: 'Exists' }] };
  const terms = {
    podAffinity: { matchLabelKeys: [key('job-key')] },
    podAntiAffinity: { mismatchLabelKeys: [key('job-key')], namespaceSelector: {} },
  };
  const affinity = (spec.affinity ??= {});
  for (const kind of ['podAffinity', 'podAntiAffinity'] as const) {
    const own = affinity[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
    const term = { labelSelector, topologyKey, ...terms[kind] };
    affinity[kind] = {
      ...affinity[kind],
      requiredDuringSchedulingIgnoredDuringExecution: [own, term].flat(),
    };
  }
}

function addClaims({ metadata, spec }: JobSet, template: PodTemplate): void {
  const mounted = allContainers(template).flatMap(({ volumeMounts = [] }) => volumeMounts);
  for (const { metadata: claim } of spec.volumeClaimPolicies?.flatMap((one) => one.templates ?? []) ?? []) {
    if (!mounted.some(({ name }) => name === claim.name)) continue;
    const persistentVolumeClaim = { claimName: claimName(claim.name, metadata.name ?? '') };
    (template.spec.volumes ??= []).push({ name: claim.name, persistentVolumeClaim });
  }
}

export function podsOf(
  set: JobSet,
  entry: Entry,
  isGroup: boolean,
  diagnostics: Diagnostics,
): { template: PodTemplate; members: Members } {
  const { metadata, spec, adopting } = set;
  const indexed = entry.job.completionMode === 'Indexed';
  const marks = Object.entries({
    ...marksOf(set, entry),
    [key('restart-attempt')]: isGroup ? '$(RETRIES)' : '0',
    ...(indexed && { [INDEX_LABEL]: '$(INDEX_IN_SLICE)' }),
  });
  const varies = ([, value]: [string, string]): boolean => value.includes('$(');
  const fixed = Object.fromEntries(marks.filter((mark) => !varies(mark)));
  const stamps = marks.filter(varies).map(([name, value]) => ({ key: name, value }));

  // No Job exists, and a copy has no JobSet either. A pod that reads their UIDs gets its Run's.
  const absent = adopting ? UID_LABELS : [...UID_LABELS, key('jobset-uid')];
  const equivalents = new Map(absent.map((label) => [label, LABELS.runUid]));
  const path = [...entry.jobPath, 'template'];
  const template = adoptTemplate(entry.job.template, { path, labels: fixed, equivalents }, diagnostics);
  // JobSet's webhook would refuse pods that have this one, since no Job owns them.
  const { [EXCLUSIVE]: _exclusive, ...annotations } = template.metadata?.annotations ?? {};
  template.metadata = { ...template.metadata, annotations: { ...annotations, ...fixed } };
  // Empty leaves it to the kubelet, which uses the pod's name.
  template.spec.hostname = indexed ? undefined : (template.spec.hostname ?? '');
  // A template with a subdomain joins any Service of that name. A copy's pods must not join the original's.
  if (spec.network?.enableDNSHostnames !== false)
    template.spec.subdomain = adopting && (spec.network?.subdomain || metadata.name);
  if (indexed) addVariables(template, [indexVariable('JOB_COMPLETION_INDEX', INDEX_LABEL)]);
  addClaims(set, template);
  const topology = exclusiveTopology(set, entry);
  if (topology) placeExclusively(template, topology);

  const job = `${metadata.name ?? '$(RUN)'}-${entry.name}-$(SLICE)`;
  const members: Members = {
    sliceSize: Math.max(1, entry.size),
    hostnamePrefix: metadata.name && `${metadata.name}-${entry.name}`,
    labels: [...stamps, ...NAME_LABELS.map((name) => ({ key: name, value: job }))],
    annotations: stamps,
  };
  return { template, members };
}
