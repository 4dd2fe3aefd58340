/** Gathers evidence from any source and in any order: files, a cluster, stored verdicts. */
import type { Node, Pod, StoredMetadata } from '../api/kubernetes.ts';
import { parseTime } from '../util/time.ts';
import { type Verdict, verdictSchema } from '../api/verdict.ts';
import { type Clue, clueFromEvent } from './clues.ts';
import type { ApiRequest, WatchHistory, Workload } from './evidence.ts';
import { type DisruptionBudget, type ReadObject, readObject } from './read/objects.ts';
import { formOf } from './read/partial.ts';
import { readyCondition } from './rules/node-state.ts';
import { updateWatchHistory } from './watch-history.ts';
import type { Target } from './target.ts';
import { isSuspended, trueConditions } from './workloads.ts';
import { valueAt } from '../util/json.ts';

/** How a copy of an object arrived, when it came from a watch. */
export interface Arrival {
  at?: number;
  deleted?: boolean;
}

interface History<T> {
  /** The newest copy. */
  object: T;
  gone?: { at?: number };
}

export interface PodHistory extends History<Pod> {
  watchHistory?: WatchHistory;
}

export interface NodeHistory extends History<Node> {
  /** Whether it became Ready or stopped being so, by the time of the change. */
  readiness?: Map<number, boolean>;
}

export interface WorkloadHistory extends History<Workload & { kind: string }> {
  suspendedAt?: number[];
  /** The highest `status.succeeded` seen, and the lowest seen after it. */
  succeeded?: { peak: number; fellTo?: number };
}

/** To bound memory, only this many records of each resource are kept, apart from those that name the target. */
export const MAX_UNRELATED = 50_000;

function isNewer(copy: StoredMetadata, known: StoredMetadata): boolean {
  return !(Number(copy.resourceVersion) < Number(known.resourceVersion));
}

function remember<T extends { metadata: StoredMetadata; kind?: string }, H extends History<T>>(
  histories: Map<string, H | History<T>>,
  object: T,
  { at, deleted }: Arrival,
): H {
  const { uid, namespace, name } = object.metadata;
  // A row of a table must not replace a fuller copy merely by coming later.
  const key = uid || `${object.kind}/${namespace}/${name}/${formOf(object)}`;
  const history = histories.get(key) ?? { object };
  if (isNewer(object.metadata, history.object.metadata)) history.object = object;
  if (deleted) history.gone = { at };
  histories.set(key, history);
  return history as H;
}

export class Collector {
  readonly target: Target | undefined;
  readonly pods = new Map<string, PodHistory>();
  readonly nodes = new Map<string, NodeHistory>();
  readonly workloads = new Map<string, WorkloadHistory>();
  readonly budgets = new Map<string, DisruptionBudget>();
  readonly clues: Clue[] = [];
  readonly requests: ApiRequest[] = [];
  readonly storedVerdicts: Verdict[] = [];
  /** Nodes that were looked for and not found. */
  readonly missingNodes = new Set<string>();
  /** Where pods ran, by `namespace/name`. */
  readonly placements = new Map<string, string>();
  /** Records left out to bound memory. */
  dropped = 0;
  readonly #unrelated = new Map<string, number>();

  constructor(target?: Target) {
    this.target = target;
  }

  /** A pod, node, Event, job, PodDisruptionBudget or Incident. Returns false if the value is no valid object. */
  addObject(value: unknown, arrival: Arrival = {}): boolean {
    if (valueAt(value, 'kind') === 'Incident') return this.#addIncident(value);
    const read = this.read(value);
    if (read?.kind === 'Pod') {
      const history: PodHistory = remember(this.pods, read.object, arrival);
      history.watchHistory = updateWatchHistory(history.watchHistory, read.object);
    } else if (read?.kind === 'Node') {
      this.#addNode(read.object, arrival);
    } else if (read?.kind === 'Workload') {
      this.#addWorkload(read.object, arrival);
    } else if (read?.kind === 'Budget') {
      this.budgets.set(`${read.object.metadata.namespace}/${read.object.metadata.name}`, read.object);
    } else if (read?.kind === 'Event') {
      const clue = clueFromEvent(read.object);
      if (clue) this.addClue(clue);
    }
    return read !== undefined;
  }

  addRequest(request: ApiRequest): void {
    if (this.#hasRoom(`${request.action} ${request.resource}`, request.name ?? request.namespace))
      this.requests.push(request);
  }

  addClue(clue: Clue): void {
    // Cloned, since a substring would keep the whole of the text that it came from in memory.
    if (this.#hasRoom(clue.about.kind, clue.about.name)) this.clues.push(structuredClone(clue));
  }

  addPlacement({ name, namespace }: { name: string; namespace?: string }, node: string): void {
    const key = `${namespace}/${name}`;
    const isWanted =
      this.placements.size < 2 * MAX_UNRELATED || this.#isRelated(name) || this.#isRelated(node);
    if (isWanted) this.placements.set(key, node);
  }

  /** A verdict made earlier, such as an Incident's. It stands unless the other evidence gives a better one. */
  addVerdict(verdict: Verdict): void {
    this.storedVerdicts.push(verdict);
  }

  addMissingNode(name: string): void {
    this.missingNodes.add(name);
  }

  protected read(value: unknown): ReadObject | undefined {
    return readObject(value);
  }

  #addIncident(incident: unknown): boolean {
    const { data } = verdictSchema.safeParse(valueAt(incident, 'spec'));
    if (data) this.addVerdict(data);
    return data !== undefined;
  }

  /** Pods are named after their jobs, so either name starts with the other. */
  #isRelated(name: string | undefined): boolean {
    const { target } = this;
    if (!target || !name) return false;
    return name.startsWith(target.name) || target.name.startsWith(name) || name === target.namespace;
  }

  #hasRoom(resource: string, name: string | undefined): boolean {
    if (this.#isRelated(name)) return true;
    const count = this.#unrelated.get(resource) ?? 0;
    if (count < MAX_UNRELATED) this.#unrelated.set(resource, count + 1);
    else this.dropped++;
    return count < MAX_UNRELATED;
  }

  #addNode(node: Node, arrival: Arrival): void {
    const history: NodeHistory = remember(this.nodes, node, arrival);
    const ready = readyCondition(node);
    const changedAt = parseTime(ready?.lastTransitionTime);
    if (changedAt !== undefined) (history.readiness ??= new Map()).set(changedAt, ready?.status === 'True');
  }

  #addWorkload(workload: WorkloadHistory['object'], arrival: Arrival): void {
    const history: WorkloadHistory = remember(this.workloads, workload, arrival);
    const suspendedAt = trueConditions(workload).find(({ type }) => type === 'Suspended')?.at ?? arrival.at;
    if (isSuspended(workload) && suspendedAt !== undefined) (history.suspendedAt ??= []).push(suspendedAt);
    if (history.object !== workload || !workload.status) return;
    const count = Number(valueAt(workload.status, 'succeeded') ?? 0);
    const { peak = 0, fellTo } = history.succeeded ?? {};
    if (count < peak) history.succeeded = { peak, fellTo: Math.min(count, fellTo ?? count) };
    else if (fellTo === undefined) history.succeeded = { peak: count };
  }
}
