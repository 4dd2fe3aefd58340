import { expect, it, onTestFinished } from 'vitest';
import { describeCluster } from '../support/cluster.ts';
import { loosely, openShell, stepsOf } from './page.ts';

describeCluster('the tutorial', () => {
  it('does what it says, command by command', { timeout: 400_000 }, async () => {
    const run = openShell(onTestFinished);
    const failures = [];
    for (const { commands, sample } of stepsOf('docs/tutorial.md')) {
      const { output, failed } = await run(commands);
      failures.push(...failed);
      expect(output.map(loosely), commands).toEqual(expect.arrayContaining(sample.map(loosely)));
    }
    expect(failures).toEqual([expect.stringContaining('--name greedy')]);
  });
});
