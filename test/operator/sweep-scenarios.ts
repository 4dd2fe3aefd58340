/** Runs with inputs, through the running operator. */
import { expect } from 'vitest';
import { inputsDigest } from '../../src/api/inputs.ts';
import { statusPatch } from '../../src/kube/api.ts';
import { CONFIG_MAPS, RUNS } from '../../src/kube/resources.ts';
import { role, template } from '../support/builders.ts';

const inputOf = (pod) => pod.spec.containers[0].env.find(({ name }) => name === 'HOLDFAST_INPUT').value;

export function sweepScenarios(scenario) {
  scenario('each attempt gets its own input, which its Incident keeps', async (stage) => {
    const env = [{ name: 'HOLDFAST_INPUT', value: 'copied from an old pod' }];
    const containers = [{ name: 'main', image: 'work', command: ['convert', '{}'], env }];
    const values = ['a.png', `$(b) ${'x'.repeat(300)}`];
    await stage.submit({
      roles: [role({ replicas: 2, inputs: { values }, template: template({ containers }) })],
      retries: { backoff: { initialSeconds: 0 } },
    });
    expect(inputOf(await stage.pod('r-worker-0-0'))).toBe('a.png');
    await stage.exit('r-worker-1-0', 1);
    const again = await stage.pod('r-worker-1-1');
    expect([inputOf(again), again.spec.containers[0].command]).toEqual([
      `$${values[1]}`,
      ['convert', '$(HOLDFAST_INPUT)'],
    ]);
    await stage.incident('r-worker-1-0', { input: `${values[1].slice(0, 249)}…` });
  });

  scenario('no pod starts until every list is there, and is the right one', async (stage) => {
    const list = (name: string, inputs: string) =>
      stage.api.create(CONFIG_MAPS, { metadata: stage.ref(name), data: { inputs } });
    const configMaps = [
      { name: 'one', count: 2 },
      { name: 'two', count: 1, sha256: inputsDigest('c\n') },
    ];
    await list('one', 'a\r\n\r\nb');
    await stage.submit({ roles: [role({ replicas: 3, inputs: { configMaps } })] });
    const waits = (words: string) =>
      stage.status({ reason: 'InputsMissing', message: expect.stringContaining(words) });
    await waits('The ConfigMap two, with inputs of Run r, does not exist');
    await list('two', 'other\n');
    await waits('holds another list');
    expect(stage.created).toEqual([]);
    await stage.api.patch(CONFIG_MAPS, stage.ref('two'), { data: { inputs: 'c\n' } }, { type: 'merge' });
    const pods = await Promise.all([0, 1, 2].map((index) => stage.pod(`r-worker-${index}-0`)));
    expect(pods.map(inputOf)).toEqual(['a', 'b', 'c']);
  });

  scenario('the API server refuses the status of an operator that knows no inputs', async (stage) => {
    await stage.submit({ roles: [role({ inputs: { values: ['a'] } })], suspend: true });
    const status = await stage.status({ phase: 'Suspended', ledger: { version: 2 } });
    const old = statusPatch(await stage.api.get(RUNS, stage.ref('r')), { ...status, ledger: { version: 1 } });
    await expect(
      stage.api.patch(RUNS, stage.ref('r'), old.slice(1), { type: 'json', subresource: 'status' }),
    ).rejects.toThrow('the operator is too old');
  });
}
