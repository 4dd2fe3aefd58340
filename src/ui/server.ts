/** Serves the page on loopback, and feeds it. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import { stream } from 'hono/streaming';
import { UserError } from '../util/errors.ts';
import { messageOf } from '../util/text.ts';
import { type Clock, sleep } from '../util/clock.ts';
import { parseTarget, type Target } from '../verdict/target.ts';
import { buildDocument, type Document, serialise } from './document.ts';
import { ownSiteOnly } from './guards.ts';
import { Mirror } from './mirror.ts';
import {
  type FeedLine,
  FLEET_PERIODS,
  FLEET_TABLES,
  type FleetPeriod,
  type Selection,
} from './model/shapes.ts';
import { type ViewOptions, Views } from './views.ts';

const ADDRESS = '127.0.0.1';
const LEAST_PAUSE = 250;
/** A view is read this often even if nothing changes, which keeps its watches open. */
const LONGEST_PAUSE = 30_000;

export interface Ui {
  /** With the key, in the fragment, which browsers send to nobody. */
  url: string;
  stop(): Promise<void>;
}

interface Parts extends Pick<ViewOptions, 'namespace'> {
  clock: Clock;
  mirror: Mirror;
  views: Views;
  document: Document;
  key: string;
}

/** A line of JSON now, and another whenever the answer changes. */
function feed<T>(context: Context, { clock, mirror }: Parts, read: () => Promise<T>): Response {
  context.header('content-type', 'application/x-ndjson');
  return stream(context, async (out) => {
    const closing = new AbortController();
    out.onAbort(() => closing.abort());
    for (let sent = ''; !out.aborted;) {
      const [revision, began] = [mirror.revision, clock.now()];
      const answer: FeedLine<T> = await read().then(
        (data) => ({ data }),
        (error: unknown) => ({ problem: messageOf(error) }),
      );
      const line = serialise(answer);
      if (line !== sent) await out.writeln((sent = line));
      // A large job that never stops changing gets at most a third of a core.
      await sleep(clock, Math.min(Math.max(LEAST_PAUSE, 2 * (clock.now() - began)), 5000), closing.signal);
      while (!out.aborted && mirror.revision === revision && clock.now() < began + LONGEST_PAUSE)
        await sleep(clock, LEAST_PAUSE, closing.signal);
    }
  });
}

function targetOf({ req }: Context, only: string | undefined): Target {
  const { namespace = '', kind, name } = req.param() as Record<string, string | undefined>;
  if (!/^[a-z0-9][-a-z0-9]{0,62}$/.test(namespace)) throw new UserError(`"${namespace}" is not a namespace.`);
  if (only !== undefined && namespace !== only)
    throw new UserError(
      `This page is for the namespace ${only}. For others, start holdfast ui with -n or -A.`,
    );
  return { ...parseTarget(`${kind}/${name}`, namespace), uid: req.query('uid') };
}

function selectionOf({ req }: Context): Selection | undefined {
  const { key, period = 'week' } = req.query();
  const by = FLEET_TABLES.find((table) => table === req.query('by'));
  return by && key && Object.hasOwn(FLEET_PERIODS, period)
    ? { by, key, period: period as FleetPeriod }
    : undefined;
}

function routes(parts: Parts): Hono {
  const { views, document, namespace, key } = parts;
  const app = new Hono();
  app.use(secureHeaders({ strictTransportSecurity: false, xFrameOptions: 'DENY' }), ownSiteOnly);
  app.use((context, next) => {
    context.header('cache-control', 'no-store');
    context.header('content-security-policy', `${document.policy}; frame-ancestors 'none'`);
    return next();
  });
  app.get('/', (context) => context.html(document.html));
  // Keeps out the machine's other users. It is a bearer token, since a cookie would go to every port of the host.
  app.use('/api/*', bearerAuth({ token: key }));
  app.get('/api/jobs', (context) => feed(context, parts, () => views.jobs(selectionOf(context))));
  app.get('/api/fleet/:period', (context) => {
    const period = context.req.param('period');
    if (!Object.hasOwn(FLEET_PERIODS, period)) return context.notFound();
    return feed(context, parts, () => views.fleet(period as FleetPeriod));
  });
  app.get('/api/jobs/:namespace/:kind/:name', (context) =>
    feed(context, parts, async () => (await views.job(targetOf(context, namespace))).picture),
  );
  app.get('/api/jobs/:namespace/:kind/:name/verdict', async (context) => {
    const verdict = await views.verdict(targetOf(context, namespace), context.req.query('attempt') ?? '');
    return context.body(serialise(verdict ?? null), 200, { 'content-type': 'application/json' });
  });
  app.onError((error, context) =>
    error instanceof HTTPException
      ? error.getResponse()
      : context.text(messageOf(error), error instanceof UserError ? 400 : 502),
  );
  return app;
}

function cannotListen(error: NodeJS.ErrnoException, port: number): UserError {
  const why = error.code === 'EADDRINUSE' ? 'it is in use' : error.message;
  return new UserError(`cannot listen on port ${port}: ${why}. Choose another with --port.`);
}

/** Fails at once if the cluster cannot be read, rather than serve a page that says so. */
export async function startUi({ port, ...options }: ViewOptions & { port: number }): Promise<Ui> {
  const { api, clock, namespace } = options;
  const document = await buildDocument();
  const mirror = new Mirror(api, clock);
  const views = new Views(options, mirror);
  const key = randomBytes(24).toString('base64url');
  const listener = getRequestListener(routes({ clock, namespace, mirror, views, document, key }).fetch, {
    overrideGlobalObjects: false,
  });
  const server = createServer((request, response) => void listener(request, response));
  try {
    await views.jobs();
    await once(server.listen(port, ADDRESS), 'listening').catch((error: NodeJS.ErrnoException) =>
      Promise.reject(cannotListen(error, port)),
    );
  } catch (error) {
    mirror.stop();
    throw error;
  }
  return {
    url: `http://${ADDRESS}:${(server.address() as AddressInfo).port}/#key=${key}`,
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      mirror.stop();
      await closed;
    },
  };
}
