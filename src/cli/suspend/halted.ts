import type { Run } from '../../api/run.ts';
import type { Api } from '../../kube/api.ts';
import { RUNS } from '../../kube/resources.ts';
import { sleep, systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { suspendAtSource } from './at-source.ts';

const OPERATOR_WAIT = 30_000;
const POLL_INTERVAL = 200;

export const isHalted = (run: Run | undefined): boolean => run?.status?.reason === 'Halted';

/** The operator forgets a rule's halt once it sees the Run suspended. That leaves an ordinary Run to resume. */
export async function liftHalt(api: Api, run: Run): Promise<void> {
  const { subject } = await suspendAtSource(api, run, true);
  const deadline = Date.now() + OPERATOR_WAIT;
  while (isHalted(await api.get(RUNS, run.metadata))) {
    if (Date.now() > deadline)
      throw new UserError(
        `${subject} is still halted. See that an operator is running, and resume it again.`,
      );
    await sleep(systemClock, POLL_INTERVAL);
  }
}
