/** A Volcano Job: its Run's progress as its phase and counters, and its Commands as edits of the Run. */
import { kindNamed, namespacedKind } from '../../api/job-kinds.ts';
import type { Announcement } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { progressOf, type RoleProgress } from '../../engine/run/progress.ts';
import type { Obstacle } from '../../engine/run/world.ts';
import { isRecord, valueAt } from '../../util/json.ts';
import { formatTime, parseTime } from '../../util/time.ts';
import { type JobFormat, POD_EVENT_REASONS, type StoredJob } from '../adopted.ts';
import { CONFIG_MAP, VOLUME_CLAIM } from '../finish-job.ts';
import { CONTROLLER_MANAGER } from './controller.ts';
import { NETWORK_POLICY } from './hosts.ts';
import { translateVolcanoJob } from './translate.ts';

type Counter =
  'pending' | 'running' | 'succeeded' | 'failed' | 'terminating' | 'minAvailable' | 'retryCount' | 'version';

interface Status extends Partial<Record<Counter, number>> {
  state?: { phase?: string; reason?: string; message?: string; lastTransitionTime?: string };
  conditions?: { status: string; lastTransitionTime?: string }[];
  taskStatusCount?: Record<string, { phase: Record<string, number | undefined> }>;
  controlledResources?: Record<string, string>;
  runningDuration?: string;
}

type Job = StoredJob<Status>;

const MAX_CONDITIONS = 50;
const FINAL_PHASES = ['Completed', 'Failed', 'Terminated'];

/** Where a job stays until its pods have stopped. Volcano has no such phase before Failed. */
const ENDING_PHASES: Record<string, string> = { Completed: 'Completing', Terminated: 'Terminating' };

function commandPatch(action: string | undefined): object | undefined {
  if (action === 'AbortJob' || action === 'ResumeJob') return { spec: { suspend: action === 'AbortJob' } };
  if (action !== 'TerminateJob' && action !== 'CompleteJob') return undefined;
  return { metadata: { annotations: { [ANNOTATIONS.cancelledBy]: action } }, spec: { cancel: true } };
}

function phaseOf(job: Job, run: Run, begun: number, restarting: boolean): string {
  const { phase, reason, message, active = 0 } = run.status ?? {};
  if (phase === 'Succeeded') return 'Completed';
  if (reason === 'Cancelled')
    return run.metadata.annotations?.[ANNOTATIONS.cancelledBy] === 'CompleteJob' ? 'Completed' : 'Terminated';
  if (phase === 'Failed')
    return reason === 'RuleMatched' && message?.includes('says FailRun') ? 'Terminated' : 'Failed';
  if (phase === 'Suspended') return active > 0 ? 'Aborting' : 'Aborted';
  if (restarting || job.status?.state?.phase?.startsWith('Abort')) return 'Restarting';
  return begun >= (run.spec.gang?.minMembers ?? 1) ? 'Running' : 'Pending';
}

function inPhase(job: Job, phase: string, why: Partial<Obstacle>, now: number): Status {
  const { state, conditions = [], runningDuration } = job.status ?? {};
  const same = state?.phase === phase;
  const lastTransitionTime = same ? state.lastTransitionTime : formatTime(now);
  const age = Math.max(0, Math.round((now - (parseTime(job.metadata.creationTimestamp) ?? now)) / 1000));
  return {
    state: { phase, ...why, lastTransitionTime },
    conditions: same
      ? conditions
      : [...conditions, { status: phase, lastTransitionTime }].slice(-MAX_CONDITIONS),
    runningDuration: same ? runningDuration : `${age}s`,
  };
}

function statusOf(job: Job, run: Run, now: number, stopping = 0): Status {
  const { roles, restarting, groupRestarts } = progressOf(run);
  const sum = (amount: (role: RoleProgress) => number): number =>
    roles.reduce((total, role) => total + amount(role), 0);
  const [running, succeeded, failed] = [
    sum((role) => role.running),
    sum(({ done }) => done.size),
    sum((role) => role.failed.size),
  ];
  const { reason, message, failures = 0 } = run.status ?? {};
  const { retries, restartScope, gang } = run.spec;
  const policyRetries =
    retries.totalFailures !== undefined || (restartScope === 'Group' && retries.failures > 0);
  const plugins = valueAt(job, 'spec', 'plugins');
  const phase = phaseOf(job, run, running + succeeded + failed, restarting);
  const endingPhase = stopping > 0 ? ENDING_PHASES[phase] : undefined;
  return {
    ...inPhase(job, endingPhase ?? phase, { reason, message }, now),
    minAvailable: gang?.minMembers,
    pending: sum((role) => role.pending) || undefined,
    running: running || undefined,
    succeeded: succeeded || undefined,
    failed: failed || (hasEnded(run) && reason === 'FailureLimitExceeded' ? 1 : undefined),
    terminating: (endingPhase ? stopping : sum((role) => role.terminating)) || undefined,
    retryCount: (policyRetries && failures) || undefined,
    version: groupRestarts || undefined,
    taskStatusCount: Object.fromEntries(
      roles.map((role) => {
        const counts = {
          Pending: role.pending,
          Running: role.running,
          Succeeded: role.done.size,
          Failed: role.failed.size,
        };
        return [
          role.name,
          { phase: Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0)) },
        ];
      }),
    ),
    controlledResources: isRecord(plugins)
      ? Object.fromEntries(Object.keys(plugins).map((name) => [`plugin-${name}`, name]))
      : undefined,
  };
}

function milestones(status: Status | undefined): Announcement[] {
  const { phase = '', message = '' } = status?.state ?? {};
  if (![...FINAL_PHASES, 'Aborted'].includes(phase)) return [];
  return [
    { type: phase === 'Failed' || phase === 'Terminated' ? 'Warning' : 'Normal', reason: phase, message },
  ];
}

export const VOLCANO_JOB: JobFormat<Status> = {
  type: kindNamed('VolcanoJob'),
  translate: translateVolcanoJob,
  controller: CONTROLLER_MANAGER,
  columns: [
    { name: 'Status', type: 'string', jsonPath: '.status.state.phase' },
    { name: 'MinAvailable', type: 'integer', jsonPath: '.status.minAvailable' },
    { name: 'Runnings', type: 'integer', jsonPath: '.status.running' },
  ],
  companions: [CONFIG_MAP, VOLUME_CLAIM, NETWORK_POLICY],
  commands: { type: namespacedKind('bus.volcano.sh/v1alpha1', 'Command'), patchFor: commandPatch },
  claim: () => 'Open',
  hasStarted: ({ status }) =>
    (status?.state?.phase ?? 'Pending') !== 'Pending' ||
    Boolean(status?.pending || status?.running || status?.succeeded || status?.failed || status?.retryCount),
  endedAt: ({ status }) =>
    FINAL_PHASES.includes(status?.state?.phase ?? '')
      ? (parseTime(status?.state?.lastTransitionTime) ?? 0)
      : undefined,
  statusOf,
  failedStatus: (job, why, now) => ({
    ...job.status,
    ...inPhase(job, 'Failed', why, now),
    pending: undefined,
    running: undefined,
    terminating: undefined,
  }),
  waitsForPods: true,
  milestones,
  podEventReasons: POD_EVENT_REASONS,
  ttlField: ['spec', 'ttlSecondsAfterFinished'],
};
