import { resolve } from 'node:path';
import { UserError } from '../../util/errors.ts';
import type { Note } from '../../api/verdict.ts';
import { PictureCollector } from '../../ui/model/picture-collector.ts';
import { Collector } from '../../verdict/collector.ts';
import { buildReport } from '../../verdict/report.ts';
import { whatToGather } from '../../verdict/report/gather.ts';
import { unusedClues } from '../../verdict/report/unused-clues.ts';
import { parseTarget, type Target } from '../../verdict/target.ts';
import type { ClusterOptions } from '../common/options.ts';
import type { DataFormat } from '../common/output.ts';
import { splitArguments } from './arguments.ts';
import { readFiles } from './files.ts';
import { printReport, printWarnings } from './print.ts';

export interface WhyOptions extends ClusterOptions {
  filename?: string[];
  output?: DataFormat;
  html?: string;
  details?: boolean;
  allNamespaces?: boolean;
}

type Gathered = { collector: Collector; notes: Note[] };

export async function why(words: string[], options: WhyOptions): Promise<void> {
  const { html, output, details, allNamespaces } = options;
  // As in kubectl, -A outranks -n.
  const namespace = allNamespaces ? undefined : options.namespace;
  const { target, files } = splitArguments(words, options.filename);
  if (html !== undefined) checkDestination(html, files, output);
  const { collector, notes: inputNotes } = await (files
    ? fromFiles(target, files, { ...options, namespace })
    : fromCluster(target, options));
  const now = Date.now();
  const { verdicts, notes } = buildReport(collector, { now, namespace, isLive: !files });
  const gather = files
    ? [...whatToGather(collector, verdicts), ...unusedClues(collector, { verdicts, notes })]
    : [];
  const report = { verdicts, notes: [...notes, ...gather, ...inputNotes] };
  // The HTML comes first, since the process exits if the reader of the text closes the pipe.
  if (html && collector instanceof PictureCollector)
    await (await import('./html.ts')).writeHtml(html, collector, report, files ? undefined : now);
  if (html !== '-') printReport(report, { target: collector.target, details }, output);
  printWarnings(report);
}

function checkDestination(html: string, files: string[] = [], output?: DataFormat): void {
  if (html === '') throw new UserError('--html needs the name of a file');
  if (html === '-' && output) throw new UserError('--html - and -o cannot both have standard output');
  if (html !== '-' && files.some((file) => resolve(file) === resolve(html)))
    throw new UserError(`--html would overwrite ${html}, which -f reads`);
}

function collectorFor(target: Target | undefined, { html }: WhyOptions): Collector {
  return html ? new PictureCollector(target) : new Collector(target);
}

async function fromFiles(
  argument: string | undefined,
  files: string[],
  options: WhyOptions,
): Promise<Gathered> {
  const target = argument === undefined ? undefined : parseTarget(argument, options.namespace);
  const collector = collectorFor(target, options);
  return { collector, notes: await readFiles(files, collector) };
}

async function fromCluster(argument: string | undefined, options: WhyOptions): Promise<Gathered> {
  if (argument !== undefined) parseTarget(argument);
  const [{ withConnection }, { readCluster, withKind }, { readEverything, readNamesakes }] =
    await Promise.all([import('../common/cluster.ts'), import('./live.ts'), import('./overview.ts')]);
  return withConnection(options, async ({ api, namespace: own }) => {
    const namespace = options.allNamespaces ? undefined : own;
    const target =
      argument === undefined ? undefined : parseTarget(await withKind(api, argument, namespace), namespace);
    const collector = collectorFor(target, options);
    if (!target) return { collector, notes: await readEverything(api, namespace, collector) };
    const read = namespace || target.kind === 'Node' ? readCluster : readNamesakes;
    return { collector, notes: await read(api, target, collector) };
  });
}
