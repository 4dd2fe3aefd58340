/** An SQS dead-letter queue. The only way to read a message is to receive it, which hides it from other readers. */
import type { Message, MessageSystemAttributeName } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import type { Settings } from '../../api/queue-sources.ts';
import { sleep, systemClock } from '../../util/clock.ts';
import { digest } from '../../util/digest.ts';
import { valueAt } from '../../util/json.ts';
import { plural } from '../../util/text.ts';
import type { DeadLetters, QueueOptions, StoredLetter } from '../queue.ts';
import { MOST_PER_RECEIVE, SqsConnection } from './connection.ts';
import { isFifo, replayRequest, withoutNotes } from './message.ts';

/** Well under the five minutes for which a FIFO queue would drop a repeat, if this process were killed. */
const HIDE_SECONDS = 120;
const WAIT_SECONDS = 1;
const SYSTEM_ATTRIBUTES: MessageSystemAttributeName[] = [
  'MessageGroupId',
  'SentTimestamp',
  'DeadLetterQueueSourceArn',
];

export async function openDeadLetters(source: Settings<'sqs'>, options: QueueOptions): Promise<DeadLetters> {
  const sqs = new SqsConnection(source, options);
  try {
    return new SqsDeadLetters(sqs, source.queueUrl, await sqs.deadLetterUrl());
  } catch (error) {
    sqs.close();
    throw error;
  }
}

class SqsDeadLetters implements DeadLetters {
  readonly place: string;
  readonly #sqs: SqsConnection;
  readonly #source: string;
  /** The receipts of the messages that this reader hides, by id. */
  readonly #held = new Map<string, string>();
  /** How many of the messages that were there at first have not been seen. */
  #unseen = 0;

  constructor(sqs: SqsConnection, source: string, place: string) {
    this.place = place;
    this.#sqs = sqs;
    this.#source = source;
  }

  async *read(): AsyncGenerator<StoredLetter> {
    const until = await this.#begin();
    const seen = new Set<string>();
    /** By key: whether the first copy of a letter was sent back. */
    const wasSent = new Map<string, boolean>();
    for (;;) {
      const batch = await this.#receive();
      const wanted = batch.filter((one) => !seen.has(one.MessageId ?? '') && sentAt(one) < until);
      // Other messages may fail for as long as this reads, so an empty batch may never come.
      if (batch.length === 0 || (wanted.length === 0 && this.#unseen <= 0)) return;
      for (const message of wanted) {
        const id = message.MessageId ?? '';
        seen.add(id);
        this.#unseen--;
        const { content, reason } = withoutNotes(message, this.place, this.#source);
        // A Run is named from its message's id, so only copies of one message name the same Run.
        const key = reason?.includes(': Run ') ? digest(32, reason, content.body) : id;
        if (wasSent.get(key)) await this.#remove(id);
        if (wasSent.has(key)) continue;
        wasSent.set(key, false);
        const sendBack = async (): Promise<boolean> => {
          await this.#sqs.send(replayRequest(this.#source, content, key));
          wasSent.set(key, true);
          await this.#remove(id);
          return true;
        };
        const origin = message.Attributes?.DeadLetterQueueSourceArn?.split(':').at(-1);
        const foreign = origin !== undefined && origin !== this.#source.split('/').at(-1);
        yield { id, content, reason, diedAt: sentAt(message), foreign, sendBack };
      }
    }
  }

  async remarks(): Promise<string[]> {
    if (this.#unseen <= 0) return [];
    const fifo = isFifo(this.place) ? ', and a FIFO queue shows only the first ten of each group' : '';
    return [
      `SQS did not show about ${plural(this.#unseen, 'more message')}. Another reader hides those that it has, for up to ${HIDE_SECONDS} seconds if it is Holdfast${fifo}.`,
    ];
  }

  async close(): Promise<void> {
    // One that cannot be shown again now comes back by itself.
    const show = (handle: string): Promise<unknown> => this.#sqs.hide(this.place, handle, 0).catch(() => {});
    await pLimit(MOST_PER_RECEIVE).map(this.#held.values(), show);
    this.#sqs.close();
  }

  /**
   * Counts the messages, and returns a time on SQS's own clock. Every message that is there now was sent before that
   * time, and any that is replayed and fails again will be sent after it.
   */
  async #begin(): Promise<number> {
    let date = Number.NaN;
    this.#sqs.client.middlewareStack.add(
      (next) => async (request) => {
        const result = await next(request);
        date = Date.parse(String(valueAt({ ...(result.response as object) }, 'headers', 'date')));
        return result;
      },
      { step: 'deserialize' },
    );
    const names = ['ApproximateNumberOfMessages', 'ApproximateNumberOfMessagesNotVisible'] as const;
    const counts = await this.#sqs.attributes(this.place, ...names);
    this.#unseen = names.reduce((sum, name) => sum + (Number(counts[name]) || 0), 0);
    // The Date header has only whole seconds, so take the next one and wait until it has come.
    const until = (date || systemClock.now()) + 1000;
    await sleep(systemClock, 1000);
    return until;
  }

  async #receive(): Promise<Message[]> {
    const request = {
      QueueUrl: this.place,
      MaxNumberOfMessages: MOST_PER_RECEIVE,
      WaitTimeSeconds: WAIT_SECONDS,
      VisibilityTimeout: HIDE_SECONDS,
      MessageSystemAttributeNames: SYSTEM_ATTRIBUTES,
      MessageAttributeNames: ['All'],
    };
    const sqs = this.#sqs;
    const { Messages = [] } = await sqs.call(
      'ReceiveMessage',
      (o) => sqs.client.receiveMessage(request, o),
      this.place,
    );
    for (const { MessageId = '', ReceiptHandle = '' } of Messages) this.#held.set(MessageId, ReceiptHandle);
    return Messages;
  }

  async #remove(id: string): Promise<void> {
    await this.#sqs.delete(this.place, this.#held.get(id) ?? '');
    this.#held.delete(id);
  }
}

const sentAt = ({ Attributes }: Message): number => Number(Attributes?.SentTimestamp) || 0;
