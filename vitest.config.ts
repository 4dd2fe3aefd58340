import { defineConfig } from 'vitest/config';

/** For `npm run test:slow`, so that `npm test` stays under ten minutes on two cores. The longest come first. */
export const SLOW = [
  'test/simulation/simulation.test.ts',
  'test/adoption/kinds.test.ts',
  'test/operator/beside-karpenter.test.ts',
  'test/dispatchers/sandbox.test.ts',
  'test/account/journals.test.ts',
  'test/account/operator.test.ts',
  'test/formats/pages.test.ts',
  'test/install/uninstall.test.ts',
  'test/adoption/conformance/jobs.test.ts',
  'test/sandbox/command.test.ts',
  'test/manual/tutorial.test.ts',
  'test/manual/rollout.test.ts',
  'test/operator/no-invented-endings.test.ts',
  'test/cli/examples.test.ts',
  'test/upgrade/upgrade.test.ts',
  'test/operator/stuck.test.ts',
  'test/adoption/open-mpi.test.ts',
  'test/install/roles.test.ts',
  'test/operator/restores.test.ts',
  'test/operator/bad-nodes.test.ts',
  'test/ui/live.test.ts',
  'test/engine/ledger.test.ts',
  'test/verdict/kubectl-text.test.ts',
];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Each of these has a script of its own.
    exclude: ['test/{lab,package,kubelets,training,soak}/**', ...SLOW],
    globalSetup: ['test/support/global-setup.ts'],
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
    // Upper bounds for a hung test on a busy machine. Tests wait on conditions and end when those hold.
    testTimeout: 180_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
    maxWorkers: 3,
    // No test mocks a module, so a worker need not load them all again for each file.
    isolate: false,
  },
});
