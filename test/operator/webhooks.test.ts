/** The webhooks' own upkeep, against a real API server. */
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { pino } from 'pino';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../src/util/clock.ts';
import { CONFIG_MAPS, VALIDATING_WEBHOOKS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { Webhooks } from '../../src/operator/webhooks/webhooks.ts';
import { refuseHooksOn, registeredHooks } from '../managed/support.ts';
import { ManualClock } from '../support/clock.ts';
import { describeCluster, startTestCluster } from '../support/cluster.ts';
import { eventually, WITH_WEBHOOKS } from '../support/stage.ts';

describeCluster('the webhooks', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startTestCluster();
    await installCrds(cluster.api);
  });
  afterAll(() => cluster?.stop());

  /** Short waits pass by themselves; the interval between checks passes when the test says. */
  async function start(answer = () => undefined, options = {}, moreRules = []) {
    const manual = new ManualClock();
    const clock = {
      now: () => manual.now(),
      after: (wait, callback) => (wait < 1000 ? systemClock : manual).after(wait, callback),
    };
    const [heard, logs] = [[], []];
    const hook = {
      name: 'test',
      type: 'validating',
      rules: [{ apiGroups: [''], resources: ['configmaps'], operations: ['CREATE'] }, ...moreRules],
      answer: (admission) => heard.push(admission.name) && answer(),
    };
    const log = pino({}, { write: (line) => logs.push(JSON.parse(line).msg) });
    const webhooks = await Webhooks.start({ api: cluster.api, clock, log }, [hook], {
      ...WITH_WEBHOOKS.webhooks,
      ...options,
    });
    onTestFinished(() => webhooks.stop());
    const nextCheck = async (wait = 30_000) => {
      manual.advance(wait);
      await eventually(() => manual.waits.length > 0);
    };
    return { webhooks, heard, logs, nextCheck };
  }
  const registration = () => cluster.api.get(VALIDATING_WEBHOOKS, { name: 'holdfast' });
  const knock = (name: string) =>
    cluster.api.create(CONFIG_MAPS, { metadata: { namespace: 'default', name } }, { dryRun: true });

  it('hear the API server, and nobody who lacks the secret path', async () => {
    const { heard, webhooks } = await start();
    await knock('real');
    const { url, caBundle } = (await registration()).webhooks[0].clientConfig;
    const dispatcher = new Agent({ connect: { ca: Buffer.from(caBundle, 'base64') } });
    onTestFinished(() => dispatcher.destroy());
    const planted = JSON.stringify({
      request: { uid: 'u', name: 'planted', userInfo: { username: 'innocent' } },
    });
    const post = async (to, body) => (await request(to, { method: 'POST', body, dispatcher })).statusCode;
    const { origin } = new URL(url);
    expect([
      await post(`${origin}/test`, planted),
      await post(`${origin}/${'0'.repeat(48)}/test`, planted),
      await post(url, '{'),
    ]).toEqual([404, 404, 400]);
    // A new control plane makes some ConfigMaps of its own.
    expect(heard.filter((name) => /^(real|planted)$/.test(name))).toEqual(['real']);
    await webhooks.stop();
    expect(await registration()).toBeUndefined();
  });

  it('let a request through when a hook throws', async () => {
    const { logs } = await start(() => {
      throw new Error('bug');
    });
    await knock('fine');
    expect(logs).toContain('webhook failed; the request was let through');
  });

  it('say when the API server does not reach them', async () => {
    const { webhooks, logs } = await start(undefined, { bindAddress: '127.0.0.2' });
    expect(webhooks.problem).toBe('the API server did not call them');
    expect(logs.join()).toContain('does not reach the webhooks');
    await knock('fails-open');
  });

  it('notice that their registration is gone, and restore it', async () => {
    const { webhooks, nextCheck } = await start();
    await cluster.api.delete(VALIDATING_WEBHOOKS, { name: 'holdfast' });
    await eventually(() => nextCheck().then(() => webhooks.problem));
    await eventually(() => nextCheck().then(() => !webhooks.problem));
  });

  it("keep a hook's other rules when a policy refuses one, and try that again later", async () => {
    const lift = await refuseHooksOn(cluster.api, ['nodes'], 'not here');
    const onNodes = { apiGroups: [''], resources: ['nodes'], operations: ['DELETE'] };
    const { webhooks, nextCheck } = await start(undefined, {}, [onNodes]).finally(lift);
    expect(webhooks.problem).toBeUndefined();
    expect(webhooks.refusals).toEqual([{ hook: 'test', message: expect.stringContaining('not here') }]);
    expect((await registeredHooks(cluster.api)).test).toEqual(['configmaps']);
    await nextCheck(3_600_000);
    expect((await registeredHooks(cluster.api)).test).toEqual(['configmaps', 'nodes']);
  });

  it('start, and say why, when a policy refuses them all', async () => {
    const lift = await refuseHooksOn(cluster.api, ['configmaps', 'incidents'], 'no webhooks');
    const { webhooks, nextCheck } = await start().finally(lift);
    expect(webhooks.problem).toMatch(/^the cluster refuses them: .*no webhooks/);
    await eventually(() => nextCheck().then(() => !webhooks.problem));
  });

  it('rotate their certificate, trusted before it is served', async () => {
    const { heard, nextCheck } = await start();
    const state = async () => {
      const { url, caBundle } = (await registration()).webhooks[0].clientConfig;
      const ca = Buffer.from(caBundle, 'base64').toString();
      const socket = connect({
        host: '127.0.0.1',
        port: Number(new URL(url).port),
        ca: ca.match(/-+BEGIN[^]+?END CERTIFICATE-+/g),
      });
      await once(socket, 'secureConnect');
      const { fingerprint } = new X509Certificate(socket.getPeerCertificate().raw);
      socket.destroy();
      return { fingerprint, trusted: ca.split('BEGIN').length - 1 };
    };
    const first = await state();
    await nextCheck(31 * 86_400_000);
    expect(await state()).toEqual({ fingerprint: first.fingerprint, trusted: 2 });
    await nextCheck();
    expect(await state()).toEqual({ fingerprint: expect.not.stringMatching(first.fingerprint), trusted: 1 });
    // The API server has had a moment to learn of the new authority, where in life it has 30 s.
    await eventually(() => knock('after').then(() => heard.includes('after')));
  });
});
