/** `--failed`: a sweep's failed inputs, one on each line, for the `--each` of the next. */
import { isSweep } from '../../api/inputs.ts';
import type { Run } from '../../api/run.ts';
import type { Api } from '../../kube/api.ts';
import { readInputs } from '../../kube/inputs.ts';
import { UserError } from '../../util/errors.ts';
import { printExactly } from '../common/output.ts';
import { failedInputs } from './sweep.ts';

export async function printFailedInputs(api: Api, run: Run): Promise<void> {
  if (!isSweep(run.spec))
    throw new UserError(`--failed prints inputs, and Run ${run.metadata.name} was not made with --each.`);
  const failed = failedInputs(run, await readInputs(api, run));
  if (failed.length > 0) printExactly(failed.join('\n'));
}
