import type { Pod } from '../../src/api/kubernetes.ts';
import { NODES } from '../../src/kube/resources.ts';
import { SimulatedServer } from '../../src/sandbox/simulated/server.ts';
import type { KubeletLog } from '../support/kubelet-log.ts';
import { checkFence } from './fence.ts';
import { Random } from './random.ts';
import { decode } from './reading.ts';
import { VirtualClock } from './virtual-clock.ts';

export const NAMESPACE = 'default';
const PACKED_EVERY = 8;

/** What really happened to a pod, which no API object need show. */
export interface Life {
  name: string;
  /** As it was created. */
  pod: Pod;
  runUid: string;
  /** Of the adopted Job that it was made for. */
  jobUid?: string;
  role: string;
  index: number;
  attempt: number;
  /** All the indexes that it was given, from `index` on, and the one that it has got to. */
  pack: number[];
  current: number;
  /** It was killed after its program had replaced the report. */
  isUnreported?: boolean;
  isStopping?: boolean;
  createdAt: number;
  /** The node that it was given, and when. */
  node?: string;
  placedAt?: number;
  /** Its program is running at this moment. */
  isRunning: boolean;
  hasRun: boolean;
  /** How its program ended, each time. */
  exitCodes: number[];
  firstExitAt?: number;
  /** Its program did all of its work. */
  finishedWork: boolean;
  /** How often its program or its configuration failed, with nobody else to blame. */
  ownFailures: number;
  restarts: number;
  /** On an index's first pod: the memory that its program needs, in gibibytes. */
  needs?: number;
  /** Restarts after a reboot that its Node never showed, and whose record a later restart overwrote. */
  tracelessReboots: number;
  /** The cluster or a person did something to it, or to its node. */
  disturbed: boolean;
  /** Someone took its finalizer off, so it may have gone unseen. */
  stripped?: boolean;
  /** Someone deleted it by force before its node had reported an end. */
  erased?: boolean;
  /** Someone took off a label by which it is known, so it is no longer the Run's. */
  left?: boolean;
  /** Someone took off its owner reference. */
  disowned?: boolean;
  /** Of its main container's current start, and when that last printed a sign of progress. */
  log?: KubeletLog;
  printedAt?: number;
  /** Its program will never finish. */
  isHung?: boolean;
  /** Its Run took it for stalled. */
  wasStalled?: boolean;
}

/** A pod's journal: the indexes whose work it did. */
export const doneBy = ({ pack, current, finishedWork }: Life): number[] =>
  pack.filter((index) => index < current || (index === current && finishedWork));

export interface Settings {
  trace?: (line: string) => void;
  /** These kinds of fault are frequent, and no other occurs. */
  only?: string[];
  /** All work is of this kind: `Job`, `Packed`, or a Run of this restart scope. */
  kind?: string;
  steady?: boolean;
}

/** What all the parts of one simulation share. */
export class World {
  readonly random: Random;
  readonly clock = new VirtualClock();
  readonly server = new SimulatedServer(this.clock);
  /** How often each fault and each ending has occurred. */
  readonly seen: Record<string, number> = {};
  /** While false, no new fault begins. */
  stormy = true;
  /** Nothing happens to the operator or its requests in this seed, so it has no excuse for being late. */
  readonly isSteady: boolean;
  /** The Jobs and Runs that someone has deleted, by UID. */
  readonly deleted = new Set<string>();
  /** The nodes that the API server cannot reach, and until when no log can be read. */
  readonly cutOff = new Set<string>();
  logsFailUntil = 0;
  /** The nodes to which anything has ever happened. */
  readonly troubled = new Set<string>();
  readonly #lives = new Map<string, Life>();
  readonly #rates = new Map<string, number>();
  readonly settings: Settings;

  constructor(seed: number, settings: Settings) {
    this.random = new Random(seed);
    // Packed work has seeds of its own, which leaves the others as they were when they found their faults.
    const isPacked = seed % PACKED_EVERY === 0 && !settings.only;
    this.settings = { ...settings, kind: settings.kind ?? (isPacked ? 'Packed' : undefined) };
    this.server.admit = checkFence;
    this.isSteady = this.random.chance(0.15) || settings.steady === true;
  }

  get lives(): Life[] {
    return [...this.#lives.values()];
  }

  hasNode(name: string): boolean {
    return this.server.get(NODES, { name }) !== undefined;
  }

  lifeOf(pod: Pod): Life {
    const { uid, name, labels, ownerReferences } = pod.metadata;
    const label = (key: string): string => labels[`holdfast.dev/${key}`];
    if (!this.#lives.has(uid)) {
      const jobUid = ownerReferences.find(({ kind }) => kind === 'Job')?.uid;
      this.#lives.set(uid, {
        name,
        pod,
        runUid: label('run-uid'),
        jobUid,
        role: label('role'),
        index: Number(label('index')),
        pack: decode(pod.metadata.annotations?.['holdfast.dev/indexes'] ?? label('index')),
        current: Number(label('index')),
        attempt: Number(label('attempt')),
        createdAt: this.clock.now(),
        isRunning: false,
        hasRun: false,
        exitCodes: [],
        finishedWork: false,
        ownFailures: 0,
        restarts: 0,
        tracelessReboots: 0,
        disturbed: this.deleted.has(jobUid) || this.deleted.has(label('run-uid')),
      });
    }
    return this.#lives.get(uid);
  }

  /** Each seed leaves some kinds of fault out and makes others frequent, since one kind can hide another. */
  weightOf(fault: string): number {
    if (this.settings.only) return this.settings.only.includes(fault) ? 6 : 0;
    if (!this.#rates.has(fault)) this.#rates.set(fault, this.random.pick([0, 0, 1, 1, 4]));
    return this.#rates.get(fault);
  }

  strikes(fault: string, probability: number, subject = ''): boolean {
    if (!this.stormy || !this.random.chance(probability * this.weightOf(fault))) return false;
    this.note(fault, subject);
    return true;
  }

  /** As `strikes`, for a fault of an operator or of its way to the API server. */
  hinders(fault: string, probability: number, subject = ''): boolean {
    return !this.isSteady && this.strikes(fault, probability, subject);
  }

  note(what: string, subject = ''): void {
    this.seen[what] = (this.seen[what] ?? 0) + 1;
    this.say(() => `* ${what} ${subject}`);
  }

  say(line: () => string): void {
    this.settings.trace?.(
      `${((this.clock.now() - this.clock.start) / 1000).toFixed(3).padStart(9)} ${line()}`,
    );
  }

  /** Calls `act` after a wait of between `least` and `most` milliseconds. */
  soon(least: number, most: number, act: () => void): () => void {
    return this.clock.after(this.random.span(least, most), act);
  }
}
