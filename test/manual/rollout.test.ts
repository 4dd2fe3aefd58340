/** The cluster has no kubelet, so the operator's own pods never start. The lab runs an installed one. */
import { expect, it, onTestFinished } from 'vitest';
import { describeCluster, startTestCluster } from '../support/cluster.ts';
import { openShell, stepsOf } from './page.ts';

describeCluster('the rollout guide', () => {
  it('has commands that work, in its order', { timeout: 400_000 }, async () => {
    const cluster = await startTestCluster();
    onTestFinished(() => cluster.stop());
    const run = openShell(onTestFinished, { KUBECONFIG: cluster.kubeconfig });
    await run('kubectl create namespace research; kubectl -n research create job train --image=busybox');
    for (const { commands } of stepsOf('docs/rollout.md')) {
      const { output, failed } = await run(commands);
      // `check` exits with 1 for what it finds.
      const problems = failed.filter((command) => !command.startsWith('holdfast check'));
      expect([problems, output.filter((line) => /^error/i.test(line))], output.join('\n')).toEqual([[], []]);
    }
    expect((await run('kubectl get deployments -A -o name')).output).toEqual([]);
  });
});
