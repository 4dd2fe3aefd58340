/** Runs a container's command as a local process. */
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join, posix } from 'node:path';
import { finished } from 'node:stream/promises';
import type { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isExecutable } from '../programs/path.ts';
import { FIRST_PID_FILE, signalProcess, type Workspace } from '../workspace.ts';
import {
  findNamespaceLauncher,
  type Invocation,
  type Launcher,
  mappingLauncher,
  setupErrorFile,
} from './launchers.ts';
import { allProcesses, writtenFirstPid } from './membership.ts';
import { MemoryLimits } from './memory.ts';
import { type Mount, mountHolding, onHost } from './mounts.ts';
import { buildNetworkShim } from './network-shim.ts';
import { Pipes } from './pipes.ts';

/** What a pod's containers share. */
export interface PodPlace {
  dir: string;
  hostname: string;
  address: string;
  hostsFile: string;
}

export interface ProcessSpec {
  name: string;
  pod: PodPlace;
  argv: string[];
  env: Record<string, string>;
  workingDir?: string;
  mounts: Mount[];
  memoryLimit?: number;
}

export interface Exit {
  exitCode: number;
  reason: string;
  message?: string;
}

export interface ContainerProcess {
  /** Reaches the first process only. When that ends, the rest are killed. */
  signal(signal: NodeJS.Signals): void;
  ended: Promise<Exit>;
}

/** Where a container finds its pod's folder. */
const POD_FOLDER = '/pod';
const DRAIN_TIMEOUT = 1000;

export function startError(message: string): Exit {
  return { exitCode: 128, reason: 'StartError', message };
}

export class Runtime {
  readonly #workspace: Workspace;
  readonly #launcher: Launcher;
  readonly #shim: string | undefined;
  readonly #pipes: Pipes;
  readonly #memory = new MemoryLimits();
  readonly #turns = pLimit(1);

  /** With `namespaces` false, it maps paths even where it could mount. */
  static async create(workspace: Workspace, namespaces: boolean): Promise<Runtime> {
    const [launcher, shim] = await Promise.all([
      namespaces ? findNamespaceLauncher(workspace.dir) : undefined,
      buildNetworkShim(workspace.dir),
    ]);
    return new Runtime(workspace, launcher ?? mappingLauncher, shim);
  }

  private constructor(workspace: Workspace, launcher: Launcher, shim: string | undefined) {
    this.#workspace = workspace;
    this.#launcher = launcher;
    this.#shim = shim;
    this.#pipes = new Pipes(join(workspace.dir, 'pipes'));
  }

  get hasNamespaces(): boolean {
    return this.#launcher !== mappingLauncher;
  }

  get hasNetworkShim(): boolean {
    return this.#shim !== undefined;
  }

  /** Starting a process blocks this one, so a burst of starts takes turns with everything else. */
  turn(): Promise<void> {
    return this.#turns(() => setImmediate());
  }

  /** Throws if the command cannot be started. */
  start(spec: ProcessSpec, onOutput: (chunk: Buffer) => void): ContainerProcess {
    const invocation = this.#invocation(spec);
    assertRunnable(invocation);
    const pidFile = `${invocation.scratch}.pid`;
    writeFileSync(pidFile, '');
    if (this.hasNamespaces) invocation.mounts.push({ source: pidFile, target: FIRST_PID_FILE });
    const { program, args, env, cwd } = this.#launcher.command(invocation);
    const { reader, writer } = this.#pipes.open();
    reader.on('data', onOutput).on('error', () => reader.destroy());
    try {
      const child = this.#workspace.spawn(program, args, { env, cwd, stdio: ['ignore', writer, writer] });
      writeFileSync(pidFile, String(child.pid));
      const ended = this.#awaitEnd(child, reader, spec.memoryLimit).then((exit) => {
        const errorFile = setupErrorFile(invocation.scratch);
        const error =
          exit.exitCode === 128 && existsSync(errorFile) && readFileSync(errorFile, 'utf8').trim();
        return error ? startError(error) : exit;
      });
      return { signal: (signal) => void child.kill(signal), ended };
    } finally {
      closeSync(writer);
    }
  }

  #invocation({ name, pod, argv, env, workingDir, mounts: volumes }: ProcessSpec): Invocation {
    const home = join(pod.dir, 'home');
    mkdirSync(home, { recursive: true });
    const podFolder = this.hasNamespaces ? POD_FOLDER : home;
    const cwd = posix.resolve('/', workingDir || podFolder);
    const standard = [
      { source: pod.hostsFile, target: '/etc/hosts' },
      { source: home, target: podFolder },
    ];
    const mounts = [
      ...standard.filter((own) => !volumes.some(({ target }) => target === own.target)),
      ...volumes,
    ];
    // A working folder that only the image has is the pod's folder under another name.
    if (mountHolding(cwd, mounts)) mkdirSync(onHost(cwd, mounts), { recursive: true });
    else if (!existsSync(cwd)) mounts.push({ source: home, target: cwd });

    const defaults = {
      PATH: process.env['PATH'] ?? '/usr/bin:/bin',
      HOME: podFolder,
      HOSTNAME: pod.hostname,
    };
    const variables = { ...defaults, ...env, ...this.#shimVariables(pod, env['LD_PRELOAD']) };
    return { argv, env: variables, cwd, hostname: pod.hostname, mounts, scratch: join(pod.dir, name) };
  }

  #shimVariables(pod: PodPlace, preloaded: string | undefined): Record<string, string> {
    if (!this.#shim) return {};
    const { hostPrefix } = this.#launcher;
    return {
      LD_PRELOAD: [hostPrefix + this.#shim, preloaded].filter(Boolean).join(':'),
      HOLDFAST_SANDBOX_IP: pod.address,
      HOLDFAST_SANDBOX_PORTS: hostPrefix + join(pod.dir, 'port.'),
      ...(!this.hasNamespaces && {
        HOLDFAST_SANDBOX_HOSTS: pod.hostsFile,
        HOLDFAST_SANDBOX_HOSTNAME: pod.hostname,
      }),
    };
  }

  async #awaitEnd(child: ChildProcess, output: Readable, memoryLimit: number | undefined): Promise<Exit> {
    let outOfMemory = false;
    const liftLimit =
      memoryLimit && child.pid
        ? this.#memory.enforce(child.pid, memoryLimit, () => (outOfMemory = true))
        : undefined;
    try {
      const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
      const exitCode = code ?? 128 + constants.signals[signal];
      return { exitCode, reason: outOfMemory ? 'OOMKilled' : exitCode === 0 ? 'Completed' : 'Error' };
    } catch (error) {
      return startError((error as Error).message);
    } finally {
      liftLimit?.();
      for (const pid of this.hasNamespaces ? allProcesses() : [])
        if (writtenFirstPid(pid) === child.pid) signalProcess(pid, 'SIGKILL');
      // A process that left the group can hold the pipe open for ever.
      await finished(output, { signal: AbortSignal.timeout(DRAIN_TIMEOUT) }).catch(() => output.destroy());
    }
  }
}

function assertRunnable({ argv: [program = ''], env, cwd, mounts }: Invocation): void {
  const folders = program.includes('/') ? [''] : (env['PATH'] ?? '').split(':');
  if (folders.some((folder) => isExecutable(onHost(posix.resolve(cwd, folder, program), mounts)))) return;
  const fault = program.includes('/') ? 'no such file or directory' : 'executable file not found in $PATH';
  throw new Error(
    `exec: "${program}": ${fault}. The sandbox ignores images, so the program must be on this machine.`,
  );
}
