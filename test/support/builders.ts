/** Runs, nodes, and pod statuses in the shapes that real kubelets report. */
import { formatTime } from '../../src/util/time.ts';

export const template = (spec = {}, metadata = {}) => ({
  metadata,
  spec: { containers: [{ name: 'main', image: 'example.com/work:1' }], ...spec },
});

export const role = (fields = {}) => ({ name: 'worker', template: template(), ...fields });

export const withSidecar = () =>
  template({
    containers: [
      { name: 'main', image: 'example.com/work:1' },
      { name: 'proxy', image: 'example.com/proxy:1' },
    ],
  });

export const nodeStatus = (ready: string, since: number) => ({
  conditions: [{ type: 'Ready', status: ready, lastTransitionTime: formatTime(since) }],
});

function report(pod, phase: string, stateOf: (container) => object) {
  const containerStatuses = pod.spec.containers.map((container) => {
    const before = pod.status?.containerStatuses?.find(({ name }) => name === container.name);
    const status = { name: container.name, image: container.image, imageID: '', restartCount: 0, ...before };
    const next = { ...status, ...stateOf(status) };
    return { ...next, ready: Boolean(next.state?.running) };
  });
  const ready = containerStatuses.every((status) => status.ready) ? 'True' : 'False';
  const others = (pod.status?.conditions ?? []).filter(({ type }) => type !== 'Ready');
  return {
    ...pod.status,
    phase,
    observedGeneration: pod.metadata.generation,
    conditions: [...others, { type: 'Ready', status: ready }],
    containerStatuses,
  };
}

export const runningStatus = (pod, now: number) => ({
  ...report(pod, 'Running', () => ({ state: { running: { startedAt: formatTime(now) } } })),
  podIP: '10.0.0.7',
  startTime: formatTime(now),
});

export const waitingStatus = (pod, reason: string, message = '') =>
  report(pod, 'Pending', () => ({ state: { waiting: { reason, message } } }));

export interface Exit {
  reason?: string;
  message?: string;
  /** Only this container exits, and the pod runs on. */
  container?: string;
}

const terminated = (status, exitCode: number, now: number, { reason, message }: Exit) => ({
  terminated: {
    exitCode,
    reason: reason ?? (exitCode === 0 ? 'Completed' : 'Error'),
    message,
    startedAt: status.state?.running?.startedAt ?? formatTime(now),
    finishedAt: formatTime(now),
  },
});

export function exitedStatus(pod, exitCode: number, now: number, exit: Exit = {}) {
  const phase = exit.container ? 'Running' : exitCode === 0 ? 'Succeeded' : 'Failed';
  return report(pod, phase, (status) =>
    (exit.container ?? status.name) === status.name ? { state: terminated(status, exitCode, now, exit) } : {},
  );
}

export const restartedStatus = (pod, exitCode: number, now: number, exit: Exit = {}) =>
  report(pod, 'Running', (status) => ({
    restartCount: status.restartCount + 1,
    lastState: terminated(status, exitCode, now, exit),
    state: { running: { startedAt: formatTime(now) } },
  }));

export const disruptionTarget = (reason: string, now: number) => ({
  type: 'DisruptionTarget',
  status: 'True',
  reason,
  lastTransitionTime: formatTime(now),
});

/** A stand-in for another project's CRD, which takes any object. */
export function schemalessCrd(apiVersion: string, kind: string, scope = 'Namespaced') {
  const [group, name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // Groups under k8s.io, such as Spark's, need this.
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved' } },
    spec: { group, scope, names: { kind, plural }, versions },
  };
}
