import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { podCondition } from '../../src/api/kubernetes.ts';
import { Client } from '../../src/kube/client.ts';
import { CONFIG_MAPS, NODES, PODS } from '../../src/kube/resources.ts';
import { isReady } from '../../src/sandbox/node/heartbeat.ts';
import { describeCluster, startTestSandbox, type TestSandbox } from '../support/cluster.ts';
import { eventually } from '../support/stage.ts';
import { exitOf, HELD, inDefault, isAlive, node, onSigterm, podsOf, sh } from './pods.ts';
import { HAS } from '../support/versions.ts';

describeCluster('a pod on a sandbox node', () => {
  let sandbox: TestSandbox;
  const pods = podsOf(() => sandbox.api);
  beforeAll(async () => {
    sandbox = await startTestSandbox({
      flags: { 'kube-controller-manager': ['--node-monitor-grace-period=8s', '--node-monitor-period=1s'] },
    });
  });
  afterAll(() => sandbox?.stop());

  describe.concurrent('ends', () => {
    it('with its exit code and termination message', async () => {
      await pods.create('failing', sh('printf "disk full" > /dev/termination-log; exit 3'));
      const pod = await pods.ended('failing');
      expect([pod.status.phase, pod.status.observedGeneration]).toEqual([
        'Failed',
        HAS.observedGeneration ? 1 : undefined,
      ]);
      expect(exitOf(pod)).toMatchObject({ exitCode: 3, reason: 'Error', message: 'disk full' });
    });

    it('with the end of its log as the message, if it asks for that', async () => {
      await pods.create(
        'chatty',
        sh('seq 100; exit 1', { terminationMessagePolicy: 'FallbackToLogsOnError' }),
      );
      expect(exitOf(await pods.ended('chatty'))?.message).toMatch(/^21\n22\n.*\n100\n$/s);
    });

    it.each([
      ['absent', ['no-such-program'], '"no-such-program": executable file not found'],
      ['imageless', undefined, 'has no command'],
    ])('with StartError when its command is %s', async (name, command, message) => {
      await pods.create(name, sh('', { command }));
      expect(exitOf(await pods.ended(name))).toMatchObject({
        exitCode: 128,
        reason: 'StartError',
        message: expect.stringContaining(message),
      });
    });

    it('when evicted, and keeps reporting while a finalizer holds it', async () => {
      await pods.start('evicted', sh(onSigterm('exit 0')), {}, HELD);
      await pods.evict('evicted');
      const pod = await pods.when('evicted', ({ metadata }) => metadata.deletionGracePeriodSeconds === 0);
      expect(pod.status.phase).toBe('Succeeded');
      if (HAS.observedGeneration) expect(pod.status.observedGeneration).toBe(pod.metadata.generation);
      expect(podCondition(pod, 'DisruptionTarget')?.reason).toBe('EvictionByEvictionAPI');
      expect((await pods.event('evicted', 'Killing')).involvedObject.fieldPath).toBe('spec.containers{main}');
    });

    it.runIf(HAS.observedGeneration)(
      'and shows by its generation that it finished before it was deleted',
      async () => {
        await pods.create('early', sh('true'), {}, HELD);
        await pods.ended('early');
        await sandbox.api.delete(PODS, inDefault('early'));
        // A later pod's end shows that the nodes have had time to see the deletion.
        await pods.output('later', sh('true'));
        expect(await pods.get('early')).toMatchObject({
          metadata: { generation: 2 },
          status: { observedGeneration: 1 },
        });
      },
    );

    it('by SIGKILL after the grace period, with its children', async () => {
      const script = `sleep 600 & echo $!; ${onSigterm('echo refused')}`;
      await pods.start('stubborn', sh(script), { terminationGracePeriodSeconds: 1 }, HELD);
      const child = Number.parseInt(await pods.log('stubborn'));
      expect(isAlive(child)).toBe(true);
      await sandbox.api.delete(PODS, inDefault('stubborn'));
      expect(exitOf(await pods.ended('stubborn'))).toMatchObject({ exitCode: 137, reason: 'Error' });
      expect(await pods.log('stubborn')).toContain('refused');
      await eventually(() => !isAlive(child));
    });

    it('with a child that has left its session and dropped its variables, as those of sshd do', async ({
      skip,
    }) => {
      skip(!sandbox.fleet.runtime.hasNamespaces);
      await pods.start('daemon', sh('env -i setsid sh -c "echo \\$$$$ ready; exec sleep 600" & wait'));
      const child = Number.parseInt(await pods.log('daemon'));
      expect(isAlive(child)).toBe(true);
      await sandbox.api.delete(PODS, inDefault('daemon'));
      await eventually(() => !isAlive(child));
    });

    it('at its deadline', async () => {
      await pods.create('late', sh('sleep 600'), { activeDeadlineSeconds: 1 });
      expect((await pods.ended('late')).status).toMatchObject({
        phase: 'Failed',
        reason: 'DeadlineExceeded',
      });
    });

    it('over its memory limit, and not under it', async () => {
      const holding = (megabytes: number, then: string) =>
        node(`globalThis.held = Buffer.alloc(${megabytes}e6, 1); ${then}`, {
          resources: { limits: { memory: '100Mi' } },
        });
      await pods.start('modest', holding(20, 'console.log("ready"); setInterval(() => {}, 1000)'));
      await pods.create('greedy', holding(200, 'setInterval(() => {}, 1000)'));
      expect(exitOf(await pods.ended('greedy'))).toMatchObject({ exitCode: 137, reason: 'OOMKilled' });
      expect((await pods.get('modest'))?.status?.phase).toBe('Running');
    });

    it('when an init container fails, without starting the others', async () => {
      await pods.create('uninitialised', sh('true'), { initContainers: [sh('exit 3', { name: 'fetch' })] });
      expect((await pods.ended('uninitialised')).status).toMatchObject({
        phase: 'Failed',
        initContainerStatuses: [{ state: { terminated: { exitCode: 3 } } }],
        containerStatuses: [{ state: { waiting: { reason: 'PodInitializing' } } }],
      });
    });

    it('as its main container does, after which its sidecar is stopped', async () => {
      const initContainers = [
        sh('echo init >> order', { name: 'init' }),
        sh(`trap 'cat order; exit 9' TERM; echo sidecar >> order; sleep 600 & wait`, {
          name: 'sidecar',
          restartPolicy: 'Always',
        }),
      ];
      await pods.create(
        'escorted',
        sh('until grep -q sidecar order; do sleep 0.1; done; echo main >> order'),
        { initContainers },
      );
      const { status } = await pods.ended('escorted');
      expect(status?.phase).toBe('Succeeded');
      expect(status?.initContainerStatuses?.[1]?.state?.terminated?.exitCode).toBe(9);
      expect(await pods.log('escorted', 'sidecar')).toBe('init\nsidecar\nmain\n');
    });

    it('when deleted while it waits for a volume', async () => {
      const volumes = [{ name: 'v', secret: { secretName: 'absent' } }];
      await pods.create('unmounted', sh('true'), { volumes }, HELD);
      expect((await pods.event('unmounted', 'FailedMount')).message).toContain('secret "absent" not found');
      await sandbox.api.delete(PODS, inDefault('unmounted'));
      expect(exitOf(await pods.ended('unmounted'))?.reason).toBe('ContainerStatusUnknown');
    });
  });

  describe.concurrent('while it lives', () => {
    it('restarts in place under OnFailure, and keeps the earlier log', async () => {
      await pods.create('flaky', sh('test -e tried && exit 0; touch tried; echo first; exit 1'), {
        restartPolicy: 'OnFailure',
      });
      expect((await pods.ended('flaky')).status).toMatchObject({
        phase: 'Succeeded',
        containerStatuses: [{ restartCount: 1, lastState: { terminated: { exitCode: 1 } } }],
      });
      expect((await sandbox.kubectl(['logs', 'flaky', '--previous'])).stdout).toBe('first\n');
    });

    it('backs off when it keeps failing', async () => {
      await pods.create('looping', sh('exit 1'), { restartPolicy: 'OnFailure' });
      const { status } = await pods.when(
        'looping',
        (pod) => pod.status?.containerStatuses?.[0]?.state?.waiting?.reason === 'CrashLoopBackOff',
      );
      expect(status?.phase).toBe('Running');
    });

    it('waits for a ConfigMap that its variables need', async () => {
      await pods.create(
        'patient',
        sh('echo $GREETING', { envFrom: [{ configMapRef: { name: 'greeting' } }] }),
      );
      const waiting = await pods.when(
        'patient',
        ({ status }) => status?.containerStatuses?.[0]?.state?.waiting?.message,
      );
      expect(waiting.status?.containerStatuses?.[0]?.state?.waiting).toEqual({
        reason: 'CreateContainerConfigError',
        message: 'configmap "greeting" not found',
      });
      await sandbox.api.create(CONFIG_MAPS, { metadata: inDefault('greeting'), data: { GREETING: 'hello' } });
      await pods.ended('patient');
      expect(await pods.log('patient')).toBe('hello\n');
    });

    it('serves kubectl logs, and nothing else', async () => {
      await pods.start(
        'logger',
        sh(`echo one; echo two > /dev/stderr; ${onSigterm('echo last; exit')}`),
        {},
        HELD,
      );
      const logs = async (...flags: string[]) => (await sandbox.kubectl(['logs', 'logger', ...flags])).stdout;
      expect(await logs('--tail=2')).toBe('two\nready\n');
      expect(await logs('--limit-bytes=5')).toBe('one\nt');
      expect(await logs('--timestamps', '--tail=1')).toMatch(/^\d{4}-\S+Z ready\n$/);
      expect((await sandbox.kubectl(['exec', 'logger', '--', 'true'])).stderr).toContain(
        'serve logs, and nothing else',
      );

      let followed = '';
      for await (const chunk of sandbox.api.logs(inDefault('logger'), { follow: true })) {
        followed += Buffer.from(chunk).toString();
        await sandbox.api.delete(PODS, inDefault('logger'));
      }
      expect(followed).toBe('one\ntwo\nready\nlast\n');
    });

    it('has a log that only the API server can fetch from the node', async () => {
      const port = (await sandbox.api.get(NODES, { name: 'node-1' }))?.status?.daemonEndpoints
        ?.kubeletEndpoint?.Port;
      const { connection } = await sandbox.plane.login({ username: 'visitor' });
      const direct = new Client({ ...connection, server: `https://127.0.0.1:${port}` });
      await expect(direct.list(PODS)).rejects.toThrow('only the API server');
      await direct.close();
    });
  });

  // Not beside the others, whose pods could be scheduled on these nodes.
  describe('on a node that fails', () => {
    it('leaves its name to its replacement', async () => {
      const machine = await sandbox.fleet.add();
      await pods.start('member-0', sh(onSigterm('exit')), { nodeName: machine.name, hostname: 'member' });
      machine.disconnect();
      const listed = await pods.output('member-1', sh('grep "^127.* member$" /etc/hosts'), {
        nodeName: 'node-1',
        hostname: 'member',
      });
      expect(listed).toBe(`${(await pods.get('member-1'))?.status?.podIP} member\n`);
    });

    it.concurrent('dies unreported with its node, until the node is back', async () => {
      const machine = await sandbox.fleet.add();
      await pods.start('stranded', sh('echo $$$$ ready; exec sleep 600'), { nodeName: machine.name });
      const pid = Number.parseInt(await pods.log('stranded'));
      expect(isAlive(pid)).toBe(true);
      machine.powerOff();
      const silent = await pods.when('stranded', (pod) => podCondition(pod, 'Ready')?.status === 'False');
      expect([silent.status?.phase, isAlive(pid)]).toEqual(['Running', false]);

      await machine.powerOn();
      expect(exitOf(await pods.ended('stranded'))).toMatchObject({ exitCode: 255, reason: 'Unknown' });
      await eventually(async () => isReady((await sandbox.api.get(NODES, machine))!));
    });

    it.concurrent(
      'runs on when its node is cut off, and is stopped when the node hears of its deletion',
      async () => {
        const machine = await sandbox.fleet.add();
        await pods.start('cut-off', sh('echo $$$$ ready; exec sleep 600'), { nodeName: machine.name }, HELD);
        const pid = Number.parseInt(await pods.log('cut-off'));
        machine.disconnect();
        await sandbox.api.delete(PODS, inDefault('cut-off'));
        await pods.when('cut-off', (pod) => podCondition(pod, 'Ready')?.status === 'False');
        expect(isAlive(pid)).toBe(true);
        await machine.powerOn();
        expect(exitOf(await pods.ended('cut-off'))?.exitCode).toBe(143);
      },
    );
  });
});
