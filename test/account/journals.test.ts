/**
 * Under churn, the account agrees with the journals that the tasks themselves write.
 *
 * A kubelet's times have whole seconds, and a busy machine notes an exit late. So the nodes go in waves, each after the
 * pods have worked for long enough to make those errors small, and the tasks work until they are told to finish. They
 * linger for different parts of a second, so that they are not all rounded the same way.
 */
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as work } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { installCrds } from '../../src/install/crds.ts';
import { listAll } from '../../src/kube/api.ts';
import { INCIDENTS, RUNS } from '../../src/kube/resources.ts';
import { groupBy } from '../../src/util/grouping.ts';
import { totalLoss } from '../../src/verdict/account/losses.ts';
import { inDefault, sh } from '../sandbox/pods.ts';
import { describeCluster, startTestSandbox } from '../support/cluster.ts';
import { holdfast } from '../support/command.ts';
import { eventually, startTestOperator } from '../support/stage.ts';

const SIZE = 6;
const WORK = 20_000;
const WAVES = 2;

const DISRUPTIONS = ['drain', 'reclaim', 'deleteNode'];

/** One line for each tick, since a node that dies gives no warning. Nothing here starts a process. */
const TASK = `
exec 3>> "$JOURNALS/$HOLDFAST_RUN.$HOLDFAST_INDEX.$EPOCHREALTIME" 4<> <(:)
note() { echo "$EPOCHREALTIME $1" >&3; }
save() { note saved; echo saved; }
linger() { read -t 0.$((HOLDFAST_INDEX % 6 * 16 + 10)) -u 4; }
note began
trap 'linger; [ "$HOLDFAST_RUN.$((HOLDFAST_INDEX % 3))" = saving.0 ] && save; note stopped; exit 143' TERM
tick=0
until [ -e "$JOURNALS/../finish" ]; do
  read -t 0.1 -u 4; note tick
  case $HOLDFAST_RUN.$((HOLDFAST_INDEX % 2)).$((++tick)) in
    saving.?.$((40 + 2 * HOLDFAST_INDEX))) save ;;
    packed.0.40) break ;;
  esac
done
linger; note done`;

const JOBS = {
  single: {},
  group: { spec: { restartScope: 'Group' } },
  packed: { role: { replicas: 2 * SIZE, parallelism: SIZE, indexesPerPod: 2 } },
  saving: { spec: { progress: { checkpointPattern: '^saved$' } } },
};

/** Each try of each index. */
function readJournals(folder: string) {
  return readdirSync(folder).map((file) => {
    const [job, index] = file.split('.');
    const lines = readFileSync(join(folder, file), 'utf8').trim().split('\n');
    const last = (word: string) => Number.parseFloat(lines.findLast((line) => line.endsWith(word)));
    return { job, index, began: last('began'), saved: last('saved'), ended: last('') };
  });
}

/** An index's last try is useful. Any other is lost from its last save. */
function byJournals(tries) {
  const sums = { useful: 0, lost: 0 };
  for (const own of groupBy(tries, ({ index }) => index).values()) {
    for (const { began, saved, ended } of own) {
      const lost = own.some((other) => other.began > began) ? ended - (saved || began) : 0;
      sums.lost += lost;
      sums.useful += ended - began - lost;
    }
  }
  return sums;
}

describeCluster('under churn', () => {
  it(
    "the account agrees within 5% with the tasks' journals",
    { timeout: 400_000 },
    async ({ onTestFinished }) => {
      const folder = mkdtempSync(join(tmpdir(), 'holdfast-account-'));
      const journals = mkdtempSync(join(folder, 'journals-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      const sandbox = await startTestSandbox({ nodes: DISRUPTIONS.length });
      onTestFinished(() => sandbox.stop());
      const { api, fleet, kubeconfig } = sandbox;
      await installCrds(api);
      let operator = await startTestOperator(sandbox);
      onTestFinished(() => operator.stop());
      const containers = [
        sh('', { command: ['bash', '-c', TASK], env: [{ name: 'JOURNALS', value: journals }] }),
      ];
      for (const [name, { spec, role }] of Object.entries(JOBS)) {
        const roles = [{ name: 'worker', replicas: SIZE, template: { spec: { containers } }, ...role }];
        const metadata = { ...inDefault(name), labels: { team: name } };
        await api.create(RUNS, {
          apiVersion: 'holdfast.dev/v1',
          kind: 'Run',
          metadata,
          spec: { roles, ...spec },
        });
      }
      const runs = () => listAll(api, RUNS);
      const allRun = () =>
        eventually(async () =>
          (await runs()).every(({ status }) => status.running === SIZE && !status.roles[0].terminating),
        );

      for (let wave = 0; wave < WAVES; wave++) {
        await allRun();
        const worked = work(WORK);
        await operator.kill();
        operator = await startTestOperator(sandbox);
        await worked;
        const doomed = fleet.nodes.map(({ name }) => name);
        await sandbox.kubectl(['cordon', ...doomed]);
        await Promise.all(doomed.map((name) => fleet.add(fleet.labelsOf(name))));
        await Promise.all(doomed.map((name, i) => sandbox.disrupt(DISRUPTIONS[i], name)));
      }
      await allRun();
      await work(WORK * 1.5);
      writeFileSync(join(folder, 'finish'), '');
      await eventually(async () => (await runs()).every(({ status }) => status.phase === 'Succeeded'));
      await operator.stop();

      const { rows } = JSON.parse(
        (await holdfast(['report', '--by=label:team', '-o', 'json'], { kubeconfig })).stdout,
      );
      const incidents = await listAll(api, INCIDENTS);
      const tries = groupBy(readJournals(journals), ({ job }) => job);
      for (const { metadata, status } of await runs()) {
        const { useful, lost } = byJournals(tries.get(metadata.name));
        const row = rows.find(({ key }) => key === metadata.name);
        const verdicts = incidents
          .map(({ spec }) => spec)
          .filter(({ owners }) => owners[0].name === metadata.name);
        const figures = {
          'useful in the status': [status.usefulSeconds, useful],
          'useful in the report': [row.useful.seconds, useful],
          'lost in the status': [status.lostSeconds, lost],
          'lost in the verdicts': [totalLoss(verdicts).lost.seconds, lost],
          'lost in the report': [row.lost.seconds, lost],
        };
        for (const [name, [counted, written]] of Object.entries(figures)) {
          const title = `${metadata.name}, ${name}: ${counted}s, and ${written.toFixed(1)}s in the journals`;
          if (process.env.HOLDFAST_FIGURES) console.log(title);
          expect.soft(Math.abs(counted / written - 1), title).toBeLessThan(0.05);
        }
      }
    },
  );
});
