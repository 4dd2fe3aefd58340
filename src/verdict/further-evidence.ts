import type { Verdict, VerdictFact } from '../api/verdict.ts';

export const OWN_LINE = 'among its last lines: ';

/** The evidence that neither a verdict's timeline nor its last words already show. */
export function furtherEvidence({ evidence, timeline, terminationMessage = '' }: Verdict): VerdictFact[] {
  const lastWords = terminationMessage.split('\n').map((line) => OWN_LINE + line.trimEnd());
  return evidence.filter(
    ({ text, time }) =>
      !lastWords.includes(text) && !timeline.some((fact) => fact.text === text && fact.time === time),
  );
}
