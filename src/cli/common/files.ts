/** What the commands that read and write files share. */
import type { Dirent } from 'node:fs';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../../util/errors.ts';
import { messageOf } from '../../util/text.ts';

export function whyUnreadable(name: string, error: unknown, flag = '-f'): string {
  const { code } = error as NodeJS.ErrnoException;
  if (/^https?:\/\//.test(name)) return `is a URL. Download it, or pipe it to ${flag} -`;
  if (code === 'ENOENT' || code === 'ENOTDIR') return 'there is no such file or folder';
  return code === 'EACCES' ? 'you have no permission to read it' : messageOf(error);
}

/** To any depth, without what is hidden. `isWanted` is asked of folders too. */
export async function filesUnder(folder: string, isWanted: (entry: Dirent) => boolean): Promise<string[]> {
  const found: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith('.') || !isWanted(entry)) continue;
    const path = join(folder, entry.name);
    found.push(...(entry.isDirectory() ? await filesUnder(path, isWanted) : [path]));
  }
  return found.sort();
}

const WRITE_ERRORS = new Map<string | undefined, string>([
  ['ENOENT', 'there is no such folder'],
  ['EISDIR', 'it is a folder'],
  ['EACCES', 'you have no permission to write it'],
]);

/** `-` is standard output. */
export async function writeOutput(path: string, text: string): Promise<void> {
  if (path === '-') return void process.stdout.write(text);
  await writeFile(path, text).catch((error: NodeJS.ErrnoException) => {
    throw new UserError(`cannot write ${path}: ${WRITE_ERRORS.get(error.code) ?? messageOf(error)}`);
  });
}
