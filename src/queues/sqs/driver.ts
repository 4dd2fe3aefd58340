/** Amazon SQS. A message's lease is its visibility timeout. */
import type { Delivery, Depth, Receipt } from '../../api/dispatcher-message.ts';
import type { Settings } from '../../api/queue-sources.ts';
import type { DeadLetter, Queue, QueueOptions } from '../queue.ts';
import { MOST_PER_RECEIVE, SqsConnection, WAIT_SECONDS } from './connection.ts';
import { contentOf, deadLetterRequest, isFifo } from './message.ts';

/** SQS refuses to hide a message for more than 12 hours from its receipt. The minute is for slow requests. */
const LONGEST_LEASE = (12 * 3600 - 60) * 1000;

export const openQueue = (source: Settings<'sqs'>, options: QueueOptions): Queue =>
  new SqsQueue(source, options);
export { openQueue as openGauge };
export { openDeadLetters } from './dead-letters.ts';

export class SqsQueue implements Queue {
  readonly #source: Settings<'sqs'>;
  readonly #options: QueueOptions;
  readonly #sqs: SqsConnection;

  constructor(source: Settings<'sqs'>, options: QueueOptions) {
    this.#source = source;
    this.#options = options;
    this.#sqs = new SqsConnection(source, options);
  }

  async depth(): Promise<Depth> {
    const counts = await this.#sqs.attributes(
      this.#source.queueUrl,
      'ApproximateNumberOfMessages',
      'ApproximateNumberOfMessagesNotVisible',
    );
    return {
      waiting: Number(counts.ApproximateNumberOfMessages) || 0,
      inFlight: Number(counts.ApproximateNumberOfMessagesNotVisible) || 0,
    };
  }

  async receive(max: number): Promise<Delivery[]> {
    const { queueUrl } = this.#source;
    const request = {
      QueueUrl: queueUrl,
      // One batch from a FIFO queue can hold several messages of a group, which must run one after another.
      MaxNumberOfMessages: isFifo(queueUrl) ? 1 : Math.min(max, MOST_PER_RECEIVE),
      WaitTimeSeconds: WAIT_SECONDS,
      VisibilityTimeout: this.#options.leaseSeconds,
      MessageSystemAttributeNames: ['MessageGroupId' as const],
      MessageAttributeNames: ['All'],
    };
    const { Messages = [] } = await this.#sqs.call('ReceiveMessage', (o) =>
      this.#sqs.client.receiveMessage(request, o),
    );
    const receivedAt = this.#options.now();
    return Messages.map((message) => ({
      id: message.MessageId ?? '',
      content: contentOf(message),
      receipt: { handle: message.ReceiptHandle ?? '', receivedAt },
    }));
  }

  async renew(receipt: Receipt): Promise<number | undefined> {
    const now = this.#options.now();
    const left = Math.floor((receipt.receivedAt + LONGEST_LEASE - now) / 1000);
    const seconds = Math.min(this.#options.leaseSeconds, left);
    return seconds > 0 && (await this.#hide(receipt, seconds)) ? now + seconds * 1000 : undefined;
  }

  /** With a receipt that is not the newest, SQS may report success and keep the message. */
  async acknowledge({ handle }: Receipt, leased: boolean): Promise<boolean> {
    return (await this.#sqs.delete(this.#source.queueUrl, handle)) && leased;
  }

  async release(receipt: Receipt): Promise<void> {
    await this.#hide(receipt, 0);
  }

  async deadLetter(letter: DeadLetter): Promise<void> {
    await this.#sqs.send(deadLetterRequest(await this.#sqs.deadLetterUrl(), letter));
  }

  close(): void {
    this.#sqs.close();
  }

  #hide({ handle }: Receipt, seconds: number): Promise<boolean> {
    return this.#sqs.hide(this.#source.queueUrl, handle, seconds);
  }
}
