/** When the cluster cannot give a raised size, pods get the most that it can. */
import type { Node, Taint } from '../../api/kubernetes.ts';
import { parseQuantity } from '../../api/quantity.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { truncate } from '../../util/text.ts';
import { withHealing } from './healing.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { describeContainer, givenTo, maxMemoryOf, memoryFor, mostFor, raisesOf } from './memory-sizes.ts';
import { mayFit } from './node-fit.ts';
import {
  formatMemory,
  MEBIBYTE,
  type Memory,
  type PodMemory,
  requestsOf,
  sizeOf,
  WHOLE_POD,
  withMemory,
} from './pod-memory.ts';
import { scopeOf } from './scopes/index.ts';
import { givesUpWaitingAt, stopUnplaced, unplaced } from './unplaced.ts';
import type { Count, Member, World } from './world.ts';

/** DaemonSets take some of every node. */
const USABLE_SHARE = 0.9;
const MAX_REASON = 120;
const LIMIT_RANGE =
  /maximum memory usage per (Container|Pod) is (\S+), but (limit|request) is (\d[\w.]*\w|\d)/;
const QUOTA = /exceeded quota: (\S+), requested: (\S+), used: \S+, limited: (\S+)/;

/** By how much a pod is too large. */
interface Excess {
  of: keyof Memory;
  asked: number;
  allowed: number;
  /** It is about one container, and not their sum. */
  single?: boolean;
  reason: string;
}

/** Nothing for a quota that is only in use, since that passes. */
function excessIn(refusal: string): Excess | undefined {
  const [, scope, most = '', of, asked = ''] = LIMIT_RANGE.exec(refusal) ?? [];
  if (scope) {
    const reason = `a LimitRange allows ${most} for a ${scope.toLowerCase()}`;
    const amounts = { asked: parseQuantity(asked), allowed: parseQuantity(most) };
    return { of: of as keyof Memory, ...amounts, single: scope === 'Container', reason };
  }
  const [, quota, requested = '', limited = ''] = QUOTA.exec(refusal) ?? [];
  const amountIn = (list: string, key: string): number =>
    parseQuantity(
      list
        .split(',')
        .find((one) => one.startsWith(`${key}=`))
        ?.split('=')[1] ?? NaN,
    );
  return ['limits.memory', 'requests.memory', 'memory']
    .map((key): Excess => {
      const allowed = amountIn(limited, key);
      const reason = `the quota ${quota} allows ${formatMemory(allowed)} of ${key} in all`;
      return {
        of: key === 'limits.memory' ? 'limit' : 'request',
        asked: amountIn(requested, key),
        allowed,
        reason,
      };
    })
    .find((excess) => excess.asked > excess.allowed);
}

/** Kubernetes' own taints come and go with a node's health. */
const lastingTaints = ({ spec }: Node): Taint[] =>
  spec?.taints?.filter(({ key }) => !key.startsWith('node.')) ?? [];

function excessOverNodes({ role }: Member, memory: PodMemory, world: World): Excess | undefined {
  const spec = withMemory(role.template.spec, memory);
  let largest = 0;
  for (const node of world.nodes.values()) {
    const bytes = parseQuantity((node.status?.allocatable ?? node.status?.capacity)?.['memory'] ?? 0);
    if (bytes > largest && mayFit(spec, node, lastingTaints(node))) largest = bytes;
  }
  const [asked, allowed] = [(requestsOf(spec).get('memory') ?? 0) / 1000, largest * USABLE_SHARE];
  const reason = `the largest node that it may use has ${formatMemory(Math.floor(largest / MEBIBYTE) * MEBIBYTE)}`;
  return largest > 0 && asked > allowed ? { of: 'request', asked, allowed, reason } : undefined;
}

/** Changes `ledger`: its ceilings, and the stops of waiting pods that are above them. */
export function fitMemory(spec: RunSpec, ledger: Ledger, count: Count, world: World): Count {
  if (!ledger.memory) return count;
  let { tally, wakeAt } = count;
  const max = maxMemoryOf(spec);
  const lower = (role: string, memory: PodMemory, excess: Excess | undefined): void => {
    const [name, given] = (excess && culpritIn(memory, excess)) ?? [];
    const raise = raisesOf(ledger, role).find(({ container }) => container === name);
    if (!excess || !given || !raise) return;
    const share = 1 - (excess.asked - excess.allowed) / (given[excess.of] ?? sizeOf(given));
    const fitting = Math.floor(Math.round(sizeOf(given) * share) / MEBIBYTE) * MEBIBYTE;
    const size = Math.max(sizeOf(raise.from), fitting);
    if (size >= mostFor(raise, max)) return;
    raise.ceiling = { size, max, reason: truncate(excess.reason, MAX_REASON) };
    const message = `Pods of ${role} cannot have ${formatMemory(sizeOf(given))} for ${describeContainer(raise.container)}: ${excess.reason}. They get at most ${formatMemory(size)}.`;
    tally = withHealing(tally, 'MemoryCapped', message, world.now);
  };

  for (const { start, message } of world.refusals ?? [])
    if (start?.memory) lower(start.role.name, start.memory, excessIn(message));
  for (const member of unplaced(count.live).filter(({ pod }) => givenTo(pod).size > 0)) {
    const memoryNow = (): PodMemory => memoryFor(spec, ledger, member.role.name, member.index) ?? {};
    const isTooLarge = (): boolean =>
      [...givenTo(member.pod)].some(([name, size]) => size > sizeOf(memoryNow()[name] ?? {}));
    // An autoscaler may yet bring a larger node.
    const dueAt = givesUpWaitingAt(spec, member);
    if (world.now < dueAt) wakeAt = Math.min(wakeAt, dueAt);
    else if (!isTooLarge()) lower(member.role.name, memoryNow(), excessOverNodes(member, memoryNow(), world));
    if (isTooLarge()) stopUnplaced(ledger, member);
  }
  forgetClosed(ledger);
  return { ...count, tally, wakeAt };
}

function culpritIn(memory: PodMemory, { of, asked, single }: Excess): [string, Memory] | undefined {
  const largestFirst = Object.entries(memory).sort(([, a], [, b]) => sizeOf(b) - sizeOf(a));
  if (single)
    return largestFirst.find(([name, given]) => name !== WHOLE_POD && (given[of] ?? given.limit) === asked);
  return largestFirst.find(([name]) => name === WHOLE_POD) ?? largestFirst[0];
}

function forgetClosed(ledger: Ledger): void {
  if (scopeOf(ledger).isGroup) return;
  for (const raise of ledger.memory ?? []) {
    const { succeeded, failed, retried } = roleLedger(ledger, raise.role);
    // Under ByRule a failed index keeps its history, since a restart may reopen it.
    const isOpen = (index: number): boolean =>
      retried.has(index) || !(succeeded.has(index) || failed.has(index));
    raise.indexes = Object.fromEntries(
      Object.entries(raise.indexes).filter(([index]) => isOpen(Number(index))),
    );
  }
}
