// Times holdfast report over 30 days of 200 teams, from the start of the process to its exit.
// Usage: npm run bench -- bench/report
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { DAY_LABEL } from '../src/api/daily-total.ts';
import { bounded } from '../src/engine/totals/bounds.ts';
import { DAY, dateOf, dayNumber, startOfDay, writeDay } from '../src/engine/totals/day.ts';
import { DAILY_TOTALS } from '../src/kube/resources.ts';
import { busyDay } from '../test/account/days.ts';
import { describeCluster } from '../test/support/cluster.ts';
import { root } from '../test/support/needs.ts';
import { startStageCluster } from '../test/support/stage.ts';
import { against, median, say } from './support/report.ts';

const [DAYS, TEAMS, REPEATS, TARGET] = [30, 200, 5, 2000];
const PRICES =
  'pool,capacity,cpuHour,gpuHour\ngpu,spot,0.01,1.2\ngpu,on-demand,0.04,3.5\n*,spot,0.01,\n*,on-demand,0.04,\n';
/** Has the command print the CPU time that it took, which a busy machine changes little. */
const CPU_TIME = `data:text/javascript,process.on('exit', () => console.error(Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000))`;

describeCluster('holdfast report', () => {
  it(`over ${DAYS} days of ${TEAMS} teams`, async ({ onTestFinished }) => {
    const cluster = await startStageCluster();
    onTestFinished(() => cluster.stop());
    for (let age = DAYS; age >= 0; age--) {
      const day = busyDay(TEAMS, startOfDay(Date.now()) - age * DAY);
      const spec = writeDay({ ...day, settled: bounded(day.settled) });
      const metadata = { name: dateOf(day.start), labels: { [DAY_LABEL]: String(dayNumber(day.start)) } };
      await cluster.api.create(DAILY_TOTALS, {
        apiVersion: 'holdfast.dev/v1',
        kind: 'DailyTotal',
        metadata,
        spec,
      });
      if (age === 0)
        say(`A day has ${day.settled.length} entries, in ${Math.round(spec.settled.length / 1000)} kB`);
    }
    const prices = join(cluster.plane.workspace.dir, 'prices.csv');
    writeFileSync(prices, PRICES);

    for (const flags of [
      '--by label:team',
      '--by label:team --prices FILE',
      '-o json',
      '--prices FILE -o html',
    ]) {
      const args = [
        '--import',
        CPU_TIME,
        'bin/holdfast.js',
        'report',
        '--since',
        `${DAYS}d`,
        ...flags.replace('FILE', prices).split(' '),
      ];
      const runs = Array.from({ length: REPEATS }, () => {
        const start = performance.now();
        const env = { ...process.env, KUBECONFIG: cluster.kubeconfig };
        const { stdout, stderr } = spawnSync(process.execPath, args, { cwd: root, env, encoding: 'utf8' });
        expect(stdout, stderr).toContain(`team-${TEAMS - 1}`);
        return { wall: performance.now() - start, cpu: Number(stderr) };
      });
      const cpu = median(runs.map((run) => run.cpu)).toFixed(0);
      against(
        `holdfast report ${flags} (${cpu} ms of CPU), ms`,
        median(runs.map(({ wall }) => wall)),
        'at most',
        TARGET,
      );
    }
  });
});
