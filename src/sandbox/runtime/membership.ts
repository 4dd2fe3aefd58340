/** Which container a process belongs to, without cgroups. */
import { readdirSync, readFileSync } from 'node:fs';
import { attempt } from '../../util/errors.ts';
import { FIRST_PID_FILE } from '../workspace.ts';

export const allProcesses = (): number[] =>
  (attempt(() => readdirSync('/proc')) ?? []).map(Number).filter(Number.isInteger);

export function readProc(pid: number, file: string): string {
  return attempt(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';
}

/** What sshd starts has its own session and variables, but keeps the container's root folder, where this is written. */
export const writtenFirstPid = (pid: number): number => Number(readProc(pid, `root${FIRST_PID_FILE}`));

/** The id of the first process of its container. Where there are no namespaces, only its session shows that. */
export function firstPidOf(pid: number): number {
  const stat = readProc(pid, 'stat');
  // The fields follow the program's name, which may hold anything.
  return writtenFirstPid(pid) || Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[3]);
}
