/** A Redis stream and consumer group. An entry's lease is its idle time in the group's pending list. */
import type { Delivery, Depth, Receipt } from '../../api/dispatcher-message.ts';
import type { Settings } from '../../api/queue-sources.ts';
import type { DeadLetter, Queue, QueueOptions } from '../queue.ts';
import { RedisConnection, wasRefused } from './connection.ts';
import { deadLetterStreamOf, withNotes } from './dead-letters.ts';
import { streamDepth } from './depth.ts';
import { contentOf } from './entry.ts';

/** It has no fields if it was deleted from the stream while pending. */
type Entry = [id: Buffer, fields: Buffer[] | null];

/** Also how soon a lapsed or released entry is noticed. */
const BLOCK_MILLISECONDS = '1000';
const START = '0-0';

export { openDeadLetters } from './dead-letters.ts';
export { openGauge } from './depth.ts';

export function openQueue(
  { group, ...source }: Settings<'redisStream'>,
  options: QueueOptions,
): Queue | undefined {
  return group === undefined ? undefined : new RedisStream({ ...source, group }, options);
}

class RedisStream implements Queue {
  readonly #source: Settings<'redisStream'> & { group: string };
  readonly #options: QueueOptions;
  readonly #commands: RedisConnection;
  /** A blocked read holds up everything else on its connection. */
  readonly #reads: RedisConnection;
  /** Set until this consumer's own pending entries have been read again, as a crash may have dropped some. */
  #recoverAfter: string | undefined = START;
  #claimFrom = START;

  constructor(source: Settings<'redisStream'> & { group: string }, options: QueueOptions) {
    this.#source = source;
    this.#options = options;
    this.#commands = new RedisConnection(source, options);
    this.#reads = new RedisConnection(source, options);
  }

  depth(): Promise<Depth> {
    return streamDepth(this.#commands, this.#source);
  }

  async receive(max: number): Promise<Delivery[]> {
    try {
      return await this.#deliveries(await this.#nextEntries(String(max)));
    } catch (error) {
      // The reply that was lost may have held entries.
      this.#recoverAfter = START;
      if (!wasRefused(error, 'NOGROUP', 'UNBLOCKED')) throw error;
      await this.#createGroup();
      return [];
    }
  }

  async renew({ handle }: Receipt): Promise<number | undefined> {
    const endsAt = this.#options.now() + this.#options.leaseSeconds * 1000;
    return (await this.#setIdle(handle, 0)) ? endsAt : undefined;
  }

  async acknowledge({ handle }: Receipt, leased: boolean): Promise<boolean> {
    const { stream, group } = this.#source;
    if ((await this.#commands.send<number>('XACK', stream, group, handle)) > 0 || leased) return true;
    // It was not pending: either it is acknowledged already, or the group was lost and will read it anew.
    const stored = await this.#commands.send<Entry[]>('XRANGE', stream, handle, handle);
    return stored.length === 0;
  }

  async release({ handle }: Receipt): Promise<void> {
    await this.#setIdle(handle, this.#options.leaseSeconds * 1000);
  }

  async deadLetter(letter: DeadLetter): Promise<void> {
    await this.#commands.send('XADD', deadLetterStreamOf(this.#source), '*', ...withNotes(letter));
  }

  close(): void {
    this.#commands.close();
    this.#reads.close();
  }

  async #nextEntries(count: string): Promise<Entry[]> {
    if (this.#recoverAfter !== undefined) {
      const own = await this.#read(count, this.#recoverAfter);
      this.#recoverAfter = own.at(-1)?.[0].toString();
      if (own.length > 0) return own;
    }
    const lapsed = await this.#claimLapsed(count);
    return lapsed.length > 0 ? lapsed : this.#read(count, '>');
  }

  async #read(count: string, after: string): Promise<Entry[]> {
    const { stream, group } = this.#source;
    const reader = ['GROUP', group, this.#options.consumer];
    const limits = ['COUNT', count, 'BLOCK', BLOCK_MILLISECONDS];
    const reply = await this.#reads.send<[Buffer, Entry[]][] | null>(
      'XREADGROUP',
      ...reader,
      ...limits,
      'STREAMS',
      stream,
      after,
    );
    return reply?.[0]?.[1] ?? [];
  }

  async #claimLapsed(count: string): Promise<Entry[]> {
    const { stream, group } = this.#source;
    const { consumer, leaseSeconds } = this.#options;
    const args = [stream, group, consumer, String(leaseSeconds * 1000), this.#claimFrom, 'COUNT', count];
    const [next, entries] = await this.#reads.send<[Buffer, (Entry | null)[]]>('XAUTOCLAIM', ...args);
    this.#claimFrom = next.toString();
    return entries.filter((entry) => entry !== null);
  }

  async #deliveries(entries: Entry[]): Promise<Delivery[]> {
    const receivedAt = this.#options.now();
    const deliveries: Delivery[] = [];
    for (const [id, fields] of entries) {
      const receipt = { handle: id.toString(), receivedAt };
      if (fields) deliveries.push({ id: receipt.handle, content: contentOf(fields), receipt });
      else await this.acknowledge(receipt, true);
    }
    return deliveries;
  }

  /** False if the entry is not pending. */
  async #setIdle(id: string, milliseconds: number): Promise<boolean> {
    const { stream, group } = this.#source;
    const args = [stream, group, this.#options.consumer, '0', id, 'IDLE', String(milliseconds), 'JUSTID'];
    try {
      return (await this.#commands.send<Buffer[]>('XCLAIM', ...args)).length > 0;
    } catch (error) {
      if (wasRefused(error, 'NOGROUP')) return false;
      throw error;
    }
  }

  async #createGroup(): Promise<void> {
    const { stream, group } = this.#source;
    await this.#commands
      .send('XGROUP', 'CREATE', stream, group, START, 'MKSTREAM')
      .catch((error: unknown) => {
        if (!wasRefused(error, 'BUSYGROUP')) throw error;
      });
  }
}
