/** Reads one Run's logs for the lines that say that a checkpoint has been saved. */
import { withHealingDefaults } from '../../api/healing-settings.ts';
import type { Pod } from '../../api/kubernetes.ts';
import { mainContainersOf, type Run } from '../../api/run.ts';
import type { RunSpec } from '../../api/run-spec.ts';
import { stateOf } from '../../engine/run/nodes.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { readTail } from '../../engine/run/stalls/log-tail.ts';
import { worksTogether } from '../../engine/run/stalls/subjects.ts';
import type { CountedEnding, World } from '../../engine/run/world.ts';
import { sleep } from '../../util/clock.ts';
import { compilePattern, type Pattern } from '../../util/pattern.ts';
import { workingSince } from '../../verdict/account/pod-time.ts';
import type { Checkpoint } from '../../verdict/evidence.ts';
import type { Checkpoints, SavedFor } from '../caches/checkpoints.ts';
import type { Context } from '../context.ts';
import type { Lane } from './lane.ts';
import { LogCursor } from './log-cursor.ts';

/** A node that dies takes with it whatever its pods have printed since the last read. */
const BETWEEN_READS = 5000;
/** The longest that a replacement waits for the last lines of the pods that have ended. */
const LAST_READ_WAIT = 2000;
/** Of a large group's members that end together, the one that has been saving is read, and this many others. */
const MOST_OTHERS_READ = 16;

interface Watch {
  pod: Pod;
  cursors: LogCursor[];
  leave?: () => void;
  /** Once it is told to stop: whether its logs were followed to their ends. */
  followed?: Promise<boolean[]>;
  stopFollowing: AbortController;
  hasEnded?: boolean;
  isCutOff?: boolean;
}

export class CheckpointWatcher {
  readonly #context: Context;
  readonly #lane: Lane;
  readonly #checkpoints: Checkpoints;
  /** By the pods' UIDs. */
  readonly #watches = new Map<string, Watch>();
  #source?: string;
  #pattern?: Pattern;
  #savedFor: SavedFor = 'Pod';
  /** The member that last saved for those that work together. While it runs, no other is polled. */
  #saver?: Watch;

  constructor(context: Context, lane: Lane, checkpoints: Checkpoints) {
    this.#context = context;
    this.#lane = lane;
    this.#checkpoints = checkpoints;
  }

  /** Takes the Run's pods before each decision. */
  follow(run: Run, { pods, nodes, defaults }: World): void {
    const { spec } = withHealingDefaults(run, defaults);
    const source = this.#context.readLogs === false ? undefined : spec.progress?.checkpointPattern;
    if (source !== this.#source) {
      this.stop();
      [this.#source, this.#pattern] = [source, source ? compilePattern(source) : undefined];
    }
    if (!this.#pattern) return;
    this.#savedFor = spec.restartScope === 'Group' ? 'Attempt' : worksTogether(spec) ? 'Run' : 'Pod';
    const present = new Set(pods.map(({ metadata }) => metadata.uid));
    for (const [uid, watch] of this.#watches) if (!present.has(uid)) this.#drop(watch);
    for (const pod of pods) {
      const watch = this.#watches.get(pod.metadata.uid) ?? this.#open(pod, spec);
      const info = podInfoOf(pod);
      if (!watch || !info?.running || watch.hasEnded) continue;
      // Each read of a silent node would take a worker until it timed out.
      watch.isCutOff = stateOf(nodes.get(info.node ?? '')).state !== 'Ready';
      watch.leave ??= this.#lane.join(pod.metadata.namespace, BETWEEN_READS, () => this.#poll(watch));
      if (info.deleting && !watch.isCutOff) watch.followed ??= this.#followToEnd(watch);
    }
  }

  /** Reads the last lines of pods that have just ended. Undefined if there are none to read; else decide again. */
  readLastLines(endings: CountedEnding[]): Promise<unknown> | undefined {
    if (!this.#pattern) return undefined;
    const unread = endings.flatMap(({ evidence: { pod, run }, ending }) => {
      const watch = this.#watches.get(pod.metadata.uid);
      if (!watch || watch.hasEnded || run?.givenUp === 'Restarted') return [];
      const wasSaver = this.#saver === watch;
      watch.hasEnded = true;
      watch.leave?.();
      // A lost node would not answer.
      return run?.givenUp === 'NodeLost' || (ending.cause === 'Completed' && !wasSaver) ? [] : watch;
    });
    const needed = unread.filter((watch, i) => !this.#saver || this.#saver === watch || i < MOST_OTHERS_READ);
    return needed.length > 0 ? this.#readWithinWait(needed) : undefined;
  }

  stop(): void {
    for (const watch of this.#watches.values()) this.#drop(watch);
  }

  #open(pod: Pod, { roles }: RunSpec): Watch | undefined {
    const role = roles.find(({ name }) => name === podInfoOf(pod)?.role);
    if (!role || workingSince({ pod }) === undefined) return undefined;
    const cursors = mainContainersOf(role).map(
      (container) => new LogCursor({ pod, container }, this.#lane.reader, this.#context.clock),
    );
    const watch = { pod, cursors, stopFollowing: new AbortController() };
    this.#watches.set(pod.metadata.uid, watch);
    return watch;
  }

  #drop(watch: Watch): void {
    watch.hasEnded = true;
    watch.leave?.();
    watch.stopFollowing.abort();
    this.#watches.delete(watch.pod.metadata.uid);
  }

  #note(watch: Watch, found: Checkpoint): void {
    this.#checkpoints.note(watch.pod, this.#savedFor, found);
    if (found.at && this.#savedFor !== 'Pod' && !watch.hasEnded) this.#saver = watch;
  }

  async #poll(watch: Watch): Promise<void> {
    const isWanted = !this.#saver || this.#saver === watch || this.#saver.hasEnded;
    if (isWanted && !watch.isCutOff) await this.#read(watch);
  }

  /** False if a log could not be read. */
  async #read(watch: Watch): Promise<boolean> {
    const readings = await Promise.all(watch.cursors.map((cursor) => cursor.read(this.#pattern, false)));
    const read = readings.filter(({ error }) => !error);
    for (const { stampedAt, missedLines } of read)
      this.#note(watch, { at: stampedAt, mayBeLater: missedLines });
    return read.length === readings.length;
  }

  /** A kubelet removes a deleted pod's logs as soon as it has stopped, with what the program printed on SIGTERM. */
  #followToEnd(watch: Watch): Promise<boolean[]> {
    const take = (lines: string): void => {
      const { sign, finding } = this.#lane.reader.timed(() =>
        readTail(lines, Infinity, undefined, this.#pattern),
      );
      if (finding === 'Unreadable') throw new Error('the node sent an error in place of the log');
      if (sign) this.#note(watch, { at: sign.at });
    };
    const options = { signal: watch.stopFollowing.signal, isFirst: this.#saver === watch };
    const following = watch.cursors.map(({ log }) => this.#lane.reader.follow(log, take, options));
    // The streams begin only a few lines back.
    return this.#poll(watch).then(() => Promise.all(following));
  }

  async #readWithinWait(watches: Watch[]): Promise<void> {
    const unread = new Set(watches);
    const reads = watches.map(async (watch) => {
      if ((await this.#read(watch)) || (await watch.followed)?.every(Boolean)) unread.delete(watch);
    });
    const waiting = new AbortController();
    await Promise.race([Promise.all(reads), sleep(this.#context.clock, LAST_READ_WAIT, waiting.signal)]);
    waiting.abort();
    for (const watch of unread)
      if (this.#savedFor === 'Pod' || watch === (this.#saver ?? watch))
        this.#note(watch, { mayBeLater: true });
  }
}
