/** The kubelet lab. Its API server can be reached only from its own network namespace. */
import { execFile, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describeNeeding, root } from '../support/needs.ts';

const run = promisify(execFile);
const ENVIRONMENT = { ...process.env, NO_COLOR: '1', LAB_SCRIPTS: join(root, 'test/lab/scripts') };
const INSIDE = '. "$LAB_SCRIPTS/env.sh"; exec nsenter --net=/run/netns/$P-cp "$@"';

export const describeLab = (title: string, body: () => void) =>
  describeNeeding(
    'root and cgroup v1',
    process.getuid?.() === 0 && existsSync('/sys/fs/cgroup/memory/cgroup.procs'),
    title,
    body,
  );

/** A script with the lab's settings, outside its network. */
export const script = async (text: string, ...args: string[]) =>
  (await run('bash', ['-ec', `. "$LAB_SCRIPTS/env.sh"; ${text}`, 'bash', ...args], { env: ENVIRONMENT }))
    .stdout;

export const startInside = (words: string[]) =>
  spawn('bash', ['-c', INSIDE, 'bash', ...words], { env: ENVIRONMENT });

export function inside(words: string[], { input = '', env = {} } = {}) {
  const call = run('bash', ['-c', INSIDE, 'bash', ...words], {
    cwd: root,
    env: { ...ENVIRONMENT, ...env },
    maxBuffer: 2 ** 28,
  });
  call.child.stdin.on('error', () => {}).end(input);
  return call.catch((error) => error).then(({ stdout, stderr, code = 0 }) => ({ stdout, stderr, code }));
}

/** Gives the function that takes it down. */
export async function startLab(clientFlags = '') {
  const down = async () => {
    await script('bash "$LAB_SCRIPTS/down.sh"');
  };
  // It refuses if a lab is up already, which is then someone else's to take down.
  await script('LAB_CLIENT_FLAGS=$1 bash "$LAB_SCRIPTS/up.sh" 2', clientFlags).catch(async (error) => {
    if (!error.stdout.includes('already up')) await down();
    throw error;
  });
  return down;
}
