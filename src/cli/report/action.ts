import { resolve } from 'node:path';
import { DAY, type Day, dateOf, startOfDay } from '../../engine/totals/day.ts';
import type { Period } from '../../engine/totals/coverage.ts';
import { type Dimension, labelsKept } from '../../engine/totals/sums.ts';
import type { Api } from '../../kube/api.ts';
import { hasCode } from '../../kube/errors.ts';
import { readTotals } from '../../operator/totals/read.ts';
import { UserError } from '../../util/errors.ts';
import { withConnection } from '../common/cluster.ts';
import { writeOutput } from '../common/files.ts';
import type { ClusterOptions } from '../common/options.ts';
import { type DataFormat, note, print, printData } from '../common/output.ts';
import { buildReport } from './build.ts';
import { reportCsv } from './csv.ts';
import { reportText } from './text.ts';

export interface ReportOptions extends ClusterOptions {
  since?: number;
  until?: number;
  by: Dimension;
  prices?: string;
  allNamespaces?: boolean;
  output?: DataFormat | 'csv' | 'html';
  html?: string;
}

const DEFAULT_LENGTH = 7 * DAY;

function periodOf(options: ReportOptions, now: number): Period {
  const until = Math.min(now, (options.until ?? now) + DAY);
  const from = startOfDay(options.since ?? until - DEFAULT_LENGTH);
  if (from >= until) throw new UserError(`the period would begin on ${dateOf(from)}, which is after its end`);
  return { from, until };
}

function read(api: Api, period: Period): Promise<Day[]> {
  return readTotals(api, period).catch((error: unknown) => {
    if (hasCode(error, 404))
      throw new UserError(
        'this cluster keeps no daily totals: their CRD is missing.\nA cluster administrator can add it with: holdfast install',
      );
    if (!hasCode(error, 403)) throw error;
    throw new UserError(
      'you may not list dailytotals.holdfast.dev. They name every team, so they need the role view or holdfast-view in the whole cluster.\nFor one job, holdfast status and holdfast why give its time lost.',
    );
  });
}

function checkLabel(by: Dimension, kept: string[]): void {
  const [, key] = /^label:(.*)/.exec(by) ?? [];
  if (key === undefined || kept.length === 0 || kept.includes(key)) return;
  throw new UserError(
    `the label ${key} was not kept in this period. The labels kept are: ${kept.join(', ')}.\nTo keep it from now on, add it to the operator's --report-labels (the chart's reportLabels).`,
  );
}

export async function report(options: ReportOptions): Promise<void> {
  const { by, prices, output } = options;
  const html = options.html ?? (output === 'html' ? '-' : undefined);
  if (html === '') throw new UserError('--html needs the name of a file');
  if (options.html && (output === 'html' || (html === '-' && output)))
    throw new UserError(`--html ${html} and -o ${output} cannot be used together`);
  if (html && prices && prices !== '-' && resolve(html) === resolve(prices))
    throw new UserError(`--html would overwrite ${html}, which --prices reads`);
  const period = periodOf(options, Date.now());
  const priceList = prices === undefined ? undefined : await (await import('./prices.ts')).loadPrices(prices);
  const days = await withConnection(options, ({ api }) => read(api, period));
  checkLabel(by, labelsKept(days));
  const namespace = options.allNamespaces ? undefined : options.namespace;
  const built = buildReport(days, { period, by, namespace, priceList });

  // The HTML comes first, since the process exits if the reader of the text closes the pipe.
  if (html) await writeOutput(html, await (await import('./html.ts')).reportHtml(built));
  if (html === '-') return;
  if (html) note(`Wrote ${html}.`);
  if (output === 'csv') {
    print(reportCsv(built));
    for (const message of built.notes) note(message);
  } else if (output === 'json' || output === 'yaml') printData(built, output);
  else print(reportText(built));
}
