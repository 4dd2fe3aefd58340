/** Writes Runs' Events in the background, at a rate that no storm can raise. They are best effort. */
import type { Counter } from 'prom-client';
import { controllerOf, type KubeObject, type Pod } from '../../api/kubernetes.ts';
import { jobOf } from '../../api/ownership.ts';
import type { Run } from '../../api/run.ts';
import type { RunStatus } from '../../api/run-status.ts';
import { messageOf } from '../../util/text.ts';
import { formatOfKind } from '../../formats/adoptable.ts';
import { keyOf, refOf } from '../../kube/api.ts';
import { doubling, sleep } from '../../util/clock.ts';
import { EVENTS } from '../../kube/resources.ts';
import type { WorkQueue } from '../../kube/work-queue.ts';
import { type Context, queueOf } from '../context.ts';
import { eventOf, withJob } from '../events.ts';
import { firstTimeWithin, Recent } from '../../util/recent.ts';
import { counter } from './instruments.ts';
import { type News, newsOf, podNews } from './run-news.ts';

type Lane = News['type'] | 'Pod';

/** Each kind of Event has its own rate limit and its own backlog, so that none crowds out another. */
const PAUSES: Record<Lane, number> = { Normal: 200, Warning: 200, Pod: 50 };
const MAX_UNSENT = 2000;
/** A write that takes longer goes on in the background, and its namespace's other Events wait for it. */
const PATIENCE = 1000;
/** The gap between one Run's Events on one topic doubles from the first of these to the second. */
const REPEAT_GAPS = [10_000, 300_000] as const;

interface Unsent extends News {
  run: string;
  firstAt: number;
  lastAt: number;
}

const laneOf = ({ to, type }: News): Lane => (to === 'Job' ? 'Pod' : type);

function subjectsOf(run: Run, { to }: News): KubeObject[] {
  const owner = to === 'Controller' ? controllerOf(run) : to && jobOf(run);
  return withJob(run, owner).slice(to === 'Job' ? 1 : 0);
}

export class RunEvents {
  readonly #context: Context;
  readonly #runs: ReadonlyMap<string, Run>;
  /** By the Run's UID, then by topic. */
  readonly #unsent = new Map<string, Map<string, Unsent>>();
  readonly #lanes: Record<Lane, { queue: WorkQueue; size: number }>;
  readonly #sent: Recent<{ times: number; at: number }>;
  readonly #results: Counter;
  readonly #isNewFailure: (key: string) => boolean;
  /** The namespaces with a slow write still in flight. */
  readonly #slow = new Set<string | undefined>();
  readonly #stopping = new AbortController();

  constructor(context: Context, runs: ReadonlyMap<string, Run>) {
    this.#context = context;
    this.#runs = runs;
    const queue = (name: string): WorkQueue => queueOf(context, 'event', 1, (key) => this.#send(key), name);
    this.#lanes = {
      Normal: { queue: queue('normal-event'), size: 0 },
      Warning: { queue: queue('warning-event'), size: 0 },
      Pod: { queue: queue('pod-event'), size: 0 },
    };
    this.#sent = new Recent(context.clock, { age: 2 * REPEAT_GAPS[1], size: 10_000 });
    this.#isNewFailure = firstTimeWithin(context.clock, 60_000);
    this.#results = counter(
      context,
      { name: 'holdfast_run_events_total', help: 'Events about Runs, by their fate.' },
      ['written', 'failed', 'dropped'].map((result) => ({ result })),
    );
  }

  start(): void {
    for (const { queue } of Object.values(this.#lanes)) queue.start();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(Object.values(this.#lanes).map(({ queue }) => queue.stop()));
  }

  /** `run` is the copy from before the save. */
  saved({ metadata, status: before }: Run, after: RunStatus): void {
    for (const unsent of this.#unsent.get(metadata.uid)?.values() ?? [])
      if (!unsent.holdsAt(after)) this.#take(metadata.uid, unsent.topic);
    for (const news of newsOf(before, after)) this.#add(metadata.uid, keyOf(metadata), news);
  }

  /** Tells an adopted job of a pod that was created or deleted for it. */
  podChanged(run: Run, change: 'created' | 'deleted', pod: Pod): void {
    const job = jobOf(run);
    const format = job && formatOfKind(job);
    if (format) this.#add(run.metadata.uid, keyOf(run.metadata), podNews(format, change, pod));
  }

  #add(uid: string, run: string, news: News): void {
    const now = this.#context.clock.now();
    const topics = this.#unsent.get(uid) ?? new Map<string, Unsent>();
    const earlier = topics.get(news.topic);
    if (earlier) {
      Object.assign(earlier, { message: news.message, count: earlier.count + news.count, lastAt: now });
      return;
    }
    const lane = this.#lanes[laneOf(news)];
    if (lane.size >= MAX_UNSENT) return this.#results.inc({ result: 'dropped' });
    lane.size++;
    this.#unsent.set(uid, topics.set(news.topic, { ...news, run, firstAt: now, lastAt: now }));
    const key = `${uid}/${news.topic}`;
    const sent = this.#sent.get(key);
    const gap = sent ? sent.at + doubling(sent.times, ...REPEAT_GAPS) - now : 0;
    lane.queue.addAfter(key, Math.max(news.delay, gap));
  }

  #take(uid: string, topic: string): Unsent | undefined {
    const topics = this.#unsent.get(uid);
    const unsent = topics?.get(topic);
    if (!topics || !unsent) return undefined;
    topics.delete(topic);
    if (topics.size === 0) this.#unsent.delete(uid);
    const lane = this.#lanes[laneOf(unsent)];
    lane.size--;
    lane.queue.forget(`${uid}/${topic}`);
    return unsent;
  }

  async #send(key: string): Promise<void> {
    const { clock, log } = this.#context;
    const [uid = '', topic = ''] = key.split('/');
    const next = this.#unsent.get(uid)?.get(topic);
    if (next && this.#slow.has(refOf(next.run).namespace))
      return this.#lanes[laneOf(next)].queue.addAfter(key, PATIENCE);
    const unsent = this.#take(uid, topic);
    const run = unsent && this.#runs.get(unsent.run);
    if (!unsent || run?.metadata.uid !== uid || !run.status || !unsent.holdsAt(run.status)) return;

    this.#sent.set(key, { times: (this.#sent.get(key)?.times ?? 0) + 1, at: clock.now() });
    if (unsent.reason === 'Waiting')
      log.info({ run: unsent.run, reason: run.status.reason, summary: run.status.message }, 'waiting');
    const { namespace } = run.metadata;
    const written = new AbortController();
    const write = this.#write(run, unsent).finally(() => written.abort());
    await sleep(clock, PATIENCE, written.signal);
    if (!written.signal.aborted) {
      this.#slow.add(namespace);
      void write.then(() => this.#slow.delete(namespace));
    }
    await sleep(clock, PAUSES[laneOf(unsent)], this.#stopping.signal);
  }

  async #write(run: Run, unsent: Unsent): Promise<void> {
    const { api, log } = this.#context;
    try {
      for (const subject of subjectsOf(run, unsent))
        await api.create(
          EVENTS,
          eventOf(subject, `${unsent.topic}.${unsent.firstAt.toString(36)}`, unsent, unsent),
        );
      this.#results.inc({ result: 'written' });
    } catch (error) {
      this.#results.inc({ result: 'failed' });
      if (this.#isNewFailure(run.metadata.namespace ?? ''))
        log.warn({ run: unsent.run, reason: unsent.reason, error: messageOf(error) }, 'cannot save an Event');
    }
  }
}
