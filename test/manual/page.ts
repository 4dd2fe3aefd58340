/** Follows a page of the manual in one shell, as its reader would. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inject } from 'vitest';
import { root } from '../support/needs.ts';

/** Each block of commands, with the lines of the sample output that follows it. */
export function stepsOf(page: string) {
  const text = readFileSync(join(root, page), 'utf8');
  return [...text.matchAll(/^```sh\n([^]*?)```\n(?:\n```text\n([^]*?)```)?/gm)].map(
    ([, commands, sample]) => ({
      commands,
      sample: sample?.trimEnd().split('\n') ?? [],
    }),
  );
}

/** Times, node numbers and the width of columns differ from one run to the next. */
export const loosely = (line: string) =>
  line
    .replace(/\b(\d+m)?\d+s\b|node-\d+/g, '#')
    .replace(/ +/g, ' ')
    .trim();

/** A shell with `holdfast` and `kubectl`, in an empty folder. `run` gives a block's output and its failed commands. */
export function openShell(onFinished, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
  mkdirSync(join(folder, 'bin'));
  symlinkSync(join(root, 'bin/holdfast.js'), join(folder, 'bin/holdfast'));
  symlinkSync(inject('programs').kubectl, join(folder, 'bin/kubectl'));
  const shell = spawn('bash', [], {
    cwd: folder,
    env: {
      ...process.env,
      PATH: `${folder}/bin:${process.env.PATH}`,
      XDG_STATE_HOME: folder,
      KUBECONFIG: '/nonexistent',
      KUBERNETES_SERVICE_HOST: '',
      ...env,
    },
  });
  const lines = createInterface(shell.stdout)[Symbol.asyncIterator]();
  shell.stdin.write(`exec 2>&1; trap 'echo "@failed $BASH_COMMAND"' ERR\n`);
  onFinished(async () => {
    shell.stdin.end('holdfast sandbox down\n');
    await once(shell, 'exit');
    rmSync(folder, { recursive: true });
  });
  return async (commands: string) => {
    shell.stdin.write(`{ ${commands}\n} </dev/null; echo @done\n`);
    const output: string[] = [];
    for (let line = await lines.next(); !line.done && line.value !== '@done'; line = await lines.next())
      output.push(line.value);
    return { output, failed: output.flatMap((line) => /^@failed (.*)/.exec(line)?.[1] ?? []) };
  };
}
