import { type Command, Option } from 'commander';
import { duration, withCluster, withExamples } from '../common/options.ts';
import type { UninstallFlags } from './action.ts';

export function addUninstallCommand(program: Command): void {
  const command = program
    .command('uninstall')
    .description('take Holdfast out of a cluster, with every finalizer, annotation and budget that it added')
    .option('--force', 'fail the Runs and adopted jobs that have not finished, and stop their pods')
    .option('--purge', 'also delete the Runs, Dispatchers, Incidents and daily totals, and their CRDs')
    .option('--dry-run', 'print what would be done, and change nothing')
    .addOption(
      new Option('--timeout <duration>', "how long to wait for the operator's pods to stop")
        .argParser(duration)
        .default(60_000, '1m'),
    )
    .addOption(
      new Option('--from-helm', "for the chart's hook: leave the chart's objects to Helm").conflicts('purge'),
    )
    .option('-n, --namespace <name>', "the operator's namespace (default: wherever it is)")
    .action(async (options: UninstallFlags) => {
      process.exitCode = await (await import('./action.ts')).uninstall(options);
    });
  withExamples(
    withCluster(command),
    'holdfast uninstall',
    'holdfast uninstall --force --dry-run',
    'holdfast uninstall --force --purge',
  );
}
