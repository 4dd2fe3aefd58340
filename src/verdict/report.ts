/** Everything that a collector holds, as verdicts and notes. */
import type { Note, Report, Verdict } from '../api/verdict.ts';
import { plural } from '../util/text.ts';
import { notesAcrossPods } from './across-pods.ts';
import type { Collector } from './collector.ts';
import { Archive } from './report/archive.ts';
import { cloudOf, stepsOn } from './report/next-steps.ts';
import { notesOn } from './report/notes.ts';
import { judgeAll } from './report/verdicts.ts';
import { isKind } from './target.ts';

export interface ReportOptions {
  now: number;
  /** The objects are the cluster's present ones, and not a dump's. */
  isLive?: boolean;
  /** Narrows a report that has no target. */
  namespace?: string;
}

/** Keeps only the audit queries for the cluster's own cloud, if anything shows which that is. */
function forItsCloud({ verdicts, notes }: Report, { collector, clues }: Archive): Report {
  const cloud = cloudOf([
    ...verdicts.flatMap(({ node, actor }) => [node, actor?.username]),
    ...[...collector.nodes.values()].flatMap(({ object: { metadata } }) => [
      metadata.name,
      ...Object.keys(metadata.labels ?? {}),
    ]),
    ...clues.flatMap(({ about }) => (about.kind === 'Node' ? about.name : [])),
  ]);
  const narrow = <T extends Note | Verdict>(item: T): T =>
    cloud && item.nextSteps ? { ...item, nextSteps: stepsOn(cloud, item.nextSteps) } : item;
  return { verdicts: verdicts.map(narrow), notes: notes.map(narrow) };
}

export function buildReport(collector: Collector, options: ReportOptions): Report {
  const archive = new Archive(collector, options.now);
  const namespace = collector.target?.namespace ?? options.namespace;
  const { verdicts, leftOut, ofEarlierJobs } = judgeAll(archive, namespace);
  const notes = notesOn(archive, verdicts, namespace, options.isLive ? options.now : undefined);
  // A node's own pods say nothing of how their jobs did elsewhere.
  if (!collector.target || !isKind(collector.target, 'Node')) notes.push(...notesAcrossPods(verdicts));
  for (const verdict of verdicts) {
    const about = { type: 'Remark', object: `Pod/${verdict.pod}`, namespace: verdict.namespace };
    if (verdict.cause === 'Completed')
      notes.push(...(verdict.remarks ?? []).map((message) => ({ ...about, message })));
  }
  if (ofEarlierJobs > 0) {
    const message = `${plural(ofEarlierJobs, 'Incident')} of an earlier job of this name left out. See: kubectl get incidents -o wide`;
    notes.push({ type: 'Input', message });
  }
  const { dropped, target } = collector;
  if (leftOut > 0 || (dropped > 0 && (!target || isKind(target, 'Node')))) {
    const message = `There is too much to hold at once: ${plural(leftOut, 'pod')} and ${plural(dropped, 'record')} were left out. Ask about one pod or job, or pass a shorter log.`;
    notes.push({ type: 'Incomplete', message });
  }
  return forItsCloud({ verdicts, notes }, archive);
}
