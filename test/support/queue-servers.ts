/** Real queue servers on loopback, and a producer's and a bystander's view of one queue in each. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { SQS } from '@aws-sdk/client-sqs';
import { createClient, RESP_TYPES } from '@redis/client';

export const AWS_KEYS = { accessKeyId: 'dummy-access-key', secretAccessKey: 'dummy-secret-key' };
export const AWS_VARIABLES = {
  AWS_ACCESS_KEY_ID: AWS_KEYS.accessKeyId,
  AWS_SECRET_ACCESS_KEY: AWS_KEYS.secretAccessKey,
};

export interface TestQueue {
  /** For a Dispatcher's spec. */
  source: object;
  send(body: string | Buffer, attributes?: Record<string, string>): Promise<string>;
  /** Messages that are not acknowledged, whether they have been received or not. */
  remaining(): Promise<number>;
  /** Has a message that is in flight delivered again. */
  redeliver(receipt: string): Promise<void>;
  deadLetters(): Promise<{ body: Buffer; attributes: Record<string, string> }[]>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function accepts(port: number) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Resolves once it listens. Gives a function that kills it. */
export async function launch(program: string, args: string[], port: number) {
  const child = spawn(program, args, {
    stdio: 'ignore',
    env: { ...process.env, AWS_EC2_METADATA_DISABLED: 'true' },
  });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  while (!(await accepts(port))) {
    if (child.exitCode !== null) throw new Error(`${program} exited with ${child.exitCode}`);
    await delay(25);
  }
  return async () => {
    process.off('exit', kill);
    kill();
    await exited;
  };
}

const uniqueName = () => `q-${randomUUID().slice(0, 8)}`;

export async function startRedis(program: string, flags: string[] = []) {
  const [port, dir] = await Promise.all([freePort(), mkdtemp(join(tmpdir(), 'holdfast-redis-'))]);
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', dir, '--appendonly', 'yes', ...flags];
  let kill = await launch(program, args, port);
  const client = createClient({ RESP: 2, socket: { host: '127.0.0.1', port, reconnectStrategy: 50 } });
  await client.on('error', () => {}).connect();
  const command = (...words): Promise<any> =>
    client.sendCommand(words, { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } });
  const address = `127.0.0.1:${port}`;

  function createQueue(): TestQueue & { stream: string } {
    const stream = uniqueName();
    return {
      stream,
      source: { redisStream: { address, stream, group: 'workers', database: 0, tls: false } },
      send: async (body, attributes = {}) =>
        String(await command('XADD', stream, '*', 'body', body, ...Object.entries(attributes).flat())),
      async remaining() {
        const [group] = await client.xInfoGroups(stream).catch(() => []);
        if (!group) return client.xLen(stream);
        const unread = await command('XRANGE', stream, `(${group['last-delivered-id']}`, '+');
        return group.pending + unread.length;
      },
      redeliver: (id) => command('XCLAIM', stream, 'workers', 'other', '0', id, 'IDLE', '86400000', 'JUSTID'),
      async deadLetters() {
        const entries = await command('XRANGE', `${stream}:dead`, '-', '+');
        return entries.map(([, flat]) => {
          const pairs = flat.flatMap((name, i) => (i % 2 ? [] : [[String(name), flat[i + 1]]]));
          const { body, ...rest } = Object.fromEntries(pairs);
          return {
            body,
            attributes: Object.fromEntries(Object.entries(rest).map(([k, v]) => [k, String(v)])),
          };
        });
      },
    };
  }

  return {
    address,
    command,
    createQueue,
    /** Kills it. Its append-only file survives. */
    crash: () => kill(),
    async resume() {
      kill = await launch(program, args, port);
    },
    async stop() {
      client.destroy();
      await kill();
      await rm(dir, { recursive: true, force: true });
    },
  };
}

/** Forwards a port, and can cut it. */
async function startRelay(target: number) {
  const port = await freePort();
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(target, '127.0.0.1');
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on('error', () => {}).on('close', () => sockets.delete(from) && to.destroySoon());
    }
  });
  const open = () => once(server.listen(port, '127.0.0.1'), 'listening');
  await open();
  return {
    port,
    open,
    cut() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

export async function startMoto(program: string) {
  const port = await freePort();
  const kill = await launch(program, ['-H', '127.0.0.1', '-p', String(port)], port);
  // moto keeps nothing on disk and SQS loses nothing, so an outage of SQS is a cut in the way to moto.
  const relay = await startRelay(port);
  const address = `127.0.0.1:${relay.port}`;
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const sqs = new SQS({ endpoint: `http://127.0.0.1:${port}`, region: 'eu-west-1', credentials: AWS_KEYS });
  // The first request loads most of moto.
  await sqs.listQueues({});
  const urlOf = (name: string) => `http://${address}/123456789012/${name}`;

  async function createQueue({ name = uniqueName(), fifo = false, redrive = true } = {}) {
    const suffix = fifo ? '.fifo' : '';
    const [QueueUrl, deadUrl] = [urlOf(name + suffix), urlOf(`${name}-dead${suffix}`)];
    const kind = fifo ? { FifoQueue: 'true' } : {};
    await sqs.createQueue({ QueueName: `${name}-dead${suffix}`, Attributes: kind });
    const deadLetterTargetArn = `arn:aws:sqs:eu-west-1:123456789012:${name}-dead${suffix}`;
    const policy = redrive && {
      RedrivePolicy: JSON.stringify({ deadLetterTargetArn, maxReceiveCount: 1000 }),
    };
    await sqs.createQueue({ QueueName: name + suffix, Attributes: { ...kind, ...policy } });
    const dead = [];
    return {
      url: QueueUrl,
      deadUrl,
      source: { sqs: { queueUrl: QueueUrl, region: 'eu-west-1' } },
      async send(body, attributes = {}, group) {
        const typed = Object.entries(attributes).map(([key, StringValue]) => [
          key,
          { DataType: 'String', StringValue },
        ]);
        const order = fifo && { MessageGroupId: group, MessageDeduplicationId: randomUUID() };
        const request = {
          QueueUrl,
          MessageBody: String(body),
          MessageAttributes: Object.fromEntries(typed),
          ...order,
        };
        return (await sqs.sendMessage(request)).MessageId;
      },
      async remaining() {
        const { Attributes } = await sqs.getQueueAttributes({ QueueUrl, AttributeNames: ['All'] });
        return (
          Number(Attributes.ApproximateNumberOfMessages) +
          Number(Attributes.ApproximateNumberOfMessagesNotVisible)
        );
      },
      redeliver: (ReceiptHandle) =>
        sqs.changeMessageVisibility({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 }),
      async deadLetters() {
        const request = {
          QueueUrl: deadUrl,
          MaxNumberOfMessages: 10,
          VisibilityTimeout: 3600,
          MessageAttributeNames: ['All'],
        };
        for (let batch; (batch = (await sqs.receiveMessage(request)).Messages)?.length;) dead.push(...batch);
        return dead.map(({ Body, MessageAttributes = {} }) => ({
          body: Buffer.from(Body),
          attributes: Object.fromEntries(
            Object.entries(MessageAttributes).map(([k, v]) => [k, v.StringValue]),
          ),
        }));
      },
    };
  }

  return {
    address,
    sqs,
    createQueue,
    crash: async () => relay.cut(),
    resume: relay.open,
    async stop() {
      relay.cut();
      sqs.destroy();
      await kill();
    },
  };
}
