/** The requests to SQS for one source and its dead-letter queue. */
import {
  type QueueAttributeName,
  type SendMessageRequest,
  SQS,
  SQSServiceException,
} from '@aws-sdk/client-sqs';
import type { Settings } from '../../api/queue-sources.ts';
import { isQueueName, regionalEndpoint } from '../../api/sqs.ts';
import { errorCode, QueueError, type QueueFault, type QueueOptions, REQUEST_TIMEOUT } from '../queue.ts';
import { identityFault } from './identity.ts';

/** Short, because a poll that a restart abandons can still take a message, and hide it for one lease. */
export const WAIT_SECONDS = 5;
export const MOST_PER_RECEIVE = 10;

const LOST_LEASE = /^(ReceiptHandleIsInvalid|MessageNotInflight|InvalidParameterValue)/;
const FAULTS: [RegExp, QueueFault][] = [
  [/QueueDoesNotExist|NonExistentQueue/, 'QueueMissing'],
  [/AccessDenied|InvalidClientTokenId|Signature|InvalidSecurity|ExpiredToken|Unrecognized/, 'Forbidden'],
];

type Call<T> = (options: { abortSignal: AbortSignal }) => Promise<T>;

/** SQS answered, and refused. */
class SqsRefusal extends QueueError {
  readonly code: string;

  constructor(error: SQSServiceException, action: string, url: string) {
    const code = errorCode(error);
    const fallback = error.$metadata.httpStatusCode === 403 ? 'Forbidden' : 'QueueError';
    super(
      FAULTS.find(([form]) => form.test(code))?.[1] ?? fallback,
      `SQS refused ${action} on ${url}: ${code}.`,
    );
    this.code = code;
  }
}

function parseUrl(text: string): URL {
  if (!URL.canParse(text)) throw new QueueError('Unreachable', `${text} is not a URL.`);
  return new URL(text);
}

const pathOf = (queueUrl: string): string =>
  isQueueName(queueUrl) ? `/${queueUrl}` : parseUrl(queueUrl).pathname;

export class SqsConnection {
  readonly #source: Settings<'sqs'>;
  readonly #options: QueueOptions;
  readonly #origin: string;
  readonly client: SQS;
  readonly #calls = new Set<AbortController>();
  #closed = false;

  constructor(source: Settings<'sqs'>, options: QueueOptions) {
    const { accessKeyId, secretAccessKey, sessionToken, ca } = options.credentials;
    this.#source = source;
    this.#options = options;
    const region =
      source.region ?? /\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\./.exec(source.queueUrl)?.[1] ?? 'us-east-1';
    const home = isQueueName(source.queueUrl) ? regionalEndpoint(region) : source.queueUrl;
    const endpoint = parseUrl(source.endpoint ?? home);
    if (options.via) endpoint.host = options.via;
    this.#origin = endpoint.origin;
    this.#permit(source.queueUrl);
    if (!accessKeyId !== !secretAccessKey)
      throw new QueueError('BadCredentials', 'The credentials need both an access key and a secret key.');
    // The SDK's notice about future versions of Node would break up the operator's JSON log.
    process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] ??= 'true';
    this.client = new SQS({
      endpoint: this.#origin,
      region,
      ...(accessKeyId && secretAccessKey && { credentials: { accessKeyId, secretAccessKey, sessionToken } }),
      requestHandler: { httpsAgent: { ca, allowPartialTrustChain: Boolean(ca) } },
      // The caller backs off and tries again.
      maxAttempts: 1,
    });
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.abort();
    this.client.destroy();
  }

  /** A request goes to the endpoint, which takes only the path from the queue's URL. */
  #permit(queueUrl: string): void {
    this.#options.permit(new URL(pathOf(queueUrl), this.#origin));
  }

  async attributes(
    url: string,
    ...names: QueueAttributeName[]
  ): Promise<Partial<Record<QueueAttributeName, string>>> {
    const request = { QueueUrl: url, AttributeNames: names };
    const reply = await this.call(
      'GetQueueAttributes',
      (o) => this.client.getQueueAttributes(request, o),
      url,
    );
    return reply.Attributes ?? {};
  }

  /** SQS keeps a redrive target in the queue's own account and region. */
  async #redriveTarget(): Promise<string> {
    const { RedrivePolicy = '' } = await this.attributes(this.#source.queueUrl, 'RedrivePolicy');
    const name = /"deadLetterTargetArn"\s*:\s*"[^"]*:([\w-]+(?:\.fifo)?)"/.exec(RedrivePolicy)?.[1];
    const { queueUrl } = this.#source;
    if (name) return isQueueName(queueUrl) ? name : new URL(name, queueUrl).href;
    throw new QueueError(
      'NoDeadLetterQueue',
      'The queue has no redrive policy, and source.sqs.deadLetterQueueUrl is not set.',
    );
  }

  async deadLetterUrl(): Promise<string> {
    const url = this.#source.deadLetterQueueUrl ?? (await this.#redriveTarget());
    this.#permit(url);
    if (pathOf(url).endsWith(pathOf(this.#source.queueUrl)))
      throw new QueueError('NoDeadLetterQueue', `${url} cannot be its own dead-letter queue.`);
    return url;
  }

  hide(url: string, handle: string, seconds: number): Promise<boolean> {
    const request = { QueueUrl: url, ReceiptHandle: handle, VisibilityTimeout: seconds };
    return this.#unlessLost(
      'ChangeMessageVisibility',
      (o) => this.client.changeMessageVisibility(request, o),
      url,
    );
  }

  delete(url: string, handle: string): Promise<boolean> {
    const request = { QueueUrl: url, ReceiptHandle: handle };
    return this.#unlessLost('DeleteMessage', (o) => this.client.deleteMessage(request, o), url);
  }

  async send(request: SendMessageRequest): Promise<void> {
    await this.call('SendMessage', (o) => this.client.sendMessage(request, o), request.QueueUrl);
  }

  /** False if the receipt is no longer good. */
  async #unlessLost(action: string, call: Call<unknown>, url: string): Promise<boolean> {
    try {
      await this.call(action, call, url);
      return true;
    } catch (error) {
      if (error instanceof SqsRefusal && LOST_LEASE.test(error.code)) return false;
      throw error;
    }
  }

  async call<T>(action: string, call: Call<T>, url = this.#source.queueUrl): Promise<T> {
    if (this.#closed) throw new QueueError('Unreachable', `The connection to ${this.#origin} is closed.`);
    const request = new AbortController();
    const timer = setTimeout(() => request.abort(), REQUEST_TIMEOUT + WAIT_SECONDS * 1000);
    this.#calls.add(request);
    try {
      // The call would fetch them too, but then a fault of their source would look like one of SQS.
      await this.client.config.credentials().catch((error: unknown) => {
        throw identityFault(error, process.env);
      });
      return await call({ abortSignal: request.signal });
    } catch (error) {
      if (error instanceof QueueError) throw error;
      if (error instanceof SQSServiceException) throw new SqsRefusal(error, action, url);
      const why = request.signal.aborted ? 'no answer' : errorCode(error);
      throw new QueueError('Unreachable', `SQS at ${this.#origin} cannot be reached: ${why}.`);
    } finally {
      clearTimeout(timer);
      this.#calls.delete(request);
    }
  }
}
