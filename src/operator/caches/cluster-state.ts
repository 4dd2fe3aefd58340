/** The caches that all controllers share: nodes, owners, Events, namespaces and disruption budgets. */
import { healingAnnotations } from '../../api/healing-settings.ts';
import type { DisruptionBudget, Event, Namespace, Pod } from '../../api/kubernetes.ts';
import { keyOf, type ObjectRef } from '../../kube/api.ts';
import type { Informer } from '../../kube/informer.ts';
import { Listeners } from '../../util/listeners.ts';
import { DISRUPTION_BUDGETS, EVENTS, NAMESPACES } from '../../kube/resources.ts';
import type { Change } from '../../kube/store.ts';
import type { PodEvidence } from '../../verdict/evidence.ts';
import { budgetSelects } from '../../verdict/read/objects.ts';
import { trimEvent } from '../../verdict/trim.ts';
import { type Context, informerOf } from '../context.ts';
import { Autopilot } from './autopilot.ts';
import { Checkpoints } from './checkpoints.ts';
import { Kinds } from './kinds.ts';
import { Nodes } from './nodes.ts';
import { Programs } from './programs.ts';
import { Requests } from './requests.ts';
import { Workloads } from './workloads.ts';

/** Most of a cluster's Events, and of no use to a verdict. The server can leave them out. */
const ROUTINE_REASONS = [
  'Scheduled',
  'FailedScheduling',
  'Pulling',
  'Pulled',
  'Created',
  'Started',
  'SuccessfulCreate',
];

const subjectKey = (kind: string | undefined, { namespace, name }: ObjectRef): string =>
  `${kind}/${keyOf({ namespace: kind === 'Node' ? undefined : namespace, name })}`;

export class ClusterState {
  readonly kinds: Kinds;
  readonly nodes: Nodes;
  readonly autopilot: Autopilot;
  readonly workloads: Workloads;
  readonly requests: Requests;
  readonly programs: Programs;
  readonly checkpoints: Checkpoints;
  readonly namespaces: Informer<Namespace>;
  readonly budgets: Informer<DisruptionBudget>;
  readonly newEvents = new Listeners<Event>();
  readonly namespaceChanges = new Listeners<Change<Namespace>>();
  readonly budgetChanges = new Listeners<Change<DisruptionBudget>>();
  readonly #events: Informer<Event>;

  constructor(context: Context) {
    this.kinds = new Kinds(context);
    this.nodes = new Nodes(context);
    this.autopilot = new Autopilot(context, this.nodes);
    this.workloads = new Workloads(context, this.kinds);
    this.programs = new Programs(context);
    this.requests = new Requests(context.clock);
    this.checkpoints = new Checkpoints(context.clock);
    this.namespaces = informerOf(context, NAMESPACES, {
      trim: ({ metadata }) => ({
        metadata: { ...metadata, annotations: healingAnnotations(metadata.annotations) },
      }),
      onChange: (change) => this.namespaceChanges.tell(change),
    });
    this.budgets = informerOf(context, DISRUPTION_BUDGETS, {
      trim: ({ metadata, spec }) => ({
        metadata: { ...metadata, annotations: undefined },
        spec: { selector: spec.selector },
      }),
      groupBy: ({ metadata }) => metadata.namespace,
      onChange: (change) => this.budgetChanges.tell(change),
    });
    // Events about nodes are in the default namespace, whether or not that is watched.
    this.#events = informerOf({ ...context, namespaces: undefined }, EVENTS, {
      fieldSelector: ROUTINE_REASONS.map((reason) => `reason!=${reason}`).join(','),
      trim: trimEvent,
      groupBy: ({ involvedObject: { kind, namespace, name = '' } }) => subjectKey(kind, { namespace, name }),
      onChange: ({ type, object }) => type !== 'deleted' && this.newEvents.tell(object),
    });
  }

  get #informers(): Pick<Informer<Event>, 'start' | 'stop'>[] {
    return [this.nodes.informer, this.programs.informer, this.namespaces, this.budgets, this.#events];
  }

  async start(): Promise<void> {
    const owners = this.kinds.start().then(() => this.workloads.start());
    await Promise.all([owners, ...this.#informers.map((informer) => informer.start())]);
  }

  stop(): void {
    for (const each of [this.kinds, this.workloads, ...this.#informers]) each.stop();
  }

  /** The healing annotations of a namespace, for `withHealingDefaults`. */
  defaultsIn(name = ''): Record<string, string> | undefined {
    return this.namespaces.store.get({ name })?.metadata.annotations;
  }

  eventsAbout(kind: string, ref: ObjectRef): Event[] {
    return this.#events.store.group(subjectKey(kind, ref));
  }

  eventsOf({ metadata }: Pod): Event[] {
    return this.eventsAbout('Pod', metadata).filter(
      ({ involvedObject }) => (involvedObject.uid || metadata.uid) === metadata.uid,
    );
  }

  budgetsOf(pod: Pod): DisruptionBudget[] {
    return this.budgets.store
      .group(pod.metadata.namespace ?? '')
      .filter((budget) => budgetSelects(budget, pod));
  }

  evidenceOf(pod: Pod): Omit<PodEvidence, 'pod'> {
    const { namespace } = pod.metadata;
    const { nodeName } = pod.spec;
    const owners = this.workloads.ownersOf(pod);
    return {
      ...(nodeName && this.nodes.evidenceOf(nodeName)),
      owners,
      events: [
        ...this.eventsOf(pod),
        ...(nodeName ? this.eventsAbout('Node', { name: nodeName }) : []),
        // A large job has an Event for each pod that it deleted.
        ...owners
          .flatMap(({ kind, name }) => this.eventsAbout(kind, { namespace, name }))
          .filter(
            ({ reason, message }) =>
              !reason?.startsWith('Successful') || message?.includes(pod.metadata.name),
          ),
      ],
      requests: this.requests.about(pod, owners),
      checkpoint: this.checkpoints.of(pod),
      disruptionBudgets: this.budgetsOf(pod).map(({ metadata }) => metadata.name),
    };
  }
}
