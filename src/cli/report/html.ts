/** The report as one file, with no script and nothing to fetch, so that it can be mailed and printed. */
import { html, raw } from 'hono/html';
import { printable } from '../../util/text.ts';
import { goodputWords, hours } from '../../verdict/account/amounts.ts';
import type { PricedRow, TimeReport } from './build.ts';
import { columnsOf, headline, legend, money, savingWords, spotWords } from './words.ts';

type Markup = ReturnType<typeof html>;

const STYLE = `
:root { color-scheme: light dark; --faint: light-dark(#5f6878, #98a2b3); --line: light-dark(#e3e6eb, #2a303a) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
  color: light-dark(#1b2230, #e4e8ef); background: light-dark(#fff, #101318) }
h1 { font-size: 1.5rem; margin: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
p, li { overflow-wrap: anywhere } li { margin: .3rem 0 } .faint, dt, thead { color: var(--faint) } p { margin: .2rem 0 }
.note { border-left: 3px solid #e09a2d; padding: .2rem .8rem; margin: .6rem 0 }
dl { display: flex; flex-wrap: wrap; gap: .8rem; margin: 1.5rem 0 }
dl div { flex: 1 10rem; border: 1px solid var(--line); border-radius: 8px; padding: .7rem 1rem }
dd { margin: 0 } dd:first-of-type { font-size: 1.5rem; font-weight: 600 }
.scrolls { overflow-x: auto; margin-bottom: .8rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .6rem; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--line) }
th { font-weight: 500 } tr > :first-child { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 9rem }
tfoot * { font-weight: 600 } td:last-child { width: 9rem; min-width: 5rem }
.bar { height: .6rem; border-radius: 2px; background: #e09a2d; print-color-adjust: exact }`;

function figures({ total, currency }: TimeReport): Markup {
  const cost = (kind: 'useful' | 'lost' | 'held'): string =>
    total.cost ? money(total.cost[kind], currency) + (total.cost.partial ? '*' : '') : '';
  const cards = [
    ['Useful pod time', hours(total.useful.seconds), cost('useful')],
    ['Lost pod time', `${total.upTo ? 'up to ' : ''}${hours(total.lost.seconds)}`, cost('lost')],
    ['Goodput', goodputWords(total) ?? '-', ''],
    ['Held node time', hours(total.held.seconds), cost('held')],
  ];
  return html`<dl>
    ${cards.map(
      ([name, value, more]) =>
        html`<div>
          <dt>${name}</dt>
          <dd>${value}</dd>
          <dd class="faint">${more}</dd>
        </div>`,
    )}
  </dl>`;
}

function tableOf(report: TimeReport): Markup {
  const { rows, total } = report;
  const [name, ...columns] = columnsOf(report);
  const unit =
    total.lost.gpuSeconds > 0 ? 'gpuSeconds' : total.lost.cpuSeconds > 0 ? 'cpuSeconds' : 'seconds';
  const most = rows.reduce((largest, { lost }) => Math.max(largest, lost[unit]), 1);
  const line = (row: PricedRow, width: number): Markup =>
    html`<tr>
      <th scope="row">${printable(row.key)}</th>
      ${columns.map((column) => html`<td>${column.cell(row)}</td>`)}
      <td><div class="bar" style="width: ${width.toFixed(1)}%"></div></td>
    </tr>`;
  return html`<h2>By ${name?.title}</h2>
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            <td></td>
            ${columns.map(({ title }) => html`<th scope="col">${title}</th>`)}
            <td></td>
          </tr>
        </thead>
        <tbody>
          ${rows.map((row) => line(row, (100 * row.lost[unit]) / most))}
        </tbody>
        <tfoot>
          ${line({ ...total, key: 'Total' }, 0)}
        </tfoot>
      </table>
    </div>
    ${legend(report).map((text) => html`<p class="faint">${text}</p>`)}`;
}

export async function reportHtml(report: TimeReport): Promise<string> {
  const { rows, notes, advice, spot = [], currency } = report;
  const changes = advice.map((one) => html`<li><b>${savingWords(one, currency)}.</b> ${one.message}</li>`);
  const balances = spot.map((balance) => html`<li>${spotWords(balance, currency)}</li>`);
  const page = await html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta
          http-equiv="Content-Security-Policy"
          content="default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <link rel="icon" href="data:," />
        <title>Holdfast report</title>
        ${raw(`<style>${STYLE}</style>`)}
      </head>
      <body>
        <h1>Useful, lost and held time</h1>
        <p class="faint">${headline(report)}</p>
        ${notes.map((text) => html`<p class="note">${text}</p>`)}
        ${rows.length > 0 ? figures(report) : html`<p>No batch pod is known to have run.</p>`}
        ${
          changes.length > 0 &&
          html`<h2>What would save most</h2>
            <ol>
              ${changes}
            </ol>`
        }
        ${
          balances.length > 0 &&
          html`<h2>Spot, by pool</h2>
            <ul>
              ${balances}
            </ul>`
        }
        ${rows.length > 0 && tableOf(report)}
      </body>
    </html>`;
  return page.toString();
}
