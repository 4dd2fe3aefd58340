/** Drives the pure engine by hand: applies each decision as the operator would, on a clock of its own. */
import { parseRunSpec } from '../../src/api/run.ts';
import { decide } from '../../src/engine/run/decide.ts';
import { buildPod } from '../../src/engine/run/objects.ts';
import { formatTime } from '../../src/util/time.ts';
import { updateWatchHistory } from '../../src/verdict/watch-history.ts';
import * as build from '../support/builders.ts';

export function specOf(input) {
  const parsed = parseRunSpec({ roles: [build.role()], ...input });
  if (!parsed.ok) throw new Error(JSON.stringify(parsed.problems));
  return parsed.spec;
}

export class Rig {
  now = Date.parse('2026-03-01T00:00:00Z');
  run;
  decision;
  refusals = [];
  withdrawal;
  defaults;
  admittedByKueue;
  quota;
  autopilot;
  /** By `role-index-attempt`. */
  readonly pods = new Map<string, any>();
  readonly nodes = new Map();
  readonly created: string[] = [];
  readonly retired = new Map<string, any>();
  readonly #watchHistory = new Map();

  constructor(spec = {}) {
    const metadata = { name: 'r', namespace: 'ns', uid: 'run', resourceVersion: '1', generation: 1 };
    this.run = { metadata, spec: specOf(spec) };
    for (const name of ['a', 'b', 'c']) this.setNode(name, 'True');
    this.step();
  }

  get status() {
    return this.run.status;
  }

  get live() {
    return [...this.pods.keys()].toSorted();
  }

  get world() {
    return {
      now: this.now,
      pods: [...this.pods.values()],
      nodes: this.nodes,
      refusals: this.refusals,
      withdrawal: this.withdrawal,
      defaults: this.defaults,
      admittedByKueue: this.admittedByKueue,
      quota: this.quota,
      autopilot: this.autopilot,
      evidenceOf: (pod) => ({ watchHistory: this.#watchHistory.get(pod.metadata.uid) }),
    };
  }

  /** Decides until nothing more follows. */
  step() {
    for (let passes = 0; passes < 100; passes++) if (!this.pass()) return this;
    throw new Error('the engine does not settle');
  }

  /** With `act` false, the operator crashes right after the save. */
  pass(act = true) {
    this.decision = decide(this.run, this.world);
    const { status, actions, change } = this.decision;
    this.run = { ...this.run, status };
    if (!act) return true;
    for (const retirement of actions.retirements) {
      const key = retirement.pod.metadata.uid;
      this.retired.set(key, retirement);
      if (retirement.stop) this.delete(key);
      if (retirement.release) this.pods.delete(key);
    }
    for (const start of actions.starts) {
      const key = `${start.role.name}-${start.index}-${start.attempt}`;
      const pod = buildPod(this.run, start);
      const metadata = { ...pod.metadata, uid: key, generation: 1, creationTimestamp: formatTime(this.now) };
      this.pods.set(key, { ...pod, metadata, status: { phase: 'Pending' } });
      this.created.push(key);
    }
    return change !== 'none' || actions.starts.length + actions.retirements.length > 0;
  }

  wait(seconds: number) {
    this.now += seconds * 1000;
    return this.step();
  }

  edit(change: (spec) => void) {
    const spec = structuredClone(this.run.spec);
    change(spec);
    this.run = {
      ...this.run,
      spec,
      metadata: { ...this.run.metadata, generation: this.run.metadata.generation + 1 },
    };
    return this.step();
  }

  setNode(name: string, ready: string, taints = []) {
    this.nodes.set(name, {
      metadata: { name, uid: name },
      spec: { taints },
      status: build.nodeStatus(ready, this.now),
    });
    return this;
  }

  update(key: string, change: (pod) => object) {
    const before = this.pods.get(key);
    if (!before) throw new Error(`there is no pod ${key}, only ${this.live.join(', ')}`);
    const pod = { ...before, ...change(before) };
    this.pods.set(key, pod);
    this.#watchHistory.set(key, updateWatchHistory(this.#watchHistory.get(key), pod));
    return this;
  }

  bind(key: string, nodeName = 'a') {
    return this.update(key, (pod) => ({ spec: { ...pod.spec, nodeName: pod.spec.nodeName ?? nodeName } }));
  }

  start(key: string, nodeName = 'a') {
    return this.bind(key, nodeName).update(key, (pod) => ({ status: build.runningStatus(pod, this.now) }));
  }

  startAll() {
    for (const [key, pod] of this.pods) if (pod.status.phase === 'Pending') this.start(key);
    return this.step();
  }

  exit(key: string, code: number, exit: build.Exit = {}) {
    return this.bind(key).update(key, (pod) => ({ status: build.exitedStatus(pod, code, this.now, exit) }));
  }

  delete(key: string, grace = 30) {
    return this.update(key, ({ metadata }) =>
      metadata.deletionTimestamp
        ? {}
        : {
            metadata: {
              ...metadata,
              generation: metadata.generation + 1,
              deletionTimestamp: formatTime(this.now + grace * 1000),
              deletionGracePeriodSeconds: grace,
            },
          },
    );
  }

  evict(key: string, reason = 'EvictionByEvictionAPI') {
    return this.update(key, ({ status }) => ({
      status: {
        ...status,
        conditions: [...(status.conditions ?? []), build.disruptionTarget(reason, this.now)],
      },
    })).delete(key);
  }

  variable(key: string, name: string) {
    return this.pods.get(key).spec.containers[0].env.find((variable) => variable.name === name)?.value;
  }
}
