/** Finds and reads the manifest files that a command is given. */
import { randomUUID } from 'node:crypto';
import { createReadStream, type Dirent } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Manifest } from '../../api/kubernetes.ts';
import { MAX_FILE_BYTES } from '../../manifest/encoding.ts';
import { readManifests, refusal } from '../../manifest/read.ts';
import { withName } from '../../formats/metadata.ts';
import { missingRuntimes, type RuntimeRef } from '../../formats/trainjob/runtimes.ts';
import { type ManifestFile, objectsIn, type Workloads, workloadsOf } from '../../formats/workloads.ts';
import { filesUnder, whyUnreadable } from './files.ts';
import { readBounded } from '../../util/io.ts';

export interface LoadedFile extends ManifestFile {
  /** Absent for standard input, and for what could not be read. */
  onDisk?: Uint8Array;
}

const STANDARD_INPUT = '<stdin>';

function unreadable(name: string, message: string): LoadedFile {
  return { name, reading: refusal({ message }) };
}

/** Folders also hold YAML and JSON of other kinds, whose faults are none of Holdfast's business. */
function looksLikeManifest(bytes: Buffer): boolean {
  const text = bytes.toString('latin1').replaceAll('\0', '');
  return text.includes('apiVersion') && text.includes('kind');
}

async function loadFile(name: string, inFolder: boolean): Promise<LoadedFile | undefined> {
  let bytes: Buffer;
  try {
    bytes = await readBounded(name === '-' ? process.stdin : createReadStream(name), MAX_FILE_BYTES);
  } catch (error) {
    return unreadable(name, whyUnreadable(name, error));
  }
  if (name === '-') return { name: STANDARD_INPUT, reading: readManifests(bytes) };
  if (inFolder && !looksLikeManifest(bytes)) return undefined;
  return { name, reading: readManifests(bytes), onDisk: bytes };
}

function mayHoldManifests(entry: Dirent): boolean {
  if (entry.isDirectory()) return entry.name !== 'node_modules';
  return /\.(?:ya?ml|json)$/i.test(entry.name) && (entry.isFile() || entry.isSymbolicLink());
}

/** Each file once, in the order given. `-` is standard input; a folder is searched to any depth. */
export async function loadFiles(names: string[]): Promise<LoadedFile[]> {
  const files: LoadedFile[] = [];
  const seen = new Set<string>();
  for (const name of names) {
    const before = files.length;
    let listed: string[] | undefined;
    try {
      if (name !== '-' && (await stat(name)).isDirectory()) listed = await filesUnder(name, mayHoldManifests);
    } catch (error) {
      files.push(unreadable(name, whyUnreadable(name, error)));
      continue;
    }
    const fresh = (listed ?? [name]).filter((path) => !seen.has(resolve(path)));
    for (const path of fresh) {
      seen.add(resolve(path));
      const file = await loadFile(path, listed !== undefined);
      if (file) files.push(file);
    }
    if (files.length === before && fresh.length === listed?.length) {
      files.push(unreadable(name, 'holds no Kubernetes manifest in a .yaml, .yml or .json file'));
    }
  }
  return files;
}

/** Throws one UserError with every problem of every file. `readRuntimes` supplies those that TrainJobs lack. */
export async function loadWorkloads(
  files: string[],
  readRuntimes?: (refs: RuntimeRef[]) => Promise<Manifest[]>,
): Promise<Workloads> {
  const loaded = await loadFiles(files);
  for (const object of loaded.flatMap(({ reading }) => reading.objects))
    object.manifest = withName(object.manifest, randomUUID().slice(0, 5));
  const missing = missingRuntimes(objectsIn(loaded));
  return workloadsOf(loaded, missing.length > 0 ? await readRuntimes?.(missing) : []);
}
