/** What `holdfast run` is to submit: the files' objects, or a Run made from flags, with the flags applied. */
import { randomBytes } from 'node:crypto';
import { type FieldPath, formatPath } from '../../api/problems.ts';
import { parseRunSpec, type RunManifest } from '../../api/run.ts';
import type { RuntimeRef } from '../../formats/trainjob/runtimes.ts';
import type { Workloads } from '../../formats/workloads.ts';
import { UserError } from '../../util/errors.ts';
import { withConnection } from '../common/cluster.ts';
import { loadWorkloads } from '../common/manifests.ts';
import type { ClusterOptions } from '../common/options.ts';
import { applyRunFlags } from '../common/run-changes.ts';
import { hasRunFlags, type RunFlags } from '../common/run-flags.ts';
import { loadInputs } from './input-list.ts';
import { readRuntimes } from './runtimes.ts';
import type { Located } from './submit.ts';
import { asSweep, DEFAULT_PARALLELISM, nameAfter, runOfImage } from './sweep.ts';

export interface Request extends RunFlags {
  filename?: string[];
  image?: string;
  /** The words after `--`. */
  command: string[];
  each?: string;
  replicas?: number;
  name?: string;
  dryRun?: boolean;
  sandbox?: boolean;
}

const FLAG_OF_FIELD = new Map([
  ['name', '--name'],
  ['namespace', '--namespace'],
  ['image', '--image'],
  ['replicas', '--replicas'],
  ['parallelism', '--parallelism'],
  ['indexesPerPod', '--per-pod'],
]);

function fromImage({ image = '', command, name, dryRun, sandbox }: Request): Workloads {
  // What is kept in git needs a name that stays the same. Other sweeps must not collide.
  const suffix = dryRun || sandbox ? '' : `-${randomBytes(3).toString('hex')}`;
  // The sandbox's pods run on this machine, where a relative path means the user's folder.
  const workingDir = sandbox ? process.cwd() : undefined;
  const manifest = runOfImage(name ?? nameAfter(image) + suffix, image, command, workingDir);
  const locate = (path: FieldPath): string =>
    FLAG_OF_FIELD.get(String(path.at(-1))) ?? (formatPath(path) || 'the Run');
  return { runs: [{ manifest, locate }], dispatchers: [], companions: [], warnings: [] };
}

function checked({ manifest, locate }: Located<RunManifest>): Located<RunManifest> {
  const parsed = parseRunSpec(manifest.spec);
  if (parsed.ok) return { manifest, locate };
  throw new UserError(parsed.problems.map(({ path, message }) => `${locate(path)}: ${message}`).join('\n'));
}

function withFlags({ manifest, locate }: Located<RunManifest>, request: Request): Located<RunManifest> {
  const { name } = request;
  const metadata = name ? { ...manifest.metadata, name, generateName: undefined } : manifest.metadata;
  return { manifest: applyRunFlags({ ...manifest, metadata }, request), locate };
}

export async function submissionFor(request: Request & ClusterOptions): Promise<Workloads> {
  const { filename, each, replicas, name, sandbox } = request;
  const fromCluster = sandbox
    ? undefined
    : (refs: RuntimeRef[]) => withConnection(request, (cluster) => readRuntimes(cluster, refs));
  const workloads = filename ? await loadWorkloads(filename, fromCluster) : fromImage(request);
  const { dispatchers, companions, warnings } = workloads;
  const isForOne = (each ?? replicas ?? name) !== undefined;
  if (!isForOne && !hasRunFlags(request)) return workloads;
  if (dispatchers[0])
    throw new UserError(`${dispatchers[0].locate([])}: flags cannot change a Dispatcher. Edit its manifest.`);
  const runs = workloads.runs.map((run) => withFlags(run, request));
  const [first, second] = runs;
  if (second && isForOne)
    throw new UserError(`${second.locate([])}: is a second job. --each, --replicas and --name are for one.`);
  const work = each === undefined ? replicas : await loadInputs(each);
  if (!first || work === undefined) return { ...workloads, runs: runs.map(checked) };

  const sweep = asSweep(first.manifest, work, DEFAULT_PARALLELISM[sandbox ? 'sandbox' : 'cluster']);
  const lists = sweep.configMaps.map((manifest) => ({ manifest, locate: () => `the inputs of ${each}` }));
  return {
    runs: [checked({ ...first, manifest: sweep.run })],
    dispatchers,
    companions: [...companions, ...lists],
    warnings: [...warnings, ...sweep.warnings],
  };
}
