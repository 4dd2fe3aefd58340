/** The cluster's nodes, with their past outages and the last copies of those that are gone. */
import type { Node } from '../../api/kubernetes.ts';
import { ANNOTATIONS, GROUP } from '../../api/names.ts';
import { messageOf } from '../../util/text.ts';
import { parseTime } from '../../util/time.ts';
import { stateOf } from '../../engine/run/nodes.ts';
import { hasCode } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import { NODES } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import type { Outage, PodEvidence } from '../../verdict/evidence.ts';
import { readyCondition } from '../../verdict/rules/node-state.ts';
import { trimNode } from '../../verdict/trim.ts';
import { type Context, informerOf } from '../context.ts';
import { firstTimeWithin, Recent } from '../../util/recent.ts';

/** The annotations that the cache keeps, besides Holdfast's own. */
const READ_ANNOTATIONS = new Set<string>([
  ANNOTATIONS.doNotDisrupt,
  ANNOTATIONS.scaleDownDisabled,
  ANNOTATIONS.terminationTime,
  'cluster.x-k8s.io/machine',
  'cluster.x-k8s.io/owner-name',
]);

/** What verdicts read, and what protection and the accelerator label need besides. */
function trim(node: Node): Node {
  const trimmed = trimNode(node);
  const annotations = Object.entries(node.metadata.annotations ?? {}).filter(
    ([key]) => key.startsWith(`${GROUP}/`) || READ_ANNOTATIONS.has(key),
  );
  trimmed.metadata.annotations = Object.fromEntries(annotations);
  Object.assign(trimmed.spec ?? {}, { providerID: node.spec?.providerID });
  Object.assign(trimmed.status ?? {}, {
    capacity: node.status?.capacity,
    allocatable: node.status?.allocatable,
  });
  return trimmed;
}

/** The watch may be late, so the Ready condition's own time is used, unless the node's clock is plainly wrong. */
function recoveredAt(node: Node, since: number, now: number): number {
  const at = parseTime(readyCondition(node)?.lastTransitionTime) ?? now;
  return at >= since ? Math.min(at, now) : now;
}

export class Nodes {
  readonly changes = new Listeners<Change<Node>>();
  readonly informer: Informer<Node>;
  /** By node, the autoscaler whose eviction was refused there lately. */
  readonly refusals: Recent<string>;
  readonly #context: Context;
  readonly #gone: Recent<{ node: Node; at: number }>;
  readonly #isNew: (key: string) => boolean;
  readonly #outages: Recent<Outage[]>;

  constructor(context: Context) {
    this.#context = context;
    this.#isNew = firstTimeWithin(context.clock, 3_600_000);
    // Cluster Autoscaler tries a node again about five minutes after it has given up.
    this.refusals = new Recent(context.clock, { age: 600_000, size: 20_000 });
    this.#gone = new Recent(context.clock, { age: 3_600_000, size: 20_000 });
    this.#outages = new Recent(context.clock, { age: 3_600_000, size: 20_000 });
    this.informer = informerOf(context, NODES, { trim, onChange: (change) => this.#note(change) });
  }

  get all(): ReadonlyMap<string, Node> {
    return this.informer.store.all;
  }

  /** Reads the node afresh, and says whether it exists. */
  async refresh(name: string): Promise<boolean> {
    const node = await this.#context.api.get(NODES, { name });
    if (node) this.informer.remember(node);
    return node !== undefined;
  }

  /** Patches the metadata at this resourceVersion. False if the node has changed or gone, or may not be edited. */
  async mark({ metadata: { name, resourceVersion } }: Node, changes: object): Promise<boolean> {
    const patch = { metadata: { resourceVersion, ...changes } };
    try {
      this.informer.remember(await this.#context.api.patch(NODES, { name }, patch, { type: 'merge' }));
    } catch (error) {
      if (hasCode(error, 404, 409)) return false;
      // Some managed clusters let nobody edit a node. Asking again would not help, and pods are protected without.
      if (!hasCode(error, 400, 403)) throw error;
      const message = messageOf(error);
      this.#context.log[this.#isNew('refusal') ? 'warn' : 'debug'](
        { node: name, error: message },
        'may not mark a node',
      );
      return false;
    }
    return true;
  }

  evidenceOf(name: string): Pick<PodEvidence, 'node' | 'nodeGone' | 'nodeOutages'> {
    const node = this.all.get(name);
    const gone = node ? undefined : this.#gone.get(name);
    return {
      node: node ?? gone?.node,
      nodeGone: node ? undefined : { at: gone?.at },
      nodeOutages: this.#outages.get(name),
    };
  }

  #note(change: Change<Node>): void {
    const { name } = change.object.metadata;
    const now = this.#context.clock.now();
    if (change.type === 'deleted') this.#gone.set(name, { node: change.object, at: now });
    const before = change.type === 'updated' ? stateOf(change.previous) : undefined;
    if (before && 'since' in before && stateOf(change.object).state === 'Ready') {
      this.#outages.set(name, [
        ...(this.#outages.get(name) ?? []).slice(-3),
        { from: before.since, until: recoveredAt(change.object, before.since, now) },
      ]);
    }
    this.changes.tell(change);
  }
}
