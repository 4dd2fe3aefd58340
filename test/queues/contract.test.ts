/** What every driver must do, against the real servers. */
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { once } from 'node:events';
import { connect as dial } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, it } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/util/certificates.ts';
import { parseAllowance, permit } from '../../src/queues/allow-list.ts';
import { openDeadLetters, openGauge, openQueue } from '../../src/queues/open.ts';
import { AWS_KEYS, freePort } from '../support/queue-servers.ts';
import { describeEachQueue, describeRedis, describeSqs, SERVERS } from '../support/queues.ts';
import { eventually } from '../support/stage.ts';

const AWKWARD = '$(HOME) `id` "é" 🙂 <a>&amp; \\n\ttrailing \r\n';
const started = {};
const serverOf = (kind) => (started[kind] ??= SERVERS[kind]());
afterAll(() => Promise.all(Object.values(started).map(async (server) => (await server).stop())));

function optionsOf({ allow = '127.0.0.1', ...options } = {}) {
  return {
    credentials: AWS_KEYS,
    leaseSeconds: 600,
    consumer: 'holdfast-test',
    permit: (target) => permit([parseAllowance(allow)], 'default', target),
    now: Date.now,
    ...options,
  };
}

async function open({ onTestFinished }, source, options = {}, opener = openQueue) {
  const driver = await opener(source, optionsOf(options));
  onTestFinished(() => driver.close());
  return driver;
}

async function take(driver, max = 10) {
  for (;;) {
    const deliveries = await driver.receive(max);
    if (deliveries.length > 0) return deliveries;
  }
}

const bodies = (deliveries) => deliveries.map(({ content }) => Buffer.from(content.body).toString());

/** Does to the next message what the operator does when its Run fails. `copies` is 2 after a crash. */
async function kill(driver, copies = 1) {
  const [{ id, content, receipt }] = await take(driver, 1);
  for (let n = 0; n < copies; n++)
    await driver.deadLetter({ id, content, reason: `Error: Run d-${id} failed` });
  await driver.acknowledge(receipt, true);
  return { id, content };
}

/** One whole reading of the dead letters. Gives those for which `act` returned true. */
async function readDead(source, act = async (_letter) => true, options = {}) {
  const letters = await openDeadLetters(source, optionsOf(options));
  const found = [];
  try {
    for await (const letter of letters.read()) if (await act(letter)) found.push(letter);
    return Object.assign(found, { remarks: await letters.remarks() });
  } finally {
    await letters.close();
  }
}
const replay = (source, options = {}) => readDead(source, (letter) => letter.sendBack(), options);

describeEachQueue('the contract', (kind) => {
  let server;
  beforeAll(async () => void (server = await serverOf(kind)));

  it.concurrent('delivers what was sent before anyone listened, byte for byte', async (t) => {
    const queue = await server.createQueue();
    const id = await queue.send(AWKWARD);
    const deliveries = await take(await open(t, queue.source));
    t.expect(deliveries).toMatchObject([{ id, content: { body: Buffer.from(AWKWARD) } }]);
    t.expect(deliveries[0].content.attributes).toBeUndefined();
  });

  it.concurrent('takes no more than it is asked for, and counts the rest', async (t) => {
    const queue = await server.createQueue();
    for (const body of 'abcde') await queue.send(body);
    const driver = await open(t, queue.source);
    t.expect(await driver.depth()).toEqual({ waiting: 5, inFlight: 0 });
    const [first, ...others] = await take(driver, 2);
    t.expect(others).toHaveLength(1);
    t.expect(await driver.depth()).toEqual({ waiting: 3, inFlight: 2 });
    t.expect(await driver.acknowledge(first.receipt, true)).toBe(true);
    t.expect(await driver.depth()).toEqual({ waiting: 3, inFlight: 1 });
  });

  it.concurrent('delivers again when a lease lapses, but not while it is renewed', async (t) => {
    const queue = await server.createQueue();
    await queue.send('renewed');
    await queue.send('left', { b: '2', a: '1' });
    const [brief, renewer] = [await open(t, queue.source, { leaseSeconds: 3 }), await open(t, queue.source)];
    const [renewed, left] = await take(brief);
    // In SQS this first renewal is enough, however slow the next ones are. In Redis the next reader times the lease.
    await renewer.renew(renewed.receipt);
    const renewals = setInterval(() => renewer.renew(renewed.receipt).catch(() => {}), 300);
    t.onTestFinished(() => clearInterval(renewals));
    const again = await take(await open(t, queue.source, { leaseSeconds: 3, consumer: 'other' }));
    t.expect(again).toMatchObject([{ id: left.id, content: left.content }]);
  });

  it.concurrent('delivers a released message again', async (t) => {
    const queue = await server.createQueue();
    await queue.send('x');
    const driver = await open(t, queue.source);
    const [first] = await take(driver);
    await driver.release(first.receipt);
    t.expect(await take(driver)).toMatchObject([{ id: first.id }]);
  });

  it.concurrent('lets a new connection renew and acknowledge an old receipt, twice over', async (t) => {
    const queue = await server.createQueue();
    await queue.send('x');
    const [{ receipt }] = await take(await open(t, queue.source));
    const successor = await open(t, queue.source);
    t.expect(await successor.renew(receipt)).toBeGreaterThan(receipt.receivedAt + 599_000);
    t.expect(await successor.acknowledge(receipt, true)).toBe(true);
    t.expect(await queue.remaining()).toBe(0);
    t.expect(await successor.renew(receipt)).toBeUndefined();
    t.expect(await successor.acknowledge(receipt, false)).toBe(false);
    await successor.release(receipt);
  });

  it.concurrent('dead-letters a copy with its attributes and the reason', async (t) => {
    const queue = await server.createQueue();
    await queue.send(AWKWARD, { tenant: 'é' });
    const driver = await open(t, queue.source);
    const [{ id, content }] = await take(driver);
    await driver.deadLetter({ id, content, reason: 'why' });
    t.expect(await queue.deadLetters()).toMatchObject([
      { body: Buffer.from(AWKWARD), attributes: { tenant: 'é', 'holdfast-reason': 'why' } },
    ]);
    t.expect(await queue.remaining()).toBe(1);
  });

  it.concurrent(
    'lists a dead letter, and sends it back once as it first was, though a crash copied it twice',
    async (t) => {
      const queue = await server.createQueue();
      await queue.send(AWKWARD, { tenant: 'é' });
      const driver = await open(t, queue.source);
      const { id, content } = await kill(driver, 2);
      t.expect([...(await readDead(queue.source))]).toMatchObject([
        { content, reason: `Error: Run d-${id} failed` },
      ]);
      t.expect(await replay(queue.source)).toHaveLength(1);
      const again = await take(driver);
      t.expect(again.map((one) => one.content)).toEqual([content]);
      t.expect(again[0].id).not.toBe(id);
      t.expect(await queue.deadLetters()).toEqual([]);
    },
  );

  it.concurrent('sends each back once when two replay together', async (t) => {
    const queue = await server.createQueue();
    const driver = await open(t, queue.source);
    for (let n = 0; n < 25; n++)
      await driver.deadLetter({ id: `${n}-1`, content: { body: Buffer.from('same') }, reason: 'TooLarge' });
    // The second runs while the first has letters in hand. Two receives in one instant could get the same message
    // from moto, which takes no lock.
    let second;
    const first = await readDead(queue.source, async (letter) => {
      second ??= await replay(queue.source);
      return letter.sendBack();
    });
    t.expect(second.length).toBeGreaterThan(0);
    t.expect([...first, ...second]).toHaveLength(25);
    t.expect([await queue.remaining(), await queue.deadLetters()]).toEqual([25, []]);
  });

  it.concurrent('leaves a message that fails again during the replay for the next one', async (t) => {
    const queue = await server.createQueue();
    const driver = await open(t, queue.source);
    for (const body of 'ab') await queue.send(body).then(() => kill(driver));
    const sent = await readDead(queue.source, (letter) => letter.sendBack().then(() => kill(driver)));
    t.expect(bodies(sent).toSorted()).toEqual(['a', 'b']);
    t.expect(await queue.deadLetters()).toHaveLength(2);
  });

  it.concurrent('loses nothing when a replay is cut short', async (t) => {
    const queue = await server.createQueue();
    const driver = await open(t, queue.source);
    for (const body of 'abc') await queue.send(body).then(() => kill(driver));
    const once = (letter) => letter.sendBack().then(() => Promise.reject(new Error('Ctrl-C')));
    await t.expect(readDead(queue.source, once)).rejects.toThrow('Ctrl-C');
    t.expect(await replay(queue.source)).toHaveLength(2);
    t.expect(bodies(await take(driver)).toSorted()).toEqual(['a', 'b', 'c']);
  });

  it.concurrent('refuses a place that is not allowed', async (t) => {
    const { source } = await server.createQueue();
    await t.expect(open(t, source, { allow: '127.0.0.1:1' })).rejects.toMatchObject({ reason: 'NotAllowed' });
  });

  it('reports an outage, and carries on after it', async (t) => {
    const queue = await server.createQueue();
    await queue.send('x');
    const driver = await open(t, queue.source);
    const [{ receipt }] = await take(driver);
    await server.crash();
    await t.expect(driver.renew(receipt)).rejects.toMatchObject({ reason: 'Unreachable' });
    await t.expect(driver.receive(1)).rejects.toMatchObject({ reason: 'Unreachable' });
    await server.resume();
    t.expect(await eventually(() => driver.acknowledge(receipt, true))).toBe(true);
    t.expect(await queue.remaining()).toBe(0);
  });
});

describeRedis('Redis', () => {
  let redis;
  beforeAll(async () => void (redis = await serverOf('Redis')));

  it.concurrent.for([
    [['body', Buffer.from([0, 255, 254, 10])], Buffer.from([0, 255, 254, 10])],
    [['job', '7'], '7'],
    [['a', '1', 'body', '', 'a', Buffer.from([255])], ''],
    [['url', 'u', '__proto__', 'p'], '{"url":"u","__proto__":"p"}'],
  ])(
    'finds the body and dead-letters the entry whole, row %#',
    async ([fields, body]: [(string | Buffer)[], string | Buffer], t) => {
      const { stream, source } = redis.createQueue();
      await redis.command('XADD', stream, '*', ...fields);
      const driver = await open(t, source);
      const [{ id, content }] = await take(driver);
      t.expect(content.body).toEqual(Buffer.from(body));
      await driver.deadLetter({ id, content, reason: 'why' });
      const [[, copied]] = await redis.command('XRANGE', `${stream}:dead`, '-', '+');
      t.expect(copied).toEqual(
        [...fields, 'holdfast-id', id, 'holdfast-reason', 'why'].map((v) => Buffer.from(v)),
      );
      await replay(source);
      const [[, first], [, second]] = await redis.command('XRANGE', stream, '-', '+');
      t.expect(second).toEqual(first);
    },
  );

  it.concurrent('replays an entry that was once copied back by hand, and one without notes', async (t) => {
    const { stream, source } = redis.createQueue();
    const notes = ['holdfast-id', '1-0', 'holdfast-reason', 'why'];
    await redis.command('XADD', `${stream}:dead`, '*', 'job', '7', ...notes, ...notes);
    for (const _ of 'ab') await redis.command('XADD', `${stream}:dead`, '*', 'job', '8');
    for (const group of 'ab') await redis.command('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM');
    t.expect((await replay(source)).remarks).toEqual([t.expect.stringContaining('2 consumer groups')]);
    t.expect(bodies(await take(await open(t, source)))).toEqual(['7', '8', '8']);
  });

  it.concurrent.for(['xadd', 'xdel'])(
    'changes nothing in a replay by a user who may not %s',
    async (command, t) => {
      const queue = redis.createQueue();
      await redis.command('XADD', `${queue.stream}:dead`, '*', 'body', 'x');
      await redis.command('ACL', 'SETUSER', command, 'on', '>pw', '~*', '+@all', `-${command}`);
      await t
        .expect(replay(queue.source, { credentials: { username: command, password: 'pw' } }))
        .rejects.toMatchObject({ reason: 'Forbidden' });
      t.expect([await queue.remaining(), (await queue.deadLetters()).length]).toEqual([0, 1]);
    },
  );

  it.concurrent('takes back at once what it held before a crash, but not what was trimmed', async (t) => {
    const queue = redis.createQueue();
    const trimmed = await queue.send('trimmed');
    await queue.send('kept');
    await take(await open(t, queue.source));
    await redis.command('XDEL', queue.stream, trimmed);
    t.expect(bodies(await take(await open(t, queue.source)))).toEqual(['kept']);
    t.expect(await queue.remaining()).toBe(1);
  });

  it.concurrent('counts the backlog when Redis does not know the lag', async (t) => {
    const queue = redis.createQueue();
    const ids = [await queue.send('a'), await queue.send('b'), await queue.send('c'), await queue.send('d')];
    const driver = await open(t, queue.source);
    await take(driver, 1);
    await redis.command('XDEL', queue.stream, ids[2]);
    t.expect(await driver.depth()).toEqual({ waiting: 2, inFlight: 1 });
  });

  it.concurrent('measures lists and sets, creates nothing, and names a key of the wrong type', async (t) => {
    const depthOf = async (source) => (await open(t, source, {}, openGauge)).depth();
    const list = (key) => ({ redisList: { address: redis.address, list: key } });
    await redis.command('RPUSH', 'a-list', 'a', 'b');
    await redis.command('SADD', 'a-set', 'a');
    await redis.command('SET', 'a-string', 'a');
    const { stream, source } = redis.createQueue();
    const depths = await Promise.all([list('a-list'), list('a-set'), list('nothing'), source].map(depthOf));
    t.expect(depths.map(({ waiting }) => waiting)).toEqual([2, 1, 0, 0]);
    t.expect(await redis.command('EXISTS', stream)).toBe(0);
    await t.expect(depthOf(list('a-string'))).rejects.toMatchObject({ reason: 'QueueMissing' });
    const wrong = await open(t, { redisStream: { ...source.redisStream, stream: 'a-string' } });
    await t.expect(wrong.receive(1)).rejects.toMatchObject({ reason: 'QueueMissing' });
  });

  it.concurrent('speaks mutual TLS with a password, and repeats neither password nor body', async (t) => {
    const authority = await createAuthority('queues');
    const pair = await issueCertificate(authority, { commonName: 'redis', hosts: ['127.0.0.1'] });
    const dir = await mkdtemp(join(tmpdir(), 'holdfast-tls-'));
    t.onTestFinished(() => rm(dir, { recursive: true }));
    const port = await freePort();
    const flags = ['--tls-port', String(port), '--rename-command', 'XADD', 'HIDDEN'];
    for (const [name, pem] of Object.entries({ cert: pair.cert, key: pair.key, 'ca-cert': authority.cert })) {
      await writeFile(join(dir, name), pem);
      flags.push(`--tls-${name}-file`, join(dir, name));
    }
    const secure = await SERVERS.Redis(flags);
    t.onTestFinished(() => secure.stop());
    await secure.command('ACL', 'SETUSER', 'reader', 'on', '>hunter2', '~*', '+@all');

    const client = await issueCertificate(authority, { commonName: 'holdfast' });
    const good = { ...client, ca: authority.cert, username: 'reader', password: 'hunter2' };
    const source = { redisStream: { address: `127.0.0.1:${port}`, tls: true, stream: 's', group: 'g' } };
    const connect = (changes) => open(t, source, { credentials: { ...good, ...changes } });
    const failure = async (changes) => (await connect(changes)).depth().catch((error) => error);
    t.expect(await (await connect({})).depth()).toEqual({ waiting: 0, inFlight: 0 });
    t.expect(await failure({ ca: undefined })).toMatchObject({
      reason: 'Unreachable',
      message: t.expect.stringContaining('CERT'),
    });
    t.expect(await failure({ key: 'not a key' })).toMatchObject({ reason: 'BadCredentials' });
    t.expect(await failure({ password: 'hunter3' })).toMatchObject({
      reason: 'Forbidden',
      message: t.expect.not.stringContaining('hunter'),
    });
    // Redis quotes the arguments of a command that it does not know.
    const letter = { id: '1-0', content: { body: Buffer.from('classified') }, reason: 'why' };
    await t
      .expect((await connect({})).deadLetter(letter))
      .rejects.toMatchObject({ message: t.expect.not.stringContaining('classified') });
  });
});

describeSqs('SQS', () => {
  let moto;
  beforeAll(async () => void (moto = await serverOf('SQS')));

  it.concurrent('takes a queue by its name, which no allowance for an account covers', async (t) => {
    const queue = await moto.createQueue();
    const { origin, pathname } = new URL(queue.url);
    const [, account, queueUrl] = pathname.split('/');
    const source = { sqs: { queueUrl, region: 'eu-west-1', endpoint: origin } };
    await queue.send('a');
    const driver = await open(t, source);
    t.expect(await driver.depth()).toEqual({ waiting: 1, inFlight: 0 });
    await driver.deadLetter({ ...(await take(driver))[0], reason: 'why' });
    t.expect(await queue.deadLetters()).toMatchObject([{ body: Buffer.from('a') }]);
    await t
      .expect(open(t, source, { allow: `${origin}/${account}/` }))
      .rejects.toThrow(`--allow-queue ${origin}/${queueUrl}`);
    // Refused before any request is made.
    await t
      .expect(open(t, { sqs: { queueUrl, region: 'eu-west-1' } }))
      .rejects.toThrow(`--allow-queue https://sqs.eu-west-1.amazonaws.com/${queueUrl}`);
  });

  it.concurrent("holds back a FIFO group's next message, but not another group's", async (t) => {
    const queue = await moto.createQueue({ fifo: true });
    for (const body of ['a1', 'a2', 'b1']) await queue.send(body, {}, body[0]);
    const driver = await open(t, queue.source);
    const first = await take(driver);
    t.expect(bodies([...first, ...(await take(driver))])).toEqual(['a1', 'b1']);
    await driver.deadLetter({ ...first[0], reason: 'why' });
    await driver.acknowledge(first[0].receipt, true);
    t.expect(bodies(await take(driver))).toEqual(['a2']);
    t.expect(await queue.deadLetters()).toMatchObject([{ body: Buffer.from('a1') }]);
  });

  it.concurrent(
    'replays a FIFO group in order, though it cannot list it whole, and repeats nothing after a crash',
    async (t) => {
      const queue = await moto.createQueue({ fifo: true });
      const driver = await open(t, queue.source);
      const dead = [];
      for (let n = 0; n < 12; n++) dead.push(await queue.send(`m${n}`, {}, 'g').then(() => kill(driver)));
      t.expect((await readDead(queue.source)).remarks).toEqual([
        t.expect.stringContaining('2 more messages'),
      ]);
      // The second is what a replay does again if it died between sending and deleting.
      await readDead(queue.source, (letter) =>
        letter.sendBack().then(() => letter.sendBack().catch(() => {})),
      );
      t.expect(await queue.remaining()).toBe(12);
      for (const { content } of dead) {
        const [again] = await take(driver);
        t.expect(again.content).toEqual(content);
        await driver.acknowledge(again.receipt, true);
      }
    },
  );

  it.concurrent.for([true, false])(
    'keeps groups and binary attributes through a dead-letter queue of the other kind (FIFO source: %s)',
    async (fifo, t) => {
      const [queue, other] = [await moto.createQueue({ fifo }), await moto.createQueue({ fifo: !fifo })];
      const source = { sqs: { ...queue.source.sqs, deadLetterQueueUrl: other.url } };
      await moto.sqs.sendMessage({
        QueueUrl: queue.url,
        MessageBody: 'x',
        MessageAttributes: { bytes: { DataType: 'Binary.gz', BinaryValue: Buffer.from([0, 255]) } },
        ...(fifo && { MessageGroupId: 'g', MessageDeduplicationId: '1' }),
      });
      const driver = await open(t, source);
      const { content } = await kill(driver);
      await replay(source);
      t.expect((await take(driver))[0].content).toEqual(content);
    },
  );

  it.concurrent('renews up to the 12-hour ceiling, and then gives the lease up', async (t) => {
    const queue = await moto.createQueue();
    await queue.send('x');
    let now = Date.now();
    const driver = await open(t, queue.source, { now: () => now });
    const [{ receipt }] = await take(driver);
    const ceiling = now + 12 * 3_600_000;
    now = ceiling - 120_000;
    t.expect(await driver.renew(receipt)).toBe(ceiling - 60_000);
    now = ceiling;
    t.expect(await driver.renew(receipt)).toBeUndefined();
  });

  it.concurrent('dead-letters a message that leaves no room for the reason', async (t) => {
    const queue = await moto.createQueue();
    const attributes = Object.fromEntries('abcdefghij'.split('').map((name) => [name, name]));
    await queue.send('x', attributes);
    const driver = await open(t, queue.source);
    await driver.deadLetter({ ...(await take(driver))[0], reason: 'why' });
    t.expect(await queue.deadLetters()).toEqual([{ body: Buffer.from('x'), attributes }]);
  });

  it.concurrent(
    'names a missing queue, a missing or forbidden dead-letter queue, and half a key',
    async (t) => {
      const [bare, full] = [await moto.createQueue({ redrive: false }), await moto.createQueue()];
      const letter = { id: '1', content: { body: Buffer.from('x') }, reason: 'why' };
      const reasonOf = (attempt) => attempt.catch(({ reason }) => reason);
      const missing = await open(t, { sqs: { ...bare.source.sqs, queueUrl: `${bare.url}-typo` } });
      t.expect(await reasonOf(missing.receive(1))).toBe('QueueMissing');
      t.expect(await reasonOf((await open(t, bare.source)).deadLetter(letter))).toBe('NoDeadLetterQueue');
      t.expect(await reasonOf((await open(t, full.source, { allow: full.url })).deadLetter(letter))).toBe(
        'NotAllowed',
      );
      t.expect(await reasonOf(open(t, full.source, { credentials: { accessKeyId: 'a' } }))).toBe(
        'BadCredentials',
      );
    },
  );

  it.concurrent('trusts a private authority only when it is given one', async (t) => {
    const queue = await moto.createQueue();
    const authority = await createAuthority('queues');
    const pair = await issueCertificate(authority, { commonName: 'sqs', hosts: ['127.0.0.1'] });
    const front = createServer(pair, (socket) => {
      const back = dial(Number(new URL(queue.url).port), '127.0.0.1').on('error', () => {});
      socket
        .on('error', () => {})
        .pipe(back)
        .pipe(socket);
    }).listen(0, '127.0.0.1');
    t.onTestFinished(() => void front.close());
    await once(front, 'listening');
    const source = { sqs: { ...queue.source.sqs, endpoint: `https://127.0.0.1:${front.address().port}` } };
    await t.expect((await open(t, source)).depth()).rejects.toThrow('UNABLE_TO_VERIFY');
    const trusting = await open(t, source, { credentials: { ...AWS_KEYS, ca: authority.cert } });
    t.expect(await trusting.depth()).toEqual({ waiting: 0, inFlight: 0 });
  });

  it.concurrent('checks the endpoint that it connects to, not the host in the URL', async (t) => {
    const queue = await moto.createQueue();
    const source = { sqs: { ...queue.source.sqs, endpoint: `http://127.0.0.1:${await freePort()}` } };
    await t.expect(open(t, source, { allow: queue.url })).rejects.toMatchObject({ reason: 'NotAllowed' });
  });
});
