/** Where Incidents are kept, and for how long. */
import type { IncidentSpec } from '../../api/incident.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { API_VERSION, LABELS } from '../../api/names.ts';
import type { AccountedIncident } from '../../engine/totals/incident-losses.ts';
import { messageOf } from '../../util/text.ts';
import { Recent } from '../../util/recent.ts';
import { Listeners } from '../../util/listeners.ts';
import { type Accounted, accountedPart, type Loss, lossesOf } from '../../verdict/account/losses.ts';
import { expiredIncidents, type Retention } from '../../verdict/retention.ts';
import { createUnlessExists, type Resource } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { INCIDENTS } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import { WorkQueue } from '../../kube/work-queue.ts';
import { type Context, informerOf } from '../context.ts';

const SWEEP = 'sweep';
const SWEEP_DELAY = 1000;

const jobKeyOf = ({ namespace, owners }: Accounted): string => `${namespace}/${owners.at(-1)?.name}`;

function labelsOf({ metadata }: Pod, { cause }: IncidentSpec): Record<string, string> {
  const run = metadata.labels?.[LABELS.run];
  return { [LABELS.cause]: cause, ...(run && { [LABELS.run]: run }) };
}

export class IncidentStore {
  readonly changes = new Listeners<Change<AccountedIncident>>();
  readonly #context: Context;
  readonly #retention: Retention;
  readonly #index: Informer<AccountedIncident>;
  readonly #sweeps: WorkQueue;
  /** By UID. A large group's members are asked about one after another, and one sum serves them all. */
  readonly #losses: Recent<Loss<Accounted>>;
  #stopped = false;

  constructor(context: Context, retention: Retention) {
    this.#context = context;
    this.#retention = retention;
    this.#losses = new Recent(context.clock, { age: 5000, size: retention.maxCount });
    this.#sweeps = new WorkQueue({
      clock: context.clock,
      workers: 1,
      handle: () => this.#sweep(),
      onError: (_, error) => context.log.warn({ error: messageOf(error) }, 'cannot remove old Incidents'),
    });
    this.#index = informerOf(context, INCIDENTS as Resource<AccountedIncident>, {
      trim: ({ metadata: { name, namespace, uid, resourceVersion, creationTimestamp }, spec }) => ({
        metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
        spec: accountedPart(spec),
      }),
      groupBy: ({ spec }) => jobKeyOf(spec),
      onChange: (change) => {
        if (change.type === 'added') this.#sweeps.addAfter(SWEEP, SWEEP_DELAY);
        this.changes.tell(change);
      },
    });
  }

  standBy(): Promise<void> {
    return this.#index.start();
  }

  lead(): void {
    this.#sweeps.start();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#index.stop();
    await this.#sweeps.stop();
  }

  has({ metadata: { namespace, uid } }: Pod): boolean {
    return this.#index.store.get({ namespace, name: uid }) !== undefined;
  }

  get all(): Iterable<AccountedIncident> {
    return this.#index.store.all.values();
  }

  /** A stored verdict's loss, under the first cause that its job's other verdicts show. */
  lossOf(verdict: Accounted): Loss<Accounted> | undefined {
    const { uid = '' } = verdict;
    if (!this.#losses.get(uid)) {
      const beside = this.#index.store.group(jobKeyOf(verdict)).map(({ spec }) => spec);
      for (const loss of lossesOf(beside)) this.#losses.set(loss.verdict.uid ?? '', loss);
    }
    return this.#losses.get(uid);
  }

  /** False if the pod has one already. It is owned by nothing, so that it outlives the pod and the job. */
  create(pod: Pod, spec: IncidentSpec): Promise<boolean> {
    const metadata = {
      name: pod.metadata.uid,
      namespace: pod.metadata.namespace,
      labels: labelsOf(pod, spec),
    };
    const incident = { apiVersion: API_VERSION, kind: 'Incident', metadata, spec };
    return createUnlessExists(this.#context.api, INCIDENTS, incident);
  }

  async update(pod: Pod, spec: IncidentSpec): Promise<void> {
    const patch = [
      { op: 'replace', path: '/spec', value: spec },
      { op: 'add', path: `/metadata/labels/${LABELS.cause.replace('/', '~1')}`, value: spec.cause },
    ];
    await this.#context.api.patch(
      INCIDENTS,
      { namespace: pod.metadata.namespace, name: pod.metadata.uid },
      patch,
      { type: 'json' },
    );
  }

  async #sweep(): Promise<void> {
    const { api, clock } = this.#context;
    const { expired, nextAt } = expiredIncidents(
      [...this.#index.store.all.values()],
      this.#retention,
      clock.now(),
    );
    for (const incident of expired) {
      if (this.#stopped) return;
      await api.delete(INCIDENTS, incident.metadata);
      this.#index.store.remove(incident);
    }
    if (nextAt < Infinity) this.#sweeps.addAfter(SWEEP, Math.max(SWEEP_DELAY, nextAt - clock.now()));
  }
}
