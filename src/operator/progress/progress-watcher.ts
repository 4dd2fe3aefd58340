/** Watches the logs of Runs' pods for signs of progress. All that it knows is in memory: a new one starts from nothing. */
import type { Node, Pod } from '../../api/kubernetes.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { mainContainersOf, type Run } from '../../api/run.ts';
import { type ProgressSpec, type StallNote, stallNoteOf } from '../../api/run-progress.ts';
import { BAD_PATTERN, findingsOf, isWorthReporting, type Sign } from '../../engine/run/stalls/findings.ts';
import { podInfoOf } from '../../engine/run/pod-info.ts';
import { readTail, TAIL } from '../../engine/run/stalls/log-tail.ts';
import { isStalled, waitBetweenRounds } from '../../engine/run/stalls/silence.ts';
import { subjectsOf } from '../../engine/run/stalls/subjects.ts';
import type { LogFindings, Watched } from '../../engine/run/world.ts';
import { compilePattern } from '../../util/pattern.ts';
import type { Context } from '../context.ts';
import { patchPod } from '../runs/pod-patch.ts';
import { Lane } from './lane.ts';
import { SubjectWatch } from './subject-watch.ts';

/** The longest that a change in a Run's pods waits to be taken up. A pod that is over sooner is never read. */
const SYNC_DELAY = 10_000;
/** The last sign of progress is saved at most this often. */
const SIGN_INTERVAL = 30_000;

export interface Lanes {
  asked: Lane;
  unasked: Lane;
  checkpoints: Lane;
}

/** Runs that set `stallSeconds` have a budget to themselves, and so has the search for checkpoints. */
export function lanesOf(context: Context): Lanes {
  return {
    asked: new Lane(context, 16, { readsPerSecond: 100, bytesPerSecond: 4_000_000 }),
    unasked: new Lane(context, 4, { readsPerSecond: 10, bytesPerSecond: 400_000 }),
    checkpoints: new Lane(context, 8, {
      readsPerSecond: 100,
      bytesPerSecond: 4_000_000,
      // They last only for a grace period.
      streams: { all: 128, namespace: 64 },
    }),
  };
}

/** For one Run. */
export class ProgressWatcher {
  readonly #context: Context;
  readonly #lanes: Lanes;
  readonly #nodes: ReadonlyMap<string, Node>;
  readonly #changed: () => void;
  /** By the subjects' keys, each with the function that ends it. */
  readonly #watches = new Map<string, () => void>();
  readonly #notable = new Set<SubjectWatch>();
  /** For the stalled pods, by UID. */
  readonly #notes = new Map<string, StallNote>();
  #latest?: Watched;
  #namespace?: string;
  #hasBadPattern = false;
  #cancelSync?: () => void;
  #cancelSign?: () => void;
  #sign?: Sign;
  #shownSign?: Sign;

  constructor(context: Context, lanes: Lanes, nodes: ReadonlyMap<string, Node>, changed: () => void) {
    this.#context = context;
    this.#lanes = lanes;
    this.#nodes = nodes;
    this.#changed = changed;
  }

  get findings(): LogFindings {
    const found = findingsOf([...this.#notable], this.#shownSign, this.#latest?.spec.progress);
    return this.#hasBadPattern ? { ...found, unknown: BAD_PATTERN } : found;
  }

  /** Takes the members to watch, from each decision. */
  follow(run: Run, watched: Watched = { spec: run.spec, members: [] }): void {
    this.#latest = watched;
    this.#namespace = run.metadata.namespace;
    const { progress } = watched.spec;
    const isWanted =
      watched.members.length > 0 && (this.#context.readLogs !== false || progress?.stallSeconds);
    if (!isWanted && this.#watches.size === 0) return;
    const delay = Math.min(SYNC_DELAY, waitBetweenRounds(progress));
    this.#cancelSync ??= this.#context.clock.after(delay, () => this.#sync());
  }

  /** Puts a stalled pod's last lines on it, where they outlast this operator. The stop does not depend on that. */
  async annotate(pod: Pod): Promise<void> {
    if (stallNoteOf(pod)) return;
    const reread = async (): Promise<StallNote> => {
      const role = this.#latest?.spec.roles.find(({ name }) => name === podInfoOf(pod)?.role);
      const [container = ''] = role ? mainContainersOf(role) : [];
      const body = await this.#lanes.asked.reader.tail({ pod, container }, TAIL.fewestLines).catch(() => '');
      return { lines: readTail(body, TAIL.fewestLines, undefined).lastLines };
    };
    const note = this.#notes.get(pod.metadata.uid) ?? (await reread());
    this.#notes.delete(pod.metadata.uid);
    const annotations = { [ANNOTATIONS.stalled]: JSON.stringify(note) };
    await patchPod(this.#context.api, pod, { annotations }).catch(() => {});
  }

  stop(): void {
    this.#cancelSync?.();
    this.#cancelSign?.();
    for (const end of this.#watches.values()) end();
  }

  #sync(): void {
    this.#cancelSync = undefined;
    if (!this.#latest) return;
    const { spec, members } = this.#latest;
    const { progress } = spec;
    const pattern = progress?.pattern ? compilePattern(progress.pattern) : undefined;
    const hasBadPattern = Boolean(progress?.pattern) && !pattern;
    if (hasBadPattern !== this.#hasBadPattern) this.#changed();
    this.#hasBadPattern = hasBadPattern;
    const subjects = hasBadPattern ? [] : subjectsOf(spec, members, this.#nodes);
    const wanted = new Set(subjects.map(({ key }) => key));
    for (const [key, end] of this.#watches) if (!wanted.has(key)) end();

    const isAsked = Boolean(progress?.stallSeconds);
    const lane = this.#lanes[isAsked ? 'asked' : 'unasked'];
    for (const subject of subjects.filter(({ key }) => !this.#watches.has(key))) {
      const watch = new SubjectWatch(subject, lane.reader, this.#context.clock);
      const leave = lane.join(this.#namespace, waitBetweenRounds(progress), async (waited) => {
        await watch.round(waited, pattern, isAsked);
        if (this.#watches.get(subject.key) === end) this.#take(watch, progress);
      });
      const end = (): void => {
        leave();
        watch.close();
        this.#watches.delete(subject.key);
        if (this.#notable.delete(watch)) this.#changed();
      };
      this.#watches.set(subject.key, end);
    }
  }

  #take(watch: SubjectWatch, progress: ProgressSpec | undefined): void {
    if (isStalled(watch.silence, progress))
      for (const [uid, note] of watch.notes(progress)) this.#notes.set(uid, note);
    if (isWorthReporting(watch, progress)) {
      const isNews = !this.#notable.has(watch) || isStalled(watch.silence, progress);
      this.#notable.add(watch);
      if (isNews) this.#changed();
    } else if (this.#notable.delete(watch)) this.#changed();
    if (watch.sign && watch.sign.at > (this.#sign?.at ?? 0)) this.#sign = watch.sign;
    if (!this.#cancelSign) this.#showSign();
  }

  #showSign(): void {
    this.#cancelSign = undefined;
    if (this.#shownSign === this.#sign) return;
    this.#shownSign = this.#sign;
    this.#cancelSign = this.#context.clock.after(SIGN_INTERVAL, () => this.#showSign());
    this.#changed();
  }
}
