/** The commands as a user runs them, with a separate operator process and nodes that run real processes. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { CONFIG_MAPS, INCIDENTS, JOBS, PODS, RUNS, SERVICES } from '../../src/kube/resources.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { holdfast, startHoldfast } from '../support/command.ts';
import { eventually } from '../support/stage.ts';
import { packScenarios } from './pack-scenarios.ts';
import { sweepScenarios } from './sweep-scenarios.ts';

const SWEEP = { labelSelector: 'holdfast.dev/run=sweep' };
const folder = mkdtempSync(join(tmpdir(), 'holdfast-run-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

function manifest(name: string, script: string, { role = {}, container = {}, ...spec } = {}) {
  const main = { name: 'main', image: 'example.com/work:1', command: ['sh', '-c', script], ...container };
  const roles = [{ name: 'worker', template: { spec: { containers: [main] } }, ...role }];
  return { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: { name }, spec: { roles, ...spec } };
}

function expectRefusal({ code, stdout, stderr }, text: string | RegExp) {
  expect(stderr).toMatch(text);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).not.toMatch(/\n +at /);
}

describe('with no cluster', () => {
  const input = manifest('r', 'true');

  it('says that none is configured', async () => {
    expectRefusal(await holdfast(['run', '-f', '-'], { input }), /no cluster is configured[^]*--sandbox/);
  });

  it('says that it cannot be reached', async () => {
    const kubeconfig = join(folder, 'dead.kubeconfig');
    const clusters = [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }];
    writeFileSync(
      kubeconfig,
      JSON.stringify({
        'current-context': 'c',
        contexts: [{ name: 'c', context: { cluster: 'c' } }],
        clusters,
      }),
    );
    expectRefusal(
      await holdfast(['status'], { kubeconfig }),
      'cannot reach the cluster at https://127.0.0.1:1',
    );
  });

  it.each([
    [['run', '-f', '-', '--churn'], '--churn needs --sandbox'],
    [['run', '-f', '-', '--sandbox', '--churn=drain,fire'], '"fire" is no kind of churn'],
    [['run'], "required option '-f"],
    [['run', 'job.yaml'], 'put -f before its name'],
    [['run', '-f', '-', '--each', '-'], 'cannot both read standard input'],
    [['run', '-f', '-', '--failed'], 'it needs --each'],
    [['stats'], 'Did you mean status?'],
    [['operator', '--max-protection', '7'], 'a duration such as'],
    [['operator', '--webhook-url', 'http://127.0.0.1:9443'], 'like https://'],
  ])('refuses %j', async (args, text) => {
    expectRefusal(await holdfast(args, { input }), text);
  });
});

describeCluster('on a cluster', () => {
  let sandbox, operator;
  beforeAll(async () => {
    sandbox = await startTestSandbox({ nodes: 3 });
  });
  afterAll(async () => {
    operator?.child.kill('SIGKILL');
    await sandbox?.stop();
  });
  const cli = (args: string[], input?) => holdfast(args, { kubeconfig: sandbox.kubeconfig, input });
  const statusOf = async (name: string) =>
    (await sandbox.api.get(RUNS, { namespace: 'default', name }))?.status;
  async function startOperator(...flags: string[]) {
    operator = startHoldfast(
      ['operator', '--http-port=0', '--lease-seconds=3', '--webhook-url=https://127.0.0.1:0', ...flags],
      {
        kubeconfig: sandbox.kubeconfig,
      },
    );
    const ready = await eventually(() =>
      operator.output.stdout.split('\n').find((line) => line.includes('"msg":"ready"')),
    );
    return `http://127.0.0.1:${JSON.parse(ready).http.port}`;
  }

  it('says that the CRDs are missing, and installs them, twice if asked', async () => {
    for (const args of [['run', '-f', '-'], ['status'], ['logs', 'r'], ['operator']]) {
      expectRefusal(await cli(args, manifest('r', 'true')), 'add them with: holdfast install');
    }
    for (const _ of [1, 2])
      expect(await cli(['install', '--crds-only'])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('runs.holdfast.dev'),
      });
  });

  it('says that no operator is running, and leaves nothing behind', async () => {
    const items = [
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } },
      manifest('r', 'true'),
    ];
    expectRefusal(
      await cli(['run', '-f', '-'], { apiVersion: 'v1', kind: 'List', items }),
      'no operator picked the Run up',
    );
    expect(await listAll(sandbox.api, RUNS)).toEqual([]);
    expect(await sandbox.api.get(CONFIG_MAPS, { namespace: 'default', name: 'settings' })).toBeUndefined();
  });

  it('says which permission is missing', async () => {
    const kubeconfig = await sandbox.kubeconfigOf({ username: 'guest' });
    expectRefusal(
      await holdfast(['run', '-f', '-'], { kubeconfig, input: manifest('r', 'true') }),
      /no permission: .*"guest" cannot create resource "runs"/,
    );
  });

  it("refuses a Run that would wait for the name of someone's Service", async () => {
    const metadata = { namespace: 'default', name: 'taken' };
    await sandbox.api.create(SERVICES, { metadata, spec: { clusterIP: 'None' } });
    expectRefusal(
      await cli(['run', '-f', '-'], manifest('taken', 'true', { role: { replicas: 2 } })),
      'the Service taken exists already',
    );
  });

  it("places the API server's refusal of a pod on the user's line, and creates no other Run of the file", async () => {
    const bad = [
      'apiVersion: batch/v1',
      'kind: Job',
      'metadata: {name: bad}',
      'spec:',
      '  template:',
      '    spec:',
      '      restartPolicy: Never',
      '      containers:',
      '      - name: main',
      '        image: i',
      '        volumeMounts:',
      '        - {name: absent, mountPath: /data}',
    ];
    const input = [JSON.stringify(manifest('good', 'true')), '---', ...bad].join('\n');
    expectRefusal(
      await cli(['run', '-f', '-'], input),
      '<stdin>:14: spec.template.spec.containers[0].volumeMounts[0].name: Not found',
    );
    expectRefusal(
      await cli(['run', '-f', '-', '-n', 'absent'], manifest('r', 'true')),
      'the namespace "absent" does not exist',
    );
    expect(await listAll(sandbox.api, RUNS)).toEqual([]);
  });

  it('starts an operator that reports itself ready', async () => {
    const response = await fetch(`${await startOperator()}/readyz`);
    expect([response.status, await response.text()]).toEqual([200, 'ok\n']);
  });

  sweepScenarios(cli, () => sandbox);
  packScenarios(cli, () => sandbox);

  it.concurrent('stops a Job that hangs, retries it, and tells of the stall', async () => {
    const script = `[ "$HOLDFAST_ATTEMPT" = 0 ] || exit 0; trap 'exit 0' TERM; echo step 7; while :; do echo waiting; sleep 0.2; done`;
    const containers = [{ name: 'main', image: 'example.com/work:1', command: ['sh', '-c', script] }];
    const annotations = {
      'holdfast.dev/stall-seconds': '2',
      'holdfast.dev/startup-seconds': '60',
      'holdfast.dev/progress-pattern': '^step',
      'holdfast.dev/backoff-seconds': '0',
    };
    const spec = { backoffLimit: 1, template: { spec: { restartPolicy: 'Never', containers } } };
    const input = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'hangs', annotations }, spec };
    const { code, stdout, stderr } = await cli(['run', '-f', '-'], input);
    expect(stderr).toMatch(
      /hangs: Stalled\. Pod \S+ wrote no line that matches .* The last sign of progress was "step 7"/,
    );
    expect(stdout).toMatch(/Failures +1 \(1 Stalled\)/);
    expect(code).toBe(0);
    const why = await cli(['why', 'run/hangs']);
    expect(why.stdout).toMatch(/Stalled[^]*It exited 0[^]*among its last lines: waiting/);
  });

  it.concurrent('runs a job, prints its logs as text, and will not run it twice', async () => {
    const input = manifest('hello', String.raw`printf 'part %s\033]0;title\007\n' "$HOLDFAST_INDEX"`, {
      role: { replicas: 2 },
    });
    const { code, stdout } = await cli(['run', '-f', '-', '--logs'], input);
    expect(stdout).toMatch(
      /Run hello succeeded after \w+\.\n +Done +2 of 2\n +Failures +0\n +Disruptions +0\n +Time lost/,
    );
    expect([code, stdout.includes('[hello-worker-1-0] part 1\n')]).toEqual([0, true]);
    expect((await cli(['logs', 'hello'])).stdout).toBe(
      '[hello-worker-0-0] part 0\n[hello-worker-1-0] part 1\n',
    );
    expect((await cli(['logs', 'run/hello', '--index', '1'])).stdout).toBe('part 1\n');
    expect((await cli(['status'])).stdout).toMatch(/hello +Succeeded +2\/2/);
    expectRefusal(await cli(['run', '-f', '-'], input), 'a Run named "hello" already exists');
    expectRefusal(await cli(['suspend', 'hello']), 'has already succeeded');
    expectRefusal(await cli(['status', 'nothing']), 'there is no Run "nothing"');
  });

  it.concurrent(
    'exits with 1 when indexes fail, and one command reruns just those with a new image',
    async () => {
      const script =
        'case "$HOLDFAST_RUN $HOLDFAST_INDEX" in "tiles "[147]) echo no such tile; exit 3;; esac';
      const input = manifest('tiles', script, {
        role: { replicas: 10 },
        retries: { failures: 0 },
        completion: { continueOnIndexFailure: true },
      });
      const failed = await cli(['run', '-f', '-'], input);
      expect(failed.stdout).toMatch(
        /Done +7 of 10\n +Failed indexes +worker 1,4,7\n +Failures +3 \(3 Error\)[^]*no such tile/,
      );
      expect([failed.code, failed.stderr]).toEqual([1, expect.stringContaining('holdfast retry tiles')]);

      const retried = await cli(['retry', 'tiles', '--image', 'example.com/work:2', '-o', 'json']);
      expect([retried.code, JSON.parse(retried.stdout).status]).toMatchObject([
        0,
        { succeeded: 3, total: 3 },
      ]);
      const pods = await listAll(sandbox.api, PODS, { labelSelector: 'holdfast.dev/run=tiles-retry-1' });
      expect(
        pods.map(
          ({ metadata, spec }) => `${metadata.labels['holdfast.dev/index']} ${spec.containers[0].image}`,
        ),
      ).toEqual([1, 4, 7].map((index) => `${index} example.com/work:2`));
      expectRefusal(await cli(['retry', 'tiles']), 'already been retried as tiles-retry-1');
    },
  );

  it.concurrent('finishes a sweep with cancel, logs --failed and retry', async () => {
    const script =
      'echo "on $HOLDFAST_INPUT"; case "$HOLDFAST_INPUT$FIX" in bad|hang1) exit 3;; hang) trap "exit 0" TERM; while :; do sleep 0.2; done;; esac';
    const start = ['run', '--name=ocr', '--image=i', '--each=-', '--retries=0', '--detach'];
    await cli([...start, '--', 'sh', '-c', script], 'good\nbad\nhang\n');
    await eventually(async () => (await cli(['logs', 'ocr', '--input=hang'])).stdout === 'on hang\n');
    expect((await cli(['cancel', 'ocr', '--input=hang'])).stdout).toContain('Cancelled 1 input (hang)');
    await eventually(
      () => statusOf('ocr'),
      (status) =>
        expect(status).toMatchObject({ phase: 'Failed', succeeded: 1, failures: 1, disruptions: 0 }),
    );
    const own = { namespace: 'default', labelSelector: 'holdfast.dev/run=ocr' };
    await eventually(async () => (await listAll(sandbox.api, INCIDENTS, own)).length === 2);
    const stop = (await listAll(sandbox.api, INCIDENTS, own)).find(({ spec }) => spec.input === 'hang');
    expect(stop.spec).toMatchObject({ cause: 'OwnerStopped', chargedTo: 'nothing', actor: { kind: 'User' } });
    expect((await cli(['logs', 'ocr', '--index=0-1'])).stdout).toBe('[good] on good\n[bad] on bad\n');
    const failed = async () => (await cli(['logs', 'ocr', '--failed'])).stdout;
    expect(await failed()).toMatch(
      /^==> bad \(index 1\): Error, exit code 3 <==\non bad\n\n==> hang .*cancelled/,
    );
    await sandbox.api.deleteAll(PODS, own);
    await eventually(failed, (text) => expect(text).toMatch(/exit code 3 <==\n.*Incident.*\non bad\n/));

    const first = await cli(['retry', 'ocr', '--env=FIX=1', '--memory=300Mi']);
    expect(first).toMatchObject({ code: 1, stdout: expect.stringContaining('sweep has 2 of 3 done') });
    expect((await cli(['status', 'ocr', '--failed'])).stdout).toBe('hang\n');
    const { spec, status } = JSON.parse((await cli(['retry', 'ocr', '--env=FIX=2', '-o', 'json'])).stdout);
    expect(status).toMatchObject({ phase: 'Succeeded', total: 1 });
    expect(spec.roles[0].template.spec.containers[0].resources.limits.memory).toBe('300Mi');
    expect((await cli(['status', 'ocr'])).stdout).toMatch(/^The whole sweep is done: 3 of 3\./);
  });

  it.concurrent('tells apart the output of the indexes of one pod, and cancels one of them', async () => {
    const script =
      'echo "on $HOLDFAST_INDEX"; printf end; case $HOLDFAST_INDEX in 1) exit 3;; 3) exec sleep 600;; esac';
    const input = manifest('shared-pod', script, {
      role: { replicas: 6, parallelism: 1, indexesPerPod: 6 },
      retries: { failures: 0 },
      completion: { continueOnIndexFailure: true },
    });
    expect(await cli(['run', '-f', '-', '--detach'], input)).toMatchObject({ code: 0 });
    await eventually(
      () => cli(['logs', 'shared-pod', '--index=3']),
      ({ stdout, stderr }) => expect(stdout, stderr).toMatch(/^on 3\n/),
    );
    expect((await cli(['logs', 'shared-pod', '--index=2'])).stdout).toBe('on 2\nend\n');
    expect((await cli(['logs', 'shared-pod', '--failed'])).stdout).toMatch(
      /^==> index 1: .* <==\non 1\nend\n$/,
    );
    await cli(['cancel', 'shared-pod', '--index=3']);
    await eventually(
      () => statusOf('shared-pod'),
      (status) =>
        expect(status).toMatchObject({ phase: 'Failed', succeeded: 4, failures: 1, disruptions: 0 }),
    );
  });

  it.concurrent.for([undefined, 'holdfast.dev/controller'])(
    'retries only what is left of a Job that is managed by %s',
    async (managedBy) => {
      const ref = { namespace: 'default', name: managedBy ? 'adopted' : 'plain' };
      const script = `[ "$JOB_COMPLETION_INDEX$FIX" != 1 ] || ${managedBy ? 'exec sleep 600' : 'exit 1'}`;
      const containers = [{ name: 'main', image: 'i', command: ['sh', '-c', script] }];
      const spec = { completionMode: 'Indexed', completions: 2, parallelism: 2, backoffLimitPerIndex: 0 };
      const template = { spec: { restartPolicy: 'Never', containers } };
      await sandbox.api.create(JOBS, { metadata: ref, spec: { ...spec, managedBy, template } });
      const jobStatus = async () => (await sandbox.api.get(JOBS, ref)).status;
      await eventually(async () => (await jobStatus()).succeeded === 1);
      if (managedBy) {
        expectRefusal(await cli(['retry', 'job/adopted']), 'Job adopted has not ended');
        expectRefusal(await cli(['cancel', 'job/adopted', '--index=9']), 'Job adopted has no index 9');
        expect(await cli(['cancel', 'job/adopted'])).toMatchObject({
          stdout: 'Job adopted cancelled, with 1 of 2 done.\n',
          stderr: expect.stringContaining('holdfast retry job/adopted -n default'),
        });
      } else expectRefusal(await cli(['status', 'job/plain']), 'Holdfast does not run Job plain');
      const end = await eventually(async () =>
        (await jobStatus()).conditions.find(({ type }) => type === 'Failed'),
      );
      expect(end.reason).toBe(managedBy ? 'Cancelled' : 'FailedIndexes');
      const { code, stdout } = await cli(['retry', `job/${ref.name}`, '--env=FIX=x']);
      expect([code, stdout]).toEqual([0, expect.stringMatching(/Done +1 of 1[^]*whole job is done: 2 of 2/)]);
      const [again, status] = await Promise.all(
        ['retry', 'status'].map((verb) => cli([verb, `job/${ref.name}`])),
      );
      expectRefusal(
        again,
        `Job ${ref.name} has already been retried as ${ref.name}-retry-1, which left nothing`,
      );
      expect(status).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/^The whole job is done: 2 of 2/),
      });
    },
  );

  it.concurrent('suspends and resumes, and follows the logs across both', async () => {
    const input = manifest(
      'nap',
      'echo "attempt $HOLDFAST_ATTEMPT $HOLDFAST_PREVIOUS_CAUSE"; [ "$HOLDFAST_ATTEMPT" = 1 ] || exec sleep 600',
    );
    expect((await cli(['run', '-f', '-', '--detach'], input)).stdout).toBe('run.holdfast.dev/nap\n');
    const logs = startHoldfast(['logs', 'nap', '-f'], { kubeconfig: sandbox.kubeconfig });
    await eventually(() => logs.output.stdout.includes('attempt 0'));
    await cli(['suspend', 'nap']);
    await eventually(
      () => statusOf('nap'),
      (status) => expect(status).toMatchObject({ phase: 'Suspended', active: 0 }),
    );
    expect((await cli(['status', 'nap'])).stdout).toContain('Run nap is suspended.');
    await cli(['resume', 'nap']);
    expect(await logs.result).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('[nap-worker-0-1] attempt 1 OwnerStopped'),
    });
    expect(await statusOf('nap')).toMatchObject({ phase: 'Succeeded', failures: 0, disruptions: 0 });
  });

  it.concurrent('leaves the Run going on Ctrl-C, and sees the end of one that expires at once', async () => {
    const run = startHoldfast(['run', '-f', '-'], {
      kubeconfig: sandbox.kubeconfig,
      input: manifest('long', 'exec sleep 600'),
    });
    await eventually(async () => (await statusOf('long'))?.running);
    run.child.kill('SIGINT');
    expect(await run.result).toMatchObject({ code: 130, stderr: expect.stringContaining('It carries on') });
    await sandbox.api.delete(RUNS, { namespace: 'default', name: 'long' });
    expect(
      (await cli(['run', '-f', '-'], manifest('brief', 'true', { ttlSecondsAfterFinished: 0 }))).code,
    ).toBe(0);
  });

  it('finishes every task once, by what the tasks themselves wrote, while nodes go and the operator is killed', async () => {
    const journal = join(folder, 'journal');
    // Each task waits for its gate, and exits 0 unfinished when it is told to stop.
    const script = `trap 'exit 0' TERM; echo "start $HOLDFAST_INDEX" >> "$DIR/journal"
      until [ "$(cat "$DIR/gate")" -gt "$HOLDFAST_INDEX" ] 2>/dev/null; do sleep 0.1; done
      trap '' TERM; echo "done $HOLDFAST_INDEX" >> "$DIR/journal"`;
    const openGate = (below: number) => writeFileSync(join(folder, 'gate'), String(below));
    const entries = () => readFileSync(journal, 'utf8').trim().split('\n');
    const container = { env: [{ name: 'DIR', value: folder }] };
    writeFileSync(journal, '');
    openGate(0);
    const input = manifest('churned', script, {
      role: { replicas: 24, parallelism: 6 },
      container,
      retries: { failures: 0, backoff: { initialSeconds: 0 } },
    });
    const run = startHoldfast(['run', '-f', '-', '-o', 'json'], { kubeconfig: sandbox.kubeconfig, input });
    onTestFinished(() => void run.child.kill());

    for (const [round, kind] of ['drain', 'deleteNode', 'reclaim'].entries()) {
      const done = 6 * (round + 1);
      await eventually(async () => (await statusOf('churned'))?.running === 6);
      operator.child.kill('SIGKILL');
      openGate(done);
      const pods = () =>
        listAll(sandbox.api, PODS, { labelSelector: 'holdfast.dev/run=churned,!holdfast.dev/settled' });
      await eventually(async () => (await pods()).every(({ status }) => status.phase !== 'Running'));
      await startOperator();
      await eventually(
        () => statusOf('churned'),
        (status) => expect(status).toMatchObject({ succeeded: done, running: 6 }),
      );
      const { nodeName } = (await pods()).find(({ status }) => status.phase === 'Running').spec;
      await sandbox.fleet.add();
      await sandbox.disrupt(kind, nodeName);
      await eventually(async () => (await pods()).every(({ spec }) => spec.nodeName !== nodeName));
    }
    openGate(24);
    const { code, stdout } = await run.result;
    const { status } = JSON.parse(stdout);
    expect([code, status]).toMatchObject([0, { succeeded: 24, failures: 0 }]);
    for (let index = 0; index < 24; index++) {
      const own = entries().filter((entry) => entry.endsWith(` ${index}`));
      expect(own.indexOf(`done ${index}`), own.join()).toBe(own.length - 1);
    }
    expect(status.disruptions).toBeGreaterThanOrEqual(Math.max(3, entries().length - 48));
  });

  it('keeps the last words of failed tasks when their pods and nodes are gone', async () => {
    const script = `seq 200; printf '\\033[31mValueError: shard %s is empty\\033[0m\\n' "$HOLDFAST_INDEX" >&2; echo cleaning up; exit 1`;
    const input = manifest('sweep', script, {
      role: { replicas: 4 },
      retries: { failures: 0 },
      completion: { continueOnIndexFailure: true },
    });
    const run = await cli(['run', '-f', '-'], input);
    expect(run.stdout).toMatch(/IndexesFailed: .*ValueError: shard \d is empty/);
    await eventually(async () => (await listAll(sandbox.api, INCIDENTS, SWEEP)).length === 4);
    const pods = await listAll(sandbox.api, PODS, SWEEP);
    await sandbox.fleet.add();
    for (const node of new Set(pods.map(({ spec }) => spec.nodeName)))
      await sandbox.disrupt('deleteNode', node);
    for (const { metadata } of pods) await sandbox.api.delete(PODS, metadata).catch(ignoring(404));
    await eventually(async () => (await listAll(sandbox.api, PODS, SWEEP)).length === 0);

    const [status, why] = await Promise.all([cli(['status', 'sweep']), cli(['why', 'run/sweep'])]);
    expect(why.stdout).not.toContain("Read the container's logs");
    expect(status.stdout).toContain('  200\n  ValueError: shard 2 is empty\n  cleaning up');
    for (const output of [run.stdout + run.stderr, status.stdout, why.stdout]) {
      for (const index of [0, 1, 2, 3]) expect(output).toContain(`ValueError: shard ${index} is empty`);
      expect(output).not.toContain('[31m');
    }
  });

  it('keeps logs out of the status under --no-log-fallback', async () => {
    operator.child.kill('SIGTERM');
    await operator.result;
    await startOperator('--no-log-fallback');
    const input = manifest('quiet', 'echo a secret; exit 1', { retries: { failures: 0 } });
    const { status } = JSON.parse((await cli(['run', '-f', '-', '-o', 'json'], input)).stdout);
    expect(status.message).toMatch(/exited with code 1\.$/);
  });

  it('stops the operator cleanly on SIGTERM', async () => {
    operator.child.kill('SIGTERM');
    expect((await operator.result).code).toBe(0);
  });
});
