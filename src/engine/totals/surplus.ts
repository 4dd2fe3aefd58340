/**
 * The nodes that an autoscaler could do without. It passes over a protected node in silence, so this repeats Cluster
 * Autoscaler's default test: under half used, with room for its pods on the pool's other nodes.
 */
import { PER_NODE_KINDS } from '../../api/job-kinds.ts';
import { controllerOf, type Node, type Pod } from '../../api/kubernetes.ts';
import { nodePoolOf } from '../../api/node-pool.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { groupBy } from '../../util/grouping.ts';
import { stateOf } from '../run/nodes.ts';

const UNDERUSED = 0.5;
/** The search of a pool ends after so many nodes whose pods fit nowhere. */
const MOST_MISSES = 20;

/** CPUs, bytes of memory and GPUs. */
type Size = number[];

export interface Load {
  size: Size;
  /** False for a pod that comes and goes with its node. */
  moves: boolean;
}

export function sizeOf(quantities: Record<string, string | number> = {}): Size {
  const of = (test: RegExp): number =>
    Object.entries(quantities).reduce(
      (sum, [name, value]) => sum + ((test.test(name) && parseQuantity(value)) || 0),
      0,
    );
  return [of(/^cpu$/), of(/^memory$/), of(/\/gpu$/)];
}

const add = (a: Size, b: Size, times = 1): Size => a.map((value, i) => value + (b[i] ?? 0) * times);
const sum = (sizes: Size[]): Size => sizes.reduce((a, b) => add(a, b), [0, 0, 0]);

export function loadOf(pod: Pod): Load {
  const sizes = pod.spec.containers.map(({ resources }) =>
    sizeOf({ ...resources?.limits, ...resources?.requests }),
  );
  return { size: sum(sizes), moves: !PER_NODE_KINDS.includes(controllerOf(pod)?.kind ?? '') };
}

interface Bin {
  name: string;
  loads: Load[];
  room: Size;
  use: number;
}

function binOf({ metadata: { name }, status }: Node, loads: Load[]): Bin {
  const [all, used] = [sizeOf(status?.allocatable), sum(loads.map(({ size }) => size))];
  const [cpu = 1, memory = 1, gpu = 1] = used.map((value, i) => value / (all[i] || Number.NaN) || 0);
  return { name, loads, room: add(all, used, -1), use: all[2] ? gpu : all[0] ? Math.max(cpu, memory) : 1 };
}

/** The room that the other nodes would have left. Undefined if a pod fits on none. */
function moved({ loads }: Bin, others: Bin[]): Map<Bin, Size> | undefined {
  const rooms = new Map<Bin, Size>();
  for (const { size } of loads.filter(({ moves }) => moves)) {
    const roomOf = (bin: Bin): Size => rooms.get(bin) ?? bin.room;
    const target = others.findLast((bin) => roomOf(bin).every((room, i) => room >= (size[i] ?? 0)));
    if (!target) return undefined;
    rooms.set(target, add(roomOf(target), size, -1));
  }
  return rooms;
}

export function surplusNodes(nodes: Iterable<Node>, loadsOn: (node: string) => Load[]): Set<string> {
  const open = [...nodes].filter(
    (node) => nodePoolOf(node) && stateOf(node).state === 'Ready' && !node.spec?.unschedulable,
  );
  const surplus = new Set<string>();
  for (const pool of groupBy(open, (node) => nodePoolOf(node) ?? '').values()) {
    let staying = pool.map((node) => binOf(node, loadsOn(node.metadata.name))).sort((a, b) => a.use - b.use);
    const targets = new Set<Bin>();
    let misses = 0;
    for (const bin of staying.filter(({ use }) => use < UNDERUSED)) {
      if (targets.has(bin)) continue;
      const others = staying.filter((other) => other !== bin);
      const rooms = moved(bin, others);
      if (!rooms && ++misses >= MOST_MISSES) break;
      if (!rooms) continue;
      for (const [target, room] of rooms) targets.add(Object.assign(target, { room }));
      surplus.add(bin.name);
      staying = others;
    }
  }
  return surplus;
}
