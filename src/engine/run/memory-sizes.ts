/** How much memory each new pod gets, going by the raises in the ledger. */
import type { Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { parseQuantity } from '../../api/quantity.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import type { RunStatus } from '../../api/run-status.ts';
import type { Ledger, Raise } from './ledger.ts';
import { formatMemory, type PodMemory, resized, sizeOf, WHOLE_POD, withMemory } from './pod-memory.ts';
import type { GangNeed } from './world.ts';

export const maxMemoryOf = ({ retries }: RunSpec): number => parseQuantity(retries.memory?.max ?? 0);

/** A ceiling that the cluster has shown holds until the user changes the maximum. */
export function ceilingOf({ ceiling }: Raise, max: number): Raise['ceiling'] {
  return ceiling?.max === max ? ceiling : undefined;
}

export const mostFor = (raise: Raise, max: number): number => ceilingOf(raise, max)?.size ?? max;

export const raisesOf = (ledger: Ledger, role: string): Raise[] =>
  ledger.memory?.filter((raise) => raise.role === role) ?? [];

export const describeContainer = (name: string): string =>
  name === WHOLE_POD ? 'the whole pod' : `container ${name}`;

function withinLimits(raises: Raise[], max: number, wanted: (raise: Raise) => number): PodMemory | undefined {
  // Containers must stay within the pod-level resources, so those are all cut by the same share.
  const pod = raises.find(({ container }) => container === WHOLE_POD);
  const share = pod ? Math.min(1, mostFor(pod, max) / wanted(pod)) : 1;
  const sizes = raises.flatMap((raise) => {
    const size = Math.min(mostFor(raise, max), Math.round(wanted(raise) * share));
    return size > sizeOf(raise.from) ? [[raise.container, resized(raise.from, size)] as const] : [];
  });
  return sizes.length > 0 ? Object.fromEntries(sizes) : undefined;
}

/** Without an index, for one that has needed no more than the others. Undefined if the template will do. */
export function memoryFor(spec: RunSpec, ledger: Ledger, role: string, index = -1): PodMemory | undefined {
  if (!ledger.memory) return undefined;
  const wanted = ({ start, indexes }: Raise): number => Math.max(start, indexes[index] ?? 0);
  return withinLimits(raisesOf(ledger, role), maxMemoryOf(spec), wanted);
}

/** The most that any open index of the role gets. */
export function largestMemoryFor(spec: RunSpec, ledger: Ledger, role: string): PodMemory | undefined {
  const wanted = ({ start, indexes }: Raise): number => Math.max(start, ...Object.values(indexes));
  return withinLimits(raisesOf(ledger, role), maxMemoryOf(spec), wanted);
}

/** A pod records what it was given, since admission may change its resources and the ledger may move on. */
export function givenAnnotation(memory: PodMemory): string {
  return Object.entries(memory)
    .map(([name, given]) => `${name}=${formatMemory(sizeOf(given))}`)
    .join(',');
}

export function givenTo({ metadata }: Pod): Map<string, number> {
  const entries = metadata.annotations?.[ANNOTATIONS.raisedMemory]?.split(',') ?? [];
  return new Map(
    entries.map((one) => one.split('=')).map(([name = '', size = 0]) => [name, parseQuantity(size) || 0]),
  );
}

/** The gang with the specs that its pods will really have. */
export function withRaisedPods(spec: RunSpec, ledger: Ledger, need: GangNeed): GangNeed {
  if (!ledger.memory) return need;
  const roles = need.roles.map((share) => {
    const { name, template } = share.role;
    const indexes = new Set(raisesOf(ledger, name).flatMap((raise) => Object.keys(raise.indexes)));
    const specOf = (index?: number): typeof template.spec =>
      withMemory(template.spec, memoryFor(spec, ledger, name, index));
    return { ...share, usual: specOf(), larger: [...indexes].map((index) => specOf(Number(index))) };
  });
  return { ...need, roles };
}

export function raisedMemoryOf(spec: RunSpec, ledger: Ledger): RunStatus['raisedMemory'] {
  if (!ledger.memory) return undefined;
  const text = (bytes?: number): string | undefined => (bytes ? formatMemory(bytes) : undefined);
  const raised = spec.roles.flatMap(({ name: role }) => {
    const raises = raisesOf(ledger, role);
    const largest = withinLimits(raises, maxMemoryOf(spec), ({ peak }) => peak) ?? {};
    return Object.entries(largest).map(([name, { request, limit }]) => ({
      role,
      container: name === WHOLE_POD ? undefined : name,
      request: text(request),
      limit: text(limit),
      tooLittle:
        raises.some((one) => one.container === name && one.killedAt >= sizeOf({ request, limit })) ||
        undefined,
    }));
  });
  return raised.length > 0 ? raised : undefined;
}
