import { readFileSync } from 'node:fs';
import { Collector } from '../../src/verdict/collector.ts';
import { joinPieces } from '../../src/verdict/read/pieces.ts';
import { Scanner } from '../../src/verdict/read/scanner.ts';
import { buildReport } from '../../src/verdict/report.ts';
import { parseTarget } from '../../src/verdict/target.ts';

const START = Date.parse('2026-03-01T10:00:00Z');

/** Tests tell time in seconds since the pod was created. */
export const instant = (seconds: number) => START + seconds * 1000;
export const stamp = (seconds: number) => new Date(instant(seconds)).toISOString().replace('.000', '');

export const running = (name = 'main') => ({
  name,
  restartCount: 0,
  state: { running: { startedAt: stamp(1) } },
});

export const exited = (exitCode: number, at: number, more = {}, name = 'main') => ({
  name,
  restartCount: 0,
  state: {
    terminated: {
      exitCode,
      reason: exitCode ? 'Error' : 'Completed',
      startedAt: stamp(1),
      finishedAt: stamp(at),
      ...more,
    },
  },
});

export const target = (reason: string, at: number, message = '') => ({
  type: 'DisruptionTarget',
  status: 'True',
  reason,
  message,
  lastTransitionTime: stamp(at),
});

/** Metadata while the grace period runs, and after the kubelet's closing delete. */
export const deleting = (at: number) => ({
  generation: 2,
  deletionTimestamp: stamp(at + 30),
  deletionGracePeriodSeconds: 30,
});
export const closed = (at: number) => ({
  generation: 2,
  deletionTimestamp: stamp(at),
  deletionGracePeriodSeconds: 0,
});

export function pod(phase: string, containers: any[], { metadata, spec, ...status }: any = {}): any {
  const names = containers.length > 0 ? containers.map(({ name }) => name) : ['main'];
  return {
    kind: 'Pod',
    metadata: {
      name: 'train-0',
      namespace: 'ml',
      uid: 'pod-uid',
      resourceVersion: '1',
      generation: 1,
      creationTimestamp: stamp(0),
      ownerReferences: [{ kind: 'Job', name: 'train', uid: 'job-uid', controller: true }],
      ...metadata,
    },
    spec: { nodeName: 'n1', restartPolicy: 'Never', containers: names.map((name) => ({ name })), ...spec },
    status: { phase, startTime: stamp(0), containerStatuses: containers, ...status },
  };
}

export function node({ ready = 'True', since = -100, taints = [], labels = {} }: any = {}): any {
  return {
    kind: 'Node',
    metadata: { name: 'n1', uid: 'node-uid', resourceVersion: '1', labels },
    spec: { taints },
    status: { conditions: [{ type: 'Ready', status: ready, lastTransitionTime: stamp(since) }] },
  };
}

export function event(
  reason: string,
  message: string,
  at: number,
  component = 'kubelet',
  about: any = {},
): any {
  return {
    kind: 'Event',
    metadata: { name: `${reason}.${at}`, uid: `${reason}.${at}`, resourceVersion: '1' },
    involvedObject: {
      kind: 'Pod',
      name: 'train-0',
      namespace: 'ml',
      uid: 'pod-uid',
      fieldPath: 'spec.containers{main}',
      ...about,
    },
    reason,
    message,
    source: { component },
    firstTimestamp: stamp(at),
    lastTimestamp: stamp(at),
  };
}

export function request(action: string, username: string, at: number, more = {}): any {
  return {
    action,
    username,
    at: instant(at),
    resource: 'pods',
    namespace: 'ml',
    name: 'train-0',
    outcome: 'attempted',
    ...more,
  };
}

/** What the engine tells the classifier about a Run's pod. */
export const run = (more = {}) => ({ mainContainers: ['main'], acceptExitZeroOnStop: false, ...more });

export const account = (name: string) => `system:serviceaccount:kube-system:${name}`;
export const jsonLines = (...records: unknown[]) =>
  records.map((record) => `${JSON.stringify(record)}\n`).join('');
export const read = (path: string) => readFileSync(path, 'utf8');

export function scan(texts: string[], about?: string, pieceLength = Infinity) {
  const collector = new Collector(about ? parseTarget(about) : undefined);
  const results = texts.map((text) => {
    const scanner = new Scanner(collector);
    for (let at = 0; at < text.length; at += pieceLength) scanner.write(text.slice(at, at + pieceLength));
    return scanner.end();
  });
  joinPieces(collector);
  return { ...buildReport(collector, { now: Date.parse('2026-12-31T00:00:00Z') }), results, collector };
}
