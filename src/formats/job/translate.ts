/** A batch/v1 Job as a Run of one role. */
import type { Manifest, Metadata, PodTemplate } from '../../api/kubernetes.ts';
import { JOB_CONTROLLER, LABELS } from '../../api/names.ts';
import type { FieldPath } from '../../api/problems.ts';
import type { Members } from '../../api/run-peers.ts';
import { UNLIMITED } from '../../api/limits.ts';
import type { RetryRule } from '../../api/run-retries.ts';
import type { RunSpecInput } from '../../api/run-spec.ts';
import { type Adopting, deadlinesOf, finishJob } from '../finish-job.ts';
import { omit, unlessEmpty } from '../../util/json.ts';
import {
  addVariables,
  adoptTemplate,
  IF_VOLCANO_IS_ABSENT,
  indexVariable,
  leaveSchedulerToGang,
} from '../pod-template.ts';
import { DISRUPTION_CAUSES } from '../retry-causes.ts';
import { GANG_SIZE } from '../settings.ts';
import { type Origin, origin, parseObject, Diagnostics, type Translated } from '../translation.ts';
import { INDEX_LABEL, NAME_LABELS, UID_LABELS } from './labels.ts';
import { checkJob, type FailureRule, type JobSpec, jobSpecSchema } from './schema.ts';

const ROLE = 'main';
export const DEFAULT_BACKOFF_LIMIT = 6;
export const BUILT_IN_BACKOFF = { initialSeconds: 10, maxSeconds: 600 };
export const DEFAULT_DISRUPTIONS = 100;

const EQUIVALENTS = new Map<string, string>([
  ...NAME_LABELS.map((label) => [label, LABELS.run] as const),
  ...UID_LABELS.map((label) => [label, LABELS.runUid] as const),
  [INDEX_LABEL, LABELS.index],
]);
const ACTIONS = { FailJob: 'FailRun', FailIndex: 'FailIndex', Ignore: 'RetryFree', Count: 'Retry' } as const;
const OWN_CONTROLLERS = ['kubernetes.io/job-controller', JOB_CONTROLLER];

const ORIGINS = [
  origin(['roles'], ['parallelism']),
  origin(['roles', 0], []),
  origin(['roles', 0, 'replicas'], ['completions']),
  origin(['completion', 'succeedWhen'], ['successPolicy', 'rules']),
  origin(['deadlines', 'runSeconds'], ['activeDeadlineSeconds']),
];

function templateOf(
  name: string | undefined,
  spec: JobSpec,
  diagnostics: Diagnostics,
  adopting?: Adopting,
): PodTemplate {
  const path = ['spec', 'template'];
  const indexed = spec.completionMode === 'Indexed';
  if (adopting) {
    // The API server has given the template the labels that the Job's selector asks for.
    const template = adoptTemplate(spec.template, { path, labels: {}, equivalents: new Map() }, diagnostics);
    // Empty leaves it to the kubelet, which uses the pod's name.
    template.spec.hostname = indexed ? undefined : (template.spec.hostname ?? '');
    if (indexed) addVariables(template, [indexVariable('JOB_COMPLETION_INDEX', INDEX_LABEL)]);
    return template;
  }
  const labels = Object.fromEntries([
    ...NAME_LABELS.map((label) => [label, name] as const),
    ...UID_LABELS.map((label) => [label, undefined] as const),
  ]);
  const template = adoptTemplate(spec.template, { path, labels, equivalents: EQUIVALENTS }, diagnostics);
  if (!indexed) return template;
  template.spec.hostname = undefined;
  addVariables(template, [indexVariable('JOB_COMPLETION_INDEX')]);
  if (template.spec.subdomain && !name) {
    const message = `with generateName, the pods' hostnames are JOB-${ROLE}-INDEX, not JOB-INDEX`;
    diagnostics.warn([...path, 'spec', 'subdomain'], message);
  }
  return template;
}

function membersOf(name: string | undefined, spec: JobSpec, adopting?: Adopting): Members | undefined {
  if (spec.completionMode !== 'Indexed') return adopting && { podPrefix: adopting.run };
  const index = { key: INDEX_LABEL, value: '$(INDEX)' };
  const failures = { key: 'batch.kubernetes.io/job-index-failure-count', value: '$(FAILURES)' };
  return {
    hostnamePrefix: name,
    podPrefix: adopting?.run,
    labels: [index],
    annotations: spec.backoffLimitPerIndex === undefined ? [index] : [index, failures],
  };
}

function rulesOf(
  rule: FailureRule,
  later: FailureRule[],
  path: FieldPath,
  diagnostics: Diagnostics,
): RetryRule[] {
  const action = ACTIONS[rule.action];
  if (rule.onExitCodes) {
    const { containerName: container, operator, values } = rule.onExitCodes;
    return [{ action, exitCodes: { container, [operator === 'In' ? 'in' : 'notIn']: values } }];
  }
  return (rule.onPodConditions ?? []).flatMap(({ type, status = 'True' }): RetryRule[] => {
    if (type !== 'DisruptionTarget' || status !== 'True') {
      return [{ action, podConditions: [`${type}=${status}`] }];
    } else if (rule.action === 'Count') {
      diagnostics.notHonoured([...path, 'action'], "a disruption never spends a Run's retries");
    } else if (rule.action !== 'Ignore' || later.some(({ onPodConditions }) => onPodConditions?.length)) {
      // Ignore is what a Run does anyway, unless a later rule would match the pod.
      return [{ action, causes: DISRUPTION_CAUSES }];
    }
    return [];
  });
}

function retriesOf(spec: JobSpec, diagnostics: Diagnostics): RunSpecInput['retries'] {
  const rules = unlessEmpty(
    (spec.podFailurePolicy?.rules ?? []).flatMap((rule, i, all) =>
      rulesOf(rule, all.slice(i + 1), ['spec', 'podFailurePolicy', 'rules', i], diagnostics),
    ),
  );
  if (spec.backoffLimitPerIndex !== undefined) {
    const totalFailures = spec.backoffLimit === UNLIMITED ? undefined : spec.backoffLimit;
    return { failures: spec.backoffLimitPerIndex, totalFailures, rules };
  }
  const limit = spec.backoffLimit ?? DEFAULT_BACKOFF_LIMIT;
  // Restarts in place end a Job when they reach the limit, and those of finished pods are forgotten.
  if (spec.template.spec.restartPolicy === 'OnFailure') return { failures: Math.max(0, limit - 1) };
  return { failures: limit, totalFailures: limit, rules };
}

/** An adopted Job is at least as patient as a built-in one, whose users count on that to outlast an outage. */
function patienceOf(spec: JobSpec): RunSpecInput['retries'] {
  const limit = spec.backoffLimitPerIndex ?? spec.backoffLimit ?? DEFAULT_BACKOFF_LIMIT;
  const ignores = spec.podFailurePolicy?.rules.some(({ action }) => action === 'Ignore');
  return {
    backoff: { ...BUILT_IN_BACKOFF, shared: spec.backoffLimitPerIndex === undefined || undefined },
    disruptions: ignores ? UNLIMITED : Math.max(limit, DEFAULT_DISRUPTIONS),
    restarts: spec.template.spec.restartPolicy === 'OnFailure' ? Math.max(0, limit - 1) : undefined,
  };
}

function completionOf(spec: JobSpec, adopting?: Adopting): RunSpecInput['completion'] {
  // An adopted Job's parallelism may have been higher before.
  const workQueue = spec.completions === undefined && (adopting !== undefined || (spec.parallelism ?? 1) > 1);
  return unlessEmpty({
    minSucceeded: workQueue ? 1 : undefined,
    workQueue: workQueue || undefined,
    succeedWhen: spec.successPolicy?.rules.map((rule) => ({
      indexes: rule.succeededIndexes,
      count: rule.succeededCount,
    })),
    continueOnIndexFailure: spec.backoffLimitPerIndex === undefined ? undefined : true,
    maxFailedIndexes: spec.maxFailedIndexes,
  });
}

function warnOfTheRest(spec: JobSpec, diagnostics: Diagnostics, adopting?: Adopting): void {
  // The API server fills this in by default, so in a stored Job it does not show that the user asked for it.
  if (spec.podReplacementPolicy === 'TerminatingOrFailed' && !adopting) {
    diagnostics.notHonoured(
      ['spec', 'podReplacementPolicy'],
      'a pod is replaced once it has stopped or is lost',
    );
  }
  if (spec.manualSelector && !adopting) diagnostics.notHonoured(['spec', 'selector'], 'a Run adopts no pods');
  if (spec.managedBy !== undefined && !OWN_CONTROLLERS.includes(spec.managedBy)) {
    diagnostics.notHonoured(['spec', 'managedBy'], 'Holdfast runs the Run');
  }
  if (spec.scheduling !== undefined)
    diagnostics.notHonoured(['spec', 'scheduling'], 'pods are scheduled one by one');
}

function originsOf(spec: JobSpec): Origin[] {
  const successRules = (spec.successPolicy?.rules ?? []).map((_, i) =>
    origin(['completion', 'succeedWhen', i, 'indexes'], ['successPolicy', 'rules', i, 'succeededIndexes']),
  );
  return [...ORIGINS, ...successRules];
}

export function translateJob(manifest: Manifest, adopting?: Adopting): Translated {
  const diagnostics = new Diagnostics();
  const parsed = parseObject<JobSpec>(manifest, jobSpecSchema, adopting && diagnostics);
  if (!parsed.ok) return parsed;
  const { spec } = parsed;
  const { name } = parsed.metadata;
  checkJob(spec, diagnostics);
  warnOfTheRest(spec, diagnostics, adopting);

  const parallelism = spec.parallelism ?? 1;
  const replicas = spec.completions ?? Math.max(1, parallelism);
  // A built-in Job waits for its image or its Secret however long that takes. A gang needs the deadline to let go of nodes.
  const waitsToStart = adopting !== undefined && parsed.metadata.annotations?.[GANG_SIZE] === undefined;
  const template = templateOf(name, spec, diagnostics, adopting);
  const onVolcano = !adopting && leaveSchedulerToGang(template);
  if (onVolcano) diagnostics.warn(['spec', 'template', 'spec', 'schedulerName'], IF_VOLCANO_IS_ABSENT);
  const run: RunSpecInput = {
    roles: [
      {
        name: ROLE,
        replicas,
        parallelism: parallelism < replicas ? parallelism : undefined,
        elastic: adopting && true,
        members: membersOf(name, spec, adopting),
        template,
      },
    ],
    gang: onVolcano ? { minMembers: 1 } : undefined,
    retries: { ...retriesOf(spec, diagnostics), ...(adopting && patienceOf(spec)) },
    completion: completionOf(spec, adopting),
    deadlines: deadlinesOf(spec.activeDeadlineSeconds, waitsToStart ? UNLIMITED : undefined),
    suspend: spec.suspend || undefined,
    service: 'None',
    ttlSecondsAfterFinished: spec.ttlSecondsAfterFinished,
  };
  // The API server copies the template's generated labels to a Job that has none of its own.
  const generated = parsed.metadata.uid ? [...NAME_LABELS, ...UID_LABELS] : [];
  const metadata: Metadata = {
    ...parsed.metadata,
    labels: unlessEmpty(omit(parsed.metadata.labels, generated)),
  };
  return finishJob(manifest, { metadata, spec: run, origins: originsOf(spec) }, diagnostics, adopting);
}
