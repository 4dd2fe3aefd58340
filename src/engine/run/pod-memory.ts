/** The memory in a pod's spec, in bytes. */
import { containerNamed } from '../../api/container-restart.ts';
import type { Container, PodSpec } from '../../api/kubernetes.ts';
import { parseQuantity } from '../../api/quantity.ts';
import { isList } from './template-lists.ts';

/** Stands for the pod-level resources where a container's name is expected. */
export const WHOLE_POD = '(pod)';
export const MEBIBYTE = 2 ** 20;

export interface Memory {
  request?: number;
  limit?: number;
}

/** By container. */
export type PodMemory = Record<string, Memory>;

type Resources = Container['resources'];

export const sizeOf = ({ request = 0, limit = 0 }: Memory): number => Math.max(request, limit);

export function memoryOf(spec: PodSpec, name: string): Memory {
  const { requests, limits } = (name === WHOLE_POD ? spec : containerNamed(spec, name))?.resources ?? {};
  const bytes = (quantity?: string | number): number | undefined =>
    Math.ceil(parseQuantity(quantity ?? 0)) || undefined;
  return { request: bytes(requests?.['memory']), limit: bytes(limits?.['memory']) };
}

/** The request and the limit keep their ratio, and so the pod its quality of service. */
export function resized(memory: Memory, size: number): Memory {
  const scale = (bytes?: number): number | undefined =>
    bytes && Math.min(size, Math.ceil((bytes / sizeOf(memory)) * (size / MEBIBYTE)) * MEBIBYTE);
  return { request: scale(memory.request), limit: scale(memory.limit) };
}

const UNITS = { Gi: 2 ** 30, G: 1e9, Mi: MEBIBYTE, M: 1e6, Ki: 1024 };

export function formatMemory(bytes: number): string {
  const [unit = '', amount = 1] = Object.entries(UNITS).find(([, each]) => bytes % each === 0) ?? [];
  return `${bytes / amount}${unit}`;
}

/** It never lowers what the spec has, since a template may have been edited meanwhile. */
export function withMemory(spec: PodSpec, memory: PodMemory | undefined): PodSpec {
  if (!memory) return spec;
  const raise = <T extends { resources?: Resources }>(owner: T, name: string): T => {
    const own = memoryOf(spec, name);
    const { request, limit } = (Object.hasOwn(memory, name) && memory[name]) || {};
    if (sizeOf({ request, limit }) <= sizeOf(own)) return owner;
    const { requests, limits } = owner.resources ?? {};
    const resources = {
      ...owner.resources,
      ...(request && { requests: { ...requests, memory: formatMemory(request) } }),
      ...((limit ?? own.limit) && {
        limits: { ...limits, memory: formatMemory(sizeOf({ request, limit })) },
      }),
    };
    return { ...owner, resources };
  };
  const raiseAll = (containers: Container[]): Container[] => containers.map((one) => raise(one, one.name));
  return {
    ...raise(spec, WHOLE_POD),
    containers: raiseAll(spec.containers),
    ...(spec.initContainers &&
      isList(spec.initContainers) && { initContainers: raiseAll(spec.initContainers) }),
  };
}

/** What the scheduler must find room for, in thousandths. A limit with no request is a request. */
export function requestsOf(spec: PodSpec): Map<string, number> {
  const amounts = (resources: Resources): [string, number][] =>
    Object.entries({ ...resources?.limits, ...resources?.requests })
      .map(([resource, quantity]): [string, number] => [resource, Math.ceil(parseQuantity(quantity) * 1000)])
      .filter(([, amount]) => amount > 0);
  const inits = isList(spec.initContainers) ? (spec.initContainers ?? []) : [];
  const [running, peak] = [new Map<string, number>(), new Map<string, number>()];
  for (const container of [...inits, ...spec.containers]) {
    const stays = !inits.includes(container) || container.restartPolicy === 'Always';
    for (const [resource, amount] of amounts(container.resources)) {
      const total = (running.get(resource) ?? 0) + amount;
      if (stays) running.set(resource, total);
      peak.set(resource, Math.max(total, peak.get(resource) ?? 0));
    }
  }
  // A pod-level limit stands for the request only where no container has one.
  for (const [resource, amount] of amounts(spec.resources))
    if (spec.resources?.requests?.[resource] !== undefined || !peak.has(resource)) peak.set(resource, amount);
  return peak;
}
