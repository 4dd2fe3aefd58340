/** Picks a driver, and loads it only then: the clients are large. */
import type { Source } from '../api/dispatcher-spec.ts';
import { rowOf, type Settings, type SourceName } from '../api/queue-sources.ts';
import { type DeadLetters, type Gauge, type Queue, QueueError, type QueueOptions } from './queue.ts';

interface Driver<Name extends SourceName> {
  /** Reads the depth, and changes nothing. */
  openGauge(settings: Settings<Name>, options: QueueOptions): Gauge;
  /** Absent, or gives nothing, if messages cannot be leased. */
  openQueue?(settings: Settings<Name>, options: QueueOptions): Queue | undefined;
  /** Absent if it has none. */
  openDeadLetters?(settings: Settings<Name>, options: QueueOptions): DeadLetters | Promise<DeadLetters>;
}

const DRIVERS: { [Name in SourceName]: () => Promise<Driver<Name>> } = {
  sqs: () => import('./sqs/driver.ts'),
  redisStream: () => import('./redis/stream.ts'),
  redisList: () => import('./redis/depth.ts'),
};

async function open<T>(
  source: Source,
  use: (driver: Driver<SourceName>, settings: Settings<SourceName>) => T | undefined,
  refusal = 'This version of the operator cannot receive from this source.',
): Promise<T> {
  const name = rowOf(source)?.name;
  const opened = name && source[name] && use(await DRIVERS[name](), source[name]);
  if (opened) return opened;
  throw new QueueError('QueueError', refusal);
}

export const openQueue = (source: Source, options: QueueOptions): Promise<Queue> =>
  open(source, (driver, settings) => driver.openQueue?.(settings, options));

export const openGauge = (source: Source, options: QueueOptions): Promise<Gauge> =>
  open(source, (driver, settings) => driver.openGauge(settings, options));

export const openDeadLetters = async (source: Source, options: QueueOptions): Promise<DeadLetters> =>
  open(
    source,
    (driver, settings) => driver.openDeadLetters?.(settings, options),
    'This kind of queue has no dead letters.',
  );
