import { drawingOf } from '../../src/ui/model/picture.ts';
import { PictureCollector } from '../../src/ui/model/picture-collector.ts';
import { Scanner } from '../../src/verdict/read/scanner.ts';
import { buildReport } from '../../src/verdict/report.ts';
import { parseTarget } from '../../src/verdict/target.ts';
import { startHoldfast } from '../support/command.ts';
import { eventually } from '../support/stage.ts';
import { deleting, exited, instant, jsonLines, pod, running, stamp, target } from '../verdict/support.ts';

export const indexedJob = (completions: number, status = {}) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'train', namespace: 'ml', uid: 'job-uid', creationTimestamp: stamp(0) },
  spec: { completionMode: 'Indexed', completions, parallelism: completions },
  status: { startTime: stamp(0), active: 1, ...status },
});

type Ending = 'succeeded' | 'failed' | 'preempted' | 'running';

/** A pod of that Job, which ran over these seconds. */
export function attempt(index: number, ending: Ending, from: number, to = from, message?: string) {
  const name = `train-${index}-${from}`;
  const annotations = { 'batch.kubernetes.io/job-completion-index': String(index) };
  const metadata = { name, uid: name, annotations, labels: annotations, creationTimestamp: stamp(from) };
  const startTime = stamp(from);
  if (ending === 'running')
    return pod('Running', [{ ...running(), state: { running: { startedAt: startTime } } }], {
      metadata,
      startTime,
    });
  const code = { succeeded: 0, failed: 1, preempted: 143 }[ending];
  return pod(code ? 'Failed' : 'Succeeded', [exited(code, to, { startedAt: startTime, message })], {
    metadata: { ...metadata, ...(ending === 'preempted' && deleting(to - 1)) },
    startTime,
    conditions: ending === 'preempted' ? [target('PreemptionByScheduler', to - 1)] : [],
  });
}

/** A dump of a Job in which every 50th index was preempted once. */
export function largeJob(indexes: number) {
  const pods = Array.from({ length: indexes }, (_, index) => {
    const from = Math.floor(index / 4);
    const first = index % 50 === 0 ? [attempt(index, 'preempted', from, from + 100)] : [];
    const start = from + 101 * first.length;
    return [...first, attempt(index, 'succeeded', start, start + 200 + (index % 97))];
  });
  const job = indexedJob(indexes, { succeeded: indexes, completedIndexes: `0-${indexes - 1}` });
  return [job, ...pods.flat()].map((object) => jsonLines(object)).join('');
}

export function draw(texts: string[], about = 'job/train') {
  const collector = new PictureCollector(about ? parseTarget(about) : undefined);
  for (const text of texts) {
    const scanner = new Scanner(collector);
    scanner.write(text);
    scanner.end();
  }
  const report = buildReport(collector, { now: instant(10 ** 8) });
  return { ...drawingOf(collector, report), notes: report.notes };
}

export async function startUi(kubeconfig: string, args: string[], onFinished) {
  const ui = startHoldfast(['ui', ...args], { kubeconfig });
  onFinished(async () => {
    ui.child.kill();
    await ui.result;
  });
  const url = new URL(await eventually(() => /^http.*(?=\n)/.exec(ui.output.stdout)?.[0]));
  return { ...ui, url, key: url.hash.replace('#key=', '') };
}
