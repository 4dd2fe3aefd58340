/** The shape of a Dispatcher's spec. Rules that span fields are in `dispatcher.ts`. */
import * as z from 'zod';
import { count } from './field-schemas.ts';
import { type RunSpec, type RunSpecInput, runSpecSchema } from './run-spec.ts';
import {
  type CredentialName,
  CREDENTIALS,
  QUEUE_SOURCES,
  SECRET_KEYS,
  type SourceSchemas,
} from './queue-sources.ts';
import { allOf } from '../util/text.ts';

export const MAX_RUNS = 10_000;

const objectName = z.string().min(1).max(253);

const secretKey = z
  .strictObject({ name: objectName.describe("The Secret's name."), key: objectName.describe('Its key.') })
  .optional();

const secretKeys = z.strictObject(
  Object.fromEntries(
    Object.entries(CREDENTIALS).map(([name, { what }]) => [name, secretKey.describe(what)]),
  ) as Record<CredentialName, typeof secretKey>,
);

const queues = QUEUE_SOURCES.map(({ name, schema }) => [name, schema.optional()]);

const source = z.strictObject({
  ...(Object.fromEntries(queues) as SourceSchemas),
  secretName: objectName
    .optional()
    .describe(
      `A Secret in this namespace with any of ${allOf(SECRET_KEYS)}. Without AWS keys, SQS is reached with the operator's own identity.`,
    ),
  secretKeys: secretKeys
    .optional()
    .describe(
      'Takes single credentials from other keys, or other Secrets in this namespace. These win over secretName.',
    ),
});

const withoutLeases = QUEUE_SOURCES.flatMap(({ name, identity }) => (identity ? [] : name));

const depth = z.strictObject({
  messagesPerRun: count.min(1).default(1).describe('Start one Run for every this many messages.'),
  minRuns: count.default(0).describe('Runs to keep going even when the queue is empty.'),
  activateAbove: count
    .default(0)
    .describe('Start no Run until the queue holds more than this many messages.'),
  acknowledgement: z
    .enum(['AfterWork', 'OnReceipt'])
    .optional()
    .describe(
      `When the workers take a message off the queue for good. Default: OnReceipt for ${allOf(withoutLeases)}, else AfterWork.`,
    ),
  fetchSeconds: count
    .default(60)
    .describe(
      'With OnReceipt: how long a running worker may take to fetch its message before another is started.',
    ),
  pollSeconds: count.min(1).default(1).describe("How often to read the queue's length."),
});

const history = z.strictObject({
  duplicateSeconds: count
    .default(900)
    .describe(
      "Keep a Run at least this long after its message is acknowledged, so that a duplicate message is recognised. The Run's own TTL waits for this.",
    ),
  succeeded: count.default(100).describe('After that time, the newest succeeded Runs to keep.'),
  failed: count.default(100).describe('After that time, the newest failed Runs to keep.'),
});

export const dispatcherSpecSchema = z.strictObject({
  source: source.describe(
    'The queue, and the credentials for it. The operator must allow it with --allow-queue.',
  ),
  mode: z
    .enum(['Message', 'Depth'])
    .default('Message')
    .describe(
      "Message gives each message to one Run, and acknowledges it when that succeeds. Depth starts Runs by the queue's length, for workers that fetch their own messages. Immutable.",
    ),
  maxRuns: count
    .max(MAX_RUNS)
    .default(10)
    .describe('The most unfinished Runs at once. Lowering it stops none of them.'),
  suspend: z.boolean().default(false).describe('Start no more Runs. Those under way carry on.'),
  leaseSeconds: count
    .min(2)
    .max(3600)
    .default(60)
    .describe('How long a message stays hidden from other consumers after each renewal.'),
  onFailure: z
    .strictObject({
      releases: count
        .max(99)
        .default(0)
        .describe(
          'How many times to put the message back in the queue for a new Run. After that it goes to the dead-letter queue.',
        ),
    })
    .prefault({})
    .describe("What becomes of a message whose Run has failed, after the Run's own retries."),
  onDelete: z
    .enum(['Finish', 'Stop'])
    .default('Finish')
    .describe(
      'When the Dispatcher is deleted: let its Runs finish, or stop them and release their messages.',
    ),
  history: history.prefault({}).describe('How long finished Runs are kept.'),
  depth: depth.prefault({}).describe('Settings of Depth mode.'),
  run: runSpecSchema.describe('The spec of each Run. An edit applies to the Runs that start after it.'),
});

/** A spec with every default filled in. */
export type DispatcherSpec = Omit<z.output<typeof dispatcherSpecSchema>, 'run'> & { run: RunSpec };
/** A spec as a user writes it. */
export type DispatcherSpecInput = Omit<z.input<typeof dispatcherSpecSchema>, 'run'> & { run: RunSpecInput };
export type Source = DispatcherSpec['source'];
