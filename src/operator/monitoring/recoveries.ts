/** Times each disruption of a Run's pod, from its first sign until a replacement runs. */
import type { Histogram } from 'prom-client';
import { budgetOf, CAUSES } from '../../api/causes.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { runOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { parseTime } from '../../util/time.ts';
import { podInfoOf, type Identity } from '../../engine/run/pod-info.ts';
import type { Decision } from '../../engine/run/world.ts';
import { unpacked } from '../../verdict/packed-pod.ts';
import type { Context } from '../context.ts';
import { histogram } from './instruments.ts';

const DISRUPTIONS = CAUSES.filter((cause) => budgetOf(cause) === 'disruptions');

interface Outage {
  cause: string;
  since: number;
  attempt: number;
}

const memberKey = ({ role, index }: Identity): string => `${role}/${index}`;

export class Recoveries {
  readonly #context: Context;
  readonly #seconds: Histogram;
  /** By the Run's UID, then by member. */
  readonly #outages = new Map<string, Map<string, Outage>>();

  constructor(context: Context) {
    this.#context = context;
    this.#seconds = histogram(
      context,
      {
        name: 'holdfast_recovery_seconds',
        help: "From the start of a disruption of a Run's pod until its replacement runs.",
        buckets: [1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 3600],
      },
      DISRUPTIONS.map((cause) => ({ cause })),
    );
  }

  saved({ metadata: { uid } }: Run, { status, endings }: Decision): void {
    // Time spent suspended is not time to recover.
    if (status?.phase === 'Suspended') return this.forget(uid);
    for (const { evidence, ending } of endings) {
      const member = DISRUPTIONS.includes(ending.cause) ? podInfoOf(unpacked(evidence.pod)) : undefined;
      if (!member) continue;
      const outages = this.#outages.get(uid) ?? new Map<string, Outage>();
      // A replacement that is lost before it runs only makes the same outage longer.
      const first = outages.get(memberKey(member)) ?? {
        cause: ending.cause,
        since: ending.beganAt ?? this.#context.clock.now(),
      };
      this.#outages.set(uid, outages.set(memberKey(member), { ...first, attempt: member.attempt }));
    }
  }

  seen(pod: Pod): void {
    const outages = this.#outages.get(runOf(pod)?.uid ?? '');
    const member = outages && podInfoOf(pod);
    const outage = member && outages.get(memberKey(member));
    if (!outage || member.attempt <= outage.attempt || !hasRun(pod)) return;
    outages.delete(memberKey(member));
    this.#seconds.observe(
      { cause: outage.cause },
      Math.max(0, this.#context.clock.now() - outage.since) / 1000,
    );
  }

  forget(runUid: string): void {
    this.#outages.delete(runUid);
  }
}

/** A brief pod may never be seen running, and one that its kubelet rejected is Failed without having run. */
function hasRun({ status }: Pod): boolean {
  return (
    status?.containerStatuses?.some(
      ({ state }) => state?.running ?? parseTime(state?.terminated?.startedAt),
    ) ?? false
  );
}
