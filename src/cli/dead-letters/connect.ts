/** The way from the user's machine to a Dispatcher's queue, and whose credentials are used on it. */
import type { Dispatcher } from '../../api/dispatcher.ts';
import type { Api } from '../../kube/api.ts';
import { readCredentials } from '../../operator/dispatchers/credentials.ts';
import { isAllowed, placeOf } from '../../queues/allow-list.ts';
import { openDeadLetters } from '../../queues/open.ts';
import type { DeadLetters, QueueError } from '../../queues/queue.ts';
import { IdentityError } from '../../queues/sqs/identity.ts';
import { UserError } from '../../util/errors.ts';
import type { AllowQueueOptions } from '../common/allow-queue-option.ts';

export interface ConnectOptions extends AllowQueueOptions {
  address?: string;
  secret: boolean;
}

export async function connect(
  api: Api,
  dispatcher: Dispatcher,
  options: ConnectOptions,
): Promise<DeadLetters> {
  const { metadata, spec } = dispatcher;
  const credentials = options.secret
    ? await readCredentials(api, dispatcher)
    : { username: process.env['REDIS_USERNAME'], password: process.env['REDIS_PASSWORD'] };
  // Whoever wrote the Dispatcher chose the queues, and must not get to aim the user's own credentials.
  const usesOwn = spec.source.sqs ? !credentials.accessKeyId : !options.secret && !options.address;
  const permit = (target: URL): void => {
    if (!usesOwn || isAllowed(options.allowQueue ?? [], metadata.namespace, target)) return;
    const place = placeOf(target);
    throw new UserError(
      `your own credentials would be used on ${place}, which the Dispatcher's author chose.\nIf that is right, add: --allow-queue ${place}`,
    );
  };
  const { leaseSeconds } = spec;
  return openDeadLetters(spec.source, {
    credentials,
    permit,
    via: options.address,
    leaseSeconds,
    consumer: '',
    now: Date.now,
  });
}

/** A driver's message is written for a Dispatcher's status. This words it for someone at a terminal. */
export function explain(error: QueueError, { secret }: ConnectOptions): string {
  const { reason, message } = error;
  if (error instanceof IdentityError) {
    return reason === 'Unreachable'
      ? `STS did not give you AWS credentials: ${error.code}.`
      : 'no AWS credentials were found for you. Log in as for the aws command, or set AWS_PROFILE.';
  }
  if (reason === 'Unreachable')
    return `${message}\nThis command connects from your machine. For a queue inside the cluster, run kubectl port-forward and give --address.`;
  const isRefused = reason === 'Forbidden' || reason === 'BadCredentials';
  return isRefused && secret
    ? `${message}\nTo use your own credentials instead of the Secret's, add --no-secret.`
    : message;
}
