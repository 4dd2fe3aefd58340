/** `holdfast ui` on a real control plane. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'undici';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { NODES } from '../../src/kube/resources.ts';
import { describeBrowser, openPage, startBrowser } from '../support/browser.ts';
import { role, template } from '../support/builders.ts';
import { describeCluster } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import {
  actingAs,
  openStage,
  startStageCluster,
  startTestOperator,
  WITH_WEBHOOKS,
} from '../support/stage.ts';
import { startUi } from './support.ts';

describeCluster('holdfast ui', () => {
  let cluster, operator;
  beforeAll(async () => {
    cluster = await startStageCluster();
    operator = await startTestOperator(cluster, WITH_WEBHOOKS);
  });
  afterAll(async () => {
    await operator?.stop();
    await cluster?.stop();
  });

  it('answers only to its own address, its own site and its key, and only reads', async () => {
    const { url, key } = await startUi(cluster.kubeconfig, [], onTestFinished);
    const statusOf = async (headers: object, method = 'GET', path = '/api/jobs') => {
      const { statusCode, body } = await request(new URL(path, url), {
        method,
        headers: { authorization: `Bearer ${key}`, ...headers },
      });
      body.on('error', () => {}).destroy();
      return statusCode;
    };
    expect(url.hostname).toBe('127.0.0.1');
    for (const [headers, status] of [
      [{}, 200],
      [{ host: 'localhost:9000', origin: 'http://localhost:9000' }, 200],
      [{ authorization: undefined }, 401],
      [{ authorization: 'Bearer guess' }, 401],
      [{ host: 'rebound.example.com' }, 403],
      [{ host: '127.0.0.1.example.com' }, 403],
      [{ origin: 'https://example.com' }, 403],
      [{ origin: 'null' }, 403],
      [{ 'sec-fetch-site': 'same-site' }, 403],
    ])
      expect(await statusOf(headers), JSON.stringify(headers)).toBe(status);
    expect(await statusOf({ host: 'rebound.example.com' }, 'GET', '/')).toBe(403);
    expect(await statusOf({}, 'DELETE')).toBe(405);
    expect(await statusOf({}, 'GET', '/api/jobs/kube-system/Job/x/verdict')).toBe(400);
  });

  it('says at once that its port is taken, or that its user may read no jobs', async () => {
    const { url } = await startUi(cluster.kubeconfig, [], onTestFinished);
    const taken = await holdfast(['ui', '--port', url.port], { kubeconfig: cluster.kubeconfig });
    expect(taken).toMatchObject({ code: 2, stderr: expect.stringContaining('it is in use') });
    const refused = await holdfast([
      'ui',
      '--kubeconfig',
      await cluster.kubeconfigOf({ username: 'nobody' }),
    ]);
    expect(refused).toMatchObject({ stdout: '', stderr: expect.stringContaining('forbidden') });
  });

  describeBrowser('in a browser', () => {
    let browser;
    beforeAll(async () => void (browser = await startBrowser()));
    afterAll(() => browser?.close());

    it('follows a job from the list to its timeline, a verdict and the fleet', async () => {
      const stage = await openStage(cluster, onTestFinished);
      const ui = await startUi(cluster.kubeconfig, ['-n', stage.namespace], onTestFinished);
      const { page, text, problems, requests } = await openPage(browser, ui.url.href, onTestFinished);
      const shows = (selector: string, words: string | RegExp) =>
        expect.poll(() => text(selector)).toMatch(words);
      await shows('main', 'There are no jobs here yet');
      expect(page.url()).not.toContain(ui.key);

      await stage.addNode('doomed', { labels: { 'karpenter.sh/nodepool': 'gpu-spot' } });
      await stage.submit({
        roles: [role({ replicas: 2, template: template({}, { labels: { team: 'vision' } }) })],
      });
      await Promise.all([
        stage.start('r-worker-0-0', stage.node, 600),
        stage.start('r-worker-1-0', 'doomed', 60),
      ]);
      await stage.exit('r-worker-0-0', 0);
      await shows('table.jobs', /Running\s+1 of 2/);

      await page.getByRole('link', { name: 'r', exact: true }).click();
      await shows('.legend', /Running\s+1/);
      await (
        await actingAs(cluster, '<b>ops</b>@example.com', onTestFinished)
      ).delete(NODES, { name: 'doomed' });
      await page.locator('g.removal', { hasText: 'doomed' }).locator('path').click();
      await shows('#verdict', 'deleted under it by <b>ops</b>@example.com');

      await page.getByRole('link', { name: 'Fleet' }).click();
      await shows('[aria-label="By cause"]', 'NodeLost');
      await shows('[aria-label="By actor"]', '<b>ops</b>@example.com');
      await shows('[aria-label="By node pool"]', 'gpu-spot');
      await shows('[aria-label="By team"]', /Goodput[^]*vision[^]*at least [\d.]+%\nTotal/);
      await shows('[aria-label="By namespace"]', stage.namespace);
      await page.getByRole('button', { name: '30 days' }).click();
      await page.getByRole('link', { name: 'NodeLost' }).click();
      await shows('main', /Only the endings whose cause is NodeLost \(30 days\)[^]*Run in/);
      await page.goBack();
      await shows('[aria-label=Period] [aria-pressed=true]', '30 days');
      await shows('[aria-label="By cause"]', /NodeLost[^]*Total/);
      expect([problems, requests.filter((url) => !url.startsWith(ui.url.origin))]).toEqual([[], []]);

      ui.child.kill('SIGINT');
      await shows('main', 'holdfast ui has stopped');
      await shows('[aria-label="By cause"]', 'NodeLost');
    });

    it('tells jobs of one name apart, and keeps its place through Back, a reload and a copied link', async () => {
      const stage = await openStage(cluster, onTestFinished);
      for (const [code, message] of [
        [3, 'the first try'],
        [4, 'the second try'],
      ]) {
        await stage.kubectl(['delete', 'run', 'train', '--ignore-not-found', '--cascade=foreground']);
        await stage.submit({ retries: { failures: 0 } }, 'train');
        await stage.exit('train-worker-0-0', code, { message });
        await stage.status({ phase: 'Failed' }, 'train');
        await stage.released('train-worker-0-0');
      }
      await stage.report(await stage.job('train'), () => ({
        phase: 'Pending',
        conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
      }));
      const ui = await startUi(cluster.kubeconfig, ['-n', stage.namespace], onTestFinished);
      const { page, text, problems } = await openPage(browser, ui.url.href, onTestFinished, {
        permissions: ['clipboard-read', 'clipboard-write'],
      });
      const shows = (selector: string, words: string | RegExp) =>
        expect.poll(() => text(selector)).toMatch(words);
      const rows = () => page.locator('table.jobs tbody tr').count();
      await expect.poll(rows).toBe(3);
      await page.getByRole('searchbox').fill('unschedulable');
      await expect.poll(rows).toBe(1);
      await shows('table.jobs', /Job in .*\s+Pending: Unschedulable/);
      await page.getByRole('searchbox').fill('nothing of the sort');
      await shows('.empty', 'None of the 3 jobs matches');

      await page.getByRole('searchbox').fill('run train');
      await page.locator('tr', { hasText: 'An earlier Run' }).getByRole('link').click();
      await shows('.story', /index 0\s+.*the first try/);
      expect(await text('main')).not.toContain('the second try');
      await page.locator('.story button').click();
      await shows('#verdict', 'the first try');
      await page.reload();
      await shows('#verdict', 'the first try');
      await page.getByRole('button', { name: 'Copy link' }).click();
      await shows('#verdict', 'Copied');
      const link = await page.evaluate(() => navigator.clipboard.readText());
      const other = await openPage(browser, link, onTestFinished);
      await expect.poll(() => other.text('#verdict')).toContain('the first try');
      expect(other.page.url()).toBe(page.url());

      await page.goBack();
      await shows('.story', 'the first try');
      await page.goBack();
      await expect.poll(rows).toBe(2);
      expect(await page.getByRole('searchbox').inputValue()).toBe('run train');
      await page.locator('tr', { hasText: 'Failed' }).getByRole('link').click();
      await shows('.story', 'the second try');
      expect([(await text('main')).includes('the first try'), problems]).toEqual([false, []]);
    });

    it("names a sweep's rows and failures by their inputs, which stay text", async () => {
      const stage = await openStage(cluster, onTestFinished);
      const inputs = ['a.txt', '<img src=x> b.txt', 'c.txt'];
      await stage.kubectl(['create', 'configmap', 'list', `--from-literal=inputs=${inputs.join('\n')}`]);
      const configMaps = [{ name: 'list', count: 3 }];
      await stage.submit({ roles: [role({ replicas: 3, parallelism: 2, inputs: { configMaps } })] });
      await stage.exit('r-worker-1-0', 3);
      const { url, key } = await startUi(cluster.kubeconfig, ['-n', stage.namespace], onTestFinished);
      const link = `${url.origin}/#/jobs/${stage.namespace}/Run/r?key=${key}`;
      const { page, text } = await openPage(browser, link, onTestFinished);
      await expect.poll(() => page.locator('#timeline .label').allTextContents()).toEqual(inputs);
      await expect.poll(() => text('.story .members')).toBe(inputs[1]);
      await page.locator('.story button').click();
      await expect.poll(() => text('#verdict')).toMatch(/Input\s+<img src=x> b.txt/);
    });

    it('cannot be read by a page on another port, even one that has the key', async () => {
      const { url, key } = await startUi(cluster.kubeconfig, [], onTestFinished);
      const other = createServer((_, response) => response.end('another site')).listen(0, '127.0.0.1');
      onTestFinished(() => void other.close());
      await once(other, 'listening');
      const { page } = await openPage(browser, `http://127.0.0.1:${other.address().port}`, onTestFinished);
      const read = () =>
        page.evaluate(
          ([address, authorization]) =>
            fetch(address, { headers: { authorization } }).then(
              ({ status }) => status,
              () => 'refused',
            ),
          [`${url.origin}/api/jobs`, `Bearer ${key}`],
        );
      expect(await read()).toBe('refused');
      await page.goto(url.origin);
      expect(await read()).toBe(200);
    });
  });
});
