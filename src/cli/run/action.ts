import { isSweep } from '../../api/inputs.ts';
import { UserError } from '../../util/errors.ts';
import { withRuns } from '../common/cluster.ts';
import { EXIT } from '../common/failure.ts';
import { interruption } from '../common/interrupt.ts';
import type { ClusterOptions } from '../common/options.ts';
import { warn } from '../common/output.ts';
import { printWorkloads } from '../common/print-workloads.ts';
import { follow } from './follow.ts';
import type { SandboxOptions } from './in-sandbox.ts';
import { Progress } from './progress.ts';
import { type Request, submissionFor } from './submission.ts';
import { inNamespace, submit } from './submit.ts';

/** `holdfast run`. Returns the exit code. */
export async function run(options: Request & ClusterOptions & SandboxOptions): Promise<number> {
  const workloads = await submissionFor(options);
  workloads.warnings.forEach(warn);
  if (options.failed && !workloads.runs.every(({ manifest }) => isSweep(manifest.spec)))
    throw new UserError('--failed prints inputs, so it needs --each.');
  if (options.dryRun) {
    const { namespace, output } = options;
    printWorkloads(namespace ? inNamespace(workloads, namespace, namespace) : workloads, output);
    return EXIT.ok;
  }
  const session = { progress: new Progress(), signal: interruption() };
  if (options.sandbox) {
    const { runInSandbox } = await import('./in-sandbox.ts');
    return runInSandbox(session, inNamespace(workloads, 'default', options.namespace), options);
  }
  return withRuns(options, async ({ api, namespace }) => {
    const submitted = await submit(api, inNamespace(workloads, namespace, options.namespace));
    return follow({ ...session, api }, submitted, options);
  });
}
