/** Saves an Incident for each bad ending, and improves it for a while as late evidence comes in. */
import type { IncidentSpec } from '../../api/incident.ts';
import { Listeners } from '../../util/listeners.ts';
import { messageOf } from '../../util/text.ts';
import type { GroupCharge } from '../../engine/run/world.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { type FinishedMember, repeatedWork, withGroupCheckpoint } from '../../verdict/account/group-loss.ts';
import { lossesOf, timeIn } from '../../verdict/account/losses.ts';
import { isOfGroupKind } from '../../verdict/report/groups.ts';
import type { Judgement, PodEvidence } from '../../verdict/evidence.ts';
import { improvesOn, verdictOf } from '../../verdict/verdict.ts';
import type { ClusterState } from '../caches/cluster-state.ts';
import type { Context } from '../context.ts';
import { EndingReports, fieldsOf, whyUnsaved } from '../monitoring/ending-reports.ts';
import { scraped } from '../monitoring/instruments.ts';
import { measuredQueue } from '../monitoring/measured-queue.ts';
import type { Filer } from './filing.ts';
import type { IncidentStore } from './incident-store.ts';

/** The delays before each classification of an ending. Its owner, node and Events may arrive late. */
const WAITS = [300, 2000, 8000, 20_000, 60_000];
/** The longest that a Run's pod keeps its finalizer for the sake of its Incident. */
const HOLD_LIMIT = 30_000;
/** How long a member's Incident waits to learn what its group's restart was charged to. */
const GROUP_WAIT = 6 * 3_600_000;
const MAX_OPEN = 20_000;
/** Few, so that a storm of endings leaves the client to the Runs. */
const WORKERS = 4;

type Observed = Pick<PodEvidence, 'pod' | 'watchHistory' | 'podGone' | 'run'>;

interface OpenIncident {
  seen: Observed;
  /** How often the ending has been judged. */
  looks: number;
  /** The best verdict so far, and the one that was last saved. */
  spec?: IncidentSpec;
  saved?: IncidentSpec;
  /** A save has failed, and that has been reported. */
  refused?: boolean;
  /** Set until the group that the pod belongs to has been charged. */
  group?: string;
  /** This operator has created the Incident, and has yet to count its loss in the metrics. */
  owesLoss?: boolean;
  /** Allows the pod's finalizer to be removed. */
  release?: () => void;
}

export interface OwnEnding {
  evidence: PodEvidence;
  judgement: Judgement;
  chargedTo: IncidentSpec['chargedTo'];
  group?: string;
}

/** Only the other members' verdicts can show the first cause of its ending, and they may be yet to come. */
const isUnsettled = (spec: IncidentSpec): boolean =>
  spec.chargedTo === undefined && (spec.account?.inGroup ?? isOfGroupKind(spec));

export class Recorder {
  /** Hears the first verdict on each of a Run's pods, before the pod is released. */
  readonly judged = new Listeners<IncidentSpec>();
  readonly #context: Context;
  readonly #clusterState: ClusterState;
  readonly #store: IncidentStore;
  readonly #filer: Filer;
  readonly #incidents = new Map<string, OpenIncident>();
  /** A Run's pods have a queue of their own, since their finalizers wait on it. */
  readonly #ownQueue: WorkQueue;
  readonly #otherQueue: WorkQueue;
  readonly #reports: EndingReports;
  #leading = false;

  constructor(context: Context, clusterState: ClusterState, store: IncidentStore, filer: Filer) {
    this.#context = context;
    this.#clusterState = clusterState;
    this.#store = store;
    this.#filer = filer;
    this.#reports = new EndingReports(context);
    const queue = (name: string): WorkQueue =>
      measuredQueue(context, name, {
        clock: context.clock,
        workers: WORKERS,
        namespaceOf: (uid) => this.#incidents.get(uid)?.seen.pod.metadata.namespace,
        handle: (uid) => this.#look(uid),
        onError: (uid, error) => {
          const { namespace, name: pod } = this.#incidents.get(uid)?.seen.pod.metadata ?? {};
          context.log.error({ namespace, pod, error: messageOf(error) }, 'cannot judge this ending');
          this.#close(uid);
        },
      });
    this.#ownQueue = queue('run-incident');
    this.#otherQueue = queue('other-incident');
    // Every operator has a recorder, whichever of its controllers are on.
    const help = 'Whether this replica leads.';
    scraped(context, { name: 'holdfast_leader', help }, () => [[{}, Number(this.#leading)]]);
  }

  /** A follower judges endings and saves none, so that those around a hand-over are not lost. */
  standBy(): void {
    this.#otherQueue.start();
  }

  lead(): void {
    this.#leading = true;
    this.#ownQueue.start();
    for (const [uid, { seen, spec }] of this.#incidents) if (spec && !seen.run) this.#otherQueue.add(uid);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#ownQueue.stop(), this.#otherQueue.stop()]);
    this.#leading = false;
    for (const uid of this.#incidents.keys()) this.#close(uid);
  }

  /** For a Run's pod. Resolves when the Incident is saved or refused, and after 30 s at the latest. */
  recordOwn({ evidence, judgement, chargedTo, group }: OwnEnding): Promise<void> | undefined {
    const { pod, watchHistory, run } = evidence;
    const opened = this.#open({ pod, watchHistory, run });
    if (!opened) return undefined;
    const account = this.#filer.of(pod);
    const spec = { ...verdictOf(evidence, judgement), chargedTo, account };
    Object.assign(opened, { spec, group });
    this.judged.tell(spec);
    this.#ownQueue.add(pod.metadata.uid);
    return new Promise((resolve) => {
      const cancel = this.#context.clock.after(HOLD_LIMIT, resolve);
      opened.release = () => {
        cancel();
        resolve();
      };
    });
  }

  /** For another controller's pod. A later copy of the same pod replaces the earlier. `spec` is a ready verdict. */
  recordOther(seen: Observed, spec?: IncidentSpec): void {
    const { uid } = seen.pod.metadata;
    const known = this.#incidents.get(uid) ?? this.#open(seen);
    if (!known) return;
    Object.assign(known, {
      seen,
      spec: known.spec ?? (spec && { ...spec, account: this.#filer.of(seen.pod) }),
    });
    if (known.looks === 0) this.#otherQueue.addAfter(uid, WAITS[0] ?? 0);
  }

  /** Gives the members of a group's attempt their first cause. `finished` are those that have no Incident. */
  chargeGroup(group: string, charge: GroupCharge, finished: FinishedMember[]): void {
    const members = [...this.#incidents].flatMap(([uid, open]) =>
      open.group === group && open.spec ? { uid, open, spec: open.spec } : [],
    );
    const [any] = members;
    if (!any) return;
    const checkpoint = this.#clusterState.checkpoints.of(any.open.seen.pod);
    const first = members.find(({ spec }) => spec.pod === charge.pod);
    const { pod, cause, budget } = charge;
    const firstCause = pod && cause ? { pod, cause, actor: first?.spec.actor } : undefined;
    for (const member of members) {
      const { uid, open, spec } = member;
      const followed =
        pod !== undefined && member !== first && (spec.cause === 'Error' || spec.cause === 'OwnerStopped');
      open.spec = {
        ...withGroupCheckpoint(spec, checkpoint),
        chargedTo: member === first ? budget : 'nothing',
        firstCause,
        ...(followed && { collateralOf: pod }),
        ...(member === (first ?? any) && { alsoLost: repeatedWork(finished, checkpoint) }),
      };
      open.group = undefined;
      this.#ownQueue.add(uid);
    }
  }

  /** A Run has ended, so its groups, whose keys begin with `prefix`, will never be given a first cause. */
  endGroups(prefix: string): void {
    for (const open of this.#incidents.values()) if (open.group?.startsWith(prefix)) this.#reportLoss(open);
  }

  #open(seen: Observed): OpenIncident | undefined {
    const { uid, name, namespace } = seen.pod.metadata;
    if (this.#incidents.has(uid) || this.#store.has(seen.pod)) return undefined;
    if (this.#incidents.size >= MAX_OPEN && !seen.run) {
      if (this.#leading)
        this.#reports.unsaved({ namespace, pod: name }, 'Overloaded', 'too many endings at once');
      return undefined;
    }
    const opened = { seen, looks: 0 };
    this.#incidents.set(uid, opened);
    return opened;
  }

  #close(uid: string): void {
    const open = this.#incidents.get(uid);
    if (open) this.#reportLoss(open);
    open?.release?.();
    this.#incidents.delete(uid);
  }

  #reportLoss(open: OpenIncident): void {
    const { spec, owesLoss } = open;
    if (!spec || !owesLoss) return;
    open.owesLoss = false;
    const loss = (isUnsettled(spec) ? this.#store.lossOf(spec) : undefined) ?? lossesOf([spec])[0];
    if (loss) this.#reports.lost(loss);
  }

  async #look(uid: string): Promise<void> {
    const open = this.#incidents.get(uid);
    if (!open) return;
    if (open.looks > 0 || !open.spec) await this.#judge(open);
    const isMine = !open.spec || open.spec === open.saved || (await this.#save(open, open.spec));
    if (open.spec && !open.group && !isUnsettled(open.spec)) this.#reportLoss(open);
    const wait = WAITS[++open.looks] ?? (open.group && open.looks === WAITS.length ? GROUP_WAIT : undefined);
    if (wait === undefined || !isMine) this.#close(uid);
    else (open.seen.run ? this.#ownQueue : this.#otherQueue).addAfter(uid, wait);
  }

  async #judge(open: OpenIncident): Promise<void> {
    const { seen } = open;
    await this.#clusterState.workloads.resolve(seen.pod);
    const verdict = verdictOf({ ...this.#clusterState.evidenceOf(seen.pod), ...seen });
    if (verdict.category === 'None' || (open.spec && !improvesOn(verdict, open.spec))) return;
    const { chargedTo, collateralOf, account = this.#filer.of(seen.pod) } = open.spec ?? {};
    // A Run's status has counted its pod's time as it was first judged.
    const time = open.spec && seen.run ? timeIn(open.spec) : undefined;
    open.spec = { ...verdict, ...time, chargedTo, collateralOf, account };
  }

  /** False if another operator has recorded this ending. */
  async #save(open: OpenIncident, spec: IncidentSpec): Promise<boolean> {
    const { pod } = open.seen;
    if (!this.#leading) return !this.#store.has(pod);
    try {
      if (open.saved) await this.#store.update(pod, spec);
      else if (await this.#store.create(pod, spec)) this.#reports.created(spec);
      else return false;
      if (open.saved && open.saved.summary !== spec.summary)
        this.#context.log.info(fieldsOf(spec), 'verdict improved');
      open.owesLoss ??= true;
      open.saved = spec;
    } catch (error) {
      const reason = whyUnsaved(error);
      if (open.saved || open.refused)
        this.#context.log.debug({ ...fieldsOf(spec), error: messageOf(error) }, 'cannot save the Incident');
      else this.#reports.unsaved(fieldsOf(spec), reason, error);
      open.refused = true;
      // A quota or a terminating namespace will not have changed in 30 s, so the pod need not wait.
      if (reason === 'ApiUnavailable') return true;
    }
    open.release?.();
    return true;
  }
}
