import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { UserError } from '../../util/errors.ts';
import { type Readiness, serveHealth } from '../../operator/health-server.ts';
import { startOperator } from '../../operator/operator.ts';
import type { OperatorOptions } from '../../operator/options.ts';
import { withRuns } from '../common/cluster.ts';
import type { AllowQueueOptions } from '../common/allow-queue-option.ts';
import { aborted, interruption } from '../common/interrupt.ts';
import type { ClusterOptions } from '../common/options.ts';

export interface ServeOptions extends ClusterOptions, AllowQueueOptions {
  httpPort?: number;
  httpHost?: string;
  webhookUrl?: URL;
  webhookBind?: string;
  webhookPort?: number;
  observeOnly?: boolean;
  namespaces?: string[];
  incidentMaxAge?: number;
  incidentMaxCount?: number;
  alsoRecord?: string[];
  reportLabels?: string[];
  reportDays?: number;
  maxProtection?: number;
  autoscaler?: string[];
  autopilot?: boolean;
  labelGpuNodes?: boolean;
  readLogs?: boolean;
  logFallback?: boolean;
  adopt?: OperatorOptions['adopt'];
  adoptNamespaces?: string[];
  gangScheduler?: OperatorOptions['gangSchedulers'];
  leaseNamespace?: string;
  leaseName?: string;
  leaseSeconds: number;
  logLevel: string;
}

/** On the host's network the host name is the node's, so the Deployment passes the pod's. */
const ownName = (): string => process.env['POD_NAME'] || hostname();

function webhooksOf(
  { webhookUrl, webhookBind, webhookPort }: ServeOptions,
  namespace: string,
): OperatorOptions['webhooks'] {
  if (webhookPort) return { pod: { namespace, name: ownName() }, port: webhookPort };
  return webhookUrl && { url: webhookUrl, bindAddress: webhookBind };
}

function settingsOf(options: ServeOptions): Omit<OperatorOptions, 'api' | 'log'> {
  const { namespaces, maxProtection, labelGpuNodes, observeOnly } = options;
  return {
    observeOnly,
    namespaces,
    maxProtection,
    labelGpuNodes,
    readLogs: options.readLogs,
    allowQueue: options.allowQueue,
    autoscalers: options.autoscaler,
    autopilot: options.autopilot,
    logFallback: options.logFallback,
    adopt: options.adopt,
    adoptNamespaces: options.adoptNamespaces,
    gangSchedulers: options.gangScheduler,
    // A Deployment's pods are owned by its ReplicaSets.
    alsoRecord: options.alsoRecord?.map((kind) => (kind === 'Deployment' ? 'ReplicaSet' : kind)),
    reportLabels: options.reportLabels,
    reportDays: options.reportDays,
    retention: { maxAge: options.incidentMaxAge, maxCount: options.incidentMaxCount },
  };
}

/** `holdfast operator`: runs until it is told to stop. */
export function serveOperator(options: ServeOptions): Promise<void> {
  const log = pino({
    level: options.logLevel,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const inPod = Boolean(process.env['KUBERNETES_SERVICE_HOST']);
  if (options.webhookPort !== undefined && !(inPod && options.webhookPort))
    throw new UserError('--webhook-port needs a pod, and a port other than 0. Elsewhere use --webhook-url.');
  const host = options.httpHost ?? (inPod ? undefined : '127.0.0.1');
  // A container's first process does not die of a signal that it has no handler for.
  const earlySignal = process.pid === 1 ? interruption() : undefined;
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });
  return withRuns(options, async ({ api, namespace }) => {
    const election = {
      // Not the context's namespace: two people's contexts must not make two leaders.
      namespace: options.leaseNamespace ?? (inPod ? namespace : 'kube-system'),
      name: options.leaseName,
      identity: `${ownName()}_${randomBytes(4).toString('hex')}`,
      leaseSeconds: options.leaseSeconds,
    };
    const webhooks = webhooksOf(options, namespace);
    let readiness = (): Readiness => ({ ready: false, text: 'the caches are filling' });
    const health =
      options.httpPort === undefined
        ? undefined
        : await serveHealth({ host, port: options.httpPort }, () => readiness(), metrics);
    try {
      const operator = await startOperator({ api, log, metrics, election, webhooks, ...settingsOf(options) });
      const signal = earlySignal ?? interruption();
      // Runs go on without the webhooks, so the operator stays ready, and says so.
      readiness = () => ({
        ready: true,
        text: operator.webhookProblem
          ? `ok, but the webhooks are not reached: ${operator.webhookProblem}`
          : 'ok',
      });
      if (!webhooks)
        log.warn('no --webhook-url or --webhook-port, so verdicts lack callers and no eviction is refused');
      log.info({ http: health?.address() }, 'ready');
      await aborted(signal);
      readiness = () => ({ ready: false, text: 'stopping' });
      await operator.stop();
    } finally {
      health?.close().closeAllConnections();
    }
  });
}
