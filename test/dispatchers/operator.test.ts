/** The operator between a real API server and real queues. */
import { Registry } from 'prom-client';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { DISPATCHER_RULES, parseDispatcherSpec } from '../../src/api/dispatcher.ts';
import { dispatcherCrd } from '../../src/api/dispatcher-crd.ts';
import { listAll } from '../../src/kube/api.ts';
import { systemClock } from '../../src/util/clock.ts';
import { ApiError, ConnectionError } from '../../src/kube/errors.ts';
import { CRDS, DISPATCHERS, RUNS, SECRETS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { AWS_KEYS, freePort } from '../support/queue-servers.ts';
import { describeEachQueue, describeRedis, describeSqs, SERVERS } from '../support/queues.ts';
import { eventually, openStage, overriding, startStageCluster, startTestOperator } from '../support/stage.ts';
import { dispatch, LOOPBACK, recordOf } from './support.ts';

const BODY = 'classified $(HOLDFAST_RUN) `id` é\r\n';

describeCluster('Dispatchers', () => {
  let cluster;
  const started = {};
  const serverOf = (kind) => (started[kind] ??= SERVERS[kind]());
  beforeAll(async () => {
    cluster = await startStageCluster();
    // Its garbage collector would take half a minute to notice the new CRDs.
    await cluster.plane.kill('kube-controller-manager');
    await cluster.plane.start('kube-controller-manager');
  });
  afterAll(() => Promise.all([cluster, ...Object.values(started)].map(async (part) => (await part)?.stop())));

  /** A namespace with an operator of its own, which the test may kill. */
  async function scene({ onTestFinished }, kind, { queueOptions, ...operatorOptions } = {}) {
    const server = await serverOf(kind);
    const [stage, queue] = await Promise.all([
      openStage(cluster, onTestFinished),
      server.createQueue(queueOptions),
    ]);
    async function startOperator(options = {}) {
      const operator = await startTestOperator(cluster, {
        allowQueue: LOOPBACK,
        namespaces: [stage.namespace],
        ...options,
      });
      onTestFinished(() => operator.kill());
      return operator;
    }
    const operator = await startOperator(operatorOptions);
    const drained = () => eventually(async () => (await queue.remaining()) === 0);
    return { server, stage, queue, operator, startOperator, drained, source: queue.source };
  }

  describe.concurrent('side by side', () => {
    describeEachQueue('in Message mode', (kind) => {
      it('holds a message through a lost pod and past its lease, and acknowledges only its success', async (t) => {
        const metrics = new Registry();
        const { stage, queue, source, operator, drained } = await scene(t, kind, { metrics });
        const id = await queue.send(BODY);
        const d = await dispatch(stage, { source, leaseSeconds: 6 });
        const run = await d.runOf(id);
        const secret = await stage.api.get(SECRETS, run.metadata);
        t.expect(secret.data).toEqual({ body: Buffer.from(BODY).toString('base64') });

        const first = await d.podOf(run);
        await stage.start(first);
        await stage.evict(first);
        await stage.exit(first, 143);
        const second = await d.podOf(run, 1);
        await stage.start(second);
        await d.status({ running: 1, backlog: 0, succeeded: 0, source: 'Ready' });
        const { message } = recordOf(run);
        await eventually(() => Date.now() > message.receivedAt + 8000);
        // A lapsed lease would have brought a new receipt.
        await d.record(run, { message });
        t.expect(await queue.remaining()).toBe(1);

        await stage.exit(second, 0);
        await drained();
        const status = await d.status({ running: 0, succeeded: 1, failed: 0, unsettled: 0 });
        const table = await stage.kubectl(['get', 'dispatchers']);
        t.expect(table.stdout).toMatch(
          /SOURCE +BACKLOG +PENDING +RUNNING +SUCCEEDED +FAILED.*\nd +Active +Ready +0 +0 +0 +1 +0/,
        );
        const series = `holdfast_dispatcher_succeeded_runs_total{namespace="${stage.namespace}",dispatcher="d"} 1`;
        await eventually(async () => (await metrics.metrics()).includes(series));
        const shown = JSON.stringify([operator.logs, status, await d.runs(), await stage.pods()]);
        t.expect(shown).not.toMatch(new RegExp(`classified|${AWS_KEYS.secretAccessKey}`));
      });

      it('receives only when there is room, and no edit or pause touches running work', async (t) => {
        const { stage, queue, source } = await scene(t, kind);
        const d = await dispatch(stage, { source, maxRuns: 2 });
        const first = await d.runOf(await queue.send('1'));
        await stage.start(await d.podOf(first));
        const second = await d.runOf(await queue.send('2'));
        const third = await queue.send('3');
        await d.status({ backlog: 1, running: 1, pending: 1 });

        const edited = role({
          template: template({ containers: [{ name: 'main', image: 'example.com/work:2' }] }),
        });
        await d.edit({ suspend: true, maxRuns: 0, leaseSeconds: 30, run: { roles: [edited] } });
        await d.status({ phase: 'Suspended', source: 'Ready' });
        await d.finish(second);
        await d.status({ succeeded: 1, running: 1, pending: 0, backlog: 1 });
        await d.edit({ suspend: false, maxRuns: 2 });
        t.expect((await d.runOf(third)).spec.roles[0].template.spec.containers[0].image).toBe(
          'example.com/work:2',
        );
        t.expect((await stage.pod(await d.podOf(first))).metadata.deletionTimestamp).toBeUndefined();
      });

      it('runs a duplicate once, and survives an outage longer than the lease', async (t) => {
        const { stage, queue, source, operator, startOperator, drained } = await scene(t, kind);
        const d = await dispatch(stage, { source, leaseSeconds: 2 });
        const [early, late] = [await d.runOf(await queue.send('1')), await d.runOf(await queue.send('2'))];
        await eventually(async () => {
          await queue.redeliver(recordOf(early).message.handle);
          const { message } = recordOf(await stage.api.get(RUNS, early.metadata));
          return message.receivedAt > recordOf(early).message.receivedAt;
        });
        await Promise.all([d.podOf(early), d.podOf(late)]);

        await operator.kill();
        const killedAt = Date.now();
        await d.finish(early);
        await eventually(() => Date.now() > killedAt + 2500);
        await startOperator();
        await d.status({ succeeded: 1 });
        await d.finish(late);
        await drained();
        await d.status({ succeeded: 2, failed: 0 });
        t.expect(stage.created).toHaveLength(2);
      });

      it('releases a failed message as often as it is told to, and then dead-letters it', async (t) => {
        const { stage, queue, source, drained } = await scene(t, kind);
        const d = await dispatch(stage, { source, onFailure: { releases: 1 } });
        const id = await queue.send(BODY, { tenant: 'a' });
        await d.finish(await d.runOf(id), 1);
        const last = await d.runOf(id, 1);
        await d.finish(last, 1);
        await drained();
        await d.status({ failed: 2, deadLettered: 1, unsettled: 0 });
        const reason = t.expect.stringContaining(last.metadata.name);
        t.expect(await queue.deadLetters()).toMatchObject([
          { body: Buffer.from(BODY), attributes: { tenant: 'a', 'holdfast-reason': reason } },
        ]);
      });

      it('runs a dead letter again when holdfast dead-letters sends it back', async (t) => {
        const { server, stage, queue, source, drained } = await scene(t, kind);
        const d = await dispatch(stage, { source });
        const first = await d.runOf(await queue.send(BODY, { tenant: 'a' }));
        const { data } = await stage.api.get(SECRETS, first.metadata);
        await d.finish(first, 1);
        await d.status({ deadLettered: 1 });
        const reason = 'Error: Run other-0123456789abcdef failed';
        const attributes = { 'holdfast-reason': { DataType: 'String', StringValue: reason } };
        await (kind === 'SQS'
          ? server.sqs.sendMessage({
              QueueUrl: queue.deadUrl,
              MessageBody: 'theirs',
              MessageAttributes: attributes,
            })
          : server.command(
              'XADD',
              `${queue.stream}:dead`,
              '*',
              'body',
              'theirs',
              'holdfast-id',
              '1-0',
              'holdfast-reason',
              reason,
            ));

        const asMyself = await stage.holdfast(['dead-letters', 'd', '--no-secret']);
        t.expect(asMyself).toMatchObject({
          code: 2,
          stderr: t.expect.stringContaining('add: --allow-queue'),
        });
        const replayed = await stage.holdfast([
          'dead-letters',
          'd',
          '--replay',
          '--output=json',
          '--address',
          server.address,
        ]);
        t.expect(replayed.stderr).toMatch(/^Sent 1 dead letter back.*\nLeft out 1 message/);
        t.expect(JSON.parse(replayed.stdout).deadLetters).toMatchObject([{ body: BODY }]);
        const second = await eventually(async () =>
          (await d.runs()).find((run) => run.metadata.uid !== first.metadata.uid),
        );
        t.expect((await stage.api.get(SECRETS, second.metadata)).data).toEqual(data);
        await d.finish(second);
        await drained();
        t.expect(await queue.deadLetters()).toMatchObject([{ body: Buffer.from('theirs') }]);
      });

      it('lets its Runs finish when it is deleted, even along with its Secret', async (t) => {
        const { stage, queue, source } = await scene(t, kind);
        const d = await dispatch(stage, { source });
        const run = await d.runOf(await queue.send('1'));
        await d.delete();
        await stage.api.delete(SECRETS, stage.ref('d-aws'));
        await d.status({ phase: 'Draining' });
        await queue.send('2');
        await d.finish(run);
        await d.gone();
        t.expect(await queue.remaining()).toBe(1);
        t.expect(stage.created).toHaveLength(1);
      });
    });

    describeRedis('with Redis', () => {
      it('delivers binary and full-size bodies, and dead-letters a larger one', async (t) => {
        const { stage, queue, source } = await scene(t, 'Redis');
        const full = Buffer.alloc(2 ** 20, Buffer.from([0, 255, 128]));
        await queue.send(Buffer.concat([full, Buffer.from('!')]));
        const id = await queue.send(full);
        const d = await dispatch(stage, { source });
        const { data } = await stage.api.get(SECRETS, (await d.runOf(id)).metadata);
        t.expect(Buffer.from(data.body, 'base64').equals(full)).toBe(true);
        await d.status({ deadLettered: 1, pending: 1 });
        const [{ body, attributes }] = await queue.deadLetters();
        t.expect([body.length, attributes['holdfast-reason']]).toEqual([
          2 ** 20 + 1,
          t.expect.stringMatching(/^TooLarge/),
        ]);
      });

      it('remembers what is acknowledged when the group is lost, and forgets it after the stated time', async (t) => {
        const { server, stage, queue, source, drained } = await scene(t, 'Redis');
        const run = { roles: [role()], ttlSecondsAfterFinished: 0 };
        const d = await dispatch(stage, { source, run, history: { succeeded: 0 } });
        await d.finish(await d.runOf(await queue.send('1')));
        await d.status({ succeeded: 1 });
        await server.command('XGROUP', 'DESTROY', queue.stream, 'workers');
        await drained();
        t.expect(await d.runs()).toHaveLength(1);

        await d.edit({ history: { duplicateSeconds: 0 } });
        await eventually(async () => (await d.runs()).length === 0);
        await eventually(
          async () => (await listAll(stage.api, SECRETS, { namespace: stage.namespace })).length === 0,
        );
        await d.status({ succeeded: 1 });
        t.expect(stage.created).toHaveLength(1);
      });

      it('keeps a success that it may not acknowledge, even against deletion', async (t) => {
        const { server, stage, queue, source, drained } = await scene(t, 'Redis');
        const username = stage.namespace;
        await server.command('ACL', 'SETUSER', username, 'on', '>hunter2', '~*', '+@all', '-xack');
        await stage.api.create(SECRETS, {
          metadata: stage.ref('login'),
          stringData: { username, password: 'hunter2\n' },
        });
        const d = await dispatch(stage, {
          source: { ...source, secretName: 'login' },
          history: { duplicateSeconds: 0, succeeded: 0 },
        });
        const run = await d.runOf(await queue.send('1'));
        await d.finish(run);
        await d.status({ source: 'Forbidden', unsettled: 1 });
        await stage.api.delete(RUNS, run.metadata);
        t.expect(await d.runs()).toHaveLength(1);

        await server.command('ACL', 'SETUSER', username, '+xack');
        await drained();
        await d.status({ source: 'Ready', unsettled: 0 });
        t.expect([await d.runs(), stage.created.length]).toEqual([[], 1]);
      });

      it.for(['Secret', 'Run', 'closure'])(
        'does the work once after a crash that follows the write of the %s',
        async (step, t) => {
          let crashed = false;
          const crashAfter =
            (api, method, matches) =>
            async (resource, ...rest) => {
              if (crashed || (step === 'closure' && matches(resource, rest) && (crashed = true)))
                throw new ConnectionError('crashed');
              const result = await api[method](resource, ...rest);
              if (matches(resource, rest) && (crashed = true)) throw new ConnectionError('crashed');
              return result;
            };
          const wrap = (api) =>
            overriding(api, {
              create: crashAfter(api, 'create', ({ kind }) => kind === step),
              patch: crashAfter(
                api,
                'patch',
                (_, [, patch]) => step === 'closure' && JSON.stringify(patch).includes('Acknowledged'),
              ),
            });
          const { stage, queue, source, operator, startOperator, drained } = await scene(t, 'Redis', {
            wrap,
          });
          const d = await dispatch(stage, { source, leaseSeconds: 3600 });
          const id = await queue.send('1');
          const finished = d.runOf(id).then(d.finish);
          await eventually(() => crashed);
          await operator.kill();
          await startOperator();
          await finished;
          await drained();
          await d.status({ succeeded: 1 });
          t.expect(stage.created).toHaveLength(1);
        },
      );

      it('holds its messages while Runs are refused or its template is wrong', async (t) => {
        let refusing = true;
        const wrap = (api) =>
          overriding(api, {
            create: (resource, ...rest) =>
              refusing && resource === RUNS
                ? Promise.reject(new ApiError(403, { message: 'exceeded quota' }))
                : api.create(resource, ...rest),
          });
        const { stage, queue, source, drained } = await scene(t, 'Redis', { wrap });
        const id = await queue.send('1');
        const d = await dispatch(stage, {
          source,
          run: { roles: [role({ template: template({ nodeSelectr: {} }) })] },
        });
        await d.status({ reason: 'ClusterRefused', message: 'exceeded quota', source: 'Ready' });
        refusing = false;
        await d.status({ reason: 'InvalidTemplate', message: t.expect.stringContaining('nodeSelectr') });
        await d.edit({ run: { roles: [role()] } });
        await d.finish(await d.runOf(id, 1));
        await drained();
        await d.status({ succeeded: 1, deadLettered: 0 });
      });

      it('gives a message back when its Run is deleted or stopped, and leaves nothing stuck', async (t) => {
        const { stage, queue, source } = await scene(t, 'Redis');
        const d = await dispatch(stage, { source, onDelete: 'Stop', leaseSeconds: 3600 });
        const id = await queue.send('1');
        const { metadata } = await d.runOf(id);
        await stage.api.delete(RUNS, metadata);
        await eventually(async () => (await d.runOf(id)).metadata.uid !== metadata.uid);
        await eventually(() => stage.api.get(SECRETS, metadata));
        await d.delete();
        await d.gone();

        const heir = await dispatch(stage, { source, leaseSeconds: 3600 }, 'heir');
        await heir.runOf(id);
        await heir.delete();
        await stage.api.patch(
          DISPATCHERS,
          stage.ref('heir'),
          { metadata: { finalizers: [] } },
          { type: 'merge' },
        );
        await eventually(
          async () => (await listAll(stage.api, RUNS, { namespace: stage.namespace })).length === 0,
        );
      });

      it('reports each bad queue as a condition, while a good one carries on', async (t) => {
        const { stage, queue, source, server } = await scene(t, 'Redis');
        const at = (address) => ({ redisStream: { ...source.redisStream, address, stream: 'other' } });
        const bad = {
          NotAllowed: at(server.address.replace('127.0.0.1', 'localhost')),
          Unreachable: at(`127.0.0.1:${await freePort()}`),
          BadCredentials: { ...at(server.address), secretName: 'absent' },
        };
        let last;
        for (const [reason, badSource] of Object.entries(bad)) {
          last = await dispatch(stage, { source: badSource }, reason.toLowerCase());
          await last.status({
            conditions: ['Ready', 'SourceReady'].map((type) => ({ type, status: 'False', reason })),
          });
        }
        await (await dispatch(stage, { source })).runOf(await queue.send('1'));
        await last.edit({ source: { secretName: null } });
        await last.status({ source: 'Ready' });
      });

      it('in Depth mode starts one Run for each message of a list, however long they stay pending', async (t) => {
        const { server, stage, operator, startOperator } = await scene(t, 'Redis');
        const list = stage.namespace;
        const d = await dispatch(stage, {
          mode: 'Depth',
          source: { redisList: { address: server.address, list } },
        });
        await server.command('RPUSH', list, 'a', 'b');
        await d.status({ backlog: 2, pending: 2 });
        await operator.kill();
        await startOperator();
        await server.command('RPUSH', list, 'c');
        await d.status({ backlog: 3, pending: 3 });

        const runs = await d.runs();
        for (const run of runs) await stage.start(await d.podOf(run));
        await server.command('LPOP', list, '3');
        await d.status({ backlog: 0, running: 3, pending: 0 });
        await server.command('RPUSH', list, 'd');
        await d.status({ backlog: 1, running: 3, pending: 1 });
        for (const run of runs) await d.finish(run);
        await d.status({ succeeded: 3, running: 0, pending: 1 });
        t.expect(await d.runs()).toHaveLength(4);
      });
    });

    describeSqs('with SQS', () => {
      it("runs a FIFO group's messages in order", async (t) => {
        const { stage, queue, source } = await scene(t, 'SQS', { queueOptions: { fifo: true } });
        const [a1, a2, b1] = [
          await queue.send('a1', {}, 'a'),
          await queue.send('a2', {}, 'a'),
          await queue.send('b1', {}, 'b'),
        ];
        const d = await dispatch(stage, { source });
        await d.runOf(b1);
        await d.status({ pending: 2, backlog: 1 });
        await d.finish(await d.runOf(a1));
        await d.runOf(a2);
      });

      it('past the 12-hour ceiling takes a new receipt if there is room, and else does not trust the old one', async (t) => {
        const { stage, queue, source, operator, startOperator, drained } = await scene(t, 'SQS');
        const history = { duplicateSeconds: 0, succeeded: 0 };
        const d = await dispatch(stage, { source, maxRuns: 2, leaseSeconds: 2, history });
        const [first, second] = [await d.runOf(await queue.send('1')), await d.runOf(await queue.send('2'))];
        await operator.kill();
        await d.edit({ suspend: true });
        await startOperator({ clock: { ...systemClock, now: () => Date.now() + 12 * 3_600_000 } });
        await d.status({ backlog: 2, pending: 2 });

        await d.finish(first);
        await d.record(first, { closed: { as: 'Acknowledged', final: false } });
        await d.edit({ suspend: false });
        const { handle } = recordOf(second).message;
        await d.record(second, { message: { handle: t.expect.not.stringContaining(handle) } });
        await d.finish(second);
        await drained();
        await d.status({ succeeded: 2, unsettled: 1 });
        await eventually(d.runs, (runs) =>
          expect(runs).toMatchObject([{ metadata: { uid: first.metadata.uid } }]),
        );
        t.expect(stage.created).toHaveLength(2);
      });

      it('holds a failed message, without running it again, until there is a dead-letter queue', async (t) => {
        const { stage, queue, source, drained } = await scene(t, 'SQS', { queueOptions: { redrive: false } });
        const d = await dispatch(stage, { source });
        await d.finish(await d.runOf(await queue.send('1')), 1);
        await d.status({ reason: 'NoDeadLetterQueue', unsettled: 1 });
        await d.finish(await d.runOf(await queue.send('2')));
        await d.status({ succeeded: 1 });
        await d.edit({ source: { sqs: { deadLetterQueueUrl: queue.deadUrl } } });
        await drained();
        t.expect([(await queue.deadLetters()).length, stage.created.length]).toEqual([1, 2]);
      });
    });

    it('refuses the same specs with and without a cluster, and a swap of queues', async (t) => {
      const stage = await openStage(cluster, t.onTestFinished);
      const stream = { address: '127.0.0.1:1', stream: 's', group: 'g' };
      const queueUrl = 'http://127.0.0.1:1/1/q';
      const broken = [
        { redisStream: stream, sqs: { queueUrl } },
        { sqs: { queueUrl, deadLetterQueueUrl: queueUrl } },
        { redisStream: { address: '127.0.0.1:1', stream: 's' } },
        { redisStream: { ...stream, deadLetterStream: 's' } },
        { redisList: { address: '127.0.0.1:1', list: 'l' } },
      ];
      for (const [i, { message }] of DISPATCHER_RULES.entries()) {
        t.expect(parseDispatcherSpec({ source: broken[i], run: { roles: [role()] } }).problems).toMatchObject(
          [{ message }],
        );
        await t.expect(dispatch(stage, { source: broken[i] }, `d${i}`)).rejects.toThrow(message);
      }
      for (const [i, url] of [
        'http://me@127.0.0.1/1/q',
        'http://127.0.0.1/1/../2/q',
        `${queueUrl}?a`,
      ].entries())
        await t
          .expect(dispatch(stage, { source: { sqs: { queueUrl: url } } }, `u${i}`))
          .rejects.toThrow('queueUrl');
      const d = await dispatch(stage, { source: { redisStream: stream } });
      await d.edit({ source: { redisStream: { address: '127.0.0.1:2' } }, run: { restartScope: 'Group' } });
      await t
        .expect(d.edit({ source: { redisStream: { stream: 't' } } }))
        .rejects.toThrow('cannot be swapped');
      await t.expect(d.edit({ mode: 'Depth' })).rejects.toThrow('mode cannot be changed');
    });
  });

  describeRedis('without their CRD', () => {
    it('are off until it comes, while Runs work', async (t) => {
      const { name } = dispatcherCrd().metadata;
      for (const { metadata } of await listAll(cluster.api, DISPATCHERS))
        await cluster.api.patch(DISPATCHERS, metadata, { metadata: { finalizers: [] } }, { type: 'merge' });
      await cluster.api.delete(CRDS, { name });
      await eventually(async () => !(await cluster.api.get(CRDS, { name })));

      const { stage, queue, source, operator } = await scene(t, 'Redis');
      expect(operator.logs).toContainEqual(
        expect.objectContaining({ why: expect.stringContaining('CRD is not installed') }),
      );
      await installCrds(cluster.api);
      await stage.submit();
      await stage.pod('r-worker-0-0');
      await (await dispatch(stage, { source })).runOf(await queue.send('1'));
    });
  });
});
