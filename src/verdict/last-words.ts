/** A container's termination message. It is often the end of a log, so its last lines matter most. */
import { oneLine, printable, truncate } from '../util/text.ts';

const MAX_LAST_WORDS = 1024;
const MAX_WHOLE_GIST = 160;

/** The error that a traceback or a crash is about, as in `ValueError: …` or `panic: …`. */
const RAISED = /\w(Error|Exception):|^(panic|fatal error):/;
const COMPLAINT = /\b(error|fatal|exception|failed|cannot|denied|killed|aborted|fault)\b/i;
/** A launcher's own error, which follows that of the process that it ran. */
const SECOND_HAND =
  /ChildFailedError|CalledProcessError|error_file:|elastic\/errors\.html|^\[(mpiexec|proxy)[:@]|^= +(CLEANING UP|YOU CAN IGNORE)/;
/** Open MPI ends with a wrapped paragraph between two rules. Its first sentence says what happened. */
const MPI_NOTICE = /^-{50,}\n((?:(?!-{50}).*\n){1,25})-{50,}$(?![^]*^-{50})/m;
const MPI_WORD = /\b(mpirun|mpiexec|prterun|[OP]RTE)\b/;

/** As PyTorch's DataLoader and NCCL put it. */
export const OUT_OF_SHARED_MEMORY =
  /(out of|insufficient|unable to allocate) shared memory|creating shared memory segment|posix_fallocate failed|unable to write to file <\/torch_|\/dev\/shm.{0,200}No space left|No space left.{0,200}\/dev\/shm/i;
export const SIGBUS = /\bBus error\b|\bSIGBUS\b/i;
export const OUT_OF_GPU_MEMORY = /(CUDA|HIP)( error:)? out of memory|OOM when allocating tensor/;
export const OUT_OF_HEAP = /OutOfMemoryError: (Java heap space|GC overhead)|JavaScript heap out of memory/;

/** As gloo, NCCL, torchrun, Open MPI and MPICH put it when another member has gone. */
export const LOST_PEER =
  /NCCL.{0,80}timeout|ncclRemoteError|remote process exit|collective operation timeout|connection (reset|closed) by (remote )?peer|Rendezvous\w{0,20}Error|DistNetworkError|lost communication with a remote daemon|unable to reliably start|daemon failed to report back|^Connection to \S{1,300} closed by remote host/im;

/** As Open MPI, MPICH and Intel MPI tell of a rank that was killed, most often in another pod. */
export const RANK_KILLED = /exited on\ssignal 9\b|^= +(EXIT CODE|KILLED BY SIGNAL): 9\b/m;

const OWN_ERROR = /error|exception|traceback|panic|fatal|fail|invalid|usage:|not found|no such/i;

/** Last words may be any end of a log. */
export function reportsError(message = ''): boolean {
  return OWN_ERROR.test(message);
}

/** As a terminal would leave them: of a line that a progress bar has redrawn, only the last drawing. */
function linesOf(message: string): string[] {
  const drawn = (line: string): string => line.split('\r').findLast((part) => part.trim()) ?? '';
  return message
    .split('\n')
    .map((line) => printable(drawn(line)).trimEnd())
    .filter(Boolean);
}

/** The message as plain text, cut to a size that can be stored. */
export function lastWords(message = ''): string | undefined {
  const lines = linesOf(message);
  const text = lines.join('\n');
  if (lines.length === 1 || text.length <= MAX_LAST_WORDS) return truncate(text, MAX_LAST_WORDS) || undefined;
  return `…${text.slice(1 - MAX_LAST_WORDS).replace(/^[\udc00-\udfff]/, '')}`;
}

/** The message on one line: all of a short one, and of a long one its telling line. */
export function gistOf(message = ''): string {
  const whole = oneLine(linesOf(message).join(' '));
  return whole.length <= MAX_WHOLE_GIST ? whole : tellingLine(message);
}

/** The line that best says what went wrong. */
export function tellingLine(message: string): string {
  const lines = linesOf(message);
  const own = lines.filter((line) => !SECOND_HAND.test(line));
  const raised = own.findLast((line) => RAISED.test(line));
  const notice = oneLine(MPI_NOTICE.exec(lines.join('\n'))?.[1] ?? '');
  if (!raised && MPI_WORD.test(notice)) return notice.replace(/(?<=\.) .*/, '');
  const complaint = own.slice(-10).findLast((line) => COMPLAINT.test(line));
  return oneLine(raised ?? complaint ?? own.findLast((line) => /\p{L}/u.test(line)) ?? lines.at(-1) ?? '');
}
