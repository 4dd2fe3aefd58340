import { type Command, Option } from 'commander';
import { adoptOption } from '../common/adopt-option.ts';
import type { InstallOptions } from './action.ts';
import { duration, outputOption, repeatable, withCluster, withExamples } from '../common/options.ts';

export function addInstallCommand(program: Command): void {
  const command = program
    .command('install')
    .description('install or upgrade Holdfast in a cluster, as its Helm chart does')
    .option('-n, --namespace <name>', "the operator's namespace (default: holdfast-system)")
    .option('--image <reference>', "the operator's image, as REPOSITORY:TAG")
    .option('--observe-only', 'record Incidents and daily totals, and run and protect nothing')
    .option('--no-log-fallback', "keep the end of a failed container's log out of statuses and Incidents")
    .addOption(adoptOption('adopt these kinds, and supply their CRDs where the cluster has none'))
    .option('-f, --values <file>', "the chart's values; - is standard input; may be repeated", repeatable)
    .option('--set <key=value>', 'one value, as in webhooks.port=10250; may be repeated', repeatable)
    .addOption(
      new Option('--wait [duration]', 'wait until the operator is ready').argParser(duration).preset('5m'),
    )
    .addOption(
      new Option('--crds-only', 'install the CRDs and no operator').conflicts([
        'image',
        'observeOnly',
        'logFallback',
        'values',
        'set',
        'wait',
      ]),
    )
    .addOption(new Option('--dry-run', 'print the objects instead of applying them').conflicts('wait'))
    .addOption(outputOption())
    .action(async (options: InstallOptions) => (await import('./action.ts')).runInstall(options));
  withExamples(
    withCluster(command),
    'holdfast install --image registry.example.com/holdfast:0.1.0 --wait',
    'holdfast install -f values.yaml --dry-run > holdfast.yaml',
    'holdfast install --crds-only',
  );
}
