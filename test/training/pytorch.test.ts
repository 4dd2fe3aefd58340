import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { PODS, RUNS } from '../../src/kube/resources.ts';
import { jobSet, pyTorchJob, replicas, replicatedJob } from '../formats/support.ts';
import { describeCluster } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import { example, trainingSandbox } from './support.ts';

const FOLDER = 'checkpoints/regression';
const ref = (name: string) => ({ namespace: 'default', name });

describeCluster('real PyTorch', () => {
  const lab = trainingSandbox('pytorch', ['pytorch-cpu', 'numpy']);
  let undisturbed;

  it('loses a rank, resumes, and ends with the weights of an undisturbed run', async () => {
    const { api, kubectl, kubeconfig, disrupt } = lab.sandbox;
    const copy = await holdfast(['run', '-f', example('pytorchjob.yaml')], { kubeconfig });
    expect(copy.code, copy.stdout + copy.stderr).toBe(0);
    undisturbed = lab.result(FOLDER);
    expect(undisturbed).toMatchObject({ ranks: 3, resumedAt: 0 });
    await kubectl(['delete', 'run', 'regression', '--cascade=foreground']);
    rmSync(join(lab.hostDir, FOLDER), { recursive: true });

    expect(await kubectl(['apply', '-f', example('pytorchjob.yaml')])).toMatchObject({ code: 0 });
    await expect.poll(() => existsSync(join(lab.hostDir, FOLDER, 'checkpoint.pt'))).toBe(true);
    await disrupt('deleteNode', (await api.get(PODS, ref('regression-worker-1')))!.spec.nodeName!);

    expect(await lab.outcome('pytorchjob/regression')).toBe('Succeeded');
    const disturbed = lab.result(FOLDER);
    expect(disturbed.resumedAt).toBeGreaterThan(0);
    expect(disturbed.resumedAt).toBeLessThan(200);
    expect(disturbed.weights).toBe(undisturbed.weights);
    expect((await api.get(RUNS, ref('regression')))!.status).toMatchObject({ failures: 0, disruptions: 1 });
  });

  it('does the same as a JobSet, which has no restarts to spend', async () => {
    const { api, kubectl, disrupt } = lab.sandbox;
    rmSync(join(lab.hostDir, FOLDER), { recursive: true });
    const job = parseAllDocuments(readFileSync(example('pytorchjob.yaml'), 'utf8'))[1]!.toJS();
    const { template } = job.spec.pytorchReplicaSpecs.Worker;
    const fromLabel = (name: string, label: string) => ({
      name,
      valueFrom: { fieldRef: { fieldPath: `metadata.labels['jobset.sigs.k8s.io/${label}']` } },
    });
    template.spec.containers[0].env.push(
      fromLabel('MASTER_ADDR', 'coordinator'),
      fromLabel('RANK', 'job-global-index'),
      fromLabel('WORLD_SIZE', 'global-replicas'),
      { name: 'MASTER_PORT', value: '29500' },
    );
    const entries = [
      replicatedJob('lead', 1, { template }),
      replicatedJob('w', 1, { template }, { replicas: 2 }),
    ];
    const labels = { 'holdfast.dev/manage': 'true' };
    const input = JSON.stringify(jobSet(entries, { coordinator: { replicatedJob: 'lead' } }, { labels }));
    expect(await kubectl(['apply', '-f', '-'], { input })).toMatchObject({ code: 0 });
    await expect.poll(() => existsSync(join(lab.hostDir, FOLDER, 'checkpoint.pt'))).toBe(true);
    await disrupt('deleteNode', (await api.get(PODS, ref('s-w-1-0-0')))!.spec.nodeName!);

    await kubectl(['wait', 'jobset/s', '--for=jsonpath={.status.terminalState}', '--timeout=240s']);
    const { status } = JSON.parse((await kubectl(['get', 'jobset/s', '-o', 'json'])).stdout);
    expect(status).toMatchObject({ terminalState: 'Completed', restarts: 1 });
    const disturbed = lab.result(FOLDER);
    expect(disturbed.resumedAt).toBeGreaterThan(0);
    expect(disturbed.resumedAt).toBeLessThan(200);
    expect(disturbed.weights).toBe(undisturbed.weights);
    expect((await api.get(RUNS, ref('s')))!.status).toMatchObject({ failures: 0, disruptions: 1 });
  }, 300_000);

  it('has a rank frozen, restarts as stalled, and ends with the same weights', async () => {
    const { api, kubectl } = lab.sandbox;
    await kubectl(['delete', 'pytorchjob', 'regression', '--cascade=foreground']);
    rmSync(join(lab.hostDir, FOLDER), { recursive: true });
    const [code, job] = parseAllDocuments(readFileSync(example('pytorchjob.yaml'), 'utf8')).map((one) =>
      one.toJS(),
    );
    // Only rank 0 prints while they train. Rank 2 has another process freeze it, once there is a checkpoint.
    const freeze = [
      'import os, subprocess',
      'if os.environ["RANK"] == "2" and os.environ["HOLDFAST_ATTEMPT"] == "0":',
      '    subprocess.Popen(f"until [ -e $CHECKPOINTS/checkpoint.pt ]; do sleep 0.1; done; kill -STOP {os.getpid()}", shell=True)',
    ];
    code.data['train.py'] = `${freeze.join('\n')}\n${code.data['train.py']}`;
    job.metadata.annotations = {
      'holdfast.dev/stall-seconds': '15',
      'holdfast.dev/startup-seconds': '120',
      'holdfast.dev/progress-pattern': '^step \\d+',
    };
    job.spec.runPolicy.backoffLimit = 1;
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [code, job] });
    expect(await kubectl(['apply', '-f', '-'], { input })).toMatchObject({ code: 0 });

    expect(await lab.outcome('pytorchjob/regression')).toBe('Succeeded');
    const healed = lab.result(FOLDER);
    expect(healed.resumedAt).toBeGreaterThan(0);
    expect(healed.resumedAt).toBeLessThan(200);
    expect(healed.weights).toBe(undisturbed.weights);
    const { failuresByCause, disruptions } = (await api.get(RUNS, ref('regression')))!.status;
    expect([failuresByCause, disruptions]).toEqual([{ Stalled: 1 }, 0]);
  }, 300_000);

  it('meets through torchrun as an elastic job', async () => {
    const program =
      "import torch.distributed as d; d.init_process_group('gloo'); d.barrier(); assert d.get_world_size() == 2";
    const command = ['python', '-m', 'torch.distributed.run', '--no-python', 'python', '-c', program];
    const roles = { Worker: replicas('pytorch', 2, { restartPolicy: 'Never' }, { command }) };
    const input = JSON.stringify(pyTorchJob(roles, { nprocPerNode: '1', elasticPolicy: { minReplicas: 2 } }));
    expect(await lab.sandbox.kubectl(['apply', '-f', '-'], { input })).toMatchObject({ code: 0 });
    expect(await lab.outcome('pytorchjob/j')).toBe('Succeeded');
  });
});
