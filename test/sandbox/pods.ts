/** Bare pods in the namespace `default`, and ways to wait on them. */
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import {
  type Container,
  isFinished,
  type Metadata,
  type Pod,
  type PodSpec,
} from '../../src/api/kubernetes.ts';
import { type Api, listAll } from '../../src/kube/api.ts';
import { EVENTS, PODS } from '../../src/kube/resources.ts';
import { readProc } from '../../src/sandbox/runtime/membership.ts';
import { eventually } from '../support/stage.ts';

export const inDefault = (name: string) => ({ namespace: 'default', name });

export const sh = (script: string, more: Partial<Container> = {}): Container => ({
  name: 'main',
  image: 'ignored',
  command: ['sh', '-c', script],
  ...more,
});

export const node = (script: string, more: Partial<Container> = {}) =>
  sh('', { command: [process.execPath, '-e', script], ...more });

/** Prints `ready` once its trap is set, then idles. */
export const onSigterm = (action: string) =>
  `trap '${action}' TERM; echo ready; while :; do sleep 1 & wait; done`;

export const HELD = { finalizers: ['example.com/hold'] };

const PF_EXITING = 4;

/** A large process that has been killed takes a while to free its memory, and only then becomes a zombie. */
export function isAlive(pid: number) {
  const [, state, flags] = /\) (\w)(?: -?\d+){5} (\d+)/.exec(readProc(pid, 'stat')) ?? [];
  return state !== undefined && state !== 'Z' && !(Number(flags) & PF_EXITING);
}

export const exitOf = (pod: Pod) => pod.status?.containerStatuses?.[0]?.state?.terminated;

export function podsOf(api: () => Api) {
  const get = (name: string) => api().get(PODS, inDefault(name));
  const when = (name: string, holds: (pod: Pod) => unknown) =>
    eventually(
      () => get(name),
      (pod) => expect(pod && holds(pod), JSON.stringify(pod?.status)).toBeTruthy(),
    );
  const log = (name: string, container?: string) => text(api().logs(inDefault(name), { container }));
  const create = (name: string, main: Container, spec: Partial<PodSpec> = {}, metadata: Metadata = {}) => {
    const pod = {
      metadata: { ...inDefault(name), ...metadata },
      spec: { restartPolicy: 'Never', containers: [main], ...spec },
    };
    return api().create(PODS, pod, { strict: true });
  };
  return {
    get,
    when,
    log,
    create,
    ended: (name: string) => when(name, isFinished),
    /** Creates it, and waits until it runs and has printed `ready`. */
    async start(...args: Parameters<typeof create>) {
      await create(...args);
      const pod = await when(args[0], ({ status }) => status?.phase === 'Running');
      await eventually(async () => (await log(args[0], 'main')).includes('ready'));
      return pod;
    },
    /** Creates it, and gives its log when it has ended. */
    async output(...args: Parameters<typeof create>) {
      await create(...args);
      const pod = await when(args[0], isFinished);
      return (await log(args[0], 'main')) + (exitOf(pod)?.message ?? '');
    },
    event: (name: string, reason: string) =>
      eventually(
        async () =>
          (
            await listAll(api(), EVENTS, { fieldSelector: `involvedObject.name=${name},reason=${reason}` })
          )[0],
      ),
    evict: (name: string) =>
      api().create(
        PODS,
        { apiVersion: 'policy/v1', kind: 'Eviction', metadata: inDefault(name) },
        { subresource: 'eviction' },
      ),
  };
}
