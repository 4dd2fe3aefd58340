import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { STATUS_NOT_SAVED, unsavedStatusId } from '../../api/unsaved-status.ts';
import { ApiError } from '../../kube/errors.ts';
import { formatCount } from '../../util/text.ts';
import type { Context } from '../context.ts';
import { announce, withJob } from '../events.ts';

/** The API server's own limit is a 413. etcd's, and that of the connection to it, come as a 500. */
const TOO_LARGE = /too large|larger than max/i;

function explain(run: Run, error: ApiError): string | undefined {
  if (error.code === 413 || TOO_LARGE.test(error.message)) {
    const size = formatCount(Math.ceil(Buffer.byteLength(JSON.stringify(run)) / 1024));
    return `The Run takes ${size} KiB, which leaves no room for its status in the cluster's limit for one object (usually 1,536 KiB), so it cannot go on. Move bulky data out of its pod templates and annotations, into a ConfigMap or a volume, and submit it again.`;
  }
  const isRefusal = (error.code < 500 && error.code !== 429) || error.message.includes('webhook');
  return isRefusal ? `The Run cannot go on, since its status cannot be saved: ${error.message}` : undefined;
}

/** Tells the Run and its job, unless the failure is one that passes by itself. */
export async function reportUnsavedStatus(context: Context, run: Run, error: unknown): Promise<void> {
  const message = error instanceof ApiError ? explain(run, error) : undefined;
  if (!message) return;
  const warning = { type: 'Warning', reason: STATUS_NOT_SAVED, message } as const;
  for (const object of withJob(run, jobOf(run)))
    await announce(context, object, warning, unsavedStatusId(run));
}
