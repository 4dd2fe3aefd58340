/** The examples that need only Node and a shell. The others are in test/dispatchers and test/training. */
import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { PODS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { holdfast, startHoldfast } from '../support/command.ts';
import { root } from '../support/needs.ts';
import { eventually, startTestOperator } from '../support/stage.ts';

const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

describeCluster('the example', () => {
  it('primes is healed, runs through churn in a sandbox of its own, and writes the right answer', async () => {
    const flags = ['--sandbox', '--churn=all', '--seed=2', '--host-dir', folder];
    const { code, stderr } = await holdfast(['run', '-f', join(root, 'examples/primes.yaml'), ...flags]);
    expect([code, stderr]).toEqual([0, expect.stringContaining('Images are ignored')]);
    for (const decision of ['Stalled', 'MemoryRaised', 'NodeExcluded'])
      expect(stderr).toContain(`primes: ${decision}. `);
    expect(readFileSync(join(folder, 'primes/total.txt'), 'utf8')).toBe(
      'There are 279545368 primes below 6000000000.\n',
    );
  });

  it('of a sweep, typed as the README has it, does every file that is not damaged', async () => {
    const [, script] = /## A sweep\n[^]*?```sh\n([^]*?)```/.exec(
      readFileSync(join(root, 'README.md'), 'utf8'),
    );
    symlinkSync(join(root, 'examples'), join(folder, 'examples'));
    const holdfastFunction = 'holdfast() { node "$ROOT/bin/holdfast.js" "$@"; }\n';
    const options = { cwd: folder, env: { ...process.env, ROOT: root } };
    const { code, stdout, stderr } = await promisify(execFile)(
      'sh',
      ['-c', holdfastFunction + script],
      options,
    ).catch((error) => error);
    expect(stdout).toMatch(/297 of 300\n +Failed inputs +\S+017.gz\n +\S+142.gz\n +\S+256.gz\n/);
    expect(stdout).not.toContain('day-042');
    for (const line of [
      /day-042.gz: Stalled/,
      /day-099.gz: OutOfMemory/,
      /\(free\)/,
      /about \w+ left/,
      /Running longest: /,
    ])
      expect(stderr).toMatch(line);
    const logs = join(folder, 'results/logs');
    const counts = readdirSync(logs).filter((name) => name.endsWith('.count'));
    const visitors = counts.map((name) => Number(readFileSync(join(logs, name), 'utf8')));
    const days = counts.map((name) => Number(name.slice(4, 7)));
    expect([code, counts.length]).toEqual([1, 297]);
    expect(visitors).toEqual(days.map((day) => (day === 99 ? 1_500_000 : 1000 + day)));
  });

  it('checkpoint carries on from the step at which it was stopped', async () => {
    const sandbox = await startTestSandbox({ hostDir: folder });
    onTestFinished(() => sandbox.stop());
    await installCrds(sandbox.api);
    const operator = await startTestOperator(sandbox);
    onTestFinished(() => operator.stop());
    const run = startHoldfast(['run', '-f', join(root, 'examples/checkpoint.yaml'), '--logs'], sandbox);
    await eventually(() => existsSync(join(folder, 'checkpoints/step-0')));
    await sandbox.api.delete(PODS, { namespace: 'default', name: 'steps-worker-0-0' });
    const { code, stdout } = await run.result;
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(
        /stopping at step (\d+)\n[^]*starting at step \1, after Deleted\n[^]*stopping at step 20/,
      ),
    ]);
  });
});
