/** Notes when each batch pod ran, until that is in the daily totals. */
import { isFinished, type Pod } from '../../api/kubernetes.ts';
import { nodePoolOf } from '../../api/node-pool.ts';
import type { Verdict } from '../../api/verdict.ts';
import { isRunPod } from '../../engine/protection/desired.ts';
import { placeOf, ranAt } from '../../engine/totals/incident-losses.ts';
import type { Span } from '../../engine/totals/next-day.ts';
import type { Change } from '../../kube/store.ts';
import type { Clock } from '../../util/clock.ts';
import { Recent } from '../../util/recent.ts';
import { parseTime } from '../../util/time.ts';
import { amountOf } from '../../verdict/account/amounts.ts';
import { exitTime, hasStopped, isExact, podTime, workingSince } from '../../verdict/account/pod-time.ts';
import { classify } from '../../verdict/classify.ts';
import type { PodEvidence, RunContext } from '../../verdict/evidence.ts';
import { heldResources } from '../../verdict/report/resources.ts';
import { SECOND } from '../../verdict/timing.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { Filer } from '../incidents/filing.ts';

/** If the totals cannot be saved for long, the oldest ended spans are given up. */
const MAX_ENDED = 200_000;
const RESTARTED: RunContext = { mainContainers: [], acceptExitZeroOnStop: false, givenUp: 'Restarted' };

/** A span gets its heading when it is first saved, since its job's watch may be behind its pod's. */
interface Noted {
  span: Omit<Span, 'heading'> & Partial<Span>;
  pod?: Pod;
  /** Of the work before a restart in place. */
  loss?: Pick<Span['heading'], 'kind' | 'cause'>;
}

export class PodMeter {
  readonly #clock: Clock;
  readonly #clusterState: ClusterState;
  readonly #filer: Filer;
  /** By UID, the latest span of each pod that is not over. */
  readonly #current = new Map<string, Noted>();
  /** The pods that are over, and may be seen again. */
  readonly #over: Recent<true>;
  #ended: Noted[] = [];

  constructor(clock: Clock, clusterState: ClusterState, filer: Filer) {
    this.#clock = clock;
    this.#clusterState = clusterState;
    this.#filer = filer;
    this.#over = new Recent(clock, { age: 600_000, size: MAX_ENDED });
  }

  /** `isOld`: it was there before this term, so an earlier leader has counted its time up to the last save. */
  see({ type, object: pod }: Change<Pod>, isOld: boolean): void {
    const { uid } = pod.metadata;
    if (this.#over.get(uid)) return;
    const evidence = { pod, owners: this.#clusterState.workloads.ownersOf(pod) };
    const from = workingSince(evidence);
    // A save in this very millisecond may not have had it.
    const now = this.#clock.now() + 1;
    let noted = this.#current.get(uid);
    if (noted && from !== undefined && from > noted.span.from) noted = this.#restarted(noted, pod, from, now);
    const isNew = !noted;
    if (!noted && from !== undefined) {
      const span = {
        rate: amountOf(1, heldResources(pod)),
        isOfRun: isRunPod(pod),
        from,
        knownAt: isOld ? from : now,
      };
      this.#current.set(uid, (noted = { span, pod }));
    }
    const isOver = type === 'deleted' || isFinished(pod);
    if (noted && !noted.span.end && (isOver || hasStopped(evidence))) {
      const end = Math.min(now, exitTime(evidence) ?? this.#unseenEnd(pod, type === 'deleted') ?? now);
      // In whole seconds, like its start and its Incident.
      const at = end - (end % SECOND);
      noted.span.end = { at, knownAt: isOld && isNew ? at : now };
    }
    if (!isOver) return;
    this.#over.set(uid, true);
    this.#current.delete(uid);
    if (noted) this.#ended.push(noted);
  }

  /** A pod on a dead node may never be seen to end, but its verdict says when it did. */
  end({ uid = '', endedAt }: Pick<Verdict, 'uid' | 'endedAt'>, knownAt: number): void {
    const [span, at] = [this.#current.get(uid)?.span, parseTime(endedAt)];
    if (span && at) span.end ??= { at, knownAt };
  }

  /** For a pod of which only its Incident is left. */
  recall(uid: string, span: Span): void {
    if (this.#current.has(uid) || this.#over.get(uid)) return;
    this.#over.set(uid, true);
    this.#ended.push({ span });
  }

  spans(): Span[] {
    this.#ended = this.#ended.slice(-MAX_ENDED);
    return [...this.#current.values(), ...this.#ended].flatMap((noted) => {
      const { pod, span, loss } = noted;
      if (pod) {
        const filed = {
          namespace: pod.metadata.namespace,
          nodePool: nodePoolOf(this.#filer.nodeOf(pod)),
          account: this.#filer.of(pod),
        };
        Object.assign(noted, {
          pod: undefined,
          span: { ...span, heading: { ...ranAt(placeOf(filed)), ...loss } },
        });
      }
      const { heading } = noted.span;
      return heading ? { ...noted.span, heading } : [];
    });
  }

  /** All that was known at that time has been saved. */
  saved(at: number): void {
    this.#ended = this.#ended.filter(({ span }) => (span.end?.knownAt ?? 0) > at);
  }

  #evidenceOf(pod: Pod): PodEvidence {
    return { ...this.#clusterState.evidenceOf(pod), pod };
  }

  /** As its verdict will have it. */
  #unseenEnd(pod: Pod, isGone: boolean): number | undefined {
    const podGone = isGone && pod.metadata.deletionTimestamp ? { at: this.#clock.now() } : undefined;
    return classify({ ...this.#evidenceOf(pod), podGone }).beganAt;
  }

  /** A restart in place has no Incident, so its loss is noted here. */
  #restarted(earlier: Noted, pod: Pod, restartedAt: number, now: number): undefined {
    const evidence = { ...this.#evidenceOf(pod), run: RESTARTED };
    const ending = classify(evidence);
    const time = podTime(evidence, ending);
    earlier.span.end ??= { at: time?.until ?? restartedAt, knownAt: now };
    this.#ended.push(earlier);
    this.#current.delete(pod.metadata.uid);
    if (!time || pod.spec.restartPolicy === 'Always') return;
    const { rate, isOfRun } = earlier.span;
    const span = {
      rate,
      isOfRun,
      from: time.until - time.lostSeconds * SECOND,
      knownAt: now,
      end: { at: time.until, knownAt: now },
    };
    const kind = isExact(evidence.checkpoint) ? 'lost' : 'lostUpTo';
    this.#ended.push({ span, pod, loss: { kind, cause: ending.cause } });
  }
}
