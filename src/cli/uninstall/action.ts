/** `holdfast uninstall`: runs it, and puts its steps and its outcome into words. */
import { kindNameOf } from '../../api/job-kinds.ts';
import { formatCount, plural } from '../../util/text.ts';
import { keyOf } from '../../kube/api.ts';
import { systemClock } from '../../util/clock.ts';
import { helmReleaseOf } from '../../install/metadata.ts';
import type { Step, Verb } from '../../install/removal/step.ts';
import type { Found } from '../../install/removal/survey.ts';
import {
  type Outcome,
  type Trouble,
  Uninstall,
  type UninstallOptions,
} from '../../install/removal/uninstall.ts';
import { withConnection } from '../common/cluster.ts';
import { EXIT } from '../common/failure.ts';
import type { ClusterOptions } from '../common/options.ts';
import { note, print, warn } from '../common/output.ts';

export type UninstallFlags = ClusterOptions & UninstallOptions;

const MOST_LISTED = 10;
const PAST: Record<Verb, string> = { delete: 'Deleted', stop: 'Stopped', end: 'Ended', release: 'Released' };

const nameOf = (found: Found): string => `${kindNameOf(found.resource)} ${keyOf(found.object.metadata)}`;

function listOf(lines: string[], most = MOST_LISTED): string {
  const rest = lines.length > most ? [`and ${formatCount(lines.length - most)} more`] : [];
  return [...lines.slice(0, most), ...rest].map((line) => `\n  ${line}`).join('');
}

function printBatch(steps: Step[]): void {
  const [first] = steps;
  if (first && steps.length > MOST_LISTED)
    print(`${PAST[first.verb]} ${plural(steps.length, kindNameOf(first.resource))}`);
  else for (const step of steps) print(`${PAST[step.verb]} ${nameOf(step)}`);
}

function printPlan(steps: Step[]): void {
  for (const step of steps) print(`Would ${step.verb} ${nameOf(step)}`);
}

function explain(trouble: Trouble, { fromHelm }: UninstallFlags): string {
  switch (trouble.kind) {
    case 'JobsRunning': {
      const force = fromHelm ? 'run holdfast uninstall --force' : 'pass --force';
      const advice = trouble.stopped
        ? `The operator was stopped just after they came. Install Holdfast again to run them, or ${force} to fail them.`
        : `Nothing was changed. Wait for them, or ${force} to fail them and stop their pods.`;
      return `${plural(trouble.work.length, 'job has', 'jobs have')} not finished:${listOf(trouble.work.map(nameOf))}\n${advice}`;
    }
    case 'Refused': {
      const lines = trouble.refusals.map(({ step, message }) => `${step.verb} ${nameOf(step)}: ${message}`);
      return `the uninstall is not complete, since the cluster refused to:${listOf(lines)}\nSee to that, and run it again.`;
    }
    case 'OperatorRunning': {
      const who = trouble.identities.length > 0 ? ` (${trouble.identities.join(', ')})` : '';
      return `the uninstall is not complete: an operator is still running${who}, and puts back what is removed.\nStop it, and run this again.`;
    }
  }
}

function closingWords({ operators }: Outcome, { purge, fromHelm }: UninstallFlags): string[] {
  const leftBehind = operators.map(({ object: { metadata } }) => {
    const release = helmReleaseOf(metadata);
    return release
      ? `Helm still lists its release. To remove that: helm uninstall ${release} -n ${metadata.namespace} --no-hooks`
      : `The namespace ${metadata.namespace} is kept, since it may hold objects of yours.`;
  });
  return [
    fromHelm ? 'Holdfast has let go of everything.' : 'Holdfast is uninstalled.',
    ...(purge
      ? []
      : [
          'Any Runs, Dispatchers and Incidents are kept, and so are the daily totals. To delete them: holdfast uninstall --purge',
        ]),
    ...(fromHelm ? [] : new Set(leftBehind)),
  ];
}

/** Returns the exit code. */
export async function uninstall(flags: UninstallFlags): Promise<number> {
  const terminal = { done: flags.dryRun ? printPlan : printBatch, say: note };
  const outcome = await withConnection(flags, ({ api }) =>
    new Uninstall({ api, clock: systemClock, terminal }, flags).run(),
  );
  for (const { message, objects } of outcome.leftovers)
    warn(objects.length > 0 ? `${message}:${listOf(objects.map(nameOf), Infinity)}` : message);
  if (outcome.trouble) {
    note(`error: ${explain(outcome.trouble, flags)}`);
    return outcome.trouble.kind === 'JobsRunning' ? EXIT.badInput : EXIT.incomplete;
  }
  if (flags.dryRun) note('Nothing was changed, since this is a dry run.');
  else closingWords(outcome, flags).forEach(print);
  return EXIT.ok;
}
