import * as z from 'zod';
import { IndexSet } from '../util/index-set.ts';
import type { KubeObject, Manifest } from './kubernetes.ts';
import { dnsLabel } from './names.ts';
import { type Problem, problemsOf } from './problems.ts';
import { specProblems } from './run-rules.ts';
import { type Role, type RunSpec, type RunSpecInput, runSpecSchema } from './run-spec.ts';
import type { RunStatus } from './run-status.ts';

/** A stored Run. The CRD has filled in its defaults. */
export interface Run extends KubeObject {
  spec: RunSpec;
  status?: RunStatus;
}

export interface RunManifest extends Manifest {
  kind: 'Run';
  spec: RunSpecInput;
}

export type ParsedSpec = { ok: true; spec: RunSpec } | { ok: false; problems: Problem[] };

/** Fills in defaults and applies every rule that needs no cluster. Paths start at `spec`. */
export function parseRunSpec(input: unknown): ParsedSpec {
  const parsed = z.object({ spec: runSpecSchema }).safeParse({ spec: input }, { reportInput: true });
  if (!parsed.success) return { ok: false, problems: problemsOf(parsed.error) };
  const spec = parsed.data.spec as RunSpec;
  const problems = specProblems(spec);
  return problems.length === 0 ? { ok: true, spec } : { ok: false, problems };
}

export function hasEnded(run: Pick<Run, 'status'>): boolean {
  return run.status?.phase === 'Succeeded' || run.status?.phase === 'Failed';
}

/** The indexes that a role is to run. */
export function indexesOf(role: Pick<Role, 'replicas' | 'indexes'>): IndexSet {
  const all = IndexSet.below(role.replicas);
  return role.indexes === undefined ? all : all.intersect(IndexSet.decode(role.indexes));
}

/** Whether its pods wait for the Run's own Service. Those with a subdomain of their own use any of that name. */
export function hasPeers({ roles }: RunSpec): boolean {
  const size = roles.reduce((sum, { replicas }) => sum + replicas, 0);
  return size > 1 && roles.some(({ template }) => !template.spec.subdomain);
}

/** The name of the one Service that the Run must make before it starts a pod. */
export function awaitedService({ metadata: { name }, spec: written }: RunManifest): string | undefined {
  const parsed = parseRunSpec(written);
  if (!parsed.ok || parsed.spec.service !== 'Headless' || !hasPeers(parsed.spec)) return undefined;
  const awaited = parsed.spec.serviceName ?? name;
  return awaited && dnsLabel(awaited);
}

export function mainContainersOf(role: Role): string[] {
  return role.mainContainer ? [role.mainContainer] : role.template.spec.containers.map(({ name }) => name);
}
