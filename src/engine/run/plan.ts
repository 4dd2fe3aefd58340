/** The actions that follow from a ledger. They depend only on what is saved, so a crash loses none. */
import { budgetOf } from '../../api/causes.ts';
import { healingSettingsIn } from '../../api/healing-settings.ts';
import { isFinished, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { indexesOf } from '../../api/run.ts';
import { LIMITS } from '../../api/limits.ts';
import type { Role, RunSpec } from '../../api/run-spec.ts';
import { IndexSet } from '../../util/index-set.ts';
import { keepOffBadNodes } from './bad-nodes/keep-off.ts';
import { gangNeed } from './gang.ts';
import { type Ledger, roleLedger } from './ledger.ts';
import { type Partition, partitionPods } from './members.ts';
import { memoryFor, withRaisedPods } from './memory-sizes.ts';
import { stateOf } from './nodes.ts';
import { indexesInPack, mostPods, recordsNeeded, usesPacks } from './packs/assign.ts';
import { steeringOf } from './placement.ts';
import { allowanceOf, standingOf } from './quota/standing.ts';
import { keepsOffSpot } from './reclaims.ts';
import { isAdmitted } from './role-order.ts';
import { attemptsOf, isRestarting } from './scopes/index.ts';
import { interruptedWorkers, isDrained } from './work-queue.ts';
import type { Actions, Retirement, Start, World } from './world.ts';

/** Bounds the work of one pass. Each pod that appears brings another pass. */
const MAX_STARTS_PER_ROLE = 500;

export interface Plan {
  actions: Actions;
  /** The indexes that are waiting out a backoff, and when the first of them may start. */
  backingOff: { count: number; until: number };
}

export function plan(spec: RunSpec, ledger: Ledger, world: World): Plan {
  const partition = partitionPods(spec, ledger, world.pods);
  const stops = partition.members
    .filter(({ info, entry, index }) => entry.stopping.has(index) && !info.finished && !info.deleting)
    .map(({ pod, entry, index }): Retirement => ({
      pod,
      detach: false,
      ...(entry.stalled.has(index) && { stalled: true }),
      stop: 'graceful',
      release: false,
    }));
  const gang = spec.suspend || ledger.halted ? undefined : gangNeed(spec, ledger, world.ownerGone);
  const result: Plan = {
    actions: {
      starts: [],
      retirements: [...stops, ...partition.former.map((pod) => retire(pod, world))],
      needsService: spec.service !== 'None',
      gang: gang && withRaisedPods(spec, ledger, gang),
      quota: standingOf(spec, ledger, world),
    },
    backingOff: { count: 0, until: Infinity },
  };
  if (startsNothing(spec, ledger, world)) return result;

  const { autopilot } = world;
  const heldUntil = ledger.backoff?.notBefore ?? 0;
  let open = recordsNeeded(ledger, [...partition.members, ...(world.starting ?? [])]);

  for (const role of spec.roles.filter((candidate) => isAdmitted(ledger, candidate))) {
    const entry = roleLedger(ledger, role.name);
    if (isRestarting(ledger, entry)) continue;
    const { taken, busy } = occupancy(role, partition, world);
    const allowed = allowanceOf(spec, ledger, role, result.actions.quota);
    const idle = (isDrained(spec, ledger) ? interruptedWorkers(role, ledger) : indexesOf(role))
      .minus(entry.succeeded)
      .minus(entry.failed)
      .minus(entry.finished)
      .minus(allowed.held)
      .minus(taken);
    let room = Math.min(MAX_STARTS_PER_ROLE, mostPods(role) - busy, allowed.count - busy);
    const offer = (index: number): void => {
      const attempts = attemptsOf(ledger, entry, index);
      // Its pod would be of a past attempt, if the name were free by the time that the request arrived.
      if (isNameTaken(world, role, index, attempts.attempt)) return;
      const wasDisrupted = attempts.previousCause && budgetOf(attempts.previousCause) === 'disruptions';
      const notBefore = Math.max(attempts.notBefore, wasDisrupted ? 0 : heldUntil);
      if (notBefore > world.now) {
        result.backingOff.count++;
        result.backingOff.until = Math.min(result.backingOff.until, notBefore);
      } else if (room-- > 0) {
        const pack = entry.packs.has(index) ? indexesInPack(entry, idle, index) : undefined;
        result.actions.starts.push({ ...attempts, role, index, pack, autopilot, admission: allowed.patch });
      }
    };
    for (const index of [...entry.retried.keys(), ...entry.packs.keys()]) if (idle.has(index)) offer(index);
    for (const index of usesPacks(role, entry) ? [] : idle) {
      if (room <= 0 || open >= LIMITS.openIndexes) break;
      if (entry.retried.has(index)) continue;
      open++;
      offer(index);
      if (heldUntil > world.now) break;
    }
  }
  heal(result.actions.starts, spec, ledger, world);
  steer(result.actions.starts, world);
  if (result.actions.starts.length > 0) keepOffBadNodes(result.actions.starts, ledger, world);
  return result;
}

function isNameTaken({ takenNames = [] }: World, role: Role, index: number, attempt: number): boolean {
  return takenNames.some(
    (its) => its.role.name === role.name && its.index === index && its.attempt === attempt,
  );
}

function heal(starts: Start[], spec: RunSpec, ledger: Ledger, { admittedByKueue }: World): void {
  const settings = starts.length > 0 ? healingSettingsIn(spec) : [];
  for (const start of settings.length > 0 ? starts : []) {
    start.settings = settings;
    if (admittedByKueue) continue;
    start.memory = memoryFor(spec, ledger, start.role.name, start.index);
    start.offSpot = keepsOffSpot(spec, ledger, start.role.name, start.index);
  }
}

/** Last, since it goes over every node and most passes start nothing. */
function steer(starts: Start[], world: World): void {
  const steering = starts.length > 0 ? steeringOf(world.nodes) : undefined;
  if (steering) for (const start of starts) start.steering = steering;
}

export function startsNothing(spec: RunSpec, ledger: Ledger, { now, ownerGone }: World): boolean {
  const { gang, halted, closing } = ledger;
  const gangWaits = gang && (gang.releasing || gang.notBefore > now);
  return Boolean(spec.suspend || halted || closing || ownerGone || gangWaits);
}

/** A finished pod that is not counted yet still takes its index, but no longer counts against parallelism. */
function occupancy(role: Role, { members }: Partition, world: World): { taken: IndexSet; busy: number } {
  const taken = new IndexSet();
  let busy = 0;
  for (const { role: its, index, info } of members) {
    if (its !== role) continue;
    taken.add(index);
    if (!info.finished) busy++;
  }
  for (const { role: its, index } of world.starting ?? []) {
    if (its.name !== role.name || taken.has(index)) continue;
    taken.add(index);
    busy++;
  }
  return { taken, busy };
}

/** For a pod that no longer counts. A finished one stays, for its logs. */
export function retire(pod: Pod, world: World): Retirement {
  if (isFinished(pod)) return { pod, detach: false, release: true };
  const { nodeName } = pod.spec;
  const node = nodeName ? stateOf(world.nodes.get(nodeName)).state : 'Ready';
  const graceful = pod.metadata.deletionTimestamp ? undefined : 'graceful';
  return {
    pod,
    detach: pod.metadata.labels?.[LABELS.member] !== undefined && pod.status?.podIP !== undefined,
    stop: node === 'Gone' ? 'force' : graceful,
    release: true,
  };
}
