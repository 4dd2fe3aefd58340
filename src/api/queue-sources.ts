/** The queues that a Dispatcher can read, a row each. The schema, the CRD's rules and every list follow from these. */
import * as z from 'zod';

const redisKey = z.string().min(1).max(512);

// These patterns leave no room for a user name, a query, an escape or "..", so that the place that is
// checked against --allow-queue is the place that is reached.
const HOST = String.raw`([A-Za-z0-9][-A-Za-z0-9_.]*|\[[0-9A-Fa-f:]+\])`;
const PORT = '(:[0-9]{1,5})?';
const SEGMENT = '/[A-Za-z0-9_-][A-Za-z0-9_.-]*';

const QUEUE_URL = `https?://${HOST}${PORT}${SEGMENT}${SEGMENT}`;
const URL_RULE = 'must be like https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE';

const sqs = z.strictObject({
  queueUrl: z
    .string()
    .max(512)
    .regex(new RegExp(`^(${QUEUE_URL}|[A-Za-z0-9_-]{1,80}([.]fifo)?)$`), `${URL_RULE}, or be a queue's name`)
    .describe(
      "The queue's URL, or the name of a queue in the credentials' own account. A name that ends in .fifo is a FIFO queue.",
    ),
  region: z
    .string()
    .max(32)
    .regex(/^[a-z]{2,4}(-[a-z]+)+-[0-9]+$/, 'must be an AWS region such as eu-west-1')
    .optional()
    .describe("The AWS region. Default: the one in the queue's URL, or us-east-1."),
  endpoint: z
    .string()
    .max(300)
    .regex(new RegExp(`^https?://${HOST}${PORT}/?$`), 'must be like https://HOST or http://HOST:PORT')
    .optional()
    .describe("Where to connect. Default: the host in the queue's URL, or else the region's."),
  deadLetterQueueUrl: z
    .string()
    .max(512)
    .regex(new RegExp(`^${QUEUE_URL}$`), URL_RULE)
    .optional()
    .describe("Where failed messages go. Default: the target of the queue's redrive policy."),
});

const redis = {
  address: z
    .string()
    .max(300)
    .regex(new RegExp(`^${HOST}${PORT}$`), 'must be HOST or HOST:PORT')
    .describe('HOST or HOST:PORT, as the operator resolves it. The default port is 6379.'),
  database: z.int32().min(0).default(0).describe("The database's number."),
  tls: z.boolean().default(false).describe("Connect with TLS, and verify the server's certificate."),
};

const redisStream = z.strictObject({
  ...redis,
  stream: redisKey.describe("The stream's key."),
  group: redisKey
    .optional()
    .describe(
      "The consumer group. Message mode needs one, and creates it at the stream's start. Without one, Depth mode counts the whole stream.",
    ),
  deadLetterStream: redisKey.optional().describe('Where failed messages go. Default: STREAM:dead.'),
});

const redisList = z.strictObject({
  ...redis,
  list: redisKey.describe('The key of a list, a set, a sorted set or a hash.'),
});

interface QueueSource<Schema extends z.ZodObject = z.ZodObject> {
  schema: Schema;
  /** The fields that say which queue it is. Absent if it cannot lease a message, as Message mode needs. */
  identity?: string[];
  /** Whether the queue itself offers a dead worker's message again. If not, a worker has to claim it. */
  redelivers?: boolean;
  /** They apply if this source is set. `cel` and `holds` say the same, for the API server and for files. */
  rules: {
    message: string;
    field?: string;
    cel: string;
    holds(settings: z.output<Schema>, mode: string): boolean;
  }[];
  /** Names the queue for people. */
  title(settings: z.output<Schema>): string;
}

const row = <Schema extends z.ZodObject>(source: QueueSource<Schema>): QueueSource<Schema> => source;

const ROWS = {
  sqs: row({
    schema: sqs.describe('An Amazon SQS queue, standard or FIFO.'),
    identity: ['queueUrl'],
    redelivers: true,
    rules: [
      {
        message: 'deadLetterQueueUrl cannot be the queue itself',
        field: 'deadLetterQueueUrl',
        cel: '!has(self.source.sqs.deadLetterQueueUrl) || self.source.sqs.deadLetterQueueUrl != self.source.sqs.queueUrl',
        holds: ({ deadLetterQueueUrl, queueUrl }) => deadLetterQueueUrl !== queueUrl,
      },
    ],
    title: ({ queueUrl }) => queueUrl,
  }),
  redisStream: row({
    schema: redisStream.describe('A Redis stream, on Redis 6.2 or later.'),
    identity: ['stream', 'group', 'database'],
    rules: [
      {
        message: 'redisStream needs a group, unless the mode is Depth',
        field: 'group',
        cel: "self.mode == 'Depth' || has(self.source.redisStream.group)",
        holds: (settings, mode) => mode === 'Depth' || 'group' in settings,
      },
      {
        message: 'deadLetterStream cannot be the stream itself',
        field: 'deadLetterStream',
        cel: '!has(self.source.redisStream.deadLetterStream) || self.source.redisStream.deadLetterStream != self.source.redisStream.stream',
        holds: ({ deadLetterStream, stream }) => deadLetterStream !== stream,
      },
    ],
    title: ({ stream, address }) => `${stream} at ${address}`,
  }),
  redisList: row({
    schema: redisList.describe('A Redis list. For Depth mode only.'),
    rules: [
      {
        message: 'a Redis list cannot hold a message while it is worked on: use redisStream, or mode: Depth',
        cel: "self.mode == 'Depth'",
        holds: (_, mode) => mode === 'Depth',
      },
    ],
    title: ({ list, address }) => `${list} at ${address}`,
  }),
};

export type SourceName = keyof typeof ROWS;
export type SourceSchemas = { [Name in SourceName]: z.ZodOptional<(typeof ROWS)[Name]['schema']> };
export type Settings<Name extends SourceName> = z.output<(typeof ROWS)[Name]['schema']>;

export const QUEUE_SOURCES = Object.entries<QueueSource>(ROWS).map(([name, source]) => ({
  ...source,
  name: name as SourceName,
}));

/** Undefined for a source that only a later release knows. */
export const rowOf = (
  source: Partial<Record<SourceName, unknown>>,
): (typeof QUEUE_SOURCES)[number] | undefined => QUEUE_SOURCES.find(({ name }) => source[name]);

/** By its field in `secretKeys`: what each is, and its key in the Secret that `secretName` names. */
export const CREDENTIALS = {
  username: { key: 'username', what: 'The Redis user.' },
  password: { key: 'password', what: 'The Redis password.' },
  ca: { key: 'ca.crt', what: 'The authorities to trust, in PEM.' },
  cert: { key: 'tls.crt', what: 'A client certificate for Redis, in PEM.' },
  key: { key: 'tls.key', what: "That certificate's key, in PEM." },
  keyPassword: { key: undefined, what: "That key's passphrase." },
  accessKeyId: { key: 'AWS_ACCESS_KEY_ID', what: 'The AWS access key.' },
  secretAccessKey: { key: 'AWS_SECRET_ACCESS_KEY', what: 'The AWS secret key.' },
  sessionToken: { key: 'AWS_SESSION_TOKEN', what: 'The AWS session token.' },
};

export type CredentialName = keyof typeof CREDENTIALS;
export const SECRET_KEYS = Object.values(CREDENTIALS).flatMap(({ key }) => key ?? []);
