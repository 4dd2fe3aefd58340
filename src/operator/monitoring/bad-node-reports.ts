/** Tells the administrator of a node that hurts several jobs, by an Event on it and a metric. It changes no node. */
import type { Node } from '../../api/kubernetes.ts';
import type { Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { type BadNode, badNodesOf } from '../../engine/run/bad-nodes/hurt-jobs.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { firstTimeWithin } from '../../util/recent.ts';
import { parseTime } from '../../util/time.ts';
import { type Context, queueOf } from '../context.ts';
import { announce } from '../events.ts';
import { bounded, type Reading, scraped } from './instruments.ts';

/** A look goes over every Run, so one serves all the saves of this long. */
const GATHER = 2000;
/** The cluster keeps an Event for an hour, so a node that is still bad gets another. */
const REPEAT = 1_800_000;
/** So many nodes get a series of their own. */
const NAMED = 100;

function exclusionsOf(runs: Run[], nodes: ReadonlyMap<string, Node>, now: number): Reading[] {
  return runs
    .flatMap(({ status }) => (status?.completionTime ? [] : (status?.excludedNodes ?? [])))
    .filter(({ name, until }) => nodes.has(name) && (parseTime(until) ?? 0) > now)
    .map(({ name }) => [{ node: name }, 1]);
}

export class BadNodeReports {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #nodes: ReadonlyMap<string, Node>;
  readonly #find: () => BadNode[];
  readonly #isNew: (key: string) => boolean;

  /** `runs` gives nothing unless this operator leads. */
  constructor(context: Context, nodes: ReadonlyMap<string, Node>, runs: () => Run[] | undefined) {
    this.#context = context;
    this.#nodes = nodes;
    this.#find = () => badNodesOf(runs() ?? [], nodes, context.clock.now());
    this.#isNew = firstTimeWithin(context.clock, REPEAT);
    this.queue = queueOf(context, 'node', 1, () => this.#report(), 'bad-node');
    scraped(
      context,
      { name: 'holdfast_bad_nodes', help: 'Nodes that have lately hurt several jobs.' },
      () => [[{}, this.#find().length]],
    );
    const byNode = (name: string, help: string, read: () => Reading[]): void =>
      scraped(context, { name, help, labelNames: ['node'] }, () => bounded(read(), 'node', NAMED));
    byNode('holdfast_node_hurt_jobs', 'How many jobs each of those nodes has hurt.', () =>
      this.#find().map(({ node, jobs }) => [{ node }, jobs.length]),
    );
    byNode('holdfast_node_excluding_runs', 'Unfinished Runs that keep off a node that they found bad.', () =>
      exclusionsOf(runs() ?? [], nodes, context.clock.now()),
    );
  }

  saved({ excludedNodes, failures, disruptionsByCause, phase }: RunStatus): void {
    if (excludedNodes || disruptionsByCause?.NodeFault || (failures > 0 && phase === 'Succeeded'))
      this.queue.addAfter('all', GATHER);
  }

  async #report(): Promise<void> {
    const { clock, log } = this.#context;
    for (const { node: name, jobs, message } of this.#find()) {
      const node = this.#nodes.get(name);
      if (!node || !this.#isNew(node.metadata.uid)) continue;
      log.warn({ node: name, runs: jobs.slice(0, 20) }, 'a node hurts several jobs');
      const id = `bad-node.${Math.floor(clock.now() / REPEAT)}`;
      await announce(this.#context, node, { type: 'Warning', reason: 'BadNode', message }, id);
    }
  }
}
