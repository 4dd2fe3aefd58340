/** What the flags of `run-flags.ts` do to a Run. Pure. */
import { readHealingSettings } from '../../api/healing-settings.ts';
import type { Container } from '../../api/kubernetes.ts';
import { KUEUE_QUEUE } from '../../api/kueue.ts';
import { dnsLabel } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import type { RunManifest } from '../../api/run.ts';
import type { RoleInput, RunSpecInput } from '../../api/run-spec.ts';
import { asLiteral } from '../../engine/run/placeholder.ts';
import { UserError } from '../../util/errors.ts';
import { nestedAt, valueAt } from '../../util/json.ts';
import { mergePatch } from '../../util/merge-patch.ts';
import { HEALING_FLAGS, type RunFlags } from './run-flags.ts';

const GPU = 'nvidia.com/gpu';

/** The container that does a role's work: its main container, or else its first. */
function workerOf({ mainContainer, template: { spec } }: RoleInput): Container | undefined {
  return spec.containers.find(({ name }) => name === (mainContainer ?? name));
}

function resourcesWith({ resources }: Container, { cpu, memory, gpus }: RunFlags): Container['resources'] {
  if (cpu === undefined && memory === undefined && gpus === undefined) return resources;
  const [requests, limits] = [{ ...resources?.requests }, { ...resources?.limits }];
  if (cpu) requests['cpu'] = cpu;
  if (cpu && parseQuantity(limits['cpu'] ?? cpu) < parseQuantity(cpu)) limits['cpu'] = cpu;
  if (memory) requests['memory'] = limits['memory'] = memory;
  if (gpus !== undefined) {
    delete requests[GPU];
    if (gpus > 0) limits[GPU] = String(gpus);
    else delete limits[GPU];
  }
  return { ...resources, requests, limits };
}

/** `added` replaces the items that have its keys. */
function overriding<T>(own: T[] | undefined, added: T[], keyOf: (item: T) => string): T[] | undefined {
  if (added.length === 0) return own;
  return [...new Map([...(own ?? []), ...added].map((item) => [keyOf(item), item])).values()];
}

function roleWith(role: RoleInput, flags: RunFlags): RoleInput {
  const { spec } = role.template;
  const variables = (flags.env ?? []).map(([name, value]) => ({ name, value: asLiteral(value) }));
  const claims = flags.volume ?? [];
  const volumeOf = (claim: string): string => dnsLabel(`claim-${claim}`);
  const mounts = claims.map(([claim, mountPath]) => ({ name: volumeOf(claim), mountPath }));
  const volumes = claims.map(([claimName]) => ({
    name: volumeOf(claimName),
    persistentVolumeClaim: { claimName },
  }));
  const containers = spec.containers.map((container) =>
    container === workerOf(role)
      ? {
          ...container,
          env: overriding(container.env, variables, ({ name }) => name),
          resources: resourcesWith(container, flags),
          volumeMounts: overriding(container.volumeMounts, mounts, ({ mountPath }) => mountPath),
        }
      : container,
  );
  return {
    ...role,
    parallelism: flags.parallelism ?? role.parallelism,
    indexesPerPod: flags.perPod ?? role.indexesPerPod,
    template: {
      ...role.template,
      spec: { ...spec, containers, volumes: overriding(spec.volumes, volumes, ({ name }) => name) },
    },
  };
}

function withSettings(spec: RunSpecInput, flags: RunFlags): RunSpecInput {
  const given = Object.fromEntries(HEALING_FLAGS.map(({ key, option }) => [key, valueAt(flags, option)]));
  const { values, problems } = readHealingSettings(given);
  const nameOf = (key: unknown): string | undefined => HEALING_FLAGS.find((flag) => flag.key === key)?.name;
  if (problems.length > 0)
    throw new UserError(
      problems.map(({ path, message }) => `--${nameOf(path.at(-1))} ${message}.`).join('\n'),
    );
  const patches = values.map(({ field, value }) => nestedAt(field, value));
  // A Job's backoffLimit would otherwise still end the Run first.
  if (flags.retries !== undefined)
    patches.push({ retries: { failures: flags.retries, totalFailures: null } });
  return patches.reduce((before, patch) => mergePatch(before, patch), spec) as RunSpecInput;
}

/** Most likely --memory and --max-memory were swapped, and nothing would ever be raised. */
function checkMaxMemory(roles: RoleInput[], { maxMemory }: RunFlags): void {
  if (maxMemory === undefined) return;
  const sizes = roles
    .flatMap(({ template }) => [template.spec, ...template.spec.containers])
    .flatMap(({ resources }) => resources?.limits?.['memory'] ?? resources?.requests?.['memory'] ?? []);
  if (sizes.length > 0 && sizes.every((size) => parseQuantity(size) > parseQuantity(maxMemory)))
    throw new UserError(`--max-memory ${maxMemory} is less than the ${sizes[0]} that a pod starts with.`);
}

/** Resources, variables and volumes go to the worker of each role that does not merely serve. */
export function applyRunFlags(run: RunManifest, flags: RunFlags): RunManifest {
  const { metadata, spec } = run;
  const roles = spec.roles.map((role) => (role.purpose === 'Serve' ? role : roleWith(role, flags)));
  const changed = withSettings({ ...spec, roles }, flags);
  checkMaxMemory(roles, flags);
  return {
    ...run,
    metadata: flags.queue
      ? { ...metadata, labels: { ...metadata.labels, [KUEUE_QUEUE]: flags.queue } }
      : metadata,
    spec: changed,
  };
}
