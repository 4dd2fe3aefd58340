/**
 * Enough of a pod template to catch the common slips with no cluster. The API server has the last word, so
 * a field that resembles no known one passes through: it may belong to a newer Kubernetes.
 */
import * as z from 'zod';
import type { Container, PodSpec } from '../api/kubernetes.ts';
import type { FieldPath } from '../api/problems.ts';
import { dnsLabelSchema, templateMetadataSchema } from './metadata.ts';
import { nearest } from './spelling.ts';
import type { Diagnostics } from './translation.ts';

const words = (text: string): string[] => text.trim().split(/\s+/);

const POD_FIELDS = words(`
  activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
  ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride
  imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName
  readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates
  schedulingGroup securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace
  subdomain terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes workloadRef`);

const CONTAINER_FIELDS = words(`
  args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe resizePolicy
  resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
  terminationMessagePolicy tty volumeDevices volumeMounts workingDir`);

const quantity = z.custom(
  (value) => /^\+?(?:\d+\.?\d*|\.\d+)(?:[KMGTPE]i|[numkMGTPE]|[eE][-+]?\d+)?$/.test(String(value)),
  'must be a quantity such as 2, 500m or 4Gi',
);
const quantities = z.record(z.string(), quantity).optional();

export const containerSchema = z.looseObject({
  name: dnsLabelSchema,
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  env: z
    .array(
      z.strictObject({
        name: z.string(),
        value: z.string().optional(),
        valueFrom: z.looseObject({}).optional(),
      }),
    )
    .optional(),
  resources: z
    .strictObject({ limits: quantities, requests: quantities, claims: z.unknown().optional() })
    .optional(),
  volumeMounts: z.array(z.looseObject({ name: z.string(), mountPath: z.string() })).optional(),
});

export const podTemplateSchema = z.strictObject({
  metadata: templateMetadataSchema.optional(),
  spec: z.looseObject({
    containers: z.array(containerSchema).min(1),
    initContainers: z.array(containerSchema).optional(),
    restartPolicy: z.enum(['Never', 'OnFailure', 'Always']).optional(),
    nodeSelector: z.record(z.string(), z.string()).optional(),
    volumes: z.array(z.looseObject({ name: z.string() })).optional(),
  }),
});

function checkFields(fields: PodSpec | Container, path: FieldPath, diagnostics: Diagnostics): void {
  const [known, other, home] =
    'containers' in fields
      ? [POD_FIELDS, CONTAINER_FIELDS, 'a container']
      : [CONTAINER_FIELDS, POD_FIELDS, "the pod's spec"];
  for (const field of Object.keys(fields).filter((name) => !known.includes(name))) {
    const meant = nearest(field, known);
    if (other.includes(field))
      diagnostics.refuse([...path, field], `is a field of ${home}. Check its indentation`);
    else if (meant) diagnostics.refuse([...path, field], `is not a known field. Did you mean ${meant}?`);
    else
      diagnostics.warn(
        [...path, field],
        'is not a field that Holdfast knows; the cluster may refuse the pods',
      );
  }
}

export function checkPodFields(spec: PodSpec, path: FieldPath, diagnostics: Diagnostics): void {
  checkFields(spec, path, diagnostics);
  for (const list of ['initContainers', 'containers'] as const) {
    spec[list]?.forEach((member, i) => checkFields(member, [...path, list, i], diagnostics));
  }
}
