/** A private folder and the processes that work in it. Neither outlives this process, however it ends. */
import { type ChildProcess, spawn, type SpawnOptions } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attempt } from '../util/errors.ts';

const MARK = 'HOLDFAST_SANDBOX_ID';

/** In a container that has a root folder of its own: the id of its first process. */
export const FIRST_PID_FILE = '/.first-pid';

/**
 * A process of its own, since nothing runs in one that is killed. It is told of process groups as they come
 * and go, and acts when its input closes. The mark in their environment, or their root folder, finds those
 * that left their group.
 */
const REAPER = `
const fs = require('node:fs');
const [folder, mark] = process.argv.slice(1);
const groups = new Set();
const attempt = (act) => { try { return act(); } catch {} };
const marked = () => (attempt(() => fs.readdirSync('/proc')) ?? []).filter((pid) =>
  attempt(() => /^\\d+$/.test(pid) && (fs.readFileSync('/proc/' + pid + '/environ').includes(mark) ||
    groups.has(Number(fs.readFileSync('/proc/' + pid + '/root${FIRST_PID_FILE}'))))));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => (line > 0 ? groups.add(Number(line)) : groups.delete(-line)))
  .on('close', async () => {
    for (const group of groups) attempt(() => process.kill(-group, 'SIGKILL'));
    for (let tries = 0, left; tries < 200 && (left = marked()).length > 0; tries++) {
      for (const pid of left) attempt(() => process.kill(Number(pid), 'SIGKILL'));
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    // Pods can leave folders that are not writable.
    require('node:child_process').spawnSync('chmod', ['-R', 'u+rwX', folder]);
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
`;

export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  // It may have ended already.
  attempt(() => process.kill(pid, signal));
}

export class Workspace {
  /** Only its owner can enter it. */
  readonly dir: string;
  readonly #id = randomUUID();
  readonly #reaper: ChildProcess;
  readonly #reaped: Promise<unknown>;
  #closed = false;

  static async create(): Promise<Workspace> {
    return new Workspace(await realpath(await mkdtemp(join(tmpdir(), 'holdfast-sandbox-'))));
  }

  private constructor(dir: string) {
    this.dir = dir;
    this.#reaper = spawn(process.execPath, ['-e', REAPER, dir, `${MARK}=${this.#id}`], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      cwd: '/',
      env: {},
    });
    this.#reaper.stdin?.on('error', () => {});
    this.#reaped = once(this.#reaper, 'exit');
  }

  /** Starts a process group, which ends with its leader. A terminal's Ctrl-C does not reach it. */
  spawn(command: string, args: string[], options: SpawnOptions): ChildProcess {
    if (this.#closed) throw new Error('the sandbox has stopped');
    const env = { ...options.env, [MARK]: this.#id };
    const child = spawn(command, args, { ...options, env, detached: true });
    const { pid } = child;
    if (pid === undefined) return child;
    this.#reaper.stdin?.write(`${pid}\n`);
    child.once('exit', () => {
      signalProcess(-pid, 'SIGKILL');
      if (!this.#closed) this.#reaper.stdin?.write(`${-pid}\n`);
    });
    return child;
  }

  /** Kills the processes and removes the folder. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#reaper.stdin?.end();
    await this.#reaped;
  }
}
