import { type Command, InvalidArgumentError, Option } from 'commander';
import { DEFAULT_REPORT_DAYS, DEFAULT_REPORT_LABELS, MAX_REPORT_LABELS } from '../../api/daily-total.ts';
import { allowQueueOption } from '../common/allow-queue-option.ts';
import type { GangScheduler } from '../../engine/run/world.ts';
import { SCHEDULER_NAMES } from '../../formats/programs.ts';
import { adoptOption } from '../common/adopt-option.ts';
import {
  commaList,
  duration,
  portNumber,
  positiveNumber,
  wholeNumber,
  withCluster,
  withExamples,
} from '../common/options.ts';
import type { ServeOptions } from './action.ts';

function httpsUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.pathname !== '/' || url.search || url.username) {
    throw new InvalidArgumentError('It must be like https://127.0.0.1:9443.');
  }
  return url;
}

const ACTING_OPTIONS = ['adopt', 'allowQueue', 'labelGpuNodes'];
const OTHER_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

function otherKinds(text: string, earlier: string[] | undefined): string[] {
  return commaList(text, earlier).map((word) => {
    const kind = OTHER_KINDS.find((known) => known.toLowerCase() === word.toLowerCase().replace(/s$/, ''));
    if (!kind) throw new InvalidArgumentError(`It must name some of ${OTHER_KINDS.join(', ')}.`);
    return kind;
  });
}

function gangScheduler(text: string): GangScheduler[] {
  if (text === 'none') return [];
  const [, word, name] = /^(volcano|coscheduling)(?:=([-.a-z0-9]+))?$/.exec(text) ?? [];
  if (!word)
    throw new InvalidArgumentError('It must be volcano, coscheduling or none, as in volcano=my-scheduler.');
  const kind = word === 'volcano' ? 'Volcano' : 'Coscheduling';
  return [{ kind, name: name ?? SCHEDULER_NAMES[kind] }];
}

function withListeners(command: Command): Command {
  return command
    .option('--http-port <port>', 'serve /healthz, /readyz and /metrics on this port', portNumber)
    .option('--http-host <address>', 'the address for that port (default: all in a pod, else 127.0.0.1)')
    .option('--webhook-url <url>', 'outside a cluster: where the API server can reach the webhooks', httpsUrl)
    .option(
      '--webhook-bind <address>',
      "the address to serve them on (default: the URL's, or 127.0.0.1 for a host name)",
    )
    .addOption(
      new Option('--webhook-port <port>', 'in a pod: serve them on this port, behind a Service of its own')
        .argParser(portNumber)
        .conflicts(['webhookUrl', 'webhookBind']),
    );
}

function reportLabels(text: string, earlier: string[] | undefined): string[] {
  const keys = [...new Set(commaList(text, earlier))];
  if (!keys.every((key) => /^([-.a-z0-9]{1,253}\/)?\w([-.\w]{0,61}\w)?$/.test(key)))
    throw new InvalidArgumentError('It must list the keys of labels, such as team,example.com/cost-center.');
  if (keys.length > MAX_REPORT_LABELS)
    throw new InvalidArgumentError(`At most ${MAX_REPORT_LABELS} labels can be kept.`);
  return keys;
}

function withTotals(command: Command): Command {
  return command
    .option(
      '--report-labels <keys>',
      `keep the daily totals by these labels (default: ${DEFAULT_REPORT_LABELS.join()})`,
      reportLabels,
    )
    .option(
      '--report-days <count>',
      `keep the totals of this many days; 0 keeps no new ones (default: ${DEFAULT_REPORT_DAYS})`,
      wholeNumber,
    );
}

function withProtection(command: Command): Command {
  return command
    .option('--max-protection <duration>', "lift a pod's protection after this long (default: 7d)", duration)
    .option(
      '--autoscaler <usernames>',
      'accounts whose evictions are refused, as NAME, karpenter=NAME or, to exempt one, none=NAME; * matches anything',
      commaList,
    )
    .option('--autopilot', 'never add safe-to-evict: "false" to a pod (default: on GKE Autopilot)')
    .option('--no-autopilot', 'add it there too, which asks for extended-duration pods')
    .option('--label-gpu-nodes', "give new GPU nodes their provider's accelerator label");
}

export function addOperatorCommand(program: Command): void {
  const command = program.command('operator').description('run the operator, in a cluster or against one');
  withListeners(command)
    .addOption(
      new Option(
        '--observe-only',
        'record Incidents and daily totals, and run and protect nothing',
      ).conflicts(ACTING_OPTIONS),
    )
    .option('--namespaces <names>', 'act only in these namespaces, comma-separated (default: all)', commaList)
    .addOption(adoptOption("run these kinds in their own controller's place"))
    .option('--adopt-namespaces <names>', 'adopt only in these namespaces (default: all)', commaList)
    .option(
      '--gang-scheduler <kind>',
      'volcano[=NAME], coscheduling[=NAME] or none (default: whichever is running)',
      gangScheduler,
    )
    .option('--no-read-logs', "read no pod's log, and so find no stalls or checkpoints")
    .option('--incident-max-age <duration>', 'remove older Incidents (default: 30d)', duration)
    .option(
      '--incident-max-count <count>',
      'keep this many Incidents in the cluster (default: 10000)',
      wholeNumber,
    )
    .option('--no-log-fallback', "keep the end of a failed container's log out of statuses and Incidents")
    .option('--also-record <kinds>', `also record the pods of ${OTHER_KINDS.join(', ')}`, otherKinds);
  withProtection(withTotals(command))
    .option(
      '--lease-namespace <name>',
      "where the leader's Lease is (default: the pod's own, else kube-system)",
    )
    .option('--lease-name <name>', 'its name (default: holdfast, with a suffix for --namespaces)')
    .option(
      '--lease-seconds <count>',
      'how long a leader may be silent before another takes over',
      positiveNumber,
      10,
    )
    .option('--max-in-flight <count>', 'how many requests to have under way at once', positiveNumber, 64)
    .addOption(allowQueueOption())
    .addOption(
      new Option('--log-level <level>', 'how much to log')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .action(async (options: ServeOptions) => (await import('./action.ts')).serveOperator(options));
  withExamples(
    withCluster(command),
    'holdfast operator --http-port 8080 --webhook-url https://127.0.0.1:9443',
  );
}
