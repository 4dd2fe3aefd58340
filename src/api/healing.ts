/** What Holdfast decided in order to heal a Run, as the Run's status records it. */
import * as z from 'zod';
import { time } from './field-schemas.ts';

/** Each kind of decision, with the type of its Event. The kind is also the Event's reason and the metric's label. */
export const HEALING_KINDS = {
  SettingIgnored: 'Warning',
  Stalled: 'Warning',
  Silent: 'Warning',
  Straggling: 'Warning',
  ProgressUnknown: 'Warning',
  MemoryRaised: 'Normal',
  MemoryRaisedForAll: 'Normal',
  MemoryCapped: 'Warning',
  MemoryNotRaised: 'Warning',
  LeftSpot: 'Normal',
  BackToSpot: 'Warning',
  SpotNotLeft: 'Warning',
  NodeExcluded: 'Warning',
  NodeReadmitted: 'Normal',
  PodsMoved: 'Warning',
} as const;

export type HealingKind = keyof typeof HEALING_KINDS;

export const healingSchema = z.object({
  kind: z.string().describe('What was decided, as one word. Later releases may add kinds.'),
  message: z.string().describe('What was decided and why, in a sentence.'),
  member: z.string().optional().describe('The one index that it concerns, if that is known, as role/index.'),
  time: time.describe('When it was decided.'),
});

export type Healing = z.output<typeof healingSchema>;

interface HealingRecord {
  healingByKind?: Record<string, number>;
  recentHealing?: Healing[];
}

/** The decisions between two copies of a status. `listed` lacks those that later ones have already pushed out. */
export function healingSince(
  before: HealingRecord | undefined,
  after: HealingRecord | undefined,
): { kind: string; count: number; listed: Healing[] }[] {
  return Object.entries(after?.healingByKind ?? {}).flatMap(([kind, total]) => {
    const count = total - (before?.healingByKind?.[kind] ?? 0);
    const listed = after?.recentHealing?.filter((one) => one.kind === kind).slice(-count) ?? [];
    return count > 0 ? { kind, count, listed } : [];
  });
}

/** For a status from a dump, which may hold anything. */
export function healingIn(status: { recentHealing?: unknown } | undefined): Healing[] {
  return z.array(healingSchema).safeParse(status?.recentHealing).data ?? [];
}
