/** Notices the bad endings of other controllers' pods. It only watches them: no finalizer, and no write. */
import { recountsProgress } from '../../api/job-kinds.ts';
import { controllerOf, isFinished, type Pod } from '../../api/kubernetes.ts';
import { parseTime } from '../../util/time.ts';
import { keyOf } from '../../kube/api.ts';
import type { Change } from '../../kube/store.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { amountOf, rounded } from '../../verdict/account/amounts.ts';
import { podTime } from '../../verdict/account/pod-time.ts';
import { classify } from '../../verdict/classify.ts';
import type { PodEvidence } from '../../verdict/evidence.ts';
import { heldResources } from '../../verdict/report/resources.ts';
import { verdictOf } from '../../verdict/verdict.ts';
import type { OtherPods } from '../caches/other-pods.ts';
import type { PodCache } from '../caches/pod-cache.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import { type Context, queueOf } from '../context.ts';
import { Recent } from '../../util/recent.ts';
import type { Recorder } from './recorder.ts';

/** How long after its grace period a pod is judged without waiting for a kubelet that may be dead. */
const OVERDUE_AFTER = 5000;

export class OtherEndings {
  readonly #context: Context;
  readonly #pods: PodCache;
  readonly #clusterState: ClusterState;
  readonly #recorder: Recorder;
  readonly #overdue: WorkQueue;
  /** Successes that vanished from under a job that recounts, by pod name, which their repeats will share. */
  readonly #vanishedSuccesses: Recent<PodEvidence>;

  constructor(context: Context, others: OtherPods, clusterState: ClusterState, recorder: Recorder) {
    const pods = others.cache;
    this.#context = context;
    this.#pods = pods;
    this.#clusterState = clusterState;
    this.#recorder = recorder;
    this.#vanishedSuccesses = new Recent(context.clock, { age: 600_000, size: 10_000 });
    this.#overdue = queueOf(
      context,
      'pod',
      1,
      (key) => Promise.resolve(this.#check(pods.store.all.get(key))),
      'overdue-pod',
    );
    this.#overdue.start();
    pods.changes.add((change) => others.isRecorded(change.object) && this.#onChange(change));
  }

  stop(): Promise<void> {
    return this.#overdue.stop();
  }

  #onChange({ type, object: pod }: Change<Pod>): void {
    if (type === 'added') this.#noteRepeat(pod);
    this.#check(pod, type === 'deleted' ? { at: this.#context.clock.now() } : undefined);
  }

  #check(pod: Pod | undefined, podGone?: { at: number }): void {
    if (!pod) return;
    const overdueIn =
      (parseTime(pod.metadata.deletionTimestamp) ?? Infinity) + OVERDUE_AFTER - this.#context.clock.now();
    if (!podGone && !isFinished(pod) && overdueIn > 0) {
      if (overdueIn < Infinity) this.#overdue.addAfter(keyOf(pod.metadata), overdueIn);
      return;
    }
    const seen = { pod, watchHistory: this.#pods.watchHistoryOf(pod), podGone };
    const evidence =
      pod.status?.phase === 'Succeeded' ? { ...this.#clusterState.evidenceOf(pod), ...seen } : undefined;
    if (!evidence || classify(evidence).cause !== 'Completed') this.#recorder.recordOther(seen);
    else if (podGone && recountsProgress(controllerOf(pod)))
      this.#vanishedSuccesses.set(keyOf(pod.metadata), evidence);
  }

  /** A success gets an Incident only if its job forgets it and runs the work again. */
  #noteRepeat(pod: Pod): void {
    const success = this.#vanishedSuccesses.get(keyOf(pod.metadata));
    if (!success || controllerOf(success.pod)?.uid !== controllerOf(pod)?.uid) return;
    const { pod: earlier, watchHistory, podGone } = success;
    const seconds = podTime(success, { cause: 'Completed' })?.usefulSeconds ?? 0;
    this.#recorder.recordOther(
      { pod: earlier, watchHistory, podGone },
      {
        ...verdictOf(success),
        lost: rounded(amountOf(seconds, heldResources(earlier))),
        summary: 'It finished its work, and its job started that work again once the pod was removed.',
        remedy:
          'Run the job with Holdfast, or label it holdfast.dev/keep-nodes=true to keep the nodes of its finished pods.',
      },
    );
  }
}
