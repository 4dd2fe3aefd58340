/** Findings as text. */
import { formatCount, oneLine, plural, someOf } from '../../util/text.ts';
import { type Finding, isBlindSpot } from '../../checks/check.ts';
import { groupBy } from '../../util/grouping.ts';
import { place } from '../../formats/workloads.ts';
import { note, paint } from '../common/output.ts';
import type { Outcome } from './files.ts';

const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;
const MOST_BLIND_SPOTS = 3;
const SEVERITIES = ['error', 'warning', 'note'] as const;

function placeOf({ file, line, object, namespace }: Finding): string {
  if (file === undefined) return namespace ? `${object} in ${namespace}` : object;
  return object === file ? place(file, line) : `${place(file, line)}: ${object}`;
}

/** On a cluster, findings with the same text are merged, such as those of forty Jobs from one template. */
function entriesOf(findings: Finding[]): [Finding, ...Finding[]][] {
  if (findings.some(({ file }) => file !== undefined)) return findings.map((finding) => [finding]);
  const ranked = findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  return [...groupBy(ranked, ({ severity, message, fix }) => `${severity} ${message} ${fix}`).values()];
}

function printEntry(alike: [Finding, ...Finding[]]): void {
  const [{ severity, message, fix }] = alike;
  const places = oneLine(someOf([...new Set(alike.map(placeOf))]));
  const rules = [...new Set(alike.map(({ rule }) => rule))].join(', ');
  const heading = `${paint('bold', places, process.stdout)}: ${paint(COLOURS[severity], severity, process.stdout)} [${rules}]`;
  process.stdout.write(`${heading}\n  ${oneLine(message)}\n  Fix: ${oneLine(fix)}\n\n`);
}

function summaryOf(findings: Finding[]): string {
  if (findings.length === 0) return 'No findings.';
  const counts = SEVERITIES.flatMap((severity) => {
    const count = findings.filter((finding) => finding.severity === severity).length;
    return count > 0 ? [plural(count, severity)] : [];
  });
  const fixable = findings.filter((finding) => finding.fixable).length;
  return `${counts.join(', ')}.${fixable > 0 ? ` --fix can mend ${fixable}.` : ''}`;
}

export function printFindings({ findings: all, fixed = [], notInspected }: Outcome): void {
  // Someone with a role in one namespace would get pages of these, around the findings that matter.
  const blind = all.filter(isBlindSpot);
  const isFolded = entriesOf(blind).length > MOST_BLIND_SPOTS;
  const findings = isFolded ? all.filter((finding) => !isBlindSpot(finding)) : all;
  for (const { file, object, rule } of fixed) note(oneLine(`fixed ${file}: ${object} [${rule}]`));
  for (const entry of entriesOf(findings)) printEntry(entry);
  note(
    findings.length === 0 && notInspected
      ? 'Nothing found in the kinds that the rules read.'
      : summaryOf(findings),
  );
  if (isFolded)
    note(
      `Not fully checked: ${blind.length} rules could not list all that they read. -o yaml says what each missed.`,
    );
  const kinds = notInspected?.map(({ kind, count }) => `${kind} (${formatCount(count)})`);
  if (kinds) note(oneLine(`Not inspected: ${someOf(kinds, 20)}.`));
}
