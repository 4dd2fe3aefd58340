import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { gistOf, lastWords } from '../../src/verdict/last-words.ts';
import { verdictOf } from '../../src/verdict/verdict.ts';
import { closed, exited, pod } from './support.ts';

const CHATTER = Array.from({ length: 70 }, (_, step) => `step ${step} loss 0.${step}1234 errors 0`).join(
  '\n',
);
const TRACEBACK = `Traceback (most recent call last):\n  File "fit.py", line 9\nValueError: shard 7 is empty`;
const LAUNCHER = `torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n======\nfit.py FAILED\n  exitcode  : 1 (pid: 9)\n  error_file: <N/A>\n======`;
const RULE = '-'.repeat(60);
const NOTICE = `${RULE}\nA daemon failed to report back after being\nspawned. It could not reach prterun:\n\ntry again.\n${RULE}\n`;

describe('the gist of a message', () => {
  it.each([
    ['a short one', 'disk full\non /data\n', 'disk full on /data'],
    ['a traceback', `${CHATTER}\n${TRACEBACK}\n`, 'ValueError: shard 7 is empty'],
    [
      "a traceback under its launcher's",
      `${CHATTER}\n${TRACEBACK}\n${LAUNCHER}`,
      'ValueError: shard 7 is empty',
    ],
    ["Open MPI's notice", `${CHATTER}\n${NOTICE}`, 'A daemon failed to report back after being spawned.'],
    [
      "a traceback above Open MPI's notice",
      `${CHATTER}\n${TRACEBACK}\n${NOTICE}`,
      'ValueError: shard 7 is empty',
    ],
    [
      "MPICH's own errors",
      `${CHATTER}\nshard 7 is empty\n[mpiexec@j-launcher] main (mpiexec.c:270): process manager error`,
      'shard 7 is empty',
    ],
    ['a panic', `${CHATTER}\npanic: nil map\n\ngoroutine 1 [running]:\nmain.main()`, 'panic: nil map'],
    ["a shell's complaint", `${CHATTER}\ncp: cannot stat 'a'\ncleaning up`, "cp: cannot stat 'a'"],
    ['no complaint', `${CHATTER}\nshard 7 is empty\n-----`, 'shard 7 is empty'],
    ['a progress bar in colour', '10%\r20%\r\u001b[31m30%\u001b[0m\r\n', '30%'],
  ])('%s', (_, message, gist) => expect(gistOf(message)).toBe(gist));
});

describe('last words', () => {
  it('are the end of a log, in the verdict and in its summary', () => {
    const verdict = verdictOf({
      pod: pod('Failed', [exited(1, 50, { message: `${CHATTER}\n${TRACEBACK}\n` })]),
    });
    expect(verdict.summary).toBe('Container main exited with code 1: ValueError: shard 7 is empty');
    expect(verdict.terminationMessage?.endsWith(TRACEBACK)).toBe(true);
  });

  it('do not pass for the done marker when they come from the log', () => {
    const stopped = pod('Failed', [exited(143, 51, { message: 'holdfast:done\n' })], {
      metadata: closed(51),
    });
    expect(verdictOf({ pod: stopped }).cause).toBe('Deleted');
  });

  it('are bounded plain text, whatever the pod wrote', () => {
    const piece = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 80 }),
      fc.constantFrom('\n', '\r', '\u001b[2J', '\u009b', '😀'),
    );
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 400, size: 'max' }), (pieces) => {
        const words = lastWords(pieces.join('')) ?? '';
        expect(words.length).toBeLessThanOrEqual(1024);
        expect(words).not.toMatch(/[^\P{Cc}\n\t]|\p{Cs}/u);
        expect(gistOf(pieces.join(''))).not.toMatch(/\p{Cc}/u);
      }),
      { seed: 7, numRuns: 200 },
    );
  });
});
