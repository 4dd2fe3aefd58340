/** What a rule does beyond its own index: restart other pods, or stop the Run, now or after a wait. */
import type { RetryRule } from '../../api/run-retries.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { type Ledger, type Reaction, roleLedger } from './ledger.ts';
import type { GiveUp } from './world.ts';

/** The earliest are kept. A later one would repeat what they do. */
const MAX_DEFERRED = 100;

export function reactionOf(
  rule: RetryRule | undefined,
  subject: Pick<Reaction, 'role' | 'index' | 'message'>,
  now: number,
): Reaction | undefined {
  if (!rule) return undefined;
  const { action, restart, afterSeconds = 0 } = rule;
  const effect = action === 'FailRun' || action === 'Suspend' ? action : restart;
  return effect && { ...subject, effect, at: Math.ceil(now) + afterSeconds * 1000 };
}

/** Applies a reaction to the ledger, or defers it. Returns the reason if it fails the Run. */
export function react(spec: RunSpec, ledger: Ledger, reaction: Reaction, now: number): GiveUp[] {
  const { effect, role, message, at } = reaction;
  if (at > Math.ceil(now)) {
    ledger.deferred = [...(ledger.deferred ?? []), reaction]
      .sort((a, b) => a.at - b.at)
      .slice(0, MAX_DEFERRED);
  } else if (effect === 'FailRun') {
    return [{ scope: 'Run', reason: 'RuleMatched', message }];
  } else if (effect === 'Suspend') {
    ledger.halted = message;
  } else {
    for (const { name } of spec.roles)
      if (effect === 'Run' || name === role) roleLedger(ledger, name).restarting = true;
  }
  return [];
}
