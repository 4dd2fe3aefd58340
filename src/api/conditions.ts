/** Setting a condition in the status of any kind of object. */
import { trueCondition } from './kubernetes.ts';

type Condition = { type: string; status: string };

/** Puts `next` in the place of the condition of its type, or else at the end. */
export function putCondition<C extends Condition>(conditions: C[], next: C): C[] {
  const at = conditions.findIndex(({ type }) => type === next.type);
  return at < 0 ? [...conditions, next] : conditions.with(at, next);
}

/** As Jobs and JobSets do it: a condition appears when it first holds, and then changes only when it flips. */
export function flipCondition<C extends Condition>(conditions: C[], next: C): C[] {
  const held = trueCondition({ conditions }, next.type) !== undefined;
  return held === (next.status === 'True') ? conditions : putCondition(conditions, next);
}
