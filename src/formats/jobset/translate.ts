/** A JobSet as a Run. Each of its replicated jobs is a role, and each Job a slice of that role. */
import type { Manifest } from '../../api/kubernetes.ts';
import { JOB_CONTROLLER } from '../../api/names.ts';
import type { Problem } from '../../api/problems.ts';
import { UNLIMITED } from '../../api/limits.ts';
import type { EarlySuccess, RoleInput, RunSpecInput } from '../../api/run-spec.ts';
import { parseRanges } from '../../util/index-set.ts';
import { unlessEmpty } from '../../util/json.ts';
import { type Adopting, companion, deadlinesOf, finishJob, VOLUME_CLAIM } from '../finish-job.ts';
import { GANG_SIZE } from '../settings.ts';
import {
  type Companion,
  Diagnostics,
  type Origin,
  origin,
  parseObject,
  type Refusal,
  type Translated,
} from '../translation.ts';
import { decidesAlone, differencesOf, sharedDeadline } from './differences.ts';
import { restartsTogether, retriesOf } from './failures.ts';
import { claimName, type JobSet, key, podsOf } from './pods.ts';
import { checkJobSet, entriesOf, type Entry, isTarget, type JobSetSpec, jobSetSpecSchema } from './schema.ts';

const JOB_SET_CONTROLLER = 'jobset.sigs.k8s.io/jobset-controller';

function afterOf({ spec, entries }: JobSet, entry: Entry): RoleInput['after'] {
  const inOrder = spec.startupPolicy?.startupPolicyOrder === 'InOrder';
  const earlier = entries.slice(0, entries.indexOf(entry));
  const awaited = inOrder ? earlier.map(({ name }) => ({ name, status: 'Ready' })) : (entry.dependsOn ?? []);
  return unlessEmpty(
    awaited.map(({ name, status }) => {
      if (status === 'Complete') return { role: name, state: 'Succeeded' as const };
      const other = earlier.find((one) => one.name === name);
      const count = other && other.atOnce < other.size ? other.replicas * other.atOnce : undefined;
      return { role: name, state: 'Ready' as const, count };
    }),
  );
}

function roleOf(set: JobSet, entry: Entry, isGroup: boolean, diagnostics: Diagnostics): RoleInput {
  const { name, replicas, size, atOnce, job } = entry;
  const { template, members } = podsOf(set, entry, isGroup, diagnostics);
  if (job.activeDeadlineSeconds !== undefined && sharedDeadline(set) === undefined) {
    const own = template.spec.activeDeadlineSeconds ?? UNLIMITED;
    template.spec.activeDeadlineSeconds = Math.max(1, Math.min(own, job.activeDeadlineSeconds));
  }
  const targets = set.spec.successPolicy?.targetReplicatedJobs;
  const decides = isTarget(entry, targets) && !set.entries.every((one) => isTarget(one, targets));
  return {
    name,
    replicas: replicas * size,
    parallelism: atOnce < size ? replicas * atOnce : undefined,
    purpose: decides ? 'Decide' : undefined,
    after: afterOf(set, entry),
    members,
    template,
  };
}

/** The ways in which one Job of the entry succeeds, where the JobSet need not wait for more. */
function earlySuccessesOf(set: JobSet, entry: Entry): EarlySuccess[] {
  const { name: role, replicas, size, job } = entry;
  const isAny = set.spec.successPolicy?.operator === 'Any';
  if (!decidesAlone(set, entry) || replicas * size === 0 || !(isAny || job.successPolicy)) return [];
  if (size === 1) return [{ role, count: 1 }];
  const rules = job.successPolicy?.rules ?? [{}];
  return Array.from({ length: Math.min(replicas, 100) }, (_, slice) =>
    rules.map(({ succeededIndexes = `0-${size - 1}`, succeededCount: count }) => {
      const shifted = parseRanges(succeededIndexes)?.map((range) =>
        range.map((i) => i + slice * size).join('-'),
      );
      return { role, indexes: shifted?.join(',') ?? succeededIndexes, count };
    }),
  ).flat();
}

function completionOf(set: JobSet, isGroup: boolean): RunSpecInput['completion'] {
  const perIndex = isGroup ? [] : set.entries.filter(({ job }) => job.backoffLimitPerIndex !== undefined);
  const most = perIndex.reduce(
    (sum, { job, replicas }) => sum + replicas * (job.maxFailedIndexes ?? UNLIMITED),
    0,
  );
  return unlessEmpty({
    succeedWhen: unlessEmpty(set.entries.flatMap((entry) => earlySuccessesOf(set, entry))),
    continueOnIndexFailure: perIndex.length > 0 || undefined,
    maxFailedIndexes: perIndex.length > 0 && most < UNLIMITED ? most : undefined,
  });
}

function claimsOf({ metadata: { name, namespace }, spec }: JobSet, diagnostics: Diagnostics): Companion[] {
  return (spec.volumeClaimPolicies ?? []).flatMap(({ templates = [], retentionPolicy }, i) =>
    templates.map(({ metadata: own, spec: wanted }, j) => {
      const source = ['spec', 'volumeClaimPolicies', i, 'templates', j];
      if (!name) diagnostics.refuse(source, 'needs metadata.name, since the claim is named after the JobSet');
      const metadata = {
        name: claimName(own.name, name ?? ''),
        namespace,
        labels: { ...own.labels, [key('jobset-name')]: name ?? '' },
        annotations: own.annotations,
      };
      const retained = retentionPolicy?.whenDeleted === 'Retain' || undefined;
      return { ...companion(VOLUME_CLAIM, metadata, { spec: wanted }, source), retained };
    }),
  );
}

function originsOf({ entries }: JobSet): Origin[] {
  return [
    origin(['roles'], ['replicatedJobs']),
    origin(['retries', 'rules'], ['failurePolicy']),
    origin(['completion', 'succeedWhen'], ['successPolicy']),
    ...entries.flatMap((_, i) => [
      origin(['roles', i, 'template'], ['replicatedJobs', i, 'template', 'spec', 'template']),
      origin(['roles', i, 'parallelism'], ['replicatedJobs', i, 'template', 'spec', 'parallelism']),
    ]),
  ];
}

export function readJobSet(manifest: Manifest, stored?: Diagnostics): ({ ok: true } & JobSet) | Refusal {
  const parsed = parseObject<JobSetSpec>(manifest, jobSetSpecSchema, stored);
  return parsed.ok ? { ...parsed, entries: entriesOf(parsed.spec) } : parsed;
}

/** Also the fields of a newer JobSet, which Holdfast would pass over. */
export function unfaithful(manifest: Manifest): Problem[] {
  const unknown = new Diagnostics();
  const set = readJobSet(manifest, unknown);
  return set.ok ? [...unknown.warnings, ...differencesOf(set, restartsTogether(set))] : [];
}

export function translateJobSet(manifest: Manifest, adopting?: Adopting): Translated {
  const diagnostics = new Diagnostics();
  const parsed = readJobSet(manifest, adopting && diagnostics);
  if (!parsed.ok) return parsed;
  const set: JobSet = { ...parsed, adopting };
  const { metadata, spec, entries } = set;
  checkJobSet(metadata.name ?? '', spec, entries, diagnostics);
  const isGroup = restartsTogether(set);
  for (const { path, message } of differencesOf(set, isGroup)) diagnostics.warn(path, message);
  if (spec.managedBy !== undefined && ![JOB_SET_CONTROLLER, JOB_CONTROLLER].includes(spec.managedBy))
    diagnostics.notHonoured(['spec', 'managedBy'], 'Holdfast runs the Run');

  const hasDns = spec.network?.enableDNSHostnames !== false;
  const run: RunSpecInput = {
    roles: entries.map((entry) => roleOf(set, entry, isGroup, diagnostics)),
    restartScope: isGroup ? 'Group' : undefined,
    // JobSet leaves gangs to whoever made it, as Kubeflow Trainer does with a PodGroup of its own.
    gang: adopting && isGroup && !metadata.annotations?.[GANG_SIZE] ? { podGroup: false } : undefined,
    retries: retriesOf(set, isGroup),
    completion: completionOf(set, isGroup),
    // A JobSet waits for its images, its Secrets and its last node however long that takes.
    deadlines: deadlinesOf(sharedDeadline(set), adopting && UNLIMITED),
    suspend: spec.suspend || undefined,
    service: hasDns ? undefined : 'None',
    serviceName: hasDns ? spec.network?.subdomain || metadata.name : undefined,
    ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished,
  };
  const draft = { metadata, spec: run, origins: originsOf(set), companions: claimsOf(set, diagnostics) };
  return finishJob(manifest, draft, diagnostics, adopting);
}
