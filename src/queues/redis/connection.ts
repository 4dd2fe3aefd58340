/** One connection to Redis, made when it is first needed and again after it breaks. */
import { isIP } from 'node:net';
import { createClient, ErrorReply, RESP_TYPES } from '@redis/client';
import type { Settings } from '../../api/queue-sources.ts';
import { portOf } from '../allow-list.ts';
import { errorCode, QueueError, type QueueFault, type QueueOptions, REQUEST_TIMEOUT } from '../queue.ts';
import { hostOf } from '../../util/io.ts';

type RedisServer = Settings<'redisList' | 'redisStream'>;
type Argument = string | Buffer;

interface Client {
  readonly isOpen: boolean;
  connect(): Promise<unknown>;
  destroy(): void;
  sendCommand(args: Argument[], options: typeof AS_BYTES): Promise<unknown>;
}

const AS_BYTES = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };

const REFUSALS: [RegExp, QueueFault, string][] = [
  [/^NOAUTH/, 'Forbidden', 'it needs a password'],
  [/^WRONGPASS|^ERR (AUTH|invalid password)/, 'Forbidden', 'it does not accept the user name and password'],
  [/^NOPERM|^ERR .*(ACL failure|user executing the script)/, 'Forbidden', 'the user lacks a permission'],
  [/^NOGROUP|^UNBLOCKED|^ERR no such key/, 'QueueMissing', 'the stream or its group does not exist'],
  [/^WRONGTYPE/, 'QueueMissing', 'the key holds another type of value'],
  [/^LOADING/, 'Unreachable', 'it is still loading its data'],
  [/^ERR DB index/, 'QueueMissing', 'it has no such database'],
  [/^ERR unknown command/, 'QueueError', 'it lacks the command; Redis 6.2 or later is needed'],
  [/^MOVED/, 'QueueError', 'the key is on another node of a Redis Cluster'],
];

/** Redis answered, and refused. */
class RedisRefusal extends QueueError {
  /** The reply's first word, such as `BUSYGROUP`. */
  readonly word: string;

  constructor(reply: string, address: string, command: string) {
    const word = /^[A-Z]{2,20}\b/.exec(reply)?.[0] ?? 'ERR';
    const [, reason = 'QueueError', why = 'see its log'] = REFUSALS.find(([form]) => form.test(reply)) ?? [];
    super(reason, `Redis at ${address} refused ${command} (${word}): ${why}.`);
    this.word = reply.startsWith('ERR no such key') ? 'NOKEY' : word;
  }
}

export function wasRefused(error: unknown, ...words: string[]): boolean {
  return error instanceof RedisRefusal && words.includes(error.word);
}

export class RedisConnection {
  readonly #server: RedisServer;
  readonly #options: QueueOptions;
  readonly #url: URL;
  #current?: { client: Client; ready: Promise<unknown> };
  #closed = false;

  constructor(server: RedisServer, options: QueueOptions) {
    const address = options.via ?? server.address;
    const written = `redis://${address}`;
    if (!URL.canParse(written)) throw new QueueError('Unreachable', `${address} is not an address.`);
    this.#server = server;
    this.#options = options;
    this.#url = new URL(written);
    options.permit(this.#url);
    if (!server.tls && (options.credentials.ca ?? options.credentials.cert))
      throw new QueueError('BadCredentials', 'The credentials hold a certificate, but tls is not true.');
  }

  /** Strings in the reply are Buffers. */
  async send<Reply>(...args: [command: string, ...Argument[]]): Promise<Reply> {
    const address = this.#options.via ?? this.#server.address;
    if (this.#closed) throw new QueueError('Unreachable', `The connection to ${address} is closed.`);
    if (!this.#current?.client.isOpen) {
      const client = this.#create();
      this.#current = { client, ready: client.connect() };
    }
    const { client, ready } = this.#current;
    let timedOut = false;
    // The client's own timeout stops counting once a command is sent.
    const timer = setTimeout(() => {
      timedOut = true;
      if (client.isOpen) client.destroy();
    }, REQUEST_TIMEOUT);
    try {
      await ready;
      return (await client.sendCommand(args, AS_BYTES)) as Reply;
    } catch (error) {
      if (error instanceof ErrorReply) throw new RedisRefusal(error.message, address, args[0]);
      const why = timedOut ? 'no answer' : errorCode(error);
      if (why.startsWith('ERR_OSSL'))
        throw new QueueError('BadCredentials', `The client certificate or its key cannot be used: ${why}.`);
      throw new QueueError('Unreachable', `Redis at ${address} cannot be reached: ${why}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.#closed = true;
    if (this.#current?.client.isOpen) this.#current.client.destroy();
  }

  #create(): Client {
    const { username, password, ca, cert, key, keyPassword: passphrase } = this.#options.credentials;
    const host = hostOf(this.#url);
    const socket = { host, port: Number(portOf(this.#url)), reconnectStrategy: false as const };
    // Through a tunnel the certificate is still that of the server's own name.
    const own = this.#server.address.replace(/:\d+$/, '');
    const servername = isIP(own) || own.startsWith('[') ? undefined : own;
    return (
      createClient({
        // Under RESP 3 a server can send the client on to another host, which nobody has allowed.
        RESP: 2,
        maintNotifications: 'disabled',
        socket: this.#server.tls
          ? {
              ...socket,
              tls: true,
              servername,
              ca,
              allowPartialTrustChain: Boolean(ca),
              cert,
              key,
              passphrase,
            }
          : socket,
        database: this.#server.database,
        username,
        password,
        disableClientInfo: true,
      })
        // Each failure also rejects the commands that it concerns.
        .on('error', () => {})
    );
  }
}
