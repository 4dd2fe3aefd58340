/** A Run's pod that Holdfast stopped because it showed no progress. */
import { LABELS } from '../../api/names.ts';
import { stallNoteOf } from '../../api/run-progress.ts';
import type { Fact } from '../clues.ts';
import type { Judgement, PodEvidence } from '../evidence.ts';
import { OWN_LINE } from '../further-evidence.ts';
import type { Deletion } from './deletion.ts';

/** A pod's user can write its annotations, so the note is believed only where there is no ledger to ask. */
export function wasStalled({ pod, run }: PodEvidence): boolean {
  if (run) return run.stalled === true;
  const { labels, deletionTimestamp } = pod.metadata;
  return Boolean(labels?.[LABELS.run] && deletionTimestamp && stallNoteOf(pod));
}

/** The stall came first, so nothing that happened to the pod afterwards changes the verdict. */
export function judgeStall(evidence: PodEvidence, deletion: Deletion | undefined): Judgement {
  const {
    summary = 'It showed no progress for too long.',
    lines = [],
    peers = {},
  } = stallNoteOf(evidence.pod) ?? {};
  const quotes = [
    ...lines.map((line) => OWN_LINE + line),
    ...Object.entries(peers).map(([pod, line]) => `the last line of ${pod}: ${line}`),
  ];
  return {
    cause: 'Stalled',
    summary: `${summary} Holdfast stopped it.`,
    beganAt: deletion?.at,
    confidence: 'Certain',
    facts: [
      { source: 'pod', at: deletion?.at, text: 'Holdfast stopped it as stalled' },
      ...quotes.map((text): Fact => ({ source: 'log', text })),
    ],
  };
}
