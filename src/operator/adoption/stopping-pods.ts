import { controllerOf, type Pod } from '../../api/kubernetes.ts';
import { LABELS } from '../../api/names.ts';
import { runOf, runRefsOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import { UNREACHABLE_NODE_SECONDS } from '../../api/run-spec.ts';
import { stateOf } from '../../engine/run/nodes.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { stillRunning } from '../../engine/run/still-running.ts';
import type { StoredJob } from '../../formats/adopted.ts';
import { UNREACHABLE_WAIT } from '../../formats/settings.ts';
import { keyOf } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { PODS } from '../../kube/resources.ts';
import { trimPod } from '../../verdict/trim.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import { type Context, informerOf } from '../context.ts';
import { ignoreIfGone } from '../runs/pod-patch.ts';
import type { RunController } from '../runs/run-controller.ts';

const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';

/**
 * A pod's controller is the job or, if the first release made the pod, the Run. A pod that has lost its controller
 * still has the UID in a label.
 */
function belongsTo(job: StoredJob, run?: Run): (pod: Pod) => boolean {
  const isOwner = (uid: string): boolean => uid === job.metadata.uid || uid === run?.metadata.uid;
  return (pod) => {
    const controller = controllerOf(pod);
    if (controller) return isOwner(controller.uid);
    // A copy that someone made of a member has its labels, but not its name.
    const { index, attempt } = podInfoOf(pod) ?? {};
    const endings = [`-${index}`, `-${index}-${attempt}`, `-${index}-r${attempt}`];
    return (
      endings.some((end) => pod.metadata.name.endsWith(end)) &&
      Object.values(pod.metadata.labels ?? {}).some(isOwner)
    );
  };
}

/** With its Run gone, only the job's annotation says how long to wait for a silent node. */
function unreachableWaitOf({ metadata }: StoredJob): number {
  const seconds = Number.parseInt(metadata.annotations?.[UNREACHABLE_WAIT] ?? '');
  return Number.isNaN(seconds) ? UNREACHABLE_NODE_SECONDS : seconds;
}

/** The pods that an ending job waits for. Its Run has released them by then, and no longer watches them. */
export class StoppingPods {
  readonly informer: Informer<Pod>;
  readonly #context: Context;
  readonly #nodes: ClusterState['nodes'];
  readonly #runs: RunController;

  constructor(
    context: Context,
    nodes: ClusterState['nodes'],
    runs: RunController,
    onChange: (pod: Pod) => void,
  ) {
    this.#context = context;
    this.#nodes = nodes;
    this.#runs = runs;
    this.informer = informerOf(context, PODS, {
      labelSelector: LABELS.settled,
      fieldSelector: UNFINISHED,
      trim: trimPod,
      groupBy: (pod) => keyOf({ namespace: pod.metadata.namespace, name: runOf(pod)?.name ?? '' }),
      onChange: ({ object }) => onChange(object),
    });
  }

  /** How many of the job's pods have neither stopped nor been lost. */
  async of(job: StoredJob, run: Run): Promise<number> {
    const wait = run.spec.deadlines.unreachableNodeSeconds;
    const cached = this.informer.store.group(keyOf(run.metadata)).filter(belongsTo(job, run));
    const known = this.#runs.creating(keyOf(run.metadata)) + this.#stillRunning(cached, wait);
    // Usually the Run saw every pod finish. That saves the read below, whose cost grows with the namespace's pods.
    if (this.#runs.cleanEndings.has(run)) return known;
    // The watch shows a pod only once it has been released, so only a consistent read can say that there is none.
    return known || this.#stillRunning(await this.#read(job, run.metadata.name, run), wait);
  }

  /** For a job whose Run was deleted. The pods are the job's, so the garbage collector leaves them. */
  async stopAll(job: StoredJob): Promise<number> {
    const { api } = this.#context;
    const creating = runRefsOf(job).reduce((sum, ref) => sum + this.#runs.creating(keyOf(ref)), 0);
    const pods = (await Promise.all(runRefsOf(job).map(({ name }) => this.#read(job, name)))).flat();
    for (const { metadata } of pods.filter((pod) => !pod.metadata.deletionTimestamp))
      await api.delete(PODS, metadata, { preconditions: { uid: metadata.uid } }).catch(ignoreIfGone);
    return Math.max(creating, this.#stillRunning(pods, unreachableWaitOf(job)));
  }

  /** The job's unfinished pods, and their nodes too, since no pod is called lost on the word of a cache. */
  async #read(job: StoredJob, runName: string, run?: Run): Promise<Pod[]> {
    const { namespace } = job.metadata;
    const selection = { namespace, labelSelector: `${LABELS.run}=${runName}`, fieldSelector: UNFINISHED };
    // Not in pages, so that the API server answers from its cache, and does not read the namespace from etcd.
    const pods = (await this.#context.api.list(PODS, selection)).items.filter(belongsTo(job, run));
    for (const name of new Set(pods.flatMap(({ spec }) => spec.nodeName ?? [])))
      if (stateOf(this.#nodes.all.get(name)).state !== 'Ready') await this.#nodes.refresh(name);
    return pods;
  }

  #stillRunning(pods: Pod[], wait: number): number {
    return stillRunning(pods, wait, { nodes: this.#nodes.all, now: this.#context.clock.now() }).length;
  }
}
