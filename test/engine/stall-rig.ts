/** The engine with the operator's real log watcher, over kubelets' logs, on a virtual clock. */
import { pino } from 'pino';
import { lanesOf, ProgressWatcher } from '../../src/operator/progress/progress-watcher.ts';
import { sleep } from '../../src/util/clock.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { KubeletLog } from '../support/kubelet-log.ts';
import { Rig } from './rig.ts';

export class StallRig extends Rig {
  readonly clock = new VirtualClock();
  /** Stands in for the answer to a read. */
  fault?: (pod: string) => string | undefined;
  /** How far the operator's own clock has jumped. */
  jump = 0;
  reads = 0;
  watcher?: ProgressWatcher;
  readonly #logs = new Map<string, KubeletLog>();

  constructor(spec = {}) {
    super(spec);
    this.restartOperator();
    this.startAll();
  }

  override get world() {
    return { ...super.world, logs: this.watcher?.findings };
  }

  override pass(act = true) {
    const goesOn = super.pass(act);
    this.watcher?.follow(this.run, this.decision.watched);
    return goesOn;
  }

  /** The pods that have been told to stop. */
  get stopped() {
    return this.live.filter((key) => this.pods.get(key).metadata.deletionTimestamp);
  }

  condition(type: string) {
    return this.status.conditions.find((one) => one.type === type && one.status === 'True');
  }

  log(key = 'worker-0-0', container = 'main') {
    const name = `${key}/${container}`;
    if (!this.#logs.has(name)) this.#logs.set(name, new KubeletLog(() => this.clock.now()));
    return this.#logs.get(name);
  }

  restartOperator(options = {}) {
    this.watcher?.stop();
    const read = async function* (rig: StallRig, { uid }, settings) {
      rig.reads++;
      const answer = rig.fault?.(uid);
      yield* answer === undefined ? rig.log(uid, settings.container).read(settings) : [Buffer.from(answer)];
    };
    const context = {
      api: {
        logs: (pod, settings) => read(this, pod, settings),
        patch: async (_kind, { uid }, { metadata: { annotations } }) =>
          this.update(uid, ({ metadata }) => ({
            metadata: { ...metadata, annotations: { ...metadata.annotations, ...annotations } },
          })),
      },
      clock: { now: () => this.clock.now() + this.jump, after: this.clock.after.bind(this.clock) },
      log: pino({ level: 'silent' }),
      ...options,
    };
    this.watcher = new ProgressWatcher(context, lanesOf(context), this.nodes, () => {});
  }

  /** Lets time pass in steps, and calls `program` with the seconds so far before each. */
  async runFor(seconds: number, program: (second: number) => void = () => {}, step = 1) {
    for (let second = 0; second < seconds; second += step) {
      program(second);
      let isOver = false;
      void sleep(this.clock, step * 1000).then(() => (isOver = true));
      await this.clock.runUntil(() => isOver);
      this.now = this.clock.now();
      this.pass(false);
      for (const { pod, stalled } of this.decision.actions.retirements)
        if (stalled) await this.watcher.annotate(pod);
      this.step();
    }
    return this;
  }

  /** How long it takes until a pod is stopped. Infinity if none is within the limit. */
  async untilStopped(limit = 600, program: (second: number) => void = () => {}) {
    for (let second = 0; second < limit; second++) {
      await this.runFor(1, () => program(second));
      if (this.stopped.length > 0) return second + 1;
    }
    return Infinity;
  }
}
