/** A namespace with an operator of its own, whose pods have run for as long as the test says. */
import { Registry } from 'prom-client';
import { DAY } from '../../src/engine/totals/day.ts';
import { ApiError } from '../../src/kube/errors.ts';
import { readTotals } from '../../src/operator/totals/read.ts';
import { sumIn } from '../monitoring/support.ts';
import { role, template } from '../support/builders.ts';
import { eventually, openStage, overriding, startTestOperator } from '../support/stage.ts';
import { sumDays } from './days.ts';

const resources = { requests: { cpu: '2' }, limits: { 'nvidia.com/gpu': '8' } };
export const gpuPod = { containers: [{ name: 'main', image: 'example.com/work:1', resources }] };
export const gpuRole = (replicas: number) => role({ replicas, template: template(gpuPod) });

/** A log as a kubelet serves it, which is removed with its container. */
class Log {
  lines: string[] = [];
  isRemoved = false;
  followers = 0;
  reads = 0;

  write(text: string, at = Date.now()) {
    this.lines.push(`${new Date(at).toISOString()} ${text}\n`);
  }

  async *read({ tailLines, follow, signal }) {
    if (this.isRemoved) throw new ApiError(400, { message: 'container "main" is terminated' });
    this[follow ? 'followers' : 'reads']++;
    let sent = Math.max(0, this.lines.length - tailLines);
    for (;;) {
      const isLast = !follow || this.isRemoved || signal.aborted;
      yield Buffer.from(this.lines.slice(sent, (sent = this.lines.length)).join(''));
      if (isLast) return;
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }
}

export async function openAccount(cluster, onFinished, { labels = {}, ...options } = {}) {
  const stage = await openStage(cluster, onFinished, labels);
  const metrics = new Registry();
  const logs = new Map<string, Log>();
  const log = (pod: string) => logs.get(pod) ?? logs.set(pod, new Log()).get(pod);
  const startOperator = async (more = {}) => {
    const operator = await startTestOperator(cluster, {
      namespaces: [stage.namespace],
      wrap: (api) => overriding(api, { logs: ({ name }, asked) => log(name).read(asked) }),
      ...options,
      ...more,
    });
    onFinished(() => operator.kill());
    return operator;
  };
  return {
    stage,
    log,
    startOperator,
    operator: await startOperator({ metrics }),
    metric: async (name: string, cause: string) =>
      sumIn(await metrics.metrics(), `holdfast_${name}`, { cause }),
    hasRun: (pod: string, seconds: number, node = stage.node) => stage.start(pod, node, seconds),
    /** Waits until the namespace's report passes `check`. The command is costly, so it is run last. */
    reported: async (check: (report) => void, ...args: string[]) => {
      const ask = async () => JSON.parse((await stage.holdfast(['report', '-o', 'json', ...args])).stdout);
      const by = args[0]?.replace('--by=', '') ?? 'namespace';
      const read = async () =>
        sumDays(await readTotals(stage.api, { from: Date.now() - 7 * DAY }), by, stage);
      await eventually(read, check);
      return eventually(ask, check);
    },
    printed: async (...args: string[]) => (await stage.holdfast(args)).stdout,
  };
}
