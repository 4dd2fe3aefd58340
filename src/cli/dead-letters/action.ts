import { isUtf8 } from 'node:buffer';
import type { Dispatcher } from '../../api/dispatcher.ts';
import { blamesOther } from '../../engine/dispatch/lifecycle.ts';
import { type DeadLetters, QueueError, type StoredLetter } from '../../queues/queue.ts';
import { UserError } from '../../util/errors.ts';
import { parseJson } from '../../util/json.ts';
import { oneLine, plural, someOf, truncate } from '../../util/text.ts';
import { formatDuration, formatTime } from '../../util/time.ts';
import { withRuns } from '../common/cluster.ts';
import { EXIT } from '../common/failure.ts';
import { findDispatcher } from '../common/find-dispatcher.ts';
import { interruption } from '../common/interrupt.ts';
import type { ClusterOptions } from '../common/options.ts';
import { type DataFormat, note, print, printData } from '../common/output.ts';
import { table } from '../common/table.ts';
import { connect, type ConnectOptions, explain } from './connect.ts';

export type DeadLettersOptions = ClusterOptions &
  ConnectOptions & { replay?: boolean; id?: string[]; output?: DataFormat };

const PREVIEW = 60;
const MOST_ROWS = 1000;

export function deadLetters(name: string, options: DeadLettersOptions): Promise<void> {
  return withRuns(options, async (cluster) => {
    const dispatcher = await findDispatcher(cluster, name.includes('/') ? name : `dispatcher/${name}`);
    if (!dispatcher) throw new UserError(`"${name}" is not a Dispatcher.`);
    const letters = await connect(cluster.api, dispatcher, options);
    await listOrReplay(dispatcher, letters, options).finally(() => letters.close());
  }).catch((error: unknown) => {
    throw error instanceof QueueError ? new UserError(explain(error, options)) : error;
  });
}

async function listOrReplay(
  dispatcher: Dispatcher,
  letters: DeadLetters,
  options: DeadLettersOptions,
): Promise<void> {
  const { replay, id: ids, output } = options;
  const signal = interruption();
  const missing = new Set(ids);
  const items: object[] = [];
  const rows: (string | undefined)[][] = [];
  let taken = 0;
  let others = 0;
  try {
    for await (const letter of letters.read()) {
      if (signal.aborted) break;
      if (ids && !missing.delete(letter.id)) continue;
      if (!ids && (letter.foreign || blamesOther(dispatcher, letter.reason))) others++;
      else if (!replay || (await letter.sendBack())) {
        if (taken++ < MOST_ROWS) rows.push(rowOf(letter));
        if (output) items.push(itemOf(letter));
      }
    }
  } catch (error) {
    if (replay && taken > 0)
      note(`${plural(taken, 'message')} went back before this. Run it again for the rest.`);
    throw error;
  }
  if (output) printData({ deadLetters: items }, output);
  else if (rows.length > 0) print(table([['ID', 'AGE', 'REASON', 'BODY'], ...rows]));
  if (!output && taken > rows.length)
    note(`Only the first ${plural(rows.length, 'row')} are shown. -o json prints all.`);
  const count = plural(taken, 'dead letter');
  note(replay ? `Sent ${count} back from ${letters.place}.` : `Found ${count} in ${letters.place}.`);
  if (others > 0)
    note(
      `Left out ${plural(others, 'message')} of other Dispatchers or queues. To take one all the same, give its --id.`,
    );
  if (signal.aborted) {
    note('Interrupted. The rest are still dead letters.');
    process.exitCode = EXIT.interrupted;
    return;
  }
  for (const remark of await letters.remarks()) note(remark);
  if (missing.size > 0) throw new UserError(`there is no dead letter with the id ${someOf([...missing])}.`);
}

function rowOf({ id, diedAt, reason, content: { body } }: StoredLetter): (string | undefined)[] {
  const start = Buffer.from(body.subarray(0, PREVIEW * 8)).toString();
  const preview = isUtf8(body)
    ? truncate(oneLine(start), PREVIEW)
    : `(${plural(body.length, 'byte')}, not text)`;
  return [id, formatDuration(Math.max(0, Date.now() - diedAt)), reason, preview];
}

function itemOf({ id, diedAt, reason, content: { body, attributes } }: StoredLetter): object {
  const bytes = Buffer.from(body);
  return {
    id,
    time: formatTime(diedAt),
    reason,
    body: isUtf8(bytes) ? bytes.toString() : { base64: bytes.toString('base64') },
    attributes: attributes && parseJson(Buffer.from(attributes).toString()),
  };
}
