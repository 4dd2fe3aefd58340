/** The format of any of Kubeflow's kinds, with its Run's progress as the status that Kubeflow's SDK reads. */
import { type Announcement, trueCondition } from '../../api/kubernetes.ts';
import { JOB_CONTROLLER, podName } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { progressOf } from '../../engine/run/progress.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import { valueAt } from '../../util/json.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import type { JobFormat, OriginalController, StoredJob } from '../adopted.ts';
import { label, operatorName, ownManager, type TrainingKind, translateTraining } from './common.ts';
import type { KubeflowKind } from './schema.ts';

interface Condition extends Obstacle {
  type: string;
  status: string;
  lastUpdateTime: string;
  lastTransitionTime: string;
}

interface Status {
  conditions?: Condition[];
  replicaStatuses?: Record<
    string,
    { active?: number; succeeded?: number; failed?: number; selector?: string }
  >;
  startTime?: string;
  completionTime?: string;
}

type Job = StoredJob<Status>;

/** Where a kind's status differs from the training operator's. */
interface StatusRules {
  /** It is Running only once all its pods are. */
  runsWhenWhole?: boolean;
  /** Its own reason for each of a Run's reasons to fail. */
  failureReasons?: Record<string, string>;
}

/** kubectl shows the last condition as the job's state, so one that comes to hold moves to the end. */
class Conditions {
  list: Condition[];
  readonly #job: Job;
  readonly #time: string;

  constructor(job: Job, now: number) {
    this.list = job.status?.conditions ?? [];
    this.#job = job;
    this.#time = formatTime(now);
    this.set('Created', 'is created.');
  }

  holds(type: string): boolean {
    return this.list.some((condition) => condition.type === type && condition.status === 'True');
  }

  set(type: string, what: string, reason?: string): void {
    if (this.holds(type)) return;
    const rival = { Running: 'Restarting', Restarting: 'Running' }[type];
    const others = this.list.filter((condition) => condition.type !== type && condition.type !== rival);
    this.list = [...others, this.#condition(type, 'True', reason, what)];
  }

  clear(type: string, what: string, reason?: string): void {
    if (this.holds(type))
      this.list = this.list.map((old) =>
        old.type === type ? this.#condition(type, 'False', reason, what) : old,
      );
  }

  /** Nothing that it was doing holds any longer. */
  settle(type: string, what: string, reason = this.#job.kind + type): void {
    for (const other of ['Running', 'Restarting', 'Suspended'])
      if (other !== type) this.clear(other, what, reason);
    this.set(type, what, reason);
  }

  #condition(type: string, status: string, reason: string | undefined, what: string): Condition {
    const { kind, metadata } = this.#job;
    const message = `${kind} ${metadata.namespace}/${metadata.name} ${what}`;
    return {
      type,
      status,
      reason: reason ?? kind + type,
      message,
      lastUpdateTime: this.#time,
      lastTransitionTime: this.#time,
    };
  }
}

/** The role whose pod spent the last retry. That fails the Run and not the index, so the ledger does not show it. */
function exhaustedRole({ metadata, spec, status }: Run): string | undefined {
  if (status?.reason !== 'FailureLimitExceeded') return undefined;
  const pod = status.recentEndings?.findLast(({ chargedTo }) => chargedTo === 'failures')?.pod;
  const [, index = '0', attempt = '0'] = /-(\d+)(?:-r(\d+))?$/.exec(pod ?? '') ?? [];
  return spec.roles.find((role) => podName(metadata.name, role, Number(index), Number(attempt)) === pod)
    ?.name;
}

/** `failed` counts only what was not retried, since pipelines give up on a job as soon as it is above 0. */
function replicaStatuses(kind: KubeflowKind, job: Job, run: Run): Status['replicaStatuses'] {
  const { types } = kind;
  const entries = progressOf(run).roles.map(({ name, replicas, running, done, failed }) => {
    const selector = `${label('job-name')}=${job.metadata.name},${label('operator-name')}=${operatorName(kind)},${label('replica-type')}=${name}`;
    const status = {
      active: running || undefined,
      // As in Kubeflow, those that still ran when the job succeeded count as having succeeded.
      succeeded: (run.status?.phase === 'Succeeded' ? replicas - failed.size : done.size) || undefined,
      failed: failed.size || (exhaustedRole(run) === name ? 1 : undefined),
      selector: kind.type.scales ? selector : undefined,
    };
    return [types.find((type) => type.toLowerCase() === name) ?? name, status] as const;
  });
  return Object.fromEntries(entries);
}

function statusOf(kind: KubeflowKind, rules: StatusRules, job: Job, run: Run, now: number): Status {
  const conditions = new Conditions(job, now);
  const { phase, message = '', reason = '', running = 0, recentEndings, completionTime } = run.status ?? {};
  if (phase === 'Succeeded') conditions.settle(phase, 'successfully completed.');
  else if (phase === 'Failed')
    conditions.settle(phase, `has failed: ${message}`, rules.failureReasons?.[reason]);
  else if (phase === 'Suspended') conditions.settle(phase, 'is suspended.');
  else {
    conditions.clear('Suspended', 'is resumed.', `${job.kind}Resumed`);
    const { restarting, roles } = progressOf(run);
    const needed = rules.runsWhenWhole ? roles.reduce((sum, { replicas }) => sum + replicas, 0) : 1;
    const last = recentEndings?.at(-1);
    if (last && (restarting || reason === 'Backoff'))
      conditions.set('Restarting', `is restarting. Pod ${last.pod}: ${last.message}`);
    else if (restarting) conditions.set('Restarting', 'is restarting.');
    else if (running >= needed) conditions.set('Running', 'is running.');
  }
  const resumed = job.status?.conditions?.some(({ type }) => type === 'Suspended');
  const startTime =
    job.status?.startTime ?? (resumed && !hasEnded(run) ? formatTime(now) : run.status?.startTime);
  return {
    conditions: conditions.list,
    replicaStatuses: replicaStatuses(kind, job, run),
    startTime: phase === 'Suspended' ? undefined : startTime,
    completionTime,
  };
}

function failedStatus(job: Job, { reason, message }: Obstacle, now: number): Status {
  const conditions = new Conditions(job, now);
  conditions.settle(
    'Failed',
    `has failed: ${message}`,
    job.kind + (reason === 'InvalidSpec' ? 'FailedValidation' : 'Failed'),
  );
  const counts = Object.entries(job.status?.replicaStatuses ?? {}).map(
    ([type, status]) => [type, { ...status, active: undefined }] as const,
  );
  return {
    conditions: conditions.list,
    replicaStatuses: Object.fromEntries(counts),
    startTime: job.status?.startTime ?? formatTime(now),
    completionTime: formatTime(now),
  };
}

function milestones(status: Status | undefined): Announcement[] {
  return (status?.conditions ?? []).flatMap(({ type, status: holds, reason, message }) =>
    type === 'Suspended' || (holds === 'True' && /^(Succeeded|Failed)$/.test(type))
      ? { type: type === 'Failed' ? 'Warning' : 'Normal', reason, message }
      : [],
  );
}

const CONTROLLER: OriginalController = {
  project: 'Kubeflow',
  image: /(^|\/)(training|tf|pytorch)[-_]operator$/,
  label: ['control-plane', 'kubeflow-training-operator'],
  read: ({ repository, flag }) => {
    // Its forerunners each served one kind.
    const only = /(tf|pytorch)[-_]operator$/.exec(repository)?.[1];
    const schemes = only ? [`${only}job`] : flag('enable-scheme').map((scheme) => scheme.toLowerCase());
    return {
      runs: ({ kind }) => schemes.length === 0 || schemes.includes(kind.toLowerCase()),
      // A variable's value is not known here, so assume the widest.
      namespace: flag('namespace').find((name) => !name.includes('$')),
      handOver:
        'scale it to 0 and delete its webhook configuration, or give it --enable-scheme for its other kinds alone',
    };
  },
};

export function kubeflowFormat<Fields>(
  kind: TrainingKind<Fields>,
  rules: StatusRules = {},
): JobFormat<Status> {
  const { type, companions } = kind;
  const scale = {
    specReplicasPath: `.spec.${type.rolesField}.Worker.replicas`,
    statusReplicasPath: '.status.replicaStatuses.Worker.active',
    labelSelectorPath: '.status.replicaStatuses.Worker.selector',
  };
  return {
    type,
    translate: (job, adopting) => translateTraining(kind, job, adopting),
    controller: CONTROLLER,
    columns: [{ name: 'State', type: 'string', jsonPath: '.status.conditions[-1:].type' }],
    scale: type.scales ? scale : undefined,
    companions,
    claim: (job) => {
      const manager = valueAt(job, 'spec', 'runPolicy', 'managedBy') ?? ownManager(kind);
      return manager === JOB_CONTROLLER ? 'Holdfast' : manager === ownManager(kind) ? 'Open' : 'Other';
    },
    // A suspended job has no pods and Kubeflow keeps no progress, so nothing is lost by taking it.
    hasStarted: ({ status }) =>
      !trueCondition(status, 'Suspended') &&
      (status?.startTime !== undefined ||
        !!status?.conditions?.some((one) => /^(Running|Restarting)$/.test(one.type))),
    endedAt: ({ status }) => {
      const final = trueCondition(status, 'Succeeded', 'Failed');
      return final && (parseTime(status?.completionTime ?? final.lastTransitionTime) ?? 0);
    },
    statusOf: (job, run, now) => statusOf(kind, rules, job, run, now),
    failedStatus,
    milestones,
    podEventReasons: {
      created: 'SuccessfulCreatePod',
      deleted: 'SuccessfulDeletePod',
      refused: 'FailedCreatePod',
    },
    selectorOf: ({ metadata }) => ({ [label('job-name')]: metadata.name }),
    suspendField: ['spec', 'runPolicy', 'suspend'],
    ttlField: ['spec', 'runPolicy', 'ttlSecondsAfterFinished'],
  };
}
