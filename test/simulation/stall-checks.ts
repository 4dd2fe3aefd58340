/** No healthy pod is stopped as stalled, and a stall is never charged as anything else. */
import { demandsOn, hasEnded, type Report, slotOf, slots } from './reading.ts';
import type { World } from './world.ts';

export function checkStalls(world: World, before, { metadata, spec, status }, report: Report): void {
  if (!spec.progress || !status || hasEnded(before?.status)) return;
  const demand = demandsOn(metadata.name, report);
  const lives = world.lives
    .filter(({ runUid }) => runUid === metadata.uid)
    .toSorted((a, b) => a.attempt - b.attempt);
  const earlier = slots(before?.status, 'stalled');
  // When a packed pod ends, its mark passes to the index that it had reached, and a final status may keep that.
  const marked = slots(status, 'stalled')
    .filter((slot) => !earlier.includes(slot) && !hasEnded(status))
    .map((slot) => lives.findLast((life) => slotOf(life) === slot));
  const areTogether =
    spec.restartScope !== 'Pod' || spec.gang || spec.roles.some(({ purpose }) => purpose !== 'Work');
  for (const life of marked) {
    // A program that has just ended, before its kubelet has said so, is no healthy work either.
    const isJust = (areTogether ? marked : [life]).some(({ isHung, isRunning }) => isHung || !isRunning);
    demand(8, isJust, `${life.name} was healthy, and was stopped as stalled`);
    world.note(marked.length > 1 && areTogether ? 'group stalled' : 'pod stalled', life.name);
    life.wasStalled = true;
    life.ownFailures++;
  }

  const charged = (of): number => (of ? of.failures + of.disruptions : 0);
  const count = charged(status) - charged(before?.status);
  for (const { pod, cause } of count > 0 ? status.recentEndings.slice(-count) : []) {
    const namesakes = lives.filter(({ name }) => name === pod);
    const isPlain = namesakes.every(
      ({ wasStalled, restarts, stripped, left }) => wasStalled && !restarts && !stripped && !left,
    );
    demand(
      3,
      cause !== 'Stalled' || namesakes.some(({ wasStalled }) => wasStalled),
      `${pod} had not stalled`,
    );
    demand(3, cause === 'Stalled' || !isPlain, `${pod} had stalled, and was charged as ${cause}`);
  }
}
