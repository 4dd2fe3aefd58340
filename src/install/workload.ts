/** The operator's pods, and what looks after them. */
import { ANNOTATIONS } from '../api/names.ts';
import * as kinds from '../kube/resources.ts';
import { WEBHOOKS } from './conditions.ts';
import { INSTALLED_LABELS, NAME, object } from './metadata.ts';
import { choose, each, ifSet, Merged, not, text, value, when } from './template.ts';

const LABELS = { ...INSTALLED_LABELS, 'app.kubernetes.io/component': 'operator' };
const SELECTOR = { matchLabels: LABELS };

/** It meets the Pod Security level `restricted`. The user is the image's, or the one that OpenShift assigns. */
export function podSpec(account: string, container: object): object {
  return {
    serviceAccountName: account,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    imagePullSecrets: ifSet(value('imagePullSecrets')),
    priorityClassName: ifSet(value('priorityClassName')),
    nodeSelector: ifSet(value('nodeSelector')),
    tolerations: ifSet(value('tolerations')),
    affinity: ifSet(value('affinity')),
    containers: [
      {
        name: NAME,
        image: text`${value('image.repository')}:${value('image.tag')}`,
        imagePullPolicy: value('image.pullPolicy'),
        ...container,
        resources: value('resources'),
        terminationMessagePolicy: 'FallbackToLogsOnError',
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        },
      },
    ],
  };
}

const OPERATOR = {
  args: [
    'operator',
    // A fixed name. The default follows the namespaces, so changing them would make two leaders during the rollout.
    `--lease-name=${NAME}`,
    text`--http-port=${value('httpPort')}`,
    text`--log-level=${value('logLevel')}`,
    when(WEBHOOKS, text`--webhook-port=${value('webhooks.port')}`),
    when(value('observeOnly'), '--observe-only'),
    when(not(value('readLogs')), '--no-read-logs'),
    when(value('labelGpuNodes'), '--label-gpu-nodes'),
    when(not(value('logFallback')), '--no-log-fallback'),
    each(value('namespaces'), (name) => text`--namespaces=${name}`),
    each(value('adopt'), (word) => text`--adopt=${word}`),
    each(value('adoptNamespaces'), (name) => text`--adopt-namespaces=${name}`),
    each(value('allowQueues'), (place) => text`--allow-queue=${place}`),
    each(value('reportLabels'), (key) => text`--report-labels=${key}`),
    each(value('autoscalers'), (account) => text`--autoscaler=${account}`),
    each(value('extraArgs')),
  ],
  env: [{ name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }, each(value('env'))],
  ports: [
    { name: 'metrics', containerPort: value('httpPort'), protocol: 'TCP' },
    when(WEBHOOKS, { name: 'webhooks', containerPort: value('webhooks.port'), protocol: 'TCP' }),
  ],
  // Generous limits, since the thread that answers probes also fills the caches of a large cluster.
  livenessProbe: { httpGet: { path: '/healthz', port: 'metrics' }, timeoutSeconds: 5, failureThreshold: 6 },
  readinessProbe: { httpGet: { path: '/readyz', port: 'metrics' }, timeoutSeconds: 5, periodSeconds: 3 },
};

const POD = {
  metadata: {
    labels: new Merged(value('podLabels'), LABELS),
    annotations: new Merged(value('podAnnotations'), {
      [ANNOTATIONS.safeToEvict]: choose(value('protectOperator'), 'false', 'true'),
      [ANNOTATIONS.doNotDisrupt]: when(value('protectOperator'), 'true'),
    }),
  },
  spec: {
    ...podSpec(NAME, OPERATOR),
    hostNetwork: ifSet(value('hostNetwork')),
    dnsPolicy: choose(value('hostNetwork'), 'ClusterFirstWithHostNet', 'ClusterFirst'),
    topologySpreadConstraints: ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map((key) => ({
      topologyKey: key,
      maxSkew: 1,
      whenUnsatisfiable: 'ScheduleAnyway',
      labelSelector: SELECTOR,
      matchLabelKeys: ['pod-template-hash'],
    })),
  },
};

// On the host's network a new pod may need the ports of the one that it replaces.
const ROLLING_UPDATE = {
  maxSurge: choose(value('hostNetwork'), 0, 1),
  maxUnavailable: choose(value('hostNetwork'), 1, 0),
};

export const WORKLOAD: unknown[] = [
  object(
    kinds.DEPLOYMENTS,
    NAME,
    {
      spec: {
        replicas: value('replicas'),
        selector: SELECTOR,
        strategy: { type: 'RollingUpdate', rollingUpdate: ROLLING_UPDATE },
        template: POD,
      },
    },
    { labels: LABELS },
  ),
  object(kinds.DISRUPTION_BUDGETS, NAME, {
    spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow', selector: SELECTOR },
  }),
  when(
    value('podMonitor.enabled'),
    object(
      kinds.POD_MONITORS,
      NAME,
      { spec: { selector: SELECTOR, podMetricsEndpoints: [{ port: 'metrics', honorLabels: true }] } },
      { labels: new Merged(value('podMonitor.labels'), INSTALLED_LABELS) },
    ),
  ),
];
