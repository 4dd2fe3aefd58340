/** A Volcano Job as a Run with a role for each task. */
import type { Manifest, Metadata, PodTemplate } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import type { Gang, Members } from '../../api/run-peers.ts';
import type { RoleInput, RunSpecInput } from '../../api/run-spec.ts';
import { type Adopting, companion, finishJob, VOLUME_CLAIM } from '../finish-job.ts';
import { FORWARDING, marksForPodGroup, marksForPods, NEEDS_SCHEDULER, schedulerMarks } from '../job-marks.ts';
import { isRecord, unlessEmpty, valueAt } from '../../util/json.ts';
import {
  addVolume,
  adoptTemplate,
  IF_VOLCANO_IS_ABSENT,
  leaveSchedulerToGang,
  VOLCANO_SCHEDULER,
} from '../pod-template.ts';
import {
  type Companion,
  type Origin,
  origin,
  parseObject,
  Diagnostics,
  type Translated,
} from '../translation.ts';
import { serviceNameOf, type Site } from './hosts.ts';
import { applyPlugins, type Plugins } from './plugins.ts';
import { type Lifecycle, lifecycleOf } from './policies.ts';
import { checkVolcanoJob, type Task, tasksOf, total, type VolcanoSpec, volcanoSpecSchema } from './schema.ts';

const EQUIVALENTS = new Map([
  ['volcano.sh/job-name', LABELS.run],
  ['volcano.sh/task-spec', LABELS.role],
  ['volcano.sh/task-index', LABELS.index],
]);

function templateOf(task: Task, job: VolcanoSpec, { metadata, diagnostics, adopting }: Site): PodTemplate {
  const path = [...task.path, 'template'];
  const marks = {
    'volcano.sh/job-name': metadata.name,
    'volcano.sh/task-spec': task.name,
    'volcano.sh/queue-name': job.queue ?? 'default',
  };
  const labels = { ...marks, 'volcano.sh/job-namespace': metadata.namespace };
  const template = adoptTemplate(
    task.template,
    { path, labels, equivalents: adopting ? new Map() : EQUIVALENTS },
    diagnostics,
  );
  const own = adopting && { ...marks, 'volcano.sh/template-uid': `${metadata.name}-${task.name}` };
  const inherited = marksForPods(metadata);
  template.metadata = {
    ...template.metadata,
    labels: { ...template.metadata?.labels, ...inherited.labels },
    annotations: unlessEmpty({
      ...template.metadata?.annotations,
      ...own,
      ...inherited.annotations,
    } as Record<string, string>),
  };
  const { spec } = template;
  spec.schedulerName ??= job.schedulerName;
  leaveSchedulerToGang(template);
  spec.priorityClassName ??= job.priorityClassName;
  if (spec.hostNetwork) spec.dnsPolicy ??= 'ClusterFirstWithHostNet';
  if ((spec.restartPolicy ?? 'Always') === 'Always') {
    const message = "Always, Volcano's default, becomes OnFailure: a container that exits 0 has finished";
    diagnostics.warn([...path, 'spec', 'restartPolicy'], message);
    spec.restartPolicy = 'OnFailure';
  }
  return template;
}

function mountVolumes(
  { name: job, namespace }: Metadata,
  spec: VolcanoSpec,
  tasks: Task[],
  diagnostics: Diagnostics,
): Companion[] {
  return (spec.volumes ?? []).flatMap(({ mountPath, volumeClaimName, volumeClaim }, i) => {
    const source = ['spec', 'volumes', i, 'volumeClaim'];
    const claimName = volumeClaimName ?? (volumeClaim && `${job}-pvc-${i}`);
    const volume = claimName ? { persistentVolumeClaim: { claimName } } : { emptyDir: {} };
    for (const { template } of tasks) {
      addVolume(template, { name: `volcano-${i}`, ...volume }, { mountPath }, template.spec.containers);
    }
    if (!volumeClaim) return [];
    if (volumeClaimName) {
      diagnostics.notHonoured(source, `the existing claim ${volumeClaimName} is used`);
      return [];
    }
    if (!job) diagnostics.refuse(source, 'needs metadata.name, from which the claim is named');
    return companion(VOLUME_CLAIM, { name: claimName, namespace }, { spec: volumeClaim }, source);
  });
}

function warnOfScheduling(spec: VolcanoSpec, { metadata, tasks, diagnostics, adopting }: Site): void {
  // An operator knows whether the scheduler is there, and says so itself.
  if (!adopting) {
    if ((spec.schedulerName ?? VOLCANO_SCHEDULER) === VOLCANO_SCHEDULER)
      diagnostics.warn(['spec', 'schedulerName'], IF_VOLCANO_IS_ABSENT);
    if ((spec.queue ?? 'default') !== 'default') diagnostics.warn(['spec', 'queue'], NEEDS_SCHEDULER);
    if (spec.networkTopology) diagnostics.warn(['spec', 'networkTopology'], NEEDS_SCHEDULER);
    for (const path of schedulerMarks(metadata)) diagnostics.warn(path, NEEDS_SCHEDULER);
  }
  if (metadata.annotations?.[FORWARDING])
    diagnostics.notHonoured(['metadata', 'annotations', FORWARDING], 'the pods run in this cluster');
  if (spec.runningEstimate) diagnostics.notHonoured(['spec', 'runningEstimate'], 'a Run has no use for it');
  for (const { path, topologyPolicy = 'none', partitionPolicy, template } of tasks) {
    if (topologyPolicy !== 'none') {
      const annotations = {
        ...template.metadata?.annotations,
        'volcano.sh/numa-topology-policy': topologyPolicy,
      };
      template.metadata = { ...template.metadata, annotations };
      diagnostics.warn([...path, 'topologyPolicy'], NEEDS_SCHEDULER);
    }
    if (partitionPolicy) diagnostics.notHonoured([...path, 'partitionPolicy'], 'a Run has no partitions');
  }
}

function gangOf(spec: VolcanoSpec, tasks: Task[]): Gang {
  const minMembers = spec.minAvailable || total(tasks, 'minAvailable') || 1;
  // Volcano holds each task to its own minimum only when the job's minimum covers them all.
  const perTask = tasks.length > 1 && minMembers >= total(tasks, 'minAvailable');
  return {
    minMembers,
    minPerRole: perTask
      ? Object.fromEntries(tasks.map(({ name, minAvailable }) => [name, minAvailable]))
      : undefined,
    queue: spec.queue,
    priorityClassName: spec.priorityClassName,
    networkTopology: spec.networkTopology,
  };
}

function membersOf(task: Task, { metadata, adopting }: Site): Members {
  const index = [{ key: 'volcano.sh/task-index', value: '$(INDEX)' }];
  // Fixed, so that a retry under another name keeps the hosts that the plugins have written down.
  const hostnamePrefix = metadata.name && `${metadata.name}-${task.name}`;
  const own = adopting && { podPrefix: hostnamePrefix, bareFirstAttempt: true, annotations: index };
  return { hostnamePrefix, labels: index, ...own };
}

interface Success {
  completion: RunSpecInput['completion'];
  ofRole(task: Task): Pick<RoleInput, 'purpose' | 'minSucceeded'>;
}

function successOf(spec: VolcanoSpec, tasks: Task[], { deciders, restartScope }: Lifecycle): Success {
  const replicas = total(tasks, 'replicas');
  const { minSuccess } = spec;
  if (deciders.length === 1 && tasks.length > 1 && (minSuccess ?? replicas) === replicas) {
    return {
      completion: undefined,
      ofRole: (task) => ({ purpose: deciders.includes(task) ? 'Decide' : 'Serve' }),
    };
  }
  const taskMinimums = total(tasks, 'minAvailable');
  const needed = minSuccess ?? (spec.minAvailable || taskMinimums);
  // Volcano holds each task to its own minimum only when the job's minimum covers them all.
  const perTask = minSuccess === undefined && needed >= taskMinimums && needed < replicas;
  const succeedWhen = [
    ...(minSuccess !== undefined && minSuccess < replicas ? [{ count: minSuccess }] : []),
    ...(tasks.length > 1 ? deciders.map(({ name }) => ({ role: name })) : []),
  ];
  return {
    completion: unlessEmpty({
      minSucceeded: needed < replicas ? needed : undefined,
      succeedWhen: unlessEmpty(succeedWhen),
      continueOnIndexFailure: restartScope === 'Group' ? undefined : true,
    }),
    ofRole: (task) => ({ minSucceeded: perTask ? task.minAvailable : undefined }),
  };
}

function prerequisitesOf({ dependsOn }: Task, tasks: Task[]): RoleInput['after'] {
  return unlessEmpty(
    tasks
      .filter(({ name }) => dependsOn?.name?.includes(name))
      .map(({ name, minAvailable, replicas }) => ({
        role: name,
        count: minAvailable < replicas ? minAvailable : undefined,
      })),
  );
}

function originsOf(spec: VolcanoSpec): Origin[] {
  const perTask = spec.tasks.flatMap(({ template }, i) => [
    origin(['roles', i, 'after'], ['tasks', i, 'dependsOn']),
    ...['priorityClassName', 'schedulerName']
      .filter((field) => !valueAt(template.spec, field))
      .map((field) => origin(['roles', i, 'template', 'spec', field], [field])),
  ]);
  return [origin(['roles'], ['tasks']), ...perTask];
}

/** `env:` with no value asks for the plugin as plainly as `env: []` does. */
function pluginsOf(manifest: Manifest, spec: VolcanoSpec): Plugins {
  const written = valueAt(manifest, 'spec', 'plugins');
  const names = isRecord(written) ? Object.keys(written) : [];
  return { ...Object.fromEntries(names.map((name) => [name, []])), ...spec.plugins };
}

export function translateVolcanoJob(manifest: Manifest, adopting?: Adopting): Translated {
  const diagnostics = new Diagnostics();
  const parsed = parseObject<VolcanoSpec>(manifest, volcanoSpecSchema, adopting && diagnostics);
  if (!parsed.ok) return parsed;
  const { metadata, spec } = parsed;
  const origins = originsOf(spec);
  const tasks = tasksOf(spec);
  const site = { metadata, tasks, diagnostics, adopting };
  checkVolcanoJob(spec, tasks, diagnostics);
  warnOfScheduling(spec, site);

  for (const task of tasks) task.template = templateOf(task, spec, site);
  const claims = mountVolumes(metadata, spec, tasks, diagnostics);
  const wiring = applyPlugins(pluginsOf(manifest, spec), site);
  const lifecycle = lifecycleOf(spec, site, wiring.coupled);
  const success = successOf(spec, tasks, lifecycle);
  const run: RunSpecInput = {
    roles: tasks.map((task) => ({
      name: task.name,
      replicas: task.replicas,
      elastic: adopting && true,
      ...success.ofRole(task),
      after: prerequisitesOf(task, tasks),
      afterAny: task.dependsOn?.iteration === 'any' || undefined,
      members: membersOf(task, site),
      template: task.template,
    })),
    restartScope: lifecycle.restartScope,
    framework: wiring.framework,
    gang: { ...gangOf(spec, tasks), ...marksForPodGroup(metadata) },
    retries: lifecycle.retries,
    completion: success.completion,
    service: wiring.needsService ? 'Headless' : 'None',
    serviceName: wiring.needsService ? serviceNameOf(site) : undefined,
    ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished,
  };
  const companions = [...claims, ...wiring.companions];
  return finishJob(manifest, { metadata, spec: run, origins, companions }, diagnostics, adopting);
}
