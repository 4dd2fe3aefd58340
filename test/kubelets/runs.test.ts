/** Runs on the kubelets of any cluster that has Holdfast's CRDs, in a namespace of their own. See docs/testing.md. */
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { Client } from '../../src/kube/client.ts';
import { loadKubeconfig } from '../../src/kube/kubeconfig.ts';
import { INCIDENTS, NAMESPACES, PODS, RUNS } from '../../src/kube/resources.ts';
import { installCrds } from '../../src/install/crds.ts';
import { startOperator } from '../../src/operator/operator.ts';
import { describeNeeding } from '../support/needs.ts';
import { eventually } from '../support/stage.ts';

const {
  HOLDFAST_TEST_KUBECONFIG: kubeconfig,
  HOLDFAST_TEST_IMAGE: image = 'busybox:1.36',
  HOLDFAST_TEST_INSTALL: install,
  HOLDFAST_TEST_OWN_OPERATOR: ownOperator,
  HOLDFAST_TEST_POWER_OFF: powerOff,
} = process.env;

const namespace = `holdfast-test-${randomUUID().slice(0, 8)}`;
const ref = (name: string) => ({ namespace, name });
/** The first attempt waits to be stopped, and any other succeeds. */
const untilStopped = (onTerm: string) =>
  `[ "$HOLDFAST_ATTEMPT" = 0 ] || exit 0; trap '${onTerm}' TERM; echo ready; while :; do sleep 1 & wait; done`;
const HOG = 'hoard=x; while :; do hoard="$hoard$hoard"; sleep 0.1; done';
const LIMITED = { resources: { limits: { memory: '32Mi' } } };

// Never the usual kubeconfig: a test must not reach a cluster by accident.
describeNeeding('HOLDFAST_TEST_KUBECONFIG', Boolean(kubeconfig), 'on real kubelets', () => {
  let api, operator;
  const start = async () => {
    if (!ownOperator)
      operator = await startOperator({ api, log: pino({ level: 'error' }), namespaces: [namespace] });
  };
  beforeAll(async () => {
    api = new Client(loadKubeconfig({ kubeconfig }).connection);
    if (install) await installCrds(api);
    await api.create(NAMESPACES, { metadata: { name: namespace } });
    await start();
  });
  afterAll(async () => {
    await api.delete(NAMESPACES, { name: namespace });
    await eventually(async () =>
      (await listAll(api, PODS, { namespace })).every(({ metadata }) => !metadata.finalizers?.length),
    );
    await operator?.stop();
    await api.close();
  });

  function submit(name: string, script: string, { container = {}, pod = {}, role = {}, ...spec } = {}) {
    const main = { name: 'main', image, command: ['sh', '-c', script], ...container };
    const template = {
      spec: { terminationGracePeriodSeconds: 5, ...pod, containers: [main, ...(pod.containers ?? [])] },
    };
    const body = { roles: [{ name: 'w', template, ...role }], retries: { failures: 0 }, ...spec };
    return api.create(RUNS, { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: ref(name), spec: body });
  }
  const ready = (pod: string) => eventually(async () => (await text(api.logs(ref(pod)))).includes('ready'));
  const evict = (pod: string) =>
    api.create(
      PODS,
      { apiVersion: 'policy/v1', kind: 'Eviction', metadata: ref(pod) },
      { subresource: 'eviction' },
    );
  const ended = (name: string) =>
    eventually(
      async () => (await api.get(RUNS, ref(name))).status,
      (status) => expect(status.completionTime).toBeDefined(),
    );

  it.concurrent.each([
    ['evicted', 'exit 143', evict, { Evicted: 1 }],
    ['exits-0', 'exit 0', evict, { Evicted: 1 }],
    ['ignores-term', '', evict, { Evicted: 1 }],
    ['deleted', 'exit 0', (pod) => api.delete(PODS, ref(pod)), { Deleted: 1 }],
    ['forced', 'exit 0', (pod) => api.delete(PODS, ref(pod), { gracePeriodSeconds: 0 }), { Deleted: 1 }],
    ['says-done', 'echo holdfast:done > /dev/termination-log; exit 0', evict, undefined],
  ])('a pod that is stopped costs no retry: %s', async (name, onTerm, stop, causes) => {
    await submit(name, untilStopped(onTerm));
    await ready(`${name}-w-0-0`);
    await stop(`${name}-w-0-0`);
    const { phase, failures, disruptionsByCause } = await ended(name);
    expect([phase, failures, disruptionsByCause]).toEqual(['Succeeded', 0, causes]);
  });

  it.concurrent.each([
    ['saves-at-once', 'echo saved; exit 0'],
    ['saves-slowly', 'sleep 2; echo saved; exit 143'],
  ])('a checkpoint on SIGTERM counts, though the kubelet then removes the log: %s', async (name, onTerm) => {
    await submit(name, `sleep 4; ${untilStopped(onTerm)}`, { progress: { checkpointPattern: '^saved' } });
    await ready(`${name}-w-0-0`);
    await evict(`${name}-w-0-0`);
    const { lostSeconds, maybeSavedSeconds, disruptions } = await ended(name);
    expect([disruptions, maybeSavedSeconds]).toEqual([1, undefined]);
    // The exit is noted a moment after the line.
    expect(lostSeconds).toBeLessThan(3);
  });

  it.concurrent('an input reaches a shell, an argument and the variable exactly', async () => {
    const input = `a  b'; $(HOLDFAST_INDEX) $$ "$HOME" \`id\` $é \\`;
    const command = ['sh', '-c', `printf '%s\\n' {} "$1" "$HOLDFAST_INPUT"`, 'sh', '{}'];
    await submit('input', '', { container: { command }, role: { inputs: { values: [input] } } });
    await ended('input');
    expect(await text(api.logs(ref('input-w-0-0')))).toBe(`${input}\n`.repeat(3));
  });

  it.concurrent.each([
    ['hangs', 'echo step 1', 'sleep 1', undefined],
    ['hangs-chatty', 'echo step 1', 'echo waiting; sleep 0.2', '^step'],
  ])(
    'a pod that hangs is stopped as stalled and retried, though it exits 0: %s',
    async (name, work, idle, pattern) => {
      const script = `[ "$HOLDFAST_ATTEMPT" = 0 ] || exit 0; trap 'exit 0' TERM; ${work}; while :; do ${idle}; done`;
      await submit(name, script, { progress: { stallSeconds: 2, pattern }, retries: { failures: 1 } });
      expect(await ended(name)).toMatchObject({
        phase: 'Succeeded',
        failuresByCause: { Stalled: 1 },
        disruptions: 0,
      });
      const { spec } = await eventually(async () =>
        (await listAll(api, INCIDENTS, { namespace })).find((one) => one.spec.pod === `${name}-w-0-0`),
      );
      expect(spec).toMatchObject({ cause: 'Stalled', exitCode: 0, chargedTo: 'failures' });
      expect(spec.evidence.map((fact) => fact.text)).toContain(
        `among its last lines: ${pattern ? 'waiting' : 'step 1'}`,
      );
    },
  );

  it.concurrent.each([
    // A busy kubelet takes seconds to report the exit, and until then the pod seems silent.
    ['prints', 'echo working', { stallSeconds: 10, startupSeconds: 10 }],
    // The runtime passes this bar on every four or five seconds, which is longer than the limit.
    ['draws-a-bar', 'printf "\\r%4000s" $i', { stallSeconds: 3 }],
  ])('a pod that makes progress is not stopped as stalled: %s', async (name, step, progress) => {
    const script = `for i in $(seq 20); do ${step}; sleep 1; done`;
    await submit(name, script, { progress });
    expect(await ended(name)).toMatchObject({
      phase: 'Succeeded',
      failures: 0,
      lastProgress: { pod: `${name}-w-0-0` },
    });
  });

  it.concurrent.each([
    ['memory', HOG, { container: LIMITED }, 'OutOfMemory'],
    ['command', '', { container: { command: ['/absent'] } }, 'BadCommand'],
    ['image', '', { container: { image: 'Not::Valid' } }, 'ImageUnavailable'],
    [
      'config',
      '',
      { container: { envFrom: [{ configMapRef: { name: 'absent' } }] }, deadlines: { startSeconds: 2 } },
      'BadConfig',
    ],
    ['in-place', 'exit 3', { pod: { restartPolicy: 'OnFailure' } }, 'Error'],
    ['deadline', untilStopped('exit 0'), { pod: { activeDeadlineSeconds: 15 } }, 'DeadlineExceeded'],
  ])("a pod's own failure is charged, and has an Incident: %s", async (name, script, settings, cause) => {
    await submit(name, script, settings);
    expect(await ended(name)).toMatchObject({
      phase: 'Failed',
      failuresByCause: { [cause]: 1 },
      disruptions: 0,
    });
    const [{ spec }] = await eventually(
      () => listAll(api, INCIDENTS, { namespace, labelSelector: `holdfast.dev/run=${name}` }),
      (all) => expect(all).toHaveLength(1),
    );
    expect(spec).toMatchObject({ cause, chargedTo: 'failures' });
  });

  it.concurrent.each(['Never', 'OnFailure'])(
    'a container that ran out of memory gets more: %s',
    async (restartPolicy) => {
      const name = `more-${restartPolicy.toLowerCase()}`;
      await submit(name, 'dd if=/dev/zero of=/dev/null bs=80M count=1', {
        container: LIMITED,
        pod: { restartPolicy },
        retries: { failures: 0, memory: { max: '1Gi' } },
      });
      const { phase, failures, excused, raisedMemory } = await ended(name);
      expect([phase, failures - excused, raisedMemory]).toMatchObject(['Succeeded', 0, [{ limit: '128Mi' }]]);
    },
  );

  it.concurrent(
    'a packed pod loses only the index under way to a memory kill, an eviction or an error',
    async () => {
      const script = `printf "at $HOLDFAST_INDEX"; case $HOLDFAST_INDEX.$HOLDFAST_ATTEMPT in
      2.0) ${HOG};; 5.0) ${untilStopped('exit 0')};; 8.0) echo ', no good' >&2; exit 3;; esac`;
      await submit('packed', script, {
        container: LIMITED,
        role: { replicas: 10, indexesPerPod: 10 },
        retries: { failures: 1 },
      });
      await ready('packed-w-3-0');
      await evict('packed-w-3-0');
      expect(await ended('packed')).toMatchObject({
        phase: 'Succeeded',
        succeeded: 10,
        failures: 2,
        disruptions: 1,
      });
      const verdicts = async () =>
        (await listAll(api, INCIDENTS, { namespace, labelSelector: 'holdfast.dev/run=packed' }))
          .map(({ spec }) => spec)
          .toSorted((a, b) => a.member.localeCompare(b.member));
      await eventually(verdicts, (all) =>
        expect(all).toMatchObject([
          { pod: 'packed-w-0-0', member: 'w/2', cause: 'OutOfMemory' },
          { pod: 'packed-w-3-0', member: 'w/5', cause: 'Evicted' },
          { pod: 'packed-w-6-0', member: 'w/8', cause: 'Error', terminationMessage: 'at 8, no good' },
        ]),
      );
    },
  );

  it.concurrent('a packed Run is refused in clear words where there is no shell', async () => {
    await submit('no-shell', 'true', {
      container: { volumeMounts: [{ name: 'nothing', mountPath: '/bin' }] },
      pod: { volumes: [{ name: 'nothing', emptyDir: {} }] },
      role: { replicas: 2, indexesPerPod: 2 },
      retries: { failures: 3 },
    });
    expect(await ended('no-shell')).toMatchObject({
      failures: 1,
      message: expect.stringContaining('has no /bin/sh'),
    });
  });

  it.concurrent('a sidecar is stopped when the main container is done', async () => {
    const proxy = { name: 'proxy', image, command: ['sh', '-c', untilStopped('exit 143')] };
    await submit('sidecar', 'true', { pod: { containers: [proxy] }, role: { mainContainer: 'main' } });
    expect(await ended('sidecar')).toMatchObject({ phase: 'Succeeded', failures: 0, disruptions: 0 });
    await eventually(async () => !(await api.get(PODS, ref('sidecar-w-0-0'))));
  });

  it.concurrent('a group restarts once, for the rank that ran out of memory', async () => {
    const script = `[ "$HOLDFAST_INDEX$HOLDFAST_ATTEMPT" = 10 ] && { ${HOG}; }; ${untilStopped('exit 1')}`;
    await submit('group', script, {
      container: LIMITED,
      role: { replicas: 3 },
      restartScope: 'Group',
      retries: { failures: 1 },
    });
    expect(await ended('group')).toMatchObject({
      phase: 'Succeeded',
      failures: 1,
      failuresByCause: { OutOfMemory: 1 },
      disruptions: 0,
    });
  });

  it.skipIf(ownOperator)(
    'finished work is told from stopped work, when both were evicted while the operator was away',
    async () => {
      await submit('late', `[ "$HOLDFAST_INDEX" = 0 ] && { sleep 8; exit 0; }; ${untilStopped('exit 0')}`, {
        role: { replicas: 2 },
      });
      await ready('late-w-1-0');
      await operator.stop();
      const succeeded = (pod: string) =>
        eventually(async () => (await api.get(PODS, ref(pod))).status.phase === 'Succeeded');
      await succeeded('late-w-0-0');
      await Promise.all([evict('late-w-0-0'), evict('late-w-1-0')]);
      await succeeded('late-w-1-0');
      await start();
      expect(await ended('late')).toMatchObject({
        phase: 'Succeeded',
        recentEndings: [{ pod: 'late-w-1-0', cause: 'Evicted' }],
      });
    },
  );

  it.skipIf(!powerOff)(
    'the pod of a node that is powered off is replaced, and not force-deleted',
    async () => {
      await submit('power', untilStopped('exit 143'), { deadlines: { unreachableNodeSeconds: 1 } });
      await ready('power-w-0-0');
      await promisify(execFile)('sh', [
        '-c',
        powerOff,
        'sh',
        (await api.get(PODS, ref('power-w-0-0'))).spec.nodeName,
      ]);
      expect(await ended('power')).toMatchObject({
        phase: 'Succeeded',
        failures: 0,
        disruptionsByCause: { NodeLost: 1 },
      });
      expect((await api.get(PODS, ref('power-w-0-0'))).metadata.deletionGracePeriodSeconds).toBe(5);
    },
  );
});
