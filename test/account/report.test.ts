/** The report from given totals: money, advice, files of prices, and each format. */
import { describe, expect, it } from 'vitest';
import { buildReport } from '../../src/cli/report/build.ts';
import { reportCsv } from '../../src/cli/report/csv.ts';
import { reportHtml } from '../../src/cli/report/html.ts';
import { parsePrices } from '../../src/cli/report/prices.ts';
import { reportText } from '../../src/cli/report/text.ts';
import { DAY, OTHER } from '../../src/engine/totals/day.ts';
import { describeBrowser, openPage, startBrowser } from '../support/browser.ts';
import { dayOf, entry, HOUR, START } from './days.ts';

const period = { from: START, until: START + DAY };
const reportOn = (entries, request = {}) =>
  buildReport([dayOf(entries)], { period, by: 'namespace', ...request });
const SPOT = { pool: 'gpu', capacity: 'spot', cpuHour: 0, gpuHour: 1 };
const ON_DEMAND = { pool: 'gpu', capacity: 'on-demand', cpuHour: 0, gpuHour: 3 };
const priced = (...prices) => ({ priceList: { currency: 'USD', prices } });
const RECLAIMED = { kind: 'lostUpTo', cause: 'SpotReclaimed', endings: 5 };
const DAY_OF_WORK = [
  entry(100, { labels: 'team=vision' }),
  entry(10, { labels: 'team=vision', ...RECLAIMED }),
  entry(50, { namespace: 'b', capacity: 'on-demand' }),
  entry(5, { namespace: 'b', capacity: 'on-demand', kind: 'lost', cause: 'ScaleDown', actor: 'Karpenter' }),
  entry(2, { namespace: 'b', capacity: 'on-demand', kind: 'held', cause: 'Drifted', actor: 'Karpenter' }),
];

describe('a report', () => {
  it.each([
    ['namespace', ['a 90 10 0', 'b 45 5 2']],
    ['label:team', ['vision 90 10 0', '(none) 45 5 2']],
    ['capacity', ['spot 90 10 0', 'on-demand 45 5 2']],
    ['pool', ['gpu 135 15 2']],
    ['cause', ['SpotReclaimed 0 10 0', 'ScaleDown 0 5 0', '(none) 135 0 0', 'Drifted 0 0 2']],
    ['actor', ['(none) 135 10 0', 'Karpenter 0 5 2']],
  ])('adds up by %s', (by, expected) => {
    const { rows, total } = reportOn(DAY_OF_WORK, { by });
    const hours = ({ key, useful, lost, held }) =>
      [key, ...[useful, lost, held].map(({ seconds }) => seconds / HOUR)].join(' ');
    expect(rows.map(hours)).toEqual(expected);
    expect(total).toMatchObject({ goodput: 0.9, upTo: true, lost: { cpuSeconds: 60 * HOUR } });
  });

  it("gives money, and sets spot's saving against what reclaims threw away", () => {
    const report = reportOn(DAY_OF_WORK, priced(SPOT, ON_DEMAND));
    expect(report.total.cost).toEqual({ useful: 225, lost: 25, held: 6, partial: false });
    expect(report.spot).toEqual([{ pool: 'gpu', saved: 180, thrownAway: 10, net: 170 }]);
    expect(reportText(report)).toMatchInlineSnapshot(`
      "From 2026-03-01 to 2026-03-02 00:00 UTC, in all namespaces.

      NAMESPACE   USEFUL   LOST   GOODPUT   CPU LOST   GPU LOST   HELD   USEFUL COST   LOST COST   HELD COST
      a           90h      ≤10h   ≥90%      ≤40h       ≤10h       0s     90.00 USD     10.00 USD   0.00 USD
      b           45h      5h     90%       20h        5h         2h     135.00 USD    15.00 USD   6.00 USD
      TOTAL       135h     ≤15h   ≥90%      ≤60h       ≤15h       2h     225.00 USD    25.00 USD   6.00 USD

      Useful and lost are pod time. Held is node time that protection kept an autoscaler from removing.
      ≤ means "up to": no checkpoint could be seen, so some of that work may have been saved.
      The labels kept are: team.

      Spot, by pool:
        gpu: spot saved 180.00 USD and reclaims threw away 10.00 USD, a gain of 170.00 USD.

      What would save most:
        1. Up to 15.00 USD (5h of GPU time and 20h of CPU time) in the namespace b.
           Keep the autoscaler off these jobs: label the namespace holdfast.dev/protect=true, and leave a Run's protection at Autoscalers.
        2. Up to 10.00 USD (10h of GPU time and 40h of CPU time) in the namespace a.
           Save checkpoints, and name the log line that says so in the annotation holdfast.dev/checkpoint-pattern. A pod is interrupted every 20h on average. If a save takes 1m, checkpoint about every 49m.
        3. Up to 6.00 USD (2h of GPU time and 8h of CPU time) in the namespace b.
           Lift protection from the jobs that are short or save checkpoints. holdfast status -n b lists the nodes that they hold."
    `);
  });

  it("counts against spot what a reclaim cost a group's members on other nodes", () => {
    const peers = [entry(30, { capacity: 'on-demand' }), entry(30, { capacity: 'on-demand', ...RECLAIMED })];
    const { spot } = reportOn([entry(20), entry(10, RECLAIMED), ...peers], priced(SPOT, ON_DEMAND));
    expect(spot).toEqual([{ pool: 'gpu', saved: 20, thrownAway: 100, net: -80 }]);
  });

  it('never guesses a price', () => {
    const report = reportOn(DAY_OF_WORK, priced(SPOT));
    expect(report.rows.map(({ cost }) => cost?.lost)).toEqual([10, undefined]);
    expect(report).toMatchObject({ total: { cost: { partial: true } }, spot: [] });
    expect(report.notes.join(' ')).toMatch(
      /no price for CPUs and GPUs in the pool gpu \(on-demand\).*both a spot and an on-demand/,
    );
    expect(reportOn([entry(1)], priced({ gpuHour: 1 }))).toMatchObject({
      unpriced: [{ cpuSeconds: 4 * HOUR, gpuSeconds: 0 }],
      spot: [],
    });
    for (const unknown of [{ pool: OTHER }, { capacity: '' }])
      expect(reportOn([entry(1, unknown)], priced({ ...SPOT, pool: undefined })).total.cost).toBeUndefined();
  });

  it('ends with the three changes that would save most, in money if all have a price', () => {
    const types = (request) =>
      reportOn(DAY_OF_WORK, request).advice.map(
        ({ type, subject }) => `${type} ${subject.replace('namespace ', '')}`,
      );
    expect(types({})).toEqual(['Checkpoint a', 'Protect b', 'HoldLess b']);
    expect(types(priced(SPOT, ON_DEMAND))).toEqual(['Protect b', 'Checkpoint a', 'HoldLess b']);
  });

  it('advises no checkpoints for tasks that lose less than a checkpoint would leave unsaved', () => {
    const adviceFor = (endings: number) =>
      reportOn([entry(1000), entry(1, { ...RECLAIMED, endings })]).advice.map(({ type }) => type);
    expect([adviceFor(1), adviceFor(200)]).toEqual([['Checkpoint'], []]);
  });

  it('says what it does not cover', () => {
    const days = [{ ...dayOf([entry(1)]), labels: [] }, dayOf([entry(1)], START + DAY)];
    const { coverage, notes } = buildReport(days, {
      period: { from: START, until: START + 4 * DAY },
      by: 'label:team',
    });
    expect(coverage).toBe(0.5);
    expect(notes).toEqual([
      expect.stringContaining('50% of it'),
      expect.stringContaining('not kept on 1 day (2026-03-01)'),
    ]);
    expect(reportText(buildReport([], { period, by: 'cause' }))).toContain('No operator kept totals');
  });

  it.each([
    ['=1+1', `"'=1+1"`],
    ['@sum(a1)', "'@sum(a1)"],
    ['-2', "'-2"],
    ['\t+3', `"'+3"`],
    ['007', "'007"],
    ['1e5', "'1e5"],
    ['sept-2', "'sept-2"],
    ['true', "'true"],
    ['a;=b,"c"\nd', '"a;=b,""c"" d"'],
    ['marketing', 'marketing'],
  ])('keeps the name %j as text in a spreadsheet', (actor, cell) => {
    const [, row] = reportCsv(reportOn([entry(1, { kind: 'held', actor })], { by: 'actor' })).split('\n');
    expect(row).toBe(`${cell},0,0,0,0,0,0,3600,14400,3600,false,`);
  });
});

describe('a file of prices', () => {
  const CSV = 'pool,capacity,cpuHour,gpuHour\ngpu,spot,0.04,1.5\n,on-demand,0.1,\n';
  const parsed = (text) => parsePrices(Buffer.from(text));

  it.each([
    ['CSV', CSV],
    ["Excel's CSV", `\ufeff${CSV.replaceAll('\n', '\r\n')},,,\r\n`],
    ["Excel's Unicode text", Buffer.from(`\ufeff${CSV.replaceAll(',', '\t')}`, 'utf16le')],
    [
      'a German sheet',
      'sep=;\nPool;Capacity type;CPU hour;GPU hour\ngpu;Spot;0,04 €;1,50 €\n*;On Demand;0,10 €;',
    ],
    [
      'a formatted sheet',
      '"Node pool","Capacity","Price per vCPU-hour","gpu_hour","Notes"\n gpu , SPOT ,$0.04,"$1.50 ","list, ""2026""\nonly"\n,ON_DEMAND,$.10',
    ],
    [
      'YAML',
      '# List prices\nprices:\n- {pool: gpu, capacity: spot, cpuHour: 0.04, gpuHour: 1.5}\n- capacity: on-demand\n  cpuHour: 0.1\n',
    ],
    [
      'JSON',
      '[{"pool":"gpu","capacity":"spot","cpuHour":0.04,"gpuHour":1.5},{"pool":null,"capacity":"on-demand","cpuHour":0.1}]',
    ],
  ])('may be %s', (_, text) => {
    expect(parsed(text).prices).toEqual([
      { pool: 'gpu', capacity: 'spot', cpuHour: 0.04, gpuHour: 1.5 },
      { capacity: 'on-demand', cpuHour: 0.1 },
    ]);
  });

  it.each([
    ['', 'has no list of prices'],
    ['pool,cpuHour\n', 'holds no price'],
    ['PK\x03\x04', 'Save it as CSV'],
    ['pool,capacty,cpuHour\na,spot,1', 'line 2: "capacty" is not known'],
    ['pool,cpuHour\na,0,04', 'line 2 has more values'],
    ['pool,gpuHour\n\na,"1,200"', 'line 3: gpuHour must be a price'],
    ['pool;gpuHour\na;1.200', 'line 2: gpuHour must be a price'],
    ['pool,cpuHour\na,-1', 'not "-1"'],
    ['pool,cpuHour\na,#N/A', 'not "#N/A"'],
    ['pool,cpuHour\na,$1\nb,€1', 'mixes currencies'],
    ['pool,cpuHour\na,1\na,2', 'line 3: this pool and capacity type have a price already'],
    ['- {capacity: cheap, cpuHour: 1}', 'price 1: capacity must be'],
    ['- {pool: a, cpuHour: 0,04}', '"04" is not known'],
    ['- {pool: [a, b], cpuHour: 1}', 'must be a single value'],
  ])('is refused if it is %j', (text, message) => {
    expect(() => parsed(text)).toThrow(message);
  });
});

describeBrowser('the HTML file', () => {
  it('shows the figures, keeps names as text, and fetches nothing', async ({ onTestFinished }) => {
    const actor = '</th><img src=x onerror=alert(1)>';
    const entries = [...DAY_OF_WORK, entry(1, { kind: 'lost', cause: 'Evicted', actor })];
    const html = await reportHtml(reportOn(entries, { by: 'actor', ...priced(SPOT, ON_DEMAND) }));
    const browser = await startBrowser();
    onTestFinished(() => browser.close());
    const { page, text, problems, requests } = await openPage(browser, 'about:blank', onTestFinished);
    await page.setContent(html);
    expect(await text('tbody th')).toBe(`(none)\nKarpenter\n${actor}`);
    expect(await text('dl')).toContain('up to 16h');
    expect(await text('ol')).toContain('Up to 15.00 USD');
    expect([...problems, ...requests]).toEqual([]);
  });
});
