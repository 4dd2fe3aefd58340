/** The chart on real kubelets: the operator runs from its image, with only its own account. */
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, inject, it } from 'vitest';
import { CHART, describeHelm } from '../install/helm.ts';
import { role, template } from '../support/builders.ts';
import { root } from '../support/needs.ts';
import { eventually, KARPENTER } from '../support/stage.ts';
import { assembleImage } from './image.ts';
import { describeLab, inside, script, startInside, startLab } from './lab.ts';

const NAMESPACE = 'holdfast-system';
const VALUES = {
  image: { repository: 'lab.local/holdfast', tag: 'test' },
  // The lab's API server has no certificate for the address of its Service.
  env: [
    { name: 'KUBERNETES_SERVICE_HOST', value: '10.77.0.1' },
    { name: 'KUBERNETES_SERVICE_PORT', value: '6443' },
  ],
};

/** The lab has no routes between its pods and its API server. These are in its own network namespaces. */
const CONNECT_PODS = `ip -n $P-cp route add local 10.96.0.0/24 dev lo
  for i in 1 2; do
    ip -n $P-cp route add 10.88.$i.0/24 via 10.77.0.1$i
    sed -i 's|"subnet"|"routes":[{"dst":"10.77.0.0/24"}],&|' $S/node-$i/cni/10.conflist
    bash "$LAB_SCRIPTS/node.sh" exec $i ctr -n k8s.io images import "$1"
  done`;

async function succeed(words: string[], input?: object) {
  const result = await inside(words, { input: JSON.stringify(input) });
  expect(result, `${words.join(' ')}: ${result.stderr}`).toMatchObject({ code: 0 });
  return result.stdout;
}

const holdfast = (...words: string[]) => [process.execPath, join(root, 'bin/holdfast.js'), ...words];
const helm = (...words: string[]) => [inject('helm'), '-n', NAMESPACE, ...words];
const get = async (...words: string[]) =>
  JSON.parse(await succeed(['kubectl', 'get', '-o', 'json', ...words]));
const matches = (words: string[], expected: object) =>
  eventually(
    () => get(...words),
    (found) => expect(found).toMatchObject(expected),
  );

const working = (command: string) =>
  template({
    containers: [{ name: 'main', image: 'lab.local/busybox:1', command: ['sh', '-c', command] }],
    terminationGracePeriodSeconds: 2,
  });

function submit(namespace: string, name: string, command: string, fields = {}, spec = {}) {
  const roles = [role({ template: working(command), ...fields })];
  const run = {
    apiVersion: 'holdfast.dev/v1',
    kind: 'Run',
    metadata: { namespace, name },
    spec: { roles, ...spec },
  };
  return succeed(['kubectl', 'create', '-f', '-'], run);
}

const operatorLogs = () =>
  succeed([
    'kubectl',
    '-n',
    NAMESPACE,
    'logs',
    '--prefix',
    '--tail=-1',
    '-l',
    'app.kubernetes.io/component=operator',
  ]);

/** Counts pods, not lines: a replica says it again after each probe that has timed out. */
const bothAreReached = () =>
  eventually(operatorLogs, (logs) =>
    expect(new Set(logs.match(/^\S+(?= .*the API server reaches the webhooks)/gm)).size, logs).toBe(2),
  );

async function expectNothingLeft() {
  const kinds =
    'deployments,pods,services,jobs,serviceaccounts,clusterroles,clusterrolebindings,leases,pdb,validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies';
  await eventually(
    () => succeed(['kubectl', 'get', kinds, '-A', '-o', 'name']),
    (names) => expect(names.match(/.*holdfast.*/g)).toBeNull(),
  );
}

describeLab('in the kubelet lab', () =>
  describeHelm('Holdfast, installed', () => {
    const folder = mkdtempSync(join(tmpdir(), 'holdfast-image-'));
    let down, proxy;
    beforeAll(async () => {
      const image = assembleImage('lab.local/holdfast:test', folder);
      down = await startLab();
      await script(CONNECT_PODS, image);
      proxy = startInside([process.execPath, join(root, 'test/lab/service-proxy.js')]);
    }, 600_000);
    afterEach(async ({ task }) => {
      if (task.result.state !== 'fail') return;
      const calls = await script('grep -i webhook $S/log/apiserver.log | tail -20');
      process.stderr.write(
        [await operatorLogs(), calls, await succeed(['kubectl', 'get', 'incidents', '-o', 'yaml'])].join(
          '\n',
        ),
      );
    });
    afterAll(async () => {
      if (proxy?.kill()) await once(proxy, 'exit');
      await down?.();
      rmSync(folder, { recursive: true });
    });

    it('by Helm, refuses an autoscaler, records an eviction, and finishes a job through an upgrade', async () => {
      await succeed(helm('install', 'holdfast', CHART, '--create-namespace', '--wait', '-f', '-'), VALUES);
      await bothAreReached();
      await submit(
        'default',
        'r',
        'until [ -e /tmp/go ]; do sleep 0.2; done',
        {},
        { retries: { failures: 0 } },
      );
      await matches(['run', 'r'], { status: { running: 1 } });

      const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'r-worker-0-0' } };
      const evict = (username: string) =>
        inside(
          [
            'kubectl',
            `--as=${username}`,
            '--as-group=system:masters',
            'create',
            '-f',
            '-',
            '--raw=/api/v1/namespaces/default/pods/r-worker-0-0/eviction',
          ],
          { input: JSON.stringify(eviction) },
        );
      expect((await evict(KARPENTER)).stderr).toContain('denied the request');
      expect(await evict('ops@example.com')).toMatchObject({ code: 0 });
      await matches(['incidents'], {
        items: [{ spec: { cause: 'Evicted', actor: { username: 'ops@example.com' } } }],
      });

      const { metadata } = await matches(['pod', 'r-worker-0-1'], { status: { phase: 'Running' } });
      await succeed(helm('upgrade', 'holdfast', CHART, '--reuse-values', '--set=logLevel=debug', '--wait'));
      await matches(['-n', NAMESPACE, 'pods'], { items: [{}, {}] });
      await bothAreReached();
      await succeed(['kubectl', 'exec', metadata.name, '--', 'touch', '/tmp/go']);
      await matches(['run', 'r'], { status: { phase: 'Succeeded', failures: 0, disruptions: 1 } });
      expect(await operatorLogs()).not.toContain('forbidden');
    });

    it('is removed by Helm, but not while a job runs', async () => {
      await submit('default', 'long', 'sleep 3600');
      await matches(['run', 'long'], { status: { running: 1 } });
      expect((await inside(helm('uninstall', 'holdfast'))).code).not.toBe(0);
      expect(await succeed(['kubectl', '-n', NAMESPACE, 'logs', 'job/holdfast-uninstall'])).toContain(
        'Run default/long',
      );
      await succeed(['kubectl', 'delete', 'run', 'long']);
      await succeed(helm('uninstall', 'holdfast'));
      await expectNothingLeft();
      await matches(['run', 'r'], { status: { phase: 'Succeeded' } });
    });

    it("by its command, on the hosts' network, and removed under load, leaves no pod or namespace stuck", async () => {
      await succeed(
        holdfast('install', '--wait', '--set=hostNetwork=true', '--set=webhooks.port=10260', '-f', '-'),
        VALUES,
      );
      await bothAreReached();
      await succeed(['kubectl', 'create', 'namespace', 'busy']);
      await succeed([
        'kubectl',
        'label',
        'namespace',
        'busy',
        'holdfast.dev/manage=true',
        'holdfast.dev/protect=AllEvictions',
      ]);
      await submit('busy', 'quick', 'true', { replicas: 5000, parallelism: 8 });
      await submit('busy', 'group', 'sleep 3600', { replicas: 4 }, { restartScope: 'Group' });
      const spec = {
        completions: 5000,
        parallelism: 4,
        template: { spec: { ...working('sleep 1').spec, restartPolicy: 'Never' } },
      };
      await succeed(['kubectl', '-n', 'busy', 'create', '-f', '-'], {
        apiVersion: 'batch/v1',
        kind: 'Job',
        metadata: { name: 'adopted' },
        spec,
      });
      await eventually(async () => (await get('-n', 'busy', 'run', 'quick')).status.succeeded >= 16);

      expect(await succeed(holdfast('uninstall', '--force'))).toContain('Holdfast is uninstalled.');
      await expectNothingLeft();
      const failed = { status: { phase: 'Failed', reason: 'Uninstalled' } };
      await matches(['-n', 'busy', 'runs'], { items: [failed, failed, failed] });
      await succeed(['kubectl', '-n', 'busy', 'wait', '--for=condition=Failed', 'job/adopted']);
      await eventually(
        () => get('-n', 'busy', 'pods'),
        ({ items }) =>
          expect(
            items.filter(
              ({ metadata, status }) =>
                metadata.finalizers || metadata.deletionTimestamp || !/Succeeded|Failed/.test(status.phase),
            ),
          ).toEqual([]),
      );
      await succeed(['kubectl', 'delete', 'namespace', 'busy', '--timeout=3m']);
    });
  }),
);
