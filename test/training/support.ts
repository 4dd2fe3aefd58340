import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';
import { standInCrds } from '../../src/formats/stand-in-crds.ts';
import { installCrds, supplyCrds } from '../../src/install/crds.ts';
import { findConda } from '../../src/sandbox/programs/conda.ts';
import { startTestSandbox, type TestSandbox } from '../support/cluster.ts';
import { root } from '../support/needs.ts';
import { startTestOperator, WITH_WEBHOOKS } from '../support/stage.ts';

/** Puts conda-forge's build of a framework first on PATH, installing it in the cache if need be. */
async function useFramework(name: string, packages: string[]) {
  const prefix = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'holdfast', `${name}-1`);
  if (!existsSync(join(prefix, 'bin/python'))) {
    const conda = findConda(process.env);
    if (!conda) throw new Error(`These tests need micromamba, mamba or conda, to install ${packages[0]}.`);
    process.stderr.write(`Installing ${packages[0]} in ${prefix}. This happens once.\n`);
    const args = [
      'create',
      '-y',
      '-q',
      '-p',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      ...packages,
    ];
    await promisify(execFile)(conda, args, { maxBuffer: 2 ** 26 });
  }
  process.env.PATH = join(prefix, 'bin') + delimiter + process.env.PATH;
}

export const example = (name: string) => join(root, 'examples', name);

/** A sandbox that adopts Kubeflow's kinds, and whose pods have the framework. */
export function trainingSandbox(name: string, packages: string[]) {
  const hostDir = mkdtempSync(join(tmpdir(), 'holdfast-training-'));
  const lab = {
    hostDir,
    sandbox: undefined as unknown as TestSandbox,
    result: (folder: string) => JSON.parse(readFileSync(join(hostDir, folder, 'result.json'), 'utf8')),
    /** Waits for the job's end, and gives its last condition, with the pods' logs if that is not success. */
    async outcome(job: string) {
      const { kubectl } = lab.sandbox;
      await kubectl(['wait', job, '--for=jsonpath={.status.completionTime}', '--timeout=240s']);
      const { stdout: state } = await kubectl(['get', job, '-o', 'jsonpath={.status.conditions[-1].type}']);
      if (state === 'Succeeded') return state;
      return `${state}\n${(await kubectl(['logs', '-l', 'holdfast.dev/run', '--prefix', '--tail=25'])).stdout}`;
    },
  };
  let operator;
  beforeAll(async () => {
    await useFramework(name, packages);
    const adopt = ['TFJob', 'PyTorchJob'] as const;
    lab.sandbox = await startTestSandbox({ nodes: 4, hostDir });
    await Promise.all([
      installCrds(lab.sandbox.api),
      supplyCrds(lab.sandbox.api, standInCrds([...adopt, 'JobSet'])),
    ]);
    operator = await startTestOperator(lab.sandbox, { adopt, ...WITH_WEBHOOKS });
  });
  afterAll(async () => {
    await operator?.stop();
    await lab.sandbox?.stop();
    rmSync(hostDir, { recursive: true, force: true });
  });
  return lab;
}
