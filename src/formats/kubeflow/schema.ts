/** The specs of Kubeflow's kinds, the defaults that their controller fills in, and what it refuses. */
import * as z from 'zod';
import type { JobKind } from '../../api/job-kinds.ts';
import type { PodTemplate } from '../../api/kubernetes.ts';
import type { FieldPath } from '../../api/problems.ts';
import { withArticle } from '../../util/text.ts';
import { podTemplateSchema } from '../pod-schema.ts';
import { suggestion } from '../spelling.ts';
import type { Diagnostics } from '../translation.ts';

export const count = z.int32().min(0);

const replicaSpec = z.strictObject({
  replicas: count.optional(),
  restartPolicy: z.enum(['Never', 'OnFailure', 'Always', 'ExitCode']).optional(),
  template: podTemplateSchema,
});

/** Before `runPolicy` existed, these stood directly under `spec`. */
const OLD_POLICY = {
  cleanPodPolicy: z.enum(['All', 'Running', 'None']).optional(),
  backoffLimit: count.optional(),
  activeDeadlineSeconds: z.int().min(0).optional(),
  ttlSecondsAfterFinished: count.optional(),
};
export const OLD_POLICY_FIELDS = Object.keys(OLD_POLICY) as (keyof typeof OLD_POLICY)[];

const runPolicy = z.strictObject({
  ...OLD_POLICY,
  suspend: z.boolean().optional(),
  managedBy: z.string().optional(),
  schedulingPolicy: z
    .strictObject({
      minAvailable: count.optional(),
      queue: z.string().optional(),
      minResources: z.record(z.string(), z.union([z.string(), z.number()])).optional(),
      priorityClass: z.string().optional(),
      scheduleTimeoutSeconds: count.optional(),
    })
    .optional(),
});

export function specSchemaOf({ type, fields }: KubeflowKind): z.ZodType {
  const roles = { [type.rolesField ?? '']: z.record(z.string(), replicaSpec) };
  return z.strictObject({ ...OLD_POLICY, runPolicy: runPolicy.optional(), ...roles, ...fields?.shape });
}

type ReplicaSpec = Omit<z.output<typeof replicaSpec>, 'template'> & { template: PodTemplate };
export type RunPolicy = z.output<typeof runPolicy>;

export interface KubeflowKind {
  type: JobKind;
  /** The fields of its spec beside its roles and `runPolicy`. */
  fields?: z.ZodObject;
  /** In order of rank. */
  types: string[];
  hasOneMaster?: boolean;
  /** Its translation writes its pods' hostnames into variables or files, so they must not change with the Run's name. */
  namesHosts?: boolean;
  /** The one role that it cannot do without. Default: a Chief, a Master or a Worker will do. */
  needs?: string;
  /** The name of its controller, if that is not the training operator. */
  operator?: string;
  /** The name that its main container must have, and that one's port. */
  container?: string;
  port?: { name: string; containerPort: number };
}

export interface Replicas extends Required<ReplicaSpec> {
  /** In lowercase, as in the names of pods. */
  name: string;
  path: FieldPath;
}

export const isLeader = ({ name }: { name: string }): boolean => name === 'chief' || name === 'master';

export function replicasOf(
  kind: KubeflowKind,
  jobSpec: Record<string, unknown>,
  diagnostics: Diagnostics,
): Replicas[] {
  const { rolesField = '', restartPolicy: usual = 'Never' } = kind.type;
  const known = kind.types.map((type) => type.toLowerCase());
  const all = Object.entries(jobSpec[rolesField] as Record<string, ReplicaSpec>).map(
    ([type, spec]): Replicas => {
      const { replicas = 1, restartPolicy = usual, template } = spec;
      return {
        name: type.toLowerCase(),
        replicas,
        restartPolicy,
        template,
        path: ['spec', rolesField, type],
      };
    },
  );
  for (const one of all) {
    const { name, path, template, replicas } = one;
    if (!known.includes(name)) {
      const hint = suggestion(String(path.at(-1)), kind.types);
      diagnostics.refuse(path, `is not a role of ${withArticle(kind.type.kind)}. ${hint}`);
    } else if (all.find((other) => other.name === name || (isLeader(other) && isLeader(one))) !== one) {
      diagnostics.refuse(
        path,
        isLeader(one) ? 'there can be only one Chief or Master' : 'duplicate: this role is given twice',
      );
    }
    if (kind.hasOneMaster && isLeader(one) && replicas !== 1)
      diagnostics.refuse([...path, 'replicas'], 'must be 1 for the Master');
    const containers = [...path, 'template', 'spec', 'containers'];
    if (kind.container && !template.spec.containers.some((container) => container.name === kind.container))
      diagnostics.refuse(containers, `must include a container named ${kind.container}`);
    template.spec.containers.forEach(({ image, ports }, i) => {
      if (!image) diagnostics.refuse([...containers, i, 'image'], 'is required');
      if (ports && !(Array.isArray(ports) && ports.every(Boolean)))
        diagnostics.refuse([...containers, i, 'ports'], 'must be a list');
    });
  }
  const needed = kind.needs ?? [...new Set([kind.types[0], 'Worker'])].join(' or a ');
  const suffices = (one: Replicas): boolean =>
    kind.needs ? one.name === kind.needs.toLowerCase() : isLeader(one) || one.name === 'worker';
  if (!all.some((one) => one.replicas > 0 && suffices(one)))
    diagnostics.refuse(['spec', rolesField], `needs a ${needed}, with at least one replica`);
  return all.toSorted((a, b) => known.indexOf(a.name) - known.indexOf(b.name));
}
