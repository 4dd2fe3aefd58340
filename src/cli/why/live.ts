/** Feeds a collector from a cluster: stored Incidents, and whatever the cluster itself still has. */
import { JOB_RESOURCES } from '../../api/job-kinds.ts';
import { controllerOf, type Event, type KubeObject } from '../../api/kubernetes.ts';
import { isAdopted, runRefsOf } from '../../api/ownership.ts';
import type { Note } from '../../api/verdict.ts';
import type { Api } from '../../kube/api.ts';
import { ignoring } from '../../kube/errors.ts';
import { DISRUPTION_BUDGETS, EVENTS, INCIDENTS, NODES, PODS, RUNS } from '../../kube/resources.ts';
import { groupBy } from '../../util/grouping.ts';
import { clueFromEvent } from '../../verdict/clues.ts';
import type { Collector } from '../../verdict/collector.ts';
import { stems } from '../../verdict/report/archive.ts';
import { isAbout } from '../../verdict/report/subjects.ts';
import { agree } from '../../verdict/rules/relevant-evidence.ts';
import { isKind, type Target } from '../../verdict/target.ts';
import { whyNotTaken } from '../common/find-run.ts';
import { OwnerReader } from '../common/owner-reader.ts';
import { podsOf } from '../common/pods-of.ts';
import { ClusterReads } from './cluster-reads.ts';

/** A bare name that a Run has, and no pod, means that Run, as it does to the other commands. */
export async function withKind(api: Api, name: string, namespace: string | undefined): Promise<string> {
  if (name.includes('/') || !namespace) return name;
  const [pod, run] = await Promise.all(
    [PODS, RUNS].map((resource) => api.get<KubeObject>(resource, { namespace, name }).catch(ignoring(403))),
  );
  return run && !pod ? `run/${name}` : name;
}

/** Returns notes on what could not be read. */
export async function readCluster(api: Api, target: Target, collector: Collector): Promise<Note[]> {
  const reader = new ClusterReader(api, target, collector);
  await reader.read();
  return reader.notes;
}

class ClusterReader {
  readonly notes: Note[] = [];
  readonly #api: Api;
  readonly #target: Target;
  readonly #collector: Collector;
  readonly #owners: OwnerReader;
  /** The pods in question, by name, whether they still exist or only have an Incident. */
  readonly #podNames = new Set<string>();
  readonly #podUids = new Set<string | undefined>();
  readonly #nodeNames = new Set<string>();
  readonly #namespaces = new Set<string>();
  /** The UIDs of other jobs that have the name asked for. */
  readonly #namesakes = new Set<string | undefined>();
  readonly #reads: ClusterReads;

  constructor(api: Api, target: Target, collector: Collector) {
    this.#api = api;
    this.#reads = new ClusterReads(api);
    this.#owners = new OwnerReader(api);
    this.#target = target;
    this.#collector = collector;
  }

  async read(): Promise<void> {
    const { kind, name, namespace, uid } = this.#target;
    if (namespace) this.#namespaces.add(namespace);
    else this.#nodeNames.add(name);
    const candidates = JOB_RESOURCES.filter((known) => isKind(this.#target, known.kind));
    const named = await Promise.all(candidates.map((known) => this.#owners.read(known, { namespace, name })));
    const jobs = named.filter((job) => job && agree(uid, job.metadata.uid));
    for (const job of named) if (job && !jobs.includes(job)) this.#namesakes.add(job.metadata.uid);
    // An adopted job's Run knows what it waits for, even while it has no pod.
    const working = await Promise.all(jobs.flatMap((job) => (job ? this.#owners.madeBy(job) : [])));
    const runs = working.flatMap((job) => (isAdopted(job) ? runRefsOf(job) : []));
    await Promise.all(runs.map((ref) => this.#owners.read(RUNS, ref)));
    for (const message of working.flatMap((job) => whyNotTaken(job) ?? []))
      this.notes.push({ type: 'Waiting', object: `${kind}/${name}`, namespace, message });
    const hasIncidents = await this.#readIncidents();
    await this.#readPods();

    // All of a Run's bad endings have Incidents, so the Events of its other pods could only mislead.
    // Nor does an Event say which of two jobs with the same name owned its pod.
    const guessFromEvents =
      this.#namesakes.size === 0 && (!hasIncidents || (kind !== 'Run' && runs.length === 0));
    await this.#readEvents(guessFromEvents);
    if (kind === 'Pod' || kind === 'Node') await this.#readJobsOfGonePods();
    await this.#readNodes();
    if (namespace && this.#podNames.size === 0 && jobs.length === 0) {
      const message = `The namespace ${namespace} has no ${kind} ${name}, and no Incident of one. Check the name and -n.`;
      this.notes.push({ type: 'Input', message });
    }
    this.notes.push(...this.#reads.gaps(hasIncidents));
  }

  #readIncidents(): Promise<boolean> {
    return this.#reads.each(INCIDENTS, { namespace: this.#target.namespace }, ({ spec }) => {
      // Other pods' Incidents are added too, since they show which of a job's failures are accounted for.
      const { chargedTo: _chargedTo, account: _account, ...verdict } = spec;
      this.#collector.addVerdict(verdict);
      if (!isAbout(this.#target, spec)) return;
      this.#podNames.add(spec.pod);
      this.#podUids.add(spec.uid);
      // Only the node shows whether this was a drain or a single eviction.
      if (spec.node && spec.cause === 'Evicted') this.#nodeNames.add(spec.node);
    });
  }

  async #readPods(): Promise<void> {
    for (const pod of (await this.#reads.attempt(PODS, () =>
      podsOf(this.#api, this.#target, this.#owners),
    )) ?? []) {
      this.#collector.addObject(pod);
      this.#podNames.add(pod.metadata.name);
      this.#podUids.add(pod.metadata.uid);
      this.#namespaces.add(pod.metadata.namespace ?? '');
      if (pod.spec.nodeName) this.#nodeNames.add(pod.spec.nodeName);
    }
    const isOfNamesake = (owner: KubeObject): boolean =>
      [owner.metadata.uid, controllerOf(owner)?.uid].some((uid) => this.#namesakes.has(uid));
    for (const owner of this.#owners.found) if (!isOfNamesake(owner)) this.#collector.addObject(owner);
  }

  async #readEvents(guessFromEvents: boolean): Promise<void> {
    const { name: asked, namespace: askedNamespace } = this.#target;
    const isRelevant = (event: Event): boolean => {
      const { kind, name = '', uid } = event.involvedObject;
      const named = clueFromEvent(event)?.pod;
      if (this.#namesakes.has(uid)) return false;
      if (kind !== 'Pod') return kind !== 'Node' && (guessFromEvents || !named || this.#podNames.has(named));
      if (!guessFromEvents) return this.#podUids.has(uid);
      return this.#podNames.has(name) || !askedNamespace || name.startsWith(asked);
    };
    await this.#reads.each(EVENTS, { namespace: askedNamespace }, (event) => {
      if (isRelevant(event)) this.#collector.addObject(event);
    });
    for (const { node, about, pod } of this.#collector.clues) {
      if (node && askedNamespace && (pod ?? about.name).startsWith(asked)) this.#nodeNames.add(node);
    }
    await this.#reads.each(
      EVENTS,
      { namespace: 'default', fieldSelector: 'involvedObject.kind=Node' },
      (event) => {
        if (this.#nodeNames.has(event.involvedObject.name ?? '')) this.#collector.addObject(event);
      },
    );
    for (const namespace of this.#namespaces)
      await this.#reads.each(DISRUPTION_BUDGETS, { namespace }, (budget) =>
        this.#collector.addObject(budget),
      );
  }

  /** A job's counts tell whether a pod that is gone was lost or had finished. */
  async #readJobsOfGonePods(): Promise<void> {
    const { kind, name } = this.#target;
    const gone = this.#collector.clues.flatMap(({ about, node }) =>
      about.kind === 'Pod' && (kind === 'Pod' ? about.name : node) === name && !this.#podUids.has(about.uid)
        ? about
        : [],
    );
    // Most of these kinds are not served, so a refusal is not worth a note.
    const reads = new ClusterReads(this.#api);
    for (const [namespace, pods] of groupBy(gone, (pod) => pod.namespace ?? '')) {
      const names = new Set(pods.flatMap((pod) => stems(pod.name)));
      const add = (job: KubeObject): unknown =>
        names.has(job.metadata.name) && this.#collector.addObject(job);
      await Promise.all(JOB_RESOURCES.map((resource) => reads.each(resource, { namespace }, add)));
    }
  }

  async #readNodes(): Promise<void> {
    const read = async (name: string): Promise<void> => {
      const node = await this.#api.get(NODES, { name });
      if (node) this.#collector.addObject(node);
      else this.#collector.addMissingNode(name);
    };
    await this.#reads.attempt(NODES, () => Promise.all([...this.#nodeNames].map(read)));
  }
}
