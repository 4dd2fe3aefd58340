/** The stream of failed entries. Each is the original's fields, followed by two notes. */
import type { Settings } from '../../api/queue-sources.ts';
import { digest } from '../../util/digest.ts';
import type { DeadLetter, DeadLetters, QueueOptions, StoredLetter } from '../queue.ts';
import { RedisConnection, wasRefused } from './connection.ts';
import { contentOf, fieldsOf } from './entry.ts';

type Source = Settings<'redisStream'>;
type Entry = [id: Buffer, fields: Buffer[]];

const [ID, REASON] = ['holdfast-id', 'holdfast-reason'];
/** An entry may have a megabyte or more. */
const PAGE = '50';

/**
 * Redis runs a script whole, with nothing in between, so an entry is moved once whoever else tries. It undoes nothing
 * after an error, so the entry is removed last. KEYS are the dead-letter stream and the source. ARGV are the length
 * of the entry without its notes, its id, and the ids of its copies.
 */
const MOVE = `
local entry = redis.call('XRANGE', KEYS[1], ARGV[2], ARGV[2])[1]
if not entry then return 0 end
redis.call('XDEL', KEYS[1], '0-0') -- No entry has this id. A user who may not delete is refused before anything is sent.
redis.call('XADD', KEYS[2], '*', unpack(entry[2], 1, tonumber(ARGV[1])))
redis.call('XDEL', KEYS[1], unpack(ARGV, 2))
return 1`;

export const deadLetterStreamOf = ({ stream, deadLetterStream }: Source): string =>
  deadLetterStream ?? `${stream}:dead`;

export function withNotes({ id, content, reason }: DeadLetter): (Buffer | string)[] {
  return [...fieldsOf(content), ID, id, REASON, reason];
}

/** An entry that was copied back by hand and failed again has the notes more than once. */
function withoutNotes(fields: Buffer[]): Buffer[] {
  const hasNotes = fields.length > 4 && String(fields.at(-4)) === ID && String(fields.at(-2)) === REASON;
  return hasNotes ? withoutNotes(fields.slice(0, -4)) : fields;
}

export const openDeadLetters = (source: Source, options: QueueOptions): DeadLetters =>
  new RedisDeadLetters(source, options);

class RedisDeadLetters implements DeadLetters {
  readonly place: string;
  readonly #stream: string;
  readonly #redis: RedisConnection;

  constructor(source: Source, options: QueueOptions) {
    this.place = deadLetterStreamOf(source);
    this.#stream = source.stream;
    this.#redis = new RedisConnection(source, options);
  }

  async *read(): AsyncGenerator<StoredLetter> {
    const [newest] = await this.#redis.send<Entry[]>('XREVRANGE', this.place, '+', '-', 'COUNT', '1');
    if (!newest) return;
    const copies = await this.#copies(String(newest[0]));
    for await (const [id, stored] of this.#entries(String(newest[0]))) {
      const ids = copies.get(String(id));
      if (!ids) continue;
      const fields = withoutNotes(stored);
      const move = ['2', this.place, this.#stream, String(fields.length), ...ids];
      yield {
        id: String(id),
        content: contentOf(fields),
        reason: fields === stored ? undefined : String(stored.at(-1)),
        diedAt: Number.parseInt(String(id)),
        sendBack: async () => (await this.#redis.send<number>('EVAL', MOVE, ...move)) === 1,
      };
    }
  }

  async remarks(): Promise<string[]> {
    const groups = await this.#redis
      .send<unknown[]>('XINFO', 'GROUPS', this.#stream)
      .catch((error: unknown) => {
        if (wasRefused(error, 'NOKEY', 'NOPERM')) return [];
        throw error;
      });
    return groups.length > 1
      ? [
          `${this.#stream} has ${groups.length} consumer groups. Each of them gets an entry that is sent back.`,
        ]
      : [];
  }

  async close(): Promise<void> {
    this.#redis.close();
  }

  /** Maps the id of each letter's first copy to the ids of all its copies. Copies have equal fields and notes. */
  async #copies(until: string): Promise<Map<string, string[]>> {
    const alike = new Map<string, string[]>();
    for await (const [id, fields] of this.#entries(until)) {
      const lengths = fields.map(({ length }) => length).join();
      const key = withoutNotes(fields) === fields ? String(id) : digest(32, lengths, Buffer.concat(fields));
      alike.set(key, [...(alike.get(key) ?? []), String(id)]);
    }
    return new Map([...alike.values()].map((ids) => [ids[0] ?? '', ids]));
  }

  async *#entries(until: string): AsyncGenerator<Entry> {
    for (let from = '-'; ;) {
      const page = await this.#redis.send<Entry[]>('XRANGE', this.place, from, until, 'COUNT', PAGE);
      const last = page.at(-1);
      if (!last) return;
      yield* page;
      from = `(${String(last[0])}`;
    }
  }
}
