/** Serves the hooks under a secret path that only the API server knows, so that nobody can forge a caller's name. */
import { randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { Counter } from 'prom-client';
import { messageOf } from '../../util/text.ts';
import type { KeyPair } from '../../util/certificates.ts';
import { readBounded } from '../../util/io.ts';
import type { Context } from '../context.ts';
import { counter, histogram } from '../monitoring/instruments.ts';
import { type AdmissionRequest, type Answer, type Hook, reviewSchema } from './hook.ts';

/** A review holds up to two copies of an object. */
const MAX_BODY = 8 * 1024 * 1024;

const DURATION = {
  name: 'holdfast_webhook_duration_seconds',
  help: 'How long the webhooks took to answer. The API server gives up after 2 s.',
  buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 0.5, 1, 2],
};
const FAILURES = {
  name: 'holdfast_webhook_failures_total',
  help: 'Calls that a webhook could not answer, and so let through.',
};

export class WebhookServer {
  readonly secret = randomBytes(24).toString('hex');
  readonly https: Server;
  readonly #context: Context;
  readonly #hooks: Map<string, Hook>;
  readonly #failures: Counter;

  constructor(context: Context, hooks: Hook[], certificate: KeyPair) {
    this.#context = context;
    this.#hooks = new Map(hooks.map((hook) => [hook.name, hook]));
    const series = hooks.map(({ name }) => ({ hook: name }));
    const seconds = histogram(context, DURATION, series);
    this.#failures = counter(context, FAILURES, series);
    this.https = createServer(certificate, (request, response) => {
      const hook = this.#hookAt(request.url);
      if (!hook || request.method !== 'POST') return void response.writeHead(404).end();
      const answered = seconds.startTimer({ hook: hook.name });
      this.#serve(hook, request, response)
        .catch((error: unknown) => {
          this.#failed(hook, error);
          response.writeHead(400).end();
        })
        .finally(answered);
    });
    // Longer than the API server's, so that it never sends on a connection that this end is closing.
    this.https.keepAliveTimeout = 120_000;
  }

  #hookAt(url = ''): Hook | undefined {
    const [, secret = '', name = ''] = url.split(/[/?]/);
    const [given, expected] = [Buffer.from(secret), Buffer.from(this.secret)];
    return given.length === expected.length && timingSafeEqual(given, expected)
      ? this.#hooks.get(name)
      : undefined;
  }

  async #serve(hook: Hook, incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await readBounded(incoming, MAX_BODY);
    if (body.length > MAX_BODY) throw new RangeError('too large');
    const { request } = reviewSchema.parse(JSON.parse(body.toString()));
    const { patch, warnings, refusal } = (await this.#answer(hook, request)) ?? {};
    const review = {
      apiVersion: 'admission.k8s.io/v1',
      kind: 'AdmissionReview',
      response: {
        uid: request.uid,
        allowed: !refusal,
        status: refusal,
        warnings,
        ...(patch?.length && {
          patchType: 'JSONPatch',
          patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
        }),
      },
    };
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(review));
  }

  /** A fault here lets the request through. */
  async #answer(hook: Hook, request: AdmissionRequest): Promise<Answer | undefined> {
    try {
      return await hook.answer(request);
    } catch (error) {
      this.#failed(hook, error);
      return undefined;
    }
  }

  #failed({ name }: Hook, error: unknown): void {
    this.#failures.inc({ hook: name });
    this.#context.log.error(
      { hook: name, error: messageOf(error) },
      'webhook failed; the request was let through',
    );
  }
}
