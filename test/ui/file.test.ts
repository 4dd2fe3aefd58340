/** `holdfast why --html`, opened in a real browser. The live page draws a job with the same code. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { describeBrowser, openPage, startBrowser } from '../support/browser.ts';
import { holdfast } from '../support/command.ts';
import { jsonLines, stamp } from '../verdict/support.ts';
import { attempt, indexedJob, largeJob } from './support.ts';

const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

const MARKUP = `</script></noscript></pre><img src=x onerror="document.title='ran'"><!-- &amp;`;
const DUMP = jsonLines(
  indexedJob(3, { succeeded: 1, completedIndexes: '0' }),
  attempt(0, 'preempted', 0, 40),
  attempt(0, 'succeeded', 45, 100),
  attempt(2, 'failed', 0, 70, MARKUP),
);

it.each([
  [['--html', join(folder, 'none/a.html')], 'there is no such folder'],
  [['--html', folder], 'it is a folder'],
  [['--html', '-', '-o', 'json'], 'cannot both have standard output'],
  [['--html', join(folder, 'dump')], 'would overwrite'],
])('refuses %j', async (flags, message) => {
  writeFileSync(join(folder, 'dump'), DUMP);
  const { code, stderr } = await holdfast(['why', 'job/train', '-f', join(folder, 'dump'), ...flags]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(readFileSync(join(folder, 'dump'), 'utf8')).toBe(DUMP);
});

describeBrowser('the file', () => {
  let browser;
  beforeAll(async () => void (browser = await startBrowser()));
  afterAll(() => browser?.close());

  async function open(input: string, options = {}) {
    const file = join(folder, 'job.html');
    expect(await holdfast(['why', 'job/train', '-f', '-', '--html', file], { input })).toMatchObject({
      code: 0,
    });
    const opened = await openPage(browser, pathToFileURL(file).href, onTestFinished, options);
    const press = async (...keys: string[]) => {
      for (const key of keys) await opened.page.keyboard.press(key);
    };
    const shows = (selector: string, text: string) =>
      expect.poll(() => opened.text(selector)).toContain(text);
    return { ...opened, press, shows };
  }

  it('names the mark of a healing decision in the legend', async () => {
    const recentHealing = [{ kind: 'Stalled', message: 'It hung.', time: stamp(5) }];
    const { shows } = await open(jsonLines(indexedJob(1, { recentHealing }), attempt(0, 'failed', 0, 70)));
    await shows('.legend', 'Healing 1');
  });

  it('loads nothing else, and opens the verdict of the bar that is clicked', async () => {
    const { page, shows, requests, problems } = await open(DUMP);
    await shows('.legend', 'Disrupted');
    const { x, y, width, height } = await page.locator('#timeline path.bars.disrupted').boundingBox();
    await page.mouse.click(x + width / 2, y + height / 2);
    await shows('#verdict', 'Disrupted: Preempted');
    await shows('#verdict', 'train-0-0');
    expect([requests, problems]).toEqual([[page.url().split('#')[0]], []]);
  });

  it('in a narrow window brings the verdict into view, also from its address', async () => {
    const { page, shows } = await open(DUMP, { viewport: { width: 600, height: 700 } });
    await shows('.legend', 'Disrupted');
    const { x, y, width, height } = await page.locator('#timeline path.bars.disrupted').boundingBox();
    await page.mouse.click(x + width / 2, y + height / 2);
    await shows('#verdict', 'Disrupted: Preempted');
    const linked = await openPage(browser, page.url(), onTestFinished, { viewport: page.viewportSize() });
    for (const each of [page, linked.page]) {
      const summary = await each.locator('#verdict .summary').boundingBox();
      expect([summary.y > 0, summary.y + summary.height < 700]).toEqual([true, true]);
    }
  });

  it('says why a view is empty', async () => {
    const complete = { conditions: [{ type: 'Complete', status: 'True' }], succeeded: 1, active: 0 };
    const suspended = { ...indexedJob(1), spec: { suspend: true } };
    await (await open(jsonLines(suspended))).shows('.empty', 'It has no pod yet. It is Suspended.');
    await (
      await open(jsonLines({ ...indexedJob(1, complete), spec: {} }))
    ).shows('.empty', 'have been deleted');
    const { page, shows } = await open(jsonLines(indexedJob(1, complete), attempt(0, 'succeeded', 0, 9)));
    await page.getByRole('button', { name: 'Bad endings only' }).click();
    await shows('.empty', 'No pod has ended badly');
    await page.goto(`${page.url()}&pod=unheard-of`);
    await shows('.problem', 'no verdict on it is on record');
  });

  it('works by keyboard alone, and says where the cursor is', async () => {
    const { page, press, shows } = await open(DUMP);
    await shows('h1', 'train');
    const focused = () => page.evaluate(() => document.activeElement.id);
    for (let tabs = 0; tabs < 10 && (await focused()) !== 'timeline'; tabs++) await press('Tab');
    for (const [key, place] of [
      ['ArrowDown', 'Index 0 · Disrupted: Preempted'],
      ['ArrowRight', 'Index 0 · Succeeded'],
      ['ArrowDown', 'Index 1 · no pod seen'],
      ['p', 'Index 2 · Failed: Error'],
      ['n', 'Index 0 · Disrupted'],
    ]) {
      await press(key);
      await shows('footer [role=status]', place);
    }
    await press('Enter');
    await shows('#verdict', 'Remedy');
    await press('Escape');
    await expect.poll(() => page.locator('#verdict').count()).toBe(0);
    expect(await focused()).toBe('timeline');
  });

  it.each([true, false])("keeps a pod's words as text, with scripts on: %s", async (javaScriptEnabled) => {
    const { page, shows, problems } = await open(DUMP, { javaScriptEnabled });
    await shows(javaScriptEnabled ? '.story' : 'pre', MARKUP);
    expect([await page.locator('img').count(), problems]).toEqual([0, []]);
    expect(await page.title()).not.toBe('ran');
  });

  it.each(['light', 'dark'])(
    'is legible in %s, and tells endings apart without colour',
    async (colorScheme) => {
      const { page, shows } = await open(DUMP, { colorScheme });
      await shows('.legend', 'Failed');
      const style = (selector: string, name: string) =>
        page
          .locator(selector)
          .first()
          .evaluate((element, key) => getComputedStyle(element)[key], name);
      const ground = luminance(await style('.card', 'backgroundColor'));
      expect(ground > 0.5).toBe(colorScheme === 'light');
      for (const selector of ['h1', '.faint', '.story .text', 'footer']) {
        const ink = luminance(await style(selector, 'color'));
        expect((Math.max(ink, ground) + 0.05) / (Math.min(ink, ground) + 0.05), selector).toBeGreaterThan(
          4.5,
        );
      }
      expect(await style('#timeline .bars.failed', 'fill')).toContain('#hatch-failed');
      expect(await style('#timeline .bars.disrupted', 'fill')).toContain('#hatch-disrupted');
    },
  );

  it('draws 10,000 indexes with a few hundred elements, and reaches the last', async () => {
    const { page, press, shows } = await open(largeJob(10_000));
    await shows('.legend', '10,000');
    await page.getByRole('button', { name: 'Scroll' }).click();
    await page.focus('#timeline');
    await press('End');
    await shows('footer [role=status]', 'Index 9999 · Succeeded');
    await expect.poll(() => page.locator('#timeline .label').last().textContent()).toBe('9999');
    expect(await page.locator('*').count()).toBeLessThan(800);
  });
});

/** As WCAG defines it. */
function luminance(colour: string) {
  const [red, green, blue] = colour
    .match(/[\d.]+/g)
    .map((part) => Number(part) / 255)
    .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}
