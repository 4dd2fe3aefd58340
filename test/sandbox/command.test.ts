import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, inject, it } from 'vitest';
import { attempt } from '../../src/util/errors.ts';
import { describeCluster } from '../support/cluster.ts';
import { root } from '../support/needs.ts';
import { eventually } from '../support/stage.ts';
import { isAlive } from './pods.ts';

const HOLDFAST = join(root, 'bin/holdfast.js');
const run = promisify(execFile);

describeCluster('holdfast sandbox', () => {
  let dir: string;
  let env: NodeJS.ProcessEnv;
  let children: ChildProcess[];

  const holdfast = (...args: string[]) => run(process.execPath, [HOLDFAST, 'sandbox', ...args], { env });
  const kubeconfig = () => join(dir, 'holdfast/sandbox/kubeconfig');
  const kubectl = async (...args: string[]) =>
    (await run(inject('programs')!.kubectl, [`--kubeconfig=${kubeconfig()}`, ...args], { env })).stdout;

  function launch(...args: string[]) {
    const child = spawn(process.execPath, [HOLDFAST, 'sandbox', ...args], { env });
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    children.push(child);
    return { child, says: (text: string) => eventually(() => output.includes(text)) };
  }

  /** Starts a pod with a child that leaves its process group, and gives their ids and the control plane's. */
  async function occupy() {
    const script = 'setsid sleep 600 & echo $! $$$$; exec sleep 600';
    await kubectl('run', 'idle', '--image=ignored', '--restart=Never', '--command', '--', 'sh', '-c', script);
    await kubectl('wait', '--for=condition=Ready', 'pod/idle', '--timeout=120s');
    const pod = (await eventually(() => kubectl('logs', 'idle'))).trim().split(' ').map(Number);
    const workspace = dirname(readlinkSync(kubeconfig()));
    // Any process of the machine may end while it is looked at.
    const worksThere = (pid: number) => attempt(() => readlinkSync(`/proc/${pid}/cwd`)) === workspace;
    const pids = [...pod, ...readdirSync('/proc').map(Number).filter(worksThere)];
    expect(pids.filter(isAlive)).toHaveLength(6);
    return pids;
  }

  beforeEach(() => {
    dir = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
    mkdirSync(join(dir, 'tmp'));
    env = {
      ...process.env,
      HOME: dir,
      XDG_STATE_HOME: dir,
      TMPDIR: join(dir, 'tmp'),
      HOLDFAST_SANDBOX_BIN: dirname(inject('programs')!['kube-apiserver']),
    };
    children = [];
  });

  afterEach(async () => {
    for (const child of children) child.kill();
    await holdfast('down');
    rmSync(dir, { recursive: true, maxRetries: 5 });
  });

  it('stays up with the operator, churns on request, and leaves nothing when it is down', async () => {
    expect((await holdfast('up', '--nodes=2')).stdout).toBe(`export KUBECONFIG='${kubeconfig()}'\n`);
    expect(existsSync(join(dir, '.kube/config'))).toBe(false);
    await expect(holdfast('up')).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already up'),
    });

    const template = { spec: { containers: [{ name: 'main', image: 'ignored', command: ['true'] }] } };
    const manifest = {
      apiVersion: 'holdfast.dev/v1',
      kind: 'Run',
      metadata: { name: 'one' },
      spec: { roles: [{ name: 'main', template }] },
    };
    writeFileSync(join(dir, 'run.json'), JSON.stringify(manifest));
    await kubectl('create', '-f', join(dir, 'run.json'));
    await kubectl('wait', '--for=condition=Succeeded', 'run/one', '--timeout=120s');

    const pids = await occupy();
    // Cluster Autoscaler spares a pod that has no controller, so it is still there for the next churn.
    const chosen = launch('churn', 'scale-down');
    await chosen.says('Cluster Autoscaler cannot remove');
    chosen.child.kill('SIGINT');
    const churn = launch('churn', '--seed=1');
    await churn.says('joins in place of');
    const hungUp = once(churn.child, 'exit');
    await holdfast('down');
    expect(pids.filter(isAlive)).toEqual([]);
    expect([existsSync(kubeconfig()), readdirSync(join(dir, 'tmp'))]).toEqual([false, []]);
    expect(await hungUp).toEqual([0, null]);
  });

  it.each(['SIGINT', 'SIGKILL'] as const)('leaves no process and no folder after %s', async (signal) => {
    const { child, says } = launch('up', '--foreground', '--no-operator', '--nodes=1');
    await says('export KUBECONFIG');
    const pids = await occupy();
    child.kill(signal);
    await expect.poll(() => [pids.filter(isAlive), readdirSync(join(dir, 'tmp'))]).toEqual([[], []]);
  });

  it('gives up starting in the background when the command is interrupted', async () => {
    const { child, says } = launch('up');
    await says('Starting a sandbox');
    child.kill('SIGINT');
    await expect.poll(() => existsSync(join(dir, 'holdfast/sandbox/socket'))).toBe(false);
    expect(readdirSync(join(dir, 'tmp'))).toEqual([]);
  });

  it.each([
    [['churn'], 'no sandbox is up'],
    [['up', '--nodes=0'], 'from 1 to 100'],
    [['up', '--host-dir=/dev/null/results'], 'cannot use /dev/null/results for hostPath volumes'],
  ])('refuses %j', async (args, message) => {
    await expect(holdfast(...args)).rejects.toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});
