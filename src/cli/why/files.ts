/** Streams dumps and logs into a collector. */
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { UserError } from '../../util/errors.ts';
import { formatCount, messageOf, plural, someOf } from '../../util/text.ts';
import type { Note } from '../../api/verdict.ts';
import type { Collector } from '../../verdict/collector.ts';
import { joinPieces } from '../../verdict/read/pieces.ts';
import type { ScanResult } from '../../verdict/read/reading.ts';
import { Scanner } from '../../verdict/read/scanner.ts';
import { dumpCommand } from '../../verdict/report/next-steps.ts';
import { textOf } from './text-stream.ts';
import { NOT_TEXT } from '../../util/encoding.ts';
import { filesUnder, whyUnreadable } from '../common/files.ts';

const FORMATS = `holdfast why reads:
  - kubectl get -o yaml or -o json: pods, nodes, Events and jobs, whole or only their status
  - kubectl describe of pods, jobs and nodes, and the tables of kubectl get pods and get events
  - audit logs: Kubernetes' own, and exports from EKS, GKE and AKS
  - admission requests
  - logs of Karpenter, Cluster Autoscaler, KEDA, the Kubeflow operator, the kubelet, the descheduler, VPA,
    AWS's termination handler and torchrun, and GKE's autoscaler and preemption entries
  - a pod's status in the logs of Spark and Airflow, and the kernel's kills for memory
To gather what it needs: ${dumpCommand(undefined, undefined).command}`;
const MAX_SORTS_NAMED = 6;

interface FileResult extends ScanResult {
  name: string;
  /** Why it, or its end, could not be read. */
  damage?: string;
}

const cannotRead = (name: string, error: unknown): UserError =>
  new UserError(`${name}: ${whyUnreadable(name, error)}`);

async function filesAt(path: string): Promise<string[]> {
  if (path === '-' || !(await stat(path)).isDirectory()) return [path];
  return filesUnder(path, (entry) => entry.isDirectory() || entry.isFile());
}

async function scanFile(path: string, collector: Collector): Promise<FileResult> {
  const name = path === '-' ? '<stdin>' : path;
  const scanner = new Scanner(collector);
  let hasZeros = false;
  try {
    for await (const piece of textOf(path === '-' ? process.stdin : createReadStream(path))) {
      hasZeros ||= piece.includes('\0');
      scanner.write(piece);
    }
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code?.startsWith('Z_'))
      return { name, ...scanner.end(), damage: `its gzip data is damaged (${messageOf(error)})` };
    throw syscall ? cannotRead(name, error) : error;
  }
  const result = { name, ...scanner.end() };
  // A log that was rotated in place holds zeros too, and is read all the same.
  return hasZeros && result.recognised === 0
    ? { ...result, damage: `nothing recognisable in it: it ${NOT_TEXT}` }
    : result;
}

function unreadPart({
  recognised,
  unreadableLines,
  firstUnreadableLine,
  faults,
  damage,
}: FileResult): string {
  if (damage) return damage;
  const where = unreadableLines === 1 ? 'line' : 'the first is line';
  const lines =
    unreadableLines > 0
      ? `${plural(unreadableLines, 'line')} (${where} ${firstUnreadableLine})`
      : 'all of it';
  if (recognised > 0 && unreadableLines + faults.length === 0) return '';
  const head = recognised === 0 ? 'nothing recognisable in it' : `could not read ${lines}`;
  return faults.length > 0 ? `${head}: ${faults.join('; ')}` : head;
}

/** What of the file was not read, what was read and not used, and what its form leaves uncertain. */
function remarksOn(result: FileResult): string[] {
  const sorts = [...result.unused].map(([what, count]) => `${what} (${formatCount(count)})`);
  const unused = sorts.length > 0 ? `no verdict uses its ${someOf(sorts, MAX_SORTS_NAMED)}` : '';
  return [unreadPart(result), unused, ...result.caveats]
    .filter(Boolean)
    .map((text) => `${result.name}: ${text}`);
}

/** Returns notes on what could not be read. Throws if nothing could. */
export async function readFiles(names: readonly string[], collector: Collector): Promise<Note[]> {
  const paths = new Map<string, string>();
  for (const name of names) {
    const found = await filesAt(name).catch((error: unknown) => Promise.reject(cannotRead(name, error)));
    if (found.length === 0) throw new UserError(`${name}: the folder holds no files`);
    for (const path of found) paths.set(resolve(path), path);
  }
  const results: FileResult[] = [];
  for (const path of paths.values()) results.push(await scanFile(path, collector));
  joinPieces(collector);
  const complaints = results.flatMap(remarksOn);
  const unrecognised = results.filter(({ recognised }) => recognised === 0);
  if (unrecognised.length === results.length) throw new UserError([...complaints, FORMATS].join('\n'));
  if (unrecognised.some(({ unreadableLines }) => unreadableLines > 0)) complaints.push(FORMATS);
  return complaints.map((message) => ({ type: 'Input', message }));
}
