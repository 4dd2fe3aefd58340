/** The alert rules and the dashboard's queries, by Prometheus's own promtool. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { which } from '../../src/sandbox/programs/path.ts';
import { describeNeeding } from '../support/needs.ts';
import { alerts, ALERTS_FILE, manual, panelQueries } from './support.ts';

const program = which('promtool', process.env.PATH);

function promtool(args: string[], content: object) {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'input.yaml'), stringify(content));
  const { status, stdout, stderr } = spawnSync(program, [...args, join(folder, 'input.yaml')]);
  return { status, output: `${stdout}${stderr}` };
}

const D = 'namespace="n",dispatcher="d"';
const dispatcher = (backlog: string, running: string, succeeded: string) => ({
  [`holdfast_dispatcher_backlog_messages{${D}}`]: backlog,
  [`holdfast_dispatcher_running_runs{${D}}`]: running,
  [`holdfast_dispatcher_succeeded_runs_total{${D}}`]: succeeded,
});
const latency = (withinOneSecond: string) => ({
  'holdfast_webhook_duration_seconds_bucket{hook="evictions",le="1"}': withinOneSecond,
  'holdfast_webhook_duration_seconds_bucket{hook="evictions",le="2"}': '0+1000x60',
  'holdfast_webhook_duration_seconds_bucket{hook="evictions",le="+Inf"}': '0+1000x60',
});

/** An hour of series, one value a minute: one set that fires the alert by its end, then those that must never. */
const CASES = {
  HoldfastDown: [{ holdfast_leader: '1+0x30' }, { holdfast_leader: '1+0x20 stale _x3 1+0x40' }],
  HoldfastNoLeader: [
    { 'holdfast_leader{instance="a"}': '1+0x30 0+0x30', 'holdfast_leader{instance="b"}': '0+0x60' },
    { 'holdfast_leader{instance="a"}': '1+0x30 0+0x30', 'holdfast_leader{instance="b"}': '0+0x31 1+0x30' },
  ],
  HoldfastWatchFailing: [
    { 'holdfast_watch_failures_total{resource="pods"}': '0+12x60' },
    { 'holdfast_watch_failures_total{resource="pods"}': '0+0x20 12 24 24+0x40' },
  ],
  HoldfastPassesFailing: [
    { 'holdfast_work_queue_failures_total{queue="run"}': '0+4x60' },
    { 'holdfast_work_queue_failures_total{queue="run"}': '0+0x20 500+0x40' },
  ],
  HoldfastFallingBehind: [
    { 'holdfast_work_queue_wait_seconds{queue="run"}': '0+10x60' },
    { 'holdfast_work_queue_wait_seconds{queue="run"}': '5+0x20 90 90 5+0x40' },
    { 'holdfast_work_queue_wait_seconds{queue="normal-event"}': '400+0x60' },
  ],
  HoldfastIncidentsNotSaved: [
    { 'holdfast_incident_save_failures_total{reason="Refused"}': '0+0x55 1+0x5' },
    { 'holdfast_incident_save_failures_total{reason="Refused"}': '7+0x30 0+0x30' },
    { 'holdfast_incident_save_failures_total{reason="NamespaceDeleted"}': '0+1x60' },
  ],
  HoldfastWebhooksNotReached: [
    { holdfast_webhooks_reached: '1+0x30 0+0x30' },
    { holdfast_webhooks_reached: '0 0 1+0x60' },
  ],
  HoldfastWebhooksSlow: [latency('0+900x60'), latency('0+999x60')],
  HoldfastWebhooksFailing: [
    { 'holdfast_webhook_failures_total{hook="evictions"}': '0+1x60' },
    { 'holdfast_webhook_failures_total{hook="evictions"}': '0+0x20 1+0x40' },
  ],
  HoldfastRunsBlocked: [
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="QuotaExceeded"}': '0+60x60' },
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="QuotaExceeded"}': '30+0x60' },
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="Suspended"}': '0+60x60' },
  ],
  HoldfastRunsWaitingLong: [
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="Unschedulable"}': '5000+60x60' },
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="Unschedulable"}': '0+60x60' },
    { 'holdfast_namespace_longest_wait_seconds{namespace="n",reason="Queued"}': '9000+60x60' },
  ],
  HoldfastCleanupBlocked: [
    { holdfast_cleanup_blocked_runs: '1+0x60' },
    { holdfast_cleanup_blocked_runs: '0+0x20 1 1 0+0x40' },
  ],
  HoldfastJobFailed: [
    { 'holdfast_namespace_failed_runs{namespace="n",reason="RetriesExhausted"}': '_x59 1 1' },
    { 'holdfast_namespace_failed_runs{namespace="n",reason="Cancelled"}': '1+0x60' },
  ],
  HoldfastJobStalled: [
    { 'holdfast_namespace_stalled_runs{namespace="n"}': '_x59 1 1' },
    { 'holdfast_namespace_silent_runs{namespace="n"}': '1+0x60' },
  ],
  HoldfastJobSilent: [
    { 'holdfast_namespace_silent_runs{namespace="n"}': '_x40 1+0x20' },
    { 'holdfast_namespace_silent_runs{namespace="n"}': '_x20 1+0x10 stale' },
  ],
  HoldfastBadNode: [
    { 'holdfast_node_hurt_jobs{node="a"}': '_x50 3+0x10' },
    { 'holdfast_node_excluding_runs{node="a"}': '1+0x60' },
  ],
  HoldfastNodeExcluded: [
    { 'holdfast_node_excluding_runs{node="a"}': '1+0x60', 'holdfast_node_hurt_jobs{node="b"}': '3+0x60' },
    { 'holdfast_node_excluding_runs{node="a"}': '3+0x60', 'holdfast_node_hurt_jobs{node="a"}': '3+0x60' },
  ],
  HoldfastGpuTimeLost: [
    { 'holdfast_lost_gpu_seconds_total{cause="NodeLost",category="Disruption"}': '0+0x30 100000+0x30' },
    { 'holdfast_lost_gpu_seconds_total{cause="NodeLost",category="Disruption"}': '0+0x30 50000+0x30' },
    { 'holdfast_lost_gpu_seconds_total{cause="Error",category="Application"}': '0+0x30 100000+0x30' },
  ],
  HoldfastQueueUnreachable: [
    { [`holdfast_dispatcher_source_up{${D}}`]: '0+0x60' },
    { [`holdfast_dispatcher_source_up{${D}}`]: '1+0x20 0 0 1+0x40' },
  ],
  HoldfastBacklogStalled: [
    dispatcher('5+0x60', '0+0x60', '9+0x60'),
    dispatcher('0+0x60', '0+0x60', '9+0x60'),
    dispatcher('5+0x60', '1+0x60', '9+0x60'),
    dispatcher('5+0x60', '0+0x60', '9+1x60'),
  ],
};

it('the manual explains every alert', () => {
  expect(alerts.map(({ alert }) => alert).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

describeNeeding('promtool', program !== undefined, 'promtool', () => {
  const check = (rules: object[]) => promtool(['check', 'rules'], { groups: [{ name: 'all', rules }] });
  const asRule = (expr: string, i: number) => ({ record: `panel:${i}`, expr });

  it('accepts the alert rules', () => {
    const { status, stdout } = spawnSync(program, ['check', 'rules', ALERTS_FILE], { encoding: 'utf8' });
    expect({ status, stdout }).toEqual({
      status: 0,
      stdout: expect.stringContaining(`${alerts.length} rules`),
    });
  });

  it('parses every query of the dashboard', () => {
    expect(check(panelQueries.map(asRule))).toMatchObject({ status: 0 });
    expect(check([asRule('rate(holdfast_leader)', 0)])).toMatchObject({ status: 1 });
  });

  it.each(alerts.map(({ alert }) => alert))('finds that %s fires when it should, and only then', (alert) => {
    const firing = `ALERTS{alertname="${alert}",alertstate="firing"}`;
    const tests = CASES[alert].map((input, i) => ({
      interval: '1m',
      input_series: Object.entries(input).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        i === 0
          ? { expr: `count(${firing})`, eval_time: '60m', exp_samples: [{ labels: '{}', value: 1 }] }
          : { expr: `count_over_time(${firing}[1h])`, eval_time: '60m', exp_samples: [] },
      ],
    }));
    const { status, output } = promtool(['test', 'rules'], { rule_files: [ALERTS_FILE], tests });
    expect(status, output).toBe(0);
  });
});
