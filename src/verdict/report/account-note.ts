/** The note that gives a job's lost time and its goodput. */
import type { Note } from '../../api/verdict.ts';
import { goodputWords } from '../account/amounts.ts';
import {
  accountOfRun,
  accountOfVerdicts,
  checkpointAdvice,
  type JobAccount,
  lostWords,
} from '../account/job-account.ts';
import { endOf } from '../account/losses.ts';
import { statusCount } from '../workloads.ts';
import { badEndings, type JobRecord } from './job-notes.ts';

function accountOf({ kind, history, run, verdicts }: JobRecord, now: number): JobAccount | undefined {
  const job = history?.object;
  const own = kind === 'Run' ? job : run;
  if (own) return accountOfRun(own, now);
  const account = accountOfVerdicts(verdicts, now);
  const successes = verdicts.filter(({ cause }) => cause === 'Completed').length;
  // The time of a success that is gone would be missing from the goodput.
  const isWhole = job && !history.gone && successes >= statusCount(job, 'succeeded');
  return isWhole ? account : { lostSeconds: account.lostSeconds, upTo: account.upTo };
}

/** Without `now`, as in a dump, running pods count until the job's last ending. */
export function accountNote(job: JobRecord, now: number | undefined): Note[] {
  const bad = badEndings(job.verdicts);
  const account = accountOf(job, now ?? bad.reduce((last, one) => Math.max(last, endOf(one) ?? 0), 0));
  if (!account || (account.lostSeconds === 0 && !bad.some(({ checkpoint }) => checkpoint))) return [];
  const goodput = goodputWords(account);
  const sentences = [
    `It lost ${lostWords(account)} of pod time${goodput ? `, and its goodput is ${goodput}` : ''}.`,
    checkpointAdvice(account),
  ];
  const about = { object: `${job.kind}/${job.name}`, namespace: job.namespace };
  return [{ type: 'Account', ...about, message: sentences.filter(Boolean).join(' '), account }];
}
