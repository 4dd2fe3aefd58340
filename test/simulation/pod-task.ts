/** One pod on a machine: its program, and what a kubelet makes of it. */
import { isFinished, type Pod } from '../../src/api/kubernetes.ts';
import { formatTime } from '../../src/util/time.ts';
import { PODS } from '../../src/kube/resources.ts';
import { Output } from './output.ts';
import { PackLoop } from './pack-loop.ts';
import { lacksMemory } from './resizing.ts';
import type { Life, World } from './world.ts';

export interface Host {
  readonly isConnected: boolean;
  /** Every program fails on it, and nothing says why. */
  readonly isBad: boolean;
  /** Kubelets before 1.34 do not. */
  readonly reportsGeneration: boolean;
  /** By the machine's own clock. */
  now(): number;
  /** A member of a group has died, which its peers may not survive. */
  onDeath(life: Life): void;
}

/** The kubelet's own reason to stop a pod. */
export interface Verdict {
  reason: string;
  message: string;
  /** It sets DisruptionTarget. Otherwise the pod is to blame. */
  disrupts?: boolean;
}

const OWN_FAILURES = {
  'program failed': { exitCode: 1, reason: 'Error' },
  'program failed with 42': { exitCode: 42, reason: 'Error' },
  'out of memory': { exitCode: 137, reason: 'OOMKilled' },
  'bad command': { exitCode: 128, reason: 'StartError' },
};
const ANSWERS_TO_SIGTERM = {
  'stopped with 143': { exitCode: 143, reason: 'Error' },
  'stopped with 1': { exitCode: 1, reason: 'Error' },
  'stopped with 42': { exitCode: 42, reason: 'Error' },
  'stopped with 0, unfinished': { exitCode: 0, reason: 'Completed' },
  'stopped with 0, done': { exitCode: 0, reason: 'Completed', message: 'holdfast:done' },
  'ignored SIGTERM': { exitCode: 137, reason: 'Error' },
};
const NEVER_RAN = { exitCode: 137, reason: 'ContainerStatusUnknown' };
const LOST_IN_REBOOT = { exitCode: 255, reason: 'Unknown' };
/** On a pod that may be waited for without end: if its image cannot be pulled, that passes. */
export const IMAGE_RETURNS = 'example.com/image-returns';

export class PodTask {
  readonly life: Life;
  readonly #world: World;
  readonly #host: Host;
  readonly #pod: Pod;
  readonly #startedAt: number;
  #generation: number;
  #state;
  /** The record of a reboot that was too quick for the node controller. */
  #onlyTrace;
  #lastState;
  #verdict?: Verdict;
  #loop?: PackLoop;
  #isStopping = false;
  #hasEnded = false;
  #sawDeletion = false;
  #cancelProgram?: () => void;
  #cancelDeadline?: () => void;

  constructor(world: World, host: Host, pod: Pod) {
    this.life = world.lifeOf(pod);
    this.#world = world;
    this.#host = host;
    this.#pod = pod;
    this.#startedAt = host.now();
    this.#generation = pod.metadata.generation;
    if (!pod.metadata.deletionTimestamp) this.#admit();
  }

  get isRunning(): boolean {
    return this.#cancelProgram !== undefined;
  }

  /** The kubelet sees a newer copy of the pod, or that there is none. */
  sync(pod: Pod | undefined, afterRestart = false): void {
    if (pod && (!this.#hasEnded || afterRestart)) this.#generation = pod.metadata.generation;
    const isDeleted = !pod || pod.metadata.deletionTimestamp !== undefined;
    if (isDeleted) this.#stop(Math.max(2, pod?.metadata.deletionGracePeriodSeconds ?? 0));
    if (afterRestart || (isDeleted && !this.#sawDeletion && this.#hasEnded)) this.#reportSoon();
    this.#sawDeletion = isDeleted;
  }

  /** False if it was not running, or was being stopped already. */
  stopFor(verdict: Verdict): boolean {
    if (!this.isRunning || this.#isStopping) return false;
    this.#verdict = verdict;
    if (verdict.disrupts) this.life.disturbed = true;
    // The earlier indexes of a packed pod have used up some of its limits.
    else if (this.life.current === this.life.index) this.life.ownFailures++;
    this.#stop(this.#pod.spec.terminationGracePeriodSeconds);
    return true;
  }

  tripOverPeer(): void {
    if (!this.isRunning) return;
    this.#world.note('died because a peer did', this.life.name);
    this.#exit({ exitCode: 1, reason: 'Error' });
  }

  cutPower(): void {
    if (!this.isRunning) return;
    this.#halt();
    this.#cancelDeadline?.();
    this.#host.onDeath(this.life);
  }

  /** The power is back, and the runtime has no idea how the container ended. */
  boot(isNoticed: boolean): void {
    if (!this.#state?.running || this.isRunning) return;
    this.#exit(LOST_IN_REBOOT);
    if (!isNoticed) this.#onlyTrace = this.#lastState;
  }

  #admit(): void {
    const world = this.#world;
    const { life } = this;
    if (world.strikes('rejected by the kubelet', 0.02, life.name)) {
      life.disturbed = true;
      this.#verdict = { reason: 'OutOfcpu', message: "Pod was rejected: Node didn't have enough resource" };
      this.#hasEnded = true;
    } else if (world.strikes('image unavailable', 0.02, life.name)) {
      life.ownFailures++;
      this.#state = { waiting: { reason: 'ImagePullBackOff', message: 'Back-off pulling image' } };
      if (this.#pod.metadata.annotations?.[IMAGE_RETURNS]) this.#pullLater();
    } else {
      this.#run();
      this.#watchDeadline();
    }
    this.#reportSoon();
  }

  #pullLater(): void {
    this.#world.soon(5000, 100_000, () => {
      if (this.#isStopping) return;
      if (!this.#host.isConnected) return this.#pullLater();
      this.#run();
      this.#reportSoon();
    });
  }

  #watchDeadline(): void {
    const seconds = this.#pod.spec.activeDeadlineSeconds;
    if (!seconds) return;
    const verdict = { reason: 'DeadlineExceeded', message: 'Pod was active on the node for too long' };
    this.#cancelDeadline = this.#world.clock.after(seconds * 1000, () => {
      if (this.stopFor(verdict)) this.#world.note('pod deadline', this.life.name);
    });
  }

  #run(): void {
    const world = this.#world;
    const { life } = this;
    this.#state = { running: { startedAt: formatTime(this.#host.now()) } };
    life.isRunning = life.hasRun = true;
    if (life.pack.length > 1) this.#loop = new PackLoop(world, life);
    const output = new Output(world, life);
    if (this.#host.isBad) {
      this.#cancelProgram = world.soon(200, 3000, () => {
        life.ownFailures++;
        this.#exit(OWN_FAILURES['program failed']);
      });
      return;
    }
    if (life.role === 'server') {
      this.#cancelProgram = () => {};
      return;
    }
    if (lacksMemory(world, this.#pod, life)) {
      this.#cancelProgram = world.soon(200, 5000, () => {
        life.ownFailures++;
        this.#exit(OWN_FAILURES['out of memory']);
      });
      return;
    }
    this.#work(output);
  }

  #work(output: Output): void {
    const world = this.#world;
    const { life } = this;
    this.#cancelProgram = output.run(() => {
      const failure = Object.keys(OWN_FAILURES)
        .filter((kind) => kind !== 'bad command' || life.current === life.index)
        .find((kind) => world.strikes(kind, 0.03, life.name));
      if (!failure && this.#loop?.advance()) return this.#work(new Output(world, life));
      if (failure) life.ownFailures++;
      else life.finishedWork = true;
      const reason =
        !failure && world.strikes('child out of memory', 0.02, life.name) ? 'OOMKilled' : 'Completed';
      this.#exit(OWN_FAILURES[failure] ?? { exitCode: 0, reason });
    });
  }

  #halt(): void {
    this.#cancelProgram?.();
    this.#cancelProgram = undefined;
    this.life.isRunning = false;
  }

  #stop(graceSeconds: number): void {
    if (this.#isStopping || this.#hasEnded) return;
    this.#isStopping = this.life.isStopping = true;
    if (!this.isRunning) return this.#state?.terminated ? this.#end() : this.#exit(NEVER_RAN);
    const world = this.#world;
    // An exit 0 in answer to a storage limit shows only in an Event, and nothing is promised about it.
    const overStorage = this.#verdict?.reason === 'Evicted' && !this.#verdict.disrupts;
    const answer = overStorage ? 'stopped with 143' : world.random.pick(Object.keys(ANSWERS_TO_SIGTERM));
    const grace = graceSeconds * 1000;
    this.#cancelProgram();
    this.#cancelProgram = world.soon(answer === 'ignored SIGTERM' ? grace : 10, grace, () => {
      world.note(answer, this.life.name);
      this.life.finishedWork = answer === 'stopped with 0, done';
      this.#exit(ANSWERS_TO_SIGTERM[answer]);
    });
  }

  #exit(ofProgram): void {
    const exit = this.#loop?.exitFor(ofProgram) ?? ofProgram;
    const wasRunning = this.isRunning;
    this.#halt();
    this.life.exitCodes.push(exit.exitCode);
    this.life.firstExitAt ??= this.#world.clock.now();
    const times = { startedAt: this.#state?.running?.startedAt, finishedAt: formatTime(this.#host.now()) };
    this.#state = { terminated: { ...exit, ...(exit !== NEVER_RAN && times) } };
    if (wasRunning && !this.life.finishedWork) this.#host.onDeath(this.life);
    if (exit.exitCode !== 0 && this.#pod.spec.restartPolicy === 'OnFailure' && !this.#isStopping) {
      this.#world.note('restarted in place', this.life.name);
      if (this.#onlyTrace && this.#onlyTrace === this.#lastState) this.life.tracelessReboots++;
      this.#lastState = this.#state;
      this.life.restarts++;
      this.#run();
    } else if (this.#isStopping || this.#pod.spec.containers.length === 1) {
      return this.#end();
    }
    this.#reportSoon();
  }

  #end(): void {
    this.#hasEnded = true;
    this.#cancelDeadline?.();
    this.#reportSoon();
  }

  #reportSoon(): void {
    const isSlow = this.#world.strikes('slow kubelet', 0.03, this.life.name);
    this.#world.soon(20, isSlow ? 10_000 : 1000, () => this.#report());
  }

  #report(): void {
    const { server } = this.#world;
    const { metadata } = this.#pod;
    const pod = server.get(PODS, metadata);
    if (!this.#host.isConnected || pod?.metadata.uid !== metadata.uid) return;
    const isFinal = isFinished(pod) && !this.#hasEnded;
    const status = { ...this.#status(), ...(isFinished(pod) && { phase: pod.status.phase }) };
    if (!isFinal) server.patch(PODS, metadata, { status }, { type: 'strategic', subresource: 'status' });
    if (this.#hasEnded && this.#sawDeletion) server.delete(PODS, metadata, { gracePeriodSeconds: 0 });
  }

  #status() {
    const state = this.#state;
    const verdict = this.#hasEnded ? this.#verdict : undefined;
    const finishedAt = state?.terminated?.finishedAt;
    const proxy = this.#hasEnded
      ? { terminated: { exitCode: 143, reason: 'Error', finishedAt } }
      : state?.waiting
        ? state
        : { running: { startedAt: formatTime(this.#startedAt) } };
    const containerStatuses = this.#pod.spec.containers.map(({ name }) =>
      name === 'main'
        ? { name, state, lastState: this.#lastState, restartCount: this.life.restarts }
        : { name, state: proxy, restartCount: 0 },
    );
    const allZero = containerStatuses.every((each) => each.state?.terminated?.exitCode === 0);
    const live = state?.waiting ? 'Pending' : 'Running';
    const target = verdict?.disrupts && {
      type: 'DisruptionTarget',
      status: 'True',
      reason: 'TerminationByKubelet',
      message: verdict.message,
      lastTransitionTime: finishedAt,
    };
    return {
      phase: this.#hasEnded ? (allZero && !verdict ? 'Succeeded' : 'Failed') : live,
      reason: verdict?.reason,
      message: verdict?.message,
      observedGeneration: this.#host.reportsGeneration ? this.#generation : undefined,
      startTime: formatTime(this.#startedAt),
      podIP: '10.0.0.7',
      conditions: [{ type: 'Ready', status: state?.running ? 'True' : 'False' }, target].filter(Boolean),
      containerStatuses: state && containerStatuses,
    };
  }
}
