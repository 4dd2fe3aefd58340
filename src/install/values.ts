/** The settings of an installation. The chart's `values.yaml` and its schema come from here. */
import * as z from 'zod';
import packageJson from '../../package.json' with { type: 'json' };
import { DEFAULT_REPORT_LABELS, MAX_REPORT_LABELS } from '../api/daily-total.ts';
import { stringMap } from '../api/field-schemas.ts';
import { ADOPTION_WORDS } from '../api/job-kinds.ts';
import { UserError } from '../util/errors.ts';
import { formatPath, problemsOf } from '../api/problems.ts';
import image from './image.json' with { type: 'json' };
import { mergePatch } from '../util/merge-patch.ts';

export const namespaceSchema = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be the name of a namespace');

const word = z.string().regex(/^\S+$/, 'must be text without spaces');
const port = z.int().min(1024).max(65_535);
const anyMap = z.record(z.string(), z.unknown());
const flag = (preset: boolean, description: string): z.ZodDefault<z.ZodBoolean> =>
  z.boolean().default(preset).describe(description);
const listOf = <T extends z.ZodType>(item: T, description: string): z.ZodDefault<z.ZodArray<T>> =>
  z.array(item).default([]).describe(description);
const namespaces = (description: string): z.ZodDefault<z.ZodArray<z.ZodString>> =>
  z
    .array(namespaceSchema)
    .refine((names) => new Set(names).size === names.length, 'must not name a namespace twice')
    .default([])
    .meta({ description, uniqueItems: true });

export const valuesSchema = z.strictObject({
  image: z
    .strictObject({
      repository: word.default(image.repository).describe('Where you pushed the image.'),
      tag: word.default(packageJson.version).describe('It may end in a digest, as in 1.2.3@sha256:...'),
      pullPolicy: z.enum(['IfNotPresent', 'Always', 'Never']).default('IfNotPresent'),
    })
    .prefault({}),
  imagePullSecrets: listOf(z.strictObject({ name: word }), "As in a pod's spec."),

  observeOnly: flag(false, 'Only record Incidents and daily totals. Run no jobs, and protect none.'),
  namespaces: namespaces('The namespaces in which the operator may act. Empty means all.'),
  secretNamespaces: namespaces(
    "Where the operator may use Secrets: for Dispatchers, MPIJobs and Volcano's ssh plugin. Empty means nowhere.",
  ),
  allowQueues: listOf(
    word,
    "The queues that Dispatchers may reach. Write each as for the operator's --allow-queue.",
  ),
  adopt: listOf(
    z.enum([...ADOPTION_WORDS.keys()]),
    `Run these kinds in their own controller's place: ${[...ADOPTION_WORDS.keys()].join(', ')}.`,
  ),
  adoptNamespaces: namespaces('Adopt jobs only in these namespaces. Empty means wherever the operator acts.'),
  autoscalers: listOf(
    word,
    'More accounts to treat as autoscalers, whose evictions are refused. * matches anything.',
  ),
  readLogs: flag(
    true,
    "Read Runs' logs, to find stalls and checkpoints. This lets the operator's account read any pod's log where it acts.",
  ),
  reportLabels: z
    .array(word)
    .max(MAX_REPORT_LABELS)
    .default([])
    .describe(
      `The labels by which holdfast report can group. Empty means ${DEFAULT_REPORT_LABELS.join(', ')}.`,
    ),
  labelGpuNodes: flag(false, "Give new GPU nodes their provider's accelerator label."),
  logFallback: flag(true, "Save the end of a failed container's log in its Run's status and its Incident."),
  logLevel: z.enum(['debug', 'info', 'warn', 'error']).default('info'),
  extraArgs: listOf(z.string(), 'More flags for holdfast operator, such as --max-protection=2d.'),
  extraRules: listOf(anyMap, "More rules for the operator's ClusterRole, as for reading other kinds of job."),

  kueue: z
    .strictObject({
      requireQueue: flag(false, 'Refuse Runs and Dispatchers that name no queue, in every namespace.'),
      serviceAccount: z
        .string()
        .default('kueue-controller-manager')
        .describe("Kueue's account, which is allowed to read Runs. Empty grants nothing."),
      namespace: namespaceSchema.default('kueue-system').describe('Where that account is.'),
    })
    .prefault({}),
  webhooks: z
    .strictObject({
      enabled: flag(
        true,
        'Without webhooks, no eviction is refused, and verdicts less often say who ended a pod.',
      ),
      port: port
        .default(9443)
        .describe("The API server must be able to reach the operator's pods on this port."),
    })
    .prefault({}),
  httpPort: port.default(8080).describe('The port for the probes and /metrics.'),
  hostNetwork: flag(false, "Turn this on if the API server cannot reach the pods' network."),
  podMonitor: z
    .strictObject({
      enabled: flag(false, "Add a PodMonitor. It needs the Prometheus operator's CRD."),
      labels: stringMap.default({}).describe('What your Prometheus selects PodMonitors by.'),
    })
    .prefault({}),
  serviceAccount: z
    .strictObject({
      annotations: stringMap.default({}).describe("For a cloud's workload identity."),
    })
    .prefault({}),

  replicas: z
    .int()
    .min(0)
    .max(9)
    .default(2)
    .describe('One replica leads and does the work. All of them answer webhooks.'),
  protectOperator: flag(true, "Keep the autoscalers from removing the nodes of the operator's own pods."),
  resources: anyMap.default({ requests: { cpu: '100m', memory: '256Mi' }, limits: { memory: '1Gi' } }),
  env: listOf(anyMap, 'More environment variables for the operator, such as HTTPS_PROXY.'),
  nodeSelector: stringMap.default({ 'kubernetes.io/os': 'linux' }),
  tolerations: z.array(anyMap).default([]),
  affinity: anyMap.default({}),
  priorityClassName: z.string().default(''),
  podLabels: stringMap.default({}),
  podAnnotations: stringMap.default({}),

  installCrds: flag(true, 'Install and upgrade the CRDs. They stay when the release is removed.'),
  forceUninstall: flag(false, 'Let helm uninstall go ahead while jobs are running.'),
  global: anyMap.default({}).describe('Unused. Helm sets it in a subchart.'),
});

export type Values = z.output<typeof valuesSchema>;

export const DEFAULT_VALUES: Values = valuesSchema.parse({});

/** Later layers win. */
export function valuesOf(layers: object[]): Values {
  // Helm lays its values over one another in the same way.
  const merged = layers.reduce((base, layer) => mergePatch(base, layer), DEFAULT_VALUES as unknown);
  const parsed = valuesSchema.safeParse(merged, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = problemsOf(parsed.error).map(({ path, message }) => `${formatPath(path)} ${message}`);
  throw new UserError(`the values are not valid: ${problems.join('; ')}`);
}
