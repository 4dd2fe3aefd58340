import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { KubeObject } from '../api/kubernetes.ts';
import { messageOf } from '../util/text.ts';
import type { GangScheduler } from '../engine/run/world.ts';
import { type Api, refOf, type Resource } from '../kube/api.ts';
import type { Clock } from '../util/clock.ts';
import { Informer, type InformerOptions } from '../kube/informer.ts';
import type { WorkQueue } from '../kube/work-queue.ts';
import { counter } from './monitoring/instruments.ts';
import { measuredQueue } from './monitoring/measured-queue.ts';
import { firstTimeWithin } from '../util/recent.ts';

/** The same failure of the same thing is logged this often, and at the debug level in between. */
const REPEAT_LOG_AFTER = 300_000;

const WATCH_FAILURES = {
  name: 'holdfast_watch_failures_total',
  help: 'Lists and watches that failed, and were tried again.',
};

/** All that a controller may touch of the outside. */
export interface Context {
  api: Api;
  clock: Clock;
  log: Logger;
  metrics?: Registry;

  /** The namespaces to act in. Default: all. */
  namespaces?: readonly string[];
  /** Default: those that are found running. */
  gangSchedulers?: readonly GangScheduler[];
  /** Whether the cluster is GKE Autopilot. Default: as it appears. */
  autopilot?: boolean;
  /** Whether Runs' pods' logs may be read. Default: yes. */
  readLogs?: boolean;
  /** Whether the end of a failed container's log becomes its termination message. Default: true. */
  logFallback?: boolean;
}

/** Whether this operator acts in the namespace. Other operators may act in the rest. */
export function actsIn({ namespaces }: Context, namespace: string): boolean {
  return namespaces?.includes(namespace) ?? true;
}

export function watchedOnly<T extends KubeObject>(
  context: Context,
  options: InformerOptions<T>,
): InformerOptions<T> {
  if (!context.namespaces) return options;
  const { trim = (object: T): T => object } = options;
  const isWatched = ({ metadata }: T): boolean => !metadata.namespace || actsIn(context, metadata.namespace);
  return { ...options, trim: (object) => (isWatched(object) ? trim(object) : undefined) };
}

export function informerOf<T extends KubeObject>(
  context: Context,
  resource: Resource<T>,
  options: InformerOptions<T>,
): Informer<T> {
  const { api, clock, log } = context;
  const labels = { resource: resource.plural };
  const failures = counter(context, WATCH_FAILURES, [labels]);
  const isNew = firstTimeWithin(clock, REPEAT_LOG_AFTER);
  return new Informer(api, resource, {
    ...watchedOnly(context, options),
    clock,
    onError: (cause) => {
      const error = messageOf(cause);
      failures.inc(labels);
      log[isNew(error) ? 'warn' : 'debug']({ ...labels, error }, 'watch failed; trying again');
    },
  });
}

/** How the keys of a queue are read. By default they are `namespace/name`, and logged whole under the subject. */
interface Keys {
  namespaceOf?: (key: string) => string | undefined;
  logFields?: (key: string) => object;
}

const KEYS: Record<string, Keys> = {
  namespace: { namespaceOf: (key) => key },
  // Events are paced for the whole cluster.
  event: { namespaceOf: () => undefined },
  pod: { logFields: (key) => ({ namespace: refOf(key).namespace, pod: refOf(key).name }) },
};

/** A queue whose failures are logged under `subject`, and tried again. Its metrics carry `name`. */
export function queueOf(
  context: Context,
  subject: string,
  workers: number,
  handle: (key: string) => Promise<void>,
  name = subject,
): WorkQueue {
  const { clock, log } = context;
  const isNew = firstTimeWithin(clock, REPEAT_LOG_AFTER);
  const { namespaceOf = (key: string) => refOf(key).namespace, logFields } = KEYS[subject] ?? {};
  const onError = (key: string, cause: unknown): void => {
    const error = messageOf(cause);
    const about = logFields?.(key) ?? { [subject]: key };
    log[isNew(`${key} ${error}`) ? 'error' : 'debug']({ ...about, error }, 'pass failed; trying again');
  };

  return measuredQueue(context, name, { clock, workers, namespaceOf, handle, onError });
}
