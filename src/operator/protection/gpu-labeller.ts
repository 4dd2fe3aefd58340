/** Reports, and on request labels, GPU nodes whose missing label makes Cluster Autoscaler buy twice as many. */
import type { Node } from '../../api/kubernetes.ts';
import { GROUP } from '../../api/names.ts';
import { parseTime } from '../../util/time.ts';
import {
  acceleratorLabelOf,
  GPU_START_TIME,
  missingAcceleratorLabel,
  offeredInstead,
} from '../../checks/accelerator.ts';
import { NODES } from '../../kube/resources.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import type { Nodes } from '../caches/nodes.ts';
import { type Context, queueOf } from '../context.ts';
import { announce } from '../events.ts';
import type { Hook } from '../webhooks/hook.ts';

/** The label that Holdfast gave the node, as `key=value`, so that it never takes back another's. */
const ADDED_LABEL = `${GROUP}/added-label`;

type Label = NonNullable<ReturnType<typeof missingAcceleratorLabel>>;

const marksFor = ({ key, value }: Label): { labels: object; annotations: object } => ({
  labels: { [key]: value },
  annotations: { [ADDED_LABEL]: `${key}=${value}` },
});

export class GpuLabeller {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #nodes: Nodes;
  readonly #mend: boolean;
  readonly #reported = new Set<string>();

  constructor(context: Context, nodes: Nodes, mend: boolean) {
    this.#context = context;
    this.#nodes = nodes;
    this.#mend = mend;
    this.queue = queueOf(context, 'node', 2, (name) => this.#reconcile(name), 'label-node');
    nodes.changes.add((change) => {
      const { uid, name } = change.object.metadata;
      const signs = ({ metadata, spec, status }: Node): string =>
        JSON.stringify([metadata.labels, spec?.providerID, status?.capacity]);
      if (change.type === 'deleted') this.#reported.delete(uid);
      else if (change.type === 'added' || signs(change.previous) !== signs(change.object))
        this.queue.add(name);
    });
  }

  /** At registration, so that the node is never seen Ready without the label. */
  get hooks(): Hook[] {
    const hook: Hook = {
      name: 'label-gpu-nodes',
      type: 'mutating',
      rules: [{ apiGroups: [''], resources: ['nodes'], operations: ['CREATE'] }],
      answer: ({ object }) => {
        const node = object as Node;
        const label = this.#missingLabel(node);
        if (!label) return undefined;
        const { labels, annotations } = marksFor(label);
        return {
          patch: [
            { op: 'add', path: '/metadata/labels', value: { ...node.metadata.labels, ...labels } },
            {
              op: 'add',
              path: '/metadata/annotations',
              value: { ...node.metadata.annotations, ...annotations },
            },
          ],
        };
      },
    };
    return this.#mend ? [hook] : [];
  }

  #missingLabel(node: Node): Label | undefined {
    return missingAcceleratorLabel(node, this.#nodes.all.values(), this.#context.clock.now());
  }

  /** The first node of a group is labelled by its type alone, and may turn out to offer no whole GPU. */
  async #reviewLabel(node: Node, key: string): Promise<void> {
    const { api, clock, log } = this.#context;
    const { name, creationTimestamp } = node.metadata;
    const wait = (parseTime(creationTimestamp) ?? 0) + GPU_START_TIME - clock.now();
    if (wait > 0) this.queue.addAfter(name, wait);
    const offers = offeredInstead(node, clock.now());
    if (!offers) return;
    // A new node changes often, so a write from the cached copy would often conflict.
    const { labels, annotations, resourceVersion } = (await api.get(NODES, { name }))?.metadata ?? {};
    if (annotations?.[ADDED_LABEL] !== `${key}=${labels?.[key]}`) return;
    const metadata = { resourceVersion, labels: { [key]: null }, annotations: { [ADDED_LABEL]: null } };
    await api.patch(NODES, { name }, { metadata }, { type: 'merge' });
    log.info({ node: name, key, offers }, "took back a node's accelerator label");
  }

  /** A cloud's controller often adds the instance type only after the node has registered. */
  async #reconcile(name: string): Promise<void> {
    const node = this.#nodes.all.get(name);
    if (!node) return;
    const present = acceleratorLabelOf(node);
    if (present) return this.#mend ? this.#reviewLabel(node, present) : undefined;
    const label = this.#missingLabel(node);
    if (!label) return;
    if (this.#mend) {
      await this.#context.api.patch(NODES, { name }, { metadata: marksFor(label) }, { type: 'merge' });
      this.#context.log.info({ node: name, ...label }, 'gave a GPU node its accelerator label');
    } else if (!this.#reported.has(node.metadata.uid)) {
      const message = `This GPU node lacks the label ${label.key}, so Cluster Autoscaler buys more nodes while its GPUs start. Add it to the node group, or run Holdfast with --label-gpu-nodes.`;
      this.#context.log.warn({ node: name }, message);
      this.#reported.add(node.metadata.uid);
      await announce(this.#context, node, { type: 'Warning', reason: 'AcceleratorLabelMissing', message });
    }
  }
}
