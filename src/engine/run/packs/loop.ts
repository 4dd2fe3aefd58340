/**
 * The POSIX shell script that is a packed pod's first process. It forks nothing but the tasks. Users' text reaches it
 * only as arguments, so none is ever parsed as code.
 */
import { DONE_MARKER } from '../../../api/names.ts';
import { MARKERS, SHELL } from '../../../api/packs.ts';

/** Text that the kubelet expands, and variables that the shell does. */
export type Word = (string | { variable: string })[];

export const INDEX = { variable: 'hf_index' };
export const INPUT = { variable: 'hf_input' };

export interface Loop {
  indexes: number[];
  /** Like all text here, in Kubernetes' notation. */
  inputs?: string[];
  command: Word[];
  /** Those that differ from index to index, in the order in which they are set. */
  variables: [name: string, value: Word][];
  messagePath: string;
  /** The kubelet takes the end of the log for a termination message that is empty. */
  fallsBackToLog: boolean;
  acceptExitZeroOnStop: boolean;
}

/** Of a program's own termination message. The kubelet keeps the last 4,096 bytes, and the report comes first. */
const OWN_BYTES = 4000;

/**
 * - The report is up to date before each index starts, since a kill for memory may take the shell too. It never gets
 *   shorter, so it is written over the last. Emptying the file costs a write to disk, and is done only if a program
 *   has used it. If the report cannot be written, the pod ends as having finished the previous index.
 * - The task runs in the background, since a shell takes no signal while it waits for one in the foreground. A signal
 *   ends `wait` early, and a second `wait` says 127 if the first had the exit code after all.
 * - Standard error joins standard output, since a runtime keeps no order between them.
 */
const runEach = (indexes: number[], hasInputs: boolean, task: string): string => `
hf_pid= hf_stop= hf_code= hf_report= hf_zero= hf_now=0
trap 'hf_stop=1 hf_woke=1; [ -z "$hf_pid" ] || kill "$hf_pid" 2>/dev/null' TERM INT QUIT HUP
exec 2>&1 3<&0
for hf_index in ${indexes.join(' ')}; do${hasInputs ? '\n  hf_input=$1; shift' : ''}
  IFS='. ' read -r hf_s hf_cs hf_rest 2>/dev/null </proc/uptime && hf_now=$((hf_s * 1000 + 1$hf_cs * 10))
  { read -r hf_line && [ "$hf_line" = "$hf_report" ] && ! read -r hf_line && [ -z "$hf_line" ]; } <"$hf_file" ||
    true >"$hf_file"
  hf_report="${MARKERS.reached('$hf_index', '$((hf_now - ${hf_zero:=$hf_now}))')}"
  echo "$hf_report" 1<>"$hf_file" || [ -z "$hf_code" ] || exit 0
  [ -z "$hf_stop" ] || exit 143
  echo "${MARKERS.begins('$hf_index')}"
  { ${task}; } <&3 3<&- &
  hf_pid=$! hf_woke=
  [ -z "$hf_stop" ] || kill "$hf_pid" 2>/dev/null
  wait "$hf_pid" 2>/dev/null; hf_code=$?
  while [ -n "$hf_woke" ]; do
    hf_woke=; wait "$hf_pid" 2>/dev/null; hf_again=$?
    [ "$hf_again" = 127 ] || hf_code=$hf_again
  done
  hf_pid= hf_told=$hf_stop
  echo "${MARKERS.exited('$hf_index', '$hf_code')}"
  [ "$hf_code$hf_told" = 0 ] || break
done`;

/** Writes the report and the last index's own message. After a failure with no message, the log's end carries both. */
const finish = ({ fallsBackToLog, acceptExitZeroOnStop }: Loop): string => `
hf_own=
while [ "\${#hf_own}" -lt ${OWN_BYTES} ] && { IFS= read -r hf_line || [ -n "$hf_line" ]; }; do
  [ "$hf_line" = "$hf_report" ] || hf_own="$hf_own$hf_line
"
done <"$hf_file"
case $hf_code,$hf_told,$hf_own in
  0,*,${DONE_MARKER}*) ;;
  0,,*) hf_own="${DONE_MARKER} $hf_own" ;;${acceptExitZeroOnStop ? '' : '\n  0,*) hf_code=143 ;;'}${fallsBackToLog ? '\n  *,,) echo "$hf_report"; true >"$hf_file"; exit "$hf_code" ;;' : ''}
esac
printf '%s\\n%.${OWN_BYTES}s' "$hf_report" "$hf_own" >"$hf_file"
exit "$hf_code"`;

/** A container's command. */
export function loopCommand(loop: Loop): string[] {
  const texts: string[] = [];
  const quoted = (word: Word): string =>
    `"${word.map((part) => (typeof part === 'string' ? `\${hf_${texts.push(part)}}` : `\${${part.variable}}`)).join('')}"`;
  // `exec` runs a program even where the shell has a built-in.
  const task = [
    ...loop.variables.map(([name, value]) => `export ${name}=${quoted(value)}`),
    `exec ${loop.command.map(quoted).join(' ')}`,
  ].join('; ');
  const names = ['file', ...texts.map((_, i) => i + 1)];
  const script = [
    `${names.map((name, i) => `hf_${name}=\${${i + 1}}`).join(' ')}; shift ${names.length}`,
    runEach(loop.indexes, loop.inputs !== undefined, task),
    finish(loop),
  ].join('');
  return [
    SHELL,
    '-c',
    script.replaceAll('$', '$$$$'),
    'holdfast',
    loop.messagePath,
    ...texts,
    ...(loop.inputs ?? []),
  ];
}
