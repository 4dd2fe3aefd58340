/** Watches submitted Runs to their end, and reports how they went. */
import { isSweep } from '../../api/inputs.ts';
import type { KubeObject } from '../../api/kubernetes.ts';
import { hasEnded, type Run } from '../../api/run.ts';
import { lastFailureIn } from '../../engine/run/tally.ts';
import type { Api } from '../../kube/api.ts';
import { DISPATCHERS, RUNS } from '../../kube/resources.ts';
import { sleep, systemClock } from '../../util/clock.ts';
import { UserError } from '../../util/errors.ts';
import { EXIT } from '../common/failure.ts';
import { aborted } from '../common/interrupt.ts';
import { type DataFormat, note, print, printData } from '../common/output.ts';
import { followLogs, printTail } from '../logs/pod-logs.ts';
import { dispatcherSummary } from '../status/describe-dispatcher.ts';
import { summary } from '../status/describe-run.ts';
import { printFailedInputs } from '../status/failed-inputs.ts';
import { lastWordsOf } from '../status/last-words.ts';
import { unsavedStatuses } from '../status/stuck.ts';
import { doneIn } from '../status/sweep.ts';
import { DispatcherWatch } from './follow-dispatcher.ts';
import { followSweep } from './follow-sweep.ts';
import type { Session } from './progress.ts';
import type { Submitted } from './submit.ts';
import { ObjectWatch } from './object-watch.ts';

/** A running operator answers within milliseconds, and a killed one is replaced in about 10 s. */
const OPERATOR_WAIT = 15_000;

export interface FollowOptions {
  output?: DataFormat;
  detach?: boolean;
  logs?: boolean;
  /** Print only the failed inputs on standard output. */
  failed?: boolean;
  /** The cluster ends with this command. */
  sandbox?: boolean;
}

/** Standard output is left to the data, if any was asked for. */
const sayer = ({ output, failed }: FollowOptions): typeof print => ((output ?? failed) ? note : print);

/** Returns the exit code. */
export async function follow(
  session: Session,
  submitted: Submitted,
  options: FollowOptions,
): Promise<number> {
  const { api, progress, signal } = session;
  for (const { metadata } of submitted.runs)
    progress.say(`Created Run ${metadata.name} in the namespace ${metadata.namespace}.`);
  for (const { metadata } of submitted.dispatchers)
    progress.say(`Applied Dispatcher ${metadata.name} in the namespace ${metadata.namespace}.`);
  if (options.detach) {
    const objects = [...submitted.runs, ...submitted.dispatchers];
    if (options.output) printObjects(objects, options.output);
    else
      for (const { kind, metadata } of objects) print(`${kind?.toLowerCase()}.holdfast.dev/${metadata.name}`);
    return EXIT.ok;
  }

  const sweeps = await Promise.all(
    submitted.runs.filter(({ spec }) => isSweep(spec)).map((run) => followSweep(session, run)),
  );
  const show = (run: Run): boolean => {
    progress.update(run);
    return hasEnded(run);
  };
  const watches = submitted.runs.map((run) => new ObjectWatch(session, RUNS, run, show));
  const over = new AbortController();
  const write = (line: string): void => progress.above(() => sayer(options)(line));
  const logs = options.logs
    ? submitted.runs.map((run) => followLogs(api, run, { write, until: over.signal, signal }))
    : [];
  const dispatchers = submitted.dispatchers.map(
    (one) => new DispatcherWatch(session, one, options.logs ? write : undefined),
  );
  try {
    const allEnded = Promise.all([...watches, ...dispatchers].map(({ ended }) => ended));
    await Promise.race([allEnded, aborted(signal), sleep(systemClock, OPERATOR_WAIT, over.signal)]);
    const unanswered = [...watches, ...dispatchers].every(
      ({ object, deleted }) => !object.status && !deleted,
    );
    if (!signal.aborted) await refuseUnsaved(api, watches, submitted);
    if (unanswered && !signal.aborted && !options.sandbox) await refuseWithoutOperator(api, submitted);
    await Promise.race([allEnded, aborted(signal)]);
  } finally {
    for (const watch of [...watches, ...dispatchers, ...sweeps]) watch.stop();
    over.abort();
    await Promise.all(logs);
    progress.close();
  }
  return conclude(session, watches, dispatchers, options);
}

/** Withdraws Runs whose first status cannot be saved. They have started nothing, and never will. */
async function refuseUnsaved(api: Api, watches: ObjectWatch<Run>[], submitted: Submitted): Promise<void> {
  const silent = watches.flatMap(({ object: run, deleted }) => (run.status || deleted ? [] : run));
  const stuck = await unsavedStatuses(api, silent);
  const lines = silent.flatMap(({ metadata: { name, uid } }) =>
    stuck.has(uid) ? `Run ${name} was withdrawn. ${stuck.get(uid)?.message}` : [],
  );
  if (lines.length === 0) return;
  // Others of the same submission may be at work.
  if (silent.length === watches.length && submitted.dispatchers.length === 0) await submitted.undo();
  else
    for (const { metadata } of silent.filter((run) => stuck.has(run.metadata.uid)))
      await api.delete(RUNS, metadata, { preconditions: { uid: metadata.uid } });
  throw new UserError(lines.join('\n'));
}

async function refuseWithoutOperator(api: Api, submitted: Submitted): Promise<void> {
  // The watch may be what is slow.
  for (const { metadata } of submitted.runs) if ((await api.get(RUNS, metadata))?.status) return;
  for (const { metadata } of submitted.dispatchers)
    if ((await api.get(DISPATCHERS, metadata))?.status) return;
  await submitted.undo();
  const kind = submitted.runs.length > 0 ? 'Run' : 'Dispatcher';
  const ifOld = submitted.runs.some(({ spec }) => isSweep(spec))
    ? '\nIf one is running, it is too old for sweeps. Upgrade it with: holdfast install'
    : '';
  throw new UserError(
    `no operator picked the ${kind} up within ${OPERATOR_WAIT / 1000} s, so it was withdrawn.\n` +
      `Start one with: holdfast operator. To leave a ${kind} waiting for one, pass --detach.${ifOld}`,
  );
}

async function conclude(
  { api, progress, signal }: Session,
  watches: ObjectWatch<Run>[],
  dispatchers: DispatcherWatch[],
  options: FollowOptions,
): Promise<number> {
  const say = sayer(options);
  for (const { object: run, deleted } of watches) {
    const { name, namespace, uid } = run.metadata;
    const sweep = progress.sweeps.get(uid);
    say(
      deleted && !hasEnded(run)
        ? `Run ${name} was deleted before it ended.`
        : summary(run, Date.now(), undefined, sweep),
    );
    if (run.status?.phase === 'Failed' && !options.logs) await printFailures(api, run, say);
    if (options.failed && !deleted) await printFailedInputs(api, run);
    if (options.sandbox || deleted) continue;
    if (!hasEnded(run)) note(`It carries on. See it with: holdfast status ${name} -n ${namespace}`);
    else if (run.status?.phase === 'Failed') {
      if (sweep) note(`List the failed inputs with: holdfast status ${name} -n ${namespace} --failed`);
      note(`Run what is left with: holdfast retry ${name} -n ${namespace}`);
    }
  }
  for (const { object: dispatcher, deleted } of dispatchers) {
    const { name, namespace } = dispatcher.metadata;
    say(deleted ? `Dispatcher ${name} was deleted.` : dispatcherSummary(dispatcher));
    if (!options.sandbox && !deleted)
      note(`It carries on. See it with: holdfast status dispatcher/${name} -n ${namespace}`);
  }
  const runs = watches.map(({ object: run }) => run);
  if (options.output)
    printObjects([...runs, ...dispatchers.map(({ object: dispatcher }) => dispatcher)], options.output);
  if (signal.aborted && !runs.every(hasEnded)) return EXIT.interrupted;
  return runs.every(({ status }) => status?.phase === 'Succeeded') ? EXIT.ok : EXIT.jobFailed;
}

/** The log of the last pod that failed, if it is still there, and what Incidents have kept of the others. */
async function printFailures(api: Api, run: Run, say: (text: string) => void): Promise<void> {
  const culprit = lastFailureIn(run.status, doneIn(run))?.pod;
  const shown = culprit && (await printTail(api, run, culprit, say)) ? culprit : undefined;
  // The summary has said what failed, so an error here must not change the exit code.
  for (const paragraph of await lastWordsOf(api, run, shown).catch(() => [])) say(`\n${paragraph}`);
}

function printObjects(items: KubeObject[], format: DataFormat): void {
  printData(items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }, format);
}
