/** Sweeps as a user runs them, on the cluster of run.test.ts. */
import { expect, it } from 'vitest';
import { CONFIG_MAPS, RUNS } from '../../src/kube/resources.ts';
import { role, template } from '../support/builders.ts';
import { eventually } from '../support/stage.ts';

const AWKWARD = `a  b'; $(echo x) "$HOME" $$ \x1b[31m日本`;

export function sweepScenarios(cli, sandbox: () => { api }) {
  const ref = (name: string) => ({ namespace: 'default', name });

  it.concurrent('sweeps a list, tells of it by its inputs, and prints the failed ones exactly', async () => {
    const script =
      'case {} in good) ;; a*) printf %s {} | od -An -tx1 | tr -d " \\n"; exit 3;; *) exit 4;; esac';
    const flags = ['--image', 'work', '--each', '-', '--name', 'scans', '--retries', '0', '--failed'];
    const run = await cli(['run', ...flags, '--', 'sh', '-c', script], `good\r\n\r\n${AWKWARD}\r\nbad\r\n`);
    expect([run.code, run.stdout]).toEqual([1, `${AWKWARD}\nbad\n`]);
    expect(run.stderr).toContain(Buffer.from(AWKWARD).toString('hex'));
    expect(run.stderr).toMatch(/^bad: Error\. [^]*1 of 3 inputs succeeded/m);

    const status = await cli(['status', 'scans']);
    expect(status.stdout).toMatch(
      /Failed inputs +a b'; .*日本\n +bad\n[^]*INPUT[^]*ago +bad +scans-main-2-0/,
    );
    const why = await cli(['why', 'pod/scans-main-2-0']);
    expect(why.stdout).toMatch(/Input: +bad\n/);
    const whole = await cli(['why', 'scans']);
    expect(whole.stdout).toMatch(/^Run scans failed/);
    expect(run.stderr + status.stdout + whole.stdout).not.toContain('\x1b');
    expect((await cli(['status', 'scans', '--failed'])).stdout).toBe(run.stdout);
  });

  it.concurrent('resume carries on with a sweep that a rule has halted', async () => {
    const { api } = sandbox();
    const command = ['sh', '-c', '[ $HOLDFAST_ATTEMPT != 0 ]'];
    const spec = {
      roles: [role({ template: template({ containers: [{ name: 'main', image: 'work', command }] }) })],
      retries: { rules: [{ action: 'Suspend', exitCodes: { in: [1] } }], backoff: { initialSeconds: 0 } },
    };
    const manifest = { apiVersion: 'holdfast.dev/v1', kind: 'Run', metadata: { name: 'halts' }, spec };
    await cli(['run', '-f', '-', '--replicas', '1', '--detach'], JSON.stringify(manifest));
    const reaches = (reason: string) =>
      eventually(
        () => api.get(RUNS, ref('halts')),
        ({ status }) => expect(status?.reason).toBe(reason),
      );
    await reaches('Halted');
    expect((await cli(['resume', 'halts'])).stdout).toBe('Run halts resumed.\n');
    await reaches('Completed');
  });

  it.concurrent(
    'runs what --dry-run printed, and a retry keeps the list when the first Run is gone',
    async () => {
      const { api } = sandbox();
      const inputs = ['x', 'y'].map((letter) => letter.repeat(10_000));
      const script = 'case {} in x*) ;; *) [ "$MENDED" ];; esac';
      const flags = ['--image', 'work', '--each', '-', '--name', 'kept', '--retries', '0', '--dry-run'];
      const printed = await cli(['run', ...flags, '--', 'sh', '-c', script], inputs.join('\n'));
      expect(await cli(['run', '-f', '-', '--failed'], printed.stdout)).toMatchObject({
        stdout: `${inputs[1]}\n`,
      });

      const list = ref((await api.get(RUNS, ref('kept'))).spec.roles[0].inputs.configMaps[0].name);
      await cli(['retry', 'kept']);
      const owners = (await api.get(CONFIG_MAPS, list)).metadata.ownerReferences.map(({ name }) => name);
      expect(owners.toSorted()).toEqual(['kept', 'kept-retry-1']);
      await api.delete(RUNS, ref('kept'));
      expect((await cli(['retry', 'kept-retry-1', '--env', 'MENDED=1'])).code).toBe(0);
      expect(await cli(['status', 'kept-retry-1', '--failed'])).toMatchObject({ code: 0, stdout: '' });
    },
  );
}
