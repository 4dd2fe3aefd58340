/** A KEDA ScaledJob as a Dispatcher in Depth mode. */
import { type DispatcherSpecInput, MAX_RUNS } from '../../api/dispatcher-spec.ts';
import type { Manifest, Metadata } from '../../api/kubernetes.ts';
import { dnsLabel } from '../../api/names.ts';
import type { FieldPath, Problem } from '../../api/problems.ts';
import type { RunSpecInput } from '../../api/run-spec.ts';
import { type DispatcherTranslated, finishDispatcher } from '../dispatcher.ts';
import { translateJob } from '../job/translate.ts';
import { isRecord, omit, unlessEmpty, valueAt } from '../../util/json.ts';
import { formatCount } from '../../util/text.ts';
import { type Companion, type Origin, parseObject, Diagnostics } from '../translation.ts';
import { Parameters, TRIGGER } from './parameters.ts';
import { SCALED_JOB_LABEL, type ScaledJobSpec, scaledJobSpecSchema } from './schema.ts';
import { type QueueTrigger, TRIGGERS } from './triggers.ts';

const DEFAULT_MAX_REPLICAS = 100;
const PAUSED = 'autoscaling.keda.sh/paused';
const KEEP_KEDA =
  'Keep the ScaledJob, set rollout.strategy: gradual, and label its namespace holdfast.dev/manage=true: KEDA then starts the Jobs and Holdfast runs them';

const inJobTarget = (path: FieldPath): FieldPath => ['spec', 'jobTargetRef', ...path.slice(1)];

function runOf(
  name: string | undefined,
  spec: ScaledJobSpec,
  diagnostics: Diagnostics,
): { run: RunSpecInput; origins: Origin[] } | undefined {
  const podSpec = valueAt(spec.jobTargetRef, 'template', 'spec');
  if (isRecord(podSpec)) podSpec['restartPolicy'] ||= 'OnFailure';
  const job = translateJob({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { generateName: 'job-' },
    spec: spec.jobTargetRef,
  });
  const moved = (problems: Problem[]): Problem[] =>
    problems.map(({ path, message }) => ({ path: inJobTarget(path), message }));
  if (!job.ok) {
    diagnostics.problems.push(...moved(job.problems));
    return undefined;
  }
  diagnostics.warnings.push(...moved(job.warnings));
  for (const { template } of job.run.spec.roles) {
    // Network policies and monitors select the pods by it.
    if (name)
      template.metadata = {
        ...template.metadata,
        labels: { ...template.metadata?.labels, [SCALED_JOB_LABEL]: name },
      };
  }
  const origins = job.origins.map(([produced, source]): Origin => [
    ['spec', 'run', ...produced.slice(1)],
    inJobTarget(source),
  ]);
  return { run: job.run.spec, origins };
}

/** A credential that is written out in the file moves to a Secret of its own. */
function credentialsOf(
  { name, generateName, namespace }: Metadata,
  trigger: QueueTrigger,
  parameters: Parameters,
): { secretKeys?: DispatcherSpecInput['source']['secretKeys']; companions: Companion[] } {
  const secretName = dnsLabel(name ?? generateName ?? '', '-queue');
  const secretKeys: Record<string, { name: string; key: string }> = {};
  const stringData: Record<string, string | undefined> = {};
  for (const [credential, parameterName] of Object.entries(trigger.credentials)) {
    const parameter = parameters.get(parameterName);
    if (!parameter) continue;
    secretKeys[credential] = parameter.secret ?? { name: secretName, key: credential };
    if (!parameter.secret) stringData[credential] = parameters.text(parameterName) && parameter.text;
  }
  const manifest = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: secretName, namespace },
    stringData,
  };
  return {
    secretKeys: unlessEmpty(secretKeys),
    companions: unlessEmpty(stringData) ? [{ manifest, source: TRIGGER }] : [],
  };
}

function warnOfTheRest(spec: ScaledJobSpec, diagnostics: Diagnostics): void {
  if ((spec.pollingInterval ?? 1) !== 1)
    diagnostics.notHonoured(
      ['spec', 'pollingInterval'],
      "the queue is read every second. Set the Dispatcher's depth.pollSeconds to slow that",
    );
  if ((spec.maxReplicaCount ?? 0) > MAX_RUNS)
    diagnostics.warn(
      ['spec', 'maxReplicaCount'],
      `becomes ${formatCount(MAX_RUNS)}, the limit for a Dispatcher`,
    );
  if (spec.triggers[0]?.metricType)
    diagnostics.notHonoured([...TRIGGER, 'metricType'], 'it applies only to a ScaledObject');
  const strategy = spec.scalingStrategy?.strategy;
  if (strategy === 'custom' || strategy === 'eager')
    diagnostics.notHonoured(
      ['spec', 'scalingStrategy', 'strategy'],
      'a Run is started for the messages that no Run is there for yet',
    );
  if (spec.scalingStrategy?.pendingPodConditions)
    diagnostics.notHonoured(
      ['spec', 'scalingStrategy', 'pendingPodConditions'],
      'a Run is pending until a pod of it runs',
    );
}

function originsOf({ source, fields }: QueueTrigger, parameters: Parameters): Origin[] {
  const [kind = ''] = Object.keys(source);
  return [
    [['spec', 'source'], TRIGGER],
    [
      ['spec', 'maxRuns'],
      ['spec', 'maxReplicaCount'],
    ],
    ...Object.entries(fields).map(([field, parameter]): Origin => [
      field === 'messagesPerRun' ? ['spec', 'depth', field] : ['spec', 'source', kind, field],
      parameters.pathOf(parameter),
    ]),
  ];
}

export function translateScaledJob(manifest: Manifest, others: Manifest[]): DispatcherTranslated {
  const parsed = parseObject<ScaledJobSpec>(manifest, scaledJobSpecSchema);
  if (!parsed.ok) return parsed;
  const { spec, metadata } = parsed;
  const diagnostics = new Diagnostics();
  const [written, second] = spec.triggers;
  const translateTrigger = TRIGGERS.get(written?.type ?? '');
  if (second) diagnostics.refuse(['spec', 'triggers', 1], `a Dispatcher reads one queue. ${KEEP_KEDA}`);
  if (!translateTrigger)
    diagnostics.refuse(
      [...TRIGGER, 'type'],
      `Holdfast reads ${[...TRIGGERS.keys()].join(', ')}, not ${written?.type}. ${KEEP_KEDA}`,
    );
  const job = runOf(metadata.name, spec, diagnostics);
  if (!written || !translateTrigger || !job) return { ok: false, problems: diagnostics.problems };

  const neighbours = others.filter(
    ({ metadata: { namespace } }) => !namespace || namespace === (metadata.namespace ?? namespace),
  );
  const containers = job.run.roles[0]?.template.spec.containers ?? [];
  const parameters = new Parameters(
    written,
    { neighbours, containers, envSource: spec.envSourceContainerName },
    diagnostics,
  );
  const trigger = translateTrigger(parameters, diagnostics);
  const { secretKeys, companions } = credentialsOf(metadata, trigger, parameters);
  parameters.warnOfTheRest();
  warnOfTheRest(spec, diagnostics);

  // KEDA's accurate strategy is for queues that do not count what is being worked on.
  const onReceipt = spec.scalingStrategy?.strategy === 'accurate' && trigger.source.sqs;
  const paused = metadata.annotations?.[PAUSED];
  const dispatcher: DispatcherSpecInput = {
    mode: 'Depth',
    source: { ...trigger.source, secretKeys },
    maxRuns: Math.min(spec.maxReplicaCount ?? DEFAULT_MAX_REPLICAS, MAX_RUNS),
    suspend: (paused !== undefined && !/^(false|f|0)$/i.test(paused)) || undefined,
    depth: {
      ...trigger.depth,
      minRuns: spec.minReplicaCount,
      ...(onReceipt && { acknowledgement: 'OnReceipt' }),
    },
    history: unlessEmpty({ succeeded: spec.successfulJobsHistoryLimit, failed: spec.failedJobsHistoryLimit }),
    run: job.run,
  };
  if (dispatcher.suspend)
    diagnostics.warn(
      ['metadata', 'annotations', PAUSED],
      'the Dispatcher starts suspended too. Set its spec.suspend to false',
    );
  const own = {
    ...metadata,
    annotations: omit(metadata.annotations, [PAUSED]),
    finalizers: undefined,
  };
  const origins = [...job.origins, ...originsOf(trigger, parameters)];
  return finishDispatcher({ metadata: own, spec: dispatcher, origins, companions }, diagnostics);
}
