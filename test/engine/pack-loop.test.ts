/** A packed pod's command, run by real shells. What a pod for each index would have been given is the reference. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, vi } from 'vitest';
import { markerIn, packOf } from '../../src/api/packs.ts';
import { buildPod } from '../../src/engine/run/objects.ts';
import { expand, resolveEnvironment } from '../../src/sandbox/node/environment.ts';
import { which } from '../../src/sandbox/programs/path.ts';
import { packReportOf } from '../../src/verdict/packed-pod.ts';
import { exitedStatus } from '../support/builders.ts';
import { describeNeeding } from '../support/needs.ts';
import { specOf } from './rig.ts';

const folder = mkdtempSync(join(tmpdir(), 'holdfast-loop-'));
afterAll(() => rmSync(folder, { recursive: true }));
let pods = 0;

function podOf(container, { role = {}, spec = {}, pack = [0, 1, 2], logFallback = true } = {}) {
  const terminationMessagePath = join(folder, `message ${pods++}`);
  const main = { name: 'main', image: 'work', terminationMessagePath, ...container };
  const roles = [
    { name: 'w', replicas: 200, indexesPerPod: 200, template: { spec: { containers: [main] } }, ...role },
  ];
  const run = { metadata: { name: 'r', namespace: 'ns', uid: 'u' }, spec: specOf({ roles, ...spec }) };
  return buildPod(run, { role: run.spec.roles[0], index: pack[0], attempt: 0, pack, logFallback });
}

/** Does a kubelet's part. */
async function start(shell: string, pod, stdin = '') {
  const [container] = pod.spec.containers;
  const variables = await resolveEnvironment(container, { pod }, undefined, 443);
  const [program, ...args] = [...container.command, ...(container.args ?? [])].map((word) =>
    expand(word, variables),
  );
  const file = container.terminationMessagePath;
  writeFileSync(file, '');
  const env = { PATH: process.env.PATH, MESSAGE: file, ...Object.fromEntries(variables) };
  const child = spawn(packOf(pod) ? shell : program, args, {
    env,
    argv0: packOf(pod) ? 'sh' : program,
    detached: true,
  });
  child.stdin.on('error', () => {}).end(stdin);
  let log = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (log += text));
  const ended = once(child, 'close').then(([code]) => {
    const message = readFileSync(file, 'utf8').slice(-4096) || (code === 0 ? '' : log.slice(-2048));
    const report = packReportOf({ ...pod, status: exitedStatus(pod, code ?? 137, Date.now(), { message }) });
    return { code, log, report };
  });
  const printed = (text: string) =>
    vi.waitFor(() => expect(log).toContain(text), { timeout: 20_000, interval: 5 });
  return { child, ended, printed };
}

const script = (text: string) => ({ command: ['sh', '-c', text] });
const withoutMarkers = (log: string): string =>
  log
    .split(/(?<=\n)/)
    .map((line) => markerIn(line)?.before ?? line)
    .join('');

const loopUnder = (shell: string) => () => {
  const run = async (pod, stdin?: string) => (await start(shell, pod, stdin)).ended;

  it('marks each index, also after an unfinished line, and keeps the order of both streams', async () => {
    const { code, log, report } = await run(
      podOf(script('echo out; printf err$HOLDFAST_INDEX >&2'), { pack: [3, 9] }),
    );
    expect(log).toBe(
      'holdfast: index 3 begins\nout\nerr3holdfast: index 3 exited 0\nholdfast: index 9 begins\nout\nerr9holdfast: index 9 exited 0\n',
    );
    expect([code, report]).toMatchObject([0, { index: 9, succeeded: [3], message: 'holdfast:done ' }]);
  });

  it('gives each index just what a pod of its own would get', async () => {
    const values = [
      'a  b',
      `'"\\`,
      '$(HOLDFAST_INDEX) $$ $',
      '`id` $(id) ; *',
      '-n',
      'é\t日本 $é',
      '${hf_1} %s',
    ];
    const byLabel = (key) => ({ fieldRef: { fieldPath: `metadata.labels['${key}']` } });
    const env = [
      { name: 'EARLY', value: '$(LATE)/$(HOLDFAST_INDEX)' },
      { name: 'LATE', value: 'late $$ $' },
      { name: 'JOB_COMPLETION_INDEX', valueFrom: byLabel('holdfast.dev/index') },
      { name: 'SHARD', valueFrom: byLabel('shard') },
      { name: 'OUT', value: '$(LATE)$(JOB_COMPLETION_INDEX)/$(HOLDFAST_INPUT)$' },
      { name: 'TWICE', value: '$(OUT)(LATE) $$(OUT) $(NONE) $(HOLDFAST_ATTEMPT)' },
    ];
    const names = [
      'HOLDFAST_INDEX',
      'HOLDFAST_INPUT',
      'HOLDFAST_ATTEMPT',
      'RANK',
      ...env.map((one) => one.name),
    ];
    const container = {
      command: [
        'sh',
        '-c',
        `printf '<%s>' {} "$@" ${names.map((one) => `"$${one}"`).join(' ')}; env | grep -c ^hf_; true`,
      ],
      args: [
        'sh',
        '',
        '{}',
        '--in={}.$(HOLDFAST_INDEX)',
        '$(TWICE)',
        '$$(SHARD)',
        '$(RANK)',
        'two\nlines',
        '*',
      ],
      env,
    };
    const members = {
      labels: [{ key: 'shard', value: '$(RUN)-$(INDEX)' }],
      env: [{ key: 'RANK', value: '$(INDEX)-$(LATE)' }],
    };
    const role = { replicas: values.length, inputs: { values }, members };
    const pack = [...values.keys()];
    const alone = await Promise.all(pack.map((index) => run(podOf(container, { role, pack: [index] }))));
    expect(alone[2].log).toContain('<$(HOLDFAST_INDEX) $$ $>');
    const { log } = await run(podOf(container, { role, pack }));
    expect(withoutMarkers(log)).toBe(alone.map((one) => one.log).join(''));
  });

  it("ends at the first failure, with that index's code and last words", async () => {
    const { code, log, report } = await run(
      podOf(script('echo at $HOLDFAST_INDEX; [ $HOLDFAST_INDEX = 0 ] || { printf "no good" >&2; exit 42; }')),
    );
    expect([code, report]).toMatchObject([42, { index: 1, succeeded: [0], message: 'at 1\nno good' }]);
    expect(log).not.toContain('index 2');
  });

  it('still reports after a flood of output, or with the log fallback off', async () => {
    const flood = script('[ $HOLDFAST_INDEX != 2 ] || { seq 5000; exit 1; }');
    expect((await run(podOf(flood))).report).toMatchObject({
      index: 2,
      message: expect.stringMatching(/4999\n5000\n$/),
    });
    const { code, report } = await run(podOf(flood, { logFallback: false }));
    expect([code, report.index, report.message]).toEqual([1, 2, undefined]);
  });

  it.each(['>', '>>'])("keeps a program's own termination message, written with %s", async (how) => {
    const own = `printf 'own %s\\\\n words' $HOLDFAST_INDEX ${how} "$MESSAGE"; exit $HOLDFAST_INDEX`;
    expect((await run(podOf(script(own)))).report).toMatchObject({ index: 1, message: 'own 1\\n words\n' });
    const long = `seq 100000 ${how} "$MESSAGE"; exit $HOLDFAST_INDEX`;
    expect((await run(podOf(script(long)))).report).toMatchObject({ index: 1, succeeded: [0] });
  });

  it("does not take an earlier index's message for a later one's", async () => {
    const { report } = await run(
      podOf(script('[ $HOLDFAST_INDEX = 0 ] && echo holdfast:done >> "$MESSAGE"')),
    );
    expect(report).toMatchObject({ index: 1, message: undefined });
  });

  it('does not believe a report that a program prints', async () => {
    const { report } = await run(podOf(script('echo "holdfast: reached index 2 after 0 ms"; exit 1')));
    expect(report).toMatchObject({ index: 0, succeeded: [] });
  });

  it('leaves standard input to the programs', async () => {
    expect(withoutMarkers((await run(podOf({ command: ['cat'] }), 'text\n')).log)).toBe('text\n');
  });

  it('runs the program, not the built-in of the same name, and says when there is none', async () => {
    const { code, report } = await run(podOf({ command: ['exit', '0'] }));
    expect([code, report.index, report.message]).toEqual([127, 0, expect.stringContaining('not found')]);
  });

  const stopAtOne = async (onTerm: string, spec = {}, signal = 'SIGTERM') => {
    const waits = `[ $HOLDFAST_INDEX = 0 ] && exit; trap '${onTerm}' TERM; echo waiting; while :; do sleep 0.05; done`;
    const { child, printed, ended } = await start(shell, podOf(script(waits), { spec }));
    await printed('waiting');
    process.kill(signal === 'SIGKILL' ? -Number(child.pid) : child.pid, signal);
    const result = await ended;
    expect(result.report).toMatchObject({ index: 1, succeeded: [0] });
    expect(result.log).not.toContain('index 2');
    return result;
  };

  it.each([
    ['exit 0', {}, 143, undefined],
    ['sleep 0.2; exit 7', {}, 7, undefined],
    ['trap - TERM; kill $$$$', {}, 143, undefined],
    ['echo holdfast:done > "$MESSAGE"; exit 0', {}, 0, 'holdfast:done\n'],
    ['exit 0', { completion: { acceptExitZeroOnStop: true } }, 0, undefined],
  ])('passes SIGTERM on, waits, and starts nothing more: %s %j', async (onTerm, spec, code, message) => {
    const result = await stopAtOne(onTerm, spec);
    expect([result.code, result.report.message]).toEqual([code, message]);
  });

  it("passes an image's other stop signal on as SIGTERM", async () => {
    expect((await stopAtOne('exit 9', {}, 'SIGQUIT')).code).toBe(9);
  });

  it('has reported already when the whole container is killed', async () => {
    expect((await stopAtOne('', {}, 'SIGKILL')).code).toBeNull();
  });

  it('claims no index that did not finish, whenever it is stopped', async () => {
    const pack = Array.from({ length: 200 }, (_, index) => index);
    for (let round = 0; round < 10; round++) {
      const { child, printed, ended } = await start(
        shell,
        podOf(script('trap "exit 0" TERM; echo "done $HOLDFAST_INDEX"'), { pack }),
      );
      await printed('done 1\n');
      child.kill();
      const { code, log, report } = await ended;
      for (const index of code === 0 ? pack : report.succeeded) expect(log).toContain(`done ${index}\n`);
      expect(log).not.toContain(`index ${report.index + 1} begins`);
    }
  });

  it('reports how long the earlier indexes took', async () => {
    const { report } = await run(podOf(script('[ $HOLDFAST_INDEX = 0 ] && sleep 0.2')));
    expect(report.keptSeconds).toBeGreaterThanOrEqual(process.platform === 'linux' ? 0.19 : 0);
  });
};

for (const name of ['dash', 'bash', 'busybox']) {
  const shell = which(name, process.env.PATH);
  describeNeeding(name, Boolean(shell), `the loop under ${name}`, loopUnder(shell));
}
