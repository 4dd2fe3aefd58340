/** What the translations of Kubeflow's kinds share: their pods, restarts and `runPolicy`. */
import type { JobKind } from '../../api/job-kinds.ts';
import type { Container, Manifest, Metadata } from '../../api/kubernetes.ts';
import { dnsLabel, JOB_CONTROLLER, LABELS } from '../../api/names.ts';
import type { Framework, Gang } from '../../api/run-peers.ts';
import { UNLIMITED } from '../../api/limits.ts';
import type { RetryRule } from '../../api/run-retries.ts';
import type { RoleInput, RunSpecInput } from '../../api/run-spec.ts';
import { type Adopting, deadlinesOf, finishJob } from '../finish-job.ts';
import { marksForPodGroup, NEEDS_SCHEDULER, schedulerMarks } from '../job-marks.ts';
import { unlessEmpty } from '../../util/json.ts';
import { withName } from '../metadata.ts';
import { adoptTemplate, leaveSchedulerToGang } from '../pod-template.ts';
import { FAILURE_CAUSES } from '../retry-causes.ts';
import { type Companion, Diagnostics, origin, parseObject, type Translated } from '../translation.ts';
import {
  isLeader,
  type KubeflowKind,
  OLD_POLICY_FIELDS,
  type Replicas,
  replicasOf,
  type RunPolicy,
  specSchemaOf,
} from './schema.ts';

export const label = (name: string): string => `training.kubeflow.org/${name}`;
export const operatorName = ({ operator, type }: KubeflowKind): string =>
  operator ?? `${type.kind.toLowerCase()}-controller`;
/** The value of `managedBy` that stands for the kind's own controller. */
export const ownManager = ({ operator = 'training-operator' }: KubeflowKind): string =>
  `kubeflow.org/${operator}`;

/** Under `ExitCode` these are final, and a signal's 128 and above are retried. */
const PERMANENT_CODES = Array.from({ length: 127 }, (_, i) => i + 1);

export interface Training<Fields = unknown> {
  kind: KubeflowKind;
  manifest: Manifest;
  metadata: Metadata;
  spec: Fields & RunPolicy & { runPolicy?: RunPolicy };
  roles: Replicas[];
  diagnostics: Diagnostics;
  adopting?: Adopting;
}

export interface Plan extends Pick<
  RunSpecInput,
  'restartScope' | 'framework' | 'completion' | 'serviceName'
> {
  ofRole?(role: Replicas): Pick<RoleInput, 'purpose' | 'elastic' | 'minSucceeded' | 'members' | 'after'>;
  /** Its failures are retried whatever the roles' restart policies, this many times unless `runPolicy` says. */
  defaultBackoffLimit?: number;
  /** The failure of this role's pods does not fail the job. */
  tolerated?: string;
  /** How many pods can get on with the work, if not only all. */
  minMembers?: number;
  companions?: Companion[];
}

/** What differs between the kinds. */
export interface TrainingKind<Fields> extends KubeflowKind {
  companions?: JobKind[];
  /** Refuses what the schema cannot. `plan` gets only a job that has passed. */
  check?(training: Training<Fields>): void;
  plan(training: Training<Fields>): Plan;
}

/** The port that the role's main container declares, which is added if it does not. */
function ensurePort({ container, port }: KubeflowKind, { template }: Replicas): number | undefined {
  if (!port) return undefined;
  const main = template.spec.containers.find(({ name }) => name === container);
  const declared = main?.ports?.find(({ name }) => name === port.name);
  if (main && !declared && !main.ports?.some(({ containerPort }) => containerPort === port.containerPort))
    main.ports = [...(main.ports ?? []), port];
  return (declared ?? port).containerPort;
}

export function portsOf({ kind, roles }: Training): NonNullable<Framework['roles']> {
  return roles.map((role) => ({ name: role.name, port: ensurePort(kind, role) }));
}

export const sizeOf = (roles: Replicas[]): number => roles.reduce((sum, { replicas }) => sum + replicas, 0);

export const containersOf = (roles: Replicas[]): Container[] =>
  roles.flatMap(({ template }) => template.spec.containers);

const prefixOf = ({ name, generateName = '' }: Metadata, role: Replicas): string =>
  `${name ?? generateName.replace(/-+$/, '')}-${role.name}`;

/** A member's address, for the value of a variable. A Run's one Service has the Run's name. */
export const hostOf = ({ metadata, adopting }: Training, role: Replicas, index: number): string =>
  dnsLabel(prefixOf(metadata, role), `-${index}`) + (adopting ? '' : '.$(HOLDFAST_RUN)');

function roleOf(
  { kind, metadata, roles, diagnostics, adopting }: Training,
  role: Replicas,
  plan: Plan,
): RoleInput {
  const { name, replicas, restartPolicy } = role;
  const path = [...role.path, 'template'];
  const labels = {
    [label('job-name')]: metadata.name,
    [label('replica-type')]: name,
    // The Services of an original job of the same name would select pods that had this too.
    [label('operator-name')]: adopting && operatorName(kind),
  };
  const equivalents = new Map(metadata.name ? [] : [[label('job-name'), LABELS.run]]);
  const template = adoptTemplate(role.template, { path, labels, equivalents }, diagnostics);
  leaveSchedulerToGang(template);
  template.spec.restartPolicy =
    restartPolicy === 'OnFailure' || restartPolicy === 'Always' ? 'OnFailure' : 'Never';
  if (restartPolicy === 'Always')
    diagnostics.warn(
      [...role.path, 'restartPolicy'],
      'Always becomes OnFailure: a container that exits 0 has finished',
    );

  const leads = isLeader(role) || (name === 'worker' && !roles.some(isLeader));
  const stamps = [
    { key: label('replica-index'), value: '$(INDEX)' },
    ...(leads ? [{ key: label('job-role'), value: 'master', index: 0 }] : []),
  ];
  const prefix = prefixOf(metadata, role);
  const names = adopting && { podPrefix: prefix, bareFirstAttempt: true };
  const hostnamePrefix = adopting || kind.namesHosts ? prefix : undefined;
  const own = plan.ofRole?.(role);
  return {
    ...own,
    name,
    replicas,
    members: { hostnamePrefix, ...names, labels: stamps, ...own?.members },
    template,
  };
}

function retriesOf(
  { kind, roles }: Training,
  { backoffLimit }: RunPolicy,
  plan: Plan,
): RunSpecInput['retries'] {
  if (plan.defaultBackoffLimit !== undefined) return { failures: backoffLimit ?? plan.defaultBackoffLimit };
  const rules = roles.flatMap(({ name, restartPolicy }): RetryRule[] => {
    const action = name === plan.tolerated ? 'FailIndex' : 'FailRun';
    if (restartPolicy === 'Never') return [{ action, causes: FAILURE_CAUSES, roles: [name] }];
    const exitCodes = { container: kind.container, in: PERMANENT_CODES };
    return restartPolicy === 'ExitCode' ? [{ action, exitCodes, roles: [name] }] : [];
  });
  const retried = roles.filter(({ restartPolicy }) => restartPolicy !== 'Never');
  // Restarts in place end the job when they reach the limit, and new pods when they exceed it.
  const inPlace =
    plan.restartScope !== 'Group' && retried.every(({ restartPolicy }) => restartPolicy !== 'ExitCode');
  const limited = backoffLimit !== undefined && retried.length > 0;
  return {
    failures: UNLIMITED,
    totalFailures: limited ? Math.max(0, backoffLimit - Number(inPlace)) : undefined,
    rules: unlessEmpty(rules),
  };
}

function gangOf(
  { metadata, roles, diagnostics, adopting }: Training,
  { schedulingPolicy: asked }: RunPolicy,
  plan: Plan,
): Gang | undefined {
  const { annotations } = marksForPodGroup(metadata);
  const marks = schedulerMarks({ annotations });
  if (!asked && sizeOf(roles) === 1) {
    for (const path of marks)
      diagnostics.notHonoured(path, 'a job of one pod has a PodGroup only if it has a schedulingPolicy');
    return undefined;
  }
  for (const path of adopting ? [] : marks) diagnostics.warn(path, NEEDS_SCHEDULER);
  const resources = Object.entries(asked?.minResources ?? {}).map(
    ([name, amount]) => [name, String(amount)] as const,
  );
  return {
    minMembers: asked?.minAvailable || plan.minMembers,
    minResources: unlessEmpty(Object.fromEntries(resources)),
    queue: asked?.queue || undefined,
    priorityClassName: asked?.priorityClass || undefined,
    scheduleTimeoutSeconds: asked?.scheduleTimeoutSeconds,
    annotations,
  };
}

function policyOf({ kind, spec, diagnostics, adopting }: Training): RunPolicy {
  const old = OLD_POLICY_FIELDS.filter((field) => spec[field] !== undefined);
  for (const field of old)
    diagnostics.warn(['spec', field], `is read as runPolicy.${field}, where Kubeflow now expects it`);
  const policy: RunPolicy = {
    ...Object.fromEntries(old.map((field) => [field, spec[field]])),
    ...spec.runPolicy,
  };
  const at = (field: string): string[] => ['spec', 'runPolicy', field];
  if (spec.runPolicy?.cleanPodPolicy === 'None')
    diagnostics.warn(
      at('cleanPodPolicy'),
      'finished pods are kept, but those that still run at the end are stopped',
    );
  if (policy.managedBy !== undefined && ![ownManager(kind), JOB_CONTROLLER].includes(policy.managedBy))
    diagnostics.notHonoured(at('managedBy'), 'Holdfast runs the Run');
  if (policy.schedulingPolicy && !adopting)
    diagnostics.warn(
      at('schedulingPolicy'),
      'without a gang scheduler in the cluster, only its minAvailable is honoured',
    );
  return policy;
}

function finishTraining(training: Training, plan: Plan): Translated {
  const { kind, manifest, metadata, roles, diagnostics, adopting } = training;
  const policy = policyOf(training);
  const spec: RunSpecInput = {
    roles: roles.map((role) => roleOf(training, role, plan)),
    restartScope: plan.restartScope,
    framework: plan.framework,
    gang: gangOf(training, policy, plan),
    retries: retriesOf(training, policy, plan),
    completion: plan.completion && unlessEmpty(plan.completion),
    deadlines: deadlinesOf(policy.activeDeadlineSeconds),
    suspend: policy.suspend || undefined,
    service: adopting && !plan.serviceName ? 'PerMember' : undefined,
    serviceName: plan.serviceName,
    cleanup: policy.cleanPodPolicy === 'All' ? 'DeleteAllPods' : undefined,
    ttlSecondsAfterFinished: policy.ttlSecondsAfterFinished,
  };
  const origins = [
    origin(['roles'], [kind.type.rolesField ?? '']),
    ...roles.map(({ path }, i) => origin(['roles', i], path.slice(1))),
  ];
  return finishJob(manifest, { metadata, spec, origins, companions: plan.companions }, diagnostics, adopting);
}

export function translateTraining<Fields>(
  kind: TrainingKind<Fields>,
  manifest: Manifest,
  adopting?: Adopting,
): Translated {
  const diagnostics = new Diagnostics();
  const parsed = parseObject<Training<Fields>['spec']>(
    withName(manifest, 'xxxxx'),
    specSchemaOf(kind),
    adopting && diagnostics,
  );
  if (!parsed.ok) return parsed;
  const { metadata, spec } = parsed;
  const field = metadata.name === undefined && kind.namesHosts ? 'generateName' : 'name';
  if (!/^[a-z][-a-z0-9]*$/.test(metadata[field] ?? 'generated'))
    diagnostics.refuse(
      ['metadata', field],
      'must start with a letter and have no dots, since it is part of host names',
    );
  const roles = replicasOf(kind, spec, diagnostics);
  const training = { kind, manifest, metadata, spec, roles, diagnostics, adopting };
  kind.check?.(training);
  if (diagnostics.problems.length > 0) return { ok: false, problems: diagnostics.problems };
  return finishTraining(training, kind.plan(training));
}
