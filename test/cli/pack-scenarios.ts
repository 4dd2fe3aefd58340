/** Packed pods with real processes, on the cluster of run.test.ts. */
import { expect, it } from 'vitest';
import { listAll } from '../../src/kube/api.ts';
import { INCIDENTS, RUNS } from '../../src/kube/resources.ts';
import { eventually } from '../support/stage.ts';

const ONE_POD_AT_A_TIME = ['--image=work', '--each=-', '--parallelism=1'];

export function packScenarios(cli, sandbox: () => { api }) {
  it.concurrent('a packed sweep charges a bad, a hungry and a hanging input, and no other', async () => {
    const { api } = sandbox();
    const inputs = ['a', "it's $(b)", 'bad', 'c', 'hungry', 'd', 'hangs', 'e'];
    // The hungry one prints as it grows, or a slow machine would have it stopped as stalled first.
    const script = `printf 'at %s' {}; case {}$HOLDFAST_ATTEMPT in
      bad*) echo ': no good' >&2; exit 3;;
      hungry0) hoard=x; while :; do hoard=$hoard$hoard; echo growing; sleep 0.02; done;;
      hangs0) trap 'exit 0' TERM; sleep 600 & wait;; esac`;
    const sweep = [...ONE_POD_AT_A_TIME, '--name=mixed', '--per-pod=8'];
    const healing = ['--retries', '1', '--memory', '32Mi', '--max-memory', '64Mi', '--stall-seconds', '1'];
    const run = await cli(
      ['run', ...sweep, ...healing, '--failed', '--', 'sh', '-c', script],
      inputs.join('\n'),
    );
    expect([run.code, run.stdout]).toEqual([1, 'bad\n']);
    expect(run.stderr).toMatch(/^hungry: MemoryRaised\. [^]*^Next time, pass --memory 64Mi/m);
    expect((await api.get(RUNS, { namespace: 'default', name: 'mixed' })).status).toMatchObject({
      succeeded: 7,
      failuresByCause: { Error: 2, OutOfMemory: 1, Stalled: 1 },
      excused: 1,
    });

    const verdicts = async () =>
      (await listAll(api, INCIDENTS, { labelSelector: 'holdfast.dev/run=mixed' }))
        .map(({ spec }) => [
          spec.member,
          spec.input,
          spec.cause,
          spec.cause === 'Error' && spec.terminationMessage,
        ])
        .toSorted(([a], [b]) => a.localeCompare(b));
    await eventually(verdicts, (all) =>
      expect(all).toEqual([
        ['main/2', 'bad', 'Error', 'at bad: no good'],
        ['main/2', 'bad', 'Error', 'at bad: no good'],
        ['main/4', 'hungry', 'OutOfMemory', false],
        ['main/6', 'hangs', 'Stalled', false],
      ]),
    );
  });

  it.concurrent('status names the input that a packed pod is at', async () => {
    const sweep = [...ONE_POD_AT_A_TIME, '--name=slow', '--per-pod=9'];
    await cli(['run', ...sweep, '--detach', '--', 'sleep', '{}'], '0\n600\n0.0\n0.00\n');
    await eventually(
      () => cli(['status', 'slow']),
      ({ stdout }) => expect(stdout).toMatch(/Running longest +600 \(/),
    );
    await cli(['cancel', 'slow']);
  });
}
